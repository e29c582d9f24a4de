"""CSV and TSV, known by a header that names a text column and a time or a speaker."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec, module_from_spec
from typing import Any, NamedTuple

from hemory._importers.files.source import MOST_BYTES, Source
from hemory._importers.formats.table.columns import Unit, candidates_in, is_header, placed
from hemory._importers.formats.table.times import Row, timed
from hemory._importers.transcript import Transcript
from hemory._values.errors import InvalidInputError
from hemory._values.text import quoted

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
