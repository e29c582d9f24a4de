"""`SQLiteVault`. docs/storage.md describes the file; `blocks` is the place to start reading."""
