"""The session logs of GitHub's Copilot CLI.

Each session has a folder, whose `events.jsonl` has a row for each event:

    {"type": "session.start", "data": {"sessionId": "s1", "context": {"cwd": "/src/shop"}}}
    {"type": "user.message", "id": "e2", "data": {"content": "Which port?"}}
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from attrs import define

from hemory._chats.messages import AGENT, objects_in
from hemory._chats.providers import call_block, result_block, text_block, text_of, upload_blocks
from hemory._core.text import lazy_pattern
from hemory._importers.agents.logs import (
    LogReader,
    Row,
    split_rejection,
    text_beside,
    without_elements,
)
from hemory._importers.agents.programs import Folder, Program, folder_named_by
from hemory._importers.documents import Node
from hemory._importers.parsed import Turn

# The session's title, in the `workspace.yaml` beside the log.
_TITLE = lazy_pattern(r"^(?:name|summary): *[\"']?([^|>\s\"'].*?)[\"']?$", re.MULTILINE)
_FILES = "file", "blob"  # the kinds of attachment that are uploads
_REJECTION = lazy_pattern(
    r"The user rejected this tool call\. User feedback:(?P<typed>.*)", re.DOTALL
)


@define
class Reader(LogReader):
    @staticmethod
    def recognises(row: Row, path: Path) -> bool:
        return row["type"] in ("session.start", "user.message") and "data" in row

    def read(self, row: Row) -> Iterable[Turn]:
        kind, data = row.get("type"), row.get("data") or {}
        self.note_time(row.get("timestamp"))
        role, blocks = "tool", []  # a row that leaves `blocks` empty makes no turn
        if kind == "session.start" and not self.id:
            self.id, self.project = str(data["sessionId"]), (data.get("context") or {}).get("cwd")
            self.branch = Node(data)["context"]["branch"].title()
        elif kind == "session.context_changed":
            self.branch = data.get("branch") or self.branch
        elif kind == "session.title_changed":
            self.title = data.get("title")
        elif kind == "user.message":
            typed = without_elements(
                text_of(data["content"]), "skill-context", "system_notification"
            )
            role, blocks = AGENT if row.get("agentId") else "user", [text_block(typed)]
            files = (
                each for each in objects_in(data.get("attachments")) if each.get("type") in _FILES
            )
            blocks += upload_blocks((each.get("displayName") for each in files), typed)
        elif kind == "assistant.message":
            role, blocks = "assistant", [text_block(data.get("content"))]
            for call in data.get("toolRequests") or ():
                blocks.append(
                    call_block(call.get("toolCallId"), call.get("name"), call.get("arguments"))
                )
        elif kind == "tool.execution_complete":
            result = data.get("result") or data.get("error")
            if isinstance(result, dict):
                result = result.get("content", result.get("message"))
            is_error = data.get("success") is False or data.get("error")
            blocks = [result_block(data.get("toolCallId"), result, is_error)]
            if not data.get("result"):
                role, blocks = "user", split_rejection(blocks[0], _REJECTION)
        return self.turn(role, blocks, row.get("id"), [f"{row.get('id')} {self.ms}"])

    def look_beside(self, path: Path) -> None:
        if named := _TITLE.search(text_beside(path.with_name("workspace.yaml"))):
            self.title = self.title or named[1]


def _folders() -> Iterator[Folder]:
    yield Folder(folder_named_by("COPILOT_HOME", Path.home() / ".copilot") / "session-state")


PROGRAM = Program("copilot-cli", _folders, Reader)
