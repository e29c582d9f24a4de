"""Time whole tool calls against their peers, in one run, and print a Markdown table."""

import argparse
import platform
import sqlite3
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path

from tests.benchmarks import (
    beside_an_agent,
    chats,
    digests,
    logs,
    page,
    postgres,
    recall,
    releases,
    shapes,
    speech,
    voices,
)
from tests.shared import SHARED


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="native JSON Lines (default: made up)")
    parser.add_argument(
        "--lines", type=int, nargs="+", help="sizes (default: the whole file, or 100000)"
    )
    parser.add_argument("--messages", type=int, default=100_000, help="for transcript_search")
    parser.add_argument("--logs", type=float, default=50, help="megabytes of made-up agents' logs")
    parser.add_argument(
        "--voices",
        type=Path,
        default=SHARED / "voices" / "librispeech.jsonl.gz",
        help="embeddings with their true persons; the row is left out if the file is missing",
    )
    parser.add_argument(
        "--questions",
        type=Path,
        default=SHARED / "questions",
        help="a folder of questions with their evidence; the rows are left out if it is missing",
    )
    parser.add_argument(
        "--shapes", type=float, default=1, help="scales the table of other shapes; 0 leaves it out"
    )
    parser.add_argument("--postgres", type=int, default=0, help="lines for the rows on PostgreSQL")
    parser.add_argument("--releases", type=int, default=0, help="lines for the rows beside 0.3.0")
    parser.add_argument("--page", type=int, default=page.LINES, help="lines for the HTML page")
    options = parser.parse_args()

    print(f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}\n")
    if options.releases:  # first, since a new process inherits this one's peak of memory
        releases.print_table(options.file, options.releases)
    table = speech_table(options.file, options.lines or [None if options.file else 100_000])
    sizes = next(table)
    print("| Work | Target | " + " | ".join(f"{lines:,} lines" for lines in sizes) + " |")
    print("| --- " * (2 + len(sizes)) + "|")
    for cells in table:
        results = (cell.shown(lines) for cell, lines in zip(cells, sizes, strict=True))
        print(f"| {cells[0].work} | {cells[0].target} | {' | '.join(results)} |", flush=True)

    print("\n| Work | Target | Result |\n| --- | --- | --- |")
    rows = chats.measure(options.messages) + logs.measure(options.logs)
    rows += beside_an_agent.measure(options.logs)
    if options.page:
        rows += page.measure(options.page)
    if options.voices.exists():
        rows += voices.measure(options.voices)
    if options.questions.exists():
        rows += recall.measure(options.questions) + digests.measure(options.questions)
    for row in rows:
        print(f"| {row.work} | {row.target} | {row.shown()} |")

    if options.postgres:
        print("\n| Work | Target | Result |\n| --- | --- | --- |")
        for row in postgres.measure(options.file, options.postgres):
            print(f"| {row.work} | {row.target} | {row.shown(options.postgres)} |", flush=True)

    if options.shapes:
        print("\n| Work | Sizes | Times | Growth | Target |\n| --- | --- | --- | --- | --- |")
        for cells in shapes.measure(options.shapes):
            print(f"| {' | '.join(cells)} |", flush=True)


def speech_table(file, sizes):
    """Each size has a process, so its peak memory is its own. They take turns row by row."""
    with ExitStack() as stack:
        processes = [
            stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for _ in sizes
        ]
        for process, size in zip(processes, sizes, strict=True):
            process.submit(speech.begin, file, size).result()
        while any(cells := [process.submit(speech.next_cell).result() for process in processes]):
            yield cells


if __name__ == "__main__":
    main()
