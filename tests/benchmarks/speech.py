"""The rows about spoken lines, for one size of vault."""

import json
import time
from collections import Counter
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import hemory
from hemory import Line, MemoryVault, Recording, SQLiteVault, add_recording, parse, search_memory
from hemory.backend import RecordingRecord
from hemory.testing import generate_recordings
from tests.benchmarks import overviews, questions
from tests.benchmarks.jobs import peak_megabytes
from tests.benchmarks.peers import Peers
from tests.benchmarks.timing import Row, against, milliseconds, timed, times_as_long, typical

RARE_ENGLISH, RARE_CHINESE = "Quokka-47", "饕餮"
MOST_SIZE, MOST_MEGABYTES = 2.7, 150  # the file against its text, and a process's peak memory


def recordings(file, size):
    """Dicts of the native format, with `size` lines in all."""
    for recording in _read(file) if file else _made_up(size):
        if size is not None:
            if size <= 0:
                return
            del recording["lines"][size:]
            size -= len(recording["lines"])
        yield recording


def _read(file):
    with file.open(encoding="utf-8") as rows:
        yield from (row for row in map(json.loads, filter(str.strip, rows)) if "lines" in row)


def _made_up(size):
    for number, recording in enumerate(generate_recordings(size)):
        fields = recording.to_dict()
        if number % 250 == 0:
            fields["lines"][-1]["text"] += f" {RARE_ENGLISH} {RARE_CHINESE}"
        yield fields


def begin(file, size):
    global _cells
    _cells = _measure(file, size)


def next_cell():
    return next(_cells, None)


def _measure(file, size):
    """The number of lines, and then each row."""
    with TemporaryDirectory() as folder:
        path, peers = Path(folder, "vault.db"), Peers(Path(folder))
        lines, words, rows = _load(path, peers, recordings(file, size))

        def like():  # timed beside each row, since a shared machine's speed drifts
            return min(timed(lambda: peers.like_count(RARE_ENGLISH)) for _ in range(2))

        yield from (lines, *rows)
        yield Row("a full `LIKE` scan (peer)", "", milliseconds(like()))
        with SQLiteVault(path) as vault:
            yield from _keywords(vault, peers, words)
            yield from _speakers_and_pages(vault, words, like)
            day = str(_middle_line(vault).spoken_at.date())
            yield from questions.rows(vault, peers, words, day, like)
            yield from _upkeep(vault)
            yield from _erasing(vault)
        # This process also holds a second vault and the peers, so `releases` has the target.
        yield Row("peak memory, with the peers", "", peak_memory("").result)
        yield overviews.long_digest(path)
        yield from _memory_vault(recordings(file, size), like)
        peers.close()


def _memory_vault(source, like):
    vault = MemoryVault()
    for recording in source:
        add_recording(vault, Recording.from_dict(recording))
    first = timed(lambda: search_memory(vault, [RARE_ENGLISH]))
    yield against("`MemoryVault`: a rare word", "`LIKE`", 2, _search(vault, RARE_ENGLISH), like())
    yield Row("`MemoryVault`: the first search after loading", "", milliseconds(first))


def _erasing(vault):
    """An erasure rewrites the whole file, so it should take little longer than `compact()`."""
    with vault.read() as reader:
        stored = reader.all(RecordingRecord)
    ids = [each.id for each in stored[len(stored) // 2 :]][:3]
    for id in ids:
        hemory.edit_line(vault, id, 1, text=f"The code of {id} is {id}-7391.")
    forgetting = [timed(lambda id=id: hemory.forget(vault, containing=f"{id}-7391")) for id in ids]
    deleting = [timed(lambda id=id: hemory.delete_recording(vault, id)) for id in ids]
    peer = typical(vault.compact)
    yield times_as_long("`forget` of one line", 2, median(forgetting), peer, "`compact()`")
    yield times_as_long("deleting a recording", 2, median(deleting), peer, "`compact()`")


def _load(path, peers, source):
    """Each recording goes to the vaults and the peers in turn, so noise meets them alike."""
    singly = elsewhere = lines = text_bytes = 0
    words = Counter()

    def passed_around(other):
        """Yields to `add_recordings`, and keeps count of the time that is not spent on that."""
        nonlocal singly, elsewhere, lines, text_bytes
        started = time.perf_counter()
        for recording in source:
            singly += timed(lambda: add_recording(other, Recording.from_dict(recording)))  # noqa: B023
            peers.load(recording)
            text = " ".join(line["text"] for line in recording["lines"])
            if lines < 100_000:
                words.update(words_of(recording))
            lines += len(recording["lines"])
            text_bytes += len(text.encode()) - len(recording["lines"]) + 1
            elsewhere += time.perf_counter() - started
            yield Recording.from_dict(recording)
            started = time.perf_counter()

    with SQLiteVault(path, "Europe/London") as vault, SQLiteVault(f"{path}.other") as other:
        batched = timed(lambda: hemory.add_recordings(vault, passed_around(other))) - elsewhere
    other.path.unlink()
    size = path.stat().st_size / text_bytes

    def loading(work, times_faster, seconds):
        def rate(elapsed):
            return f"{lines / elapsed:,.0f} lines/s"

        return against(work, "stock FTS5", times_faster, seconds, peers.stock_seconds, rate)

    rows = [
        loading("`add_recordings`, from dicts", 2, batched),
        loading("`add_recording`, one at a time", 1.2, singly),
        Row("file size", f"≤ {MOST_SIZE}× the text", f"{size:.2f}×", size > MOST_SIZE),
    ]
    return lines, [word for word, _ in words.most_common(300)] or ["a"], rows


def words_of(recording):
    text = " ".join(line["text"] for line in recording["lines"])
    return filter(str.isalpha, text.lower().split())


def _search(vault, *keywords, **options):
    parse.search_memory(search_memory(vault, keywords, **options))  # an error must not be timed
    return typical(lambda: search_memory(vault, keywords, **options))


def _keywords(vault, peers, words):
    for what, keyword in [
        ("a rare English word", RARE_ENGLISH),
        ("two rare Chinese characters", RARE_CHINESE),
        ("an absent English word", "xylophonist"),
        ("two absent Chinese characters", "麒麟"),
    ]:
        yield against(what, "`rg`", 5, _search(vault, keyword), peers.ripgrep(keyword))
    common = words[0]
    for what, keyword in [
        ("an absent keyword of one byte", "^"),
        ("an absent keyword of two bytes", "qz"),
        ("an absent phrase of common words", " ".join(words[5::-1])),
        ("the commonest word, nine times over", " ".join([common] * 9)),
    ]:
        yield against(what, "`LIKE`", 1, _search(vault, keyword), peers.like(keyword))


def _middle_line(vault):
    with vault.read() as reader:
        middle_ms = reader.key_at(reader.count_before((2**50, 0, 0)) // 2)[0]
    return parse.search_memory(search_memory(vault, started_at=_moment(middle_ms))).lines[0]


def _speakers_and_pages(vault, words, like):
    def listed(what, call):
        assert not call().startswith("# error"), what
        return against(what, "`LIKE`", 10, typical(call), like())

    def paged(what, *keywords, **options):
        seconds = _search(vault, *keywords, **options, page_chars=10**9)
        return against(f"200 lines: {what}", "`LIKE`", 25, seconds, like())

    middle = _middle_line(vault)
    day = str(middle.spoken_at.date())
    yield paged("a local day", local_day=day)
    yield paged("the commonest word", words[0])
    yield paged("the 300th commonest word", words[-1])
    yield paged("newest first", newest_first=True)
    yield paged("the commonest word, newest first", words[0], newest_first=True)
    yield paged("one recording", recording_id=middle.recording_id)

    unidentified = hemory.list_unidentified_speakers
    yield listed("`list_unidentified_speakers`", lambda: unidentified(vault))
    yield listed("the same for one day", lambda: unidentified(vault, local_day=day))
    voices = parse.list_unidentified_speakers(unidentified(vault, limit=20)).voices
    busiest, *others = [(v.samples[0].recording_id, v.samples[0].label) for v in voices]
    for number, voice in enumerate(others):
        hemory.label_speaker(vault, *voice, new_speaker_name=f"Regular {number}")
    yield listed(
        "`list_speaker_lines`, busiest voice", lambda: hemory.list_speaker_lines(vault, *busiest)
    )
    yield from _changes(vault, busiest, like)
    yield listed("`list_speakers`", lambda: hemory.list_speakers(vault))
    quietest = min(hemory.get_speakers(vault), key=lambda each: (not each.lines, each.lines))
    yield paged("a common word from one person", words[0], speaker_id=quietest.speaker_id)


def _changes(vault, busiest, like):
    names = (f"Person {number}" for number in count())

    def label():
        answer = hemory.label_speaker(vault, *busiest, new_speaker_name=next(names))
        assert answer.startswith("# ok"), answer

    seconds = typical(label, between=lambda: hemory.unlabel_voice(vault, *busiest))
    yield against("labelling the busiest voice", "`LIKE`", 10, seconds, like())

    label()
    people = [parse.list_speaker_lines(hemory.list_speaker_lines(vault, *busiest)).speaker_id]

    def add_target():
        created = hemory.manage_speaker(vault, "create", name=next(names))
        people.extend(parse.manage_speaker(created).speaker_ids)

    def merge():
        answer = hemory.manage_speaker(
            vault, "merge", source_speaker_id=people[-2], target_speaker_id=people[-1], confirm=True
        )
        assert answer.startswith("# ok"), answer

    add_target()
    yield against("merging its person", "`LIKE`", 10, typical(merge, between=add_target), like())


def _upkeep(vault):
    last = parse.search_memory(search_memory(vault, newest_first=True, limit=1)).lines[0]
    seconds = count(10_000)

    def append():
        line = Line(next(seconds), None, last.label, "and one more thing that was said just now")
        hemory.append_lines(vault, last.recording_id, [line])

    def open_and_close():
        SQLiteVault(vault.path).close()

    yield Row("`append_lines`, one line", "same at each size", milliseconds(typical(append)))
    yield Row("opening the vault", "same at each size", milliseconds(typical(open_and_close)))


def peak_memory(work):
    return memory_row(work, peak_megabytes())


def memory_row(work, megabytes):
    target = f"≤ {MOST_MEGABYTES} MB"
    if megabytes is None:
        return Row(work, target, "not measured")
    return Row(work, target, f"{megabytes:.0f} MB", megabytes > MOST_MEGABYTES)


def _moment(ms):
    return datetime.fromtimestamp(ms // 1000, UTC)
