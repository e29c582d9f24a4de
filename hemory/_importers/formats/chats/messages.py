"""A list of chat messages, bare or under `messages`, as OpenAI and Anthropic take them."""

from collections.abc import Iterator

from hemory._importers.files.nodes import Node
from hemory._importers.files.source import Source
from hemory._importers.transcript import Chat


def recognises(source: Source) -> bool:
    first = source.json.first_item()
    return _is_message(first) or _is_message((first or source.json)["messages"].first_item())


def _is_message(node: Node) -> bool:
    return node.has("role") and node.has("content", "tool_calls")


def read(source: Source) -> Iterator[Chat]:
    top = source.json.required()
    is_bare = top.first_item().has("role")
    for log in [top] if is_bare else (each.required("messages") for each in top.one_or_many()):
        if messages := [message.value for message in log.objects()]:
            yield Chat(messages)
    if top["system"]:
        source.skipped.append("the system prompt, which is not among the messages")
