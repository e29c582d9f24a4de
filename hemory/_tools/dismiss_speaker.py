"""`dismiss_speaker`: set a voice aside, or bring it back."""

from functools import partial

from attrs import evolve

from hemory._storage.protocols import Vault, VaultReader
from hemory._storage.speakers import Address, person_of, require_voice
from hemory._tools import arguments
from hemory._tools.changes import Change, Request, carry_out
from hemory._tools.refusals import refusals_as_text
from hemory._values.errors import ConflictError
from hemory._values.output import mention


@refusals_as_text
def dismiss_speaker(
    vault: Vault, recording_id: str, speaker_label: str, *, dismissed: bool = True
) -> str:
    """Dismiss an unidentified voice in all of history, or restore it with `dismissed=False`."""
    return carry_out(vault, request(recording_id, speaker_label, dismissed))


def request(
    recording_id: object = None, speaker_label: object = None, dismissed: object = None
) -> Request:
    address = arguments.address(recording_id, speaker_label)
    return Request(partial(_plan, address, arguments.boolean(dismissed, "dismissed", True)))


def _plan(address: Address, dismissed: bool, reader: VaultReader) -> Change:
    _, voice = require_voice(reader, address)
    person = person_of(reader, voice)
    subject = f"the voice of {address}"
    if person and dismissed:
        raise ConflictError(
            f"{subject} is {mention(person)}, and only an unidentified voice can be dismissed",
            "already_identified",
        )
    if person:
        return Change(f"{subject} is {mention(person)}, and was not dismissed")
    if voice.dismissed == dismissed:
        return Change(f"{subject} {'is dismissed already' if dismissed else 'was not dismissed'}")
    return Change(
        f"{subject} is {'dismissed' if dismissed else 'unidentified again'}, in all history",
        [evolve(voice, dismissed=dismissed, ever_decided=True)],
    )
