"""`suggest_speakers`, and `hemory review`."""

import math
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
    dismiss_speaker,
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


def test_real_voices_are_joined_by_the_right_suggestions():
    links, right = voices.settled(voices.read(shared_file("voices/librispeech.jsonl.gz")))
    precision, recall = voices.precision_and_recall(links)
    assert (precision >= 0.999, recall >= 0.97, right >= 2 / 3) == (True, True, True)
