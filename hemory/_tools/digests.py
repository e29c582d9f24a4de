"""Printing a digest: a transcript's summaries and key sentences, within a given size.

`hemory._search.digest` chooses the sentences. `read_transcript` prints one digest on a page, and
`list_transcripts` one under each of its rows. *Room* is the size allowed, in code points.
"""

from collections.abc import Sequence, Set
from itertools import pairwise
from typing import NamedTuple

from attrs import evolve

from hemory._chats.messages import AGENT
from hemory._core.localizer import ALL_TIME, Localizer, Window
from hemory._search.digest import Sentence, chosen_among, leads_on, sentences_in
from hemory._search.entries import Entry, entries_from, entry_of_line
from hemory._storage.details import summaries_of
from hemory._storage.lines import lines_in
from hemory._storage.protocols import NO_LIMIT, VaultReader
from hemory._storage.queries import lines_of
from hemory._storage.records import RecordingRecord, TranscriptRecord
from hemory._tools.transcript_rows import (
    Minutes,
    ShownSummary,
    Speakers,
    fit_summaries,
    number_of,
    room_for,
    voices_of,
)

_MINUTE_ROW = len("## 09:30\n") * 3 // 4  # about 3 in 4 digest rows need a time heading
_USUAL_ROW = 200  # code points. With a `limit` on rows, the room is at most this much for each


class Digest(NamedTuple):
    rows: list[str]  # those of the summaries, and then the sentences under their minutes
    summaries: list[ShownSummary]
    lines: list[tuple[Entry, str]]  # each entry, with the text that is printed for it
    speakers: Speakers
    has_sentences: bool  # whether there were any to choose from


def entries_to_digest(
    reader: VaultReader,
    transcript: TranscriptRecord,
    roles: Set[str],
    window: Window = ALL_TIME,
    voices: frozenset[int] | None = None,
) -> list[Entry]:
    """Read all that a digest may quote. By default, that leaves out a chat's tool calls."""
    if isinstance(transcript, RecordingRecord):
        selected = evolve(lines_in(window), voices=voices).among(
            lines_of(reader, transcript.number)
        )
        return list(map(entry_of_line, sorted(selected)))
    entries = entries_from(reader, transcript, 0, roles or {"user", AGENT, "assistant"})
    return [entry for entry in entries if window.holds(entry.ms)]


def digest_of(
    reader: VaultReader,
    transcript: TranscriptRecord,
    entries: Sequence[Entry],
    clock: Localizer,
    room: int,
    *,
    most_rows: int = NO_LIMIT,
    keywords: Sequence[str] = (),
) -> Digest:
    """Give the summaries in up to half the room, and the key sentences of `entries` in the rest."""
    speakers = Speakers(reader, voices_of(entries))
    stored = summaries_of(reader, transcript.number)
    summaries, summary_rows = fit_summaries(stored, transcript, room // 2)
    if room_for(summary_rows) > room:
        summaries, summary_rows = [], []

    def overhead(entry: Entry) -> int:
        return len(f"{number_of(entry)}\t{speakers.of(entry)}\t\n") + _MINUTE_ROW

    sentences = sentences_in(entries, overhead)
    # The room for `##` rows is only estimated. So 2% too much is chosen, and the sentences that
    # were chosen last are dropped until the rows fit.
    generous = min(room + room // 50 - room_for(summary_rows), most_rows * _USUAL_ROW)
    chosen = chosen_among(sentences, generous, most_rows, keywords)
    while True:
        taken = set(chosen)
        chosen = [at for at in chosen if at + 1 in taken or not leads_on(sentences, at)]
        lines, minutes = _joined(sentences, sorted(chosen)), Minutes(transcript, clock)
        rows = list(summary_rows)
        for entry, said in lines:
            rows += minutes.rows_above(entry)
            rows.append(f"{number_of(entry)}\t{speakers.of(entry)}\t{said}")
        excess, extra_rows = room_for(rows) - room, len(lines) - most_rows
        if not chosen or (excess <= 0 and extra_rows <= 0):
            return Digest(rows, summaries, lines, speakers, bool(sentences))
        while chosen and (excess > 0 or extra_rows > 0):
            excess, extra_rows = excess - sentences[chosen.pop()].cost, extra_rows - 1


def _joined(sentences: Sequence[Sentence], chosen: Sequence[int]) -> list[tuple[Entry, str]]:
    """Give the entry and the text of each row. Consecutive sentences of one entry share a row.

    They are joined as in the entry's own text: with a space or, as in Chinese, without.
    """
    lines: list[tuple[Entry, str]] = []
    for before, at in pairwise([-2, *chosen]):  # no sentence follows -2, so the first opens a row
        entry, text, _ = sentences[at]
        if at == before + 1 and entry is sentences[before].entry:
            _, said = lines[-1]
            if longer := [each for each in (said + text, f"{said} {text}") if each in entry.text]:
                lines[-1] = entry, longer[0]
                continue
        lines.append((entry, text))
    return lines
