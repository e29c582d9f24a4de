"""The digest: choosing the sentences that together cover most of what a transcript is about.

This is extractive summarization by greedy coverage. A sentence's *gist* is the set of its content
words, crudely stemmed. A word's weight grows with its length, and sublinearly with how often it was
said. The digest repeatedly takes the sentence whose gist adds most weight for its length. The words
of that gist then weigh nothing, so the next sentence says something new.

The transcript is also cut into equal *parts*, and room is kept for a sentence from each, so that
none is left out. In a chat, the digest begins with the *exchanges*: the opening of each of the
user's requests, together with the opening of the last reply to it.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from heapq import heapify, heappop, heapreplace
from itertools import accumulate, chain, groupby, pairwise
from typing import NamedTuple

from hemory._chats.messages import shown_text
from hemory._core.text import clean, cleaned_lines, fold, lazy_pattern
from hemory._index.words import plain, words_of_plain
from hemory._search.entries import Entry
from hemory._search.question import is_only_asking

# Cutting text into sentences, and telling roughly what each is about.

# The space after a sentence, but not after an initial, `Dr.`, `Mrs.`, `e.g.` or a list's `1.`.
_BREAK = lazy_pattern(
    r" (?<=[.?!…؟।] )(?<!\b[A-Z]\. )(?<!\b[DM][rs]\. )(?<!\bMrs\. )(?<!\b[ei]\.[ge]\. )(?<!^\d\. )"
)
_UNSPACED_BREAK = lazy_pattern(rf"{_BREAK.pattern}|(?<=[。！？])(?![。！？”’」』）])")
_LONGEST, _LONGEST_UNSPACED = 450, 120  # code points of a sentence, with and without spaces
_STEM = 6  # letters kept of a word. That is crude, but quick, and serves any language
# Words that are common in speech, and tell nothing of its subject.
_FILLERS = set(
    """absolutely actually ah ahead alright anybody anyway aren basically because believe bit
    cause certainly come comes couldn couple course definitely didn doesn don eh either else er
    erm even everybody everything exactly fact fine get gets getting give goes going gone gonna
    got great guess guys hasn haven hm hmm hope huh isn just kay kind know knows let like little
    look looked looks lot lots make makes may maybe mean means mhm might mm mmm moment more must
    never no not nothing now obviously oh ok okay one out perhaps please point pretty probably
    quite rather really remember right said say saying says see seem seems seen sense somebody
    someone something sometimes sorry sort stuff suppose sure take talk talked talking tell
    thank thanks thing things think thinking thought today uh um up very wanna want wanted wants
    wasn way well went whatever won wonder wouldn yeah yep yes yet""".split()
)

_CHINESE_FILLER = lazy_pattern(
    "[觉认][得为]|其实|然后|比如|可能|一[个些下定]|什么|所以|因为|[的了是我你他她们这那就个吧啊呢吗呃嗯说也都很]"
)


Gist = tuple[str, ...]  # distinct stems, in no order. A set would take five times the memory
_AT_A_TIME = 2_000  # texts


def sentences_of(text: str) -> list[str]:
    """Split cleaned text into sentences. One that is too long is cut at a comma or a space."""
    found = (_BREAK if text.isascii() else _UNSPACED_BREAK).split(text)
    if max(map(len, found)) > _LONGEST_UNSPACED:
        found = [piece for sentence in found for piece in _pieces_of(sentence)]
    return list(filter(None, map(str.strip, found)))


def gists_of(texts: Sequence[str]) -> list[Gist]:
    """Give the gist of each text: the stems of its words, without fillers and stop words."""
    stems: dict[str, str | None] = {}  # so that all gists share one string for each stem
    gists: list[Gist] = []
    for start in range(0, len(texts), _AT_A_TIME):
        joined = plain("\n".join(texts[start : start + _AT_A_TIME]))
        found = list(map(words_of_plain, _CHINESE_FILLER.sub(" ", joined).split("\n")))
        for word in set[str]().union(*found).difference(stems):
            is_telling = len(word) > 1 and word not in _FILLERS and not is_only_asking(word)
            stems[word] = word[:_STEM] if is_telling else None
        gists += [tuple({stem for word in own if (stem := stems[word])}) for own in found]
    return gists


def _pieces_of(sentence: str) -> Iterator[str]:
    """Cut a long sentence. With under one space in 20 characters, it is taken to be unspaced."""
    longest = _LONGEST if sentence.count(" ") * 20 > len(sentence) else _LONGEST_UNSPACED
    start = 0
    while len(sentence) - start > longest:
        within = start + longest // 3, start + longest
        commas = (sentence.rfind(comma, *within) for comma in (", ", "; ", "，", "；", "、"))
        stop = max(commas) + 1 or sentence.rfind(" ", *within) + 1 or start + longest
        yield sentence[start:stop]
        start = stop
    yield sentence[start:]


# Choosing sentences. Costs and room are in code points of the page.

_DAMPING, _OFTEN = 0.85, 30  # the exponent of a word's count, and the highest count that matters
_ROOM_OF_A_PART = 400  # the number of parts is the room divided by this
_ROOM_KEPT = 140  # for each part that has no sentence yet
_SHORTEST_ROW = 20  # with less room than this, nothing more fits
_FEWEST_WORDS = 3  # a sentence whose gist has fewer words has its worth scaled down
_SHORTEST_OPENING, _LONGEST_OPENING = 100, 400  # bounds on the room for a message's opening
# The start of a sentence that depends on the one before, and so reads badly alone.
_LEANING = lazy_pattern(
    r"[a-z]|(?:And|But|Or|Because|'?Cause|Which|It|That|This|These|Those|They|He|She)\b"
    r"|[而但那这它他她]|所以|然后|因为"
)
# Words that tell of a decision, a promise or a change.
_SETTLING = lazy_pattern(
    r"\b(?:I|[Ww]e)(?:['’]ll| will| shall|['’](?:m|re) going to) |\b[Ll]et['’]s |[Dd]eci[ds]"
    r"|\b(?:[Aa]greed|approved|promised?|deadline|due|instead|cancell?ed|postponed|no longer"
    r"|(?:mov|chang|switch)(?:ed|ing) (?:\w+ ){0,3}to)\b|决定|同意|负责|改[为成到]|取消|推迟"
)
# Multipliers of a sentence's worth, in order: it matches `_LEANING`, it matches `_SETTLING`, it is
# in an aside (a reply that is not the last to its request), or the user wrote it.
_LEANS, _SETTLES, _IS_ASIDE, _IS_ASKED = 0.85, 1.2, 0.3, 2.0
_HAS_KEYWORD = 4.0  # the multiplier for a sentence with a keyword that the caller gave
_FENCED = lazy_pattern(r"^ *```.*?(?:^ *```|\Z)", re.DOTALL | re.MULTILINE)
# A table, a heading, or code without a fence.
_NO_PROSE = lazy_pattern(r"^(?:[|<}#]|//)|(?:[;{]|\},)$")
_COURTESY = lazy_pattern(
    r"(?i)(?:i apologi[sz]e|sorry|you['’]re (?:\w+ )?right|good (?:catch|point))"
)


class Sentence(NamedTuple):
    entry: Entry  # the line or message that it is from
    text: str
    cost: int  # the room that it takes on the page


def sentences_in(entries: Iterable[Entry], overhead: Callable[[Entry], int]) -> list[Sentence]:
    """Split entries into sentences. `overhead` gives what a row costs besides its text."""
    found = []
    for entry in entries:
        lines = [entry.text] if entry.line else _prose_of(entry)
        texts, more = [text for line in lines for text in sentences_of(line)], overhead(entry)
        if ":" in entry.text or "：" in entry.text:
            texts = _with_lead_ins_joined(texts, entry)
        found += [Sentence(entry, text, len(text) + more) for text in texts]
    return found


def _with_lead_ins_joined(texts: Sequence[str], entry: Entry) -> list[str]:
    """Join a sentence that ends in a colon to the next one, which it leads to.

    A reply's lead-in is dropped if it leads to code or to a tool call, which a digest leaves out.
    """
    joined: list[str] = []
    for text in reversed(texts):
        if not text.rstrip("*").endswith((":", "：")):
            joined.append(text)
        elif joined and (both := f"{text} {joined[-1]}") in entry.text:
            joined[-1] = both
        elif entry.role != "assistant":
            joined.append(text)
    return joined[::-1]


def _prose_of(message: Entry) -> list[str]:
    """Give a message's lines without code, tables and headings, or all of it if it has no prose."""
    text = shown_text(message.message)
    lines = cleaned_lines(_FENCED.sub("", text))
    return [line for line in lines if line and not _NO_PROSE.search(line)] or [clean(text)]


def chosen_among(
    sentences: Sequence[Sentence], room: int, most_rows: int, keywords: Sequence[str] = ()
) -> list[int]:
    """Give the indexes of the sentences to show, the most important first. Keywords are folded."""
    if sum(each.cost for each in sentences) <= room:
        rows = len({each.entry.position for each in sentences})
        if rows <= most_rows:
            return list(range(len(sentences)))
        room = sum(each.cost for each in sentences) * most_rows // rows
    choice = _Choice(sentences, room)
    singles = [(at, at + 1) if leads_on(sentences, at) else (at,) for at in range(len(sentences))]
    shares = [_share_of(each.text) for each in sentences]
    if keywords:
        holding = [
            at for at, each in enumerate(sentences) if any(k in fold(each.text) for k in keywords)
        ]
        # One is shown whatever its other words are worth.
        for at in holding:
            if choice.take([at], is_needed=True):
                break
        for at in holding:
            shares[at] *= _HAS_KEYWORD
    if not sentences[0].entry.line:
        exchanges, asides = _exchanges(sentences, choice.gists, room)
        for exchange in exchanges[-1:] + exchanges[:1]:  # how the chat ended, and how it began
            choice.take(exchange, is_needed=True)
        choice.spread(exchanges, [1] * len(exchanges), least=-1)
        for at, each in enumerate(sentences):
            if at in asides:
                shares[at] *= _IS_ASIDE
            elif each.entry.role == "user":
                shares[at] *= _IS_ASKED
    choice.spread(singles, shares)
    return sorted(choice.taken, key=lambda at: choice.taken[at], reverse=True)


def leads_on(sentences: Sequence[Sentence], at: int) -> bool:
    """Whether a sentence of speech ends in a colon, and so is shown only with the next line's."""
    entry, text, _ = sentences[at]
    return text.endswith((":", "：")) and entry.line is not None and at + 1 < len(sentences)


def _is_a_courtesy(sentence: Sentence, gist: Gist) -> bool:
    """Whether it is an empty opening of a reply, like `Certainly!`."""
    return sentence.entry.role == "assistant" and (
        len(gist) < 2 or bool(_COURTESY.match(sentence.text))
    )


def _share_of(text: str) -> float:
    return (_LEANS if _LEANING.match(text) else 1) * (_SETTLES if _SETTLING.search(text) else 1)


def _exchanges(
    sentences: Sequence[Sentence], gists: Sequence[Gist], room: int
) -> tuple[list[tuple[int, ...]], set[int]]:
    """Give a chat's exchanges, and the sentences of its asides, all as indexes into `sentences`.

    A turn is a request and all replies to it. Its exchange is the openings of its first and last
    messages, and the messages between those are asides.
    """
    indexes = range(len(sentences))
    messages = [list(its) for _, its in groupby(indexes, lambda at: sentences[at].entry.position)]
    turns: list[list[list[int]]] = []
    for message in messages:
        if not turns or sentences[message[0]].entry.role != "assistant":
            turns.append([])
        turns[-1].append(message)
    most = min(_LONGEST_OPENING, max(_SHORTEST_OPENING, room // (3 * len(turns))))

    def opening(message: list[int]) -> list[int]:
        telling = (
            n for n, at in enumerate(message) if not _is_a_courtesy(sentences[at], gists[at])
        )
        message = message[next(telling, 0) :]
        totals = list(accumulate(sentences[at].cost for at in message))
        return message[: max(1, bisect_right(totals, most))]

    exchanges = [tuple(dict.fromkeys(opening(turn[0]) + opening(turn[-1]))) for turn in turns]
    return exchanges, {at for turn in turns for message in turn[1:-1] for at in message}


class _Choice:
    """The state of the greedy choice: what is taken, the room left, and each word's weight now."""

    def __init__(self, sentences: Sequence[Sentence], room: int) -> None:
        self._sentences, self._room = sentences, room
        self.gists = gists_of([each.text for each in sentences])
        counts = Counter(chain.from_iterable(self.gists))
        # Weights are whole numbers, so that a sum does not depend on the order of a set. Taking 0.7
        # off the count leaves little for a word that was said only once.
        self._weights = {
            word: round(1000 * (min(count, _OFTEN) - 0.7) ** _DAMPING * len(word))
            for word, count in counts.items()
        }
        # The indexes of the chosen sentences, in the order chosen. The value is True if the
        # sentence was chosen to represent its part, or is in a chat's first or last exchange.
        # A page that turns out too long drops those marked False first.
        self.taken: dict[int, bool] = {}

    def take(self, group: Sequence[int], *, is_needed: bool) -> bool:
        """Take a group of sentences if it has any new ones and they fit. Return whether it did."""
        new = [at for at in group if at not in self.taken]
        if not new or (cost := self._cost_of(new)) > self._room:
            return False
        self._room -= cost
        for at in new:
            self.taken[at] = is_needed
            self._weights |= dict.fromkeys(self.gists[at], 0)
        return True

    def _cost_of(self, group: Sequence[int]) -> int:
        return sum(self._sentences[at].cost for at in group)

    def spread(
        self, groups: Sequence[Sequence[int]], shares: Sequence[float], least: float = 0
    ) -> None:
        """Take the best groups of sentences, but keep room for the best of each part that has none.

        A group's worth is the weight of its gists per code point, times its entry in `shares`.
        A group worth no more than `least` is taken only to represent a part that has no group yet.
        """

        weights = self._weights

        def worth(at: int) -> float:
            group = groups[at]
            words: Collection[str]
            if len(group) == 1:
                words, cost = self.gists[group[0]], self._sentences[group[0]].cost
            else:
                words = set[str]().union(*(self.gists[each] for each in group))
                cost = self._cost_of(group)
            gain = sum([weights[word] for word in words])
            return gain * shares[at] * min(1, len(words) / _FEWEST_WORDS) / cost

        def take_best(heap: list[tuple[float, int]], room: int, least: float) -> int | None:
            # The heap has `(-worth, index)`. A group's worth only falls as others are taken, so a
            # stale worth is an upper bound, and only the top of the heap needs working out again.
            while heap and room > _SHORTEST_ROW and -heap[0][0] > least:
                bound, at = heap[0]
                if self._cost_of(groups[at]) > room:
                    heappop(heap)
                elif (now := -worth(at)) > bound:
                    heapreplace(heap, (now, at))
                elif self.take(groups[heappop(heap)[1]], is_needed=heap is not everything):
                    return at
            return None

        ranked = [(-worth(at), at) for at in range(len(groups))]
        count = min(len(groups), self._room // _ROOM_OF_A_PART)
        ends = [len(groups) * part // count for part in range(1, count + 1)]
        lacking = dict(enumerate(pairwise([0, *ends])))  # the parts that have no group yet
        everything = ranked.copy()
        heapify(everything)
        # First take the best from anywhere, until only the room for the lacking parts is left.
        while self._room > _ROOM_KEPT * (len(lacking) + 1):
            if (at := take_best(everything, self._room, least)) is None:
                break
            lacking.pop(bisect_right(ends, at), None)
        # Then take the best of each such part, which may use up to twice its share of the room.
        for left, span in zip(range(len(lacking), 0, -1), lacking.values(), strict=True):
            take_best(sorted(ranked[slice(*span)]), 2 * self._room // (left + 1), -1)
        # Then fill what is left.
        while take_best(everything, self._room, least) is not None:
            pass
