"""Time whole tool calls against their peers, in one run, and print a Markdown table."""

import argparse
import platform
import sqlite3
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from tests.benchmarks import chats, speech, voices
from tests.shared import SHARED


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="native JSON Lines (default: made up)")
    parser.add_argument(
        "--lines", type=int, nargs="+", help="sizes (default: the whole file, or 100000)"
    )
    parser.add_argument("--messages", type=int, default=100_000, help="for transcript_search")
    parser.add_argument(
        "--voices",
        type=Path,
        default=SHARED / "voices" / "librispeech.jsonl.gz",
        help="embeddings with their true persons; the row is left out if the file is missing",
    )
    options = parser.parse_args()

    columns = {}
    for size in options.lines or [None if options.file else 100_000]:
        # A process for each size, so that its peak memory is its own.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            lines, rows = process.submit(speech.measure, options.file, size).result()
        columns[f"{lines:,} lines"] = rows

    print(f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}\n")
    print("| Work | Target | " + " | ".join(columns) + " |")
    print("| --- " * (2 + len(columns)) + "|")
    for cells in zip(*columns.values(), strict=True):
        print(f"| {cells[0].work} | {cells[0].target} | {' | '.join(c.result for c in cells)} |")

    print("\n| Work | Target | Result |\n| --- | --- | --- |")
    rows = chats.measure(options.messages)
    if options.voices.exists():
        rows += voices.measure(options.voices)
    for row in rows:
        print(f"| {row.work} | {row.target} | {row.result} |")


if __name__ == "__main__":
    main()
