"""How a given transcript relates to a stored one. This reports, and `verdict` decides.

Leave the gaps out of the stored items, and what stands in their places out of the given ones. If
one side then says just what the other begins with, it is a state of the other. But a gap fits
nearly anything, and many transcripts open alike. So that counts only with enough *evidence*: text
that agrees and is no system prompt or greeting, or a digest that is found again.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from itertools import takewhile

from attrs import frozen

from hemory._reconciling.alignment import Alignment, Pair, align
from hemory._reconciling.gaps import (
    INSTRUCTIONS,
    SHORTEST_RUN,
    Item,
    has_times,
    letters_of,
    phrases_in,
    words_in,
)

_ENOUGH_TO_ADD_TO = 16  # code points of evidence, where nothing would be held back
_PHRASE_WORDS = 3


class Relation(Enum):
    SAME = "it says nothing more and nothing less"
    EARLIER = "it is the beginning of what is stored"
    GROWN = "it has more at its end, or has times that the stored one lacks"
    EDITED = "it has been changed"
    UNSURE = "an erasure has left too little to compare"
    OTHER = "it is another transcript"


class Link(Enum):
    """What the two have in common besides their words."""

    ID = "the same id"
    PATH = "the same file"
    START = "the same stated start"
    NONE = "nothing"

    @property
    def is_name(self) -> bool:
        return self in (Link.ID, Link.PATH)


@frozen
class Comparison:
    relation: Relation
    alignment: Alignment
    evidence: int = 0  # in code points
    is_exact: bool = False  # whether what both have is the same in every detail


def compare(
    stored: Sequence[Item], given: Sequence[Item], link: Link, file_text: str = ""
) -> Comparison:
    """`file_text` is that of the file from which the given items were read, if there is one."""
    alignment = align(stored, given)
    held = set(alignment.held)
    ours = [item for item in stored if not item.cause]
    theirs = [item for at, item in enumerate(given) if at not in held]
    relation = None if alignment.doubted else _extent(ours, theirs, file_text)
    if relation is None:
        return _edited_or_other(alignment, stored, given, link)
    telling = _telling(given)
    evidence = _size(given[at] for at in telling if at in alignment.proven) + min(
        _size(stored[at] for at in _telling(stored) if not stored[at].cause),
        _size(given[at] for at in telling if at not in held),
    )
    if link.is_name and _is_touched_up(ours, theirs, relation, file_text):
        return Comparison(Relation.EDITED, alignment, evidence)
    if held:
        is_shown = evidence >= {Link.PATH: 1, Link.START: _ENOUGH_TO_ADD_TO}.get(link, SHORTEST_RUN)
        otherwise = Relation.UNSURE if evidence or link is not Link.NONE else Relation.OTHER
    else:
        is_whole = bool(ours) and (relation is Relation.SAME or link is Link.PATH)
        is_shown, otherwise = is_whole or evidence >= _ENOUGH_TO_ADD_TO, Relation.OTHER
    if not (is_shown or (link is Link.ID and (held or ours))):
        relation = otherwise
    return Comparison(relation, alignment, evidence, ours[: len(theirs)] == theirs[: len(ours)])


def _extent(ours: Sequence[Item], theirs: Sequence[Item], file_text: str) -> Relation | None:
    """Say which of the two goes further, if they agree as far as both go."""
    said, given = ([(item.role, item.text) for item in side] for side in (ours, theirs))
    is_speech = not any(item.role for item in (*ours[:1], *theirs[:1]))
    gains_times = is_speech and bool(ours) and has_times(theirs) and not has_times(ours)
    if said[: len(given)] == given[: len(said)]:
        balance = len(given) - len(said)
    elif not is_speech:
        return None
    else:
        # Formats differ in where lines end, and readings in whether they see a speaker's name.
        names = sorted({letters_of(item.speaker) for item in (*ours, *theirs)}, key=len)
        old, new = ([_after_any_name(item, names) for item in side] for side in (ours, theirs))
        if "".join(old) == "".join(new):
            balance = len(given[-1][1]) - len(said[-1][1]) if said[:-1] == given[:-1] else 0
        elif _breaks_off(old, new, theirs):
            balance = 1
        elif _breaks_off(new, old, ours):
            balance = -1
        elif _has_more_of_the_file(ours, old, new, file_text):
            balance = 0
        else:
            return None
    if balance < 0:
        return Relation.EARLIER
    return Relation.GROWN if balance or gains_times else Relation.SAME


def _after_any_name(item: Item, names: Sequence[str]) -> str:
    letters = letters_of(item.text)
    name = next((each for each in reversed(names) if letters.startswith(each)), "")
    return letters[len(name) :]


def _breaks_off(shorter: Sequence[str], longer: Sequence[str], items: Sequence[Item]) -> bool:
    """Whether one is the beginning of the other, whose `items` these are.

    A file that is cut short may end in a piece of the next name or time, which is read as speech.
    """
    beginning = "".join(shorter)
    if "".join(longer).startswith(beginning):
        return True
    for whole in range(max(0, len(shorter) - 1), min(len(shorter) + 1, len(longer))):
        if beginning.startswith(head := "".join(longer[:whole])):
            piece, name = beginning[len(head) :], letters_of(items[whole].speaker)
            piece = re.sub(r"^[\W\d]*?<v|^[\W\d]*|[\W_]", "", piece)
            if whole and name.replace("_", "").startswith(piece):
                return True
    return False


def _has_more_of_the_file(
    ours: Sequence[Item], old: Sequence[str], new: Sequence[str], file_text: str
) -> bool:
    """Whether the stored lines are this file read less well, with its repeats or its notes."""
    stream = "".join(old)
    if not (file_text and new and all(letters in stream for letters in new)):
        return False
    in_file = set(words_in([file_text]))
    is_much = 4 * sum(map(len, new)) > len(stream)
    return is_much and in_file.issuperset(words_in(item.text for item in ours))


def _is_touched_up(
    ours: Sequence[Item], theirs: Sequence[Item], relation: Relation, file_text: str
) -> bool:
    """Whether lines with the same words differ because someone changed them.

    The other cause would be that the file is read another way, now that it is longer.
    """
    pairs = list(zip(ours, theirs, strict=False))
    if relation is not Relation.SAME and pairs and not _differ_in_punctuation(*pairs[-1]):
        del pairs[-1]  # it may be half written on one side
    if all(old == new or old.role for old, new in pairs):
        return False
    gone = {old.speaker for old, _ in pairs}.difference(item.speaker for item in theirs)
    if not file_text or any(name.replace("_", " ") not in file_text for name in gone):
        return True
    if any((a.speaker, letters_of(a.text)) != (b.speaker, letters_of(b.text)) for a, b in pairs):
        return False
    return relation is Relation.SAME or any(old.text != new.text for old, new in pairs)


def _differ_in_punctuation(one: Item, other: Item) -> bool:
    shorter, longer = sorted((item.text.rstrip("\ufffd") for item in (one, other)), key=len)
    return letters_of(shorter) == letters_of(longer) and not (
        longer.startswith(shorter) or shorter.startswith(longer[: len(shorter) - 1].rstrip())
    )


def _edited_or_other(
    alignment: Alignment, stored: Sequence[Item], given: Sequence[Item], link: Link
) -> Comparison:
    """Tell an edited copy from another transcript that has some of the same."""
    telling, pairs = set(_telling(given)), list(alignment.pairs)
    while pairs and None in pairs[-1]:  # one of the two just goes on for longer
        pairs.pop()
    agreements, size, has_erased, met_a_gap = [], 0, False, False
    for old, at in pairs:
        met_a_gap |= Pair(old, at).is_held
        if old and old.cause and at not in alignment.proven and at not in alignment.doubted:
            continue  # nothing is known about this one
        if old and at is not None and (at in alignment.proven or old.text == given[at].text):
            if at in telling:
                agreements.append(True)
                size, has_erased = size + len(given[at].text), met_a_gap
        else:
            agreements.append(False)
    share, opening = sum(agreements) / max(1, len(agreements)), [*agreements, False].index(False)
    if has_erased and size >= SHORTEST_RUN and share > 1 / 4:
        is_edit = True  # to store it as another would bring erased words back
    elif not link.is_name:
        is_edit = share > 3 / 4 and size >= 2 * SHORTEST_RUN and any(agreements[opening:])
    else:
        ours = [stored[at] for at in _telling(stored) if not stored[at].cause]
        theirs = [given[at] for at in sorted(telling.difference(alignment.held))]
        is_edit = _shares_wording(ours, theirs, max) or (
            len(ours) > opening + 1 and _shares_wording(ours[opening:], theirs[opening:], min)
        )
    return Comparison(Relation.EDITED if is_edit else Relation.OTHER, alignment, size)


def _shares_wording(
    ours: Sequence[Item], theirs: Sequence[Item], of: Callable[[int, int], int]
) -> bool:
    """Whether they have in common over half the phrases of the longer one, or of the shorter."""
    old, new = phrases_in(ours, _PHRASE_WORDS), phrases_in(theirs, _PHRASE_WORDS)
    return 2 * len(old & new) > of(len(old), len(new))


def _telling(items: Sequence[Item]) -> list[int]:
    """Give the indexes of the items that are particular to a transcript, as no greeting is."""
    opening = len(list(takewhile(lambda item: item.role in (*INSTRUCTIONS, "assistant"), items)))
    return [at for at in range(opening, len(items)) if items[at].role not in INSTRUCTIONS]


def _size(items: Iterable[Item]) -> int:
    return sum(len(item.text) for item in items)
