"""The entry point, and every way in which a command can end."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from hemory._cli import terminal
from hemory._cli.parser import build_parser
from hemory._core.errors import IS_COMMAND_LINE, HemoryError

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports those signals


def main(arguments: Sequence[str] | None = None) -> int:
    terminal.prepare_streams()
    spelling = IS_COMMAND_LINE.set(True)
    try:
        options = build_parser().parse_args(arguments)
        module, _, function = options.run.partition(".")
        status: int = getattr(import_module(f"hemory._cli.{module}"), function)(options)
        sys.stdout.flush()
    except BrokenPipeError:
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


def _discard_output() -> None:
    """Python flushes once more as it exits, and would complain again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
