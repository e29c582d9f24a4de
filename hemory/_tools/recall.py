"""`recall`: a few passages to put into the prompt before a user's turn, or nothing.

Most turns ask nothing about the past, and whatever is recalled for them costs tokens and distracts.
Yet a search finds something for nearly any turn. So the best passage must pass a test, which uses
two measures of the turn's words, each word weighted by its rarity in the vault:

- The *share* is how much of the turn the passage has, from 0 to 1. A word that the vault lacks
  altogether counts extra against it, since that suggests a subject which never came up.
- The *evidence* is the share times the total weight of the turn's words in the passage, where a
  word that was said only once weighs 1. Several rare words seldom meet by chance in any vault.

Either measure is enough if it reaches its `_Threshold`, which depends on the form of the turn:

    Example                      Form                        What is enough
    What did Dana want?          names a speaker             a small share
    Which oven did we choose?    is about the past           a share of under half
    When is the oven due?        other question, or a topic  a large share
    Can you pick an oven?        asks for work or advice     only evidence
    Make the oven hotter.        a statement or instruction  only strong evidence
    Thanks, go on!               small talk                  the vault is not even opened

The forms are told by English and Chinese words. In other languages, a turn is a question if it has
a question mark, a topic if it is short, and otherwise a statement.
"""

import math
import re
from collections.abc import Sequence
from heapq import nsmallest
from typing import NamedTuple, Self

from hemory._chats.own_answers import as_recalled, without_recalled
from hemory._core import arguments
from hemory._core.errors import QUESTION_LENGTH, InvalidInputError
from hemory._core.text import clean, lazy_pattern, quoted
from hemory._index.word_index import index_of
from hemory._index.words import is_unspaced, pairs_in, plain
from hemory._search.question import Question, is_only_asking
from hemory._search.ranking import Pick
from hemory._search.terms import Term
from hemory._storage.protocols import VaultReader
from hemory._tools.asking import Asking, Moment
from hemory._tools.filters import Filters
from hemory._tools.passages import PassagePages
from hemory._transcripts.redacting import RedactedVault
from hemory._vault import Vault


class _Threshold(NamedTuple):
    """A passage is worth recalling if it reaches either of these."""

    share: float
    evidence: float


_NAMES_A_SPEAKER = _Threshold(share=0.1, evidence=1)
_ABOUT_THE_PAST = _Threshold(share=0.4, evidence=1)
_QUESTION = _Threshold(share=0.7, evidence=0.7)
_REQUEST = _Threshold(share=math.inf, evidence=1.3)
_STATEMENT = _Threshold(share=math.inf, evidence=2)  # instructions count as statements

# A word that a large vault lacks counts `_UNSAID_FACTOR` times its weight. A small vault lacks many
# words even of a question that it can answer, so the factor shrinks: to half at `_SMALL_VAULT`
# lines, and towards 0 below that.
_UNSAID_FACTOR, _SMALL_VAULT = 3, 500


class _Weights(NamedTuple):
    """The weights of a turn's words in one vault, against which a passage is measured."""

    said: float  # the sum for the words that the vault has
    unsaid: float  # the sum for the others, with `_UNSAID_FACTOR` applied
    rarest: float  # about what a word weighs if it was said only once

    @classmethod
    def of(cls, terms: Sequence[Term], line_count: int) -> Self:
        # Text without spaces is searched as overlapping pairs of characters. A pair that only
        # straddles two words which were said is no word itself, so nobody need have said it.
        said_pairs = [term.word for term in terms if term.was_said and is_unspaced(term.word)]
        said_characters = set("".join(said_pairs))
        unsaid = sum(
            term.weight
            for term in terms
            # A term has no label if it need not be in a line, such as a speaker's name or a date.
            if term.label and not term.was_said and not said_characters.issuperset(term.word)
        )
        return cls(
            said=sum(term.covers for term in terms if term.forms),
            unsaid=unsaid * _UNSAID_FACTOR * line_count / (line_count + _SMALL_VAULT),
            rarest=math.log(line_count + 2),
        )

    def is_enough(self, coverage: float, threshold: _Threshold) -> bool:
        """Whether a passage reaches the threshold. `coverage` is the weight of the words in it."""
        total = self.said + self.unsaid  # 0 if the turn only names a speaker or a date
        share = coverage / total if total else 1
        return share >= threshold.share or share * coverage / self.rarest >= threshold.evidence


_ROUTINE_CHATS, _NEARLY_ALL = 4, 0.8  # see `_is_routine`
_MOST_TOKENS = 5_000  # words that are read from each end of a long turn
_MOST_WORDS = 24  # of a long turn's rarest words, which are searched for
_QUOTES = re.compile('["“”„«»「」『』]')  # removed, or quoted text would have to match
_SENTENCE_BREAK = lazy_pattern(r"(?<=[.!?؟])\s+|(?<=[。！？])")

_SMALL_TALK = set(
    """ah ahead alright appreciate appreciated awesome bye carry cheers continue cool correct
    day done evening exactly excellent fine go going good goodbye got great ha haha hello
    helpful helps hey hi hm hmm indeed just keep know let lgtm lol looks lot makes more morning
    next nice night no nope not now oh ok okay one perfect please proceed really retry right see
    sense sorry sounds stop sure t thank thanks thx try understood very wait welcome well works
    wow yeah yep yes yet bien bitte bonjour continua d accord danke dank gracias grazie hallo
    hola ja merci beaucoup muchas nein non obrigada obrigado oui si sigue vale vielen weiter да
    нет продолжай спасибо""".split()
)
# Small talk in Chinese, Japanese and Korean, which cannot be split off at spaces.
_UNSPACED_SMALL_TALK = lazy_pattern(
    "[谢謝]{2}你?|多[谢謝]|[继繼][续續]|你好|好的|可以|明白了?|收到|[没沒][问問][题題]|再[见見]"
    "|ありがとう(?:ございます|ございました)?|続けて(?:ください)?|こんにちは|はい|감사합니다|고마워요?|계속"
    r"|(?<!\w)[好嗯对對是行请請]+的?|[吧啊呀](?!\w)"
)

# The patterns that tell the form of a turn, each in English and then in Chinese.

# A request to look something up. Like `_REMEMBERING`, it is not itself searched for.
_LOOKING_UP = lazy_pattern(
    r"(?i)\b(?:do you know|(?:(?:can|could) you )?(?:tell me(?! an?\b)|give me the))\b"
    r"|^(?:(?:can|could) you )?(?:look up|find|summari[sz]e)\b|告[诉訴]我|(?:[帮幫]我)?[查找]一下"
)
_REMEMBERING = lazy_pattern(
    r"(?i)\b(?:(?:can|could|do) you )?(?:(?:remind me|remember)(?! to\b)|recall|last time)\b"
    r"|你?[还還]?[记記]得|上次"
)
_REPORTED_SPEECH = lazy_pattern(
    r"(?i)\b(?:said|told|talked|mentioned|brought up|discuss(?:ed|ion)|agreed|decided|promised)\b"
    r"|(?:[说說提聊]|[讨討][论論])[过過了到]"
)
_ASKING = lazy_pattern(  # Greek's question mark is a semicolon
    r"(?i)[?？؟]|[α-ώ];|^(?:what|when|where|which|who|why|how|did|does|is|are)\b"
    r"|什[么麼]|怎[么麼]|多少|[吗嗎哪谁誰]"
)
_PAST_TENSE = lazy_pattern(r"(?i)\b(?:did|was|were|had|have (?:I|we))\b")
_OWN_AFFAIRS = lazy_pattern(r"(?i)\b(?:my|our|(?:are|do) we)\b|我[们們的]")
# These point to something in the running chat, which no search can resolve.
_RUNNING_CHAT = lazy_pattern(
    r"(?i)\b(?:it|this|that|these|those|^(?:did|have) you)\b|它|[这這][个個段样樣些]"
)
# With these, a question asks for work or advice rather than for a fact.
_REQUESTING = lazy_pattern(r"(?i)\b(?:you|(?:can|could|shall|should) we|how (?:do|can) I)\b|你")
# Commands that are short enough to look like a topic, as "run tests" does.
_COMMAND = lazy_pattern(
    r"(?i)^(?:add|commit|delete|deploy|explain|fix|make|merge|push|remove|revert|run|undo|update"
    r"|use|write)\b|[帮幫给給]我|一[下个個点點]|^[请請把写寫]"
)
_LONGEST_TOPIC = 3  # words, in a turn such as "kitchen budget"
_FEW_WORDS = 2  # content words, which say too little without whatever "it" or "this" points to


def recall(vault: Vault, message: str, *, max_chars: int = 2_000) -> str:
    """Find what the vault has on a user's turn, as text to put into the prompt.

    Args:
        vault: The vault to search.
        message: The turn as it was typed, of any length. Quotes in it have no special meaning.
        max_chars: The most code points to return.

    Returns:
        Dated passages with their ids, marked as quotations. It is empty unless the vault probably
        holds what the turn asks about.

    Raises:
        InvalidInputError: The message is not text, or `max_chars` is not an integer of 1 or more.
        VaultError: The storage failed.
    """
    if not isinstance(message, str):
        raise InvalidInputError(f"message must be text; got {quoted(message)}")
    size = arguments.positive(max_chars, "max_chars")
    sentences = _sentences(message)
    if not sentences:
        return ""
    with RedactedVault(vault).read() as reader:
        for text in _texts_to_try(sentences):
            if found := _search(reader, text, size):
                try:
                    page = found.fill(size - len(as_recalled([])))
                except InvalidInputError:  # there is no room for any passage
                    return ""
                return as_recalled([row for each in page.passages for row in each.rows])
    return ""


def _sentences(message: str) -> list[str]:
    """Split a turn into sentences, and leave out those that are only small talk."""
    typed = without_recalled(message).split()
    if len(typed) >= 2 * _MOST_TOKENS:
        typed = typed[:_MOST_TOKENS] + typed[-_MOST_TOKENS:]
    text = clean(_QUOTES.sub(" ", " ".join(typed)))
    return [each.strip() for each in _SENTENCE_BREAK.split(text) if _content_words(each)]


def _content_words(text: str) -> list[str]:
    """Give a text's words, without small talk and without those that only make it a question."""
    words = plain(_UNSPACED_SMALL_TALK.sub(" ", text)).split()
    return [
        word
        for word in words
        if word not in _SMALL_TALK and not is_only_asking(word) and any(map(str.isalnum, word))
    ]


def _texts_to_try(sentences: list[str]) -> list[str]:
    """Give the whole turn, and then its last question alone, which the rest may have diluted."""
    questions = [each for each in sentences if _ASKING.search(each)]
    return list(dict.fromkeys([" ".join(sentences), *questions[-1:]]))


def _search(reader: VaultReader, text: str, size: int) -> PassagePages | None:
    """Search for a text, and give the passages if the best one reaches the text's threshold."""
    is_long = len(text) > QUESTION_LENGTH
    query = _rarest_words(reader, text) if is_long else _without_preamble(text)
    question = Question.read(query)
    if not question.words or not _content_words(query):  # as in "Tell me more"
        return None
    moment = Moment.now(reader, question)
    asking = Asking(reader, question, Filters(), moment, may_be_misheard=question.capitalised)
    if is_long:  # it has words of every form somewhere, so only a final question mark counts
        threshold = _QUESTION if _ASKING.match(text[-1]) else _STATEMENT
    else:
        threshold = _threshold_for(text, question, names_a_speaker=asking.names_a_speaker)
    weights = _Weights.of(asking.terms, index_of(reader).line_count)
    # If a passage with every word that was ever said would fall short, no line need be read.
    if not weights.is_enough(weights.said, threshold):
        return None
    picks = asking.ranking.pool(0, size).picks
    if not picks or not weights.is_enough(max(pick.coverage for pick in picks), threshold):
        return None
    if threshold in (_REQUEST, _STATEMENT) and _is_routine(question, weights, picks):
        return None
    return PassagePages(reader, picks, [], asking.ranking, size)


def _is_routine(question: Question, weights: _Weights, picks: Sequence[Pick]) -> bool:
    """Whether many chats have all of a turn's words, as they do for "fix the lint errors".

    Earlier copies of such a request tell nothing new. An identifier makes a turn specific, though.
    """
    if weights.unsaid or any(each.is_code for each in question.identifiers):
        return False
    whole = [pick for pick in picks if pick.coverage >= _NEARLY_ALL * weights.said]
    return len({pick.transcript for pick in whole if pick.scored.run.is_chat}) >= _ROUTINE_CHATS


def _without_preamble(text: str) -> str:
    """Remove words such as "do you remember", which are no part of what is asked."""
    return _LOOKING_UP.sub(" ", _REMEMBERING.sub(" ", text))


def _threshold_for(text: str, question: Question, *, names_a_speaker: bool) -> _Threshold:
    """Choose the threshold by the form of a text. `question` is the same text, parsed."""
    asked = _without_preamble(text)
    looks_back = _REMEMBERING.search(text) or _REPORTED_SPEECH.search(text)
    if not (looks_back or _ASKING.search(text) or _LOOKING_UP.search(text) or _is_topic(text)):
        return _STATEMENT
    if names_a_speaker:
        return _NAMES_A_SPEAKER
    has_few_words = len(_content_words(asked)) <= _FEW_WORDS and not question.period
    if has_few_words and _RUNNING_CHAT.search(asked):
        return _STATEMENT
    if looks_back or _PAST_TENSE.search(asked):
        return _ABOUT_THE_PAST
    if _REQUESTING.search(asked):
        return _REQUEST
    return _ABOUT_THE_PAST if _OWN_AFFAIRS.search(asked) else _QUESTION


def _is_topic(text: str) -> bool:
    """Whether a text is a few bare keywords, as one would type into a search box."""
    words = plain(text).split()
    if any(map(is_only_asking, words)) or _COMMAND.search(text):
        return False
    return len(words) <= _LONGEST_TOPIC


def _rarest_words(reader: VaultReader, text: str) -> str:
    """Shorten a long text to its rarest words that the vault has too."""
    words = dict.fromkeys(
        each
        for word in _content_words(text)
        for each in (pairs_in(word) if is_unspaced(word) else [word])
    )
    asked = [*words][:_MOST_TOKENS] + [*words][-_MOST_TOKENS:]
    counts = index_of(reader).word_counts(set(asked))
    rarest = nsmallest(_MOST_WORDS, sorted(counts), key=lambda word: counts[word])
    return " ".join(rarest)[:QUESTION_LENGTH]
