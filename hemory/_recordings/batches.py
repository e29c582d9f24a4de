"""`add_recordings`: loading many recordings, in transactions of a bounded size.

One transaction for each recording spends most of its time on committing and on small updates of
the indexes. One transaction for all of them would keep every other writer waiting until the end.
So recordings are gathered into batches, outside any transaction, and each batch is committed.
"""

from collections.abc import Iterable, Iterator

from hemory._reconciling.verdict import Intent
from hemory._recordings.arriving import add
from hemory._recordings.loading import require_recording_value
from hemory._storage.writing import PoliteWriter
from hemory._values.errors import ConflictError, InvalidInputError
from hemory._values.recording import Recording
from hemory._values.reports import LoadReport
from hemory._values.text import quoted
from hemory._vault import Vault

# A batch takes well under a second to store.
BATCH_LINES = 20_000
BATCH_RECORDINGS = 500


def add_recordings(
    vault: Vault, recordings: Iterable[Recording], *, replace: bool = False
) -> list[LoadReport]:
    """Store many recordings, as `add_recording` would one after another, but faster.

    They are committed in batches, and other writers get their turn in between. Only one batch is
    held in memory, so `recordings` may be a generator over a file of any size.

    If a recording is refused, or the generator raises, then every recording before that point is
    stored and none after it. A storage fault or an interrupt loses only the batch in progress. In
    each case it is safe to run the same call again, since what is stored already is left as it is.

    Args:
        vault: The vault to change.
        recordings: The recordings, in the order in which they should arrive.
        replace: Whether a recording may take the place of other content under its id.

    Returns:
        A report for each recording, in their order.

    Raises:
        ConflictError: An id is stored with other content, and `replace` is false.
        InvalidInputError: An item is refused for one of the reasons in `add_recording`. This
            message and that of a conflict begin with the item's index.
        VaultError: The storage failed, or is read-only.
    """
    if not isinstance(recordings, Iterable):
        raise InvalidInputError(f"recordings must be a list of them; got {quoted(recordings)}")
    reports: list[LoadReport] = []
    polite = PoliteWriter(vault)
    for batch in _batches(recordings):
        refusal = None
        with polite.write() as writer:
            try:
                for recording in batch:
                    require_recording_value(recording)
                    reports.append(add(writer, recording, Intent(replace)))
            except (InvalidInputError, ConflictError) as error:
                refusal = error  # it has written nothing, so those before it can be committed
        if refusal:
            raise type(refusal)(f"recordings[{len(reports)}]: {refusal}") from None
    return reports


def _batches(recordings: Iterable[Recording]) -> Iterator[list[Recording]]:
    """Gather batches. If the source raises, what it gave until then is the last batch."""
    batch: list[Recording] = []
    lines = 0
    try:
        for recording in recordings:
            batch.append(recording)
            lines += len(recording.lines) if isinstance(recording, Recording) else 0
            if lines >= BATCH_LINES or len(batch) >= BATCH_RECORDINGS:
                yield batch
                batch, lines = [], 0
    except Exception:
        if batch:
            yield batch
        raise
    if batch:
        yield batch
