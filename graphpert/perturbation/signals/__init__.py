"""Signals on a graph whose links may fail."""
