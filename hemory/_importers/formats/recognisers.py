"""The JSON replies of speech recognisers, such as Whisper's:

    {"segments": [{"start": 0.0, "end": 2.5, "speaker": "SPEAKER_00", "text": "Hello."}]}

Most vendors differ only in the names of their keys. Each is an entry in `recogniser_layouts.py`,
and `_Reader` reads them all. Google's reply needs a reader of its own, at the end of this module.
The functions between the two readers read what any reply may hold besides speech: the state of the
job, a title, summaries and the speakers' names.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, groupby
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

# Seconds in a unit, by the last word of a time's key, as in `offset_in_ticks`.
_UNITS = {"ticks": 1e-7, "milliseconds": MILLISECONDS, "ms": MILLISECONDS}
# Types of item that are joined to the word before. Their own times would hide a pause.
_BETWEEN_WORDS = ("spacing", "punct", "punctuation")
_SCALARS = (str, int, float)


class _Context(NamedTuple):
    """What a segment or a word inherits from the objects around it."""

    speaker: str | None = None
    channel: str | None = None
    parent: str = ""  # the path of the list that holds it


class _Found(NamedTuple):
    """A segment or a word that a path led to."""

    node: Node
    context: _Context


class _SpeakerChange(NamedTuple):
    """An entry in a reply's separate list of who speaks when."""

    start: float
    speaker: str


def recognises_reply(format: str, source: Source) -> bool:
    return any(_matching_layouts(format, source.json))


def read_reply(format: str, source: Source) -> Iterator[Transcript]:
    """Read a reply by the first layout of `format` that fits, or else by its first layout."""
    first = next(each for each in LAYOUTS if each.format == format)
    layout, top = next(_matching_layouts(format, source.json), (first, source.json.required()))
    yield Transcript(
        _Reader(source, layout).said(top),
        embeddings=_embeddings(top["speaker_embeddings"]),
        summaries=[_chapter(source, each, layout.unit) for each in top["chapters"].items()],
    )


def _matching_layouts(format: str, top: Node) -> Iterator[tuple[Layout, Node]]:
    """Yield each layout of the format that fits, with the reply taken out of any envelope."""
    for layout in LAYOUTS:
        if layout.format == format:
            unwrapped = [top.at(path) for path in layout.envelopes.split()]
            for reply in (*unwrapped, top):
                if layout.recognises(reply):
                    yield layout, reply


class _Reader:
    """Reads the speech in one reply, by following the paths of its `Layout`."""

    def __init__(self, source: Source, layout: Layout) -> None:
        self._source, self._layout = source, layout
        self._problems: list[str] = []
        self._changes: list[_SpeakerChange] = []  # in order of time
        self._is_stereo = False
        self._tidied: Callable[[str], str] = tightened if layout.spaces_every_word else str

    def said(self, top: Node) -> list[Utterance]:
        """Return the reply's lines: from its segments, else its words, else its whole text."""
        layout = self._layout
        self._changes = sorted(self._speaker_changes(top))
        segments = self._with_speakers(top, self._find(top, layout.segments))
        words = [] if segments else self._find(top, layout.words)
        channels = {self._channel(node, context) for node, context in segments or words}
        self._is_stereo = len(channels - {None}) > 1
        said = [line for node, context in segments for line in self._segment(node, context)]
        whole = [self._tidied(node.text()) for node, _ in self._find(top, layout.whole)]
        # There may be a list of words for each channel or each monologue.
        word_lists = [list(run) for _, run in groupby(words, lambda found: found.context.parent)]
        for word_list in word_lists:
            pieces = self._words(word_list)
            if pieces and len(word_lists) == len(whole) == 1 and layout.whole == "text":
                pieces = aligned(whole[0], pieces)  # for the punctuation that bare words lack
            said += lines_of_words(pieces)
        if not (segments or words):
            if not (whole or layout.recognises(top)):
                raise top[layout.whole].error("JSON of this format")
            said = [Utterance(text) for text in whole]
        self._source.warn_of(self._problems, "was left out", has_others=bool(said))
        # Channels may come one after another, so interleave them by time.
        may_have_channels = layout.channel or len(word_lists) > 1
        if may_have_channels and all(each.start is not None for each in said):
            said = sorted(_without_stereo_copies(said), key=attrgetter("start"))
        return said

    def _with_speakers(self, top: Node, segments: list[_Found]) -> list[_Found]:
        """Prefer a list that has the same words as the segments, if only that one names speakers.

        It may stop early, where the diarizer heard no more. The remaining segments then follow it.
        """
        if not segments or any(self._speaker(node) for node, _ in segments):
            return segments
        for path in self._layout.diarized.split():
            if not isinstance(top[path.removesuffix(".*")].value, list):
                continue  # `speakers` may also be a count, or a table of names
            diarized = self._find(top, path)
            if not any(self._speaker(node) for node, _ in diarized):
                continue
            theirs, ours = "".join(map(self._letters, diarized)), list(map(self._letters, segments))
            ends = list(accumulate(map(len, ours)))
            covered = bisect_right(ends, len(theirs))
            if theirs and "".join(ours[:covered]) == theirs:
                return [*diarized, *segments[covered:]]
        return segments

    def _letters(self, segment: _Found) -> str:
        """Give a segment's text without spaces, which depend on where the segments were cut."""
        return "".join(str(self._first(segment.node, self._layout.text).value or "").split())

    def _speaker_changes(self, top: Node) -> Iterator[_SpeakerChange]:
        for node, context in self._find(top, self._layout.turns):
            start = self._seconds(node, self._layout.start)
            speaker = self._speaker(node) or node["name"].name() or context.speaker
            if start is not None:
                yield _SpeakerChange(start, speaker or "")

    def _find(self, top: Node, paths: str, channel: str | None = None) -> list[_Found]:
        """Return the nodes at the first of the paths that leads to any."""
        for path in paths.split():
            if found := list(self._follow(top, path, _Context(None, channel))):
                return found
        return []

    def _follow(self, node: Node, path: str, context: _Context) -> Iterator[_Found]:
        """Yield the nodes at one path, branching at each `*`."""
        before, star, after = path.partition("*")
        if keys := before.strip("."):
            if node.value_at(keys) is None:
                return
            node = node.at(keys)
        if not star:
            if node:
                yield _Found(node, context)
            return
        if not (before or isinstance(node.value, list)):
            return  # a path that opens with `*` applies only to a reply that is a list
        context = context._replace(parent=node.path)
        for index, item in enumerate(node.rows()):
            if after:
                channel = str(index) if before.endswith("channels.") else context.channel
                inner = _Context(self._speaker(item) or context.speaker, channel)
                yield from self._follow(item, after, inner)
            else:
                yield _Found(item, context)

    def _segment(self, node: Node, context: _Context) -> list[Utterance]:
        """Return a segment as one line, or as several if it is long or its words change speaker."""
        if node.has("partial") or (node.has("n_best") and not node["n_best"].value):
            return []  # Vosk's guess that it later corrected, or Azure's silence
        listed = self._find(node, self._layout.own_words, self._channel(node, context))
        words = self._words(listed) if listed else []
        segment = self._utterance(node, context, "".join(each.text for each in words) or None)
        if segment is None:
            return []
        if not words:
            return [segment]
        if self._speaker(node) and not self._layout.words_overrule:
            words = [evolve(word, speaker=None) for word in words]
        end = words[-1].end if segment.end is None else segment.end
        return lines_of_segment(evolve(segment, end=end), words)

    def _words(self, found: Sequence[_Found]) -> list[Utterance]:
        """Give each word with its punctuation, and the space that follows it."""
        words: list[Utterance] = []
        opening = ""  # punctuation that belongs to the next word, such as `¿`
        has_spaces = False  # whether the reply lists its spaces as items of their own
        for node, context in found:
            if (word := self._utterance(node, context)) is None:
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

    def _utterance(
        self, node: Node, context: _Context, otherwise: str | None = None
    ) -> Utterance | None:
        """Read one segment or word, with `otherwise` as its text if it has none of its own.

        If it is malformed, note the problem and return None.
        """
        layout = self._layout
        try:
            text_node = self._first(node.as_object(), layout.text)
            keys = (path.partition(".")[0] for path in layout.text.split())
            if not (text_node or otherwise or node.has(*keys)):
                raise text_node.error("text")
            text = self._tidied(text_node.text() or otherwise or "").replace("[SPEAKER_TURN]", "")
        except InvalidInputError as error:
            self._problems.append(str(error))
            return None
        start, end = self._seconds(node, layout.start), self._seconds(node, layout.end)
        if start is not None and end is None and (length := self._seconds(node, layout.length)):
            end = start + length
        speaker = self._speaker(node)
        if not speaker:
            changes = bisect_right(self._changes, start or 0, key=attrgetter("start"))
            speaker = self._changes[changes - 1].speaker if changes else context.speaker
        # Speaker 0 of one channel is not speaker 0 of the other.
        if self._is_stereo and (not speaker or placeholder_label(speaker)):
            channel = f"channel_{self._channel(node, context) or 0}"
            speaker = f"{channel}_{speaker}" if speaker else channel
        return Utterance(text, start, end, speaker)

    def _seconds(self, node: Node, paths: str) -> float | None:
        found = self._first(node, paths)
        unit = _UNITS.get(found.path.rpartition("_")[2], self._layout.unit)
        return self._source.seconds(found, unit)

    def _speaker(self, node: Node) -> str | None:
        """Return the first name at the layout's speaker paths, skipping any such as `Unknown`."""
        for path in self._layout.speaker.split():
            value = node.value_at(path)
            name = node.at(path).name() if isinstance(value, _SCALARS) else None
            if name and not is_nobody(name):
                return name
        return None

    def _channel(self, node: Node, context: _Context) -> str | None:
        if not self._layout.channel:
            return None
        own = node[self._layout.channel]
        return str(own.value) if own else context.channel

    @staticmethod
    def _first(node: Node, paths: str) -> Node:
        """Return the first node at `paths` that has a value.

        If none has, return the empty node at the first path, so that an error can name that path.
        """
        for path in paths.split():
            if node.value_at(path) is not None:
                return node.at(path)
        return node.at(paths.split()[0])


def _without_stereo_copies(said: list[Utterance]) -> list[Utterance]:
    """Drop duplicate lines if a mono recording was saved as stereo, with each in both channels.

    That is assumed if the duplicates outnumber half of the distinct lines. Otherwise all lines are
    kept, since two people may say the same words at the same moment.
    """
    firsts = {(each.start, each.text): each for each in reversed(said)}
    once = list(reversed(firsts.values()))
    return once if len(said) - len(once) > len(once) / 2 else said


def _chapter(source: Source, node: Node, unit: float) -> Note:
    """Read a chapter, as AssemblyAI lists them, as the summary of a span of time."""
    start, end = source.seconds(node["start"], unit), source.seconds(node["end"], unit)
    return Note(node["summary"].text(), start, end or inf)


def _embeddings(node: Node) -> dict[str, Voiceprint | None]:
    """Read WhisperX's `speaker_embeddings`, which pyannote made. An unusable one becomes None."""
    embeddings: dict[str, Voiceprint | None] = {}
    for label, vector in node.as_object().value.items() if node else ():
        # A failed embedding has NaN, which some writers of JSON turn into null.
        unusable = (
            not vector or isinstance(vector, float) or (isinstance(vector, list) and None in vector)
        )
        embeddings[label] = None if unusable else Voiceprint(vector, "pyannote")
    return embeddings


# What any vendor's reply may say besides speech: how the job went, and who the speakers are.

_FAILED = ("error", "failed", "rejected", "cancelled", "canceled")
_UNFINISHED = ("queued", "processing", "running", "in_progress", "notstarted", "pending")
_SPEECH_KEYS = """text segments recognized_phrases words results utterances messages lines
    mapping""".split()
_SUMMARY_KEYS = ("summary", "default_summary", "overview", "description", "action_items")
_SUMMARY_PARTS = "overview short content markdown_formatted text description action_items".split()
_NEXT_PAGE_KEYS = "next_cursor next_page_token next_token next_url @nextLink has_more more".split()


def require_finished_job(top: Node) -> None:
    """Raise if the JSON has no speech because its job failed or is still running, and say which."""
    if top.has("transcript_segments") or any(top[key].value for key in _SPEECH_KEYS):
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
    """Whether the JSON is one page of an API's answer, and says that another follows."""
    holders = top, top["meta"], top["meta"]["lifelogs"], top["page_details"], top["pagination"]
    return any(holder[key].value for holder in holders for key in _NEXT_PAGE_KEYS)


def with_what_it_names(transcript: Transcript, top: Node) -> Transcript:
    """Complete a transcript from the top level of its JSON, whichever vendor wrote that.

    This adds summaries, and the title, tags and link to the audio if the reader found none. It also
    renames speakers by a table such as `"speakers": {"A": "Ana"}`.
    """
    listed = top.first_of("speaker_names", "speaker_map", "speakers")
    names = dict(listed.value) if isinstance(listed.value, dict) else {}
    for each in listed.items() if isinstance(listed.value, list) else ():
        id = each.first_of("id", "speaker_id", "speaker", "label").value
        names[str(id)] = each["name"].value
    names = {label: name for label, name in names.items() if isinstance(name, str) and name.strip()}
    said = [
        evolve(each, speaker=names[each.speaker]) if each.speaker in names else each
        for each in transcript.said
    ]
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
    """Find the summaries of the whole recording. If there are several, storing joins them."""
    return [
        Note(text)
        for holder in (top, top["results"])
        for key in _SUMMARY_KEYS
        for text in _texts(holder[key].value)
    ]


def _texts(value: object) -> list[str]:
    """Collect the strings of a summary, which may be text, a list, or an object with parts."""
    if isinstance(value, dict):
        return [text for key in _SUMMARY_PARTS for text in _texts(value.get(key))]
    if isinstance(value, list):
        return [text for each in value for text in _texts(each)]
    return [value] if isinstance(value, str) else []


def _without_signature(sound: object) -> str | None:
    """Return a usable link to the audio, without a signed query that would let anyone fetch it."""
    with suppress(InvalidInputError):
        return read_media(sound) and re.sub(r"(?i)\?.*(?:sig|token|key)\w*=.*", "", str(sound))
    return None


# Google Cloud Speech-to-Text, bare or inside the long-running operation that made it.
#
#     {"results": [{"alternatives": [{"transcript": "Hello."}], "resultEndTime": "2.5s"}]}


def recognises_google(source: Source) -> bool:
    return any(
        each.at("alternatives.0").has("transcript", "words")
        for results in _google_results(source)
        for each in results.items()[:20]
    )


def read_google(source: Source) -> Iterator[Transcript]:
    return (_google_transcript(source, each.required().rows()) for each in _google_results(source))


def _google_results(source: Source) -> list[Node]:
    """Return a list of results for each audio file. A batch of API v2 keys them by URI."""
    results = (source.json["response"] or source.json)["results"]
    if not isinstance(results.value, dict):
        return [results]
    files = [results[uri] for uri in results.value]
    return [(each["inline_result"] or each).at("transcript.results") for each in files]


def _google_transcript(source: Source, results: list[Node]) -> Transcript:
    """Read one file's results. A result has only an end, so it starts where the last one ended."""
    is_stereo = len({str(each["channel_tag"].value or 0) for each in results} - {"0"}) > 1
    said: list[Utterance] = []
    ends: dict[str | None, float] = {}  # of the last result on each channel

    def take(result: Node) -> None:
        best, channel = result["alternatives"].first_item(), result["channel_tag"].name()
        speaker = f"channel_{channel}" if is_stereo else None
        words = [_google_word(source, node, speaker) for node in best["words"].objects()]
        text = best["transcript"].text()
        end = _seconds(source, result.first_of("result_end_time", "result_end_offset"))
        start = ends.get(channel, 0) if end else None
        # With diarization, API v1 ends with a result that has every word again, with speakers.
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
    """Whether `words` starts over from the start of `said`: by time, or without times by text."""
    if not said:
        return False
    if words[0].start is not None:
        return words[0].start == said[0].start
    again, before = (re.sub(r"\W", "", "".join(e.text for e in each)) for each in (words, said))
    return len(before) > len(words[0].text) and again.lower().startswith(before.lower())


def _google_word(source: Source, node: Node, speaker: str | None) -> Utterance:
    tag = node["speaker_tag"].name() if node["speaker_tag"].value else None  # 0 means none
    start = _seconds(source, node.first_of("start_time", "start_offset"))
    end = _seconds(source, node.first_of("end_time", "end_offset"))
    if end is not None:
        start = start or 0  # protobuf's JSON leaves out a zero
    return Utterance(
        node.speech("word"), start, end, node["speaker_label"].name() or tag or speaker
    )


def _seconds(source: Source, node: Node) -> float | None:
    """Read a protobuf duration: `"1.5s"`, or `{"seconds": 1, "nanos": 500000000}`."""
    if isinstance(node.value, dict):
        return (source.seconds(node["seconds"]) or 0) + (source.seconds(node["nanos"], 1e-9) or 0)
    return source.seconds(node)
