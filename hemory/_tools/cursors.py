"""Cursors: where a page ended, and for which query, as one short token.

A tool declares its cursor as a subclass of `Cursor` with a field for each thing that it must
remember. No state is kept anywhere else, so a token works in any process and at any later time.

A token is the tool's letter, and then the Base64 of its fields and of a CRC-32. Each field opens
with a varint whose two low bits say whether it is None, a positive or negative number, or text. A
model has to copy the token, so it is kept short, and the checksum catches a slip.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, ClassVar, Self
from zlib import crc32

from attrs import astuple, fields, frozen

from hemory._core import arguments
from hemory._core.errors import InvalidInputError
from hemory._core.localizer import ALL_TIME, Window

Field = int | str | None

_NONE, _POSITIVE, _NEGATIVE, _TEXT = range(4)  # the two low bits of a field's varint
_LONGEST_TOKEN = 16_000  # characters; no more of an `after` argument is decoded
_VARINT_BITS = 56  # enough for any time, and well inside a database integer


@frozen
class Cursor:
    """The base of each tool's cursor.

    A field is an `int` or a `str`, and may be optional. The last field may be a `tuple[str, ...]`.
    """

    TOOL: ClassVar[str]  # the tool's name, for error messages
    LETTER: ClassVar[str]  # opens the token, so that one tool refuses another's cursor

    def token(self) -> str:
        values = list(astuple(self, recurse=False))
        if self._ends_in_strings():
            values += values.pop()
        payload = b"".join(map(_pack, values))
        checksum = crc32(self.LETTER.encode() + payload).to_bytes(4)
        return self.LETTER + urlsafe_b64encode(payload + checksum).decode().rstrip("=")

    @classmethod
    def read(cls, after: object) -> Self | None:
        """Read a tool's `after` argument. Return None if it was left out."""
        token = arguments.text(after, "after")
        if token is None:
            return None
        with suppress(ValueError):
            cursor = cls._of(list(_unpack(urlsafe_b64decode(token[1:_LONGEST_TOKEN] + "==")[:-4])))
            if cursor.token() == token:  # checks the letter, the checksum and the exact encoding
                return cursor
        raise InvalidInputError(
            f"after is not a cursor of {cls.TOOL}; copy cursor= exactly from the header of "
            "its last page, or leave after out to start again"
        )

    @classmethod
    def _of(cls, values: list[Any]) -> Self:
        """Build a cursor from unpacked values, or raise `ValueError` if they do not fit."""
        types = [each.type for each in fields(cls)]
        if cls._ends_in_strings():
            last = len(types) - 1
            if not all(isinstance(value, str) for value in values[last:]):
                raise ValueError("the last values are not text")
            values, types = [*values[:last], tuple(values[last:])], [*types[:last], tuple]
        if not all(isinstance(value, kind) for value, kind in zip(values, types, strict=True)):
            raise ValueError("a value has another type than its field")
        return cls(**{each.name: value for each, value in zip(fields(cls), values, strict=True)})

    @classmethod
    def _ends_in_strings(cls) -> bool:
        return bool(fields(cls)[-1].type == tuple[str, ...])


def same_query(what: str, given: object, carried: object, *, omitted: bool) -> None:
    """Refuse an argument that was sent along with a cursor and contradicts it.

    `given` is the argument's value, and `carried` is the value in the cursor. A model may repeat
    its query on each page or leave it out, but may not change it. `what` names the argument in the
    error.
    """
    if not omitted and given != carried:
        raise InvalidInputError(
            f"after continues a query with a different {what}; send after alone to go on, or "
            "leave it out to start a new query"
        )


def continued_window(given: Window, carried: Window) -> Window:
    """The window of a continued query, which is the one that its cursor carries."""
    same_query("window", given, carried, omitted=given == ALL_TIME)
    return carried


def _pack(field: Field) -> bytes:
    if field is None:
        return _varint(_NONE)
    if isinstance(field, str):
        text = field.encode()
        return _varint(len(text) << 2 | _TEXT) + text
    return _varint(abs(field) << 2 | (_NEGATIVE if field < 0 else _POSITIVE))


def _varint(number: int) -> bytes:
    """Encode a number in seven bits a byte, lowest first. The top bit says that more follow."""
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
