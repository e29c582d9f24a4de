"""Numbers, dates and words that the vault spells otherwise than the question does."""

import pytest

from hemory import MemoryVault, find_passages, import_data, search_memory
from tests.helpers import add
from tests.internals import dates_in, numbers_in, spellings_of
from tests.search.asking import FILLER, ids, said


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("twenty-five or Forty", [25, 40]),
        ("a hundred and five", [105]),
        ("two million three hundred thousand and one", [2_300_001]),
        ("fifteen hundred", [1_500]),
        ("in nineteen eighty-four and twenty twelve", [1_984, 2_012]),
        ("one two three", [1, 2, 3]),
        ("someone's tent is often weighty", []),
        ("12,500 or 3 million, not 2.5", [12_500, 3_000_000]),
        ("二十五个，两万五，一百零五，二〇二四年", [25, 25_000, 105, 2_024]),
        ("三天，50万", [3, 500_000]),
        ("一起，十分重要，千万不要", []),
        ("2.5 million, 1.5万", [2_500_000, 15_000]),
        ("between two hundred and twenty three hundred", [200, 2_300]),
        ("one hundred and five thousand", [105_000]),
        ("五台，一一核对", [5]),
        ("5,6,7 are done.66 are not, nor 1.2.3", [5, 6, 7, 66]),
        ("两三天，七八十", []),
        ("FİVE, NİNETEEN NİNETY", []),
        ("the twenty-first, 22nd and Thirtieth", [21, 22, 30]),
        ("a twenty second pause", [20]),
        ("9" * 5_000, []),
    ],
)
def test_numbers_are_read(text, values):
    assert [each.value for each in numbers_in(text)] == values


def test_every_spelling_of_a_number_reads_as_that_number():
    for value in [*range(130), *range(130, 3_000_000, 9_973), 1_000, 2_000, 20_000, 10**8]:
        for spelling in spellings_of(value):
            read = [
                each.value
                for each in numbers_in(spelling.replace(" 万", "万").replace(" 亿", "亿"))
            ]
            assert read == [value], spelling


@pytest.mark.parametrize(
    ("asked", "spoken"),
    [
        ("25", "twenty five"),
        ("25", "Twenty-five"),
        ("twenty five", "25"),
        ("105", "a hundred and five"),
        ("12,500", "twelve thousand five hundred"),
        ("twelve thousand five hundred", "12,500"),
        ("2024", "twenty twenty-four"),
        ("3 million", "3,000,000"),
        ("25", "一共二十五个"),
        ("二十五", "一共25个"),
        ("20000", "不超过两万"),
        ("3", "要三天"),
        ("2500000", "2.5 million"),
        ("15000", "一万五"),
        ("2500", "两千五"),
        ("35000", "3.5万元"),
        ("21st", "the twenty-first"),
        ("twenty-first", "the 21st"),
    ],
)
def test_a_number_finds_its_other_spellings(vault, asked, spoken):
    add(vault, "r", f"It is {spoken}.")
    add(vault, "other", "It is ninety, 七十 or 91.")
    assert said(vault, asked) == [f"It is {spoken}."]
    assert "# note" not in find_passages(vault, asked)


def test_the_words_of_a_number_must_be_in_one_line(vault):
    add(vault, "r", "Twenty came.", "Five left.")
    assert find_passages(vault, "25").endswith("never said: 25")


@pytest.mark.parametrize(
    ("text", "dates"),
    [
        ("21.01.2024", [(2024, 1, 21)]),
        ("1/21/2024", [(2024, 1, 21)]),
        ("3/5/2024", [(2024, 5, 3), (2024, 3, 5)]),
        ("2024/1/7", [(2024, 1, 7)]),
        ("7 Jan 2024", [(2024, 1, 7)]),
        ("Sept. 3rd, 2024", [(2024, 9, 3)]),
        ("the 7th of january", [(None, 1, 7)]),
        ("2024年1月7日", [(2024, 1, 7)]),
        ("the ninth of July, July twenty-first", [(None, 7, 9), (None, 7, 21)]),
        ("十二月二十一号，七月九日", [(None, 12, 21), (None, 7, 9)]),
        ("they march first", []),
        ("March 2024", [(2024, 3, None)]),
        ("May we see why option 3 may work, ſep 5?", []),
        ("Jan may march on 10.1.2.2024", []),
    ],
)
def test_dates_are_read(text, dates):
    assert [(each.year, each.month, each.day) for _, each in dates_in(text)] == dates


@pytest.mark.parametrize("day", ["14.01.2024", "14 Jan 2024", "1/14/2024", "2024年1月14日"])
def test_a_named_day_comes_before_the_days_after_it(vault, day):
    for date in "07", "14", "20":
        add(vault, date, "We baked bread.", started_at=f"2024-01-{date}T09:00Z")
    assert ids(vault, f"What did we bake on {day}?") == ["14", "20", "07"]


@pytest.mark.parametrize(
    ("asked", "spoken"),
    [
        ("June 4th", "2026-06-04"),
        ("6月4日", "04.06.2026"),
        ("1.7.2026", "1 July 2026"),
        ("7/1/2026", "July 1st"),
        ("2026-07-09", "the ninth of July"),
        ("September 9th", "Sept 9"),
        ("12月11日", "十二月十一号"),
    ],
)
def test_a_date_in_another_spelling_is_not_called_never_said(vault, asked, spoken):
    add(vault, "r", f"Due on {spoken}.")
    assert said(vault, asked) == [f"Due on {spoken}."]
    assert "never said" not in find_passages(vault, asked)


def test_a_date_finds_the_line_that_spells_it_otherwise(vault):
    add(vault, "june", "The rent is due on June 3rd.")
    add(vault, "july", "The rent is due on July 9th.")
    assert ids(vault, "rent due 03.06.2031")[0] == "june"


@pytest.mark.parametrize(
    ("asked", "spoken"), [("공원", "공원에서부터 걸어요"), ("동생한테서", "동생 책")]
)
def test_a_korean_noun_is_found_behind_several_particles(vault, asked, spoken):
    add(vault, "r", spoken)
    assert "# note" not in find_passages(vault, asked)


def test_characters_with_a_space_after_each_are_found_as_words(vault):
    add(vault, "r", *FILLER, "明 日 は 京 都 へ", *FILLER)
    assert "明 日 は 京 都 へ" in said(vault, "京都")
    assert "# note" not in find_passages(vault, "京都")
    assert "明 日" in search_memory(vault, ["京 都"])


def test_an_import_closes_up_single_characters_and_keeps_other_spaces():
    cue = "{0}\n00:00:{0}0,000 --> 00:00:{0}2,000\n{1}\n\n".format
    cues = cue(1, "明 日 は 京 都 へ") + cue(2, "好的 我 知道")
    import_data(vault := MemoryVault("UTC"), cues, name="2026-06-05 talk.srt")
    assert said(vault, "京都") == ["明日は京都へ", "好的 我 知道"]
