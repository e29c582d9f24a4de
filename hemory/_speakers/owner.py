"""The vault's owner, who is the user themself.

The settings have the owner's number, and after it that of each person into whom they were merged.
The first of those who exists is the owner. So undoing a merge or a delete needs no care here.
"""

from attrs import evolve

from hemory._speakers.changes import SpeakerChange
from hemory._speakers.lookup import chosen_owner, person_meant
from hemory._storage.lookup import read_settings
from hemory._storage.records import PersonRecord
from hemory._storage.writing import writing
from hemory._values.names import read_name
from hemory._vault import Vault


def set_owner(vault: Vault, speaker_id: str | None) -> None:
    """Say which person is the user. Tools then take `me` for them, and questions `I` and `my`.

    Without an owner, the wearer of a Limitless or Omi recorder is taken for the user.

    Args:
        vault: The vault to change.
        speaker_id: Their id, such as `spk_1`, or their name. None leaves the vault without one.

    Raises:
        InvalidInputError: The id is blank or no string.
        NotFoundError: There is no such person.
        VaultError: The storage failed, or is read-only.
    """
    with writing(vault) as writer:
        owner = (
            None
            if speaker_id is None
            else person_meant(writer, read_name(speaker_id, "speaker_id"))
        )
        writer.put([evolve(read_settings(writer), owners=str(owner.number) if owner else "")])


def hand_on(change: SpeakerChange, leaving: PersonRecord, heir: PersonRecord | None) -> None:
    """Plan what becomes of the ownership when a person is merged or deleted."""
    owners = read_settings(change.reader).owners.split()
    if leaving == chosen_owner(change.reader):
        so_far = owners[: owners.index(str(leaving.number)) + 1]
        change.owners = " ".join([*so_far, str(heir.number)] if heir else so_far)
