"""`MemoryVault`. `vault` is the place to start reading."""
