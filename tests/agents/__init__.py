"""Hemory beside a coding agent: setup, the hook, and a server that syncs."""
