"""The exports of ChatGPT and Claude.ai, and plain lists of chat messages.

An export is one JSON list of conversations. It may be very large, so it is streamed, and a bad
conversation is left out with a warning. A conversation with an id becomes a `LogPart`, whose
messages keep their ids from the file, so that importing a later export adds only what is new. A
conversation without an id becomes a `Chat`, which is identified by its content.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from hemory._chats.messages import objects_in
from hemory._chats.providers import (
    Block,
    call_block,
    result_block,
    text_block,
    text_of,
    upload_blocks,
    without_base64,
)
from hemory._core.arguments import read_conversation_id
from hemory._core.errors import InvalidInputError
from hemory._core.localizer import SPOKEN_MS
from hemory._core.text import counted, lazy_pattern
from hemory._importers.agents.logs import MALFORMED, Row, ms_of, spoken, without_elements
from hemory._importers.documents import Node
from hemory._importers.parsed import Chat, LogPart, Turn
from hemory._importers.source import Source

T = TypeVar("T")

_MOST_BAD = 1_000  # bad conversations, past which the whole file is refused


def _each_conversation(source: Source, read: Callable[[Node], T | None]) -> Iterator[T]:
    """Apply `read` to each conversation, and warn of those that fail. If all do, raise."""
    problems, has_any = [], False
    for node in source.items() if source.first_items else source.json.required().items():
        try:
            conversation, has_any = read(node.as_object()), True
        except InvalidInputError as error:
            problems.append(str(error))
        except MALFORMED as error:
            where = node.path or "the top level"
            problems.append(f"{where}: its fields are not as expected ({error!r:.100})")
        else:
            if conversation:
                yield conversation
        if len(problems) > _MOST_BAD:
            raise InvalidInputError(f"over {_MOST_BAD:,} items are bad, as {problems[0]}")
    if problems and not has_any:
        raise InvalidInputError(problems[0])
    source.warnings += [f"a conversation was left out: {problem}" for problem in problems]


# The `conversations.json` of a ChatGPT export. Editing a prompt starts a branch, so the messages
# form a tree, and only the branch that ends at `current_node` is read.
#
#     [{"id": "c1", "current_node": "m1", "mapping": {"m1": {"parent": null, "message":
#       {"author": {"role": "user"}, "content": {"parts": ["Which port?"]}}}}}]

_CITATION = lazy_pattern(
    "【[^【】†]{0,20}†[^【】]{0,300}】|\ue200(?:file)?cite[^\ue200\ue201]{0,300}\ue201"
)
# ChatGPT embeds widgets in its text between private-use characters: U+E200, a kind, fields that
# each follow a U+E202, and U+E201.
_INLINE_WIDGET = lazy_pattern("\ue200[^\ue200\ue201]{0,5000}\ue201|[\ue203\ue204\ue206]")


def recognises_chatgpt(source: Source) -> bool:
    return any(item.has("mapping") for item in source.first_items)


def read_chatgpt(source: Source) -> Iterator[Chat | LogPart]:
    abandoned = 0
    for count, chat in _each_conversation(source, _chatgpt_conversation):
        abandoned += count
        if chat:
            yield chat
    if abandoned:
        source.skipped.append(f"{counted(abandoned, 'message')} on branches that an edit abandoned")


def _chatgpt_conversation(conversation: Node) -> tuple[int, Chat | LogPart | None]:
    """Return the number of messages on abandoned branches, and the chat unless it is empty."""
    mapping = conversation.required("mapping").as_object()
    path = _current_branch(conversation, mapping)
    abandoned = sum(bool(mapping[id]["message"]) for id in mapping.value.keys() - path)
    turns, ms = [], _created_ms(conversation)
    for key in path:
        node = mapping[key]["message"]
        if not node["metadata"]["is_visually_hidden_from_conversation"].value:
            text = without_base64(_INLINE_WIDGET.sub(_shown_for, _chatgpt_text(node)))
            if node["author"]["role"].value == "user":
                files = objects_in(node["metadata"]["attachments"].value)
                text = text_of([text, *upload_blocks((each.get("name") for each in files), text)])
            if message := _chatgpt_message(node, text):
                ms = _created_ms(node) or ms
                turns.append(Turn(message, key, ms))
        if report := _report_in(node):
            turns.append(Turn({"role": "assistant", "content": report}, f"{key} report", ms))
    id, title = conversation.first_of("conversation_id", "id").name(), conversation["title"].title()
    chat: Chat | LogPart
    if id:
        written_ms = round(_last_written(conversation) * 1000) or None
        id = read_conversation_id(id)
        chat = LogPart(id, turns, title, None, is_whole=True, is_export=True, written_ms=written_ms)
    else:
        chat = Chat([turn.message for turn in turns], title, [turn.ms for turn in turns])
    return abandoned, chat if turns else None


def _report_in(node: Node) -> str:
    """Return a message's Deep Research report, or "". It is in a widget's state, maybe as JSON."""
    state = node["metadata"]["chatgpt_sdk"]["widget_state"]
    with suppress(ValueError, RecursionError):
        state = Node(json.loads(state.value)) if isinstance(state.value, str) else state
    return _INLINE_WIDGET.sub(_shown_for, _chatgpt_text(state["report_message"])).strip()


def _last_written(node: Node) -> float:
    return node.first_of("update_time", "create_time").seconds() or 0


def _created_ms(node: Node) -> int | None:
    seconds = node["create_time"].value
    is_time = isinstance(seconds, int | float) and 0 < seconds < SPOKEN_MS.stop // 1000
    return round(seconds * 1000) if is_time else None


def _current_branch(conversation: Node, mapping: Node) -> list[str]:
    """Return the ids of the nodes from the root to `current_node`, by following parents up."""
    link = conversation["current_node"]
    if not link:  # without `current_node`, use the node whose message was written last
        ids = reversed(mapping.value)
        link = Node(max(ids, key=lambda id: _last_written(mapping[id]["message"]), default=None))
    path: dict[str, None] = {}
    while (id := link.name()) is not None:
        if id in path or not mapping[id]:
            raise link.error("the id of a node in the mapping, and no loop")
        path[id] = None
        link = mapping[id]["parent"]
    return list(reversed(path))


def _chatgpt_text(node: Node) -> str:
    content = node["content"]
    parts = content["parts"].value if isinstance(content["parts"].value, list) else []
    pieces = [part if isinstance(part, str) else Node(part)["text"].text() for part in parts]
    pieces.append(content.first_of("text", "result").text())
    return _CITATION.sub("", "\n".join(filter(None, pieces)))


def _shown_for(widget: re.Match[str]) -> str:
    """Return the text that the user saw for a widget: an entity's name, a link's text, or none."""
    kind, *fields = widget[0][1:-1].split("\ue202")
    if kind.endswith("entity") and fields:
        with suppress(ValueError, LookupError, TypeError):
            return str(json.loads(fields[0])[1])
    return fields[0] if kind in ("url", "link_title") and fields else ""


def _chatgpt_message(node: Node, text: str) -> dict[str, Any] | None:
    """Make a message in OpenAI's shape. The assistant's text to a `recipient` is a tool call."""
    if not text.strip():
        return None
    role, recipient = node["author"]["role"].text(), node["recipient"].name()
    if role == "assistant" and recipient not in (None, "all"):
        call = {"type": "function", "function": {"name": recipient, "arguments": text}}
        return {"role": role, "content": None, "tool_calls": [call]}
    return {"role": role, "content": text}


# The `conversations.json` of an export from Claude.ai.
#
#     [{"uuid": "c1", "name": "Ports", "chat_messages":
#       [{"uuid": "m1", "sender": "human", "text": "Which port?"}]}]

# What the export writes in place of a block that it cannot show as text.
_PLACEHOLDER = lazy_pattern(r"(?:```\s*)?This block is not supported[^\n`]{0,80}(?:\s*```)?")


def recognises_claude_ai(source: Source) -> bool:
    return any(item.has("chat_messages") for item in source.first_items)


def read_claude_ai(source: Source) -> Iterator[LogPart]:
    return _each_conversation(source, _claude_ai_conversation)


def _claude_ai_conversation(node: Node) -> LogPart | None:
    turns, ms = [], ms_of(node["created_at"].value)
    for index, row in enumerate(each.value for each in node["chat_messages"].objects()):
        ms = ms_of(row.get("created_at")) or ms
        role = "user" if row["sender"] == "human" else "assistant"
        if said := spoken(role, _claude_ai_blocks(row)):
            turns.append(Turn(said, str(row.get("uuid") or f"{ms} {index}"), ms))
    # The list may be out of order, and an answer may have the very time of its prompt.
    turns.sort(key=lambda turn: (turn.ms or 0, turn.message["role"] != "user"))
    id = read_conversation_id(node.required("uuid").name())
    return LogPart(id, turns, node["name"].title(), None, is_export=True) if turns else None


def _claude_ai_blocks(row: Row) -> Iterator[Block]:
    """Yield a message's text, tool use and attachments, without the model's thinking."""
    for part in row.get("content") or [{"type": "text", "text": row.get("text")}]:
        if part.get("type") == "text":
            text = _PLACEHOLDER.sub("", part.get("text") or "")
            yield text_block(without_elements(text, "antThinking").strip())
        elif part.get("type") == "tool_use":
            yield call_block(part.get("id"), part.get("name"), part.get("input"))
        elif part.get("type") == "tool_result":
            yield result_block(part.get("tool_use_id"), _claude_ai_result(part.get("content")))
        elif part.get("type") == "voice_note":
            yield text_block(part.get("text"))
    if row["sender"] == "human":
        lists = (objects_in(row.get(key)) for key in ("attachments", "files", "files_v2"))
        names = (each.get("file_name") for files in lists for each in files)
        yield from upload_blocks(names, text_of(row.get("text")))
    for attachment in row.get("attachments") or ():
        yield text_block(attachment.get("extracted_content"))


def _claude_ai_result(content: object) -> object:
    if not isinstance(content, list):
        return content
    return [part.get(key) for part in objects_in(content) for key in ("title", "url", "text")]


# A list of chat messages, bare or under `messages`, as the APIs of OpenAI and Anthropic take them.
#
#     [{"role": "user", "content": "Which port?"}, {"role": "assistant", "content": "8080."}]

_TIME_KEYS = "timestamp", "created_at", "create_time", "created", "ts", "time"


def recognises_messages(source: Source) -> bool:
    first = source.json.first_item()
    return _is_message(first) or _is_message((first or source.json)["messages"].first_item())


def _is_message(node: Node) -> bool:
    return node.has("role") and node.has("content", "tool_calls")


def read_messages(source: Source) -> Iterator[Chat]:
    top = source.json.required()
    is_bare = top.first_item().has("role")
    for chat in [top] if is_bare else top.one_or_many():
        if messages := (chat if is_bare else chat.required("messages")).objects():
            title = chat.first_of("title", "name").title()
            yield Chat([each.value for each in messages], title, _message_times(chat, messages))
    if top["system"]:
        source.skipped.append("the system prompt, which is not among the messages")


def _message_times(chat: Node, messages: Sequence[Node]) -> Sequence[int | None]:
    """Return a time for each message, or nothing if neither the chat nor any message has one.

    A message without a time takes that of the message before it, or else the first that is known.
    """
    stated = [ms_of(each.first_of(*_TIME_KEYS).value) for each in (chat, *messages)]
    latest = next((ms for ms in stated if ms), None)
    if latest is None:
        return []
    times = []
    for ms in stated[1:]:
        latest = ms or latest
        times.append(latest)
    return times
