"""`manage_speaker`: create, update, merge and delete people.

A person has a name and any number of *voices*: speakers that are recognised across recordings.

`_request` checks the arguments, and picks the function that plans the action. That function stores
nothing: it fills in a `SpeakerChange` and returns a `Plan`. If the plan has an `impact` (a sentence
on what would change), `writing.carry_out` applies the change only after the user has confirmed it.
"""

from functools import partial
from typing import Any

from attrs import evolve

from hemory._core import arguments
from hemory._core.errors import NOTES_LENGTH, ConflictError, InvalidInputError, within_length
from hemory._core.text import clean_lines, quoted
from hemory._speakers.changes import SpeakerChange, clear_decisions
from hemory._speakers.journal import hand_on
from hemory._speakers.lookup import require_person, voices_of
from hemory._tools.declaration import (
    ABOUT_CONFIRMING,
    CONFIRM,
    Answer,
    Argument,
    public_tool,
)
from hemory._tools.formatters import mention, verbatim
from hemory._tools.writing import (
    Plan,
    Request,
    WritingDeclaration,
    carry_out,
    describe_extent,
    require_free_name,
)
from hemory._vault import Vault

# The arguments that each action takes.
_ACTIONS = {
    "create": ("name", "display_name", "notes"),
    "update": ("speaker_id", "name", "display_name", "notes"),
    "merge": ("source_speaker_id", "target_speaker_id"),
    "delete": ("speaker_id",),
}

Fields = dict[str, Any]  # a person's new values, where None clears one


@public_tool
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
) -> Answer:
    """Create, update, merge or delete a person.

    Each action takes only its own arguments. Renaming, merging and deleting need `confirm`.

    Args:
        vault: The vault to change.
        action: `create`, `update`, `merge` or `delete`.
        name: For create and update: the person's name, which nobody else may have.
        display_name: For create and update: a name to show instead. An empty string clears it.
        notes: For create and update: all notes on the person. An empty string clears them.
        speaker_id: For update and delete: the person. Deleting makes their voices unidentified.
        source_speaker_id: For merge: the person who is deleted.
        target_speaker_id: For merge: the person who stays, and gets the other's voices and notes.
        confirm: Whether the user has agreed to the change that an earlier call described in its
            `# confirm_required` answer.

    Returns:
        `# ok: …` if it is done. Otherwise nothing was changed, and the answer is
        `# confirm_required: <impact>` or `# error: <code> — <reason>`. The codes are
        `invalid_arguments`, `speaker_not_found`, `speaker_name_conflict`, `same_speaker` and
        `vault_read_only`.

    Raises:
        VaultError: The storage failed.
    """
    given = {key: value for key, value in locals().items() if key != "vault"}
    return carry_out(vault, _request(**given))


def _request(action: object = None, confirm: object = None, **given: object) -> Request:
    action = arguments.text(action, "action")
    if action not in _ACTIONS:
        raise InvalidInputError(
            f"action must be one of {', '.join(_ACTIONS)}; got {quoted(action)}"
        )
    for name, value in given.items():
        if name not in _ACTIONS[action] and not arguments.is_omitted(value):
            raise InvalidInputError(
                f"{name} does not go with action={action}, which takes "
                + ", ".join(_ACTIONS[action])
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
    """Read the name, display name and notes. Those that are blank or missing are left out."""
    notes = arguments.text(given.get("notes"), "notes")
    fields = {
        "name": arguments.person_name(given.get("name"), "name"),
        "display_name": arguments.person_name(given.get("display_name"), "display_name"),
        "notes": notes and clean_lines(within_length(notes, NOTES_LENGTH, "notes")),
    }
    return {name: value for name, value in fields.items() if value}


def _updated_fields(given: dict[str, object]) -> Fields:
    """Read the fields of an update, where an empty string clears the display name or notes."""
    if given.get("name") == "":
        raise InvalidInputError("name cannot be cleared; leave it out to keep it")
    cleared: Fields = {name: None for name in ("display_name", "notes") if given.get(name) == ""}
    fields = _fields(given) | cleared
    if not fields:
        raise InvalidInputError("update needs at least one of name, display_name and notes")
    return fields


def _create(name: str, fields: Fields, change: SpeakerChange) -> Plan:
    require_free_name(change.reader, name)
    change.put(person := evolve(change.new_person(name), **fields))
    return Plan(f"created {mention(person)}")


def _update(speaker_id: str, fields: Fields, change: SpeakerChange) -> Plan:
    """Plan an update. A new name shows in all history, so it needs confirmation; notes do not.

    Notes that are replaced are quoted in the answer, so that a model can put them back.
    """
    old = require_person(change.reader, speaker_id)
    new = evolve(old, **fields)
    if new == old:
        return Plan(f"{mention(old)} has these values already")
    if new.name != old.name:
        require_free_name(change.reader, new.name, owner=old)

    change.put(new)
    notes_change = new.notes != old.notes
    old_notes = f"; the notes were {verbatim(old.notes)}" if notes_change and old.notes else ""
    if (new.name, new.display_name) == (old.name, old.display_name):
        return Plan(f"updated the notes of {mention(new)}", aside=old_notes)
    new_notes = f", and set their notes to {verbatim(new.notes or '')}" if notes_change else ""
    extent = describe_extent(change.reader, 1, voices_of(change.reader, old))
    return Plan(
        f"renamed {mention(old)} to {mention(new)}",
        aside=old_notes,
        impact=f"This would rename {mention(old)} to {mention(new)} in all history{new_notes}. "
        f"It affects {extent}.",
    )


def _merge(source_id: str, target_id: str, change: SpeakerChange) -> Plan:
    source = require_person(change.reader, source_id)
    target = require_person(change.reader, target_id)
    if source == target:
        raise ConflictError(
            f"source and target are both {mention(source)}; a merge needs two people",
            "same_speaker",
        )
    voices = voices_of(change.reader, source)
    notes = "\n".join(filter(None, [target.notes, source.notes])) or None
    change.put(evolve(target, notes=notes))
    change.delete(source)
    change.merged_into = target.number
    hand_on(change, source, target)
    for voice in voices:
        change.identify(voice, target)
    extent = describe_extent(change.reader, 2, voices)
    return Plan(
        f"merged {mention(source)} into {mention(target)} ({extent})",
        impact=f"This would merge {mention(source)} into {mention(target)}, who gets their voices "
        f"and notes, and then delete {source.name}. It affects {extent}.",
    )


def _delete(speaker_id: str, change: SpeakerChange) -> Plan:
    person = require_person(change.reader, speaker_id)
    voices = voices_of(change.reader, person)
    clear_decisions(change, voices)
    change.delete(person)
    hand_on(change, person, None)
    extent = describe_extent(change.reader, 1, voices)
    return Plan(
        f"deleted {mention(person)}, whose voices are unidentified again ({extent})",
        impact=f"This would delete {mention(person)} with their notes, and leave their voices "
        f"unidentified. No line is lost. It affects {extent}.",
    )


_DESCRIPTION = f"""\
Edit people. Use it only when the user has asked, or wants a fact about someone kept.
create: name [display_name, notes]; look at list_speakers first. update: speaker_id and any of \
those; "" clears the last two. merge: the source's voices and notes go to the target, and it \
is deleted. delete: speaker_id; their voices become unidentified.
Rename, merge and delete need confirmation. {ABOUT_CONFIRMING}"""


MANAGE_SPEAKER = WritingDeclaration(
    function=manage_speaker,
    request=_request,
    description=_DESCRIPTION,
    arguments=[
        Argument("action", "string", "What to do.", required=True, choices=list(_ACTIONS)),
        Argument("name", "string", "A unique name."),
        Argument("display_name", "string", "Shown instead.", metavar="NAME"),
        Argument("notes", "string", "About them; replaces the old."),
        Argument("speaker_id", "string", "To update or delete.", metavar="ID"),
        Argument("source_speaker_id", "string", "Who goes.", metavar="ID"),
        Argument("target_speaker_id", "string", "Who stays.", metavar="ID"),
        CONFIRM,
    ],
    command="manage",
    command_help="create, update, merge or delete a person",
    is_specified=True,
)
