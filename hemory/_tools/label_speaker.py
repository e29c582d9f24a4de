"""`label_speaker`: say who a voice is."""

from functools import partial

from hemory._storage.protocols import Vault, VaultReader
from hemory._storage.speakers import (
    Address,
    identified,
    new_person,
    person_of,
    require_person,
    require_voice,
)
from hemory._tools import arguments
from hemory._tools.changes import Change, Request, carry_out, reach, require_free_name
from hemory._tools.refusals import refusals_as_text
from hemory._values.errors import ConflictError, InvalidInputError
from hemory._values.output import mention
from hemory._values.records import PersonRecord, Record
from hemory._values.text import fold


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
    """Identify the voice of a line as a known or a new person, in all of history."""
    return carry_out(
        vault, request(recording_id, speaker_label, speaker_id, new_speaker_name, confirm)
    )


def request(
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


def _plan(address: Address, speaker_id: str, name: str | None, reader: VaultReader) -> Change:
    _, voice = require_voice(reader, address)
    if voice.dismissed:
        raise ConflictError(
            f"the voice of {address} is dismissed; first call dismiss_speaker with dismissed=false",
            "speaker_dismissed",
        )
    former = person_of(reader, voice)
    person, created = _person_meant(reader, speaker_id, name, former)
    if person == former:
        return Change(f"the voice of {address} is {mention(person)} already")

    whom = f"the new person {mention(person)}" if created else mention(person)
    put = [*created, identified(voice, person)]
    extent = reach(reader, 2 if former else 1, [voice])
    if former is None:
        return Change(f"the voice of {address} is now {whom}, in all history ({extent})", put)
    # A new person has no id to promise until the change is made.
    whom_later = f"a new person, {person.name}" if created else whom
    return Change(
        f"the voice of {address} is now {whom} instead of {mention(former)} ({extent})",
        put,
        impact=f"This would move the voice of {address} from {mention(former)} to {whom_later}, "
        f"in all history. It affects {extent}.",
    )


def _person_meant(
    reader: VaultReader, speaker_id: str, name: str | None, former: PersonRecord | None
) -> tuple[PersonRecord, list[Record]]:
    """The person, and the records that create them if they are new."""
    if name is None:
        return require_person(reader, speaker_id), []
    if former and fold(former.name) == fold(name):  # the same call again
        return former, []
    require_free_name(reader, name)
    person, settings = new_person(reader, name)
    return person, [person, settings]
