"""The same loads and calls on each of our backends and on the plain-list example.

The example has no index and no summaries, so agreeing with it is agreeing with the plain scan.
"""

import shutil
import tempfile
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

import hemory
from examples.custom_backend import ListVault
from hemory import (
    HemoryError,
    Line,
    MemoryVault,
    Recording,
    SQLiteVault,
    Toolkit,
    Voiceprint,
    parse,
)
from hemory.backend import fold
from tests.helpers import dump, pages, search
from tests.internals import clean

ORIGIN = datetime(2026, 6, 5, tzinfo=UTC)

ids = st.sampled_from(["a", "b", "c"])
labels = st.sampled_from(["s1", "s2", "s3"])
people = st.sampled_from(["spk_1", "spk_2", "spk_3"])
person_names = st.sampled_from(["Al", "AL", "Bo", "梅"])
seconds = st.sampled_from([0, 0.001, 1, 2, 3600, 20_000, 90_000, 3_000_000])
moments = seconds.map(lambda offset: (ORIGIN + timedelta(seconds=offset)).isoformat())
words = st.text("abA ßé茶叶’%", min_size=1, max_size=4)
lines = st.builds(
    Line, seconds, seconds, st.none() | labels, st.lists(words, max_size=3).map("".join)
)
# Repeated, some lists fill several blocks.
line_lists = st.builds(
    list.__mul__, st.lists(lines, min_size=1, max_size=6), st.sampled_from([1, 1, 20])
)
embeddings = st.sampled_from([(1, 0), (1, 0.2), (0, 1)]).map(lambda v: Voiceprint(v, "resemblyzer"))
voiceprints = st.dictionaries(labels, st.sampled_from(["k1", "k2", None]) | embeddings, max_size=2)
names = st.dictionaries(labels, person_names, max_size=1)
zones = st.sampled_from([None, "Asia/Tokyo"])
recordings = st.builds(Recording, ids, moments, zones, line_lists, voiceprints, names)
windows = st.sampled_from([{}, {"local_day": "2026-06-05"}]) | st.fixed_dictionaries(
    {}, optional={"started_at": moments, "ended_at": moments}
)
addresses = {"recording_id": ids, "speaker_label": labels}


def call(tool, **arguments):
    return st.tuples(st.just(tool), st.fixed_dictionaries(arguments))


def manage(action, **arguments):
    return call("manage_speaker", action=st.just(action), confirm=st.booleans(), **arguments)


writes = st.one_of(
    call("label_speaker", **addresses, new_speaker_name=person_names, confirm=st.booleans()),
    call("label_speaker", **addresses, speaker_id=people, confirm=st.booleans()),
    call("dismiss_speaker", **addresses, dismissed=st.booleans()),
    manage("create", name=person_names),
    manage("update", speaker_id=people, display_name=person_names, notes=words),
    manage("merge", source_speaker_id=people, target_speaker_id=people),
    manage("delete", speaker_id=people),
)


class SameBytes(RuleBasedStateMachine):
    def __init__(self, new_vault):
        super().__init__()
        self.folder = tempfile.mkdtemp()
        self.sqlite = SQLiteVault(Path(self.folder, "vault.db"))
        self.vaults = [self.sqlite, new_vault(), ListVault()]

    def teardown(self):
        try:
            assert self.sqlite.check() == []
            self.everywhere(dump)
        finally:
            self.sqlite.close()
            shutil.rmtree(self.folder)

    def everywhere(self, action):
        """What the action gives, which is the same on every backend. An error changes nothing."""
        before, outcomes = dump(self.sqlite), []
        for vault in self.vaults:
            try:
                outcomes.append(action(vault))
            except HemoryError as error:
                outcomes.append(repr(error))
                assert dump(vault) == before
        assert outcomes[0] == outcomes[1] == outcomes[2]
        return outcomes[0]

    @initialize(first=st.lists(recordings, min_size=2, max_size=3))
    def start(self, first):
        for recording in first:
            self.add(recording, True)

    @rule(recording=recordings, replace=st.booleans())
    def add(self, recording, replace):
        report = self.everywhere(lambda vault: hemory.add_recording(vault, recording, replace))
        if not isinstance(report, str):
            for again in (recording, hemory.get_recording(self.sqlite, recording.id)):
                assert hemory.add_recording(self.sqlite, again).status == "unchanged"

    @rule(id=ids, more=line_lists, voiceprints=voiceprints, names=names)
    def append(self, id, more, voiceprints, names):
        self.everywhere(
            lambda vault: hemory.append_lines(vault, id, more, voiceprints=voiceprints, names=names)
        )

    @rule(id=ids)
    def delete(self, id):
        self.everywhere(lambda vault: hemory.delete_recording(vault, id))

    @rule(
        correct=st.sampled_from([hemory.unlabel_voice, hemory.detach_label]), id=ids, label=labels
    )
    def correct(self, correct, id, label):
        self.everywhere(lambda vault: correct(vault, id, label))

    @rule(calls=st.lists(writes, min_size=1, max_size=4))
    def write(self, calls):
        for each in calls:
            before = dump(self.sqlite)
            result = self.everywhere(lambda vault, each=each: Toolkit(vault).call(*each))
            if not result.text.startswith("# ok"):
                assert self.everywhere(dump) == before

    @rule(
        keywords=st.lists(words, max_size=2),
        window=windows,
        filters=st.fixed_dictionaries(
            {"newest_first": st.booleans()}, optional={"speaker_id": people, "recording_id": ids}
        ),
        limit=st.sampled_from([1, 7, 200]),
        host=st.fixed_dictionaries(
            {
                "scan_limit": st.sampled_from([3, 50, 999]),
                "page_chars": st.sampled_from([150, 9999]),
            }
        ),
    )
    def search_pages_add_up(self, keywords, window, filters, limit, host):
        query = {"keywords": keywords, **window, **filters}
        found = self.everywhere(
            lambda v: pages(hemory.search_memory, v, limit=limit, host=host, **query)
        )
        if isinstance(found, str):
            return
        unpaged = {"limit": 1000, "page_chars": 10**9, **window}
        in_window = search(self.sqlite, **unpaged, newest_first=filters["newest_first"])
        if in_window.more:
            return
        assert sum(page.scanned for page in found) == len(in_window.lines)
        hits = [line for page in found for line in page.lines]
        assert hits == search(self.sqlite, *keywords, **unpaged, **filters).lines
        if len(filters) == 1:
            needles = [fold(clean(word)) for word in keywords if clean(word)] or [""]
            assert hits == [
                ln for ln in in_window.lines if any(n in fold(ln.text) for n in needles)
            ]

    @rule(window=windows, id=ids, label=labels)
    def list_pages_add_up_and_each_ctx_returns_its_line(self, window, id, label):
        groups = []
        for tool, required, query, items in [
            (hemory.list_speakers, (), {}, "speakers"),
            (hemory.list_unidentified_speakers, (), window, "voices"),
            (hemory.list_speaker_lines, (id, label), {}, "recordings"),
        ]:
            found = self.everywhere(lambda v: pages(tool, v, *required, limit=1, **query))  # noqa: B023
            if not isinstance(found, str):
                whole = getattr(parse, tool.__name__)(
                    tool(self.sqlite, *required, limit=99, **query)
                )
                assert [item for page in found for item in getattr(page, items)] == getattr(
                    whole, items
                )
                groups += getattr(whole, items)
        for sample in (sample for group in groups for sample in getattr(group, "samples", ())):
            start, end = sample.ctx
            around = search(
                self.sqlite, started_at=start, ended_at=end, limit=1000, page_chars=10**9
            )
            said = {
                (line.spoken_at, line.recording_id, line.label, line.text) for line in around.lines
            }
            assert (sample.spoken_at, sample.recording_id, sample.label, sample.text) in said

    @rule(id=ids, said=st.lists(words, max_size=3), time=moments, replace=st.booleans())
    def chat(self, id, said, time, replace):
        messages, method = [{"content": text} for text in said], "save" if replace else "append"
        self.everywhere(
            lambda v: getattr(v.conversations, method)(id, messages, times=[time] * len(said))
        )

    @rule(
        asked=st.lists(words, min_size=1, max_size=3), window=windows, id=ids, at=st.integers(0, 9)
    )
    def the_further_tools_agree(self, asked, window, id, at):
        for query in (" ".join(asked), f'"{asked[0]}"'):
            self.everywhere(partial(hemory.find_passages, query=query, page_chars=400, **window))
        for keywords in ([], asked):
            self.everywhere(partial(hemory.list_transcripts, keywords=keywords, limit=2, **window))
        for kind in ("recording_id", "conversation_id"):
            self.everywhere(partial(hemory.read_transcript, **{kind: id}, at=at, before=2))

    @rule()
    def an_export_restores_to_the_same_vault(self):
        exported, restored = dump(self.sqlite), MemoryVault()
        hemory.restore_vault(restored, iter(exported.split("\n")))
        assert dump(restored) == exported


@pytest.mark.parametrize(
    ("new_vault", "examples"),
    [("memory", 4), pytest.param("memory", 40, marks=pytest.mark.long), ("postgres", 20)],
    indirect=["new_vault"],
)
def test_every_backend_prints_the_same_bytes(new_vault, examples):
    limits = settings(max_examples=examples, stateful_step_count=20)
    run_state_machine_as_test(lambda: SameBytes(new_vault), settings=limits)
