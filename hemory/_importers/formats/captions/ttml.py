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
from hemory._values.errors import InvalidInputError
from hemory._values.text import quoted

_ROOT = re.compile(r"<(?:\w+:)?tt[\s>]")
_OFFSET = re.compile(r"(\d{1,18}(?:\.\d{1,9})?)(h|ms|m|s|f|t)?")
_FRAMES = re.compile(r"(\d+:\d\d:\d\d):(\d{1,3})(?:\.\d+)?")


def recognises(source: Source) -> bool:
    return source.first_row.startswith("<") and bool(_ROOT.search(source.text[:2_000]))


def read(source: Source) -> Iterator[Transcript]:
    root = parse_xml(source.text.strip())
    if root.tag != "tt":
        raise InvalidInputError(f"expected the element tt, found {quoted(root.tag)}")
    names = {each.get("id"): each.findtext("name") or each.get("id") for each in root.iter("agent")}
    found = list(_cues(source, root, root, 0, None))
    for number, (cue, _) in enumerate(found, 1):
        cue.number = number
    if any(agent for _, agent in found):
        said = [Utterance(joined(c.lines), c.start, c.end, names.get(who, who)) for c, who in found]
    else:
        cues = without_repeats(source, [cue for cue, _ in found])
        said = list(said_in(source, cues, always_carry=True))
    yield Transcript(said, title=Node(root.findtext("head//title")).title())


def _cues(
    source: Source, root: Element, element: Element, origin: float, agent: str | None
) -> Iterator[tuple[Cue, str | None]]:
    """An element's times count from those of its parent, whose speaker it inherits too."""
    agent = element.get("agent", agent)
    try:
        begin, end, length = (_seconds(root, element.get(name)) for name in ("begin", "end", "dur"))
    except (ValueError, ZeroDivisionError) as error:
        source.warnings.append(f"a cue was left out: its times are broken: {error}")
        return
    start = origin + (begin or 0)
    timed_spans = begin is None and element.find("span[@begin]") is not None
    if element.tag in ("p", "span") and not timed_spans:
        stop = start + (length or 0) if end is None else origin + end
        lines = [" ".join(line.split()) for line in "".join(_pieces(element)).split("\0")]
        yield Cue(start, stop, lines, 0), agent
    elif element.tag != "head":
        for child in element:
            yield from _cues(source, root, child, start, agent)


def _pieces(element: Element) -> Iterator[str]:
    yield "\0" if element.tag == "br" else element.text or ""
    for child in element:
        if child.tag != "metadata":
            yield from _pieces(child)
        yield child.tail or ""


def _seconds(root: Element, time: str | None) -> float | None:
    if time is None:
        return None
    frame, tick = 1 / int(root.get("frameRate", 30)), 1 / int(root.get("tickRate", 1))
    if offset := _OFFSET.fullmatch(time.strip()):
        units = {"h": 3600, "m": 60, "ms": 0.001, "f": frame, "t": tick}
        return float(offset[1]) * units.get(offset[2], 1)
    frames = _FRAMES.fullmatch(time.strip())
    seconds = clock_seconds(frames[1] if frames else time.strip())
    if seconds is None:
        raise ValueError(quoted(time))
    return seconds + (int(frames[2]) * frame if frames else 0)
