"""`PostgresVault`. docs/postgres.md describes it, and `vault` is the place to start reading."""
