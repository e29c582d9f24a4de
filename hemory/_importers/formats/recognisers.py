"""The JSON replies of speech recognisers and of wearable recorders.

Most differ only in the names of their keys, so each is an entry in `layouts`, and `reading` reads
them all. Google's needs a reader of its own, as do the wearables, whose files have many recordings.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from math import inf
from operator import attrgetter
from typing import NamedTuple

from attrs import evolve

from hemory._core.arguments import read_media
from hemory._core.errors import InvalidInputError
from hemory._core.recording import Voiceprint
from hemory._core.text import quoted
from hemory._importers.documents import MILLISECONDS, Node
from hemory._importers.formats.recogniser_layouts import LAYOUTS, Layout
from hemory._importers.parsed import Note, Transcript, Utterance, usable_tags
from hemory._importers.source import Source
from hemory._importers.speech import (
    aligned,
    is_nobody,
    lines_of_segment,
    lines_of_words,
    placeholder_label,
    tightened,
    with_spaces,
)

# Reading a recogniser's reply by its entry in `layouts`.

_UNITS = {"ticks": 1e-7, "milliseconds": MILLISECONDS, "ms": MILLISECONDS}
_BETWEEN_WORDS = ("spacing", "punct", "punctuation")  # types whose times would hide a pause


class _Place(NamedTuple):
    """What the nodes on the way to a segment or a word lend it."""

    speaker: str | None = None
    channel: str | None = None
    parent: str = ""  # the path of its list


def recognises_reading(format: str, source: Source) -> bool:
    return any(_fitting(format, source.json))


def read_reading(format: str, source: Source) -> Iterator[Transcript]:
    first = next(each for each in LAYOUTS if each.format == format)
    layout, top = next(_fitting(format, source.json), (first, source.json.required()))
    yield Transcript(
        _Reader(source, layout).said(top),
        embeddings=_embeddings(top["speaker_embeddings"]),
        summaries=[_chapter(source, each, layout.unit) for each in top["chapters"].items()],
    )


def _fitting(format: str, top: Node) -> Iterator[tuple[Layout, Node]]:
    for layout in (each for each in LAYOUTS if each.format == format):
        insides = [*map(top.at, layout.envelopes.split()), top]
        yield from ((layout, each) for each in insides if layout.recognises(each))


class _Reader:
    def __init__(self, source: Source, layout: Layout) -> None:
        self._source, self._layout = source, layout
        self._problems: list[str] = []
        self._turns: list[tuple[float, str | None]] = []
        self._is_stereo = False
        self._tidied: Callable[[str], str] = tightened if layout.spaces_every_word else str

    def said(self, top: Node) -> list[Utterance]:
        layout = self._layout
        starts = (
            (
                self._seconds(node, layout.start),
                self._speaker(node) or node["name"].name() or at.speaker,
            )
            for node, at in self._find(top, layout.turns)
        )
        self._turns = sorted((start, who or "") for start, who in starts if start is not None)
        segments = self._find(top, layout.segments)
        words = [] if segments else self._find(top, layout.words)
        channels = {self._channel(*each) for each in segments or words}
        self._is_stereo = len(channels - {None}) > 1
        said = [line for node, at in segments for line in self._segment(node, at)]
        whole = [self._tidied(node.text()) for node, _ in self._find(top, layout.whole)]
        lists = [list(run) for _, run in groupby(words, lambda each: each[1].parent)]
        for each in lists:
            pieces = self._words(each)
            # The whole text has punctuation that bare words lack.
            is_bare = len(lists) == len(whole) == 1 and layout.whole == "text"
            said += lines_of_words(aligned(whole[0], pieces) if is_bare and pieces else pieces)
        if not (segments or words):
            if not (whole or layout.recognises(top)):
                raise top[layout.whole].error("JSON of this format")
            said = list(map(Utterance, whole))
        self._source.warn_of(self._problems, "was left out", has_others=bool(said))
        if (layout.channel or len(lists) > 1) and all(each.start is not None for each in said):
            said = sorted(_without_doubles(said), key=attrgetter("start"))
        return said

    def _find(self, top: Node, paths: str, channel: str | None = None) -> list[tuple[Node, _Place]]:
        found = (list(self._follow(top, path, _Place(None, channel))) for path in paths.split())
        return next(filter(None, found), [])

    def _follow(self, node: Node, path: str, at: _Place) -> Iterator[tuple[Node, _Place]]:
        before, star, after = path.partition("*")
        node = node.at(before.strip(".")) if before.strip(".") else node
        if not star:
            yield from [(node, at)] * bool(node)
            return
        at = at._replace(parent=node.path)
        for index, item in enumerate(node.rows() if before or isinstance(node.value, list) else ()):
            if after:
                channel = str(index) if before.endswith("channels.") else at.channel
                yield from self._follow(
                    item, after, _Place(self._speaker(item) or at.speaker, channel)
                )
            else:
                yield item, at

    def _segment(self, node: Node, at: _Place) -> list[Utterance]:
        if node.has("partial") or (node.has("n_best") and not node["n_best"].value):
            return []  # a guess that was then corrected, or silence
        words = self._words(self._find(node, self._layout.own_words, self._channel(node, at)))
        segment = self._piece(node, at, "".join(each.text for each in words) or None)
        if segment is None:
            return []
        if self._speaker(node) and not self._layout.words_overrule:
            words = [evolve(word, speaker=None) for word in words]
        end = words[-1].end if words and segment.end is None else segment.end
        return lines_of_segment(evolve(segment, end=end), words)

    def _words(self, found: Sequence[tuple[Node, _Place]]) -> list[Utterance]:
        """Give each word with its punctuation, and the space that follows it."""
        words: list[Utterance] = []
        opening, has_spaces = "", False  # the first is punctuation such as `¿`
        for node, at in found:
            if (word := self._piece(node, at)) is None:
                continue
            has_spaces |= word.text.isspace()
            if node["attaches_to"].value == "next":
                opening += word.text
            elif words and (node["type"].value in _BETWEEN_WORDS or word.text in ".,?!"):
                words[-1] = evolve(words[-1], text=words[-1].text + word.text)
            else:
                words.append(evolve(word, text=opening + word.text) if opening else word)
                opening = ""
        return words if has_spaces else with_spaces(words)

    def _piece(self, node: Node, at: _Place, otherwise: str | None = None) -> Utterance | None:
        layout, keys = self._layout, self._layout.text.split()
        try:
            if not isinstance(node.value, dict):
                raise node.error("an object")
            given = self._first(node, layout.text)
            if not (given or otherwise or node.has(*(key.partition(".")[0] for key in keys))):
                raise given.error("text")
            text = self._tidied(given.text() or otherwise or "").replace("[SPEAKER_TURN]", "")
        except InvalidInputError as error:
            self._problems.append(str(error))
            return None
        start, end = (self._seconds(node, each) for each in (layout.start, layout.end))
        if start is not None and end is None and (length := self._seconds(node, layout.length)):
            end = start + length
        turn = bisect_right(self._turns, start or 0, key=lambda each: each[0]) - 1
        speaker = self._speaker(node) or (self._turns[turn][1] if turn >= 0 else at.speaker)
        if self._is_stereo and (not speaker or placeholder_label(speaker)):
            speaker = f"channel_{self._channel(node, at) or 0}" + (f"_{speaker}" if speaker else "")
        return Utterance(text, start, end, speaker)

    def _seconds(self, node: Node, paths: str) -> float | None:
        found = self._first(node, paths)
        unit = _UNITS.get(found.path.rpartition("_")[2], self._layout.unit)
        return self._source.seconds(found, unit)

    def _speaker(self, node: Node) -> str | None:
        found = map(node.at, self._layout.speaker.split())
        names = (each.name() for each in found if isinstance(each.value, str | int | float))
        return next((each for each in names if each and not is_nobody(each)), None)

    def _channel(self, node: Node, at: _Place) -> str | None:
        if not self._layout.channel:
            return None
        return str(given.value) if (given := node[self._layout.channel]) else at.channel

    @staticmethod
    def _first(node: Node, paths: str) -> Node:
        return next(filter(None, map(node.at, paths.split())), None) or node.at(paths.split()[0])


def _without_doubles(said: list[Utterance]) -> list[Utterance]:
    """A mono recording that was saved as stereo has everything in both channels.

    In any other, two people who say the same at the same moment have both said it.
    """
    once = [*{(each.start, each.text): each for each in reversed(said)}.values()][::-1]
    return once if len(said) - len(once) > len(once) / 2 else said


def _chapter(source: Source, node: Node, unit: float) -> Note:
    start, end = source.seconds(node["start"], unit), source.seconds(node["end"], unit)
    return Note(node["summary"].text(), start, end or inf)


def _embeddings(node: Node) -> dict[str, Voiceprint | None]:
    if not isinstance(node.value, dict | None):
        raise node.error("an object")
    embeddings: dict[str, Voiceprint | None] = {}
    for label, vector in (node.value or {}).items():
        # Writers that know no NaN put null in its place.
        unusable = (
            not vector or isinstance(vector, float) or (isinstance(vector, list) and None in vector)
        )
        embeddings[label] = None if unusable else Voiceprint(vector, "pyannote")
    return embeddings


# What any vendor's reply may say besides speech: how the job went, and who the speakers are.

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


# Google Cloud Speech-to-Text, bare or inside the operation that made it.


def recognises_google(source: Source) -> bool:
    return any(
        each.at("alternatives.0").has("transcript", "words")
        for results in _results(source)
        for each in results.items()[:20]
    )


def read_google(source: Source) -> Iterator[Transcript]:
    return (_transcript(source, each.required().rows()) for each in _results(source))


def _results(source: Source) -> list[Node]:
    """The second version's batch has those of each file under its address."""
    results = (source.json["response"] or source.json)["results"]
    if not isinstance(results.value, dict):
        return [results]
    files = map(results.__getitem__, results.value)
    return [(each["inline_result"] or each).at("transcript.results") for each in files]


def _transcript(source: Source, results: list[Node]) -> Transcript:
    is_stereo = len({str(each["channel_tag"].value or 0) for each in results} - {"0"}) > 1
    said: list[Utterance] = []
    ends: dict[str | None, float] = {}

    def take(result: Node) -> None:
        best, channel = result["alternatives"].first_item(), result["channel_tag"].name()
        speaker = f"channel_{channel}" if is_stereo else None
        words = [_word(source, node, speaker) for node in best["words"].objects()]
        text = best["transcript"].text()
        end = _seconds(source, result.first_of("result_end_time", "result_end_offset"))
        start = ends.get(channel, 0) if end else None
        # With speakers, the first version's last result has every word again.
        is_again = words and words[0].speaker != speaker and _begin_alike(words, said)
        if is_again:
            said[:] = lines_of_words(with_spaces(words))
        elif words:
            first, *rest = lines_of_words(aligned(text, words))
            said.extend([evolve(first, start=start) if first.start is None else first, *rest])
        else:
            said.append(Utterance(text, start, end, speaker))
        ends[channel] = end or ends.get(channel, 0)

    source.each_row(results, take)
    return Transcript(said)


def _begin_alike(words: list[Utterance], said: list[Utterance]) -> bool:
    if not said or words[0].start is not None:
        return bool(said) and words[0].start == said[0].start
    again, before = (re.sub(r"\W", "", "".join(e.text for e in each)) for each in (words, said))
    return len(before) > len(words[0].text) and again.lower().startswith(before.lower())


def _word(source: Source, node: Node, speaker: str | None) -> Utterance:
    tag = node["speaker_tag"].name() if node["speaker_tag"].value else None  # 0 means none
    start = _seconds(source, node.first_of("start_time", "start_offset"))
    end = _seconds(source, node.first_of("end_time", "end_offset"))
    start = start if end is None else start or 0  # a zero is left out
    return Utterance(
        node.speech("word"), start, end, node["speaker_label"].name() or tag or speaker
    )


def _seconds(source: Source, node: Node) -> float | None:
    if isinstance(node.value, dict):
        return (source.seconds(node["seconds"]) or 0) + (source.seconds(node["nanos"], 1e-9) or 0)
    return source.seconds(node)
