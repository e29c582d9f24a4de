"""Storing a chat from a file that holds it whole, given what earlier imports stored."""

from collections.abc import Callable
from typing import Any

from hemory._chats.conversations import (
    Details,
    append_messages,
    find_conversation,
    read_messages,
    save_messages,
)
from hemory._chats.history import relation
from hemory._chats.messages import compact_json, encode_messages, message_text
from hemory._chats.shapes.blocks import converted
from hemory._chats.shapes.imported import made_searchable
from hemory._importers.corrected import Corrected, carry_over, corrected_by_file, corrected_by_id
from hemory._importers.provenance import Provenance, is_edit
from hemory._importers.reconcile import CHANGED, KEPT
from hemory._importers.source import Source
from hemory._importers.transcript import Chat
from hemory._recordings.corrected import items_of_messages
from hemory._storage.lookup import import_records_of
from hemory._storage.protocols import VaultWriter
from hemory._storage.records import ConversationRecord
from hemory._values.errors import ConflictError
from hemory._values.names import read_conversation_id
from hemory._values.reports import Status


class ChatReconciler:
    def __init__(self, writer: VaultWriter, source: Source, replace: bool, *, alone: bool) -> None:
        self._writer = writer
        self._source = source
        self._replace = replace
        self._alone = alone

    def chat(self, chat: Chat, tidy: Callable[[Any], Any]) -> tuple[str, Status]:
        """`tidy` is done to all that is stored of the chat, and may redact it."""
        messages = tidy(converted(map(made_searchable, chat.messages)))
        times = chat.times if len(chat.times) == len(messages) else ()
        details = Details(tidy(chat.title), None, times)
        if chat.id is not None:
            id = read_conversation_id(chat.id)
            if corrected := corrected_by_id(self._writer, ConversationRecord, id):
                if not self._replace:
                    return self._after_correction(corrected, id, messages, details)
                self._writer.delete(import_records_of(self._writer, corrected.record))
            status = self._store_chat(id, chat, messages, details, may_replace=self._replace)
            if status is None:
                # One edited conversation must not hold up the rest of an export.
                self._source.warnings.append(f"conversation {id} {CHANGED}")
            return id, status or "unchanged"

        pieces = list(map(compact_json, chat.messages))
        origin = self._provenance(pieces, alone=self._alone)
        items = items_of_messages(messages)
        if corrected := corrected_by_file(
            self._writer, ConversationRecord, self._source, items, None, alone=self._alone
        ):
            if not self._replace:
                return self._after_correction(corrected, None, messages, details)
            self._writer.delete(import_records_of(self._writer, corrected.record))
            if corrected.stored:
                id = corrected.stored.id
                save_messages(self._writer, id, encode_messages(messages), details)
                origin.note(id)
                return id, "replaced"
        edited = None
        for found in origin.candidates(None):
            id = found.stored.id
            may_replace = self._replace and found.same_path
            if status := self._store_chat(id, chat, messages, details, may_replace=may_replace):
                if status != "unchanged":
                    origin.note(id)
                return id, status
            if found.same_path:
                old = list(map(message_text, read_messages(self._writer, found.stored)))
                if is_edit(old, list(map(message_text, messages))):
                    edited = id
        if edited:
            raise ConflictError(f"conversation {edited} {CHANGED}")
        save_messages(self._writer, id := origin.new_id(), encode_messages(messages), details)
        origin.note(id)
        return id, "added"

    def _provenance(self, pieces: list[str], *, alone: bool) -> Provenance[ConversationRecord]:
        return Provenance(self._writer, ConversationRecord, self._source, pieces, alone=alone)

    def _store_chat(
        self, id: str, chat: Chat, messages: list[Any], details: Details, *, may_replace: bool
    ) -> Status | None:
        """Store the chat under this id. Return None if it differs and may not be replaced."""
        stored = find_conversation(self._writer, id)
        old = read_messages(self._writer, stored) if stored else []
        # Keys are sorted, since a program may save the same message in another order. The stored
        # messages may be from a release that did not make them searchable.
        old_as_now = list(map(compact_json, converted(map(made_searchable, old))))
        new = list(map(compact_json, messages))
        found = relation(old_as_now, new)
        status: Status
        if stored is None:
            status = "added"
        elif found == "longer":
            status = "appended"
        elif list(map(compact_json, old)) != new and (
            may_replace or (found == "different" and _is_as_in_0_1_0(old_as_now, chat))
        ):
            status = "replaced"
        elif found == "different":
            return None
        else:
            status = "unchanged"
            has_news = stored.started_ms is None or details.title not in (None, stored.title)
            if found != "same" or not (has_news and any(details.times)):
                return status
        save_messages(self._writer, id, encode_messages(messages), details)
        return status

    def _after_correction(
        self,
        corrected: Corrected[ConversationRecord],
        id: str | None,
        messages: list[Any],
        details: Details,
    ) -> tuple[str, Status]:
        id = corrected.stored.id if corrected.stored else id
        seen = corrected.already_read(items_of_messages(messages))
        notes = self._source.warnings if seen is None else self._source.skipped
        notes.append(f"conversation {id or 'in it'} {KEPT}")
        if seen is None or not messages[seen:]:
            return id or "-", "unchanged"
        bodies = encode_messages(messages[seen:])
        # A new id must not be made from the words that were erased.
        id = id or self._provenance(bodies, alone=False).new_id()
        stored, _ = append_messages(self._writer, id, bodies, Details(times=details.times[seen:]))
        carry_over(self._writer, corrected, stored)
        return id, "appended" if corrected.stored else "added"


def _is_as_in_0_1_0(stored: list[str], chat: Chat) -> bool:
    """Whether the stored messages differ only because that release read the export less well."""
    then = list(map(compact_json, converted(map(made_searchable, chat.in_0_1_0))))
    return bool(then) and relation(stored, then) in ("same", "longer")
