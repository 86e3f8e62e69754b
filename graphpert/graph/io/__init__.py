"""Turning files and objects into tables and matrices. `sources.open_input` is the way in."""
