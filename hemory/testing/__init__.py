"""Fake vaults for your tests. They are the real engine, so every answer is exact."""

from hemory.testing._builder import VaultBuilder
from hemory.testing._contract import VaultContract
from hemory.testing._samples import generate_recordings, generated_vault, sample_vault
from hemory.testing._spies import Call, SpyToolkit, SpyVault

__all__ = [
    "Call",
    "SpyToolkit",
    "SpyVault",
    "VaultBuilder",
    "VaultContract",
    "generate_recordings",
    "generated_vault",
    "sample_vault",
]
