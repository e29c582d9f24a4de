"""`vault.conversations`: the public way to read and write chat logs, on any backend.

Each method checks its arguments and opens one transaction. `chat_storage` and `histories` do the
work inside it.
"""

import builtins
from collections.abc import Awaitable, Iterable
from datetime import datetime
from typing import Any, Protocol, runtime_checkable

from hemory._chats.chat_storage import (
    Details,
    append_messages,
    conversation_to_extend,
    erase_messages,
    find_conversation,
    finish_erasing,
    newest_first,
    read_messages,
)
from hemory._chats.messages import decode_message, encode_messages
from hemory._chats.own_answers import AnswerFinder
from hemory._core.arguments import read_conversation_id
from hemory._reconciling.gaps import DELETED
from hemory._storage.protocols import Storage
from hemory._storage.queries import messages_of
from hemory._storage.records import ConversationRecord
from hemory._storage.transactions import writing

Times = Iterable[datetime | str | None] | None


@runtime_checkable
class ConversationStore(Protocol):
    """Any store of chat logs that `transcript_search` can read, such as one of your own.

    Either method may be async. Such a store is searched with `await tool.acall(…)` on the tool that
    `transcript_search_tool` builds.
    """

    def list(self) -> Iterable[Any] | Awaitable[Iterable[Any]]:
        """Return the conversations, newest first, as ids or as mappings or objects with an `id`."""

    def get(self, id: str, /) -> Iterable[Any] | Awaitable[Iterable[Any] | None] | None:
        """Return the messages of the conversation with that `id`, or None if there is none."""


class Conversations:
    """The chat logs of a vault. Every vault has one as `vault.conversations`.

    It is a `ConversationStore` that can also be written to. Each call is one transaction, and
    raises `VaultError` if the storage fails or a write meets a read-only vault.

    Args:
        vault: The vault whose transactions it uses. Only a backend needs to build one.
    """

    def __init__(self, vault: Storage) -> None:
        self._vault = vault

    def list(self) -> builtins.list[str]:
        """List the conversations.

        Returns:
            Their ids, the most recently written first.
        """
        with self._vault.read() as reader:
            return [each.id for each in newest_first(reader.all(ConversationRecord))]

    def get(self, id: str) -> builtins.list[Any] | None:
        """Read a conversation.

        Args:
            id: The conversation's id.

        Returns:
            Its messages as they were saved, or None if there is no such conversation. An erased
            message is returned with its role and empty content.
        """
        with self._vault.read() as reader:
            conversation = find_conversation(reader, id)
            return None if conversation is None else read_messages(reader, conversation)

    def save(
        self,
        id: str,
        messages: Iterable[Any],
        *,
        title: str | None = None,
        project: str | None = None,
        times: Times = None,
        tags: Iterable[str] | None = None,
    ) -> None:
        """Store a conversation, in place of any that has the same id.

        If `messages` is a later version of the stored conversation, erased messages stay erased.

        Args:
            id: Up to 200 code points, with no line break.
            messages: JSON values, usually dicts with a `role` and a `content`.
            title: What to call it in a list. None keeps any title that it has.
            project: The folder that it is about. None keeps any that it has.
            times: For each message, when it was sent: an aware datetime, ISO 8601 text with an
                offset, or None. A new message without one gets the present time.
            tags: Tags for filtering searches. They are added to the conversation's own.

        Raises:
            InvalidInputError: An argument is malformed, or a message cannot be stored as JSON.
        """
        # Every vault imports this module, and only saving needs the code that compares histories.
        from hemory._chats.histories import save_messages

        id, bodies = read_conversation_id(id), encode_messages(messages)
        details = Details.read(title, project, times, len(bodies), tags)
        with writing(self._vault) as writer:
            save_messages(writer, id, bodies, details)

    def append(
        self,
        id: str,
        messages: Iterable[Any],
        *,
        title: str | None = None,
        project: str | None = None,
        times: Times = None,
        tags: Iterable[str] | None = None,
    ) -> None:
        """Add messages to the end of a conversation, and create it if it is new.

        Args:
            id: Up to 200 code points, with no line break.
            messages: JSON values, usually dicts with a `role` and a `content`.
            title: What to call it in a list. None keeps any title that it has.
            project: The folder that it is about. None keeps any that it has.
            times: For each message, when it was sent: an aware datetime, ISO 8601 text with an
                offset, or None. A new message without one gets the present time.
            tags: Tags for filtering searches. They are added to the conversation's own.

        Raises:
            InvalidInputError: An argument is malformed, or a message cannot be stored as JSON.
        """
        id, bodies = read_conversation_id(id), encode_messages(messages)
        details = Details.read(title, project, times, len(bodies), tags)
        with writing(self._vault) as writer:
            before = conversation_to_extend(writer, id)
            finder = AnswerFinder.continuing(writer, before.number, before.size)
            answers = [finder.answers_in(decode_message(body)) for body in bodies]
            append_messages(writer, before, bodies, details, own_answers=answers)

    def delete(self, id: str) -> bool:
        """Remove a conversation and its messages.

        When this returns, its words are in none of the vault's files. A sync does not bring it
        back, but importing its file does.

        Args:
            id: The conversation's id.

        Returns:
            True, or False if there was no such conversation.

        Raises:
            InvalidInputError: No conversation could have that id.
        """
        id = read_conversation_id(id)
        with writing(self._vault) as writer:
            writer.begin_erasing()
            conversation = find_conversation(writer, id)
            if conversation:
                erase_messages(
                    writer, conversation, messages_of(writer, conversation.number), DELETED
                )
                finish_erasing(writer, [id])
            return conversation is not None


def storage_of(conversations: Conversations) -> Storage:
    """Give the vault behind `conversations`, so that a tool can use its index."""
    return conversations._vault
