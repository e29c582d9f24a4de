"""`manage_speaker`: create, update, merge and delete people."""

from functools import partial

from attrs import evolve

from hemory._storage.protocols import Vault, VaultReader
from hemory._storage.speakers import identified, new_person, require_person, undecided, voices_of
from hemory._tools import arguments
from hemory._tools.changes import Change, Request, carry_out, reach, require_free_name
from hemory._tools.refusals import refusals_as_text
from hemory._values.errors import ConflictError, InvalidInputError
from hemory._values.limits import NOTES_LENGTH, within_length
from hemory._values.output import mention, verbatim
from hemory._values.records import PersonRecord
from hemory._values.text import clean_lines, quoted

ACTIONS = {
    "create": ("name", "display_name", "notes"),
    "update": ("speaker_id", "name", "display_name", "notes"),
    "merge": ("source_speaker_id", "target_speaker_id"),
    "delete": ("speaker_id",),
}

Fields = dict[str, str | None]  # a person's new values, where None clears one


@refusals_as_text
def manage_speaker(
    vault: Vault,
    action: str,
    *,
    name: str | None = None,
    display_name: str | None = None,
    notes: str | None = None,
    speaker_id: str | None = None,
    source_speaker_id: str | None = None,
    target_speaker_id: str | None = None,
    confirm: bool = False,
) -> str:
    """Create, update, merge or delete a person. Renaming, merging and deleting need `confirm`."""
    return carry_out(
        vault,
        request(
            action,
            confirm,
            name=name,
            display_name=display_name,
            notes=notes,
            speaker_id=speaker_id,
            source_speaker_id=source_speaker_id,
            target_speaker_id=target_speaker_id,
        ),
    )


def request(action: object = None, confirm: object = None, **given: object) -> Request:
    action = arguments.text(action, "action")
    if action not in ACTIONS:
        raise InvalidInputError(f"action must be one of {', '.join(ACTIONS)}; got {quoted(action)}")
    for name, value in given.items():
        if name not in ACTIONS[action] and not arguments.is_omitted(value):
            raise InvalidInputError(
                f"{name} does not go with action={action}, which takes {', '.join(ACTIONS[action])}"
            )

    def id_in(name: str) -> str:
        return arguments.required(arguments.identifier(given.get(name), name), name)

    if action == "create":
        fields = _fields(given)
        plan = partial(_create, arguments.required(fields.get("name"), "name"), fields)
    elif action == "update":
        plan = partial(_update, id_in("speaker_id"), _updated_fields(given))
    elif action == "merge":
        plan = partial(_merge, id_in("source_speaker_id"), id_in("target_speaker_id"))
    else:
        plan = partial(_delete, id_in("speaker_id"))
    return Request(plan, arguments.boolean(confirm, "confirm"))


def _fields(given: dict[str, object]) -> Fields:
    notes = arguments.text(given.get("notes"), "notes")
    fields = {
        "name": arguments.person_name(given.get("name"), "name"),
        "display_name": arguments.person_name(given.get("display_name"), "display_name"),
        "notes": notes and clean_lines(within_length(notes, NOTES_LENGTH, "notes")),
    }
    return {name: value for name, value in fields.items() if value}


def _updated_fields(given: dict[str, object]) -> Fields:
    if given.get("name") == "":
        raise InvalidInputError("name cannot be cleared; leave it out to keep it")
    cleared: Fields = {name: None for name in ("display_name", "notes") if given.get(name) == ""}
    fields = _fields(given) | cleared
    if not fields:
        raise InvalidInputError("update needs at least one of name, display_name and notes")
    return fields


def _with(person: PersonRecord, fields: Fields) -> PersonRecord:
    return PersonRecord(
        person.number,
        fields.get("name") or person.name,
        fields.get("display_name", person.display_name),
        fields.get("notes", person.notes),
    )


def _create(name: str, fields: Fields, reader: VaultReader) -> Change:
    require_free_name(reader, name)
    person, settings = new_person(reader, name)
    person = _with(person, fields)
    return Change(f"created {mention(person)}", [person, settings])


def _update(speaker_id: str, fields: Fields, reader: VaultReader) -> Change:
    old = require_person(reader, speaker_id)
    new = _with(old, fields)
    if new == old:
        return Change(f"{mention(old)} has these values already")
    if new.name != old.name:
        require_free_name(reader, new.name, owner=old)

    notes_change = new.notes != old.notes
    old_notes = f"; the notes were {verbatim(old.notes)}" if notes_change and old.notes else ""
    if (new.name, new.display_name) == (old.name, old.display_name):
        return Change(f"updated the notes of {mention(new)}{old_notes}", [new])
    new_notes = f", and set their notes to {verbatim(new.notes or '')}" if notes_change else ""
    return Change(
        f"renamed {mention(old)} to {mention(new)}{old_notes}",
        [new],
        impact=f"This would rename {mention(old)} to {mention(new)} in all history{new_notes}. "
        f"It affects {reach(reader, 1, voices_of(reader, old))}.",
    )


def _merge(source_id: str, target_id: str, reader: VaultReader) -> Change:
    source, target = require_person(reader, source_id), require_person(reader, target_id)
    if source == target:
        raise ConflictError(
            f"source and target are both {mention(source)}; a merge needs two people",
            "same_speaker",
        )
    voices = voices_of(reader, source)
    notes = "\n".join(filter(None, [target.notes, source.notes])) or None
    extent = reach(reader, 2, voices)
    return Change(
        f"merged {mention(source)} into {mention(target)} ({extent})",
        [evolve(target, notes=notes), *(identified(voice, target) for voice in voices)],
        [source],
        impact=f"This would merge {mention(source)} into {mention(target)}, who gets their voices "
        f"and notes, and then delete {source.name}. It affects {extent}.",
    )


def _delete(speaker_id: str, reader: VaultReader) -> Change:
    person = require_person(reader, speaker_id)
    voices = voices_of(reader, person)
    put, delete = undecided(reader, voices)
    extent = reach(reader, 1, voices)
    return Change(
        f"deleted {mention(person)}, whose voices are unidentified again ({extent})",
        put,
        [*delete, person],
        impact=f"This would delete {mention(person)} with their notes, and leave their voices "
        f"unidentified. No line is lost. It affects {extent}.",
    )
