"""Subtitles and podcasts' transcripts: SRT, WebVTT, SBV, ASS, TTML, YouTube and Podcasting 2.0.

Each is a list of cues. A cue is a piece of text with the times at which it is shown. A section
below parses one format, and then hands its cues to `cues.py`, which removes markup and repeated
lines, and finds the speakers if the format has no field for them.

An import is checked for lost words by comparing what was read with the file's lines. Where those
lines are mostly markup, the reader sets `source.pieces` to the texts to compare in their place.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import NamedTuple
from xml.etree.ElementTree import Element

from hemory._core.errors import InvalidInputError
from hemory._core.text import counted, lazy_pattern, quoted
from hemory._importers.dates import clock_seconds
from hemory._importers.documents import MILLISECONDS, Node, parse_xml
from hemory._importers.formats.cues import TIMING, Cue, read_cues, utterances_of, without_repeats
from hemory._importers.parsed import Note, Transcript, Utterance
from hemory._importers.source import Source
from hemory._importers.speech import joined, lines_of_words, with_spaces
from hemory._index.words import is_unspaced


def _filled(lines: list[str]) -> list[str]:
    return [line.strip() for line in lines if line.strip()]


# SubRip (SRT). Teams once saved the same cues without their numbers.
#
#     1
#     00:00:01,000 --> 00:00:03,500
#     Ana: Shall we start?


def recognises_srt(source: Source) -> bool:
    head = _filled(source.lines[:40])
    has_broken_first_cue = len(head) > 1 and head[0].isdigit() and "-->" in head[1]
    return has_broken_first_cue or any(_is_timing_line(line) for line in head)


def _is_timing_line(line: str) -> bool:
    """Whether the line has a cue's times, and after them only settings such as `align:start`.

    Speech on the same line as its times makes the file a text transcript.
    """
    timing = TIMING.fullmatch(line)
    return timing is not None and all(":" in word for word in line[timing.end(2) :].split())


def read_srt(source: Source) -> Iterator[Transcript]:
    preamble, cues = read_cues(source, source.lines, named_ids=False)
    if not cues:
        raise InvalidInputError("line 1: there is no cue, such as 00:00:01,000 --> 00:00:02,000")
    for number, line in enumerate(preamble, 1):
        if line.strip():
            source.skip(number, number, "before the first cue", is_sure=False)
    yield Transcript(list(utterances_of(source, without_repeats(source, cues))))


# WebVTT, as Teams, Zoom, the Whisper family and YouTube write it.
#
#     WEBVTT
#
#     00:01.000 --> 00:03.500
#     <v Ana>Shall we start?</v>

_VOICE = lazy_pattern(r"<v(?:\.[^\s<>]{0,100})?\s([^<>]{0,300})>|</v>")
_BLOCK_START = lazy_pattern(r"(?:NOTE|WEBVTT)(?:\s|$)|(?:STYLE|REGION)\s*$")
_TIME_MAP = lazy_pattern(r"X-TIMESTAMP-MAP=(?=.*MPEGTS:(\d{1,12}))(?=.*LOCAL:([\d:.]+))")
_STREAM_TICKS = 90_000  # in a second, on the MPEG-TS clock


def recognises_vtt(source: Source) -> bool:
    return any(line.lstrip().upper().startswith("WEBVTT") for line in source.lines[:10])


def read_vtt(source: Source) -> Iterator[Transcript]:
    preamble, cues = read_cues(source, list(_without_blocks(source)), named_ids=True)
    _check_preamble(source, preamble, cues)
    cues = _on_one_timeline(source.lines, cues)
    if any(_VOICE.search(line) for cue in cues for line in cue.lines):
        for cue in cues:  # so that a speaker's name outlasts the removal of markup
            cue.lines = list(_with_voices_marked(cue.lines))
        said = [said for cue in without_repeats(source, cues) for said in _voice_spans(cue)]
    else:
        said = list(utterances_of(source, without_repeats(source, cues), always_carry=False))
    yield Transcript(said)


def _without_blocks(source: Source) -> Iterator[str]:
    """Yield the file's lines, with NOTE, STYLE and REGION blocks and repeated headers blanked.

    They are blanked, and not dropped, so that line numbers hold.
    """
    # A line of spaces is a part of its cue, unless an editor has padded every line.
    is_padded = "" not in source.lines[:-1]
    in_block, after_blank, has_cues = False, True, False
    for number, line in enumerate(source.lines, 1):
        if (in_block or not has_cues) and TIMING.fullmatch(line):
            in_block, has_cues = False, True
        elif not line.strip():
            in_block = False
        elif (after_blank or line == "WEBVTT") and _BLOCK_START.match(line):
            is_first_header = not has_cues and line.startswith("WEBVTT")
            in_block = in_block or not is_first_header
        after_blank = not (line.strip() if is_padded or not has_cues else line)
        if in_block:
            source.reported[f"line {number}"] = True
        yield "" if in_block else line


def _on_one_timeline(lines: list[str], cues: list[Cue]) -> list[Cue]:
    """Shift the cues of a saved live stream (HLS) onto the clock of its first segment.

    Each segment may have its own clock, which its `X-TIMESTAMP-MAP` header ties to the stream's.
    A cue that runs on into the next segment is repeated there, and is kept once.
    """
    origins = {}  # maps the line of a segment's header to the stream's time at its 00:00
    for number, line in enumerate(lines):
        if header := _TIME_MAP.match(line):
            origins[number] = int(header[1]) / _STREAM_TICKS - (clock_seconds(header[2]) or 0)
    if len(origins) < 2:
        return cues
    headers = list(origins)
    for cue in cues:
        segment = headers[max(0, bisect_right(headers, cue.number) - 1)]
        shift = max(0, origins[segment] - origins[headers[0]])
        cue.start, cue.end = cue.start + shift, cue.end + shift
    return list({(cue.start, cue.end, joined(cue.lines)): cue for cue in cues}.values())


def _check_preamble(source: Source, preamble: list[str], cues: list[Cue]) -> None:
    """Report any text between the header and the first cue, since it might be speech.

    The header runs from `WEBVTT` to a blank line. A file with such text and no cue is refused.
    """
    start = 0
    header = next((i for i, line in enumerate(preamble) if "WEBVTT" in line.upper()), None)
    if header is not None:
        blanks = (i for i in range(header + 1, len(preamble)) if not preamble[i].strip())
        start = next(blanks, len(preamble))
    source.reported |= {f"line {number + 1}": True for number in range(start)}
    for number, line in enumerate(preamble[start:], start + 1):
        if line.strip() and not cues:
            raise InvalidInputError(
                f"line {number}: expected the times of a cue, found {quoted(line)}"
            )
        if line.strip():
            source.skip(number, number, "before the first cue", is_sure=False)


def _with_voices_marked(lines: list[str]) -> Iterator[str]:
    """Turn `<v Ana>` into the name between two NULs, and `</v>` into an empty name."""
    for line in lines:
        yield _VOICE.sub(lambda tag: f"\0{tag[1] or ''}\0", line.replace("\0", ""))


def _voice_spans(cue: Cue) -> Iterator[Utterance]:
    """Split a cue at the names that `_with_voices_marked` left in it."""
    opening, *parts = "\n".join(cue.lines).split("\0")
    for speaker, text in [(None, opening), *zip(parts[::2], parts[1::2], strict=False)]:
        if text:
            yield Utterance(joined(text.split("\n")), cue.start, cue.end, speaker)


# The SBV captions of YouTube Studio.
#
#     0:00:01.000,0:00:03.500
#     Shall we start?

_SBV_TIME = r"\d{1,2}:\d\d:\d\d\.\d{1,3}"
_SBV_TIMING = lazy_pattern(rf"\s*({_SBV_TIME}),({_SBV_TIME})\s*")


def recognises_sbv(source: Source) -> bool:
    return bool(_SBV_TIMING.fullmatch(source.first_row))


def read_sbv(source: Source) -> Iterator[Transcript]:
    _, cues = read_cues(source, source.lines, named_ids=False, timing=_SBV_TIMING)
    if not cues:
        raise InvalidInputError("line 1: there is no cue, such as 0:00:01.000,0:00:02.000")
    yield Transcript(list(utterances_of(source, without_repeats(source, cues))))


# SubStation Alpha subtitles: ASS, and the older SSA.
#
#     [Events]
#     Dialogue: 0,0:00:01.00,0:00:03.50,Default,Ana,0,0,0,,Shall we start?

# The fields of a `Dialogue:` line, unless a `Format:` line lists others.
_ASS_FIELDS = "layer start end style name marginl marginr marginv effect text".split()
# In braces are styles and comments. After `\p1` come the points of a drawing.
_NOT_SHOWN = lazy_pattern(r"\{[^{}]*\\p[1-9][^{}]*\}[^{]*|\{[^{}]*\}")


def recognises_ass(source: Source) -> bool:
    return source.first_row.lower() in ("[script info]", "[events]")


def read_ass(source: Source) -> Iterator[Transcript]:
    fields, broken = _ASS_FIELDS, []
    # Keyed by start and text, since one subtitle may be drawn on several layers.
    found: dict[tuple[float, str], Cue] = {}
    for number, line in enumerate(source.lines, 1):
        kind, _, rest = line.strip().partition(":")
        if kind == "Format" and "Text" in rest:
            fields = rest.lower().replace(" ", "").split(",")
        elif kind == "Dialogue":
            values = [value.strip() for value in rest.split(",", len(fields) - 1)]
            row = dict(zip(fields, values, strict=False))
            start, end = clock_seconds(row.get("start", "")), clock_seconds(row.get("end", ""))
            if start is None or end is None or "text" not in row:
                broken.append(f"line {number}: the times of a cue are broken: {quoted(line)}")
                continue
            text = _NOT_SHOWN.sub("", row["text"]).replace("\\h", " ")
            lines = _filled(re.split(r"\\[Nn]", text))
            found[start, text] = Cue(start, end, lines, number, row.get("name") or row.get("actor"))
    source.warn_of(broken, "was left out", has_others=bool(found))
    cues = sorted(found.values(), key=lambda cue: cue.start)
    source.pieces = [(f"line {cue.number}", joined(cue.lines)) for cue in cues]
    if any(cue.speaker for cue in cues):
        yield Transcript([Utterance(joined(c.lines), c.start, c.end, c.speaker) for c in cues])
    else:
        yield Transcript(list(utterances_of(source, cues)))


# Timed Text (TTML and DFXP). Its word for a speaker is "agent".
#
#     <tt xmlns="http://www.w3.org/ns/ttml"><body><div>
#       <p begin="1s" end="3.5s">Shall we start?</p>

_TTML_ROOT = lazy_pattern(r"<(?:\w+:)?tt[\s>]")
# A time is a count with a unit (`3.5s`, `90f`), a clock with frames (`00:00:03:15`) or a clock.
_OFFSET = lazy_pattern(r"(\d{1,18}(?:\.\d{1,9})?)(h|ms|m|s|f|t)?")
_FRAMES = lazy_pattern(r"(\d+:\d\d:\d\d):(\d{1,3})(?:\.(\d{1,3}))?")
_NOT_SPEECH = ("head", "metadata", "desc", "title", "copyright", "agent", "set")


def recognises_ttml(source: Source) -> bool:
    return source.first_row.startswith("<") and bool(_TTML_ROOT.search(source.text[:2_000]))


def read_ttml(source: Source) -> Iterator[Transcript]:
    root = parse_xml(source.text.strip())
    if root.tag != "tt":
        raise InvalidInputError(f"expected the element tt, found {quoted(root.tag)}")
    names = {
        each.get("id"): (each.findtext("name") or "").strip() or f"speaker {number}"
        for number, each in enumerate(root.iter("agent"), 1)
    }
    document = _TtmlCues(root)
    document.read(root, 0, None)
    cues = document.cues
    source.warn_of(document.problems, "was left out", has_others=bool(cues))
    texts = ("".join(run.text for run in document.runs(p, None)) for p in root.iter("p"))
    source.pieces = [(f"paragraph {number}", text) for number, text in enumerate(texts, 1)]
    for number, cue in enumerate(cues, 1):
        cue.number = number
    if any(cue.speaker for cue in cues):
        said = [
            Utterance(joined(cue.lines), cue.start, cue.end, _agent_name(cue.speaker, names))
            for cue in cues
        ]
    else:
        said = list(utterances_of(source, without_repeats(source, cues)))
    title = Node(root.findtext("head//title")).title()
    yield Transcript(said, title=title, has_times_of_day=root.get("timeBase") == "clock")


def _agent_name(agent: str | None, names: dict[str | None, str]) -> str | None:
    """With `agent="a1 a2"` several people speak together, and the words are given to nobody."""
    if agent and " " in agent and agent.split()[0] in names:
        return None
    return names.get(agent, agent)


class _Run(NamedTuple):
    """A run of text in a TTML paragraph. A NUL in it stands for a line break."""

    text: str
    agent: str | None
    timed_span: Element | None  # the outermost `<span begin=...>`, if this run opens it


class _TtmlCues:
    """Walks a TTML tree, and collects a cue for each paragraph or timed part of one."""

    def __init__(self, root: Element) -> None:
        self._root = root
        self.cues: list[Cue] = []
        self.problems: list[str] = []

    def read(self, element: Element, origin: float, agent: str | None) -> float:
        """Collect the cues in an element, and return the second at which the element ends.

        Its times count from `origin`: the start of its parent or, under `timeContainer="seq"`, the
        end of the sibling before it. It inherits `agent` unless it names its own.
        """
        agent = element.get("agent", agent)
        try:
            start, stop = self._interval(element, origin)
            if element.tag == "p":
                return max(self._paragraph(element, start, stop, agent), stop or start)
        except (ValueError, ZeroDivisionError) as error:
            self.problems.append(f"the times of a cue are broken: {error}")
            return origin
        reached = start
        for child in (each for each in element if each.tag not in _NOT_SPEECH):
            is_in_sequence = element.get("timeContainer") == "seq"
            reached = max(reached, self.read(child, reached if is_in_sequence else start, agent))
        return reached if stop is None else stop

    def _paragraph(self, p: Element, start: float, stop: float | None, agent: str | None) -> float:
        """Collect the cues of one `<p>`, and return the second at which the last ends.

        A new cue begins where the agent changes and, if `<p>` has no `begin`, at each timed span.
        """
        cues = [Cue(start, stop or start, [""], 0, agent)]
        for run in self.runs(p, agent):
            last = cues[-1]
            if run.timed_span is not None and p.get("begin") is None:
                begin, end = self._interval(run.timed_span, start)
                cues.append(Cue(begin, end or begin, [""], 0, run.agent))
            elif run.agent != last.speaker and run.text.strip(" \t\r\n\0"):
                cues.append(Cue(last.start, last.end, [""], 0, run.agent))
            cues[-1].lines[0] += run.text
        for cue in cues:
            cue.lines = [" ".join(line.split()) for line in cue.lines[0].split("\0")]
        self.cues += [cue for cue in cues if any(cue.lines)]
        return max(cue.end for cue in cues)

    def runs(
        self, element: Element, agent: str | None, *, is_timed: bool = False
    ) -> Iterator[_Run]:
        """Yield the text of an element in order, without metadata and ruby (pronunciation aids)."""
        opens = element.tag == "span" and "begin" in element.attrib and not is_timed
        agent = element.get("agent", agent)
        text = "\0" if element.tag == "br" else element.text or ""
        yield _Run(text, agent, element if opens else None)
        for child in element:
            if child.tag not in _NOT_SPEECH and child.get("ruby") not in ("text", "delimiter"):
                yield from self.runs(child, agent, is_timed=is_timed or opens)
            if child.tail:
                yield _Run(child.tail, agent, None)
            elif child.get("unit") and not is_unspaced((child.text or " ")[-1]):
                # Apple's podcasts have a span for each word, and nothing between them.
                yield _Run(" ", agent, None)

    def _interval(self, element: Element, origin: float) -> tuple[float, float | None]:
        """Return an element's start and end. If it has both `end` and `dur`, the earlier holds."""
        begin, end, length = (self._seconds(element.get(name)) for name in ("begin", "end", "dur"))
        start = origin + (begin or 0)
        stops = [base + time for base, time in [(origin, end), (start, length)] if time is not None]
        return start, min(stops, default=None)

    def _seconds(self, time: str | None) -> float | None:
        """Convert a TTML time to seconds, by the frame and tick rates on the root element."""
        if time is None:
            return None
        get = self._root.get
        numerator, denominator = map(int, get("frameRateMultiplier", "1 1").split())
        frame = denominator / numerator / int(get("frameRate", 30))  # in seconds, as is `tick`
        subframes = int(get("subFrameRate", 1))
        if get("tickRate") or not get("frameRate"):
            tick = 1 / int(get("tickRate", 1))
        else:
            tick = frame / subframes
        if offset := _OFFSET.fullmatch(time.strip()):
            units = {"h": 3600, "m": 60, "ms": 0.001, "f": frame, "t": tick}
            return float(offset[1]) * units.get(offset[2], 1)
        frames = _FRAMES.fullmatch(time.strip())
        seconds = clock_seconds(frames[1] if frames else time.strip())
        if seconds is None:
            raise ValueError(quoted(time))
        if get("timeBase") == "smpte" and get("dropMode", "nonDrop") == "nonDrop":
            # Such a timecode counts 30 frames as a second, though only 29.97 may be shown in one.
            seconds *= denominator / numerator
        if frames:
            seconds += (int(frames[2]) + int(frames[3] or 0) / subframes) * frame
        return seconds


# YouTube's `json3` captions.
#
#     {"events": [{"tStartMs": 1000, "dDurationMs": 2500, "segs": [{"utf8": "Shall we start?"}]}]}


def recognises_youtube(source: Source) -> bool:
    return source.json["events"].first_item().has("tStartMs")


def read_youtube(source: Source) -> Iterator[Transcript]:
    cues = source.each_row(source.json.required("events").rows(), _youtube_cue)
    for number, cue in enumerate(cues, 1):
        cue.number = number
    yield Transcript(list(utterances_of(source, cues)))


def _youtube_cue(event: Node) -> Cue:
    text = "".join(piece["utf8"].text() for piece in event["segs"].objects())
    start = event["tStartMs"].seconds(MILLISECONDS) or 0
    end = start + (event["dDurationMs"].seconds(MILLISECONDS) or 0)
    return Cue(start, end, _filled(text.split("\n")), 0)


# The HTML of Podcasting 2.0. Paragraphs above the first turn are kept as the summary.
#
#     <cite>Ana:</cite> <time>0:01</time>
#     <p>Shall we start?</p>

_PODCAST_TURN = lazy_pattern(r"</(?:cite|time)>\s*<(?:time|p)[\s>]", re.IGNORECASE)
_PODCAST_TAGS = ("title", "cite", "time", "p")


def recognises_podcast_html(source: Source) -> bool:
    return source.first_row.startswith("<") and bool(_PODCAST_TURN.search(source.text))


def read_podcast_html(source: Source) -> Iterator[Transcript]:
    parser = _PodcastParser()
    try:
        parser.feed(source.text)
        parser.close()
    except AssertionError as error:  # how the parser refuses a broken declaration
        raise InvalidInputError(f"the HTML is broken: {error}") from None
    said: list[Utterance] = []
    notes: list[Note] = []
    title, speaker, start, has_begun = None, None, None, False
    for tag, pieces in parser.parts:
        text = " ".join("".join(pieces).split())
        if tag == "title":
            title = Node(text).title()
        elif tag == "cite":
            speaker, has_begun = text.rstrip(":： "), True
        elif tag == "time":
            start = clock_seconds(text)
            has_begun = has_begun or start is not None
        elif has_begun:
            said.append(Utterance(text, start, None, speaker))
            start = None
        elif text:
            notes.append(Note(text))
    source.pieces = parser.texts
    if notes:
        above = f"{counted(len(notes), 'paragraph')} above the transcript"
        source.skipped.append(f"{above}, kept as its summary")
    yield Transcript(said, title=title, summaries=notes)


class _PodcastParser(HTMLParser):
    """Collects in `parts` each element of `_PODCAST_TAGS`, as its tag and its pieces of text."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[tuple[str, list[str]]] = []
        self.texts: list[tuple[str, str]] = []  # all visible text, as ("line 7", text) pairs
        self._is_inside = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in _PODCAST_TAGS:
            self.parts.append((tag, []))
        self._is_inside = tag in _PODCAST_TAGS or (
            self._is_inside and tag not in ("script", "style")
        )
        if tag == "br":
            self.handle_data(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag in _PODCAST_TAGS:
            self._is_inside = False

    def handle_data(self, data: str) -> None:
        if self.lasttag not in ("script", "style"):
            self.texts.append((f"line {self.getpos()[0]}", data))
        if self._is_inside:
            _, pieces = self.parts[-1]
            pieces.append(data)


# The JSON of Podcasting 2.0. A segment may be as short as a word, so segments are joined to lines.
#
#     {"segments": [{"speaker": "Ana", "startTime": 1.0, "endTime": 1.3, "body": "Shall"}, ...]}


def recognises_podcast_json(source: Source) -> bool:
    return source.json["segments"].first_item().has("body")


def read_podcast_json(source: Source) -> Iterator[Transcript]:
    speaker = None

    def piece(node: Node) -> Utterance:
        nonlocal speaker
        if node.has("speaker"):  # it may be given only when it changes
            speaker = node["speaker"].name()
        start, end = source.seconds(node["start_time"]), source.seconds(node["end_time"])
        return Utterance(node.speech("body"), start, end, speaker)

    pieces = source.each_row(source.json.required("segments").rows(), piece)
    yield Transcript(list(lines_of_words(with_spaces(pieces))))
