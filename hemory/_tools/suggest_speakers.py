"""`suggest_speakers`: pairs that seem to be the same speaker, for the user to confirm.

A *voice* is a set of speaker labels across recordings. It is *unidentified* until `label_speaker`
assigns it to a *person*, who has a name.

The evidence is of three kinds: voices whose embeddings are similar, people whose names are alike,
and a voice that introduces itself. Each comes with a *confidence* on one scale (the stored field is
`sureness`), by which the pairs are sorted. What settles a pair depends on its two sides:

- two people: `merge` them;
- a person, or a new name, and an unidentified voice: `label` the voice as that person;
- two unidentified voices: ask for a `name`, and label both.

A large vault has very many weakly similar pairs. So they are read in bands of falling confidence,
and reading stops as soon as a page is full.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from attrs import frozen

from hemory._core import arguments
from hemory._core.arguments import speaker_id_of
from hemory._core.text import cut, fold
from hemory._speakers.embeddings import likenesses_by_band
from hemory._speakers.introductions import Introduction, introductions_by
from hemory._speakers.lookup import alike_names, people_by_name, person_meant, who_talk_together
from hemory._storage.lines import Selection
from hemory._storage.protocols import VaultReader
from hemory._storage.queries import by_number
from hemory._storage.records import LikenessRecord, PersonRecord, RecordingRecord, VoiceRecord
from hemory._tools import formatters
from hemory._tools.cursors import Cursor, same_query
from hemory._tools.declaration import (
    AFTER,
    MORE,
    Answer,
    Argument,
    Declaration,
    PageSize,
    Record,
    page_answer,
    public_tool,
)
from hemory._transcripts.redacting import RedactedVault
from hemory._vault import Vault

_PAGE_SIZE = PageSize("Suggestions", default=10, most=50)
_PAGE_CHARS = 6_000  # code points of a page's rows
_SAMPLE_LENGTH = 80  # code points of the line that is quoted to describe a voice
# An introduction's confidence: above that of similar names, and below a cosine at the threshold.
_INTRODUCED = 950
_NEW_PERSON = 0  # the side of a name that nobody has yet
# Placeholders in the two calls of a `name` suggestion, for the model to fill in.
NAME_TO_ASK, ID_TO_COME = "<name>", "<its id>"


@frozen
class _Cursor(Cursor):
    TOOL, LETTER = "suggest_speakers", "g"

    person: int | None  # whom the `speaker` argument named
    # The `_Pair.key` of the last suggestion that was shown.
    minus_confidence: int
    first: int
    second: int


class _Pair(NamedTuple):
    """Two *sides* that may be one speaker.

    A side is a person's number, or minus the number of an unidentified voice. So if `second` is
    positive, both sides are people. `first` may also be `_NEW_PERSON`.
    """

    minus_confidence: int
    first: int  # the higher of the two
    second: int
    cosine: int | None  # in thousandths, or None if the evidence is not their sound
    introduction: Introduction | None = None

    @property
    def key(self) -> tuple[int, int, int]:
        """Sorts the surest pair first."""
        return self.minus_confidence, self.first, self.second

    @property
    def sides(self) -> tuple[int, int]:
        return self.first, self.second


_Call = tuple[str, Mapping[str, str | None]]  # a tool's name, and its arguments


class _Suggestion(NamedTuple):
    """The fields are those of `hemory.parse.Suggestion`."""

    kind: str
    evidence: str
    calls: list[_Call]

    def row(self) -> str:
        calls = [
            f"{tool} {json.dumps(given, ensure_ascii=False, separators=(',', ':'))}"
            for tool, given in self.calls
        ]
        return "\t".join([self.kind, self.evidence, *calls])


@public_tool
def suggest_speakers(
    vault: Vault, *, speaker: str | None = None, limit: int | None = None, after: str | None = None
) -> Answer:
    """Propose voices that sound like a person or like each other, and people who seem to be one.

    A voice that introduces itself, as in "I'm Laura", is proposed under that name. The surest come
    first. This changes nothing: each row has the call that would settle it.

    Args:
        vault: The vault to read.
        speaker: Only suggestions about this person: an id, a name or a display name.
        limit: The most suggestions on a page: 10 by default, and 50 at most.
        after: The cursor in the header of the page before. It remembers the `speaker` filter.

    Returns:
        A page of text, which `hemory.parse.suggest_speakers` reads, or one row,
        `# error: <code> — <reason>`. The codes are `invalid_arguments` and `speaker_not_found`.

    Raises:
        VaultError: The storage failed.
    """
    most = _PAGE_SIZE.read(limit)
    who = arguments.identifier(speaker, "speaker")
    cursor = _Cursor.read(after)
    with RedactedVault(vault).read() as reader:
        person = person_meant(reader, who).number if who else None
        if cursor:
            same_query("speaker", person, cursor.person, omitted=person is None)
            person = cursor.person
        people = {each.number: each for each in reader.all(PersonRecord)}
        voices = reader.all(VoiceRecord)
        by_words = [
            _Pair(-confidence, newer, older, None)
            for older, newer, confidence in alike_names(list(people.values()))
        ]
        by_words += _introduced(reader, voices)
        page = []
        last_shown = (cursor.minus_confidence, cursor.first, cursor.second) if cursor else ()
        for least, similarities in likenesses_by_band(reader):
            pairs = [
                pair
                for pair in _pairs(by_words, similarities, voices)
                if -pair.minus_confidence >= least
                and pair.key > last_shown
                and (person is None or person in pair.sides)
            ]
            if len(pairs) > most or least == 0:  # the last band goes down to 0
                page = _first_plausible(reader, sorted(pairs), voices, most + 1)
            if len(page) > most:
                break
        suggestions = list(_suggestions(reader, page[:most], people))
    rows = [each.row() for each in suggestions]
    fitting = sum(size <= _PAGE_CHARS for size in accumulate(map(len, rows)))
    rows = rows[: max(1, fitting)]
    cursor = _Cursor(person, *page[len(rows) - 1].key) if len(page) > len(rows) else None

    def record(paging: Record) -> Record:
        return {**paging, "suggestions": [each._asdict() for each in suggestions[: len(rows)]]}

    return page_answer(cursor, {"suggestions": len(rows)}, rows, record)


def _introduced(reader: VaultReader, voices: Sequence[VoiceRecord]) -> Iterator[_Pair]:
    """Pair each unidentified voice that says its name with the person who has just that name."""
    unidentified = [each.number for each in voices if not (each.person or each.dismissed)]
    introductions = introductions_by(reader, unidentified)
    known = people_by_name(reader, (each.name for each in introductions.values()))
    for voice, each in introductions.items():
        person = known.get(fold(each.name))
        yield _Pair(-_INTRODUCED, person.number if person else _NEW_PERSON, -voice, None, each)


def _pairs(
    by_words: Sequence[_Pair],
    similarities: Sequence[LikenessRecord],
    voices: Sequence[VoiceRecord],
) -> Iterator[_Pair]:
    """Give each pair of sides once, with its most confident evidence.

    `by_words` are the pairs found by names and introductions. A similarity is between two voices.
    A voice that is assigned to a person is replaced by that person in the pair.
    """
    # A voice without lines is kept only if it was named or dismissed, so every unidentified voice
    # has a line to quote.
    side_of = {each.number: each.person or -each.number for each in voices if not each.dismissed}
    best = {pair.sides: pair for pair in by_words}
    for each in similarities:
        one, other = side_of.get(each.older), side_of.get(each.newer)
        if one and other and one != other:
            key = (one, other) if one > other else (other, one)
            if key not in best or -each.sureness < best[key].minus_confidence:
                best[key] = _Pair(-each.sureness, *key, each.cosine)
    return iter(best.values())


def _first_plausible(
    reader: VaultReader, pairs: list[_Pair], voices: Sequence[VoiceRecord], count: int
) -> list[_Pair]:
    """Return the first `count` pairs, leaving out pairs of people who talk to each other.

    Such people are not one, however alike they seem. Finding that out is costly, so pairs are
    checked in growing batches, and only until there are enough.
    """
    owners = {voice.number: voice.person for voice in voices}
    plausible, size = list[_Pair](), 2 * count
    while pairs and len(plausible) < count:
        batch, pairs, size = pairs[:size], pairs[size:], size * 8
        of_people = [pair.sides for pair in batch if pair.second > 0]
        distinct = who_talk_together(reader, of_people, owners) if of_people else set()
        plausible += [pair for pair in batch if pair.sides not in distinct]
    return plausible[:count]


def _suggestions(
    reader: VaultReader, pairs: Sequence[_Pair], people: Mapping[int, PersonRecord]
) -> Iterator[_Suggestion]:
    """Word each pair's evidence, and give the calls that would settle it."""
    voices = sorted({side for pair in pairs for side in pair.sides if side < 0})
    samples = reader.longest_each([Selection(voices=frozenset([-side])) for side in voices])
    lines = {side: each[0] for side, each in zip(voices, samples, strict=True)}
    recordings = by_number(reader, RecordingRecord, (line.recording for line in lines.values()))

    def described(side: int) -> str:
        if side > 0:
            return formatters.mention(people[side])
        sample = cut(lines[side].text, 0, _SAMPLE_LENGTH)
        return f"the voice that said {formatters.verbatim(sample)}"

    def labelling(side: int, **who: str) -> _Call:
        line = lines[side]
        address = {"recording_id": recordings[line.recording].id, "speaker_label": line.label}
        return "label_speaker", {**address, **who}

    for _, first, second, cosine, introduction in pairs:
        if introduction:
            name, text = introduction.name, introduction.line.text
            who = {"speaker_id": speaker_id_of(first)} if first else {"new_speaker_name": name}
            said = cut(text, text.find(name) - _SAMPLE_LENGTH // 2, _SAMPLE_LENGTH)
            evidence = f"the voice that said {formatters.verbatim(said)} introduces itself as "
            evidence += described(first) if first else name
            yield _Suggestion("label", evidence, [labelling(second, **who)])
            continue
        if second > 0:
            kind, calls = "merge", [_merging(people[first], people[second])]
        elif first > 0:
            kind, calls = "label", [labelling(second, speaker_id=speaker_id_of(first))]
        else:
            kind = "name"
            calls = [
                labelling(first, new_speaker_name=NAME_TO_ASK),
                labelling(second, speaker_id=ID_TO_COME),
            ]
        relation = "has a name like" if cosine is None else f"sounds ({cosine / 1000:.2f}) like"
        yield _Suggestion(kind, f"{described(second)} {relation} {described(first)}", calls)


def _merging(one: PersonRecord, other: PersonRecord) -> _Call:
    """Give the call that merges two people into the one with the better name.

    A name without brackets is preferred, then one of several words, and then the older person.
    """

    def fitness(person: PersonRecord) -> tuple[bool, bool, int]:
        return "(" not in person.name, " " in person.name, -person.number

    source, target = (speaker_id_of(each.number) for each in sorted([one, other], key=fitness))
    given = {"action": "merge", "source_speaker_id": source, "target_speaker_id": target}
    return "manage_speaker", given


_DESCRIPTION = f"""\
Propose voices and people that seem one. Make a row's call only if the user \
agrees.
# suggestions=<N> | {MORE}
<label|merge|name>\\t<evidence>\\t<tool> <arguments>
For 'name', ask who it is, and fill in the name, then the new speaker_id. Never show a label."""

SUGGEST_SPEAKERS = Declaration(
    function=suggest_speakers,
    description=_DESCRIPTION,
    arguments=[
        Argument("speaker", "string", "An id or name.", metavar="WHO"),
        _PAGE_SIZE.argument,
        AFTER,
    ],
    command="suggest",
    command_help="list voices and people that seem to be one",
)
