"""`undo_speaker_change`: take back one change to speakers."""

from collections.abc import Sequence
from functools import partial

from hemory._speakers.changes import SpeakerChange
from hemory._speakers.journal import JOURNAL_LENGTH
from hemory._speakers.undoing import plan_undo
from hemory._storage.records import ChangeRecord
from hemory._tools.common import ABOUT_CONFIRMING, ANSWERS, CONFIRM
from hemory._tools.declaration import Argument
from hemory._tools.refusals import refusals_as_text
from hemory._tools.writing import Plan, Request, WritingDeclaration, carry_out
from hemory._values import arguments
from hemory._values.errors import ConflictError, NotFoundError
from hemory._values.names import change_id_of
from hemory._values.text import cut, quoted
from hemory._vault import Vault

_EARLIER_SHOWN = 3


@refusals_as_text
def undo_speaker_change(
    vault: Vault, change_id: str | None = None, *, confirm: bool = False
) -> str:
    """Take back one change to speakers, so that ids, names, notes and voices are as they were.

    Args:
        vault: The vault to change.
        change_id: The id in a tool's `# ok` or in `get_changes`. By default it is the latest change
            that stands, so calling again walks further back.
        confirm: Whether the user has agreed. Without it, the change is only described.

    Returns:
        `# ok: …` if it is undone. Otherwise nothing was changed, and the answer is
        `# confirm_required: <impact>` or `# error: <code> — <reason>`. The codes are
        `invalid_arguments`, `change_not_found`, `already_undone`, `change_sealed`, `change_blocked`
        and `vault_read_only`.

    Raises:
        VaultError: The storage failed.
    """
    return carry_out(vault, _request(change_id, confirm)).text


def _request(change_id: object = None, confirm: object = None) -> Request:
    wanted = arguments.identifier(change_id, "change_id")
    return Request(partial(_plan, wanted), arguments.boolean(confirm, "confirm"))


def _plan(wanted: str | None, change: SpeakerChange) -> Plan:
    journal = change.reader.all(ChangeRecord)
    entry = _entry(journal, wanted)
    id = change_id_of(entry.number)
    if entry.undone:
        raise ConflictError(f"{id} has been undone already", "already_undone")
    if entry.delta is None:
        raise ConflictError(
            f"{id} cannot be undone, since it concerns a person who has been erased for good",
            "change_sealed",
        )
    plan_undo(change, entry, [each for each in journal if each.number > entry.number])
    earlier = [each for each in journal if each.number < entry.number and not each.undone]
    listed = "; ".join(
        f"{change_id_of(each.number)} {cut(each.summary, 0, 120)}"
        for each in earlier[::-1][:_EARLIER_SHOWN]
    )
    return Plan(
        f"undid {id}, which {entry.summary}",
        impact=f"This would undo {id}, which {entry.summary}.",
        context=listed and f"Before it: {listed}.",
        is_journalled=False,
    )


def _entry(journal: Sequence[ChangeRecord], wanted: str | None) -> ChangeRecord:
    for entry in reversed(journal):
        if change_id_of(entry.number) == wanted or not (wanted or entry.undone):
            return entry
    reason = f"there is no change {quoted(wanted)} among the latest {JOURNAL_LENGTH:,}"
    raise NotFoundError(reason if wanted else "there is no change to undo", "change_not_found")


_DESCRIPTION = f"""\
Take back one change to speakers. Use it only when the user has asked. It always needs \
confirmation. {ABOUT_CONFIRMING} {ANSWERS}"""

DECLARATION = WritingDeclaration(
    function=undo_speaker_change,
    request=_request,
    description=_DESCRIPTION,
    arguments=[
        Argument(
            "change_id",
            "string",
            "From a '# ok'. By default, the latest.",
            flag="change_id",
        ),
        CONFIRM,
    ],
    command="undo",
    command_help="take back a change to speakers",
)
