"""The timezone localizer. Zones come from `tzdata` alone, so the host's never matter."""

from bisect import bisect_left
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cache
from importlib import resources
from zoneinfo import ZoneInfo

from attrs import frozen

from hemory._values.errors import InvalidInputError
from hemory._values.instants import from_ms, to_ms
from hemory._values.text import quoted

UNKNOWN_ZONE = "UTC, timezone unknown"


@cache
def zone_names() -> frozenset[str]:
    return frozenset(resources.files("tzdata").joinpath("zones").read_text("ascii").split())


@cache
def load_zone(name: str | None) -> tzinfo:
    if name is None:
        return UTC
    with resources.files("tzdata").joinpath("zoneinfo", *name.split("/")).open("rb") as rules:
        return ZoneInfo.from_file(rules, key=name)


def read_zone_name(value: object) -> str | None:
    if value is None or (isinstance(value, str) and value in zone_names()):
        return value
    raise InvalidInputError(
        f"timezone must be an IANA name such as Asia/Shanghai or UTC; got {quoted(value)}"
    )


@frozen
class Localizer:
    """Shows instants in a recording's zone, else the user's, else UTC."""

    user_zone: str | None

    def local_time(self, ms: int, recording_zone: str | None) -> str:
        """`2026-06-05 09:00:00 (Asia/Shanghai)`, with seconds rounded down."""
        name = self._first_known(recording_zone)
        return f"{_wall_clock(ms, name).isoformat(' ')[:19]} ({name or UNKNOWN_ZONE})"

    def local_minute(self, ms: int, recording_zone: str | None) -> str:
        """`2026-06-05 09:00`."""
        return _wall_clock(ms, self._first_known(recording_zone)).isoformat(" ")[:16]

    def zone_shown(self, recording_zone: str | None) -> str:
        return self._first_known(recording_zone) or UNKNOWN_ZONE

    def zone(self, recording_zone: str | None) -> tzinfo:
        return load_zone(self._first_known(recording_zone))

    def local_date(self, ms: int, recording_zone: str | None) -> str:
        return _wall_clock(ms, self._first_known(recording_zone)).date().isoformat()

    def day_of(self, moment: datetime) -> date:
        """The user's calendar day at that moment."""
        return moment.astimezone(load_zone(self._first_known(None))).date()

    def day_bounds(self, day: date) -> tuple[int, int]:
        """The first instant of the user's day, and of the next."""
        zone = load_zone(self._first_known(None))
        return _first_instant(day, zone), _first_instant(day + timedelta(days=1), zone)

    def bounds(self, first: date, last: date) -> tuple[int, int]:
        """The same for some days, of which both ends are included."""
        return self.day_bounds(first)[0], self.day_bounds(last)[1]

    def today(self) -> date:
        return self.day_of(datetime.now(UTC))

    def _first_known(self, recording_zone: str | None) -> str | None:
        # A vault may name a zone that is newer than the installed tzdata.
        known = zone_names()
        if recording_zone in known:
            return recording_zone
        return self.user_zone if self.user_zone in known else None


def _wall_clock(ms: int, zone_name: str | None) -> datetime:
    return from_ms(ms).astimezone(load_zone(zone_name))


def _first_instant(day: date, zone: tzinfo) -> int:
    midnight = datetime.combine(day, time(), zone)
    by_old_offset, by_new_offset = to_ms(midnight), to_ms(midnight.replace(fold=1))
    if by_old_offset <= by_new_offset:
        return by_old_offset
    # The clocks jumped over midnight, and the day begins with the jump.
    gap = range(by_new_offset, by_old_offset + 1)
    return gap[bisect_left(gap, day, key=lambda ms: from_ms(ms).astimezone(zone).date())]
