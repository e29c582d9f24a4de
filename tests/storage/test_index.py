"""The stored index gives what reading every line gives, however it is cut up and merged."""

import contextlib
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
    *"茶叶 茶 绿茶叶子 ภาษา 창고에서 🚀 ^ ， % \\n \\u00e9 ﬁn ｔｅａ".split(),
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


def test_a_write_that_is_rolled_back_leaves_nothing_in_a_processs_memory(vault):
    add(vault, "r", "A quokka.")
    with contextlib.suppress(KeyError), vault.write() as writer:
        writer.delete_lines(1)
        assert not list(writer.scan(Selection(), ["uokk"], False, 1))
        raise KeyError
    assert texts(vault, "uokk") == ["A quokka."]
