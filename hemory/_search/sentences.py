"""Cutting text into sentences, and telling roughly what each is about."""

import re
from collections.abc import Iterator, Sequence

from hemory._search.question import is_only_asking
from hemory._search.words import plain, words_by_line

_BREAK = re.compile(
    r" (?<=[.?!…؟।] )(?<!\b[A-Z]\. )(?<!\b[DM][rs]\. )(?<!\bMrs\. )(?<!\b[ei]\.[ge]\. )(?<!^\d\. )"
)
_UNSPACED_BREAK = re.compile(rf"{_BREAK.pattern}|(?<=[。！？])(?![。！？”’」』）])")
_LONGEST, _LONGEST_UNSPACED = 450, 120  # code points
_STEM = 6  # letters. That is crude, but quick, and serves any language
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

_CHINESE_FILLER = re.compile(
    "[觉认][得为]|其实|然后|比如|可能|一[个些下定]|什么|所以|因为|[的了是我你他她们这那就个吧啊呢吗呃嗯说也都很]"
)


def sentences_of(text: str) -> list[str]:
    """Each is a part of the cleaned text. One that is too long is parted at a comma or a space."""
    found = (_BREAK if text.isascii() else _UNSPACED_BREAK).split(text)
    if max(map(len, found)) > _LONGEST_UNSPACED:
        found = [piece for sentence in found for piece in _pieces_of(sentence)]
    return list(filter(None, map(str.strip, found)))


def gists_of(texts: Sequence[str]) -> list[set[str]]:
    """Give the beginnings of each text's words, without those that say nothing."""
    found = words_by_line(_CHINESE_FILLER.sub(" ", plain("\n".join(texts)))) if texts else []
    words = set[str]().union(*found) - _FILLERS
    telling = {word: word[:_STEM] for word in words if len(word) > 1 and not is_only_asking(word)}
    return [set(map(telling.__getitem__, own & telling.keys())) for own in found]


def _pieces_of(sentence: str) -> Iterator[str]:
    longest = _LONGEST if sentence.count(" ") * 20 > len(sentence) else _LONGEST_UNSPACED
    start = 0
    while len(sentence) - start > longest:
        within = start + longest // 3, start + longest
        commas = (sentence.rfind(mark, *within) for mark in (", ", "; ", "，", "；", "、"))
        stop = max(commas) + 1 or sentence.rfind(" ", *within) + 1 or start + longest
        yield sentence[start:stop]
        start = stop
    yield sentence[start:]
