"""Instants, held everywhere as integer milliseconds since 1970 in UTC."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

from dateutil.parser import isoparse

from hemory._values.errors import InvalidInputError, VaultError
from hemory._values.limits import FIRST_YEAR, LAST_YEAR, NAME_LENGTH
from hemory._values.text import quoted

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
# dateutil 2.9 reads `2_26` and `+08:-1` as numbers. Later versions, and we, do not.
_NOT_ISO = re.compile(r"^\d{0,3}_|:-")


def to_ms(moment: datetime, *, round_up: bool = False) -> int:
    whole, rest = divmod(moment - _EPOCH, _MILLISECOND)
    return whole + 1 if round_up and rest else whole


def from_ms(ms: int) -> datetime:
    try:
        return _EPOCH + _MILLISECOND * ms
    except (OverflowError, TypeError):  # every time was checked before it was stored
        raise VaultError(f"the vault is damaged: {quoted(ms)} is not a time") from None


# Lines are spoken inside these years. Windows may reach as far as a time can be printed.
SPOKEN_MS = range(
    to_ms(datetime(FIRST_YEAR, 1, 1, tzinfo=UTC)), to_ms(datetime(LAST_YEAR + 1, 1, 1, tzinfo=UTC))
)
LONGEST_SECONDS = len(SPOKEN_MS) / 1000  # no offset into a recording can be more
PRINTABLE_MS = range(
    to_ms(datetime.min.replace(tzinfo=UTC)), to_ms(datetime.max.replace(tzinfo=UTC)) + 1
)


def read_instant(value: object, what: str) -> datetime:
    """Read an aware datetime, or ISO 8601 text with an offset."""
    moment = read_iso(value) if isinstance(value, str) else value
    if not isinstance(moment, datetime) or moment.utcoffset() is None:
        raise InvalidInputError(
            f"{what} must be an ISO 8601 date and time with a zone offset, such as "
            f"2026-06-05T09:00:00+08:00 or 2026-06-05T01:00:00Z; got {quoted(value)}"
        )
    return moment


def read_local(value: object, what: str, zone: tzinfo | None) -> datetime:
    """The same, but one without an offset is local, if there is a zone to go by."""
    moment = read_iso(value) if isinstance(value, str) else value
    if isinstance(moment, datetime) and moment.tzinfo is None:
        if zone is None:
            raise InvalidInputError(f"{what} has no offset; give it one, or pass timezone=")
        return moment.replace(tzinfo=zone)
    return read_instant(value, what)


def read_iso(text: str) -> datetime | None:
    """What ISO 8601 text says, naive if it has no offset. None if it is something else."""
    if len(text) > NAME_LENGTH or _NOT_ISO.search(text):
        return None
    try:
        moment = isoparse(text.strip())
        moment.utcoffset()
    except (ValueError, OverflowError):
        return None
    return moment


def iso_utc(ms: int) -> str:
    """`2026-06-05T01:00:00Z`, with milliseconds only when there are some."""
    precision = "milliseconds" if ms % 1000 else "seconds"
    return from_ms(ms).isoformat(timespec=precision).removesuffix("+00:00") + "Z"
