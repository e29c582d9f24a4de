"""Checking what callers pass: ids, names, the arguments of tools, and project folders.

Each reader returns the value in its normal form, or raises `InvalidInputError` with a reason that
says how to mend the call. Its `what` or `name` is how that reason refers to the value.

The `read_…` functions are for values from a program, and are strict about types. The readers named
after a type, such as `text` and `boolean`, are for the arguments of tools. Models are loose about
types: they send "5" for 5, "true" for true, and null or "" for an argument that they mean to leave
out. Those readers accept all of that, and return what was meant.
"""

import json
import os
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping, Set
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import TypeVar

from attrs import frozen

from hemory._core.errors import (
    KEYWORD_COUNT,
    KEYWORDS_LENGTH,
    MEDIA_LENGTH,
    NAME_LENGTH,
    TAG_COUNT,
    TITLE_LENGTH,
    InvalidInputError,
    within_length,
)
from hemory._core.localizer import FORMS, Localizer, Window, days_of, read_instant, to_ms
from hemory._core.text import clean, encodable, fold, lazy_pattern, quoted

# Ids, labels and names. A label, such as `speaker_2`, stands for a speaker within one recording.
# A voice links one speaker's labels across recordings.

NO_SPEAKER = "-"  # the speaker column of a line that has no label
DISMISSED = "dismissed"  # ends a printed line's speaker column if its voice is dismissed
ME = "me"  # the user themself, wherever a person is named
WEARER = "wearer"  # the `voiceprints` value that marks a label as whoever wears the recorder

# Every tool, in the order in which a toolkit offers them. `own_answers.py` uses these names to
# recognise hemory's output in stored chats.
TOOL_NAMES = """search_memory list_speakers list_unidentified_speakers list_speaker_lines
    label_speaker dismiss_speaker manage_speaker transcript_search find_passages list_transcripts
    read_transcript check_claims suggest_speakers undo_speaker_change save_summary""".split()
# The CLI commands that print what a vault holds. `own_answers.py` recognises their output too.
READING_COMMANDS = """find list show search chats speakers unidentified suggest lines changes
    summaries review export verify hook""".split()

# Tools print ids as they are, in rows whose columns are separated by `|`.
_NOT_IN_ID = lazy_pattern(r"[\s|\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_SPEAKER_ID = lazy_pattern(r"spk_([1-9][0-9]{0,14})")


def read_key(value: object, what: str) -> str:
    """Check for a short, non-empty string that every backend can store exactly as it is."""
    if not isinstance(value, str) or not value:
        raise InvalidInputError(f"{what} must be a non-empty string; got {quoted(value)}")
    within_length(value, NAME_LENGTH, what)
    if "\0" in value or encodable(value) != value:
        raise InvalidInputError(f"{what} {quoted(value)} holds a NUL or a lone surrogate")
    return value


def read_id(value: object, what: str = "a recording id") -> str:
    """Check for an id that can be printed in a column: no white space, control character or `|`."""
    text = read_key(value, what)
    if _NOT_IN_ID.search(text):
        raise InvalidInputError(
            f"{what} may hold no white space, control character or '|'; got {quoted(text)}"
        )
    return text


def as_id(text: str) -> str:
    """Replace each character that an id may not hold with `_`."""
    return _NOT_IN_ID.sub("_", text)


def read_label(value: object) -> str:
    """Check for an id that cannot be mistaken for another part of a speaker column."""
    label = read_id(value, "a speaker label")
    if ":" in label or label in (NO_SPEAKER, DISMISSED):
        raise InvalidInputError(
            f"a speaker label may hold no ':' and may not be '{NO_SPEAKER}' or '{DISMISSED}'; "
            f"got {quoted(label)}"
        )
    return label


def read_name(value: object, what: str = "a name") -> str:
    """Clean a name or a tag, and refuse one that is blank or too long."""
    name = clean(value) if isinstance(value, str) else ""
    if not name:
        raise InvalidInputError(f"{what} must be text that is not blank; got {quoted(value)}")
    return within_length(name, NAME_LENGTH, what)


def read_conversation_id(value: object) -> str:
    """Check for an id without line breaks. Unlike a recording's, it may hold spaces and `|`."""
    text = read_key(value, "a conversation id")
    if text.splitlines() != [text]:
        raise InvalidInputError(f"a conversation id may hold no line break; got {quoted(text)}")
    return text


def speaker_id_of(person: int) -> str:
    return f"spk_{person}"


def person_number_of(speaker_id: str) -> int | None:
    """Return 7 for `spk_7`, and None for text that is not a speaker id."""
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
    """Split the speaker column of a printed line into its name, label and whether it is dismissed.

    `Mei:speaker_2` gives `("Mei", "speaker_2", False)`, and `speaker_3:dismissed` gives
    `(None, "speaker_3", True)`.
    """
    rest = column.removesuffix(f":{DISMISSED}")
    name, _, label = rest.rpartition(":")
    return name or None, label, rest != column


def read_title(value: object, what: str = "a title") -> str | None:
    """Clean a title or a project folder. A blank one is None."""
    if not isinstance(value, str | None):
        raise InvalidInputError(f"{what} must be a string or None; got {quoted(value)}")
    return within_length(clean(value or ""), TITLE_LENGTH, what) or None


def read_tags(value: object, what: str = "tags") -> tuple[str, ...]:
    """Clean tags, and drop those that repeat an earlier one in any case. A string is one tag.

    Their order is kept. A set has none, so its tags are sorted.
    """
    if value is None:
        return ()
    if isinstance(value, str):
        value = [value]
    if not isinstance(value, Iterable) or isinstance(value, bytes | Mapping):
        raise InvalidInputError(f"{what} must be a list of strings; got {quoted(value)}")
    tags: dict[str, str] = {}
    for each in value:
        tag = read_name(each, "a tag")
        tags.setdefault(fold(tag), tag)
        if len(tags) > TAG_COUNT:
            raise InvalidInputError(f"there are too many tags; the limit is {TAG_COUNT}")
    return tuple(sorted(tags.values()) if isinstance(value, Set) else tags.values())


def read_media(value: object) -> str | None:
    """Read the path or the URL of a recording's sound. It is kept as it is, and never opened."""
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str | None) or (text and ("\0" in text or encodable(text) != text)):
        raise InvalidInputError(f"media must be a path or a URL; got {quoted(value)}")
    return within_length((text or "").strip(), MEDIA_LENGTH, "media") or None


# The arguments of tools.

T = TypeVar("T")

# The bound on digits keeps `int` below its own limit, past which it raises.
_WHOLE_NUMBER = lazy_pattern(r"([+-]?[0-9]{1,400})(\.0*)?")
_DATE = lazy_pattern(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_DAYS_AGO = {"today": 0, "yesterday": 1}


def is_omitted(value: object) -> bool:
    """Tell whether a model meant to leave an argument out: it sent null, or only white space."""
    return value is None or (isinstance(value, str) and not value.strip())


def required(value: T | None, name: str) -> T:
    if value is None:
        raise InvalidInputError(f"{name} is required")
    return value


def text(value: object, name: str) -> str | None:
    if is_omitted(value):
        return None
    if not isinstance(value, str):
        raise InvalidInputError(f"{name} must be a string; got {quoted(value)}")
    return value.strip()


def identifier(value: object, name: str) -> str | None:
    """Read an id to look up. Its characters are not checked: a malformed id just finds nothing."""
    given = text(value, name)
    return given and encodable(within_length(given, NAME_LENGTH, name))


def address(recording_id: object, speaker_label: object) -> Address:
    """Read a recording's id and a label. The label may be a whole column, like `Mei:speaker_2`."""
    recording = required(identifier(recording_id, "recording_id"), "recording_id")
    column = required(text(speaker_label, "speaker_label"), "speaker_label")
    label = identifier(split_speaker_column(column)[1], "speaker_label")
    return Address(recording, required(label, "the label after the last ':' of speaker_label"))


def person_name(value: object, name: str) -> str | None:
    return None if is_omitted(value) else read_name(value, name)


def boolean(value: object, name: str, default: bool = False) -> bool:
    if is_omitted(value):
        return default
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and value.strip().lower() in ("true", "false"):
        return value.strip().lower() == "true"
    raise InvalidInputError(f"{name} must be true or false; got {quoted(value)}")


def whole_number(value: object) -> int | None:
    """Read an integer in any spelling: 5, 5.0 or "5". Return None for anything else, even True."""
    if isinstance(value, str) and (match := _WHOLE_NUMBER.fullmatch(value.strip())):
        return int(match[1])
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, int) and not isinstance(value, bool) else None


def positive(value: object, name: str) -> int:
    number = whole_number(value)
    if number is None or number < 1:
        raise InvalidInputError(f"{name} must be an integer of 1 or more; got {quoted(value)}")
    return number


def limit(value: object, *, default: int, most: int) -> int:
    """Read the size of a page. One above `most` is lowered to it, not refused."""
    return default if is_omitted(value) else min(positive(value, "limit"), most)


def keywords(value: object) -> tuple[str, ...]:
    """Read a list of keywords. Models send `*` for "everything", which is the same as none."""
    found = strings(value, "keywords")
    return () if set(found) == {"*"} else found


def items(value: object, name: str) -> Collection[object]:
    """Read a list of texts, whose items are not yet checked.

    In place of the list, a model may send its JSON as a string, or just its only item.
    """
    if value is None:
        return ()
    if isinstance(value, str):
        value = _json_list(value)
    if not isinstance(value, Collection) or isinstance(value, bytes | dict):
        raise InvalidInputError(f"{name} must be a list of strings; got {quoted(value)}")
    return value


def strings(value: object, name: str) -> tuple[str, ...]:
    """Read a list of short texts, cleaned and without the blank ones."""
    found: list[str] = []
    for item in items(value, name):
        if cleaned := clean(text(item, f"each of {name}") or ""):
            found.append(cleaned)
        if len(found) > KEYWORD_COUNT:
            raise InvalidInputError(f"there are too many {name}; the limit is {KEYWORD_COUNT}")
    within_length("".join(found), KEYWORDS_LENGTH, f"the text of all {name} together")
    return tuple(found)


def _json_list(value: str) -> list[object]:
    """Decode a JSON array of strings. Any other text, such as `[door]` or `[1]`, is one item."""
    try:
        items = json.loads(value)
    except (ValueError, RecursionError):
        return [value]
    is_list = isinstance(items, list) and all(isinstance(item, str | None) for item in items)
    return items if is_list else [value]


def window(started_at: object, ended_at: object, local_day: object, clock: Localizer) -> Window:
    """Read the time arguments of a tool. `local_day` counts only if both bounds are left out."""
    start = None if is_omitted(started_at) else read_instant(started_at, "started_at")
    end = None if is_omitted(ended_at) else read_instant(ended_at, "ended_at")
    if start is None and end is None and not is_omitted(local_day):
        return _day_window(local_day, clock)
    # Subtract the epoch first. Datetimes in one zone compare by the wall clock, which is wrong in
    # the hour that repeats when the clocks go back.
    epoch = datetime.fromtimestamp(0, UTC)
    if start and end and start - epoch >= end - epoch:
        raise InvalidInputError("started_at must be before ended_at; the end is not included")
    # Lines' times are whole milliseconds, so rounding either bound up selects the same lines.
    return Window(*(to_ms(bound, round_up=True) if bound else None for bound in (start, end)))


def period(when: object, clock: Localizer) -> Window:
    """Read a period of whole days in the user's zone, such as `2026-11` or `last week`."""
    given = clean(str(when))[:NAME_LENGTH] if isinstance(when, str | date | int) else ""
    with suppress(OverflowError):
        if days := days_of(given, clock.today()):
            return Window(*clock.bounds(*days))
    raise InvalidInputError(f"when must be like {FORMS}; got {quoted(when)}")


def _day_window(value: object, clock: Localizer) -> Window:
    given = str(value).strip().lower() if isinstance(value, str | date) else ""
    with suppress(ValueError, OverflowError):
        if given in _DAYS_AGO:
            day = clock.today() - timedelta(days=_DAYS_AGO[given])
            return Window(*clock.bounds(day, day))
        if _DATE.fullmatch(given):
            day = date.fromisoformat(given)
            return Window(*clock.bounds(day, day))
    raise InvalidInputError(
        f"local_day must be a date as YYYY-MM-DD, 'today' or 'yesterday'; got {quoted(value)}"
    )


def require_no_blanks(conditions: Mapping[str, object]) -> None:
    """Refuse a blank condition of a change. Taken for an omission, it would widen the change."""
    for name, value in conditions.items():
        if isinstance(value, str) and not clean(value):
            raise InvalidInputError(f"{name} is blank; leave it out, or give it a value")


def require_known(given: Iterable[str], known: Collection[str], taker: str) -> None:
    """Refuse the first argument name that is not `known`. `taker` names the tool or function."""
    for name in given:
        if name not in known:
            raise InvalidInputError(
                f"{taker} has no argument {quoted(name)}; it takes {', '.join(known)}"
            )


# Project folders. A path may have been written on any system, so these only compare text.

_ON_WINDOWS = lazy_pattern(r"[A-Za-z]:[/\\]|\\\\")  # `C:\…`, `C:/…` or `\\server\…`
_ON_MACOS = lazy_pattern(r"/(?:Users|Volumes)/")
_FOR_A_SHELL = lazy_pattern(r"^[~$%]|\*")  # a home, a variable or a wildcard that was not expanded


def read_folder(value: object, what: str = "project") -> str:
    """Read a folder by which to select chats, and expand a leading `~`.

    `.`, `$HOME/shop` and `/src/*` are refused. They would match no project, and so a call that is
    meant to hide, skip or erase some chats would silently do nothing.
    """
    folder = read_title(os.fspath(value) if isinstance(value, os.PathLike) else value, what)
    if folder is None:
        raise InvalidInputError(f"{what} is blank; leave it out, or give it a value")
    folder = os.path.expanduser(folder)
    if is_relative_to_here(folder) or _FOR_A_SHELL.search(folder):
        raise InvalidInputError(f"{what} {quoted(folder)} names no folder; give its whole path")
    return folder


def is_relative_to_here(folder: str) -> bool:
    """Tell whether a path is like `.` or `../shop`, which depend on the current folder."""
    return not is_whole_path(folder) and not {".", ".."}.isdisjoint(re.split(r"[/\\]", folder))


def is_whole_path(folder: str) -> bool:
    """Tell whether a path is absolute, on POSIX or on Windows."""
    return folder.startswith("/") or bool(_ON_WINDOWS.match(folder))


def lies_in(project: str | None, folder: str) -> bool:
    """Tell whether a project is that folder, or is under it."""
    return bool(project) and normalised(project or "").startswith(normalised(folder))


def is_meant_by(project: str | None, folder: str) -> bool:
    """Tell whether a folder that a user passed selects this project.

    An absolute path selects itself and all under it. A relative one may match anywhere, but only
    whole components: `shop` selects `/src/shop/api`, and not `/src/workshop`. Case is ignored
    where the file system ignores it, since a user may then type the folder in any case.
    """
    if project and (_ON_WINDOWS.match(project) or _ON_MACOS.match(project)):
        project, folder = fold(project), fold(folder).replace("\\", "/")
    if is_whole_path(folder) or not project:
        return lies_in(project, folder)
    return f"/{normalised(folder)}" in f"/{normalised(project)}"


def path_ends_in(path: str, ending: str, project: str | None) -> bool:
    """Tell whether a file's path ends in these whole parts: `src/app.py` does not in `pp.py`.

    A relative path lies in `project`, if that is known. Either slash separates parts, and case is
    ignored in Windows paths. An absolute ending has to be the whole path.
    """
    if project and not is_whole_path(path):
        path = f"{project}/{path}"
    if _ON_WINDOWS.match(path) or "\\" in path:
        path, ending = fold(path), fold(ending)
    path, ending = (posixpath.normpath(each.replace("\\", "/")) for each in (path, ending))
    return path == ending or path.endswith(f"/{ending}")


@lru_cache(maxsize=1_000)
def normalised(folder: str) -> str:
    """Put a path into the form in which paths are compared: `/src/./shop` gives `/src/shop/`.

    The final slash makes a prefix match stop at a component. Windows paths are also case-folded,
    and get forward slashes.
    """
    folder = fold(folder).replace("\\", "/") if _ON_WINDOWS.match(folder) else folder
    return posixpath.normpath(folder).rstrip("/") + "/"
