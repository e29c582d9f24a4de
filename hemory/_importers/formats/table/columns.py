"""Which column of a table is which. The header proposes, and the cells have to bear it out."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal

from hemory._importers.speech.speakers import looks_like_name
from hemory._values.errors import InvalidInputError
from hemory._values.text import fold, quoted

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
                "head it with 'speaker'; format='csv' imports the table without it"
            )
    return columns


def _is_like_a_name(cell: str) -> bool:
    return len(cell) < 40 and looks_like_name(cell) and not re.search(r"\d\d\d|[:./]\w", cell)
