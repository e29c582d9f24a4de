"""Reporting damaged storage as a `VaultError`, whichever exception the damage leads to."""

import struct
from collections.abc import Callable, Generator, Iterable
from functools import wraps
from typing import ParamSpec, TypeVar

from hemory._core.errors import VaultError

P = ParamSpec("P")
T = TypeVar("T")

# What Python raises when it meets a stored value of the wrong type, size or range.
SIGNS_OF_DAMAGE = (
    ArithmeticError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    struct.error,
)


def damaged(error: Exception) -> VaultError:
    """Make the error for damage. It leaves out the cause's message, which may quote a line."""
    kind = type(error).__name__
    return VaultError(f"the vault seems to be damaged ({kind}); check() may say where")


def reports_damage(method: Callable[P, T]) -> Callable[P, T]:
    """Decorate a method so that it raises `VaultError` in place of any of `SIGNS_OF_DAMAGE`."""

    @wraps(method)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return method(*args, **kwargs)
        except SIGNS_OF_DAMAGE as error:
            raise damaged(error) from error

    return guarded


def reporting_damage(items: Iterable[T]) -> Generator[T, None, None]:
    """Do for a lazy result what `reports_damage` does for a method."""
    try:
        yield from items
    except SIGNS_OF_DAMAGE as error:
        raise damaged(error) from error
