"""A file being imported: its text, its JSON, and notes on what was skipped or guessed."""

import json
import os
import re
from collections.abc import Iterator
from functools import cached_property
from io import TextIOWrapper
from typing import Any, cast

from attrs import field, frozen

from hemory._importers.contents import Content
from hemory._importers.decoding import byte_encoding, named_encoding, unicode_form
from hemory._importers.nodes import Node
from hemory._importers.words import without_colours
from hemory._values.errors import InvalidInputError
from hemory._values.text import quoted

MOST_BYTES = 512 * 2**20  # of a file, or of one row of native JSON Lines
MOST_DEPTH = 100

_HEAD = 1 << 16
_LOOKS_LIKE_JSON = re.compile(r'\s*(?:\{\s*(?:["}\']|\w+\s*:\s*["\[{\d]|$)|\[\s*(?:[\[\]{"]|$))')
_UNDECODABLE = re.compile("[\udc80-\udcff]+")
_FEW_LINES = 3
_TOO_LARGE = f"past the limit of {MOST_BYTES >> 20} MiB"


@frozen
class Notes:
    """The sentences for an `ImportReport`."""

    skipped: list[str] = field(factory=list)
    guessed: list[str] = field(factory=list)
    warnings: list[str] = field(factory=list)


class Source:
    def __init__(self, content: Content, encoding: str | None, notes: Notes) -> None:
        self.content, self.path = content, content.path
        self.skipped, self.guessed, self.warnings = notes.skipped, notes.guessed, notes.warnings
        with content.open() as stream:
            self.head = stream.read(_HEAD)
        self._damaged_lines: set[int] = set()
        # None if only reading the whole file can tell.
        self.stated_encoding = named_encoding(encoding) if encoding else unicode_form(self.head)

    @cached_property
    def encoding(self) -> str:
        opens_an_object = self.head.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{")
        if not (opens_an_object and b'"lines"' in self.head):  # native JSON Lines are streamed
            self._require_small()  # now, before anything reads it all
        if self.stated_encoding:
            return self.stated_encoding
        with self.content.open() as stream:
            found = byte_encoding(stream)
        if found != "utf-8":
            self.guessed.append(f"the encoding, {found}; encoding= names another")
        return found

    def rows(self) -> Iterator[tuple[int, str]]:
        """The numbered lines, streamed, with any kind of line end."""
        number = 0
        encoding = self.encoding
        with TextIOWrapper(self.content.open(), encoding, "surrogateescape") as stream:
            try:
                while row := stream.readline(MOST_BYTES + 1):
                    number += 1
                    if len(row) > MOST_BYTES:
                        raise InvalidInputError(f"line {number} is {_TOO_LARGE}")
                    if not row.isascii() and _UNDECODABLE.search(row):
                        row = self._mended(number, row)
                    yield number, without_colours(row).lstrip("\ufeff").removesuffix("\n")
            except UnicodeError:
                raise self._undecodable(number + 1) from None

    @cached_property
    def real_path(self) -> str:
        return os.path.realpath(self.path)

    @cached_property
    def first_row(self) -> str:
        """The first line that is not blank."""
        return next((row.strip() for _, row in self.rows() if row.strip()), "")

    @cached_property
    def lines(self) -> list[str]:
        self._require_small()
        return [row for _, row in self.rows()]

    @cached_property
    def text(self) -> str:
        return "\n".join(self.lines).rstrip("\x1a")  # the end-of-file mark of DOS

    @cached_property
    def json(self) -> Node:
        """The document, or the list of its rows if it is JSON Lines. Empty if it is not JSON."""
        if not _LOOKS_LIKE_JSON.match(self.text):
            return Node(None)
        try:
            return Node(parse_json(self.text))
        except InvalidInputError as error:
            if "Extra data" not in str(error) or not self.first_row.endswith("}"):
                raise
        return Node([parse_json(row, number) for number, row in self.rows() if row.strip()])

    @property
    def json_if_read(self) -> Node:
        """A file that was read as text may only look like JSON."""
        return cast(Node, vars(self).get("json", Node(None)))

    def doubt(self, line: int, text: str) -> None:
        self.warnings.append(
            f"line {line} was given to nobody, since its speaker is in doubt: {quoted(text)}"
        )

    def _mended(self, number: int, row: str) -> str:
        """A few bad bytes cost only themselves. Many mean that the encoding is another."""
        if number not in self._damaged_lines:
            self._damaged_lines.add(number)
            are_many = len(self._damaged_lines) > max(_FEW_LINES, number // 10)
            if are_many and not self._is_mostly_utf8:
                raise self._undecodable(number)
            self.warnings.append(
                f"line {number} has bytes that are not valid {self.encoding}, and lost them"
            )
        return _UNDECODABLE.sub("\ufffd", row)

    @property
    def _is_mostly_utf8(self) -> bool:
        text = self.head.decode("utf-8", "replace")
        return self.encoding == "utf-8" and 2 * text.count("\ufffd") < len(self.head) - len(text)

    def _require_small(self) -> None:
        if self._size > MOST_BYTES:
            raise InvalidInputError(
                f"the file is {_TOO_LARGE}; only native JSON Lines and agents' logs may be larger"
            )

    @cached_property
    def _size(self) -> int:
        """Its size when unpacked, counted no further than just past the limit."""
        size = self.content.size
        if size is None:
            with self.content.open() as stream:
                size = 0
                while size <= MOST_BYTES and (more := stream.read(1 << 20)):
                    size += len(more)
        return size

    def _undecodable(self, number: int) -> InvalidInputError:
        return InvalidInputError(
            f"line {number} is not valid {self.encoding}; mend it, or name another with encoding="
        )


def parse_json(text: str, first_line: int = 1) -> Any:
    too_deep = InvalidInputError(
        f"line {first_line}: the JSON is nested past the limit of {MOST_DEPTH}"
    )
    try:
        document = json.loads(text, strict=False)  # whisper.cpp leaves control characters bare
    except json.JSONDecodeError as error:
        where = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise InvalidInputError(f"{where}: the JSON is broken: {error.msg}") from None
    except ValueError as error:
        raise InvalidInputError(f"line {first_line}: the JSON is broken: {error}") from None
    except RecursionError:
        raise too_deep from None
    level = [document]
    for _ in range(MOST_DEPTH + 1):
        level = [
            child
            for parent in level
            if isinstance(parent, _CONTAINERS)
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, _CONTAINERS)
        ]
        if not level:
            return document
    raise too_deep


_CONTAINERS = (dict, list)
