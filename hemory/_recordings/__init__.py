"""Recordings: adding, extending, replacing and deleting them, and reading them back."""
