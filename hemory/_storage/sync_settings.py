"""What a vault remembers of its syncs: the folders, their tags, the projects to skip, and when.

All of it is in the `SettingsRecord`. A sync reads and writes it, an export carries it, and a tool
uses the time to say that "never said" may only mean "not synced yet".
"""

import json
import time
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from typing import Any, Self

from attrs import asdict, evolve, field, frozen

from hemory._core.arguments import is_meant_by
from hemory._storage.damage import reports_damage
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.queries import read_settings

# True during a read for which a background sync has not caught up. The vault alone cannot tell:
# that sync may still be listing folders, or waiting for another writer.
IS_CATCHING_UP = ContextVar("is_catching_up", default=False)

_STALE_MS = 3_600_000
_REFRESH_MS = 60_000  # a sync that finds nothing new stores its time no more often than this

Tags = tuple[str, ...]


@frozen
class SyncSettings:
    """What each sync keeps to, until it is told otherwise."""

    folders: Mapping[str, Tags] = field(factory=dict)  # each absolute path, with its tags
    agent_tags: Tags | None = None  # of the coding agents' own folders; None if never synced
    skip: tuple[str, ...] = ()  # the folders of projects whose chats are left out

    @classmethod
    @reports_damage
    def of(cls, reader: VaultReader) -> Self:
        stored = json.loads(read_settings(reader).sync_settings or "{}")
        folders = {path: tuple(tags) for path, tags in stored.get("folders", {}).items()}
        tags = stored.get("agent_tags")
        return cls(folders, None if tags is None else tuple(tags), tuple(stored.get("skip", ())))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def store(self, writer: VaultWriter) -> None:
        # The JSON is ASCII, so a path that is no valid Unicode can be stored too.
        writer.put([evolve(read_settings(writer), sync_settings=json.dumps(self.to_dict()))])

    def told(
        self, folders: Iterable[str] | None, tags: Tags | None, skip: tuple[str, ...] | None
    ) -> Self:
        """Apply a sync's arguments. No `folders` means the agents', and None keeps a value."""

        def chosen(before: Tags | None) -> Tags:
            return (before or ()) if tags is None else tags

        settings = self if skip is None else evolve(self, skip=skip)
        if folders is None:
            return evolve(settings, agent_tags=chosen(self.agent_tags))
        named = {path: chosen(self.folders.get(path)) for path in folders}
        return evolve(settings, folders={**self.folders, **named})

    def tags_in(self, folder: str, *, is_an_agents: bool) -> Tags:
        """Give the tags for the files of a folder: its own, and those of each folder above it."""
        tags = list(self.agent_tags or ()) if is_an_agents else []
        for path, its_tags in self.folders.items():
            if is_meant_by(folder, path):
                tags += its_tags
        return tuple(dict.fromkeys(tags))


def note_progress(writer: VaultWriter, *, is_done: bool) -> None:
    """Store the time of a sync's latest work, and whether files are still waiting."""
    writer.put([evolve(read_settings(writer), synced_ms=_now_ms(), is_syncing=not is_done)])


def is_noted_as_done(reader: VaultReader) -> bool:
    """Whether a sync that has found nothing new need not write at all."""
    settings = read_settings(reader)
    return not settings.is_syncing and 0 <= _now_ms() - (settings.synced_ms or 0) < _REFRESH_MS


def staleness_note(reader: VaultReader) -> str:
    """Say why the vault may lack recent chats. It is empty if there is no reason to think so."""
    settings = read_settings(reader)
    is_stale = settings.synced_ms is not None and _now_ms() - settings.synced_ms > _STALE_MS
    if IS_CATCHING_UP.get() or (settings.is_syncing and not is_stale):
        return "chats are still being read by a sync, so ask again soon"
    return "last synced over an hour ago, so newer chats are missing" if is_stale else ""


def _now_ms() -> int:
    return time.time_ns() // 1_000_000
