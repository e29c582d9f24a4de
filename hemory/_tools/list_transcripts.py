"""`list_transcripts`: recordings and chats on one timeline, newest first.

Without keywords, the timeline is walked only as far as the page needs. With keywords, every hit in
the vault is counted on each call, since the header gives the totals. The module `retrieval` uses
`listed`, `hits_of` and `described` to return the same transcripts as `Transcript` objects.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date, datetime
from heapq import nlargest
from itertools import accumulate, islice
from math import isqrt
from typing import NamedTuple

from attrs import asdict, evolve, frozen

from hemory._chats.messages import compact_json, tool_names
from hemory._core import arguments
from hemory._core.errors import InvalidInputError
from hemory._core.localizer import Localizer
from hemory._core.results import Count, Transcript
from hemory._core.text import counted, cut, fold
from hemory._search.entries import entries_from, messages_holding
from hemory._storage.details import files_written, tags_of
from hemory._storage.lines import lines_in, listing_key
from hemory._storage.protocols import NO_LIMIT, VaultReader
from hemory._storage.queries import by_number, transcripts_numbered
from hemory._storage.records import (
    LabelRecord,
    PersonRecord,
    RecordingRecord,
    TranscriptRecord,
    VoiceRecord,
)
from hemory._tools import formatters
from hemory._tools.counts import GROUPINGS, choices_of_grouping, counts_of, read_grouping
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
from hemory._tools.digests import Digest, digest_of, entries_to_digest
from hemory._tools.filters import FILTERS, NO_OWNER, Filters, roles_in
from hemory._tools.formatters import localizer
from hemory._tools.transcript_rows import (
    foreign_zone,
    kind_of,
    line_records,
    local_minute,
    local_time,
    page_size,
    room_for,
    shown_title,
    too_small,
    zone_of,
)
from hemory._transcripts.filtering import shown_id
from hemory._transcripts.redacting import RedactedVault
from hemory._vault import Vault

_PAGE_SIZE = PageSize("Transcripts", default=20, most=100)
_PAGE_CHARS = 12_000
_LEAST_DIGEST = 400  # code points of a page for each transcript with a digest
_NAMES_CHARS = 200  # code points of a row's project or names; further speakers are only counted


@frozen(kw_only=True, slots=False)
class _Cursor(Cursor, Filters):
    TOOL, LETTER = "list_transcripts", "t"

    # The `listing_key` of the last transcript shown. For groups, 0 and how many have been shown.
    started_ms: int
    number: int
    # The query, besides its filters.
    view: str | None  # `digest`, or what `group_by` says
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
    agent: str | None = None,
    file: str | None = None,
    source: str | None = None,
    when: str | None = None,
    present: Sequence[str] | None = None,
    tag: str | None = None,
    roles: Sequence[str] | None = None,
    title: str | None = None,
    digest: bool = False,
    group_by: str | None = None,
    limit: int | None = None,
    after: str | None = None,
    page_chars: int = _PAGE_CHARS,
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
        agent: Only chats of this program, by its format's name, such as `codex`.
        file: Only chats whose tools wrote a path that ends in these whole parts.
        source: `speech` or `chats`. Both are listed by default.
        when: Only this period in the user's zone, such as `2026-11`, `last week` or `3 days ago`.
        present: Only transcripts in which all these people speak.
        tag: Only transcripts with this tag.
        roles: Only these parts of chats: `user`, `assistant`, `tool`, or the names of tools.
        title: Only transcripts whose title contains this text, in any case.
        digest: Print each one's summaries and key sentences under its row. They are of the window
            and the `speaker`, and favour the `keywords`.
        group_by: Count in place of listing, by `speaker`, `day`, `week`, `month`, `project`,
            `agent` or `tag`.
        limit: The most transcripts on a page: 20 by default, and 100 at most. Of digests and of
            groups, a page has by default as many as fit.
        after: The cursor in the header of the page before. It carries the rest of the query.
        page_chars: The most code points on a page.

    Returns:
        A page of text, which `hemory.parse.list_transcripts` reads. A refusal is one row,
        `# error: <code> — <reason>`, with the code `invalid_arguments` or `speaker_not_found`.

    Raises:
        VaultError: The storage failed.
    """
    given = locals()
    size, cursor, words = page_size(page_chars), _Cursor.read(after), arguments.keywords(keywords)
    view = read_grouping(group_by)
    if arguments.boolean(digest, "digest"):
        if view:
            raise InvalidInputError(
                f"give digest or group_by, and not both; {choices_of_grouping()}"
            )
        view = "digest"
    with RedactedVault(vault).read() as reader:
        filters = Filters.given(reader, given, cursor)
        if cursor:
            ours, carried = (set(map(fold, each)) for each in (words, cursor.keywords))
            same_query("list of keywords", ours, carried, omitted=not words)
            same_query("digest or group_by", view, cursor.view, omitted=view is None)
            words, view = words or arguments.keywords(cursor.keywords), cursor.view
        query = _Cursor(started_ms=0, number=0, view=view, keywords=words, **asdict(filters))
        if view in GROUPINGS:
            most = arguments.limit(limit, default=NO_LIMIT, most=NO_LIMIT)
            return _page_of_groups(reader, query, cursor.number if cursor else 0, most, size)
        most = _PAGE_SIZE.read(limit)
        if view:
            fitting = min(_PAGE_SIZE.most, size // _LEAST_DIGEST) or 1
            most = fitting if arguments.is_omitted(limit) else min(most, fitting)
        before = (cursor.started_ms, cursor.number) if cursor else None
        return _page_of_transcripts(reader, query, before, most, size)


def _page_of_transcripts(
    reader: VaultReader, query: _Cursor, before: tuple[int, int] | None, most: int, size: int
) -> Answer:
    header: dict[str, object] = {"window": query.window}
    hits = hits_of(reader, query, query.keywords) if query.keywords else None
    if hits is None:
        found = list(islice(listed(reader, query, before, most + 1), most + 1))
    else:
        totals = {"total": len(hits), "hits": hits.total()}
        header = {"kw": ",".join(query.keywords), **header, **totals}
        later = (each for each in hits if before is None or listing_key(each) < before)
        found = nlargest(most + 1, later, listing_key)
    items, clock = _items(reader, found[:most], hits), localizer(reader)
    rows, note = [item.row(clock) for item in items], _note(reader, query, bool(items))

    def page(count: int, digests: Sequence[Digest | None]) -> Answer:
        following, printed = None, []
        if len(found) > count:
            started_ms, number = listing_key(found[count - 1])
            following = evolve(query, started_ms=started_ms, number=number)
        for row, digest in zip(rows[:count], digests, strict=False):
            printed += [row, *(digest.rows if digest else ())]

        def records() -> list[Record]:
            shown = zip(items[:count], digests, strict=False)
            return [item.record(clock, digest) for item, digest in shown]

        return _answer(query, following, header, printed, note, transcripts=records)

    count, answer = _fitting(len(rows), size, lambda count: page(count, [None] * count))
    if not query.view:
        return answer
    return page(count, _digests(reader, query, items[:count], size - len(answer.text)))


def _digests(
    reader: VaultReader, query: _Cursor, items: Sequence["_Item"], room: int
) -> list[Digest]:
    """Share the room among the transcripts. A longer one gets a little more.

    The shortest goes first, so that what it leaves unused goes to the others.
    """
    clock, voices = localizer(reader), query.voices(reader)
    keywords = sorted(set(map(fold, query.keywords)))
    weights = [isqrt(isqrt(item.size)) + 1 for item in items]
    digests, waiting = {}, sum(weights)
    for at in sorted(range(len(items)), key=lambda at: items[at].size):
        transcript, share = items[at].transcript, room * weights[at] // waiting
        entries = entries_to_digest(reader, transcript, query.parts, query.window, voices)
        digests[at] = digest_of(reader, transcript, entries, clock, share, keywords=keywords)
        room, waiting = room - room_for(digests[at].rows), waiting - weights[at]
    return [digests[at] for at in range(len(items))]


def _page_of_groups(
    reader: VaultReader, query: _Cursor, start: int, most: int, size: int
) -> Answer:
    every = counts_of(reader, listed(reader, query), query, str(query.view), query.keywords)
    header = {"window": query.window, "group_by": query.view}
    if query.keywords:
        header = {"kw": ",".join(query.keywords), **header}
    groups = [evolve(each, group=_shown_group(each.group)) for each in every[start : start + most]]
    rows, note = list(map(_group_row, groups)), _note(reader, query, bool(groups))

    def page(count: int) -> Answer:
        following = evolve(query, number=start + count) if start + count < len(every) else None
        shown = groups[:count]
        return _answer(
            query,
            following,
            header,
            rows[:count],
            note,
            groups=lambda: [g.to_dict() for g in shown],
        )

    fitting = bisect_right(list(accumulate(len(row) + 1 for row in rows)), size)
    return _fitting(max(fitting, min(1, len(rows))), size, page)[1]


def _shown_group(name: str) -> str:
    """Cut a long name, keeping its end as of a path. No name may pass for a note or a header."""
    shown = cut(name, len(name), _NAMES_CHARS)
    return "#" + shown.lstrip("# ") if shown.startswith("#") else shown


def _group_row(count: Count) -> str:
    columns = [count.group, f"{count.transcripts} transcripts", f"{count.lines} lines"]
    columns.append(f"{count.chars} chars")
    if count.hits is not None:
        columns.append(f"{count.hits} hits")
    return "\t".join(columns)


def _fitting(most: int, size: int, page: Callable[[int], Answer]) -> tuple[int, Answer]:
    """Drop rows from the end until the page fits. Each try needs a cursor of its own."""
    for count in range(most, 0, -1) or [0]:
        if len((answer := page(count)).text) <= size:
            return count, answer
    raise too_small(size)


def _note(reader: VaultReader, filters: Filters, has_rows: bool) -> str:
    remarks = [] if has_rows else ["no transcript fits; widen the window or the filters"]
    if filters.lacks_the_user(reader):
        remarks.append(NO_OWNER)
    return "; ".join(remarks)


def _answer(
    query: _Cursor,
    following: _Cursor | None,
    header: Mapping[str, object],
    rows: Sequence[str],
    note: str,
    *,
    transcripts: Callable[[], list[Record]] = list,
    groups: Callable[[], list[Record]] = list,
) -> Answer:
    """Finish a page. The records of its rows are made only if the page's data is asked for."""

    def record(paging: Record) -> Record:
        return {
            "keywords": list(query.keywords),
            **formatters.window_record(query.window),
            "total": header.get("total"),
            "hits": header.get("hits"),
            **paging,
            "transcripts": transcripts(),
            "groups": groups(),
            "note": note or None,
        }

    return page_answer(following, header, [*rows, formatters.note(note)] if note else rows, record)


def listed(
    reader: VaultReader,
    filters: Filters,
    before: tuple[int, int] | None = None,
    at_a_time: int = 5_000,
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
    revisions = {each.number: each.revision for each in transcripts}
    for label in labels:
        voice = voices.get(label.voice or 0)
        if voice:
            person = people[voice.person].revision if voice.person else 0
            revisions[label.recording] = max(revisions[label.recording], voice.revision, person)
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
                agent=getattr(each, "agent", None),
                branch=getattr(each, "branch", None) or None,
                files=tuple(files_written(each)),
                tags=tuple(tags_of(each)),
                media=getattr(each, "media", None),
                started_at=local_time(each.started_ms, each, clock),
                ended_at=local_time(each.ended_ms, each, clock),
                size=each.size,
                speakers=tuple(named[each.number]),
                hits=None if hits is None else hits[each],
                revision=revisions[each.number],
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

    def record(self, clock: Localizer, digest: Digest | None) -> Record:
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
            "summaries": [summary.record() for summary in digest.summaries] if digest else [],
            "lines": line_records(digest.lines, each, digest.speakers, clock)[1] if digest else [],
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
List recordings and chats, newest first; with keywords, those with hits. To sum up a period, \
person or project, use digest=true. For how often or who most, use group_by.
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
            "Any substring.",
            flag="keywords",
            metavar="KEYWORD",
        ),
        Argument("title", "string", "A part of it."),
        *FILTERS,
        Argument("digest", "boolean", "Key sentences."),
        Argument("group_by", "string", "Count lines.", choices=GROUPINGS),
        _PAGE_SIZE.argument,
        AFTER,
    ],
    host_options=["page_chars"],
    command="list",
    command_help="list recordings and chats",
)
