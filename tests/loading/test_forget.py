"""`edit_line` and `forget`, and what later imports make of them."""

import json
import os
from io import StringIO

import pytest
import time_machine
from attrs import evolve

import hemory
from hemory import (
    InvalidInputError,
    NotFoundError,
    add_recording,
    edit_line,
    find_passages,
    forget,
    get_recording,
    get_speakers,
    import_file,
    iter_recordings,
    label_speaker,
    manage_speaker,
    parse,
    restore_vault,
    sync,
    transcript_search,
    undo_speaker_change,
)
from hemory.backend import RECORD_KINDS
from tests.helpers import CountingVault, add, code, dump, main, names, said_in, texts
from tests.importers.logs import at, chatgpt, claude, jsonl
from tests.importers.test_formats import vtt
from tests.internals import forgetting

SECRET = "Zebra4417"
SAID = [
    "Good morning to you all, and thank you for coming in on such a wet day.",
    f"The code is {SECRET} today.",
    "Thank you kindly.",
    "See you on Friday.",
    "Bring the plans.",
]


@pytest.fixture
def mixed(vault):
    add(vault, "r1", ("a", "one"), ("b", f"two {SECRET}"), ("a", "three"), title=f"On {SECRET}")
    add(vault, "r2", ("a", "four"), started_at="2026-06-06T09:00Z", names={"a": "Bo"})
    label_speaker(vault, "r1", "a", new_speaker_name="Ana")
    messages = [{"role": "user", "content": text} for text in ("five", f"six {SECRET}", "seven")]
    vault.conversations.save("c1", messages, times=[at(0), at(1), at(2)])
    return vault


def everything(vault):
    chats = (said_in(vault, id) for id in vault.conversations.list())
    return " ".join(text.split()[0] for each in (texts(vault), *chats) for text in each)


@pytest.mark.parametrize(
    ("conditions", "counts", "left"),
    [
        ({"containing": SECRET.upper()}, (1, 1), "one three four five seven"),
        ({"speaker_id": "spk_2"}, (2, 0), "two four five six seven"),
        ({"recording_id": "r1"}, (3, 0), "four five six seven"),
        ({"conversation_id": "c1"}, (0, 3), "one two three four"),
        (
            {"started_at": "2026-06-05T09:00:02Z", "ended_at": at(2)},
            (1, 1),
            "one two four five seven",
        ),
        (
            {
                "containing": "e",
                "recording_id": "r1",
                "speaker_id": "spk_2",
                "ended_at": "2026-06-05T09:00:01Z",
            },
            (1, 0),
            "two three four five six seven",
        ),
    ],
)
def test_forget_erases_what_meets_every_condition(mixed, conditions, counts, left):
    before, counted = dump(mixed), forget(mixed, **conditions, dry_run=True)
    assert ((counted.lines, counted.messages), dump(mixed)) == (counts, before)
    assert (forget(mixed, **conditions), everything(mixed)) == (counted, left)
    assert getattr(mixed, "check", list)() == []


def test_the_rest_keeps_its_speakers_and_loses_a_telling_title(mixed):
    forget(mixed, containing=SECRET)
    assert (names(mixed), SECRET in dump(mixed)) == (["Ana", "Ana", "Bo"], False)
    assert transcript_search(mixed, "seven") == "c1#2 user: seven"
    assert "similar" not in find_passages(mixed, "three")


@pytest.mark.parametrize(
    ("conditions", "error"),
    [
        ({}, InvalidInputError),
        ({"containing": " ", "recording_id": "r1"}, InvalidInputError),
        ({"started_at": "2026-06-05"}, InvalidInputError),
        ({"recording_id": "r9"}, NotFoundError),
        ({"conversation_id": "c9"}, NotFoundError),
        ({"speaker_id": "spk_9"}, NotFoundError),
    ],
)
def test_bad_conditions_erase_nothing(mixed, conditions, error):
    before = dump(mixed)
    with pytest.raises(error):
        forget(mixed, **conditions)
    assert dump(mixed) == before


def test_an_interrupted_forget_erases_nothing(mixed, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = dump(mixed)
    monkeypatch.setattr(forgetting, "finish_erasing", interrupt)
    with pytest.raises(KeyboardInterrupt):
        forget(mixed, containing=SECRET)
    assert dump(mixed) == before


@pytest.mark.parametrize(
    "message",
    [
        {"role": "assistant", "content": [{"type": "thinking", "thinking": 'say "café" now'}]},
        {"role": "assistant", "content": [{"type": "tool_use", "input": {"a": 'say\n"café"'}}]},
        {
            "role": "assistant",
            "tool_calls": [{"function": {"arguments": json.dumps({"a": 'say "café"'})}}],
        },
        {"role": "user", "content": "x", "metadata": {"note": 'SAY "CAFÉ"'}},
    ],
)
def test_text_is_found_wherever_a_message_has_it(vault, message):
    vault.conversations.save("c", [message])
    assert (forget(vault, containing='say "café"').messages, vault.conversations.list()) == (1, [])


def test_its_cost_follows_the_transcripts_that_it_touches(vault):
    counting, costs = CountingVault(vault), []
    for size in (5, 50):
        for n in range(size):
            add(vault, f"r{size}-{n}", "a", "b", "c")
        costs.append(
            counting.rows_read_by(
                lambda id=f"r{size}-0": forget(counting, recording_id=id, containing="b")
            )
        )
    assert costs[0] == costs[1]


def lines(said):
    return [{"start": n, "text": text} for n, text in enumerate(said)]


def messages(said):
    return [{"role": "user", "content": text} for text in said]


FILES = {
    "captions": lambda said: vtt(*said),
    "untimed": lambda said: "".join(f"Ana: {text}\n" for text in said),
    "json": lambda said: {"segments": lines(said)},
    "native": lambda said: {"id": "r", "started_at": at(0), "lines": lines(said)},
    "messages": messages,
    "chatgpt": lambda said: [chatgpt("c", *said)],
    "log": lambda said: jsonl(*(claude(str(n), "user", text) for n, text in enumerate(said))),
}


def stored(vault):
    assert len(list(iter_recordings(vault))) + len(vault.conversations.list()) <= 1
    return texts(vault) + [text for id in vault.conversations.list() for text in said_in(vault, id)]


@pytest.mark.parametrize("how", ["one", "the last", "all"])
@pytest.mark.parametrize("kind", FILES)
def test_what_is_erased_stays_so_however_its_file_comes_again(new_vault, write, kind, how):
    vault, first = new_vault(), SAID[:2] if how == "the last" else SAID[:3]
    import_file(vault, write(FILES[kind](first)))
    forget(
        vault, **({"started_at": "2000-01-01T00:00Z"} if how == "all" else {"containing": SECRET})
    )
    exported, vault = dump(vault), new_vault()
    restore_vault(vault, StringIO(exported))
    assert dump(vault) == exported
    left = [] if how == "all" else [text for text in first if SECRET not in text]
    for length, name in [
        (len(first), "copy.txt"),
        (len(first), None),
        (4, None),
        (5, None),
        (5, None),
    ]:
        import_file(vault, write(FILES[kind](SAID[:length]), name or "transcript.txt"))
        assert stored(vault) == left + SAID[len(first) : length]
    report = import_file(vault, write(FILES[kind](SAID)), replace=True)
    assert (stored(vault), report.held_back) == (left + SAID[len(first) :], len(first) - len(left))


@pytest.mark.parametrize("kind", FILES)
@time_machine.travel("2026-07-01T00:00Z", tick=False)
def test_nothing_that_is_kept_depends_on_a_few_erased_words(new_vault, write, kind):
    kept = []
    for secret in (SECRET, "a longer one, 9902"):
        path = write(FILES[kind]([text.replace(SECRET, secret) for text in SAID]), "in/call.txt")
        os.utime(path, (0, 10**9))
        sync(vault := new_vault(), [path.parent])
        forget(vault, containing=secret)
        with vault.read() as reader:
            kept.append([dump(vault), *(list(reader.all(kind)) for kind in RECORD_KINDS)])
    assert kept[0] == kept[1]


def test_a_sync_or_a_fork_does_not_bring_a_message_or_its_title_back(vault, write):
    rows = [claude("1", "user", SAID[1]), {"type": "custom-title", "customTitle": SECRET}]
    sync(vault, [folder := write(jsonl(*rows), "in/a.jsonl").parent])
    forget(vault, conversation_id="s1")
    write(jsonl(*rows, claude("2", "user", "More"), rows[1]), "in/a.jsonl")
    write(jsonl(claude("1", "user", SAID[1], session="s2")), "in/b.jsonl")
    sync(vault, [folder])
    assert (said_in(vault, "s1"), SECRET in dump(vault)) == (["More"], False)


def test_another_file_at_the_same_path_is_imported(vault, write):
    import_file(vault, write(vtt(*SAID)))
    forget(vault, started_at="2000-01-01T00:00Z")
    import_file(vault, write(vtt("Quite another matter.")))
    assert texts(vault) == ["Quite another matter."]


def test_a_line_is_edited_and_stays_so(vault, write):
    cues = ["Ana: One.", "Bo: Too.", "Ana: Three.", "Ana: Fo"]
    (report,) = import_file(vault, write(vtt(*cues))).recordings
    edit_line(vault, report.recording_id, 2, text="Two.")
    edit_line(vault, report.recording_id, 3, speaker="speaker_2")
    import_file(vault, path := write(vtt(*cues[:3], "Ana: Four.", "Bo: Five.")))
    assert list(zip(names(vault), texts(vault), strict=True)) == [
        ("Ana", "One."),
        ("Bo", "Two."),
        ("Bo", "Three."),
        ("Ana", "Four."),
        ("Bo", "Five."),
    ]
    import_file(vault, path, replace=True)
    assert texts(vault)[1] == "Too."


@pytest.mark.parametrize(
    ("number", "change", "error"),
    [
        (1, {}, InvalidInputError),
        (0, {"text": "x"}, InvalidInputError),
        (1, {"text": " "}, InvalidInputError),
        (4, {"text": "x"}, NotFoundError),
        (1, {"speaker": "no label"}, InvalidInputError),
        (1, {"speaker": 5}, InvalidInputError),
        (1, {"end": -1}, InvalidInputError),
    ],
)
def test_a_bad_edit_is_refused(mixed, number, change, error):
    with pytest.raises(error):
        edit_line(mixed, "r1", number, **change)


def test_replacing_with_some_of_its_own_lines_keeps_the_names(vault):
    add(vault, "r", "a", "b", "c", "d")
    label_speaker(vault, "r", "s1", new_speaker_name="Ana")
    whole = get_recording(vault, "r")
    assert (
        add_recording(vault, evolve(whole, lines=whole.lines[:1]), replace=True).voices_reset == ()
    )
    assert names(vault) == ["Ana"]


def test_the_commands(new_sqlite_vault, monkeypatch, capsys):
    def run(command, answer=""):
        monkeypatch.setattr("sys.stdin", StringIO(answer))
        return main([*command.split(), "--vault", str(vault.path)]), "".join(capsys.readouterr())

    add(vault := new_sqlite_vault("UTC"), "r", "one", SECRET)
    assert run("edit r 1 --text won") == (0, "1\ts1\twon\n")
    status, printed = run(f"forget --containing {SECRET}", "n\n")
    assert (status, "would erase 1 line in 1 recording" in printed, len(texts(vault))) == (
        1,
        True,
        2,
    )
    assert run("forget --started-at 2026-06-05T09:00:01 --compact", "y\n")[0] == 0
    assert texts(vault) == ["won"]
    run("label r s1 --name Ana")
    assert run("changes")[1].split("\t")[::2] == ["chg_1", "stands"]
    assert (run("undo chg_1", "y\n")[0], names(vault)) == (0, [None])
    assert json.loads(run("changes --json")[1])["changes"][0]["undone"] is True


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("zeb@example.org", {"content": "Done.", "metadata": {"owing": {"zeb@example.org": 1}}}),
        ("Müller", {"role": "tool", "content": json.dumps({"patient": "Müller"})}),
        ("张伟", {"role": "tool", "content": f"Got {json.dumps(json.dumps('张伟'))}."}),
        ("hunter22", {"role": "tool", "content": "hunt\x00er22"}),
        ("🍵", {"role": "tool", "content": json.dumps("green 🍵")}),
        ("预算" * 9000, {"content": "预算" * 9000}),
    ],
    ids=range(6),
)
def test_no_index_passes_over_a_message(vault, text, message):
    vault.conversations.save("c", [{"role": "user", "content": "Hello."}, message])
    assert (forget(vault, containing=text).messages, said_in(vault, "c")) == (1, ["Hello."])


def test_the_keys_that_every_message_has_are_no_text(mixed):
    assert [forget(mixed, containing=key).messages for key in ("content", "role", "user")] == [
        0
    ] * 3


@pytest.mark.parametrize(
    ("text", "said", "left"),
    [
        ("4111 2222 3333", ["It is 4111 2222", "3333, keep it.", "Sure."], ["Sure."]),
        ("4111-2222-3333", ["It is 4111,", "2222,", "3333.", "Sure."], ["Sure."]),
        ("银行密码", ["我的银行", "密码是", "好的"], ["好的"]),
        pytest.param("预算" * 9000, ["预算" * 9000, "好的"], ["好的"], marks=pytest.mark.long),
        ("4111 2222", [("a", "4111"), ("b", "2222")], ["4111", "2222"]),
        ("a.b", ["the data base", "a.b.c"], ["the data base"]),
        ("C++", ["plan C", "in C++"], ["plan C"]),
        ("!!!", ["Stop!!!", "Stop!"], ["Stop!"]),
        ("ord numb", ["my password", "number is", "Sure."], ["Sure."]),
        ("we, use C++", ["we use", "C++", "we use", "C"], ["we use", "C"]),
        ("total, total", ["invoiceTotal", "total total"], ["invoiceTotal"]),
    ],
    ids=range(11),
)
def test_text_is_erased_wherever_a_search_would_show_it(vault, text, said, left):
    add(vault, "r", *said)
    forget(vault, containing=text)
    assert texts(vault) == left


def test_notes_lose_the_text_and_so_do_earlier_notes_in_the_journal(mixed):
    for notes in (f"Old: {SECRET}.", f"A joiner.\nHer code is {SECRET}."):
        manage_speaker(mixed, "update", speaker_id="spk_1", notes=notes)
    assert forget(mixed, containing=SECRET, recording_id="r2").people == ()
    assert forget(mixed, containing=SECRET).people == ("spk_1",)
    assert ({each.notes for each in get_speakers(mixed)}, SECRET in dump(mixed)) == (
        {"A joiner.", None},
        False,
    )
    assert code(undo_speaker_change(mixed, confirm=True)) == "ok"
    assert SECRET not in dump(mixed)


@pytest.mark.parametrize(
    ("asked", "said", "other"),
    [
        ("Jose", "José has the results", "Joséphine has them"),
        ("José", "Jose has the results", "Josephine has them"),
        ("Dr. Muller", "Dr Müller called", "Müller called"),
        ("高血压", "我有高血壓", "我有高血糖"),
        ("高血壓", "我有高血压", "压力很高"),
        ("Петр", "Пётр болен", "Павел болен"),
        ("علی", "علي مريض", "عمر مريض"),
        ("wifi", "the Wi-Fi code", "the wife"),
    ],
)
def test_it_erases_all_that_a_quotation_finds(vault, asked, said, other):
    add(vault, "titled", "Hello.", title=said)
    for id, text in (("found", said), ("other", other)):
        add(vault, id, text)
        vault.conversations.save(id, [{"role": "user", "content": text}])
    manage_speaker(vault, "create", name="Ana", notes=f"{said}\n{other}")
    shown = {
        (each.kind, each.id)
        for each in parse.find_passages(find_passages(vault, f'"{asked}"')).passages
    }
    assert shown - {("recording", "titled")} == {("recording", "found"), ("chat", "found")}
    report = forget(vault, containing=asked)
    assert (report.lines, report.messages, report.people) == (1, 1, ("spk_1",))
    assert (said in dump(vault), get_speakers(vault)[0].notes) == (False, other)


def test_a_quotation_and_an_erasure_run_over_the_same_lines(vault):
    add(vault, "r", "Hello.", "my cárd", "number", "is 4111", ("b", "Fine."), ("b", "Bye."))
    assert "4111" in find_passages(vault, '"card number is"')
    forget(vault, containing="card number is")
    assert texts(vault) == ["Hello.", "Fine.", "Bye."]


@pytest.mark.parametrize(
    "folder", [".", "..", "../shop", "shop/..", "$HOME/shop", "/src/*", "~no-one/x"]
)
def test_a_project_that_names_no_folder_is_refused(folder, tmp_path):
    vault = hemory.MemoryVault()
    for call in (
        lambda: forget(vault, project=folder),
        lambda: hemory.restrict(vault, project=folder),
        lambda: hemory.sync(vault, [tmp_path], skip=[folder]),
    ):
        with pytest.raises(hemory.InvalidInputError, match="names no folder"):
            call()


@pytest.mark.parametrize(("folder", "left"), [(".", ["b"]), ("../shop", ["b"]), ("shop", [])])
def test_the_command_resolves_a_relative_folder(
    new_sqlite_vault, tmp_path, monkeypatch, folder, left
):
    vault, shop = new_sqlite_vault(), tmp_path.resolve() / "shop"
    (shop / "shop").mkdir(parents=True)
    monkeypatch.chdir(shop)
    for id, project in (("a", str(shop)), ("b", "/elsewhere/shop")):
        vault.conversations.save(id, [{"role": "user", "content": "Hi."}], project=project)
    assert main(["forget", "--project", folder, "--yes", "--vault", str(vault.path)]) == 0
    assert vault.conversations.list() == left


@pytest.mark.parametrize(
    ("asked", "project", "is_erased"),
    [
        ("shop", "/src/shop", True),
        ("shop", "/src/shop/api", True),
        ("shop", "shop", True),
        ("shop", "/src/workshop", False),
        ("shop", "/src/shop-old", False),
        ("shop", "/src/Shop", False),
        ("shop", None, False),
        ("src/shop", "/home/src/shop", True),
        ("src/shop", "/home/mysrc/shop", False),
        ("/src/shop/", "/src/shop", True),
        ("/src/shop", "/home/src/shop", False),
        ("/src/shop", "/src", False),
        ("/src/shop", "/src/shop/../bank", False),
        ("/", "/src", True),
        ("c:/src/shop", "C:\\Src\\Shop\\api", True),
        ("shop", "C:\\Src\\Shop", True),
        ("shop", "C:\\Src\\Workshop", False),
    ],
)
def test_a_project_is_whole_parts_of_a_path(asked, project, is_erased):
    vault = hemory.MemoryVault()
    vault.conversations.save("c", [{"role": "user", "content": "Hi."}], project=project)
    assert forget(vault, project=asked).messages == is_erased
