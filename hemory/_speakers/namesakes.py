"""People whose names suggest that they are one, and whether a recording shows that they are not."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, groupby, pairwise

from hemory._search.words import is_unspaced, plain
from hemory._storage.protocols import NO_LIMIT, VaultReader
from hemory._storage.records import LabelRecord, PersonRecord

_BRACKETS = re.compile(r"\s*[(（\[].*|\s[-–|]\s.*")
_TITLES = set("mr mrs ms miss dr prof professor hon right rt sir dame am mp phd".split())
_MOST_NAMESAKES = 12  # more who share a name are a role, such as `Guest (…)`
# How sure each kind of likeness is, on the scale of `LikenessRecord.sureness`.
_SAME_NAME, _OTHER_BRACKETS, _FIRST_NAME = 900, 300, 100


def alike_names(people: Sequence[PersonRecord]) -> Iterator[tuple[int, int, int]]:
    """Give the numbers of each pair, the older first, and how sure it is."""
    by_name: defaultdict[tuple[str, ...], list[PersonRecord]] = defaultdict(list)
    by_first_name: defaultdict[str, list[PersonRecord]] = defaultdict(list)
    for person in people:
        words = plain(_BRACKETS.sub("", person.name)).split()
        if words := [word for word in words if word not in _TITLES]:
            # `Ruiz, Ana` is `Ana Ruiz`, but the order of Chinese characters matters.
            by_name[tuple("".join(words) if is_unspaced(words[0]) else sorted(words))].append(
                person
            )
            if len(words) > 1 and not is_unspaced(words[0]):
                by_first_name[words[0]].append(person)
    for name, namesakes in by_name.items():
        for one, other in combinations(namesakes, 2) if len(namesakes) <= _MOST_NAMESAKES else ():
            if not (_BRACKETS.search(one.name) and _BRACKETS.search(other.name)):
                if not _differ_in_sex(one.name, other.name):
                    yield one.number, other.number, _SAME_NAME
            elif len(name) > 1:
                yield one.number, other.number, _OTHER_BRACKETS
        fuller = by_first_name.get(name[0], [])
        if len(name) == len(namesakes) == len(fuller) == 1 and " " not in namesakes[0].name:
            older, newer = sorted([namesakes[0].number, fuller[0].number])
            yield older, newer, _FIRST_NAME


def _differ_in_sex(*names: str) -> bool:
    titles = {plain(name).split()[0] for name in names}
    return "mr" in titles and not titles.isdisjoint(("mrs", "ms", "miss"))


def who_talk_together(
    reader: VaultReader, pairs: Sequence[tuple[int, int]], owners: Mapping[int, int | None]
) -> set[tuple[int, int]]:
    """Find the pairs of people of whom one answers the other, or who speak by turns.

    Sharing a recording is not enough, since minutes give a title only when someone first speaks.
    """
    people = {person for pair in pairs for person in pair}
    heard_in: defaultdict[int | None, set[int]] = defaultdict(set)
    for label in reader.find(LabelRecord, "voice", [v for v in owners if owners[v] in people]):
        heard_in[owners[label.voice or 0]].add(label.recording)
    shared = {pair: heard_in[pair[0]] & heard_in[pair[1]] for pair in pairs}
    recordings = sorted(set[int]().union(*shared.values()))
    ranges = reader.line_ranges([(recording, 0, NO_LIMIT) for recording in recordings])
    turns = {
        recording: [
            who for who, _ in groupby(owners.get(line.voice or 0) for line in sorted(lines))
        ]
        for recording, lines in zip(recordings, ranges, strict=True)
    }
    return {pair for pair in pairs if any(_converse(turns[each], pair) for each in shared[pair])}


def _converse(turns: list[int | None], pair: tuple[int, int]) -> bool:
    answers = any({one, other} == set(pair) for one, other in pairwise(turns))
    return answers or len(list(groupby(who for who in turns if who in pair))) > 2
