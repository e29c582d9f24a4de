"""The arguments that narrow `find_passages` and `list_transcripts`: time, people, tag and so on.

`Filters` holds them in resolved form: a period is two instants, and a name is a person's number.
Both tools' paging cursors inherit its fields, so a later page applies the same filters even if
midnight has passed or someone was renamed. A cursor can hold only numbers and text, which is why
lists are kept as joined strings.

Some filters imply a kind of transcript: a named speaker exists only in recordings, and a project or
a role only in chats. The speaker `me` matches in both: in recordings the user's own *voices*
(a voice identifies one speaker across recordings), and in chats the role `user`.
"""

import os
from collections.abc import Mapping
from typing import Any, Self

from attrs import asdict, fields, frozen

from hemory._core import arguments
from hemory._core.arguments import ME, is_whole_path, lies_in
from hemory._core.errors import TITLE_LENGTH, InvalidInputError, within_length
from hemory._core.localizer import Window, is_relative
from hemory._core.text import clean, fold, quoted
from hemory._speakers.lookup import chosen_owner, no_owner, own_voices, person_meant
from hemory._storage.protocols import VaultReader
from hemory._storage.records import VoiceRecord
from hemory._tools.cursors import continued_window, same_query
from hemory._tools.declaration import WINDOW, Argument
from hemory._tools.formatters import localizer
from hemory._transcripts.filtering import TranscriptFilter, named_transcript

ROLES = Argument("roles", "array", "user, assistant, tool or a tool's name.", metavar="ROLE")
FILTERS = [
    Argument(
        "when",
        "string",
        "2026-11, last week, <day>..<day>",
        metavar="PERIOD",
    ),
    *WINDOW,
    Argument("speaker", "string", "A name, or me.", metavar="WHO"),
    Argument("present", "array", "All took part.", metavar="WHO"),
    Argument("tag", "string", "Only this.", help="Only this tag."),
    Argument("project", "string", "In a chat's folder."),
    Argument("agent", "string", "Such as codex."),
    Argument("file", "string", "Chats that wrote it.", metavar="PATH"),
    Argument("source", "string", "Only this.", help="Only one kind.", choices=["speech", "chats"]),
    ROLES,
]

NO_OWNER = "no speaker is known to be the user, so 'me' finds only chats"

_THE_USER = 0  # stands for `me` in place of a person's number, which is never 0


@frozen(kw_only=True, slots=False)
class Filters:
    """The filters of one query. A field that is None filters nothing."""

    start_ms: int | None = None
    end_ms: int | None = None
    transcript: int | None = None  # the number of the one recording or chat
    speaker: int | None = None  # the number of the person whose words count
    present: str | None = None  # people's numbers, with spaces between
    tag: str | None = None  # this and the next three are case-folded
    title: str | None = None
    project: str | None = None
    roles: str | None = None  # with line breaks between
    source: str | None = None
    agent: str | None = None  # case-folded
    file: str | None = None

    @classmethod
    def given(cls, reader: VaultReader, given: Mapping[str, object], cursor: Any = None) -> Self:
        """Read a tool's arguments. If there is a cursor, they may only repeat its filters."""
        window, who = _window(reader, given), arguments.identifier(given.get("speaker"), "speaker")
        named = named_transcript(reader, given.get("recording_id"), given.get("conversation_id"))
        source = arguments.text(given.get("source"), "source")
        if source not in (None, "speech", "chats"):
            raise InvalidInputError(f"source must be speech or chats; got {quoted(source)}")
        present = {
            _person(reader, each) for each in arguments.strings(given.get("present"), "present")
        }
        filters = cls(
            start_ms=window.start_ms,
            end_ms=window.end_ms,
            transcript=named.number if named else None,
            speaker=_person(reader, who) if who else None,
            present=" ".join(map(str, sorted(present))) or None,
            roles=read_roles(given.get("roles")),
            source=source,
            file=_cleaned(given.get("file"), "file") or None,
            **{
                name: _folded(given.get(name), name)
                for name in ("tag", "title", "project", "agent")
            },
        )
        if cursor:
            return filters._continued(cursor, is_relative(str(given.get("when") or "").strip()))
        if not (filters.has_speech or filters.has_chats):
            raise InvalidInputError(
                "speaker and present go with speech, and project, agent, file and roles with "
                "chats; give one kind"
            )
        if filters.lacks_the_user(reader) and not (filters.has_chats and _has_a_chat(reader)):
            raise no_owner()
        return filters

    @property
    def filters_anything(self) -> bool:
        return any(getattr(self, each.name) is not None for each in fields(Filters))

    @property
    def window(self) -> Window:
        return Window(self.start_ms, self.end_ms)

    @property
    def has_speech(self) -> bool:
        """Whether any recording can pass the filters."""
        return self.source != "chats" and not (
            self.project or self.roles or self.agent or self.file
        )

    @property
    def has_chats(self) -> bool:
        """Whether any chat can pass the filters."""
        names_others = any(person != _THE_USER for person in self._people)
        return self.source != "speech" and not names_others and self._roles_agree

    @property
    def parts(self) -> frozenset[str]:
        """The roles whose text in chats is searched. It is empty if all are."""
        return frozenset(["user"]) if self.speaker == _THE_USER else roles_in(self.roles)

    def voices(self, reader: VaultReader) -> frozenset[int] | None:
        """Give the voices whose lines count, or None if all do."""
        return None if self.speaker is None else _voices(reader, self.speaker)

    def lacks_the_user(self, reader: VaultReader) -> bool:
        """Whether `me` is asked for in speech, though nobody is known to be the user."""
        is_asked = self.has_speech and _THE_USER in self._people
        return is_asked and not (own_voices(reader) or chosen_owner(reader))

    def choice(self, reader: VaultReader) -> TranscriptFilter:
        """Return the filter that decides which whole transcripts pass."""
        return TranscriptFilter(
            has_speech=self.has_speech,
            has_chats=self.has_chats,
            window=self.window,
            number=self.transcript,
            heard=tuple(_voices(reader, each) for each in self._people),
            title=self.title,
            tags=frozenset([self.tag]) if self.tag else None,
            project=self.project,
            is_project=_is_project,
            agent=self.agent,
            file=self.file,
        )

    @property
    def _people(self) -> list[int]:
        """The people who must all speak in a transcript."""
        # Reversed to put the user last: being in most recordings, the user rules out the fewest.
        present = [int(number) for number in reversed((self.present or "").split())]
        return present if self.speaker is None else [self.speaker, *present]

    @property
    def _roles_agree(self) -> bool:
        """False if `speaker` is given with `roles` that leave the user out."""
        return self.speaker is None or self.roles is None or "user" in roles_in(self.roles)

    def _continued(self, cursor: Any, is_window_moving: bool) -> Self:
        """Return the cursor's filters, and raise if a filter in `self` contradicts them."""
        carried = type(self)(**{name: getattr(cursor, name) for name in asdict(self)})
        # A relative period such as `yesterday` may shift between pages, so it is not compared.
        if not is_window_moving:
            continued_window(self.window, carried.window)
        for name, given in asdict(self).items():
            is_omitted = given is None or name.endswith("_ms")
            same_query(name, given, getattr(carried, name), omitted=is_omitted)
        return carried


def read_roles(value: object) -> str | None:
    """Read the argument `roles` into one string, which a cursor can carry."""
    return "\n".join(sorted(set(map(fold, arguments.strings(value, "roles"))))) or None


def roles_in(carried: str | None) -> frozenset[str]:
    """Split a string that `read_roles` made."""
    return frozenset(carried.split("\n") if carried else ())


def _window(reader: VaultReader, given: Mapping[str, object]) -> Window:
    """Read the window from `when`, or else from the bounds or `local_day`."""
    start, end, day = (given.get(name) for name in ("started_at", "ended_at", "local_day"))
    if arguments.is_omitted(given.get("when")):
        return arguments.window(start, end, day, localizer(reader))
    if not all(map(arguments.is_omitted, (start, end, day))):
        raise InvalidInputError("when does not go with started_at, ended_at or local_day")
    return arguments.period(given["when"], localizer(reader))


def _folded(value: object, name: str) -> str | None:
    return fold(_cleaned(value, name)) or None


def _cleaned(value: object, name: str) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else arguments.text(value, name)
    return within_length(clean(text or ""), TITLE_LENGTH, name)


def _person(reader: VaultReader, who: str) -> int:
    """Resolve a name or id to a person's number, or `me` to `_THE_USER`.

    If the user has no known voice and someone is really called `Me`, return that person's number.
    """
    if fold(who) == ME and (own_voices(reader) or not reader.people_named([ME])):
        return _THE_USER
    return person_meant(reader, who).number


def _voices(reader: VaultReader, person: int) -> frozenset[int]:
    if person == _THE_USER:
        return own_voices(reader)
    return frozenset(each.number for each in reader.find(VoiceRecord, "person", [person]))


def _has_a_chat(reader: VaultReader) -> bool:
    return any(TranscriptFilter(has_speech=False).newest(reader, at_a_time=20))


def _is_project(project: str | None, asked: str) -> bool:
    """Match a whole path as a folder with its subfolders, and anything else as a substring."""
    folded = fold(project or "")
    return lies_in(folded, asked) if is_whole_path(asked) else asked in folded
