"""What may be an id, a label or a name, and how a label is pointed at."""

import os
import re
from collections.abc import Iterable, Mapping, Set

from attrs import frozen

from hemory._values.errors import InvalidInputError
from hemory._values.limits import MEDIA_LENGTH, NAME_LENGTH, TAG_COUNT, TITLE_LENGTH, within_length
from hemory._values.text import clean, encodable, fold, quoted

NO_SPEAKER = "-"
DISMISSED = "dismissed"
ME = "me"  # the user themself, wherever a person is named
WEARER = "wearer"  # the voice key of whoever wears the recorder

# Every tool, in the order in which a toolkit offers them. Chats are searched for calls of these.
TOOL_NAMES = """search_memory list_speakers list_unidentified_speakers list_speaker_lines
    label_speaker dismiss_speaker manage_speaker transcript_search find_passages list_transcripts
    read_transcript suggest_speakers undo_speaker_change save_summary""".split()
# The commands that print what a vault holds.
READING_COMMANDS = """find list show search chats speakers unidentified suggest lines changes
    summaries review export""".split()

_NOT_IN_ID = re.compile(r"[\s|\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_SPEAKER_ID = re.compile(r"spk_([1-9][0-9]{0,14})")


def read_key(value: object, what: str) -> str:
    """A short, non-empty string that is stored exactly as given."""
    if not isinstance(value, str) or not value:
        raise InvalidInputError(f"{what} must be a non-empty string; got {quoted(value)}")
    within_length(value, NAME_LENGTH, what)
    if "\0" in value or encodable(value) != value:
        raise InvalidInputError(f"{what} {quoted(value)} holds a NUL or a lone surrogate")
    return value


def read_id(value: object, what: str = "a recording id") -> str:
    text = read_key(value, what)
    if _NOT_IN_ID.search(text):
        raise InvalidInputError(
            f"{what} may hold no white space, control character or '|'; got {quoted(text)}"
        )
    return text


def as_id(text: str) -> str:
    """The text with `_` for whatever an id may not hold."""
    return _NOT_IN_ID.sub("_", text)


def read_label(value: object) -> str:
    label = read_id(value, "a speaker label")
    if ":" in label or label in (NO_SPEAKER, DISMISSED):
        raise InvalidInputError(
            f"a speaker label may hold no ':' and may not be '{NO_SPEAKER}' or '{DISMISSED}'; "
            f"got {quoted(label)}"
        )
    return label


def read_name(value: object, what: str = "a name") -> str:
    name = clean(value) if isinstance(value, str) else ""
    if not name:
        raise InvalidInputError(f"{what} must be text that is not blank; got {quoted(value)}")
    return within_length(name, NAME_LENGTH, what)


def read_conversation_id(value: object) -> str:
    text = read_key(value, "a conversation id")
    if text.splitlines() != [text]:
        raise InvalidInputError(f"a conversation id may hold no line break; got {quoted(text)}")
    return text


def speaker_id_of(person: int) -> str:
    return f"spk_{person}"


def person_number_of(speaker_id: str) -> int | None:
    match = _SPEAKER_ID.fullmatch(speaker_id)
    return int(match[1]) if match else None


def change_id_of(change: int) -> str:
    return f"chg_{change}"


@frozen
class Address:
    """A label and its recording. Together they point at one voice."""

    recording_id: str
    label: str

    def __str__(self) -> str:
        return f"{self.label} in recording {self.recording_id}"


def split_speaker_column(column: str) -> tuple[str | None, str, bool]:
    """Split `Mei:speaker_2` or `speaker_3:dismissed` into its name, label and dismissal."""
    rest = column.removesuffix(f":{DISMISSED}")
    name, _, label = rest.rpartition(":")
    return name or None, label, rest != column


def read_title(value: object, what: str = "a title") -> str | None:
    """Clean a title or a project folder. A blank one is None."""
    if not isinstance(value, str | None):
        raise InvalidInputError(f"{what} must be a string or None; got {quoted(value)}")
    return within_length(clean(value or ""), TITLE_LENGTH, what) or None


def read_tags(value: object, what: str = "tags") -> tuple[str, ...]:
    """Clean some tags, and drop those that repeat an earlier one. A string is one tag."""
    given = () if value is None else [value] if isinstance(value, str) else value
    if not isinstance(given, Iterable) or isinstance(given, bytes | Mapping):
        raise InvalidInputError(f"{what} must be a list of strings; got {quoted(value)}")
    tags: dict[str, str] = {}
    for tag in (read_name(each, "a tag") for each in given):
        tags.setdefault(fold(tag), tag)
        if len(tags) > TAG_COUNT:
            raise InvalidInputError(f"there are too many tags; the limit is {TAG_COUNT}")
    return tuple(sorted(tags.values()) if isinstance(given, Set) else tags.values())


def read_media(value: object) -> str | None:
    """Read the path or the URL of a recording's sound. It is kept as it is, and never opened."""
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str | None) or (text and ("\0" in text or encodable(text) != text)):
        raise InvalidInputError(f"media must be a path or a URL; got {quoted(value)}")
    return within_length((text or "").strip(), MEDIA_LENGTH, "media") or None
