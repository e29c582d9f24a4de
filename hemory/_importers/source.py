"""A file being imported: its text, its JSON, and notes on what was skipped or guessed."""

import codecs
import io
import json
import os
import re
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from enum import Enum
from functools import cached_property, partial
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar, cast

import chardet
from attrs import field, frozen

from hemory._core.errors import TITLE_LENGTH, InvalidInputError, option, within_length
from hemory._core.text import clean, counted, quoted
from hemory._importers.contents import Content
from hemory._importers.documents import Node, items_of_list, parse_json
from hemory._importers.parsed import NotATranscriptError
from hemory._importers.speech import without_colours

# Telling a file's encoding.

SAMPLE_BYTES = 16 * 2**20

# A terminal's colours begin with an escape, and some editors end a file with Ctrl-Z.
_HARMLESS_CONTROLS = re.compile(rb"\x1b(?=[\[\](\\])|\x1a\Z")
_ASCII = bytes(range(128))
_BYTE_ALONE = re.compile(rb"^ ?[\x80-\xff]\s*$", re.MULTILINE)


def named_encoding(name: object) -> str:
    try:
        "a".encode(str(name))  # unlike `lookup`, this refuses codecs that are not for text
        return codecs.lookup(str(name)).name
    except (LookupError, ValueError):
        raise InvalidInputError(f"there is no encoding {quoted(name)}") from None


def encoding_of(sample: bytes) -> str:
    sample = _HARMLESS_CONTROLS.sub(b" ", sample)
    found = chardet.detect(
        sample,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        max_bytes=SAMPLE_BYTES,
    )["encoding"]
    if found is None:
        raise NotATranscriptError("this is not a text file")
    name = codecs.lookup(found).name
    return name if name.startswith(("utf-16", "utf-32")) or not is_cut_utf8(sample) else "utf-8"


def is_cut_utf8(sample: bytes) -> bool:
    """Whether it is UTF-8, though whisper.cpp may have ended a segment inside a character.

    The other half of that character then opens the next segment, or is missing. So with all the
    ASCII between them taken out, nearly all characters are whole.
    """
    joined = _BYTE_ALONE.sub(b"", sample).translate(None, _ASCII).decode("utf-8", "replace")
    return 4 * joined.count("\ufffd") <= len(joined)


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
            self.guessed.append(f"the encoding, {found}; {option('encoding')} names another")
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
            f"line {number} is not valid {self.encoding}; mend it, or name another with {option('encoding')}"
        )


# From a path to text: unpacking, decoding, and walking JSON or XML. No format is known here.


# What a program hands over in place of a file: bytes, text, a stream or a recogniser's result.

_PIECE = 2**20


def content_given(data: object, name: object) -> tuple[Content, bool]:
    """Give the data as a file of that name, and say whether it came as text or values."""
    text = os.fspath(name) if isinstance(name, os.PathLike) else name
    if not (isinstance(text, str) and clean(text)):
        raise InvalidInputError(f"name must be a file's name, such as call.vtt; got {quoted(name)}")
    path = Path(within_length(clean(text), TITLE_LENGTH, "name"))
    held, is_text = io.BytesIO(), False
    for piece in _pieces(data):
        is_text = isinstance(piece, str)
        held.write(piece.encode("utf-8", "replace") if isinstance(piece, str) else piece)
        if held.tell() > MOST_BYTES:
            raise InvalidInputError(
                f"{path}: the data is past the limit of {MOST_BYTES >> 20} MiB; a larger log or "
                "export has to be saved, for import_file"
            )
    opened = partial(io.BytesIO, held.getvalue())
    return Content(path, opened, held.tell(), time.time(), is_on_disk=False), is_text


def _pieces(data: Any) -> Iterator[str | bytes]:
    if isinstance(data, str | bytes | bytearray | memoryview):
        for start in range(0, len(data), _PIECE):
            piece = data[start : start + _PIECE]
            yield piece if isinstance(piece, str) else bytes(piece)
    elif hasattr(data, "read"):
        while piece := data.read(_PIECE):
            if not isinstance(piece, str | bytes):
                raise InvalidInputError(
                    "the stream must give bytes or text; await an async one first"
                )
            yield piece
    elif isinstance(data, Mapping | list | tuple) or hasattr(data, "model_dump"):
        try:
            yield json.dumps(data, ensure_ascii=False, default=_as_json)
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidInputError(f"the data cannot be read as JSON: {error}") from None
    else:
        raise InvalidInputError(
            "data must be bytes, text, a stream, a mapping, a list or an object with model_dump; "
            f"got {quoted(data)}"
        )


def _as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Enum):
        return value.value
    for method in ("model_dump", "isoformat", "tolist"):  # the last is NumPy's
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"it holds a {type(value).__name__}")
