from datetime import timedelta

import pytest
from dateutil.parser import isoparse

from hemory import InvalidInputError, MemoryVault, search_memory, set_timezone
from tests.helpers import add, search


@pytest.mark.parametrize(
    ("zone", "day", "first", "next_first"),
    [
        (None, "2026-06-05", "2026-06-05T00:00:00Z", "2026-06-06T00:00:00Z"),
        ("Europe/Berlin", "2026-03-29", "2026-03-28T23:00:00Z", "2026-03-29T22:00:00Z"),
        ("Europe/Berlin", "2026-10-25", "2026-10-24T22:00:00Z", "2026-10-25T23:00:00Z"),
        ("America/Santiago", "2026-09-06", "2026-09-06T04:00:00Z", "2026-09-07T03:00:00Z"),
        ("America/Havana", "2023-11-05", "2023-11-05T04:00:00Z", "2023-11-06T05:00:00Z"),
        ("America/Toronto", "1919-03-31", "1919-03-31T04:30:00Z", "1919-04-01T04:00:00Z"),
        ("Pacific/Apia", "2011-12-30", "2011-12-30T10:00:00Z", "2011-12-30T10:00:00Z"),
        ("America/New_York", "2100-07-01", "2100-07-01T04:00:00Z", "2100-07-02T04:00:00Z"),
    ],
)
def test_a_day_runs_from_its_first_instant_to_that_of_the_next(zone, day, first, next_first):
    vault, first, next_first = MemoryVault(zone), isoparse(first), isoparse(next_first)
    second = timedelta(seconds=1)
    moments = sorted({first - second, first, next_first - second, next_first})
    for number, moment in enumerate(moments):
        add(vault, f"r{number}", "Hello.", started_at=moment)
    found = [line.recording_id for line in search(vault, local_day=day).lines]
    assert found == [f"r{n}" for n, moment in enumerate(moments) if first <= moment < next_first]


@pytest.mark.parametrize(
    ("users", "recordings", "started_at", "shown"),
    [
        (
            "Asia/Tokyo",
            "Asia/Kathmandu",
            "1970-01-01T00:00:00.999Z",
            "1970-01-01 05:30:00 (Asia/Kathmandu)",
        ),
        ("Asia/Tokyo", None, "1970-01-01T00:00:00.999Z", "1970-01-01 09:00:00 (Asia/Tokyo)"),
        (None, None, "1969-12-31T23:59:59.999Z", "1969-12-31 23:59:59 (UTC, timezone unknown)"),
    ],
)
def test_the_recordings_zone_comes_before_the_users(users, recordings, started_at, shown):
    add(vault := MemoryVault(users), "r", "Hello.", started_at=started_at, timezone=recordings)
    assert shown in search_memory(vault)


@pytest.mark.parametrize(
    "name", ["", "localtime", "../etc/passwd", "Asia", "UTC+8", "asia/tokyo", 8]
)
def test_only_iana_names_are_zones(name):
    with pytest.raises(InvalidInputError, match="IANA"):
        set_timezone(MemoryVault(), name)
