"""What a coding agent is told unasked: an overview as a session starts, and a recall for a prompt.

Both go to a model without anyone having chosen them, so they come from a narrow view of the vault:
the chats of the agent's project, without the chat that is running.
"""

import os
from collections.abc import Collection

from hemory._chats.own_answers import as_recalled
from hemory._core.arguments import is_whole_path, lies_in
from hemory._core.errors import InvalidInputError
from hemory._core.text import quoted
from hemory._storage.records import ConversationRecord
from hemory._transcripts.filtering import TranscriptFilter
from hemory._transcripts.restricting import RestrictedVault
from hemory._vault import Vault

_MOST_CHARS = 2_000
_CHATS_IN_OVERVIEW = 4


def context_for(vault: Vault, project: str, running: Collection[str], prompt: str | None) -> str:
    """Give the text for a prompt, or with None for the start of a session. It may be empty.

    `running` has the ids that the running chat may be stored under.
    """
    if not is_whole_path(project):
        raise InvalidInputError(f"the project must be a whole path; got {quoted(project)}")
    # The folders under a project are parts of it, but those under the home folder are not.
    is_home = lies_in(os.path.expanduser("~"), project)
    is_project = _is_same_folder if is_home else lies_in
    with vault.read() as reader:
        own = TranscriptFilter(project=project, is_project=is_project)
        ids = [each.id for each in own.newest(reader) if isinstance(each, ConversationRecord)]
    # A subagent's chat has the id `<session>/<agent>`. An overview has no room for any of those.
    hidden = {id for id in ids if id.partition("/")[0] in running or (prompt is None and "/" in id)}
    if len(hidden) == len(ids):
        return ""
    choice = TranscriptFilter(
        has_speech=False,
        project=project,
        is_project=is_project,
        without_ids=frozenset([*hidden, *running]),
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

    room = _MOST_CHARS - len(as_recalled([""]))
    page = list_transcripts(view, digest=True, limit=_CHATS_IN_OVERVIEW, page_chars=room)
    _header, *rows = page.split("\n")
    return as_recalled(rows) if rows else ""
