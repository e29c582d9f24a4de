"""The cursor codec: a few numbers and strings as one short, checksummed, URL-safe token.

A token is its tool's letter, then the Base64 of its fields and a CRC-32. Each field opens with a
varint whose two low bits say what it is. A model has to copy the token, so every byte counts.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterator, Sequence
from enum import Enum
from itertools import islice
from types import UnionType
from typing import Any
from zlib import crc32

from hemory._values.errors import InvalidInputError

Field = int | str | None

_NONE, _POSITIVE, _NEGATIVE, _TEXT = range(4)
_LONGEST_TOKEN = 8_000
_VARINT_BITS = 56  # enough for any time, and well inside a database integer


class Cursor(Enum):
    """The cursors of each paged tool."""

    search_memory = "s"
    list_speakers = "p"
    list_unidentified_speakers = "u"
    list_speaker_lines = "l"

    def encode(self, *fields: Field) -> str:
        payload = b"".join(map(_pack, fields))
        checksum = crc32(self.value.encode() + payload).to_bytes(4)
        return self.value + urlsafe_b64encode(payload + checksum).decode().rstrip("=")

    def decode(
        self, token: str, shape: Sequence[type | UnionType], *, then_strings: bool = False
    ) -> list[Any]:
        """The token's fields, which have the types of `shape` and perhaps strings after them."""
        try:
            fields = list(_unpack(urlsafe_b64decode(token[1:_LONGEST_TOKEN] + "==")[:-4]))
            types = [*shape, *[str] * (len(fields) - len(shape) if then_strings else 0)]
            well_formed = all(isinstance(f, t) for f, t in zip(fields, types, strict=True))
        except ValueError:
            well_formed = False
        # Encoding again checks the letter, the checksum and the spelling at once.
        if not well_formed or self.encode(*fields) != token:
            raise InvalidInputError(
                f"after is not a cursor of {self.name}; copy cursor= exactly from the header of "
                "its last page, or leave after out to start again"
            )
        return fields


def _pack(field: Field) -> bytes:
    if field is None:
        return _varint(_NONE)
    if isinstance(field, str):
        text = field.encode()
        return _varint(len(text) << 2 | _TEXT) + text
    return _varint(abs(field) << 2 | (_NEGATIVE if field < 0 else _POSITIVE))


def _varint(number: int) -> bytes:
    packed = bytearray()
    while number > 0x7F:
        packed.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*packed, number])


def _unpack(payload: bytes) -> Iterator[Field]:
    stream = iter(payload)
    number = shift = 0
    for byte in stream:
        number |= (byte & 0x7F) << shift
        shift += 7
        if shift > _VARINT_BITS:
            raise ValueError("number too large")
        if byte > 0x7F:
            continue
        value, tag = divmod(number, 4)
        if tag == _TEXT:
            yield bytes(islice(stream, value)).decode()
        else:
            yield {_NONE: None, _POSITIVE: value, _NEGATIVE: -value}[tag]
        number = shift = 0
