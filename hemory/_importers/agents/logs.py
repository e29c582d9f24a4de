"""Reading the log of a coding agent: JSON Lines that grow at their end, to any size.

A row is one line's JSON object. Each agent supplies a `LogReader`, which turns a row into `Turn`
values. A turn is a message with a key that identifies it in its conversation. `read_log` streams
the rows to the reader, and gathers the turns into a `LogPart` for about every `PART_BYTES` of the
file, so that memory stays bounded.

After each part comes a `Bookmark` with the byte offset, a checksum and the reader's fields. A later
sync (a repeated import of the file) resumes there if the file has grown and the checksum still
matches. Otherwise it starts from the top, which is safe, since a message is stored only once under
its key.

The end of this module has the helpers that tell the user's words from what an agent added.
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
from typing import Any, NamedTuple, TypeVar

from attrs import asdict, define, field

from hemory._chats.messages import check_shape, objects_in
from hemory._chats.providers import Block, Message, message, text_block
from hemory._core.arguments import as_id
from hemory._core.errors import NAME_LENGTH
from hemory._core.localizer import SPOKEN_MS, to_ms
from hemory._core.text import lazy_pattern
from hemory._importers.contents import stamp_of
from hemory._importers.documents import Node
from hemory._importers.parsed import Bookmark, LogPart, Turn
from hemory._importers.source import Source

MOST_ROW_BYTES = 64 * 2**20  # a longer row is left out, with a warning
PART_BYTES = 2**19  # of the log, between one bookmark and the next

_ROWS_TO_RECOGNISE = 50  # at the top of a file, one of which has to show its format
_CHECKED_BYTES = 4096  # at each end of what was read, for the bookmark's checksum
_MOST_WARNINGS = 10  # about the rows of one file
# What reading a row raises if its fields are not of the types that its format has.
MALFORMED = (AttributeError, LookupError, RecursionError, TypeError, ValueError)

Row = Mapping[str, Any]
T = TypeVar("T")


@define
class LogReader:
    """The base of each agent's reader. Its fields keep what later rows depend on.

    The fields that `__init__` takes are stored in bookmarks by name. So they must be JSON values,
    and must hold nothing that `forget` erases, such as a message, a title or a branch.
    Readers for agents that keep their chats in a JSON document or a database use this class too,
    to make their turns.
    """

    id: str = ""  # of the conversation that the rows now belong to
    project: str | None = None
    ms: int | None = None  # the latest time that a row gave
    row_number: int = 0
    branch: str | None = field(default=None, init=False)  # the latest Git branch in this reading
    title: str | None = field(default=None, init=False)  # set if found since the last `LogPart`

    @staticmethod
    def recognises(row: Row, path: Path) -> bool:
        """Whether a row near the start of a file shows that it is of this format."""
        raise NotImplementedError

    def read(self, row: Row) -> Iterable[Turn]:
        """Return the row's turns, if any. Raising one of `MALFORMED` costs only this row."""
        raise NotImplementedError

    def begin(self, source: Source, offset: int) -> None:
        """Get ready to read the rows from this byte on."""

    def look_beside(self, path: Path) -> None:
        """Take a title or a project from the files that the program keeps beside its log."""

    def note_time(self, value: object) -> None:
        """Advance `ms` to a row's time. If the value is no time, the last one still holds."""
        self.ms = ms_of(value) or self.ms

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
        """Return a list of one turn at the latest time, or an empty list if the blocks are blank.

        `key` identifies the message in its conversation, and defaults to its time and row number.
        `shared` are keys for recognising the same message in a fork, which is a conversation that
        begins with a copy of another's messages. With `supersedes`, the turn replaces an earlier
        one with the same key in its `LogPart`. `is_abridged` means that the log left out some of
        the message. Such a turn never replaces another turn or a stored message.
        """
        said = spoken(role, blocks)
        if not said:
            return []
        key = str(key or f"{self.ms} {self.row_number}")
        return [Turn(said, key, self.ms, shared, supersedes, is_abridged=is_abridged)]


def spoken(role: str, blocks: Iterable[Block]) -> Message | None:
    """Make a message of the content blocks that are not blank, or return None if there are none.

    A block with neither a `text` nor a `content` field, such as a tool call, is always kept. So is
    a failed result, without which its call would seem to have succeeded.
    """
    kept = [
        block
        for block in blocks
        if block.get("is_error") or str(block.get("text", block.get("content", "-"))).strip()
    ]
    if not kept:
        return None
    check_shape([kept])
    return message(role, kept)


def ms_of(value: object) -> int | None:
    """Convert a log's time to milliseconds since 1970, or return None if it is no time.

    A number up to 10**8 is rejected, one below 10**11 is seconds, and a larger one is milliseconds.
    (10**8 seconds and 10**11 milliseconds are the same moment in 1973, before any log.) A string is
    ISO 8601, in UTC unless it has an offset.
    """
    if isinstance(value, int | float) and 10**8 < value < SPOKEN_MS.stop:
        return round(value * (1000 if value < 10**11 else 1))
    if isinstance(value, str):
        try:
            moment = datetime.fromisoformat(value)
            ms = to_ms(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
        except (ValueError, OverflowError):
            return None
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
    """Read a small JSON file beside the logs. A missing or broken one gives an empty `Node`.

    A list, or JSON Lines, becomes an object keyed by each item's `id`. Many logs may share one such
    file, so the last few are cached.
    """
    try:
        return _json_in(path, stamp_of(str(path), path.stat()))
    except OSError:
        return Node(None)


@lru_cache(maxsize=4)
def _json_in(path: Path, stamp: str) -> Node:
    """Do the work of `json_beside`. `stamp` changes with the file, and only keys the cache."""
    text = text_beside(path).lstrip("\ufeff")
    parsed: Any = None
    if path.suffix == ".jsonl":
        parsed = []
        for line in text.splitlines():
            with suppress(ValueError, RecursionError):
                parsed.append(json.loads(line))
    else:
        with suppress(ValueError, RecursionError):
            parsed = json.loads(text)
    if isinstance(parsed, dict):
        return Node(parsed)
    return Node({str(each.get("id")): each for each in objects_in(parsed)})


def rows_of_log(source: Source) -> Iterator[Row]:
    """Yield every good row from the top, for a log that cannot be resumed. Warn of the bad."""
    source.encoding, problems = _encoding(source), _Problems(source)
    yield from (line.row for line in _rows(source, 0, 0, problems))
    problems.close()


def rows_matching(source: Source, offset: int, pattern: re.Pattern[bytes]) -> Iterator[Row]:
    """Look ahead from `offset` for the rows whose bytes contain the pattern, parsing only those.

    A bad row is passed over in silence, since reading the log will report it.
    """
    for raw, _ in _raw_rows(source, offset):
        if pattern.search(raw):
            with suppress(ValueError, RecursionError):
                yield _parsed(raw)


def read_each(source: Source, nodes: Iterable[Node], read: Callable[[Any], Iterable[T]]) -> list[T]:
    """Apply `read` to each message of a document or a database. A bad one is only a warning."""
    found = []
    for node in nodes:
        try:
            found += list(read(node.value))
        except MALFORMED:
            if len(source.warnings) < _MOST_WARNINGS:
                source.warnings.append(f"{node.path} was left out: its fields are not as expected")
    return found


def reader_for(source: Source, readers: Mapping[str, type[LogReader]]) -> str | None:
    """Return the format of the first reader that recognises one of the file's first rows."""
    head = source.head.decode(_encoding(source), "ignore")
    if not re.search(r'^[\ufeff \t]*\{ *"', head, re.MULTILINE) or head.lstrip().startswith("["):
        return None
    with closing(_raw_rows(source, 0)) as rows:
        for raw, _ in islice(rows, _ROWS_TO_RECOGNISE):
            with suppress(*MALFORMED):
                row = _parsed(raw)
                for format, reader_class in readers.items():
                    with suppress(*MALFORMED):
                        if reader_class.recognises(row, source.path):
                            return format
    return None


def read_log(reader_class: type[LogReader], source: Source) -> Iterator[LogPart | Bookmark]:
    """Read a log from its bookmark if it has only grown since, and otherwise from its start."""
    source.encoding = _encoding(source)
    offset, checksum, fields = source.bookmark or (0, 0, {})
    has_grown = _can_resume(source) and (source.content.size or 0) > offset
    is_resumed = has_grown and _checksum(source, offset) == checksum
    if not is_resumed:
        offset, fields = 0, {}
    reader = reader_class(**fields)
    reader.begin(source, offset)
    turns: list[Turn] = []
    id, start, problems = reader.id, offset, _Problems(source)
    has_spoken = offset > 0

    def part_and_bookmark() -> Iterator[LogPart | Bookmark]:
        yield log_part(reader, id, turns, source)
        # Until the first turn there is no chat to hold the branch, so the opening is read again.
        if has_spoken and _can_resume(source):
            state = asdict(reader, filter=lambda each, _: each.init)
            yield Bookmark([offset, _checksum(source, offset), state], offset)

    for row, number, line_breaks, size in _rows(source, offset, reader.row_number, problems):
        reader.row_number = number
        try:
            new = list(reader.read(row))
        except MALFORMED as error:
            new = []
            problems.add(number, f"its fields are not as expected ({error!r:.100})")
        if turns and reader.id != id:  # this row belongs to another conversation
            yield log_part(reader, id, turns, source)
            turns = []
        turns += new
        has_spoken |= bool(new)
        # For the bookmark, store the count of line breaks read, not the row's number. If this row
        # has no newline yet, a resumed read begins on the same line and must not count it twice.
        id, reader.row_number, offset = reader.id, line_breaks, offset + size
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
    return LogPart(id, turns, title, project, branch=Node(reader.branch).title())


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


class _Line(NamedTuple):
    """A good row, and where it is in its file."""

    row: Row
    number: int
    line_breaks: int  # in the file, up to the end of this row
    size: int  # in bytes, with the blank and bad lines since the last good row


def _rows(source: Source, offset: int, lines_before: int, problems: _Problems) -> Iterator[_Line]:
    """Yield the lines from byte `offset` on that are JSON objects.

    A bad line is added to `problems` only if a non-blank line follows it. A bad last line may still
    be being written, so it is noted in `source.skipped` instead. The bookmark stays before it, so
    the next sync reads it again.
    """
    breaks, passed = lines_before, 0
    bad: tuple[int, str] | None = None
    for raw, size in _raw_rows(source, offset):
        number = breaks + 1
        passed += size
        if raw.endswith(b"\n"):
            breaks += 1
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
        yield _Line(row, number, breaks, passed)
        passed = 0
    if bad:
        source.skipped.append(f"line {bad[0]}, the last, until it is whole: {bad[1]}")


def _raw_rows(source: Source, offset: int) -> Generator[tuple[bytes, int], None, None]:
    """Yield each line in UTF-8, with its size. Of a line past the limit, only the end is kept."""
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


_DECODER = json.JSONDecoder(strict=False)  # allows raw control characters inside strings


def _parsed(raw: bytes) -> Row:
    # A crash can leave zeros before the row that was written next.
    row = _DECODER.decode(raw.decode("utf-8", "replace").lstrip("\ufeff\0").rstrip("\x1a"))
    if not isinstance(row, dict):
        raise ValueError("it is not an object")
    return row


def _can_resume(source: Source) -> bool:
    """Whether we can seek to a saved byte offset: not in a compressed or non-UTF-8 file."""
    return source.content.is_plain and _encoding(source) == "utf-8"


def _encoding(source: Source) -> str:
    return (source.stated_encoding or json.detect_encoding(source.head)).removesuffix("-sig")


def _checksum(source: Source, offset: int) -> int:
    """Hash the file's first bytes and those just before `offset`, to notice a rewritten log."""
    length = min(offset, _CHECKED_BYTES)
    with source.content.open() as stream:
        stream.seek(offset - length)
        return zlib.crc32(source.head[:length] + stream.read(length))


# Telling what a program has added to a message from what the user typed.

# After a closing tag, this shows that the element was quoted inside a sentence.
_SENTENCE_GOES_ON = lazy_pattern("`| [a-z]")


def without_elements(text: str, *tags: str) -> str:
    """Take out each `<tag>…</tag>` that a program added."""
    if "</" not in text:
        return text
    for tag in tags:
        text, _ = split_elements(text, tag)
    return text


def split_elements(text: str, tag: str) -> tuple[str, list[str]]:
    """Return the text without the `<tag>` elements that a program added, and their contents.

    Programs wrap their additions in tags, but users who work on such programs type those tags too.
    An addition stands on lines of its own. An element inside a sentence or inside a fenced block
    of code was typed, and stays.
    """
    closing_tag = f"</{tag}>"
    pieces = text.split(closing_tag)
    kept: list[str] = []
    contents = []
    fences = 0  # in the text kept so far. An odd count means that a block of code is open
    for piece, following in pairwise(pieces):
        start = max(piece.rfind(f"<{tag}>"), piece.rfind(f"<{tag} "))
        before, content = piece[:start], piece[start:].partition(">")[2]
        stands_apart = not before.rpartition("\n")[2].strip() or content.startswith("\n")
        is_typed = (fences + before.count("```")) % 2 or _SENTENCE_GOES_ON.match(following)
        if start >= 0 and stands_apart and not is_typed:
            kept.append(before)
            contents.append(content.strip())
        else:
            kept.append(piece + closing_tag)
        fences += kept[-1].count("```")
    if not contents:
        return text, []
    return "".join([*kept, pieces[-1]]).strip(), contents


def split_rejection(result: Block, wording: re.Pattern[str]) -> list[Block]:
    """Split the result of a rejected tool call into the program's notice and the user's words.

    `wording` matches the start of such a result, with the words in its group `typed`. Both blocks
    belong in one message, whose key still finds a version that was stored or erased unsplit.
    """
    found = wording.match(result["content"])
    if not (found and found["typed"].strip()):
        return [result]
    notice = result["content"][: found.start("typed")].strip()
    return [result | {"content": notice}, text_block(found["typed"].strip())]


def inside_of(text: str, tag: str) -> str:
    """Return the text from the first `<tag>` to the last `</tag>`, so nested ones are kept."""
    opening_end = ">" if text.startswith(f"<{tag} ") else f"<{tag}>"  # it may have attributes
    after_opening = text.partition(opening_end)[2]
    return after_opening.rpartition(f"</{tag}>")[0].strip()
