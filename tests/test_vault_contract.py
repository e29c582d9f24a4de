from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from examples.custom_backend import ListVault, State
from hemory.backend import MessageRecord, PersonRecord, fold
from hemory.testing import VaultContract


class TestOurBackends(VaultContract):
    pass


class TestTheExampleBackend(VaultContract):
    @pytest.fixture
    def vault(self):
        return ListVault()


def test_the_example_backend_is_short_and_uses_public_names_only():
    source = Path("examples/custom_backend.py")
    text = (Path(__file__).parent.parent / source).read_text(encoding="utf-8")
    assert len([name for name in vars(State) if not name.startswith("_")]) == 7
    assert "hemory._" not in text


class LosesRollback(ListVault):
    @contextmanager
    def write(self):
        with self.lock:
            self.state = State(dict(self.state.records), list(self.state.lines))
            yield self.state


class HasNoSnapshots(ListVault):
    @contextmanager
    def write(self):
        shared = self.state
        with super().write() as draft:
            yield draft
        shared.records, shared.lines = draft.records, draft.lines


class LetsWritersOverlap(ListVault):
    @contextmanager
    def write(self):
        draft = State(dict(self.state.records), list(self.state.lines))
        yield draft
        self.state = draft


class TiesOutOfOrder(State):
    def add_lines(self, lines):
        self.lines = sorted([*self.lines, *lines], key=lambda line: line.spoken_ms)


class MissesShortKeywords(State):
    def scan(self, selection, keywords, reverse, limit):
        long_enough = [keyword for keyword in keywords if len(keyword) >= 3]
        if keywords and not long_enough:
            return []
        return super().scan(selection, long_enough, reverse, limit)


class CountsEachOccurrence(State):
    def count_hits(self, selection, keywords):
        counts = Counter()
        for line in self.scan(selection, keywords, False, len(self.lines)):
            counts[line.recording] += sum(fold(line.text).count(each) for each in keywords)
        return counts, []


class CountsTheKeyItself(State):
    def count_before(self, key):
        return sum(line[:3] <= key for line in self.lines)


class MeasuresInBytes(State):
    def longest_each(self, selections):
        by_bytes = sorted(self.lines, key=lambda line: (-len(line.text.encode()), line))
        return [selection.among(by_bytes)[:3] for selection in selections]


class BatchesOutOfOrder(State):
    def tally_each(self, selections):
        return super().tally_each(selections[::-1])


class FindsNamesByCase(State):
    def people_named(self, folded_names):
        return [each for each in self.all(PersonRecord) if each.name.lower() in folded_names]


class IncludesTheRangesEnd(State):
    def message_ranges(self, ranges):
        return [self.find(MessageRecord, "conversation", [n])[a : b + 1] for n, a, b in ranges]


class IndexesRawMessages(State):
    def candidate_messages(self, needles):
        return [each for each in self.all(MessageRecord) if any(n in each.body for n in needles)]


class KeepsOldTallies(State):
    def tally_each(self, selections):
        return vars(self).setdefault(tuple(selections), super().tally_each(selections))


def with_state(state):
    def make():
        vault = ListVault()
        vault.state = state({}, [])
        return vault

    return make


@pytest.mark.parametrize(
    ("broken", "caught_by"),
    [
        (LosesRollback, "test_a_write_that_raises_leaves_no_trace"),
        (HasNoSnapshots, "test_a_snapshot_does_not_show_a_later_write"),
        (LetsWritersOverlap, "test_writers_in_threads_lose_no_update"),
        (
            with_state(TiesOutOfOrder),
            "test_lines_are_ordered_by_time_then_recording_then_position",
        ),
        (
            with_state(MissesShortKeywords),
            "test_keywords_of_any_length_and_script_are_literal_substrings",
        ),
        (with_state(CountsEachOccurrence), "test_each_hit_is_either_counted_or_returned"),
        (with_state(CountsTheKeyItself), "test_counts_and_keys_agree_with_the_order"),
        (with_state(MeasuresInBytes), "test_tallies_and_longest_lines"),
        (with_state(BatchesOutOfOrder), "test_tallies_and_longest_lines_in_batches"),
        (with_state(FindsNamesByCase), "test_people_are_found_by_the_name_that_they_have_now"),
        (with_state(IncludesTheRangesEnd), "test_a_range_of_messages_is_half_open_and_in_order"),
        (with_state(IndexesRawMessages), "test_no_message_that_holds_a_phrase_is_ruled_out"),
        (with_state(KeepsOldTallies), "test_every_answer_follows_lines_that_are_added_later"),
    ],
)
def test_the_contract_fails_a_backend_broken_on_purpose(broken, caught_by):
    with pytest.raises(AssertionError, match=r"is wrong\.\n   found: .*\nexpected: "):
        getattr(VaultContract(), caught_by)(broken())
