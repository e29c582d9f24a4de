"""What an erasure takes, and what it leaves, at the edge of each condition."""

import asyncio
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest

import hemory
from hemory import MemoryVault, forget, manage_speaker
from tests.helpers import add, bytes_of, code, dump, said_in, texts
from tests.importers.logs import at, claude, jsonl
from tests.internals import SourceRecord

PLACEHOLDER = "[an answer from the vault, not kept]"
NOON = "2026-06-05T12:00:00Z"


def user(*contents):
    return [{"role": "user", "content": each} for each in contents]


def own_answer(text):
    call = {"id": "1", "function": {"name": "find_passages", "arguments": "{}"}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": f"# passages=1 | more=false\n{text}"},
    ]


def visit(title=None):
    """Ann (spk_1) speaks of the biopsy at 09:00:00, and Bo (spk_2) of the weather at 09:00:01."""
    vault = MemoryVault()
    said = ("a", "The biopsy was fine."), ("b", "Nice weather.")
    add(vault, "visit", *said, names={"a": "Ann", "b": "Bo"}, title=title)
    return vault


def notes(vault):
    return {each.name: each.notes for each in hemory.get_speakers(vault)}


@pytest.mark.parametrize(
    ("containing", "erased", "kept"),
    [
        ("iops", "The biopsy", "The bishop"),
        ("psy-res", "biopsy-result", "biopsy, result"),
        ('psy "res', 'biopsy "result"', "biopsy, result"),
        ("?!", "What?!", "What?"),
    ],
)
def test_containing_matches_a_piece_of_a_word_or_mere_signs(containing, erased, kept):
    vault = MemoryVault()
    add(vault, "speech", erased, ("s2", kept))
    vault.conversations.save("chat", user(erased, kept))
    forget(vault, containing=containing)
    assert (texts(vault), said_in(vault, "chat")) == ([kept], [kept])


def test_a_phrase_goes_though_a_line_break_and_the_windows_edge_divide_it():
    vault = MemoryVault()
    add(vault, "call", "my card", "number 4111", ("s2", "card"), ("s3", "number"))
    forget(vault, containing="card number", started_at="2026-06-05T09:00:01Z")
    assert texts(vault) == ["my card", "card", "number"]


@pytest.mark.parametrize(
    ("title", "conditions", "goes"),
    [
        ("The biopsy was…", {"speaker_id": "spk_1"}, True),
        ("The biopsy was…", {"containing": "fine"}, True),
        ("The biopsy was…", {"speaker_id": "spk_2"}, False),
        ("At the clinic", {"containing": "biopsy"}, False),
        ("At the clinic", {"containing": "clinic"}, True),
        ("At the polyclinic", {"containing": "clinic"}, True),
        ("At the clinic", {"containing": "clinic", "speaker_id": "spk_1"}, False),
        ("At the clinic", {"containing": "clinic", "started_at": NOON}, False),
        ("Her biopsy", {"containing": "biopsy", "speaker_id": "spk_1"}, True),
        ("Her biopsy", {"containing": "biopsy", "speaker_id": "spk_2"}, False),
        ("Her biopsy", {"containing": "biopsy", "ended_at": NOON}, True),
        ("Her biopsy", {"containing": "biopsy", "started_at": NOON}, False),
    ],
)
def test_a_title_goes_if_it_holds_the_text_or_was_cut_from_it(title, conditions, goes):
    vault = visit(title)
    forget(vault, **conditions)
    assert (hemory.get_recording(vault, "visit").title or None) == (None if goes else title)


def test_a_title_goes_with_its_prompt_when_other_messages_go_too():
    vault = MemoryVault()
    vault.conversations.save(
        "c", user("Book the biopsy", "Which biopsy?", "Bye"), title="Book the…"
    )
    forget(vault, containing="biopsy")
    assert "Book" not in dump(vault)


def test_a_transcript_without_a_title_can_get_one_after_an_erasure():
    vault = MemoryVault()
    vault.conversations.save("c", user("biopsy", "Bye"))
    forget(vault, containing="biopsy")
    vault.conversations.append("c", user("Hello"), title="Greetings")
    assert [each.title for each in hemory.get_transcripts(vault)] == ["Greetings"]


@pytest.mark.parametrize(
    ("conditions", "left"),
    [
        ({"speaker_id": "spk_1"}, ["Small talk, at the clinic."]),
        ({"ended_at": "2026-06-05T09:00:01Z"}, ["Small talk, at the clinic."]),
        ({"containing": "clinic"}, ["Good news."]),
        ({"containing": "lini"}, ["Good news."]),
        (
            {"containing": "clinic", "speaker_id": "spk_2"},
            ["Good news.", "Small talk, at the clinic."],
        ),
        ({"containing": "clinic", "ended_at": NOON}, ["Good news.", "Small talk, at the clinic."]),
    ],
)
def test_a_summary_goes_with_its_lines_or_if_it_holds_the_text(conditions, left):
    vault = visit()
    hemory.save_summary(vault, "Good news.", recording_id="visit", first=1, last=1)
    hemory.save_summary(vault, "Small talk, at the clinic.", recording_id="visit", first=2, last=2)
    assert forget(vault, **conditions).summaries == 2 - len(left)
    assert [each.text for each in hemory.get_summaries(vault, recording_id="visit")] == left


def test_a_files_summary_does_not_return_after_an_erasure(write):
    vault = MemoryVault()
    text = "---\ndescription: At the clinic.\n---\nAnn: It was fine.\nBo: Good.\nAnn: Yes.\n"
    id = hemory.import_file(vault, write(text, "visit.md")).recordings[0].recording_id
    assert forget(vault, containing="clinic").summaries == 1
    hemory.import_file(vault, write(text + "Bo: Until next week.\n", "visit.md"))
    assert (len(texts(vault)), hemory.get_summaries(vault, recording_id=id)) == (4, [])


def test_a_recording_without_lines_is_forgotten_whole():
    vault = MemoryVault()
    add(vault, "live", title="Biopsy", names={"a": "Dr Okafor"})
    assert forget(vault, recording_id="live").recordings == ("live",)
    assert list(hemory.iter_recordings(vault)) == []
    assert "Biopsy" not in dump(vault)


def test_names_that_were_announced_go_with_their_recording(new_sqlite_vault):
    vault = new_sqlite_vault()
    add(vault, "live", "Hello.", names={"silent": "Zorblax"})
    hemory.delete_recording(vault, "live")
    assert b"Zorblax" not in bytes_of(vault)


@pytest.mark.parametrize(
    ("conditions", "touched"),
    [
        ({}, {"Ann", "Bo"}),
        ({"speaker_id": "spk_1"}, {"Ann"}),
        ({"speaker_id": "spk_2"}, {"Bo"}),
        ({"ended_at": NOON}, set()),
        ({"recording_id": "visit"}, set()),
    ],
)
def test_notes_have_a_person_but_no_time_and_no_transcript(conditions, touched):
    vault = visit()
    for id in ("spk_1", "spk_2"):
        manage_speaker(vault, "update", speaker_id=id, notes="Has gout.")
    forget(vault, containing="gout", **conditions)
    assert notes(vault) == {
        name: None if name in touched else "Has gout." for name in ("Ann", "Bo")
    }


def test_words_that_only_notes_had_leave_the_files(new_sqlite_vault):
    vault = new_sqlite_vault()
    manage_speaker(vault, "create", name="Ann", notes="Has zorblaxitis.")
    forget(vault, containing="zorblaxitis")
    assert b"zorblaxitis" not in bytes_of(vault)


@pytest.mark.parametrize(
    ("conditions", "replaced"),
    [
        ({}, {"early", "late"}),
        ({"speaker_id": "spk_1"}, {"early", "late"}),
        ({"conversation_id": "early"}, {"early"}),
        ({"started_at": NOON}, {"late"}),
        ({"conversation_id": "early", "started_at": NOON}, set()),
    ],
)
def test_an_own_answer_with_the_text_is_replaced_where_the_conditions_hold(conditions, replaced):
    vault = visit()
    for id, minute in ("early", 0), ("late", 300):
        vault.conversations.save(id, own_answer("gout"), times=[at(minute)] * 2)
    forget(vault, containing="gout", **conditions)
    answers = {id: vault.conversations.get(id)[1]["content"] for id in ("early", "late")}
    assert {id for id, text in answers.items() if text == PLACEHOLDER} == replaced


@pytest.mark.parametrize(
    ("minute", "span"), [(0, (1, 2)), (1, (0, 2)), (2, (0, 1))], ids=["first", "middle", "last"]
)
def test_a_chat_spans_the_messages_that_are_left(minute, span):
    vault = MemoryVault()
    vault.conversations.save("c", user("m0", "m1", "m2"), times=[at(0), at(1), at(2)])
    forget(vault, containing=f"m{minute}")
    (chat,) = hemory.get_transcripts(vault)
    assert (chat.started_at.minute, chat.ended_at.minute) == span


def test_replacing_an_own_answer_drops_the_hash_of_the_chats_file(write):
    vault = MemoryVault()
    (id,) = hemory.import_file(vault, write(user("And then?"), "chat.json")).conversations
    vault.conversations.append(id, own_answer("gout"))

    def has_hash():
        with vault.read() as reader:
            return any(each.digest for each in reader.all(SourceRecord))

    assert has_hash()
    forget(vault, containing="gout")
    assert not has_hash()


def session_of(vault):
    pytest.importorskip("agents")
    from hemory.integrations.openai_agents import VaultSession

    return VaultSession(vault, "c")


@pytest.mark.parametrize(
    ("erased", "popped", "left"),
    [
        ("none", "m3", ["m0", "m1", "m2"]),
        ("m1", "m3", ["m0", "", "m2"]),
        ("m2", "m3", ["m0", "m1", ""]),
        ("m3", "m2", ["m0", "m1"]),
    ],
)
def test_popping_takes_the_last_message_and_keeps_the_gaps_before_it(erased, popped, left):
    vault = MemoryVault()
    vault.conversations.save("c", user("m0", "m1", "m2", "m3"), times=list(map(at, range(4))))
    forget(vault, containing=erased)
    assert asyncio.run(session_of(vault).pop_item())["content"] == popped
    (chat,) = hemory.get_transcripts(vault)
    assert f"m{chat.ended_at.minute}" == max(left)
    assert vault.conversations.get("c") == user(*left)
    vault.conversations.append("c", user("new"))
    forget(vault, containing="new")
    assert vault.conversations.get("c") == user(*left, "")


def test_popping_an_emptied_session_gives_nothing():
    vault = MemoryVault()
    vault.conversations.save("c", user("only"))
    session = session_of(vault)
    assert [asyncio.run(session.pop_item()) for _ in range(2)] == [*user("only"), None]


def test_a_logs_turn_does_not_overwrite_the_message_that_took_its_place(write):
    vault = MemoryVault()
    log = write(jsonl(claude("1", "user", "one"), claude("2", "user", "two")), "s1.jsonl")
    (id,) = hemory.import_file(vault, log).conversations
    vault.conversations.save(id, [vault.conversations.get(id)[0], *user("mine")])
    rows = (
        claude("1", "user", "one, mended"),
        claude("2", "user", "two"),
        claude("3", "user", "end"),
    )
    hemory.import_file(vault, write(jsonl(*rows), "s1.jsonl"))
    assert said_in(vault, id) == ["one, mended", "mine", "end"]


@pytest.mark.parametrize(
    ("days", "expired"),
    [
        ([29], set()),
        ([30], {"Ann"}),
        ([30, 39], {"Ann"}),
        ([30, 40], {"Ann", "Bo"}),
        ([30, 40, 50], {"Ann", "Bo", "Cy"}),
    ],
)
def test_each_deleted_person_leaves_the_journal_after_their_own_30_days(
    days, expired, time_machine
):
    vault, start = MemoryVault(), datetime(2026, 6, 1, tzinfo=UTC)
    time_machine.move_to(start, tick=False)
    people = ["Ann", "Bo", "Cy"]
    for name in people:
        manage_speaker(vault, "create", name=name)
    for index in range(3):
        time_machine.move_to(start + timedelta(10 * index), tick=False)
        manage_speaker(vault, "delete", speaker_id=f"spk_{index + 1}", confirm=True)
    manage_speaker(vault, "create", name="Undone")
    assert code(hemory.undo_speaker_change(vault, confirm=True)) == "ok"
    for day in days:
        time_machine.move_to(start + timedelta(day), tick=False)
        hemory.set_timezone(vault, "UTC")
    journal = [each.summary for each in hemory.get_changes(vault)]
    mentions = {name: sum(name in summary for summary in journal) for name in people}
    assert mentions == {name: 0 if name in expired else 2 for name in people}


def test_a_recent_entry_outlasts_the_expiry_of_someone_elses(time_machine):
    vault = MemoryVault()
    time_machine.move_to("2026-06-01", tick=False)
    manage_speaker(vault, "create", name="Ann")
    manage_speaker(vault, "delete", speaker_id="spk_1", confirm=True)
    time_machine.shift(timedelta(29))
    manage_speaker(vault, "create", name="Bo")
    hemory.undo_speaker_change(vault, confirm=True)
    time_machine.shift(timedelta(1))
    hemory.set_timezone(vault, "UTC")
    journal = " ".join(each.summary for each in hemory.get_changes(vault))
    assert ("Ann" in journal, "Bo" in journal) == (False, True)


class WithoutIndex:
    """A vault that has no index of words, like one on a backend of somebody else's."""

    def __init__(self, wrapped):
        self.wrapped = wrapped

    def __getattr__(self, name):
        return getattr(self.wrapped, name)

    def word_index(self):
        return None

    @contextmanager
    def read(self):
        with self.wrapped.read() as reader:
            yield WithoutIndex(reader)

    @contextmanager
    def write(self):
        with self.wrapped.write() as writer:
            yield WithoutIndex(writer)


def test_a_backend_without_an_index_is_erased_from_and_restricted_alike():
    vault = WithoutIndex(visit())
    vault.conversations.save("c", user("José's biopsy", "Bye"))
    view = hemory.restrict(vault, source="speech")
    assert [each.transcript.id for each in hemory.get_passages(view, "biopsy")] == ["visit"]
    forget(vault, containing="Jose")
    forget(vault, containing="biopsy")
    assert (texts(vault), said_in(vault, "c")) == (["Nice weather."], ["Bye"])
