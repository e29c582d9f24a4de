"""The entry point, and every way in which a command can end."""

import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module

from hemory._cli import terminal
from hemory._cli.parser import build_parser, command_in
from hemory._core.errors import IS_COMMAND_LINE, HemoryError

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # exit statuses: 128 plus SIGINT or SIGPIPE, as in a shell


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. An expected error is one line, not a traceback."""
    terminal.prepare_streams()
    spelling = IS_COMMAND_LINE.set(True)  # messages now say `--as-new`, and not `as_new=True`
    try:
        # A program that passes its own arguments also keeps its own garbage collector's settings.
        with _starting_up() if arguments is None else nullcontext():
            given = sys.argv[1:] if arguments is None else arguments
            options = build_parser(command_in(given)).parse_args(given)
            module, _, function = options.run.partition(".")
            command = getattr(import_module(f"hemory._cli.{module}"), function)
        status: int = command(options)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `hemory show … | head`
        _discard_output()
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        terminal.remark("hemory: interrupted")
        return _INTERRUPTED
    except (HemoryError, ImportError, OSError) as error:
        terminal.remark(f"hemory: {error}")
        try:
            sys.stdout.flush()
        except OSError:
            _discard_output()
        return 1
    finally:
        IS_COMMAND_LINE.reset(spelling)
    return status


@contextmanager
def _starting_up() -> Iterator[None]:
    """Keep the garbage collector away from the modules that the block imports.

    They live as long as the process, so searching them for cycles, while they load and again at
    exit, only takes time. What the command makes afterwards is collected as usual.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _discard_output() -> None:
    """Point standard output at the null device, or Python's flush on exit would fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
