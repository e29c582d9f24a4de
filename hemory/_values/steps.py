"""One body for a sync and an async call.

A `Steps` generator does ordinary blocking work, and yields only when the host (a store or an
approval callback) hands it something to await. It is sent the result.
"""

from collections.abc import Awaitable, Generator
from inspect import isawaitable, iscoroutine
from typing import Any, TypeVar

T = TypeVar("T")

Steps = Generator[Awaitable[Any], Any, T]


def settled(value: object) -> Steps[Any]:
    """The value, awaited first if it needs that."""
    return (yield value) if isawaitable(value) else value


def run_sync(steps: Steps[T]) -> T:
    done, value = _advance(steps, None)
    if not done:
        if iscoroutine(value):
            value.close()
        raise TypeError("an async store or approve callback needs `await ….acall(…)`")
    result: T = value
    return result


async def run_async(steps: Steps[T]) -> T:
    """Block only in worker threads, and hold none of them while the host is awaited."""
    from asyncio import to_thread  # slow to import, and loaded already if we are here

    done, value = await to_thread(_advance, steps, None)
    while not done:
        done, value = await to_thread(_advance, steps, await value)
    result: T = value
    return result


def _advance(steps: Steps[Any], sent: object) -> tuple[bool, Any]:
    try:
        return False, steps.send(sent)
    except StopIteration as stop:
        return True, stop.value
