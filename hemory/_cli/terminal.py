"""Talking to a terminal. Users' text never reaches it as control codes."""

import io
import json
import os
import re
import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from operator import methodcaller
from typing import TextIO

from hemory._values.text import STEERING, inert_json

# The library names its own arguments in its messages.
_ARGUMENT = re.compile(
    r"\b(replace|as_new|started_at|timezone|encoding|format)=(?:True|'([\w-]+)')?"
)


def prepare_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            keeps_encoding = stream.isatty() and stream.encoding != "ascii"
            stream.reconfigure(
                encoding=None if keeps_encoding else "utf-8", errors="backslashreplace"
            )


def say(text: str, stream: TextIO | None = None, end: str = "\n") -> None:
    print(visible(text), file=stream or sys.stdout, end=end)


def visible(text: str) -> str:
    return STEERING.sub(lambda code: _escape(ord(code[0])), text)


def _escape(code: int) -> str:
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"


def say_json(value: object) -> None:
    """Print one line of JSON, with dates and times in ISO 8601."""
    text = json.dumps(value, ensure_ascii=False, default=methodcaller("isoformat"))
    print(inert_json(text))


def has_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.getenv("TERM") != "dumb"


def remark(text: str) -> None:
    """One line on standard error."""
    say(one_line(text), sys.stderr)


def one_line(text: str) -> str:
    return "\\n".join(text.splitlines())


def with_flags(message: str) -> str:
    def flag(match: re.Match[str]) -> str:
        name = match[1].replace("_", "-")
        return f"--{name} {match[2]}" if match[2] else f"--{name}"

    return _ARGUMENT.sub(flag, message).replace("reindex()", "`hemory check --reindex`")


def progress(text: str) -> None:
    """A status line that the next one overwrites, on a terminal only. Empty text clears it."""
    if sys.stderr.isatty():
        sys.stderr.write("\r\x1b[K")
        say(one_line(text)[: shutil.get_terminal_size().columns - 1], sys.stderr, end="")
        sys.stderr.flush()


@contextmanager
def working(what: str) -> Iterator[None]:
    """On a terminal, count the seconds of work that cannot say how far it has come."""
    done = threading.Event()

    def count_seconds() -> None:
        seconds = 0
        while not done.wait(1):
            progress(f"{what}… {(seconds := seconds + 1)} s")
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
        say("", sys.stderr)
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
