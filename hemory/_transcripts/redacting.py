"""The vault as tools and commands may show it: without credentials, and without copies of itself.

A *copy* is vault text inside a stored chat, such as the result of one of hemory's own tools.

Imports remove credentials and copies before storing, but `add_recording`, `conversations.save` and
people's notes store what they are given. So both are hidden here, on reading. That is before any
tool matches, counts or cuts the text, so no snippet can hold part of a credential, and no search
can reveal one.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

from attrs import evolve

from hemory._chats.conversations import Conversations
from hemory._chats.messages import redacted_body
from hemory._chats.own_answers import without_copies
from hemory._core.credentials import RULES_VERSION, is_worth_a_look, redacted, redacted_line
from hemory._core.system import transactional
from hemory._core.text import fold
from hemory._index.word_index import WordIndex, index_of
from hemory._storage.lines import Amount, HeardVoice, LineKey, Selection, StoredLine, Tally, key_of
from hemory._storage.protocols import R, Span, VaultReader
from hemory._storage.records import (
    ChangeRecord,
    ConversationRecord,
    LabelRecord,
    MessageRecord,
    PersonRecord,
    Record,
    RecordingRecord,
    SummaryRecord,
    TranscriptRecord,
)
from hemory._vault import Vault

# The fields that hold free text.
_TEXT_FIELDS: dict[type[Record], tuple[str, ...]] = {
    RecordingRecord: ("title", "tags", "media"),
    ConversationRecord: ("title", "tags", "project"),
    SummaryRecord: ("text",),
    PersonRecord: ("name", "display_name", "notes"),
    ChangeRecord: ("summary",),
}


class RedactedVault:
    """A vault whose reads are redacted. Its writes see what is really stored."""

    def __init__(self, vault: Vault) -> None:
        self._vault, self.write = vault, vault.write

    @property
    def conversations(self) -> Conversations:
        return Conversations(self)

    @transactional
    def read(self) -> Iterator[VaultReader]:
        with self._vault.read() as reader:
            yield _RedactedReader(reader)


class _RedactedReader(VaultReader):
    def __init__(self, stored: VaultReader) -> None:
        self._stored = stored

    def all(self, kind: type[R]) -> Sequence[R]:
        return _records(self._stored.all(kind))

    def find(self, kind: type[R], field: str, values: Collection[object]) -> Sequence[R]:
        return _records(self._stored.find(kind, field, values))

    def scan(
        self, selection: Selection, keywords: Sequence[str], reverse: bool, limit: int
    ) -> Iterator[StoredLine]:
        """A keyword inside a credential makes no hit, so further lines are read to fill `limit`."""
        while limit:
            wanted, count = limit, 0
            for stored in self._stored.scan(selection, keywords, reverse, wanted):
                count += 1
                if line := _as_hit(stored, keywords):
                    limit -= 1
                    yield line
            if count < wanted:
                return
            selection = selection.beyond(key_of(stored), reverse)

    def count_hits(
        self, selection: Selection, keywords: Sequence[str]
    ) -> tuple[Mapping[int, int], Iterable[StoredLine]]:
        counts, lines = self._stored.count_hits(selection, keywords)
        return counts, filter(None, (_as_hit(line, keywords) for line in lines))

    def line_ranges(self, ranges: Sequence[Span]) -> Sequence[Sequence[StoredLine]]:
        return list(map(_lines, self._stored.line_ranges(ranges)))

    def longest_each(self, selections: Sequence[Selection]) -> Sequence[Sequence[StoredLine]]:
        return list(map(_lines, self._stored.longest_each(selections)))

    def message_ranges(self, ranges: Sequence[Span]) -> Sequence[Sequence[MessageRecord]]:
        return [_records(messages) for messages in self._stored.message_ranges(ranges)]

    def candidate_messages(self, needles: Sequence[str]) -> Iterable[MessageRecord]:
        return map(_record, self._stored.candidate_messages(needles))

    def recordings_with(
        self, voices: Collection[int], before: tuple[int, int], limit: int
    ) -> Sequence[RecordingRecord]:
        return _records(self._stored.recordings_with(voices, before, limit))

    def newest_transcripts(
        self, start_ms: int | None, before: tuple[int, int], limit: int
    ) -> Sequence[TranscriptRecord]:
        return _records(self._stored.newest_transcripts(start_ms, before, limit))

    def people_named(self, folded_names: Collection[str]) -> Sequence[PersonRecord]:
        return _records(self._stored.people_named(folded_names))

    def word_index(self) -> WordIndex:
        """Give the stored index, in which no question can find a credential."""
        return index_of(self._stored)

    # The rest return no text. They are passed on because the base class's defaults are slow.

    def amounts(self, selection: Selection) -> Iterable[Amount]:
        return self._stored.amounts(selection)

    def count_before(self, key: LineKey) -> int:
        return self._stored.count_before(key)

    def key_at(self, index: int) -> LineKey:
        return self._stored.key_at(index)

    def tally_each(self, selections: Sequence[Selection]) -> Sequence[Tally]:
        return self._stored.tally_each(selections)

    def heard_voices(self, start: LineKey, stop: LineKey) -> Iterable[HeardVoice]:
        return self._stored.heard_voices(start, stop)

    def some_labels(self, voices: Collection[int], most: int) -> Sequence[LabelRecord]:
        return self._stored.some_labels(voices, most)

    def transcripts_marked(self, choices: Sequence[Collection[str]]) -> Set[int] | None:
        return self._stored.transcripts_marked(choices)


def _lines(lines: Sequence[StoredLine]) -> Sequence[StoredLine]:
    if is_worth_a_look("\n".join([line.text for line in lines])):
        return list(map(_line, lines))
    return lines


def _line(line: StoredLine) -> StoredLine:
    text = redacted_line(line.text)
    return line if text == line.text else line._replace(text=text)


def _as_hit(stored: StoredLine, keywords: Sequence[str]) -> StoredLine | None:
    """Redact a line that a scan found. Give None if only its credentials held a keyword."""
    line = _line(stored)
    if line is stored or not keywords or any(each in fold(line.text) for each in keywords):
        return line
    return None


def _records(records: Iterable[Any]) -> list[Any]:
    return list(map(_record, records))


def _record(record: Any) -> Any:
    if isinstance(record, MessageRecord):
        record = without_copies(record)
        if record.redacted_by == RULES_VERSION:
            return record
        return evolve(record, body=redacted_body(record.body))
    texts = {name: getattr(record, name) for name in _TEXT_FIELDS.get(type(record), ())}
    hidden = {name: text and redacted(text) for name, text in texts.items()}
    return record if hidden == texts else evolve(record, **hidden)
