"""The exports of chat services, and plain lists of messages."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any, TypeVar

from hemory._chats.messages import objects_in
from hemory._chats.providers import Block, call_block, result_block, text_block, without_base64
from hemory._core.arguments import read_conversation_id
from hemory._core.errors import InvalidInputError
from hemory._core.localizer import SPOKEN_MS
from hemory._core.text import counted
from hemory._importers.agents.logs import MALFORMED, Row, ms_of, spoken, without_elements
from hemory._importers.documents import Node
from hemory._importers.parsed import Chat, LogPart, Turn
from hemory._importers.source import Source

# What the exports of chat services have in common: a long list of conversations, some bad.

T = TypeVar("T")

_MOST_BAD = 1_000


def is_export_with(key: str, source: Source) -> bool:
    return any(item.has(key) for item in source.first_items)


def each_conversation(source: Source, read: Callable[[Node], T | None]) -> Iterator[T]:
    """Read them in turn, and warn of each that cannot be read. If none can, the file is refused."""
    problems, has_any = [], False
    for node in source.items() if source.first_items else source.json.required().items():
        try:
            if not isinstance(node.value, dict):
                raise node.error("an object")
            conversation, has_any = read(node), True
        except InvalidInputError as error:
            problems.append(str(error))
        except MALFORMED as error:
            where = node.path or "the top level"
            problems.append(f"{where}: its fields are not as expected ({error!r:.100})")
        else:
            yield from filter(None, [conversation])
        if len(problems) > _MOST_BAD:
            raise InvalidInputError(f"over {_MOST_BAD:,} items are bad, as {problems[0]}")
    if problems and not has_any:
        raise InvalidInputError(problems[0])
    source.warnings += [f"a conversation was left out: {problem}" for problem in problems]


# The `conversations.json` of a ChatGPT export.

_CITATION = re.compile(
    "【[^【】†]{0,20}†[^【】]{0,300}】|\ue200(?:file)?cite[^\ue200\ue201]{0,300}\ue201"
)
_MARK = re.compile("\ue200[^\ue200\ue201]{0,5000}\ue201|[\ue203\ue204\ue206]")


def recognises_chatgpt(source: Source) -> bool:
    return is_export_with("mapping", source)


def read_chatgpt(source: Source) -> Iterator[Chat | LogPart]:
    abandoned = 0
    for count, chat in each_conversation(source, _chatgpt_conversation):
        abandoned += count
        yield from filter(None, [chat])
    if abandoned:
        source.skipped.append(f"{counted(abandoned, 'message')} on branches that an edit abandoned")


def _chatgpt_conversation(conversation: Node) -> tuple[int, Chat | LogPart | None]:
    """Give how many messages are off its current branch, and the chat."""
    mapping = conversation.required("mapping")
    if not isinstance(mapping.value, dict):
        raise mapping.error("an object")
    path = _current_branch(conversation, mapping)
    abandoned = sum(bool(mapping[id]["message"]) for id in mapping.value.keys() - path)
    turns, ms = [], _created_ms(conversation)
    for key, node in ((key, mapping[key]["message"]) for key in path):
        if not node["metadata"]["is_visually_hidden_from_conversation"].value:
            for message in _message(node, without_base64(_MARK.sub(_shown_for, _text(node)))):
                turns.append(Turn(message, key, ms := _created_ms(node) or ms))
        if report := _report_in(node):
            turns.append(Turn({"role": "assistant", "content": report}, f"{key} report", ms))
    id, title = conversation.first_of("conversation_id", "id").name(), conversation["title"].title()
    chat: Chat | LogPart = Chat(
        [turn.message for turn in turns], title, [turn.ms for turn in turns]
    )
    if id:
        written_ms = round(_last_written(conversation) * 1000) or None
        chat = LogPart(read_conversation_id(id), turns, title, None, True, written_ms)
    return abandoned, chat if turns else None


def _report_in(node: Node) -> str:
    """Deep Research keeps its report in the state of a widget, which may be JSON text."""
    state = node["metadata"]["chatgpt_sdk"]["widget_state"]
    with suppress(ValueError, RecursionError):
        state = Node(json.loads(state.value)) if isinstance(state.value, str) else state
    return _MARK.sub(_shown_for, _text(state["report_message"])).strip()


def _last_written(node: Node) -> float:
    return node.first_of("update_time", "create_time").seconds() or 0


def _created_ms(node: Node) -> int | None:
    seconds = node["create_time"].value
    is_time = isinstance(seconds, int | float) and 0 < seconds < SPOKEN_MS.stop // 1000
    return round(seconds * 1000) if is_time else None


def _current_branch(conversation: Node, mapping: Node) -> list[str]:
    link = conversation["current_node"]
    if not link:  # then the branch that was written to last
        ids = reversed(mapping.value)
        link = Node(max(ids, key=lambda id: _last_written(mapping[id]["message"]), default=None))
    path: dict[str, None] = {}
    while (id := link.name()) is not None:
        if id in path or not mapping[id]:
            raise link.error("the id of a node in the mapping, and no loop")
        path[id] = None
        link = mapping[id]["parent"]
    return list(reversed(path))


def _text(node: Node) -> str:
    content = node["content"]
    parts = content["parts"].value if isinstance(content["parts"].value, list) else []
    pieces = [part if isinstance(part, str) else Node(part)["text"].text() for part in parts]
    pieces.append(content.first_of("text", "result").text())
    return _CITATION.sub("", "\n".join(filter(None, pieces)))


def _shown_for(mark: re.Match[str]) -> str:
    """An entity shows as its name, and a link as its text. Other marks stand for widgets."""
    kind, *fields = mark[0][1:-1].split("\ue202")
    if kind.endswith("entity") and fields:
        with suppress(ValueError, LookupError, TypeError):
            return str(json.loads(fields[0])[1])
    return fields[0] if kind in ("url", "link_title") and fields else ""


def _message(node: Node, text: str) -> list[dict[str, Any]]:
    if not text.strip():
        return []
    role, recipient = node["author"]["role"].text(), node["recipient"].name()
    if role == "assistant" and recipient not in (None, "all"):
        call = {"type": "function", "function": {"name": recipient, "arguments": text}}
        return [{"role": role, "content": None, "tool_calls": [call]}]
    return [{"role": role, "content": text}]


# The `conversations.json` of an export from Claude.ai.

_PLACEHOLDER = re.compile(r"(?:```\s*)?This block is not supported[^\n`]{0,80}(?:\s*```)?")


def recognises_claude_ai(source: Source) -> bool:
    return is_export_with("chat_messages", source)


def read_claude_ai(source: Source) -> Iterator[LogPart]:
    return each_conversation(source, _claude_ai_conversation)


def _claude_ai_conversation(node: Node) -> LogPart | None:
    turns, ms = [], ms_of(node["created_at"].value)
    for index, row in enumerate(each.value for each in node["chat_messages"].objects()):
        ms = ms_of(row.get("created_at")) or ms
        role = "user" if row["sender"] == "human" else "assistant"
        if said := spoken(role, _blocks(row)):
            turns.append(Turn(said, str(row.get("uuid") or f"{ms} {index}"), ms))
    # The list may be out of order, and an answer may have the very time of its prompt.
    turns.sort(key=lambda turn: (turn.ms or 0, turn.message["role"] != "user"))
    id = read_conversation_id(node.required("uuid").name())
    return LogPart(id, turns, node["name"].title(), None) if turns else None


def _blocks(row: Row) -> Iterator[Block]:
    for part in row.get("content") or [{"type": "text", "text": row.get("text")}]:
        if part.get("type") == "text":
            text = _PLACEHOLDER.sub("", part.get("text") or "")
            yield text_block(without_elements(text, "antThinking").strip())
        elif part.get("type") == "tool_use":
            yield call_block(part.get("id"), part.get("name"), part.get("input"))
        elif part.get("type") == "tool_result":
            yield result_block(part.get("tool_use_id"), _result(part.get("content")))
        elif part.get("type") == "voice_note":
            yield text_block(part.get("text"))
    for attachment in row.get("attachments") or ():
        yield text_block(attachment.get("extracted_content"))


def _result(content: object) -> object:
    if not isinstance(content, list):
        return content
    return [part.get(key) for part in objects_in(content) for key in ("title", "url", "text")]


# A list of chat messages, bare or under `messages`, as OpenAI and Anthropic take them.

_TIMES = "timestamp", "created_at", "create_time", "created", "ts", "time"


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
