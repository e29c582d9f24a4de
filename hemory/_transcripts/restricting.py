"""`restrict`: a view of a vault that has only some of its transcripts."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager

from hemory._chats.conversations import Conversations
from hemory._storage.interrupts import transactional
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._transcripts.choice import Choice
from hemory._transcripts.restricted import RestrictedReader
from hemory._values.errors import InvalidInputError, ReadOnlyError
from hemory._values.folders import is_whole_path, read_folder
from hemory._values.names import read_key, read_tags
from hemory._values.text import fold, quoted
from hemory._vault import Vault


def restrict(
    vault: Vault,
    *,
    tags: Iterable[str] | None = None,
    without_tags: Iterable[str] = (),
    project: str | os.PathLike[str] | None = None,
    source: str | None = None,
    without: Iterable[str] = (),
) -> Vault:
    """Give a read-only vault that has only the transcripts which meet every condition.

    It follows later writes, and has only the people and voices that are heard in it. Every reading
    function and tool answers as if the other transcripts had never been stored. People have no
    notes in it, and hemory's own answers in its chats are placeholders.

    Args:
        vault: A vault of any backend. It must stay open while the result is in use.
        tags: Only transcripts with any of these. An empty list selects nothing.
        without_tags: No transcript with any of these.
        project: Only the chats of this folder and those under it. Give its whole path.
        source: `speech` or `chats`.
        without: The ids of recordings and chats to leave out.

    Returns:
        The restricted vault. A write to it raises `ReadOnlyError`.

    Raises:
        InvalidInputError: A condition is blank or malformed.
    """
    if source not in (None, "speech", "chats"):
        raise InvalidInputError(f"source must be speech or chats; got {quoted(source)}")
    ids = [without] if isinstance(without, str) else without or ()
    if not isinstance(ids, Iterable):
        raise InvalidInputError(f"without must be a list of ids; got {quoted(without)}")
    choice = Choice(
        has_speech=source != "chats",
        has_chats=source != "speech",
        tags=None if tags is None else frozenset(map(fold, read_tags(tags))),
        without_tags=frozenset(map(fold, read_tags(without_tags, "without_tags"))),
        without_ids=frozenset(read_key(each, "each of without") for each in ids),
        project=None if project is None else read_folder(project),
    )
    if choice.project and not is_whole_path(choice.project):
        # `conversations.save` takes any text for a project. A folder's name alone is no such text.
        with vault.read() as reader:
            if not any(Choice(project=choice.project).newest(reader)):
                raise InvalidInputError(
                    f"no chat has the project {quoted(project)}; give the folder's whole path"
                )
    return RestrictedVault(vault, choice)


class RestrictedVault:
    def __init__(self, vault: Vault, choice: Choice) -> None:
        self._vault, self._choice = vault, choice

    @property
    def conversations(self) -> Conversations:
        return Conversations(self)

    @transactional
    def read(self) -> Iterator[VaultReader]:
        with self._vault.read() as reader:
            yield RestrictedReader(reader, self._choice)

    def write(self) -> AbstractContextManager[VaultWriter]:
        raise ReadOnlyError("this vault is for reading only")
