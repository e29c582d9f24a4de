"""When a recording began, if its file does not say."""

import re
from datetime import UTC, datetime, tzinfo

from hemory._values.errors import InvalidInputError
from hemory._values.instants import read_instant, read_iso
from hemory._values.limits import FIRST_YEAR

_IN_NAME = re.compile(
    r"(?P<gmt>GMT|UTC)?(?<!\d)(?P<year>(?:19|20)\d\d)"
    r"(?:(?P<sep>[-_. 年])(?P<month>\d\d?)(?:(?P=sep)|月)(?P<day>\d\d?)日?"
    r"|(?P<mm>\d\d)(?P<dd>\d\d))"
    r"(?:(?:[T_ -]{0,3}|[ _]at[ _])(?P<hour>\d\d|\d(?=[-_.:h]))[-_.:h]?(?P<minute>[0-5]\d)"
    r"(?:[-_.:m]?(?P<second>[0-5]\d)(?:\.\d{3})?)?"
    r"(?:\s?(?P<half>[AP]M)(?![a-z]))?"
    r"(?P<zone>Z(?![a-z])|[ _]?(?:UTC|GMT)(?![-+\w])|(?:\+|(?<=:\d\d)-)\d\d[:_-]?\d\d)?)?(?!\d)",
    re.IGNORECASE,
)


def given_start(value: object, zone: tzinfo | None) -> datetime:
    """The `started_at` argument. Without an offset it is local, if there is a zone to go by."""
    moment = read_iso(value) if isinstance(value, str) else value
    if isinstance(moment, datetime) and moment.tzinfo is None:
        if zone is None:
            raise InvalidInputError("started_at has no offset; give it one, or pass timezone=")
        return moment.replace(tzinfo=zone)
    return read_instant(value, "started_at")


def start_in_name(name: str, zone: tzinfo) -> datetime | None:
    """A date, year first, and perhaps a time. It is local unless it says GMT, Z or an offset."""
    # From every position, since digits that are no date may run into one that is.
    for match in filter(None, (_IN_NAME.match(name, at) for at in range(len(name)))):
        month, day = match["month"] or match["mm"], match["day"] or match["dd"]
        hour, minute, second = (int(match[part] or 0) for part in ("hour", "minute", "second"))
        if match["half"]:
            hour = hour % 12 + (12 if match["half"].upper() == "PM" else 0)
        clock = (hour, minute, second) if hour < 24 else (0, 0, 0)  # then those digits are no time
        try:
            own_zone = _zone(match) or zone
            moment = datetime(int(match["year"]), int(month), int(day), *clock, tzinfo=own_zone)
        except ValueError:
            continue
        if moment.year > FIRST_YEAR:
            return moment
    return None


def _zone(match: re.Match[str]) -> tzinfo | None:
    offset = match["zone"] or ""
    if offset.startswith(("+", "-")):
        return datetime.strptime(offset[:3] + offset[-2:], "%z").tzinfo
    return UTC if offset or match["gmt"] else None
