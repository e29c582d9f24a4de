"""The file that `export_html` and `hemory view` write, read without a browser."""

import json
import os
import re
import shlex
import subprocess
import webbrowser
from html import unescape

import pytest

from hemory import (
    InvalidInputError,
    MemoryVault,
    SQLiteVault,
    edit_line,
    export_html,
    forget,
    get_speakers,
    restrict,
    save_summary,
    search_memory,
)
from hemory.testing import sample_vault
from tests.helpers import add, main
from tests.internals import html_page

KEY = "ghp_" + "Zx81QmT4vLw9Rk2Bn7Yc5Hd3Jf6Gs0PaUeWi"
posix_only = pytest.mark.skipif(os.name == "nt", reason="POSIX modes and shells")


@pytest.fixture
def page(tmp_path):
    def page(vault, *keywords, **filters):
        export_html(vault, tmp_path / "page.html", keywords, **filters)
        return (tmp_path / "page.html").read_text(encoding="utf-8")

    return page


def articles(html):
    return re.findall(r'<article id="\w+?-([^"]*)"', html)


def commands(html):
    return list(map(unescape, re.findall(r"<code>(hemory .*?)</code>", html)))


def test_a_page_has_every_transcript_with_names_local_times_and_anchors(week, page):
    save_summary(week, "The oak is ordered.", recording_id="thu-workshop", first=2, last=3)
    html = page(week)
    assert articles(html)[:3] == ["opening-date", "sat-cafe", "thu-call"]
    assert len(articles(html)) == 8
    assert re.search(r'Noor<time>10:04</time></h4><div id="recording-thu-workshop:4".*?sign', html)
    assert re.search(r'id="chat-packing:0".*?What should I take', html)
    assert re.search(r'href="#recording-thu-workshop:2">2–3</a>.*?The oak is ordered', html)
    assert '<h3 class="day">Wednesday, 3 June 2026</h3>' in html  # after midnight
    assert html == page(week)


def test_the_timeline_counts_each_day_and_the_bar_each_persons_share(page):
    vault = MemoryVault("Asia/Tokyo")
    names = {"a": "Ann", "b": "Bo"}
    add(
        vault,
        "one",
        ("a", "x" * 30),
        ("b", "y" * 10),
        names=names,
        started_at="2026-06-05T14:59:59Z",
    )
    add(vault, "two", ("a", "x" * 60), names=names, started_at="2026-06-06T03:00:00Z")
    overview = page(vault).partition("<search>")[0]
    assert re.findall(r'<a href="#(.*?)".*?title="(.*?)"', overview) == [
        ("recording-one:1", "Friday, 5 June 2026: 1 line"),
        ("recording-one:2", "Saturday, 6 June 2026: 2 lines"),
    ]
    assert re.findall(r"(\w+)</bdi> <span>(\d+%)", overview) == [("Ann", "90%"), ("Bo", "10%")]


@pytest.mark.parametrize(
    ("keywords", "filters", "ids"),
    [
        (["BUDGET"], {"when": "2026-06-04"}, ["thu-call"]),
        ([], {"present": ["Lena"]}, ["sat-cafe"]),
        ([], {"source": "chats", "title": "packing"}, ["packing"]),
        (["nowhere"], {}, []),
    ],
)
def test_filters_leave_no_trace_of_the_other_transcripts(page, keywords, filters, ids):
    html = page(sample_vault(), *keywords, **filters)
    assert articles(html) == ids
    assert not re.search("standup|Hafenstraße|龙井|opening-date", html)


@pytest.mark.parametrize(
    ("text", "keywords", "shown"),
    [
        ("Tea & TEA", ["tea", "amp"], "<mark>Tea</mark> &amp; <mark>TEA</mark>"),
        ("Straße 5, Straße", ["STRASSE 5"], "<mark>Straße 5</mark>, Straße"),
        ("cre\u0300me ﬁne 预算", ["crème", "预"], "<mark>cre\u0300me</mark> ﬁne <mark>预</mark>算"),
        ("green\ntea", ["green tea", "een"], "<mark>green\ntea</mark>"),
    ],
)
def test_keywords_are_marked_as_a_search_finds_them(page, text, keywords, shown):
    vault = MemoryVault()
    vault.conversations.save("c", [{"role": "user", "content": text}])
    assert f"<p>{shown}</p>" in page(vault, *keywords)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("````\n```\na\n```\n````\nb", "<pre>```\na\n```</pre><p>b</p>"),
        ("a\n~~~ b.py\nnever closed", "<p>a</p><small>b.py</small><pre>never closed</pre>"),
        ("```a``` \ud800", "<p>```a``` \ufffd</p>"),
    ],
)
def test_only_fences_make_code_and_no_words_are_lost(page, text, shown):
    vault = MemoryVault()
    vault.conversations.save("c", [{"role": "user", "content": text}, 7, {"content": None}])
    assert f"<div>{shown}</div>" in page(vault)


def test_a_page_follows_erasures_edits_and_restrictions(week, page):
    forget(week, containing="cut twice")
    edit_line(week, "mon-standup", 1, text="Good morning.")
    html = page(restrict(week, without=["sat-cafe"]))
    assert not re.search("cut twice|tea shop launch|Lena|brûlée|sat-cafe|mon-standup:4", html)
    assert re.search(r'id="recording-mon-standup:1".*?Good morning', html)
    assert "recording-mon-standup:5" in html


def test_credentials_and_own_answers_are_hidden(vault, page):
    add(vault, "gone", "The door code is 4711.")
    answer = search_memory(vault, ["door"])
    add(vault, "r", f"Use {KEY}", title=KEY, tags=[KEY], media=KEY, names={"s1": KEY})
    save_summary(vault, f"It was {KEY}", recording_id="r")
    escaped = json.dumps({"content": f"first\n{KEY}\nlast"})
    calls = [("1", "search_memory", "{}"), ("2", "Write", escaped)]
    calls = [{"id": id, "function": {"name": name, "arguments": text}} for id, name, text in calls]
    messages = [
        {"role": "assistant", "content": f"```\n{KEY}\n```", "tool_calls": calls},
        {"role": "tool", "tool_call_id": "1", "content": answer},
        {"role": "tool", "tool_call_id": "2", "content": escaped},
    ]
    vault.conversations.save("c", messages)
    html = (
        page(restrict(vault, without=["gone"])) + page(vault, source="chats") + page(vault, "use")
    )
    assert KEY[4:] not in html
    assert "4711" not in html
    assert "an answer from the vault" in html


def test_past_its_size_a_page_keeps_the_newest_and_counts_the_rest(tmp_path, monkeypatch):
    vault, path = MemoryVault(), tmp_path / "page.html"
    for day in range(1, 6):
        said, start = f"day{day} " * 1000, f"2026-06-0{day}T09:00Z"
        add(vault, f"r{day}", said, started_at=start, names={"s1": f"Person{day}"})
    for most, kept in (13_000, ["r5", "r4"]), (10, ["r5"]):
        monkeypatch.setattr(html_page, "MOST_BYTES", most)
        assert export_html(vault, path) == 5 - len(kept)
        html = path.read_text(encoding="utf-8")
        assert articles(html) == kept
        assert f"{5 - len(kept)} older transcripts left out" in html
        assert not re.search("day3|Person3|3 June", html)


@posix_only
def test_the_file_is_private_and_replaces_only_a_page(tmp_path):
    vault, path = sample_vault(), tmp_path / "page.html"
    path.touch(0o644)
    export_html(vault, path)
    assert path.stat().st_mode & 0o777 == 0o600
    for bad in {"when": "soon"}, {"limit": 3}:
        with pytest.raises(InvalidInputError):
            export_html(vault, path, **bad)
    path.write_text("<!doctype html>\nMy own page")
    with pytest.raises(InvalidInputError, match="not overwritten"):
        export_html(vault, path)
    assert os.listdir(tmp_path) == ["page.html"]
    assert path.read_text().endswith("My own page")


def test_only_a_local_file_is_a_sound(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (sound := tmp_path / "a #1.wav").touch()
    vault = MemoryVault()
    for at, media in enumerate([sound.name, sound.as_uri(), f"/{sound}", "missing.wav", "."]):
        add(vault, f"r{at}", "Hello.", media=media)
    sounds = re.findall(r'id="recording-(\w+)"[^>]* data-sound="(.*?)"', page(vault))
    assert sounds == [("r0", sound.as_uri())]


def test_only_a_voice_that_can_be_named_has_a_command(page):
    named = [shlex.split(each)[2] for each in commands(page(sample_vault()))]
    assert named == ["sat-cafe", "thu-workshop", "mon-standup"]  # not the waiter or the television


@posix_only
@pytest.mark.parametrize(
    "word", ["a;b", "$(echo)", "`echo`", "it's", "~", "*", "#a", "会议&", "<b>"]
)
def test_a_shell_reads_the_command_word_for_word(page, word):
    add(vault := MemoryVault(), word, (word, "Hello."))
    script = 'hemory() { printf "%s\\n" "$@"; }; ' + commands(page(vault))[0]
    printed = subprocess.check_output(["sh", "-c", script], encoding="utf-8")
    assert printed.split() == ["label", word, word, "--name", "NAME"]


@pytest.mark.parametrize("id", ["a\\';b", "a\u202eb"])
def test_an_id_that_no_quoting_makes_safe_gets_another_command(page, id):
    add(vault := MemoryVault(), id, "Hello.")
    assert commands(page(vault)) == ["hemory review"]


@pytest.fixture
def opened(monkeypatch, tmp_path):
    """The addresses given to the browser, by commands on a small vault."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HEMORY_VAULT", "v.db")
    with SQLiteVault("v.db", "UTC") as vault:
        add(vault, "-r", "The door code is 4711.", "Hello.")
        add(vault, "other", "Goodbye.")
    addresses = []
    monkeypatch.setattr(webbrowser, "open", addresses.append)
    return addresses


@posix_only
def test_view_keeps_one_private_page_and_opens_it(opened, home, capsys):
    assert main(["view"]) == main(["view", "door", "--started-at", "2026-06-05"]) == 0
    (path,) = (home / ".cache/hemory").iterdir()
    assert opened == [path.as_uri()] * 2
    assert (path.parent.stat().st_mode & 0o777, path.stat().st_mode & 0o777) == (0o700, 0o600)
    assert articles(path.read_text(encoding="utf-8")) == ["-r"]
    out, err = capsys.readouterr()
    assert str(path) in out
    assert "No browser was found" in err


@pytest.mark.parametrize(
    ("command", "stays"),
    [
        ("forget --containing door --yes", False),
        ("forget --containing erased-already --yes", False),
        ("delete other --yes", False),
        ("forget --containing door --dry-run", True),
    ],
)
def test_erasing_removes_the_page_and_says_so(opened, home, capsys, command, stays):
    assert main(["view"]) == main(command.split()) == 0
    assert (home / ".cache/hemory/view.html").exists() == stays
    assert ("Removed" not in capsys.readouterr().err) == stays


@posix_only
def test_the_command_on_a_page_names_the_voice_in_the_vault_that_was_viewed(
    opened, tmp_path, monkeypatch
):
    assert main(["view", "door", "--vault", "v.db", "--output", "mine.html"]) == 0
    assert opened == []
    monkeypatch.delenv("HEMORY_VAULT")
    (command,) = commands((tmp_path / "mine.html").read_text(encoding="utf-8"))
    monkeypatch.chdir(tmp_path.parent)
    assert main(shlex.split(command.replace("NAME", "Mei"))[1:]) == 0
    with SQLiteVault(tmp_path / "v.db") as vault:
        assert [each.name for each in get_speakers(vault)] == ["Mei"]


def test_a_page_that_cannot_be_removed_is_mentioned_and_stops_no_erasure(opened, home, capsys):
    (home / ".cache/hemory/view.html").mkdir(parents=True)
    assert main(["forget", "--containing", "door", "--yes"]) == 0
    out, err = capsys.readouterr()
    assert out.startswith("Erased 1 line")
    assert "still there" in err
