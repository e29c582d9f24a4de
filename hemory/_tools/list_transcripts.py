"""`list_transcripts`: recordings and chats on one timeline, newest first.

Without keywords, the timeline is walked only as far as the page needs. With keywords, every hit in
the vault is counted on each call, since the header gives the totals. The module `retrieval` uses
`listed`, `hits_of` and `described` to return the same transcripts as `Transcript` objects.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from functools import partial
from heapq import nlargest
from itertools import accumulate, islice
from typing import NamedTuple

from attrs import asdict, evolve, frozen

from hemory._chats.messages import compact_json, tool_names
from hemory._core import arguments
from hemory._core.localizer import Localizer
from hemory._core.results import Transcript
from hemory._core.text import counted, cut, fold
from hemory._search.entries import entries_from, messages_holding
from hemory._storage.details import tags_of
from hemory._storage.lines import lines_in, listing_key
from hemory._storage.protocols import VaultReader
from hemory._storage.queries import by_number, transcripts_numbered
from hemory._storage.records import (
    LabelRecord,
    PersonRecord,
    RecordingRecord,
    TranscriptRecord,
    VoiceRecord,
)
from hemory._tools import formatters
from hemory._tools.cursors import Cursor, same_query
from hemory._tools.declaration import (
    AFTER,
    MORE,
    Answer,
    Argument,
    Declaration,
    PageSize,
    Record,
    page_answer,
    public_tool,
)
from hemory._tools.filters import FILTERS, NO_OWNER, Filters, roles_in
from hemory._tools.formatters import PAGE_CHARS, localizer
from hemory._tools.transcript_rows import (
    foreign_zone,
    kind_of,
    local_minute,
    local_time,
    shown_title,
    zone_of,
)
from hemory._transcripts.filtering import shown_id
from hemory._transcripts.redacting import RedactedVault
from hemory._vault import Vault

_PAGE_SIZE = PageSize("Transcripts", default=20, most=100)
_NAMES_CHARS = 200  # code points of a row's project or names; further speakers are only counted


@frozen(kw_only=True, slots=False)
class _Cursor(Cursor, Filters):
    TOOL, LETTER = "list_transcripts", "t"

    # The `listing_key` of the last transcript shown.
    started_ms: int
    number: int
    # The query, besides its filters.
    keywords: tuple[str, ...]


@public_tool
def list_transcripts(
    vault: Vault,
    keywords: Sequence[str] | None = (),
    *,
    started_at: str | datetime | None = None,
    ended_at: str | datetime | None = None,
    local_day: str | date | None = None,
    speaker: str | None = None,
    project: str | None = None,
    source: str | None = None,
    when: str | None = None,
    present: Sequence[str] | None = None,
    tag: str | None = None,
    roles: Sequence[str] | None = None,
    title: str | None = None,
    limit: int | None = None,
    after: str | None = None,
) -> Answer:
    """List the recordings and chats that overlap a window, newest first.

    Args:
        vault: The vault to read.
        keywords: List only those in which a line or message contains one, as in `search_memory`,
            and count those lines. Only lines inside the window and by the `speaker` count.
        started_at: Only from this instant on: an aware datetime, or ISO 8601 with an offset.
        ended_at: Only before this instant.
        local_day: Only this day in the user's zone: `YYYY-MM-DD`, `today` or `yesterday`.
        speaker: Only this person's words: their id, some words of their name, or `me`.
        project: Only chats in this folder, or in one whose path contains this text.
        source: `speech` or `chats`. Both are listed by default.
        when: Only this period in the user's zone, such as `2026-11`, `last week` or `3 days ago`.
        present: Only transcripts in which all these people speak.
        tag: Only transcripts with this tag.
        roles: Only these parts of chats: `user`, `assistant`, `tool`, or the names of tools.
        title: Only transcripts whose title contains this text, in any case.
        limit: The most transcripts on a page: 20 by default, and 100 at most.
        after: The cursor in the header of the page before. It carries the rest of the query.

    Returns:
        A page of text, which `hemory.parse.list_transcripts` reads. A refusal is one row,
        `# error: <code> — <reason>`, with the code `invalid_arguments` or `speaker_not_found`.

    Raises:
        VaultError: The storage failed.
    """
    given = locals()
    most, cursor, words = _PAGE_SIZE.read(limit), _Cursor.read(after), arguments.keywords(keywords)
    with RedactedVault(vault).read() as reader:
        filters, before = Filters.given(reader, given, cursor), None
        if cursor:
            ours, carried = (set(map(fold, each)) for each in (words, cursor.keywords))
            same_query("list of keywords", ours, carried, omitted=not words)
            words = words or arguments.keywords(cursor.keywords)
            before = cursor.started_ms, cursor.number
        header: dict[str, object] = {"window": filters.window}
        hits = hits_of(reader, filters, words) if words else None
        if hits is None:
            found = list(islice(listed(reader, filters, before, most + 1), most + 1))
        else:
            header = {"kw": ",".join(words), **header, "total": len(hits), "hits": hits.total()}
            later = (each for each in hits if before is None or listing_key(each) < before)
            found = nlargest(most + 1, later, listing_key)
        items, clock = _items(reader, found[:most], hits), localizer(reader)
        remarks = [] if items else ["no transcript fits; widen the window or the filters"]
        if filters.lacks_the_user(reader):
            remarks.append(NO_OWNER)
    rows, note = [item.row(clock) for item in items], "; ".join(remarks)
    last_rows = [formatters.note(note)] if note else []

    def record(count: int, paging: Record) -> Record:
        return {
            "keywords": list(words),
            **formatters.window_record(filters.window),
            "total": header.get("total"),
            "hits": header.get("hits"),
            **paging,
            "transcripts": [item.record(clock) for item in items[:count]],
            "note": note or None,
        }

    def page(count: int) -> Answer:
        following = None
        if len(found) > count:
            started_ms, number = listing_key(found[count - 1])
            following = _Cursor(
                started_ms=started_ms, number=number, keywords=words, **asdict(filters)
            )
        return page_answer(following, header, rows[:count] + last_rows, partial(record, count))

    # Drop rows from the end until the page fits. Each try needs a new cursor, after its last row.
    pages = map(page, range(len(rows), -1, -1))
    return next(answer for answer in pages if len(answer.text) <= PAGE_CHARS)


def listed(
    reader: VaultReader, filters: Filters, before: tuple[int, int] | None, at_a_time: int
) -> Iterator[TranscriptRecord]:
    """Walk the transcripts that pass the filters, newest first, from the key `before` on."""
    found, roles = filters.choice(reader).newest(reader, before, at_a_time), roles_in(filters.roles)
    # If every role is a tool's name, the index finds the calls. Otherwise each chat is read.
    if roles and len(names := tool_names(roles)) == len(roles):
        calls = messages_holding(reader, names, filters.window, roles)
        calling = {each.conversation for each in calls}
        return (each for each in found if each.number in calling)
    return (each for each in found if not roles or any(entries_from(reader, each, 0, roles)))


def hits_of(
    reader: VaultReader, filters: Filters, words: Sequence[str]
) -> Counter[TranscriptRecord]:
    """Count the lines and messages that hold a keyword, in each transcript that has any."""
    counts, needles = Counter[int](), sorted(set(map(fold, words)))
    if filters.has_speech:
        selection = evolve(lines_in(filters.window), voices=filters.voices(reader))
        by_recording, further_lines = reader.count_hits(selection, needles)
        counts.update(by_recording)
        counts.update(line.recording for line in further_lines)
    if filters.has_chats:
        messages = messages_holding(reader, needles, filters.window, filters.parts)
        counts.update(each.conversation for each in messages)
    found = filters.choice(reader).kept(reader, transcripts_numbered(reader, counts).values())
    return Counter({each: counts[each.number] for each in found})


def described(
    reader: VaultReader,
    transcripts: Sequence[TranscriptRecord],
    hits: Counter[TranscriptRecord] | None = None,
) -> list[tuple[Transcript, int]]:
    """Give each transcript as a public value, with its count of unidentified speakers."""
    labels = reader.find(LabelRecord, "recording", [each.number for each in transcripts])
    voices = by_number(reader, VoiceRecord, (label.voice for label in labels))
    people = by_number(reader, PersonRecord, (voice.person for voice in voices.values()))
    named: defaultdict[int, dict[str, None]] = defaultdict(dict)  # an ordered set of names
    unnamed: defaultdict[int, set[object]] = defaultdict(set)
    for label in labels:
        voice = voices.get(label.voice or 0)
        if voice and voice.person:
            named[label.recording][formatters.shown_name(people[voice.person])] = None
        elif not (voice and voice.dismissed):
            unnamed[label.recording].add(label.voice or label.label)
    clock = localizer(reader)
    return [
        (
            Transcript(
                kind=kind_of(each),
                id=each.id,
                title=each.title or None,
                project=getattr(each, "project", None),
                tags=tuple(tags_of(each)),
                media=getattr(each, "media", None),
                started_at=local_time(each.started_ms, each, clock),
                ended_at=local_time(each.ended_ms, each, clock),
                size=each.size,
                speakers=tuple(named[each.number]),
                hits=None if hits is None else hits[each],
            ),
            len(unnamed[each.number]),
        )
        for each in transcripts
    ]


class _Item(NamedTuple):
    """One transcript on a page."""

    transcript: TranscriptRecord
    value: Transcript
    size: int  # how many lines or messages it has, not counting erased ones
    about: Sequence[str]  # a recording's speakers, or a chat's project if it has one

    def row(self, clock: Localizer) -> str:
        each, value, when = self.transcript, self.value, "-"
        started_ms, ended_ms = each.started_ms, each.ended_ms
        if started_ms is not None and ended_ms is not None:
            when = "~".join(clock.local_minute(ms, zone_of(each)) for ms in (started_ms, ended_ms))
            if zone := foreign_zone(each, clock):
                when += f" ({zone})"
        size = counted(self.size, "line" if value.kind == "recording" else "message")
        hits = [] if value.hits is None else [counted(value.hits, "hit")]
        tags = [f"tags={compact_json(value.tags)}"] if value.tags else []
        named = value.kind, shown_id(each), shown_title(each)
        return "\t".join([*named, when, size, *hits, "; ".join(self.about) or "-", *tags])

    def record(self, clock: Localizer) -> Record:
        each, value = self.transcript, self.value
        is_timed = each.started_ms is not None and each.ended_ms is not None
        return {
            "kind": value.kind,
            "id": shown_id(each),
            "title": shown_title(each) if each.title else None,
            "start": local_minute(each.started_ms, each, clock) if is_timed else None,
            "end": local_minute(each.ended_ms, each, clock) if is_timed else None,
            "timezone": foreign_zone(each, clock) if is_timed else None,
            "size": self.size,
            "hits": value.hits,
            "speakers": list(self.about) if value.kind == "recording" else [],
            "project": self.about[0] if self.about and value.kind == "chat" else None,
            "tags": list(value.tags),
        }


def _items(
    reader: VaultReader,
    transcripts: Sequence[TranscriptRecord],
    hits: Counter[TranscriptRecord] | None,
) -> list[_Item]:
    items, values = [], described(reader, transcripts, hits)
    for each, (value, unnamed) in zip(transcripts, values, strict=True):
        if isinstance(each, RecordingRecord):
            size, about = each.line_count, _who_speaks(value.speakers, unnamed)
        else:
            project = value.project or ""  # a long path keeps its end, which tells more
            size = each.message_count
            about = [cut(project, len(project), _NAMES_CHARS)] if project else []
        items.append(_Item(each, value, size, about))
    return items


def _who_speaks(names: Sequence[str], unnamed: int) -> list[str]:
    """List a recording's speakers, as in `Mei`, `Tom`, `+3 more` and `+2 unidentified`."""
    fitting = bisect_right(list(accumulate(map(len, names))), _NAMES_CHARS)
    shown = names[: max(1, fitting)]
    others = {"more": len(names) - len(shown), "unidentified": unnamed}
    return [*shown, *(f"+{n} {what}" for what, n in others.items() if n)]


_DESCRIPTION = f"""\
List recordings and chats, newest first. With keywords, only those with hits, counted: use that \
for 'how often'.
# [kw= |] window= [| total=<transcripts> | hits=<lines>] | {MORE}
<recording|chat>\\t<id>\\t<title>\\t<start>~<end>\\t<size>\\t[<N> hits\\t]<speakers or \
project>[\\ttags=]
A chat's id is a conversation_id."""

LIST_TRANSCRIPTS = Declaration(
    function=list_transcripts,
    description=_DESCRIPTION,
    arguments=[
        Argument(
            "keywords",
            "array",
            "Substrings; any is a hit.",
            flag="keywords",
            metavar="KEYWORD",
        ),
        Argument("title", "string", "A part of it."),
        *FILTERS,
        _PAGE_SIZE.argument,
        AFTER,
    ],
    command="list",
    command_help="list recordings and chats",
)
