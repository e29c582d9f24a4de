"""`Line` and `Recording`: what a program loads and gets back. Both check themselves when built."""

import math
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, Self, TypeVar

from attrs import evolve, frozen

from hemory._values.errors import InvalidInputError
from hemory._values.instants import (
    LONGEST_SECONDS,
    SPOKEN_MS,
    from_ms,
    iso_utc,
    read_instant,
    to_ms,
)
from hemory._values.limits import FIRST_YEAR, LAST_YEAR, LINE_LENGTH, within_length
from hemory._values.names import read_id, read_label, read_name
from hemory._values.text import clean, fold, quoted
from hemory._values.voiceprint import GivenVoiceprint, read_voiceprint, voiceprint_as_json
from hemory._values.zones import read_zone_name

T = TypeVar("T")

_REQUIRED: Any = None  # lets `text` come last and still be asked for
_NOT_NUMBERS = (bool, str, bytes)  # though `float` takes them
_YEARS = f"the years {FIRST_YEAR} to {LAST_YEAR}"


@frozen(init=False)
class Line:
    """One thing said. `start` and `end` are seconds from the start of its recording."""

    start: float
    end: float
    speaker: str | None
    text: str

    def __init__(
        self,
        start: float,
        end: float | None = None,
        speaker: str | None = None,
        text: str = _REQUIRED,
    ) -> None:
        start = _read_seconds(start, "start")
        end = start if end is None else max(start, _read_seconds(end, "end"))
        if not isinstance(text, str):
            raise InvalidInputError(f"a line's text must be a string; got {quoted(text)}")
        if speaker is not None and not isinstance(speaker, str):
            raise InvalidInputError(
                f"a line's speaker must be a string or None; got {quoted(speaker)}"
            )
        self.__attrs_init__(start, end, speaker, within_length(clean(text), LINE_LENGTH, "a line"))


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def _read_seconds(value: Any, what: str) -> float:
    try:
        seconds = math.nan if isinstance(value, _NOT_NUMBERS) else float(value)
    except (TypeError, ValueError, OverflowError):
        seconds = math.nan
    if not 0 <= seconds <= LONGEST_SECONDS:
        raise InvalidInputError(
            f"a line's {what} must be a finite number of seconds, not negative, that keeps it "
            f"within {_YEARS}; got {quoted(value)}"
        )
    return milliseconds(seconds) / 1000


@frozen(init=False)
class Recording:
    """A transcript with its start time, and what is known of its speakers.

    `voiceprints` links labels to voices: by a key, by a `Voiceprint`, or to none with `None`.
    `names` says who a label is. docs/data-model.md has the rules.
    """

    id: str
    started_at: datetime
    timezone: str | None
    lines: tuple[Line, ...]
    voiceprints: Mapping[str, GivenVoiceprint]
    names: Mapping[str, str]

    def __init__(
        self,
        id: str,
        started_at: datetime | str,
        timezone: str | None = None,
        lines: Iterable[Line] = (),
        voiceprints: Mapping[str, GivenVoiceprint] | None = None,
        names: Mapping[str, str] | None = None,
    ) -> None:
        id = read_id(id)
        started_ms = to_ms(read_instant(started_at, "started_at"))
        checked = _read_lines(lines)
        for speaker in dict.fromkeys(line.speaker for line in checked):
            if speaker is not None:
                read_label(speaker)
        last_ms = started_ms + milliseconds(max((line.start for line in checked), default=0))
        if started_ms not in SPOKEN_MS or last_ms not in SPOKEN_MS:
            raise InvalidInputError(f"recording {quoted(id)} reaches outside {_YEARS}")
        self.__attrs_init__(
            id,
            from_ms(started_ms),
            read_zone_name(timezone),
            checked,
            _read_by_label(voiceprints, "voiceprints", read_voiceprint),
            _read_by_label(names, "names", read_name),
        )

    @classmethod
    def from_names(
        cls,
        id: str,
        started_at: datetime | str,
        timezone: str | None = None,
        lines: Iterable[Line] = (),
    ) -> Self:
        """Build a recording from lines whose speakers are people's names, not labels."""
        labels: dict[str, str] = {}
        names: dict[str, str] = {}
        labelled = []
        for line in _read_lines(lines):
            label = None
            if line.speaker is not None:
                name = read_name(line.speaker)
                label = labels.setdefault(fold(name), f"speaker_{len(labels) + 1}")
                names.setdefault(label, name)
            labelled.append(evolve(line, speaker=label))
        return cls(id, started_at, timezone, labelled, names=names)

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        """Read one recording of the native JSON Lines format. Unknown keys are ignored."""
        if not isinstance(fields, Mapping):
            raise InvalidInputError(f"a recording must be a JSON object; got {quoted(fields)}")
        for required in ("id", "started_at", "lines"):
            if required not in fields:
                raise InvalidInputError(f"a recording needs the key {required!r}")
        return cls(
            fields["id"],
            fields["started_at"],
            fields.get("timezone"),
            fields["lines"],
            fields.get("voiceprints"),
            fields.get("names"),
        )

    def to_dict(self) -> dict[str, Any]:
        """The form that `from_dict` reads, ready for `json.dumps`."""
        return {
            "id": self.id,
            "started_at": iso_utc(to_ms(self.started_at)),
            "timezone": self.timezone,
            "voiceprints": {
                label: voiceprint_as_json(given) for label, given in self.voiceprints.items()
            },
            "names": dict(self.names),
            "lines": [
                {"start": line.start, "end": line.end, "speaker": line.speaker, "text": line.text}
                for line in self.lines
            ],
        }


def _read_lines(lines: object) -> tuple[Line, ...]:
    if not isinstance(lines, Iterable) or isinstance(lines, str | bytes | Mapping):
        raise InvalidInputError(f"lines must be a list of Line values; got {quoted(lines)}")
    checked: list[Line] = []
    for line in lines:
        try:
            checked.append(line if isinstance(line, Line) else _line_from_dict(line))
        except InvalidInputError as error:
            raise InvalidInputError(f"lines[{len(checked)}]: {error}") from None
    return tuple(checked)


def _line_from_dict(fields: Any) -> Line:
    if not isinstance(fields, dict):
        raise InvalidInputError(f"a line must be a Line or a JSON object; got {quoted(fields)}")
    get: Any = fields.get
    return Line(get("start"), get("end"), get("speaker"), get("text"))


def _read_by_label(entries: object, what: str, read: Callable[[object], T]) -> dict[str, T]:
    if entries is None:
        return {}
    if not isinstance(entries, Mapping):
        raise InvalidInputError(f"{what} must be a mapping by label; got {quoted(entries)}")
    checked = {}
    for label, value in entries.items():
        try:
            checked[label] = read(value)
        except InvalidInputError as error:
            raise InvalidInputError(f"{what}[{quoted(label)}]: {error}") from None
    return checked
