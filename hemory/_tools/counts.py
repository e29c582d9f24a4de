"""Counting how much was said, by speaker, period, project, agent or tag.

The counts are first gathered in *cells*: one for each transcript and group, such as March's part of
a recording. With keywords, only the cells that have a hit are kept. The cells are then added up.

No text is read, except to find keywords or to filter by `roles` (one message may hold both the
assistant's words and its tool calls). The amounts of speech
come from `VaultReader.amounts`, and the lengths of messages from the index.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from functools import cache

from attrs import define, evolve

from hemory._chats.messages import shown_text
from hemory._core import arguments
from hemory._core.errors import InvalidInputError
from hemory._core.localizer import from_ms
from hemory._core.results import Count
from hemory._core.text import fold, quoted
from hemory._index.word_index import index_of
from hemory._search.entries import entries_from, messages_holding
from hemory._storage.details import tags_of
from hemory._storage.lines import QUARTER_MS, UNTIMED_MS, lines_in
from hemory._storage.protocols import NO_LIMIT, VaultReader
from hemory._storage.records import ConversationRecord, PersonRecord, TranscriptRecord, VoiceRecord
from hemory._tools import formatters
from hemory._tools.filters import Filters
from hemory._tools.formatters import localizer

PERIODS = ("day", "week", "month")
GROUPINGS = ("speaker", *PERIODS, "project", "agent", "tag")
NO_GROUP = "-"

_Place = tuple[int, Hashable]  # of a cell: a transcript's number, and a person, a period or None


@define
class _Cell:
    lines: int = 0
    chars: int = 0
    hits: int = 0


def read_grouping(given: object) -> str | None:
    grouping = arguments.text(given, "group_by")
    if grouping not in (None, *GROUPINGS):
        raise InvalidInputError(f"{choices_of_grouping()}; got {quoted(given)}")
    return grouping


def choices_of_grouping() -> str:
    return f"group_by must be one of {', '.join(GROUPINGS)}"


def counts_of(
    reader: VaultReader,
    transcripts: Iterable[TranscriptRecord],
    filters: Filters,
    grouping: str,
    keywords: Sequence[str],
) -> list[Count]:
    """Count these transcripts' lines that pass the filters. Periods come in order."""
    by_number = {each.number: each for each in transcripts}
    cells = _cells(reader, by_number, filters, grouping, sorted(set(map(fold, keywords))))
    names: dict[Hashable, str] = {}
    if grouping == "speaker":
        names = {each.number: formatters.shown_name(each) for each in reader.all(PersonRecord)}
    totals: defaultdict[Hashable, list[_Cell]] = defaultdict(list)
    for (number, group), cell in sorted(cells.items(), key=lambda item: item[0][0]):
        if keywords and not cell.hits:
            continue
        if grouping == "tag":
            for tag in tags_of(by_number[number]) or [NO_GROUP]:
                names.setdefault(fold(tag), tag)
                totals[fold(tag)].append(cell)
        elif grouping == "project" and (project := getattr(by_number[number], "project", None)):
            folder = arguments.normalised(project)  # `/shop` and `/shop/` are one
            names.setdefault(folder, project)
            totals[folder].append(cell)
        elif grouping == "agent":
            totals[getattr(by_number[number], "agent", None) or None].append(cell)
        else:
            totals[group].append(cell)
    counts = [
        Count(
            group=names.get(group) or str(group or NO_GROUP),
            transcripts=len(own),
            lines=sum(cell.lines for cell in own),
            chars=sum(cell.chars for cell in own),
            hits=sum(cell.hits for cell in own) if keywords else None,
        )
        for group, own in totals.items()
    ]
    if grouping in PERIODS:
        return sorted(counts, key=lambda each: (each.group == NO_GROUP, each.group))
    return sorted(counts, key=lambda each: (-each.chars, each.group, -each.lines))


def _cells(
    reader: VaultReader,
    transcripts: Mapping[int, TranscriptRecord],
    filters: Filters,
    grouping: str,
    needles: Sequence[str],
) -> dict[_Place, _Cell]:
    group_of = _grouper(reader, grouping)
    cells: defaultdict[_Place, _Cell] = defaultdict(_Cell)
    chats = [each for each in transcripts.values() if isinstance(each, ConversationRecord)]
    if len(chats) < len(transcripts):
        selection = evolve(lines_in(filters.window), voices=filters.voices(reader))
        for recording, voice, ms, lines, chars in reader.amounts(selection):
            if recording in transcripts:
                cell = cells[recording, group_of(voice, ms)]
                cell.lines += lines
                cell.chars += chars
        for line in reader.scan(selection, needles, False, NO_LIMIT) if needles else ():
            if line.recording in transcripts:
                cells[line.recording, group_of(line.voice, line.spoken_ms)].hits += 1
    if chats and grouping != "speaker":
        for number, sent_ms, chars in _messages(reader, chats, filters):
            if filters.window.holds(sent_ms):
                cell = cells[number, group_of(None, sent_ms)]
                cell.lines += 1
                cell.chars += chars
        for hit in (
            messages_holding(reader, needles, filters.window, filters.parts) if needles else ()
        ):
            if hit.conversation in transcripts:
                cells[hit.conversation, group_of(None, hit.sent_ms)].hits += 1
    return cells


def _messages(
    reader: VaultReader, chats: Sequence[ConversationRecord], filters: Filters
) -> Iterator[tuple[int, int | None, int]]:
    """Give the chat's number, the time and the length of each message with the wanted roles."""
    if filters.parts:
        for chat in chats:
            for entry in entries_from(reader, chat, 0, filters.parts):
                yield chat.number, entry.ms, len(shown_text(entry.message))
        return
    table = index_of(reader).table
    for chat in chats:
        for ms, length in table.times_and_lengths((chat.number, 0, NO_LIMIT)):
            yield chat.number, None if ms == UNTIMED_MS else ms, length


def _grouper(reader: VaultReader, grouping: str) -> Callable[[int | None, int | None], Hashable]:
    """Make the function that gives a line's person or period, from its voice and its time."""
    if grouping == "speaker":
        people = {voice.number: voice.person for voice in reader.all(VoiceRecord)}
        return lambda voice, _: None if voice is None else people.get(voice)
    if grouping not in PERIODS:
        return lambda *_: None
    clock = localizer(reader)

    @cache
    def period_of(quarter_hour: int) -> str:
        day = clock.day_of(from_ms(quarter_hour * QUARTER_MS))
        if grouping == "week":
            day -= timedelta(day.weekday())
        return day.isoformat()[:7] if grouping == "month" else day.isoformat()

    return lambda _, ms: None if ms is None else period_of(ms // QUARTER_MS)
