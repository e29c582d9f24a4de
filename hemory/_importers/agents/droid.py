"""The session logs of Factory's Droid.

A header is followed by a row for each message, in Anthropic's shape:

    {"type": "session_start", "id": "s1", "title": "Ports", "cwd": "/src/shop"}
    {"type": "message", "id": "m1", "message": {"role": "user", "content": "Which port?"}}
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from attrs import define

from hemory._chats.messages import objects_in
from hemory._chats.providers import Block, blocks_of, text_block
from hemory._core.text import lazy_pattern
from hemory._importers.agents.logs import LogReader, Row, without_elements
from hemory._importers.agents.programs import Folder, Program, folder_named_by
from hemory._importers.parsed import Turn

_ATTACHED = lazy_pattern(r"Contents of .{1,1000}:\n")
# The reminder that opens a session has the output of some commands.
_BRANCH = lazy_pattern(
    r"^% git (?:rev-parse --abbrev-ref HEAD|status -b.*)\n(?:## )?(\S+?)(?:\.{3}|$)", re.MULTILINE
)


@define
class Reader(LogReader):
    @staticmethod
    def recognises(row: Row, path: Path) -> bool:
        return row["type"] == "session_start" and "id" in row

    def read(self, row: Row) -> Iterable[Turn]:
        if row.get("type") == "session_start" and not self.id:
            self.id, self.project = str(row["id"]), row.get("cwd")
            titles = row.get("sessionTitle"), row.get("title")
            self.title = next((each for each in titles if each and each != "New Session"), None)
        if row.get("type") != "message":
            return ()
        self._note_branch(row["message"].get("content"))
        if row.get("visibility") or row["message"].get("visibility"):
            return ()  # only for the model or only for display, so no part of the conversation
        self.note_time(row.get("timestamp"))
        role, blocks = row["message"]["role"], blocks_of(row["message"]["content"])
        if role == "user":
            blocks = list(_without_additions(blocks))
        elif role != "assistant":
            return ()
        return self.turn(role, blocks, row.get("id"), [f"{row.get('id')} {self.ms}"])

    def _note_branch(self, content: object) -> None:
        for part in objects_in(content):
            text = str(part.get("text"))
            if text.startswith("<system-reminder>") and (found := _BRANCH.search(text)):
                self.branch = found[1]


def _without_additions(blocks: Iterable[Block]) -> Iterator[Block]:
    """Remove Droid's reminders, and the contents of the files that it attaches after a prompt."""
    has_prompt = False
    for block in blocks:
        if block["type"] != "text":
            yield block
        elif not (has_prompt and _ATTACHED.match(block["text"])):
            text = without_elements(block["text"], "system-reminder", "system-notification")
            has_prompt |= bool(text)
            yield text_block(text)


def _folders() -> Iterator[Folder]:
    yield Folder(folder_named_by("FACTORY_HOME_OVERRIDE", Path.home()) / ".factory" / "sessions")


PROGRAM = Program("droid", _folders, Reader)
