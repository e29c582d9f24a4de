"""Writing a call once, so that it serves both `call` and `await acall`.

Nearly all of a tool's work blocks: it reads a vault and formats text. But two things come from the
host, and may be async: a conversation store and an approval callback. Without some help, every
function that touches one of them would need a sync copy and an async copy.

So such a function is written as a generator, of the type `Steps`. Wherever the host hands it a
value, it says `yield from awaited_if_needed(value)`. A plain value passes straight through, and an
awaitable pauses the generator. `run_async` then awaits it on the event loop and resumes the
generator with the result, while `run_sync`, which cannot await, raises `TypeError`.
"""

from collections.abc import Awaitable, Callable, Generator
from functools import partial
from inspect import isawaitable, iscoroutine
from typing import Any, TypeVar

T = TypeVar("T")

Steps = Generator[Awaitable[Any], Any, T]


def awaited_if_needed(value: object) -> Steps[Any]:
    """Give the value itself, or its result if it is an awaitable."""
    return (yield value) if isawaitable(value) else value


def run_sync(steps: Steps[T]) -> T:
    """Run the steps to their end on this thread, and return their result."""
    done, value = _advance(partial(steps.send, None))
    if not done:
        if iscoroutine(value):
            value.close()
        raise TypeError("an async store or approve callback needs `await ….acall(…)`")
    result: T = value
    return result


async def run_async(steps: Steps[T]) -> T:
    """Run the steps in a worker thread. No thread is held while the host is being awaited."""
    from asyncio import to_thread  # slow to import, and loaded already if we are here

    done, value = await to_thread(_advance, partial(steps.send, None))
    while not done:
        resume: Callable[[], Awaitable[Any]]
        try:
            resume = partial(steps.send, await value)
        except Exception as error:  # it is raised in the steps, as a sync call would raise it
            resume = partial(steps.throw, error)
        done, value = await to_thread(_advance, resume)
    result: T = value
    return result


def _advance(resume: Callable[[], Awaitable[Any]]) -> tuple[bool, Any]:
    """Resume the steps. Return True and their result, or False and what they wait for."""
    try:
        return False, resume()
    except StopIteration as stop:
        return True, stop.value
