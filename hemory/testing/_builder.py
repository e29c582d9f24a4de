"""`VaultBuilder`: a vault from a few lines of dialogue.

The builder's methods only collect a description. `fill` then stores it through the functions and
tools that a program would use, so a built vault obeys every rule of a real one.

A line is written `who: text`. Within a recording, each `who` gets a *label* such as `speaker_1`.
The `who` is also stored as that label's *voiceprint*, the key that identifies a speaker across
recordings. So the same `who` is one speaker, or *voice*, in every recording.
"""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, time, timedelta, tzinfo
from inspect import unwrap
from itertools import chain
from typing import Any, Self, TypeVar

from attrs import evolve

from hemory._backends.memory_vault import MemoryVault
from hemory._chats.chat_storage import Details, describe
from hemory._chats.providers import call_block, message, result_block
from hemory._core.arguments import NO_SPEAKER, Address, read_tags, read_title, speaker_id_of
from hemory._core.errors import InvalidInputError
from hemory._core.localizer import days_of, load_zone, read_iso, read_zone_name
from hemory._core.recording import Line, Recording
from hemory._core.text import quoted
from hemory._speakers.changes import SpeakerChange
from hemory._speakers.embeddings import likeness_record
from hemory._speakers.journal import apply_and_record, set_owner
from hemory._speakers.lookup import require_voice
from hemory._storage.records import PersonRecord
from hemory._tools import manage_speaker, speaker_decisions
from hemory._tools.save_summary import save_summary
from hemory._tools.writing import Request
from hemory._transcripts.loading import add_recording
from hemory._vault import Vault, set_timezone

V = TypeVar("V", bound=Vault)

_SECONDS_APART = 5  # between the starts of two lines, unless the second states its own time
_SECONDS_LONG = 4  # how long each line lasts
_USUAL_TIME = datetime(2026, 6, 1, tzinfo=UTC)  # fixed, so that every run builds the same vault
_ALIKE = 850, 500  # the cosine and the confidence that `alike` stores, both in thousandths
_CLOCK = r"(?P<time>(?:[01]\d|2[0-3])(?::[0-5]\d){1,2})"
_SAID = re.compile(rf"(?:{_CLOCK} )?(?P<who>[^:]+): (?P<text>.*)", re.DOTALL)  # 09:02 Ana: Hi.
_RELATIVE = re.compile(rf"(?P<days>.+?)(?: (?:at )?{_CLOCK})?")  # yesterday at 09:00


class VaultBuilder:
    """Describes who said what and when, and builds the same vault from that every time.

    For example: `VaultBuilder().recording("call", "2026-06-05 09:00", "Ana: Hello.").build()`.

    Args:
        timezone: The user's IANA zone, in which times without an offset are read. UTC if None.

    Raises:
        InvalidInputError: There is no zone of that name.
    """

    def __init__(self, timezone: str | None = None) -> None:
        self._timezone = read_zone_name(timezone)
        self._recordings: list[Recording] = []
        # For each person, the arguments that create them, and the `who` of each of their voices.
        self._people: list[tuple[dict[str, Any], tuple[str, ...]]] = []
        self._dismissed: list[str] = []
        self._without_voiceprint: list[str] = []
        self._alike: list[tuple[str, str]] = []
        self._owner: str | None = None
        self._summaries: list[tuple[str, str, int | None, int | None]] = []
        self._chats: dict[str, dict[str, Any]] = {}  # the arguments with which each is saved
        self._chat_details: dict[str, Details] = {}  # what only an import can give a chat

    def recording(
        self,
        id: str,
        started_at: str | datetime,
        *lines: str,
        timezone: str | None = None,
        title: str | None = None,
        tags: Iterable[str] = (),
        media: str | None = None,
    ) -> Self:
        """Add a recording.

        Args:
            id: The recording's id.
            started_at: When it began. Without an offset, this is a local time. It may be relative,
                as in `yesterday 09:00`, `3 days ago` or `last week` (that week's first day).
            *lines: Each is `who: text`, perhaps after a local time such as `09:02`. The same `who`
                is the same voice in every recording, and `-` is no speaker. A line without a time
                follows five seconds after the one before.
            timezone: The zone in which it was made, if that is not the user's.
            title: What to call it in a list.
            tags: Tags for filtering searches.
            media: The path or the URL of its sound.

        Returns:
            This builder, so that calls can be chained.

        Raises:
            InvalidInputError: A line, the time or the zone cannot be read.
        """
        zone = load_zone(read_zone_name(timezone) or self._timezone)
        start = _local(started_at, zone)
        labels: dict[str, str] = {}
        spoken: list[Line] = []
        for said in map(_split, lines):
            seconds = spoken[-1].start + _SECONDS_APART if spoken else 0
            if said["time"]:
                seconds = _seconds_until(said["time"], start)
            label = None
            if said["who"] != NO_SPEAKER:
                label = labels.setdefault(said["who"], f"speaker_{len(labels) + 1}")
            spoken.append(Line(seconds, seconds + _SECONDS_LONG, label, said["text"]))
        voiceprints = {label: who for who, label in labels.items()}
        self._recordings.append(
            Recording(id, start, timezone, spoken, voiceprints, None, title, tags, media)
        )
        return self

    def person(
        self, name: str, *voices: str, display_name: str | None = None, notes: str | None = None
    ) -> Self:
        """Add a known person. People get the ids `spk_1`, `spk_2` and so on, in this order.

        Args:
            name: Their name.
            *voices: Each `who` that is this person. By default it is the one that equals their
                name.
            display_name: A name to show instead.
            notes: Free text about them.

        Returns:
            This builder, so that calls can be chained.
        """
        self._people.append(({"name": name, "display_name": display_name, "notes": notes}, voices))
        return self

    def owner(self, name: str) -> Self:
        """Say who the user is, so that `me` and `I` mean them.

        Args:
            name: The name of a person. If none has it, `person(name)` adds one.

        Returns:
            This builder, so that calls can be chained.
        """
        self._owner = name
        return self

    def dismissed(self, *voices: str) -> Self:
        """Mark voices as dismissed.

        Args:
            *voices: Each is the `who` of some line.

        Returns:
            This builder, so that calls can be chained.
        """
        self._dismissed += voices
        return self

    def without_voiceprint(self, *voices: str) -> Self:
        """Leave speakers without a voiceprint, so that they cannot be named or dismissed.

        Args:
            *voices: Each is the `who` of some line.

        Returns:
            This builder, so that calls can be chained.
        """
        self._without_voiceprint += voices
        return self

    def alike(self, voice: str, other: str) -> Self:
        """Make two voices sound alike, so that `suggest_speakers` proposes that they are one.

        Args:
            voice: The `who` of some line.
            other: Another.

        Returns:
            This builder, so that calls can be chained.
        """
        self._alike.append((voice, other))
        return self

    def chat(
        self,
        id: str,
        *messages: str | Mapping[str, Any],
        started_at: str | datetime | None = None,
        title: str | None = None,
        project: str | None = None,
        agent: str | None = None,
        branch: str | None = None,
        files: Iterable[str] = (),
        tags: Iterable[str] = (),
    ) -> Self:
        """Add a conversation.

        Args:
            id: The conversation's id.
            *messages: Each is `role: text`, perhaps after a local time such as `09:02`, or a whole
                message as a mapping. One without a time has that of the one before.
            started_at: When it began, as for a recording. By default it is the start of 1 June 2026
                in UTC.
            title: What to call it in a list.
            project: The folder that it is about.
            agent: The program that it was held in, such as `codex`.
            branch: The Git branch that it was on.
            files: The paths that its tools wrote. They add two messages at its end: one with the
                calls, and one with their results.
            tags: Tags for filtering searches.

        Returns:
            This builder, so that calls can be chained.

        Raises:
            InvalidInputError: A string has no `role: ` at its start, or the time cannot be read.
        """
        zone = load_zone(self._timezone)
        start = _local(started_at or _USUAL_TIME.astimezone(zone), zone)
        whole, times, seconds = [], [], 0.0
        for each in messages:
            if isinstance(each, Mapping):
                whole.append(dict(each))
            else:
                said = _split(each)
                whole.append({"role": said["who"], "content": said["text"]})
                seconds = _seconds_until(said["time"], start) if said["time"] else seconds
            times.append(start.astimezone(UTC) + timedelta(seconds=seconds))
        if paths := [files] if isinstance(files, str) else list(files):
            calls = [call_block(f"write {path}", "write", {"path": path}) for path in paths]
            results = [result_block(call["id"], "Done.") for call in calls]
            whole += [message("assistant", calls), message("tool", results)]
            times += [start.astimezone(UTC) + timedelta(seconds=seconds)] * 2
        agent, branch = read_title(agent, "an agent"), read_title(branch, "a branch")
        self._chat_details[id] = Details(agent=agent, branch=branch)
        self._chats[id] = {"messages": whole, "title": title, "project": project, "times": times}
        self._chats[id]["tags"] = read_tags(tags)
        return self

    def summary(
        self, id: str, text: str, first: int | None = None, last: int | None = None
    ) -> Self:
        """Add a summary, as `save_summary` would.

        Args:
            id: The id of a recording or a chat.
            text: Its words.
            first: The number of its first line. Leave both out for the whole transcript.
            last: The number of its last line.

        Returns:
            This builder, so that calls can be chained.
        """
        self._summaries.append((id, text, first, last))
        return self

    def build(self) -> MemoryVault:
        """Build the vault.

        Returns:
            A new `MemoryVault`.

        Raises:
            HemoryError: The description cannot be stored. For instance, a voice that it names never
                speaks, or two people have one name.
        """
        return self.fill(MemoryVault())

    def fill(self, vault: V) -> V:
        """Put everything into a vault of any backend.

        Args:
            vault: The vault to fill.

        Returns:
            The same vault.

        Raises:
            HemoryError: The description cannot be stored. For instance, a voice that it names never
                speaks, or two people have one name.
        """
        # For each `who`, a recording and a label by which the tools can point at that voice.
        addresses = {
            str(who): (recording.id, label)
            for recording in self._recordings
            for label, who in recording.voiceprints.items()
        }
        named = [who for _, voices in self._people for who in voices]
        for who in (*named, *self._dismissed, *self._without_voiceprint, *chain(*self._alike)):
            if who not in addresses:
                raise InvalidInputError(
                    f"{quoted(who)} says nothing in any recording; the voices are {list(addresses)}"
                )
        if self._timezone:
            set_timezone(vault, self._timezone)
        for recording in self._recordings:
            voiceprints = {
                label: None if who in self._without_voiceprint else who
                for label, who in recording.voiceprints.items()
            }
            add_recording(vault, evolve(recording, voiceprints=voiceprints))
        people = list(self._people)
        if self._owner and all(fields["name"] != self._owner for fields, _ in people):
            people.append(({"name": self._owner}, ()))
        for fields, voices in people:
            create = manage_speaker.MANAGE_SPEAKER.request("create", **fields)
            (person,) = _apply(vault, create).planned(PersonRecord)
            speaker_id = speaker_id_of(person)
            # Without any voices, a person gets the `who` that equals their name, if one speaks.
            for who in voices or addresses.keys() & {fields["name"]}:
                label = speaker_decisions.LABEL_SPEAKER.request(
                    *addresses[who], speaker_id, confirm=True
                )
                _apply(vault, label)
        if self._owner:
            set_owner(vault, self._owner)
        for who in self._dismissed:
            _apply(vault, speaker_decisions.DISMISS_SPEAKER.request(*addresses[who]))
        for pair in self._alike:
            with vault.write() as writer:
                found = (require_voice(writer, Address(*addresses[who]))[1] for who in pair)
                older, newer = sorted(voice.number for voice in found)
                writer.put([likeness_record(older, newer, *_ALIKE)])
        for id, chat in self._chats.items():
            vault.conversations.save(id, **chat)
            with vault.write() as writer:
                describe(writer, id, self._chat_details[id])
        for id, text, first, last in self._summaries:
            where: dict[str, Any] = {"conversation_id" if id in self._chats else "recording_id": id}
            # Unwrapped, the tool raises on a refusal instead of returning the error as text.
            unwrap(save_summary)(vault, text, **where, first=first, last=last)
        return vault


def _apply(vault: Vault, request: Request) -> SpeakerChange:
    """Apply a speaker tool's request, and record it in the undo history with a fixed time."""
    with vault.write() as writer:
        change = SpeakerChange(writer)
        plan = request.plan(change)
        apply_and_record(writer, change, plan.summary or plan.done, _USUAL_TIME)
    return change


def _split(line: str) -> re.Match[str]:
    """Split `09:02 Ana: Hello.` into the groups `time`, which is optional, `who` and `text`."""
    said = _SAID.fullmatch(line)
    if said is None:
        raise InvalidInputError(
            f"expected 'who: text', or '-: text' for nobody; got {quoted(line)}"
        )
    return said


def _local(started_at: str | datetime, zone: tzinfo) -> datetime:
    """Read a start such as `2026-06-05 09:00` or `yesterday 09:00`, by default in `zone`."""
    start = read_iso(started_at) if isinstance(started_at, str) else started_at
    if start is None and (relative := _RELATIVE.fullmatch(str(started_at).strip())):
        days = days_of(relative["days"], datetime.now(zone).date())
        start = days and datetime.combine(days[0], time.fromisoformat(relative["time"] or "00:00"))
    if start is None:
        raise InvalidInputError(
            "expected a time like '2026-06-05 09:00' or 'yesterday 09:00'; got "
            f"{quoted(started_at)}"
        )
    return start if start.tzinfo else start.replace(tzinfo=zone)


def _seconds_until(clock: str, start: datetime) -> float:
    """Count the seconds until the clock next shows that time, which may be after midnight."""
    moment = datetime.combine(start.date(), time.fromisoformat(clock), start.tzinfo)
    if moment < start:
        moment += timedelta(days=1)
    return (moment.astimezone(UTC) - start.astimezone(UTC)).total_seconds()
