"""Deciding which chats of a file a sync leaves out, given the project folders to `skip`.

A sync (a repeatable import of what is new in log files) never removes a stored chat. So a coding
agent's chat is stored only once its project, the folder in which the agent worked, is known to be
outside those folders. Until then it *waits*: it is not stored, and a later sync looks at it again.
Chats in a data export from a service such as ChatGPT have no projects, and never wait.
"""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from hemory._core.arguments import is_meant_by, is_whole_path
from hemory._core.text import counted
from hemory._importers.agents import PROGRAMS
from hemory._importers.agents.logs import rows_matching
from hemory._importers.agents.programs import SIGNATURE
from hemory._importers.contents import content_at
from hemory._importers.parsed import LogPart, Reading
from hemory._importers.source import Notes, Source

_NO_PROJECT = "emptyWindowChatSessions"  # where VS Code keeps the chats of a window with no folder
_NAMES_A_FOLDER = re.compile(b'"cwd"')


class SkipFilter:
    """Decides which of one file's `LogPart`s (runs of messages from one chat) to store.

    `read` is the reader of the file's format.
    """

    def __init__(
        self,
        skip: Sequence[str],
        source: Source,
        format: str,
        read: Callable[[Source], Iterable[Reading]],
    ) -> None:
        # Programs log the real path of their folder, and a user may name it through a link.
        self._skip = [*skip, *(os.path.realpath(each) for each in skip if os.path.isabs(each))]
        self._source, self._read = source, read
        self._program = PROGRAMS.get(format)
        self._is_database = source.head.startswith(SIGNATURE)
        self._waiting: set[str] = set()  # the chats' ids

    def admits(self, part: LogPart) -> bool:
        """Whether to store this part now."""
        if not (self._skip and self._program):
            return True
        if self._is_skipped(part.project) or self._is_skipped(self._project_of_parent(part.id)):
            return False
        if self._is_cleared(part.project):
            return True
        # A log may name the project in a later row, so read it to its end. If the file is a
        # database, its reader has already looked the project up, and `part.project` is final.
        project = part.project if self._is_database else self._last_projects.get(part.id)
        if self._is_skipped(project):
            return False
        if self._is_cleared(project):
            return True
        if part.turns and not self._lies_under_a_skipped_hash():
            self._waiting.add(part.id)
        return False

    @property
    def must_read_again(self) -> bool:
        """Whether the next sync has to read this file again, though it may not have changed."""
        database = self._program.database if self._program and self._is_database else None
        return bool(self._waiting) and not (database and database.returns_to_waiting_chats)

    def warnings(self) -> list[str]:
        if not self._waiting:
            return []
        chats = counted(len(self._waiting), "chat")
        return [
            f"{chats} left out for now: the project is not known, and may be one to skip; "
            "importing the file stores all of it"
        ]

    def _is_skipped(self, project: str | None) -> bool:
        if any(is_meant_by(project, folder) for folder in self._skip):
            return True
        return bool(project and _is_slug(project) and _slug(project) in map(_slug, self._skip))

    def _is_cleared(self, project: str | None) -> bool:
        """Whether a project that `_is_skipped` did not match is sure to be none of the folders."""
        if not project:
            return self._source.path.parent.name == _NO_PROJECT
        if not _is_slug(project):
            return True
        # `src-shop-api` may be `/src/shop/api`, which is under `/src/shop`, or `/src/shop-api`.
        name = _slug(project)
        return not any(
            name.startswith(_slug(folder)) if is_whole_path(folder) else _slug(folder) in name
            for folder in self._skip
        )

    def _lies_under_a_skipped_hash(self) -> bool:
        """Whether the log's path names a skipped folder by its SHA-256, as old Gemini CLI does.

        Another hash clears no chat, since it may be that of a folder under a skipped one.
        """
        hashes = {sha256(os.fsencode(each.rstrip("/\\"))).hexdigest() for each in self._skip}
        return not hashes.isdisjoint(self._source.path.parts)

    @cached_property
    def _last_projects(self) -> dict[str, str | None]:
        """Read the whole file again, and map each chat's id to the project of its last part."""
        again = Source(self._source.content, self._source.stated_encoding, Notes())
        return {each.id: each.project for each in self._read(again) if isinstance(each, LogPart)}

    def _project_of_parent(self, id: str) -> str | None:
        """For a subagent's chat, find the project of the session that started the subagent.

        The subagent's own project may be another folder, such as a git worktree. Its id is
        `<session>/<agent>`, and its log lies at most a few folders below the session's.
        """
        session, is_subagent, _ = id.partition("/")
        if is_subagent:
            for folder in self._source.path.parents[:5]:
                for log in (folder / f"{session}.jsonl", folder / "chats" / f"{session}.jsonl"):
                    if project := _first_folder_in(log):
                        return project
        return None


def _first_folder_in(log: Path) -> str | None:
    with suppress(OSError):
        if log.is_file():
            for row in rows_matching(Source(content_at(log), None, Notes()), 0, _NAMES_A_FOLDER):
                if isinstance(row.get("cwd"), str):
                    return str(row["cwd"])
    return None


def _is_slug(project: str) -> bool:
    """Whether the project is a slug rather than a path.

    Some agents name a log folder after the project's path, such as `src-shop` for `/src/shop`.
    That name, the slug, may be all that is known of the project.
    """
    return not re.search(r"[/\\]", project)


def _slug(path: str) -> str:
    """Put a path or a slug into the form in which the two are compared: `-src-shop-`."""
    return re.sub("[^a-z0-9]+", "-", f"-{path.lower()}-")
