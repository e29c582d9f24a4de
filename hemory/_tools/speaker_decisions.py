"""The tools that identify or dismiss a voice, and the tool that undoes a change to speakers.

A *label*, such as `speaker_2`, names a speaker within one recording. A *voice* groups the labels of
one speaker across recordings. `label_speaker` says which person a voice is, and `dismiss_speaker`
takes a voice off the list of voices to name. Both find the voice by an `Address`: a recording, and
a label in it. The decision then holds for that voice in every recording. `undo_speaker_change`
reverses an entry of the *journal*, the stored history of changes to speakers.

Each tool has a function that reads its arguments into a `Request`, and a function that plans the
change. Planning only fills in a `SpeakerChange`; `writing.py` decides whether to apply it.
"""

from collections.abc import Sequence
from functools import partial

from attrs import evolve

from hemory._core import arguments
from hemory._core.arguments import Address, change_id_of
from hemory._core.errors import ConflictError, InvalidInputError, NotFoundError
from hemory._core.text import cut, fold, quoted
from hemory._speakers.changes import SpeakerChange
from hemory._speakers.journal import JOURNAL_LENGTH, plan_undo
from hemory._speakers.lookup import person_of, require_person, require_voice
from hemory._storage.records import ChangeRecord
from hemory._tools.declaration import (
    ABOUT_CONFIRMING,
    ABOUT_LABELS,
    ADDRESS,
    CONFIRM,
    Answer,
    Argument,
    public_tool,
)
from hemory._tools.formatters import mention
from hemory._tools.writing import (
    Plan,
    Request,
    WritingDeclaration,
    carry_out,
    describe_extent,
    require_free_name,
)
from hemory._vault import Vault

# `label_speaker`


@public_tool
def label_speaker(
    vault: Vault,
    recording_id: str,
    speaker_label: str,
    *,
    speaker_id: str | None = None,
    new_speaker_name: str | None = None,
    confirm: bool = False,
) -> Answer:
    """Say who a voice is. This holds for all its lines, in every recording.

    Give exactly one of `speaker_id` and `new_speaker_name`.

    Args:
        vault: The vault to change.
        recording_id: The recording of any one of the voice's lines.
        speaker_label: That line's label, such as `speaker_2`, or the whole speaker column that a
            tool printed for the line.
        speaker_id: A person whom the vault knows, such as `spk_1`.
        new_speaker_name: The name of a person to create.
        confirm: It must be true to move a voice that is already someone else's.

    Returns:
        `# ok: …` if the voice is now that person. Otherwise nothing was changed, and the answer is
        `# confirm_required: <what would change>` or `# error: <code> — <reason>`. The codes are
        `invalid_arguments`, `recording_not_found`, `speaker_label_not_found`, `no_voiceprint`,
        `speaker_dismissed`, `speaker_not_found`, `speaker_name_conflict` and `vault_read_only`.

    Raises:
        VaultError: The storage failed.
    """
    return carry_out(
        vault, _label_request(recording_id, speaker_label, speaker_id, new_speaker_name, confirm)
    )


def _label_request(
    recording_id: object = None,
    speaker_label: object = None,
    speaker_id: object = None,
    new_speaker_name: object = None,
    confirm: object = None,
) -> Request:
    address = arguments.address(recording_id, speaker_label)
    known = arguments.identifier(speaker_id, "speaker_id")
    name = arguments.person_name(new_speaker_name, "new_speaker_name")
    if (known is None) == (name is None):
        raise InvalidInputError(
            "give exactly one of speaker_id (someone in list_speakers) and new_speaker_name"
        )
    plan = partial(_plan_label, address, known or "", name)
    return Request(plan, arguments.boolean(confirm, "confirm"))


def _plan_label(address: Address, speaker_id: str, name: str | None, change: SpeakerChange) -> Plan:
    """Give the voice to a new person called `name`, or if that is None, to `speaker_id`.

    Only taking a voice from another person needs confirmation.
    """
    reader = change.reader
    _, voice = require_voice(reader, address)
    if voice.dismissed:
        raise ConflictError(
            f"the voice of {address} is dismissed; first call dismiss_speaker with dismissed=false",
            "speaker_dismissed",
        )
    former, created = person_of(reader, voice), None
    if name is None:
        person = require_person(reader, speaker_id)
    elif former and fold(former.name) == fold(name):  # a repeated call is no name conflict
        person = former
    else:
        require_free_name(reader, name)
        person = created = change.new_person(name)
    if person == former:
        return Plan(f"the voice of {address} is {mention(person)} already")

    change.identify(voice, person)
    whom = f"the new person {mention(person)}" if created else mention(person)
    extent = describe_extent(reader, 2 if former else 1, [voice])
    summary = f"labelled the voice of {address} as {whom}"
    if former is None:
        done = f"the voice of {address} is now {whom}, in all history ({extent})"
        return Plan(done, summary=summary)
    # The confirmation text omits a new person's id, which is not final until the change is made.
    whom_later = f"a new person, {person.name}" if created else whom
    return Plan(
        f"the voice of {address} is now {whom} instead of {mention(former)} ({extent})",
        impact=f"This would move the voice of {address} from {mention(former)} to {whom_later}, "
        f"in all history. It affects {extent}.",
        summary=f"{summary} instead of {mention(former)}",
    )


_LABEL_DESCRIPTION = f"""\
Record who a voice is, in all history. Use it only when the user has asked. Give speaker_id or \
new_speaker_name; look at list_speakers before you create a person. A voice that is someone else \
needs confirmation. {ABOUT_CONFIRMING} \
{ABOUT_LABELS}"""


LABEL_SPEAKER = WritingDeclaration(
    function=label_speaker,
    request=_label_request,
    description=_LABEL_DESCRIPTION,
    arguments=[
        *ADDRESS,
        Argument("speaker_id", "string", "A known person.", metavar="ID"),
        Argument(
            "new_speaker_name",
            "string",
            "A new person.",
            flag="--name",
            metavar="NAME",
        ),
        CONFIRM,
    ],
    exactly_one_of=["speaker_id", "new_speaker_name"],
    command="label",
    command_help="say who a voice is",
    is_specified=True,
)


# `dismiss_speaker`


@public_tool
def dismiss_speaker(
    vault: Vault, recording_id: str, speaker_label: str, *, dismissed: bool = True
) -> Answer:
    """Set aside an unidentified voice, such as a television, in every recording.

    Its lines can still be searched, but it is no longer listed among the voices to name.

    Args:
        vault: The vault to change.
        recording_id: The recording of any one of the voice's lines.
        speaker_label: That line's label, such as `speaker_2`, or the whole speaker column that a
            tool printed for the line.
        dismissed: False brings a dismissed voice back.

    Returns:
        `# ok: …`, or `# error: <code> — <reason>` if nothing was changed. The codes are
        `invalid_arguments`, `recording_not_found`, `speaker_label_not_found`, `no_voiceprint`,
        `already_identified` and `vault_read_only`.

    Raises:
        VaultError: The storage failed.
    """
    return carry_out(vault, _dismissal_request(recording_id, speaker_label, dismissed))


def _dismissal_request(
    recording_id: object = None, speaker_label: object = None, dismissed: object = None
) -> Request:
    address = arguments.address(recording_id, speaker_label)
    return Request(
        partial(_plan_dismissal, address, arguments.boolean(dismissed, "dismissed", True))
    )


def _plan_dismissal(address: Address, dismissed: bool, change: SpeakerChange) -> Plan:
    _, voice = require_voice(change.reader, address)
    person = person_of(change.reader, voice)
    subject = f"the voice of {address}"
    if person and dismissed:
        raise ConflictError(
            f"{subject} is {mention(person)}, and only an unidentified voice can be dismissed",
            "already_identified",
        )
    if person:
        return Plan(f"{subject} is {mention(person)}, and was not dismissed")
    if voice.dismissed == dismissed:
        return Plan(f"{subject} {'is dismissed already' if dismissed else 'was not dismissed'}")
    change.put(evolve(voice, dismissed=dismissed, ever_decided=True))
    return Plan(
        f"{subject} is {'dismissed' if dismissed else 'unidentified again'}, in all history",
        summary=f"{'dismissed' if dismissed else 'brought back'} {subject}",
    )


_DISMISS_DESCRIPTION = """\
Set aside an unidentified voice, such as a TV, in all history. Use it only when \
the user has asked."""

DISMISS_SPEAKER = WritingDeclaration(
    function=dismiss_speaker,
    request=_dismissal_request,
    description=_DISMISS_DESCRIPTION,
    arguments=[
        *ADDRESS,
        Argument(
            "dismissed",
            "boolean",
            "False restores it.",
            on_by_default=True,
            flag="--restore",
            help="Bring the voice back.",
        ),
    ],
    command="dismiss",
    command_help="set a voice aside",
    is_specified=True,
)


# `undo_speaker_change`

_EARLIER_SHOWN = 3  # changes that are listed for the model, in case the user meant one of those
_EARLIER_CHARS = 120  # code points of each one's description


@public_tool
def undo_speaker_change(
    vault: Vault, change_id: str | None = None, *, confirm: bool = False
) -> Answer:
    """Take back one change to speakers, so that ids, names, notes and voices are as they were.

    Args:
        vault: The vault to change.
        change_id: The id in a tool's `# ok` or in `get_changes`. By default it is the latest change
            not yet undone, so each further call undoes an earlier change.
        confirm: Whether the user has agreed. Without it, the change is only described.

    Returns:
        `# ok: …` if it is undone. Otherwise nothing was changed, and the answer is
        `# confirm_required: <what would change>` or `# error: <code> — <reason>`. The codes are
        `invalid_arguments`, `change_not_found`, `already_undone`, `change_sealed`, `change_blocked`
        and `vault_read_only`.

    Raises:
        VaultError: The storage failed.
    """
    return carry_out(vault, _undo_request(change_id, confirm))


def _undo_request(change_id: object = None, confirm: object = None) -> Request:
    wanted = arguments.identifier(change_id, "change_id")
    return Request(partial(_plan_undo, wanted), arguments.boolean(confirm, "confirm"))


def _plan_undo(wanted: str | None, change: SpeakerChange) -> Plan:
    journal = change.reader.all(ChangeRecord)
    entry = _journal_entry(journal, wanted)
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
        f"{change_id_of(each.number)} {cut(each.summary, 0, _EARLIER_CHARS)}"
        for each in earlier[::-1][:_EARLIER_SHOWN]
    )
    return Plan(
        f"undid {id}, which {entry.summary}",
        impact=f"This would undo {id}, which {entry.summary}.",
        context=listed and f"Before it: {listed}.",
        is_journalled=False,
        undoes=id,
    )


def _journal_entry(journal: Sequence[ChangeRecord], wanted: str | None) -> ChangeRecord:
    """Find the change with the id `wanted`, or by default the latest that has not been undone."""
    for entry in reversed(journal):
        if change_id_of(entry.number) == wanted or (not wanted and not entry.undone):
            return entry
    reason = f"there is no change {quoted(wanted)} among the latest {JOURNAL_LENGTH:,}"
    raise NotFoundError(reason if wanted else "there is no change to undo", "change_not_found")


_UNDO_DESCRIPTION = f"""\
Undo one change to speakers. Use it only when the user has asked. {ABOUT_CONFIRMING}"""

UNDO_SPEAKER_CHANGE = WritingDeclaration(
    function=undo_speaker_change,
    request=_undo_request,
    description=_UNDO_DESCRIPTION,
    arguments=[
        Argument(
            "change_id",
            "string",
            "Else the latest.",
            flag="change_id",
        ),
        CONFIRM,
    ],
    command="undo",
    command_help="take back a change to speakers",
)
