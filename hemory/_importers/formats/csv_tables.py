"""Transcripts as CSV or TSV, recognised by a header that names a text and a time or a speaker.

    start,end,speaker,text
    1.0,3.5,Ana,Shall we start?

No standard says what the columns are called or what their numbers count, so `read` works in three
steps, each a section below. It splits the file into records, despite broken quotes. It decides
which column is which, by the names in the header and then by the cells. Last it works out the
times, which may be offsets in some unit, times of day or dates.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache
from importlib.util import find_spec, module_from_spec
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from hemory._core.errors import InvalidInputError, import_advice, option
from hemory._core.localizer import LONGEST_SECONDS
from hemory._core.text import fold, lazy_pattern, quoted
from hemory._importers.dates import (
    DATE,
    DAY,
    WEEKDAY,
    are_times_of_day,
    has_clock,
    with_frames_as_fractions,
    written_seconds,
)
from hemory._importers.parsed import Transcript, Utterance
from hemory._importers.source import MOST_BYTES, Source
from hemory._importers.speech import looks_like_name

Unit = Literal["seconds", "milliseconds"]

# Finding the header, and splitting the file into records.

_TITLE_ROWS = 30  # lines at the top, among which the header is sought
_ROWS_TO_JUDGE_BY = 200  # the sample by which columns are chosen
_MOST_BROKEN = 100  # records with broken quotes. Past it, one of several lines refuses the file
_LONGEST_NAME = 40  # characters in a column's name. A line with a longer one is prose


class _Header(NamedTuple):
    row: int  # its index in the file's lines
    delimiter: str
    names: list[str]
    unit: Unit | None


class _Row(NamedTuple):
    """The cells of one record as they are written, and the number of its first line."""

    line: int
    text: str = ""
    start: str = ""
    end: str = ""
    speaker: str = ""
    date: str = ""


def recognises(source: Source) -> bool:
    return not source.json and _find_header(source.lines) is not None


def read(source: Source, unit: Unit | None = None) -> Iterator[Transcript]:
    header = _find_header(source.lines) or _header_of_text_alone(source.lines)
    if header is None:
        raise InvalidInputError(
            "line 1: no header names a text column and a time or a speaker, as in start,end,text"
        )
    for number, line in enumerate(source.lines[: header.row], 1):
        if line.strip(' ,;\t"') and not line.lower().startswith("sep="):
            source.skip(number, number, "above the header")
    header_line, problems = source.lines[header.row].strip(), list[str]()
    # Without blank records, and the repeated headers of files that were joined.
    records = [
        (number, cells)
        for number, cells in _records(source, header)
        if source.lines[number - 1].strip() != header_line and any(map(str.strip, cells))
    ]
    sample = [cells for _, cells in records[:_ROWS_TO_JUDGE_BY]]
    columns = _choose_columns(header.names, sample, is_strict=not source.has_named_format)
    rows = [row for row in _rows(source, header, columns, records, problems) if row.text]
    source.warn_of(problems, "was left out", has_others=bool(rows))
    # `report_lost_words` will search these, the unused columns, for speech that was not imported.
    source.pieces = (
        (f"the column {quoted(name)}", cells[at])
        for at, name in enumerate(header.names)
        if at not in columns.values()
        for _, cells in records
        if at < len(cells)
    )
    yield _timed_transcript(rows, unit or header.unit, source)


def _find_header(lines: list[str]) -> _Header | None:
    for index, line in enumerate(lines[:_TITLE_ROWS]):
        for delimiter in "\t,;|":
            names = [each.strip(' "') for each in line[:2000].split(delimiter)]
            found, unit = _candidates(names)
            if _is_header(found) and max(map(len, names)) <= _LONGEST_NAME:
                return _Header(index, delimiter, names, unit)
    return None


def _header_of_text_alone(lines: list[str]) -> _Header | None:
    """Find a first row that names only a text column.

    Any list could begin with a word such as `Text`, so `recognises` does not use this.
    """
    for index, line in enumerate(lines[:_TITLE_ROWS]):
        if line.strip(' ,;\t"') and not line.lower().startswith("sep="):
            # A header without delimiters gets the tab, so that commas stay part of the text.
            delimiter = max("\t,;|", key=line.count)
            names = [each.strip(' "') for each in line[:2000].split(delimiter)]
            is_alone = sum(map(bool, names)) == 1 and _candidates(names)[0]["text"]
            return _Header(index, delimiter, names, None) if is_alone else None
    return None


def _rows(
    source: Source,
    header: _Header,
    columns: dict[str, int],
    records: list[tuple[int, list[str]]],
    problems: list[str],
) -> Iterator[_Row]:
    """Pick each record's cells by `columns`. A record that is left out gets a line in `problems`.

    The header may end in columns without a name: some programs end every row with a delimiter, and
    a spreadsheet pads the header to its widest row.
    """
    width = len(header.names)
    named_width = max(at for at, name in enumerate(header.names, 1) if name)
    text_at, in_doubt = columns["text"], list[str]()
    is_text_last = text_at == named_width - 1
    for number, cells in records:
        if len(cells) <= text_at:
            problems.append(f"line {number} has no text cell: {quoted(' '.join(cells))}")
            continue
        if not is_text_last:
            if any(map(str.strip, cells[width:])):
                problems.append(f"line {number} has more cells than the header")
                continue
        elif after_text := " ".join(cells[named_width:]).strip():
            if len(cells) > width:
                # In place, or the pieces would later be taken for an unused column's lost words.
                line, padding = source.lines[number - 1], width - named_width
                cells[text_at:] = [_rejoined(cells[text_at:], line, header.delimiter, padding)]
            else:
                # The rest of a text that a spreadsheet split, or somebody's remark? It is not
                # stored, since a remark would pass for speech.
                doubt = f"line {number} has {quoted(after_text)} in a column without a name"
                in_doubt.append(doubt)
        yield _Row(
            number, **{field: cells[i].strip() for field, i in columns.items() if i < len(cells)}
        )
    source.warn_of(in_doubt, "may be cut short", has_others=True)  # so this never refuses the file


def _rejoined(pieces: list[str], line: str, delimiter: str, padding: int) -> str:
    """Join a text that its unquoted delimiters split, less the `padding` empty cells at its end.

    The line `Ana,Cream, please.,` has the pieces `Cream`, `please.` and one empty cell. Parsing
    dropped the space after the comma, so the line itself has to tell whether there was one.
    """
    glue = f"{delimiter} " if f"{delimiter} " in line else delimiter
    return glue.join(pieces).removesuffix(glue * padding)


def _records(source: Source, header: _Header) -> list[tuple[int, list[str]]]:
    """Split the lines below the header into records, each with the number of its first line."""
    lines, first = source.lines[header.row + 1 :], header.row + 2
    is_tsv = header.delimiter == "\t" and len(header.names) > 1
    split = [line.split("\t") for line in lines] if is_tsv else []
    if is_tsv and all(len(row) == len(header.names) for row in split if any(row)):
        # Whisper's TSV quotes nothing. A CSV parser would join the rows between two quotation
        # marks of the speech into one cell.
        return [(number, list(map(_unquoted, row))) for number, row in enumerate(split, first)]
    records, broken = _parse_records(lines, header, first)
    if broken and any('\\"' in line for line in lines):  # as older whisper.cpp writes
        escaped, still_broken = _parse_records(lines, header, first, escapechar="\\")
        if len(still_broken) < len(broken):
            records, broken = escaped, still_broken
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


def _parse_records(
    lines: list[str], header: _Header, first: int, **dialect: Any
) -> tuple[list[tuple[int, list[str]]], list[str]]:
    """Parse CSV, and return the numbered records and a problem for each with broken quotes.

    An unclosed quote would swallow the lines after it. So after an error, the record's first line
    is read alone and leniently, and parsing starts again on the next line.
    """
    # Spaces after a closing quote would be an error to `csv`, and mean nothing.
    padding = re.compile(rf'" +(?={re.escape(header.delimiter)} *"|$)')
    rows = [line.replace("\0", "") + "\n" for line in lines]
    csv, rows = _own_csv(), [padding.sub('"', row) if '" ' in row else row for row in rows]
    dialect |= {"delimiter": header.delimiter, "skipinitialspace": True}
    records, broken, at = [], [], 0
    while at < len(rows):
        remaining = (rows[index] for index in range(at, len(rows)))  # a slice would copy them all
        reader = csv.reader(remaining, strict=True, **dialect)
        start = at
        try:
            for cells in reader:
                records.append((first + at, cells))
                at = start + reader.line_num
        except csv.Error as error:
            broken.append(f"line {first + at}: the quotes are broken: {error}")
            if len(broken) > _MOST_BROKEN and reader.line_num > at - start + 1:
                # Each unclosed quote may scan the rest of the file, which takes quadratic time.
                raise InvalidInputError(broken[0]) from None
            records.append((first + at, next(csv.reader([rows[at].rstrip()], **dialect))))
            at += 1
    return records, broken


def _unquoted(cell: str) -> str:
    """Remove the quotes around a TSV cell, but only if the whole cell is quoted as CSV would be."""
    cell = cell.strip()
    inner = cell[1:-1]
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in inner.replace('""', "")
    return inner.replace('""', '"') if is_quoted else cell


# Which column is which. The header's names propose candidates, and the cells choose among them.

# For each field of a `_Row`, the names that its column may have, the likeliest first. A header's
# names are compared in lower case, with only their letters and digits.
_COLUMN_NAMES = {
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
_NAME_WITH_UNIT = lazy_pattern(r"(.+?)(?:in)?(?:(ms|msec|millis|milliseconds?)|(s|secs?|seconds?))")


def _candidates(header: Sequence[str]) -> tuple[dict[str, list[int]], Unit | None]:
    """Return for each field the indexes of the columns named like it, and any unit in a name."""
    names = [re.sub(r"[\W_]", "", fold(cell)) for cell in header]
    unit: Unit | None = None
    times = f"{_COLUMN_NAMES['start']} {_COLUMN_NAMES['end']}".split()
    for index, name in enumerate(names):
        if match := _NAME_WITH_UNIT.fullmatch(name):  # as in `start_ms` or `Begin (seconds)`
            # The pattern reads `begin_s` as `beg`, `in` and `s`, so try the name with "in" too.
            bases = name.removesuffix(match[2] or match[3]), match[1]
            if base := next((each for each in bases if each in times), None):
                names[index], unit = base, "milliseconds" if match[2] else "seconds"
    found = {
        field: [names.index(name) for name in known.split() if name in names]
        for field, known in _COLUMN_NAMES.items()
    }
    for at, (name, cell) in enumerate(zip(names, header, strict=True)):
        last_word = re.split(r"[\W_]+", fold(cell).strip(' "'))[-1]
        is_like_text = len(cell.split()) < 3 and last_word in ("text", "transcript")
        if is_like_text and name not in _COLUMN_NAMES["text"].split():  # as in `Original text`
            found["text"].append(at)
    return found, unit


def _is_header(found: Mapping[str, list[int]]) -> bool:
    return bool(found["text"] and (found["start"] or found["speaker"]))


def _choose_columns(
    header: Sequence[str], rows: Sequence[Sequence[str]], *, is_strict: bool
) -> dict[str, int]:
    """Return the index of each field's column, judging by the header and a sample of rows.

    Raise if the speech seems to be in a column with an unknown name. With `is_strict`, do the same
    for the speakers, so that they are not lost unnoticed.
    """
    found, _ = _candidates(header)
    cells = [
        [cell for row in rows if at < len(row) and (cell := row[at].strip())]
        for at in range(len(header))
    ]

    def share(at: int, pattern: str) -> float:
        """Return the share of a column's filled cells that contain the pattern."""
        return sum(bool(re.search(pattern, cell)) for cell in cells[at]) / (len(cells[at]) or 1)

    def can_be_a_time(at: int, field: str) -> bool:
        """A `From` or an end column, such as `To`, may list people. Its cells must be numeric."""
        is_ambiguous = at in found["speaker"] or field == "end"
        return not is_ambiguous or share(at, r"\d\S?\d|^\d") > 0.5

    wordy = [at for at in range(len(header)) if share(at, r"[^\W\d]") > 0.5]
    # `Line` may be a number or what was said.
    columns = {"text": next((at for at in found["text"] if at in wordy), found["text"][0])}
    for field in ("start", "end", "date", "speaker"):
        for at in found[field]:
            if at not in columns.values() and (field == "speaker" or can_be_a_time(at, field)):
                columns[field] = at
                break
    unplaced = [at for at in wordy if at not in columns.values()]
    if columns["text"] not in wordy:
        # Speech has spaces between words, or is in a script that is not ASCII.
        like_speech = [at for at in unplaced if share(at, r"\w \w|[^ -~]{3}")]
        if like_speech:
            raise InvalidInputError(
                f"the column {quoted(header[columns['text']])} has no words, and the column "
                f"{quoted(header[like_speech[-1]])} could not be placed; "
                "head the speech with 'text'"
            )
    if is_strict and "speaker" not in columns:
        for at in unplaced:
            values = set(cells[at])
            if at < columns["text"] and len(values) > 1 and all(map(_is_like_a_name, values)):
                advice = import_advice(f"{option('format', 'csv')} imports the table without it")
                raise InvalidInputError(
                    f"the column {quoted(header[at])} could not be placed. If it has the speakers, "
                    f"head it with 'speaker'; {advice}"
                )
    return columns


def _is_like_a_name(cell: str) -> bool:
    """Whether a cell could be a person's name, and is no id, time or file name."""
    return len(cell) < 40 and looks_like_name(cell) and not re.search(r"\d\d\d|[:./]\w", cell)


# The time columns, whose header seldom says what they count.

_Span = tuple[float | None, float | None]  # a row's start and end, in seconds

_NUMBER = lazy_pattern(
    r"\+?([\d.,][\d.,' ]{0,24}(?:[eE][-+]?\d\d?)?)\s*(ms|s|sec|secs|seconds)?", re.ASCII
)
# A number with thousands separators, such as `1,234.5` or `1 234,5`.
_GROUPED = lazy_pattern(r"\d{1,3}(?:([.,' ])\d{3})(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_MISSING = {"", "-", "na", "n/a", "nan", "null", "none"}
_SECONDS_IN = {"seconds": 1, "milliseconds": 0.001, "days": DAY}
_ROWS_TO_PACE_BY = 1_000  # the sample by which the unit is chosen
_LONGEST_NUMBER = 25  # characters. Longer digits are left to `_NUMBER`, which has a limit
_HUMAN_PACE = (0.4, 90)  # letters a second
_DAY_OF_WEEK = lazy_pattern(f"^{WEEKDAY}", re.IGNORECASE)
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")  # a spreadsheet's dates count from it
_EARLIEST_DATE = 20_000 * DAY  # in 1954. A smaller count of days is an offset, not a date


def _timed_transcript(rows: Sequence[_Row], unit: Unit | None, source: Source) -> Transcript:
    """Make the transcript, giving each row its offsets or its date.

    A row with a broken time keeps its words, and is reported.
    """
    rows = _with_plain_times(rows, source)
    starts = [row.start for row in rows if row.start]
    dates = [row.date for row in rows if row.date]
    # A column holds dates if most of its filled cells do.
    if 2 * sum(map(_is_date, starts)) > len(starts):
        rows = [row._replace(date=row.start, start="") for row in rows]
    elif dates and 2 * sum(map(_is_date, dates)) <= len(dates):
        rows = [row._replace(date="") for row in rows]
    is_dated = any(row.date for row in rows)
    if is_dated and _are_clocks(rows):
        rows = [_with_time_in_date(row) for row in rows]
    end_dates = [row.end if _is_date(row.end) else "" for row in rows]
    offsets = [
        row._replace(end="") if date else row for row, date in zip(rows, end_dates, strict=True)
    ]
    spans, chosen = _spans_and_unit(offsets, unit, source.guessed)
    said = []
    for row, end_date, (start, end) in zip(rows, end_dates, spans, strict=True):
        date = row.date if _is_date(row.date) else ""
        bad_start = row.start if start is None else ""
        bad_date = "" if date else row.date
        if bad := bad_start or bad_date:
            source.broken_times.append(
                f"line {row.line}: {quoted(bad)} is not a time like the others; expected a "
                "number, H:MM:SS or a date"
            )
        if chosen == "days" and start and start > _EARLIEST_DATE:
            date, end_date = (_spreadsheet_date(each) for each in (start, end))
            start = end = None
        speaker = _tidy_speaker(row.speaker)
        said.append(Utterance(row.text, start, end, speaker, date=date, end_date=end_date))
    return Transcript(said, has_times_of_day=not is_dated and are_times_of_day(starts))


def _is_date(value: str) -> bool:
    return bool(value) and not value.replace(".", "", 1).isdigit() and bool(DATE.fullmatch(value))


def _is_plain_number(value: str) -> bool:
    return len(value) < _LONGEST_NUMBER and value.replace(".", "", 1).isdigit() and value.isascii()


def _are_clocks(rows: Sequence[_Row]) -> bool:
    """Whether the rows of a table with dates are timed by the clock, and not by offsets.

    Date cells that include a time of day are clocks, unless they are all equal and so give only
    the recording's start. Beside bare dates, the first start cell must look like a time of day,
    such as `09:30`. A first offset would be near zero, such as `00:05`.
    """
    first = next((row for row in rows if row.start), rows[0])
    if has_clock(first.date):
        return len({row.date for row in rows}) > 1
    return bool(re.match(r"(?!0?0:\d\d$)\d\d?:\d\d(?![.,])", first.start))


def _with_time_in_date(row: _Row) -> _Row:
    """Move a row's times of day into its dates: `2025-03-04` and `09:30` to `2025-03-04 09:30`."""
    if has_clock(row.date) or not row.start:
        return row._replace(start="", end="")
    return row._replace(
        date=f"{row.date} {row.start}", start="", end=row.end and f"{row.date} {row.end}"
    )


def _spreadsheet_date(seconds: float | None) -> str:
    """Write out a date given in seconds from the spreadsheet epoch. It is empty if out of range."""
    is_date = seconds is not None and seconds < LONGEST_SECONDS
    return str(_SPREADSHEET_EPOCH + timedelta(seconds=round(seconds or 0, 3))) if is_date else ""


def _with_plain_times(rows: Sequence[_Row], source: Source) -> list[_Row]:
    """Tidy the time cells, and turn the frames of `HH:MM:SS:FF` into fractions of a second.

    A last row with words in place of its time, such as `Total`, is a footer and is left out.
    """
    rows = [
        _Row(line, text, _tidy(start), _tidy(end), speaker, date and _tidy_date(date))
        for line, text, start, end, speaker, date in rows
    ]
    if len(rows) > 1 and rows[-1].start and not any(map(str.isdigit, rows[-1].start)):
        stray = rows.pop()
        source.skipped.append(f"line {stray.line}, which has no time: {quoted(stray.text)}")
    plain, rate = with_frames_as_fractions(value for r in rows for value in (r.start, r.end))
    if not plain:
        return rows
    source.guessed.append(f"that its timecodes have {rate} frames a second")
    return [
        r._replace(start=plain.get(r.start, r.start), end=plain.get(r.end, r.end)) for r in rows
    ]


def _spans_and_unit(
    rows: Sequence[_Row], unit: Unit | None, guessed: list[str]
) -> tuple[list[_Span], str]:
    """Return each row's times in seconds, and the unit of the table's bare numbers.

    That is `unit` if the caller or the header stated one. Else it is guessed, and noted in
    `guessed`.
    """
    values = (value for row in rows for value in (row.start, row.end))
    bare = [each for each in values if _NUMBER.fullmatch(each) and not each[-1].isalpha()]
    if not bare:
        return _spans(rows, "seconds"), "seconds"
    # A Unix time has 10 digits in seconds, and 13 in milliseconds.
    since_1970 = {10: "seconds", 13: "milliseconds"}.get(len(bare[0].partition(".")[0]))
    has_fractions = not all(map(str.isdigit, bare))
    chosen = unit or since_1970 or _likeliest_unit(rows, has_fractions=has_fractions)
    if unit is None:
        guessed.append(f"that its times are {chosen}")
    return _spans(rows, chosen), chosen


def _tidy_speaker(value: str) -> str:
    """Turn `1.0` into `1`. pandas saves whole numbers so if their column has an empty cell."""
    number = value.removesuffix(".0")
    return number if number.isdigit() else value


def _tidy_date(value: str) -> str:
    """Tidy a date cell. A spreadsheet may have saved it as a count of days, such as 45720."""
    if re.fullmatch(r"[3-6]\d{4}(?:[.,]\d+)?", value):
        return _spreadsheet_date(float(value.replace(",", ".")) * DAY).removesuffix(" 00:00:00")
    return _tidy(value)


def _tidy(value: str) -> str:
    """Strip a cell of brackets and a leading weekday. One like `N/A` becomes empty."""
    if value.isascii() and value[:1].isdigit() and value[-1].isdigit():
        return value
    value = unicodedata.normalize("NFKC", value).strip(" []()")
    return "" if value.lower() in _MISSING else _DAY_OF_WEEK.sub("", value)


def _likeliest_unit(rows: Sequence[_Row], *, has_fractions: bool) -> str:
    """Choose the unit under which most rows are spoken at a human pace.

    Seconds and milliseconds differ a thousandfold, so at most one of them fits a row. If no unit
    wins, numbers with fractions are taken as seconds, and for whole numbers the caller has to say.
    """
    first = next((at for at, row in enumerate(rows) if row.start), 0)
    sample = rows[first : first + _ROWS_TO_PACE_BY]
    # A spreadsheet may have saved its times as parts of a day.
    units = [unit for unit in _SECONDS_IN if has_fractions or unit != "days"]
    spans_by_unit = {unit: _spans(sample, unit) for unit in units}
    shares = [(_human_share(sample, spans), unit) for unit, spans in spans_by_unit.items()]
    (best, unit), (other, _), *_ = sorted(shares, reverse=True)
    if best >= 0.5 and best > other:
        return unit
    if has_fractions or spans_by_unit["seconds"] == spans_by_unit["milliseconds"]:
        return "seconds"
    formats = option("format", "csv-seconds"), option("format", "csv-milliseconds")
    advice = import_advice(f"say which with {' or '.join(formats)}")
    raise InvalidInputError(
        f"line {rows[0].line}: the times could be seconds or milliseconds; {advice}"
    )


def _human_share(rows: Sequence[_Row], spans: list[_Span]) -> float:
    """Return the share of rows spoken at a human pace. A row with no end lasts until the next."""
    slowest, fastest = _HUMAN_PACE
    verdicts = []
    for row, ((start, end), (following, _)) in zip(
        rows, pairwise([*spans, (None, None)]), strict=True
    ):
        end = following if end is None else end
        if start is not None and end is not None and end != start:
            verdicts.append(slowest <= len(row.text) / (end - start) <= fastest)
    return sum(verdicts) / len(verdicts) if verdicts else 0


def _spans(rows: Sequence[_Row], unit: str) -> list[_Span]:
    scale, grouped = _SECONDS_IN[unit], unit == "milliseconds"
    return [(_seconds(r.start, scale, grouped), _seconds(r.end, scale, grouped)) for r in rows]


def _seconds(value: str, scale: float, grouped: bool) -> float | None:
    """Read a time cell. A bare number counts `scale` seconds, and one like `250ms` has its unit.

    With `grouped`, the single separator of `2,000` marks thousands. Otherwise it is a decimal mark.
    """
    if _is_plain_number(value) and not (grouped and "." in value):
        return float(value) * scale
    match = _NUMBER.fullmatch(value)
    if match is None:
        return written_seconds(value)
    digits = match[1].strip()
    if suffix := match[2]:
        scale = 0.001 if suffix == "ms" else 1
    # A separator also marks thousands if another follows it, or if it is a space or an apostrophe.
    groups = _GROUPED.fullmatch(digits)
    if groups and (grouped or len(re.findall(r"\D", digits)) > 1 or groups[1] in "' "):
        digits = digits.replace(groups[1], "")
    try:
        return float(digits.replace(",", ".")) * scale
    except ValueError:
        return None
