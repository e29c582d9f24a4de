"""Importing other programs' files, without storing anything twice.

A file goes through three stages, and each knows nothing of the next.

1. **Reading.** `contents` unpacks the file, and `source` decodes it into a `Source`, which offers
   it as text or JSON. A reader in `formats` (transcripts and exports) or `agents` (coding agents'
   logs) recognises it, and returns what was said as the plain values of `parsed`. `documents`,
   `dates` and `speech` have what many readers share. No reader ever sees a vault.
2. **Preparing.** `preparing` gives each recording a start (see `start_time`), speaker labels and a
   title, and takes credentials out. The result is a series of *steps*: one recording, one chat or
   one part of a log each, small enough to store quickly.
3. **Storing.** The vault may already hold an earlier version of a step. Each message of a log has
   an id, so `log_store` looks those up. Most other files have no ids, so `origins` finds a few
   candidates by path and by hashes of their phrases, and `store` has them compared line by line.
   `hemory._reconciling` then gives one verdict: add, append, replace, keep, or conflict. Incoming
   lines that would bring back what the user erased are left out.

For example, a recorder saves every meeting as `latest.vtt`. The first import finds no candidate, so
the verdict is *add*. Ten minutes later the file has more cues: the candidate at that path has just
the file's first lines, so the verdict is *append*. Tomorrow the file holds another meeting, which
shares nothing but the path, and is *added* beside the first.

Read `parsed` first, and then `file_import`, which takes one file through the stages in one
transaction, unless `unchanged` knows the file already. `syncing` does so for the files of a folder
that have changed, in short transactions, and `background` repeats that while a server runs.
The three functions here import all those modules when called, so that `import hemory` stays quick.
"""

import os
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import TypedDict, Unpack

from hemory._core.arguments import require_known
from hemory._core.results import ImportReport, SyncReport
from hemory._vault import Vault


class ImportOptions(TypedDict, total=False):
    """The keyword arguments that `import_data` shares with `import_file`."""

    started_at: str | datetime | None
    timezone: str | None
    format: str | None
    encoding: str | None
    replace: bool
    as_new: bool
    redact: bool | None
    title: str | None
    tags: Iterable[str]


def import_file(
    vault: Vault,
    path: str | os.PathLike[str],
    *,
    id: str | None = None,
    started_at: str | datetime | None = None,
    timezone: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    replace: bool = False,
    as_new: bool = False,
    redact: bool | None = True,
    title: str | None = None,
    tags: Iterable[str] = (),
) -> ImportReport:
    """Import a transcript or a chat log from a file, whole or not at all.

    Importing a file again stores only what is new in it. docs/importing.md lists the formats.

    Args:
        vault: The vault to change.
        path: The file, which may be compressed or a zip.
        id: The id of the file's one transcript. The file is then matched only with the stored
            transcript that has this id, and is added if there is none.
        started_at: When the recording began. Without it, the start is taken from the file, then
            from its name, and last from the time at which it was modified.
        timezone: The IANA zone in which it was recorded, and in which times without an offset are
            read. By default those are read in the user's zone.
        format: The name of its format, such as `vtt`. By default it is told from the content.
        encoding: The name of its encoding. By default it is told from the content.
        replace: Whether to take the file's version of a transcript that is stored with other
            content. What `forget` erased is not restored.
        as_new: Whether to store all of the file as new, beside whatever the vault has of it.
        redact: Whether to take credentials out before storing.
        title: What to call the file's transcript, as if `edit_transcript` had set that.
        tags: Tags for each of its transcripts, which are added to those that they have.

    Returns:
        A report of what was stored, skipped and guessed.

    Raises:
        ConflictError: The file matches a stored transcript but has other content, or an erasure has
            left too little to compare. Pass `replace` or `as_new` to settle the conflict.
        InvalidInputError: The file cannot be read, or is in no known format. The message gives its
            name and the place in it.
        VaultError: The storage failed, or is read-only.
    """
    from hemory._importers.file_import import run_import
    from hemory._importers.preparing import Options

    options = Options.read(
        vault,
        started_at,
        timezone,
        format,
        encoding,
        replace,
        redact,
        as_new,
        title=title,
        tags=tags,
        id=id,
    )
    return run_import(vault, path, options)


def import_data(
    vault: Vault,
    data: object,
    *,
    name: str,
    id: str | None = None,
    **options: Unpack[ImportOptions],
) -> ImportReport:
    """Import what `import_file` would read, from an upload or a speech recogniser's reply.

    Args:
        vault: The vault to change.
        data: Bytes, text or a stream, of up to 512 MiB. Or a recogniser's result: a mapping, a
            list, or an object with `model_dump`, `to_dict` or `json_response`.
        name: What stands in for the file's name. It may give the title and the start, and no file
            is opened for it. A transcript with no start at all begins now.
        id: As in `import_file`.
        **options: Any other option of `import_file`.

    Returns:
        A report of what was stored, skipped and guessed.

    Raises:
        ConflictError: As in `import_file`.
        InvalidInputError: The data cannot be read, is in no known format, or is past a limit.
        VaultError: The storage failed, or is read-only.
    """
    from hemory._importers.file_import import run_import
    from hemory._importers.preparing import Options
    from hemory._importers.source import content_given

    require_known(options, ImportOptions.__annotations__, "import_data")
    content, is_text = content_given(data, name)
    if is_text:
        options["encoding"] = "utf-8"
    return run_import(vault, content, Options.read(vault, id=id, **options))


def sync(
    vault: Vault,
    folders: Iterable[str | os.PathLike[str]] | None = None,
    *,
    redact: bool | None = True,
    tags: Iterable[str] | None = None,
    skip: Iterable[str | os.PathLike[str]] | None = None,
    drop: Iterable[str | os.PathLike[str]] = (),
    progress: Callable[[int, int], object] | None = None,
) -> SyncReport:
    """Import whatever is new in the logs of coding agents, or in some folders.

    The files are only read, and a conversation stays when its log has gone. A file that has not
    changed is not opened, and a log is read from where the last sync stopped. The work is committed
    in small steps, so other writers get their turn and an interrupted sync loses nothing.

    The vault remembers each folder with its tags, and the projects to skip. Later syncs keep to
    them, unless `tags` or `skip` is given again. An empty list clears either.

    Args:
        vault: The vault to change.
        folders: Folders of logs, exports and transcripts. By default, those in which the programs
            of docs/chats.md keep this user's chats, and all that the vault remembers.
        redact: As in `import_file`.
        tags: As in `import_file`, for `folders`, or without those for the programs' folders.
        skip: The folders of projects whose chats are left out, with those under them.
        drop: Remembered folders that are no longer to be synced. Their transcripts stay.
        progress: Is called with the bytes that are done and the bytes that there are to do.

    Returns:
        A report. A file that cannot be read is listed there, and does not stop the others.

    Raises:
        InvalidInputError: One of the folders does not exist, or one to drop is not remembered.
        VaultError: The storage failed, or is read-only.
    """
    from hemory._importers.preparing import Options
    from hemory._importers.syncing import Syncer, existing_folders, remember

    named = existing_folders(folders)
    remember(vault, named, tags, skip, drop)
    return Syncer(vault, Options.read(vault, redact=redact, is_sync=True)).run(named, progress)
