"""`suggest_speakers`: voices and people that seem to be one, as a few quick questions."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from attrs import astuple, frozen

from hemory._core import arguments
from hemory._core.arguments import speaker_id_of
from hemory._core.text import cut
from hemory._speakers.embeddings import likenesses_by_band
from hemory._speakers.lookup import alike_names, person_meant, who_talk_together
from hemory._storage.lines import Selection
from hemory._storage.protocols import VaultReader
from hemory._storage.queries import by_number
from hemory._storage.records import LikenessRecord, PersonRecord, RecordingRecord, VoiceRecord
from hemory._tools import formatters
from hemory._tools.cursors import Cursor, same_query
from hemory._tools.declaration import (
    ABOUT_LABELS,
    AFTER,
    MORE,
    Argument,
    Declaration,
    PageSize,
    refusals_as_text,
)
from hemory._transcripts.redacting import RedactedVault
from hemory._vault import Vault

_PAGE_SIZE = PageSize("Suggestions", default=10, most=50)
_PAGE_CHARS = 6_000
_SAMPLE_LENGTH = 80
NAME_TO_ASK, ID_TO_COME = "<name>", "<its id>"


@frozen
class _Cursor(Cursor):
    TOOL, LETTER = "suggest_speakers", "g"

    person: int | None
    # The rank of the last suggestion that was shown.
    minus_sureness: int
    first: int
    second: int


class _Pair(NamedTuple):
    """Each side is a person's number, or minus the number of an unidentified voice."""

    minus_sureness: int
    first: int  # the higher of the two
    second: int
    cosine: int | None  # in thousandths, or None if it is their names that are alike


@refusals_as_text
def suggest_speakers(
    vault: Vault, *, speaker: str | None = None, limit: int | None = None, after: str | None = None
) -> str:
    """Propose voices that sound like a person or like each other, and people who seem to be one.

    The surest come first. This changes nothing: each row has the call that would settle it.

    Args:
        vault: The vault to read.
        speaker: Only suggestions about this person: an id, a name or a display name.
        limit: The most suggestions on a page: 10 by default, and 50 at most.
        after: The cursor in the header of the page before. It carries the speaker.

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
        alike, page = list(alike_names(list(people.values()))), []
        last_shown = astuple(cursor)[1:] if cursor else ()
        for least, likenesses in likenesses_by_band(reader):
            pairs = [
                pair
                for pair in _pairs(alike, likenesses, voices)
                if -pair.minus_sureness >= least
                and pair[:3] > last_shown
                and person in (None, *pair[1:3])
            ]
            if len(pairs) > most or not least:
                page = _first_that_stand(reader, sorted(pairs), voices, most + 1)
            if len(page) > most:
                break
        rows = list(_rows(reader, page[:most], people))
    sizes = accumulate(map(len, rows))
    rows = rows[: max(1, sum(size <= _PAGE_CHARS for size in sizes))]
    cursor = _Cursor(person, *page[len(rows) - 1][:3]) if len(page) > len(rows) else None
    return "\n".join([formatters.header(cursor, suggestions=len(rows)), *rows])


def _pairs(
    alike: Sequence[tuple[int, int, int]],
    likenesses: Sequence[LikenessRecord],
    voices: Sequence[VoiceRecord],
) -> Iterator[_Pair]:
    """Give each pair once, with its best evidence."""
    # A voice without lines is kept only for its decision, so every unidentified one has lines.
    side_of = {each.number: each.person or -each.number for each in voices if not each.dismissed}
    best: dict[tuple[int, int], tuple[int, int | None]] = {
        (newer, older): (sureness, None) for older, newer, sureness in alike
    }
    for each in likenesses:
        one, other = side_of.get(each.older), side_of.get(each.newer)
        if one and other and one != other:
            key = (one, other) if one > other else (other, one)
            if key not in best or each.sureness > best[key][0]:
                best[key] = each.sureness, each.cosine
    return (_Pair(-sureness, *key, cosine) for key, (sureness, cosine) in best.items())


def _first_that_stand(
    reader: VaultReader, pairs: list[_Pair], voices: Sequence[VoiceRecord], count: int
) -> list[_Pair]:
    """Two people who talk to each other are not one. Only those near the top are looked into."""
    owners = {voice.number: voice.person for voice in voices}
    standing, size = list[_Pair](), 2 * count
    while pairs and len(standing) < count:
        batch, pairs, size = pairs[:size], pairs[size:], size * 8
        of_people = [pair[1:3] for pair in batch if pair.second > 0]
        distinct = who_talk_together(reader, of_people, owners) if of_people else set()
        standing += [pair for pair in batch if pair[1:3] not in distinct]
    return standing[:count]


def _rows(
    reader: VaultReader, pairs: Sequence[_Pair], people: Mapping[int, PersonRecord]
) -> Iterator[str]:
    voices = sorted({side for pair in pairs for side in pair[1:3] if side < 0})
    samples = reader.longest_each([Selection(voices=frozenset([-side])) for side in voices])
    lines = {side: each[0] for side, each in zip(voices, samples, strict=True)}
    recordings = by_number(reader, RecordingRecord, (line.recording for line in lines.values()))

    def described(side: int) -> str:
        if side > 0:
            return formatters.mention(people[side])
        sample = cut(lines[side].text, 0, _SAMPLE_LENGTH)
        return f"the voice that said {formatters.verbatim(sample)}"

    def labelling(side: int, **who: str) -> str:
        line = lines[side]
        return _call(
            "label_speaker",
            recording_id=recordings[line.recording].id,
            speaker_label=line.label,
            **who,
        )

    for _, first, second, cosine in pairs:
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
        likeness = "has a name like" if cosine is None else f"sounds ({cosine / 1000:.2f}) like"
        yield "\t".join([kind, f"{described(second)} {likeness} {described(first)}", *calls])


def _merging(one: PersonRecord, other: PersonRecord) -> str:
    """The name without brackets stays, or else the fuller one, or else the older person."""

    def fitness(person: PersonRecord) -> tuple[bool, bool, int]:
        return "(" not in person.name, " " in person.name, -person.number

    source, target = (speaker_id_of(each.number) for each in sorted([one, other], key=fitness))
    return _call(
        "manage_speaker", action="merge", source_speaker_id=source, target_speaker_id=target
    )


def _call(tool: str, **given: str | None) -> str:
    return f"{tool} {json.dumps(given, ensure_ascii=False, separators=(',', ':'))}"


_DESCRIPTION = f"""\
Propose voices and people that seem to be one, surest first. Ask the user about each, and make \
its call only if they agree.
# suggestions=<N> | {MORE}
<label|merge|name>\\t<evidence>\\t<tool> <arguments>
For 'name', ask who it is, and fill in the name and then the new speaker_id. {ABOUT_LABELS}"""

SUGGEST_SPEAKERS = Declaration(
    function=suggest_speakers,
    description=_DESCRIPTION,
    arguments=[
        Argument("speaker", "string", "Only this id or name.", metavar="WHO"),
        _PAGE_SIZE.argument,
        AFTER,
    ],
    command="suggest",
    command_help="list voices and people that seem to be one",
)
