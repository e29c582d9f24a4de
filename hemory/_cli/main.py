"""The entry point, and every way in which a command can end."""

import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module

from hemory._cli import terminal
from hemory._cli.parser import build_parser, command_in
from hemory._core.errors import IS_COMMAND_LINE, HemoryError

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # exit statuses: 128 plus SIGINT or SIGPIPE, as in a shell
_OBJECTS_BETWEEN_COLLECTIONS = 200_000  # more than a short command makes


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. An expected error is one line, not a traceback."""
    terminal.prepare_streams()
    spelling = IS_COMMAND_LINE.set(True)  # messages now say `--as-new`, and not `as_new=True`
    try:
        status = _run(arguments)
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


def _run(arguments: Sequence[str] | None) -> int:
    with ExitStack() as starting:
        if arguments is None:  # otherwise another program called us, and its collector is its own
            arguments = sys.argv[1:]
            starting.enter_context(_collecting_rarely())
        chosen = command_in(arguments)
        try:
            options = build_parser(chosen).parse_args(arguments)
        except SystemExit as ending:
            # To a coding agent, argparse's status 2 for a bad option means "block the prompt".
            if chosen == "hook" and ending.code:
                return 0
            raise
        module, _, function = options.run.partition(".")
        command = getattr(import_module(f"hemory._cli.{module}"), function)
        if module not in ("tool_commands", "hook_command"):
            starting.close()  # a server or an import runs for long, and must keep its memory low
        status: int = command(options)
    return status


@contextmanager
def _collecting_rarely() -> Iterator[None]:
    """Keep the garbage collector away from the modules that the block imports.

    They live as long as the process, so searching them for cycles, while they load and again at
    exit, only takes time.
    """
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*usual)


def _discard_output() -> None:
    """Point standard output at the null device, or Python's flush on exit would fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
