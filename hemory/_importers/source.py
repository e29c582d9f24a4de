"""A file as a format's reader (its parser) sees it: lines, text or JSON, within size limits.

No format is known here. A `Source` wraps the unpacked bytes of a `Content`, detects their encoding,
and collects the reader's notes on what it skipped or guessed. Bad bytes are replaced and bad rows
are left out, with a warning. The file is refused if many lines have bad bytes, or no row is good.

`content_given` makes a `Content` of the data that a program hands over in place of a file.
"""

import codecs
import io
import json
import os
import re
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from enum import Enum
from functools import cached_property, partial
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar, cast

from attrs import field, frozen

from hemory._core.errors import (
    TITLE_LENGTH,
    InvalidInputError,
    import_advice,
    option,
    within_length,
)
from hemory._core.text import clean, counted, lazy_pattern, quoted
from hemory._importers.contents import Content
from hemory._importers.documents import Node, items_of_list, parse_json, parse_json_if_single
from hemory._importers.parsed import NotATranscriptError
from hemory._importers.speech import without_colours

# Detecting a file's encoding.

SAMPLE_BYTES = 16 * 2**20  # how much of a file the detector is shown

# Control characters that must not make a text look binary: a terminal's colours begin with an
# escape, and some editors end a file with Ctrl-Z. `ESC ( B` is a terminal's only beside a colour,
# since ISO-2022 has it too.
_HARMLESS_CONTROLS = re.compile(
    rb"\x1b\[[\d;]{0,60}m\x1b\(B|\x1b\(B(?=\x1b\[)|\x1b(?=[\[\]\\])|\x1a\Z"
)
_ASCII = bytes(range(128))
_CONTROLS = bytes(range(32)).translate(None, b"\t\n\r")
_BYTE_ALONE = re.compile(rb"^ ?[\x80-\xff]\s*$", re.MULTILINE)  # on a line of its own


def named_encoding(name: object) -> str:
    """Return Python's own name for the encoding that the caller named."""
    try:
        "a".encode(str(name))  # unlike `lookup`, this refuses codecs that are not for text
        return codecs.lookup(str(name)).name
    except (LookupError, ValueError):
        raise InvalidInputError(f"there is no encoding {quoted(name)}") from None


def encoding_of(sample: bytes) -> str:
    """Detect the encoding of a file's first bytes. Slightly damaged UTF-8 still counts as UTF-8."""
    if _is_plain_utf8(sample):
        return "utf-8"
    import chardet  # slow to import and to run, and most files do not need it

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
    # These write other scripts with the bytes of ASCII, which would pass for UTF-8.
    if name.startswith(("utf-16", "utf-32", "iso2022")):
        return name
    return "utf-8" if is_cut_utf8(sample) else name


def _is_plain_utf8(sample: bytes) -> bool:
    """Whether the bytes are valid UTF-8, with no control character that hints at anything else."""
    if len(sample.translate(None, _CONTROLS)) < len(sample):
        return False
    try:
        codecs.getincrementaldecoder("utf-8")().decode(sample)  # it may end inside a character
    except UnicodeDecodeError:
        return False
    return True


def is_cut_utf8(sample: bytes) -> bool:
    """Whether the bytes are UTF-8, allowing for characters that were cut in two.

    whisper.cpp may end a segment inside a character. The rest of that character then opens the next
    segment, or is missing. So with all the ASCII between the segments taken out, nearly all
    characters are whole. Up to a quarter may be broken.
    """
    joined = _BYTE_ALONE.sub(b"", sample).translate(None, _ASCII).decode("utf-8", "replace")
    return 4 * joined.count("\ufffd") <= len(joined)


# The file as a reader sees it.

# The most that is held in memory at once: a file, one row of JSON Lines, or an item of a long
# list. The second limit is for a file that is compressed or in a zip.
MOST_BYTES, MOST_UNPACKED_BYTES = 512 * 2**20, 64 * 2**20

T = TypeVar("T")

_MOST_PROBLEMS = 10  # bad rows that are reported one by one. The rest are only counted
_HEAD_BYTES = 1 << 16  # read at once, for recognising the format and the encoding
_LOOKS_LIKE_JSON = lazy_pattern(r'\s*(?:\{\s*(?:["}\']|\w+\s*:\s*["\[{\d]|$)|\[\s*(?:[\[\]{"]|$))')
_UNDECODABLE = lazy_pattern("[\udc80-\udcff]+")  # what `surrogateescape` makes of bad bytes
_FEW_LINES = 3  # lines with bad bytes that are tolerated, or one line in ten if that is more
_ITEMS_TO_RECOGNISE = 5  # how many items of a JSON list are read to recognise the format


@frozen
class Notes:
    """The sentences for an `ImportReport`."""

    skipped: list[str] = field(factory=list)
    guessed: list[str] = field(factory=list)
    warnings: list[str] = field(factory=list)


class Source:
    """All that a reader is given: a file's content in several forms, and notes to add to.

    Each form is made when it is first asked for. `rows` and `items` stream a file of any size,
    while `lines`, `text` and `json` hold all of it, and refuse a file that is too large for that.
    """

    def __init__(self, content: Content, encoding: str | None, notes: Notes) -> None:
        self.content, self.path = content, content.path
        self.skipped, self.guessed, self.warnings = notes.skipped, notes.guessed, notes.warnings
        self.stated_encoding = named_encoding(encoding) if encoding else None
        self.bookmark: Any = None  # where the last sync stopped reading: a `Bookmark.state`
        self.broken_times: list[str] = []  # an error message for each time that could not be read
        self.has_named_format = False  # whether the caller passed `format`
        # The next two are for `lost_words`, which checks that the reader left no speech out.
        # `reported` maps each skipped position ("line 7") to whether it surely lacks speech.
        self.reported: dict[str, bool] = {}
        # A reader may set `pieces` to (position, text) pairs to check instead of the file's lines.
        self.pieces: Iterable[tuple[str, str]] | None = None
        with content.open() as stream:
            self.head = stream.read(_HEAD_BYTES)
        self._damaged_lines: set[int] = set()
        self._most = MOST_BYTES if content.is_plain else MOST_UNPACKED_BYTES

    @cached_property
    def encoding(self) -> str:
        """The encoding that the caller stated, or else the one detected."""
        if self.stated_encoding:
            return self.stated_encoding
        found = encoding_of(self.head)  # the head is enough to refuse a large binary file
        if len(self.head) == _HEAD_BYTES:
            if not _LOOKS_LIKE_JSON.match(self.head.decode(found, "ignore").lstrip("\ufeff")):
                self._require_small()
            with self.content.open() as stream:
                found = encoding_of(stream.read(SAMPLE_BYTES))
        if not found.startswith("utf-"):
            advice = import_advice(f"{option('encoding')} names another")
            self.guessed.append(f"the encoding, {found}; {advice}")
        return found

    @cached_property
    def opening(self) -> str:
        """The first few thousand characters, from the first that is not blank."""
        return self.head.decode(self.encoding, "ignore").lstrip("\ufeff \t\r\n")

    def rows(self) -> Iterator[tuple[int, str]]:
        """Stream the lines, numbered from 1, without their line ends or a terminal's colours."""
        number = 0
        with self._open_text() as stream:
            try:
                while row := stream.readline(self._most + 1):
                    number += 1
                    if len(row) > self._most:
                        raise self._too_large(f"line {number}")
                    if not row.isascii() or "\x1b" in row:
                        row = without_colours(self._mended(number, row)).lstrip("\ufeff")
                    yield number, row.removesuffix("\n")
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
                piece = stream.read(size)
                if line == 1:
                    piece = piece.lstrip("\ufeff")
                piece = self._mended(line, piece)
            except UnicodeError:
                raise self._undecodable(line) from None
            line += piece.count("\n")
            return piece

        with self._open_text() as stream:
            for at, item in enumerate(items_of_list(read, self._most)):
                yield Node(item, f"[{at}]")

    @cached_property
    def first_items(self) -> list[Node]:
        """The first few of `items`, for recognising a format without reading the whole file."""
        with closing(self.items()) as items:
            return list(islice(items, _ITEMS_TO_RECOGNISE))

    @cached_property
    def real_path(self) -> str:
        """The path with links resolved. Data with no file gets a name that no path can have."""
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
        with self._open_text() as stream, suppress(UnicodeError):
            text = stream.read().removeprefix("\ufeff")
            # Most files have no line to mend, and are split far faster in one go.
            is_damaged = not text.isascii() and _UNDECODABLE.search(text)
            if not (is_damaged or "\x1b" in text or "\ufeff" in text):
                return text.removesuffix("\n").split("\n") if text else []
        return [row for _, row in self.rows()]

    @cached_property
    def text(self) -> str:
        return "\n".join(self.lines).rstrip("\x1a")  # the end-of-file mark of DOS

    @cached_property
    def json(self) -> Node:
        """The document, or the list of its rows if it is JSON Lines. Empty if it is not JSON."""
        if not _LOOKS_LIKE_JSON.match(self.text):
            return Node(None)
        document = parse_json_if_single(self.text)
        if document is not None:
            return document
        if not self.first_row.endswith("}"):
            return Node(parse_json(self.text))  # no JSON Lines either, so this raises the error
        return Node([parse_json(row, number) for number, row in self.rows() if row.strip()])

    @property
    def text_if_read(self) -> str:
        """`text` if a reader has asked for it, and empty if the file was only streamed."""
        return cast(str, vars(self).get("text", ""))

    @property
    def json_if_read(self) -> Node:
        """`json` if a reader has asked for it, and otherwise an empty node.

        It never parses, since a file that was read as text may only look like JSON.
        """
        return cast(Node, vars(self).get("json", Node(None)))

    def skip(self, first: int, last: int, why: str, *, is_sure: bool = True) -> None:
        """Report that the lines from `first` to `last` are left out.

        `is_sure` means that these lines certainly hold no speech. If it is false, `lost_words`
        counts their words as missing from the import, and refuses the file if too many are.
        """
        place = f"line {first}" if first == last else f"lines {first} to {last}"
        self.skipped.append(f"{place}, {why}: {quoted(self.lines[first - 1].strip())}")
        self.reported |= {f"line {number}": is_sure for number in range(first, last + 1)}

    def seconds(self, node: Node, unit: float = 1) -> float | None:
        """Read a time in JSON. If invalid, note it and return None, so the row is still read."""
        try:
            return node.seconds(unit)
        except InvalidInputError as error:
            self.broken_times.append(str(error))
            return None

    def each_row(self, rows: Iterable[Node], read: Callable[[Node], T]) -> list[T]:
        """Call `read` on each object of a JSON list. A broken one is left out, unless all are."""
        found, problems = [], []
        for row in rows:
            try:
                found.append(read(row.as_object()))
            except InvalidInputError as error:
                problems.append(str(error))
        self.warn_of(problems, "was left out", has_others=bool(found))
        return found

    def warn_of(self, problems: list[str], outcome: str, *, has_others: bool) -> None:
        """Warn of bad rows, saying what became of them, such as "was left out".

        `has_others` is whether the file has any good rows. If it has none, it is refused.
        """
        if problems and not has_others:
            raise InvalidInputError(problems[0])
        self.warnings += [f"a row {outcome}: {each}" for each in problems[:_MOST_PROBLEMS]]
        if more := problems[_MOST_PROBLEMS:]:
            self.warnings.append(f"the same holds for {counted(len(more), 'more row')}")

    def doubt(self, line: int, text: str) -> None:
        """Warn that a line has no speaker, since what opens it may or may not be a name."""
        self.warnings.append(
            f"line {line} was given to nobody, since its speaker is in doubt: {quoted(text)}"
        )

    def _mended(self, number: int, row: str) -> str:
        """Replace the bad bytes of a line with U+FFFD, and warn of them.

        If many lines have bad bytes, the encoding must be wrong, and the file is refused.
        """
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
        encoding = self.encoding  # first, so that no stream is left open if detecting it fails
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
        """The file's size when unpacked, counted no further than just past the limit."""
        size = self.content.size
        if size is None:
            with self.content.open() as stream:
                size = 0
                while size <= self._most and (more := stream.read(1 << 20)):
                    size += len(more)
        return size

    def _undecodable(self, number: int) -> InvalidInputError:
        advice = import_advice(f"mend it, or name another with {option('encoding')}")
        return InvalidInputError(f"line {number} is not valid {self.encoding}; {advice}")


# What a program hands over in place of a file: bytes, text, a stream or JSON-like values.

_PIECE = 2**20  # bytes or code points that are copied between two checks of the size


def content_given(data: object, name: object) -> tuple[Content, bool]:
    """Return the data as a file of that name, and whether it was text or values, and not bytes.

    Text and values are encoded here as UTF-8, so their encoding needs no detecting.
    """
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
    """Yield the data piece by piece. A mapping, a list or an SDK's result is written as JSON."""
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
    elif isinstance(data, Mapping | list | tuple) or _is_sdk_result(data):
        try:
            yield json.dumps(data, ensure_ascii=False, default=_as_json)
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidInputError(f"the data cannot be read as JSON: {error}") from None
    else:
        raise InvalidInputError(
            "data must be bytes, text, a stream, a mapping, a list or an object with model_dump, "
            f"to_dict or json_response; got {quoted(data)}"
        )


def _is_sdk_result(value: object) -> bool:
    has_dump = hasattr(value, "model_dump") or hasattr(type(value), "to_dict")
    return has_dump or hasattr(value, "json_response")


def _as_json(value: Any) -> Any:
    """Convert values from speech-to-text libraries that `json.dumps` cannot write by itself."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Enum):
        return value.value
    for method in ("model_dump", "isoformat", "tolist"):  # the last is NumPy's
        if hasattr(value, method):
            return getattr(value, method)()
    if to_dict := getattr(type(value), "to_dict", None):  # Google's is a method of the class alone
        return to_dict(value)
    if hasattr(value, "json_response"):  # AssemblyAI's
        return value.json_response
    raise TypeError(f"it holds a {type(value).__name__}")
