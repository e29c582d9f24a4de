"""Fake vaults for your tests. They are the real engine, so every answer is exact.

Start with `VaultBuilder` (in `_builder`), which makes a vault from a few lines of dialogue.
`_samples` has ready-made vaults, `_spies` records what an agent does with the tools, and
`_contract` is the test suite for a backend of your own.
"""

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
