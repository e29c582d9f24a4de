"""The arguments of an import."""

from datetime import datetime, tzinfo
from typing import Self

from attrs import frozen

from hemory._importers.files.start_time import given_start
from hemory._reconciling.verdict import Intent
from hemory._storage.lookup import read_settings
from hemory._values.errors import InvalidInputError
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
    ) -> Self:
        """Times are read by `local_clock` if no zone has been named."""
        timezone = read_zone_name(timezone)
        with vault.read() as reader:
            zone_name = timezone or read_settings(reader).timezone
        local_zone = load_zone(zone_name) if zone_name in zone_names() else local_clock
        start = None if started_at is None else given_start(started_at, local_zone)
        if replace and as_new:
            raise InvalidInputError("give replace=True or as_new=True, and not both")
        intent = Intent(replace, as_new, is_sync)
        return cls(start, timezone, local_zone, format, encoding, intent, redact is not False)
