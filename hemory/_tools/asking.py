"""Putting a question to the ranking: which lines it may use, and which the question favours."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache
from itertools import chain

from attrs import evolve

from hemory._search.excerpts import Entry
from hemory._search.index import is_chat, stretch_id, transcript_of
from hemory._search.question import NamedDate, Question
from hemory._search.stretches import Scope
from hemory._search.words import plain
from hemory._storage.lines import lines_in
from hemory._storage.protocols import VaultReader
from hemory._storage.records import LabelRecord, PersonRecord, VoiceRecord
from hemory._tools.transcripts import Filters
from hemory._values.instants import from_ms
from hemory._values.window import ALL_TIME
from hemory._values.zones import Localizer

_DAYS_TO_TELL = 7  # what happened on some date is often told in the days after it


def people_named(reader: VaultReader, question: Question) -> tuple[list[int], set[str]]:
    """Find the people whom the question names, and the words with which it does.

    A whole name counts in any case. A part of one counts only if the question capitalises it, so
    that `the project budget` does not name a speaker who is called `Project Manager`.
    """
    words, quoted_words = set(question.words), set(chain(*question.phrases))
    shares: dict[int, set[str]] = {}
    for person in reader.all(PersonRecord):
        for name in filter(None, (person.name, person.display_name)):
            parts = set(plain(name.partition("(")[0]).split())
            named = parts & (words if parts <= words else question.capitalised) - quoted_words
            if len(named) > len(shares.get(person.number, ())):
                shares[person.number] = named
    # Of two people with one first name, the question means the one whose surname it has too.
    meant = {
        n: own for n, own in shares.items() if not any(own < other for other in shares.values())
    }
    return list(meant), set(chain(*meant.values()))


def scope_of(
    reader: VaultReader,
    question: Question,
    filters: Filters,
    only: int | None,
    last_number: int,
    people: list[int],
    clock: Localizer,
    sizes: Mapping[int, int],
) -> Scope:
    voices, window = filters.voices(reader), filters.window
    allowed = None
    if filters != Filters(None, None, None, None, filters.source):
        allowed = {each.number for each in filters.transcripts(reader)}
    if only is not None:
        allowed = {only} if allowed is None else allowed & {only}
    beyond = stretch_id(last_number + 1, 0, is_chat=False)
    has_speech, has_chats = filters.has_speech, filters.has_chats

    def allowed_among(stretches: Iterable[int]) -> Iterable[int]:
        stretches = filter(beyond.__gt__, stretches)
        if has_speech != has_chats:
            stretches = (each for each in stretches if is_chat(each) == has_chats)
        if allowed is not None:
            stretches = (each for each in stretches if transcript_of(each) in allowed)
        return stretches

    def allows(entry: Entry) -> bool:
        is_theirs = voices is None or (entry.line is not None and entry.line.voice in voices)
        return is_theirs and window.holds(entry.ms)

    def on_named_date(ms: int) -> bool:
        return _is_soon_after(question.dates, clock.day_of(from_ms(ms)))

    named_voices = {each.number for each in reader.find(VoiceRecord, "person", people)}
    labels = reader.find(LabelRecord, "voice", named_voices) if named_voices else ()
    favoured = {label.recording for label in labels}
    for named in question.dates:
        with suppress(ValueError):  # it has no year, or is no day of the calendar
            first = date(named.year or 0, named.month, named.day or 1)
            last = first + timedelta(days=_DAYS_TO_TELL + (0 if named.day else 30))
            days = Filters(clock.day_bounds(first)[0], clock.day_bounds(last)[1], None, None, None)
            favoured |= {each.number for each in days.transcripts(reader)}
    spoken = evolve(lines_in(window), voices=voices) if has_speech else None
    return Scope(
        allowed_among,
        None if voices is None and window == ALL_TIME else allows,
        spoken,
        named_voices,
        on_named_date if question.dates else None,
        favoured,
        sizes,
    )


@lru_cache(maxsize=1_000)
def _is_soon_after(dates: tuple[NamedDate, ...], day: date) -> bool:
    earlier = [day - timedelta(days) for days in range(_DAYS_TO_TELL + 1)]
    return any(
        named.year in (None, each.year)
        and named.month == each.month
        and named.day in (None, each.day)
        for named in dates
        for each in earlier
    )
