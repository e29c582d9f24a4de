"""`dismiss_speaker`: set a voice aside, or bring it back."""

from functools import partial

from attrs import evolve

from hemory._speakers.changes import SpeakerChange
from hemory._speakers.lookup import person_of, require_voice
from hemory._tools.common import ADDRESS, ANSWERS
from hemory._tools.declaration import Argument
from hemory._tools.output import mention
from hemory._tools.refusals import refusals_as_text
from hemory._tools.writing import Plan, Request, WritingDeclaration, carry_out
from hemory._values import arguments
from hemory._values.errors import ConflictError
from hemory._values.names import Address
from hemory._vault import Vault


@refusals_as_text
def dismiss_speaker(
    vault: Vault, recording_id: str, speaker_label: str, *, dismissed: bool = True
) -> str:
    """Set aside an unidentified voice, such as a television, in every recording.

    Its lines can still be searched, but it is no longer listed among the voices to name.

    Args:
        vault: The vault to change.
        recording_id: The recording of any one of the voice's lines.
        speaker_label: That line's label, such as `speaker_2`, or its whole speaker column.
        dismissed: False brings a dismissed voice back.

    Returns:
        `# ok: …`, or `# error: <code> — <reason>` if nothing was changed. The codes are
        `invalid_arguments`, `recording_not_found`, `speaker_label_not_found`, `no_voiceprint`,
        `already_identified` and `vault_read_only`.

    Raises:
        VaultError: The storage failed.
    """
    return carry_out(vault, _request(recording_id, speaker_label, dismissed)).text


def _request(
    recording_id: object = None, speaker_label: object = None, dismissed: object = None
) -> Request:
    address = arguments.address(recording_id, speaker_label)
    return Request(partial(_plan, address, arguments.boolean(dismissed, "dismissed", True)))


def _plan(address: Address, dismissed: bool, change: SpeakerChange) -> Plan:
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


_DESCRIPTION = f"""\
Set aside an unidentified voice, such as a TV or a passer-by, in all history. Use it only when \
the user has asked. {ANSWERS}"""

DECLARATION = WritingDeclaration(
    function=dismiss_speaker,
    request=_request,
    description=_DESCRIPTION,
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
