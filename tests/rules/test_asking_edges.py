"""Searching and reading, at the edges: small pages, long messages, local times and bad input."""

from itertools import islice, product

import pytest

import hemory
from hemory import InvalidInputError, Line, MemoryVault, parse
from hemory.backend import RECORD_KINDS, MessageRecord
from tests.helpers import PlainStore, add, pages, texts


@pytest.fixture
def vault():
    return MemoryVault()


def user(text):
    return {"role": "user", "content": text}


def found(vault, query, **filters):
    passages = hemory.get_passages(vault, query, **filters)
    return [line.text for passage in passages for line in passage.lines]


def read(vault, **arguments):
    return [
        line.text
        for line in parse.read_transcript(hemory.read_transcript(vault, **arguments)).lines
    ]


@pytest.mark.parametrize(
    ("start", "at", "first"),
    [
        ("2026-06-05T23:30+02:00", "00:30", "hour 1"),  # after midnight
        ("2026-06-05T23:30+02:00", "23:00", "hour 0"),  # before it began, and not the next day
        ("2026-06-05T23:30+02:00", "2026-06-05 00:30", "hour 0"),  # a date is taken as given
        ("2026-10-25T02:30+02:00", "02:15", "hour 1"),  # the hour that the clocks repeat
    ],
)
def test_a_time_without_a_date_is_the_first_such_time_in_the_recording(start, at, first):
    vault = MemoryVault("Europe/Berlin")
    lines = [Line(hour * 3600, hour * 3600 + 1, "s1", f"hour {hour}") for hour in range(3)]
    add(vault, "night", *lines, started_at=start)
    assert read(vault, recording_id="night", at=at)[0] == first


def test_a_cursor_of_a_deleted_transcript_is_refused(vault):
    add(vault, "call", "one", "two")
    page = parse.read_transcript(hemory.read_transcript(vault, recording_id="call", limit=1))
    hemory.delete_recording(vault, "call")
    assert "has been deleted" in hemory.read_transcript(vault, after=page.cursor)


def test_very_long_messages_are_read_whole_over_several_pages(vault):
    messages = {f"c{n}": "".join(f"{n}x{i:05}." for i in range(9_000)) for n in range(6)}
    for id, text in messages.items():
        vault.conversations.save(id, [user(text), user("The end.")])
        hemory.read_transcript(vault, conversation_id=id)  # a reader who never goes on
    for id, text in messages.items():
        every_page = pages(hemory.read_transcript, vault, conversation_id=id)
        parts = [line.text.strip("…") for page in every_page for line in page.lines]
        assert "".join(parts) == text + "The end."


def test_a_long_message_that_is_erased_between_pages_is_not_read_on(vault):
    vault.conversations.save("c", [user("zebra " * 12_000), user("The end.")])
    page = parse.read_transcript(hemory.read_transcript(vault, conversation_id="c"))
    hemory.forget(vault, containing="zebra")
    assert "zebra" not in hemory.read_transcript(vault, after=page.cursor)


def test_a_long_message_that_is_changed_between_pages_is_read_as_it_is_now(vault):
    vault.conversations.save("c", [user("zebra " * 12_000)])
    page = parse.read_transcript(hemory.read_transcript(vault, conversation_id="c"))
    vault.conversations.save("c", [user("horse " * 12_000)])
    following = hemory.read_transcript(vault, after=page.cursor)
    assert "horse" in following
    assert "zebra" not in following


LONG_ID = "call" * 40


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        (hemory.read_transcript, {"recording_id": LONG_ID}),
        (hemory.read_transcript, {"recording_id": LONG_ID, "at": "23:00"}),
        (hemory.read_transcript, {"recording_id": LONG_ID, "digest": True}),
        (hemory.find_passages, {"query": "harbur lighthose"}),
    ],
)
def test_a_page_fits_its_size_or_says_that_it_cannot(vault, tool, arguments):
    add(vault, LONG_ID, "The harbour has a lighthouse.", "We sail.", title="A plan " * 10)
    for span in ({}, {"first": 1, "last": 1}):
        hemory.save_summary(vault, "They plan a trip. " * 20, recording_id=LONG_ID, **span)
    hemory.edit_line(vault, LONG_ID, 1, text="The harbour has no lighthouse.")
    answers = {size: tool(vault, page_chars=size, **arguments) for size in range(200, 900, 15)}
    refused = [size for size, answer in answers.items() if "raise page_chars" in answer]
    assert 200 in refused
    assert max(answers) not in refused
    assert all(len(answer) <= size for size, answer in answers.items() if size not in refused)


def test_a_word_is_found_at_either_end_of_a_huge_message(vault):
    vault.conversations.save("c", [user(f"Aardvark. {'Some filler. ' * 22_000}Zebra.")])
    assert "Aardvark" in found(vault, "aardvark")[0]
    assert "Zebra" in found(vault, "zebra")[0]


def test_a_russian_word_is_found_in_another_case(vault):
    add(vault, "a", "Нужен новый музей.")
    add(vault, "b", "Погода хорошая.")
    assert found(vault, "музея") == ["Нужен новый музей."]


def test_an_arabic_word_is_found_behind_a_prefix_but_not_in_a_longer_word(vault):
    add(vault, "a", "قرأت الكتاب")
    add(vault, "b", "استكتابهم")
    assert found(vault, "كتاب") == ["قرأت الكتاب"]


def test_a_misspelt_word_is_found_among_hundreds_that_share_its_letters(vault):
    endings = islice(product("bcdfgklmnp", repeat=3), 300)
    add(vault, "a", *(f"light{''.join(ending)}" for ending in endings))
    add(vault, "b", "The lighthouse.")
    assert found(vault, "lighthose")[0] == "The lighthouse."


def test_a_name_alone_finds_where_it_was_said(vault):
    add(vault, "a", "I met Noor.")
    add(vault, "b", "Hello.", voiceprints={"s1": "noor"}, names={"s1": "Noor"})
    assert "I met Noor." in found(vault, "Noor")


def test_the_name_of_a_month_alone_finds_the_word(vault):
    add(vault, "a", "Her name is June.", started_at="2026-02-05T09:00Z")
    assert found(vault, "June") == ["Her name is June."]


def test_in_a_chat_i_am_the_user(vault):
    answer = {"role": "assistant", "content": "Take the train."}
    times = ["2026-06-05T09:00Z"] * 2
    vault.conversations.save("mine", [user("Lisbon is far.")], times=times[:1])
    vault.conversations.save("theirs", [answer, answer], times=times)
    assert found(vault, "What did I say?") == ["Lisbon is far."]


def test_a_filter_holds_when_hundreds_of_transcripts_match(vault):
    for n in range(210):
        vault.conversations.save(f"c{n}", [user("The budget.")], tags=["work"] if n % 3 else [])
    passages = hemory.get_passages(vault, "budget", tag="work", limit=30)
    assert passages
    assert all("work" in each.transcript.tags for each in passages)


def test_a_long_message_beside_a_hit_is_cut_after_a_sentence(vault):
    answer = {"role": "assistant", "content": "Take the train. " + "It is quick and cheap. " * 80}
    vault.conversations.save("c", [user("How do I get to Lisbon?"), answer])
    page = parse.find_passages(hemory.find_passages(vault, "Lisbon"))
    shown = page.passages[0].lines[1].text
    assert shown.startswith("Take the train.")
    assert shown.endswith("cheap.…")


def test_recall_takes_only_text(vault):
    with pytest.raises(InvalidInputError, match="message must be text"):
        hemory.recall(vault, user("Where is Lisbon?"))


def test_recall_gives_nothing_for_a_long_turn_of_words_that_were_never_said(vault):
    add(vault, "a", "Lisbon is far.")
    words = ("".join(letters) for letters in product("bcdfg", repeat=5))
    assert hemory.recall(vault, " ".join(islice(words, 900))) == ""


def test_what_is_not_a_message_is_passed_over_and_keeps_its_index():
    store = PlainStore({"c": ["kiwi", None, user("kiwi")]})
    assert hemory.transcript_search(store, "kiwi", skip_own_calls=True) == "c#2 user: kiwi"


def test_a_restricted_vault_finds_its_lines_among_many_others_of_the_same_time(vault):
    add(vault, "outside", *(Line(n, n + 1, "s1", "kiwi outside") for n in range(600)))
    inside = [Line(n, n + 1, "s1", f"kiwi {n}") for n in (0, 254, 255, 300, 599)]
    add(vault, "inside", *inside, tags=["work"])
    work, said = hemory.restrict(vault, tags=["work"]), [line.text for line in inside]
    assert texts(work, "kiwi") == said
    assert sorted(texts(work, "kiwi", newest_first=True)) == said


def test_restrict_refuses_ids_that_are_no_list(vault):
    with pytest.raises(InvalidInputError, match="without must be a list"):
        hemory.restrict(vault, without=5)


def test_a_summary_may_span_a_gap_but_needs_something_said(vault):
    add(vault, "call", "one", "zebra", "three")
    add(vault, "empty")
    hemory.forget(vault, containing="zebra")
    hemory.save_summary(vault, "Counting.", recording_id="call", first=1, last=3)
    assert [each.text for each in hemory.get_summaries(vault, recording_id="call")] == ["Counting."]
    assert "nothing has been said" in hemory.save_summary(vault, "Silence.", recording_id="empty")


def test_the_reader_of_a_restricted_vault_has_only_its_own_records(vault):
    vault.conversations.save("inside", [user("kiwi")], tags=["work"])
    vault.conversations.save("outside", [user("zebra")])
    with hemory.restrict(vault, tags=["work"]).read() as reader:
        (message,) = reader.all(MessageRecord)
        assert "kiwi" in message.body
        for kind in set(RECORD_KINDS) - {MessageRecord}:
            records = reader.all(kind)
            assert set(reader.find(kind, "number", [r.number for r in records])) == set(records)


def test_a_filter_by_role_passes_over_what_is_not_a_message(vault):
    vault.conversations.save("c", ["kiwi", user("One.")])
    assert read(vault, conversation_id="c", roles=["user"]) == ["One."]


def test_paging_shows_every_hit_in_a_long_recording(vault):
    said = [f"The budget of item {n}." if n % 3 else "Go on, please." for n in range(90)]
    add(vault, "a", *said)
    every_page = pages(hemory.find_passages, vault, "budget", host={"page_chars": 700})
    shown = {line.text for page in every_page for each in page.passages for line in each.lines}
    assert shown >= {text for text in said if "budget" in text}


def test_a_digest_does_not_join_sentences_that_had_code_between_them(vault):
    vault.conversations.save("c", [user("Run this.\n```\nmake all\n```\nThen wait.")])
    assert read(vault, conversation_id="c", digest=True) == ["Run this.", "Then wait."]


def test_an_answer_that_was_shown_with_its_question_is_not_shown_again(vault):
    for n in range(8):
        answer = {"role": "assistant", "content": f"Plan {n} has a budget that we may well keep."}
        vault.conversations.save(f"c{n}", [user(f"Budget {n}?"), answer])
    every_page = pages(hemory.find_passages, vault, "budget", limit=2)
    shown = [line.text for page in every_page for each in page.passages for line in each.lines]
    assert len(shown) == len(set(shown)) == 16
