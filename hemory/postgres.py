"""Vaults in a PostgreSQL database, for a service with many users. docs/postgres.md is the guide."""

from hemory._core.errors import needs_extra

with needs_extra("postgres"):
    from hemory._backends.postgres_vault import PostgresVault, drop_vault, list_vaults

__all__ = ["PostgresVault", "drop_vault", "list_vaults"]
