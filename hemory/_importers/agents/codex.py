"""The session logs of Codex CLI, which it calls rollouts.

    {"type": "session_meta", "payload": {"id": "t1", "cwd": "/src/shop"}}
    {"type": "response_item", "payload": {"type": "message", "role": "user", "content": "Hello"}}

Messages are taken only from `response_item` rows, since `event_msg` rows repeat them. Codex calls a
conversation a thread, and a prompt with all the work that answers it a turn. A forked thread begins
with copies of its parent's messages. Those have no ids, so a copy is recognised by the id of its
turn and its position in that turn. Hemory's `Turn`, by contrast, is a single message.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from attrs import define, evolve, field

from hemory._chats import providers
from hemory._chats.providers import (
    Block,
    flagged,
    result_block,
    text_block,
    upload_blocks,
    with_text_joined,
)
from hemory._core.text import lazy_pattern
from hemory._importers.agents.logs import (
    LogReader,
    Row,
    inside_of,
    json_beside,
    without_elements,
)
from hemory._importers.agents.programs import Folder, Program, folder_named_by
from hemory._importers.documents import Node
from hemory._importers.parsed import Turn

# The tags of the elements that Codex adds to a user's message.
_ADDED_BY_THE_PROGRAM = """user_instructions environment_context recommended_plugins turn_aborted
skill subagent_notification goal_context codex_internal_context hook_prompt user_action""".split()
_NOT_TYPED = lazy_pattern(r"\s*(?:# AGENTS\.md instructions|</?image\b[^>]{0,500}>\s*$)")
# The editor's context, which the IDE extension puts above the prompt.
_CONTEXT = lazy_pattern(r"\s*#.*?^## My request(?: for Codex)?:", re.DOTALL | re.MULTILINE)
# In that context, the files that the user attached: `## plan.pdf: /home/ann/plan.pdf`.
_FILES = lazy_pattern(
    r"^# Files mentioned by the user:\n((?:(?!# |## My request).*\n)*)", re.MULTILINE
)
_FILE_NAME = lazy_pattern(r"^## (.+?): \S", re.MULTILINE)
_NOT_SAID = ("reasoning", "tool_search_output")
# A shorter turn id is not unique: older versions only numbered the turns of each thread.
_UNIQUE_LENGTH = 16


@define
class Reader(LogReader):
    own_rows_from: int = 0  # a subagent's rows before this `ordinal` are copies of its parent's
    family: str = ""  # the thread that this one was forked from, or else itself
    turn_id: str = ""
    counts: dict[str, int] = field(factory=dict)  # of each role's messages in this turn

    @staticmethod
    def recognises(row: Row, path: Path) -> bool:
        is_current = row.get("type") in ("session_meta", "response_item") and "payload" in row
        return is_current or row.get("record_type") == "state"

    def read(self, row: Row) -> Iterable[Turn]:
        # The first versions wrote a header and the items as they are, with no `payload`.
        is_bare_item = "type" in row and "payload" not in row
        kind = None if is_bare_item else row.get("type", "session_meta")
        item = row.get("payload", row)
        self.note_time(row.get("timestamp"))
        if kind == "session_meta" and "id" in item:
            self._header(item)
        elif kind == "turn_context" or (kind == "event_msg" and item.get("type") == "task_started"):
            self._begin_turn(item.get("turn_id"))
        elif kind == "event_msg" and item.get("type") == "thread_name_updated":
            self.title = item.get("thread_name")
        elif kind in ("response_item", None) and item.get("type") not in _NOT_SAID:
            is_replayed = row.get("ordinal", self.own_rows_from) < self.own_rows_from
            is_recap = Node(row)["metadata"]["compaction_output"].value
            return () if is_replayed or is_recap else self._item(item)
        return ()

    def look_beside(self, path: Path) -> None:
        home = next((each.parent for each in path.parents if each.name.endswith("sessions")), None)
        if home:
            named = json_beside(home / "session_index.jsonl")[self.id]["thread_name"]
            self.title = named.value or self.title

    def _header(self, item: Row) -> None:
        """Read a `session_meta`. A fork has its own first, and then those of its ancestors."""
        self.family = str(item.get("forked_from_id") or item["id"])
        if not self.id:
            self.id, self.project = str(item["id"]), item.get("cwd")
            self.branch = Node(item)["git"]["branch"].title()
            self.own_rows_from = int(item.get("subagent_history_start_ordinal") or 0)

    def _begin_turn(self, id: object) -> None:
        if isinstance(id, str) and len(id) >= _UNIQUE_LENGTH and id != self.turn_id:
            self.turn_id, self.counts = id, {}

    def _item(self, item: Row) -> list[Turn]:
        """Read the payload of a `response_item`: a message, a tool call or a tool's result."""
        kind, about = item["type"], item.get("internal_chat_message_metadata_passthrough") or {}
        if kind not in ("message", "agent_message"):
            return self._tool_use(kind, item)
        role = item.get("role", "assistant")
        if role not in ("user", "assistant"):
            return []
        self._begin_turn(about.get("turn_id"))
        parts = [item["content"]] if isinstance(item["content"], str) else item["content"]
        texts = [part if isinstance(part, str) else part.get("text", "") for part in parts]
        if role == "assistant":
            return self._counted(role, role, [text_block(texts)])
        blocks = with_text_joined(_typed(texts, about.get("content_item_kinds")), "\n")
        return self._counted(role, role, blocks)

    def _tool_use(self, kind: str, item: Row) -> list[Turn]:
        output, has_failed = _unwrapped(item.get("output"))
        said = providers.from_openai({**item, "output": output})
        said["content"] = [flagged(block, has_failed and output) for block in said["content"]]
        if not item.get("call_id"):
            return self._counted(kind, said["role"], said["content"])
        key = f"{kind} {item['call_id']}"
        return self.turn(said["role"], said["content"], f"{key} {self.turn_id}", [key])

    def _counted(self, kind: str, role: str, blocks: list[Block]) -> list[Turn]:
        """Make the `Turn` of an item without an id, with a key by which a fork's copy is found.

        The key is the item's position in Codex's turn, since a fork keeps positions but not times.
        Without a turn id, it is `family` and the position in the thread. That key is not unique: a
        related thread may have a different message at the same position.
        """
        position = self.counts.get(kind, 0)
        turns = self.turn(role, blocks, None, [f"{self.turn_id or self.family} {kind} {position}"])
        self.counts[kind] = position + len(turns)
        return [evolve(turn, is_unique=bool(self.turn_id)) for turn in turns]


def _typed(texts: list[str], kinds: object) -> Iterator[Block]:
    """Yield what the user typed, and the results of their shell commands and reviews.

    `kinds`, which recent versions write, says where each of the texts came from.
    """
    if isinstance(kinds, list) and len(kinds) == len(texts):
        own = ("user.", "unknown", "shell.user_command")
        texts = [text for text, kind in zip(texts, kinds, strict=True) if kind.startswith(own)]
    for text in texts:
        if text.startswith("<user_shell_command>") and (
            command := inside_of(text.partition("<result>")[0], "command")
        ):
            yield from (text_block(f"! {command}"), result_block(None, inside_of(text, "result")))
        elif text.startswith("<user_action>") and (results := inside_of(text, "results")):
            yield result_block(None, results)
        elif not _NOT_TYPED.match(text):
            context = _CONTEXT.match(text)
            text = text[context.end() :].strip() if context else text
            yield text_block(without_elements(text, *_ADDED_BY_THE_PROGRAM))
            if context and (files := _FILES.search(context[0])):
                yield from upload_blocks(_FILE_NAME.findall(files[1]), text)


def _unwrapped(output: object) -> tuple[object, bool]:
    """Give a result, and whether it is a failure. Some versions wrap it in JSON that says so."""
    wrapper = output
    if isinstance(output, str) and output.startswith('{"') and '"output"' in output:
        with suppress(ValueError):
            wrapper = json.loads(output)
    if isinstance(wrapper, dict) and wrapper.keys() <= {"output", "metadata", "content", "success"}:
        exit_code = Node(wrapper)["metadata"]["exit_code"].value
        has_failed = bool(exit_code) or wrapper.get("success") is False
        return wrapper.get("output", wrapper.get("content")), has_failed
    return output, False


def _folders() -> Iterator[Folder]:
    home = folder_named_by("CODEX_HOME", Path.home() / ".codex")
    return (Folder(home / name) for name in ("sessions", "archived_sessions"))


PROGRAM = Program("codex", _folders, Reader)
