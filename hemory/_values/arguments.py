"""Reading arguments as models send them.

Models are loose about types: they send "5" for 5, "true" for true, and null or "" for an argument
that they mean to leave out. Each reader here takes such a value, and returns what was meant or
raises `InvalidInputError` with a reason that tells the model how to mend its call.
"""

import json
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import TypeVar

from hemory._values.errors import InvalidInputError
from hemory._values.instants import read_instant, to_ms
from hemory._values.limits import KEYWORD_COUNT, KEYWORDS_LENGTH, NAME_LENGTH, within_length
from hemory._values.names import Address, read_name, split_speaker_column
from hemory._values.periods import FORMS, days_of
from hemory._values.text import clean, encodable, quoted
from hemory._values.window import Window
from hemory._values.zones import Localizer

T = TypeVar("T")

_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,400})(\.0*)?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_DAYS_AGO = {"today": 0, "yesterday": 1}


def is_omitted(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def required(value: T | None, name: str) -> T:
    if value is None:
        raise InvalidInputError(f"{name} is required")
    return value


def text(value: object, name: str) -> str | None:
    if is_omitted(value):
        return None
    if not isinstance(value, str):
        raise InvalidInputError(f"{name} must be a string; got {quoted(value)}")
    return value.strip()


def identifier(value: object, name: str) -> str | None:
    given = text(value, name)
    return given and encodable(within_length(given, NAME_LENGTH, name))


def address(recording_id: object, speaker_label: object) -> Address:
    """A recording and a label, which may come as the whole speaker column."""
    recording = required(identifier(recording_id, "recording_id"), "recording_id")
    column = required(text(speaker_label, "speaker_label"), "speaker_label")
    label = identifier(split_speaker_column(column)[1], "speaker_label")
    return Address(recording, required(label, "the label after the last ':' of speaker_label"))


def person_name(value: object, name: str) -> str | None:
    return None if is_omitted(value) else read_name(value, name)


def boolean(value: object, name: str, default: bool = False) -> bool:
    if is_omitted(value):
        return default
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and value.strip().lower() in ("true", "false"):
        return value.strip().lower() == "true"
    raise InvalidInputError(f"{name} must be true or false; got {quoted(value)}")


def whole_number(value: object) -> int | None:
    """An integer in any spelling: 5, 5.0 or "5". None for anything else."""
    if isinstance(value, str) and (match := _WHOLE_NUMBER.fullmatch(value.strip())):
        return int(match[1])
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, int) and not isinstance(value, bool) else None


def positive(value: object, name: str) -> int:
    number = whole_number(value)
    if number is None or number < 1:
        raise InvalidInputError(f"{name} must be an integer of 1 or more; got {quoted(value)}")
    return number


def limit(value: object, *, default: int, most: int) -> int:
    return default if is_omitted(value) else min(positive(value, "limit"), most)


def keywords(value: object) -> tuple[str, ...]:
    found = strings(value, "keywords")
    return () if set(found) == {"*"} else found


def strings(value: object, name: str) -> tuple[str, ...]:
    """A list of short texts, which may come as JSON, or as its only item."""
    if value is None:
        return ()
    if isinstance(value, str):
        value = _json_list(value)
    if not isinstance(value, Collection) or isinstance(value, bytes | dict):
        raise InvalidInputError(f"{name} must be a list of strings; got {quoted(value)}")
    found: list[str] = []
    for item in value:
        if cleaned := clean(text(item, f"each of {name}") or ""):
            found.append(cleaned)
        if len(found) > KEYWORD_COUNT:
            raise InvalidInputError(f"there are too many {name}; the limit is {KEYWORD_COUNT}")
    within_length("".join(found), KEYWORDS_LENGTH, f"the text of all {name} together")
    return tuple(found)


def _json_list(value: str) -> list[object]:
    """The strings of a JSON array, or else the text itself: `[door]` and `[1]` are keywords."""
    try:
        items = json.loads(value)
    except (ValueError, RecursionError):
        return [value]
    is_list = isinstance(items, list) and all(isinstance(item, str | None) for item in items)
    return items if is_list else [value]


def window(started_at: object, ended_at: object, local_day: object, clock: Localizer) -> Window:
    start = None if is_omitted(started_at) else read_instant(started_at, "started_at")
    end = None if is_omitted(ended_at) else read_instant(ended_at, "ended_at")
    if start is None and end is None and not is_omitted(local_day):
        return _day_window(local_day, clock)
    # Through the epoch, because datetimes in one zone compare by the wall clock.
    epoch = datetime.fromtimestamp(0, UTC)
    if start and end and start - epoch >= end - epoch:
        raise InvalidInputError("started_at must be before ended_at; the end is not included")
    # Lines lie on whole milliseconds, so rounding either bound up selects the same ones.
    return Window(*(to_ms(bound, round_up=True) if bound else None for bound in (start, end)))


def period(when: object, clock: Localizer) -> Window:
    given = clean(str(when))[:NAME_LENGTH] if isinstance(when, str | date | int) else ""
    with suppress(OverflowError):
        if days := days_of(given, clock.today()):
            return Window(*clock.bounds(*days))
    raise InvalidInputError(f"when must be like {FORMS}; got {quoted(when)}")


def _day_window(value: object, clock: Localizer) -> Window:
    given = str(value).strip().lower() if isinstance(value, str | date) else ""
    try:
        if given in _DAYS_AGO:
            day = clock.today() - timedelta(days=_DAYS_AGO[given])
            return Window(*clock.day_bounds(day))
        if _DATE.fullmatch(given):
            return Window(*clock.day_bounds(date.fromisoformat(given)))
    except (ValueError, OverflowError):
        pass
    raise InvalidInputError(
        f"local_day must be a date as YYYY-MM-DD, 'today' or 'yesterday'; got {quoted(value)}"
    )


def require_known(given: Iterable[str], known: Collection[str], taker: str) -> None:
    for name in given:
        if name not in known:
            raise InvalidInputError(
                f"{taker} has no argument {quoted(name)}; it takes {', '.join(known)}"
            )
