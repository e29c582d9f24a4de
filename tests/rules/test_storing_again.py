"""What is stored when a recording, a file, a history or a log comes to the vault again."""

import json

import pytest

import hemory
from hemory import ConflictError, Line, MemoryVault, forget, import_file
from hemory.integrations import openai
from tests.helpers import add, said_in, texts
from tests.importers.logs import at, claude, jsonl

# Each letter stands for one line or message, and a capital for a corrected version of it.
SAID = {
    "a": "We should order the oak shelves before the end of this month.",
    "b": "My neighbour recommended a joiner who lives across the river.",
    "c": "His quotation came to eighteen thousand, including delivery.",
    "d": "Could somebody measure both alcoves again tomorrow morning?",
    "e": "Afterwards I will phone him and agree upon one firm date.",
    "f": "Please remember that Friday is impossible for all of us.",
    "s": "The biopsy showed nothing worrying, said Doctor Okafor during yesterday's visit.",
    "t": "It was gout.",
    "x": "Penguins huddle together through long Antarctic winters.",
    "y": "Volcanic soil makes excellent vineyards near Naples.",
    "z": "Seven trombones rehearsed inside an empty warehouse.",
    "k": "Okay.",
    "n": "No.",
}
SAID |= {letter.upper(): f"Well, {text}" for letter, text in SAID.items()}
LETTERS = {text: letter for letter, text in SAID.items()}


def spelled(said):
    return "".join(LETTERS[text] for text in said)


def erase(vault, letters):
    for letter in letters:
        report = forget(vault, containing=SAID[letter])
        assert report.lines + report.messages == 1


def recordings(vault):
    """Give the letters of each recording, in alphabetical order."""
    found = hemory.iter_recordings(vault)
    return " ".join(sorted(spelled(line.text for line in each.lines) for each in found))


def chats(vault):
    return " ".join(sorted(spelled(said_in(vault, id)) for id in vault.conversations.list()))


def outcome(vault, store):
    """Give what the vault holds after a write. A conflict must have changed nothing."""
    before = recordings(vault), chats(vault)
    try:
        store()
    except ConflictError:
        assert (recordings(vault), chats(vault)) == before
        return "conflict"
    return recordings(vault) + chats(vault)


def lines(letters):
    """One every ten seconds. A `_` is a pause in the place of a line."""
    return [
        Line(10 * n, 10 * n + 5, "s1", SAID[letter])
        for n, letter in enumerate(letters)
        if letter != "_"
    ]


def captions(letters):
    cues = (
        f"00:{n // 6:02}:{n % 6}0.000 --> 00:{n // 6:02}:{n % 6}5.000\n<v Ann>{SAID[letter]}\n"
        for n, letter in enumerate(letters)
        if letter != "_"
    )
    return "\n".join(["WEBVTT\n", *cues])


def messages(letters):
    roles = "user", "assistant"
    return [{"role": roles[n % 2], "content": SAID[each]} for n, each in enumerate(letters)]


def table(text):
    """Split rows at `|`. A `-` is an empty cell."""
    rows = [[cell.strip() for cell in row.split("|")] for row in text.strip().splitlines()]
    return [pytest.param(*("" if c == "-" else c for c in row), id="|".join(row)) for row in rows]


@pytest.mark.parametrize(
    ("stored", "erased", "given", "plainly", "replacing"),
    table("""
        abc    | -  | abc     | abc      | abc
        abc    | -  | ab      | abc      | ab
        abc    | -  | abcd    | abcd     | abcd
        abc    | -  | aBc     | conflict | aBc
        abc    | -  | xyz     | conflict | xyz
        k      | -  | kn      | kn       | kn
        atc    | t  | atc     | ac       | ac
        atc    | t  | atcd    | acd      | acd
        atc    | t  | at      | ac       | a
        atc    | t  | a_c     | ac       | ac
        atc    | t  | a_cd    | acd      | acd
        abt    | t  | abtd    | abd      | abd
        tab    | t  | tabd    | abd      | abd
        abtc   | t  | aBtc    | conflict | aBc
        abtcd  | t  | abtCd   | conflict | abCd
        abct   | t  | abCt    | conflict | abC
        abct   | t  | abCtd   | conflict | abCd
        abtcd  | t  | a_tcd   | conflict | acd
        abscd  | s  | abScd   | conflict | abcd
        abscd  | s  | abxscd  | conflict | abxcd
        asbtc  | st | asbtcd  | abcd     | abcd
        s      | s  | s       | -        | -
        s      | s  | sa      | a        | a
        t      | t  | t       | -        | -
        t      | t  | ta      | a        | a
    """),
)
@pytest.mark.parametrize("replace", [False, True])
def test_a_recording_that_is_added_again(stored, erased, given, plainly, replacing, replace):
    add(vault := MemoryVault(), "r", *lines(stored))
    erase(vault, erased)
    found = outcome(vault, lambda: add(vault, "r", *lines(given), replace=replace))
    assert found == (replacing if replace else plainly)


@pytest.mark.parametrize(
    ("stored", "erased", "given", "at_its_path", "elsewhere"),
    table("""
        abc    | -  | abc     | abc        | abc
        abc    | -  | ab      | abc        | abc
        abc    | -  | abcd    | abcd       | abcd
        abc    | -  | xyz     | abc xyz    | abc xyz
        abc    | -  | axy     | abc axy    | abc axy
        abcdef | -  | abCdef  | conflict   | conflict
        abcdef | -  | abcxyz  | abcdef abcxyz | abcdef abcxyz
        k      | -  | k       | k          | k
        k      | -  | kn      | kn         | k kn
        ka     | -  | kx      | ka kx      | ka kx
        abtc   | t  | abtc    | abc        | abc
        abtc   | t  | abtcd   | abcd       | abcd
        abtcd  | t  | aBtcd   | conflict   | conflict
        abtc   | t  | xyzk    | abc xyzk   | abc xyzk
        ks     | s  | ksa     | ka         | ka
        s      | s  | s       | -          | -
        s      | s  | sa      | a          | a
        s      | s  | xy      | xy         | xy
    """),
)
@pytest.mark.parametrize("moved", [False, True])
def test_captions_that_are_imported_again(
    stored, erased, given, at_its_path, elsewhere, moved, write
):
    import_file(vault := MemoryVault(), write(captions(stored), "one.vtt"))
    erase(vault, erased)
    path = write(captions(given), "two.vtt" if moved else "one.vtt")
    assert outcome(vault, lambda: import_file(vault, path)) == (elsewhere if moved else at_its_path)


@pytest.mark.parametrize(
    ("stored", "erased", "given", "at_its_path", "elsewhere"),
    table("""
        abc    | -  | abc     | abc        | abc
        abc    | -  | ab      | abc        | abc
        abc    | -  | abcd    | abcd       | abcd
        abc    | -  | xyz     | abc xyz    | abc xyz
        abcdef | -  | abCdef  | conflict   | conflict
        ab     | -  | ax      | ab ax      | ab ax
        k      | -  | kn      | kn         | k kn
        abtc   | t  | abtc    | abc        | abc
        abtc   | t  | abtcd   | abcd       | abcd
        abtcd  | t  | aBtcd   | conflict   | conflict
        abtc   | t  | xyzk    | abc xyzk   | abc xyzk
        s      | s  | s       | -          | -
        s      | s  | sa      | a          | a
        s      | s  | xy      | xy         | xy
    """),
)
@pytest.mark.parametrize("moved", [False, True])
def test_messages_that_are_imported_again(
    stored, erased, given, at_its_path, elsewhere, moved, write
):
    import_file(vault := MemoryVault(), write(messages(stored), "one.json"))
    erase(vault, erased)
    path = write(messages(given), "two.json" if moved else "one.json")
    assert outcome(vault, lambda: import_file(vault, path)) == (elsewhere if moved else at_its_path)


@pytest.mark.parametrize(
    ("stored", "erased", "given", "saved", "recorded"),
    table("""
        abc   | -  | abc    | abc   | abc
        abc   | -  | ab     | ab    | abc
        abc   | -  | abx    | abx   | abcx
        abc   | -  | xy     | xy    | abcxy
        akbk  | -  | akbkck | akbkck | akbkck
        abtc  | t  | abtc   | abc   | abc
        abtc  | t  | abtcd  | abcd  | abcd
        abtc  | t  | aBtc   | aBc   | abcB
        abtc  | t  | xy     | xy    | abcxy
        abt   | t  | abtd   | abd   | abd
        tb    | t  | tbc    | bc    | bc
        absc  | s  | scd    | cd    | abcd
        s     | s  | s      | -     | -
        s     | s  | sa     | a     | a
        s     | s  | xy     | xy    | xy
        t     | t  | ta     | a     | a
    """),
)
@pytest.mark.parametrize("is_saved", [True, False], ids=["save", "record"])
def test_a_history_that_comes_again(stored, erased, given, saved, recorded, is_saved):
    vault = MemoryVault()
    store = vault.conversations.save if is_saved else lambda *given: openai.record(vault, *given)
    store("c", messages(stored))
    erase(vault, erased)
    store("c", messages(given))
    assert chats(vault) == (saved if is_saved else recorded)


def history(letters):
    """Like `messages`, after a system prompt for each digit."""
    prompts = [
        {"role": "system", "content": f"Be brief. It is {n} o'clock."}
        for n in letters
        if n.isdigit()
    ]
    return prompts + messages([each for each in letters if each.isalpha()])


def turns(vault):
    kept = (each for each in vault.conversations.get("c") or () if each["role"] != "system")
    return spelled(filter(None, map(hemory.message_text, kept)))


@pytest.mark.parametrize(
    ("stored", "erased", "given", "expected"),
    table("""
        1ab    | -  | 2abc    | abc
        1ab    | -  | abc     | abc
        1k     | -  | 2k      | k
        1kn    | -  | 2knkn   | knkn
        1t     | t  | 1ta     | a
        1t     | t  | 2ta     | a
        1s     | s  | 1xy     | xy
        1s     | s  | 1sa     | a
        st     | st | xy      | xy
        st     | st | sta     | a
        abs    | s  | abx     | abx
        abs    | s  | abxy    | abxy
        absc   | s  | abSc    | abc
        absc   | s  | abScd   | abcd
        asbc   | s  | aSbcd   | abcd
        asbt   | st | aSbtd   | abd
        atbs   | st | atbx    | abx
        atbsk  | tk | atbskd  | absd
        abcd   | -  | cde     | abcde
        abcd   | -  | cd      | abcd
        abcd   | -  | xdef    | abcdxef
        abcdef | -  | xyefk   | abcdefxyk
        abcdef | -  | abxy    | abcdefxy
        abcdef | -  | cdef    | abcdef
        akbncd | -  | xk      | akbncdxk
        knkn   | -  | knkn    | knkn
        knkn   | -  | knknkn  | knknkn
        abkn   | -  | knkn    | abknkn
        abknkn | -  | knknc   | abknknc
    """),
)
def test_a_history_that_its_framework_has_edited(stored, erased, given, expected):
    openai.record(vault := MemoryVault(), "c", history(stored))
    erase(vault, erased)
    openai.record(vault, "c", history(given))
    assert turns(vault) == expected


@pytest.mark.parametrize(("stored", "given"), [("t", "x"), ("t", "xy"), ("ab", "xy")])
@pytest.mark.parametrize("is_saved", [True, False], ids=["save", "record"])
def test_the_id_of_a_deleted_chat_can_be_given_to_another(stored, given, is_saved):
    vault = MemoryVault()
    vault.conversations.save("c", messages(stored))
    vault.conversations.delete("c")
    store = vault.conversations.save if is_saved else lambda *given: openai.record(vault, *given)
    store("c", messages(given))
    assert chats(vault) == given


def test_details_are_stored_though_no_message_is_new():
    openai.record(vault := MemoryVault(), "c", messages("atb"))
    openai.record(vault, "c", messages("atb"), tags=["work"])
    erase(vault, "t")
    vault.conversations.save("c", messages("atb"), tags=["home"])
    assert [set(each.tags) for each in hemory.get_transcripts(vault)] == [{"work", "home"}]


def test_a_gap_moves_with_its_place_in_a_history_that_was_trimmed():
    vault = MemoryVault()
    vault.conversations.save("c", messages("abscd"))
    erase(vault, "s")
    vault.conversations.save("c", messages("scd"))
    assert list(map(hemory.message_text, vault.conversations.get("c"))) == [
        "",
        SAID["c"],
        SAID["d"],
    ]


def numbered(*numbers):
    roles = "user", "assistant"
    return [{"role": roles[n % 2], "content": f"Turn {n}."} for n in numbers]


@pytest.mark.parametrize(
    ("given", "added"),
    [
        ([298, 299, 300], 1),
        ([0, 1, 298, 299, 300], 1),
        ([0, 1, 150, 151, 152, 301], 1),  # it went back to a branch in the middle
    ],
)
def test_a_short_history_against_a_long_chat(given, added):
    prompt = [{"role": "system", "content": "Be brief."}]
    openai.record(vault := MemoryVault(), "c", prompt + numbered(*range(300)))
    assert openai.record(vault, "c", numbered(*given)) == added
