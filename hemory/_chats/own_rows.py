"""Taking erased lines out of the answers that hemory's own tools once gave.

An agent's history holds what the tools printed, and that is a copy of the vault. The rule needs no
memory of what was erased: if a transcript has lost anything, then a row about it stays only while
the transcript still has the row's text. So the same rule serves an erasure, and a history that
arrives after one.
"""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from attrs import evolve

from hemory._chats.messages import decode_message, message_text, storable_json, with_each_text
from hemory._chats.own_calls import ANSWER, without_hemory
from hemory._chats.recalled import MARK, without_recalled
from hemory._reconciling.gaps import leave_gaps, number_of_erased
from hemory._reconciling.items import FORGOTTEN, letters_of
from hemory._storage.details import is_pinned
from hemory._storage.lines import Selection
from hemory._storage.lookup import lines_of, messages_of
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.records import (
    ConversationRecord,
    CorrectionRecord,
    RecordingRecord,
    TranscriptRecord,
)
from hemory._storage.summaries import NO_FILES, summaries_of
from hemory._values.text import clean, encodable, fold

# The ways in which a row names its transcript. The rows below a heading belong to it too.
_HEADING = re.compile(
    r"# (?:recording|chat)=(.+?) \| (?:title=(?P<title>.*?) \| )?zone="
    r"|## (?:recording|chat) (.+?)\t[^\t]*(?:\t(?P<titled>.*))?"
    r"|## (\S+) (?:\d{4}-\d\d-\d\d\b|\| started=)"
)
_NAMING = re.compile(
    r"(?:recording|chat)\t(.+?)\t(?P<title>[^\t]*)\t"
    r"|[^\t]*\t(\S+)\t\S+\tctx=\S+\t(?P<sample>.*)"
    r"|([^\t]+?)#\d+ \w+: (?P<snippet>.*)"
)
# A row may quote another answer, or a sample of a voice.
_QUOTING = re.compile(
    r'(?:## (?:recording |chat )?|# (?:recording|chat)=|"recording_id":")([^\s"]+)'
)
_SIMILAR = re.compile(r"([^\s,:]+) \(\d+\)")
_NOT_SAID = re.compile(r"…| \[cut\]|\[redacted: [^\]]*\]")
_MESSAGE_ROW = re.compile(r"#\d+ \w+: ")
_SIGNS = "| more=", MARK, "# ok: saved summary"
_SUMMARY = re.compile(r"# summary \d+-\d+: (.*?)(?: \[outdated\])?(?: \[cut\])?")
_SAVED = re.compile(r"(.*# ok: saved summary \S+ of \w+ (.+?)); it replaces .*")
_MOST_IDS = 50  # that are looked up in the index. With more, every message is read


def finish_erasing(writer: VaultWriter, ids: Collection[str]) -> None:
    """End a transaction in which the transcripts with these ids have lost something."""
    needles = ["# similar:", *map(fold, ids)] if len(ids) <= _MOST_IDS else ["#"]
    rows, changed = OwnRows(writer), []
    for message in writer.candidate_messages(needles) if ids else ():
        if (body := rows.in_body(message.body)) != message.body:
            changed.append(evolve(message, body=body))
    writer.put(changed)
    for conversation in {message.conversation for message in changed}:
        leave_gaps(writer, conversation, {}, FORGOTTEN)  # which clears the hashes of its words
    writer.leave_no_trace()


class _Left(NamedTuple):
    """What is left of a transcript that has lost something."""

    title: str
    letters: str

    def has(self, shown: str | None) -> bool:
        return all(letters_of(piece) in self.letters for piece in _NOT_SAID.split(shown or ""))


class OwnRows:
    def __init__(self, reader: VaultReader) -> None:
        self._reader = reader
        self._left = cache(self._what_is_left)

    def in_body(self, body: str) -> str:
        """Give a stored message without the rows whose lines have gone."""
        has_rows = "#" in body and (
            any(map(body.__contains__, _SIGNS)) or _MESSAGE_ROW.search(body)
        )
        if not (has_rows or "save_summary" in body):
            return body
        message = decode_message(body)
        changed = with_each_text(self._in_text, self._in_calls(message))
        return body if changed == message else storable_json(changed)

    def _in_calls(self, value: Any) -> Any:
        """Empty each call of `save_summary` whose summary has gone, even one in JSON text."""
        if isinstance(value, list):
            return list(map(self._in_calls, value))
        if isinstance(value, str) and value.startswith("{") and '_id"' in value:
            with suppress(ValueError, RecursionError):
                changed = self._in_calls(parsed := json.loads(value))
                return value if changed == parsed else storable_json(changed)
        if not isinstance(value, dict):
            return value
        id, text = value.get("recording_id") or value.get("conversation_id"), value.get("text")
        if isinstance(id, str) and isinstance(text, str) and (left := self._left(id)):
            return value if left.has(text) else value | {"text": ""}
        return {key: self._in_calls(item) for key, item in value.items()}

    def _in_text(self, text: str) -> str:
        if not ANSWER.search(text := without_recalled(text)):
            return text
        if text.lstrip().startswith(("{", "[", '"')):  # a client may wrap an answer in JSON
            with suppress(ValueError, RecursionError):
                changed = with_each_text(self._in_text, wrapped := json.loads(text))
                return text if changed == wrapped else storable_json(changed)
        return "\n".join(self._rows_that_stay(text.split("\n")))

    def _rows_that_stay(self, rows: Sequence[str]) -> Iterator[str]:
        current: _Left | None = None
        for row in rows:
            heading = _HEADING.search(row)  # a client may have put something before it
            if heading and "\t" not in row[: heading.start()] and not _NAMING.match(row):
                current = self._left(heading[1] or heading[3] or heading[5])
                title = heading["title"] or heading["titled"]
                if current is None or title is None or current.title:
                    yield row
                else:
                    yield row.replace(title, "-")
            elif (saved := _SAVED.fullmatch(row)) and self._left(saved[2]):
                yield saved[1]
            elif self._is_still_true(row, current):
                yield row

    def _is_still_true(self, row: str, current: _Left | None) -> bool:
        if row.startswith("# similar:"):
            return all(map(self._was_said, _SIMILAR.findall(row)))
        if summary := _SUMMARY.fullmatch(row):
            return not current or current.has(summary[1])
        if any(map(self._left, _QUOTING.findall(row))) and not row.startswith("#"):
            return False
        if naming := _NAMING.match(row):
            left = self._left(naming[1] or naming[3] or naming[5])
            if left and naming["title"] is not None:
                return naming["title"] == "-" or bool(left.title)
            return not left or left.has(naming["sample"] or naming["snippet"])
        return not current or "\t" not in row or current.has(row.rpartition("\t")[2])

    def _was_said(self, word: str) -> bool:
        needle = fold(word)
        if list(self._reader.scan(Selection(), [needle], False, 1)):
            return True
        messages = (decode_message(each.body) for each in self._reader.candidate_messages([needle]))
        return any(needle in fold(message_text(each)) for each in without_hemory(messages))

    def _what_is_left(self, id: str) -> _Left | None:
        """Give None for a transcript that is whole, or that this vault never had."""
        reader, id = self._reader, encodable(id)
        found: list[TranscriptRecord] = [
            *reader.find(RecordingRecord, "id", [id]),
            *reader.find(ConversationRecord, "id", [id]),
        ]
        # A recording and a chat may have the same id, and a row does not always say which it means.
        gone = (
            kind for kind in (RecordingRecord, ConversationRecord) if kind not in map(type, found)
        )
        if not (
            any(each.gap_count or each.title == "" or is_pinned(each, NO_FILES) for each in found)
            or any(number_of_erased(reader, kind, id) for kind in gone)
            or reader.find(CorrectionRecord, "number", [each.number for each in found])
        ):
            return None
        texts: list[str] = []
        for each in found:
            texts += (summary.text for summary in summaries_of(reader, each.number))
            texts += (line.text for line in lines_of(reader, each.number))
            messages = (decode_message(m.body) for m in messages_of(reader, each.number))
            texts += (clean(message_text(message)) for message in without_hemory(messages))
        return _Left("".join(each.title or "" for each in found), letters_of("\n".join(texts)))
