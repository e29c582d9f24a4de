"""Search results for a program: `get_passages`, `get_transcripts` and `recall`.

The first two run the same code as `find_passages` and `list_transcripts`, and return values in
place of pages. Where those tools return an `# error:` row, these raise an exception.

`recall` gives a few passages to put into a prompt before a turn, or nothing. Most turns of a
conversation ask nothing about the past, and whatever is recalled for them costs tokens and
distracts. So a turn is passed over if it is only small talk, or if even the best passage shares
only common words with it.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from heapq import nsmallest
from itertools import islice
from typing import TypedDict, Unpack

from hemory._chats.messages import shown_text
from hemory._chats.own_answers import as_recalled, without_recalled
from hemory._core import arguments
from hemory._core.errors import QUESTION_LENGTH, InvalidInputError
from hemory._core.localizer import Localizer
from hemory._core.results import Passage, PassageLine, Transcript
from hemory._core.text import clean, quoted
from hemory._index.word_index import index_of
from hemory._index.words import is_unspaced, pairs_in, plain
from hemory._search.entries import Entry
from hemory._search.question import Question, is_only_asking
from hemory._storage.lines import listing_key
from hemory._storage.protocols import NO_LIMIT, VaultReader
from hemory._storage.records import TranscriptRecord
from hemory._tools import formatters
from hemory._tools.asking import Asking, Moment, read_question, read_related
from hemory._tools.filters import Filters
from hemory._tools.find_passages import every_passage, read_order
from hemory._tools.formatters import localizer
from hemory._tools.list_transcripts import described, hits_of, listed
from hemory._tools.passages import PassagePages, PrintedPassage, in_time
from hemory._tools.transcript_rows import Speakers, local_time, number_of, voices_of
from hemory._transcripts.redacting import RedactedVault
from hemory._transcripts.summaries import as_summary
from hemory._vault import Vault

_AT_A_TIME = 200  # transcripts that `get_transcripts` reads in one transaction


class _SharedFilters(TypedDict, total=False):
    when: str | None
    started_at: str | datetime | None
    ended_at: str | datetime | None
    local_day: str | date | None
    speaker: str | None
    present: Sequence[str] | None
    tag: str | None
    project: str | None
    source: str | None
    roles: Sequence[str] | None


class LineFilters(_SharedFilters, total=False):
    """The keyword arguments of `get_evidence`."""

    recording_id: str | None
    conversation_id: str | None


class PassageFilters(LineFilters, total=False):
    """The keyword arguments of `get_passages`."""

    order: str | None


class TranscriptFilters(_SharedFilters, total=False):
    """The keyword arguments of `get_transcripts`."""

    title: str | None


def get_passages(
    vault: Vault,
    query: str,
    *,
    related: Sequence[str] | None = (),
    limit: int = 5,
    **filters: Unpack[PassageFilters],
) -> list[Passage]:
    """Find the passages that `find_passages` prints, in its order.

    Args:
        vault: The vault to search.
        query: As in `find_passages`.
        related: As in `find_passages`.
        limit: The most passages to return.
        **filters: Any filter of `find_passages`, or its `order`.

    Returns:
        The passages, the best first.

    Raises:
        InvalidInputError: An argument is unknown or malformed.
        NotFoundError: There is no such person, recording or chat.
        VaultError: The storage failed.
    """
    arguments.require_known(filters, PassageFilters.__annotations__, "get_passages")
    question, order = read_question(query), read_order(filters.get("order"))
    added = read_related(related, question)
    most = min(arguments.positive(limit, "limit"), NO_LIMIT)
    with RedactedVault(vault).read() as reader:
        every = every_passage(reader, question, added, Filters.given(reader, filters))
        found = list(islice(every, most))
        return as_passages(reader, sorted(found, key=in_time) if order == "time" else found)


def as_passages(reader: VaultReader, found: Sequence[PrintedPassage]) -> list[Passage]:
    transcripts = described(reader, [each.transcript for each in found])
    speakers = Speakers(reader, voices_of(entry for each in found for entry in each.entries))
    clock = localizer(reader)
    return [
        Passage(
            transcript=transcript,
            score=each.score,
            lines=tuple(_line(entry, each.transcript, speakers, clock) for entry in each.entries),
            summaries=tuple(as_summary(one, each.transcript) for one in each.summaries),
        )
        for each, (transcript, _) in zip(found, transcripts, strict=True)
    ]


def get_transcripts(
    vault: Vault, keywords: Sequence[str] | None = (), **filters: Unpack[TranscriptFilters]
) -> Iterator[Transcript]:
    """Go through all the recordings and chats that `list_transcripts` prints, newest first.

    They are read a few at a time, and no transaction stays open in between.

    Args:
        vault: The vault to read.
        keywords: As in `list_transcripts`.
        **filters: Any filter of `list_transcripts`.

    Returns:
        An iterator of transcripts.

    Raises:
        InvalidInputError: An argument is unknown or malformed.
        NotFoundError: There is no such person.
        VaultError: The storage failed.
    """
    arguments.require_known(filters, TranscriptFilters.__annotations__, "get_transcripts")
    words = arguments.keywords(keywords)
    with RedactedVault(vault).read() as reader:
        chosen = Filters.given(reader, filters)
        if words:
            hits = hits_of(reader, chosen, words)
            found = described(reader, sorted(hits, key=listing_key, reverse=True), hits)
            return (transcript for transcript, _ in found)
    return _every_transcript(vault, chosen)


def _every_transcript(vault: Vault, filters: Filters) -> Iterator[Transcript]:
    before = None
    while True:
        with RedactedVault(vault).read() as reader:
            records = list(islice(listed(reader, filters, before, _AT_A_TIME), _AT_A_TIME))
            found = described(reader, records)
        yield from (transcript for transcript, _ in found)
        if len(records) < _AT_A_TIME:
            return
        before = listing_key(records[-1])


def _line(
    entry: Entry, transcript: TranscriptRecord, speakers: Speakers, clock: Localizer
) -> PassageLine:
    line, person = entry.line, speakers.person_of(entry)
    return PassageLine(
        number=number_of(entry),
        at=local_time(entry.ms, transcript, clock),
        start=(line.spoken_ms - (transcript.started_ms or 0)) / 1000 if line else None,
        speaker=formatters.shown_name(person) if person else None,
        role=None if line else entry.role,
        text=entry.text if line else shown_text(entry.message),
    )


# `recall`

# `recall` returns nothing unless, for some passage, the summed weight of the turn's terms in and
# beside it is at least this fraction of the weight of the turn's rarest word.
_LEAST_COVERAGE = 0.5
_MOST_TOKENS = 5_000  # words that are read from each end of a long turn
_MOST_WORDS = 24  # of a long turn's rarest words, which become the question
_QUOTES = re.compile('["“”„«»「」『』]')  # removed, or quoted text would have to match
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
_UNSPACED_SMALL_TALK = re.compile(
    "[谢謝]{2}你?|多[谢謝]|[继繼][续續]|你好|好的|可以|明白了?|收到|[没沒][问問][题題]|再[见見]"
    "|ありがとう(?:ございます|ございました)?|続けて(?:ください)?|こんにちは|はい|감사합니다|고마워요?|계속"
    r"|(?<!\w)[好嗯对對是行请請]+的?|[吧啊呀](?!\w)"
)


def recall(vault: Vault, message: str, *, max_chars: int = 2_000) -> str:
    """Find what the vault has on a user's turn, as text to put into the prompt.

    Args:
        vault: The vault to search.
        message: The turn as it was typed, of any length. Quotes in it have no special meaning.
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
    if len(typed) >= 2 * _MOST_TOKENS:
        typed = typed[:_MOST_TOKENS] + typed[-_MOST_TOKENS:]
    text = clean(_QUOTES.sub(" ", " ".join(typed)))
    if not any(map(str.isalnum, "".join(_content_words(text)))):
        return ""
    with RedactedVault(vault).read() as reader:
        question = Question.read(text if len(text) <= QUESTION_LENGTH else _rarest(reader, text))
        if not question.words:
            return ""
        asking = Asking(reader, question, Filters(), Moment.now(reader, question))
        picks = asking.ranking.pool(0, size).picks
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


def _content_words(text: str) -> list[str]:
    """Give a turn's words, without small talk and without those that only make it a question."""
    words = plain(_UNSPACED_SMALL_TALK.sub(" ", text)).split()
    return [word for word in words if word not in _SMALL_TALK and not is_only_asking(word)]


def _rarest(reader: VaultReader, text: str) -> str:
    """Make a question out of a long turn, from its rarest words that the vault has too."""
    words = dict.fromkeys(
        each
        for word in _content_words(text)
        for each in (pairs_in(word) if is_unspaced(word) else [word])
    )
    asked = [*words][:_MOST_TOKENS] + [*words][-_MOST_TOKENS:]
    counts = index_of(reader).word_counts(set(asked))
    rarest = nsmallest(_MOST_WORDS, sorted(counts), key=lambda word: counts[word])
    return " ".join(rarest)[:QUESTION_LENGTH]
