"""A file being imported: its text, its JSON, and notes on what was skipped or guessed."""

import json
import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from hemory._importers.decoding import byte_encoding, named_encoding, unicode_form
from hemory._importers.nodes import Node
from hemory._importers.words import without_colours
from hemory._values.errors import InvalidInputError

MOST_BYTES = 512 * 2**20  # of a file, or of one row of native JSON Lines
MOST_DEPTH = 100

_HEAD = 1 << 16
_LOOKS_LIKE_JSON = re.compile(r'\s*(?:\{\s*(?:["}\']|\w+\s*:\s*["\[{\d]|$)|\[\s*(?:[\[\]{"]|$))')
_UNDECODABLE = re.compile("[\udc80-\udcff]")
_TOO_LARGE = f"past the limit of {MOST_BYTES >> 20} MiB"


class Source:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path = path
        self.skipped: list[str] = []
        self.guessed: list[str] = []
        self.warnings: list[str] = []
        with path.open("rb") as stream:
            head = stream.read(_HEAD)
            known = named_encoding(encoding) if encoding else None
            if not (head.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{") and b'"lines"' in head):
                known = known or unicode_form(head)
                self._require_small()  # now, before anything reads it all
            stream.seek(0)
            self.encoding = known or unicode_form(head) or byte_encoding(stream)
        if not encoding and not self.encoding.startswith("utf"):
            self.guessed.append(f"the encoding, {self.encoding}; encoding= names another")

    def rows(self) -> Iterator[tuple[int, str]]:
        """The numbered lines, streamed, with any kind of line end."""
        number = 0
        with self.path.open(encoding=self.encoding, errors="surrogateescape") as stream:
            try:
                while row := stream.readline(MOST_BYTES + 1):
                    number += 1
                    if len(row) > MOST_BYTES:
                        raise InvalidInputError(f"line {number} is {_TOO_LARGE}")
                    if not row.isascii() and _UNDECODABLE.search(row):
                        raise self._undecodable(number)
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

    def _require_small(self) -> None:
        if self.path.stat().st_size > MOST_BYTES:
            raise InvalidInputError(
                f"the file is {_TOO_LARGE}; only native JSON Lines may be larger"
            )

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
