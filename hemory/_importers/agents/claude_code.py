"""The session logs of Claude Code, and those of its subagents."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from attrs import define, field

from hemory._chats.messages import AGENT
from hemory._chats.providers import Block, blocks_of, result_block, text_block, text_of
from hemory._importers.agents.logs import (
    LogReader,
    Row,
    inside_of,
    parted,
    text_beside,
    without_elements,
)
from hemory._importers.agents.programs import Folder, Program, folder_named_by
from hemory._importers.documents import Node
from hemory._importers.parsed import Turn
from hemory._importers.source import Source

_ADDED_BY_THE_PROGRAM = """system-reminder local-command-stdout local-command-stderr
local-command-caveat ide_opened_file ide_selection ide_diagnostics task-notification
user-prompt-submit-hook command-message""".split()
_INTERRUPTION = re.compile(r"^\[Request interrupted[^\]\n]{0,80}\]", re.MULTILINE)
# Alone, these only work the program. Any other command is a prompt.
_HOUSEKEEPING = """agents clear compact config context cost doctor effort exit help hooks ide login
logout mcp memory model permissions plugin quit resume rewind status theme usage""".split()
_SAVED_TO = re.compile(r"<persisted-output>.{0,300}?tool-results[/\\]([\w.-]+)", re.DOTALL)
_BOOKKEEPING = ("file-history-snapshot", "queue-operation", "permission-mode")


@define
class Reader(LogReader):
    agent: str | None = None  # what a subagent's file adds to its parent's id, or else empty
    is_named_by_user: bool = False
    _log: Path | None = field(default=None, init=False)

    @staticmethod
    def recognises(row: Row, path: Path) -> bool:
        if row["type"] in ("user", "assistant"):
            return "content" in row["message"]
        return row["type"] in _BOOKKEEPING or "leafUuid" in row or "parentUuid" in row

    def begin(self, source: Source, offset: int) -> None:
        self._log = source.path if source.content.has_neighbours else None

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
        shared = [str(each) for each in uuids if each]
        if role == "assistant":
            return self.turn(role, blocks, uuids[0], shared)
        whole = [self._whole_result(block, row) for block in blocks]
        is_abridged = any(block is None for block in whole)
        blocks = [new or _from_the_row(old, row) for new, old in zip(whole, blocks, strict=True)]
        said, from_others = list(_without_additions(blocks)), list[Block]()
        for block in (each for each in said if each["type"] == "text"):
            block["text"], sent = parted(block["text"], "teammate-message")
            from_others += map(text_block, sent)
        role = AGENT if row.get("isSidechain") and not self.agent else role
        turns = self.turn(role, said, uuids[0], shared, is_abridged=is_abridged)
        suffix = " sent" * bool(turns)
        key = uuids[0] and f"{uuids[0]}{suffix}"
        return turns + self.turn(AGENT, from_others, key, [each + suffix for each in shared])

    def _whole_result(self, block: Block, row: Row) -> Block | None:
        """A large result is only a preview. Give None if the file with all of it has gone."""
        if not (saved := _SAVED_TO.match(block.get("content", ""))):
            return block
        # Only the file's name is taken from the log, so that a log cannot point at any other file.
        folders = [self._log.with_suffix(""), *self._log.parents[:3]] if self._log else []
        texts = (text_beside(folder / "tool-results" / saved[1]) for folder in folders)
        text = next(filter(None, texts), None)
        return None if text is None else result_block(block["tool_use_id"], text)


def _was_typed_in_mid_turn(attachment: Row) -> bool:
    return (
        attachment.get("type") == "queued_command"
        and attachment.get("commandMode", "prompt") == "prompt"
        and not attachment.get("isMeta")
    )


def _from_the_row(preview: Block, row: Row) -> Block:
    about = Node(row.get("toolUseResult"))
    text = text_of([about["stdout"].value, about["stderr"].value])
    return preview | {"content": max(text, preview["content"], key=len)}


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
    text = _INTERRUPTION.sub("", without_elements(text, *_ADDED_BY_THE_PROGRAM)).strip()
    if text.startswith("<command-name>") and (command := inside_of(text, "command-name")):
        arguments = inside_of(text, "command-args")
        rest = re.split("</command-(?:name|args|contents)>", text)[-1].strip()
        is_prompt = arguments or command.lstrip("/") not in _HOUSEKEEPING
        return f"{command} {arguments}\n{rest}".strip() if is_prompt else rest
    is_shell = text.startswith("<bash-input>") and text.endswith("</bash-input>")
    return f"! {inside_of(text, 'bash-input')}" if is_shell else text


def _folders() -> Iterator[Folder]:
    yield Folder(folder_named_by("CLAUDE_CONFIG_DIR", Path.home() / ".claude") / "projects")


PROGRAM = Program("claude-code", _folders, Reader)
