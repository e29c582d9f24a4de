"""Shared by the readers of transcript formats: making lines, and telling who speaks.

The module has four parts:

1. Joining a recogniser's words into lines, and splitting long speech at its sentences.
2. Judging a speaker's name by itself: it may be nobody (`Unknown`), a placeholder (`Speaker 2`),
   a heading (`Note`) or like a person's. A file's layout decides who speaks. The shape of a name
   is only evidence for choosing that layout, and for doubting a name that appears just once.
3. `assemble`, which turns a reader's `Transcript` into a `Recording`. Each speaker gets a
   *label*: an id such as `speaker_1`, which is valid only within that recording.
4. `NamingStyle`, which decides whether the `Ana:` of `Ana: Hello` names a speaker.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache, lru_cache
from itertools import count, pairwise
from typing import Literal, NamedTuple

from attrs import evolve

from hemory._core.arguments import as_id
from hemory._core.recording import GivenVoiceprint, Line, Recording, has_direction
from hemory._core.text import clean, fold, lazy_pattern
from hemory._importers.parsed import Transcript, Utterance
from hemory._index.words import closed_up, is_unspaced

# Words into lines, and long speech into sentences.

# Lengths are in code points.
MONOLOGUE_LENGTH = 2_000  # longer speech is always split
_LONG_LINE = 500  # longer speech is split if there are word times to split by
_SENTENCES_FROM = 200  # a line this long or longer is cut at the next end of a sentence
_PAUSE_SECONDS = 1.5  # a longer pause between two words ends a line
_ALIGN_REACH = 60  # how far past the previous word the next is sought in a segment's text

# Chinese, Japanese and Thai, and their punctuation. Korean has spaces.
_UNSPACED = (
    "[\u0e00-\u0e7f\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff01-\uff9f\U00020000-\U0003ffff]"
)
_IS_UNSPACED = lazy_pattern(_UNSPACED)
_NEEDLESS_SPACE = lazy_pattern(f"(?<={_UNSPACED}) (?={_UNSPACED})")
_SENTENCE_END = lazy_pattern(r"""[.!?…]["'”’)\]]*(?:\s+|$)|[。！？][”’」』）]*\s*""")
_LAST_SENTENCE_END = lazy_pattern(rf"(?:{_SENTENCE_END.pattern})\Z")
_COLOUR = lazy_pattern(
    r"\x1b\[[\d;:?]{0,60}[A-Za-z]|\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\x1b\(B"
)
_CLOSING = lazy_pattern(r"[.,!?;:…%)\]]+$")  # punctuation that takes no space before it


def joined(pieces: Iterable[str]) -> str:
    """Pieces of speech with spaces between them, except in scripts that have none."""
    parts = [part for part in map(str.strip, pieces) if part]
    if len(parts) == 1:
        return parts[0]
    return "".join(part + _space_between(part, after) for part, after in pairwise([*parts, ""]))


def tightened(text: str) -> str:
    """Undo a recogniser's spaces between Chinese or Japanese words."""
    return _NEEDLESS_SPACE.sub("", text)


def without_colours(text: str) -> str:
    """Remove a terminal's escape codes, with which recognisers colour words by confidence."""
    return _COLOUR.sub("", text) if "\x1b" in text else text


def ends_sentence(text: str) -> bool:
    return bool(_LAST_SENTENCE_END.search(text[-8:]))


def _space_between(before: str, after: str) -> str:
    unspaced = _IS_UNSPACED.match(before[-1:]) or _IS_UNSPACED.match(after[:1])
    return "" if unspaced or not after or _CLOSING.match(after) else " "


def with_spaces(words: Iterable[Utterance]) -> list[Utterance]:
    """Give each bare word the space that should follow it, and drop the empty ones."""
    bare = [evolve(word, text=word.text.strip()) for word in words if word.text.strip()]
    pairs = pairwise([*bare, Utterance("")])
    return [
        evolve(word, text=word.text + _space_between(word.text, after.text))
        for word, after in pairs
    ]


def lines_of_words(words: Iterable[Utterance]) -> Iterator[Utterance]:
    """Join words into lines, by speaker, pause and sentence. No spaces are added to them."""
    line: Utterance | None = None
    for word in words:
        if line and _starts_new_line(line, word):
            yield line
            line = None
        if line is None:
            line = word
        else:
            line = Utterance(
                line.text + word.text,
                word.start if line.start is None else line.start,
                word.end or line.end,
                line.speaker or word.speaker,
            )
    if line:
        yield line


def _starts_new_line(line: Utterance, word: Utterance) -> bool:
    """Whether a word starts a new line: after a change of speaker, a pause, or enough text.

    A word with neither a time nor a speaker is one that an aligner missed. It is no change of
    speaker.
    """
    if word.speaker != line.speaker and all(
        each.start is not None or each.speaker is not None for each in (line, word)
    ):
        return True
    if word.start is None:
        return len(line.text) > MONOLOGUE_LENGTH
    pause = word.start - (word.start if line.end is None else line.end)
    longest = _SENTENCES_FROM if ends_sentence(line.text) else _LONG_LINE
    return pause > _PAUSE_SECONDS or len(line.text) >= longest


def lines_of_segment(segment: Utterance, words: Sequence[Utterance]) -> list[Utterance]:
    """Return a recogniser's segment as one line, or several if it is long or changes speaker."""
    speakers = list(dict.fromkeys(word.speaker for word in words if word.speaker))
    segment = evolve(
        segment,
        speaker=segment.speaker or next(iter(speakers), None),
        start=next((each.start for each in (segment, *words) if each.start is not None), None),
    )
    if len(speakers) <= 1 and len(segment.text) <= _LONG_LINE:
        return [segment]
    lines = list(lines_of_words(aligned(segment.text, words)))
    if len(lines) <= 1:
        return [segment]
    if len(speakers) <= 1:
        return [evolve(line, speaker=segment.speaker) for line in lines]
    return lines


def aligned(text: str, words: Sequence[Utterance]) -> list[Utterance]:
    """Cut a segment's text into one piece for each of its timed words.

    The text is what gets stored, since it has the punctuation and may have words that the list
    lacks. So "Well, 25 people" with the words "well" and "people" gives "Well, 25 " and "people".
    """
    if not text.strip():
        return with_spaces(words)
    lowered = "".join(letter.lower()[0] for letter in text)  # the same length as the text
    found: list[tuple[int, Utterance]] = []
    position = 0
    for word in words:
        spelled = word.text.strip().lower()
        at = lowered.find(spelled, position, position + _ALIGN_REACH + len(spelled))
        if spelled and at >= 0:
            found.append((at if found else 0, word))
            position = at + len(spelled)
    ends = [at for at, _ in found[1:]] + [len(text)]
    pieces = [evolve(word, text=text[at:end]) for (at, word), end in zip(found, ends, strict=False)]
    return pieces or [Utterance(text)]


def split_monologue(said: Utterance) -> Iterator[Utterance]:
    """Split very long speech, at the ends of sentences if it has any.

    The pieces share the time of the whole in proportion to their lengths.
    """
    text, start = said.text, 0
    if len(text) <= MONOLOGUE_LENGTH:
        yield said
        return
    while start < len(text):
        stop = _next_cut(text, start)
        piece = evolve(said, text=text[start:stop])
        if said.start is not None and said.end is not None and said.end > said.start:
            pace = (said.end - said.start) / len(text)
            piece = evolve(piece, start=said.start + start * pace, end=said.start + stop * pace)
        yield piece
        start = stop


def _next_cut(text: str, start: int) -> int:
    """Find where the piece from `start` ends: after a sentence, or else after a space or comma."""
    limit = start + MONOLOGUE_LENGTH
    sentence = _SENTENCE_END.search(text, start + _SENTENCES_FROM, limit)
    if sentence and sentence.end() < limit:
        return sentence.end()
    if limit >= len(text):
        return len(text)
    last_break = max(text.rfind(each, start + _SENTENCES_FROM, limit) for each in " ，、")
    return last_break + 1 if last_break >= 0 else limit


# Judging a speaker's name without the rest of the file.

_NOBODY = lazy_pattern(
    r"(?:unknown|unidentified|unassigned)(?:[ _-]?(?:speaker|user))?|speaker[ _-]?(?:unknown|\?)"
    r"|none|null|n/a|uu|[-?]+|-1|未知(?:说话人|发言人)?"
)
# A bare number or letter for a speaker, such as `S1`, `B` or `2`.
_NUMBERED = lazy_pattern(r"[sp]\d{1,3}|[a-z]\d?|\d{1,2}[a-z]|\d{1,4}|[甲乙丙丁]")
# Words for a role. The "host" of one recording need not be the "host" of another.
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
# The other words that a placeholder may have, as in `Speaker B` or `the host`.
_BESIDE_A_ROLE = lazy_pattern(r"\d+|[a-z]|the|one|two|three|four|five|six|[甲乙丙丁一二三四五六]")
_LETTERED = lazy_pattern(r"(?:speaker|spk|voice|guest|participant|person|caller|user)[ _-][a-z]{2}")
_MARKUP = lazy_pattern(r"</?\w+>|^(?:[\s*_`@>]|- )+(?=\w)|[\s*_`:：]{1,9}$")
# Words that stand before a colon to introduce text, and name nobody.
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
# Words that are common in sentences, and rare in names.
_FUNCTION_WORDS = set(
    """i i'm we you he she it it's they this that that's there here here's is are was were be the
    my our your to and but what said says say like as for with in on at""".split()
)

_ASIDE = lazy_pattern(r"\s*(?:[(（\[].*|[|/,].*|\s[-–]\s.*)")  # "(she/her)", "| Sales", ", Chair"
_SPEECH_VERB = lazy_pattern("[说说问問是道的了，。]")  # signs of a Chinese sentence, such as "said"
_IN_TITLES = ("the", "and", "for")  # as in `Minister of the Environment and Climate Change`
_MOST_WORDS = 12  # in a name or title, even if all are capitalised
_NAMES_CACHED = 512  # a file's few names are judged again at each of its turns


@lru_cache(_NAMES_CACHED)
def is_nobody(speaker: str) -> bool:
    """Whether a name is empty, or says that the speaker is unknown."""
    return not speaker or bool(_NOBODY.fullmatch(fold(speaker)))


def without_markup(speaker: str) -> str:
    """Take tags, emphasis, a final colon and enclosing brackets off a name."""
    speaker = _MARKUP.sub("", speaker)
    return (
        speaker[1:-1].strip() if re.fullmatch(r"\[[^\]]+\]|\([^)]+\)|<[^>]+>", speaker) else speaker
    )


@lru_cache(_NAMES_CACHED)
def placeholder_label(speaker: str) -> str | None:
    """Return the label for a placeholder such as `SPEAKER_00` or `Patient 2`. A name gives None."""
    folded = fold(speaker)
    # Chinese has no space between a role and its number or letter, as in `发言人甲`.
    words = re.findall(r"\d+|[^\W\d_]+", re.sub("(?<=[人者宾])(?=.$)", " ", folded))
    others = [word for word in words if word not in _ROLES]
    is_role = others != words and all(map(_BESIDE_A_ROLE.fullmatch, others))
    if not (is_role or _NUMBERED.fullmatch(folded) or _LETTERED.fullmatch(folded)):
        return None
    return f"speaker_{folded}" if folded.isdigit() else as_id(speaker)


def local_label(speaker: str) -> str | None:
    """Return a label if `speaker` identifies someone only within one recording, or else None.

    Placeholders, initials (`JD`) and mere symbols get a label, since they may stand for other
    people in other recordings. Pass only text that is already known to be a speaker.
    """
    if not any(map(str.isalnum, speaker)):
        return "speaker"
    return placeholder_label(speaker) or (
        speaker if re.fullmatch(r"[A-Z]{2}\d*", speaker) else None
    )


@lru_cache(_NAMES_CACHED)
def is_unnamed(speaker: str) -> bool:
    return is_nobody(speaker) or placeholder_label(speaker) is not None


@lru_cache(_NAMES_CACHED)
def is_heading(speaker: str) -> bool:
    """Whether `speaker` introduces text, not a person, like `Note`, `Step 2` or `Action item`."""
    words = [word for word in speaker.split() if not word.isdigit()]
    if is_unnamed(speaker) or not words or fold(words[-1]) not in _HEADINGS:
        return False
    # Vincent Price is a person, and "Unit price" is not.
    return words[-1].islower() or fold(words[0]) in _HEADINGS or fold(words[-1]) == "note"


@lru_cache(_NAMES_CACHED)
def is_sentence(speaker: str) -> bool:
    """Whether `speaker` reads as the start of a sentence, as `So here is the thing` does."""
    words = _words_of(speaker)
    if len(words) == 1 and words[0].lower() == words[0].upper():  # a script with no capitals
        is_long = len(words[0]) > 12 and is_unspaced(words[0])
        return is_long or bool(_SPEECH_VERB.search(words[0][1:]))
    if _is_capitalised(words) and not (speaker.isupper() and len(words) > 2):
        return len(words) > _MOST_WORDS
    return not 0 < len(words) <= 4 or not _FUNCTION_WORDS.isdisjoint(map(fold, words))


@lru_cache(_NAMES_CACHED)
def looks_like_name(speaker: str) -> bool:
    """Whether `speaker` is a placeholder or unknown, or is capitalised like a name.

    A capitalised sentence or heading does not count.
    """
    if is_unnamed(speaker):
        return True
    return _is_capitalised(_words_of(speaker)) and not (is_sentence(speaker) or is_heading(speaker))


def _words_of(speaker: str) -> list[str]:
    """Split a name into words, without an aside such as `(she/her)`."""
    return (_ASIDE.sub("", speaker) or speaker).split()


def _is_capitalised(words: list[str]) -> bool:
    """Whether words are capitalised as a name is, allowing for `Ludwig van der Rohe`."""
    plain = [word for word in words if word.islower()]
    are_particles = all(
        word in _IN_TITLES or (len(word) <= 3 and word not in _FUNCTION_WORDS) for word in plain
    )
    return are_particles and not any(map(str.islower, words[:1] + words[-1:]))


# A reader's transcript as a `Recording`: labels, names, and a time for every line.

# A line with no time starts this many seconds after the start of the line before it. The step
# keeps the lines in order, and is too small to be taken for a measured time.
_UNTIMED_STEP = 0.001


def assemble(
    transcript: Transcript, id: str, started_at: datetime, timezone: str | None, title: str
) -> Recording:
    """Make a recording of a transcript whose times are already offsets from `started_at`."""
    speakers = _SpeakerLabels(transcript)
    label_of = cache(speakers.label_of)
    lines: list[Line] = []
    for whole in transcript.said:
        if not clean(whole.text.replace("\ufffd", "")):
            continue
        label = label_of(whole.speaker, whole.voice_key)
        for said in split_monologue(whole):
            following = lines[-1].start + _UNTIMED_STEP if lines else 0
            start = following if said.start is None else said.start
            lines.append(Line(start, said.end, label, closed_up(said.text)))
    spoken = [line for line in lines if line.text]
    return Recording(
        id,
        started_at,
        timezone,
        spoken,
        speakers.voiceprints,
        speakers.names,
        title,
        transcript.tags,
        transcript.media,
    )


class _SpeakerLabels:
    """Gives a recording's speakers their labels, and collects their names and voiceprints.

    A voiceprint (an id or an embedding) identifies a speaker across recordings. Labels are numbered
    by first appearance, so appending to a file does not change its earlier labels.
    """

    def __init__(self, transcript: Transcript) -> None:
        self._embeddings = transcript.embeddings
        self._labels: dict[tuple[str, str | None], str] = {}
        self._taken: set[str] = set()
        self._numbers = count(1)
        self.voiceprints: dict[str, GivenVoiceprint] = {}
        self.names: dict[str, str] = {}

    def label_of(self, written: str | None, voice_key: str | None) -> str | None:
        speaker = without_markup(clean(written or ""))
        if is_nobody(speaker):
            if voice_key is None:
                return None
            speaker = "speaker"
        identity = (fold(speaker), voice_key)
        if identity not in self._labels:
            self._labels[identity] = self._introduce(speaker, voice_key)
        return self._labels[identity]

    def _introduce(self, speaker: str, voice_key: str | None) -> str:
        """Choose the label for a new speaker: the placeholder itself, or a free `speaker_N`."""
        label = placeholder = local_label(speaker)
        while label is None or label in self._taken:
            label = f"speaker_{next(self._numbers)}"
        self._taken.add(label)
        if placeholder is None:
            self.names[label] = speaker
        embedding = self._embeddings.get(speaker)
        if voice_key:
            self.voiceprints[label] = voice_key
        elif embedding and has_direction(embedding):
            self.voiceprints[label] = embedding
        elif self._embeddings and placeholder:
            self.voiceprints[label] = None  # the diarizer heard too little of this one
        return label


# Speakers who are named before their words, as in `Ana: Hello`.

# The ways to write such a prefix, in the order in which they are tried: `[Ana]:`, `**Ana:**`,
# `(Speaker 1)`, `**Ana**` and `Ana:`. The last has the form "tight" if no space follows its colon.

_FORMS = {
    "bracket": r"\[(?P<who>[^\[\]]{1,150})\]\s*[:：]",
    "bold": r"\*\*\[?(?P<who>[^*]{1,150}?)\]?\s?(?:[:：]\s*\*\*|\*\*\s?[:：])",
    "label": r"[\[(](?P<who>(?i:speaker|spk)[ _][\w?]{1,4})[\])]",
    "bold alone": r"\*\*(?P<who>[^*:：]{1,150})\*\*(?=\s*\S)",
    "bare": r"(?P<who>[^\s:：!?。！？\"“(\[*][^:：!?。！？]{0,149}?)\s?"
    r"(?::(?=\s|$)|：|:(?=[^\W\d_]))",
}
_PATTERNS = {
    form: lazy_pattern(rf"(?:(?:[-–—•]|\* |>>?)\s*)?{shape}\s*") for form, shape in _FORMS.items()
}
_NEARLY_ALL = 0.85  # if this share of texts has a prefix, a speaker need not look like a name
_DENSE = 0.6  # if this share of texts has a prefix, `NamingStyle.is_dense` is true


class Prefix(NamedTuple):
    """A text that was split into what may be a speaker's name, and the rest."""

    speaker: str
    rest: str
    form: str  # a key of `_FORMS`, or "tight"


Opening = Prefix | Literal["doubt", "heading"] | None  # None is plain speech


def prefix_of(text: str) -> Prefix | None:
    """Split off what would be the speaker, if the text opens with something of that shape.

    A bare prefix needs a letter or must be a phone number, so the `10:` of a time is none.
    """
    # Most texts open with a letter, and can then have only the bare form.
    if text[:1].isalpha():
        forms = ["bare"] if ":" in text or "：" in text else []
    else:
        forms = list(_PATTERNS)
    for form in forms:
        if (match := _PATTERNS[form].match(text)) and (who := " ".join(match["who"].split())):
            if form == "bare" and not _may_be_bare(who):
                return None
            rest = text[match.end() :]
            is_tight = form == "bare" and rest and match[0].endswith(":")
            return Prefix(who, rest, "tight" if is_tight else form)
    return None


@lru_cache(_NAMES_CACHED)
def _may_be_bare(who: str) -> bool:
    is_phone_number = sum(map(str.isdigit, who)) >= 7 and not re.search("[-/.].*[-/.]", who)
    return is_phone_number or any(map(str.isalpha, who))


class NamingStyle:
    """How a file names its speakers, as seen in all the texts that could open a turn.

    A colon proves little, so the whole file is looked at first. If the file does not name its
    speakers as a rule, no colon names one. If it does, whatever stands before a colon is a speaker,
    unless it appears only once and is either unlike a name or marked up unlike the others. Then it
    is in *doubt*: the words are stored without a speaker, and the import's report says so.

    Attributes:
        exists: Whether the file names its speakers in this way at all.
        is_dense: Whether most texts open with a speaker.
        turns: How many texts open with a prefix that recurs or looks like a name.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self._prefixes = {text: prefix_of(text) for text in texts}
        found = enumerate(self._prefixes[text] for text in texts)
        placed = {index: each for index, each in found if each and not is_heading(each.speaker)}
        prefixes = list(placed.values())
        forms = Counter(each.form for each in prefixes)
        self._form = max(forms, key=lambda form: forms[form], default=None)  # the usual one
        self._counts = Counter(each.speaker for each in prefixes)
        # Whether the words usually follow the name on the same line.
        self._is_inline = 2 * sum(bool(each.rest) for each in prefixes) > len(prefixes)
        # If a third of the texts have a prefix, measure their share only from the first prefix to
        # the last, so that a title or a footer does not lower it.
        is_framed = len(prefixes) > 1 and 3 * len(prefixes) >= len(texts)
        extent = max(placed) - min(placed) + 1 if is_framed else len(texts)
        counts = self._counts.items()
        likely = sum(count for name, count in counts if self.recurs(name) or not is_sentence(name))
        self.is_dense = likely >= _DENSE * extent
        self._is_in_every_text = likely >= _NEARLY_ALL * extent
        names = {speaker for speaker in self._counts if looks_like_name(speaker)}
        self.turns = sum(count for name, count in counts if name in names or self.recurs(name))

        opens_with_name = 0 in placed and placed[0].speaker in names and placed[0].form != "tight"
        self.exists = (
            (self.is_dense and (self.turns > 0 or likely > 1))
            or opens_with_name
            or any(self.recurs(name) or is_unnamed(name) or name.isupper() for name in names)
            or self._form == "bracket"
        )

    def recurs(self, speaker: str) -> bool:
        """Whether a prefix opens two texts, or three if it reads like part of a sentence."""
        return self._counts[speaker] > (2 if is_sentence(speaker) else 1)

    def judge(self, text: str) -> Opening:
        """Decide what opens a text that could start a turn.

        Returns the `Prefix` of a speaker, "heading" for a heading on a line of its own, "doubt" if
        the prefix may or may not be a speaker, and None for plain speech.
        """
        if not self.exists:
            return None
        prefix = self._prefixes[text] if text in self._prefixes else prefix_of(text)
        if prefix is None or self.recurs(prefix.speaker) or is_unnamed(prefix.speaker):
            return prefix
        if not prefix.rest and (
            is_heading(prefix.speaker) or (self._is_inline and prefix.form == "bold")
        ):
            return "heading"
        if prefix.form != self._form and prefix.form in ("tight", "bold alone"):
            return None
        has_usual_markup = prefix.form == self._form and prefix.form in ("bracket", "bold")
        if is_heading(prefix.speaker) or (is_sentence(prefix.speaker) and not has_usual_markup):
            return "doubt" if self.is_dense else None
        # `Quick thought: no` is capitalised like a sentence, so that prefix is a speaker only if
        # nearly every text has one. For a lower-case prefix, such as `ana:`, `is_dense` is enough.
        is_free_form = self._is_in_every_text or (self.is_dense and prefix.speaker[0].islower())
        fits = has_usual_markup or is_free_form or looks_like_name(prefix.speaker)
        return prefix if fits and prefix.form in (self._form, "bracket") else "doubt"

    def judge_inside(self, text: str) -> Opening:
        """Like `judge`, for a line in the middle of a paragraph or a subtitle cue.

        There a colon is likelier to be part of the speech. So a name that opens no other turn
        counts only if markup, a dash or capitals set it off.
        """
        prefix = prefix_of(text)
        if prefix is None or self._counts[prefix.speaker] or is_unnamed(prefix.speaker):
            return prefix if self.exists else None
        if prefix.form == "bold" and not prefix.rest:
            return self.judge(text)
        if not (self.exists and looks_like_name(prefix.speaker)) or prefix.form == "tight":
            return None
        is_set_off = prefix.form != "bare" or text.startswith(("-", "–", "—", ">>"))
        return prefix if is_set_off or prefix.speaker.isupper() else "doubt"
