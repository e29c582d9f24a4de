"""Who may speak in a recording: its labels, and those that were announced and have no line yet.

A live recorder often knows who is in the room before anyone speaks. Such a name or voiceprint
waits here until its label has a line, so that no person or voice comes of someone who never does.
"""

import json
from collections.abc import Collection, Iterable, Mapping
from itertools import count, filterfalse
from typing import Any

from attrs import evolve

from hemory._chats.messages import storable_json
from hemory._speakers.lookup import labels_of
from hemory._storage.lookup import find_one
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.records import RecordingRecord, RosterRecord
from hemory._values.instants import from_ms
from hemory._values.names import read_name
from hemory._values.recording import Line, Recording, read_by_label, read_lines
from hemory._values.text import fold
from hemory._values.voiceprint import GivenVoiceprint, read_voiceprint


class Roster:
    def __init__(self, reader: VaultReader, stored: RecordingRecord) -> None:
        self._stored, self.labels = stored, labels_of(reader, stored.number)
        self._record = find_one(reader, RosterRecord, "number", stored.number)
        fields = json.loads(self._record.body) if self._record else {}
        waiting = self._recording([], fields.get("voiceprints"), fields.get("names"))
        self._waiting = _without(waiting, self.labels)

    def addition(
        self,
        lines: Iterable[Line],
        voiceprints: Mapping[str, GivenVoiceprint] | None,
        names: Mapping[str, str] | None,
        *,
        by_name: bool = False,
    ) -> Recording:
        """Check lines that are to be added, with labels in the places of their speakers' names."""
        lines, names = read_lines(lines), read_by_label(names, "names", read_name)
        voiceprints = read_by_label(voiceprints, "voiceprints", read_voiceprint)
        known = {
            **{k: each.name for k, each in self.labels.items()},
            **self._waiting.names,
            **names,
        }
        taken = {*known, *self._waiting.voiceprints, *voiceprints}
        by_folded = {fold(name): label for label, name in reversed(known.items()) if name}

        def label_of(speaker: str) -> str:
            if not by_name:
                return speaker if speaker in taken else by_folded.get(fold(speaker), speaker)
            if (folded := fold(name := read_name(speaker))) not in by_folded:
                label = next(filterfalse(taken.__contains__, map("speaker_{}".format, count(1))))
                by_folded[folded], names[label] = label, name
                taken.add(label)
            return by_folded[folded]

        labelled = [
            line if line.speaker is None else evolve(line, speaker=label_of(line.speaker))
            for line in lines
        ]
        if by_name:
            voiceprints = {label_of(name): given for name, given in voiceprints.items()}
        return self._recording(labelled, voiceprints, names)

    def completed(self, addition: Recording) -> Recording:
        """Add what has been waiting. What is given now counts for more."""
        if not self._record:
            return addition
        voiceprints = {**self._waiting.voiceprints, **addition.voiceprints}
        names = {k: name for k, name in self._waiting.names.items() if voiceprints.get(k, k)}
        return evolve(addition, voiceprints=voiceprints, names=names | dict(addition.names))

    def keep(self, writer: VaultWriter, addition: Recording, speaking: Collection[str]) -> None:
        """Store what is said of labels that do not speak yet."""
        fields = _without(self.completed(addition), speaking).to_dict()
        if fields["names"] or fields["voiceprints"]:
            body = storable_json({key: fields[key] for key in ("names", "voiceprints")})
            if (record := RosterRecord(self._stored.number, body)) != self._record:
                writer.put([record])
        elif self._record:
            writer.delete([self._record])

    def _recording(self, lines: Iterable[Line], voiceprints: Any, names: Any) -> Recording:
        stored = self._stored
        return Recording(
            stored.id, from_ms(stored.started_ms), stored.timezone, lines, voiceprints, names
        )


def _without(recording: Recording, labels: Collection[str]) -> Recording:
    voiceprints = {k: each for k, each in recording.voiceprints.items() if k not in labels}
    names = {k: each for k, each in recording.names.items() if k not in labels}
    return evolve(recording, lines=(), voiceprints=voiceprints, names=names)
