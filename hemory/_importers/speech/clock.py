"""Times as transcripts write them."""

import re
from collections.abc import Iterable, Sequence

# `M:SS`, `H:MM:SS`, and either with a fraction after a dot or a comma.
CLOCK = r"\d{1,4}:\d{1,2}(?::\d{1,2})?(?:[.,]\d{1,9})?"
# `1 hour 2 minutes 5 seconds`, as Teams writes for screen readers.
SPELLED = r"(?:\d{1,2} hours? ?)?(?:\d{1,2} minutes? ?)?(?:\d{1,2} seconds?)?(?<=[a-z])"
ARROW = r"\s*(?:-{1,3}|[–—]) ?(?:>|&gt;)\s*"

DAY = 86_400

_TIMECODE = re.compile(r"(\d{1,2})[:;](\d\d)[:;](\d\d)[:;](\d\d)")
_FRAME_RATES = (25, 30, 50, 60, 100)
_LATEST_FIRST_OFFSET = 3 * 3600


def clock_seconds(text: str) -> float | None:
    """The seconds that a clock time stands for. None if it is not one."""
    if not re.fullmatch(CLOCK, text):
        return None
    first, *rest = map(float, text.replace(",", ".").split(":"))
    for part in rest:
        if part > 60:  # rounding writes 60 now and then
            return None
        first = first * 60 + part
    return first


def written_seconds(text: str) -> float | None:
    """Read a clock time, which may end in AM or PM, or a time that is spelled out."""
    if text and re.fullmatch(SPELLED, text):
        units = {"h": 3600, "m": 60, "s": 1}
        return sum(int(count) * units[unit] for count, unit in re.findall(r"(\d+) (.)", text))
    clock, half = re.sub(r"\s?[APap][Mm]$", "", text), text[-2:].upper()
    if clock == text:
        return clock_seconds(text)
    seconds = clock_seconds(clock if clock.count(":") == 2 else f"{clock}:00")
    return None if seconds is None else seconds % (DAY / 2) + (DAY / 2 if half == "PM" else 0)


def are_times_of_day(written: Sequence[str], *, likely: bool = False) -> bool:
    """Whether a file's times are by the clock on the wall. Offsets would begin near zero."""
    first = written_seconds(written[0]) if written else None
    if first is None or first >= DAY:
        return False
    if written[0][-2:].upper() in ("AM", "PM"):
        return True
    return written[0].count(":") == 2 and (likely or first >= _LATEST_FIRST_OFFSET)


def with_frames_as_fractions(values: Iterable[str]) -> tuple[dict[str, str], int]:
    """Rewrite the `HH:MM:SS:FF` among some values, at the lowest usual rate that fits them all."""
    codes = list(filter(None, map(_TIMECODE.fullmatch, values)))
    rate = next(rate for rate in _FRAME_RATES if all(int(code[4]) < rate for code in codes))
    return {c[0]: f"{c[1]}:{c[2]}:{int(c[3]) + int(c[4]) / rate:06.3f}" for c in codes}, rate
