"""The people of a vault in order, with how much each has said."""

from collections.abc import Sequence
from operator import itemgetter

from hemory._core.arguments import speaker_id_of
from hemory._core.localizer import SPOKEN_MS, from_ms
from hemory._core.results import Speaker
from hemory._storage.lines import AFTER_ALL, BEFORE_ALL, Selection, Tally
from hemory._storage.protocols import VaultReader
from hemory._storage.records import PersonRecord, VoiceRecord
from hemory._vault import Vault

_NEVER_MS = SPOKEN_MS.start - 1

Rank = tuple[int, int]  # minus the time of a person's last line, and their number


def get_speakers(vault: Vault) -> list[Speaker]:
    """Read every person in the vault.

    Args:
        vault: The vault to read.

    Returns:
        The people in the order of `list_speakers`: most recently heard first.

    Raises:
        VaultError: The storage failed.
    """
    with vault.read() as reader:
        people = [person for _, person in ranked_people(reader)]
        figures = tally_people(reader, people)
    return [
        Speaker(
            speaker_id=speaker_id_of(person.number),
            name=person.name,
            display_name=person.display_name,
            notes=person.notes,
            voices=voices,
            recordings=tally.recordings,
            lines=tally.lines,
            last_heard=from_ms(tally.last[0]) if tally.last else None,
        )
        for person, (voices, tally) in zip(people, figures, strict=True)
    ]


def ranked_people(reader: VaultReader) -> list[tuple[Rank, PersonRecord]]:
    """Sort everyone: the last heard first, those never heard last, and ties by creation."""
    people = reader.all(PersonRecord)
    last_ms = {person.number: _NEVER_MS for person in people}
    for heard in reader.heard_voices(BEFORE_ALL, AFTER_ALL) if people else ():
        if heard.person in last_ms:
            last_ms[heard.person] = max(last_ms[heard.person], heard.last_ms)
    ranked = (((-last_ms[person.number], person.number), person) for person in people)
    return sorted(ranked, key=itemgetter(0))


def tally_people(reader: VaultReader, people: Sequence[PersonRecord]) -> list[tuple[int, Tally]]:
    """For each person, count their voices and tally what those have said."""
    voices: dict[int | None, set[int]] = {person.number: set() for person in people}
    for voice in reader.find(VoiceRecord, "person", list(voices)):
        voices[voice.person].add(voice.number)
    each = [frozenset(voices[person.number]) for person in people]
    tallies = reader.tally_each([Selection(voices=own) for own in each])
    return list(zip(map(len, each), tallies, strict=True))
