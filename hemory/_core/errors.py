"""Every exception that hemory raises on purpose, and the limits on input.

There are two families. A `Refusal` says that the request cannot be met, and its reason tells the
caller how to mend it. A `VaultError` says that the storage failed. `ReadOnlyError` is both.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class HemoryError(Exception):
    """The base of every error that hemory raises on purpose."""


class Refusal(HemoryError):
    """A request that cannot be met. Tools print it as `# error: <code> — <reason>`."""

    code = "invalid_arguments"

    def __init__(self, reason: str, code: str | None = None) -> None:
        super().__init__(reason)
        if code is not None:
            self.code = code


class InvalidInputError(Refusal, ValueError):
    """A value, an argument or a file is malformed, or past a limit. It is a `ValueError` too."""


class NotFoundError(Refusal, LookupError):
    """The vault has no such recording, label, voice or person. It is a `LookupError` too."""

    code = "not_found"


class ConflictError(Refusal):
    """The request contradicts what the vault holds, such as other content under the same id."""

    code = "conflict"


class VaultError(HemoryError):
    """The storage failed: it is missing, damaged, full, busy, closed or not a vault.

    Args:
        reason: What went wrong. A model may be told this.
        where: The file or the server. It is in the message, but is never told to a model.
    """

    def __init__(self, reason: object = "", *, where: object = None) -> None:
        super().__init__(f"{where}: {reason}" if where else reason)
        self.reason = str(reason)


class ReadOnlyError(Refusal, VaultError):
    """A write was asked of a vault that is open for reading only."""

    code = "vault_read_only"


# The command line sets this, so that advice in a message names a flag instead of an argument.
IS_COMMAND_LINE = ContextVar("IS_COMMAND_LINE", default=False)


def option(name: str, value: str | bool | None = None) -> str:
    """Spell an option for a message: `as_new=True` in the library, `--as-new` in a command."""
    if not IS_COMMAND_LINE.get():
        return f"{name}=" if value is None else f"{name}={value!r}"
    flag = f"--{name.replace('_', '-')}"
    return f"{flag} {value}" if isinstance(value, str) else flag


# True during `sync`, which imports what is new in some folders. It lacks the options of an import,
# such as `format`, so its error messages must not suggest them.
IS_SYNC = ContextVar("IS_SYNC", default=False)


def import_advice(advice: str) -> str:
    """Return `advice`, which names an import option. In a sync, advise importing the file alone."""
    return "importing the file by itself shows how to settle that" if IS_SYNC.get() else advice


def how_to_reindex() -> str:
    """Name the way to rebuild the index, as a command or as a call, for use in a message."""
    return "`hemory check --reindex`" if IS_COMMAND_LINE.get() else "reindex()"


# The stated limits on input. Lengths are in code points.

NAME_LENGTH = 200  # also for ids, speaker labels, tags and voice keys (a caller's ids for speakers)
TITLE_LENGTH = 1_000  # project folders too
MEDIA_LENGTH = 4_000  # of the path or URL of a recording's audio
TAG_COUNT = 50
QUESTION_LENGTH = 1_000
LINE_LENGTH = 20_000
NOTES_LENGTH = 10_000
SUMMARY_LENGTH = 4_000
SUMMARY_COUNT = 200  # in one transcript
KEYWORD_COUNT = 50
KEYWORDS_LENGTH = 1_000  # of all the keywords of a call together
VECTOR_LENGTH = 8_192  # numbers in a voiceprint
MESSAGE_DEPTH = 100  # levels of nested lists and dicts in a chat message
FIRST_YEAR, LAST_YEAR = 1900, 2999


def within_length(text: str, limit: int, what: str) -> str:
    """Return the text, or refuse it if it is too long. `what` names it in the message."""
    if len(text) > limit:
        raise InvalidInputError(f"{what} has {len(text):,} code points; the limit is {limit:,}")
    return text


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional package, so that a failure says which extra to install."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"{error}. This needs the extra hemory[{extra}]: in a clone of hemory, run "
            f'pip install ".[{extra}]"',
            name=error.name,
        ) from error
