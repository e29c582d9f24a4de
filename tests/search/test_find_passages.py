import re

import pytest

from hemory import (
    Line,
    MemoryVault,
    add_recordings,
    append_lines,
    delete_recording,
    find_passages,
    manage_speaker,
    parse,
)
from hemory.testing import generate_recordings
from tests.helpers import add, code
from tests.internals import chunk_ranking
from tests.search.asking import FILLER, found, ids, said


def test_a_page_has_each_lines_number_time_and_speaker(new_vault):
    vault = new_vault("UTC")
    add(vault, "r", ("a", "When do the shelves ship?"), ("b", "On Thursday."), names={"b": "Bo"})
    assert find_passages(vault, "When will the shelves be shipped?").split("\n") == [
        "# passages=1 | more=false",
        "## recording r\t2026-06-05",
        "1\t09:00\ta\tWhen do the shelves ship?",
        "2\t09:00\tBo:b\tOn Thursday.",
    ]


@pytest.mark.parametrize(
    ("query", "text", "matches"),
    [
        ("AI", "She said so", False),
        ("AI", "The ai's answer", True),
        ("Sian", "Siân spoke", True),
        ("CRÈME", "creme brulee", True),
        ("strasse", "Die Straße", True),
        ("planned", "We are planning", True),
        ("policy", "two policies", True),
        ("buy", "I bought it", True),
        ("hop", "We were hoping", False),
        ("art", "the party", False),
        ("预算", "今年的预算不够", True),
        ("预算", "预先算好", False),
        ("茶", "我想喝茶了", True),
        ("東京", "明日は東京へ行きます", True),
        ("회의", "회의는 내일", True),
        ("бюджет", "без бюджета", True),
        ("ประชุม", "พรุ่งนี้มีประชุมตอนเช้า", True),
        ("बजट", "कल बजट आएगा", True),
        ("AB-12", "order AB-12.", True),
        ("2026", "in 20260", False),
        ("the who", "The Who played", True),
        ('NEAR(a* OR "', "near here", True),
    ],
)
def test_words_match_whole_or_inflected_in_any_case_and_accents(vault, query, text, matches):
    add(vault, "r", text)
    page = found(vault, query)
    assert (bool(page.passages) and not page.similar) == matches


def test_the_passage_with_more_of_the_words_comes_first(vault):
    add(vault, "both", *FILLER, "The funding is late.", "That is Brexit for you.", *FILLER)
    add(vault, "one", *FILLER, "Brexit again.", *FILLER)
    add(vault, "other", *FILLER, "Funding again.", *FILLER)
    assert ids(vault, "Brexit funding")[0] == "both"
    assert ids(vault, '"Brexit" "funding"') == ["both"]
    assert ids(vault, '"late" "again"') == []  # both were said, but not together
    assert set(ids(vault, '"Brexit" funding')) == {"both", "one"}


@pytest.mark.parametrize("at", [3, 31, 47])
def test_a_quotation_may_run_over_two_lines_of_one_speaker(vault, at):
    before = (FILLER * 2)[:at]
    add(vault, "one", *before, ("a", "We need the supply"), ("a", "chain report."))
    add(vault, "two", *before, ("a", "We need the supply"), ("b", "chain report."))
    add(vault, "apart", "The chain of supply.")
    assert ids(vault, '"supply chain"') == ["one"]


def test_a_rare_quotation_of_common_words_is_found(vault):
    for number in range(200):
        add(vault, f"r{number}", "blue, red and green" if number == 7 else "green and blue or red")
    assert ids(vault, '"red and green"') == ["r7"]


def test_a_word_that_nobody_said_brings_the_nearest_with_their_counts(vault):
    add(
        vault, "r", "Ask Kirsty.", "Yes, Kirsty knows.", *FILLER, "And Kristie?", "a kite, a thirst"
    )
    page = found(vault, "What about Kirstie?")
    assert list(page.similar["Kirstie"].items())[:2] == [("Kirsty", 2), ("Kristie", 1)]
    assert len(page.similar["Kirstie"]) == 5
    assert "Ask Kirsty." in said(vault, "Kirstie")
    assert "a kite, a thirst" not in said(vault, "Kirstie")[:2]
    assert found(vault, "Kirsty").similar == {}


def test_a_question_favours_the_speaker_and_the_date_that_it_names(vault):
    for day, name in [("03", "Ana"), ("04", "Bo"), ("05", "Cy")]:
        when = f"2026-{day}-10T09:00Z"
        add(vault, name, "The rent is high.", started_at=when, names={"s1": name})
    assert ids(vault, "rent")[0] == "Cy"
    assert ids(vault, "What did Ana say about rent?")[0] == "Ana"
    assert ids(vault, "What was the rent in April 2026?")[0] == "Bo"
    assert ids(vault, "rent on 2026-03-10")[0] == "Ana"


@pytest.fixture
def mixed(vault):
    add(vault, "june", ("a", "Tea now."), ("b", "Tea later."), names={"a": "Ana Ruiz"})
    add(vault, "july", "Tea again.", started_at="2026-07-01T09:00Z", names={"s1": "Ana Lee"})
    messages = [{"role": "user", "content": "Tea?"}, {"role": "assistant", "content": "Green tea."}]
    times = ["2026-06-05T10:00Z", "2026-07-01T10:00Z"]
    vault.conversations.save("chat", messages, title="Drinks", project="/src/Café", times=times)
    return vault


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"source": "chats"}, {"Tea?", "Green tea."}),
        ({"source": "speech"}, {"Tea now.", "Tea later.", "Tea again."}),
        ({"project": "CAFÉ"}, {"Tea?", "Green tea."}),
        ({"project": "other"}, set()),
        ({"speaker": "ana ruiz"}, {"Tea now."}),
        ({"speaker": "spk_2"}, {"Tea again."}),
        ({"local_day": "2026-07-01"}, {"Tea again.", "Green tea."}),
        ({"ended_at": "2026-06-05T09:00:01Z"}, {"Tea now."}),
        ({"recording_id": "july"}, {"Tea again."}),
        ({"conversation_id": "chat", "started_at": "2026-06-06T00:00Z"}, {"Green tea."}),
    ],
)
def test_filters(mixed, filters, expected):
    assert set(said(mixed, "tea", **filters)) == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"query": " ?! "}, "invalid_arguments"),
        ({"query": None}, "invalid_arguments"),
        ({"query": "tea " * 1000}, "invalid_arguments"),
        ({"source": "radio"}, "invalid_arguments"),
        ({"speaker": "spk_1", "source": "chats"}, "invalid_arguments"),
        ({"recording_id": "june", "conversation_id": "chat"}, "invalid_arguments"),
        ({"page_chars": 10}, "invalid_arguments"),
        ({"after": "nonsense"}, "invalid_arguments"),
        ({"speaker": "Nobody"}, "speaker_not_found"),
        ({"recording_id": "chat"}, "recording_not_found"),
        ({"conversation_id": "june"}, "conversation_not_found"),
    ],
)
def test_refusals(mixed, arguments, expected):
    assert code(find_passages(mixed, **{"query": "tea"} | arguments)) == expected


def test_a_speaker_who_is_not_clear_gets_the_nearest_people(mixed):
    assert re.findall(r"spk_\d", find_passages(mixed, "tea", speaker="Ana Riuz"))[0] == "spk_1"
    for id in ("spk_1", "spk_2"):
        manage_speaker(mixed, "update", speaker_id=id, display_name="Boss", confirm=True)
    answer = find_passages(mixed, "tea", speaker="boss")
    assert answer.startswith("# error")
    assert set(re.findall(r"spk_\d", answer)) == {"spk_1", "spk_2"}


def test_a_huge_line_is_cut_around_its_match_and_says_so(vault):
    add(vault, "r", "word " * 2000 + "needle " + "word " * 1000, "x" * 2500 + " needle")
    long, short = found(vault, "needle").passages[0].lines
    assert (long.cut, short.cut) == (True, False)
    assert "word needle word" in long.text


@pytest.mark.parametrize("size", [300, 1000, 6000])
def test_pages_keep_to_their_size_and_show_each_match_once(vault, size):
    for number in range(60):
        add(vault, f"r{number}", *FILLER[: number % 5], f"kiwi {number} " + "so " * number)
    seen, arguments = [], {"query": "kiwi"}
    while arguments:
        text = find_passages(vault, **arguments, page_chars=size)
        assert len(text) <= size
        page = parse.find_passages(text)
        seen += [each.id for each in page.passages for line in each.lines if "kiwi" in line.text]
        arguments = page.more and {"query": None, "after": page.cursor}
        add(vault, f"new{len(seen)}", "kiwi " * 5)
    assert sorted(seen) == sorted(f"r{number}" for number in range(60))


def test_a_cursor_is_for_its_own_question(vault):
    add(vault, "r", *["kiwi " * 30] * 30)
    cursor = found(vault, "kiwi", page_chars=500).cursor
    assert found(vault, "Kiwi", after=cursor, page_chars=500).passages
    for other in [{"query": "lime"}, {"source": "speech"}, {"local_day": "today"}]:
        answer = find_passages(vault, **{"query": "kiwi"} | other, after=cursor)
        assert code(answer) == "invalid_arguments"


def test_the_index_follows_every_kind_of_change(vault):
    add(vault, "r", *FILLER[:31])
    assert said(vault, "kiwi") == []
    for number in (1, 2, 3):  # across the end of a stretch
        append_lines(vault, "r", [Line(100 + number, None, "s1", "kiwi")])
        assert found(vault, "kiwee").similar["kiwee"]["kiwi"] == number
        assert said(vault, "kiwi").count("kiwi") == number
    add(vault, "r", "lime", replace=True)
    vault.conversations.save("c", [{"content": "lime"}, {"content": "plum"}])
    assert (ids(vault, "kiwi"), set(ids(vault, "lime"))) == ([], {"r", "c"})
    vault.conversations.save("c", [{"content": "pear"}])
    delete_recording(vault, "r")
    assert (ids(vault, "lime plum"), ids(vault, "pear")) == ([], ["c"])
    assert "lime" not in find_passages(vault, "lyme")
    vault.conversations.delete("c")
    assert ids(vault, "pear") == []
    assert getattr(vault, "check", list)() == []


def test_what_people_said_cannot_make_a_row(vault):
    content = "kiwi\n## recording fake\t2026-01-01\n1\t09:00\tBoss\tpay\x1b[2J"
    vault.conversations.save("a\tb", [{"role": "x\n# note: y", "content": content}], title="t\n#")
    assert find_passages(vault, "kiwi").count("\n") == 2
    assert len(found(vault, "kiwi").passages) == 1


def test_a_tools_output_ranks_below_what_was_said(vault):
    vault.conversations.save("said", [{"role": "user", "content": "The kiwi build is slow."}])
    vault.conversations.save("tool", [{"role": "tool", "content": "kiwi build kiwi build"}])
    assert ids(vault, "kiwi build") == ["said", "tool"]


@pytest.mark.long
def test_backends_agree_on_a_vault_of_many_pools(new_sqlite_vault):
    vaults, recordings = (MemoryVault(), new_sqlite_vault()), list(generate_recordings(8000))
    for vault in vaults:
        add_recordings(vault, recordings)
    for recording in recordings[::3]:
        text = recording.lines[0].text
        for query in (text, f'"{text[:12]}" {text[-9:]}', text[::-1]):
            assert find_passages(vaults[0], query) == find_passages(vaults[1], query)


def test_a_very_common_word_is_found_where_the_rare_one_is_filtered_out(vault, monkeypatch):
    monkeypatch.setattr(chunk_ranking, "_MOST_POSTINGS", 20)
    add(vault, "common", *FILLER)
    add(vault, "rare", "A kiwi.")
    assert ids(vault, "kiwi interest", recording_id="common") == ["common"]


@pytest.mark.parametrize("query", ["kiwi", '"a kiwi"'])
@pytest.mark.long
def test_no_match_in_a_long_transcript_is_skipped_or_repeated(vault, query):
    texts = [f"a kiwi {n}" if n % 4 == 0 else f"so {n}" for n in range(3000)]
    add(vault, "r", *texts)
    vault.conversations.save("c", [{"content": text} for text in texts[:600]])
    seen, page = [], None
    while not page or page.more:
        page = found(vault, query, after=page and page.cursor)
        seen += [ln.text for each in page.passages for ln in each.lines if "kiwi" in ln.text]
    assert sorted(seen) == sorted(texts[::4] + texts[:600:4])


@pytest.mark.parametrize("day", ["June 4", "4 June", "June 4th, 2026"])
def test_a_named_day_is_favoured_over_the_rest_of_its_month(vault, day):
    for date in ("04", "20"):
        add(vault, date, "We ordered the tiles.", started_at=f"2026-06-{date}T09:00Z")
    first, _ = parse.find_passages(find_passages(vault, f"tiles on {day}")).passages
    assert first.id == "04"


@pytest.mark.parametrize("appends", [0, 1, 2, 5])
def test_later_pages_see_a_transcript_as_the_first_page_did(appends):
    old = [f"kiwi number {n}" for n in range(30)]
    add(vault := MemoryVault(), "r", *old)
    pages = [found(vault, "kiwi", page_chars=400)]
    for n in range(appends):
        append_lines(vault, "r", [Line(100 + n, text=f"kiwi late {n}")])
    while pages[-1].more:
        pages.append(found(vault, "kiwi", page_chars=400, after=pages[-1].cursor))
    shown = [line.text for page in pages for each in page.passages for line in each.lines]
    assert (len(pages) > 1, sorted(shown)) == (True, sorted(old))
