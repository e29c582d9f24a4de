"""`label_speaker`: say who a voice is."""

from functools import partial

from hemory._speakers.changes import SpeakerChange
from hemory._speakers.lookup import person_of, require_person, require_voice
from hemory._tools.common import ABOUT_CONFIRMING, ABOUT_LABELS, ADDRESS, ANSWERS, CONFIRM
from hemory._tools.declaration import Argument
from hemory._tools.output import mention
from hemory._tools.refusals import refusals_as_text
from hemory._tools.writing import (
    Plan,
    Request,
    WritingDeclaration,
    carry_out,
    describe_extent,
    require_free_name,
)
from hemory._values import arguments
from hemory._values.errors import ConflictError, InvalidInputError
from hemory._values.names import Address
from hemory._values.text import fold
from hemory._vault import Vault


@refusals_as_text
def label_speaker(
    vault: Vault,
    recording_id: str,
    speaker_label: str,
    *,
    speaker_id: str | None = None,
    new_speaker_name: str | None = None,
    confirm: bool = False,
) -> str:
    """Say who a voice is. This holds for all its lines, in every recording.

    Give exactly one of `speaker_id` and `new_speaker_name`.

    Args:
        vault: The vault to change.
        recording_id: The recording of any one of the voice's lines.
        speaker_label: That line's label, such as `speaker_2`, or its whole speaker column.
        speaker_id: A person whom the vault knows, such as `spk_1`.
        new_speaker_name: The name of a person to create.
        confirm: It must be true to move a voice that is already someone else's.

    Returns:
        `# ok: …` if the voice is now that person. Otherwise nothing was changed, and the answer is
        `# confirm_required: <impact>` or `# error: <code> — <reason>`. The codes are
        `invalid_arguments`, `recording_not_found`, `speaker_label_not_found`, `no_voiceprint`,
        `speaker_dismissed`, `speaker_not_found`, `speaker_name_conflict` and `vault_read_only`.

    Raises:
        VaultError: The storage failed.
    """
    return carry_out(
        vault, _request(recording_id, speaker_label, speaker_id, new_speaker_name, confirm)
    ).text


def _request(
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
    plan = partial(_plan, address, known or "", name)
    return Request(plan, arguments.boolean(confirm, "confirm"))


def _plan(address: Address, speaker_id: str, name: str | None, change: SpeakerChange) -> Plan:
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
    elif former and fold(former.name) == fold(name):  # the same call again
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
    # A new person has no id to promise until the change is made.
    whom_later = f"a new person, {person.name}" if created else whom
    return Plan(
        f"the voice of {address} is now {whom} instead of {mention(former)} ({extent})",
        impact=f"This would move the voice of {address} from {mention(former)} to {whom_later}, "
        f"in all history. It affects {extent}.",
        summary=f"{summary} instead of {mention(former)}",
    )


_DESCRIPTION = f"""\
Record who a voice is, in all history. Use it only when the user has asked. Give speaker_id or \
new_speaker_name; look at list_speakers before you create a person. A voice that is someone else \
needs confirmation. {ABOUT_CONFIRMING} {ANSWERS} \
{ABOUT_LABELS}"""


DECLARATION = WritingDeclaration(
    function=label_speaker,
    request=_request,
    description=_DESCRIPTION,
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
