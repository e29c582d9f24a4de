"""Finding the lines in which a speaker says their own name, as in "I'm Laura" or "我叫李明".

"My name is" can only be followed by a name. "I'm" and "我是" are mostly followed by something else,
so after them the words must look like a name: capitalised and no known adjective or role, or
beginning with a common Chinese surname. The user confirms each, so a rare mistake costs little.
"""

from collections.abc import Collection, Iterator
from itertools import takewhile
from typing import NamedTuple

from hemory._core.text import lazy_pattern
from hemory._storage.lines import Selection, StoredLine
from hemory._storage.protocols import NO_LIMIT, VaultReader

_OPENINGS = [
    *("i'm", "i 'm", "i am", "my name is", "my name's", "my name 's"),
    *("je m'appelle", "me llamo", "mi nombre es", "mi chiamo", "meu nome é", "me chamo"),
    *("ich heiße", "ich heisse", "mein name ist", "mijn naam is", "меня зовут"),
]
_OPENINGS += [each.replace("'", "’") for each in _OPENINGS if "'" in each]
_CHINESE_OPENINGS = ["我的名字叫", "我的名字是", "我叫", "我是"]

_WORD = r"[^\W\d_]+(?:['’-][^\W\d_]+)*(?!\w)"
_INTRODUCTION = lazy_pattern(
    rf"\b(?i:{'|'.join(_OPENINGS)})(?:,? (?:uh|um|er|erm),?)* (?:(?:Dr|Mrs?|Ms|Prof)\.? )?"
    rf"(?=(?P<words>{_WORD}(?: {_WORD}){{0,3}}))"
)
# What comes just before words that are quoted or supposed, and so are not about the speaker.
_REPORTED = lazy_pattern(
    r"(?i)(?:[\"“«]|\b(?:if|pretend|suppose|imagine|thinks?|thought|say|says|(?<!I )said))"
    r"[ ,:]*(?:(?:that|hi|hello|hey)[ ,]+)?$"
)
_PARTICLES = set("van von de der den del da di la le bin al".split())
_CONTRACTION = lazy_pattern(r"['’](?:s|m|d|ll|ve|re|t)$")
# Words that are written with a capital after "I'm", and are no names.
_NO_NAMES = set(
    """okay ok sorry sure not just so very really here good fine glad happy going gonna trying
    afraid the an and but in on at from with like also still yeah yes no well oh um uh mr mrs ms dr
    monday tuesday wednesday thursday friday saturday sunday god mom mum dad
    american canadian mexican brazilian argentinian colombian cuban british english scottish irish
    welsh french german dutch belgian swiss austrian italian spanish portuguese greek polish czech
    hungarian romanian russian ukrainian swedish danish norwegian finnish turkish israeli iranian
    persian arab egyptian nigerian kenyan indian pakistani chinese taiwanese japanese korean thai
    vietnamese filipino indonesian australian african asian european hispanic latino latina black
    north south native catholic protestant jewish muslim hindu buddhist republican democrat labour
    conservative liberal president vice chair chairman chief head director manager minister deputy
    senior assistant associate acting secretary professor doctor project product marketing sales
    user industrial team speaker number""".split()
)

_SURNAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘蒋蔡余杜叶程苏魏吕丁"
    "沈姚卢姜崔钟谭陆汪范金石廖贾夏韦傅邹孟熊秦邱江尹薛闫段雷侯龙陶黎贺顾毛郝龚邵钱严戴莫孔汤"
    "張劉陳楊黃趙吳孫馬羅鄭謝許韓馮鄧蕭葉蘇呂盧鍾"
)
# The name must end its clause, since 我叫 also means "I ask" or "I call", as in 我叫他们过来.
_CHINESE_INTRODUCTION = lazy_pattern(
    rf"(?:(?:^|(?<=[\W好]))(?:我叫|我是(?=[{_SURNAMES}]))|我的名字[叫是]) ?"
    r"(?P<name>(?![你他她它这那個个])[\u4e00-\u9fff]{2,3})(?<![的了吗呢吧啊人生员者师家车])(?!\w)"
)


class Introduction(NamedTuple):
    name: str
    line: StoredLine


def introductions_by(reader: VaultReader, voices: Collection[int]) -> dict[int, Introduction]:
    """Find the first introduction by each of the voices that has one."""
    found: dict[int, Introduction] = {}
    keywords = [each.casefold() for each in _OPENINGS + _CHINESE_OPENINGS]
    selection = Selection(voices=frozenset(voices))
    for line in reader.scan(selection, keywords, False, NO_LIMIT) if voices else ():
        if line.voice and line.voice not in found and (name := next(_names_in(line.text), None)):
            found[line.voice] = Introduction(name, line)
    return found


def _names_in(text: str) -> Iterator[str]:
    for match in _INTRODUCTION.finditer(text):
        name = _name_opening(match["words"].split())
        if name and not _REPORTED.search(text, max(0, match.start() - 30), match.start()):
            yield name
    yield from (match["name"] for match in _CHINESE_INTRODUCTION.finditer(text))


def _name_opening(words: list[str]) -> str:
    """Give the name with which the words begin, or "" if there is none."""
    name = list(takewhile(_may_be_in_a_name, words))
    while name and name[-1] in _PARTICLES:
        name.pop()
    is_owner = any(word.endswith(("'s", "’s")) for word in name)  # as in "I'm Laura's manager"
    return "" if is_owner or not name or name[0] in _PARTICLES else " ".join(name)


def _may_be_in_a_name(word: str) -> bool:
    stem = _CONTRACTION.sub("", word)
    is_capitalised = stem[0].isupper() and not stem.isupper()
    return word in _PARTICLES or (is_capitalised and stem.lower().split("-")[0] not in _NO_NAMES)
