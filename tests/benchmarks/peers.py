"""What someone would use instead: ripgrep, a LIKE scan, a stock FTS5 table."""

import shutil
import sqlite3
import subprocess
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from importlib.util import find_spec
from multiprocessing import get_context
from statistics import median

from tests.benchmarks.timing import timed, typical
from tests.internals import Question, is_unspaced, pairs_in, plain


def index_words(db, texts):
    """Make the usual table for ranked search: a row for each line, with stemming."""
    db.execute("CREATE VIRTUAL TABLE words USING fts5(text, tokenize=porter)")
    with db:
        rows = ([" ".join(_words_and_pairs(text))] for text in texts)
        db.executemany("INSERT INTO words VALUES (?)", rows)


def _words_and_pairs(text):
    for word in plain(text).split():
        yield from [*word, *pairs_in(word)] if is_unspaced(word) else [word]


def bm25(db, words):
    query = "SELECT rowid FROM words WHERE words MATCH ? ORDER BY rank LIMIT 200"
    return [id for (id,) in db.execute(query, [" OR ".join(f'"{word}"' for word in words)])]


def tantivy_medians(plain_db, sets_of_questions):
    """Time a compiled engine, in a process of its own so that its memory does not count."""
    if not find_spec("tantivy"):
        return [None] * len(sets_of_questions)
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_tantivy_medians, plain_db, sets_of_questions).result()


def _tantivy_medians(plain_db, sets_of_questions):
    import tantivy

    (schema := tantivy.SchemaBuilder()).add_text_field("text", tokenizer_name="en_stem")
    index = tantivy.Index(schema.build())
    writer = index.writer(15_000_000, 1)
    with closing(sqlite3.connect(plain_db)) as db:
        for (text,) in db.execute("SELECT text FROM lines"):
            writer.add_document(tantivy.Document(text=" ".join(_words_and_pairs(text))))
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    searcher = index.searcher()

    def seconds(question):
        query = index.parse_query(" ".join(Question.read(question).words), ["text"])
        return min(timed(lambda: searcher.search(query, 200, count=False)) for _ in range(3))

    return [median(map(seconds, questions)) for questions in sets_of_questions]


class Peers:
    def __init__(self, folder):
        self.flat = folder / "flat.txt"
        self.plain = sqlite3.connect(folder / "plain.db")
        self.plain.execute("CREATE TABLE lines (id INTEGER PRIMARY KEY, text TEXT)")
        self.stock = sqlite3.connect(folder / "stock.db")
        self.stock.execute("PRAGMA journal_mode = WAL")
        self.stock.execute("PRAGMA synchronous = NORMAL")  # the vault also syncs each commit
        self.stock.execute("CREATE VIRTUAL TABLE lines USING fts5(text, tokenize=trigram)")
        self.stock_seconds = 0

    def load(self, recording):
        def into(db):
            with db:
                texts = [(line["text"],) for line in recording["lines"]]
                db.executemany("INSERT INTO lines (text) VALUES (?)", texts)

        self.stock_seconds += timed(lambda: into(self.stock))
        into(self.plain)
        with self.flat.open("a", encoding="utf-8") as flat:
            flat.writelines(line["text"] + "\n" for line in recording["lines"])

    def like_count(self, keyword):
        query = "SELECT count(*) FROM lines WHERE text LIKE ?"
        return self.plain.execute(query, [f"%{keyword}%"]).fetchone()[0]

    def like(self, keyword):
        return typical(lambda: self.like_count(keyword))

    def ripgrep(self, keyword):
        if shutil.which("rg"):
            command = ["rg", "-iF", keyword, self.flat]
            return typical(lambda: subprocess.run(command, capture_output=True, check=False))
        return None

    def close(self):
        self.plain.close()
        self.stock.close()
