"""What a vault of format 2 brings of its erasures, and all that is known here about that format.

It had no gaps. It numbered the remaining items anew, and kept a `CorrectionRecord`: how many items
were erased or edited, and a hash of the *outline* of the transcript, which is the time or role and
the length of each item. Those numbers have been cited since, so they stay. Where the erased items
were is worked out each time that their file comes again.
"""

from collections import deque
from collections.abc import Sequence

from hemory._reconciling.alignment import align, resembles
from hemory._reconciling.gaps import TranscriptKind
from hemory._reconciling.items import EDITED, INSTRUCTIONS, UNNUMBERED, Item, as_gaps
from hemory._storage.marks import digest_of, trait_mark
from hemory._storage.protocols import VaultReader
from hemory._storage.records import CorrectionRecord, MarkRecord

_OUTLINE_MARKED = 8  # items


def candidates(
    reader: VaultReader, kind: TranscriptKind, path_hash: str, given: Sequence[Item]
) -> tuple[list[int], list[int]]:
    """Find the corrected transcripts that came from this path, and those with this outline."""
    lengths = range(1, min(len(given), _OUTLINE_MARKED) + 1)
    marks = [trait_mark(kind, "outline", _outline(given[:length])) for length in lengths]
    found = reader.find(MarkRecord, "number", [path := trait_mark(kind, "path", path_hash), *marks])
    here = [mark.transcript for mark in found if mark.number == path]
    return here, [mark.transcript for mark in found if mark.number != path]


def with_corrections(
    record: CorrectionRecord, stored: Sequence[Item], given: Sequence[Item]
) -> list[Item]:
    """Put gaps among the stored items where the given ones have more, and mark the edited ones."""
    if not stored:
        return _all_erased(record, given)
    placed: list[Item] = []
    erased, edited = record.erased, record.edited
    pairs = align(stored, given).pairs
    last = max(at for at, pair in enumerate(pairs) if pair.stored)
    agrees = any(old and at is not None and old.text == given[at].text for old, at in pairs)
    # The alignment pairs unlike items by position, and here their times say more.
    waiting = deque(item for item, _ in pairs if item and item.cause != UNNUMBERED)
    for at, (_, index) in enumerate(pairs):
        if index is None:
            continue
        old, new = waiting[0] if waiting else None, given[index]
        is_its_gap = old and old.cause and (not erased or old.role or old.ms in (None, new.ms))
        if old and (is_its_gap or _is_the_same_item(old, new, may_be_edited=edited > 0)):
            is_edited = edited > 0 and not old.cause and old != new
            placed.append(old._replace(cause=EDITED) if is_edited else old)
            edited -= is_edited
            waiting.popleft()
        elif erased > 0 and (agrees or at <= last):
            placed.append(Item("", cause=UNNUMBERED))
            erased -= 1
        elif old:
            placed.append(waiting.popleft())
    return [*placed, *waiting]


def _is_the_same_item(old: Item, new: Item, *, may_be_edited: bool) -> bool:
    if not old.role and old.ms == new.ms and (may_be_edited or resembles(new, [old])):
        return True
    return old.role == new.role and (old.text == new.text or old.role in INSTRUCTIONS)


def _all_erased(record: CorrectionRecord, given: Sequence[Item]) -> list[Item]:
    """If the outline agrees, it stands in for the digests. Otherwise this is no state of it."""
    erased = given[: record.erased]
    if len(given) < record.outlined:
        return [Item("", cause=UNNUMBERED)] * record.erased
    return (
        as_gaps(erased, UNNUMBERED) if _outline(given[: record.outlined]) == record.outline else []
    )


def _outline(items: Sequence[Item]) -> str:
    keys = [item.role or str((item.ms or 0) / 1000) for item in items]
    return digest_of(f"{keys} {[len(item.text) for item in items[:-1]]}")
