"""Dates in a table's time columns, in the spellings that spreadsheets save."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from hemory._values.errors import InvalidInputError
from hemory._values.instants import read_iso
from hemory._values.text import quoted

_HAS_DATE = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/.]\d\d?[-/.]\d{2,4}[ ,]|.*[a-z]{3}\.?,? .*\d{4}", re.I
)
_DAYS = ["%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y"]
_DAYS += [order.replace("M", month) for order in ("%d/M/%Y", "M/%d/%Y") for month in ("%b", "%B")]
_CLOCKS = ["%H:%M:%S", "%H:%M:%S/%f", "%H:%M", "%I:%M:%S/%p", "%I:%M/%p"]


def is_date(value: str) -> bool:
    return bool(_HAS_DATE.match(value[:60]))


def read_dates(values: Sequence[str], line: int) -> dict[str, datetime]:
    """The moment of each value that reads as the first does. Day and month are never guessed."""
    if read_iso(values[0]):
        return {value: moment for value in values if (moment := read_iso(value))}
    orders = [order for order in _DAYS if _parsed(values[0], order)]
    if re.match(r"\d\d?\.", values[0]):  # with dots, the day always comes first
        orders = [order for order in orders if order.startswith("%d")]
    readings = [
        {value: moment for value in values if (moment := _parsed(value, order))} for order in orders
    ]
    most = max(map(len, readings), default=0)
    best = [reading for reading in readings if len(reading) == most]
    if any(reading != best[0] for reading in best):
        raise InvalidInputError(
            f"line {line}: {quoted(values[0])} could have the day or the month first; save the "
            "dates as YYYY-MM-DD"
        )
    return best[0] if best else {}


def _parsed(value: str, order: str) -> datetime | None:
    fields = re.sub(r"[-/., ]+", "/", value)
    for clock in _CLOCKS:
        with suppress(ValueError):
            return datetime.strptime(fields, f"{order}/{clock}")  # noqa: DTZ007 (local, as written)
    return None
