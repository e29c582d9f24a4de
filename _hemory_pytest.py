"""The pytest plugin.

Pytest imports it in every run, related or not. So it stands outside the package, and imports
hemory only when one of its fixtures is used.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from hemory import MemoryVault, SQLiteVault


@pytest.fixture
def hemory_vault() -> "MemoryVault":
    """An empty MemoryVault."""
    from hemory import MemoryVault

    return MemoryVault()


@pytest.fixture
def hemory_sample_vault() -> "MemoryVault":
    """A MemoryVault that holds the invented week of hemory.testing.sample_vault()."""
    from hemory.testing import sample_vault

    return sample_vault()


@pytest.fixture
def hemory_sqlite_vault(tmp_path_factory: pytest.TempPathFactory) -> Iterator["SQLiteVault"]:
    """An empty SQLiteVault in a temporary file, which is its `path`."""
    from hemory import SQLiteVault

    with SQLiteVault(tmp_path_factory.mktemp("hemory") / "vault.db") as vault:
        yield vault
