"""Telling a file's encoding."""

import codecs
import re

import chardet

from hemory._importers.transcript import NotATranscriptError
from hemory._values.errors import InvalidInputError
from hemory._values.text import quoted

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
