"""`Line`, `Recording` and `Voiceprint`: the values that a program loads and gets back.

Each checks and normalises its fields when it is built, and is frozen afterwards. So the rest of
hemory can store one without checking it again.

A *label*, such as `speaker_1`, stands for a speaker within one recording. A *voice* groups the
labels of one speaker across recordings, and can be given a person's name.
"""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from itertools import islice
from typing import Any, Self, SupportsFloat, TypeVar

from attrs import evolve, field, frozen

from hemory._core.arguments import (
    read_id,
    read_key,
    read_label,
    read_media,
    read_name,
    read_tags,
    read_title,
)
from hemory._core.errors import (
    FIRST_YEAR,
    LAST_YEAR,
    LINE_LENGTH,
    TITLE_LENGTH,
    VECTOR_LENGTH,
    InvalidInputError,
    within_length,
)
from hemory._core.localizer import (
    LONGEST_SECONDS,
    SPOKEN_MS,
    from_ms,
    iso_utc,
    read_instant,
    read_zone_name,
    to_ms,
)
from hemory._core.results import Value
from hemory._core.text import clean, fold, quoted

T = TypeVar("T")

# For each known embedding model, the lowest cosine at which two embeddings count as one voice.
# docs/voices.md says where each figure comes from. Only the first is measured.
THRESHOLDS = {"resemblyzer": 0.88, "pyannote": 0.60}


@frozen(init=False)
class Voiceprint(Value):
    """An embedding of one label's speech, by which its voice is recognised in other recordings.

    Args:
        vector: The embedding, of up to 8,192 numbers and of any scale.
        model: The name of the model that made it. Only embeddings of one model are compared.
        threshold: The lowest cosine similarity at which two embeddings count as the same voice. It
            may be left out for the models `resemblyzer` and `pyannote`.

    Raises:
        InvalidInputError: The vector is not a list of numbers, or the threshold is missing or not
            between 0 and 1.
    """

    vector: tuple[float, ...] = field(repr=lambda vector: f"<{len(vector)} numbers>")
    model: str
    threshold: float | None

    def __init__(
        self, vector: Iterable[SupportsFloat], model: str, threshold: float | None = None
    ) -> None:
        model = read_key(model, "a voiceprint's model")
        if threshold is None and model not in THRESHOLDS:
            raise InvalidInputError(
                f"no threshold is known for the voiceprint model {quoted(model)}; pass "
                f"threshold=, or use one of: {', '.join(THRESHOLDS)}"
            )
        if threshold is not None and (
            isinstance(threshold, bool)
            or not isinstance(threshold, int | float)
            or not 0 < threshold <= 1
        ):
            raise InvalidInputError(
                f"threshold must be a cosine above 0 and at most 1; got {quoted(threshold)}"
            )
        self.__attrs_init__(_read_vector(vector), model, threshold and float(threshold))


def _read_vector(vector: Any) -> tuple[float, ...]:
    """Read any iterable of numbers, such as a NumPy array. An endless one is refused too."""
    try:
        if isinstance(vector, str | bytes | Mapping):
            raise TypeError
        numbers = tuple(map(float, islice(vector, VECTOR_LENGTH + 1)))
    except (TypeError, ValueError, OverflowError):
        raise InvalidInputError(
            f"a voiceprint's vector must be a list of numbers; got {quoted(vector)}"
        ) from None
    if len(numbers) > VECTOR_LENGTH:
        raise InvalidInputError(f"a voiceprint's vector is past the limit of {VECTOR_LENGTH:,}")
    return numbers


def has_direction(voiceprint: Voiceprint) -> bool:
    """Tell whether a vector can be compared by its cosine.

    Diarizers write empty, all-zero or NaN vectors for a speaker who says too little.
    """
    return 0 < math.hypot(*voiceprint.vector) < math.inf


def threshold_of(voiceprint: Voiceprint) -> float:
    return voiceprint.threshold or THRESHOLDS[voiceprint.model]


# A value in `Recording.voiceprints`: a voice's key, an embedding, or None for "has no voice".
GivenVoiceprint = str | Voiceprint | None


def read_voiceprint(value: object) -> GivenVoiceprint:
    """Read one value of `Recording.voiceprints`. An embedding may be in its JSON form."""
    if value is None or isinstance(value, Voiceprint):
        return value
    if isinstance(value, Mapping):
        fields: Any = value
        return Voiceprint(fields.get("vector"), fields.get("model"), fields.get("threshold"))
    return read_key(value, "a voiceprint that is not None or a Voiceprint")


def _voiceprint_as_json(voiceprint: GivenVoiceprint) -> object:
    if not isinstance(voiceprint, Voiceprint):
        return voiceprint
    threshold = {} if voiceprint.threshold is None else {"threshold": voiceprint.threshold}
    return {"model": voiceprint.model, "vector": list(voiceprint.vector), **threshold}


_REQUIRED: Any = None  # a default for `text`, which follows optional arguments but is required
_NOT_NUMBERS = (bool, str, bytes)  # `float` would accept these, and we do not
_YEARS = f"the years {FIRST_YEAR} to {LAST_YEAR}"


@frozen(init=False)
class Line(Value):
    """One thing that was said.

    Args:
        start: When it began, in seconds from the start of its recording. It is kept to the
            millisecond.
        end: When it ended. If that is missing or before `start`, it is `start`.
        speaker: A label such as `speaker_1`, which holds in this recording only, or None.
        text: The words, which must be given. Runs of white space become one space, and control
            characters are dropped. A line that is left empty is not stored.

    Raises:
        InvalidInputError: A time is negative or not a finite number, the text is missing, or it has
            more than 20,000 code points.
    """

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
        # Loading makes millions of these, so the usual case calls as few functions as it can.
        is_usual = type(start) is type(end) is float and 0 <= start <= end <= LONGEST_SECONDS
        if not is_usual or end is None:
            start = _read_seconds(start, "start")
            end = start if end is None else max(start, _read_seconds(end, "end"))
        if not isinstance(text, str):
            raise InvalidInputError(f"a line's text must be a string; got {quoted(text)}")
        if speaker is not None and not isinstance(speaker, str):
            raise InvalidInputError(
                f"a line's speaker must be a string or None; got {quoted(speaker)}"
            )
        text = clean(text)
        if len(text) > LINE_LENGTH:
            within_length(text, LINE_LENGTH, "a line")
        _set_start(self, round(start * 1000) / 1000)
        _set_end(self, round(end * 1000) / 1000)
        _set_speaker(self, speaker)
        _set_text(self, text)


# `Line` is frozen, so its `__init__` cannot assign. These setters of its `__slots__` can, and cost
# about a third less than `object.__setattr__` does.
_set_start, _set_end, _set_speaker, _set_text = (
    vars(Line)[name].__set__ for name in ("start", "end", "speaker", "text")
)


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def _read_seconds(value: Any, what: str) -> float:
    seconds = value if type(value) is float else _as_float(value)
    if not 0 <= seconds <= LONGEST_SECONDS:
        raise InvalidInputError(
            f"a line's {what} must be a finite number of seconds, not negative, that keeps it "
            f"within {_YEARS}; got {quoted(value)}"
        )
    return seconds


def _as_float(value: Any) -> float:
    """Convert any kind of number. Anything else gives NaN, which fails every check of range."""
    try:
        return math.nan if isinstance(value, _NOT_NUMBERS) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


@frozen(init=False)
class Recording:
    """A transcript, with its start time and what is known about its speakers.

    Args:
        id: Up to 200 code points, with no white space, control character or `|`.
        started_at: An aware datetime, or ISO 8601 text with an offset. It is held in UTC.
        timezone: The IANA zone in which it was made. Without one, times are shown in the user's.
        lines: What was said, in any order.
        voiceprints: Links labels to voices across recordings. A string is a key that every
            recording of that voice shares. A `Voiceprint` is matched by its embedding. None means
            that the label has no voice, and so can never be named. A label that is left out shares
            a voice with other such labels that have the same name in `names`, in any recording.
            If it has no name, it gets a new voice.
        names: A person's name for each label. A name is not applied to a voice that someone has
            already named or dismissed (set aside without a name).
        title: What to call it in a list, in up to 1,000 code points.
        tags: Up to 50 words by which to select it, such as `work`. Their case does not matter.
        media: The path or the URL of its sound. Only `compute_voiceprints` opens a path.

    Raises:
        InvalidInputError: Any part is malformed or past a limit. The message says which.
    """

    id: str
    started_at: datetime
    timezone: str | None
    lines: tuple[Line, ...]
    voiceprints: Mapping[str, GivenVoiceprint]
    names: Mapping[str, str]
    title: str | None
    tags: tuple[str, ...]
    media: str | None

    def __init__(
        self,
        id: str,
        started_at: datetime | str,
        timezone: str | None = None,
        lines: Iterable[Line] = (),
        voiceprints: Mapping[str, GivenVoiceprint] | None = None,
        names: Mapping[str, str] | None = None,
        title: str | None = None,
        tags: Iterable[str] = (),
        media: str | os.PathLike[str] | None = None,
    ) -> None:
        id = read_id(id)
        started_ms = to_ms(read_instant(started_at, "started_at"))
        checked = read_lines(lines)
        for speaker in dict.fromkeys([line.speaker for line in checked]):
            if speaker is not None:
                read_label(speaker)
        last_ms = started_ms + milliseconds(max([line.start for line in checked], default=0))
        if started_ms not in SPOKEN_MS or last_ms not in SPOKEN_MS:
            raise InvalidInputError(f"recording {quoted(id)} reaches outside {_YEARS}")
        self.__attrs_init__(
            id,
            from_ms(started_ms),
            read_zone_name(timezone),
            checked,
            read_by_label(voiceprints, "voiceprints", read_voiceprint),
            read_by_label(names, "names", read_name),
            read_title(title),
            read_tags(tags),
            read_media(media),
        )

    @classmethod
    def from_names(
        cls,
        id: str,
        started_at: datetime | str,
        timezone: str | None = None,
        lines: Iterable[Line] = (),
        title: str | None = None,
        tags: Iterable[str] = (),
        media: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Build a recording from lines whose speakers are people's names instead of labels.

        Args:
            id: As for `Recording`.
            started_at: As for `Recording`.
            timezone: As for `Recording`.
            lines: Lines whose `speaker` is a name such as `Project Manager`, or None.
            title: As for `Recording`.
            tags: As for `Recording`.
            media: As for `Recording`.

        Returns:
            A recording with the labels `speaker_1`, `speaker_2` and so on, and `names` for them.

        Raises:
            InvalidInputError: Any part is malformed or past a limit.
        """
        labels: dict[str, str] = {}
        names: dict[str, str] = {}
        labelled = []
        for line in read_lines(lines):
            label = None
            if line.speaker is not None:
                name = read_name(line.speaker)
                label = labels.setdefault(fold(name), f"speaker_{len(labels) + 1}")
                names.setdefault(label, name)
            labelled.append(evolve(line, speaker=label))
        return cls(
            id, started_at, timezone, labelled, names=names, title=title, tags=tags, media=media
        )

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        """Read one recording of the native JSON Lines format.

        Args:
            fields: A decoded row, whose keys are the arguments of `Recording`. It needs `id`,
                `started_at` and `lines`. Unknown keys are ignored.

        Returns:
            The recording.

        Raises:
            InvalidInputError: A key is missing, or any part is malformed or past a limit.
        """
        if not isinstance(fields, Mapping):
            raise InvalidInputError(f"a recording must be a JSON object; got {quoted(fields)}")
        for required in ("id", "started_at", "lines"):
            if required not in fields:
                raise InvalidInputError(f"a recording needs the key {required!r}")
        # An odd title is no reason to refuse a recording.
        title = fields.get("title")
        title = title[:TITLE_LENGTH] if isinstance(title, str) else None
        return cls(
            fields["id"],
            fields["started_at"],
            fields.get("timezone"),
            fields["lines"],
            fields.get("voiceprints"),
            fields.get("names"),
            title,
            fields.get("tags") or (),
            fields.get("media"),
        )

    def to_dict(self) -> dict[str, Any]:
        """Write the recording in the form that `from_dict` reads.

        Returns:
            A dict that is ready for `json.dumps`.
        """
        return {
            "id": self.id,
            "started_at": iso_utc(to_ms(self.started_at)),
            "timezone": self.timezone,
            **({"title": self.title} if self.title else {}),
            **({"tags": list(self.tags)} if self.tags else {}),
            **({"media": self.media} if self.media else {}),
            "voiceprints": {
                label: _voiceprint_as_json(given) for label, given in self.voiceprints.items()
            },
            "names": dict(self.names),
            "lines": [
                {"start": line.start, "end": line.end, "speaker": line.speaker, "text": line.text}
                for line in self.lines
            ],
        }


def read_lines(lines: object) -> tuple[Line, ...]:
    """Read `Line` values or their JSON objects. An error gives the index of the line at fault."""
    if not isinstance(lines, Iterable) or isinstance(lines, str | bytes | Mapping):
        raise InvalidInputError(f"lines must be a list of Line values; got {quoted(lines)}")
    checked: list[Line] = []
    for line in lines:
        try:
            if isinstance(line, dict):
                get: Any = line.get
                line = Line(get("start"), get("end"), get("speaker"), get("text"))
            elif not isinstance(line, Line):
                raise InvalidInputError(
                    f"a line must be a Line or a JSON object; got {quoted(line)}"
                )
        except InvalidInputError as error:
            raise InvalidInputError(f"lines[{len(checked)}]: {error}") from None
        checked.append(line)
    return tuple(checked)


def read_by_label(entries: object, what: str, read: Callable[[object], T]) -> dict[str, T]:
    """Read each value of a mapping by label with `read`. An error names the label at fault."""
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
