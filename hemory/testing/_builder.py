"""`VaultBuilder`: a vault from a few lines of dialogue."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Any, Self, TypeVar

from attrs import evolve

from hemory._backends.memory import MemoryVault
from hemory._loading.corrections import set_timezone
from hemory._loading.recordings import add_recording
from hemory._storage.protocols import Vault
from hemory._tools import dismiss_speaker, label_speaker, manage_speaker
from hemory._tools.changes import carry_out
from hemory._values.errors import InvalidInputError
from hemory._values.instants import read_iso
from hemory._values.names import NO_SPEAKER
from hemory._values.recording import Line, Recording
from hemory._values.text import quoted
from hemory._values.zones import load_zone, read_zone_name
from hemory.parse import manage_speaker as parse_outcome

V = TypeVar("V", bound=Vault)

_SECONDS_APART, _SECONDS_LONG = 5, 4
_SAID = re.compile(
    r"(?:(?P<time>(?:[01]\d|2[0-3])(?::[0-5]\d){1,2}) )?(?P<who>[^:]+): (?P<text>.*)", re.DOTALL
)


class VaultBuilder:
    """Says who said what and when, and builds the same vault from it every time."""

    def __init__(self, timezone: str | None = None) -> None:
        self._timezone = read_zone_name(timezone)
        self._recordings: list[Recording] = []
        self._people: list[tuple[dict[str, Any], tuple[str, ...]]] = []
        self._dismissed: list[str] = []
        self._without_voiceprint: list[str] = []
        self._chats: dict[str, list[Any]] = {}

    def recording(
        self, id: str, started_at: str | datetime, *lines: str, timezone: str | None = None
    ) -> Self:
        """Add a recording whose lines read `who: text`, or `HH:MM[:SS] who: text`.

        The same `who` is the same voice in every recording, and `-` is no speaker. Lines without
        a time follow five seconds apart. Times are local unless `started_at` has an offset.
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
        self._recordings.append(Recording(id, start, timezone, spoken, voiceprints))
        return self

    def person(
        self, name: str, *voices: str, display_name: str | None = None, notes: str | None = None
    ) -> Self:
        """Add a known person. Their voices are those given, else any `who` that is their name."""
        self._people.append(({"name": name, "display_name": display_name, "notes": notes}, voices))
        return self

    def dismissed(self, *voices: str) -> Self:
        self._dismissed += voices
        return self

    def without_voiceprint(self, *voices: str) -> Self:
        self._without_voiceprint += voices
        return self

    def chat(self, id: str, *messages: str | Mapping[str, Any]) -> Self:
        """Add a conversation whose messages read `role: text`, or are whole messages."""
        self._chats[id] = [
            dict(each) if isinstance(each, Mapping) else _message(each) for each in messages
        ]
        return self

    def build(self) -> MemoryVault:
        return self.fill(MemoryVault())

    def fill(self, vault: V) -> V:
        """Put everything into a vault of any backend, and return it."""
        addresses = {
            str(who): (recording.id, label)
            for recording in self._recordings
            for label, who in recording.voiceprints.items()
        }
        named = [who for _, voices in self._people for who in voices]
        for who in (*named, *self._dismissed, *self._without_voiceprint):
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
        for fields, voices in self._people:
            created = carry_out(vault, manage_speaker.request("create", **fields))
            speaker_id = parse_outcome(created).speaker_ids[-1]
            for who in voices or addresses.keys() & {fields["name"]}:
                carry_out(vault, label_speaker.request(*addresses[who], speaker_id, confirm=True))
        for who in self._dismissed:
            carry_out(vault, dismiss_speaker.request(*addresses[who]))
        for id, messages in self._chats.items():
            vault.conversations.save(id, messages)
        return vault


def _split(line: str) -> re.Match[str]:
    said = _SAID.fullmatch(line)
    if said is None:
        raise InvalidInputError(
            f"expected 'who: text', or '-: text' for nobody; got {quoted(line)}"
        )
    return said


def _message(line: str) -> dict[str, str]:
    said = _split(line)
    return {"role": said["who"], "content": said["text"]}


def _local(started_at: str | datetime, zone: tzinfo) -> datetime:
    start = read_iso(started_at) if isinstance(started_at, str) else started_at
    if start is None:
        raise InvalidInputError(
            f"expected a time like '2026-06-05 09:00'; got {quoted(started_at)}"
        )
    return start if start.tzinfo else start.replace(tzinfo=zone)


def _seconds_until(clock: str, start: datetime) -> float:
    """Until the clock next shows that time, which may be after midnight."""
    moment = datetime.combine(start.date(), time.fromisoformat(clock), start.tzinfo)
    if moment < start:
        moment += timedelta(days=1)
    return (moment.astimezone(UTC) - start.astimezone(UTC)).total_seconds()
