"""Data of other shapes than a lifelog's, each at two sizes, one ten times the other.

A shape is a function that fills a vault to some size, and returns the work to measure. The
benchmark times that work, and tests/test_growth.py counts its steps.
"""

import json
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import NamedTuple

import hemory
from hemory import Line, Recording, parse
from hemory.integrations import openai
from hemory.testing import generate_recordings
from tests.benchmarks.timing import milliseconds, timed, typical

START = datetime(2026, 1, 1, tzinfo=UTC)
MOST_GROWTH = {"in all": 20, "a call": 3}


class Shape(NamedTuple):
    work: str
    size: int  # the larger one
    cost: str  # "in all" is done once and may grow with the size, and "a call" may not
    prepare: object


SHAPES = []


def shape(work, size, cost):
    def register(prepare):
        SHAPES.append(Shape(work, size, cost, prepare))
        return prepare

    return register


def small_recordings(size):
    for number in range(size):
        lines = [Line(0, 2, "a", f"Note {number}."), Line(2, 4, "b", "Got it.")]
        start = START + timedelta(minutes=10 * number)
        yield Recording(f"r{number}", start, None, lines, {"a": "owner", "b": None})


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def turn(number):
    return [
        {"role": "user", "content": f"Question {number}?"},
        {"role": "assistant", "content": "Yes."},
    ]


@shape("loading small recordings", 50_000, "in all")
def load_small(vault, folder, size):
    return lambda: hemory.add_recordings(vault, small_recordings(size))


@shape("a page among small recordings", 50_000, "a call")
def page_of_small(vault, folder, size):
    load_small(vault, folder, size)()
    middle = START + timedelta(minutes=5 * size)
    return lambda: hemory.search_memory(vault, ["note"], started_at=middle, limit=20)


# An erasure rewrites the file, so a single one grows with the vault.
@shape("deleting one of a busy voice's recordings", 50_000, "in all")
def delete_one(vault, folder, size):
    load_small(vault, folder, size)()
    ids = (f"r{number}" for number in reversed(range(size)))
    return lambda: hemory.delete_recording(vault, next(ids))


@shape("loading named people", 5_000, "in all")
def named_people(vault, folder, size):
    def meeting(number):
        return Recording.from_names(f"r{number}", START, None, [Line(0, 1, f"P{number}", "Hello.")])

    return lambda: hemory.add_recordings(vault, map(meeting, range(size)))


@shape("importing chats that open alike", 3_000, "in all")
def chats_alike(vault, folder, size):
    opening = [{"role": "system", "content": "Be kind."}, *turn(0), *turn(1), *turn(2), *turn(3)]
    rows = ({"messages": [*opening, turn(f"no. {number}")[0]]} for number in range(size))
    path = write_rows(folder / "chats.jsonl", rows)
    return lambda: hemory.import_file(vault, path)


def importing(vault, size, path_and_text):
    numbers = count()

    def import_next():
        number = next(numbers)
        path, text = path_and_text(number)
        path.write_text(text, encoding="utf-8")
        (report,) = hemory.import_file(vault, path, started_at=START + timedelta(number)).recordings
        assert report.status == "added"

    for _ in range(size):
        import_next()
    return import_next


@shape("importing one more file that opens alike", 2_000, "a call")
def files_alike(vault, folder, size):
    opening = "".join(f"Host: Part {number} of our usual welcome.\n" for number in range(9))
    return importing(vault, size, lambda n: (folder / f"{n}.txt", f"{opening}Host: Episode {n}."))


@shape("importing the same words of one more day", 2_000, "a call")
def same_words(vault, folder, size):
    def path_and_text(number):
        (folder / str(number)).mkdir()
        return folder / str(number) / "note.txt", "Good night."

    return importing(vault, size, path_and_text)


@shape("importing one more file at a reused path", 2_000, "a call")
def reused_path(vault, folder, size):
    def text(number):
        letters = Random(number).choices("abcdefgh ", k=800)
        return "".join(f"Ann: {''.join(letters[at : at + 40])}.\n" for at in range(0, 800, 40))

    return importing(vault, size, lambda number: (folder / "latest.txt", text(number)))


@shape("a late voiceprint in a long recording (lines)", 100_000, "a call")
def late_voiceprint(vault, folder, size):
    lines = [Line(3 * n, None, "a", f"Some words of line {n}.") for n in range(size)]
    labels = [f"late{number}" for number in range(20)]
    lines += [Line(3 * size + n, None, label, "Hello.") for n, label in enumerate(labels)]
    hemory.add_recording(vault, Recording("r", START, None, lines, dict.fromkeys(labels)))
    return lambda: hemory.append_lines(vault, "r", [], voiceprints={labels.pop(): "a key"})


@shape("revising the last line of a live recording (lines)", 15_000, "a call")
def revise_last_line(vault, folder, size):
    lines = [Line(n, None, "a", f"Some words of line {n}.") for n in range(size)]
    hemory.add_recording(vault, Recording("r", START, None, lines))
    numbers = count(size + 1)

    def revise():
        number = next(numbers)
        hemory.append_lines(vault, "r", [Line(number, None, "a", "Some")], at=number - 1)
        hemory.edit_line(vault, "r", number, text="Some words, and more of them than ever.")
        hemory.edit_line(vault, "r", number, speaker="b")

    return revise


@shape("a digest of one long recording (lines)", 100_000, "in all")
def digest_of_long(vault, folder, size):
    said = (line.text for each in generate_recordings(size) for line in each.lines)
    lines = [Line(3 * n, None, "a", text) for n, text in enumerate(said)]
    hemory.add_recording(vault, Recording("r", START, None, lines))
    return lambda: hemory.read_transcript(vault, recording_id="r", digest=True)


@shape("recording the last turns of a long chat (messages)", 50_000, "a call")
def record_window(vault, folder, size):
    history = [message for number in range(size // 2) for message in turn(number)]
    openai.record(vault, "c", history)

    def record_next():
        history.extend(turn(len(history)))
        assert openai.record(vault, "c", history[-20:]) == 2

    return record_next


@shape("recording a whole history with a clock (messages)", 20_000, "in all")
def record_whole(vault, folder, size):
    history = [message for number in range(size // 2) for message in turn(number)]
    openai.record(vault, "c", [{"role": "system", "content": "It is noon."}, *history[:-2]])
    return lambda: openai.record(
        vault, "c", [{"role": "system", "content": "It is one."}, *history]
    )


@shape("a page in the middle of one instant (lines)", 100_000, "a call")
def one_instant(vault, folder, size):
    lines = [Line(0, None, "a", f"Line {number}.") for number in range(size)]
    hemory.add_recording(vault, Recording("r", START, None, lines))
    half = hemory.search_memory(vault, ["absent"], scan_limit=size // 2, limit=1)
    first = hemory.search_memory(vault, limit=1000, page_chars=10**6)
    cursors = [parse.search_memory(page).cursor for page in (half, first)]
    return lambda: [hemory.search_memory(vault, after=cursor) for cursor in cursors]


@shape("storing a run of combining marks", 600_000, "in all")
def combining_marks(vault, folder, size):
    text = "a" + "\u0301\u0316" * (size // 2)
    return lambda: vault.conversations.append("c", [{"role": "tool", "content": text}])


@shape("a `unicode_case` snippet of one huge message", 2_000_000, "in all")
def unicode_snippet(vault, folder, size):
    text = "Größe，有。 " * (size // 9) + "needle"
    vault.conversations.append("c", [{"role": "tool", "content": text}])
    return lambda: hemory.transcript_search(vault, "NEEDLE", unicode_case=True)


@shape("a question among small recordings", 50_000, "a call")
def question_among_small(vault, folder, size):
    load_small(vault, folder, size)()
    hemory.find_passages(vault, "first")  # at which a `MemoryVault` builds its index
    return lambda: hemory.find_passages(vault, "17", local_day="2026-01-01")


@shape("listing a day among small recordings", 50_000, "a call")
def list_among_small(vault, folder, size):
    load_small(vault, folder, size)()
    return lambda: hemory.list_transcripts(vault, local_day="2026-01-01")


@shape("reading the middle of one instant (lines)", 100_000, "a call")
def read_one_instant(vault, folder, size):
    lines = [Line(0, None, "a", f"Line {number}.") for number in range(size)]
    hemory.add_recording(vault, Recording("r", START, None, lines))
    return lambda: hemory.read_transcript(vault, recording_id="r", at=size // 2, before=5, limit=99)


@shape("finding and reading in a long chat (messages)", 50_000, "a call")
def in_a_long_chat(vault, folder, size):
    vault.conversations.save("c", [each for number in range(size // 2) for each in turn(number)])
    hemory.find_passages(vault, "first")
    return lambda: [
        hemory.find_passages(vault, "17"),
        hemory.read_transcript(vault, conversation_id="c", at=size // 2, limit=99),
    ]


@shape("forgetting one message of a long chat (messages)", 50_000, "in all")
def forget_in_a_long_chat(vault, folder, size):
    vault.conversations.save("c", [each for number in range(size // 2) for each in turn(number)])
    vault.conversations.append("c", [{"role": "user", "content": f"Zebra{n}x"} for n in range(20)])
    vault.conversations.append("c", turn(0))
    numbers = count()
    return lambda: hemory.forget(vault, containing=f"Zebra{next(numbers)}x")


@shape("a question about one huge message", 2_000_000, "in all")
def question_of_huge(vault, folder, size):
    vault.conversations.append("c", [{"content": "Größe，有。 " * (size // 9) + "needle"}])
    return lambda: hemory.find_passages(vault, "needle")


@shape("paging through one huge message", 3_000_000, "in all")
def paging_through_huge(vault, folder, size):
    vault.conversations.append("c", [{"role": "tool", "content": "Some output. " * (size // 13)}])

    def read_all():
        page = hemory.read_transcript(vault, conversation_id="c")
        while cursor := parse.read_transcript(page).cursor:
            page = hemory.read_transcript(vault, after=cursor)

    return read_all


def measure(scale):
    """Yield the cells of a row for each shape. `scale` shrinks the sizes, for a quick run."""
    for each in SHAPES:
        large = max(300, int(each.size * scale))
        seconds = []
        for size in (large // 10, large):
            with TemporaryDirectory() as folder, hemory.SQLiteVault(Path(folder, "v.db")) as vault:
                work = each.prepare(vault, Path(folder), size)
                seconds.append(timed(work) if each.cost == "in all" else typical(work))
        growth = seconds[1] / seconds[0]
        target = "about 10×" if each.cost == "in all" else "about 1×"
        missed = " **missed**" if growth > MOST_GROWTH[each.cost] else ""
        sizes = f"{large // 10:,} and {large:,}"
        yield (
            each.work,
            sizes,
            " and ".join(map(milliseconds, seconds)),
            f"{growth:.1f}×{missed}",
            target,
        )
