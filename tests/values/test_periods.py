from datetime import date

import pytest

from tests.internals import days_of, is_relative, period_in

WEDNESDAY = date(2026, 12, 30)


@pytest.mark.parametrize(
    ("spellings", "first", "last"),
    [
        (["2026", "2026年", "this year", "今年"], "2026-01-01", "2026-12-31"),
        (["last year", "去年"], "2025-01-01", "2025-12-31"),
        (["2024-02", "2024年2月"], "2024-02-01", "2024-02-29"),
        (["2026-11-05", "2026年11月5日"], "2026-11-05", "2026-11-05"),
        (["2025..2026-02", "2025-01-01 .. 2026-02-28"], "2025-01-01", "2026-02-28"),
        (["today", "今天", "0 days ago"], "2026-12-30", "2026-12-30"),
        (["Yesterday", "昨天", "last Tuesday", "a day ago"], "2026-12-29", "2026-12-29"),
        (["last Wednesday", "上周三"], "2026-12-23", "2026-12-23"),
        (["this week", "本周", "这个星期"], "2026-12-28", "2027-01-03"),
        (["LAST  WEEK", "上周", "上週", "1 week ago"], "2026-12-21", "2026-12-27"),
        (["two weeks ago", "上上周", "两周前"], "2026-12-14", "2026-12-20"),
        (["last month", "上个月", "上月"], "2026-11-01", "2026-11-30"),
        (["10 months ago", "十个月前"], "2026-02-01", "2026-02-28"),
        (["3 days ago", "三天前", "大前天"], "2026-12-27", "2026-12-27"),
        (["past 30 days", "last 30 days", "最近30天", "过去三十天"], "2026-11-30", "2026-12-30"),
        (
            ["November", "nov", "Nov.", "11月", "十一月份", "november 2026"],
            "2026-11-01",
            "2026-11-30",
        ),
        (["Sept 2024", "September, 2024"], "2024-09-01", "2024-09-30"),
        (["2026-11-01..today", "November .. TODAY", "上个月到今天"], "2026-11-01", "2026-12-30"),
        (["last week..yesterday"], "2026-12-21", "2026-12-29"),
    ],
)
def test_periods_are_read(spellings, first, last):
    read = {each: tuple(map(str, days_of(each, WEDNESDAY))) for each in spellings}
    assert read == dict.fromkeys(spellings, (first, last))


@pytest.mark.parametrize(
    "text", ["soon", "2026-13", "2026-02-30", "2026..2025", "next week", "99999 years ago", "0000"]
)
def test_anything_else_is_no_period(text):
    assert days_of(text, WEDNESDAY) is None


@pytest.mark.parametrize(
    "period",
    ["LAST week", "past 30 days", "this month", "3 days ago", "Today", "yesterday", "2026", "上周"],
)
def test_each_kind_of_period_is_found_in_a_question(period):
    assert period_in(f"What did Mei say in {period}?")[0] == period


@pytest.mark.parametrize(
    "text", ["13月", "ma", "mayor", "today..2020", "..today", "may..", "1..2..3"]
)
def test_a_malformed_month_or_range_is_no_period(text):
    assert days_of(text, WEDNESDAY) is None


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("April", "2027-04-01", "2027-04-30"),
        ("May", "2026-05-01", "2026-05-31"),
        ("November..January", "2026-11-01", "2027-01-31"),
        ("March..June", "2027-03-01", "2027-06-30"),
    ],
)
def test_a_month_without_a_year_is_the_latest_that_has_begun(text, first, last):
    assert tuple(map(str, days_of(text, date(2027, 4, 10)))) == (first, last)


def test_a_period_is_relative_if_either_end_is():
    texts = ["May", "2026..today", "last week", "May 2026", "2025..2026"]
    assert list(filter(is_relative, texts)) == texts[:3]


def test_a_month_is_not_looked_for_in_a_question():
    assert period_in("May we march in this parade?") is None
