"""Comparing the folders of projects, which may have been written on any system."""

import os
import posixpath
import re
from functools import lru_cache

from hemory._values.errors import InvalidInputError
from hemory._values.names import read_title
from hemory._values.text import fold, quoted

_ON_WINDOWS = re.compile(r"[A-Za-z]:[/\\]|\\\\")
_FOR_A_SHELL = re.compile(r"^[~$%]|\*")  # a home, a variable or a wildcard that was not expanded


def read_folder(value: object, what: str = "project") -> str:
    """Refuse what can name no folder, which would silently hide, skip or erase nothing."""
    folder = read_title(os.fspath(value) if isinstance(value, os.PathLike) else value, what)
    if folder is None:
        raise InvalidInputError(f"{what} is blank; leave it out, or give it a value")
    folder = os.path.expanduser(folder)
    if is_relative_to_here(folder) or _FOR_A_SHELL.search(folder):
        raise InvalidInputError(f"{what} {quoted(folder)} names no folder; give its whole path")
    return folder


def is_relative_to_here(folder: str) -> bool:
    """Whether it is like `.` or `../shop`, which mean nothing without a current folder."""
    return not is_whole_path(folder) and not {".", ".."}.isdisjoint(re.split(r"[/\\]", folder))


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
