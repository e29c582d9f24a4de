"""The tasks of Roo Code, which began as a fork of Cline and keeps them as Cline does."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hemory._importers.files.source import Source
from hemory._importers.formats.agents import cline
from hemory._importers.formats.agents.logs import text_beside
from hemory._importers.formats.agents.programs import Folder, Program

_EXTENSION = "rooveterinaryinc.roo-cline"
_MOVED = re.compile(
    r'^[^/\n]*"roo-cline\.customStoragePath"\s*:\s*("(?:[^"\\]|\\.)+")', re.MULTILINE
)


def _is_task(source: Source) -> bool:
    """Its messages have times, and its folders are not named after one."""
    is_timed = source.json.first_item().has("ts") and not source.path.parent.name.isdecimal()
    return (is_timed or _EXTENSION in source.path.parts) and cline.is_task(source)


def _folders() -> Iterator[Folder]:
    for folder in cline.extension_folders(_EXTENSION):
        yield cline.tasks_in(folder)
        # The settings are JSON with comments.
        for moved in _MOVED.findall(text_beside(folder.parent.with_name("settings.json"))):
            with suppress(ValueError):
                yield cline.tasks_in(Path(os.path.expanduser(json.loads(moved))))


PROGRAM = Program("roo-code", _folders, None, [(_is_task, cline.read_task)])
