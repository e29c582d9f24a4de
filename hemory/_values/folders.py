"""Comparing the folders of projects, which may have been written on any system."""

import os
import posixpath
import re
from functools import lru_cache

from hemory._values.errors import InvalidInputError
from hemory._values.names import read_title
from hemory._values.text import fold

_ON_WINDOWS = re.compile(r"[A-Za-z]:[/\\]|\\\\")


def read_folder(value: object, what: str = "project") -> str:
    """A blank one is refused, since taking it for no condition would select too much."""
    folder = read_title(os.fspath(value) if isinstance(value, os.PathLike) else value, what)
    if folder is None:
        raise InvalidInputError(f"{what} is blank; leave it out, or give it a value")
    return os.path.expanduser(folder)


def is_whole_path(folder: str) -> bool:
    return folder.startswith("/") or bool(_ON_WINDOWS.match(folder))


def lies_in(project: str | None, folder: str) -> bool:
    """Whether a project is that folder, or is under it."""
    return bool(project) and normalised(project or "").startswith(normalised(folder))


def is_meant_by(project: str | None, folder: str) -> bool:
    """A folder that is no whole path may be any whole parts of the project's, such as `shop`."""
    if is_whole_path(folder) or not project:
        return lies_in(project, folder)
    return f"/{normalised(folder)}" in f"/{normalised(project)}"


@lru_cache(maxsize=1_000)
def normalised(folder: str) -> str:
    """Write it with forward slashes, of which one is at its end."""
    folder = fold(folder).replace("\\", "/") if _ON_WINDOWS.match(folder) else folder
    return posixpath.normpath(folder).rstrip("/") + "/"
