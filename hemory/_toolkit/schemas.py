"""Each tool's JSON Schema, in the subset that every provider takes."""

from typing import Any

from hemory._tools import (
    list_speaker_lines,
    list_speakers,
    list_unidentified_speakers,
    manage_speaker,
    search_memory,
)

Schema = dict[str, Any]


def _object(*required: str, **properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(required)}


def _string(description: str) -> Schema:
    return {"type": "string", "description": description}


def _boolean(description: str) -> Schema:
    return {"type": "boolean", "description": description}


def _count(description: str) -> Schema:
    return {"type": "integer", "minimum": 1, "description": description}


def _paging(items: str, default: int, most: int) -> dict[str, Schema]:
    # No `maximum`: a host that validates would refuse what the tool merely clamps.
    return {
        "limit": _count(f"{items} on a page: {default} by default, {most} at most."),
        "after": _string("The cursor in the header of the page before."),
    }


_WINDOW = {
    "started_at": _string("From this instant on: ISO 8601 with Z or an offset."),
    "ended_at": _string("Up to, not including, this instant: ISO 8601 with Z or an offset."),
    "local_day": _string(
        "A day in the user's timezone: YYYY-MM-DD, 'today' or 'yesterday'. Ignored if started_at "
        "or ended_at is given."
    ),
}
_ADDRESS = {
    "recording_id": _string("The recording of one of the speaker's lines."),
    "speaker_label": _string("That line's local label, such as speaker_2."),
}
_CONFIRM = _boolean("True only after the user has agreed to the impact that this tool reported.")

SCHEMAS: dict[str, Schema] = {
    "search_memory": _object(
        keywords={
            "type": "array",
            "items": {"type": "string"},
            "description": "Literal substrings, any of which makes a hit. Empty: every line.",
        },
        **_WINDOW,
        **_paging("Hits", search_memory.DEFAULT_LIMIT, search_memory.MAX_LIMIT),
        speaker_id=_string("Only this person's lines; see list_speakers."),
        recording_id=_string("Only this recording's lines."),
        newest_first=_boolean("Walk from the latest line backwards."),
    ),
    "list_speakers": _object(
        **_paging("People", list_speakers.DEFAULT_LIMIT, list_speakers.MAX_LIMIT)
    ),
    "list_unidentified_speakers": _object(
        **_WINDOW,
        **_paging(
            "Voices", list_unidentified_speakers.DEFAULT_LIMIT, list_unidentified_speakers.MAX_LIMIT
        ),
    ),
    "list_speaker_lines": _object(
        *_ADDRESS,
        **_ADDRESS,
        **_paging("Recordings", list_speaker_lines.DEFAULT_LIMIT, list_speaker_lines.MAX_LIMIT),
    ),
    "label_speaker": _object(
        *_ADDRESS,
        **_ADDRESS,
        speaker_id=_string("A person in list_speakers. Give this or new_speaker_name."),
        new_speaker_name=_string("The name of a person to create. Give this or speaker_id."),
        confirm=_CONFIRM,
    ),
    "dismiss_speaker": _object(
        *_ADDRESS, **_ADDRESS, dismissed=_boolean("False restores the voice. True by default.")
    ),
    "manage_speaker": _object(
        "action",
        action=_string("What to do.") | {"enum": list(manage_speaker.ACTIONS)},
        name=_string("For create and update: the person's unique name."),
        display_name=_string('For create and update: a name to show instead. "" clears it.'),
        notes=_string('For create and update: all notes on the person. "" clears them.'),
        speaker_id=_string("For update and delete: the person."),
        source_speaker_id=_string("For merge: the person who goes."),
        target_speaker_id=_string("For merge: the person who stays."),
        confirm=_CONFIRM,
    ),
    "transcript_search": _object(
        "query",
        query=_string("The phrase to find."),
        conversationId=_string("Search this conversation only."),
        limit=_count("The most rows to return."),
    ),
}
