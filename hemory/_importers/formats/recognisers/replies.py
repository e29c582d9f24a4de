"""What any vendor's reply may say besides speech: how the job went, and who the speakers are."""

import re
from contextlib import suppress

from attrs import evolve

from hemory._importers.files.nodes import Node
from hemory._importers.transcript import Note, Transcript, usable_tags
from hemory._values.errors import InvalidInputError
from hemory._values.names import read_media
from hemory._values.text import quoted

_FAILED = ("error", "failed", "rejected", "cancelled", "canceled")
_UNFINISHED = ("queued", "processing", "running", "in_progress", "notstarted", "pending")
_SPEECH = (
    "text",
    "segments",
    "recognized_phrases",
    "words",
    "results",
    "utterances",
    "messages",
    "lines",
    "mapping",
)
_SUMMARIES = ("summary", "default_summary", "overview", "description", "action_items")
_SUMMARY_PARTS = (
    "overview",
    "short",
    "content",
    "markdown_formatted",
    "text",
    "description",
    "action_items",
)
_NEXT_PAGE = (
    "next_cursor",
    "next_page_token",
    "next_token",
    "next_url",
    "@nextLink",
    "has_more",
    "more",
)


def require_finished_job(top: Node) -> None:
    if top.has("transcript_segments") or any(top[key].value for key in _SPEECH):
        return
    job = top["TranscriptionJob"] or top["job"] or top
    status = str(job.first_of("status", "TranscriptionJobStatus").value).lower()
    reason = job.first_of("error", "err_msg", "FailureReason", "errors")
    if status in _FAILED or reason.value:
        reason = reason.first_item() or reason
        why = quoted((reason["message"] or reason).value) if reason else "it gives no reason"
        raise InvalidInputError(f"the transcription job failed, so there is no transcript: {why}")
    if status in _UNFINISHED or top["done"].value is False:
        raise InvalidInputError("the transcription job had not finished; fetch its result again")


def has_more_pages(top: Node) -> bool:
    places = top, top["meta"], top["meta"]["lifelogs"], top["page_details"], top["pagination"]
    return any(place[key].value for place in places for key in _NEXT_PAGE)


def with_what_it_names(transcript: Transcript, top: Node) -> Transcript:
    """Use the title, tags, sound and summary, and the names that it lists for its speakers."""
    listed = top.first_of("speaker_names", "speaker_map", "speakers")
    names = dict(listed.value) if isinstance(listed.value, dict) else {}
    for each in listed.items() if isinstance(listed.value, list) else ():
        id = each.first_of("id", "speaker_id", "speaker", "label").value
        names[str(id)] = each["name"].value
    names = {label: name for label, name in names.items() if isinstance(name, str) and name.strip()}
    said = [evolve(each, speaker=names.get(each.speaker, each.speaker)) for each in transcript.said]
    embeddings = {names.get(label, label): each for label, each in transcript.embeddings.items()}
    sound = top.first_of("audio_url", "media_url", "source_url", "source").value
    if not (isinstance(sound, str) and re.search(r"://|\.\w{2,4}$", sound)):
        sound = top["job"]["data_name"].value
    return evolve(
        transcript,
        said=said,
        embeddings=embeddings,
        title=transcript.title or top["title"].title(),
        tags=transcript.tags or usable_tags(top["tags"].value or top["metadata"]["tags"].value),
        media=transcript.media or _without_signature(sound),
        summaries=[*transcript.summaries, *summaries_in(top)],
    )


def summaries_in(top: Node) -> list[Note]:
    """Each is of the whole, so they are joined when they are stored."""
    return [
        Note(text)
        for place in (top, top["results"])
        for key in _SUMMARIES
        for text in _texts(place[key].value)
    ]


def _texts(value: object) -> list[str]:
    if isinstance(value, dict):
        return [text for key in _SUMMARY_PARTS for text in _texts(value.get(key))]
    if isinstance(value, list):
        return [text for each in value for text in _texts(each)]
    return [value] if isinstance(value, str) else []


def _without_signature(sound: object) -> str | None:
    """A link's query often lets anyone who has it fetch the sound."""
    with suppress(InvalidInputError):
        return read_media(sound) and re.sub(r"(?i)\?.*(?:sig|token|key)\w*=.*", "", str(sound))
    return None
