"""Changing another program's JSON or TOML settings, and keeping every other byte of the file.

People edit these files by hand, and keep them in version control. So a file is never written out
anew from its values. The text of whatever stays the same is copied, and the result is parsed again
to check that it has exactly the values that were wanted. If not, `UneditableError` is raised.
"""

import json
import os
import re
import shutil
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from hemory._core.errors import InvalidInputError
from hemory._core.system import draft_of

Settings = dict[str, Any]

_BOM = "\ufeff"
_SPACE = re.compile(r"\s*")
_COLON = re.compile(r"\s*:\s*")


class UneditableError(InvalidInputError):
    """A file cannot be changed without the risk of losing something. The message says why."""


class SettingsFile:
    """A file as it is now. One that is missing or blank has no settings."""

    def __init__(self, path: Path) -> None:
        self._path = Path(os.path.realpath(path))  # a link into a folder of dotfiles stays a link
        self._is_toml = path.suffix == ".toml"
        try:
            text = self._path.read_bytes().decode() if self._path.exists() else ""
            self._bom, self._text = _BOM if text.startswith(_BOM) else "", text.removeprefix(_BOM)
            self.settings = self._parsed(self._text)
        except (OSError, ValueError, RecursionError) as error:
            kind = "TOML" if self._is_toml else "JSON without comments"
            raise UneditableError(f"it cannot be read as {kind} in UTF-8 ({error})") from error

    def text_with(self, settings: Settings) -> str:
        """Give the file's text, changed as little as it takes to have these settings."""
        if self._path.exists() and not os.access(self._path, os.W_OK):
            raise UneditableError("it is read-only")
        newline = "\r\n" if "\r\n" in self._text else "\n"
        if self._is_toml:
            text = _toml_with(self._text, self.settings, settings, newline)
        else:
            old = self._text if self._text.strip() else "{}\n"
            indent = re.search(r"^[ \t]+", old, re.MULTILINE)
            layout = _Layout(newline, indent[0] if indent else "  ")
            text = old.replace(old.strip(), layout.rewritten(old.strip(), settings, 0), 1)
        try:
            is_exact = self._parsed(text) == settings
        except ValueError:
            is_exact = False
        if not is_exact:
            raise UneditableError("its layout cannot be kept")
        return self._bom + text

    def save(self, settings: Settings) -> None:
        """Replace the file in one step, with its permissions and its owner."""
        text = self.text_with(settings)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with draft_of(self._path) as draft:
            draft.write_bytes(text.encode())
            if self._path.exists():
                shutil.copymode(self._path, draft)
                if (owner := self._path.stat()).st_uid != draft.stat().st_uid:  # as under sudo
                    shutil.chown(draft, owner.st_uid, owner.st_gid)

    def _parsed(self, text: str) -> Settings:
        if self._is_toml:
            return tomllib.loads(text)
        settings = json.loads(text.strip() or "{}", object_pairs_hook=_without_repeats)
        if not isinstance(settings, dict):
            raise ValueError("it is not an object")
        return settings


def _without_repeats(pairs: list[tuple[str, Any]]) -> Settings:
    if len(values := dict(pairs)) < len(pairs):
        raise ValueError("a key comes twice")
    return values


def as_text(settings: Settings, path: Path) -> str:
    """Write settings as they would stand in a new file of that name."""
    if path.suffix == ".toml":
        return _toml_with("", {}, settings, "\n").strip()
    return json.dumps(settings, indent=2, ensure_ascii=False)


# JSON.


class _Member(NamedTuple):
    """An item of an array or an object, as it stands between two commas."""

    key: str | None
    before: str  # white space, and in an object the key and the colon
    text: str
    value: Any
    after: str  # white space


def _members(text: str) -> Iterator[_Member]:
    """Split the text of a valid array or object that is not empty."""
    decode, start = json.JSONDecoder().raw_decode, 1
    while start < len(text):
        key, at = None, _end_of(_SPACE, text, start)
        if text[0] == "{":
            key, at = decode(text, at)
            at = _end_of(_COLON, text, at)
        value, end = decode(text, at)
        comma = _end_of(_SPACE, text, end)
        yield _Member(key, text[start:at], text[at:end], value, text[end:comma])
        start = comma + 1


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


class _Layout(NamedTuple):
    """How a JSON file breaks and indents its lines."""

    newline: str
    indent: str

    def rewritten(self, text: str, new: Any, depth: int) -> str:
        """Change the text of one value into that of `new`, and keep the members that both have."""
        old = json.loads(text)
        if old == new:
            return text
        if not (old and new and type(old) is type(new) and isinstance(old, dict | list)):
            return self._dumped(new, depth)
        members = list(_members(text))
        closing = members[-1].after
        members[-1] = members[-1]._replace(after="")
        space = members[-1].before[: _end_of(_SPACE, members[-1].before, 0)]
        parts = []
        for key, value in new.items() if isinstance(new, dict) else ((None, v) for v in new):
            # An object's members are matched by key, and an array's by value.
            same = (m for m in members if m.key == key and (key is not None or m.value == value))
            if kept := next(same, None):
                members.remove(kept)
                parts.append(kept.before + self.rewritten(kept.text, value, depth + 1) + kept.after)
            else:
                name = "" if key is None else f"{json.dumps(key)}: "
                is_on_one_line = "\n" not in space
                added = json.dumps(value) if is_on_one_line else self._dumped(value, depth + 1)
                parts.append(space + name + added)
        return text[0] + ",".join(parts) + closing + text[-1]

    def _dumped(self, value: Any, depth: int) -> str:
        text = json.dumps(value, indent=self.indent, ensure_ascii=False)
        return text.replace("\n", self.newline + self.indent * depth)


# TOML.


def _toml_with(text: str, old: Settings, new: Settings, newline: str) -> str:
    """Remove and append the tables two levels deep, such as `[servers.one]`, that differ."""
    before, after = _tables_in(old), _tables_in(new)
    for name, table in before.items():
        if after.get(name) != table:
            # The header, with the blank line above it, and the rows up to the next other header.
            # A comment goes only if a row of this table follows it.
            header = rf"[ \t]*\[{re.escape(name)}[.\]].*"
            rows = r"(?:(?:\n[ \t\r]*(?:#.*)?)*\n[ \t]*[^\s#\[].*)*"
            pattern = re.compile(rf"(?m)(?:^\r?\n)?^{header}{rows}\n?")
            if name in after and "#" in "".join(pattern.findall(text)):
                raise UneditableError(f"the comments in [{name}] would be lost")
            text = pattern.sub("", text)
    for name, table in after.items():
        if before.get(name) != table:
            lines = [f"[{name}]", *(_toml_pair(*each) for each in table.items()), ""]
            gap = "" if not text else newline if text.endswith("\n") else 2 * newline
            text += gap + newline.join(lines)
    return text


def _tables_in(settings: Settings) -> dict[str, Settings]:
    return {
        f"{outer}.{inner}": table
        for outer, tables in settings.items()
        if isinstance(tables, dict)
        for inner, table in tables.items()
        if isinstance(table, dict)
    }


def _toml_pair(key: str, value: Any) -> str:
    """Write `key = value`. TOML spells strings, numbers and arrays as JSON does."""
    name = key if re.fullmatch(r"[\w-]+", key, re.ASCII) else json.dumps(key, ensure_ascii=False)
    if isinstance(value, dict):
        return f"{name} = {{ {', '.join(_toml_pair(*each) for each in value.items())} }}"
    return f"{name} = {json.dumps(value, ensure_ascii=False, default=str)}"
