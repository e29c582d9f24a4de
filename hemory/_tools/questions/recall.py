"""`recall`: a few passages to put into a prompt before a turn, or nothing.

Most turns of a conversation ask nothing about the past, and whatever is recalled for them is paid
for and distracts. So a turn is passed over if it is only small talk, or if even the best passage
shares only common words with it.
"""

import re
from heapq import nsmallest

from hemory._chats.recalled import as_recalled, without_recalled
from hemory._search.index import index_of
from hemory._search.question import Question, is_only_asking
from hemory._search.words import is_unspaced, pairs_in, plain
from hemory._storage.protocols import VaultReader
from hemory._tools.questions.asking import Asking, Moment
from hemory._tools.questions.filters import Filters
from hemory._tools.questions.passages import PassagePages
from hemory._transcripts.redacted import RedactedVault
from hemory._values import arguments
from hemory._values.errors import InvalidInputError
from hemory._values.limits import QUESTION_LENGTH
from hemory._values.text import clean, quoted
from hemory._vault import Vault

_LEAST_COVERAGE = 0.5  # of the weight of the turn's rarest word, for the best passage
_MOST_TOKENS, _MOST_WORDS = 5_000, 24  # of a long turn: read from each end, and then asked for
_QUOTES = re.compile('["“”„«»「」『』]')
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
_UNSPACED_SMALL_TALK = re.compile(
    "[谢謝]{2}你?|多[谢謝]|[继繼][续續]|你好|好的|可以|明白了?|收到|[没沒][问問][题題]|再[见見]"
    "|ありがとう(?:ございます|ございました)?|続けて(?:ください)?|こんにちは|はい|감사합니다|고마워요?|계속"
    r"|(?<!\w)[好嗯对對是行请請]+的?|[吧啊呀](?!\w)"
)


def recall(vault: Vault, message: str, *, max_chars: int = 2_000) -> str:
    """Find what the vault has on a user's turn, as text to put into the prompt.

    Args:
        vault: The vault to search.
        message: The turn as it was typed, of any length. Nothing in it is taken for syntax.
        max_chars: The most code points to return.

    Returns:
        Dated passages with their ids, marked as quotations. It is empty if nothing is worth it.

    Raises:
        InvalidInputError: The message is not text, or `max_chars` is not an integer of 1 or more.
        VaultError: The storage failed.
    """
    if not isinstance(message, str):
        raise InvalidInputError(f"message must be text; got {quoted(message)}")
    size = arguments.positive(max_chars, "max_chars")
    typed = without_recalled(message).split()
    typed = typed if len(typed) < 2 * _MOST_TOKENS else typed[:_MOST_TOKENS] + typed[-_MOST_TOKENS:]
    text = clean(_QUOTES.sub(" ", " ".join(typed)))
    if not any(map(str.isalnum, "".join(_telling(text)))):
        return ""
    with RedactedVault(vault).read() as reader:
        question = Question.read(text if len(text) <= QUESTION_LENGTH else _rarest(reader, text))
        if not question.words:
            return ""
        asking = Asking(reader, question, Filters(), Moment.now(reader, question))
        picks, _ = asking.ranking.pool(0, size)
        rarest = max((each.weight for each in asking.terms if each.label), default=0)
        if not picks or max(each.coverage for each in picks) < _LEAST_COVERAGE * rarest:
            return ""
        try:
            page = PassagePages(reader, picks, [], asking.ranking, size).fill(
                size - len(as_recalled([]))
            )
        except InvalidInputError:  # there is no room for any
            return ""
    return as_recalled([row for each in page.passages for row in each.rows])


def _telling(text: str) -> list[str]:
    words = plain(_UNSPACED_SMALL_TALK.sub(" ", text)).split()
    return [word for word in words if word not in _SMALL_TALK and not is_only_asking(word)]


def _rarest(reader: VaultReader, text: str) -> str:
    """Boil a long turn down to its rarest words that the vault has too."""
    words = dict.fromkeys(
        each
        for word in _telling(text)
        for each in (pairs_in(word) if is_unspaced(word) else [word])
    )
    asked = [*words][:_MOST_TOKENS] + [*words][-_MOST_TOKENS:]
    counts = index_of(reader).word_counts(set(asked), ())
    rarest = nsmallest(_MOST_WORDS, sorted(counts), counts.__getitem__)
    return " ".join(rarest)[:QUESTION_LENGTH]
