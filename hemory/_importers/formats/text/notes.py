"""The summary that a meeting app or a podcast puts around a text transcript."""

import re
from collections.abc import Iterator, Sequence
from math import inf

from hemory._importers.formats.text.bounds import stated_beginning
from hemory._importers.formats.text.rows import Row
from hemory._importers.speech.clock import written_seconds
from hemory._importers.speech.segments import ends_sentence
from hemory._importers.transcript import Note

_HEADING = re.compile(
    r"\W*(?:(?:ai|meeting|call|episode|executive|general|quick|key|show|suggested) )*"
    r"(?:summary|overview|recap|notes|minutes|takeaways|purpose|action items|next steps|decisions"
    r"|description|zusammenfassung|resumen|résumé|(?:会议|智能)?(?:摘要|总结|纪要|概要)|要約)\W*",
    re.IGNORECASE,
)
_IN_FRONT_MATTER = re.compile(
    r"^(?:summary|description): *(.*(?:\n(?: +.*)?(?=\n|$))*)", re.I | re.M
)
_ABOUT_THE_FILE = re.compile(r"(?i)transcri|gemini|\bVIEW RECORDING\b")
_ACTION_ITEM = re.compile(r"ACTION ITEM: .+?(?= *- WATCH|$)")


def notes_around(
    front_matter: Sequence[str], above: Sequence[Row], below: Sequence[Row]
) -> Iterator[Note]:
    for field in _IN_FRONT_MATTER.findall("\n".join(front_matter)):
        yield Note(field.strip().lstrip(">|-").strip().strip("'\""))
    stated = stated_beginning(above)
    above = above[: stated - 1] if stated else above
    # Prose above the word `Transcript` needs no heading of its own to be a show's notes.
    prose = (row for row in above if stated and ends_sentence(row.text) and " " in row.text)
    rows = _under_a_heading(above) or [e for e in prose if not _ABOUT_THE_FILE.search(e.text)]
    yield from (Note(row.text) for row in (*rows, *_under_a_heading(below)))


def action_items(rows: Sequence[Row]) -> Iterator[Note]:
    """Fathom writes these into the turn that they are about."""
    start = None
    for row in rows:
        start = written_seconds(row.start) if row.start else start
        for item in (
            _ACTION_ITEM.findall(row.text) if "WATCH" in row.text or row.kind == "remark" else ()
        ):
            yield Note(item, start, inf if start is None else start)


def _under_a_heading(rows: Sequence[Row]) -> list[Row]:
    for at, row in enumerate(rows):
        label, colon, rest = row.text.replace("：", ":").partition(":")
        if _HEADING.fullmatch(label):
            kept = rows[at if colon and rest.strip() else at + 1 :]
            return [each for each in kept if each.kind not in ("remark", "footer")]
    return []
