"""Limitless lifelogs."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from itertools import groupby, pairwise
from typing import cast

from hemory._core.arguments import WEARER
from hemory._core.errors import InvalidInputError
from hemory._importers.documents import MILLISECONDS, Node
from hemory._importers.formats.recognisers import summaries_in
from hemory._importers.parsed import Note, Transcript, Utterance, usable_tags
from hemory._importers.source import Source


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
    """A heading sums up what is said under it, until the next one."""
    runs = [list(run) for _, run in groupby(nodes, _is_heading)]
    spoken = 0
    for run, following in pairwise([*runs, []]):
        if not _is_heading(run[0]):
            spoken += len(run)
            continue
        starts = [each.start for each in said[spoken : spoken + len(following)]]
        for node in (each for each in run if each["content"].title() != title):
            if node["type"].value == "heading1" or None in starts or not starts:
                yield Note(node["content"].text())
            else:
                times = cast(list[float], starts)
                yield Note(node["content"].text(), min(times), max(times))


def _flattened(parent: Node) -> Iterator[Node]:
    for node in parent.first_of("contents", "children").objects():
        yield node
        yield from _flattened(node)


def _limitless_said(source: Source, node: Node, origin: datetime | None) -> Utterance:
    def seconds(edge: str) -> float | None:
        # The absolute times are rounded to seconds, and the offsets are not.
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
    try:
        return node.instant()
    except InvalidInputError as error:
        source.broken_times.append(str(error))
        return None


# Omi conversations, and the segments of its live webhook.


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
    person = segment["person_id"].name()
    voice_key = WEARER if segment["is_user"].value is True else person and f"omi-{person}"
    speaker = segment["speaker_name"].name() or segment.first_of("speaker", "speaker_id").name()
    start, end = source.seconds(segment["start"]), source.seconds(segment["end"])
    return Utterance(segment.speech("text"), start, end, speaker, voice_key)
