"""`Vault`, the type that every function of hemory takes, and the one setting that a vault has."""

from typing import Protocol, runtime_checkable

from attrs import evolve

from hemory._chats.conversations import Conversations
from hemory._core.localizer import read_zone_name
from hemory._storage.protocols import Storage
from hemory._storage.queries import read_settings
from hemory._storage.transactions import writing


@runtime_checkable
class Vault(Storage, Protocol):
    """A store of transcripts and chat logs, which any number of threads may share.

    `MemoryVault` and `SQLiteVault` are vaults, and so is any class with `conversations`, `read` and
    `write`. Programs use `conversations`, and pass the vault to hemory's functions. Those functions
    reach the storage through `read` and `write`; docs/backends.md explains how to provide them.
    """

    @property
    def conversations(self) -> Conversations:
        """The vault's chat logs. A backend provides them as `Conversations(self)`."""


def set_timezone(vault: Vault, timezone: str | None) -> None:
    """Store the user's time zone.

    The tools read their `local_day` argument in this zone. It is also used for recordings without
    a zone of their own.

    Args:
        vault: The vault to change.
        timezone: An IANA name such as `Asia/Shanghai`, or None if the zone is unknown.

    Raises:
        InvalidInputError: There is no zone of that name.
        VaultError: The storage failed, or is read-only.
    """
    timezone = read_zone_name(timezone)
    with writing(vault) as writer:
        writer.put([evolve(read_settings(writer), timezone=timezone)])
