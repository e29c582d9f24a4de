"""The JSON of two wearable recorders, Limitless and Omi.

Unlike a speech recogniser's reply, a file may hold many recordings, each with its own id and start.
Both devices know which speaker wears them. That speaker gets `WEARER` as their *voice key*, an id
that marks the same speaker in every recording.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from itertools import groupby, pairwise

from hemory._core.arguments import WEARER
from hemory._core.errors import InvalidInputError
from hemory._importers.documents import MILLISECONDS, Node
from hemory._importers.formats.recognisers import summaries_in
from hemory._importers.parsed import Note, Transcript, Utterance, usable_tags
from hemory._importers.source import Source

# Limitless lifelogs. Their contents are a tree of headings and of speech, called blockquotes.
#
#     {"lifelogs": [{"id": "a1", "startTime": "2025-03-04T09:00:00Z", "contents": [
#       {"type": "blockquote", "speakerName": "Ana", "content": "Hello.", "startOffsetMs": 0}]}]}


def recognises_limitless(source: Source) -> bool:
    top = source.json
    is_bare = any(
        each.has("contents") and each.has("startTime") for each in (top, top.first_item())
    )
    return is_bare or (top["data"] or top).has("lifelogs", "lifelog")


def read_limitless(source: Source) -> Iterator[Transcript]:
    data = source.json["data"] or source.json
    transcripts = []
    for log in (data.first_of("lifelogs", "lifelog") or data.required()).one_or_many():
        nodes = list(_flattened(log))
        if log["markdown"].value and not nodes:
            raise log["contents"].error("the speech with its times, and not `markdown` alone")
        speech = [node for node in nodes if not _is_heading(node)]
        starts = filter(None, [_instant(source, node["startTime"]) for node in (log, *speech)])
        origin = min(starts, default=None)
        said = [_limitless_said(source, node, origin) for node in speech]
        id, title = log["id"].name(), log["title"].title()
        summaries = [*summaries_in(log), *_headings(nodes, said, title)]
        transcripts.append(
            Transcript(said, id and f"limitless-{id}", origin, title=title, summaries=summaries)
        )
    return reversed(transcripts)  # they come newest first


def _is_heading(node: Node) -> bool:
    return node["type"].text().startswith("heading")


def _headings(
    nodes: Sequence[Node], said: Sequence[Utterance], title: str | None
) -> Iterator[Note]:
    """Turn each heading into a summary of the speech under it, up to the next heading.

    `said` has an utterance for each node that is no heading. A top-level heading, or one without
    timed speech under it, sums up the whole recording. One that repeats the title is dropped.
    """
    runs = [list(run) for _, run in groupby(nodes, _is_heading)]
    spoken = 0  # how many utterances precede this run
    for run, following in pairwise([*runs, []]):
        if not _is_heading(run[0]):
            spoken += len(run)
            continue
        under = said[spoken : spoken + len(following)]
        starts = [each.start for each in under if each.start is not None]
        for node in run:
            if node["content"].title() == title:
                continue
            if node["type"].value == "heading1" or not under or len(starts) < len(under):
                yield Note(node["content"].text())
            else:
                yield Note(node["content"].text(), min(starts), max(starts))


def _flattened(parent: Node) -> Iterator[Node]:
    for node in parent.first_of("contents", "children").objects():
        yield node
        yield from _flattened(node)


def _limitless_said(source: Source, node: Node, origin: datetime | None) -> Utterance:
    def seconds(edge: str) -> float | None:
        # `edge` is "start" or "end". The absolute time is rounded to seconds, so the offset is
        # better, but it is trusted only if the two agree.
        offset = source.seconds(node[f"{edge}OffsetMs"], MILLISECONDS)
        moment = _instant(source, node[f"{edge}Time"])
        absolute = max(0, (moment - origin).total_seconds()) if moment and origin else None
        agree = offset is not None and (absolute is None or abs(absolute - offset) < 1)
        return offset if agree else absolute

    voice_key = WEARER if node["speakerIdentifier"].value == "user" else None
    is_quote = node["type"].value == "blockquote"
    text = node.speech("content") if is_quote else node["content"].text()
    return Utterance(text, seconds("start"), seconds("end"), node["speakerName"].name(), voice_key)


def _instant(source: Source, node: Node) -> datetime | None:
    """Read an absolute time. If it is invalid, note it in `broken_times` and return None."""
    try:
        return node.instant()
    except InvalidInputError as error:
        source.broken_times.append(str(error))
        return None


# Omi conversations, and the segments of its live webhook.
#
#     {"id": "b2", "started_at": "2025-03-04T09:00:00Z", "transcript_segments": [
#       {"text": "Hello.", "speaker": "SPEAKER_00", "is_user": true, "start": 0, "end": 1.2}]}


def recognises_omi(source: Source) -> bool:
    first = source.json.first_item() or source.json
    is_live = first.has("session_id") and first.has("segments")
    return (
        is_live or first.has("transcript_segments") or first["segments"].first_item().has("is_user")
    )


def read_omi(source: Source) -> Iterator[Transcript]:
    for conversation in source.json.required().one_or_many():
        segments = conversation.required("transcript_segments", "segments").rows()
        id = conversation["id"].name()
        started_at = conversation["started_at"].instant()
        title = conversation["structured"]["title"].title()
        tags = usable_tags([conversation["structured"]["category"].value])
        said = source.each_row(segments, partial(_omi_said, source))
        summaries = summaries_in(conversation["structured"])
        yield Transcript(
            said, id and f"omi-{id}", started_at, title=title, tags=tags, summaries=summaries
        )


def _omi_said(source: Source, segment: Node) -> Utterance:
    """Read a segment. Omi's `person_id` is the same in every recording, so it is a voice key."""
    person = segment["person_id"].name()
    voice_key = WEARER if segment["is_user"].value is True else person and f"omi-{person}"
    speaker = segment["speaker_name"].name() or segment.first_of("speaker", "speaker_id").name()
    start, end = source.seconds(segment["start"]), source.seconds(segment["end"])
    return Utterance(segment.speech("text"), start, end, speaker, voice_key)
