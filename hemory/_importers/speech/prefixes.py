"""Speakers who are named before their words, as in `Ana: Hello`.

A colon proves little, so the whole file is looked at first. If it has no habit of naming speakers,
no colon names one. If it has, whatever stands before the colon is a speaker, unless it stands there
only once and is unlike a name or is marked up unlike the others. Then it is in *doubt*: its words
go to nobody, and the report says so.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from hemory._importers.speech.speakers import is_heading, is_sentence, is_unnamed, looks_like_name

_FORMS = {
    "bracket": r"\[(?P<who>[^\[\]]{1,150})\]\s*[:：]",
    "bold": r"\*\*\[?(?P<who>[^*]{1,150}?)\]?\s?(?:[:：]\s*\*\*|\*\*\s?[:：])",
    "label": r"[\[(](?P<who>(?i:speaker|spk)[ _][\w?]{1,4})[\])]",
    "bold alone": r"\*\*(?P<who>[^*:：]{1,150})\*\*(?=\s*\S)",
    "bare": r"(?P<who>[^\s:：!?。！？\"“(\[*][^:：!?。！？]{0,149}?)\s?"
    r"(?::(?=\s|$)|：|:(?=[^\W\d_]))",
}
_PATTERNS = {
    form: re.compile(rf"(?:(?:[-–—•]|\* |>>?)\s*)?{shape}\s*") for form, shape in _FORMS.items()
}
_NEARLY_ALL = 0.85
_DENSE = 0.6  # the share of texts with a prefix, from which a text without one stands out


class Prefix(NamedTuple):
    speaker: str
    rest: str
    form: str


Opening = Prefix | Literal["doubt", "heading"] | None  # None is plain speech


def prefix_of(text: str) -> Prefix | None:
    """Find what would be the speaker, if the text opens with one."""
    for form, pattern in _PATTERNS.items():
        if (match := pattern.match(text)) and (who := " ".join(match["who"].split())):
            is_tight = form == "bare" and match[0].endswith(":") and match.end() < len(text)
            is_phone_number = sum(map(str.isdigit, who)) >= 7 and not re.search("[-/.].*[-/.]", who)
            if form == "bare" and not (is_phone_number or any(map(str.isalpha, who))):
                return None
            return Prefix(who, text[match.end() :], "tight" if is_tight else form)
    return None


class NamingStyle:
    """How a file names its speakers, as seen in all the texts that could open a turn."""

    def __init__(self, texts: Sequence[str]) -> None:
        found = [(index, prefix_of(text)) for index, text in enumerate(texts)]
        placed = {index: each for index, each in found if each and not is_heading(each.speaker)}
        prefixes = list(placed.values())
        forms = Counter(each.form for each in prefixes)
        self._form = max(forms, key=forms.__getitem__, default=None)
        self._times = Counter(each.speaker for each in prefixes)
        self._is_inline = 2 * sum(bool(each.rest) for each in prefixes) > len(prefixes)
        # A title above a few turns, or a footer below them, does not count against them.
        is_framed = len(prefixes) > 1 and 3 * len(prefixes) >= len(texts)
        extent = max(placed) - min(placed) + 1 if is_framed else len(texts)
        likely = sum(
            self.recurs(each.speaker) or not is_sentence(each.speaker) for each in prefixes
        )
        self.is_dense = likely >= _DENSE * extent
        self._is_in_every_text = likely >= _NEARLY_ALL * extent
        names = set(filter(looks_like_name, self._times))
        self.turns = sum(each.speaker in names or self.recurs(each.speaker) for each in prefixes)

        opens_with_name = 0 in placed and placed[0].speaker in names and placed[0].form != "tight"
        self.exists = (
            (self.is_dense and (self.turns > 0 or likely > 1))
            or opens_with_name
            or any(self.recurs(name) or is_unnamed(name) or name.isupper() for name in names)
            or self._form == "bracket"
        )

    def recurs(self, speaker: str) -> bool:
        return self._times[speaker] > (2 if is_sentence(speaker) else 1)

    def judge(self, text: str) -> Opening:
        prefix = prefix_of(text) if self.exists else None
        if prefix is None or self.recurs(prefix.speaker) or is_unnamed(prefix.speaker):
            return prefix
        if not prefix.rest and (
            is_heading(prefix.speaker) or (self._is_inline and prefix.form == "bold")
        ):
            return "heading"
        if prefix.form != self._form and prefix.form in ("tight", "bold alone"):
            return None
        is_marked = prefix.form == self._form and prefix.form in ("bracket", "bold")
        if is_heading(prefix.speaker) or (is_sentence(prefix.speaker) and not is_marked):
            return "doubt" if self.is_dense else None
        # A capital at the start alone is how a sentence begins, as in `Quick thought: no`.
        is_free_form = self._is_in_every_text or (self.is_dense and prefix.speaker[0].islower())
        fits = is_marked or is_free_form or looks_like_name(prefix.speaker)
        return prefix if fits and prefix.form in (self._form, "bracket") else "doubt"

    def judge_inside(self, text: str) -> Opening:
        """In the middle of a paragraph or a cue, a colon is likelier to be part of the speech."""
        prefix = prefix_of(text)
        if prefix is None or self._times[prefix.speaker] or is_unnamed(prefix.speaker):
            return prefix if self.exists else None
        if prefix.form == "bold" and not prefix.rest:
            return self.judge(text)
        if not (self.exists and looks_like_name(prefix.speaker)) or prefix.form == "tight":
            return None
        is_set_off = prefix.form != "bare" or text.startswith(("-", "–", "—", ">>"))
        return prefix if is_set_off or prefix.speaker.isupper() else "doubt"
