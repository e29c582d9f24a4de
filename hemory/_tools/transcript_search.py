"""`transcript_search`: find a phrase in stored chat messages.

The tool has other implementations, its *ports*, and its output equals theirs byte for byte. So its
rules for white space, case and errors are theirs, and differ from those of hemory's other tools:
there is no header and no cursor, and a bad call gets a bare sentence in place of `# error:`.

It works on any `ConversationStore`, by reading every conversation. On a vault, the index first
narrows the search to candidate messages. Either way `_Hits` does the matching, so the results are
the same.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from attrs import field, frozen

from hemory._chats.chat_storage import find_conversation, newest_first, read_messages
from hemory._chats.conversations import Conversations, ConversationStore, storage_of
from hemory._chats.messages import decode_message, function_of, message_text, objects_in, raw_text
from hemory._core import arguments
from hemory._core.errors import Refusal
from hemory._core.system import Steps, awaited_if_needed, logging_if_slow, run_sync
from hemory._core.text import cut, encodable, find_folded, fold, fold_ascii, squeeze_ascii_space
from hemory._storage.protocols import VaultReader
from hemory._storage.queries import by_number
from hemory._storage.records import ConversationRecord
from hemory._tools import formatters
from hemory._tools.declaration import Answer, Argument, Caller, Declaration, error_answer
from hemory._tools.formatters import MAX_RESULTS, SNIPPET_CHARS
from hemory._tools.toolkit import Tool
from hemory._vault import Vault

NAME = "transcript_search"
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
    """Find a phrase in stored chat messages, the most recently written conversation first.

    Args:
        store: A vault, or any `ConversationStore` whose methods are not async.
        query: The phrase. It is matched literally, ignoring the case of A to Z and the amount of
            white space.
        conversation_id: Search only this conversation.
        limit: The most rows to return. It is capped at `max_results`.
        max_results: The most rows that any call returns.
        snippet_chars: How many code points of a long message to show around the match.
        unicode_case: Whether to ignore case in every script, as `search_memory` does.
        skip_own_calls: Whether to leave out this tool's own earlier calls and their results.

    Returns:
        A row `<conversation id>#<index> <role>: <snippet>` for each matching message, and then
        `(+<k> more)` if there are more, or else `no matches`. A bad call gives `query is required`
        or `limit must be an integer >= 1`.

    Raises:
        TypeError: The store is async. Use `transcript_search_tool` and its `acall` for that.
        ValueError: The store has no `list` and `get`.
        VaultError: The storage failed.
    """
    source = conversation_store(store)

    try:
        search = Search(source, max_results, snippet_chars, unicode_case, skip_own_calls)
        given = {"query": query, "conversationId": conversation_id, "limit": limit}
        return run_sync(search.run(as_models_mean_it(given))).text
    except Refusal as refusal:
        return error_answer(refusal).text


def conversation_store(store: object) -> ConversationStore:
    """Return the store itself, or the `conversations` of a vault."""
    source = store if hasattr(store, "list") else getattr(store, "conversations", None)
    if not isinstance(source, ConversationStore) or not callable(source.list):
        raise ValueError("transcript_search needs a vault, or a store with list() and get(id)")
    return source


def as_models_mean_it(given: Mapping[str, object]) -> dict[str, object]:
    """Read the arguments as leniently as the other tools do: null is omitted, and "5" is 5."""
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
    """A store, and the search options that the application sets and the model cannot."""

    store: ConversationStore
    max_results: int = field(converter=_max_results)
    snippet_chars: int = field(converter=_snippet_chars)
    unicode_case: bool
    skip_own_calls: bool
    name: str = NAME  # what the model calls the tool, by which its own calls are recognised

    def run(self, given: Mapping[str, Any]) -> Steps[Answer]:
        """Search, reading the arguments as strictly as the tool's other ports do."""
        query, limit = given.get("query"), given.get("limit", self.max_results)
        query = squeeze_ascii_space(query) if isinstance(query, str) else ""
        if not query:
            return Answer(QUERY_REQUIRED, "error")
        most = None if isinstance(limit, str) else arguments.whole_number(limit)
        if most is None or most < 1:
            return Answer(BAD_LIMIT, "error")

        hits = _Hits(self, query, min(most, self.max_results))
        only = given.get("conversationId") or None
        if isinstance(self.store, Conversations):
            with logging_if_slow(self.name), storage_of(self.store).read() as reader:
                self._search_vault(reader, only, hits)
        else:
            yield from self._search_store(only, hits)
        return hits.answer()

    def _search_store(self, only: object, hits: "_Hits") -> Steps[None]:
        """Search a store whose methods may be async: all of it, or the conversation `only`."""
        ids: list[Any] = [only]
        if only is None:
            entries = yield from awaited_if_needed(self.store.list())
            ids = [id for id in map(_id_of, entries or ()) if id is not None]
        for id in ids:
            messages = yield from awaited_if_needed(self.store.get(id))
            hits.search_whole(id, messages or ())

    def _search_vault(self, reader: VaultReader, only: object, hits: "_Hits") -> None:
        """Search a vault: the conversation `only`, or else the index's candidate messages."""
        if only is not None:
            if conversation := find_conversation(reader, only):
                hits.search_whole(conversation.id, read_messages(reader, conversation))
            return
        found = defaultdict(list)
        for message in reader.candidate_messages([hits.needle]):
            found[message.conversation].append((message.position, message.body))
        # Only the call before a tool's result says which tool it is from. So to skip this tool's
        # own results, a chat that mentions the tool has to be read whole.
        calls = reader.candidate_messages([self.name]) if self.skip_own_calls and found else ()
        calling = {each.conversation for each in calls if self.name in each.body}
        for conversation in newest_first(by_number(reader, ConversationRecord, found).values()):
            if conversation.number in calling:
                hits.search_whole(conversation.id, read_messages(reader, conversation))
            else:
                bodies = sorted(found[conversation.number])
                hits.search(conversation.id, ((i, decode_message(body)) for i, body in bodies))


def _id_of(entry: Any) -> Any:
    """Return the id in an item of a store's `list()`: a mapping, an object, or the id itself."""
    return entry.get("id") if isinstance(entry, Mapping) else getattr(entry, "id", entry)


def _without_calls_of(name: str, messages: Iterable[Any]) -> Iterator[Any]:
    """Yield each message without the parts that call the tool `name` or hold its results.

    A message that has nothing else is still yielded, so that the others keep their indexes.
    """
    # The tool of each call id. Some providers reuse an id in a later turn, so the latest counts.
    called: dict[str, object] = {}

    def is_own(part: Mapping[str, Any]) -> bool:
        if part.get("type") == "tool_result":
            return called.get(str(part.get("tool_use_id"))) == name
        if part.get("type") != "tool_use" and not function_of(part):
            return False
        called[str(part.get("id"))] = tool = (function_of(part) or part).get("name")
        return tool == name

    for message in messages:
        if not isinstance(message, Mapping):
            yield message
            continue
        tool = message.get("name") or called.get(str(message.get("tool_call_id")))
        if message.get("role") in ("tool", "function") and tool == name:
            yield {"role": message["role"]}
            continue
        content = message.get("content")
        if not isinstance(content, str):
            content = [part for part in objects_in(content) if not is_own(part)]
        calls = [call for call in objects_in(message.get("tool_calls")) if not is_own(call)]
        yield {**message, "content": content, "tool_calls": calls}


class _Hits:
    """Matches messages, and keeps the hits found so far and a count of those past the limit."""

    def __init__(self, search: Search, query: str, most: int) -> None:
        self._search = search
        self._query = query
        self._most = most
        self._hits: list[dict[str, Any]] = []
        self._more = 0
        self.needle = fold(query) if search.unicode_case else fold_ascii(query)
        words = map(re.escape, self.needle.split(" "))
        self._in_any_spacing = re.compile(r"\s++".join(words), re.ASCII)

    def search_whole(self, conversation_id: object, messages: Iterable[Any]) -> None:
        """Search a whole conversation. Unlike `search`, this applies `skip_own_calls`."""
        if self._search.skip_own_calls:
            self.search(conversation_id, self._not_own(list(messages)))
        else:
            self.search(conversation_id, enumerate(messages))

    def search(self, conversation_id: object, messages: Numbered) -> None:
        for index, message in messages:
            if not self._matches(message):
                continue
            if len(self._hits) == self._most:
                self._more += 1
                continue
            role = message.get("role")
            self._hits.append(
                {
                    "conversation_id": encodable(str(conversation_id)),
                    "index": index,
                    "role": encodable(role) if isinstance(role, str) else "unknown",
                    "snippet": encodable(self._snippet(message_text(message))),
                }
            )

    def answer(self) -> Answer:
        rows = [formatters.message_row(**hit) for hit in self._hits]
        if self._more:
            rows.append(formatters.more_messages(self._more))
        rows = rows or [formatters.NO_MATCHES]
        record = {"hits": self._hits, "omitted": self._more}
        return Answer("\n".join(rows), rows=rows, record=lambda: record)

    def _not_own(self, messages: list[Any]) -> Iterator[tuple[int, Any]]:
        for index, rest in enumerate(_without_calls_of(self._search.name, messages)):
            # Removing a part joins the text on either side of it, which could form a false match.
            # So the message has to match as it was, too.
            if self._matches(messages[index]):
                yield index, rest

    def _matches(self, message: object) -> bool:
        """Whether `_find` would find the query in the message's text.

        Most hits are only counted, so this avoids the slow part: squeezing the text's white space.
        """
        text = raw_text(message)
        if self._search.unicode_case and not (text.isascii() and self._query.isascii()):
            # Folding can make new spaces, and those must match exactly.
            return self._find(squeeze_ascii_space(text)) >= 0
        return bool(self._in_any_spacing.search(fold_ascii(text)))

    def _find(self, text: str) -> int:
        if self._search.unicode_case:
            return find_folded(text, self.needle)
        return fold_ascii(text).find(self.needle)

    def _snippet(self, text: str) -> str:
        start, width = self._find(text), self._search.snippet_chars
        return cut(text, start + len(self._query) // 2 - width // 2, width)


@frozen(kw_only=True)
class _Declaration(Declaration):
    """Runs a `Search` directly, since the public function takes a store and returns only text."""

    def run(
        self,
        vault: Vault,
        given: Mapping[str, Any],
        options: Mapping[str, Any],
        caller: Caller,
    ) -> Steps[Answer]:
        search = Search(vault.conversations, **options)
        return search.run(as_models_mean_it(self.checked(given)))


TRANSCRIPT_SEARCH_DESCRIPTION = """\
Search stored chats, tool calls and results included. Matching is \
lexical: one literal phrase, ignoring ASCII case, so try other words too. Rows, newest chat \
first:
<conversationId>#<message index> <role>: <snippet>
A last row '(+<k> more)' counts further hits: narrow the query. Else 'no matches'."""


TRANSCRIPT_SEARCH = _Declaration(
    function=transcript_search,
    description=TRANSCRIPT_SEARCH_DESCRIPTION,
    arguments=[
        Argument(
            "query",
            "string",
            "The phrase to find.",
            required=True,
            flag="query",
            help="The phrase to find. Without it, list the ids.",
        ),
        Argument(
            "conversationId",
            "string",
            "Only this chat.",
            flag="--conversation-id",
            metavar="ID",
        ),
        Argument("limit", "integer", "The most rows.", metavar="N"),
    ],
    host_options=["max_results", "snippet_chars", "unicode_case", "skip_own_calls"],
    command="chats",
    command_help="search or list chat logs",
    is_specified=True,
)


@frozen
class OnStore:
    """The handler of `transcript_search` over any store of chats. It never asks for approval."""

    search: Search

    def run(self, given: Mapping[str, Any], caller: Caller) -> Steps[Answer]:
        return self.search.run(given)

    def impact(self, given: Mapping[str, Any], context: Any) -> Steps[None]:
        yield from ()


def transcript_search_tool(
    store: ConversationStore | Vault,
    *,
    max_results: int = MAX_RESULTS,
    snippet_chars: int = SNIPPET_CHARS,
    name: str = NAME,
    unicode_case: bool = False,
    skip_own_calls: bool = False,
    description: str = TRANSCRIPT_SEARCH_DESCRIPTION,
) -> Tool:
    """Build `transcript_search` as a `Tool` of its own, over any store of chats.

    It reads its arguments as strictly as other implementations of `transcript_search` do, so a
    `limit` of null or "5" is an error here, though not in a `Toolkit`.

    Args:
        store: A vault, or any `ConversationStore`. An async store needs the tool's `acall`.
        max_results: The most rows that any call returns.
        snippet_chars: How many code points of a long message to show around the match.
        name: What the model calls the tool.
        unicode_case: Whether to ignore case in every script, and not only from A to Z.
        skip_own_calls: Whether to leave out the tool's own earlier calls and their results.
        description: What the model is told about the tool.

    Returns:
        A read-only tool.

    Raises:
        InvalidInputError: One of the sizes is not an integer of 1 or more.
        ValueError: The store has no `list` and `get`.
    """
    search = Search(
        conversation_store(store),
        max_results,
        snippet_chars,
        unicode_case,
        skip_own_calls,
        name=name,
    )
    return Tool(name, description, TRANSCRIPT_SEARCH.schema(), True, OnStore(search))
