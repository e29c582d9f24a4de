"""What hemory needs of the process and the operating system. There are four parts.

**Blocks that Ctrl-C cannot leave open.** Python may raise `KeyboardInterrupt` at the start of any
function, and that includes the `__exit__` of a context manager. The generator behind a
`contextlib.contextmanager` is then never resumed. Its clean-up runs only when it is freed, but the
traceback refers to it, and a REPL or a notebook keeps the last traceback. So a write lock could
stay held for as long as someone is away.

`transactional` is used like `contextmanager`, and differs in who owns the generator. The only
reference to it is in the `__exit__` callable that the `with` statement holds, and no function's
frame has one. However the statement ends, it drops that callable, and so the generator is closed at
once and its `finally` blocks run.

**Files that appear whole or not at all.** An export or a backup is written to a *draft* beside its
target, and renamed when it is complete. A process that is killed leaves its draft behind, with the
user's words in it. So a draft has a name that shows in a listing, its writer holds a lock on an
empty `.lock` file beside it, and whoever next writes a draft in that folder removes those whose
lock is free. The draft itself is not locked: on macOS, NFS and SMB, that lock would conflict with
the locks that SQLite takes on a backup.

**One body for `call` and `await acall`.** Nearly all of a tool's work blocks: it reads a vault and
formats text. But the application that uses hemory supplies two things that may be async: a
conversation store and an approval callback. To avoid a sync and an async copy of each function that
calls them, such a function is a generator, of the type `Steps`. It wraps each value they return in
`yield from awaited_if_needed(value)`. A plain value passes straight through, and an awaitable
pauses the generator. `run_async` then awaits it on the event loop and resumes the generator with
the result, while `run_sync`, which cannot await, raises `TypeError`.

**The logger.** It is silent by default, and is never given transcript text or search queries.
"""

import errno
import logging
import os
import signal
import sys
import time
import weakref
from collections.abc import Awaitable, Callable, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial, wraps
from inspect import isawaitable, iscoroutine
from pathlib import Path
from threading import RLock, current_thread, main_thread
from types import FrameType, TracebackType
from typing import Any, ParamSpec, TypeVar, cast

from hemory._core.errors import InvalidInputError, VaultError
from hemory._core.text import lazy_pattern, quoted

P = ParamSpec("P")
T = TypeVar("T")


# Blocks that Ctrl-C cannot leave open.


def transactional(steps: Callable[P, Iterator[T]]) -> Callable[P, AbstractContextManager[T]]:
    """Turn a generator function with one `yield` into one that makes a context manager."""

    @wraps(steps)
    def make(*args: P.args, **kwargs: P.kwargs) -> AbstractContextManager[T]:
        return cast(AbstractContextManager[T], _Block(steps(*args, **kwargs)))

    return make


@transactional
def holding(lock: RLock) -> Iterator[None]:
    """Hold a lock. A plain `with lock` can, in Python 3.14, be interrupted just after taking it."""
    try:
        lock.acquire()
        yield
    finally:
        try:  # noqa: SIM105 (entering `suppress` could itself be interrupted)
            lock.release()
        except RuntimeError:  # Ctrl-C came while we were waiting for it
            pass


class _Exit:
    """The descriptor that makes `_Block.__exit__`.

    A plain method would have the block as `self` in its frame, and a traceback would then keep the
    generator alive. So this returns a callable that owns the generator as an attribute, and passes
    `_leave` only a weak reference to it.
    """

    def __get__(self, block: "_Block | None", owner: type) -> Callable[..., None]:
        if block is None:  # `ExitStack` looks the method up on the class
            return lambda block, *exception: block.__exit__(*exception)
        leave = partial(_leave, weakref.ref(block.steps))
        vars(leave)["owned"] = block.steps
        return leave


class _Block:
    """The context manager that `transactional` makes. `steps` is the generator that it drives."""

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
    """Do the work of `__exit__`: resume the generator, or raise the block's exception inside it.

    `steps` is a weak reference. Unlike with `contextmanager`, the generator cannot swallow the
    exception, though it may raise another.
    """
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
    """Put off Ctrl-C until the block ends, for library calls that are unsafe to interrupt.

    A second Ctrl-C is not put off, so that a person can still end a long wait.
    """
    handler = signal.getsignal(signal.SIGINT)
    if current_thread() is not main_thread() or not callable(handler):
        yield
        return
    interrupts: list[FrameType | None] = []

    def note(number: int, frame: FrameType | None) -> None:
        interrupts.append(frame)
        if len(interrupts) > 1:
            handler(number, frame)

    try:
        signal.signal(signal.SIGINT, note)
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if len(interrupts) == 1:
            handler(signal.SIGINT, interrupts[0])


# Paths, file locks and drafts.

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

PRIVATE = 0o600  # the mode of a file that only its owner may read or write

_DRAFT = lazy_pattern(r"\.?hemory-[0-9a-f]{12}\.(part|lock)")  # early releases began with a dot


def read_path(given: object) -> Path:
    """Read a path that a program passed, with `~` expanded, or refuse one that no file can have."""
    text = os.fspath(given) if isinstance(given, str | os.PathLike) else None
    with suppress(UnicodeError):
        if isinstance(text, str) and text and b"\0" not in os.fsencode(text):
            return Path(os.path.expanduser(text))
    raise InvalidInputError(f"{quoted(given)} is not a path that a file can have")


def log_of(vault: Path) -> Path:
    """Return the path of the write-ahead log, which SQLite keeps beside an open vault."""
    return vault.with_name(f"{vault.name}-wal")


def files_of(vault: Path) -> list[Path]:
    """Return the paths of a vault's file, its write-ahead log, and the index of that log."""
    return [vault, log_of(vault), vault.with_name(f"{vault.name}-shm")]


def is_file_of(vault: Path, path: Path) -> bool:
    """Whether `path` names one of a vault's files, by a link or, as macOS allows, in any case."""
    status = path.stat()
    if not status.st_ino:  # a file system without inode numbers gives 0 for every file
        return path.resolve() in files_of(vault)
    for each in files_of(vault):
        with suppress(OSError):  # the log exists only while the vault is open
            if os.path.samestat(status, each.stat()):
                return True
    return False


def try_lock(handle: int) -> bool:
    """Lock an open file until it is closed or unlocked. Return False if another holds the lock.

    Where the file system has no such locks, this always succeeds.
    """
    try:
        _set_lock(handle, is_held=True)
    except OSError as error:
        return error.errno not in (errno.EAGAIN, errno.EACCES, 0)  # Wine gives errno 0
    return True


def unlock(handle: int) -> None:
    with suppress(OSError):
        _set_lock(handle, is_held=False)


def _set_lock(handle: int, *, is_held: bool) -> None:
    if sys.platform == "win32":
        # Nobody else may read a byte that Windows has locked, so this one is far past the end.
        os.lseek(handle, 2**42, os.SEEK_SET)
        msvcrt.locking(handle, msvcrt.LK_NBLCK if is_held else msvcrt.LK_UNLCK, 1)
    else:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB if is_held else fcntl.LOCK_UN)


@contextmanager
def folder_lock(folder: Path) -> Iterator[None]:
    """Take turns with other hemory processes at creating and removing files in a folder.

    This keeps one process from removing a draft that another has created but not yet locked. If
    the folder cannot be locked within two seconds, the block runs anyway.
    """
    with ExitStack() as stack:
        with suppress(OSError):  # opening a folder fails on Windows, or without read permission
            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            stack.callback(unlock, handle)
            deadline = time.monotonic() + 2  # only another program would hold the lock longer
            while not try_lock(handle) and time.monotonic() < deadline:
                time.sleep(0.001)
        yield


@contextmanager
def draft_of(target: Path) -> Iterator[Path]:
    """Yield an empty private file beside the target, which replaces it if the block succeeds."""
    draft = target.parent / f"hemory-{os.urandom(6).hex()}.part"
    lock = draft.with_suffix(".lock")
    try:
        remove_abandoned_drafts(target.parent)
        with ExitStack() as stack:
            with folder_lock(target.parent):
                try_lock(stack.enter_context(lock.open("xb")).fileno())
                draft.touch(PRIVATE, exist_ok=False)
                held = stack.enter_context(draft.open("r+b"))
            yield draft
            os.fsync(held.fileno())
            if sys.platform == "darwin":  # where `fsync` stops at the drive's cache
                with suppress(OSError):  # some file systems lack this
                    fcntl.fcntl(held.fileno(), fcntl.F_FULLFSYNC)
            if sys.platform == "win32":  # which cannot rename an open file
                held.close()
            draft.replace(target)
    except OSError as error:
        raise VaultError(f"{target} cannot be written: {error.strerror or error}") from error
    finally:
        for leftover in (draft, lock):
            with suppress(OSError):
                leftover.unlink()


def remove_abandoned_drafts(folder: Path) -> None:
    """Remove the drafts in a folder that no living process is writing."""
    with folder_lock(folder), suppress(OSError):
        for draft in (folder / name for name in os.listdir(folder) if _DRAFT.fullmatch(name)):
            with suppress(OSError):  # Windows refuses to remove a draft that is still open
                if draft.is_file() and _is_abandoned(draft):
                    draft.unlink()


def _is_abandoned(draft: Path) -> bool:
    lock = draft.with_suffix(".lock")
    # Earlier releases lock the draft itself. NFS locks only a file that is open for writing.
    with (lock if lock.exists() else draft).open("r+b") as file:
        return try_lock(file.fileno())


# One body for sync and async calls.

# A generator that yields awaitables, is sent their results, and returns a `T`.
Steps = Generator[Awaitable[Any], Any, T]


def awaited_if_needed(value: object) -> Steps[Any]:
    """Return the value itself, or its result if it is an awaitable. Use it with `yield from`."""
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
    """Run the steps in a worker thread. No thread is held while a yielded value is awaited."""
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


# The logger.

SLOW_SECONDS = 1.0  # a call of a tool that takes longer is logged as a warning

logger = logging.getLogger("hemory")
logger.addHandler(logging.NullHandler())


@contextmanager
def logging_if_slow(tool: str) -> Iterator[None]:
    started = time.monotonic()
    try:
        yield
    finally:
        if (seconds := time.monotonic() - started) > SLOW_SECONDS:
            logger.warning("%s took %.1f s", tool, seconds)
