"""A list of chat messages, bare or under `messages`, as OpenAI and Anthropic take them."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from hemory._importers.files.nodes import Node
from hemory._importers.files.source import Source
from hemory._importers.formats.agents.logs import ms_of
from hemory._importers.transcript import Chat

_TIMES = "timestamp", "created_at", "create_time", "created", "ts", "time"


def recognises(source: Source) -> bool:
    first = source.json.first_item()
    return _is_message(first) or _is_message((first or source.json)["messages"].first_item())


def _is_message(node: Node) -> bool:
    return node.has("role") and node.has("content", "tool_calls")


def read(source: Source) -> Iterator[Chat]:
    top = source.json.required()
    is_bare = top.first_item().has("role")
    for chat in [top] if is_bare else top.one_or_many():
        if messages := (chat if is_bare else chat.required("messages")).objects():
            title = chat.first_of("title", "name").title()
            yield Chat([each.value for each in messages], title, _times(chat, messages))
    if top["system"]:
        source.skipped.append("the system prompt, which is not among the messages")


def _times(chat: Node, messages: Sequence[Node]) -> Sequence[int | None]:
    """A message without a time has that of the one before, or else the first that is known."""
    given = [ms_of(each.first_of(*_TIMES).value) for each in (chat, *messages)]
    first = next(filter(None, given), None)
    return (
        list(accumulate(given[1:], lambda last, ms: ms or last, initial=first))[1:] if first else []
    )
