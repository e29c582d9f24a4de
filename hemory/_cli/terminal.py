"""Talking to a terminal: printing, asking, and showing progress.

Stored text comes from files and chats that anyone may have written, and a control code in it could
move the cursor or rewrite the screen. So all such text goes through `visible`, which escapes those
codes. Colour and progress lines are written only to a terminal, never to a pipe.
"""

import io
import json
import os
import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from operator import methodcaller
from typing import TextIO

from hemory._core.text import STEERING, inert_json

_COULD_NOT_START = (126, 127)  # a shell's exit statuses


def prepare_streams() -> None:
    """Write UTF-8, unless a terminal has its own encoding. Escape what that cannot encode."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            keeps_encoding = stream.isatty() and stream.encoding != "ascii"
            stream.reconfigure(
                encoding=None if keeps_encoding else "utf-8", errors="backslashreplace"
            )


def say(text: str, stream: TextIO | None = None, end: str = "\n") -> None:
    """Print text safely, by default to standard output."""
    print(visible(text), file=stream or sys.stdout, end=end)


def visible(text: str) -> str:
    """Replace each character that could steer a terminal with an escape such as `\\x1b`."""
    return STEERING.sub(lambda code: _escape(ord(code[0])), text)


def _escape(code: int) -> str:
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"


def say_json(value: object) -> None:
    """Print one line of JSON, with dates and times in ISO 8601."""
    text = json.dumps(value, ensure_ascii=False, default=methodcaller("isoformat"))
    print(inert_json(text))


def page(text: str) -> None:
    """Show text that is already `visible` in `$PAGER`, or else in `less`, or else print it."""
    import subprocess  # slow to import, and few commands need it

    has_less = shutil.which("less") and os.getenv("TERM") != "dumb"
    if command := os.environ.get("PAGER", "less" if has_less else "").strip():
        sys.stdout.flush()
        with subprocess.Popen(
            command,
            shell=True,  # by convention, `$PAGER` is a command of the shell
            stdin=subprocess.PIPE,
            env={"LESS": "FRX", **os.environ},  # as in Git: a short text is just printed
            encoding=sys.stdout.encoding,
            errors="backslashreplace",
        ) as pager:
            with suppress(KeyboardInterrupt):
                pager.communicate(text + "\n")
            while pager.returncode is None:
                with suppress(KeyboardInterrupt):  # Ctrl-C is for the pager, which has the screen
                    pager.wait()
        if pager.returncode not in _COULD_NOT_START:
            return
    print(text)


def has_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.getenv("TERM") != "dumb"


def remark(text: str) -> None:
    """Print one line on standard error."""
    say(one_line(text), sys.stderr)


def one_line(text: str) -> str:
    return "\\n".join(text.splitlines())


def progress(text: str) -> None:
    """Show a status line that the next one overwrites, on a terminal only. Empty text clears it."""
    if sys.stderr.isatty():
        sys.stderr.write("\r\x1b[K")  # go to the start of the line, and erase it
        say(one_line(text)[: shutil.get_terminal_size().columns - 1], sys.stderr, end="")
        sys.stderr.flush()


@contextmanager
def working(what: str) -> Iterator[None]:
    """On a terminal, show the elapsed seconds while the block runs, in place of a progress bar."""
    done = threading.Event()

    def count_seconds() -> None:
        seconds = 0
        while not done.wait(1):
            seconds += 1
            progress(f"{what}… {seconds} s")
        if seconds:
            progress("")

    counter = threading.Thread(target=count_seconds, daemon=True)
    counter.start()
    try:
        yield
    finally:
        done.set()
        counter.join()


def ask(question: str) -> str | None:
    """Read a person's answer. It is None if their input has ended."""
    sys.stdout.flush()
    say(f"{question} ", sys.stderr, end="")
    sys.stderr.flush()
    answer = sys.stdin.readline() if sys.stdin else ""
    if not (answer and sys.stdin.isatty()):
        say("", sys.stderr)  # no terminal has echoed a line break
    return answer.strip() if answer else None


def agrees(question: str) -> bool:
    return (ask(f"{question}\nGo ahead? [y/N]") or "").lower() in ("y", "yes")


@contextmanager
def orderly_termination() -> Iterator[None]:
    """Let `kill` end the block as Ctrl-C would, so that a half-written file is removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
