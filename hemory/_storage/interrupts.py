"""`with` blocks for transactions and locks that Ctrl-C cannot leave open.

Python raises `KeyboardInterrupt` at the start of any function, and that includes the `__exit__` of
a context manager. One that is made by `contextlib.contextmanager` is then never resumed. Its
clean-up runs only when its generator is freed, but the traceback refers to the generator, and a
REPL or a notebook keeps the last traceback. So a write lock could stay held for as long as someone
is away.

`transactional` is used like `contextmanager`, and differs in who owns the generator. The only
reference to it is in the `__exit__` callable that the `with` statement holds, and no function's
frame has one. However the statement ends, it drops that callable, and so the generator is closed at
once and its `finally` blocks run.
"""

import signal
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial, wraps
from threading import RLock, current_thread, main_thread
from types import FrameType, TracebackType
from typing import Any, ParamSpec, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")


def transactional(steps: Callable[P, Iterator[T]]) -> Callable[P, AbstractContextManager[T]]:
    """Turn a generator function with one `yield` into one that makes a context manager."""

    @wraps(steps)
    def make(*args: P.args, **kwargs: P.kwargs) -> AbstractContextManager[T]:
        return cast(AbstractContextManager[T], _Block(steps(*args, **kwargs)))

    return make


@transactional
def holding(lock: RLock) -> Iterator[None]:
    """Use this for `with lock`, which Python 3.14 can interrupt just after taking the lock."""
    try:
        lock.acquire()
        yield
    finally:
        try:  # noqa: SIM105 (entering `suppress` could itself be interrupted)
            lock.release()
        except RuntimeError:  # Ctrl-C came while we were waiting for it
            pass


class _Exit:
    """Stands in for the `__exit__` method, since a bound method would hand the block to a frame."""

    def __get__(self, block: "_Block | None", owner: type) -> Callable[..., None]:
        if block is None:  # `ExitStack` looks the method up on the class
            return lambda block, *exception: block.__exit__(*exception)
        leave = partial(_leave, weakref.ref(block.steps))
        vars(leave)["owned"] = block.steps
        return leave


class _Block:
    __exit__ = _Exit()

    def __init__(self, steps: Any) -> None:
        self.steps = steps

    def __enter__(self) -> Any:
        try:
            return next(self.steps)
        except BaseException:
            self.steps.close()
            raise


def _leave(
    steps: Callable[[], Any],
    kind: type[BaseException] | None,
    error: BaseException | None,
    traceback: TracebackType | None,
) -> None:
    if error is None:
        next(steps(), None)
        return
    try:
        steps().throw(error)
    except BaseException as raised:
        # A generator turns a `StopIteration` that passes through it into a `RuntimeError`.
        passed_through = raised is error or (kind is StopIteration and raised.__cause__ is error)
        if not passed_through:
            raise


@transactional
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C until the block ends. This is for libraries that it would leave half done.

    A second Ctrl-C is not put off, so that a person can still end a long wait.
    """
    usual = signal.getsignal(signal.SIGINT)
    if current_thread() is not main_thread() or not callable(usual):
        yield
        return
    came: list[FrameType | None] = []

    def note(number: int, frame: FrameType | None) -> None:
        came.append(frame)
        if len(came) > 1:
            usual(number, frame)

    try:
        signal.signal(signal.SIGINT, note)
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if len(came) == 1:
            usual(signal.SIGINT, came[0])
