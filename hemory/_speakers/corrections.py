"""Putting right a wrong name or a wrong link. No tool offers these, but both can be undone."""

from attrs import evolve

from hemory._speakers.changes import SpeakerChange
from hemory._speakers.journal import apply_and_record
from hemory._speakers.lookup import require_voice
from hemory._speakers.voices import move_to_voice
from hemory._storage.writing import writing
from hemory._values import arguments
from hemory._vault import Vault


def unlabel_voice(vault: Vault, recording_id: str, speaker_label: str) -> None:
    """Make a voice unidentified again, in every recording. Its person stays in the vault.

    This also brings back a voice that was dismissed. Loading a recording again will not give the
    voice its old name back.

    Args:
        vault: The vault to change.
        recording_id: A recording in which the voice speaks.
        speaker_label: The voice's label in that recording.

    Raises:
        InvalidInputError: An argument is missing or malformed.
        NotFoundError: There is no such recording or label, or the label has no voice.
        VaultError: The storage failed, or is read-only.
    """
    address = arguments.address(recording_id, speaker_label)
    with writing(vault) as writer:
        _, voice = require_voice(writer, address)
        change = SpeakerChange(writer)
        change.put(evolve(voice, person=None, dismissed=False))
        apply_and_record(writer, change, f"made the voice of {address} unidentified")


def detach_label(vault: Vault, recording_id: str, speaker_label: str) -> None:
    """Take one label out of a voice to which it was wrongly linked.

    The label gets a new, unidentified voice, and keeps it if the recording is loaded again. The
    other labels of the old voice stay as they are.

    Args:
        vault: The vault to change.
        recording_id: The recording that has the label.
        speaker_label: The label, such as `speaker_2`.

    Raises:
        InvalidInputError: An argument is missing or malformed.
        NotFoundError: There is no such recording or label, or the label has no voice.
        VaultError: The storage failed, or is read-only.
    """
    address = arguments.address(recording_id, speaker_label)
    with writing(vault) as writer:
        label, _ = require_voice(writer, address)
        change = SpeakerChange(writer)
        move_to_voice(change, label, change.new_voice().number, detached=True)
        apply_and_record(writer, change, f"gave {address} a voice of its own")
