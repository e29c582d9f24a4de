"""The session logs of Pi, a coding agent.

    {"type": "session", "id": "s1", "cwd": "/src/shop"}
    {"type": "message", "id": "a1b2c3d4", "parentId": null,
     "message": {"role": "user", "content": "Which port?"}}

The rows form a tree by `parentId`. All branches are read, even abandoned ones, in the file's order.
OpenClaw, another agent, writes the same rows. Outside OpenClaw's folder its logs look like Pi's, so
this reader also removes the text that OpenClaw adds to a prompt, and reads who sent a message.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from attrs import define

from hemory._chats.messages import AGENT
from hemory._chats.providers import Block, call_block, result_block, text_block
from hemory._core.text import lazy_pattern
from hemory._importers.agents.logs import LogReader, Row
from hemory._importers.agents.programs import Folder, Program, folder_named_by
from hemory._importers.documents import Node
from hemory._importers.parsed import Turn

# The roles of instructions, recaps and what an extension adds.
_NOT_SAID = "system", "compactionSummary", "branchSummary", "custom", "hookMessage"
_SKILL = lazy_pattern(r'<skill name="([^"\n]*)"[^>]*>\n.*?\n</skill>', re.DOTALL)

# What OpenClaw puts before a message from a chat channel: notices, metadata and a timestamp.
_ENVELOPE = lazy_pattern(
    r"(?:\s*(?:System(?: \(untrusted\))?: \[.*"
    r"|.{1,60}\(untrusted[^)\n]*\):\n```json\n(?s:.*?)\n```))*"
    r"\s*(?:\[\w{3} \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]{0,20}\] )?"
)
_METADATA = lazy_pattern(r"^(.+) \(untrusted metadata\):\n```json\n((?s:.*?))\n```", re.MULTILINE)
# The openings of the prompts that OpenClaw sends by itself.
_NOT_TYPED = (
    "Read HEARTBEAT.md",
    "A new session was started via",
    "Pre-compaction memory flush",
    "[cron:",
)


@define
class Reader(LogReader):
    @staticmethod
    def recognises(row: Row, path: Path) -> bool:
        if row["type"] == "session":
            return "id" in row and "cwd" in row
        return row["type"] == "message" and "parentId" in row and "role" in row["message"]

    def read(self, row: Row) -> Iterable[Turn]:
        self.note_time(row.get("timestamp"))
        if row.get("type") == "session" and not self.id:
            self.id, self.project = str(row["id"]), row.get("cwd")
        elif row.get("type") == "session_info":
            self.title = row.get("name")
        elif row.get("type") == "message":
            # `shared` recognises this message in a fork (a session that starts as a copy of
            # another). It includes the time, since ids of only eight hex digits can collide.
            shared = [f"{row.get('id')} {self.ms}"]
            role, blocks = _said(row["message"])
            about = Node(row["message"])
            if about["model"].value == "delivery-mirror":  # OpenClaw's copy of a reply as sent
                return ()
            if role == "user":
                name = _sender(about["__openclaw"], blocks[0].get("text", "") if blocks else "")
                blocks = [text_block(_typed(e["text"])) if "text" in e else e for e in blocks]
                if name and (first := next((e for e in blocks if e.get("text")), None)):
                    first["text"] = f"{name}: {first['text']}"
            is_relayed = about["provenance"]["kind"].value in ("inter_session", "internal_system")
            if is_relayed or (role == "user" and _is_from_another(about["__openclaw"])):
                role = AGENT
            return self.turn(role, blocks, row.get("id"), shared)
        return ()


def _is_from_another(sender: Node) -> bool:
    return sender["senderIsOwner"].value is False


def _sender(sender: Node, text: str) -> str | None:
    """Name who wrote a message in a channel of OpenClaw, unless that is taken to be the user.

    Older versions name the sender only in the envelope, and do not say who the owner is. There,
    everyone in a group is named.
    """
    if sender["senderIsOwner"].value:
        return None
    envelope, sections = _ENVELOPE.match(text), {}
    for heading, fields in _METADATA.findall(envelope[0] if envelope else ""):
        with suppress(ValueError):
            sections[heading] = json.loads(fields)
    chat, person = Node(sections)["Conversation info"], Node(sections)["Sender"]
    if not (_is_from_another(sender) or chat["is_group_chat"].value):
        return None
    names = [sender["senderName"], sender["senderUsername"], person["name"], person["label"]]
    names += [chat["sender"], sender["senderId"]]
    return next((str(each.value) for each in names if each.value), None)


def _typed(text: str) -> str:
    """Recover what the user typed, from a prompt that the program has expanded."""
    if skill := _SKILL.match(text):  # the log has the skill's text in place of the command
        return f"/skill:{skill[1]} {text[skill.end() :].strip()}".strip()
    text = _ENVELOPE.sub("", text, count=1)
    return "" if text.startswith(_NOT_TYPED) else text


def _said(fields: Row) -> tuple[str, list[Block]]:
    """Return a message's role and blocks. A shell command is written `! ls`, with its output."""
    role, content = fields["role"], fields.get("content")
    if role == "toolResult":
        return "tool", [result_block(fields.get("toolCallId"), content, fields.get("isError"))]
    if role == "bashExecution":
        command = text_block(f"! {fields['command']}")
        return "user", [command, result_block(None, fields.get("output"))]
    if role in _NOT_SAID:
        return role, []
    if role not in ("user", "assistant"):
        raise ValueError(f"unknown role {role}")
    return role, list(map(_block, content if isinstance(content, list) else [content]))


def _block(part: object) -> Block:
    if not isinstance(part, dict):
        return text_block(part)
    if part.get("type") == "toolCall":
        return call_block(part.get("id"), part.get("name"), part.get("arguments"))
    return text_block(part.get("text") if part.get("type") == "text" else None)


def _folders() -> Iterator[Folder]:
    home = folder_named_by("PI_CODING_AGENT_DIR", Path.home() / ".pi" / "agent")
    yield Folder(folder_named_by("PI_CODING_AGENT_SESSION_DIR", home / "sessions"))


PROGRAM = Program("pi", _folders, Reader)
