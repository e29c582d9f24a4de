"""A file being imported: its text, its JSON, and notes on what was skipped or guessed."""

import os
import re
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import cached_property
from io import TextIOWrapper
from itertools import islice
from typing import Any, TypeVar, cast

from attrs import field, frozen

from hemory._importers.files.contents import Content
from hemory._importers.files.decoding import SAMPLE_BYTES, encoding_of, is_cut_utf8, named_encoding
from hemory._importers.files.json_text import items_of_list, parse_json
from hemory._importers.files.nodes import Node
from hemory._importers.speech.segments import without_colours
from hemory._values.errors import InvalidInputError
from hemory._values.text import counted, quoted

# The most that is held at once: a file, a row of native JSON Lines, or an item of a long list.
MOST_BYTES, MOST_UNPACKED_BYTES = 512 * 2**20, 64 * 2**20

T = TypeVar("T")

_MOST_PROBLEMS = 10  # that are told one by one
_HEAD = 1 << 16
_LOOKS_LIKE_JSON = re.compile(r'\s*(?:\{\s*(?:["}\']|\w+\s*:\s*["\[{\d]|$)|\[\s*(?:[\[\]{"]|$))')
_UNDECODABLE = re.compile("[\udc80-\udcff]+")
_FEW_LINES = 3
_ITEMS_TO_RECOGNISE = 5


@frozen
class Notes:
    """The sentences for an `ImportReport`."""

    skipped: list[str] = field(factory=list)
    guessed: list[str] = field(factory=list)
    warnings: list[str] = field(factory=list)


class Source:
    """All that a reader is given. Each form of the content is made when it is first asked for."""

    def __init__(self, content: Content, encoding: str | None, notes: Notes) -> None:
        self.content, self.path = content, content.path
        self.skipped, self.guessed, self.warnings = notes.skipped, notes.guessed, notes.warnings
        self.stated_encoding = named_encoding(encoding) if encoding else None
        self.bookmark: Any = None  # the state of the last `Bookmark` that this reader gave
        self.broken_times: list[str] = []
        self.has_named_format = False  # whether the caller said what it is
        # For `accounting`: the places that the report names, and whether each is surely no speech,
        # and the file's texts with their places, if those are not its lines.
        self.reported: dict[str, bool] = {}
        self.pieces: Iterable[tuple[str, str]] | None = None
        with content.open() as stream:
            self.head = stream.read(_HEAD)
        self._damaged_lines: set[int] = set()
        self._most = MOST_BYTES if content.is_plain else MOST_UNPACKED_BYTES

    @cached_property
    def encoding(self) -> str:
        if self.stated_encoding:
            return self.stated_encoding
        found = encoding_of(self.head)  # which is enough to refuse a large file that is no text
        if len(self.head) == _HEAD:
            if not _LOOKS_LIKE_JSON.match(self.head.decode(found, "ignore").lstrip("\ufeff")):
                self._require_small()
            with self.content.open() as stream:
                found = encoding_of(stream.read(SAMPLE_BYTES))
        if not found.startswith("utf-"):
            self.guessed.append(f"the encoding, {found}; encoding= names another")
        return found

    @cached_property
    def opening(self) -> str:
        """The first few thousand characters, from the first that is not blank."""
        return self.head.decode(self.encoding, "ignore").lstrip("\ufeff \t\r\n")

    def rows(self) -> Iterator[tuple[int, str]]:
        """The numbered lines, streamed, with any kind of line end."""
        number = 0
        with self._open_text() as stream:
            try:
                while row := stream.readline(self._most + 1):
                    number += 1
                    if len(row) > self._most:
                        raise self._too_large(f"line {number}")
                    row = without_colours(self._mended(number, row))
                    yield number, row.lstrip("\ufeff").removesuffix("\n")
            except UnicodeError:
                raise self._undecodable(number + 1) from None

    def items(self) -> Generator[Node, None, None]:
        """The items of a JSON list, streamed, or else the one document."""
        if not (self.opening.startswith("[") and _LOOKS_LIKE_JSON.match(self.opening)):
            yield from self.json.items()
            return
        line = 1

        def read(size: int) -> str:
            nonlocal line
            try:
                piece = self._mended(line, stream.read(size).lstrip("\ufeff" * (line == 1)))
            except UnicodeError:
                raise self._undecodable(line) from None
            line += piece.count("\n")
            return piece

        with self._open_text() as stream:
            for at, item in enumerate(items_of_list(read, self._most)):
                yield Node(item, f"[{at}]")

    @cached_property
    def first_items(self) -> list[Node]:
        with closing(self.items()) as items:
            return list(islice(items, _ITEMS_TO_RECOGNISE))

    @cached_property
    def real_path(self) -> str:
        return os.path.realpath(self.path) if self.content.is_on_disk else f"\0{self.path}"

    @cached_property
    def first_row(self) -> str:
        """The first line that is not blank."""
        if not self.opening.startswith("{"):  # JSON Lines may have any size
            self._require_small()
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
    def text_if_read(self) -> str:
        return cast(str, vars(self).get("text", ""))

    @property
    def json_if_read(self) -> Node:
        """A file that was read as text may only look like JSON."""
        return cast(Node, vars(self).get("json", Node(None)))

    def skip(self, first: int, last: int, why: str, *, is_sure: bool = True) -> None:
        """Report lines that are left out. It is sure if the file shows them to be no speech."""
        place = f"line {first}" if first == last else f"lines {first} to {last}"
        self.skipped.append(f"{place}, {why}: {quoted(self.lines[first - 1].strip())}")
        self.reported |= {f"line {number}": is_sure for number in range(first, last + 1)}

    def seconds(self, node: Node, unit: float = 1) -> float | None:
        """Read a time in JSON. A broken one costs its row the time, and not the words."""
        try:
            return node.seconds(unit)
        except InvalidInputError as error:
            self.broken_times.append(str(error))
            return None

    def each_row(self, rows: Iterable[Node], read: Callable[[Node], T]) -> list[T]:
        """Read the objects of a list in JSON. A broken one is left out, unless all are."""
        found, problems = [], []
        for row in rows:
            try:
                if not isinstance(row.value, dict):
                    raise row.error("an object")
                found.append(read(row))
            except InvalidInputError as error:
                problems.append(str(error))
        self.warn_of(problems, "was left out", has_others=bool(found))
        return found

    def warn_of(self, problems: list[str], outcome: str, *, has_others: bool) -> None:
        """One bad row costs only itself. If there are no others, the file is refused."""
        if problems and not has_others:
            raise InvalidInputError(problems[0])
        self.warnings += [f"a row {outcome}: {each}" for each in problems[:_MOST_PROBLEMS]]
        if more := problems[_MOST_PROBLEMS:]:
            self.warnings.append(f"the same holds for {counted(len(more), 'more row')}")

    def doubt(self, line: int, text: str) -> None:
        self.warnings.append(
            f"line {line} was given to nobody, since its speaker is in doubt: {quoted(text)}"
        )

    def _mended(self, number: int, row: str) -> str:
        """A few bad bytes cost only themselves. Many mean that the encoding is another."""
        if row.isascii() or not _UNDECODABLE.search(row):
            return row
        if number not in self._damaged_lines:
            self._damaged_lines.add(number)
            are_many = len(self._damaged_lines) > max(_FEW_LINES, number // 10)
            if are_many and not (self.encoding == "utf-8" and is_cut_utf8(self.head)):
                raise self._undecodable(number)
            self.warnings.append(
                f"line {number} has bytes that are not valid {self.encoding}, and lost them"
            )
        return _UNDECODABLE.sub("\ufffd", row)

    def _open_text(self) -> TextIOWrapper:
        encoding = self.encoding
        return TextIOWrapper(self.content.open(), encoding, "surrogateescape")

    def _require_small(self) -> None:
        if self._size > self._most:
            raise self._too_large("the file")

    def _too_large(self, what: str) -> InvalidInputError:
        limit = f"{what} is past the limit of {self._most >> 20} MiB"
        if self.content.is_plain:
            return InvalidInputError(f"{limit}; only JSON Lines and exports of chats may be larger")
        return InvalidInputError(f"{limit} when it is unpacked; unpack it first")

    @cached_property
    def _size(self) -> int:
        """Its size when unpacked, counted no further than just past the limit."""
        size = self.content.size
        if size is None:
            with self.content.open() as stream:
                size = 0
                while size <= self._most and (more := stream.read(1 << 20)):
                    size += len(more)
        return size

    def _undecodable(self, number: int) -> InvalidInputError:
        return InvalidInputError(
            f"line {number} is not valid {self.encoding}; mend it, or name another with encoding="
        )
