"""The page that `read_transcript` gives as a digest. `_search.digest` chooses its sentences."""

from collections.abc import Sequence, Set
from itertools import pairwise

from hemory._chats.roles import AGENT
from hemory._search.digest import Sentence, chosen_among, sentences_in
from hemory._search.excerpts import Entry, entries_from, entry_of_line
from hemory._storage.lookup import lines_of
from hemory._storage.protocols import VaultReader
from hemory._storage.records import RecordingRecord, TranscriptRecord
from hemory._storage.summaries import summaries_of
from hemory._tools import output
from hemory._tools.pages import localizer
from hemory._tools.questions.rows import (
    Minutes,
    Speakers,
    header_fields,
    number_of,
    summary_rows,
    too_small,
)

_MINUTE_ROW = len("## 09:30\n") * 3 // 4  # of which most rows need one


def digest_page(
    reader: VaultReader, transcript: TranscriptRecord, roles: Set[str], size: int
) -> str:
    clock, entries = localizer(reader), _entries(reader, transcript, roles)
    speakers = Speakers(reader, entries)
    top = [output.header(None, **header_fields(transcript, clock), digest="true")]
    top += summary_rows(
        summaries_of(reader, transcript.number), transcript, (size - len(top[0])) // 2
    )

    def overhead(entry: Entry) -> int:
        return len(f"{number_of(entry)}\t{speakers.of(entry)}\t\n") + _MINUTE_ROW

    sentences = sentences_in(entries, overhead)
    # The rows of the minutes are only estimated, so a little too much is chosen, and then dropped.
    chosen = chosen_among(sentences, size + size // 50 - len("\n".join(top)))
    while True:
        rows = _rows(sentences, sorted(chosen), speakers, Minutes(transcript, clock))
        last = [] if sentences else [output.note("nothing was said")]
        if (excess := len(page := "\n".join([*top, *rows, *last])) - size) <= 0:
            return page
        if not chosen:
            raise too_small(size)
        while chosen and excess > 0:
            excess -= sentences[chosen.pop()].cost


def _entries(reader: VaultReader, transcript: TranscriptRecord, roles: Set[str]) -> list[Entry]:
    if not isinstance(transcript, RecordingRecord):
        return list(entries_from(reader, transcript, 0, roles or {"user", AGENT, "assistant"}))
    return list(map(entry_of_line, sorted(lines_of(reader, transcript.number))))


def _rows(
    sentences: Sequence[Sentence], chosen: Sequence[int], speakers: Speakers, minutes: Minutes
) -> list[str]:
    """Sentences that follow one another in one line share a row."""
    rows: list[str] = []
    for before, at in pairwise([-2, *chosen]):
        entry, text, _ = sentences[at]
        if at == before + 1 and entry is sentences[before].entry:
            said = rows[-1].rpartition("\t")[2]
            if endings := [each for each in (text, f" {text}") if said + each in entry.text]:
                rows[-1] += endings[0]
                continue
        rows += [*minutes.rows_above(entry), f"{number_of(entry)}\t{speakers.of(entry)}\t{text}"]
    return rows
