"""The parsers of the eight specified tools and of `save_summary`, and what all parsers share.

The *specified* tools follow interfaces that others published (see `docs/specification.md`).

A page is a header, `# name=value | … | more=…`, and then rows of tab-separated columns, which `##`
rows may divide into groups. A tool that changes the vault returns a single row. Each row must match
its pattern whole, so the text of another tool is refused and not misread.
"""

import re
from datetime import date, datetime, timezone
from typing import Any

from hemory._core.arguments import NO_SPEAKER, split_speaker_column
from hemory._core.errors import InvalidInputError
from hemory._core.localizer import UNKNOWN_ZONE, load_zone, read_zone_name
from hemory._core.text import quoted
from hemory._tools.formatters import ERROR_PREFIX, NO_MATCHES
from hemory._tools.transcript_search import BAD_LIMIT, QUERY_REQUIRED
from hemory.parse import _records as records

_PAGING = r" \| more=(?:false|true \| cursor=(?P<cursor>\S+))"
WINDOW_FIELD = r"window=(?:all|(?P<start>\S+)~(?P<end>\S+))"
_TIME = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d \([^)]+\)"  # 2026-06-05 09:00:00 (Asia/Shanghai)


def raise_if_error(text: str) -> None:
    if error := re.fullmatch(rf"{ERROR_PREFIX}(\w+) — (.*)", text):
        raise records.ToolError(*error.groups())


def matched(pattern: str, row: str) -> re.Match[str]:
    """Match a whole row, or refuse the text."""
    match = re.fullmatch(pattern, row)
    if match is None:
        raise InvalidInputError(f"this is not a row of that tool's answer: {quoted(row)}")
    return match


def split_page(text: str, fields: str) -> tuple[re.Match[str], list[str]]:
    """Match a page's header, whose `fields` come before `more=`. Return that and the other rows."""
    raise_if_error(text)
    header, *rows = text.removesuffix("\n").split("\n")  # a command prints a final line break
    return matched(f"# {fields}{_PAGING}", header), rows


def grouped(rows: list[str], pattern: str) -> list[tuple[re.Match[str], list[str]]]:
    """Give the match of each `##` row, with the rows under it."""
    groups: list[tuple[re.Match[str], list[str]]] = []
    for row in rows:
        if row.startswith("## ") or not groups:
            groups.append((matched(f"## {pattern}", row), []))
        else:
            groups[-1][1].append(row)
    return groups


def paging_of(header: re.Match[str]) -> dict[str, Any]:
    return {"more": header["cursor"] is not None, "cursor": header["cursor"]}


def window_of(header: re.Match[str]) -> dict[str, Any]:
    bounds = {"started_at": header["start"], "ended_at": header["end"]}
    return {
        name: None if bound in (None, "*") else datetime.fromisoformat(bound)
        for name, bound in bounds.items()
    }


def with_bars(header_text: str) -> str:
    """Restore each `|` in a header's value. It is printed as `¦`, since `|` parts the fields."""
    return header_text.replace("¦", "|")


def take_note(rows: list[str]) -> str | None:
    """Remove the last row if it is a note, and return its words."""
    return rows.pop()[len("# note: ") :] if rows and rows[-1].startswith("# note: ") else None


def search_memory(text: str) -> records.SearchPage:
    """Parse the answer of `hemory.search_memory`.

    Args:
        text: What the tool returned.

    Returns:
        The header's fields, and a record for each line.

    Raises:
        InvalidInputError: The text is not an answer of that tool.
        ToolError: The text is one of the tool's errors.
    """
    header, rows = split_page(
        text, rf"kw=(?P<kw>[^|]+) \| {WINDOW_FIELD} \| scanned=(?P<scanned>\d+)"
    )
    note = take_note(rows)
    lines = []
    for group, its_rows in grouped(rows, r"(\S+) \d{4}-\d\d-\d\d"):
        for row in its_rows:
            when, column, said = matched(rf"({_TIME})\t([^\t]+)\t(.*)", row).groups()
            name, label, dismissed = split_speaker_column(column)
            lines.append(
                records.SpokenLine(
                    **_spoken(when),
                    recording_id=group[1],
                    name=name,
                    label=None if label == NO_SPEAKER else label,
                    dismissed=dismissed,
                    text=said,
                )
            )
    return records.SearchPage(
        keywords=[] if header["kw"] == "*" else with_bars(header["kw"]).split(","),
        **window_of(header),
        scanned=int(header["scanned"]),
        **paging_of(header),
        lines=lines,
        note=note,
    )


def list_speakers(text: str) -> records.SpeakersPage:
    """Parse the answer of `hemory.list_speakers`.

    Args:
        text: What the tool returned.

    Returns:
        The header's fields, and a record for each person.

    Raises:
        InvalidInputError: The text is not an answer of that tool.
        ToolError: The text is one of the tool's errors.
    """
    header, rows = split_page(text, r"total=(?P<total>\d+)")
    pattern = (
        r"(\S+)\t([^\t]+)\tdisplay=([^\t]+)\tvoices=(\d+)\trecordings=(\d+)\tlast=(\S+)\tnotes=(.+)"
    )
    speakers = []
    for row in rows:
        speaker_id, name, shown, voices, recordings, last, notes = matched(pattern, row).groups()
        speakers.append(
            records.SpeakerRow(
                speaker_id=speaker_id,
                name=name,
                display_name=None if shown == "-" else shown,
                voices=int(voices),
                recordings=int(recordings),
                last=None if last == "-" else date.fromisoformat(last),
                notes=None if notes == "-" else notes.replace(" / ", "\n"),
            )
        )
    return records.SpeakersPage(total=int(header["total"]), **paging_of(header), speakers=speakers)


def list_unidentified_speakers(text: str) -> records.UnidentifiedPage:
    """Parse the answer of `hemory.list_unidentified_speakers`.

    Args:
        text: What the tool returned.

    Returns:
        The header's fields, and a record for each voice with its samples.

    Raises:
        InvalidInputError: The text is not an answer of that tool.
        ToolError: The text is one of the tool's errors.
    """
    header, rows = split_page(text, rf"{WINDOW_FIELD} \| total=(?P<total>\d+)")
    pattern = rf"unidentified (\d+) \| lines=(\d+) \| recordings=(\d+) \| last=({_TIME})"
    voices = [
        records.UnidentifiedVoice(
            number=int(group[1]),
            lines=int(group[2]),
            recordings=int(group[3]),
            last=_spoken(group[4])["spoken_at"],
            samples=list(map(_sample, its_rows)),
        )
        for group, its_rows in grouped(rows, pattern)
    ]
    return records.UnidentifiedPage(
        **window_of(header), total=int(header["total"]), **paging_of(header), voices=voices
    )


def list_speaker_lines(text: str) -> records.SpeakerLinesPage:
    """Parse the answer of `hemory.list_speaker_lines`.

    Args:
        text: What the tool returned.

    Returns:
        The header's fields, and a record for each recording with its samples.

    Raises:
        InvalidInputError: The text is not an answer of that tool.
        ToolError: The text is one of the tool's errors.
    """
    header, rows = split_page(
        text,
        r"speaker=(?:(?P<name>[^|]+) \((?P<id>spk_\d+)\)|unidentified(?P<dismissed>:dismissed)?)"
        r" \| voices=(?P<voices>\d+) \| recordings=(?P<total>\d+)",
    )
    recordings = [
        records.RecordingSamples(
            recording_id=group[1],
            started_at=_spoken(group[2])["spoken_at"],
            lines=int(group[3]),
            samples=list(map(_sample, its_rows)),
        )
        for group, its_rows in grouped(rows, rf"(\S+) \| started=({_TIME}) \| lines=(\d+)")
    ]
    return records.SpeakerLinesPage(
        name=header["name"] and with_bars(header["name"]),
        speaker_id=header["id"],
        dismissed=bool(header["dismissed"]),
        voices=int(header["voices"]),
        total=int(header["total"]),
        **paging_of(header),
        recordings=recordings,
    )


def label_speaker(text: str) -> records.Outcome:
    """Parse the answer of `hemory.label_speaker`.

    Args:
        text: What the tool returned.

    Returns:
        Its status and message. An error is an outcome too, and is not raised.

    Raises:
        InvalidInputError: The text is not an answer of that tool.
    """
    return _outcome(text)


def dismiss_speaker(text: str) -> records.Outcome:
    """Parse the answer of `hemory.dismiss_speaker`.

    Args:
        text: What the tool returned.

    Returns:
        Its status and message. An error is an outcome too, and is not raised.

    Raises:
        InvalidInputError: The text is not an answer of that tool.
    """
    return _outcome(text)


def manage_speaker(text: str) -> records.Outcome:
    """Parse the answer of `hemory.manage_speaker`.

    Args:
        text: What the tool returned.

    Returns:
        Its status and message. An error is an outcome too, and is not raised.

    Raises:
        InvalidInputError: The text is not an answer of that tool.
    """
    return _outcome(text)


def save_summary(text: str) -> records.Outcome:
    """Parse the answer of `hemory.save_summary`.

    Args:
        text: What the tool returned.

    Returns:
        Its status and message. An error is an outcome too, and is not raised.

    Raises:
        InvalidInputError: The text is not an answer of that tool.
    """
    return _outcome(text)


def transcript_search(text: str) -> records.MessageHits:
    """Parse the answer of `hemory.transcript_search`.

    Args:
        text: What the tool returned.

    Returns:
        A record for each matching message, and a count of those left out.

    Raises:
        InvalidInputError: The text is not an answer of that tool.
        ToolError: The text is one of the tool's errors.
    """
    text = text.removesuffix("\n")
    if text in (QUERY_REQUIRED, BAD_LIMIT):
        raise records.ToolError(InvalidInputError.code, text)
    raise_if_error(text)
    rows = [] if text == NO_MATCHES else text.split("\n")
    more = re.fullmatch(r"\(\+(\d+) more\)", rows[-1]) if rows else None
    hits = []
    for row in rows[:-1] if more else rows:
        conversation_id, index, role, snippet = matched(r"(.*?)#(\d+) (.*?): (.*)", row).groups()
        hits.append(
            records.MessageHit(
                conversation_id=conversation_id, index=int(index), role=role, snippet=snippet
            )
        )
    return records.MessageHits(hits=hits, omitted=int(more[1]) if more else 0)


def _outcome(text: str) -> records.Outcome:
    """Parse the single row that a tool returns when it is asked to change the vault."""
    match: Any = matched(r"# (?:(ok|confirm_required): |error: (\w+) — )(.*)\n?", text)
    status, code, message = match.groups()
    change_id = None
    # The id ends the row, unless `manage_speaker` goes on to quote the notes that it replaced.
    if status == "ok" and (id := re.search(r" \| change_id=(chg_\d+)(?=$|; the notes)", message)):
        message, change_id = message[: id.start()] + message[id.end() :], id[1]
    ids = list(dict.fromkeys(re.findall(r"\((spk_\d+)[,)]", message)))
    return records.Outcome(
        status=status or "error",
        code=code,
        message=message,
        speaker_ids=ids,
        change_id=change_id,
    )


def _spoken(local_time: str) -> dict[str, Any]:
    """Read `2026-06-05 09:00:00 (Asia/Shanghai)` into the fields `spoken_at` and `timezone`.

    In the hour that repeats when clocks go back, the text fits two instants. This takes the first.
    """
    clock, zone = datetime.fromisoformat(local_time[:19]), local_time[21:-1]
    name = None if zone == UNKNOWN_ZONE else read_zone_name(zone)
    offset = load_zone(name).utcoffset(clock)
    assert offset is not None
    return {"spoken_at": clock.replace(tzinfo=timezone(offset)), "timezone": name}


def _sample(row: str) -> records.Sample:
    pattern = rf"({_TIME})\t(\S+)\t(\S+)\tctx=(\S+)~(\S+)\t(.*)"
    when, recording_id, label, start, end, said = matched(pattern, row).groups()
    return records.Sample(
        **_spoken(when), recording_id=recording_id, label=label, ctx=(start, end), text=said
    )
