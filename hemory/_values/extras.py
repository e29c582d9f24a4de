"""Saying how to install an extra that is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"{error}. This needs the extra hemory[{extra}]: in a clone of hemory, run "
            f'pip install ".[{extra}]"',
            name=error.name,
        ) from error
