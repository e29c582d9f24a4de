"""`SQLiteVault`. docs/storage.md describes the file.

`hemory._backends.blocks` is the place to start reading.
"""
