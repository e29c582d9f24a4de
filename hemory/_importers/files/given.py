"""What a program hands over in place of a file: bytes, text, a stream or a recogniser's result."""

import io
import json
import os
import time
from collections.abc import Iterator, Mapping
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Any

from hemory._importers.files.contents import Content
from hemory._importers.files.source import MOST_BYTES
from hemory._values.errors import InvalidInputError
from hemory._values.limits import TITLE_LENGTH, within_length
from hemory._values.text import clean, quoted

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
