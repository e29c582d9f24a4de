from datetime import UTC, date, datetime, timedelta

import pytest

from hemory import Line, delete_recording, manage_speaker, search_memory
from tests.helpers import add, code, pages, search, texts


def test_the_exact_page(new_vault):
    vault = new_vault("Asia/Tokyo")
    add(vault, "a", ("s1", "one"), (None, "two"), ("s2", "three"), names={"s1": "Dr: Kim"})
    add(vault, "b", "between", started_at="2026-06-05T09:00:01.5Z", timezone="America/Lima")
    assert search_memory(vault, ended_at="2026-06-06T00:00:00.25+09:00").split("\n") == [
        "# kw=* | window=*~2026-06-05T15:00:00.250Z | scanned=4 | more=false",
        "## a 2026-06-05",
        "2026-06-05 18:00:00 (Asia/Tokyo)\tDr: Kim:s1\tone",
        "2026-06-05 18:00:01 (Asia/Tokyo)\t-\ttwo",
        "## b 2026-06-05",
        "2026-06-05 04:00:01 (America/Lima)\ts1\tbetween",
        "## a 2026-06-05",
        "2026-06-05 18:00:02 (Asia/Tokyo)\ts2\tthree",
    ]


@pytest.mark.parametrize(
    ("line", "keywords", "hits"),
    [
        ("明天买茶叶", ["茶叶", "咖啡"], 1),
        ("明天买茶叶", ["叶"], 1),
        ("it's AB-12", ["it's"], 1),
        ("it's AB-12", ["ab-12"], 1),
        ("it's AB-12", ["%"], 0),
        ("it's AB-12", ["A_"], 0),
        ("it's AB-12", ["2"], 1),
        ("it's AB-12", ["IT’S \n ab"], 1),
        ("crème", ["cre\u0300me"], 1),
        ("crème", ["creme"], 0),
        ("Straße", ["STRASSE"], 1),
        ('a "b" NEAR(c) OR d*', ['"b" near(c) or d*'], 1),
        ("2 * 3", ["*", "zz"], 1),
        ("plain", ["*", "zz"], 0),
        ("plain", ["'; DROP TABLE blocks; --"], 0),
        ("a\ud800b", ["\udfff"], 1),
    ],
)
def test_keywords_are_literal_substrings_of_the_folded_line(vault, line, keywords, hits):
    add(vault, "r", line)
    assert len(texts(vault, *keywords)) == hits


def test_a_keyword_does_not_span_two_lines(vault):
    add(vault, "r", "good", "night")
    assert texts(vault, "good night", "goodnight", "dn") == []


def test_a_short_keyword_with_many_continuations(vault):
    add(vault, "r", *(f"q{a}{b}" for a in "abcdefgh" for b in "abcdefgh"), "none")
    assert len(texts(vault, "q")) == 64


@pytest.mark.parametrize(
    ("keywords", "shown"),
    [
        *((each, "*") for each in (None, "", [], ["*"], [" ", None], "[]", ["*", ""])),
        ("a b", "a b"),
        ('["a", "B"]', "a,B"),
        ("[door]", "[door]"),
        ("[1]", "[1]"),
        (["a|b\n# ok"], "a¦b # ok"),
    ],
)
def test_keywords_as_models_send_them(vault, keywords, shown):
    assert search_memory(vault, keywords).startswith(f"# kw={shown} | window=all")


def test_a_local_day_is_the_users(new_vault):
    vault = new_vault("Asia/Tokyo")
    add(vault, "r", "early", started_at="2026-06-04T22:00Z")
    assert "## r 2026-06-05\n2026-06-05 07:00:00" in search_memory(vault, local_day="2026-06-05")
    assert texts(vault, local_day=date(2026, 6, 4)) == []


def test_a_day_without_a_midnight(new_vault):
    page = search_memory(new_vault("America/Santiago"), local_day="2026-09-06")
    assert "window=2026-09-06T04:00:00Z~2026-09-07T03:00:00Z" in page


def test_today_and_yesterday(new_vault):
    vault, before = new_vault("Pacific/Kiritimati"), datetime.now(UTC)
    today, yesterday = search(vault, local_day="today"), search(vault, local_day="Yesterday")
    assert today.started_at <= datetime.now(UTC)
    assert before < today.ended_at
    assert yesterday.started_at <= datetime.now(UTC) - timedelta(days=1)
    assert before - timedelta(days=1) < yesterday.ended_at


def test_lines_go_by_the_instant_not_the_wall_clock(vault):
    add(vault, "b", "second", started_at="2026-06-05T01:00Z")
    add(vault, "a", "first", started_at="2026-06-05T09:00+09:00")
    assert texts(vault) == ["first", "second"]


def test_ties_go_by_arrival_then_position_and_a_replacement_keeps_its_place(vault):
    add(vault, "z", Line(5, 5, None, "z late"), Line(0, 0, None, "z2"), Line(0, 0, None, "z1"))
    add(vault, "a", "a1")
    assert texts(vault) == ["z2", "z1", "a1", "z late"]
    add(vault, "z", "new", replace=True)
    assert texts(vault, newest_first=True) == ["a1", "new"]


def test_windows_are_half_open_and_override_the_day(vault):
    add(vault, "r", "0", "1", "2")
    window = {"started_at": "2026-06-05T09:00:01Z", "ended_at": "2026-06-05T09:00:02Z"}
    assert texts(vault, **window, local_day="nonsense") == ["1"]
    assert texts(vault, started_at="2026-06-05T09:00:01.0001Z") == ["2"]
    assert texts(vault, ended_at="2026-06-05T09:00:01.0001Z") == ["0", "1"]
    assert len(texts(vault, started_at="0001-01-01T00:00Z", ended_at="9999-12-31T23:59Z")) == 3


@pytest.mark.parametrize(
    "arguments",
    [
        *(
            {"started_at": t}
            for t in ("2026-06-05", "2026-06-05T09:00", "2026-06-05 9:00 UTC+8", 5)
        ),
        *(
            {"ended_at": t}
            for t in ("9999-12-31T24:00Z", "0001-01-01T00:00+08:00", "2_26-06-05T00Z")
        ),
        {"started_at": "2026-06-05T09:00Z", "ended_at": "2026-06-05T17:00+08:00"},
        *({"local_day": d} for d in ("2026-02-30", "20260605", "tomorrow", "9999-12-31", 20260605)),
        *({"limit": n} for n in (0, -1, 1.5, True, "five", float("nan"), [1])),
        *({"keywords": k} for k in (5, [5], [["a"]], {"a": 1}, ["k"] * 51, ["k" * 501] * 2)),
        *({"after": a} for a in ("nonsense", 5)),
        {"newest_first": "yes"},
        {"recording_id": "x" * 201},
        {"scan_limit": 0},
    ],
)
def test_bad_arguments_come_back_as_one_line(vault, arguments):
    assert code(search_memory(vault, **arguments)) == "invalid_arguments"


def test_limits_are_read_leniently_and_clamped(vault):
    add(vault, "r", *["a"] * 1001)
    sizes = [len(texts(vault, limit=n, page_chars=10**6)) for n in (None, "", "5", 5.0, 10**30)]
    assert sizes == [200, 200, 5, 5, 1000]


def test_a_page_ends_right_after_the_hit_that_fills_it(vault):
    add(vault, "r", "hit", "miss", "hit", "miss")
    rows = search_memory(vault, ["hit"], limit=1).split("\n")[1:]
    filled = sum(map(len, rows))
    for options, scanned in [
        ({"limit": 1}, [1, 2, 1]),
        ({"host": {"page_chars": filled}}, [1, 2, 1]),
        ({"host": {"page_chars": filled + 1}}, [3, 1]),
        ({"host": {"scan_limit": 2}}, [2, 2]),
        ({"limit": 2, "newest_first": True}, [4]),
    ]:
        found = pages(search_memory, vault, keywords=["hit"], **options)
        assert [page.scanned for page in found] == scanned


def test_the_note_says_whether_to_go_on(vault):
    add(vault, "r", "a", "b")
    first, last = pages(search_memory, vault, keywords=["z"], host={"scan_limit": 1})
    assert "keep paging" in first.note
    assert "earlier pages" in last.note
    assert "stop" in search(vault, "z").note
    assert "earlier" not in search(vault, "z").note
    assert "nothing was recorded" not in search(vault, "z").note
    assert "nothing was recorded" in search(vault, "z", ended_at="2000-01-01T00:00Z").note


def test_filters_choose_hits_and_leave_scanned_alone(week):
    page = search(week, speaker_id="spk_2", recording_id="thu-call")
    assert [line.text for line in page.lines] == ["有，只要不超过两万。", "那就签吧。"]
    assert page.scanned == search(week).scanned
    manage_speaker(week, "create", name="Silent")
    assert texts(week, speaker_id="spk_4") == []
    assert code(search_memory(week, speaker_id="spk_02")) == "speaker_not_found"
    assert code(search_memory(week, recording_id="\ud800")) == "recording_not_found"


def test_the_filter_of_a_person_with_many_voices(vault):
    for n in range(40):
        add(
            vault, f"r{n}", "mine", ("s2", "theirs"), voiceprints={"s1": f"k{n}"}, names={"s1": "A"}
        )
    assert (
        texts(vault, speaker_id="spk_1") == texts(vault, "e", speaker_id="spk_1") == ["mine"] * 40
    )


def test_a_cursor_takes_its_own_query_and_no_other(week):
    query = {"keywords": ["the", "预算"], "local_day": "2026-06-01", "limit": 1}
    cursor = search(week, "the", "预算", local_day="2026-06-01", limit=1).cursor
    assert len(cursor) < 70
    alone = texts(week, after=cursor)
    assert texts(week, "预算", "THE", after=cursor, local_day="2026-06-01", limit=9) == alone
    bounds = {"started_at": "2026-05-31T16:00Z", "ended_at": "2026-06-01T16:00Z"}
    assert texts(week, after=cursor, newest_first=False, **bounds) == alone
    for other in [
        {"keywords": ["the"]},
        {"local_day": "2026-06-02"},
        {"speaker_id": "spk_1"},
        {"recording_id": "mon-standup"},
        {"newest_first": True},
    ]:
        assert code(search_memory(week, **query | other, after=cursor)) == "invalid_arguments"


def test_loading_and_deleting_between_pages_skips_and_repeats_nothing(vault):
    add(vault, "gone", "g", started_at="2026-06-05T09:00:01Z")
    add(vault, "r", "0", "1", "2")
    cursor = search(vault, limit=2).cursor
    delete_recording(vault, "gone")
    add(vault, "earlier", "e", started_at="2026-06-01T00:00Z")
    assert texts(vault, after=cursor) == ["1", "2"]
