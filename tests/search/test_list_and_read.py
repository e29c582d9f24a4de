from datetime import UTC, datetime, timedelta
from io import StringIO

import pytest

from hemory import (
    InvalidInputError,
    Line,
    Recording,
    add_recording,
    append_lines,
    find_passages,
    get_recording,
    list_transcripts,
    parse,
    read_transcript,
    restore_vault,
    search_memory,
)
from tests.helpers import START, add, code, dump, pages


def listed(vault, *keywords, **options):
    return parse.list_transcripts(list_transcripts(vault, keywords, **options))


def ids(vault, *keywords, **options):
    return [each.id for each in listed(vault, *keywords, **options).transcripts]


def read(vault, **options):
    return parse.read_transcript(read_transcript(vault, **options))


def numbers(vault, **options):
    return [line.number for line in read(vault, **options).lines]


@pytest.fixture
def timeline(new_vault):
    vault = new_vault("Asia/Shanghai")
    lines = [Line(0, 1, "a", "Tea?"), Line(60, 61, "b", "More tea."), Line(7200, 7260, "a", "Bye")]
    add(vault, "long", *lines, names={"a": "Ana"}, title="A  long\tone")
    add(vault, "abroad", "Coffee", started_at="2026-06-06T09:00Z", timezone="Europe/Berlin")
    messages = [{"role": "user", "content": "tea"}, {"role": "assistant", "content": "Yes."}]
    times = ["2026-06-05T12:00Z", "2026-06-05T12:05Z"]
    vault.conversations.save("chat", messages, title="Drinks", project="/src/shop", times=times)
    return vault


def test_speech_and_chats_are_on_one_timeline(timeline):
    assert list_transcripts(timeline).split("\n") == [
        "# window=all | more=false",
        "recording\tabroad\t-\t2026-06-06 11:00~2026-06-06 11:00 (Europe/Berlin)\t1 line"
        "\t+1 unidentified",
        "chat\tchat\tDrinks\t2026-06-05 20:00~2026-06-05 20:05\t2 messages\t/src/shop",
        "recording\tlong\tA long one\t2026-06-05 17:00~2026-06-05 19:01\t3 lines"
        "\tAna; +1 unidentified",
    ]
    abroad, chat, long = listed(timeline).transcripts
    assert (abroad.timezone, abroad.title, chat.project) == ("Europe/Berlin", None, "/src/shop")
    assert (long.size, long.speakers[0], long.end.hour) == (3, "Ana", 19)


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"started_at": "2026-06-05T10:00Z", "ended_at": "2026-06-05T10:30Z"}, ["long"]),
        ({"started_at": "2026-06-05T12:03Z"}, ["abroad", "chat"]),
        ({"ended_at": "2026-06-05T12:00Z"}, ["long"]),
        ({"local_day": "2026-06-06"}, ["abroad"]),
        ({"local_day": "2026-06-07"}, []),
        ({"speaker": "ana"}, ["long"]),
        ({"speaker": "ana", "local_day": "2026-06-06"}, []),
        ({"project": "shop"}, ["chat"]),
        ({"source": "speech"}, ["abroad", "long"]),
    ],
)
def test_filters_of_the_list(timeline, filters, expected):
    assert ids(timeline, **filters) == expected


def test_a_recording_lasts_as_long_as_it_is_appended_to(timeline):
    append_lines(timeline, "long", [Line(3 * 86_400, None, "a", "Still here")])
    assert ids(timeline, local_day="2026-06-08") == ["long"]


def test_keywords_are_counted_over_all_pages(timeline):
    first, second = pages(list_transcripts, timeline, ["TEA", "more"], limit=1)
    assert (first.total, first.hits, second.total, second.hits) == (2, 3, 2, 3)
    assert [(each.id, each.hits) for each in first.transcripts + second.transcripts] == [
        ("chat", 1),
        ("long", 2),
    ]
    assert listed(timeline, "tea", speaker="Ana").hits == 1
    assert listed(timeline, "tea", started_at="2026-06-05T09:00:30Z").hits == 2
    assert listed(timeline, "absent").note


def test_transcripts_of_one_instant_are_each_listed_once(vault):
    for number in range(25):
        add(vault, f"r{number}", "hello")
        vault.conversations.save(f"c{number}", [{"content": "hi"}], times=["2026-06-05T09:00Z"])
    found = [
        each.id for page in pages(list_transcripts, vault, limit=7) for each in page.transcripts
    ]
    assert len(found) == len(set(found)) == 50


def test_a_crowd_is_counted_and_not_named(vault):
    names = {f"s{n}": f"Person number {n}" for n in range(300)}
    add(vault, "r", *((label, "Aye") for label in names), names=names)
    *shown, rest = listed(vault).transcripts[0].speakers
    assert rest == f"+{300 - len(shown)} more"
    assert len(list_transcripts(vault)) < 400


def test_a_recording_is_read_with_a_time_for_each_minute(timeline):
    assert read_transcript(timeline, recording_id="long").split("\n") == [
        "# recording=long | title=A long one | zone=Asia/Shanghai | lines=3 | more=false",
        "## 2026-06-05 17:00",
        "1\tAna:a\tTea?",
        "## 17:01",
        "2\tb\tMore tea.",
        "## 19:00",
        "3\tAna:a\tBye",
    ]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"at": 2}, [2, 3]),
        ({"at": "3", "before": 1}, [2, 3]),
        ({"at": 2, "before": 9, "limit": 2}, [1, 2]),
        ({"at": "17:00:01"}, [2, 3]),
        ({"at": "2026-06-05 19:00:00 (Asia/Shanghai)"}, [3]),
        ({"at": "2026-06-05 11:01:00 (Europe/Berlin)"}, [2, 3]),
        ({"at": "2026-06-05T11:00:00Z"}, [3]),
        ({"at": "23:00"}, []),
    ],
)
def test_where_reading_begins(timeline, where, expected):
    assert numbers(timeline, recording_id="long", **where) == expected


def test_a_chat_is_read_from_an_index_or_a_time(timeline):
    assert numbers(timeline, conversation_id="chat") == [0, 1]
    assert numbers(timeline, conversation_id="chat", at=1) == [1]
    assert numbers(timeline, conversation_id="chat", at="20:01") == [1]
    assert read(timeline, conversation_id="chat", at=1, before=1).lines[0].label == "user"


def test_the_time_of_a_search_hit_leads_to_its_line(new_vault):
    for zone in (None, "America/New_York"):
        vault = new_vault(zone)
        add(vault, "r", "one", "two", "three")
        time = search_memory(vault, ["two"]).split("\n")[-1].split("\t")[0]
        assert numbers(vault, recording_id="r", at=time) == [2, 3]


def test_lines_of_one_instant_are_read_around(vault):
    add(vault, "r", *(Line(0, None, "a", f"line {n}") for n in range(1, 200)))
    assert numbers(vault, recording_id="r", at=100, before=2, limit=3) == [98, 99, 100]


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"recording_id": "long", "conversation_id": "chat"},
        {"recording_id": "long", "at": 5},
        {"recording_id": "long", "at": "teatime"},
        {"recording_id": "long", "at": "25:61"},
        {"recording_id": "long", "before": -1},
        {"conversation_id": "chat", "at": 3},
    ],
)
def test_refusals_of_reading(timeline, arguments):
    assert code(read_transcript(timeline, **arguments)) == "invalid_arguments"


@pytest.mark.parametrize("size", [250, 3000, 12_000])
@pytest.mark.parametrize("kind", ["recording_id", "conversation_id"])
def test_every_word_is_read_once_on_pages_that_keep_to_their_size(vault, kind, size):
    texts = ["a", "长" * 19_000, *(f"line {n}" for n in range(150)), "z" * size]
    add(vault, "t", *texts)
    vault.conversations.save("t", [{"role": "user", "content": text} for text in texts])
    words, arguments = {}, {kind: "t"}
    while arguments:
        text = read_transcript(vault, **arguments, page_chars=size)
        assert len(text) <= size
        page = parse.read_transcript(text)
        for line in page.lines:
            assert line.cut == line.text.endswith("…")
            words[line.number] = words.get(line.number, "") + line.text.strip("…")
        arguments = page.more and {"after": page.cursor}
    assert list(words.values()) == texts


def test_a_new_title_alone_is_no_conflict(vault):
    add(vault, "r", "Hello", title="First")
    add(vault, "r", "Hello", title="Second")
    add(vault, "r", "Hello")
    assert get_recording(vault, "r").title == "Second"


def test_times_are_kept_beside_the_messages(vault):
    messages, now = [{"content": "old"}, {"content": "new"}], datetime.now(UTC)
    vault.conversations.save("c", messages, title="T", times=["2020-01-01T00:00Z", None])
    vault.conversations.append("c", messages[1:])
    assert vault.conversations.get("c") == [*messages, messages[1]]
    (chat,) = listed(vault, "new", started_at=now - timedelta(seconds=1)).transcripts
    assert (chat.title, chat.start.year, chat.hits) == ("T", 2020, 2)


@pytest.mark.parametrize("times", [[], [None, None], ["2020-01-01 00:00"], "now", [5]])
def test_bad_times_are_refused(vault, times):
    with pytest.raises(InvalidInputError, match="times"):
        vault.conversations.save("c", [{"content": "a"}], times=times)
    assert vault.conversations.list() == []


def test_titles_and_times_survive_an_export(timeline, new_vault):
    restore_vault(copy := new_vault(), StringIO(dump(timeline)))
    assert list_transcripts(copy) == list_transcripts(timeline)
    assert read(copy, conversation_id="chat") == read(timeline, conversation_id="chat")


def test_ties_keep_their_order_in_a_restored_vault(vault, new_vault):
    for id in ("a", "b", "c"):
        vault.conversations.save(id, [{"content": "Tea"}], times=[START])
        add(vault, id, "Tea")
    vault.conversations.append("a", [])
    restore_vault(copy := new_vault(), StringIO(dump(vault)))
    assert list_transcripts(copy) == list_transcripts(vault)
    assert find_passages(copy, "tea") == find_passages(vault, "tea")


def test_a_chat_spans_its_times_in_whatever_order_they_come(vault):
    def years():
        (chat,) = listed(vault).transcripts
        return chat.start.year, chat.end.year

    times = [f"{year}-06-01T00:00Z" for year in (2021, 2023, 2020, 2022)]
    vault.conversations.save("c", list("abcd"), times=times)
    assert years() == (2020, 2023)
    vault.conversations.save("c", list("ab"))
    assert years() == (2021, 2023)


@pytest.mark.parametrize("size", [60, 900])  # a database finds few hits by its index, and not many
@pytest.mark.parametrize("keywords", [["straße"], ["strasse", "x.y"]])
def test_a_line_counts_once_and_only_inside_the_window(vault, size, keywords):
    texts = ["STRASSE strasse x.y", "Straße", "stra sse, xzy"]
    lines = [Line(60 * n, None, "a", texts[n % 3]) for n in range(size)]
    add_recording(vault, Recording("r", "2026-06-05T00:00Z", None, lines))

    def hits(**window):
        return listed(vault, *keywords, **window).hits

    assert hits() == size // 3 * 2
    assert hits(started_at="2026-06-05T00:03Z") == size // 3 * 2 - 2
    assert hits(started_at="2026-06-05T00:03Z", ended_at="2026-06-05T00:31Z") == 19


@pytest.mark.parametrize(
    ("keyword", "text", "hits"),
    [("red car", "RED \n car", 1), ("redcar", "red\x01car", 1), ("redcar", "red\ncar", 0)],
)
def test_a_message_is_matched_as_it_is_shown(vault, keyword, text, hits):
    vault.conversations.save("c", [{"role": "user", "content": text}])
    assert listed(vault, keyword).hits == hits
