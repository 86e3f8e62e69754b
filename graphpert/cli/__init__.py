"""The `graphpert` command."""
