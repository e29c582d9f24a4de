"""The parsers and records of six tools that this project added to the published interfaces.

They are `find_passages`, `list_transcripts` and `read_transcript`, which treat recordings and chats
alike, and then `check_claims`, `suggest_speakers` and `undo_speaker_change`. A *label*, such as
`speaker_1`, is a speaker within one recording. A *voice* links a speaker's labels across them.

Each tool in `hemory/_tools/` builds the same fields itself for `--json`, as its `Answer.record`.
So a field that is added to a record here must be added to the tool too.
"""

import json
import re
from datetime import date, datetime, time
from typing import Any, Literal

from attrs import frozen

from hemory._core.arguments import NO_SPEAKER, split_speaker_column
from hemory._core.results import Count, Value
from hemory._tools.transcript_rows import CUT, OUTDATED
from hemory.parse._records import Outcome
from hemory.parse._specified import (
    WINDOW_FIELD,
    grouped,
    manage_speaker,
    matched,
    paging_of,
    raise_if_error,
    split_page,
    take_note,
    window_of,
    with_bars,
)

_KIND = "(recording|chat)"
_MINUTE = r"\d{4}-\d\d-\d\d \d\d:\d\d"


@frozen(kw_only=True)
class TranscriptLine(Value):
    """A line of a recording, or a message of a chat.

    Attributes:
        number: What `read_transcript` takes as `at`. Lines count from 1, and messages from 0.
        clock: The local time to the minute, or None if it is unknown.
        name: The speaker's shown name, or None if they are not identified or this is a message.
        label: The speaker's label in that recording, a message's role, or None if it has neither.
        dismissed: Whether the speaker's voice has been marked as not worth naming.
        text: The words, with an ellipsis wherever some are left out.
        cut: Whether the row says that it has only a part of the words.
    """

    number: int
    clock: time | None
    name: str | None
    label: str | None
    dismissed: bool
    text: str
    cut: bool


@frozen(kw_only=True)
class SummaryRow(Value):
    """A stored summary of a range of lines. It is not part of what was said.

    Attributes:
        first: The number of the first of those lines.
        last: The number of the last.
        text: Its words, with an ellipsis wherever some are left out.
        outdated: Whether its lines have changed since it was written.
        cut: Whether the row has only a part of its words.
    """

    first: int
    last: int
    text: str
    outdated: bool
    cut: bool


@frozen(kw_only=True)
class Passage(Value):
    """Neighbouring lines that `find_passages` found.

    Attributes:
        kind: `recording` or `chat`.
        id: The id of that recording or chat.
        title: Its title, or None.
        day: The local date of the first line, or None if it is unknown.
        timezone: The zone of the times as it is printed, or None if it is the user's.
        lines: The lines, in order.
        summaries: The matching summaries that are printed above the lines.
    """

    kind: Literal["recording", "chat"]
    id: str
    title: str | None
    day: date | None
    timezone: str | None
    lines: list[TranscriptLine]
    summaries: list[SummaryRow]


@frozen(kw_only=True)
class PassagesPage(Value):
    """A page of `find_passages`.

    Attributes:
        more: Whether there is a further page.
        cursor: What to pass as `after` to get it, or None if there is none.
        similar: For each query word that nobody said, similar words and how many lines have each.
        passages: The passages, the best first.
        note: What the page lacks, how a time was read, or what to do next. It may be None.
    """

    more: bool
    cursor: str | None
    similar: dict[str, dict[str, int]]
    passages: list[Passage]
    note: str | None


@frozen(kw_only=True)
class TranscriptRow(Value):
    """A recording or a chat in `list_transcripts`.

    Attributes:
        kind: `recording` or `chat`.
        id: Its id.
        title: Its title, or None.
        start: The local time at which it began, naive and to the minute, or None if it is unknown.
        end: The local time at which it ended, in the same way.
        timezone: The zone of those times as it is printed, or None if it is the user's.
        size: How many lines or messages it has.
        hits: How many of them hold a keyword, or None if none was given.
        speakers: The people in a recording. Other speakers are counted, like `+2 unidentified`.
        project: A chat's project folder, or None.
        tags: Its tags.
        summaries: With `digest`, its summaries.
        lines: With `digest`, its key sentences.
    """

    kind: Literal["recording", "chat"]
    id: str
    title: str | None
    start: datetime | None
    end: datetime | None
    timezone: str | None
    size: int
    hits: int | None
    speakers: list[str]
    project: str | None
    tags: list[str]
    summaries: list[SummaryRow]
    lines: list[TranscriptLine]


@frozen(kw_only=True)
class TranscriptsPage(Value):
    """A page of `list_transcripts`.

    Attributes:
        keywords: The keywords as they were given.
        started_at: The start of the window, or None if it is open.
        ended_at: The end of the window, or None if it is open.
        total: How many transcripts have hits on all pages, or None without keywords.
        hits: How many lines and messages are hits on all pages, or None without keywords.
        more: Whether there is a further page.
        cursor: What to pass as `after` to get it, or None if there is none.
        transcripts: The transcripts on this page, the newest first.
        groups: With `group_by`, the groups on this page, in place of transcripts.
        note: On an empty page, the advice on what to do. Otherwise None.
    """

    keywords: list[str]
    started_at: datetime | None
    ended_at: datetime | None
    total: int | None
    hits: int | None
    more: bool
    cursor: str | None
    transcripts: list[TranscriptRow]
    groups: list[Count]
    note: str | None


@frozen(kw_only=True)
class ReadPage(Value):
    """A page of `read_transcript`.

    Attributes:
        kind: `recording` or `chat`.
        id: Its id.
        title: Its title, or None.
        timezone: The zone of the times, as it is printed.
        size: How many lines or messages it has in all.
        agent: The program of a chat, such as `codex`, or None.
        branch: A chat's Git branch, or None.
        files: The paths that a chat's tools wrote, as many as the header has room for.
        more_files: How many further paths they wrote.
        day: The local date of the first line on this page that has a time, or None.
        more: Whether there is a further page.
        cursor: What to pass as `after` to get it, or None if there is none.
        digest: Whether the page has only the transcript's summaries and key sentences. One line
            may then give several entries in `lines`, or none.
        lines: The lines or messages on this page.
        summaries: The summaries on this page.
        note: On an empty page, why it is empty. Otherwise None.
    """

    kind: Literal["recording", "chat"]
    id: str
    title: str | None
    timezone: str
    size: int
    agent: str | None
    branch: str | None
    files: list[str]
    more_files: int
    day: date | None
    more: bool
    cursor: str | None
    digest: bool
    lines: list[TranscriptLine]
    summaries: list[SummaryRow]
    note: str | None


def find_passages(text: str) -> PassagesPage:
    """Parse the answer of `hemory.find_passages`.

    Args:
        text: What the tool returned.

    Returns:
        A record for each passage with its lines, and any similar words.

    Raises:
        InvalidInputError: The text is not an answer of that tool.
        ToolError: The text is one of the tool's errors.
    """
    header, rows = split_page(text, r"passages=\d+")
    note, similar = take_note(rows), {}
    while rows and (row := re.fullmatch(r"# similar: (\S+): (.*)", rows[0])):
        similar[row[1]] = {word: int(n) for word, n in re.findall(r"(\S+) \((\d+)\)", row[2])}
        del rows[0]
    return PassagesPage(**paging_of(header), similar=similar, passages=_passages(rows), note=note)


def _passages(rows: list[str]) -> list[Passage]:
    passages = []
    for group, its_rows in grouped(rows, rf"{_KIND} ([^\t]+)\t(\S+)(?: \((.+?)\))?(?:\t(.+))?"):
        kind: Any = group[1]
        id, day, zone, title = group.groups()[1:]
        summaries = _take_summaries(its_rows)
        columns = (matched(r"(\d+)\t(\S+)\t([^\t]+)\t(.*)", each).groups() for each in its_rows)
        passages.append(
            Passage(
                kind=kind,
                id=id,
                title=title,
                day=None if day == "-" else date.fromisoformat(day),
                timezone=zone,
                lines=[_line(kind, *each) for each in columns],
                summaries=summaries,
            )
        )
    return passages


def list_transcripts(text: str) -> TranscriptsPage:
    """Parse the answer of `hemory.list_transcripts`.

    Args:
        text: What the tool returned.

    Returns:
        The header's fields, and a record for each recording and chat.

    Raises:
        InvalidInputError: The text is not an answer of that tool.
        ToolError: The text is one of the tool's errors.
    """
    totals = r"(?: \| total=(?P<total>\d+) \| hits=(?P<hits>\d+))?(?P<grouped> \| group_by=\w+)?"
    header, rows = split_page(text, rf"(?:kw=(?P<kw>[^|]+) \| )?{WINDOW_FIELD}{totals}")
    note = take_note(rows)
    return TranscriptsPage(
        keywords=with_bars(header["kw"]).split(",") if header["kw"] else [],
        **window_of(header),
        total=_number(header["total"]),
        hits=_number(header["hits"]),
        **paging_of(header),
        transcripts=[] if header["grouped"] else _transcripts(rows),
        groups=list(map(_group_row, rows)) if header["grouped"] else [],
        note=note,
    )


def read_transcript(text: str) -> ReadPage:
    """Parse the answer of `hemory.read_transcript`.

    Args:
        text: What the tool returned.

    Returns:
        The header's fields, and a record for each line or message.

    Raises:
        InvalidInputError: The text is not an answer of that tool.
        ToolError: The text is one of the tool's errors.
    """
    header, rows = split_page(
        text,
        rf"{_KIND}=(?P<id>[^|]+?)(?: \| title=(?P<title>[^|]+))? \| zone=(?P<zone>[^|]+)"
        r" \| (?:lines|messages)=(?P<size>\d+)"
        r"(?: \| agent=(?P<agent>[^|]+?))?(?: \| branch=(?P<branch>[^|]+?))?"
        r"(?: \| files=(?P<files>\[[^|]*\]))?(?: \| more_files=(?P<more_files>\d+))?"
        r"(?P<digest> \| digest=true)?",
    )
    kind: Any = header[1]
    note, summaries = take_note(rows), _take_summaries(rows)
    day, lines = _lines_under_minutes(kind, rows)
    return ReadPage(
        kind=kind,
        id=with_bars(header["id"]),
        title=header["title"] and with_bars(header["title"]),
        timezone=header["zone"],
        size=int(header["size"]),
        agent=header["agent"] and with_bars(header["agent"]),
        branch=header["branch"] and with_bars(header["branch"]),
        files=json.loads(with_bars(header["files"] or "[]")),
        more_files=int(header["more_files"] or 0),
        day=day,
        **paging_of(header),
        digest=bool(header["digest"]),
        lines=lines,
        summaries=summaries,
        note=note,
    )


def _take_summaries(rows: list[str]) -> list[SummaryRow]:
    """Remove the rows of summaries, and the row that counts any left out. Return the summaries."""
    pattern = rf"# summary (\d+)-(\d+): (.*?)({re.escape(OUTDATED)})?({re.escape(CUT)})?"
    found = [matched(pattern, row) for row in rows if row.startswith("# summary ")]
    rows[:] = [row for row in rows if not row.startswith(("# summary ", "# summaries:"))]
    return [
        SummaryRow(
            first=int(first), last=int(last), text=text, outdated=bool(outdated), cut=bool(cut)
        )
        for first, last, text, outdated, cut in (match.groups() for match in found)
    ]


def _number(digits: str | None) -> int | None:
    return None if digits is None else int(digits)


def _line(kind: str, number: str, clock: str, column: str, said: str) -> TranscriptLine:
    """Make a line from its columns. The speaker `column` of a chat's message is its role."""
    name, label, dismissed = (
        (None, column, False) if kind == "chat" else split_speaker_column(column)
    )
    return TranscriptLine(
        number=int(number),
        clock=None if clock == "-" else time.fromisoformat(clock),
        name=name,
        label=None if label == NO_SPEAKER else label,
        dismissed=dismissed,
        text=said.removesuffix(CUT),
        cut=said.endswith(CUT),
    )


def _lines_under_minutes(kind: str, rows: list[str]) -> tuple[date | None, list[TranscriptLine]]:
    """Read rows that stand under `##` rows with their minutes. Give the first day too."""
    day, clock, lines = None, "-", []
    for row in rows:
        if minute := re.fullmatch(r"## (?:(\S+) )?(\d\d:\d\d)", row):
            day, clock = day or date.fromisoformat(minute[1]), minute[2]
        else:
            number, column, said = matched(r"(\d+)\t([^\t]+)\t(.*)", row).groups()
            lines.append(_line(kind, number, clock, column, said))
    return day, lines


def _group_row(row: str) -> Count:
    pattern = r"([^\t]+)\t(\d+) transcripts\t(\d+) lines\t(\d+) chars(?:\t(\d+) hits)?"
    group, transcripts, lines, chars, hits = matched(pattern, row).groups()
    return Count(
        group=group,
        transcripts=int(transcripts),
        lines=int(lines),
        chars=int(chars),
        hits=_number(hits),
    )


def _transcripts(rows: list[str]) -> list[TranscriptRow]:
    """Read the rows of transcripts, each with those of any digest under it."""
    own_rows: list[list[str]] = []
    for row in rows:
        if not own_rows or re.match(rf"{_KIND}\t", row):
            own_rows.append([])
        own_rows[-1].append(row)
    return [_transcript_row(row, digest) for row, *digest in own_rows]


def _transcript_row(row: str, digest: list[str]) -> TranscriptRow:
    match: Any = matched(
        rf"{_KIND}\t([^\t]+)\t([^\t]+)\t(?:-|({_MINUTE})~({_MINUTE})(?: \((.+?)\))?)"
        r"\t(\d+) \w+\t(?:(\d+) hits?\t)?([^\t]+)(?:\ttags=(\[.*\]))?",
        row,
    )
    kind, id, title, start, end, zone, size, hits, about, tags = match.groups()
    return TranscriptRow(
        kind=kind,
        id=id,
        title=None if title == "-" else title,
        start=start and datetime.fromisoformat(start),
        end=end and datetime.fromisoformat(end),
        timezone=zone,
        size=int(size),
        hits=_number(hits),
        speakers=about.split("; ") if kind == "recording" and about != "-" else [],
        project=about if kind == "chat" and about != "-" else None,
        tags=json.loads(tags or "[]"),
        summaries=_take_summaries(digest),
        lines=_lines_under_minutes(kind, digest)[1],
    )


# The parser of `check_claims`, with its records.


@frozen(kw_only=True)
class CheckedClaim(Value):
    """One claim on a page of `check_claims`.

    Attributes:
        number: Its place among the claims, from 1.
        claim: Its text, which only `hemory verify` repeats. Otherwise None.
        doubts: The kinds of its doubts: `quote`, `number`, `name`, `speaker` or `weak`.
        passages: The lines that bear on it most, at most three in all.
        note: Which of its words are in doubt. It is None without a doubt, or without room.
    """

    number: int
    claim: str | None
    doubts: list[str]
    passages: list[Passage]
    note: str | None


@frozen(kw_only=True)
class ClaimsPage(Value):
    """A page of `check_claims`.

    Attributes:
        doubted: How many of the claims have a doubt.
        claims: The claims, in the order in which they were given.
    """

    doubted: int
    claims: list[CheckedClaim]


def check_claims(text: str) -> ClaimsPage:
    """Parse the answer of `hemory.check_claims`.

    Args:
        text: What the tool returned.

    Returns:
        A record for each claim, with its doubts and its lines.

    Raises:
        InvalidInputError: The text is not an answer of that tool.
        ToolError: The text is one of the tool's errors.
    """
    raise_if_error(text)
    header, *sections = text.removesuffix("\n").split("\n## claim ")
    doubted = int(matched(r"# claims=\d+ \| doubted=(\d+)", header)[1])
    claims = []
    for section in sections:
        heading, *rows = section.split("\n")
        number, kinds = matched(r"(\d+) \| doubts=(\S+)", heading).groups()
        has_claim = rows and rows[0].startswith("# claim: ")
        claim = rows.pop(0).removeprefix("# claim: ") if has_claim else None
        note = take_note(rows)
        claims.append(
            CheckedClaim(
                number=int(number),
                claim=claim,
                doubts=[] if kinds == "-" else kinds.split(","),
                passages=_passages(rows),
                note=note,
            )
        )
    return ClaimsPage(doubted=doubted, claims=claims)


# The parsers of `suggest_speakers` and `undo_speaker_change`, with their records.


@frozen(kw_only=True)
class Suggestion(Value):
    """Two voices or people that seem to be one.

    Attributes:
        kind: `label` for a voice and a person, `merge` for two people, or `name` for two voices.
        evidence: A sentence that says who they are, and how they are alike.
        calls: The name and the arguments of each tool call that would apply the suggestion. For
            `name` there are two: fill in `new_speaker_name` in the first, and then the new
            person's `speaker_id` in the second.
    """

    kind: Literal["label", "merge", "name"]
    evidence: str
    calls: list[tuple[str, dict[str, Any]]]


@frozen(kw_only=True)
class SuggestionsPage(Value):
    """A page of `suggest_speakers`.

    Attributes:
        more: Whether another page follows.
        cursor: What to pass as `after` to get it, or None.
        suggestions: The suggestions, surest first.
    """

    more: bool
    cursor: str | None
    suggestions: list[Suggestion]


def suggest_speakers(text: str) -> SuggestionsPage:
    """Parse the answer of `hemory.suggest_speakers`.

    Args:
        text: What the tool returned.

    Returns:
        The page, with a record for each suggestion.

    Raises:
        ToolError: The text is an error.
        InvalidInputError: The text is not an answer of that tool.
    """
    header, rows = split_page(text, r"suggestions=\d+")
    return SuggestionsPage(**paging_of(header), suggestions=list(map(_suggestion, rows)))


def undo_speaker_change(text: str) -> Outcome:
    """Parse the answer of `hemory.undo_speaker_change`.

    Args:
        text: What the tool returned.

    Returns:
        Its status and message. An error is an outcome too, and is not raised.

    Raises:
        InvalidInputError: The text is not an answer of that tool.
    """
    return manage_speaker(text)


def _suggestion(row: str) -> Suggestion:
    match: Any = matched(r"(label|merge|name)\t([^\t]+)\t(\w+ \{.*\})", row)
    kind, evidence, printed_calls = match.groups()
    calls = (call.split(" ", 1) for call in printed_calls.split("\t"))
    return Suggestion(
        kind=kind, evidence=evidence, calls=[(tool, json.loads(given)) for tool, given in calls]
    )
