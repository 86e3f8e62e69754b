"""The graph type, the ways to read one, and random models."""
