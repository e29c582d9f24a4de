"""`list_speakers`: the people, last heard first."""

from collections.abc import Iterator, Sequence

from hemory._storage.protocols import Vault, VaultReader
from hemory._storage.speakers import voices_of
from hemory._tools import arguments
from hemory._tools.pages import PAGE_CHARS, last_heard, localizer
from hemory._tools.refusals import refusals_as_text
from hemory._values import output
from hemory._values.cursor import Cursor
from hemory._values.instants import SPOKEN_MS
from hemory._values.lines import AFTER_ALL, BEFORE_ALL, Selection, Tally
from hemory._values.records import PersonRecord

DEFAULT_LIMIT, MAX_LIMIT = 50, 100

_NEVER_MS = SPOKEN_MS.start - 1

Rank = tuple[int, int]


@refusals_as_text
def list_speakers(vault: Vault, *, limit: int | None = None, after: str | None = None) -> str:
    """List the people who are known to the vault, most recently heard first."""
    most = arguments.limit(limit, default=DEFAULT_LIMIT, most=MAX_LIMIT)
    token = arguments.text(after, "after")
    position = tuple(Cursor.list_speakers.decode(token, (int, int))) if token else None
    with vault.read() as reader:
        ranked = ranked_people(reader)
        remaining = [each for each in ranked if position is None or each[0] > position]
        rows = list(_rows(reader, [person for _, person in remaining[:most]]))
    more = len(rows) < len(remaining)
    cursor = Cursor.list_speakers.encode(*remaining[len(rows) - 1][0]) if more else None
    return "\n".join([output.header(cursor, total=len(ranked)), *rows])


def ranked_people(reader: VaultReader) -> list[tuple[Rank, PersonRecord]]:
    people = reader.all(PersonRecord)
    last_ms = {person.number: _NEVER_MS for person in people}
    for heard in reader.heard_voices(BEFORE_ALL, AFTER_ALL) if people else ():
        if heard.person in last_ms:
            last_ms[heard.person] = max(last_ms[heard.person], heard.last_ms)
    return sorted(((-last_ms[person.number], person.number), person) for person in people)


def tally_person(reader: VaultReader, person: PersonRecord) -> tuple[int, Tally]:
    """How many voices a person has, and how much they said."""
    voices = frozenset(voice.number for voice in voices_of(reader, person))
    return len(voices), reader.tally(Selection(voices=voices))


def _rows(reader: VaultReader, people: Sequence[PersonRecord]) -> Iterator[str]:
    clock, chars = localizer(reader), 0
    for person in people:
        voices, tally = tally_person(reader, person)
        last = last_heard(reader, tally)
        row = output.person_row(person, voices, tally.recordings, last and clock.local_date(*last))
        yield row
        chars += len(row)
        if chars >= PAGE_CHARS:
            return
