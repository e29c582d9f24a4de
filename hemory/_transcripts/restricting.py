"""`restrict`: a read-only view of a vault that has only some of its transcripts.

Those transcripts are *inside*, and the rest are outside. `RestrictedReader` has the methods of a
backend and filters what the whole vault gives, so every tool works on the view unchanged.

It fails closed. A kind of record that is not named here has no records, and a method that is not
written here has the base class's default, which sees only what the other methods give.
"""

import os
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import AbstractContextManager
from functools import cached_property
from heapq import nsmallest
from itertools import chain, islice
from operator import itemgetter
from typing import Any, cast

from attrs import evolve

from hemory._chats.conversations import Conversations
from hemory._chats.own_answers import without_copies
from hemory._core.arguments import is_whole_path, read_folder, read_key, read_tags
from hemory._core.errors import InvalidInputError, ReadOnlyError
from hemory._core.localizer import Window
from hemory._core.system import transactional
from hemory._core.text import fold, quoted
from hemory._index.word_index import Restriction, WordIndex
from hemory._speakers.lookup import chosen_owner
from hemory._storage.lines import (
    AFTER_ALL,
    SAMPLE_SIZE,
    Amount,
    HeardVoice,
    LineKey,
    Selection,
    StoredLine,
    Tally,
    key_at_time,
    key_of,
    lasts_until,
    longest_first,
)
from hemory._storage.protocols import (
    NO_LIMIT,
    R,
    Span,
    VaultReader,
    VaultWriter,
)
from hemory._storage.queries import read_settings, transcripts_numbered
from hemory._storage.records import (
    CentroidRecord,
    ConversationRecord,
    CorrectionRecord,
    EmbeddingRecord,
    GapRecord,
    GrowthRecord,
    LabelRecord,
    LikenessRecord,
    MarkRecord,
    MessageRecord,
    PersonRecord,
    Record,
    RecordingRecord,
    SettingsRecord,
    SourceRecord,
    SummaryRecord,
    TranscriptRecord,
    VoiceRecord,
)
from hemory._transcripts.filtering import TranscriptFilter
from hemory._vault import Vault

# How many lines one step of `_skipping` reads from the whole vault: at first, and at most.
_FIRST_LINES, _MOST_LINES = 256, 16_384
# With this share of all lines inside, it is quicker to count every hit than to scan those inside.
_LARGE_SHARE = 1 / 4

# The field that says to which transcript a record belongs.
_BELONGING: dict[type[Record], str] = {
    LabelRecord: "recording",
    MessageRecord: "conversation",
    GrowthRecord: "transcript",
    GapRecord: "transcript",
    SummaryRecord: "transcript",
    MarkRecord: "transcript",
    SourceRecord: "number",
    CorrectionRecord: "number",
}


class RestrictedReader(VaultReader):
    """One snapshot of the whole vault, without all that is outside the filter."""

    def __init__(self, whole: VaultReader, choice: TranscriptFilter) -> None:
        self._whole, self._choice = whole, choice
        self._is_inside: dict[int, bool] = {}

    def all(self, kind: type[R]) -> Sequence[R]:
        if kind is SettingsRecord:
            return cast(list[R], [self._settings])
        if kind is MessageRecord:
            return self.find(kind, "conversation", self._transcripts)
        return self._visible(kind, self._whole.all(kind))

    def find(self, kind: type[R], field: str, values: Collection[object]) -> Sequence[R]:
        if kind is SettingsRecord:
            return self.all(kind)
        return self._visible(kind, self._whole.find(kind, field, values))

    def scan(
        self, selection: Selection, keywords: Sequence[str], reverse: bool, limit: int
    ) -> Iterable[StoredLine]:
        if selection.recording is None:
            return islice(self._skipping(selection, keywords, reverse), limit)
        is_inside = self._inside([selection.recording])
        return self._whole.scan(selection, keywords, reverse, limit) if is_inside else ()

    def count_hits(
        self, selection: Selection, keywords: Sequence[str]
    ) -> tuple[Mapping[int, int], Iterable[StoredLine]]:
        if self.count_before(AFTER_ALL) <= _LARGE_SHARE * self._whole.count_before(AFTER_ALL):
            return super().count_hits(selection, keywords)
        counts, lines = self._whole.count_hits(selection, keywords)
        inside = self._transcripts
        return (
            {number: count for number, count in counts.items() if number in inside},
            (line for line in lines if line.recording in inside),
        )

    def amounts(self, selection: Selection) -> Iterable[Amount]:
        return [each for each in self._whole.amounts(selection) if each[0] in self._transcripts]

    def count_before(self, key: LineKey) -> int:
        """Count the lines inside that come before `key`.

        Only a recording that is still running at the key's time has to be read.
        """
        begun = [each for each in self._recordings if each.started_ms <= key[0]]
        return sum(
            each.line_count
            if not lasts_until(each, key[0])
            else len(self._selected(Selection(stop=key, recording=each.number)))
            for each in begun
        )

    def key_at(self, index: int) -> LineKey:
        """Find the period of `_times` in which that line lies, and scan from its start."""
        starts = [key_at_time(start) for start, _ in self._times]
        start = starts[bisect_right(starts, index, key=self.count_before) - 1]
        *_, line = self.scan(Selection(start), [], False, index - self.count_before(start) + 1)
        return key_of(line)

    def line_ranges(self, ranges: Sequence[Span]) -> Sequence[Sequence[StoredLine]]:
        return self._whole.line_ranges(self._emptied_outside(ranges))

    def message_ranges(self, ranges: Sequence[Span]) -> Sequence[Sequence[MessageRecord]]:
        found = self._whole.message_ranges(self._emptied_outside(ranges))
        return [list(map(without_copies, messages)) for messages in found]

    def tally_each(self, selections: Sequence[Selection]) -> Sequence[Tally]:
        return [
            Tally(
                sum(each.lines for each in tallies),
                sum(each.recordings for each in tallies),
                max(filter(None, (each.last for each in tallies)), default=None),
            )
            for tallies in self._by_recording(self._whole.tally_each, selections)
        ]

    def longest_each(self, selections: Sequence[Selection]) -> Sequence[Sequence[StoredLine]]:
        parts = self._by_recording(self._whole.longest_each, selections)
        return [nsmallest(SAMPLE_SIZE, chain(*each), longest_first) for each in parts]

    def heard_voices(self, start: LineKey, stop: LineKey) -> Iterable[HeardVoice]:
        heard = list(self._whole.heard_voices(start, stop))
        selections = [Selection(start, stop, voices=frozenset([each.voice])) for each in heard]
        return [
            each._replace(lines=tally.lines, last_ms=tally.last[0])
            for each, tally in zip(heard, self.tally_each(selections), strict=True)
            if tally.last
        ]

    def recordings_with(
        self, voices: Collection[int], before: tuple[int, int], limit: int
    ) -> Sequence[RecordingRecord]:
        heard = self._whole.recordings_with(voices, before, NO_LIMIT)
        return self._choice.kept(self._whole, heard)[:limit]

    def newest_transcripts(
        self, start_ms: int | None, before: tuple[int, int], limit: int
    ) -> Sequence[TranscriptRecord]:
        choice = evolve(self._choice, window=Window(start_ms))
        return list(islice(choice.newest(self._whole, before, limit), limit))

    def candidate_messages(self, needles: Sequence[str]) -> Iterable[MessageRecord]:
        found = self._whole.candidate_messages(needles)
        return (without_copies(each) for each in found if each.conversation in self._transcripts)

    def transcripts_marked(self, choices: Sequence[Collection[str]]) -> Set[int] | None:
        return self._whole.transcripts_marked(choices)  # only numbers; `find` hides the records

    def word_index(self) -> WordIndex | None:
        index = self._whole.word_index()
        # The index has each transcript's kind, tags and project, so it changes whenever they do.
        return index and index.restricted(Restriction(self._choice, lambda: self._transcripts))

    @cached_property
    def _transcripts(self) -> dict[int, TranscriptRecord]:
        """The transcripts inside, by number, newest first."""
        return {each.number: each for each in self._choice.newest(self._whole)}

    @cached_property
    def _recordings(self) -> list[RecordingRecord]:
        """The recordings inside, oldest first."""
        return [e for e in self._transcripts.values() if isinstance(e, RecordingRecord)][::-1]

    @cached_property
    def _times(self) -> list[tuple[int, int]]:
        """The periods in which any recording inside runs.

        Each is a first and a last instant, and overlapping ones are joined.
        """
        times: list[tuple[int, int]] = []
        for each in self._recordings:
            start, end = each.started_ms, each.ended_ms or each.started_ms
            if times and start <= times[-1][1]:
                start, end = times[-1][0], max(end, times.pop()[1])
            times.append((start, end))
        return times

    @cached_property
    def _settings(self) -> SettingsRecord:
        """The vault's settings, without those that could reveal the transcripts outside.

        The owner (the person marked as the user) is kept only if they speak in a recording inside.
        """
        whole = read_settings(self._whole)
        owner = chosen_owner(self._whole)
        owners = str(owner.number) if owner and self._visible(PersonRecord, [owner]) else ""
        return SettingsRecord(
            timezone=whole.timezone,
            last_number=whole.last_number,
            last_growth=whole.last_growth,
            owners=owners,
            synced_ms=whole.synced_ms,
            is_syncing=whole.is_syncing,
        )

    def _inside(self, numbers: Iterable[int]) -> set[int]:
        """Keep the numbers whose transcripts are inside, without loading all of `_transcripts`."""
        wanted = set(numbers)
        if unknown := wanted - self._is_inside.keys():
            kept = self._choice.kept(
                self._whole, transcripts_numbered(self._whole, unknown).values()
            )
            self._is_inside |= dict.fromkeys(unknown, False) | {e.number: True for e in kept}
        return {number for number in wanted if self._is_inside[number]}

    def _visible(self, kind: type[Record], records: Sequence[Any]) -> list[Any]:
        """Keep the records that belong to a transcript inside, or to a voice heard in one.

        A voice is one speaker across recordings. A label is a speaker within one recording.
        """
        numbers = [each.number for each in records]
        if kind in (RecordingRecord, ConversationRecord):
            return self._choice.kept(self._whole, records)
        if field := _BELONGING.get(kind):
            inside = self._inside(getattr(each, field) for each in records)
            kept = [each for each in records if getattr(each, field) in inside]
            # Blank hemory's own output in messages, since it may quote a transcript outside.
            return list(map(without_copies, kept)) if kind is MessageRecord else kept
        if kind is CentroidRecord:
            return list(filter(None, map(self._centroid_of, numbers)))
        seen: Set[int | None] = frozenset()
        if kind is VoiceRecord:
            seen = self._heard(numbers)
        elif kind is PersonRecord:
            seen = {voice.person for voice in self.find(VoiceRecord, "person", numbers)}
            # Drop the notes, which may tell of transcripts outside.
            records = [evolve(each, notes=None) for each in records]
        elif kind is EmbeddingRecord:
            seen = {label.number for label in self.find(LabelRecord, "number", numbers)}
        elif kind is LikenessRecord:
            heard = self._heard({side for each in records for side in (each.older, each.newer)})
            return [each for each in records if {each.older, each.newer} <= heard]
        return [each for each in records if each.number in seen]

    def _heard(self, voices: Collection[int]) -> set[int | None]:
        """Keep the voices that speak inside.

        Check three labels of each voice first, which is usually enough. Read all of a voice's
        labels only if none of the three is inside.
        """
        heard = {e.voice for e in self._visible(LabelRecord, self._whole.some_labels(voices, 3))}
        return heard | {e.voice for e in self.find(LabelRecord, "voice", set(voices) - heard)}

    def _centroid_of(self, voice: int) -> CentroidRecord | None:
        """Compute a voice's centroid from its embeddings inside. The stored one includes all."""
        # Imported here, since `hemory hook` has to start quickly and sees no speech.
        from hemory._speakers.embeddings import adjusted_centroid, voiceprint_of

        labels = [label.number for label in self.find(LabelRecord, "voice", [voice])]
        voiceprints = list(map(voiceprint_of, self._whole.find(EmbeddingRecord, "number", labels)))
        return adjusted_centroid(voice, None, voiceprints, 1) if voiceprints else None

    def _emptied_outside(self, ranges: Sequence[Span]) -> list[Span]:
        """Replace each range of a transcript outside by an empty one.

        Each result then stays at the index of its range.
        """
        inside = self._inside(number for number, _, _ in ranges)
        return [span if span[0] in inside else (0, 0, 0) for span in ranges]

    def _by_recording(
        self, ask: Callable[[Sequence[Selection]], Sequence[Any]], selections: Sequence[Selection]
    ) -> list[list[Any]]:
        """Split each selection by recording inside, `ask` about the parts, and group the answers.

        The whole vault's totals for a voice would count its lines outside too.
        """
        recordings = defaultdict(set)
        voices = set(chain(*(each.voices or () for each in selections)))
        for label in self.find(LabelRecord, "voice", voices):
            recordings[label.voice].add(label.recording)
        parts = [
            [
                evolve(each, recording=number)
                for number in set(chain(*(recordings[voice] for voice in each.voices or ())))
                if each.recording in (None, number)
            ]
            for each in selections
        ]
        answers = iter(ask(list(chain(*parts))) if any(parts) else ())
        return [list(islice(answers, len(own))) for own in parts]

    def _skipping(
        self, selection: Selection, keywords: Sequence[str], reverse: bool
    ) -> Iterator[StoredLine]:
        """Scan the whole vault in steps, and jump over the times in which nothing inside runs."""
        times, count = self._times, _FIRST_LINES
        while True:
            first = bisect_left(times, selection.start[0], key=itemgetter(1))
            last = bisect_right(times, selection.stop[0], key=itemgetter(0)) - 1
            if first > last:
                return
            start = max(selection.start, key_at_time(times[first][0]))
            stop = min(selection.stop, key_at_time(times[last][1] + 1))
            selection = evolve(selection, start=start, stop=stop)
            lines = (
                list(self._whole.scan(selection, keywords, reverse, count)) if start < stop else []
            )
            yield from (line for line in lines if line.recording in self._transcripts)
            if len(lines) < count:
                return
            reached = key_of(lines[-1])
            is_inside = reached[1] in self._transcripts
            count = min(2 * count, _MOST_LINES) if is_inside else _FIRST_LINES
            selection = selection.beyond(reached, reverse)


def restrict(
    vault: Vault,
    *,
    tags: Iterable[str] | None = None,
    without_tags: Iterable[str] = (),
    project: str | os.PathLike[str] | None = None,
    source: str | None = None,
    without: Iterable[str] = (),
) -> Vault:
    """Give a read-only vault that has only the transcripts which meet every condition.

    The view shows later writes to `vault`, and has only the people and voices heard in it. Every
    reading function and tool answers as if the other transcripts had never been stored. People have
    no notes in the view, and the output of hemory's tools in its chats is replaced by placeholders.

    Args:
        vault: A vault of any backend. It must stay open while the result is in use.
        tags: Only transcripts with any of these. An empty list selects nothing.
        without_tags: No transcript with any of these.
        project: Only the chats of this folder and those under it. Give its whole path.
        source: `speech` or `chats`.
        without: The ids of recordings and chats to leave out.

    Returns:
        The restricted vault. A write to it raises `ReadOnlyError`.

    Raises:
        InvalidInputError: A condition is blank or malformed.
    """
    if source not in (None, "speech", "chats"):
        raise InvalidInputError(f"source must be speech or chats; got {quoted(source)}")
    ids = [without] if isinstance(without, str) else without or ()
    if not isinstance(ids, Iterable):
        raise InvalidInputError(f"without must be a list of ids; got {quoted(without)}")
    choice = TranscriptFilter(
        has_speech=source != "chats",
        has_chats=source != "speech",
        tags=None if tags is None else frozenset(map(fold, read_tags(tags))),
        without_tags=frozenset(map(fold, read_tags(without_tags, "without_tags"))),
        without_ids=frozenset(read_key(each, "each of without") for each in ids),
        project=None if project is None else read_folder(project),
    )
    if choice.project and not is_whole_path(choice.project):
        # `conversations.save` takes any text as a project, so allow a non-path if a chat has it.
        # Otherwise the caller has probably given a folder's name in place of its whole path.
        with vault.read() as reader:
            if not any(TranscriptFilter(project=choice.project).newest(reader)):
                raise InvalidInputError(
                    f"no chat has the project {quoted(project)}; give the folder's whole path"
                )
    return RestrictedVault(vault, choice)


class RestrictedVault:
    def __init__(self, vault: Vault, choice: TranscriptFilter) -> None:
        self._vault, self._choice = vault, choice

    @property
    def conversations(self) -> Conversations:
        return Conversations(self)

    @transactional
    def read(self) -> Iterator[VaultReader]:
        with self._vault.read() as reader:
            yield RestrictedReader(reader, self._choice)

    def write(self) -> AbstractContextManager[VaultWriter]:
        raise ReadOnlyError("this vault is for reading only")
