"""What a restricted vault has, and that it answers like a vault which has nothing else."""

from pathlib import PurePosixPath

import pytest

import hemory
import hemory.parse
from hemory import InvalidInputError, Line, MemoryVault, Voiceprint, restrict
from tests.helpers import add, dump
from tests.internals import LikenessRecord

HELLO = [{"role": "user", "content": "Hello"}]


def ids(vault, **filters):
    return {each.id for each in hemory.get_transcripts(vault, **filters)}


def fill(vault):
    add(vault, "call", "Hello", tags=["work"])
    add(vault, "visit", "Hello", tags=["health"])
    vault.conversations.save("bug", HELLO, project="/src/shop", tags=["work"])
    vault.conversations.save("idea", HELLO, project="notes")
    return vault


@pytest.mark.parametrize(
    ("conditions", "inside"),
    [
        ({}, {"call", "visit", "bug", "idea"}),
        ({"source": "speech"}, {"call", "visit"}),
        ({"source": "chats"}, {"bug", "idea"}),
        ({"source": "chats", "tags": ["work"]}, {"bug"}),
        ({"without_tags": ["health"]}, {"call", "bug", "idea"}),
        ({"without": "visit"}, {"call", "bug", "idea"}),
        ({"without": None}, {"call", "visit", "bug", "idea"}),
        ({"project": PurePosixPath("/src")}, {"bug"}),
        ({"project": "/src/other/../shop/"}, {"bug"}),
        ({"project": "C:\\src"}, set()),
        ({"project": "notes"}, {"idea"}),
        ({"project": "/src/not-yet"}, set()),
    ],
)
@pytest.mark.parametrize("indexed", [False, True], ids=["memory", "sqlite"])
def test_each_condition(conditions, inside, indexed, new_sqlite_vault):
    """A database narrows the choice by its index first, so storage matters here."""
    view = restrict(fill(new_sqlite_vault() if indexed else MemoryVault()), **conditions)
    assert ids(view) == inside
    assert {each.id for each in hemory.iter_recordings(view)} == inside & {"call", "visit"}
    assert set(view.conversations.list()) == inside & {"bug", "idea"}


@pytest.mark.parametrize("project", ["", " ", ".", "../shop", "$HOME/shop", "/src/*", "shop", 7])
def test_a_project_that_can_name_no_folder_is_refused(project):
    with pytest.raises(InvalidInputError):
        restrict(fill(MemoryVault()), project=project)


def test_an_owner_who_is_heard_only_outside_does_not_show():
    vault, alone = MemoryVault(), MemoryVault()
    for each in vault, alone:
        add(each, "call", "Hello", names={"s1": "Ann"}, tags=["work"])
    add(vault, "visit", "Hello", names={"s1": "Bo"})
    hemory.set_owner(vault, "spk_2")
    view = restrict(vault, tags=["work"])
    assert hemory.find_passages(view, "hello", speaker="me") == hemory.find_passages(
        alone, "hello", speaker="me"
    )
    assert '"owners"' in dump(vault)
    assert '"owners"' not in dump(view)


@pytest.mark.parametrize(
    ("inside", "suggestions"),
    [(["a", "b"], 1), (["a", "b", "c"], 1), (["a", "c"], 0), (["b", "c"], 0)],
)
def test_a_suggestion_needs_both_of_its_voices_inside(inside, suggestions):
    vault = MemoryVault()
    vectors = {"a": [1, 0, 0], "b": [0.7, 0.71, 0], "c": [0, 0, 1]}
    for id, vector in vectors.items():
        voiceprints = {"s1": Voiceprint(vector, "model", threshold=0.75)}
        add(
            vault,
            id,
            "Hello",
            voiceprints=voiceprints,
            tags=[id],
            names={"s1": "Ann"} if id == "a" else None,
        )
    answer = hemory.suggest_speakers(restrict(vault, tags=inside))
    assert answer.startswith(f"# suggestions={suggestions} ")
    assert answer == hemory.suggest_speakers(vault) or not suggestions
    with restrict(vault, tags=inside).read() as reader:
        assert len(reader.all(LikenessRecord)) == suggestions


def at_second(second):
    return f"2026-06-05T09:{second // 60:02}:{second % 60:02}Z"


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize(
    "inside",
    [
        {"apart": (0, 3), "later": (400, 3)},
        {"touching": (0, 3), "next": (3, 3)},
        {"long": (0, 9), "within": (2, 2), "after": (6, 9)},
        {"empty": (1, 0), "spoken": (0, 3), "unspoken": (500, 0)},
        {"hundreds": (0, 300)},
    ],
    ids=lambda inside: next(iter(inside)),
)
def test_lines_are_found_and_counted_among_hundreds_that_are_outside(inside, newest_first):
    vault, alone = MemoryVault(), MemoryVault()
    noise = [Line(n / 200, n / 200, "s1", "tea outside") for n in range(600)]
    add(vault, "outside", *noise)
    for id, (second, count) in inside.items():
        for each in vault, alone:
            add(each, id, *(f"tea {n}" for n in range(count)), started_at=at_second(second))
    view = restrict(vault, without=["outside"])
    for options in {}, {"scan_limit": 4}, {"ended_at": at_second(2)}:
        answers = [
            hemory.parse.search_memory(
                hemory.search_memory(each, ["tea"], limit=500, newest_first=newest_first, **options)
            )
            for each in (view, alone)
        ]
        assert len({(tuple(each.lines), each.scanned, each.more) for each in answers}) == 1


def test_an_export_has_the_voiceprints_that_are_inside_and_no_others():
    vault, alone = MemoryVault(), MemoryVault()
    for each in vault, alone:
        add(each, "call", "Hello", voiceprints={"s1": Voiceprint([1, 0], "model", threshold=0.75)})
    add(vault, "visit", "Hello", voiceprints={"s1": Voiceprint([9, 1], "model", threshold=0.75)})
    assert dump(restrict(vault, without=["visit"])).splitlines()[1:] == dump(alone).splitlines()[1:]
