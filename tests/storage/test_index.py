"""The stored index gives what reading every line gives, however it is cut up and merged."""

import contextlib
import json
from random import Random

import pytest

import hemory
from hemory import Line, MemoryVault, append_lines, find_passages, search_memory, transcript_search
from hemory.backend import Selection
from tests.effort import with_seeds
from tests.helpers import add, texts
from tests.internals import SHARD_SIZE, inverted_index, segments

PIECES = [
    *"tea steam Teapot e 47 x47y C++ a_b it's café cafe\u0301 Straße İz".split(),
    *"茶叶 茶 绿茶叶子 ภาษา 창고에서 🚀 ^ → 。 ， % \\n \\u00e9 ﬁn ｔｅａ".split(),
    "long" * 40 + "tail",
]


def sentence(chance):
    return "".join(
        chance.choice(PIECES) + chance.choice([" ", " ", "", "-"])
        for _ in range(chance.randint(1, 5))
    )


def random_change(chance, step, sizes):
    id = f"r{chance.randrange(6)}"
    # An hour apart, so that a stretch lies in several periods.
    lines = [Line(n * 3600, None, "a", sentence(chance)) for n in range(chance.choice([1, 3, 40]))]
    if id not in sizes:
        sizes.add(id)
        return lambda vault: add(vault, id, *lines)
    message = {"role": "user", "content": sentence(chance), "name": sentence(chance)}
    piece = chance.choice(PIECES) + " " + chance.choice(PIECES)
    return chance.choice(
        [
            lambda vault: append_lines(vault, id, lines),
            lambda vault: add(vault, f"other{step}", *lines),
            lambda vault: vault.conversations.append(id, [message]),
            lambda vault: vault.conversations.save(f"c{id}", [message]),
            lambda vault: hemory.forget(vault, containing=piece),
            lambda vault: hemory.forget(vault, recording_id=id, containing="e"),
        ]
    )


@with_seeds(range(4), quick=1)
def test_tiny_pages_segments_and_shards_change_no_answer(vault, monkeypatch, seed):
    for module, name, value in [
        (segments, "_PAGE_SIZE", 30),
        (segments, "_PAGES_AT_A_TIME", 3),
        (inverted_index, "_SMALL", 100),
        (inverted_index, "_FULL_SHARD", 4_000),
        (inverted_index, "_MOST_WAITING", 500),
    ]:
        monkeypatch.setattr(module, name, value)
    chance, plain, ids = Random(seed), MemoryVault(), set()
    hemory.set_timezone(vault, "UTC"), hemory.set_timezone(plain, "UTC")
    for step in range(40):
        change, text = random_change(chance, step, ids), sentence(chance)
        start = chance.randrange(len(text))
        keyword = text[start : start + chance.choice([1, 2, 4, 9, 200])].strip() or "tail"
        answers = []
        for each in (vault, plain):
            with contextlib.suppress(hemory.NotFoundError):
                change(each)
            passages = find_passages(each, text, source="speech").partition("\n")[2]
            found = search_memory(each, [keyword], limit=1000, page_chars=10**6)
            answers.append((found, transcript_search(each, keyword), passages))
        assert answers[0] == answers[1], (step, keyword)
    assert not isinstance(vault, hemory.SQLiteVault) or vault.check() == []


@pytest.mark.long
def test_more_documents_than_a_shard_can_number(new_sqlite_vault):
    vault, count = new_sqlite_vault(), SHARD_SIZE + 10
    vault.conversations.save("c", [{"content": f"w{n}x"} for n in range(count)])
    for n in (0, *range(SHARD_SIZE - 3, SHARD_SIZE + 2), count - 1):
        assert transcript_search(vault, f"w{n}x").startswith(f"c#{n} ")
        assert hemory.forget(vault, containing=f"w{n}x").messages == 1
    assert vault.check() == []


def test_a_live_recording_keeps_one_document_for_each_stretch(new_sqlite_vault):
    add(vault := new_sqlite_vault(), "r", "Line 0.")
    for n in range(1, 70):
        append_lines(vault, "r", [Line(n, n, "s1", f"Line {n}.")])
    with vault.read() as reader:
        assert reader.word_index().stored.catalogue.next_document == 1 + 3 + 1  # and its heading
    assert (texts(vault, "line 69"), vault.check()) == (["Line 69."], [])


@pytest.mark.parametrize("text", ["one\\nquokka", "qu\\u006fkka", "12→quokka", "a\\\\tquokka"])
@pytest.mark.parametrize("field", ["content", "name"])
def test_a_word_behind_an_escape_or_a_sign_is_erased(vault, field, text):
    vault.conversations.save("c", [{"content": "Stays."}, {"content": "Goes.", field: text}])
    assert hemory.forget(vault, containing="quokka").messages == 1


def test_two_values_of_a_message_are_never_indexed_as_one_word(new_sqlite_vault):
    """Their order differs between processes, so another process could not erase such a word."""
    vault = new_sqlite_vault()
    vault.conversations.save("c", [{"role": "user", "name": "予", "id": "算"}])
    with vault.read() as reader:
        words = reader.word_index().stored.postings_between([("\u3400", "\u9fff")])
    assert {word.strip() for word in words} == {"予", "算"}


def test_a_write_that_is_rolled_back_leaves_nothing_in_a_processs_memory(vault):
    add(vault, "r", "A quokka.")
    with contextlib.suppress(KeyError), vault.write() as writer:
        writer.delete_lines(1)
        assert not list(writer.scan(Selection(), ["uokk"], False, 1))
        raise KeyError
    assert texts(vault, "uokk") == ["A quokka."]


WORDS = "kiwi lime plum pear fig mango quince".split()


def rows_with(vault, word):
    """Give where the word is, by what a page prints."""
    page = hemory.parse.find_passages(find_passages(vault, word, page_chars=10**6))
    lines = ((each.id, line) for each in page.passages for line in each.lines)
    return {(id, line.number) for id, line in lines if word in line.text}


@with_seeds(range(5), quick=2)
def test_a_question_finds_just_the_lines_with_its_word_after_any_changes(vault, seed):
    chance, said = Random(seed), {}

    def text():
        return " ".join(chance.choices([*WORDS, *["so"] * 40], k=3))

    for id in "abc":
        # Two hours apart, so that a database splits each chunk into several documents.
        lines = [Line(n * 7200, None, "a", text()) for n in range(70)]
        add(vault, id, *lines)
        said |= {(id, n): line.text for n, line in enumerate(lines, 1)}
    for step in range(12):
        id, number = place = chance.choice(sorted(each for each in said if each[0] != "chat"))
        if step % 3 == 0:
            hemory.edit_line(vault, id, number, text=f"{said[place]} secret")
            hemory.forget(vault, containing="secret")
            del said[place]
        elif step % 3 == 1:
            said[place] = text()
            hemory.edit_line(vault, id, number, text=said[place])
        else:
            said["chat", step // 3] = text()
            vault.conversations.append(
                "chat", [{"role": "user", "content": said["chat", step // 3]}]
            )
        for word in WORDS:
            assert rows_with(vault, word) == {at for at, own in said.items() if word in own}


def test_the_order_in_which_text_arrived_changes_no_page(new_vault):
    chance = Random(0)
    lines = [Line(n, n, "a", " ".join(chance.choices(WORDS, k=2))) for n in range(1_500)]
    at_once, in_turns = new_vault("UTC"), new_vault("UTC")
    for id in "ab":
        add(at_once, id, *lines)
        add(in_turns, id, *lines[:10])
    for start in range(10, len(lines), 90):
        for id in "ba":
            append_lines(in_turns, id, lines[start : start + 90])
    for question in "kiwi", "fig mango", '"plum pear" lime':
        first, second = (find_passages(each, question) for each in (at_once, in_turns))
        assert first.partition("\n")[2] == second.partition("\n")[2]


def test_a_restricted_vault_follows_a_change_of_tags(vault):
    add(vault, "r", "A kiwi.", tags=["work"])
    view = hemory.restrict(vault, tags=["work"])
    assert rows_with(view, "kiwi") == {("r", 1)}
    hemory.edit_transcript(vault, recording_id="r", tags=["home"])
    assert find_passages(view, "kiwi").endswith("never said: kiwi")


def test_no_question_can_tell_that_a_credential_is_stored(vault):
    secret = "ghp_" + "x7Kq2mZp9RtB4wLd" * 2 + "8hYc"
    add(vault, "r", "Before.", f"The token is {secret}.", "After.")
    vault.conversations.save("c", [{"role": "user", "content": f"Use {secret} for it."}])
    page = find_passages(vault, secret[4:])
    assert page.startswith("# passages=0")
    assert "never said" in page
    erased = hemory.forget(vault, containing=secret[4:])
    assert (erased.lines, erased.messages) == (1, 1)
    assert getattr(vault, "check", list)() == []


def test_a_log_that_was_imported_without_redaction_is_redacted_on_a_page(vault, tmp_path):
    secret = "ghp_" + "x7Kq2mZp9RtB4wLd" * 2 + "8hYc"
    message = {"role": "user", "content": f"The kiwi token is {secret}"}
    row = {"type": "user", "sessionId": "s", "uuid": "1", "message": message}
    log = tmp_path / "s.jsonl"
    log.write_text(json.dumps(row | {"timestamp": "2026-06-05T09:00:00Z"}) + "\n")
    hemory.import_file(vault, log, redact=False)
    page = find_passages(vault, "kiwi")
    assert "kiwi token" in page
    assert secret not in page


def test_a_character_that_older_pythons_lack_parts_words_on_every_python(vault):
    add(vault, "r", "kiwi\U0001e030Lime")  # a letter of Unicode 15
    assert rows_with(vault, "kiwi") == {("r", 1)}
