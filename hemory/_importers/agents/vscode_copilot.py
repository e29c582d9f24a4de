"""The chats of Copilot in VS Code: a JSON document, or a log of the changes that build one.

A chat is a list of requests, each a prompt with its response. In a log, the first row is the whole
document, and each later row changes the value at the path `k`:

    {"kind": 0, "v": {"sessionId": "s1", "requests": []}}
    {"kind": 2, "k": ["requests"], "v": [{"requestId": "r1", "message": {"text": "Which port?"}}]}

A change may touch any earlier request, so such a log is always replayed from its top.

A fork gives each copied request a new id, and the time of the fork plus the request's index. It
keeps the request's `result`, in which Copilot has put an id of its own if the request was finished.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from attrs import evolve

from hemory._chats.messages import AGENT, objects_in
from hemory._chats.providers import (
    Block,
    call_block,
    flagged,
    result_block,
    text_block,
    upload_blocks,
)
from hemory._core.text import lazy_pattern
from hemory._importers.agents.logs import (
    LogReader,
    Row,
    json_beside,
    log_part,
    read_each,
    rows_of_log,
)
from hemory._importers.agents.programs import EDITORS, Folder, Program, folder_of_uri, user_folders
from hemory._importers.documents import Node
from hemory._importers.parsed import LogPart, Turn
from hemory._importers.source import Source

_EXTEND, _DELETE = 2, 3  # values of a change's `kind`. The other kinds set a value
_EMPTY_FENCE = lazy_pattern(r"\n`{3,}\n\s*`{3,}\n")  # left where the editor showed an edit
_BRANCH = lazy_pattern(r"\nCurrent branch: (\S+)\nDefault branch: ")  # in the context of a prompt
_OPENS_A_LOG = lazy_pattern(r'\{\s*"kind":\s*0\s*,\s*"v":')


def _is_log(source: Source) -> bool:
    return bool(_OPENS_A_LOG.match(source.opening)) and '"requests"' in source.opening


def _read_log(source: Source) -> Iterator[LogPart]:
    top: dict[str, Any] = {"v": {}}
    rows = (Node(row, f"row {number}") for number, row in enumerate(rows_of_log(source), 1))
    read_each(source, rows, partial(_apply, top))
    yield _part(source, Node(top["v"]))


def _apply(top: dict[str, Any], change: Row) -> list[Turn]:
    """Apply one change to the document in `top["v"]`. It returns no turns, to suit `read_each`.

    A change that extends a list first cuts it off at the index `i`, if it has one.
    """
    keys: list[Any] = ["v", *change.get("k", ())]
    parent: Any = top
    for key in keys[:-1]:
        parent = parent[key]
    last = keys[-1]
    if change["kind"] == _EXTEND:
        items = parent.setdefault(last, []) if isinstance(parent, dict) else parent[last]
        items[change.get("i", len(items)) :] = change.get("v") or []
    else:
        parent[last] = None if change["kind"] == _DELETE else change.get("v")
    return []


def _is_document(source: Source) -> bool:
    return source.json.has("requests") and source.json.has("responderUsername", "creationDate")


def _read_document(source: Source) -> Iterator[LogPart]:
    yield _part(source, source.json)


def _part(source: Source, chat: Node) -> LogPart:
    reader, requests = LogReader(), chat["requests"].items()
    reader.title = chat.first_of("customTitle", "computedTitle").title()
    reader.note_time(chat["creationDate"].value or source.content.modified)
    if source.content.has_neighbours:
        workspace = json_beside(source.path.parent.parent / "workspace.json")
        reader.project = folder_of_uri(workspace.first_of("folder", "workspace").value)
    turns = read_each(source, requests, partial(_turns, reader, chat["creationDate"].value))
    # An exported chat has no `sessionId`, so the id of its first request is used.
    id = chat["sessionId"].title() or chat["requests"].first_item()["requestId"].title()
    return log_part(reader, id or "", turns, source)


def _turns(reader: LogReader, created: object, request: Row) -> list[Turn]:
    """Give a request's turns, marked as inherited if a fork has copied it."""
    is_copy = isinstance(created, int) and request.get("timestamp") == created + reader.row_number
    turns = _turns_of_request(reader, request)
    return [
        evolve(turn, is_inherited=is_copy, is_redated=is_copy, time_in_forks="new")
        for turn in turns
    ]


def _turns_of_request(reader: LogReader, request: Row) -> Iterator[Turn]:
    """Yield a request's prompt, then each tool call and its result, and last the answer."""
    reader.note_time(request.get("timestamp"))
    id = request.get("requestId") or f"{reader.ms} {reader.row_number}"
    reader.row_number += 1
    about = Node(request)["result"]["metadata"]
    if branch := _BRANCH.search("".join(_leaves(about["renderedUserMessage"].value))):
        reader.branch = branch[1]

    def turn(role: str, block: Block, part: str, *more: Block) -> list[Turn]:
        shared = [f"{id} {part} {reader.ms}"]
        if kept_id := about["responseId"].title():
            shared.append(f"{kept_id} {reader.row_number} {part}")
        return reader.turn(role, [block, *more], f"{id} {part}", shared)

    prompt = request["message"]
    role = AGENT if request.get("isSystemInitiated") else "user"
    text = prompt if isinstance(prompt, str) else prompt["text"]
    yield from turn(role, text_block(text), "prompt", *upload_blocks(_attached(request), text))
    for tool_round in objects_in(about["toolCallRounds"].value):
        for call in objects_in(tool_round.get("toolCalls")):
            key, result = call["id"], about["toolCallResults"][call["id"]].value
            block = call_block(key, call["name"], call.get("arguments"))
            # A request that was stopped has no result for the calls that never ran.
            yield from turn("assistant", flagged(block, result is None), key)
            yield from turn("tool", result_block(key, "".join(_leaves(result))), f"{key} result")
    items = objects_in(request.get("response"))
    for item in items:
        reader.project = reader.project or folder_of_uri(item.get("baseUri"))
    answer = _EMPTY_FENCE.sub("\n", "".join(map(_shown, items))).strip()
    yield from turn("assistant", text_block(answer), "answer")


def _attached(request: Row) -> Iterator[str]:
    """Yield the names of the files that the user attached, without those that the editor added."""
    for variable in objects_in(Node(request)["variableData"]["variables"].value):
        is_added = variable.get("automaticallyAdded") or str(variable.get("id")).startswith(
            "vscode."
        )
        if variable.get("kind") in ("file", "image") and not is_added:
            yield str(variable.get("name") or "").removeprefix("file:")


def _shown(item: Row) -> str:
    """Return the text that one item of a response shows: Markdown, or a file's or symbol's name."""
    kind, node = item.get("kind"), Node(item)
    if kind == "inlineReference":
        target = node["inlineReference"]
        path = (target["uri"] or target["location"]["uri"] or target)["path"].text()
        return node["name"].text() or target["name"].text() or path.rpartition("/")[2]
    if kind in (None, "markdownContent"):
        return (node["content"] or node)["value"].text()
    return "\n" if kind == "toolInvocationSerialized" else ""


def _leaves(tree: object) -> Iterator[str]:
    """Yield the strings of a tool's result, which is stored as a tree of rendered nodes."""
    if isinstance(tree, str):
        yield tree
    elif isinstance(tree, list):
        for item in tree:
            yield from _leaves(item)
    elif isinstance(tree, dict):
        if tree.get("lineBreakBefore"):
            yield "\n"
        yield from _leaves(
            [tree.get(key) for key in ("text", "content", "value", "node", "children")]
        )


def _folders() -> Iterator[Folder]:
    for user in user_folders(*EDITORS):
        windows = sorted(user.glob("workspaceStorage/*/chatSessions"))
        for folder in (*windows, user / "globalStorage" / "emptyWindowChatSessions"):
            yield Folder(folder, r".*\.jsonl?", depth=0)


PROGRAM = Program(
    "vscode-copilot", _folders, documents=[(_is_log, _read_log), (_is_document, _read_document)]
)
