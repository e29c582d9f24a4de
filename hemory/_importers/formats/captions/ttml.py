"""Timed Text (TTML and DFXP)."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from hemory._importers.files.nodes import Node
from hemory._importers.files.source import Source
from hemory._importers.files.xml_trees import parse_xml
from hemory._importers.formats.captions.cues import Cue, said_in
from hemory._importers.formats.captions.repeats import without_repeats
from hemory._importers.speech.clock import clock_seconds
from hemory._importers.speech.segments import joined
from hemory._importers.transcript import Transcript, Utterance
from hemory._search.words import is_unspaced
from hemory._values.errors import InvalidInputError
from hemory._values.text import quoted

_ROOT = re.compile(r"<(?:\w+:)?tt[\s>]")
_OFFSET = re.compile(r"(\d{1,18}(?:\.\d{1,9})?)(h|ms|m|s|f|t)?")
_FRAMES = re.compile(r"(\d+:\d\d:\d\d):(\d{1,3})(?:\.(\d{1,3}))?")
_NOT_SPEECH = ("head", "metadata", "desc", "title", "copyright", "agent", "set")


def recognises(source: Source) -> bool:
    return source.first_row.startswith("<") and bool(_ROOT.search(source.text[:2_000]))


def read(source: Source) -> Iterator[Transcript]:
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
