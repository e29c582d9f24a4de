"""Putting a parent's log before its forks, so that the past which they share stays with it.

Most programs name the parent in a fork. Claude Code's `--fork-session` does not: it copies the rows
with their ids and times. But a fork has all that its parent had when it was made, and is made in
order to say something. So of two logs that open alike, the parent is the one that goes on later, or
never.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from hemory._importers.options import Options
from hemory._importers.reading import FileReader
from hemory._importers.transcript import LogPart
from hemory._values.errors import InvalidInputError

T = TypeVar("T")

_NAMES_A_PARENT = re.compile(rb'"(?:forkedFrom|forked_from_id|parentSession)": ?["{]')
_FIRST_ID = re.compile(rb'"uuid": ?"([^"]{1,100})"')
_HEAD = 1 << 15


def parents_first(
    files: Iterable[T], path_of: Callable[[T], str | None], options: Options
) -> list[T]:
    """Move the forks to the end. A file without a path here is known to be none."""
    files = list(files)
    later: dict[int, int] = {}  # by index, how many turns to wait
    families: defaultdict[bytes, dict[int, str]] = defaultdict(dict)
    for at, path in enumerate(map(path_of, files)):
        with suppress(OSError):
            if path and path.endswith(".jsonl") and Path(path).is_file():
                with open(path, "rb") as stream:
                    head = stream.read(_HEAD)
                if _NAMES_A_PARENT.search(head):
                    later[at] = len(files)
                elif first := _FIRST_ID.search(head):
                    families[first[1]][at] = path
    for family in (each for each in families.values() if len(each) > 1):
        times = {at: _times_turned(path, options) for at, path in family.items()}
        later |= {at: place for place, at in enumerate(sorted(times, key=times.__getitem__))}
    return [files[at] for at in sorted(range(len(files)), key=lambda at: later.get(at, 0))]


def _times_turned(path: str, options: Options) -> list[int]:
    """Give the time of each turn with its sign turned, so that a parent's list sorts first."""
    times: list[int] = []
    with suppress(OSError, InvalidInputError):
        for step in FileReader(Path(path), options).steps():
            if isinstance(step.content, LogPart):
                times += (-(turn.ms or 0) for turn in step.content.turns)
    return times
