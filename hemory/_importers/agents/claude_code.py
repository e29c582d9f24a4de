"""The session logs of Claude Code, and those of its subagents.

    {"type": "user", "sessionId": "s1", "uuid": "u1", "cwd": "/src/shop",
     "timestamp": "2025-03-04T09:00:00Z", "message": {"role": "user", "content": "Which port?"}}

A "user" row also carries tool results, slash commands, shell commands and the program's own
reminders, so most of this module sorts those out. A subagent's file is a conversation of its own,
with the id `<session>/agent-<agent id>`.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from attrs import define, field

from hemory._chats.messages import AGENT, objects_in
from hemory._chats.providers import Block, blocks_of, result_block, text_block, text_of
from hemory._core.text import lazy_pattern
from hemory._importers.agents.logs import (
    LogReader,
    Row,
    inside_of,
    split_elements,
    split_rejection,
    text_beside,
    without_elements,
)
from hemory._importers.agents.programs import Folder, Program, folder_named_by
from hemory._importers.documents import Node
from hemory._importers.parsed import Turn
from hemory._importers.source import Source

# The tags of the elements that Claude Code adds to a user's message.
_ADDED_BY_THE_PROGRAM = """system-reminder local-command-stdout local-command-stderr
local-command-caveat ide_opened_file ide_selection ide_diagnostics task-notification
user-prompt-submit-hook session-start-hook command-message""".split()
_INTERRUPTION = lazy_pattern(r"^\[Request interrupted[^\]\n]{0,80}\]", re.MULTILINE)
# Slash commands that, without arguments, only control the program. Any other command is a prompt.
_HOUSEKEEPING = """agents clear compact config context cost doctor effort exit help hooks ide login
logout mcp memory model permissions plugin quit resume rewind status theme usage""".split()
# A large tool result is saved to a file, and the log has only this notice and a preview.
_SAVED_TO = lazy_pattern(r"<persisted-output>.{0,300}?tool-results[/\\]([\w.-]+)", re.DOTALL)
# The result of a call that the user rejected with some words. The program may add a note after
# them, and writes them itself if the user chose to talk about a question instead of answering it.
_REJECTION = lazy_pattern(
    r"(?:The user doesn't want to proceed with this tool use|Permission for this tool use was)"
    r"[^\n]*?[Tt]he user said:\s*+(?!The user wants to clarify these questions)"
    r"(?P<typed>.*?)(?:\n\nNote: The user's next message [^\n]*)?\Z",
    re.DOTALL,
)
# Types of row that hold no message, but identify the file as a Claude Code log.
_BOOKKEEPING = ("file-history-snapshot", "queue-operation", "permission-mode")


@define
class Reader(LogReader):
    # The suffix of the conversation's id: empty in a main session, and None before any message.
    agent: str | None = None
    is_named_by_user: bool = False  # if so, a generated title does not replace the user's
    _log: Path | None = field(default=None, init=False)  # its path, if it lies in a real folder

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
        """Return a message's turns. Other agents' `<teammate-message>`s form a separate turn."""
        if self.agent is None:
            is_subagent = row.get("isSidechain") and row.get("agentId")
            self.agent = f"/agent-{row['agentId']}" if is_subagent else ""
        if session := row.get("sessionId"):  # a resumed session may open with its parent's rows
            self.id = f"{session}{self.agent}"
        self.project = self.project or row.get("cwd")
        self.branch = row.get("gitBranch") or self.branch
        self.note_time(row.get("timestamp"))
        blocks = blocks_of(content)
        uuid, original_uuid = row.get("uuid"), (row.get("forkedFrom") or {}).get("messageUuid")
        shared = [str(each) for each in (uuid, original_uuid) if each]
        if role == "assistant":
            return self.turn(role, blocks, uuid, shared)
        whole = [self._whole_result(block) for block in blocks]
        is_abridged = any(block is None for block in whole)
        blocks = [new or _best_preview(old, row) for new, old in zip(whole, blocks, strict=True)]
        said, from_teammates = list(_without_additions(blocks)), list[Block]()
        for block in said:
            if block["type"] == "text":
                block["text"], sent = split_elements(block["text"], "teammate-message")
                from_teammates += [text_block(text) for text in sent]
        if row.get("isSidechain") and not self.agent:  # a prompt to a subagent, in the main log
            role = AGENT
        # Only a failed call was rejected. Another result may be a file that quotes the wording.
        failed = [each.get("tool_use_id") for each in objects_in(content) if each.get("is_error")]
        for at, block in reversed(list(enumerate(said))):
            if block["type"] == "tool_result" and block["tool_use_id"] in failed:
                said[at : at + 1] = pieces = split_rejection(block, _REJECTION)
                role = "user" if len(pieces) > 1 else role
        turns = self.turn(role, said, uuid, shared, is_abridged=is_abridged)
        if not from_teammates:
            return turns
        suffix = " sent" if turns else ""  # two turns of one row need different keys
        key = uuid and f"{uuid}{suffix}"
        return turns + self.turn(AGENT, from_teammates, key, [each + suffix for each in shared])

    def _whole_result(self, block: Block) -> Block | None:
        """Replace the preview of a large result by its saved file, or return None if that is gone.

        Any other block is returned as it is.
        """
        if not (saved := _SAVED_TO.match(block.get("content", ""))):
            return block
        # Only the file's name is taken from the log, so that a log cannot point at any other file.
        folders = [self._log.with_suffix(""), *self._log.parents[:3]] if self._log else []
        for folder in folders:
            if text := text_beside(folder / "tool-results" / saved[1]):
                return result_block(block["tool_use_id"], text, block.get("is_error"))
        return None


def _was_typed_in_mid_turn(attachment: Row) -> bool:
    """Whether this is a prompt typed while the agent worked, which is logged as an attachment."""
    return (
        attachment.get("type") == "queued_command"
        and attachment.get("commandMode", "prompt") == "prompt"
        and not attachment.get("isMeta")
    )


def _best_preview(preview: Block, row: Row) -> Block:
    """For a result whose file is gone, use the row's own copy of the output if that is longer."""
    about = Node(row.get("toolUseResult"))
    text = text_of([about["stdout"].value, about["stderr"].value])
    return preview | {"content": max(text, preview["content"], key=len)}


def _without_additions(blocks: Iterable[Block]) -> Iterator[Block]:
    """Remove the program's additions. The output of a user's `!` command becomes a tool result."""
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
    """Recover what the user typed: `/review 12` or `! ls` from the tags that stand for them."""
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
