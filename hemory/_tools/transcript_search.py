"""`transcript_search`: find a phrase in stored chat messages.

Its output equals that of the tool's other ports byte for byte, so its rules for white space,
case and errors are theirs, and differ from those of the other seven tools.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from attrs import field, frozen

from hemory._storage.conversations import (
    Conversations,
    find_conversation,
    newest_first,
    read_messages,
    vault_of,
)
from hemory._storage.lookup import by_number
from hemory._storage.protocols import ConversationStore, MessageIndex, Vault, VaultReader
from hemory._tools import arguments
from hemory._tools.own_calls import without_calls_of
from hemory._tools.refusals import refusals_as_text
from hemory._values import output
from hemory._values.messages import decode_message, message_text
from hemory._values.records import ConversationRecord
from hemory._values.steps import Steps, run_sync, settled
from hemory._values.text import cut, encodable, fold, fold_ascii, squeeze_ascii_space

NAME = "transcript_search"
MAX_RESULTS = 20
SNIPPET_CHARS = 200
QUERY_REQUIRED = "query is required"
BAD_LIMIT = "limit must be an integer >= 1"

Numbered = Iterable[tuple[int, Any]]  # messages, each with its index in its conversation


def transcript_search(
    store: ConversationStore | Vault,
    query: str,
    *,
    conversation_id: str | None = None,
    limit: int | None = None,
    max_results: int = MAX_RESULTS,
    snippet_chars: int = SNIPPET_CHARS,
    unicode_case: bool = False,
    skip_own_calls: bool = False,
) -> str:
    """Find the messages that hold `query`, in the newest conversation first."""
    source = conversation_store(store)

    @refusals_as_text
    def answer() -> str:
        search = Search(source, max_results, snippet_chars, unicode_case, skip_own_calls)
        given = {"query": query, "conversationId": conversation_id, "limit": limit}
        return run_sync(search.run(as_models_mean_it(given)))[0]

    return answer()


def conversation_store(store: object) -> ConversationStore:
    source = store if hasattr(store, "list") else getattr(store, "conversations", None)
    if not isinstance(source, ConversationStore) or not callable(source.list):
        raise ValueError("transcript_search needs a vault, or a store with list() and get(id)")
    return source


def as_models_mean_it(given: Mapping[str, object]) -> dict[str, object]:
    """Read the arguments as leniently as the other seven tools do."""
    meant = {name: value for name, value in given.items() if not arguments.is_omitted(value)}
    if "limit" in meant:
        meant["limit"] = arguments.whole_number(meant["limit"])
    return meant


def _max_results(value: int) -> int:
    return arguments.positive(value, "max_results")


def _snippet_chars(value: int) -> int:
    return arguments.positive(value, "snippet_chars")


@frozen
class Search:
    """A store, and the host's options for searching it."""

    store: ConversationStore
    max_results: int = field(converter=_max_results)
    snippet_chars: int = field(converter=_snippet_chars)
    unicode_case: bool
    skip_own_calls: bool
    name: str = NAME

    def run(self, given: Mapping[str, Any]) -> Steps[tuple[str, bool]]:
        """The answer, and whether it is an error."""
        query, limit = given.get("query"), given.get("limit", self.max_results)
        query = squeeze_ascii_space(query) if isinstance(query, str) else ""
        if not query:
            return QUERY_REQUIRED, True
        most = None if isinstance(limit, str) else arguments.whole_number(limit)
        if most is None or most < 1:
            return BAD_LIMIT, True

        hits = _Hits(self, query, min(most, self.max_results))
        only = given.get("conversationId") or None
        if isinstance(self.store, Conversations):
            with vault_of(self.store).read() as reader:
                self._search_vault(reader, only, hits)
        else:
            ids = [only] if only else map(_id_of, (yield from settled(self.store.list())) or ())
            for id in ids:
                messages = None if id is None else (yield from settled(self.store.get(id)))
                hits.search_whole(id, messages or ())
        return hits.text(), False

    def _search_vault(self, reader: VaultReader, only: object, hits: "_Hits") -> None:
        if only is not None:
            if conversation := find_conversation(reader, only):
                hits.search_whole(conversation.id, read_messages(reader, conversation))
            return
        candidates = None
        if isinstance(reader, MessageIndex):
            candidates = reader.candidate_messages(hits.needle)
        if candidates is None:
            for conversation in newest_first(reader.all(ConversationRecord)):
                hits.search_whole(conversation.id, read_messages(reader, conversation))
            return
        found = defaultdict(list)
        for message in candidates:
            found[message.conversation].append((message.position, message.body))
        for conversation in newest_first(by_number(reader, ConversationRecord, found).values()):
            if self.skip_own_calls:  # a result is known by an earlier message's call
                hits.search_whole(conversation.id, read_messages(reader, conversation))
            else:
                bodies = sorted(found[conversation.number])
                hits.search(conversation.id, ((i, decode_message(body)) for i, body in bodies))


def _id_of(entry: Any) -> Any:
    return entry.get("id") if isinstance(entry, Mapping) else getattr(entry, "id", entry)


class _Hits:
    """The rows found so far, and a count of those past the limit."""

    def __init__(self, search: Search, query: str, most: int) -> None:
        self._search = search
        self._fold = fold if search.unicode_case else fold_ascii
        self._query = query
        self._most = most
        self._rows: list[str] = []
        self._more = 0
        self.needle = self._fold(query)

    def search_whole(self, conversation_id: object, messages: Iterable[Any]) -> None:
        if self._search.skip_own_calls:
            self.search(conversation_id, self._not_own(list(messages)))
        else:
            self.search(conversation_id, enumerate(messages))

    def search(self, conversation_id: object, messages: Numbered) -> None:
        for index, message in messages:
            text = message_text(message)
            start = self._fold(text).find(self.needle)
            if start < 0:
                continue
            if len(self._rows) == self._most:
                self._more += 1
                continue
            snippet = self._snippet(text, start)
            row = output.message_row(str(conversation_id), index, message.get("role"), snippet)
            self._rows.append(encodable(row))

    def text(self) -> str:
        more = [output.more_messages(self._more)] if self._more else []
        return "\n".join(self._rows + more) or output.NO_MATCHES

    def _not_own(self, messages: list[Any]) -> Iterator[tuple[int, Any]]:
        for index, rest in enumerate(without_calls_of(self._search.name, messages)):
            # Taking a part out joins its neighbours, which must not make a match of its own.
            if self.needle in self._fold(message_text(messages[index])):
                yield index, rest

    def _snippet(self, text: str, start: int) -> str:
        width = self._search.snippet_chars
        if self._search.unicode_case and len(text) > width:
            # The fold changes lengths: find the longest head that ends before the match.
            start = bisect_right(range(len(text)), start, key=lambda i: len(fold(text[:i]))) - 1
        return cut(text, start + len(self._query) // 2 - width // 2, width)
