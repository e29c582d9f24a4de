"""Finding the recording or the chat that a caller names."""

from hemory._chats.storing import find_conversation
from hemory._speakers.lookup import require_recording
from hemory._storage.protocols import VaultReader
from hemory._storage.records import TranscriptRecord
from hemory._values import arguments
from hemory._values.errors import InvalidInputError, NotFoundError
from hemory._values.text import quoted

# A chat's id may hold a tab or another control character, which would break a row.
_STAND_INS = {code: 0x2400 + code for code in range(0x20)} | {
    code: 0xE000 + code for code in range(0x7F, 0xA0)
}
_ORIGINALS = {stand_in: code for code, stand_in in _STAND_INS.items()}


def named_transcript(
    reader: VaultReader, recording_id: object, conversation_id: object
) -> TranscriptRecord | None:
    recording = arguments.identifier(recording_id, "recording_id")
    chat = arguments.identifier(conversation_id, "conversation_id")
    if recording and chat:
        raise InvalidInputError("give recording_id or conversation_id, and not both")
    if not chat:
        return require_recording(reader, recording) if recording else None
    # Unlike a recording's id, this one may begin or end with a space.
    for id in dict.fromkeys(
        [str(conversation_id), chat, str(conversation_id).translate(_ORIGINALS)]
    ):
        if conversation := find_conversation(reader, id):
            return conversation
    raise NotFoundError(
        f"there is no conversation {quoted(chat)}; list_transcripts shows the ids",
        "conversation_not_found",
    )


def require_transcript(
    reader: VaultReader, recording_id: object, conversation_id: object
) -> TranscriptRecord:
    if transcript := named_transcript(reader, recording_id, conversation_id):
        return transcript
    raise InvalidInputError("give recording_id or conversation_id; list_transcripts has the ids")


def shown_id(transcript: TranscriptRecord) -> str:
    return transcript.id.translate(_STAND_INS)
