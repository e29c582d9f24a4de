"""CSV and TSV, known by a header that names a text column and a time or a speaker."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache
from importlib.util import find_spec, module_from_spec
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from hemory._core.errors import InvalidInputError, option
from hemory._core.localizer import LONGEST_SECONDS
from hemory._core.text import fold, quoted
from hemory._importers.dates import (
    DATE,
    WEEKDAY,
    are_times_of_day,
    has_clock,
    with_frames_as_fractions,
    written_seconds,
)
from hemory._importers.parsed import Transcript, Utterance
from hemory._importers.source import MOST_BYTES, Source
from hemory._importers.speech import looks_like_name

# Which column of a table is which. The header proposes, and the cells have to bear it out.

Unit = Literal["seconds", "milliseconds"]

# For each column its names, the better first, with all but letters and digits taken out.
NAMES = {
    "text": "text transcript utterance transcription speech sentence dialogue content caption "
    "subtitle message words line segment comment quote body texte texto testo tekst nachricht "
    "文本 内容 文字",
    "start": "start starttime begin begintime in from timestamp timecode time offset startedat "
    "datetime beginn zeit uhrzeit début heure inicio hora 开始 开始时间 时间",
    "end": "end endtime stop out to finish endedat ende fin 结束 结束时间",
    "speaker": "speaker speakername participant name who person speakerlabel speakerid talker "
    "username speakers author sender user from character role sprecher absender locuteur auteur "
    "hablante orador autor spreker 说话人 发言人 姓名 話者 화자",
    "date": "date day datum fecha data createdat 日期",
}
_UNIT = re.compile(r"(.+?)(?:in)?(?:(ms|msec|millis|milliseconds?)|(s|secs?|seconds?))")


def candidates_in(header: Sequence[str]) -> tuple[dict[str, list[int]], Unit | None]:
    """Give for each part the columns that are named like it, and any unit in their names."""
    names = [re.sub(r"[\W_]", "", fold(cell)) for cell in header]
    unit: Unit | None = None
    times = f"{NAMES['start']} {NAMES['end']}".split()
    for index, name in enumerate(names):
        if match := _UNIT.fullmatch(name):  # as in `start_ms` or `Begin (seconds)`
            bases = name.removesuffix(match[2] or match[3]), match[1]
            if base := next((each for each in bases if each in times), None):
                names[index], unit = base, "milliseconds" if match[2] else "seconds"
    found = {
        part: [names.index(name) for name in known.split() if name in names]
        for part, known in NAMES.items()
    }
    for at, (name, cell) in enumerate(zip(names, header, strict=True)):
        last_word = re.split(r"[\W_]+", fold(cell).strip(' "'))[-1]
        if (
            len(cell.split()) < 3
            and last_word in ("text", "transcript")
            and name not in NAMES["text"].split()
        ):
            found["text"].append(at)
    return found, unit


def is_header(found: Mapping[str, list[int]]) -> bool:
    return bool(found["text"] and (found["start"] or found["speaker"]))


def placed(
    header: Sequence[str], rows: Sequence[Sequence[str]], *, is_strict: bool
) -> dict[str, int]:
    """Choose the column of each part. If it is strict, one that may hold speakers is an error."""
    found, _ = candidates_in(header)
    cells = [
        [cell for row in rows if at < len(row) and (cell := row[at].strip())]
        for at in range(len(header))
    ]

    def share(at: int, pattern: str) -> float:
        return sum(bool(re.search(pattern, cell)) for cell in cells[at]) / (len(cells[at]) or 1)

    def can_be_a_time(at: int, part: str) -> bool:
        """`From` and `To` may head names as well, so their cells need digits."""
        is_ambiguous = at in found["speaker"] or part == "end"
        return not is_ambiguous or share(at, r"\d\S?\d|^\d") > 0.5

    wordy = [at for at in range(len(header)) if share(at, r"[^\W\d]") > 0.5]
    # `Line` may be a number or what was said.
    columns = {"text": next((at for at in found["text"] if at in wordy), found["text"][0])}
    for part in ("start", "end", "date", "speaker"):
        free = [at for at in found[part] if at not in columns.values()]
        fitting = [at for at in free if part == "speaker" or can_be_a_time(at, part)]
        columns |= {part: fitting[0]} if fitting else {}
    unplaced = [at for at in wordy if at not in columns.values()]
    if columns["text"] not in wordy and (
        spaced := [at for at in unplaced if share(at, r"\w \w|[^ -~]{3}")]
    ):
        raise InvalidInputError(
            f"the column {quoted(header[columns['text']])} has no words, and the column "
            f"{quoted(header[spaced[-1]])} could not be placed; head the speech with 'text'"
        )
    for at in unplaced if is_strict and "speaker" not in columns else ():
        if (
            at < columns["text"]
            and len(set(cells[at])) > 1
            and all(map(_is_like_a_name, set(cells[at])))
        ):
            raise InvalidInputError(
                f"the column {quoted(header[at])} could not be placed. If it has the speakers, "
                f"head it with 'speaker'; {option('format', 'csv')} imports the table without it"
            )
    return columns


def _is_like_a_name(cell: str) -> bool:
    return len(cell) < 40 and looks_like_name(cell) and not re.search(r"\d\d\d|[:./]\w", cell)


# The time columns of a table, whose header seldom says what they count.
#
# Seconds and milliseconds differ a thousandfold, so at most one of them has people speak at a human
# pace. Where neither does, the caller has to say.

Span = tuple[float | None, float | None]

_NUMBER = re.compile(
    r"\+?([\d.,][\d.,' ]{0,24}(?:[eE][-+]?\d\d?)?)\s*(ms|s|sec|secs|seconds)?", re.ASCII
)
_GROUPED = re.compile(r"\d{1,3}(?:([.,' ])\d{3})(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_MISSING = {"", "-", "na", "n/a", "nan", "null", "none"}
_HUMAN_PACE = (0.4, 90)  # letters a second
_DAY_OF_WEEK = re.compile(f"^{WEEKDAY}", re.IGNORECASE)
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")


class Row(NamedTuple):
    line: int
    text: str = ""
    start: str = ""
    end: str = ""
    speaker: str = ""
    date: str = ""


def timed(rows: Sequence[Row], unit: Unit | None, source: Source) -> Transcript:
    """Give each row its offsets, or its date. A time that is broken costs its row only that."""
    rows = _with_plain_times(rows, source)
    starts = [row.start for row in rows if row.start]
    if 2 * sum(map(_is_date, starts)) > len(starts):
        rows = [row._replace(date=row.start, start="") for row in rows]
    elif not 2 * sum(_is_date(row.date) for row in rows) > sum(bool(row.date) for row in rows):
        rows = [row._replace(date="") for row in rows]
    is_dated = any(row.date for row in rows)
    if is_dated and _are_clocks(rows):
        rows = [_with_time_in_date(row) for row in rows]
    offsets = [row._replace(end="") if _is_date(row.end) else row for row in rows]
    spans, chosen = _offsets(offsets, unit, source.guessed)
    said = []
    for row, (start, end) in zip(rows, spans, strict=True):
        date, end_date = (each if _is_date(each) else "" for each in (row.date, row.end))
        if bad := (row.start if start is None else "") or (row.date if not date else ""):
            source.broken_times.append(
                f"line {row.line}: {quoted(bad)} is not a time like the others; expected a "
                "number, H:MM:SS or a date"
            )
        if chosen == "days" and start and start > 20_000 * 86_400:
            date, end_date = (_spreadsheet_date(each) for each in (start, end))
            start = end = None
        said.append(Utterance(row.text, start, end, row.speaker, date=date, end_date=end_date))
    return Transcript(said, has_times_of_day=not is_dated and are_times_of_day(starts))


def _is_date(value: str) -> bool:
    return bool(DATE.fullmatch(value)) and not value.replace(".", "", 1).isdigit()


def _are_clocks(rows: Sequence[Row]) -> bool:
    """Whether the starts beside the dates are times of day. Offsets would begin near zero."""
    first = next((row for row in rows if row.start), rows[0])
    if has_clock(first.date):
        return len({row.date for row in rows}) > 1
    return bool(re.match(r"(?!0?0:\d\d$)\d\d?:\d\d(?![.,])", first.start))


def _with_time_in_date(row: Row) -> Row:
    if has_clock(row.date) or not row.start:
        return row._replace(start="", end="")
    return row._replace(
        date=f"{row.date} {row.start}", start="", end=row.end and f"{row.date} {row.end}"
    )


def _spreadsheet_date(seconds: float | None) -> str:
    is_date = seconds is not None and seconds < LONGEST_SECONDS
    return str(_SPREADSHEET_EPOCH + timedelta(seconds=round(seconds or 0, 3))) if is_date else ""


def _with_plain_times(rows: Sequence[Row], source: Source) -> list[Row]:
    """Turn frames into fractions, and leave out a last row that has words where its time goes."""
    rows = [r._replace(start=_tidy(r.start), end=_tidy(r.end), date=_day(r.date)) for r in rows]
    if len(rows) > 1 and rows[-1].start and not any(map(str.isdigit, rows[-1].start)):
        stray = rows.pop()
        source.skipped.append(f"line {stray.line}, which has no time: {quoted(stray.text)}")
    plain, rate = with_frames_as_fractions(value for r in rows for value in (r.start, r.end))
    if plain:
        source.guessed.append(f"that its timecodes have {rate} frames a second")
    return [
        r._replace(start=plain.get(r.start, r.start), end=plain.get(r.end, r.end)) for r in rows
    ]


def _offsets(rows: Sequence[Row], unit: Unit | None, guessed: list[str]) -> tuple[list[Span], str]:
    """Give each row's times in seconds, and what the table's numbers count."""
    readings = {"seconds": _spans(rows, 1, grouped=False)}
    values = (value for row in rows for value in (row.start, row.end))
    bare = [each for each in values if _NUMBER.fullmatch(each) and not each[-1].isalpha()]
    if not bare:
        return readings["seconds"], "seconds"
    readings["milliseconds"] = _spans(rows, 0.001, grouped=True)
    has_fractions = not all(map(str.isdigit, bare))
    if has_fractions:  # a spreadsheet may have saved its times as parts of a day
        readings["days"] = _spans(rows, 86_400, grouped=False)
    since_1970 = {10: "seconds", 13: "milliseconds"}.get(len(bare[0].partition(".")[0]))
    chosen = unit or since_1970 or _likelier(rows, readings, has_fractions=has_fractions)
    if unit is None:
        guessed.append(f"that its times are {chosen}")
    return readings[chosen], chosen


def _day(value: str) -> str:
    """A spreadsheet may have saved a date as its number."""
    if re.fullmatch(r"[3-6]\d{4}(?:[.,]\d+)?", value):
        return _spreadsheet_date(float(value.replace(",", ".")) * 86_400).removesuffix(" 00:00:00")
    return _tidy(value)


def _tidy(value: str) -> str:
    value = unicodedata.normalize("NFKC", value).strip(" []()")
    return "" if value.lower() in _MISSING else _DAY_OF_WEEK.sub("", value)


def _likelier(rows: Sequence[Row], readings: dict[str, list[Span]], *, has_fractions: bool) -> str:
    shares = [(_human_share(rows, spans), unit) for unit, spans in readings.items()]
    (best, unit), (other, _), *_ = sorted(shares, reverse=True)
    if best >= 0.5 and best > other:
        return unit
    if has_fractions or readings["seconds"] == readings["milliseconds"]:
        return "seconds"
    raise InvalidInputError(
        f"line {rows[0].line}: the times could be seconds or milliseconds; say which with "
        f"{option('format', 'csv-seconds')} or {option('format', 'csv-milliseconds')}"
    )


def _human_share(rows: Sequence[Row], spans: list[Span]) -> float:
    """The share of rows that would be spoken at a human pace."""
    slowest, fastest = _HUMAN_PACE
    verdicts = []
    for row, ((start, end), (following, _)) in zip(
        rows, pairwise([*spans, (None, None)]), strict=True
    ):
        end = following if end is None else end
        if start is not None and end is not None and end != start:
            verdicts.append(slowest <= len(row.text) / (end - start) <= fastest)
    return sum(verdicts) / len(verdicts) if verdicts else 0


def _spans(rows: Sequence[Row], scale: float, *, grouped: bool) -> list[Span]:
    return [(_seconds(r.start, scale, grouped), _seconds(r.end, scale, grouped)) for r in rows]


def _seconds(value: str, scale: float, grouped: bool) -> float | None:
    match = _NUMBER.fullmatch(value)
    if match is None:
        return written_seconds(value)
    digits = match[1].strip()
    scale = {None: scale, "ms": 0.001}.get(match[2], 1)
    # "2,000" is two thousand as milliseconds, and two as seconds, so both read it alike.
    groups = _GROUPED.fullmatch(digits)
    if groups and (grouped or len(re.findall(r"\D", digits)) > 1 or groups[1] in "' "):
        digits = digits.replace(groups[1], "")
    try:
        return float(digits.replace(",", ".")) * scale
    except ValueError:
        return None


_TITLE_ROWS, _ROWS_TO_JUDGE_BY, _MOST_BROKEN = 30, 200, 100
_LONGEST_NAME = 40


class _Header(NamedTuple):
    row: int
    delimiter: str
    names: list[str]
    unit: Unit | None


def recognises(source: Source) -> bool:
    return not source.json and _find_header(source.lines) is not None


def read(source: Source, unit: Unit | None = None) -> Iterator[Transcript]:
    header = _find_header(source.lines)
    if header is None:
        raise InvalidInputError(
            "line 1: no header names a text column and a time or a speaker, as in start,end,text"
        )
    for number, line in enumerate(source.lines[: header.row], 1):
        if line.strip(' ,;\t"') and not line.lower().startswith("sep="):
            source.skip(number, number, "above the header")
    heading, problems = source.lines[header.row].strip(), list[str]()
    records = [
        (number, cells)
        for number, cells in _records(source, header)
        if source.lines[number - 1].strip() != heading and any(map(str.strip, cells))
    ]
    sample = [cells for _, cells in records[:_ROWS_TO_JUDGE_BY]]
    columns = placed(header.names, sample, is_strict=not source.has_named_format)
    rows = [row for row in _rows(source, header, columns, records, problems) if row.text]
    source.warn_of(problems, "was left out", has_others=bool(rows))
    source.pieces = (
        (f"the column {quoted(name)}", cells[at])
        for at, name in enumerate(header.names)
        for _, cells in (records if at not in columns.values() else ())
        if at < len(cells)
    )
    yield timed(rows, unit or header.unit, source)


def _find_header(lines: list[str]) -> _Header | None:
    for index, line in enumerate(lines[:_TITLE_ROWS]):
        for delimiter in "\t,;|":
            names = [each.strip(' "') for each in line[:2000].split(delimiter)]
            found, unit = candidates_in(names)
            if is_header(found) and max(map(len, names)) <= _LONGEST_NAME:
                return _Header(index, delimiter, names, unit)
    return None


def _rows(
    source: Source,
    header: _Header,
    columns: dict[str, int],
    records: list[tuple[int, list[str]]],
    problems: list[str],
) -> Iterator[Row]:
    width = len(header.names)
    for number, cells in records:
        if any(map(str.strip, cells[width:])):
            if columns["text"] != width - 1:
                problems.append(f"line {number} has more cells than the header")
                continue
            # Text with a bare delimiter in it.
            spaced = f"{header.delimiter} "
            glue = spaced if spaced in source.lines[number - 1] else header.delimiter
            cells[width - 1 :] = [glue.join(cells[width - 1 :])]
        if len(cells) <= columns["text"]:
            problems.append(f"line {number} has no text cell: {quoted(' '.join(cells))}")
        yield Row(
            number, **{part: cells[i].strip() for part, i in columns.items() if i < len(cells)}
        )


def _records(source: Source, header: _Header) -> list[tuple[int, list[str]]]:
    """Give each record with the number of its first line."""
    lines, first = source.lines[header.row + 1 :], header.row + 2
    split = [line.split(header.delimiter) for line in lines]
    if header.delimiter == "\t" and all(len(row) == len(header.names) for row in split if any(row)):
        # Whisper quotes nothing, so a quotation that runs on for some rows is only speech.
        return [(number, list(map(_unquoted, row))) for number, row in enumerate(split, first)]
    records, broken = _parsed(lines, header, first)
    if broken and any('\\"' in line for line in lines):  # as older whisper.cpp writes
        escaped = _parsed(lines, header, first, escapechar="\\")
        records, broken = min((records, broken), escaped, key=lambda each: len(each[1]))
    source.warn_of(broken, "was read as it stands", has_others=len(records) > len(broken))
    return records


@cache
def _own_csv() -> Any:
    """Load a second copy of the parser behind `csv`, whose size limit is a setting of the module.

    Raising that limit in the shared copy would change it for the program that we are a part of.
    """
    spec = find_spec("_csv")
    assert spec is not None
    assert spec.loader is not None
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MOST_BYTES)
    return module


def _parsed(
    lines: list[str], header: _Header, first: int, **dialect: Any
) -> tuple[list[tuple[int, list[str]]], list[str]]:
    """Give the records, and what is wrong with those whose quotes are broken."""
    # Spaces after a closing quote would be an error to `csv`, and mean nothing.
    padding = re.compile(rf'" +(?={re.escape(header.delimiter)} *"|$)')
    csv, rows = _own_csv(), [padding.sub('"', line.replace("\0", "")) + "\n" for line in lines]
    dialect |= {"delimiter": header.delimiter, "skipinitialspace": True}
    records, broken, at = [], [], 0
    while at < len(rows):
        reader = csv.reader(map(rows.__getitem__, range(at, len(rows))), strict=True, **dialect)
        start = at
        try:
            for cells in reader:
                records.append((first + at, cells))
                at = start + reader.line_num
        except csv.Error as error:
            broken.append(f"line {first + at}: the quotes are broken: {error}")
            if len(broken) > _MOST_BROKEN and reader.line_num > at - start + 1:
                raise InvalidInputError(broken[0]) from None  # each may make the rest be read again
            records.append((first + at, next(csv.reader([rows[at].rstrip()], **dialect))))
            at += 1
    return records, broken


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    inner = cell[1:-1]
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in inner.replace('""', "")
    return inner.replace('""', '"') if is_quoted else cell


# Transcripts as CSV or TSV.
