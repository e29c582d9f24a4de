"""The arguments of an import."""

import os
from collections.abc import Iterable
from datetime import datetime, tzinfo
from typing import Self

from attrs import frozen

from hemory._reconciling.verdict import Intent
from hemory._storage.lookup import read_settings
from hemory._storage.marks import mark_of
from hemory._values.errors import InvalidInputError
from hemory._values.folders import is_meant_by, read_folder
from hemory._values.instants import read_local
from hemory._values.names import read_conversation_id, read_tags, read_title
from hemory._values.text import quoted
from hemory._values.zones import load_zone, read_zone_name, zone_names
from hemory._vault import Vault


@frozen
class Options:
    """The arguments of `import_file`, checked."""

    start: datetime | None
    timezone: str | None
    local_zone: tzinfo | None  # in which a time without an offset is read
    format: str | None
    encoding: str | None
    intent: Intent
    redact: bool
    title: str | None
    tags: tuple[str, ...]
    skip: tuple[str, ...]  # the folders of projects
    id: str | None

    @classmethod
    def read(
        cls,
        vault: Vault,
        started_at: str | datetime | None = None,
        timezone: str | None = None,
        format: str | None = None,
        encoding: str | None = None,
        replace: bool = False,
        redact: bool | None = True,
        as_new: bool = False,
        is_sync: bool = False,
        local_clock: tzinfo | None = None,
        title: str | None = None,
        tags: Iterable[str] | None = (),
        skip: Iterable[str | os.PathLike[str]] | None = (),
        id: str | None = None,
    ) -> Self:
        """Times are read by `local_clock` if no zone has been named."""
        timezone = read_zone_name(timezone)
        with vault.read() as reader:
            zone_name = timezone or read_settings(reader).timezone
        local_zone = load_zone(zone_name) if zone_name in zone_names() else local_clock
        start = None if started_at is None else read_local(started_at, "started_at", local_zone)
        if replace and as_new:
            raise InvalidInputError("give replace=True or as_new=True, and not both")
        intent = Intent(replace, as_new, is_sync)
        folders = [skip] if isinstance(skip, str | os.PathLike) else skip or ()
        if not isinstance(folders, Iterable):
            raise InvalidInputError(f"skip must be a list of folders; got {quoted(skip)}")
        return cls(
            start,
            timezone,
            local_zone,
            format,
            encoding,
            intent,
            redact is not False,
            read_title(title),
            read_tags(tags),
            tuple(read_folder(each, "each of skip") for each in folders),
            None if id is None else read_conversation_id(id),
        )

    def skips(self, project: str | None) -> bool:
        return any(is_meant_by(project, folder) for folder in self.skip)

    def mark_for(self, path: str) -> int:
        """Name a synced file. With other tags or skipped folders, it is read again."""
        return mark_of(path, *self.tags, *(f"\0{folder}" for folder in self.skip))
