"""How incoming items relate to stored ones. This module reports, and `verdict` decides.

An *item* is a line or a message. A *gap* is the placeholder of a stored item that was erased or
edited: it has a `cause`, and the other stored items are *kept*. Only a message has a `role`.
An incoming item that could be the one that left a gap is *held* back, so that an import cannot undo
the erasure or edit. `ours` is the kept items, and `theirs` the incoming items that are not held.

`alignment` also says which incoming items are `proven` to be erased ones by a hash, `doubted` since
they do not fit their gap, or `joined` to what may be erased words. The last two show an edit.

If one of these lists is a prefix of the other, the incoming transcript is the same as the stored
one, an earlier version or a grown one. But a gap matches nearly anything, and many transcripts open
alike. So a prefix counts only with enough *evidence*: matching text other than system prompts and
greetings, or incoming text that has the hash of erased text. The weaker the `Link`, the more
evidence is needed.

If neither side begins with the other, the incoming transcript is an edited copy or a different
transcript, according to how much the two share.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from itertools import takewhile

from attrs import frozen

from hemory._reconciling.alignment import Alignment, Pair, align
from hemory._reconciling.gaps import (
    DELETED,
    INSTRUCTIONS,
    SHORTEST_RUN,
    Item,
    has_times,
    letters_of,
    phrases_in,
    words_in,
)

_LEAST_EVIDENCE = 16  # in code points: a few words, which is more than a "Yes." or a "Hello"
_PHRASE_WORDS = 3  # in the phrases by which the wording of two transcripts is compared


class Relation(Enum):
    """What the incoming transcript is to the stored one. Of several, an earlier one is best."""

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
        """Whether the caller has named the stored transcript, by its id or by its file."""
        return self in (Link.ID, Link.PATH)


# The evidence that a prefix needs if any item is held. With no link, that is as much text as the
# shortest erased passage that has a hash.
_EVIDENCE_BESIDE_A_GAP = {
    Link.ID: 0,
    Link.PATH: 1,
    Link.START: _LEAST_EVIDENCE,
    Link.NONE: SHORTEST_RUN,
}


@frozen
class Comparison:
    """What the items and the `Link` show of two transcripts. `verdict` adds the other facts."""

    relation: Relation
    alignment: Alignment
    evidence: int = 0  # code points of text that both sides have, or that a hash proves
    is_exact: bool = False  # one side begins with the other, in times and speakers too
    # No text ties the two together, so `alignment` cannot be trusted. Only its time or its position
    # can tell whether an incoming item is an erased one.
    is_unanchored: bool = False


def compare(
    stored: Sequence[Item], incoming: Sequence[Item], link: Link, file_text: str = ""
) -> Comparison:
    """Compare two lists of items. `file_text` is the text of the incoming file, if there is one."""
    alignment = align(stored, incoming)
    held = set(alignment.held)
    ours = [item for item in stored if not item.cause]
    theirs = [item for at, item in enumerate(incoming) if at not in held]
    # A short, wholly erased transcript has left only its times. If its file has gained a line at
    # the start, nothing holds back the erased line, though that line still has its time.
    if link.is_name and not ours and _has_time_of_unhashed_gap(stored, theirs):
        return Comparison(Relation.UNSURE, alignment, is_unanchored=True)
    relation = None if alignment.doubted or alignment.joined else _extent(ours, theirs, file_text)
    if relation is None:
        return _edited_or_other(alignment, stored, incoming, link)
    # Without times, every line beside a gap is held if its words are new. So after A B and a gap,
    # the file X Y Z is held whole, and would pass for an empty earlier version.
    gap_count = len(stored) - len(ours)
    if link.is_name and not (theirs or alignment.proven) and len(held) > gap_count:
        return Comparison(Relation.UNSURE, alignment, is_unanchored=True)
    distinctive = _distinctive(incoming)
    proven_size = _size(incoming[at] for at in distinctive if at in alignment.proven)
    evidence = proven_size + min(  # one side begins with the other, so the shorter is the overlap
        _size(stored[at] for at in _distinctive(stored) if not stored[at].cause),
        _size(incoming[at] for at in distinctive if at not in held),
    )
    if link.is_name and _is_touched_up(ours, theirs, relation, file_text):
        return Comparison(Relation.EDITED, alignment, evidence)
    if held:
        # Taking two transcripts for one would lose the held words, and taking one for two would
        # restore erased words. So with too little evidence the answer is UNSURE.
        if evidence < _EVIDENCE_BESIDE_A_GAP[link]:
            relation = Relation.UNSURE if evidence or link is not Link.NONE else Relation.OTHER
    else:
        # However short the kept text is, it is enough if it is all that both have, or if the caller
        # has named the transcript.
        any_text_will_do = bool(ours) and (relation is Relation.SAME or link.is_name)
        if evidence < _LEAST_EVIDENCE and not any_text_will_do:
            relation = Relation.OTHER
    return Comparison(relation, alignment, evidence, ours[: len(theirs)] == theirs[: len(ours)])


def _has_time_of_unhashed_gap(gaps: Sequence[Item], incoming: Sequence[Item]) -> bool:
    """Whether an item has the time and the role of one of the gaps, and no gap has a hash."""
    if any(gap.run for gap in gaps) or not (has_times(gaps) and has_times(incoming)):
        return False
    traces = {(gap.ms, gap.role) for gap in gaps}
    return any((item.ms, item.role) in traces for item in incoming)


def _extent(ours: Sequence[Item], theirs: Sequence[Item], file_text: str) -> Relation | None:
    """Say which side goes further, or give None unless they agree as far as both go."""
    old_said, new_said = ([(item.role, item.text) for item in side] for side in (ours, theirs))
    is_speech = not any(item.role for item in (*ours[:1], *theirs[:1]))
    gains_times = is_speech and has_times(theirs) and not has_times(ours)
    if old_said[: len(new_said)] == new_said[: len(old_said)]:
        balance = len(new_said) - len(old_said)  # positive if the incoming side has more
    elif not is_speech:
        return None
    else:
        # Formats break lines in different places, and some parsers leave a speaker's name in the
        # text. So each side is compared as one string of letters, without the names.
        names = sorted({letters_of(item.speaker) for item in (*ours, *theirs)}, key=len)
        old, new = ([_after_any_name(item, names) for item in side] for side in (ours, theirs))
        if "".join(old) == "".join(new):
            only_last_differs = old_said[:-1] == new_said[:-1]
            balance = len(theirs[-1].text) - len(ours[-1].text) if only_last_differs else 0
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
    """Give a line's letters without the longest leading name. `names` must be shortest first."""
    letters = letters_of(item.text)
    name = next((each for each in reversed(names) if letters.startswith(each)), "")
    return letters[len(name) :]


def _breaks_off(shorter: Sequence[str], longer: Sequence[str], items: Sequence[Item]) -> bool:
    """Whether the letters of `shorter` are the beginning of `longer`, which was made of `items`.

    A file that is cut short may end in a piece of the next name or time, which is read as speech.
    So "Hello. 00:05 <v Bo" counts as the beginning of "Hello." and a line by Bob.
    """
    beginning = "".join(shorter)
    if "".join(longer).startswith(beginning):
        return True
    for whole in range(max(0, len(shorter) - 1), min(len(shorter) + 1, len(longer))):
        head = "".join(longer[:whole])  # the lines that may come before the truncated one
        if beginning.startswith(head):
            piece, name = beginning[len(head) :], letters_of(items[whole].speaker)
            piece = re.sub(r"^[\W\d]*?<v|^[\W\d]*|[\W_]", "", piece)  # times and markup
            if whole and name.replace("_", "").startswith(piece):
                return True
    return False


def _has_more_of_the_file(
    ours: Sequence[Item], old: Sequence[str], new: Sequence[str], file_text: str
) -> bool:
    """Whether the stored lines are this same file, read by a parser that kept too much of it.

    That parser may have taken repeated captions or notes for speech. Then each incoming line is in
    the stored text, together they are over a quarter but not all of it, and each stored word is in
    the file.
    """
    stream = "".join(old)
    if not _has_all(stream, new):
        return False
    in_file = set(words_in([file_text]))
    is_much = len(stream) / 4 < sum(map(len, new)) < len(stream)
    return is_much and in_file.issuperset(words_in(item.text for item in ours))


def _has_all(stream: str, pieces: Iterable[str]) -> bool:
    """Whether each piece is in the stream. Pieces that come in order take one pass in all."""
    at = 0
    for piece in pieces:
        at = stream.find(piece, at)
        if at < 0 and (at := stream.find(piece)) < 0:
            return False
    return True


def _is_touched_up(
    ours: Sequence[Item], theirs: Sequence[Item], relation: Relation, file_text: str
) -> bool:
    """Whether lines with the same letters differ because someone edited the file.

    Renaming a speaker or mending punctuation is such an edit. But a parser may also split lines or
    detect names differently once a file is longer, and that does not count as an edit.
    """
    pairs = list(zip(ours, theirs, strict=False))
    if relation is not Relation.SAME and pairs and not _differ_in_punctuation(*pairs[-1]):
        del pairs[-1]  # the last line may be half written on one side
    if all(old == new or old.role for old, new in pairs):
        return False
    gone = {old.speaker for old, _ in pairs}.difference(item.speaker for item in theirs)
    if not file_text or any(name.replace("_", " ") not in file_text for name in gone):
        return True
    if any((a.speaker, letters_of(a.text)) != (b.speaker, letters_of(b.text)) for a, b in pairs):
        return False
    return relation is Relation.SAME or any(old.text != new.text for old, new in pairs)


def _differ_in_punctuation(one: Item, other: Item) -> bool:
    """Whether two lines have the same letters, and neither is just the other cut short."""
    shorter, longer = sorted((item.text.rstrip("\ufffd") for item in (one, other)), key=len)
    is_cut_short = longer.startswith(shorter[:-1].rstrip())  # its last character may differ
    return letters_of(shorter) == letters_of(longer) and not is_cut_short


def _edited_or_other(
    alignment: Alignment, stored: Sequence[Item], incoming: Sequence[Item], link: Link
) -> Comparison:
    """Decide between an edited copy and a different transcript that shares some text."""
    distinctive, pairs = set(_distinctive(incoming)), list(alignment.pairs)
    while pairs and None in pairs[-1]:  # one of the two just goes on for longer
        pairs.pop()
    agreements: list[bool] = []  # for each informative pair, whether its two sides agree
    size = 0  # code points that agree
    met_a_gap = agrees_past_a_gap = False
    for old, at in pairs:
        met_a_gap |= Pair(old, at).is_held
        if old and old.cause and at not in alignment.proven and at not in alignment.doubted:
            continue  # nothing shows whether the incoming item is the one that left this gap
        if old and at is not None and (at in alignment.proven or old.text == incoming[at].text):
            if at in distinctive:
                agreements.append(True)
                size += len(incoming[at].text)
                agrees_past_a_gap = met_a_gap
        else:
            agreements.append(False)
    share = sum(agreements) / max(1, len(agreements))
    opening = [*agreements, False].index(False)  # how many agree before the first difference
    has_forgotten = any(  # a deleted item may come back, unlike a forgotten one
        at in alignment.proven and old and old.cause != DELETED for old, at in pairs
    )
    goes_on_past_a_gap = agrees_past_a_gap and size >= SHORTEST_RUN and share > 1 / 4
    if goes_on_past_a_gap or (has_forgotten and link.is_name):
        is_edit = True  # storing it as a separate transcript would restore erased words
    elif not link.is_name:  # a shared opening alone may be a template, or a regenerated reply
        is_edit = share > 3 / 4 and size >= 2 * SHORTEST_RUN and any(agreements[opening:])
    else:
        ours = [stored[at] for at in _distinctive(stored) if not stored[at].cause]
        theirs = [incoming[at] for at in sorted(distinctive.difference(alignment.held))]
        is_edit = _shares_wording(ours, theirs, max) or (
            len(ours) > opening + 1 and _shares_wording(ours[opening:], theirs[opening:], min)
        )
    return Comparison(Relation.EDITED if is_edit else Relation.OTHER, alignment, size)


def _shares_wording(
    ours: Sequence[Item], theirs: Sequence[Item], of: Callable[[int, int], int]
) -> bool:
    """Whether they share over half the phrases of the longer side (`of=max`) or the shorter."""
    old, new = phrases_in(ours, _PHRASE_WORDS), phrases_in(theirs, _PHRASE_WORDS)
    return 2 * len(old & new) > of(len(old), len(new))


def _distinctive(items: Sequence[Item]) -> list[int]:
    """Give the indexes of all items but system prompts and an assistant's opening greeting."""
    opening = len(list(takewhile(lambda item: item.role in (*INSTRUCTIONS, "assistant"), items)))
    return [at for at in range(opening, len(items)) if items[at].role not in INSTRUCTIONS]


def _size(items: Iterable[Item]) -> int:
    return sum(len(item.text) for item in items)
