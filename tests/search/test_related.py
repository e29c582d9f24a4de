"""Words that a caller adds to a question, and quotations that nobody said."""

import pytest

from hemory import Toolkit, find_passages, get_passages, restrict
from tests.helpers import add, code
from tests.search.asking import found, ids, said


def test_related_words_find_a_paraphrase_and_count_for_less(vault):
    add(vault, "same", "I bought a car.")
    add(vault, "other", "I bought a Volvo.")
    add(vault, "neither", "I walk.")
    assert ids(vault, "car") == ["same"]
    assert ids(vault, "car", related=["vehicle Volvo"]) == ["same", "other"]
    assert [each.transcript.id for each in get_passages(vault, "lorry", related=["Volvo"])] == [
        "other"
    ]
    assert (
        "Volvo" in Toolkit(vault).call("find_passages", {"query": "car", "related": ["Volvo"]}).text
    )


def test_many_related_words_do_not_drown_the_question(vault):
    add(vault, "asked", "A kiwi.")
    add(vault, "offered", "Lime plum pear fig mango quince.")
    assert ids(vault, "kiwi", related=["lime plum pear", "fig mango quince"])[0] == "asked"


def test_no_note_and_no_similar_row_names_a_related_word(vault):
    add(vault, "r", "Ask Kirsty about the car.")
    add(vault, "hidden", "A Volvo.")
    page = find_passages(vault, "car", related=["Kirstie", "zeppelin", '"Volvo"'], recording_id="r")
    assert page == find_passages(vault, "car", recording_id="r")


@pytest.mark.parametrize("related", [["a"] * 21, ["a" * 501, "b" * 500], [7]])
def test_too_many_related_words_are_refused(vault, related):
    assert code(find_passages(vault, "car", related=related)) == "invalid_arguments"


def test_later_pages_keep_the_related_words(vault):
    texts = [f"Volvo {n} " + "so " * 30 + "end" for n in range(40)]
    add(vault, "r", *texts)
    pages = [found(vault, "car", related=["zeppelin", "Volvo"], page_chars=900)]
    other = find_passages(vault, "car", related=["Fiat"], after=pages[0].cursor)
    assert code(other) == "invalid_arguments"
    while pages[-1].more:
        pages.append(found(vault, None, after=pages[-1].cursor, page_chars=900))
    shown = [line.text for page in pages for each in page.passages for line in each.lines]
    assert sorted(shown) == sorted(texts)


def test_a_quotation_that_nobody_said_gives_its_words_under_a_note(vault):
    add(vault, "r", "Practice is what makes it perfect.")
    add(vault, "s", "Brexit again.")
    page = find_passages(vault, 'Who said "practice makes perfect"?')
    assert "Practice is what" in page
    assert page.endswith('# note: nobody said "practice makes perfect" in those words')
    assert get_passages(vault, '"practice makes perfect"') == []
    assert ids(vault, '"Brexit" "practice makes perfect"') == ["s"]  # the other is still required


def test_the_note_on_a_quotation_tells_of_filters_and_of_nothing_hidden(vault):
    add(vault, "r", "Tea with milk.", tags=["work"])
    add(vault, "s", "Milk tea.")
    assert find_passages(vault, '"milk tea"', tag="work").endswith("words within these filters")
    assert find_passages(restrict(vault, tags=["work"]), '"milk tea"').endswith("in those words")


def test_every_page_says_that_nobody_said_the_quotation(vault):
    add(vault, "r", *[f"green and red {n} " + "so " * 20 for n in range(5_000)])
    first = found(vault, '"red and green"')
    second = find_passages(vault, '"red and green"', after=first.cursor)
    assert "green and red" in second
    assert second.endswith('nobody said "red and green" in those words')
    assert said(vault, '"red and green"')
