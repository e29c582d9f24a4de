"""Telling a file's encoding, or saying that it cannot be told."""

import codecs
import re
from typing import IO

from hemory._importers.transcript import NotATranscriptError
from hemory._values.errors import InvalidInputError
from hemory._values.text import quoted

_SAMPLE_BYTES = 1 << 18
_BOMS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
# A character of UTF-8 that was cut short, or a byte that is alone on its line.
_STRAY = re.compile(rb"[\xe2-\xe9\xf0][\x80-\x91\x98-\x9f]|^ ?[\x80-\xff]\s*$", re.MULTILINE)
_WESTERN_LETTER = "À-ÖØ-öø-ÿŒœŠšŽžŸ"
# What Windows-1252 makes of other scripts: rare signs, signs inside words, runs of accents.
_NOT_WESTERN = re.compile(
    f"[¤¦¨¬¯¸ƒˆ˜†‡‰]|[{_WESTERN_LETTER}]{{4}}|(?:[^\\x00-\\x7f…—–•·\xa0]){{4}}"
    f"|[A-Za-z{_WESTERN_LETTER}][¡¢¥§©±¶¹¼½¾¿×÷²³£][A-Za-z{_WESTERN_LETTER}]|[ÃÂ][\xa1-\xbf]"
)
_COMMONEST_HANZI = set(
    "的一是不了在人有我他这這个個们們中来來上大为為和到以说說时時要就会會可也你对對好那"
)


def named_encoding(name: object) -> str:
    try:
        "a".encode(str(name))  # unlike `lookup`, this refuses codecs that are not for text
        return codecs.lookup(str(name)).name
    except (LookupError, ValueError):
        raise InvalidInputError(f"there is no encoding {quoted(name)}") from None


def unicode_form(head: bytes) -> str | None:
    """The encoding that a file's first bytes give away. Refuses a file that is not text."""
    for bom, name in _BOMS:
        if head.startswith(bom):
            return name
    for name, high, low in (
        ("utf-16-le", head[1::2], head[::2]),
        ("utf-16-be", head[::2], head[1::2]),
    ):
        has_zeros = high.count(0) > max(len(high) // 20, 8 * low.count(0))
        if has_zeros and not _is_binary(head.decode(name, "ignore").encode()):
            return name
    if _is_binary(head) or head.startswith(b"%PDF"):
        raise NotATranscriptError("this is not a text file")
    return None


def _is_binary(data: bytes) -> bool:
    return len(_BINARY.findall(data)) > max(2, len(data) // 100)


def byte_encoding(stream: IO[bytes]) -> str:
    """UTF-8 if the whole file is, else whichever of Windows-1252 and GB18030 alone reads well."""
    seen_utf8, unfinished = 0, b""
    while more := stream.read(_SAMPLE_BYTES) + stream.readline(_SAMPLE_BYTES):
        sample = unfinished + more  # a character may straddle the end of the sample before
        try:
            text, used = codecs.utf_8_decode(sample, "strict", False)
        except UnicodeDecodeError:
            return _legacy_encoding(sample, seen_utf8)
        seen_utf8, unfinished = seen_utf8 + used - len(text), sample[used:]
    return "utf-8"


def _legacy_encoding(sample: bytes, seen_utf8: int) -> str:
    chinese, western = _reads_as_chinese(sample), _reads_as_western(sample)
    as_utf8 = sample.decode("utf-8", "replace")
    broken = as_utf8.count("\ufffd")
    whole = seen_utf8 + sum(not letter.isascii() for letter in as_utf8) - broken
    if whole >= broken * (4 if chinese else 1):
        return "utf-8"  # damaged, and reading it will say on which line
    is_stray = broken == 1 and len(sample) > 50 and (chinese == western or _STRAY.search(sample))
    if is_stray:
        return "utf-8"
    if chinese != western:
        return "gb18030" if chinese else "cp1252"
    raise InvalidInputError(
        "the encoding cannot be told: it is not UTF-8, and it reads as "
        f"{'both Windows-1252 and' if chinese else 'neither Windows-1252 nor'} GB18030; name it "
        "with encoding=, such as 'cp1252', 'gb18030', 'cp1251' or 'shift_jis'"
    )


def _reads_as_western(sample: bytes) -> bool:
    try:
        text = sample.decode("cp1252")
    except UnicodeDecodeError:
        return False
    return len(_NOT_WESTERN.findall(text)) * 50 <= sum(byte > 0x7F for byte in sample) - 1


def _reads_as_chinese(sample: bytes) -> bool:
    try:
        text = codecs.getincrementaldecoder("gb18030")().decode(sample)
    except UnicodeDecodeError:
        return False
    others = [letter for letter in text if not letter.isascii()]
    hanzi = [letter for letter in others if "一" <= letter <= "鿿"]
    if len(hanzi) >= 60:  # other double-byte encodings decode too, but not to common words
        return sum(letter in _COMMONEST_HANZI for letter in hanzi) >= len(hanzi) / 20
    return bool(others) and sum(map(_is_everyday_gb, others)) >= len(others) * 0.7


def _is_everyday_gb(letter: str) -> bool:
    """Punctuation, a first-level character of GB 2312, or a form that only GB18030 has."""
    code = letter.encode("gb18030")
    return len(code) == 4 or (0xA1 <= code[0] <= 0xD7 and code[1] >= 0xA1)
