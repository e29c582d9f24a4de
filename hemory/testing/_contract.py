"""`VaultContract`: the tests that a backend has to pass.

Each answer of the backend is compared with the right one, which is worked out here from a plain
list. Some `VaultReader` and `VaultWriter` methods have a default implementation, so a test checks
either that default or the backend's override.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from io import StringIO
from itertools import product
from random import Random
from time import sleep

from attrs import evolve

from hemory._backends.memory_vault import MemoryVault
from hemory._chats.messages import searched_texts
from hemory._core.recording import Line
from hemory._core.text import fold
from hemory._index.word_index import WordIndex, built_in_memory, index_of
from hemory._speakers.journal import detach_label
from hemory._storage.lines import (
    AFTER_ALL,
    BEFORE_ALL,
    SAMPLE_SIZE,
    UNTIMED_MS,
    Amount,
    Selection,
    StoredLine,
    amounts_of,
    listing_key,
    longest_first,
    with_voice_of,
)
from hemory._storage.protocols import VaultReader
from hemory._storage.queries import lines_of, messages_of
from hemory._storage.records import (
    RECORD_KINDS,
    ConversationRecord,
    LabelRecord,
    MessageRecord,
    PersonRecord,
    RecordingRecord,
    TranscriptRecord,
    VoiceRecord,
)
from hemory._tools.toolkit import Toolkit
from hemory._transcripts.export import export_vault
from hemory._transcripts.forgetting import forget
from hemory._transcripts.loading import append_lines, delete_recording
from hemory._vault import Vault
from hemory.testing import _contract_data as data
from hemory.testing._samples import sample_vault


class VaultContract:
    """The tests that any backend must pass, to run under pytest.

    Subclass it under a name that begins with `Test`, and give the subclass a fixture named `vault`
    that makes an empty vault. A failing test names the call, and shows what was found and expected.
    """

    def test_a_new_vault_is_empty(self, vault: Vault) -> None:
        with vault.read() as reader:
            _expect(_contents(reader)[1:], [[]] * len(RECORD_KINDS), "a new vault's contents")
            _expect(reader.count_before(AFTER_ALL), 0, "count_before in a new vault")
            _expect(list(reader.heard_voices(BEFORE_ALL, AFTER_ALL)), [], "heard_voices")

    def test_records_come_back_exactly_and_by_number(self, vault: Vault) -> None:
        with vault.write() as writer:
            writer.put(reversed(data.RECORDS))
        with vault.read() as reader:
            for kind in RECORD_KINDS:
                stored = [record for record in data.RECORDS if type(record) is kind]
                _expect(list(reader.all(kind)), stored, f"all({kind.__name__})")

    def test_find_matches_exactly_on_every_lookup(self, vault: Vault) -> None:
        data.fill(vault)
        with vault.read() as reader:
            for kind in RECORD_KINDS:
                stored = [record for record in data.RECORDS if type(record) is kind]
                for field in ("number", *kind.LOOKUPS):
                    known = sorted({getattr(record, field) for record in stored} - {None})
                    many = [*known[::-1], *range(10_000, 12_000)] if field == "number" else known
                    for values in ([], many, *([value] for value in known)):
                        _expect(
                            list(reader.find(kind, field, values)),
                            [record for record in stored if getattr(record, field) in values],
                            f"find({kind.__name__}, {field!r}, {values!r:.60})",
                        )

    def test_put_replaces_and_delete_removes(self, vault: Vault) -> None:
        first, second = VoiceRecord(1, "key:a", person=7), VoiceRecord(2, "key:b", person=7)
        with vault.write() as writer:
            writer.put([first, second])
        with vault.write() as writer:
            writer.put([evolve(first, person=8)])
            writer.delete([second])
            _expect(list(writer.find(VoiceRecord, "person", [7])), [], "find by the old value")
        with vault.read() as reader:
            _expect(list(reader.all(VoiceRecord)), [evolve(first, person=8)], "what is left")

    def test_lines_are_ordered_by_time_then_recording_then_position(self, vault: Vault) -> None:
        lines = data.fill(vault)
        with vault.read() as reader:
            for selection, reverse, limit in product(data.selections(), (False, True), (3, 1000)):
                _expect(
                    list(reader.scan(selection, [], reverse, limit)),
                    sorted(selection.among(lines), reverse=reverse)[:limit],
                    f"scan({selection}, [], {reverse=}, {limit=})",
                )

    def test_keywords_of_any_length_and_script_are_literal_substrings(self, vault: Vault) -> None:
        lines = data.fill(vault)
        with vault.read() as reader:
            for keywords, selection in product(data.KEYWORDS, data.selections()[::7]):
                hits = [ln for ln in lines if any(word in fold(ln.text) for word in keywords)]
                for reverse in (False, True):
                    _expect(
                        list(reader.scan(selection, keywords, reverse, 20)),
                        sorted(selection.among(hits), reverse=reverse)[:20],
                        f"scan({selection}, {keywords}, {reverse=}, limit=20)",
                    )

    def test_each_hit_is_either_counted_or_returned(self, vault: Vault) -> None:
        lines = data.fill(vault)
        with vault.read() as reader:
            for keywords, selection in product(data.KEYWORDS, data.selections()[::7]):
                hits = [ln for ln in lines if any(word in fold(ln.text) for word in keywords)]
                counts, further_lines = reader.count_hits(selection, keywords)
                _expect(
                    Counter(counts) + Counter(line.recording for line in further_lines),
                    Counter(line.recording for line in selection.among(hits)),
                    f"count_hits({selection}, {keywords})",
                )

    def test_counts_and_keys_agree_with_the_order(self, vault: Vault) -> None:
        lines = sorted(data.fill(vault))
        with vault.read() as reader:
            for index, line in enumerate(lines):
                _expect(tuple(reader.key_at(index)), line[:3], f"key_at({index})")
                _expect(reader.count_before(line[:3]), index, f"count_before({line[:3]})")
            _expect(reader.count_before(BEFORE_ALL), 0, "count_before everything")
            _expect(reader.count_before(AFTER_ALL), len(lines), "count_before the end")

    def test_tallies_and_longest_lines(self, vault: Vault) -> None:
        lines = data.fill(vault)
        with vault.read() as reader:
            for selection in (each for each in data.selections() if each.voices is not None):
                said = selection.among(lines)
                _expect(
                    tuple(reader.tally_each([selection])[0]), _tally(said), f"tally({selection})"
                )
                longest = sorted(said, key=longest_first)[:SAMPLE_SIZE]
                _expect(list(reader.longest_each([selection])[0]), longest, f"longest({selection})")

    def test_amounts_add_up_for_each_voice_and_quarter_of_an_hour(self, vault: Vault) -> None:
        lines = data.fill(vault)
        with vault.read() as reader:
            for selection in data.selections():
                expected = _added_up(amounts_of(selection.among(lines)))
                _expect(_added_up(reader.amounts(selection)), expected, f"amounts({selection})")

    def test_heard_voices_are_counted_inside_the_window(self, vault: Vault) -> None:
        lines = data.fill(vault)
        with vault.read() as reader:
            for start, stop in data.SPANS:
                heard = []
                for voice in data.VOICES:
                    spoken = Selection(start, stop, voices=frozenset([voice.number]))
                    if times := [line.spoken_ms for line in spoken.among(lines)]:
                        decision = voice.person, voice.dismissed
                        heard.append((voice.number, *decision, len(times), max(times)))
                found = sorted(map(tuple, reader.heard_voices(start, stop)))
                _expect(found, heard, f"heard_voices({start}, {stop})")

    def test_recordings_with_a_voice_come_newest_first(self, vault: Vault) -> None:
        lines = data.fill(vault)
        by_start = {(each.started_ms, each.number): each for each in data.RECORDINGS}
        with vault.read() as reader:
            for voices, before, limit in product(data.VOICE_SETS, [*by_start, (2**50, 0)], (1, 9)):
                heard = {line.recording for line in lines if line.voice in voices}
                keys = sorted((k for k in by_start if k < before and k[1] in heard), reverse=True)
                _expect(
                    list(reader.recordings_with(voices, before, limit)),
                    [by_start[key] for key in keys[:limit]],
                    f"recordings_with({set(voices)}, {before}, {limit})",
                )

    def test_tallies_and_longest_lines_in_batches(self, vault: Vault) -> None:
        lines = data.fill(vault)
        voiced = [each for each in data.selections() if each.voices is not None]
        with vault.read() as reader:
            for batch in ([], voiced[:1] * 2, voiced):
                tallies = [_tally(each.among(lines)) for each in batch]
                _expect(list(map(tuple, reader.tally_each(batch))), tallies, "tally_each")
                samples = [sorted(e.among(lines), key=longest_first)[:SAMPLE_SIZE] for e in batch]
                _expect(list(map(list, reader.longest_each(batch))), samples, "longest_each")

    def test_people_are_found_by_the_name_that_they_have_now(self, vault: Vault) -> None:
        people = [PersonRecord(n, name) for n, name in enumerate(["Straße", "梅", "Al", "Bo"], 1)]
        renamed = evolve(people[2], name="Alan%")
        with vault.write() as writer:
            writer.put(people)
        with vault.write() as writer:
            writer.put([renamed])
            writer.delete(people[3:])
            for names, expected in [
                (["梅", "alan%", "strasse"], [*people[:2], renamed]),
                (["al", "bo", "Straße", "%"], []),
                ([], []),
            ]:
                _expect(list(writer.people_named(names)), expected, f"people_named({names})")

    def test_a_few_labels_of_each_voice(self, vault: Vault) -> None:
        data.fill(vault)
        with vault.read() as reader:
            for voices, most in product(data.VOICE_SETS, (1, 2, 9)):
                found = set(reader.some_labels(voices, most))
                for voice in data.VOICES:
                    own = set(reader.find(LabelRecord, "voice", {voice.number} & voices))
                    enough = len(found & own) >= min(most, len(own))
                    _expect(enough, True, f"some_labels({set(voices)}, {most}) for {voice}")
                    found -= own
                _expect(found, set(), f"what else some_labels({set(voices)}, {most}) gives")

    def test_replacing_a_line_changes_it_and_no_others(self, vault: Vault) -> None:
        lines, chance = data.fill(vault), Random(1)
        for _ in range(40):
            spoken = [line for line in lines if line.recording == 1]
            notable = [*sorted(spoken, key=longest_first)[:4], min(spoken), max(spoken)]
            old, voice = chance.choice(notable), chance.choice([1, 1, 2, 5, None])
            new = old._replace(label=f"s{voice}", voice=voice, text="w" * chance.randint(1, 20))
            lines[lines.index(old)] = new
            with vault.write() as writer:
                writer.replace_line(old, new)
            voices = [frozenset([each]) for each in (1, 2, 5)]
            selections = [Selection(voices=each) for each in (None, *voices)]
            _expect_lines(vault, lines, selections, f"after replace_line({old}, {new})")
        _expect_lines(vault, lines, data.selections(), "after replace_line")

    def test_changing_a_labels_voice_changes_its_lines_and_no_others(self, vault: Vault) -> None:
        lines = data.fill(vault)
        for recording, former, voice in [(1, None, 1), (1, 1, 3), (2, 3, 5)]:
            label = LabelRecord(99, recording, f"s{former}", voice, "key", "k", None)
            lines = [
                with_voice_of(label, [line])[0] if line.recording == recording else line
                for line in lines
            ]
            with vault.write() as writer:
                writer.put([label])
                writer.change_voice(label, former)
            _expect_lines(vault, lines, data.selections(), f"after change_voice({label})")

    def test_a_range_of_messages_is_half_open_and_in_order(self, vault: Vault) -> None:
        messages = [MessageRecord(1 + n, 1 + n % 2, n // 2, f'"{n}"') for n in range(10)]
        with vault.write() as writer:
            writer.put(reversed(messages))
        with vault.read() as reader:
            for conversation, start, stop in product((1, 2, 3), (0, 2, 9), (0, 3, 2**40)):
                _expect(
                    list(messages_of(reader, conversation, start, stop)),
                    [each for each in messages if each.conversation == conversation][start:stop],
                    f"messages_of({conversation}, {start}, {stop})",
                )

    def test_ranges_of_lines_are_half_open_and_in_order_of_position(self, vault: Vault) -> None:
        lines = sorted(data.fill(vault), key=lambda line: line.position)
        ranges = list(product((1, 3, 9), (0, 29, 50), (0, 30, 51, 2**40)))
        expected = [
            [ln for ln in lines if ln.recording == n][start:stop] for n, start, stop in ranges
        ]
        with vault.read() as reader:
            _expect(list(map(list, reader.line_ranges(ranges))), expected, "line_ranges")

    def test_positions_may_be_missing(self, vault: Vault) -> None:
        positions = [2, 3, 40, 90]
        lines = [StoredLine(at, 1, at, at, None, None, f"line {at}") for at in positions]
        messages = [MessageRecord(at, 2, at, f'"{at}"') for at in positions]
        with vault.write() as writer:
            writer.add_lines(lines[:2])
            writer.add_lines(lines[2:])
            writer.put(messages)
        with vault.read() as reader:
            for start, stop, part in [(0, 3, slice(1)), (3, 41, slice(1, 3)), (4, 99, slice(2, 4))]:
                (found,) = reader.line_ranges([(1, start, stop)])
                _expect(list(found), lines[part], f"the lines from {start} to {stop}")
                written = list(messages_of(reader, 2, start, stop))
                _expect(written, messages[part], f"the messages from {start} to {stop}")

    def test_recordings_and_chats_are_on_one_timeline(self, vault: Vault) -> None:
        stored: list[TranscriptRecord] = [
            RecordingRecord(1, "long", 0, None, 0, None, 900),
            ConversationRecord(2, "untimed", 2, 0),
            RecordingRecord(3, "early", -500, None, 0, None, -400),
            ConversationRecord(4, "with the first", 4, 0, None, None, 0, 50),
            RecordingRecord(5, "late", 700, None, 0, None, 700),
        ]
        with vault.write() as writer:
            writer.put(stored)
        stored.sort(key=listing_key, reverse=True)
        bounds = [(2**50, 0), *map(listing_key, stored)]
        with vault.read() as reader:
            for start_ms, before, limit in product((None, -450, 50, 51, 901), bounds, (1, 9)):
                expected = [
                    each
                    for each in stored
                    if listing_key(each) < before
                    and (start_ms is None or (each.ended_ms or UNTIMED_MS) >= start_ms)
                ]
                _expect(
                    list(reader.newest_transcripts(start_ms, before, limit)),
                    expected[:limit],
                    f"newest_transcripts({start_ms}, {before}, {limit})",
                )

    def test_the_word_index_follows_lines_and_messages(self, vault: Vault) -> None:
        vault.conversations.save("c", [{"content": "about to be replaced"}])
        vault.conversations.save("c", [{"content": text} for text in data.TEXTS])
        lines = data.fill(vault)
        with vault.write() as writer:
            index_of(writer).look_up([], ["s"])  # fills any cache
            writer.delete_lines(3)
            writer.delete(each for each in data.RECORDS if isinstance(each, MessageRecord))
            lines.append(StoredLine(0, 1, 70, 0, None, None, "an afterthought, ok"))
            writer.add_lines(lines[-1:])
        with vault.read() as reader:
            expected = WordIndex(built_in_memory(reader, {line.recording for line in lines}))
            found = index_of(reader)
            _expect(found.line_count, expected.line_count, "line_count")
            words = ["ok", "12", "afterthought", "replaced", "or"]
            prefixes = ["s", "д", "茶", "replaced"]
            _expect(_places(found, words, prefixes), _places(expected, words, prefixes), "places")

    def test_no_message_that_holds_a_phrase_is_ruled_out(self, vault: Vault) -> None:
        vault.conversations.save("c", [{"content": "about to be replaced"}])
        vault.conversations.save("c", [{"content": text} for text in data.TEXTS])
        with vault.read() as reader:
            stored = reader.all(MessageRecord)
            for needles in (*data.KEYWORDS, ["straße"], ["it’s"], ["replaced"]):
                candidates = set(reader.candidate_messages(needles))
                missed = [
                    message
                    for message in stored
                    if message not in candidates
                    and any(n in text for n, text in product(needles, searched_texts(message)))
                ]
                _expect(missed, [], f"what candidate_messages({needles}) leaves out")
                _expect(candidates - set(stored), set(), "the candidates that are not stored")

    def test_every_answer_follows_lines_that_are_added_later(self, vault: Vault) -> None:
        lines = data.fill(vault)
        start, stop = data.SPANS[3]
        windows = [Selection(voices=frozenset([1])), Selection(start, stop, voices=frozenset([1]))]

        def check(reader: VaultReader, when: str) -> None:
            hits = sorted(line for line in lines if "ten" in fold(line.text))
            _expect(list(reader.scan(Selection(), ["ten"], False, 1000)), hits, f"scan {when}")
            for window in windows:
                said = window.among(lines)
                _expect(reader.tally_each([window])[0].lines, len(said), f"tally {when}")
                longest = sorted(said, key=longest_first)[:SAMPLE_SIZE]
                _expect(list(reader.longest_each([window])[0]), longest, f"longest {when}")

        with vault.write() as writer:
            check(writer, "at first")  # this fills any cache
            for position in (70, 71):
                text = f"the longest line is often number {position}"
                lines.append(StoredLine(start[0], 1, position, start[0], "s1", 1, text))
                writer.add_lines(lines[-1:])
                check(writer, "after add_lines")
            lines.append(lines[-1]._replace(recording=2, position=70))
            writer.add_lines(lines[-1:])
            check(writer, "after add_lines to another recording")
            writer.delete_lines(2)
            lines = [line for line in lines if line.recording != 2]
            check(writer, "after delete_lines")
        with vault.read() as reader:
            check(reader, "after the commit")

    def test_deleted_lines_leave_no_trace(self, vault: Vault) -> None:
        kept = sorted(line for line in data.fill(vault) if line.recording != 1)
        voiced = Selection(voices=frozenset(voice.number for voice in data.VOICES))
        with vault.write() as writer:
            list(writer.scan(Selection(), ["e"], False, 1000))  # fills any cache
            writer.delete_lines(1)
        with vault.read() as reader:
            hits = [line for line in kept if "e" in fold(line.text)]
            _expect(list(reader.scan(Selection(), ["e"], False, 1000)), hits, "scan after delete")
            _expect(reader.count_before(AFTER_ALL), len(kept), "count_before after delete")
            count = len(voiced.among(kept))
            _expect(reader.tally_each([voiced])[0].lines, count, "tally after delete")

    def test_a_write_that_raises_leaves_no_trace(self, vault: Vault) -> None:
        lines = data.fill(vault)
        with vault.read() as reader:
            before = _contents(reader)
        for fault in (ZeroDivisionError, KeyboardInterrupt):
            with suppress(fault):
                with vault.write() as writer:
                    writer.put([PersonRecord(900, "new"), evolve(data.VOICES[0], dismissed=True)])
                    writer.delete(data.RECORDINGS[:1])
                    writer.delete_lines(1)
                    writer.add_lines([lines[0]._replace(text="a line that must not stay")])
                    _expect(len(lines_of(writer, 1)), 1, "a writer's view of its writes")
                    raise fault
                raise AssertionError("write() swallowed the exception of its block")
            with vault.read() as reader:
                _expect(_contents(reader), before, "the contents after a rollback")

    def test_a_snapshot_does_not_show_a_later_write(self, vault: Vault) -> None:
        data.fill(vault)

        def write() -> None:
            with vault.write() as writer:
                writer.delete_lines(1)
                writer.put([PersonRecord(900, "new")])

        with ThreadPoolExecutor(1) as other_thread:
            with vault.read() as reader:
                before = _contents(reader)
                writing = other_thread.submit(write)
                wait([writing], timeout=0.2)  # a backend may make the writer wait instead
                _expect(_contents(reader), before, "a snapshot while another thread writes")
            writing.result()
        with vault.read() as reader:
            _expect(list(lines_of(reader, 1)), [], "a new snapshot after the write")

    def test_a_snapshot_begins_when_it_is_opened(self, vault: Vault) -> None:
        def write() -> None:
            with vault.write() as writer:
                writer.put([PersonRecord(1, "new")])

        with ThreadPoolExecutor(1) as other_thread:
            with vault.read() as reader:
                writing = other_thread.submit(write)
                wait([writing], timeout=0.2)
                _expect(list(reader.all(PersonRecord)), [], "a snapshot at its first query")
            writing.result()

    def test_a_writer_that_waited_sees_the_write_before_it(self, vault: Vault) -> None:
        def count() -> int:
            with vault.write() as writer:
                return len(writer.all(PersonRecord))

        with ThreadPoolExecutor(1) as other_thread:
            with vault.write() as writer:
                writer.put([PersonRecord(1, "new")])
                counting = other_thread.submit(count)
                wait([counting], timeout=0.1)
            _expect(counting.result(), 1, "what the second writer counts")

    def test_a_nul_in_an_argument_matches_nothing(self, vault: Vault) -> None:
        data.fill(vault)
        with vault.read() as reader:
            _expect(list(reader.find(RecordingRecord, "id", ["a\0b"])), [], "find with a NUL")

    def test_text_of_any_script_keeps_its_code_points(self, vault: Vault) -> None:
        # The longest in bytes is the shortest in code points.
        texts = ["🍵𠮷", "茶é!", "Ωmega", "plain text"]
        lines = [StoredLine(n, 1, n, n, "s1", 1, text) for n, text in enumerate(texts)]
        with vault.write() as writer:
            writer.put([PersonRecord(1, texts[0])])
            writer.add_lines(lines)
        with vault.read() as reader:
            _expect(reader.all(PersonRecord)[0].name, texts[0], "a name beyond ASCII")
            longest = list(reader.longest_each([Selection(voices=frozenset([1]))])[0])
            _expect(longest, lines[:0:-1], "longest among several scripts")

    def test_writers_in_threads_lose_no_update(self, vault: Vault) -> None:
        def take(_: int) -> int:
            with vault.write() as writer:
                number = len(writer.all(PersonRecord)) + 1
                sleep(0.001)  # room for another thread, if the backend lets one in
                writer.put([PersonRecord(number, f"person {number}")])
            return number

        with ThreadPoolExecutor(4) as threads:
            numbers = sorted(threads.map(take, range(40)))
        _expect(numbers, list(range(1, 41)), "the numbers that 40 transactions took")

    def test_every_tool_prints_the_same_bytes_as_on_a_memory_vault(self, vault: Vault) -> None:
        theirs, ours = _session(vault), _session(MemoryVault())
        for (what, found), (_, expected) in zip(theirs, ours, strict=True):
            _expect(found, expected, what)


def _session(vault: Vault) -> list[tuple[str, str]]:
    """Make a series of changes to the sample vault, and read it with the tools after each.

    Return a `(call, answer)` pair for each read. The last pair holds the vault's export, with the
    `at` timestamps of speaker changes removed, since they differ from run to run.
    """
    toolkit = Toolkit(sample_vault(vault), scan_limit=20)
    changes: list[Callable[[], object]] = [
        lambda: append_lines(vault, "thu-call", [Line(1, 2, "speaker_2", "喂？")]),
        lambda: detach_label(vault, "thu-workshop", "speaker_1"),
        lambda: toolkit.call("manage_speaker", data.MERGE),
        lambda: delete_recording(vault, "tue-lunch"),
        lambda: toolkit.call("undo_speaker_change", {"change_id": "chg_9", "confirm": True}),
        lambda: forget(vault, containing="tea s"),
        lambda: vault.conversations.append(
            "packing",
            [{"role": "user", "content": "Tea?"}],
            title="Tea",
            times=["2026-06-04T09:00Z"],
        ),
    ]
    answers = []
    for change in changes:
        change()
        answers += [(f"{call}", toolkit.call(*call).text) for call in data.READS]
    export_vault(vault, exported := StringIO())
    return [*answers, ("the export", re.sub('"at":"[^"]*"', "", exported.getvalue()))]


def _places(index: WordIndex, words: list[str], prefixes: list[str]) -> dict[object, object]:
    """Give where each of these words, and each word with one of the prefixes, is in the index."""
    every_slot = range(len(index.table))
    return {
        (word, index.table.chunks[slot]): counts
        for word in index.look_up(words, prefixes)
        for slot, counts in index.occurrences({word: 1}).counts_in(every_slot).items()
    }


def _tally(said: list[StoredLine]) -> tuple[object, ...]:
    """Work out the fields of the right `Tally` for these lines."""
    last = max((line[:2] for line in said), default=None)
    return len(said), len({line.recording for line in said}), last


def _contents(reader: VaultReader) -> list[list[object]]:
    """Read everything: a list for each kind of record, and then a list of the lines."""
    records: list[list[object]] = [list(reader.all(kind)) for kind in RECORD_KINDS]
    return [*records, list(reader.scan(Selection(), [], False, 1000))]


def _expect(found: object, expected: object, what: str) -> None:
    """Assert equality, and name the first item that differs.

    The message is built here because pytest adds no details to an `assert` outside test modules.
    """
    __tracebackhide__ = True
    if found == expected:
        return
    if isinstance(found, list) and isinstance(expected, list):
        for index, pair in enumerate(zip(found, expected, strict=False)):
            _expect(*pair, f"{what}, item {index}")
        what = f"{what}, of {len(found)} items instead of {len(expected)},"
    raise AssertionError(f"{what} is wrong.\n   found: {found!r:.600}\nexpected: {expected!r:.600}")


def _added_up(amounts: Iterable[Amount]) -> Counter[tuple[object, ...]]:
    totals = Counter[tuple[object, ...]]()
    for *where, lines, chars in amounts:
        totals[*where, "lines"] += lines
        totals[*where, "chars"] += chars
    return totals


def _expect_lines(
    vault: Vault, lines: Sequence[StoredLine], selections: Iterable[Selection], what: str
) -> None:
    """Check the answers about each selection's lines against `lines`."""
    with vault.read() as reader:
        for selection in selections:
            said = sorted(selection.among(lines))
            _expect(list(reader.scan(selection, [], False, 1000)), said, f"scan {what}")
            amounts = _added_up(reader.amounts(selection))
            _expect(amounts, _added_up(amounts_of(said)), f"amounts {what}")
            if selection.voices is not None:
                _expect(tuple(reader.tally_each([selection])[0]), _tally(said), f"tally {what}")
                longest = sorted(said, key=longest_first)[:SAMPLE_SIZE]
                _expect(list(reader.longest_each([selection])[0]), longest, f"longest {what}")
