"""`suggest_speakers`, and `hemory review`."""

import math
import re
from io import StringIO

import pytest
from attrs import evolve

from hemory import (
    Line,
    Recording,
    Toolkit,
    Voiceprint,
    add_recording,
    delete_recording,
    detach_label,
    dismiss_speaker,
    forget,
    get_speakers,
    parse,
    restore_vault,
    suggest_speakers,
)
from tests.benchmarks import voices
from tests.helpers import add, code, dump, main, names, pages, records_in
from tests.internals import LikenessRecord, read_settings
from tests.shared import shared_file


def voice(vault, id, degrees, name=None):
    """The threshold is at 26 degrees, and voices are worth asking about up to 33."""
    vector = [math.cos(math.radians(degrees)), math.sin(math.radians(degrees))]
    add(
        vault,
        id,
        f"I am {id}",
        voiceprints={"s1": Voiceprint(vector, "m", 0.9)},
        names={"s1": name} if name else None,
    )


def suggested(vault, **options):
    return parse.suggest_speakers(suggest_speakers(vault, **options)).suggestions


def talk(vault, id, *speakers):
    lines = [Line(n, n + 1, who, "Hello.") for n, who in enumerate(speakers)]
    add_recording(vault, Recording.from_names(id, "2026-06-05T09:00Z", lines=lines))


@pytest.fixture
def split(vault):
    for given in [
        ("a", 0, "Ana"),
        ("b", 30),
        ("c", 100),
        ("d", 128),
        ("e", 200, "Bo"),
        ("f", 232, "Rob"),
    ]:
        voice(vault, *given)
    return vault


def test_the_surest_come_first_and_their_calls_settle_them(split):
    before, (two, one, merge) = dump(split), suggested(split)
    assert (two.kind, one.kind, merge.kind, dump(split)) == ("name", "label", "merge", before)
    assert one.evidence == 'the voice that said "I am b" sounds (0.87) like Ana (spk_1)'
    toolkit, filled_in = Toolkit(split), {"<name>": "Cy", "<its id>": "spk_4"}
    for tool, given in [*two.calls, *one.calls, *merge.calls]:
        given = {name: filled_in.get(value, value) for name, value in given.items()}
        assert code(toolkit.call(tool, given | {"confirm": True}).text) == "ok"
    assert (names(split), suggested(split)) == (["Ana", "Ana", "Cy", "Cy", "Bo", "Bo"], [])


def test_pages_and_one_speaker(split):
    assert [
        each for page in pages(suggest_speakers, split, limit=1) for each in page.suggestions
    ] == suggested(split)
    assert [each.kind for each in suggested(split, speaker="rob")] == ["merge"]
    assert code(suggest_speakers(split, speaker="Zed")) == "speaker_not_found"


def test_dismissed_and_deleted_voices_are_not_suggested(split):
    dismiss_speaker(split, "b", "s1")
    delete_recording(split, "d")
    assert [each.kind for each in suggested(split)] == ["merge"]


def test_a_restored_vault_and_one_of_an_earlier_release_suggest_the_same(split, new_vault):
    expected = suggested(split)
    restore_vault(copy := new_vault(), StringIO(dump(split)))
    with split.write() as writer:
        writer.delete(writer.all(LikenessRecord))
        writer.put([evolve(read_settings(writer), compared_version="")])
    assert suggested(copy) == suggested(split) == expected
    add(split, "later", "x")
    assert records_in(split)["LikenessRecord"] == 3


@pytest.mark.parametrize(
    ("one", "other", "are_alike"),
    [
        ("Ana Ruiz (Chair)", "Ana Ruiz", True),
        ("Ruiz, Ana", "Dr. Ana Ruíz", True),
        ("Ana", "Ana Ruiz", True),
        ("Ana (Sales)", "Ana (Legal)", False),
        ("Mr. Ruiz", "Mrs. Ruiz", False),
        ("Ana Ruiz", "Ana Okoro", False),
    ],
)
def test_names_that_are_alike(vault, one, other, are_alike):
    talk(vault, "r1", one)
    talk(vault, "r2", other)
    assert [each.kind for each in suggested(vault)] == ["merge"] * are_alike


@pytest.mark.parametrize(
    ("turns", "are_one"),
    [("AB", False), ("ACBCA", False), ("ACBCB", True)],
)
def test_people_who_talk_to_each_other_are_never_one(vault, turns, are_one):
    talk(vault, "r1", *map({"A": "Ana Ruiz (Chair)", "B": "Ana Ruiz", "C": "Cy"}.get, turns))
    merges = [each.calls[0][1]["target_speaker_id"] for each in suggested(vault)]
    assert merges == ["spk_3"] * are_one


def test_review_asks_about_each_suggestion_and_then_each_voice(
    new_sqlite_vault, monkeypatch, capsys
):
    vault = new_sqlite_vault()
    for given in [("a", 0, "Ana"), ("b", 30), ("c", 100), ("d", 128), ("e", 200), ("f", 270)]:
        voice(vault, *given)
    monkeypatch.setattr("sys.stdin", StringIO("y\nCy\nn\nana\n-\nq\n"))
    assert main(["review", "--vault", str(vault.path)]) == 0
    assert names(vault) == ["Ana", "Ana", "Cy", "Cy", None, None]
    printed = capsys.readouterr().out
    assert "I am e" in printed
    assert printed.endswith("4 changes. `hemory undo` takes one back.\n")


@pytest.mark.parametrize(
    ("typed", "expected"), [("Ana", "Ana"), ("ana ruiz", "Ana Ruiz"), ("spk_1", "Ana Ruiz")]
)
def test_review_takes_only_a_whole_name_for_a_known_person(
    new_sqlite_vault, monkeypatch, typed, expected
):
    voice(vault := new_sqlite_vault(), "a", 0, "Ana Ruiz")
    voice(vault, "b", 180)
    monkeypatch.setattr("sys.stdin", StringIO(f"{typed}\n"))
    assert main(["review", "--vault", str(vault.path)]) == 0
    assert names(vault) == ["Ana Ruiz", expected]


def test_voices_above_the_threshold_come_in_order_of_their_cosine(vault):
    for id, degrees in [("a", 0), ("b", 10), ("c", 100), ("d", 103), ("e", 200), ("f", 215)]:
        voice(vault, id, degrees)
        detach_label(vault, id, "s1")
    assert [each.calls[0][1]["recording_id"] for each in suggested(vault)] == ["c", "a", "e"]


@pytest.mark.parametrize(
    ("said", "name"),
    [
        ("Hi, I'm Noor and I look after the garden.", "Noor"),
        ("So my name is, um, Pieter van Dijk. Hello.", "Pieter van Dijk"),
        ("I’m Dr. Siobhán O'Neill, from the clinic.", "Siobhán O'Neill"),
        ("I'm Sorry. I am Jean-Luc I think.", "Jean-Luc"),
        ("Bonjour, je m'appelle Élodie.", "Élodie"),
        ("Ich heiße Jürgen.", "Jürgen"),
        ("大家好我叫欧阳雪，负责采购。", "欧阳雪"),
        ("你好，我是王小雨。", "王小雨"),
        ("I'm ready.", None),
        ("I'm OK.", None),
        ("I'M LATE AGAIN", None),
        ("I'm Canadian, and I'm Project Lead.", None),
        ("I'm Noor's brother.", None),
        ("He said, hi, I'm Tom.", None),
        ('The badge reads "I am Groot".', None),
        ("我叫他们过来。", None),
        ("后来我叫外卖。", None),
        ("我是新来的。我是工程师。我是黄色的。", None),
    ],
)
def test_a_voice_that_introduces_itself(vault, said, name):
    add(vault, "r", ("s1", "Who is there?"), ("s2", said))
    address = {"recording_id": "r", "speaker_label": "s2"}
    expected = [[("label_speaker", address | {"new_speaker_name": name})]] if name else []
    assert [each.calls for each in suggested(vault)] == expected


def test_introductions_page_name_known_people_and_end_once_settled(vault):
    talk(vault, "earlier", "Noor")
    long = "Well, " * 40 + "I'm Ivo."
    add(vault, "r", "I'm Noor.", ("s2", long), ("s3", "I'm Uma."), ("s4", "I'm Zoe."))
    every = [each for page in pages(suggest_speakers, vault, limit=1) for each in page.suggestions]
    assert len(every) == 4
    assert any("I'm Ivo." in each.evidence for each in every)
    (known,) = suggested(vault, speaker="Noor")
    assert known.evidence == """the voice that said "I'm Noor." introduces itself as Noor (spk_1)"""
    Toolkit(vault).call(*known.calls[0])
    dismiss_speaker(vault, "r", "s2")
    forget(vault, containing="Uma")
    assert [each.calls[0][1]["new_speaker_name"] for each in suggested(vault)] == ["Zoe"]


def review(vault, monkeypatch, capsys, typed):
    monkeypatch.setattr("sys.stdin", StringIO(typed))
    assert main(["review", "--vault", str(vault.path)]) == 0
    return capsys.readouterr().out


def test_review_helps_and_shows_the_lines_around_a_sample(new_sqlite_vault, monkeypatch, capsys):
    others = [Line(n / 100, None, None, f"Aside {n}.") for n in range(12)]
    others[2] = Line(0.02, None, "s1", "Yes.")
    others[8] = Line(0.08, None, "s1", "The longest line.")
    add(vault := new_sqlite_vault(), "r", *others)
    printed = review(vault, monkeypatch, capsys, "?\n7\n2\nAna\n")
    assert printed.count("dismiss the voice") == 2
    assert re.findall(r"Aside (\d+)", printed) == ["5", "6", "7", "9", "10", "11"]
    assert [each.name for each in get_speakers(vault)] == ["Ana"]


@pytest.mark.parametrize(("typed", "merged"), [("a\ny\n", 3), ("a\nn\n", 0), ("n\na\ny\n", 2)])
def test_review_accepts_all_spellings_at_once(new_sqlite_vault, monkeypatch, capsys, typed, merged):
    vault = new_sqlite_vault()
    spellings = ["Bo Li", "Bo Li (Sales)", "Ana Ruiz", "Ruiz, Ana", "Dr Ana Ruíz"]
    doubtful = ["The Host", "The Host (Cy)", "The Host (Di)", "Eve", "Eve Okoro"]
    for number, name in enumerate(spellings + doubtful):
        talk(vault, f"r{number}", name)
    review(vault, monkeypatch, capsys, typed)
    left = {each.name for each in get_speakers(vault)}
    assert (len(left), left >= set(doubtful)) == (10 - merged, True)


def test_real_voices_are_joined_by_the_right_suggestions():
    links, right = voices.settled(voices.read(shared_file("voices/librispeech.jsonl.gz")))
    precision, recall = voices.precision_and_recall(links)
    assert (precision >= 0.999, recall >= 0.97, right >= 2 / 3) == (True, True, True)
