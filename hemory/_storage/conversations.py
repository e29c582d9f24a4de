"""`vault.conversations`: chat logs kept in any backend's records."""

import builtins
from collections.abc import Iterable, Sequence
from typing import Any

from attrs import evolve

from hemory._storage.lookup import find_one, source_of, take_numbers
from hemory._storage.protocols import Vault, VaultReader, VaultWriter
from hemory._values.errors import InvalidInputError
from hemory._values.messages import decode_message, encode_messages
from hemory._values.names import read_conversation_id
from hemory._values.records import ConversationRecord, MessageRecord


class Conversations:
    """The chat logs of a vault, as a `ConversationStore` that can be written too."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault

    def list(self) -> builtins.list[str]:
        """The ids, most recently written first."""
        with self._vault.read() as reader:
            return [each.id for each in newest_first(reader.all(ConversationRecord))]

    def get(self, id: str) -> builtins.list[Any] | None:
        """The messages as they were saved, or None if there is no such conversation."""
        with self._vault.read() as reader:
            conversation = find_conversation(reader, id)
            return None if conversation is None else read_messages(reader, conversation)

    def save(self, id: str, messages: Iterable[Any]) -> None:
        """Make these the conversation's messages."""
        id, bodies = read_conversation_id(id), encode_messages(messages)
        with self._vault.write() as writer:
            save_messages(writer, id, bodies)

    def append(self, id: str, messages: Iterable[Any]) -> None:
        """Add messages to the end of a conversation, which is created if it is new."""
        id, bodies = read_conversation_id(id), encode_messages(messages)
        with self._vault.write() as writer:
            append_messages(writer, id, bodies)

    def delete(self, id: str) -> bool:
        """Remove a conversation. False if there was none."""
        id = read_conversation_id(id)
        with self._vault.write() as writer:
            conversation = find_conversation(writer, id)
            if conversation:
                messages = stored_messages(writer, conversation)
                writer.delete([conversation, *messages, *source_of(writer, conversation)])
            return conversation is not None


def vault_of(conversations: Conversations) -> Vault:
    return conversations._vault


def newest_first(conversations: Iterable[ConversationRecord]) -> list[ConversationRecord]:
    return sorted(conversations, key=lambda conversation: -conversation.written)


def find_conversation(reader: VaultReader, id: object) -> ConversationRecord | None:
    try:
        return find_one(reader, ConversationRecord, "id", read_conversation_id(id))
    except InvalidInputError:  # nothing can have been saved under such an id
        return None


def stored_messages(
    reader: VaultReader, conversation: ConversationRecord
) -> Sequence[MessageRecord]:
    # Messages are only ever added at the end, so their numbers follow their positions.
    return reader.find(MessageRecord, "conversation", [conversation.number])


def read_messages(reader: VaultReader, conversation: ConversationRecord) -> list[Any]:
    return [decode_message(message.body) for message in stored_messages(reader, conversation)]


def save_messages(writer: VaultWriter, id: str, bodies: Sequence[str]) -> None:
    """Rewrite a conversation from its first message that differs."""
    kept = 0
    if conversation := find_conversation(writer, id):
        stored = stored_messages(writer, conversation)
        while kept < min(len(stored), len(bodies)) and stored[kept].body == bodies[kept]:
            kept += 1
        writer.delete(stored[kept:])
        writer.put([evolve(conversation, message_count=kept)])
    append_messages(writer, id, bodies[kept:])


def append_messages(writer: VaultWriter, id: str, bodies: Sequence[str]) -> int:
    """Returns the conversation's number."""
    written = take_numbers(writer, 1 + len(bodies))
    conversation = find_conversation(writer, id) or ConversationRecord(written, id, written, 0)
    before = conversation.message_count
    writer.put([evolve(conversation, written=written, message_count=before + len(bodies))])
    writer.put(
        MessageRecord(written + 1 + index, conversation.number, before + index, body)
        for index, body in enumerate(bodies)
    )
    return conversation.number
