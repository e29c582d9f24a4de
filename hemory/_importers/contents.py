"""Finding the bytes to import: in a plain or compressed file, a zip, a Word file or a folder.

Nothing is unpacked to disk. A `Content` is opened each time that it is needed, and read as a
stream. A zip states the size of each member and `zipfile` reads no further, so an archive that is
past a limit is refused before it is unpacked. Other compressed files state no size, and are counted
as they are read.
"""

import io
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import import_module
from operator import attrgetter
from pathlib import Path, PurePosixPath
from typing import IO, Any
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from attrs import evolve, frozen

from hemory._core.errors import HemoryError, InvalidInputError
from hemory._core.text import lazy_pattern
from hemory._importers.documents import parse_xml, require_small_xml

MOST_UNPACKED = 4 * 2**30  # bytes that one file may unpack to
MOST_NESTING = 3  # zips, the outermost included
MOST_MEMBERS = 100_000  # of a zip and the zips inside it together

# In a folder or a zip, a file with one of these endings is expected to be a transcript or a log.
TRANSCRIPT_ENDINGS = (".vtt", ".srt", ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt")
# These are often something else, so one that is no transcript is passed over.
POSSIBLE_ENDINGS = tuple(".md .docx .html .xml .ttml .dfxp .sbv .json3 .ass .ssa".split())
PACKED_ENDINGS = (".zip", ".gz", ".bz2", ".xz", ".zst")
DATABASE_ENDINGS = (".db", ".sqlite", ".vscdb")
# The files that hold the conversations of an account's export, as from ChatGPT or Claude.
EXPORTED_CHATS = lazy_pattern(r"conversations(?:[-_]\d+)?\.json")

_BUFFER_BYTES = 2**16  # the default is less than many a line of a log
_ZIP = b"PK\x03\x04", b"PK\x05\x06"  # how a zip begins, and how an empty one does
_ZSTD = ["compression.zstd", "backports.zstd"]
# How each compressed file begins, and the modules that can open it.
_COMPRESSIONS = {
    re.compile(rb"\x1f\x8b"): ["gzip"],
    re.compile(rb"BZh\d1AY"): ["bz2"],
    re.compile(rb"\xfd7zXZ"): ["lzma"],
    re.compile(rb"\x28\xb5\x2f\xfd"): _ZSTD,
}
_NEEDS_ZSTD = "Zstandard needs Python 3.14, or `pip install backports.zstd`"
_TOO_LARGE = f"it unpacks to more than the limit of {MOST_UNPACKED >> 30} GiB"


@frozen
class Content:
    """A file's bytes, wherever they lie: on disk, inside another file, or in memory."""

    path: Path  # of a file in a zip, as if the zip were a folder
    open: Callable[[], IO[bytes]]
    size: int | None  # None if only unpacking it can tell
    modified: float  # seconds since 1970
    member: str | None = None  # its name, if it is in a zip
    inode: str = ""  # "<inode> <mtime>", to recognise a renamed file. Empty for a file in a zip
    is_on_disk: bool = True  # if not, its path is only a name

    @property
    def has_neighbours(self) -> bool:
        """Whether the file lies in a real folder, where its program may keep related files."""
        return self.is_on_disk and self.member is None

    @property
    def is_plain(self) -> bool:
        """Whether the bytes are read as they lie, with no unpacking."""
        return self.member is None and self.size is not None


def content_at(path: Path) -> Content:
    status = path.stat()
    inode = f"{status.st_ino} {status.st_mtime_ns}" if status.st_ino else ""
    return Content(
        path, lambda: path.open("rb", _BUFFER_BYTES), status.st_size, status.st_mtime, inode=inode
    )


def contents_of(file: Content, stack: ExitStack) -> tuple[list[Content], int]:
    """Return what to import from a file, and the number of its members that are left out.

    Only a zip gives several contents. `stack` keeps it open while those are read.
    """
    with file.open() as stream:
        head = stream.read(8)
    if not head.startswith(_ZIP):
        return [_decompressed(file, head)], 0
    members = _Listing(stack).members_of(file)
    if text := _text_if_word(file, members):
        return [text], 0
    # An export also holds account files and the user's uploads, and those are no transcripts.
    chosen = [each for each in members if EXPORTED_CHATS.fullmatch(each.path.name)]
    chosen = chosen or [each for each in members if _is_expected(each)]
    if sum(each.size or 0 for each in chosen) > MOST_UNPACKED:
        raise InvalidInputError(_TOO_LARGE)
    return chosen, len(members) - len(chosen)


def _is_expected(content: Content) -> bool:
    name = content.path.name.lower()
    return name.endswith(TRANSCRIPT_ENDINGS + POSSIBLE_ENDINGS) and not name.startswith(".")


# Word files, which are zips of XML. Their text is extracted, and then read as any text is.

_WORD_DOCUMENT = "word/document.xml"
_CHARACTER_TAGS = {"br": "\n", "cr": "\n", "tab": "\t", "noBreakHyphen": "-"}
# Paragraph settings, tracked deletions and moves, copies for older programs, and pictures.
_TAGS_WITHOUT_TEXT = ("pPr", "del", "moveFrom", "Fallback", "drawing", "pict")


def opened_if_word(member: Content, stack: ExitStack) -> Content:
    """Return the text of a Word file that is inside a zip, or any other member as it is."""
    if member.path.suffix.lower() != ".docx":
        return member
    require_small_xml(member.size or 0)
    with member.open() as stream:
        seekable = evolve(member, open=partial(io.BytesIO, stream.read()), member=None)
    return _text_if_word(member, _Listing(stack).members_of(seekable)) or member


def _text_if_word(file: Content, members: list[Content]) -> Content | None:
    """Return a zip with its bytes replaced by its text, or None if it is no Word file."""
    document = next((each for each in members if each.member == _WORD_DOCUMENT), None)
    if document is None:
        return None
    require_small_xml(document.size or 0)
    with document.open() as stream:
        text = "".join(_text_in(parse_xml(stream.read())))
    # The byte order mark leaves no doubt about the encoding.
    return evolve(file, open=partial(io.BytesIO, text.encode("utf-8-sig")), size=None)


def _text_in(element: Element) -> Iterator[str]:
    """Yield the text of Word's XML, with a line for each paragraph and `# ` before a heading.

    A row of a table is one line, with tabs between its cells.
    """
    if element.tag == "t":
        yield element.text or ""
    elif element.tag in _CHARACTER_TAGS:
        yield _CHARACTER_TAGS[element.tag]
    elif element.tag == "tr":
        cells = ["".join(_text_in(cell)) for cell in element.findall("tc")]
        yield "\t".join(" ".join(cell.split()) for cell in cells)
        yield "\n"
    elif element.tag not in _TAGS_WITHOUT_TEXT:
        style = element.find("pPr/pStyle")
        if style is not None and style.get("val", "").startswith(("Heading", "Title")):
            yield "# "
        for child in element:
            yield from _text_in(child)
        if element.tag == "p":
            yield "\n"


# Compressed files and zips.


def _decompressed(file: Content, head: bytes) -> Content:
    """Return the file as it unpacks, if its first bytes show it to be compressed."""
    modules = next((names for start, names in _COMPRESSIONS.items() if start.match(head)), None)
    if modules is None:
        return file
    for name in modules:
        try:
            unpack = import_module(name).open
        except ImportError:
            continue
        has_packed_ending = file.path.suffix.lower() in PACKED_ENDINGS
        path = file.path.with_suffix("") if has_packed_ending else file.path
        opener = partial(_guarded, partial(_unpacked, file, unpack))
        return evolve(file, path=path, open=opener, size=None)
    needs = _NEEDS_ZSTD if "zstd" in modules[0] else f"this Python lacks the module {modules[0]}"
    raise InvalidInputError(f"it is compressed, and {needs}; or unpack it first")


def _unpacked(file: Content, unpack: Callable[..., IO[bytes]]) -> IO[bytes]:
    """Open a compressed file with `unpack`, such as `gzip.open`.

    A file on disk is passed by path, since a decompressor closes only a file that it opened itself.
    """
    return unpack(file.path if file.is_on_disk else file.open(), "rb")


def unpacked_zstd(packed: bytes, most: int) -> bytes:
    """Unpack at most `most` bytes of a value from a database. A damaged value gives no bytes."""
    for name in _ZSTD:
        with suppress(ImportError):
            module = import_module(name)
            with suppress(module.ZstdError):
                return bytes(module.ZstdDecompressor().decompress(packed, most))
            return b""
    raise InvalidInputError(f"some of it is compressed, and {_NEEDS_ZSTD}")


class _Listing:
    """Lists a zip and the zips inside it, within the limits for all of them together."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._files = self._bytes_of_zips = 0

    def members_of(self, archive: Content, depth: int = 1) -> list[Content]:
        """List a zip's files by name, followed by the files of any zips inside it."""
        if depth > MOST_NESTING:
            raise InvalidInputError(f"its zips are nested past the limit of {MOST_NESTING}")
        with _unpacking():
            zip = self._stack.enter_context(ZipFile(self._stack.enter_context(archive.open())))
        self._files += len(zip.infolist())
        if self._files > MOST_MEMBERS:
            raise InvalidInputError(f"it holds more than the limit of {MOST_MEMBERS:,} files")
        members, inner_zips = [], []
        for info in sorted(zip.infolist(), key=lambda info: info.filename):
            if info.filename.endswith("/"):
                continue
            name = str(PurePosixPath(archive.member or "", info.filename.lstrip("/")))
            modified = time.mktime((*info.date_time, 0, 0, -1))
            path = archive.path / info.filename.lstrip("/")
            member = Content(path, partial(zip.open, info), info.file_size, modified, name)
            member = evolve(member, is_on_disk=archive.is_on_disk)
            if name.lower().endswith(".zip") and not path.name.startswith("."):
                inner_zips.append(member)
            else:
                members.append(evolve(member, open=partial(_guarded, member.open)))
        if any(EXPORTED_CHATS.fullmatch(each.path.name) for each in members):
            return members + inner_zips  # an export's inner zips are uploads: leave them unopened
        self._bytes_of_zips += sum(each.size or 0 for each in inner_zips)
        if self._bytes_of_zips > MOST_UNPACKED:
            raise InvalidInputError(_TOO_LARGE)
        for inner in inner_zips:
            members += self.members_of(inner, depth + 1)
        return members


@contextmanager
def _unpacking() -> Iterator[None]:
    """Turn the errors of any decompressor, each of which has its own, into `InvalidInputError`."""
    try:
        yield
    except (HemoryError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, RuntimeError):  # a password, or a method such as Deflate64
            raise InvalidInputError(
                f"Python cannot unpack it ({str(error).rpartition('> ')[2]}); unpack it with "
                "another program, and import the folder"
            ) from None
        raise InvalidInputError(f"it is damaged or incomplete: {error}") from None


def _guarded(unpack: Callable[[], IO[bytes]]) -> IO[bytes]:
    with _unpacking():
        return io.BufferedReader(_Guard(unpack()), 1 << 16)


class _Guard(io.RawIOBase):
    """A stream that is being unpacked. It raises if it is damaged or passes `MOST_UNPACKED`."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._bytes = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _unpacking():
            count: int = self._stream.readinto(buffer)
        self._bytes += count
        if self._bytes > MOST_UNPACKED:
            raise InvalidInputError(_TOO_LARGE)
        return count

    def close(self) -> None:
        self._stream.close()
        super().close()


# Listing the files below a folder.

ANY_DEPTH = 1_000  # levels of folders, which is as good as no limit
# Folders in which coding agents keep text files that would be mistaken for speech.
_TOOL_OUTPUT = ("tool-results", "tool-outputs")
# What an unpacked export has beside its conversations: files about the account, and uploads.
_ACCOUNT_FILE = lazy_pattern(
    r"(?:users?|user_settings|projects|memories|message_feedback|model_comparisons|sora|shopping"
    r"|shared_conversations|group_chats|export_manifest|library_files)\.json|chat\.html"
)
_UPLOAD = lazy_pattern(r"(?:file|user)[-_].*|dalle-generations|projects|[\da-f]{8}-[\da-f-]{27}")


def walk(
    top: str, unreadable: list[OSError], depth: int = ANY_DEPTH
) -> Iterator[tuple[os.DirEntry[str], bool]]:
    """Yield the files below a folder in order of name, each with whether it is an export's extra.

    An extra is an account file or an upload that lies beside an export's conversations. Hidden
    files, links to folders and agents' folders of tool output are left out. The error of a folder
    that cannot be listed is added to `unreadable`.
    """
    folders = [(top, False, depth)]
    while folders:
        folder, is_of_uploads, depth = folders.pop()
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=attrgetter("name"))
        except OSError as error:
            unreadable.append(error)
            continue
        is_export = any(map(EXPORTED_CHATS.fullmatch, [entry.name for entry in entries]))
        below = []
        for entry in entries:
            name = entry.name
            if name.startswith("."):
                continue
            is_extra = is_export and bool(_ACCOUNT_FILE.fullmatch(name) or _UPLOAD.fullmatch(name))
            if entry.is_dir(follow_symlinks=False):
                if depth > 0 and name not in _TOOL_OUTPUT:
                    below.append((entry.path, is_of_uploads or is_extra, depth - 1))
            elif not (entry.is_symlink() and os.path.isdir(entry)):
                yield entry, is_of_uploads or is_extra
        folders += reversed(below)


def stamp_of(path: str, status: os.stat_result) -> str:
    """Return a file's *stamp*, which changes whenever it does: size, inode and modification time.

    The latest writes to an SQLite file may still be in its write-ahead log, so that counts too.
    """
    size, modified = status.st_size, status.st_mtime_ns
    if not path.lower().endswith(TRANSCRIPT_ENDINGS):
        with suppress(OSError):
            log = os.stat(f"{path}-wal")
            if log.st_size:  # just reading the database creates an empty log
                size, modified = size + log.st_size, max(modified, log.st_mtime_ns)
    return f"{size} {status.st_ino} {modified}"
