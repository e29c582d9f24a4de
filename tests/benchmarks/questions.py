"""The rows about `find_passages`, `list_transcripts` and `read_transcript`."""

import random
from functools import partial
from statistics import median

from hemory import find_passages, get_transcripts, list_transcripts, parse, read_transcript
from tests.benchmarks import filters, overviews
from tests.benchmarks.peers import bm25, index_words, tantivy_medians
from tests.benchmarks.timing import Row, against, milliseconds, timed, times_as_long, typical
from tests.internals import Question

QUESTIONS = 40
TWO_HOURS = 1_800  # lines


def made_up_questions(peers):
    """Each asks about a run of up to ten words, or characters, from a line chosen at random."""
    chance, (lines,) = random.Random(0), peers.plain.execute("SELECT max(id) FROM lines").fetchone()
    questions = []
    for id in chance.sample(range(1, lines + 1), min(lines, QUESTIONS * 20)):
        (text,) = peers.plain.execute("SELECT text FROM lines WHERE id = ?", [id]).fetchone()
        words = text.replace('"', "").split() if text.isascii() else list(text)
        if len(words) >= 8:
            start = chance.randrange(len(words) - 7)
            run = (" " if text.isascii() else "").join(words[start : start + 10])
            questions.append(f"What was said about {run}?")
    return questions[:QUESTIONS] or ["What was said?"]


def rows(vault, peers, words, day, like):
    def best_of_three(work):
        return min(timed(work) for _ in range(3))

    def ask(question):
        parse.find_passages(find_passages(vault, question))  # an error must not be timed
        return best_of_three(lambda: find_passages(vault, question))

    def compare(what, questions, times_faster):
        ours, theirs = [], []
        for question in questions:
            ours.append(ask(question))
            theirs.append(best_of_three(partial(bm25, peers.stock, Question.read(question).words)))
        yield against(
            f"{what}: the median", "FTS5's BM25", times_faster, median(ours), median(theirs)
        )
        yield against(f"{what}: the slowest", "`LIKE`", 1, max(ours), like())

    index_words(peers.stock, (text for (text,) in peers.plain.execute("SELECT text FROM lines")))
    questions = made_up_questions(peers)
    yield from compare("questions in a line's own words", questions, 15)
    common = set(words[:100])
    rarer = [" ".join(w for w in each.split() if w.lower() not in common) for each in questions]
    yield from compare("the same without the 100 commonest words", rarer, 5)
    limits = tantivy_medians(peers.flat.with_name("plain.db"), [questions, rarer])
    shown = " and ".join(milliseconds(each) for each in limits if each) or "not installed"
    yield Row("the two medians of tantivy (the limit)", "", shown)
    for what, question in [
        ("a question with a word that nobody said", f"What did Kirstiena say about {words[-1]}?"),
        ("a question of the 30 commonest words", " ".join(words[:30])),
        ("a quotation of two common words", f'"{words[0]} {words[1]}"'),
    ]:
        yield against(what, "`LIKE`", 1, ask(question), like())

    yield from filters.rows(vault, questions, day)

    def paged(what, call):
        assert not call().startswith("# error"), what
        return against(what, "`LIKE`", 25, typical(call), like())

    yield paged("a page of `list_transcripts`", lambda: list_transcripts(vault))
    yield paged("the same for one day", lambda: list_transcripts(vault, local_day=day))
    listed = parse.list_transcripts(list_transcripts(vault, limit=100)).transcripts
    longest = max(listed, key=lambda each: each.size)
    middle = {"recording_id": longest.id, "at": longest.size // 2}
    yield paged("a page of `read_transcript`", lambda: read_transcript(vault, **middle))

    meeting = min(get_transcripts(vault), key=lambda each: abs(each.size - TWO_HOURS))
    digest = typical(lambda: read_transcript(vault, recording_id=meeting.id, digest=True))
    work = f"a digest of a meeting of {meeting.size:,} lines"
    yield times_as_long(work, 10, digest, median(map(ask, questions)), "a question")

    yield from overviews.rows(vault, day, median(map(ask, questions)))

    pages = [read_transcript(vault, recording_id=each.id) for each in listed]
    speech = sum(len(line.text) for page in pages for line in parse.read_transcript(page).lines)
    share = speech / sum(map(len, pages))
    yield Row("the share of its pages that is speech", "≥ 75%", f"{share:.0%}", share < 0.75)
