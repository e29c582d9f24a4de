"""The session logs of Qwen Code.

Rows are laid out like Claude Code's, but a message's content is a list of Gemini API `parts`:

    {"type": "user", "sessionId": "s1", "uuid": "u1", "cwd": "/src/shop",
     "message": {"role": "user", "parts": [{"text": "Which port?"}]}}

A subagent's rows are a conversation of their own, with the id `<session>/agent-<agent id>`.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from attrs import define

from hemory._chats.messages import AGENT
from hemory._chats.providers import call_block, text_block
from hemory._importers.agents.gemini_cli import result_in, said_in
from hemory._importers.agents.logs import LogReader, Row, without_elements
from hemory._importers.agents.programs import Folder, Program, folder_named_by
from hemory._importers.documents import Node
from hemory._importers.parsed import Turn


@define
class Reader(LogReader):
    @staticmethod
    def recognises(row: Row, path: Path) -> bool:
        return "sessionId" in row and ("systemPayload" in row or "parts" in row["message"])

    def read(self, row: Row) -> Iterable[Turn]:
        kind, agent = row.get("type"), row.get("agentId")
        if row.get("subtype") == "custom_title":
            self.title = row["systemPayload"]["customTitle"]
        is_injected = kind == "user" and row.get("provenance") in ("system", "hook")
        if kind not in ("user", "assistant", "tool_result") or is_injected or row.get("isMeta"):
            return ()
        self.id = f"{row['sessionId']}" + (f"/agent-{agent}" if agent else "")
        self.project = self.project or row.get("cwd")
        self.branch = row.get("gitBranch") or self.branch
        self.note_time(row.get("timestamp"))
        parts = row["message"]["parts"]
        role, text = "assistant", said_in(parts)
        if kind != "assistant":
            # In a subagent's conversation, whoever prompts it counts as the user.
            is_prompt = agent or row.get("provenance", "real_user") == "real_user"
            role = "user" if kind == "user" and is_prompt else AGENT
            # If the program expanded a prompt, the row also has it as it was typed.
            typed = Node(row)["systemPayload"]["displayText"].value
            if role == "user" and isinstance(typed, str):
                text = typed
            else:
                text = without_elements(text, "system-reminder", "qwen:user-prompt-submit-context")
        calls = (part["functionCall"] for part in parts if "functionCall" in part)
        blocks = [
            text_block(text),
            *(call_block(call.get("id"), call.get("name"), call.get("args")) for call in calls),
            *(result_in(part["functionResponse"]) for part in parts if "functionResponse" in part),
        ]
        uuid, original_uuid = row.get("uuid"), (row.get("forkedFrom") or {}).get("messageUuid")
        return self.turn(role, blocks, uuid, [str(each) for each in (uuid, original_uuid) if each])


def _folders() -> Iterator[Folder]:
    home = folder_named_by("QWEN_RUNTIME_DIR", folder_named_by("QWEN_HOME", Path.home() / ".qwen"))
    for name in ("chats", "subagents"):
        yield from map(Folder, sorted(home.glob(f"projects/*/{name}")))


PROGRAM = Program("qwen-code", _folders, Reader)
