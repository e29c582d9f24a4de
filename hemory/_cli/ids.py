"""Ids as a person types them: the start of one is enough, if it fits just one transcript.

Only commands complete ids. A program or a model that sends `rec_1` never means `rec_10`.
"""

from argparse import Namespace
from collections.abc import Sequence

from hemory._cli import terminal
from hemory._core.errors import NotFoundError
from hemory._core.text import encodable, quoted
from hemory._reconciling.gaps import TranscriptKind, number_by_id
from hemory._storage.lines import listing_key
from hemory._storage.protocols import VaultReader
from hemory._storage.records import ConversationRecord, RecordingRecord
from hemory._vault import Vault

_EITHER: Sequence[TranscriptKind] = (RecordingRecord, ConversationRecord)
_MOST_CANDIDATES = 10  # in an error


def complete_ids(options: Namespace, vault: Vault, *, needs_whole: bool = False) -> None:
    """Put the whole id into each option that has the start of one.

    A command that will erase without asking `needs_whole` ids, and only names the one that fits.
    """
    kinds_of: dict[str, Sequence[TranscriptKind]] = {
        "id": _EITHER,
        "recording_id": [RecordingRecord],
        "conversation_id": [ConversationRecord],
        "conversationId": [ConversationRecord],  # as `transcript_search` spells it
    }
    for name, kinds in kinds_of.items():
        if start := getattr(options, name, None):
            with vault.read() as reader:
                fitting = _starting_with(reader, start, kinds)
            if len(fitting) > 1 or (fitting and needs_whole):
                raise _unsure(start, fitting, kinds)
            if fitting:
                terminal.remark(f"Taking {quoted(start)} as {fitting[0]}.")
                setattr(options, name, fitting[0])


def _starting_with(reader: VaultReader, start: str, kinds: Sequence[TranscriptKind]) -> list[str]:
    """List the ids that begin so, newest first, unless `start` is or was a whole id itself.

    Otherwise a repeated `hemory delete call-1` would go on to `call-10`.
    """
    if any(number_by_id(reader, kind, encodable(start)) is not None for kind in _EITHER):
        return []
    fitting = [each for kind in kinds for each in reader.all(kind) if each.id.startswith(start)]
    ids = dict.fromkeys(each.id for each in sorted(fitting, key=listing_key, reverse=True))
    # A subagent's id is `<chat>/<agent>`, so it would compete with every start of its chat's.
    return [id for id in ids if "/" not in id or id.partition("/")[0] not in ids]


def _unsure(start: str, fitting: Sequence[str], kinds: Sequence[TranscriptKind]) -> NotFoundError:
    candidates = ", ".join(map(repr, fitting[:_MOST_CANDIDATES]))
    if len(fitting) > _MOST_CANDIDATES:
        candidates += f" and {len(fitting) - _MOST_CANDIDATES} more"
    advice = "give more of it" if len(fitting) > 1 else "with --yes, give the whole id"
    code = "recording_not_found" if RecordingRecord in kinds else "conversation_not_found"
    return NotFoundError(f"{quoted(start)} is the start of {candidates}; {advice}", code)
