"""Documents, and how their text becomes postings.

A *document* is what the index numbers: the lines of one chunk, a chat message, a title or a
summary. (A database splits a chunk whose lines are hours apart into several documents.) A document
has *places*. Those of speech are its lines, and those of a long message are its pieces of about 500
code points. Any other document has one place.

A *posting* says that a word is at one place of one document, and is two characters: the document's
*code* and then the place's. Places are below U+0100 and codes begin there, so a search for a code
in a string of postings finds nothing else.

Working out the words of a text is slow, and text repeats itself. So the text is only split into
*tokens*, at spaces and some punctuation, and postings are gathered by token. Then each distinct
token is turned into words once: the postings of `taxRate,` go to `tax`, `rate` and `taxrate`.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from string import punctuation
from typing import Any, NamedTuple, Self

from hemory._chats.messages import (
    decode_message,
    is_tool_use,
    role_of,
    shown_and_stored_texts,
    unescaped,
    without_escaped_breaks,
)
from hemory._chats.own_answers import is_searched_whole, searchable_message
from hemory._core.credentials import (
    RULES_VERSION,
    is_worth_a_look,
    redacted,
    redacted_line,
    without_credentials,
)
from hemory._core.text import clean, cleaned_lines, fold, fold_ascii, lazy_pattern, without_unknown
from hemory._index.chunks import ANNOTATION_BIT, CHUNK_LINES, chunk_of, is_chat
from hemory._index.words import (
    distinct_words,
    plain_of_folded,
    spaced_into_tokens,
    words_of_plain,
    words_of_token,
)
from hemory._storage.details import filter_terms
from hemory._storage.lines import UNTIMED_MS, StoredLine
from hemory._storage.records import (
    ConversationRecord,
    MessageRecord,
    Record,
    RecordingRecord,
    SummaryRecord,
)

# The kinds of record that are documents. A transcript's document is its title.
INDEXED: tuple[type[Record], ...] = (
    MessageRecord,
    RecordingRecord,
    ConversationRecord,
    SummaryRecord,
)
# The kinds of document. A `REPLY` is any message that is neither the user's nor a tool's.
SPEECH, BY_USER, REPLY, BY_TOOL, OF_RECORDING, OF_CHAT = range(1, 7)
PERIOD_BITS = 24  # a *period* is a slot of 2**24 ms, about 4.7 hours

FIRST_PLACE = 1  # the code point of place 0. A NUL separates the postings of two words
MOST_PLACES = 255  # of one document. The last has all the rest of a huge message
_PLACES = [(FIRST_PLACE + place).to_bytes(2, "little") for place in range(MOST_PLACES)]
# The suffix of a word that is stored but that no tool shows, such as the id of a tool call or a
# credential. No question can ask for the suffixed word, but `forget` must find it. It sorts right
# after the same word without the suffix.
UNSHOWN = " "

PIECE = 500  # code points
LONG_MESSAGE = 1_000  # code points, above which a message has pieces
_LONG_PARAGRAPH = 3_000  # code points. A paragraph is kept whole up to this, about half a page
# Matches up to `PIECE` code points, ending at the end of a sentence if possible, or else a word.
SENTENCES = lazy_pattern(rf".{{1,{PIECE}}}(?:$|[.!?] |[。！？]|\\n)|.{{1,{PIECE}}} |.{{1,{PIECE}}}")

DocumentKey = tuple[int, int]  # a document's chunk id, and the period in which it begins


class Tag(NamedTuple):
    """What the index keeps about a document, so that a search can rank it without reading it."""

    chunk: int
    ms: int  # when it begins, or `UNTIMED_MS`
    length: int  # of a message's text. It is 0 for other documents
    places: int  # how many it has. An annotation counts as none
    kind: int


class Document(NamedTuple):
    """All that decides how something is indexed. Equal documents have equal postings."""

    chunk: int
    ms: int  # when it begins, or `UNTIMED_MS`
    text: str  # its lines with line breaks between them, a message's stored body, or an annotation
    places: bytes = b""  # for each line, its position within the chunk
    # For speech: a `label_word` for each speaker who is not yet linked across recordings. For a
    # message: which of its tool results are hemory's own. For a title: the transcript's kind,
    # title, tags and project, by which filters find it.
    extra: tuple[str, ...] = ()
    is_redacted: bool = False  # whether it is known to have no credential

    @classmethod
    def of_lines(cls, lines: Sequence[StoredLine]) -> Self:
        """Make the document of all the lines of one chunk."""
        places = bytes([line.position % CHUNK_LINES for line in lines])
        text = "\n".join([line.text for line in lines])
        return cls(chunk_of(lines[0]), min(line.spoken_ms for line in lines), text, places)

    @classmethod
    def of_record(cls, record: Any) -> Self:
        """Make the document of an `INDEXED` record."""
        chunk = chunk_of(record)
        if isinstance(record, MessageRecord):
            ms = UNTIMED_MS if record.sent_ms is None else record.sent_ms
            is_redacted = record.redacted_by == RULES_VERSION
            return cls(chunk, ms, record.body, b"", (record.own_answers,), is_redacted)
        if isinstance(record, SummaryRecord):
            return cls(chunk, UNTIMED_MS, record.text)
        title, project = record.title or "", getattr(record, "project", None) or ""
        details = "chats" if is_chat(chunk) else "speech", title, record.tags, project
        return cls(chunk, UNTIMED_MS, title, extra=details)

    @property
    def key(self) -> DocumentKey:
        return self.chunk, self.ms >> PERIOD_BITS


def label_word(recording: int, label: str) -> str:
    """Make the index word that finds a label's lines when the label is later linked to a voice."""
    return f":{recording}:{label}"


def punctuation_in(text: str) -> list[str]:
    """Give a text's ASCII punctuation. Each is indexed as a word, for the search for substrings."""
    return [character for character in punctuation if character in text]


def pieces_of(text: str, longest_line: int = _LONG_PARAGRAPH) -> list[str]:
    """Group a text's lines into pieces. A line that is too long is parted between sentences."""
    pieces = [""]
    for line in filter(None, cleaned_lines(text)):
        parts = map(str.strip, SENTENCES.findall(line)) if len(line) > longest_line else [line]
        for part in parts:
            if pieces[-1] and len(pieces[-1]) + len(part) > PIECE:
                pieces.append(part)
            else:
                pieces[-1] = f"{pieces[-1]} {part}".lstrip()
    return pieces


# Postings in UTF-16. A list of strings would take more memory, and busy the garbage collector.
_Gathered = defaultdict[str, bytearray]


class Batch:
    """Gathers the postings of some documents: first by token, and at the end by word."""

    def __init__(self) -> None:
        self._spoken: _Gathered = defaultdict(bytearray)  # by the tokens of speech,
        self._written: _Gathered = defaultdict(bytearray)  # of messages,
        self._unshown: _Gathered = defaultdict(bytearray)  # and of what no tool shows
        self._by_word: _Gathered = defaultdict(bytearray)

    def add(self, document: Document, code: str) -> Tag:
        """Gather the postings of a document that has this `code`, and return its tag."""
        # So that every version of Python finds the same words, and can erase what another stored.
        if not document.text.isascii():
            document = document._replace(text=without_unknown(document.text))
        encoded = ord(code).to_bytes(2, "little")
        if document.chunk & ANNOTATION_BIT:
            return self._add_annotation(document, encoded)
        if is_chat(document.chunk):
            return self._add_message(document, encoded)
        return self._add_speech(document, encoded)

    def entries(self) -> tuple[list[str], list[str]]:
        """Empty the batch, and give its words in order and the postings of each."""
        by_word = self._by_word
        for by_token, words_of in [
            (self._spoken, words_of_token),
            (self._written, _words_of_written),
            (self._unshown, _words_of_unshown),
        ]:
            while by_token:
                token, postings = by_token.popitem()
                for word in words_of(token):
                    by_word[word].extend(postings)
        words = sorted(by_word)
        # Decoding them all at once is faster. Two zero bytes are a NUL in UTF-16.
        encoded = b"\0\0".join([by_word.pop(word) for word in words])
        return words, encoded.decode("utf-16-le").split("\0") if words else []

    def _add_speech(self, document: Document, code: bytes) -> Tag:
        by_token, shown = self._spoken, document.text
        if is_worth_a_look(shown):
            shown = "\n".join(map(redacted_line, shown.split("\n")))
        for place, line in zip(document.places, spaced_into_tokens(shown).split("\n"), strict=True):
            posting = code + _PLACES[place]
            for token in line.split():
                by_token[token].extend(posting)
        if shown != document.text:
            _post(self._unshown, _tokens_of(document.text), code)
        # Folding brings out more punctuation, as it turns `，` into a comma.
        forms = document.text if document.text.isascii() else document.text + fold(document.text)
        _post(self._by_word, [*punctuation_in(forms), *document.extra], code)
        return Tag(document.chunk, document.ms, 0, len(document.places), SPEECH)

    def _add_message(self, document: Document, code: bytes) -> Tag:
        body, (own_answers,) = document.text, document.extra
        shown = message = decode_message(body)
        if not is_searched_whole(body, own_answers):
            shown = searchable_message(MessageRecord(0, 0, 0, body, own_answers=own_answers))
        if not document.is_redacted:
            shown = without_credentials(shown)
        text, stored_texts = shown_and_stored_texts(shown, message)
        kind = BY_TOOL if is_tool_use(shown) else BY_USER if role_of(shown) == "user" else REPLY
        # A tool's output seldom ranks high, so it is not worth the room that pieces would take.
        pieces = [text] if kind == BY_TOOL or len(text) <= LONG_MESSAGE else pieces_of(text)
        if len(pieces) > MOST_PLACES:
            last = MOST_PLACES - 1
            pieces[last:] = [" ".join(pieces[last:])]
        pieces = [without_escaped_breaks(piece) for piece in pieces]
        shown_tokens = [_tokens_of(piece) for piece in pieces]
        for place, tokens in enumerate(shown_tokens):
            _post(self._written, tokens, code, place)
        # Sets have no fixed order, so join with line breaks, across which no word is closed up.
        rest = "\n".join(stored_texts.difference(pieces))
        other_tokens = _tokens_of(rest)
        if "\\" in text or "\\" in rest:
            # No escape reaches past a token, so only the few tokens that have one are unescaped.
            escaped = [token for token in chain(other_tokens, *shown_tokens) if "\\" in token]
            more = unescaped("\n".join(escaped))
            other_tokens |= _tokens_of(more)
            rest += more
        _post(self._unshown, other_tokens.difference(*shown_tokens), code)
        _post(self._by_word, punctuation_in(text + rest), code)
        return Tag(document.chunk, document.ms, len(text), len(pieces), kind)

    def _add_annotation(self, document: Document, code: bytes) -> Tag:
        _post(self._spoken, _tokens_of(redacted(document.text)), code)
        if document.extra:
            _post(self._by_word, filter_terms(*document.extra), code)
        kind = OF_CHAT if is_chat(document.chunk) else OF_RECORDING
        return Tag(document.chunk, document.ms, 0, 0, kind)


def _tokens_of(text: str) -> set[str]:
    return distinct_words(spaced_into_tokens(text))


def _post(postings: _Gathered, keys: Iterable[str], code: bytes, place: int = 0) -> None:
    posting = code + _PLACES[place]
    for key in keys:
        postings[key].extend(posting)


def _words_of_written(token: str) -> Iterable[str]:
    """Give a token's words, and as `UNSHOWN` those that `transcript_search` would see in it.

    That tool does not fold, so it reads the ligature in `ﬁn` as it stands, while a question finds
    `fin`.
    """
    if token.isascii() or fold(token) == fold_ascii(token):
        return words_of_token(token)
    shown = words_of_token(token)
    twins = {word + UNSHOWN for word in shown}
    return [*shown, *(word for word in _words_of_unshown(token) if word not in twins)]


def _words_of_unshown(token: str) -> Iterable[str]:
    """Give the words of each form of a token in which a substring may be sought.

    `transcript_search` lowers only A to Z, while `forget` and the other tools fold.
    """
    if token.isascii():
        return [word + UNSHOWN for word in words_of_plain(plain_of_folded(token))]
    forms = " ".join({fold_ascii(token), fold(token), fold(clean(token))})
    words = words_of_plain(plain_of_folded(forms))
    return [*(word + UNSHOWN for word in words), *punctuation_in(forms)]
