"""`replace_text`, and `hemory edit --replace`."""

from io import StringIO

import pytest

from hemory import (
    InvalidInputError,
    ReadOnlyError,
    forget,
    get_summaries,
    import_file,
    replace_text,
    restrict,
    save_summary,
)
from tests.helpers import add, dump, main, texts


@pytest.mark.parametrize(
    ("old", "new", "said", "expected"),
    [
        (
            "jon",
            "John",
            "Jon, JON's jonquil, Dijon, jon-boy",
            "John, John's jonquil, Dijon, John-boy",
        ),
        ("Don", "Dawn", "Don't, Don.", "Don't, Dawn."),
        ("Neil", "Niall", "Neil O'Neil", "Niall O'Neil"),
        ("o'neil", "O'Neill", "Ask O’Neil.", "Ask O'Neill."),
        ("Mei", "Mei Lin", "Mei and Mei Lin", "Mei Lin and Mei Lin"),
        ("Lin", "Mei Lin", "Lin and Mei Lin", "Mei Lin and Mei Lin"),
        ("may  lin", "Mei", "May Lin may linger", "Mei may linger"),
        ("Jose", "Joe", "Jose\u0301, José, Jose", "Jose\u0301, José, Joe"),
        ("josé", "Zé", "Jose\u0301, JOSÉ, Jose", "Zé, Zé, Jose"),
        ("c++", r"\1 C#", "In c++.", r"In \1 C#."),
        ("5", "6", "5, 5.5, 5,000, 5:30 and 5.", "6, 5.5, 5,000, 5:30 and 6."),
        ("C", "Go", "C++, C# or C", "C++, C# or Go"),
        ("小名", "小明", "我和小名去", "我和小明去"),
        ("jira", "Jira", "用jira吧", "用Jira吧"),
    ],
)
def test_whole_words_in_any_case(vault, old, new, said, expected):
    add(vault, "r", said)
    assert replace_text(vault, old, new).lines == 1
    assert texts(vault) == [expected]
    assert replace_text(vault, old, new).lines == 0


@pytest.fixture
def two(vault):
    add(vault, "a", "Jon one", ("s2", "Jon two"), names={"s1": "Al"}, tags=["work"])
    add(vault, "b", "Jon three", started_at="2027-01-01T12:00Z", title="Roof")
    vault.conversations.save("c", [{"role": "user", "content": "Jon"}])
    return vault


@pytest.mark.parametrize(
    ("filters", "lines", "recordings"),
    [
        ({}, 3, ("a", "b")),
        ({"recording_id": "b"}, 1, ("b",)),
        ({"speaker": "Al"}, 1, ("a",)),
        ({"present": ["Al"]}, 2, ("a",)),
        ({"tag": "work"}, 2, ("a",)),
        ({"title": "roof"}, 1, ("b",)),
        ({"started_at": "2026-12-01T00:00Z"}, 1, ("b",)),
        ({"conversation_id": "c"}, 0, ()),
        ({"source": "chats"}, 0, ()),
    ],
)
def test_a_dry_run_counts_what_the_filters_keep(two, filters, lines, recordings):
    before, counted = dump(two), replace_text(two, "Jon", "Sean", dry_run=True, **filters)
    assert (counted.lines, counted.recordings, dump(two)) == (lines, recordings, before)
    assert replace_text(two, "Jon", "Sean", **filters) == counted
    assert len(texts(two, "Sean")) == lines
    assert two.conversations.get("c")[0]["content"] == "Jon"


def test_a_refusal_changes_nothing(two):
    add(two, "long", "Jon " * 4_000, started_at="2028-01-01T00:00Z")
    before = dump(two)
    for old, new, filters in [(" ", "x", {}), ("Jon", "", {}), ("Jon", "x", {"tags": "work"})]:
        with pytest.raises(InvalidInputError):
            replace_text(two, old, new, **filters)
    with pytest.raises(InvalidInputError, match="line 1 of long"):
        replace_text(two, "Jon", "Jonathan")
    work = restrict(two, tags=["work"])
    with pytest.raises(ReadOnlyError):
        replace_text(work, "Jon", "x")
    assert (replace_text(work, "Jon", "x", dry_run=True).lines, dump(two)) == (2, before)


def test_it_outdates_summaries_and_outlasts_an_import(vault, tmp_path):
    path = tmp_path / "2026-06-01 roof.txt"
    path.write_text(
        "Ana: Jon has the ladder.\nBo: The code is four.\nAna: Ask Jon.\nBo: I will ring him.\n"
    )
    id = import_file(vault, path).recordings[0].recording_id
    forget(vault, containing="code is")
    save_summary(vault, "About a ladder.", recording_id=id)
    replace_text(vault, "Jon", "Sean")
    assert import_file(vault, path).recordings[0].status == "unchanged"
    assert texts(vault) == ["Sean has the ladder.", "Ask Sean.", "I will ring him."]
    assert get_summaries(vault, recording_id=id)[0].outdated


@pytest.mark.parametrize(
    ("options", "typed", "status", "count", "changed"),
    [
        ([], "y\n", 0, "3 lines in 2 recordings", 3),
        ([], "", 1, "3 lines in 2 recordings", 0),
        (["--dry-run", "--yes"], "", 0, "3 lines in 2 recordings", 0),
        (["b", "--yes"], "", 0, "1 line in 1 recording", 1),
        (["--title", "x", "--yes"], "", 1, None, 0),
    ],
)
def test_the_command_counts_first(
    new_sqlite_vault, monkeypatch, capsys, options, typed, status, count, changed
):
    add(vault := new_sqlite_vault(), "a", "Jon one", "Jon two")
    add(vault, "b", "Jon three")
    monkeypatch.setattr("sys.stdin", StringIO(typed))
    assert (
        main(["edit", "--vault", str(vault.path), "--replace", "Jon", "Sean", *options]) == status
    )
    assert capsys.readouterr().out.splitlines()[:1] == [f"This would change {count}."] * bool(count)
    assert len(texts(vault, "Sean")) == changed


def test_the_command_takes_the_start_of_an_id(new_sqlite_vault, monkeypatch):
    add(vault := new_sqlite_vault(), "monday", "Jon one")
    add(vault, "friday", "Jon two")
    monkeypatch.setattr("sys.stdin", StringIO("y\n"))
    assert main(["edit", "mon", "--vault", str(vault.path), "--replace", "Jon", "Sean"]) == 0
    assert texts(vault, "Sean") == ["Sean one"]


@pytest.mark.parametrize("name", ["recording_id", "tag", "speaker", "when"])
def test_a_blank_filter_does_not_mean_everywhere(two, name):
    with pytest.raises(InvalidInputError, match=f"{name} is blank"):
        replace_text(two, "Jon", "Sean", **{name: " "})
