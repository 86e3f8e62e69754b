"""Turns a job into Dask tasks, Parquet parts and a summary. Knows no mathematics."""
