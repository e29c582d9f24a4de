"""Which turns of a log count as copies, at the edge of each condition."""

import asyncio
import shutil
from pathlib import Path

import pytest

import hemory
from hemory import MemoryVault, forget, import_data, import_file, sync
from tests.helpers import add, dump
from tests.importers import test_copied_histories as programs
from tests.importers.agents import START, text
from tests.importers.logs import at, chatgpt, claude, codex, codex_says, jsonl
from tests.importers.test_copied_histories import (
    EARLY,
    FORKED,
    HOUR,
    LATER,
    LONG,
    OWN,
    PAST,
    SECRET,
    add_chat,
    erase,
    said,
)


@pytest.fixture
def vault():
    return MemoryVault()


def titles(vault):
    return {each.id: each.title for each in hemory.get_transcripts(vault)}


def take_back(vault, id):
    """Remove a conversation's last message, which leaves no gap."""
    pytest.importorskip("agents")
    from hemory.integrations.openai_agents import VaultSession

    asyncio.run(VaultSession(vault, id).pop_item())


def add_fork(vault, texts, id="fork", hours=1, **more):
    began = START + hours * HOUR
    return add_chat(vault, id, texts, range(began, began + len(texts) // 2), began, **more)


def add_session(vault, id, messages, began=START):
    """Import a session of OpenCode. Each message is a role, a text and seconds since `START`."""
    rows = [
        {"id": f"{id}{words}", "type": role, "time": {"created": START + 1000 * seconds}}
        | {"text": words, "content": [text(words)]}
        for role, words, seconds in messages
    ]
    export = {"info": {"id": id, "time": {"created": began}}, "messages": rows}
    return import_data(vault, export, name=f"{id}.json")


def add_log(vault, id, *rows, title=None, **options):
    """Import a log of Claude Code. A row's id is its first letter."""
    log = [claude(words[0], role, words, session=id) for role, words in rows]
    log += [{"type": "custom-title", "customTitle": title}] if title else []
    return import_data(vault, jsonl(*log), name=f"{id}.jsonl", **options)


@pytest.mark.parametrize(
    ("parent", "erased", "copy", "own"),
    [
        ([("user", "Red green")], None, ("user", "Red"), []),
        ([("user", "Red")], None, ("user", "Red green"), []),
        ([("user", "Red")], None, ("user", "Blue"), ["Blue"]),
        ([("user", "Red")], None, ("assistant", "Red"), ["Red"]),
        ([("user", "Red")], "Red", ("user", "Blue"), []),
        ([("user", "Red")], "Red", ("assistant", "Blue"), ["Blue"]),
    ],
)
def test_a_copy_that_keeps_its_time_has_the_role_and_some_of_the_text(
    vault, parent, erased, copy, own
):
    add(vault, "speech", "No chat.", started_at="2020-01-01T00:00:00Z")
    add_session(vault, "parent", [(*each, 1) for each in parent])
    if erased:
        forget(vault, containing=erased)
    report = add_session(vault, "fork", [(*copy, 1), ("user", "Own", 9000)], START + HOUR)
    assert said(vault)["fork"] == [*own, "Own"]
    assert report.held_back == bool(erased and not own)


def test_a_copy_is_of_the_message_with_its_text_before_a_gap_with_its_time(vault):
    add_session(vault, "parent", [("user", "Red", 1), ("user", "Green", 1), ("user", "Blue", 1)])
    forget(vault, containing="Green")
    assert add_session(vault, "fork", [("user", "Blue", 1)], START + HOUR).held_back == 0


def test_a_message_under_a_new_id_is_not_stored_beside_its_original(vault):
    add_session(vault, "a", [("user", "Red", 1)])
    add_session(vault, "a", [("user", "Red green", 1)])
    assert said(vault) == {"a": ["Red"]}


def test_a_new_message_at_the_time_of_a_known_one_is_no_copy(vault):
    add_session(vault, "a", [("user", "Red", 1)])
    add_session(vault, "a", [("user", "Red", 1), ("user", "Red green", 1)])
    assert said(vault) == {"a": ["Red", "Red green"]}


@pytest.mark.parametrize("keep", [programs.vscode, programs.opencode])
@pytest.mark.parametrize("erased", [None, SECRET])
def test_importing_a_fork_restores_what_was_deleted_but_not_forgotten(
    vault, tmp_path, keep, erased
):
    keep(tmp_path, "parent", START, PAST, 0)
    sync(vault, [tmp_path])
    if erased:
        forget(vault, containing=erased)
    vault.conversations.delete("parent")
    for path in tmp_path.iterdir():
        path.unlink()
    keep(tmp_path, "fork", START + HOUR, PAST + OWN, 4)
    import_file(vault, *tmp_path.iterdir())
    assert SECRET not in said(vault)["fork"] if erased else said(vault)["fork"] == PAST + OWN


def test_a_fork_that_is_given_an_id_is_stored_whole(vault, tmp_path):
    add_chat(vault, "parent", PAST, EARLY[:2])
    programs.vscode(tmp_path, "fork", START + HOUR, PAST + OWN, 4)
    import_file(vault, tmp_path / "fork.jsonl", id="mine")
    assert said(vault)["mine"] == PAST + OWN


@pytest.mark.parametrize(
    ("project", "theirs", "edited", "own"),
    [
        ("/a", "/a", None, []),
        ("/a", None, None, []),
        (None, "/b", None, []),
        ("/a", "/a", "/b", []),
        ("/a", "/b", None, LONG),
    ],
)
@pytest.mark.parametrize("is_parent_first", [True, False])
def test_an_erased_chat_of_another_project_is_no_relative(
    vault, project, theirs, edited, own, is_parent_first
):
    add_chat(vault, "first", LONG, (EARLY if is_parent_first else FORKED)[:2], project=theirs)
    if edited:
        hemory.edit_transcript(vault, conversation_id="first", project=edited)
    erase(vault, [])
    if is_parent_first:
        add_fork(vault, LONG, "second", project=project)
    else:
        add_chat(vault, "second", LONG, EARLY[:2], project=project)
    assert said(vault).get("second", []) == own


def test_a_fork_keeps_what_its_erased_parent_had_not_yet_said(vault):
    add_chat(vault, "parent", PAST[:2], EARLY[:1])
    erase(vault, [])
    add_fork(vault, PAST)
    assert said(vault) == {"fork": PAST[2:]}


def test_a_fork_of_a_fork_loses_the_opening_that_their_parent_lost(vault):
    add_chat(vault, "parent", PAST, EARLY[:2])
    add_chat(vault, "fork", PAST[:2] + OWN, [FORKED[0], FORKED[0] + 9000], FORKED[0])
    erase(vault, PAST[:2])
    add_fork(vault, PAST[:2] + OWN + LATER, "second", hours=2)
    assert said(vault)["second"] == LATER


def test_a_fork_of_a_fork_loses_the_end_that_the_fork_lost(vault):
    add_chat(vault, "parent", PAST + LATER, EARLY[:3])
    times = [*FORKED[:3], FORKED[0] + 8000, FORKED[0] + 9000]
    texts = [*PAST, *LATER, PAST[0], "Again?", *OWN]
    add_chat(vault, "fork", [*texts[:6], "More.", PAST[1], *OWN], times, FORKED[0])
    erase(vault, OWN[1:])
    add_fork(vault, [*texts[:6], "More.", PAST[1], *OWN], "second", hours=2)
    assert "second" not in said(vault)


def test_a_forks_erased_opening_takes_only_turns_that_are_not_found(vault):
    add_chat(vault, "other", LATER, EARLY[:1])
    erase(vault, [])
    add_chat(vault, "parent", PAST, EARLY[:2])
    erase(vault, [PAST[3]])
    add_fork(vault, OWN + PAST[:2])
    add_fork(vault, PAST[:2] + OWN[::-1] + ["Last.", "Done."], "second", hours=2)
    assert OWN[1] not in said(vault)["second"]


def test_an_id_finds_an_original_in_a_chat_with_another_opening(vault):
    add_chat(vault, "parent", LATER + OWN, EARLY[:2], ids=[1])
    add_fork(vault, PAST[:2] + OWN, ids=[1])
    assert said(vault)["fork"] == PAST[:2]


def test_an_export_of_a_chat_of_vs_code_is_not_stored_again(vault):
    request = {"requestId": "r", "timestamp": START, "message": {"text": "Hi"}}
    for more in ({"sessionId": "a"}, {}):
        import_data(vault, {"responderUsername": "", "requests": [request]} | more, name="a.json")
    assert said(vault) == {"a": ["Hi"]}


def test_a_gap_outside_an_orphans_inherited_turns_takes_nothing(vault):
    add_session(vault, "fork", [("user", "Red", 1), ("user", "Own", 9000)], START + HOUR)
    add_session(vault, "plain", [("user", "Green", 5)])
    erase(vault, ["Own", "Green"])
    add_session(vault, "other", [("user", "Blue", 5), ("user", "Pink", 9000)])
    assert said(vault)["other"] == ["Blue", "Pink"]


def test_an_orphan_of_one_message_keeps_it_from_its_parent(vault):
    add_session(vault, "fork", [("user", "Red", 1)], START + HOUR)
    erase(vault, [])
    add_session(vault, "parent", [("user", "Red", 1)])
    assert said(vault) == {}


def test_a_hash_that_ends_with_the_inherited_turns_shows_the_parent(vault):
    past = ["So.", LONG[0]]
    add_fork(vault, past)
    erase(vault, [])
    add_chat(vault, "parent", past + LATER, EARLY[:2])
    assert said(vault) == {"parent": LATER}


def test_a_parent_is_not_stored_after_all_when_the_evidence_has_been_erased(vault):
    add_fork(vault, PAST)
    erase(vault, [SECRET])
    add_chat(vault, "parent", PAST, EARLY[:2])
    forget(vault, conversation_id="fork")
    add_chat(vault, "parent", PAST, EARLY[:2])
    assert said(vault) == {"parent": [*PAST[:2], PAST[3]]}


def test_a_task_that_has_grown_since_it_was_resumed_is_stored_once(vault, tmp_path):
    rows = [
        {"role": "user", "content": "<task>\nRead it.\n</task>"},
        {"role": "assistant", "content": "Done."},
    ]
    messages = [rows[0] | {"id": "n0", "ts": START + HOUR}]
    session = {"agent": "lead", "sessionId": str(START), "messages": messages}
    import_data(vault, session, name="s.messages.json")
    programs.put(task := tmp_path / str(START) / "api_conversation_history.json", rows)
    for _ in range(2):
        import_file(vault, task)
        assert said(vault) == {str(START): ["Read it.", "Done."]}


def add_thread(vault, id, texts, seconds):
    """Import an old log of Codex, whose copies have only their places to be known by."""
    header = codex("session_meta", id=id, forked_from_id="parent") | {"timestamp": None}
    rows = [
        codex_says("user", words) | {"timestamp": None if each is None else START + 1000 * each}
        for words, each in zip(texts, seconds, strict=True)
    ]
    import_data(vault, jsonl(header, *rows), name=f"{id}.jsonl")


@pytest.mark.parametrize(
    ("seconds", "is_stored"),
    [([70, 80, 80.499], False), ([70, 80, 80.5], True), ([70, 80, 70], True), ([None] * 3, False)],
)
def test_a_turn_was_replayed_if_it_follows_its_neighbour_at_once(vault, seconds, is_stored):
    add_thread(vault, "parent", PAST[:3], [1, 2, 3])
    erase(vault, [SECRET])
    add_thread(vault, "fork", PAST[:3], seconds)
    assert ("fork" in said(vault)) == is_stored


def test_a_fork_of_a_fork_is_known_by_the_ids_of_the_fork(vault):
    for id, parent in (("a", "a"), ("b", "a"), ("c", "b")):
        row = {"type": "user", "sessionId": id, "uuid": id, "message": {"parts": [{"text": "Hi"}]}}
        import_data(vault, jsonl(row | {"forkedFrom": {"messageUuid": parent}}), name="s.jsonl")
    assert said(vault) == {"a": ["Hi"]}


@pytest.mark.parametrize(
    ("saved", "minutes", "exported", "expected"),
    [
        (PAST[:3], [0, 1, 2], PAST[:2], PAST[:3]),
        (PAST[:3], [0, 1, 50], [*PAST[:2], f"So. {SECRET}"], [*PAST[:3], f"So. {SECRET}"]),
    ],
    ids=["a shorter export", "like words at another time"],
)
def test_an_export_takes_over_only_its_own_messages(vault, saved, minutes, exported, expected):
    messages = [{"role": programs.ROLES[n % 2], "content": each} for n, each in enumerate(saved)]
    vault.conversations.save("one", messages, times=list(map(at, minutes)))
    import_data(vault, [chatgpt("one", *exported)], name="conversations.json")
    assert said(vault) == {"one": expected}


def test_a_log_that_is_read_in_part_takes_over_no_saved_message(vault):
    vault.conversations.save("one", [{"role": "user", "content": "Yes"}])
    add_log(vault, "one", ("user", "Yes"))
    assert said(vault) == {"one": ["Yes", "Yes"]}


def test_a_deleted_message_that_has_come_back_leaves_no_gap(vault):
    add_log(vault, "one", ("user", "Red"))
    vault.conversations.delete("one")
    assert "deleted" in dump(vault)
    add_log(vault, "one", ("user", "Red"))
    assert "deleted" not in dump(vault)


def test_the_first_row_with_an_id_is_kept(vault):
    add_log(vault, "one", ("user", "Red"), ("user", "Rose"))
    assert said(vault) == {"one": ["Red"]}


def test_a_title_is_the_first_prompt_and_stays(vault):
    add_log(vault, "one", ("assistant", "Welcome"), ("user", "Red"))
    add_log(vault, "one", ("user", "Green"))
    assert titles(vault) == {"one": "Red"}


def test_a_fork_has_its_title_unless_it_inherits_something_erased(vault):
    add_log(vault, "one", ("user", "Red"))
    add_log(vault, "two", ("user", "Red"), ("user", "Green"), title="Colours")
    assert titles(vault)["two"] == "Colours"


def test_a_later_title_is_not_taken_after_an_erasure(vault):
    add_log(vault, "one", ("user", "Red"), ("user", "Gout"))
    erase(vault, ["Gout"])
    add_log(vault, "one", ("user", "Blue"), title="About gout")
    assert titles(vault) == {"one": "Red"}


@pytest.mark.parametrize("redact", [True, False])
def test_a_credential_in_a_changed_message_is_counted_once(vault, redact):
    token = "ghp_" + "aB3dE6gH9" * 4
    add_log(vault, "one", ("user", "Use"))
    report = add_log(vault, "one", ("user", f"Use {token}"), redact=redact)
    assert sum(dict(report.redacted).values()) == redact
    assert (token in said(vault)["one"][0]) != redact


def test_an_older_fork_brings_back_nothing_that_a_newer_one_lost(vault):
    add_fork(vault, PAST, "newer", hours=2)
    erase(vault, [SECRET])
    add_fork(vault, PAST, "older")
    assert SECRET not in said(vault).get("older", [])


def test_a_request_that_is_finished_later_gets_its_id(vault):
    add_fork(vault, PAST)
    add_fork(vault, PAST, ids=[0, 1])
    erase(vault, [])
    add_chat(vault, "parent", PAST, EARLY[:2], ids=[0, 1])
    assert said(vault) == {}


def test_another_programs_chat_is_no_parent(vault):
    add_fork(vault, LONG)
    erase(vault, [])
    add_session(vault, "a", [(programs.ROLES[n % 2], each, n) for n, each in enumerate(LONG)])
    assert said(vault) == {"a": LONG}


@pytest.mark.parametrize(
    ("erased", "inherited", "own"),
    [(SECRET, PAST + OWN, OWN), (PAST[3], [*PAST[:2], *OWN], OWN[:1])],
    ids=["past the parent's end", "of another role"],
)
def test_a_gap_takes_only_a_turn_that_may_be_its_copy(vault, erased, inherited, own):
    add_chat(vault, "other", [PAST[0], "Hello."], EARLY[:1])
    add_chat(vault, "parent", PAST, EARLY[:2])
    erase(vault, [erased])
    assert (add_fork(vault, inherited).held_back, said(vault)["fork"]) == (1, own)


BLANK = "\x1b[0m"  # a terminal's colour code, of which no text is left


def test_a_turn_without_text_is_not_like_every_gap(vault):
    add_chat(vault, "other", LATER, EARLY[:1], project="/b")
    erase(vault, [])
    add_fork(vault, [BLANK, "Done."], project="/a")
    assert said(vault) == {"fork": ["Done."]}


def test_a_turn_without_text_past_the_parents_end_is_no_copy_of_its_gap(vault):
    add_chat(vault, "parent", PAST, EARLY[:2])
    erase(vault, [SECRET])
    assert add_fork(vault, [*PAST, BLANK, "Done."]).held_back == 1


@pytest.mark.parametrize(("original", "copy"), [(BLANK, "Red"), ("Red", BLANK)])
def test_a_turn_without_text_is_not_part_of_every_text(vault, original, copy):
    add_session(vault, "parent", [("user", original, 1)])
    add_session(vault, "fork", [("user", copy, 1)], START + HOUR)
    assert sorted(said(vault)) == ["fork", "parent"]


def test_chats_without_times_are_no_relatives(vault):
    add_thread(vault, "parent", [PAST[0], "Gout", "Bye"], [None] * 3)
    erase(vault, ["Gout"])
    add_fork(vault, [PAST[0], *OWN, "Yes."])
    erase(vault, ["Yes."])
    add_session(vault, "session", [("user", "Red", 1)], START + HOUR)
    rows = [{"id": "n0", "role": "user", "content": "<task>\nRead it.\n</task>"}]
    import_data(vault, {"agent": "lead", "sessionId": "c", "messages": rows}, name="c.json")
    chat = {"sessionId": "v", "responderUsername": "", "requests": [{"message": {"text": "Hi"}}]}
    import_data(vault, chat, name="v.json")
    assert [said(vault)[id] for id in ("session", "c", "v")] == [["Red"], ["Read it."], ["Hi"]]


def test_a_message_that_was_taken_back_leaves_no_gap_to_match(vault):
    add_thread(vault, "parent", PAST[:2], [1, 2])
    take_back(vault, "parent")
    add_thread(vault, "fork", PAST[:2], [70, 80])
    assert said(vault)["fork"] == PAST[1:2]


def test_an_orphan_whose_last_message_was_taken_back_still_guards_its_first(vault):
    add_session(
        vault, "fork", [("user", "Red", 1), ("user", "Tan", 2), ("user", "Blue", 3)], FORKED[0]
    )
    take_back(vault, "fork")
    erase(vault, ["Red"])
    add_session(vault, "parent", [("user", "Red", 1)])
    assert "parent" not in said(vault)


def test_a_message_that_was_taken_back_does_not_stop_a_new_title(vault):
    add_log(vault, "one", ("user", "Red"), ("user", "Green"))
    take_back(vault, "one")
    add_log(vault, "one", ("user", "Red"), ("user", "Green"), title="Colours")
    assert titles(vault) == {"one": "Colours"}


def test_a_deleted_log_comes_back_after_the_chat_that_has_taken_its_id(vault):
    add_log(vault, "one", ("user", "Red"))
    vault.conversations.delete("one")
    vault.conversations.save("one", [{"role": "user", "content": "Something else"}])
    add_log(vault, "one", ("user", "Red"))
    assert sorted(said(vault)["one"]) == ["Red", "Something else"]


def test_an_erased_message_that_an_export_has_moved_shifts_no_other(vault):
    saved = [("user", "Red"), ("assistant", "Green"), ("user", LONG[2])]
    vault.conversations.save("one", [{"role": role, "content": each} for role, each in saved])
    erase(vault, [SECRET])
    import_data(vault, [chatgpt("one", LONG[2], "Hm", "Red", "Green")], name="conversations.json")
    assert said(vault) == {"one": ["Red", "Green", "Hm"]}


def test_a_sync_reads_a_log_from_its_top_after_an_erasure(vault, write):
    """Its bookmark depends on the erased words, and so is not kept."""
    rows = [claude(words, "user", words) for words in ("Red", "Green", "Blue")]
    folder = write(jsonl(*rows[:2]), "logs/s1.jsonl").parent
    sync(vault, [folder])
    erase(vault, ["Red"])
    write(jsonl(*rows), "logs/s1.jsonl")
    assert [each.held_back for each in sync(vault, [folder]).imports] == [1]


@pytest.mark.parametrize("is_parent_first", [True, False])
def test_a_fork_may_be_made_in_its_parents_millisecond(vault, is_parent_first):
    steps = [lambda: add_chat(vault, "parent", PAST, FORKED[:2]), lambda: add_fork(vault, PAST)]
    first, second = steps if is_parent_first else reversed(steps)
    first()
    erase(vault, [SECRET])
    second()
    assert SECRET not in str(said(vault))
    assert ("fork" in said(vault)) != is_parent_first


def test_a_stored_original_counts_before_a_recent_gap(vault):
    add_chat(vault, "parent", PAST[:2], EARLY[:1])
    for n in range(50):
        add_session(vault, str(n), [("user", "Hi", 2)])
    add_chat(vault, "other", LATER + OWN, EARLY[3:5])
    erase(vault, LATER)
    assert add_fork(vault, PAST[:2]).held_back == 0


@pytest.mark.parametrize("erased", [0, 1])
def test_chats_of_the_first_format_have_no_times_and_are_no_relatives(tmp_path, erased):
    path = shutil.copy(Path(__file__).parent.parent / "fixtures/format-1.db", tmp_path)
    with hemory.SQLiteVault(path) as vault:
        for texts in said(vault).values():
            erase(vault, texts[erased : erased + 1])
        add_fork(vault, PAST)
        add_session(vault, "session", [("user", "Red", 1)], START + HOUR)
        add_chat(vault, "chat", LATER, EARLY[:1])
        assert [said(vault)[id] for id in ("fork", "session", "chat")] == [PAST, ["Red"], LATER]


def test_a_turn_without_a_time_is_no_copy(vault):
    add_session(vault, "a", [("user", "Red", 1)])
    add_session(vault, "a", [("user", "Blue", -START), ("user", "Red green", 1)])
    assert said(vault) == {"a": ["Red", "Blue"]}


def test_a_parent_that_grows_brings_back_nothing_of_an_unmarked_orphan(vault):
    add_chat(vault, "parent", PAST[:2], EARLY[:1])
    add_chat(vault, "fork", PAST, FORKED[:2])
    erase(vault, [SECRET])
    add_chat(vault, "parent", PAST, EARLY[:2])
    assert SECRET not in said(vault)["parent"]


def test_a_parent_that_is_imported_as_new_is_stored_whole(vault, tmp_path):
    add_fork(vault, PAST)
    erase(vault, [SECRET])
    programs.vscode(tmp_path, "parent", START, PAST, 0)
    import_file(vault, tmp_path / "parent.jsonl", as_new=True)
    assert PAST in said(vault).values()


def test_a_stored_turn_is_no_copy_of_a_gap(vault):
    add_fork(vault, PAST)
    add_chat(vault, "parent", PAST, EARLY[:2])
    forget(vault, containing=SECRET, conversation_id="fork")
    assert add_chat(vault, "parent", PAST + LATER, EARLY[:3]).held_back == 0


def test_a_copy_that_was_restored_is_the_forks_own(vault, tmp_path):
    add_chat(vault, "parent", PAST, EARLY[:2])
    add_fork(vault, PAST)
    vault.conversations.delete("parent")
    add_fork(vault, PAST)
    programs.vscode(tmp_path, "fork", START + HOUR, PAST, 4)
    (path,) = tmp_path.iterdir()
    path.write_text(path.read_text().replace("fork-2", "fork-1"))  # the id that `add_fork` gives
    assert [each.held_back for each in sync(vault, [tmp_path]).imports] == [0]
    assert said(vault) == {"fork": PAST}
