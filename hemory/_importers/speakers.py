"""Who a transcript's speakers are: people, placeholders or nobody, and whether `X:` is one."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from hemory._importers.words import ends_sentence
from hemory._values.names import as_id
from hemory._values.text import fold

_NOBODY = re.compile(
    r"(?:unknown|unidentified|unassigned)(?:[ _-]?(?:speaker|user))?|speaker[ _-]?(?:unknown|\?)"
    r"|none|null|n/a|uu|[-?]+|-1|未知(?:说话人|发言人)?"
)
_NUMBERED = re.compile(
    r"(?:(?:unknown |unidentified )?speaker|spk|spkr|voice|guest|participant|person|caller|user"
    r"|channel|ch|man|woman|sprecher|locuteur|intervenant|hablante|orador"
    r"|说话人|发言人|讲话人|說話人|話者|スピーカー|화자)(?:[ _#-]*\d{1,4}|[ _-][a-z]{1,2})"
    r"|channel_\d+_\d+|[sp]\d{1,3}|[a-z]|\d{1,4}|[甲乙丙丁]"
)
# These say what someone is in one recording, not who they are in all of them.
_ROLES = set(
    """speaker man woman male female boy girl child narrator announcer interviewer interviewee
    host guest moderator audience caller agent customer operator voice me you them user assistant
    all both everyone crowd 男 女 主持人 旁白 我""".split()
)
_NOT_SPEAKERS = set(
    """note notes nb n.b. ps p.s. warning caution important attention tip hint reminder remember
    update edit correction disclaimer example question answer summary conclusion result results
    problem solution goal reason source title subject topic topics date time duration location
    agenda attendees participants speakers keywords transcript language step item chapter part
    section point rule option number first second third last next finally also plus again then now
    so well okay ok yes no look listen see todo action decision status error info fact breaking
    key main fun pro meeting start end
    quote link url email phone price total music sound translation subtitles captions http https
    today tomorrow yesterday monday tuesday wednesday thursday friday saturday sunday one two three
    注 注意 备注 提示 警告 例如 比如 问题 答案 总结 结论 第一 第二 第三 首先 其次 最后
    时间 日期 地点 主题 标题 重点 原因 例 補足""".split()
)
_FUNCTION_WORDS = set(
    """i i'm we you he she it it's they this that that's there here here's is are was were be the
    my our your to and but what said says say like as for with in on at""".split()
)
_PARTICLES = {"de", "del", "da", "di", "du", "van", "von", "der", "den", "la", "le", "bin", "al"}

_PREFIX = re.compile(
    r"(?:(?P<dash>[-–—]|>>)\s*)?(?:\[(?P<a>[^\[\]]{1,60})\]\s*[:：]|\*\*(?P<b>[^*]{1,60}?)[:：]?\*\*[:：]?"
    r"|[\[(](?P<c>(?i:speaker|spk)[ _][\w?]{1,4})[\])]"
    r"|(?P<bare>[^\W_][^:：!?。，！？\"“]{0,59}?)\s?(?::(?=\s|$)|：))\s*"
)
_ASIDE = re.compile(r"\s*(?:[(（][^()（）]*[)）]|\|.*)$")  # "(she/her)", "| Sales"
_SPEECH_VERB = re.compile("[说說问問是道的了]")
_DENSE = 0.6


def is_nobody(speaker: str) -> bool:
    return not speaker or bool(_NOBODY.fullmatch(fold(speaker)))


def placeholder_label(speaker: str) -> str | None:
    """The local label for a speaker like `SPEAKER_00` or `Man`. None for a person's name."""
    folded = fold(speaker)
    if not (_NUMBERED.fullmatch(folded) or folded in _ROLES):
        return None
    return f"speaker_{folded}" if folded.isdigit() else as_id(speaker)


class Prefix(NamedTuple):
    speaker: str
    rest: str
    certain: bool  # marked up as a speaker, or a placeholder


def prefix_of(text: str) -> Prefix | None:
    """What would be the speaker, if the text opens with one."""
    match = _PREFIX.match(text)
    if match is None:
        return None
    speaker = " ".join(match[match.lastgroup or 0].split())
    if match["bare"] and speaker.isdigit():
        return None
    known = is_nobody(speaker) or placeholder_label(speaker) is not None
    if not known and is_heading(speaker):
        return None
    marked_up = not match["bare"] or bool(match["dash"] and looks_like_name(speaker))
    return Prefix(speaker, text[match.end() :], known or marked_up)


def is_heading(speaker: str) -> bool:
    """`Note`, `Step 2`, `Side note`, `Action item`: words that introduce text, and not a person."""
    words = [word for word in speaker.split() if not word.isdigit()]
    if not words or fold(words[-1]) not in _NOT_SPEAKERS:
        return not words
    # Vincent Price is a person, and "Unit price" is not.
    return words[-1].islower() or fold(words[0]) in _NOT_SPEAKERS or fold(words[-1]) == "note"


def could_be_name(speaker: str) -> bool:
    words = _ASIDE.sub("", speaker).split()
    if speaker[0].lower() == speaker[0].upper() and len(words) == 1:  # a script with no capitals
        return len(words[0]) <= 8 and not _SPEECH_VERB.search(words[0][1:])
    return 0 < len(words) <= 5 and not _FUNCTION_WORDS & set(map(fold, words[1:] or words))


def looks_like_name(speaker: str) -> bool:
    words = _ASIDE.sub("", speaker).split()
    capitalised = all(not word[0].islower() or word in _PARTICLES for word in words)
    return capitalised and could_be_name(speaker)


def speaker_prefixes(texts: Sequence[str]) -> list[Prefix | None]:
    """For each text of a file its speaker prefix, judged by whether the file has that habit."""
    found = list(map(prefix_of, texts))
    times = Counter(prefix.speaker for prefix in found if prefix)
    named = [bool(each and (each.certain or looks_like_name(each.speaker))) for each in found]
    dense = times.total() >= _DENSE * len(texts) and (any(named) or len(times) < times.total())
    habitual = any(named[:1]) or any(
        each and is_named and (times[each.speaker] > 1 or each.speaker.isupper())
        for each, is_named in zip(found, named, strict=True)
    )

    def is_speaker(index: int, prefix: Prefix) -> bool:
        if prefix.certain:
            return True
        recurs, words = times[prefix.speaker] > 1, len(prefix.speaker.split())
        if not named[index]:  # "john smith" and "iPhone" do take part in meetings
            plain = prefix.speaker[0].islower() and words <= 2
            return dense and could_be_name(prefix.speaker) and (recurs or plain)
        if dense or not habitual:
            return dense
        opens_turn = not index or ends_sentence(texts[index - 1]) or not prefix.rest[:1].islower()
        return recurs or opens_turn or prefix.speaker.isupper()

    return [each if each and is_speaker(i, each) else None for i, each in enumerate(found)]
