"""Subtitles and podcasts' transcripts, which are all lists of timed cues."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from html.parser import HTMLParser
from xml.etree.ElementTree import Element

from hemory._core.errors import InvalidInputError
from hemory._core.text import counted, quoted
from hemory._importers.dates import clock_seconds
from hemory._importers.documents import MILLISECONDS, Node, parse_xml
from hemory._importers.formats.cues import TIMING, Cue, read_cues, said_in, without_repeats
from hemory._importers.parsed import Note, Transcript, Utterance
from hemory._importers.source import Source
from hemory._importers.speech import joined, lines_of_words, with_spaces
from hemory._search.words import is_unspaced

# SubRip subtitles, and the same cues without numbers, as Teams once saved them.


def recognises_srt(source: Source) -> bool:
    head = [line.strip() for line in source.lines[:40] if line.strip()]
    has_broken_first_cue = len(head) > 1 and head[0].isdigit() and "-->" in head[1]
    timings = filter(None, map(TIMING.fullmatch, head))
    return has_broken_first_cue or any(
        _stands_alone(timing.string, timing.end(2)) for timing in timings
    )


def _stands_alone(line: str, times_end: int) -> bool:
    """Settings may follow the times. Speech on the same line makes it a text transcript."""
    return all(":" in setting for setting in line[times_end:].split())


def read_srt(source: Source) -> Iterator[Transcript]:
    preamble, cues = read_cues(source, source.lines, named_ids=False)
    if not cues:
        raise InvalidInputError("line 1: there is no cue, such as 00:00:01,000 --> 00:00:02,000")
    for number, line in enumerate(preamble, 1):
        if line.strip():
            source.skip(number, number, "before the first cue", is_sure=False)
    yield Transcript(list(said_in(source, without_repeats(source, cues), always_carry=True)))


# WebVTT: Teams, Zoom, the Whisper family and YouTube's rolling captions.

_VOICE = re.compile(r"<v(?:\.[^\s<>]{0,100})?\s([^<>]{0,300})>|</v>")
_BLOCK = re.compile(r"(?:NOTE|WEBVTT)(?:\s|$)|(?:STYLE|REGION)\s*$")
_TIME_MAP = re.compile(r"X-TIMESTAMP-MAP=(?=.*MPEGTS:(\d{1,12}))(?=.*LOCAL:([\d:.]+))")
_STREAM_TICKS = 90_000  # in a second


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
        said = list(said_in(source, without_repeats(source, cues), always_carry=False))
    yield Transcript(said)


def _without_blocks(source: Source) -> Iterator[str]:
    """Give comments, styles and later headers as blank lines, so that line numbers hold."""
    # A line of spaces is a part of its cue, unless an editor has padded every line.
    is_padded = "" not in source.lines[:-1]
    in_block, after_blank, has_cues = False, True, False
    for number, line in enumerate(source.lines, 1):
        if (is_timing := bool(TIMING.fullmatch(line))) or not line.strip():
            in_block, has_cues = False, has_cues or is_timing
        elif (after_blank or line == "WEBVTT") and _BLOCK.match(line):
            in_block |= has_cues or not line.startswith("WEBVTT")
        after_blank = not (line.strip() if is_padded or not has_cues else line)
        if in_block:
            source.reported[f"line {number}"] = True
        yield "" if in_block else line


def _on_one_timeline(lines: list[str], cues: list[Cue]) -> list[Cue]:
    """Each segment of a stream may have its own clock, and repeat a cue that runs on into it."""
    maps = ((number, _TIME_MAP.match(line)) for number, line in enumerate(lines))
    zeros = {n: int(m[1]) / _STREAM_TICKS - (clock_seconds(m[2]) or 0) for n, m in maps if m}
    if len(zeros) < 2:
        return cues
    places = list(zeros)
    for cue in cues:
        shift = zeros[places[max(0, bisect_right(places, cue.number) - 1)]] - zeros[places[0]]
        cue.start, cue.end = cue.start + max(0, shift), cue.end + max(0, shift)
    return list({(cue.start, cue.end, joined(cue.lines)): cue for cue in cues}.values())


def _check_preamble(source: Source, preamble: list[str], cues: list[Cue]) -> None:
    """The header ends at a blank line. What else precedes the cues might be speech."""
    header = next((i for i, line in enumerate(preamble) if "WEBVTT" in line.upper()), -1)
    header_end = next(
        (i for i, line in enumerate(preamble) if i > header and not line.strip()), None
    )
    start = 0 if header < 0 else len(preamble) if header_end is None else header_end
    source.reported |= {f"line {number + 1}": True for number in range(start)}
    for number, line in enumerate(preamble[start:], start + 1):
        if line.strip() and not cues:
            raise InvalidInputError(
                f"line {number}: expected the times of a cue, found {quoted(line)}"
            )
        if line.strip():
            source.skip(number, number, "before the first cue", is_sure=False)


def _with_voices_marked(lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield _VOICE.sub(lambda tag: f"\0{tag[1] or ''}\0", line.replace("\0", ""))


def _voice_spans(cue: Cue) -> Iterator[Utterance]:
    opening, *parts = "\n".join(cue.lines).split("\0")
    for speaker, text in [(None, opening), *zip(parts[::2], parts[1::2], strict=False)]:
        yield Utterance(joined(text.split("\n")), cue.start, cue.end, speaker)


# The SBV captions of YouTube Studio.

_TIME = r"\d{1,2}:\d\d:\d\d\.\d{1,3}"
_TIMING = re.compile(rf"\s*({_TIME}),({_TIME})\s*")


def recognises_sbv(source: Source) -> bool:
    return bool(_TIMING.fullmatch(source.first_row))


def read_sbv(source: Source) -> Iterator[Transcript]:
    _, cues = read_cues(source, source.lines, named_ids=False, timing=_TIMING)
    if not cues:
        raise InvalidInputError("line 1: there is no cue, such as 0:00:01.000,0:00:02.000")
    yield Transcript(list(said_in(source, without_repeats(source, cues), always_carry=True)))


# SubStation Alpha subtitles: ASS, and the older SSA.

_USUAL_FIELDS = "layer start end style name marginl marginr marginv effect text".split()
# In braces are styles and comments. After `\p1` come the points of a drawing.
_NOT_SHOWN = re.compile(r"\{[^{}]*\\p[1-9][^{}]*\}[^{]*|\{[^{}]*\}")


def recognises_ass(source: Source) -> bool:
    return source.first_row.lower() in ("[script info]", "[events]")


def read_ass(source: Source) -> Iterator[Transcript]:
    fields, broken = _USUAL_FIELDS, []
    found: dict[tuple[float, str], tuple[Cue, str | None]] = {}  # a line may be on several layers
    for number, line in enumerate(source.lines, 1):
        kind, _, rest = line.strip().partition(":")
        if kind == "Format" and "Text" in rest:
            fields = rest.lower().replace(" ", "").split(",")
        elif kind == "Dialogue":
            row = dict(zip(fields, map(str.strip, rest.split(",", len(fields) - 1)), strict=False))
            start, end = clock_seconds(row.get("start", "")), clock_seconds(row.get("end", ""))
            if start is None or end is None or "text" not in row:
                broken.append(f"line {number}: the times of a cue are broken: {quoted(line)}")
                continue
            text = _NOT_SHOWN.sub("", row["text"]).replace("\\h", " ")
            lines = list(filter(None, map(str.strip, re.split(r"\\[Nn]", text))))
            found[start, text] = Cue(start, end, lines, number), row.get("name") or row.get("actor")
    source.warn_of(broken, "was left out", has_others=bool(found))
    cues = sorted(found.values(), key=lambda each: each[0].start)
    source.pieces = [(f"line {cue.number}", joined(cue.lines)) for cue, _ in cues]
    if any(speaker for _, speaker in cues):
        yield Transcript([Utterance(joined(c.lines), c.start, c.end, who) for c, who in cues])
    else:
        yield Transcript(list(said_in(source, [cue for cue, _ in cues], always_carry=True)))


# Timed Text (TTML and DFXP).

_ROOT = re.compile(r"<(?:\w+:)?tt[\s>]")
_OFFSET = re.compile(r"(\d{1,18}(?:\.\d{1,9})?)(h|ms|m|s|f|t)?")
_FRAMES = re.compile(r"(\d+:\d\d:\d\d):(\d{1,3})(?:\.(\d{1,3}))?")
_NOT_SPEECH = ("head", "metadata", "desc", "title", "copyright", "agent", "set")


def recognises_ttml(source: Source) -> bool:
    return source.first_row.startswith("<") and bool(_ROOT.search(source.text[:2_000]))


def read_ttml(source: Source) -> Iterator[Transcript]:
    root = parse_xml(source.text.strip())
    if root.tag != "tt":
        raise InvalidInputError(f"expected the element tt, found {quoted(root.tag)}")
    names = {
        each.get("id"): (each.findtext("name") or "").strip() or f"speaker {number}"
        for number, each in enumerate(root.iter("agent"), 1)
    }
    document = _Document(root)
    document.read(root, 0, None)
    found = document.cues
    source.warn_of(document.problems, "was left out", has_others=bool(found))
    texts = ("".join(text for text, *_ in document.runs(each, None)) for each in root.iter("p"))
    source.pieces = [(f"paragraph {number}", text) for number, text in enumerate(texts, 1)]
    for number, (cue, _) in enumerate(found, 1):
        cue.number = number
    if any(agent for _, agent in found):
        # Several agents speak together, and no one of them is quoted.
        several = {who for _, who in found if who and " " in who and who.split()[0] in names}
        said = [
            Utterance(
                joined(c.lines), c.start, c.end, None if who in several else names.get(who, who)
            )
            for c, who in found
        ]
    else:
        cues = without_repeats(source, [cue for cue, _ in found])
        said = list(said_in(source, cues, always_carry=True))
    title = Node(root.findtext("head//title")).title()
    yield Transcript(said, title=title, has_times_of_day=root.get("timeBase") == "clock")


class _Document:
    def __init__(self, root: Element) -> None:
        self._root = root
        self.cues: list[tuple[Cue, str | None]] = []  # each with its agent
        self.problems: list[str] = []

    def read(self, element: Element, origin: float, agent: str | None) -> float:
        """An element's times count from an origin, and it inherits its agent. Give when it ends."""
        agent = element.get("agent", agent)
        try:
            start, stop = self._span(element, origin)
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
        """It is cut where its agent changes and, if it has no time of its own, at timed spans."""
        cues = [(Cue(start, stop or start, [""], 0), agent)]
        for text, who, span in self.runs(p, agent):
            cue, speaker = cues[-1]
            if span is not None and p.get("begin") is None:
                begin, end = self._span(span, start)
                cues.append((Cue(begin, end or begin, [""], 0), who))
            elif who != speaker and text.strip(" \t\r\n\0"):
                cues.append((Cue(cue.start, cue.end, [""], 0), who))
            cues[-1][0].lines[0] += text
        for cue, _ in cues:
            cue.lines = [" ".join(line.split()) for line in cue.lines[0].split("\0")]
        self.cues += [each for each in cues if any(each[0].lines)]
        return max(cue.end for cue, _ in cues)

    def runs(
        self, element: Element, agent: str | None, *, is_timed: bool = False
    ) -> Iterator[tuple[str, str | None, Element | None]]:
        """Give each run of text with its agent, and the outermost timed span if it opens one."""
        opens = element.tag == "span" and "begin" in element.attrib and not is_timed
        agent = element.get("agent", agent)
        yield "\0" if element.tag == "br" else element.text or "", agent, element if opens else None
        for child in element:
            if child.tag not in _NOT_SPEECH and child.get("ruby") not in ("text", "delimiter"):
                yield from self.runs(child, agent, is_timed=is_timed or opens)
            # Apple's podcasts have a span for each word, and nothing between them.
            is_spaced = child.get("unit") and not is_unspaced((child.text or " ")[-1])
            yield child.tail or " " * bool(is_spaced), agent, None

    def _span(self, element: Element, origin: float) -> tuple[float, float | None]:
        begin, end, length = (self._seconds(element.get(name)) for name in ("begin", "end", "dur"))
        start = origin + (begin or 0)
        stops = [base + time for base, time in [(origin, end), (start, length)] if time is not None]
        return start, min(stops, default=None)

    def _seconds(self, time: str | None) -> float | None:
        if time is None:
            return None
        get = self._root.get
        above, below = map(int, get("frameRateMultiplier", "1 1").split())
        frame, parts = below / above / int(get("frameRate", 30)), int(get("subFrameRate", 1))
        tick = (
            1 / int(get("tickRate", 1))
            if get("tickRate") or not get("frameRate")
            else frame / parts
        )
        if offset := _OFFSET.fullmatch(time.strip()):
            units = {"h": 3600, "m": 60, "ms": 0.001, "f": frame, "t": tick}
            return float(offset[1]) * units.get(offset[2], 1)
        frames = _FRAMES.fullmatch(time.strip())
        seconds = clock_seconds(frames[1] if frames else time.strip())
        if seconds is None:
            raise ValueError(quoted(time))
        if get("timeBase") == "smpte" and get("dropMode", "nonDrop") == "nonDrop":
            seconds *= below / above  # such a code counts frames, and so runs slow
        return seconds + ((int(frames[2]) + int(frames[3] or 0) / parts) * frame if frames else 0)


# YouTube's `json3` captions. Times are milliseconds.


def recognises_youtube(source: Source) -> bool:
    return source.json["events"].first_item().has("tStartMs")


def read_youtube(source: Source) -> Iterator[Transcript]:
    cues = source.each_row(source.json.required("events").rows(), _cue)
    for number, cue in enumerate(cues, 1):
        cue.number = number
    yield Transcript(list(said_in(source, cues, always_carry=True)))


def _cue(event: Node) -> Cue:
    text = "".join(piece["utf8"].text() for piece in event["segs"].objects())
    start = event["tStartMs"].seconds(MILLISECONDS) or 0
    end = start + (event["dDurationMs"].seconds(MILLISECONDS) or 0)
    return Cue(start, end, list(filter(None, map(str.strip, text.split("\n")))), 0)


# The HTML of Podcasting 2.0: a `<cite>` and a `<time>` above the paragraphs of each turn.

_TURN = re.compile(r"</(?:cite|time)>\s*<(?:time|p)[\s>]", re.IGNORECASE)
_PARTS = ("title", "cite", "time", "p")


def recognises_podcast_html(source: Source) -> bool:
    return source.first_row.startswith("<") and bool(_TURN.search(source.text))


def read_podcast_html(source: Source) -> Iterator[Transcript]:
    parser, said, title, notes = _Parts(), list[Utterance](), None, list[Note]()
    try:
        parser.feed(source.text)
        parser.close()
    except AssertionError as error:  # how the parser refuses a broken declaration
        raise InvalidInputError(f"the HTML is broken: {error}") from None
    speaker, start, has_begun = None, None, False
    for tag, pieces in parser.parts:
        text = " ".join("".join(pieces).split())
        if tag == "title":
            title = Node(text).title()
        elif tag == "cite":
            speaker, has_begun = text.rstrip(":： "), True
        elif tag == "time":
            start, has_begun = clock_seconds(text), has_begun or clock_seconds(text) is not None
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


class _Parts(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[tuple[str, list[str]]] = []
        self.texts: list[tuple[str, str]] = []  # all that a browser would show, with its place
        self._is_inside = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in _PARTS:
            self.parts.append((tag, []))
        self._is_inside = tag in _PARTS or (self._is_inside and tag not in ("script", "style"))
        if tag == "br":
            self.handle_data(" ")

    def handle_endtag(self, tag: str) -> None:
        self._is_inside &= tag not in _PARTS

    def handle_data(self, data: str) -> None:
        if self.lasttag not in ("script", "style"):
            self.texts.append((f"line {self.getpos()[0]}", data))
        if self._is_inside:
            self.parts[-1][1].append(data)


# The JSON of Podcasting 2.0, whose segments may be as short as a word.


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
