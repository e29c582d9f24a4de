"""CSV and TSV, known by a header that names a text column and a time or a speaker."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec, module_from_spec
from typing import Any, NamedTuple

from hemory._importers.files.source import MOST_BYTES, Source
from hemory._importers.formats.table.times import Cell, Unit, read_times, with_plain_times
from hemory._importers.speech.clock import are_times_of_day
from hemory._importers.transcript import Transcript, Utterance
from hemory._values.errors import InvalidInputError
from hemory._values.text import fold, quoted

# For each column its names, the better first, with all but letters and digits taken out.
_NAMES = {
    "text": "text transcript utterance transcription speech sentence dialogue content caption "
    "subtitle message words line segment 文本 内容 文字",
    "start": "start starttime begin begintime in from timestamp timecode time offset startedat "
    "datetime 开始 开始时间 时间",
    "end": "end endtime stop out to finish endedat 结束 结束时间",
    "speaker": "speaker speakername participant name who person speakerlabel speakerid talker "
    "username 说话人 发言人 姓名",
}
_UNIT = re.compile(r"(.+?)(?:in)?(?:(ms|msec|millis|milliseconds?)|(s|secs?|seconds?))")
_TITLE_ROWS = 30
_LONGEST_NAME = 40


class _Header(NamedTuple):
    row: int
    delimiter: str
    width: int
    columns: dict[str, int]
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
            source.skipped.append(f"line {number}, above the header: {quoted(line)}")
    rows = [row for row in _rows(source, header) if row[1]["text"]]
    cells = [Cell(number, row["start"], row["end"], row["text"]) for number, row in rows]
    cells = with_plain_times(cells, source)
    origin, times = read_times(cells, unit or header.unit, source.guessed)
    said = [
        Utterance(row["text"], *span, row["speaker"])
        for (_, row), span in zip(rows, times, strict=False)
    ]
    yield Transcript(
        said,
        started_at=origin,
        has_times_of_day=are_times_of_day([cell.start for cell in cells if cell.start]),
    )


def _find_header(lines: list[str]) -> _Header | None:
    for index, line in enumerate(lines[:_TITLE_ROWS]):
        for delimiter in "\t,;|":
            names = [re.sub(r"[\W_]", "", fold(cell)) for cell in line[:2000].split(delimiter)]
            columns, unit = _columns(names)
            is_prose = max(map(len, names)) > _LONGEST_NAME
            if not is_prose and "text" in columns and columns.keys() & {"start", "speaker"}:
                return _Header(index, delimiter, len(names), columns, unit)
    return None


def _columns(names: list[str]) -> tuple[dict[str, int], Unit | None]:
    unit: Unit | None = None
    times = f"{_NAMES['start']} {_NAMES['end']}".split()
    for index, name in enumerate(names):
        if (match := _UNIT.fullmatch(name)) and (base := _time_name(name, match, times)):
            names[index], unit = base, "milliseconds" if match[2] else "seconds"
    found = {
        column: next((names.index(name) for name in known.split() if name in names), None)
        for column, known in _NAMES.items()
    }
    return {column: index for column, index in found.items() if index is not None}, unit


def _time_name(name: str, match: re.Match[str], times: list[str]) -> str | None:
    """The column in `start_ms` or `Begin (seconds)`."""
    unit = match[2] or match[3]
    return next((each for each in (name.removesuffix(unit), match[1]) if each in times), None)


def _rows(source: Source, header: _Header) -> Iterator[tuple[int, dict[str, str]]]:
    heading = source.lines[header.row].strip()
    for number, cells in _records(source.lines[header.row + 1 :], header):
        if source.lines[number - 1].strip() == heading or not any(map(str.strip, cells)):
            continue
        if any(map(str.strip, cells[header.width :])):
            if header.columns["text"] != header.width - 1:
                raise InvalidInputError(f"line {number} has more cells than the header")
            # Text with a bare delimiter in it.
            spaced = f"{header.delimiter} "
            glue = spaced if spaced in source.lines[number - 1] else header.delimiter
            cells[header.width - 1 :] = [glue.join(cells[header.width - 1 :])]
        if len(cells) <= header.columns["text"]:
            source.warnings.append(f"line {number} has no text cell: {quoted(' '.join(cells))}")
        row = {name: cells[i].strip() for name, i in header.columns.items() if i < len(cells)}
        yield number, dict.fromkeys(_NAMES, "") | row


def _records(lines: list[str], header: _Header) -> list[tuple[int, list[str]]]:
    """Each record with the number of its first line."""
    first = header.row + 2
    split = [line.split(header.delimiter) for line in lines]
    if header.delimiter == "\t" and all(len(row) == header.width for row in split if any(row)):
        # Whisper quotes nothing, so a quotation that runs on for some rows is only speech.
        return [(number, list(map(_unquoted, row))) for number, row in enumerate(split, first)]
    try:
        return _parsed(lines, header, first)
    except InvalidInputError:
        if not any('\\"' in line for line in lines):
            raise
    return _parsed(lines, header, first, escapechar="\\")  # as older whisper.cpp writes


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
) -> list[tuple[int, list[str]]]:
    # Spaces after a closing quote would be an error to `csv`, and mean nothing.
    padding = re.compile(rf'" +(?={re.escape(header.delimiter)} *"|$)')
    csv = _own_csv()
    reader = csv.reader(
        (padding.sub('"', line.replace("\0", "")) + "\n" for line in lines),
        delimiter=header.delimiter,
        skipinitialspace=True,
        strict=True,
        **dialect,
    )
    records, number = [], first
    try:
        for cells in reader:
            records.append((number, cells))
            number = first + reader.line_num
    except csv.Error as error:
        raise InvalidInputError(f"line {number}: the quotes are broken: {error}") from None
    return records


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    inner = cell[1:-1]
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in inner.replace('""', "")
    return inner.replace('""', '"') if is_quoted else cell
