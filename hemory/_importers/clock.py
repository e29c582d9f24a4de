"""Times as transcripts write them."""

import re

# `M:SS`, `H:MM:SS`, and either with a fraction after a dot or a comma.
CLOCK = r"\d{1,4}:\d{1,2}(?::\d{1,2})?(?:[.,]\d{1,9})?"
ARROW = r"\s*(?:-{1,3}|[–—]) ?(?:>|&gt;)\s*"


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
