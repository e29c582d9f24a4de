"""What a program's module says about it, and where programs usually keep their files."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from attrs import field, frozen

from hemory._importers.files.source import Source
from hemory._importers.formats.agents.logs import LogReader
from hemory._importers.transcript import Reading

Read = Callable[[Source], Iterable[Reading]]
Format = tuple[Callable[[Source], bool], Read]  # whether a file is of it, and how to read one

EDITORS = "Code", "Code - Insiders", "VSCodium"


@frozen
class Folder:
    """A place where a program may keep chats. It need not exist."""

    path: Path
    names: str = r".*\.jsonl(?:\.zst)?"  # a pattern for those of its files
    depth: int = 100  # of the folders below it that are looked into
    is_elsewhere: Callable[[str], bool] | None = field(default=None, eq=False)  # of a file's chat


@frozen
class Program:
    format: str
    folders: Callable[[], Iterable[Folder]]
    log: type[LogReader] | None = None
    documents: Sequence[Format] = ()
    database: tuple[str, Read] | None = None  # a table by which it is known, and how to read it


def folder_named_by(variable: str, default: Path) -> Path:
    return Path(os.path.expanduser(os.environ.get(variable) or default))


def user_folders(*editors: str) -> Iterator[Path]:
    """Give the folder `User` of VS Code and its forks, as Linux, macOS and Windows place it."""
    home = Path.home()
    roots = [
        folder_named_by("XDG_CONFIG_HOME", home / ".config"),
        home / "Library" / "Application Support",
        folder_named_by("APPDATA", home / "AppData" / "Roaming"),
        *map(Path, filter(None, [os.environ.get("VSCODE_APPDATA")])),
    ]
    yield from (root / editor / "User" for root in roots for editor in editors)
    if "Code" in editors:
        yield home / ".vscode-server" / "data" / "User"
        if portable := os.environ.get("VSCODE_PORTABLE"):
            yield Path(portable, "user-data", "User")


def folder_of_uri(uri: object) -> str | None:
    """Read a folder as VS Code writes one: as a URI, or as an object with its parts."""
    if isinstance(uri, dict):
        uri = uri.get("fsPath") or uri.get("path")
    if not isinstance(uri, str):
        return None
    path = unquote(urlsplit(uri).path) if "://" in uri else uri
    return re.sub(r"^/(?=\w:)", "", path).rstrip("/") or None
