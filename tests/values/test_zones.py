from datetime import date

import pytest

from hemory import InvalidInputError
from hemory._core.localizer import Localizer, iso_utc, read_zone_name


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
    bounds = Localizer(zone).day_bounds(date.fromisoformat(day))
    assert list(map(iso_utc, bounds)) == [first, next_first]


def test_the_recordings_zone_comes_before_the_users():
    assert Localizer("Asia/Tokyo").local_time(999, "Asia/Kathmandu") == (
        "1970-01-01 05:30:00 (Asia/Kathmandu)"
    )
    assert Localizer("Asia/Tokyo").local_time(999, None) == "1970-01-01 09:00:00 (Asia/Tokyo)"
    assert Localizer(None).local_time(-1, None) == "1969-12-31 23:59:59 (UTC, timezone unknown)"


@pytest.mark.parametrize(
    "name", ["", "localtime", "../etc/passwd", "Asia", "UTC+8", "asia/tokyo", 8]
)
def test_only_iana_names_are_zones(name):
    with pytest.raises(InvalidInputError, match="IANA"):
        read_zone_name(name)
