"""Search results for a program: `get_passages` and `get_transcripts`.

They run the same code as `find_passages` and `list_transcripts`, and return values in place of
pages. Where those tools return an `# error:` row, these raise an exception.
"""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from itertools import islice
from typing import TypedDict, Unpack

from hemory._chats.messages import shown_text
from hemory._core import arguments
from hemory._core.errors import InvalidInputError
from hemory._core.localizer import Localizer
from hemory._core.results import Count, Passage, PassageLine, Transcript
from hemory._core.text import quoted
from hemory._search.entries import Entry
from hemory._storage.lines import listing_key
from hemory._storage.protocols import NO_LIMIT, VaultReader
from hemory._storage.records import TranscriptRecord
from hemory._tools import formatters
from hemory._tools.asking import read_question, read_related
from hemory._tools.counts import choices_of_grouping, counts_of, read_grouping
from hemory._tools.filters import Filters
from hemory._tools.find_passages import every_passage, read_order
from hemory._tools.formatters import localizer
from hemory._tools.list_transcripts import described, hits_of, listed
from hemory._tools.passages import PrintedPassage, in_time
from hemory._tools.transcript_rows import Speakers, local_time, number_of, voices_of
from hemory._transcripts.redacting import RedactedVault
from hemory._transcripts.summaries import as_summary
from hemory._vault import Vault

_AT_A_TIME = 200  # transcripts that `get_transcripts` reads in one transaction


class _SharedFilters(TypedDict, total=False):
    when: str | None
    started_at: str | datetime | None
    ended_at: str | datetime | None
    local_day: str | date | None
    speaker: str | None
    present: Sequence[str] | None
    tag: str | None
    project: str | None
    agent: str | None
    file: str | None
    source: str | None
    roles: Sequence[str] | None


class LineFilters(_SharedFilters, total=False):
    """The keyword arguments of `get_evidence`."""

    recording_id: str | None
    conversation_id: str | None


class PassageFilters(LineFilters, total=False):
    """The keyword arguments of `get_passages`."""

    order: str | None


class TranscriptFilters(_SharedFilters, total=False):
    """The keyword arguments of `get_transcripts`."""

    title: str | None


def get_passages(
    vault: Vault,
    query: str,
    *,
    related: Sequence[str] | None = (),
    limit: int = 5,
    **filters: Unpack[PassageFilters],
) -> list[Passage]:
    """Find the passages that `find_passages` prints, in its order.

    Args:
        vault: The vault to search.
        query: As in `find_passages`.
        related: As in `find_passages`.
        limit: The most passages to return.
        **filters: Any filter of `find_passages`, or its `order`.

    Returns:
        The passages, the best first.

    Raises:
        InvalidInputError: An argument is unknown or malformed.
        NotFoundError: There is no such person, recording or chat.
        VaultError: The storage failed.
    """
    arguments.require_known(filters, PassageFilters.__annotations__, "get_passages")
    question, order = read_question(query), read_order(filters.get("order"))
    added = read_related(related, question)
    most = min(arguments.positive(limit, "limit"), NO_LIMIT)
    with RedactedVault(vault).read() as reader:
        every = every_passage(reader, question, added, Filters.given(reader, filters))
        found = list(islice(every, most))
        return as_passages(reader, sorted(found, key=in_time) if order == "time" else found)


def as_passages(reader: VaultReader, found: Sequence[PrintedPassage]) -> list[Passage]:
    transcripts = described(reader, [each.transcript for each in found])
    speakers = Speakers(reader, voices_of(entry for each in found for entry in each.entries))
    clock = localizer(reader)
    return [
        Passage(
            transcript=transcript,
            score=each.score,
            lines=tuple(_line(entry, each.transcript, speakers, clock) for entry in each.entries),
            summaries=tuple(as_summary(one, each.transcript) for one in each.summaries),
        )
        for each, (transcript, _) in zip(found, transcripts, strict=True)
    ]


def get_transcripts(
    vault: Vault,
    keywords: Sequence[str] | None = (),
    *,
    changed_since: int | None = None,
    **filters: Unpack[TranscriptFilters],
) -> Iterator[Transcript]:
    """Go through all the recordings and chats that `list_transcripts` prints, newest first.

    They are read a few at a time, and no transaction stays open in between.

    Args:
        vault: The vault to read.
        keywords: As in `list_transcripts`.
        changed_since: Only those whose `revision` is above this one.
        **filters: Any filter of `list_transcripts`.

    Returns:
        An iterator of transcripts.

    Raises:
        InvalidInputError: An argument is unknown or malformed.
        NotFoundError: There is no such person.
        VaultError: The storage failed.
    """
    arguments.require_known(filters, TranscriptFilters.__annotations__, "get_transcripts")
    words = arguments.keywords(keywords)
    since = 0 if changed_since is None else arguments.whole_number(changed_since)
    if since is None:
        raise InvalidInputError(f"changed_since must be a revision; got {quoted(changed_since)}")
    with RedactedVault(vault).read() as reader:
        chosen = Filters.given(reader, filters)
        if words:
            hits = hits_of(reader, chosen, words)
            found = described(reader, sorted(hits, key=listing_key, reverse=True), hits)
            return (transcript for transcript, _ in found if transcript.revision > since)
    return (each for each in _every_transcript(vault, chosen) if each.revision > since)


def get_counts(
    vault: Vault,
    group_by: str,
    keywords: Sequence[str] | None = (),
    **filters: Unpack[TranscriptFilters],
) -> list[Count]:
    """Count what was said in each group, as `list_transcripts` does with `group_by`.

    Args:
        vault: The vault to read.
        group_by: `speaker`, `day`, `week`, `month`, `project`, `agent` or `tag`.
        keywords: Count the hits too, and only the transcripts that have one in that group.
        **filters: Any filter of `list_transcripts`.

    Returns:
        All the groups. Periods are in order, and other groups have the most text first.

    Raises:
        InvalidInputError: An argument is unknown or malformed.
        NotFoundError: There is no such person.
        VaultError: The storage failed.
    """
    arguments.require_known(filters, TranscriptFilters.__annotations__, "get_counts")
    words, grouping = arguments.keywords(keywords), read_grouping(group_by)
    if not grouping:
        raise InvalidInputError(choices_of_grouping())
    with RedactedVault(vault).read() as reader:
        chosen = Filters.given(reader, filters)
        return counts_of(reader, listed(reader, chosen), chosen, grouping, words)


def _every_transcript(vault: Vault, filters: Filters) -> Iterator[Transcript]:
    before = None
    while True:
        with RedactedVault(vault).read() as reader:
            records = list(islice(listed(reader, filters, before, _AT_A_TIME), _AT_A_TIME))
            found = described(reader, records)
        yield from (transcript for transcript, _ in found)
        if len(records) < _AT_A_TIME:
            return
        before = listing_key(records[-1])


def _line(
    entry: Entry, transcript: TranscriptRecord, speakers: Speakers, clock: Localizer
) -> PassageLine:
    line, person = entry.line, speakers.person_of(entry)
    return PassageLine(
        number=number_of(entry),
        at=local_time(entry.ms, transcript, clock),
        start=(line.spoken_ms - (transcript.started_ms or 0)) / 1000 if line else None,
        speaker=formatters.shown_name(person) if person else None,
        role=None if line else entry.role,
        text=entry.text if line else shown_text(entry.message),
    )
