"""Reading the log of a coding agent: JSON Lines that grow at their end, to any size.

A format supplies a `LogReader`, which turns one row into `Turn` values. This module streams the
rows to it, and gathers the turns into parts of a bounded size. After each part there is a
`Bookmark`, from which a later sync goes on without reading the earlier rows again.
"""

import json
import re
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import lru_cache
from io import TextIOWrapper
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from attrs import asdict, define, field

from hemory._chats.messages import check_shape, objects_in
from hemory._chats.providers import Block, Message, message
from hemory._core.arguments import as_id
from hemory._core.errors import NAME_LENGTH
from hemory._core.localizer import SPOKEN_MS, to_ms
from hemory._importers.contents import stamp_of
from hemory._importers.documents import Node
from hemory._importers.parsed import Bookmark, LogPart, Turn
from hemory._importers.source import Source

MOST_ROW_BYTES = 64 * 2**20
PART_BYTES = 2**19

_ROWS_TO_RECOGNISE = 50
_CHECKED_BYTES = 4096
_MOST_WARNINGS = 10  # about the rows of one file
# What reading a row raises if its fields are not of the types that its format has.
MALFORMED = (AttributeError, LookupError, RecursionError, TypeError, ValueError)

Row = Mapping[str, Any]


@define
class LogReader:
    """The base of a format's reader. It keeps in its fields what later rows depend on.

    Those fields are stored in bookmarks, so they are JSON values, and hold nothing that was said.
    """

    id: str = ""  # of the conversation that the rows now belong to
    project: str | None = None
    ms: int | None = None  # the latest time that a row gave
    row_number: int = 0
    title: str | None = field(default=None, init=False)  # a new one, if the last rows gave it

    @staticmethod
    def recognises(row: Row, path: Path) -> bool:
        """Whether a row near the start of a file shows that it is of this format."""
        raise NotImplementedError

    def read(self, row: Row) -> Iterable[Turn]:
        raise NotImplementedError

    def begin(self, source: Source, offset: int) -> None:
        """Get ready to read the rows from this byte on."""

    def look_beside(self, path: Path) -> None:
        """Take a title or a project from the files that the program keeps beside its log."""

    def note_time(self, given: object) -> None:
        self.ms = ms_of(given) or self.ms

    def turn(
        self,
        role: str,
        blocks: Iterable[Block],
        key: object,
        shared: Sequence[str] = (),
        *,
        supersedes: bool = False,
        is_abridged: bool = False,
    ) -> list[Turn]:
        """Make a turn, unless the blocks say nothing. A row without a key goes by its place."""
        said = spoken(role, blocks)
        own = str(key or f"{self.ms} {self.row_number}")
        return (
            [Turn(said, own, self.ms, shared, supersedes, is_abridged=is_abridged)] if said else []
        )


def spoken(role: str, blocks: Iterable[Block]) -> Message | None:
    """Make a message of the blocks that are not blank, if there are any."""
    kept = [block for block in blocks if str(block.get("text", block.get("content", "-"))).strip()]
    check_shape([kept])
    return message(role, kept) if kept else None


def ms_of(given: object) -> int | None:
    """Read a log's time: since 1970, or ISO 8601 in UTC unless it has an offset. Else give None."""
    if isinstance(given, int | float) and 10**8 < given < SPOKEN_MS.stop:
        return round(given * (1000 if given < 10**11 else 1))
    if isinstance(given, str):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(given)
            ms = to_ms(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
            return ms if ms in SPOKEN_MS else None
    return None


def text_beside(path: Path) -> str:
    """Read a small file that a program keeps beside its logs. It is empty if there is none."""
    with suppress(OSError):
        if path.is_file():
            with path.open(encoding="utf-8", errors="replace") as stream:
                return stream.read(16 * 2**20)
    return ""


def json_beside(path: Path) -> Node:
    """Read such a file as JSON. Many logs may share one, so the last few are remembered."""
    try:
        return _json_in(path, stamp_of(str(path), path.stat()))
    except OSError:
        return Node(None)


@lru_cache(maxsize=4)
def _json_in(path: Path, stamp: str) -> Node:
    """The items of a list, or the rows of JSON Lines, are given by their ids."""
    text, items = text_beside(path).lstrip("\ufeff"), []
    for each in text.splitlines() if path.suffix == ".jsonl" else [text]:
        with suppress(ValueError, RecursionError):
            items.append(json.loads(each))
    if path.suffix != ".jsonl" and items and isinstance(items := items[0], dict):
        return Node(items)
    return Node({str(each.get("id")): each for each in objects_in(items)})


def rows_of_log(source: Source) -> Iterator[Row]:
    source.encoding, problems = _encoding(source), _Problems(source)
    yield from (row for row, _, _ in _rows(source, 0, 0, problems))
    problems.close()


def rows_matching(source: Source, offset: int, pattern: re.Pattern[bytes]) -> Iterator[Row]:
    """Look ahead for some rows. A bad one is passed over, since reading the log will report it."""
    for raw, _ in _raw_rows(source, offset):
        if pattern.search(raw):
            with suppress(ValueError, RecursionError):
                yield _parsed(raw)


def read_each(
    source: Source, nodes: Iterable[Node], read: Callable[[Any], Iterable[Turn]]
) -> list[Turn]:
    """Read the messages of a document or a database. A bad one costs only itself."""
    turns = []
    for node in nodes:
        try:
            turns += list(read(node.value))
        except MALFORMED:
            if len(source.warnings) < _MOST_WARNINGS:
                source.warnings.append(f"{node.path} was left out: its fields are not as expected")
    return turns


def reader_for(source: Source, readers: Mapping[str, type[LogReader]]) -> str | None:
    """Tell a log's format from its first rows."""
    head = source.head.decode(_encoding(source), "ignore")
    if not re.search(r'^[\ufeff \t]*\{ *"', head, re.MULTILINE) or head.lstrip().startswith("["):
        return None
    with closing(_raw_rows(source, 0)) as rows:
        for raw, _ in islice(rows, _ROWS_TO_RECOGNISE):
            with suppress(*MALFORMED):
                row = _parsed(raw)
                for format, kind in readers.items():
                    with suppress(*MALFORMED):
                        if kind.recognises(row, source.path):
                            return format
    return None


def read_log(kind: type[LogReader], source: Source) -> Iterator[LogPart | Bookmark]:
    """Read a log from its bookmark if it has only grown since, and otherwise from its start."""
    source.encoding = _encoding(source)
    offset, checksum, fields = source.bookmark or (0, 0, {})
    has_grown = _can_resume(source) and (source.content.size or 0) > offset
    is_resumed = has_grown and _checksum(source, offset) == checksum
    reader, offset = (kind(**fields), offset) if is_resumed else (kind(), 0)
    reader.begin(source, offset)
    turns: list[Turn] = []
    id, start, problems = reader.id, offset, _Problems(source)

    def part_and_bookmark() -> Iterator[LogPart | Bookmark]:
        yield log_part(reader, id, turns, source)
        if _can_resume(source):
            state = asdict(reader, filter=lambda each, _: each.init)
            yield Bookmark([offset, _checksum(source, offset), state], offset)

    for row, rows, size in _rows(source, offset, reader.row_number, problems):
        reader.row_number = rows[0]
        try:
            new = list(reader.read(row))
        except MALFORMED as error:
            new = []
            problems.add(rows[0], f"its fields are not as expected ({error!r:.100})")
        if turns and reader.id != id:
            yield log_part(reader, id, turns, source)
            turns = []
        turns += new
        id, reader.row_number, offset = reader.id, rows[1], offset + size
        if turns and offset - start >= PART_BYTES:
            yield from part_and_bookmark()
            turns, start = [], offset
    yield from part_and_bookmark()
    problems.close()


def log_part(reader: LogReader, id: str, turns: list[Turn], source: Source) -> LogPart:
    """Gather turns into a part, with the title and project that the reader has found."""
    if source.content.has_neighbours:
        reader.look_beside(source.path)
    title, project = Node(reader.title).title(), Node(reader.project).title()
    reader.title = None
    id = as_id(id or source.path.stem)[:NAME_LENGTH]
    return LogPart(id, turns, title, project)


class _Problems:
    """Warns of the first bad rows, and counts the others."""

    def __init__(self, source: Source) -> None:
        self._warnings = source.warnings
        self._count = 0

    def add(self, number: int, why: str) -> None:
        self._count += 1
        if self._count <= _MOST_WARNINGS:
            self._warnings.append(f"line {number} was left out: {why}")

    def close(self) -> None:
        if self._count > _MOST_WARNINGS:
            self._warnings.append(f"{self._count - _MOST_WARNINGS} more lines were left out")


def _rows(
    source: Source, offset: int, lines_before: int, problems: _Problems
) -> Iterator[tuple[Row, tuple[int, int], int]]:
    """Give each good row, its number with the count of line breaks so far, and the bytes passed.

    A bad row is reported only once another follows it. The last one may be half written, and then
    the bookmark stays before it.
    """
    breaks, passed = lines_before, 0
    bad: tuple[int, str] | None = None
    for raw, size in _raw_rows(source, offset):
        number, breaks, passed = breaks + 1, breaks + raw.endswith(b"\n"), passed + size
        if size <= MOST_ROW_BYTES and raw.isspace():
            continue
        if bad:
            problems.add(*bad)
        if size > MOST_ROW_BYTES:
            bad = number, f"it is past the limit of {MOST_ROW_BYTES >> 20} MiB"
            continue
        try:
            row, bad = _parsed(raw), None
        except (ValueError, RecursionError):
            bad = number, "it is not a JSON object"
            continue
        yield row, (number, breaks), passed
        passed = 0
    if bad:
        source.skipped.append(f"line {bad[0]}, the last, until it is whole: {bad[1]}")


def _raw_rows(source: Source, offset: int) -> Generator[tuple[bytes, int], None, None]:
    """Give each row in UTF-8 with its size. Of a row past the limit, only its end is given."""
    with source.content.open() as stream:
        if offset:
            stream.seek(offset)
        read: Callable[[int], bytes] = stream.readline
        if _encoding(source) != "utf-8":
            text = TextIOWrapper(stream, _encoding(source), "replace")

            def read(most: int) -> bytes:
                return text.readline(most).encode("utf-8", "replace")

        while raw := read(MOST_ROW_BYTES + 1):
            size = len(raw)
            while size > MOST_ROW_BYTES and not raw.endswith(b"\n") and (raw := read(2**20)):
                size += len(raw)
            yield raw, size


_DECODER = json.JSONDecoder(strict=False)


def _parsed(raw: bytes) -> Row:
    # A crash can leave zeros before the row that was written next.
    row = _DECODER.decode(raw.decode("utf-8", "replace").lstrip("\ufeff\0").rstrip("\x1a"))
    if not isinstance(row, dict):
        raise ValueError("it is not an object")
    return row


def _can_resume(source: Source) -> bool:
    return source.content.is_plain and _encoding(source) == "utf-8"


def _encoding(source: Source) -> str:
    return (source.stated_encoding or json.detect_encoding(source.head)).removesuffix("-sig")


def _checksum(source: Source, offset: int) -> int:
    length = min(offset, _CHECKED_BYTES)
    with source.content.open() as stream:
        stream.seek(offset - length)
        return zlib.crc32(source.head[:length] + stream.read(length))


# Telling what a program has added to a message from what the user typed.
#
# Programs wrap their additions in tags, and users who work on such programs type those tags too. An
# addition stands on lines of its own. A tag inside a sentence, or inside a block of code, was
# typed.

_SENTENCE_GOES_ON = re.compile("`| [a-z]")


def without_elements(text: str, *tags: str) -> str:
    """Take out each `<tag>…</tag>` that a program added."""
    for tag in tags if "</" in text else ():
        text, _ = parted(text, tag)
    return text


def parted(text: str, tag: str) -> tuple[str, list[str]]:
    """Give the text without the added elements of one tag, and what was in each of them."""
    pieces, kept, inside = text.split(closing := f"</{tag}>"), list[str](), []
    fences = 0
    for piece, following in pairwise(pieces):
        start = max(piece.rfind(f"<{tag}>"), piece.rfind(f"<{tag} "))
        before, content = piece[:start], piece[start:].partition(">")[2]
        stands_apart = not before.rpartition("\n")[2].strip() or content.startswith("\n")
        is_in_code = (fences + before.count("```")) % 2
        if (
            start >= 0
            and stands_apart
            and not is_in_code
            and not _SENTENCE_GOES_ON.match(following)
        ):
            kept.append(before)
            inside.append(content.strip())
        else:
            kept.append(piece + closing)
        fences += kept[-1].count("```")
    return ("".join([*kept, pieces[-1]]).strip() if inside else text), inside


def inside_of(text: str, tag: str) -> str:
    """Give what is between a tag's first opening and its last closing, as it may hold the tag."""
    return (
        text.partition(">" if text.startswith(f"<{tag} ") else f"<{tag}>")[2]
        .rpartition(f"</{tag}>")[0]
        .strip()
    )
