"""Putting recordings into a vault, correcting them, and reading them back as values."""
