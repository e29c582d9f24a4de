"""Omi conversations, and the segments of its live webhook."""

from collections.abc import Iterator
from functools import partial

from hemory._importers.files.nodes import Node
from hemory._importers.files.source import Source
from hemory._importers.formats.recognisers.replies import summaries_in
from hemory._importers.transcript import Transcript, Utterance, usable_tags
from hemory._values.names import WEARER


def recognises(source: Source) -> bool:
    first = source.json.first_item() or source.json
    is_live = first.has("session_id") and first.has("segments")
    return (
        is_live or first.has("transcript_segments") or first["segments"].first_item().has("is_user")
    )


def read(source: Source) -> Iterator[Transcript]:
    for conversation in source.json.required().one_or_many():
        segments = conversation.required("transcript_segments", "segments").rows()
        id = conversation["id"].name()
        started_at = conversation["started_at"].instant()
        title = conversation["structured"]["title"].title()
        tags = usable_tags([conversation["structured"]["category"].value])
        said = source.each_row(segments, partial(_said, source))
        summaries = summaries_in(conversation["structured"])
        yield Transcript(
            said, id and f"omi-{id}", started_at, title=title, tags=tags, summaries=summaries
        )


def _said(source: Source, segment: Node) -> Utterance:
    person = segment["person_id"].name()
    voice_key = WEARER if segment["is_user"].value is True else person and f"omi-{person}"
    speaker = segment["speaker_name"].name() or segment.first_of("speaker", "speaker_id").name()
    start, end = source.seconds(segment["start"]), source.seconds(segment["end"])
    return Utterance(segment.speech("text"), start, end, speaker, voice_key)
