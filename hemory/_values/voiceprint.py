"""A speaker embedding, and the thresholds of the models that are known."""

import math
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, SupportsFloat

from attrs import field, frozen

from hemory._values.errors import InvalidInputError
from hemory._values.limits import VECTOR_LENGTH
from hemory._values.names import read_key
from hemory._values.text import quoted

# docs/voices.md says where each figure comes from. Only the first is measured.
THRESHOLDS = {"resemblyzer": 0.88, "pyannote": 0.60}


@frozen(init=False)
class Voiceprint:
    """An embedding of one label's speech, by which its voice is recognised in other recordings.

    Args:
        vector: The embedding, of up to 8,192 numbers and of any scale.
        model: The name of the model that made it. Only embeddings of one model are compared.
        threshold: The cosine similarity from which two embeddings count as the same voice. It may
            be left out for the models `resemblyzer` and `pyannote`.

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
    """False for the empty, all-zero and NaN vectors that diarizers write for too little speech."""
    return 0 < math.hypot(*voiceprint.vector) < math.inf


def threshold_of(voiceprint: Voiceprint) -> float:
    return voiceprint.threshold or THRESHOLDS[voiceprint.model]


GivenVoiceprint = str | Voiceprint | None


def read_voiceprint(value: object) -> GivenVoiceprint:
    """One entry of `voiceprints`, as a value or in its JSON form."""
    if value is None or isinstance(value, Voiceprint):
        return value
    if isinstance(value, Mapping):
        fields: Any = value
        return Voiceprint(fields.get("vector"), fields.get("model"), fields.get("threshold"))
    return read_key(value, "a voiceprint that is not None or a Voiceprint")


def voiceprint_as_json(voiceprint: GivenVoiceprint) -> object:
    if not isinstance(voiceprint, Voiceprint):
        return voiceprint
    threshold = {} if voiceprint.threshold is None else {"threshold": voiceprint.threshold}
    return {"model": voiceprint.model, "vector": list(voiceprint.vector), **threshold}
