"""What a speaker's name says by itself: that it is nobody, a placeholder, or like a person's.

A file's layout decides who speaks. The shape of a name is only evidence for choosing that layout,
and for doubting what stands in the speaker's place just once.
"""

import re

from hemory._search.words import is_unspaced
from hemory._values.names import as_id
from hemory._values.text import fold

_NOBODY = re.compile(
    r"(?:unknown|unidentified|unassigned)(?:[ _-]?(?:speaker|user))?|speaker[ _-]?(?:unknown|\?)"
    r"|none|null|n/a|uu|[-?]+|-1|未知(?:说话人|发言人)?"
)
_NUMBERED = re.compile(r"[sp]\d{1,3}|[a-z]\d?|\d{1,2}[a-z]|\d{1,4}|[甲乙丙丁]")
# These say what someone is in one recording, not who they are in all of them.
_ROLES = set(
    """speaker speakers spk spkr voice voices channel ch track mic microphone audio system remote
    local room phone iphone ipad android zoom other others unknown unidentified anonymous person
    man woman men women male female boy girl child children kid adult mother father mom mum dad
    parent narrator announcer interviewer interviewee host cohost co guest moderator facilitator
    presenter panelist chair audience member attendee participant caller callee agent customer
    operator rep representative support sales prospect client patient doctor nurse clinician
    physician therapist counselor counsellor coach mentor student students teacher tutor
    instructor lecturer professor class candidate recruiter applicant manager employee researcher
    respondent informant reporter journalist analyst witness judge court officer lawyer attorney
    counsel defendant plaintiff clerk interpreter translator staff me you them user human assistant
    ai bot all both everyone everybody multiple several group crowd question answer questioner
    sprecher sprecherin teilnehmer teilnehmerin kunde kundin arzt ärztin patientin moderatorin
    befragter befragte locuteur intervenant médecin hablante orador participante paciente cliente
    médico entrevistador entrevistado falante parlante relatore spreker спикер говорящий ведущий
    男 女 男声 女声 主持人 嘉宾 旁白 我 对方 说话人 发言人 讲话人 說話人 發言人
    参会人 医生 患者 病人 客户 客服 老师 学生 用户 面试官 候选人 记者 受访者
    話者 スピーカー 参加者 発言者 司会 화자 참석자 발화자 진행자""".split()
)
_BESIDE_A_ROLE = re.compile(r"\d+|[a-z]|the|one|two|three|four|five|six|[甲乙丙丁一二三四五六]")
_LETTERED = re.compile(r"(?:speaker|spk|voice|guest|participant|person|caller|user)[ _-][a-z]{2}")
_MARKUP = re.compile(r"</?\w+>|^(?:[\s*_`@>]|- )+(?=\w)|[\s*_`:：]{1,9}$")
_HEADINGS = set(
    """note notes nb n.b. ps p.s. warning caution important attention tip hint reminder remember
    update edit correction disclaimer example summary conclusion result results
    problem solution goal reason source title subject topic topics date time duration location
    agenda attendees participants speakers keywords transcript language step item chapter part
    section point rule option number first second third last next finally also plus again then now
    so well okay ok yes no look listen see todo action decision status error info fact breaking
    key main fun pro meeting start end resources links references overview steps items decisions
    quote link url email phone price total music sound translation subtitles captions http https
    today tomorrow yesterday monday tuesday wednesday thursday friday saturday sunday one two three
    注 注意 备注 提示 警告 例如 比如 问题 答案 总结 结论 第一 第二 第三 首先 其次 最后
    时间 日期 地点 主题 标题 重点 原因 例 補足""".split()
)
_FUNCTION_WORDS = set(
    """i i'm we you he she it it's they this that that's there here here's is are was were be the
    my our your to and but what said says say like as for with in on at""".split()
)

_ASIDE = re.compile(r"\s*(?:[(（\[].*|[|/,].*|\s[-–]\s.*)")  # "(she/her)", "| Sales", ", Chair"
_SPEECH_VERB = re.compile("[说说问問是道的了，。]")
_IN_TITLES = ("the", "and", "for")  # as in `Minister of the Environment and Climate Change`
_MOST_WORDS = 12


def is_nobody(speaker: str) -> bool:
    return not speaker or bool(_NOBODY.fullmatch(fold(speaker)))


def without_markup(speaker: str) -> str:
    speaker = _MARKUP.sub("", speaker)
    return (
        speaker[1:-1].strip() if re.fullmatch(r"\[[^\]]+\]|\([^)]+\)|<[^>]+>", speaker) else speaker
    )


def placeholder_label(speaker: str) -> str | None:
    """Give the local label for one like `SPEAKER_00` or `Patient 2`, and None for a name."""
    folded = fold(speaker)
    words = re.findall(r"\d+|[^\W\d_]+", re.sub("(?<=[人者宾])(?=.$)", " ", folded))
    others = [word for word in words if word not in _ROLES]
    is_role = others != words and all(map(_BESIDE_A_ROLE.fullmatch, others))
    if not (is_role or _NUMBERED.fullmatch(folded) or _LETTERED.fullmatch(folded)):
        return None
    return f"speaker_{folded}" if folded.isdigit() else as_id(speaker)


def local_label(speaker: str) -> str | None:
    """Do the same for a sure speaker. Initials and signs stand for others in other recordings."""
    if not any(map(str.isalnum, speaker)):
        return "speaker"
    return placeholder_label(speaker) or (
        speaker if re.fullmatch(r"[A-Z]{2}\d*", speaker) else None
    )


def is_unnamed(speaker: str) -> bool:
    return is_nobody(speaker) or placeholder_label(speaker) is not None


def is_heading(speaker: str) -> bool:
    """`Note`, `Step 2`, `Side note`, `Action item`: words that introduce text, and not a person."""
    words = [word for word in speaker.split() if not word.isdigit()]
    if is_unnamed(speaker) or not words or fold(words[-1]) not in _HEADINGS:
        return False
    # Vincent Price is a person, and "Unit price" is not.
    return words[-1].islower() or fold(words[0]) in _HEADINGS or fold(words[-1]) == "note"


def is_sentence(speaker: str) -> bool:
    """Whether it reads as the start of something said, as `So here is the thing` does."""
    words = _words_of(speaker)
    if len(words) == 1 and words[0].lower() == words[0].upper():  # a script with no capitals
        is_long = len(words[0]) > 12 and is_unspaced(words[0])
        return is_long or bool(_SPEECH_VERB.search(words[0][1:]))
    if _is_capitalised(words) and not (speaker.isupper() and len(words) > 2):
        return len(words) > _MOST_WORDS
    return not 0 < len(words) <= 4 or not _FUNCTION_WORDS.isdisjoint(map(fold, words))


def looks_like_name(speaker: str) -> bool:
    """Whether it is a placeholder, or is written as names are and as little else is."""
    if is_unnamed(speaker):
        return True
    return _is_capitalised(_words_of(speaker)) and not (is_sentence(speaker) or is_heading(speaker))


def _words_of(speaker: str) -> list[str]:
    return (_ASIDE.sub("", speaker) or speaker).split()


def _is_capitalised(words: list[str]) -> bool:
    """Short words in the middle may be in lower case, as in `Ludwig van der Rohe`."""
    plain = [word for word in words if word.islower()]
    are_particles = all(
        word in _IN_TITLES or (len(word) <= 3 and word not in _FUNCTION_WORDS) for word in plain
    )
    return are_particles and not any(map(str.islower, words[:1] + words[-1:]))
