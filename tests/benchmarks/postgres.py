"""The rows about `PostgresVault`, on a server of the benchmark's own that gathers no statistics."""

from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import hemory
from hemory import Recording, SQLiteVault, Toolkit, add_recordings, parse
from hemory.testing import sample_vault
from tests.benchmarks.speech import RARE_CHINESE, RARE_ENGLISH, recordings, words_of
from tests.benchmarks.timing import Row, against, milliseconds, timed, typical
from tests.postgres import Server


def measure(file, lines):
    from psycopg_pool import ConnectionPool

    from hemory.postgres import PostgresVault

    def load(vault):
        return timed(
            lambda: add_recordings(vault, map(Recording.from_dict, recordings(file, lines)))
        )

    with (
        Server("autovacuum = off") as server,
        ConnectionPool(server.url(), min_size=1, open=True) as pool,
        TemporaryDirectory() as folder,
        SQLiteVault(Path(folder, "vault.db")) as sqlite,
    ):
        small = Toolkit(sample_vault(PostgresVault(pool, "small")), tools="all")
        alone = typical(partial(_a_few_calls, small))
        vault = PostgresVault(pool, "large")
        ours, peer = load(vault), timed(lambda: _into_trigram_table(pool, recordings(file, lines)))
        yield against(
            "`add_recordings`", "`pg_trgm`", 1, ours, peer, lambda s: f"{lines / s:,.0f} lines/s"
        )
        load(sqlite)
        server.run_sql("CREATE TABLE plain AS SELECT * FROM indexed", "VACUUM ANALYZE plain")
        yield from compared(pool, vault, sqlite)
        yield from pages_of_words(vault, sqlite, recordings(file, min(lines, 100_000)))

        for number in range(max(1, lines // 1000)):
            sample_vault(PostgresVault(pool, f"other {number}"))
        among = typical(partial(_a_few_calls, small))
        work = f"five calls on a small vault, among {number + 1:,} others and the large one"
        yield Row(
            work,
            "≤ 2× alone",
            f"{milliseconds(among)}, {among / alone:.1f}× as long",
            among > 2 * alone,
        )
        yield Row(
            "opening a vault on a pool",
            "",
            milliseconds(typical(lambda: PostgresVault(pool, "small"))),
        )


def compared(pool, vault, sqlite):
    from tests.internals import Session

    def like(keyword):
        with pool.connection() as db:
            db.execute("SELECT count(*) FROM plain WHERE text LIKE %s", [f"%{keyword}%"])

    for keyword in (RARE_ENGLISH, RARE_CHINESE, "xylophonist", "zq", "^"):
        ours = typical(partial(hemory.search_memory, vault, [keyword]))
        yield against(
            f"the rare or absent keyword `{keyword}`",
            "`LIKE`",
            20,
            ours,
            typical(partial(like, keyword)),
        )

    newest = hemory.search_memory(sqlite, ["budget"], newest_first=True)
    line = parse.search_memory(newest).lines[-1]
    most = 0
    day = {"local_day": str(line.spoken_at.date())}
    voice = (
        parse.list_unidentified_speakers(hemory.list_unidentified_speakers(sqlite))
        .voices[0]
        .samples[0]
    )
    for work, name, given in [
        ("a page: a local day", "search_memory", day),
        ("a page: `the`", "search_memory", {"keywords": ["the"]}),
        (
            "a page: `budget`, newest first",
            "search_memory",
            {"keywords": ["budget"], "newest_first": True},
        ),
        ("`list_speakers`", "list_speakers", {}),
        ("`list_unidentified_speakers`", "list_unidentified_speakers", {}),
        ("the same for one day", "list_unidentified_speakers", day),
        (
            "`list_speaker_lines`, busiest voice",
            "list_speaker_lines",
            {"recording_id": voice.recording_id, "speaker_label": voice.label},
        ),
        ("`list_transcripts`", "list_transcripts", {}),
        ("`read_transcript`", "read_transcript", {"recording_id": line.recording_id}),
        ("a question", "find_passages", {"query": "Why was the budget for the design too high?"}),
        (
            "a question with a word that nobody said",
            "find_passages",
            {"query": "What did Kirstey design?"},
        ),
    ]:
        here, there = (
            partial(Toolkit(each, tools="all").call, name, given) for each in (vault, sqlite)
        )
        here()
        with patch.object(Session, "ask_all", autospec=True, side_effect=Session.ask_all) as trips:
            assert here() == there()
        most = max(most, trips.call_count + 1)  # and the rollback
        yield _beside_sqlite(work, typical(here), typical(there))
    yield Row("the most round trips of those calls", "≤ 8", str(most), most > 8)


def pages_of_words(vault, sqlite, sample):
    """Time a page for words of many frequencies, since the middling ones are the slowest."""
    counts = Counter(word for recording in sample for word in words_of(recording))
    words = [word for word, _ in counts.most_common(5_000)] or ["a"]
    ranks = {int(len(words) ** (step / 40)) for step in range(41)}  # evenly spaced in logarithm
    pages = []
    for word in (words[rank - 1] for rank in sorted(ranks)):
        ours, peer = (typical(partial(hemory.search_memory, v, [word])) for v in (vault, sqlite))
        pages.append((ours / peer, ours, peer))
    pages.sort()
    for which, (_, ours, peer) in [("median", pages[len(pages) // 2]), ("worst", pages[-1])]:
        work = f"pages for {len(pages)} words, from common to rare: the {which}"
        yield _beside_sqlite(work, ours, peer)


def _beside_sqlite(work, ours, peer):
    result = f"{milliseconds(ours)}, {ours / peer:.1f}× as long"
    return Row(work, "≤ 5× SQLite, or 5 ms", result, ours > max(5 * peer, 0.005))


def _a_few_calls(toolkit):
    toolkit.call("search_memory", {"keywords": ["e"]})
    toolkit.call("find_passages", {"query": "the budget"})
    toolkit.call("transcript_search", {"query": "tea"})
    toolkit.call("list_speakers")
    toolkit.call("list_transcripts")


def _into_trigram_table(pool, rows):
    with pool.connection() as db:
        db.execute(
            "CREATE EXTENSION pg_trgm; CREATE TABLE indexed (id serial PRIMARY KEY, text text)"
        )
        db.execute("CREATE INDEX ON indexed USING gin (text gin_trgm_ops)")
        for recording in rows:
            with db.cursor().copy("COPY indexed (text) FROM STDIN") as copy:
                for line in recording["lines"]:
                    copy.write_row([line["text"]])
            db.commit()
