"""The session logs of Claude Code, and those of its subagents."""

import re
from collections.abc import Iterable, Iterator

from attrs import define

from hemory._chats.shapes.blocks import Block, blocks_of, result_block
from hemory._importers.formats.chats.logs import LogReader, Row, without_elements
from hemory._importers.transcript import Turn

_ADDED_BY_THE_PROGRAM = """system-reminder local-command-stdout local-command-stderr
local-command-caveat ide_opened_file ide_selection ide_diagnostics task-notification
user-prompt-submit-hook command-message""".split()
_INTERRUPTION = re.compile(r"\[Request interrupted[^\]\n]{0,80}\]")
_BOOKKEEPING = ("file-history-snapshot", "queue-operation", "permission-mode")


@define
class Reader(LogReader):
    FORMAT = "claude-code"

    agent: str | None = None  # what a subagent's file adds to its parent's id, or else empty
    is_named_by_user: bool = False

    @staticmethod
    def recognises(row: Row) -> bool:
        if row["type"] in ("user", "assistant"):
            return "content" in row["message"]
        return row["type"] in _BOOKKEEPING or "leafUuid" in row or "parentUuid" in row

    def read(self, row: Row) -> Iterable[Turn]:
        kind = row.get("type")
        if kind == "custom-title":
            self.title, self.is_named_by_user = row["customTitle"], True
        elif kind == "ai-title" and not self.is_named_by_user:
            self.title = row["aiTitle"]
        elif row.get("isMeta") or row.get("isCompactSummary") or row.get("isApiErrorMessage"):
            pass
        elif kind in ("user", "assistant") and row["message"].get("model") != "<synthetic>":
            return self._said(row, kind, row["message"]["content"])
        elif kind == "attachment" and _was_typed_in_mid_turn(row["attachment"]):
            return self._said(row, "user", row["attachment"]["prompt"])
        return ()

    def _said(self, row: Row, role: str, content: object) -> list[Turn]:
        if self.agent is None:
            is_subagent = row.get("isSidechain") and row.get("agentId")
            self.agent = f"/agent-{row['agentId']}" if is_subagent else ""
        if session := row.get("sessionId"):  # a resumed session may open with its parent's rows
            self.id = f"{session}{self.agent}"
        self.project = self.project or row.get("cwd")
        self.note_time(row.get("timestamp"))
        blocks = blocks_of(content)
        uuids = row.get("uuid"), (row.get("forkedFrom") or {}).get("messageUuid")
        said = blocks if role == "assistant" else _without_additions(blocks)
        return self.turn(role, said, uuids[0], [str(each) for each in uuids if each])


def _was_typed_in_mid_turn(attachment: Row) -> bool:
    return (
        attachment.get("type") == "queued_command"
        and attachment.get("commandMode", "prompt") == "prompt"
        and not attachment.get("isMeta")
    )


def _without_additions(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        if block["type"] == "tool_result":
            yield block | {"content": without_elements(block["content"], "system-reminder")}
        elif block["type"] != "text":
            yield block
        elif block["text"].startswith(("<bash-stdout>", "<bash-stderr>")):
            yield result_block(None, re.sub("</?bash-std(?:out|err)>", "\n", block["text"]).strip())
        else:
            yield block | {"text": _typed(block["text"])}


def _typed(text: str) -> str:
    """A slash command counts only if the user wrote something after it."""
    text = _INTERRUPTION.sub("", without_elements(text, *_ADDED_BY_THE_PROGRAM)).strip()
    if text.startswith("<command-name>"):
        command, arguments = _inside(text, "command-name"), _inside(text, "command-args")
        rest = without_elements(text, "command-name", "command-args", "command-contents")
        return f"{command} {arguments}\n{rest}".strip() if arguments else rest
    return f"! {_inside(text, 'bash-input')}" if text.startswith("<bash-input>") else text


def _inside(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()
