"""What a coding agent is told unasked: an overview as a session starts, and a recall for a prompt.

Both go to a model without anyone having chosen them, so they come from a narrow view of the vault:
the chats of the agent's project, without the chat that is running.
"""

import os
from collections.abc import Collection, Iterable

from attrs import frozen

from hemory._chats.own_answers import as_recalled
from hemory._core.arguments import is_whole_path, lies_in
from hemory._core.errors import InvalidInputError
from hemory._core.text import quoted
from hemory._storage.details import T
from hemory._storage.lines import AFTER_ALL
from hemory._storage.protocols import VaultReader
from hemory._transcripts.filtering import TranscriptFilter
from hemory._transcripts.restricting import RestrictedVault
from hemory._vault import Vault

_MOST_CHARS = 2_000
_CHATS_IN_OVERVIEW = 4


@frozen(kw_only=True)
class _OtherChats(TranscriptFilter):
    """Leaves out a chat's subagents along with the chat. Their ids are `<chat>/<agent>`."""

    has_subagents: bool

    def kept(self, reader: VaultReader, transcripts: Iterable[T]) -> list[T]:
        return [each for each in super().kept(reader, transcripts) if self._admits(each.id)]

    def _admits(self, id: str) -> bool:
        chat, _, agent = id.partition("/")
        return chat not in self.without_ids and (self.has_subagents or not agent)


def context_for(vault: Vault, project: str, running: Collection[str], prompt: str | None) -> str:
    """Give the text for a prompt, or with None for the start of a session. It may be empty.

    `running` has the ids that the running chat may be stored under.
    """
    if not is_whole_path(project):
        raise InvalidInputError(f"the project must be a whole path; got {quoted(project)}")
    # The folders under a project are parts of it, but those under the home folder are not.
    is_home = lies_in(os.path.expanduser("~"), project)
    choice = _OtherChats(
        has_speech=False,
        project=project,
        is_project=_is_same_folder if is_home else lies_in,
        without_ids=frozenset(running),
        has_subagents=prompt is not None,  # an overview has no room for them
    )
    view = RestrictedVault(vault, choice)
    return _overview(view) if prompt is None else _recalled(view, prompt)


def _is_same_folder(project: str | None, folder: str) -> bool:
    return lies_in(project, folder) and lies_in(folder, str(project))


# Each of these imports its own tool, since a hook is a new process and has to start quickly.


def _recalled(view: Vault, prompt: str) -> str:
    from hemory._tools.recall import recall

    return recall(view, prompt, max_chars=_MOST_CHARS)


def _overview(view: Vault) -> str:
    from hemory._tools.list_transcripts import list_transcripts

    with view.read() as reader:
        if not reader.newest_transcripts(None, (AFTER_ALL[0], 0), 1):
            return ""
    room = _MOST_CHARS - len(as_recalled([""]))
    page = list_transcripts(view, digest=True, limit=_CHATS_IN_OVERVIEW, page_chars=room)
    _header, *rows = page.split("\n")
    return as_recalled(rows)
