"""What is stored when a recording, a file, a history or a log comes to the vault again."""

import json
import os
import re
from datetime import date, datetime
from functools import partial
from pathlib import Path

import pytest

import hemory
from hemory import ConflictError, Line, MemoryVault, forget, import_file
from hemory.integrations import anthropic, openai
from tests.fixtures import erasures
from tests.helpers import add, dump, recording, said_in
from tests.importers.logs import at, chatgpt, claude, claude_ai, codex, codex_says, gemini, jsonl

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
SAID["j"] = f"{SAID['a']} {SAID['t']}"  # two lines that a new transcription has joined
SAID["g"] = "We should order the oak shelves."  # only words of `a`
SAID["h"] = "We should order a joiner across the river."  # only words of `a` and `b`
SAID["i"] = SAID["a"].replace("month", "year")
SAID["u"] = "We should order the oak"  # `a`, when it was half written
SAID |= {"p": "12", "q": "34"}  # these could be pieces of a caption's time
SAID |= {letter.upper(): f"Well, {text}" for letter, text in SAID.items()}
LETTERS = {text: letter for letter, text in SAID.items()}


def spelled(said):
    return "".join(LETTERS[text] for text in said)


def erase(vault, letters):
    for letter in letters:
        report = forget(vault, containing=SAID[letter])
        assert report.lines + report.messages == 1


def delete_all(vault):
    for each in list(hemory.iter_recordings(vault)):
        hemory.delete_recording(vault, each.id)
    for id in vault.conversations.list():
        vault.conversations.delete(id)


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
        absc   | s  | sabc    | conflict | abc
        sabc   | s  | abcsd   | conflict | abcd
        asbtc  | st | asbtcd  | abcd     | abcd
        s      | s  | s       | -        | -
        s      | s  | sa      | a        | a
        t      | t  | t       | -        | -
        t      | t  | ta      | a        | a
        abct   | t  | abt     | conflict | ab
        abtc   | t  | aktc    | conflict | akc
        asb    | sb | ab      | a        | a
        sab    | s  | Sa      | conflict | a
        ta     | t  | Tzax    | conflict | ax
        abcdef | b  | aby_Cdef | conflict | aCdef
        at     | t  | a_t     | at       | at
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
        ant    | t  | antn    | ann        | ann
        as     | s  | A       | conflict   | A a
        at     | t  | az      | a          | conflict
        atbcd  | t  | jbcD    | conflict   | conflict
        sa     | s  | _sa     | conflict   | a
        sat    | ts | st      | conflict   | conflict
        st     | ts | ks      | k          | k
        tab    | t  | t_a     | ab         | conflict
        tab    | tb | tab     | a          | conflict
        abt    | t  | _abt    | conflict   | ab
        abcd   | -  | Abcdk   | conflict   | Abcdk abcd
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
        abtnn  | t  | aBtn    | conflict   | conflict
        s      | s  | ks      | k          | k
        tasb   | ts | tbasyx  | conflict   | conflict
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
        as    | s  | sx     | x     | ax
        absc  | s  | sabc   | abc   | abcabc
        asbc  | s  | asbc   | abc   | abc
        abs   | s  | abc    | abc   | abc
        abs   | s  | abcd   | abcd  | abcd
        absc  | s  | scd    | cd    | abcd
        s     | s  | s      | -     | -
        s     | s  | sa     | a     | a
        s     | s  | xy     | xy    | xy
        t     | t  | ta     | a     | a
        ab    | -  | Ab     | Ab    | abAb
        abc   | b  | nbc    | nc    | acn
        tsa   | ts | tasx   | ax    | aax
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


@pytest.mark.parametrize("erased", ["s", "t"])
def test_a_chat_that_is_read_extended_and_saved_keeps_its_numbers(erased):
    vault = MemoryVault()
    vault.conversations.save("c", messages(f"ab{erased}"))
    erase(vault, erased)
    history = [*vault.conversations.get("c"), {"role": "assistant", "content": SAID["c"]}]
    vault.conversations.save("c", history)
    assert vault.conversations.get("c") == history


def test_a_message_that_is_put_before_a_forgotten_one_is_saved():
    vault = MemoryVault()
    vault.conversations.save("c", messages("as"))
    erase(vault, "s")
    vault.conversations.save("c", messages("ays"))
    assert chats(vault) == "ay"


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
        1t     | t  | ta      | a
        t      | t  | 1ta     | a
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
        1ab    | -  | a       | ab
        astbc  | ts | AstbC   | abcAC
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


def tool_turns(id, result, remark=None):
    use = {"type": "tool_use", "id": id, "name": "read", "input": {}}
    answer = {"type": "tool_result", "tool_use_id": id, "content": result}
    beside = [{"type": "text", "text": remark}] if remark else []
    return [{"role": "assistant", "content": [use]}, {"role": "user", "content": [answer, *beside]}]


@pytest.mark.parametrize(
    ("later", "added"),
    [
        (tool_turns("1", "[cleared]") + messages("b"), 0),
        (tool_turns("1", "[cleared]", "Old results were cleared.") + messages("b"), 0),
        (tool_turns("2", "Another file.") + messages("b"), 3),
    ],
    ids=["cleared", "cleared with a remark", "another call"],
)
def test_a_cleared_result_is_not_stored_beside_the_whole_one(later, added):
    vault = MemoryVault()
    anthropic.record(vault, "c", messages("a") + tool_turns("1", "The file.") + messages("b"))
    assert anthropic.record(vault, "c", messages("a") + later) == added


JUNE_5, JUNE_6 = "2026-06-05T09:00:00Z", "2026-06-06T09:00:00Z"


@pytest.mark.parametrize(
    ("stored", "erased", "given", "plainly", "replacing"),
    table("""
        abc  | -  | abc  | conflict | abc
        abc  | -  | xyz  | conflict | xyz
        abtc | t  | abtc | conflict | abc
        abtc | t  | xyzk | conflict | xyzk
        kt   | t  | kt   | conflict | k
        s    | s  | sa   | conflict | a
        s    | s  | xy   | xy       | xy
        t    | t  | xy   | xy       | xy
        at   | t  | t    | conflict | -
    """),
)
@pytest.mark.parametrize("replace", [False, True])
def test_a_recording_with_another_start(stored, erased, given, plainly, replacing, replace):
    add(vault := MemoryVault(), "r", *lines(stored), started_at=JUNE_5)
    erase(vault, erased)
    again = partial(add, vault, "r", *lines(given), started_at=JUNE_6, replace=replace)
    assert outcome(vault, again) == (replacing if replace else plainly)


@pytest.mark.parametrize(
    ("stored", "erased", "given", "report"),
    [
        ("", "", "", ("unchanged", 0, 0)),
        ("", "", "ab", ("appended", 2, 0)),
        ("ab", "", "", ("unchanged", 0, 0)),
        ("atb", "t", "atb", ("unchanged", 0, 1)),
        ("atb", "t", "atbcd", ("appended", 2, 1)),
        ("s", "s", "s", ("unchanged", 0, 1)),
        ("s", "s", "sab", ("added", 2, 1)),
    ],
)
def test_the_report_counts_what_was_added_and_held_back(stored, erased, given, report):
    add(vault := MemoryVault(), "r", *lines(stored))
    erase(vault, erased)
    found = add(vault, "r", *lines(given))
    assert (found.status, found.lines_added, found.lines_held_back) == report


@pytest.mark.parametrize("replace", [False, True])
def test_an_edited_line_stays_unless_the_recording_is_replaced(replace):
    add(vault := MemoryVault(), "r", *lines("abc"))
    hemory.edit_line(vault, "r", 1, text=SAID["A"])
    later = Line(20, 27, "s1", SAID["c"])  # the last line was still being spoken
    add(vault, "r", *lines("ab"), later, *lines("___d"), replace=replace)
    assert recordings(vault) == ("abcd" if replace else "Abcd")
    assert [each.start for each in hemory.get_recording(vault, "r").lines] == [0, 10, 20, 30]
    assert add(vault, "r", *lines("ab"), later, *lines("___d")).status == "unchanged"


def test_an_erased_line_stays_away_after_its_number_has_changed():
    add(vault := MemoryVault(), "r", *lines("_asb"))
    erase(vault, "s")
    for _ in range(2):
        add(vault, "r", *lines("xasb"), replace=True)
        assert recordings(vault) == "xab"


@pytest.mark.parametrize(("start", "expected"), [(10.999, "ac"), (11, "conflict")])
def test_a_line_that_starts_within_a_second_of_a_gap_is_the_erased_one(start, expected):
    add(vault := MemoryVault(), "r", *lines("atc"))
    erase(vault, "t")
    given = [*lines("a"), Line(start, 15, "s1", SAID["t"]), *lines("__c")]
    assert outcome(vault, lambda: add(vault, "r", *given)) == expected


def test_a_recording_that_was_moved_in_time_is_known_by_its_first_start():
    add(vault := MemoryVault(), "r", *lines("ab"), started_at=JUNE_5)
    hemory.edit_transcript(vault, recording_id="r", started_at=JUNE_6)
    assert outcome(vault, lambda: add(vault, "r", *lines("abc"), started_at=JUNE_5)) == "abc"


KINDS = {"vtt": captions, "json": messages}


@pytest.mark.parametrize(
    ("steps", "expected"),
    table("""
        one=abc two=abc:as_new                         | abc abc
        one=abcdef one=abCdef:as_new one=abCdefx       | abCdefx abcdef
        one=abcdef one=abCdef:replace two=abCdefx      | abCdefx
        one=abc two=xyz one=abcd two=xyzk              | abcd xyzk
        one=abc one=xyz one=xyzk                       | abc xyzk
        one=abc one=xyz two=abcd                       | abcd xyz
        one=abc one=xyz:replace                        | xyz
        one=abc two=xyz:replace                        | abc xyz
        one=abc two=ab:replace                         | abc
        one=abc one=ab:replace                         | ab
        one=abc two=abcd two=xyz:replace               | xyz
        one=abc:id one=abcd:id                         | abcd
        one=abc:id two=abcd                            | abcd
        one=abc:id two=xyz:id                          | conflict
        one=xyz one=abc:id two=xyz:id                  | conflict
        one=abc:id one=abc:id,as_new                   | abc abc
        one=abc:id one=xyz:id,replace                  | xyz
        one=abtc:id -t two=abtcd:id                    | abcd
        one=s:id -s two=sa:id                          | a
        one=abtc -t one=abtc:as_new                    | abc abtc
        one=abc delete one=abc                         | abc
        one=abtc -t delete one=abtc                    | abc
        one=abtc -t delete one=abtcd                   | abcd
        one=abc delete one=abc:sync                    | -
        one=abc delete one=abcd:sync                   | d
        one=abc delete one=abcd:sync one=abcd          | abcd
        one=abc delete one=abcd:sync one=abcde         | abcde
        one=abc delete one=xyz:sync                    | xyz
        one=t -t one=x                                 | conflict
        one=abs -s one=abs one=abs:replace two=absc    | abc
        one=abs -s delete one=bsy one=bsyf             | byf
    """),
)
@pytest.mark.parametrize("ending", KINDS)
def test_the_life_of_a_file(steps, expected, ending, write):
    """A step writes and imports a file, erases a line, or deletes every transcript."""
    vault = MemoryVault()

    def take(step):
        if step == "delete":
            delete_all(vault)
        elif step.startswith("-"):
            erase(vault, step[1:])
        else:
            name, letters, *flags = re.split("[=:,]", step)
            path = write(KINDS[ending](letters), f"{name}.{ending}")
            if flags == ["sync"]:
                assert not hemory.sync(vault, [path.parent]).failures
            else:
                import_file(
                    vault, path, **{flag: "mine" if flag == "id" else True for flag in flags}
                )

    *earlier, last = steps.split()
    for step in earlier:
        take(step)
    assert outcome(vault, lambda: take(last)) == expected


@pytest.mark.parametrize(
    ("first", "erased", "second", "options", "expected"),
    [
        ("2026-06-05 09.00", "", "2026-06-06 09.00", {}, "absc abscd"),
        ("2026-06-05 09.00", "s", "2026-06-06 09.00", {}, "conflict"),
        ("2026-06-05 09.00", "", "2026-06-05 09.00 copy", {}, "abscd"),
        ("2026-06-05 09.00", "", "copy", {}, "abscd"),
        ("one", "", "2026-06-06 09.00", {}, "abscd"),
        ("one", "", "one", {"started_at": JUNE_6}, "conflict"),
        ("one", "", "one", {"started_at": JUNE_6, "replace": True}, "abscd"),
    ],
)
def test_the_same_words_under_another_date(first, erased, second, options, expected, write):
    import_file(vault := MemoryVault(), write(captions("absc"), f"{first}.vtt"))
    erase(vault, erased)
    path = write(captions("abscd"), f"{second}.vtt")
    assert outcome(vault, lambda: import_file(vault, path, **options)) == expected


@pytest.mark.parametrize(
    ("second", "expected"), [("2026-06-05 09.00 copy", "conflict"), ("2026-06-06 09.00", "k kta")]
)
def test_a_shared_start_casts_doubt_on_what_little_an_erasure_has_left(second, expected, write):
    import_file(vault := MemoryVault(), write(captions("kt"), "2026-06-05 09.00.vtt"))
    erase(vault, "t")
    path = write(captions("kta"), f"{second}.vtt")
    assert outcome(vault, lambda: import_file(vault, path)) == expected


@pytest.mark.parametrize(
    ("options", "day"),
    [
        ({}, 5),
        ({"replace": True}, 5),
        ({"id": "mine"}, 5),
        ({"id": "mine", "replace": True, "started_at": JUNE_6}, 6),
    ],
)
@pytest.mark.parametrize("erased", ["", "s"])
def test_a_guessed_start_never_replaces_a_known_one(options, day, erased, write):
    vault, path = MemoryVault(), write(captions("s"), "one.vtt")
    import_file(vault, path, started_at=JUNE_5, id=options.get("id"))
    erase(vault, erased)
    import_file(vault, write(captions("sa"), "one.vtt"), **options)
    assert [each.started_at.date() for each in hemory.iter_recordings(vault)] == [
        date(2026, 6, day)
    ]


def test_an_unchanged_file_still_adds_tags(write):
    import_file(vault := MemoryVault(), path := write(messages("ab"), "one.json"))
    import_file(vault, path, tags=["health"])
    assert [list(each.tags) for each in hemory.get_transcripts(vault)] == [["health"]]


def test_a_forgotten_passage_stays_out_of_a_deleted_recordings_edited_file(write):
    vault = MemoryVault()
    (report,) = import_file(vault, write(captions("abts"), "a.vtt")).recordings
    erase(vault, "st")
    hemory.delete_recording(vault, report.recording_id)
    path = write(captions("axbts"), "a.vtt")
    assert outcome(vault, partial(import_file, vault, path)) == "conflict"
    # Either `b` or `t` could be the short line that was forgotten, so both stay out.
    assert outcome(vault, partial(import_file, vault, path, replace=True)) == "ax"


def native(letters):
    return json.dumps(recording("r", *lines(letters)).to_dict()) + "\n"


def test_a_recording_with_an_id_that_was_stored_beside_another_is_known_again(write):
    import_file(vault := MemoryVault(), write(native("abcdef"), "one.jsonl"))
    import_file(vault, write(native("abCdef"), "one.jsonl"), as_new=True)
    for letters in "abCdef", "abCdefx", "abCdefxy":
        import_file(vault, write(native(letters), "one.jsonl"))
        assert recordings(vault) == f"{letters} abcdef"
    with pytest.raises(ConflictError):
        import_file(vault, write(native("aBCDef"), "one.jsonl"))


def log(letters, session):
    """A log of Claude Code. Each letter's row has one id, in every log."""
    roles = "user", "assistant"
    return jsonl(
        *(
            claude(f"id-{letter.lower()}", roles[n % 2], SAID[letter], n, session)
            for n, letter in enumerate(letters)
        )
    )


@pytest.mark.parametrize(
    ("steps", "expected"),
    table("""
        one=ab one=abc                        | abc
        one=ab one=aBc                        | aBc
        one=ab two=abcd                       | ab cd
        one=ab two=ab                         | ab
        one=ab two=abcd three=abcdef          | ab cd ef
        one=ab two=ABcd                       | ABcd ab
        one=ab two=abcd:as_new                | ab abcd
        one=atb -t one=atbc                   | abc
        one=atb -t one=aTbc:replace           | abc
        one=atb -t two=atbc                   | ab c
        one=at -t two=atbc                    | a bc
        one=t -t one=ta                       | a
        one=t -t two=ta                       | a
        one=ab delete one=ab                  | ab
        one=atb -t delete one=atbc            | abc
        one=ab delete one=abc:sync            | c
        one=ab delete one=abc:sync one=abc    | abc
        one=ab delete two=abc:sync            | c
        one=ab delete two=abc                 | abc
    """),
)
def test_the_life_of_a_log_and_its_forks(steps, expected, write):
    """A step imports a session's log, erases a message, or deletes `one`."""
    vault = MemoryVault()
    for step in steps.split():
        if step == "delete":
            assert vault.conversations.delete("one")
        elif step.startswith("-"):
            erase(vault, step[1:])
        else:
            name, letters, *flags = re.split("[=:]", step)
            if flags == ["sync"]:
                hemory.sync(vault, [write(log(letters, name), f"synced/{name}.jsonl").parent])
            else:
                import_file(
                    vault, write(log(letters, name), f"{name}.jsonl"), **dict.fromkeys(flags, True)
                )
    assert chats(vault) == expected


@pytest.mark.parametrize(
    ("saved", "erased", "exported", "expected"),
    table("""
        ab   | - | abc  | abc
        ab   | - | aBc  | aBc
        atb  | t | atbc | abc
        ax   | - | abc  | axbc
    """),
)
def test_an_export_takes_over_a_chat_that_was_saved_without_ids(
    saved, erased, exported, expected, write
):
    vault = MemoryVault()
    vault.conversations.save("one", messages(saved), times=list(map(at, range(len(saved)))))
    erase(vault, erased)
    path = write([chatgpt("one", *(SAID[each] for each in exported))], "conversations.json")
    for _ in range(2):
        import_file(vault, path)
        assert chats(vault) == expected


@pytest.mark.parametrize("kind", ["log", "export"])
def test_claude_does_not_bring_back_what_a_chat_saved_under_its_id_has_lost(kind, write):
    vault = MemoryVault()
    vault.conversations.save("one", messages("atb"))
    erase(vault, "t")
    senders = "human", "assistant"
    turns = [(senders[n % 2], n, [{"type": "text", "text": SAID[e]}]) for n, e in enumerate("atbc")]
    path = write(log("atbc", "one") if kind == "log" else [claude_ai("one", *turns)], "one.json")
    for _ in range(2):
        import_file(vault, path)
        assert chats(vault) == "abc"


def codex_log(session, letters, minutes, turn_id=None):
    """Without a turn's id, a message of a fork has only its place in the thread to be known by."""
    header = [codex("session_meta", id=session, forked_from_id=None if session == "one" else "one")]
    turn = [codex("turn_context", turn_id=turn_id)] if turn_id else []
    said = [codex_says("user", SAID[each], minute=minutes[n]) for n, each in enumerate(letters)]
    return jsonl(*header, *turn, *said)


@pytest.mark.parametrize(
    ("parent", "erased", "fork", "minutes", "turn_id", "own"),
    [
        pytest.param("at", "t", "atb", [7, 8, 9], "1" * 36, "b", id="by its turn's id"),
        pytest.param("ta", "t", "tab", [7, 8, 9], None, "b", id="before a copy"),
        pytest.param("as", "s", "asb", [7, 8, 9], None, "b", id="by its digest"),
        pytest.param("at", "t", "atb", [0, 1, 9], None, "b", id="by its time"),
        pytest.param("at", "t", "atb", [7, 7, 9], None, "b", id="replayed with the one before"),
        pytest.param("t", "t", "tb", [7, 7], None, "b", id="replayed with the one after"),
        pytest.param("at", "t", "axb", [7, 8, 9], None, "xb", id="another, typed later"),
        pytest.param("as", "s", "axb", [7, 7, 9], None, "xb", id="another, by the digest"),
    ],
)
def test_a_fork_does_not_bring_back_what_its_parent_lost(
    parent, erased, fork, minutes, turn_id, own, write
):
    import_file(
        vault := MemoryVault(), write(codex_log("one", parent, [0, 1], turn_id), "one.jsonl")
    )
    erase(vault, erased)
    report = import_file(vault, write(codex_log("two", fork, minutes, turn_id), "two.jsonl"))
    assert spelled(said_in(vault, "two")) == own
    assert report.held_back == fork.count(erased)


@pytest.mark.parametrize("session", ["one", "two"], ids=["grown", "forked"])
def test_a_logs_title_does_not_bring_back_an_erased_prompt(session, write):
    def titled(letters, session):
        title = {"type": "custom-title", "customTitle": "About gout", "sessionId": session}
        return write(log(letters, session) + jsonl(title), f"{session}.jsonl")

    import_file(vault := MemoryVault(), titled("ta", "one"))
    assert [each.title for each in hemory.get_transcripts(vault)] == ["About gout"]
    forget(vault, containing="gout")
    import_file(vault, titled("tab", session))
    assert "gout" not in dump(vault)


def test_a_deleted_message_returns_to_its_own_number(write):
    import_file(vault := MemoryVault(), path := write(log("atb", "one"), "one.jsonl"))
    erase(vault, "t")
    vault.conversations.delete("one")
    import_file(vault, path)
    assert list(map(hemory.message_text, vault.conversations.get("one"))) == [
        SAID["a"],
        "",
        SAID["b"],
    ]
    hemory.sync(vault, [write(log("atbc", "one"), "synced/one.jsonl").parent], tags=["work"])
    assert chats(vault) == "abc"


def test_a_message_that_changes_in_its_log_outdates_its_summary(write):
    import_file(vault := MemoryVault(), write(log("ab", "one"), "one.jsonl"))
    hemory.save_summary(vault, "Shelves.", conversation_id="one")
    import_file(vault, write(log("ab", "one"), "one.jsonl"), tags=["home"])
    assert [list(each.tags) for each in hemory.get_transcripts(vault)] == [["home"]]
    import_file(vault, write(log("aB", "one"), "one.jsonl"))
    assert [each.outdated for each in hemory.get_summaries(vault, conversation_id="one")] == [True]


@pytest.mark.parametrize(
    ("later", "kept"),
    [("The whole output.", "The whole output."), ("<tool_output_masked>", "The output.")],
)
@pytest.mark.parametrize("in_one_import", [True, False])
def test_a_later_row_replaces_an_earlier_one_unless_it_is_abridged(
    later, kept, in_one_import, write
):
    def row(output):
        answer = {"id": "t1", "name": "shell", "response": {"output": output}}
        return gemini("1", "user", [{"functionResponse": answer}])

    vault, header = MemoryVault(), {"sessionId": "one", "projectHash": "0", "startTime": at(0)}
    rows = [row("The output."), row(later)]
    for file in [rows] if in_one_import else [rows[:1], rows[1:]]:
        import_file(vault, write(jsonl(header, *file), "one.jsonl"))
    assert said_in(vault, "one") == [kept]


@pytest.mark.parametrize(
    ("options", "title", "zone", "start"),
    [
        ({}, "Shelves", "Asia/Tokyo", JUNE_5),
        ({"timezone": "Europe/Rome"}, "Shelves", "Asia/Tokyo", JUNE_5),
        ({"replace": True}, "Shelves", "Asia/Tokyo", JUNE_5),
        ({"replace": True, "timezone": "Europe/Rome"}, "Shelves", "Europe/Rome", JUNE_5),
    ],
)
def test_a_grown_copy_keeps_the_details_that_it_does_not_settle(options, title, zone, start, write):
    details = {"title": "Shelves", "timezone": "Asia/Tokyo", "started_at": JUNE_5}
    import_file(vault := MemoryVault(), write(captions("abc"), "one.vtt"), **details)
    import_file(vault, write(captions("abcd"), "copy.vtt"), **options)
    (found,) = hemory.iter_recordings(vault)
    assert (len(found.lines), found.title, found.timezone) == (4, title, zone)
    assert found.started_at == datetime.fromisoformat(start)


@pytest.mark.parametrize("ending", KINDS)
@pytest.mark.parametrize(("name", "opening"), [("Our call!", "Our-call-"), ("!!!", "file-")])
def test_a_new_transcript_is_named_after_its_file_but_never_as_an_erased_one(
    name, opening, ending, write
):
    vault = MemoryVault()
    import_file(vault, write(KINDS[ending]("s"), f"{name}.{ending}"))
    (first,) = hemory.get_transcripts(vault)
    erase(vault, "s")
    import_file(vault, write(KINDS[ending]("xy"), f"{name}.{ending}"))
    (second,) = hemory.get_transcripts(vault)
    assert (first.id.startswith(opening), second.id.startswith(opening)) == (True, True)
    assert first.id != second.id


def typed(letters):
    return "".join(f"{('Ann', 'Bo')[n % 2]}: {SAID[each]}\n" for n, each in enumerate(letters))


@pytest.mark.parametrize(
    ("stored", "erased", "given", "plainly", "replacing"),
    table("""
        atc    | t  | atcd    | acd      | acd
        ab     | -  | b       | conflict | b
        at     | t  | t       | conflict | -
        at     | t  | yat     | conflict | ya
        sn     | s  | n       | conflict | n
        stab   | ts | aby     | aby      | aby
        ats    | ts | js      | conflict | a
        abcts  | stb | ybcts   | conflict | c
    """),
)
@pytest.mark.parametrize("replace", [False, True])
def test_a_transcript_without_times_that_is_imported_again(
    stored, erased, given, plainly, replacing, replace, write
):
    import_file(vault := MemoryVault(), write(typed(stored)))
    erase(vault, erased)
    again = partial(import_file, vault, write(typed(given)), replace=replace)
    assert outcome(vault, again) == (replacing if replace else plainly)


@pytest.mark.parametrize("erased", ["", "s", "t"])
@pytest.mark.parametrize("cut", [1, 2, 4, 7, 30])
def test_a_file_that_was_read_while_it_was_being_written(cut, erased, write):
    whole, part = typed("astbcd"), typed("astbcd")[: len(typed("astb")) + cut]
    for first, second in (part, whole), (whole, part):
        import_file(vault := MemoryVault(), write(first))
        erase(vault, erased)
        import_file(vault, write(second))
        assert recordings(vault) == "astbcd".replace(erased, "")


@pytest.mark.parametrize("missing", [2, 12])
def test_a_line_that_was_erased_when_half_written_stays_away_when_whole(missing, write):
    import_file(vault := MemoryVault(), write(typed("abcs")[: -missing - 1]))
    assert forget(vault, containing="biopsy").lines == 1
    import_file(vault, write(typed("abcsd")))
    assert recordings(vault) == "abcd"


@pytest.mark.parametrize("is_whole_first", [False, True])
def test_a_last_line_keeps_or_gains_its_full_stop(is_whole_first, write):
    vault, versions = MemoryVault(), [typed("abc").removesuffix(".\n"), typed("abc")]
    for text in reversed(versions) if is_whole_first else versions:
        import_file(vault, write(text))
    assert recordings(vault) == "abc"


def test_a_line_of_which_half_the_words_may_be_erased_ones_is_held_back(write):
    import_file(vault := MemoryVault(), write(typed("abktcd")))
    erase(vault, "t")
    joined = typed("abktcd").replace("Okay.\nBo: It was gout.", "Okay, gout.")
    import_file(vault, write(joined), replace=True)
    assert recordings(vault) == "abcd"


@pytest.mark.parametrize(
    ("old", "new", "grown"),
    [
        ("Bo:", "Cy:", ""),
        ("Bo:", "Cy:", "ef"),
        ("thousand, including", "thousand; including", ""),
        ("thousand, including", "thousand; including", "ef"),
        ("Could somebody", "Could, somebody", ""),
        ("His quotation", "his quotation", "ef"),
    ],
)
def test_a_small_correction_in_a_file_is_an_edit(old, new, grown, write):
    import_file(vault := MemoryVault(), write(typed("abcd")))
    path = write(typed("abcd" + grown).replace(old, new))
    with pytest.raises(ConflictError):
        import_file(vault, path)


@pytest.mark.parametrize("erased", ["", "s", "t"])
def test_a_transcript_gains_the_times_of_its_captions(erased, write):
    import_file(vault := MemoryVault(), write(typed("astbc").replace("Bo:", "Ann:")))
    erase(vault, erased)
    import_file(vault, write(captions("astbc"), "one.vtt"))
    (found,) = hemory.iter_recordings(vault)
    assert (recordings(vault), found.lines[-1].start) == ("astbc".replace(erased, ""), 40)


def test_a_chat_of_which_only_the_system_prompt_is_left_keeps_its_gap():
    vault = MemoryVault()
    vault.conversations.save("c", history("1t"))
    erase(vault, "t")
    vault.conversations.save("c", history("1t"))
    assert turns(vault) == ""


# Summaries that a file brings, when it comes again.


def summed_up(letters, summary):
    segments = [
        {"start": 10 * n, "end": 10 * n + 5, "text": SAID[e]} for n, e in enumerate(letters)
    ]
    return {"segments": segments, "summary": summary}


def summaries(vault):
    return [(each.text, each.outdated) for each in hemory.get_summaries(vault, recording_id="r")]


@pytest.mark.parametrize(
    ("erased", "given", "summary", "replace", "expected"),
    [
        ("", "atbc", "Second.", False, [("Second.", False)]),
        ("", "aTb", "First.", True, [("First.", False)]),
        ("t", "atbc", "Second.", False, []),
        ("atb", "atb", "Second.", False, None),
    ],
)
def test_a_files_summary_follows_the_file_until_a_line_is_erased(
    erased, given, summary, replace, expected, write
):
    import_file(vault := MemoryVault(), write(summed_up("atb", "First."), "one.json"), id="r")
    erase(vault, erased)
    import_file(vault, write(summed_up(given, summary), "one.json"), id="r", replace=replace)
    assert (summaries(vault) if recordings(vault) else None) == expected


def test_a_saved_summary_is_not_replaced_by_a_files(write):
    import_file(vault := MemoryVault(), write(summed_up("ab", "First."), "one.json"), id="r")
    hemory.save_summary(vault, "Mine.", recording_id="r")
    import_file(vault, write(summed_up("ab", "Second."), "one.json"), id="r")
    assert summaries(vault) == [("Mine.", False)]


def test_a_summary_that_a_file_gains_after_an_erasure_is_left_out(write):
    import_file(vault := MemoryVault(), write(summed_up("atb", ""), "one.json"), id="r")
    erase(vault, "t")
    import_file(vault, write(summed_up("atb", "About gout."), "one.json"), id="r")
    assert summaries(vault) == []


def test_a_summary_of_an_erased_line_goes_with_it():
    add(vault := MemoryVault(), "r", *lines("atb"))
    hemory.save_summary(vault, "A diagnosis.", recording_id="r")
    erase(vault, "t")
    assert summaries(vault) == []


def test_a_summary_of_a_corrected_line_stays_outdated_when_its_file_comes_again(write):
    import_file(vault := MemoryVault(), path := write(summed_up("ab", "First."), "a.json"), id="r")
    hemory.edit_line(vault, "r", 1, text=SAID["A"])
    import_file(vault, path, id="r")
    assert summaries(vault) == [("First.", True)]


# Details.


@pytest.mark.parametrize(
    ("options", "title"), [({}, "Shelves"), ({"title": "Joiner"}, "Joiner")], ids=["none", "given"]
)
def test_a_title_gives_way_to_another_but_not_to_a_files_name(options, title, write):
    import_file(vault := MemoryVault(), write(captions("ab"), "one.vtt"), id="r", title="Shelves")
    import_file(vault, write(captions("abc"), "two.vtt"), id="r", **options)
    assert hemory.get_recording(vault, "r").title == title


@pytest.mark.parametrize(
    ("loss", "is_sync", "has_title"),
    [("", True, True), ("delete", True, False), ("forget", False, False)],
)
def test_a_title_does_not_come_back_with_new_lines(loss, is_sync, has_title, write):
    def file(letters, title):
        content = recording("r", *lines(letters), title=title).to_dict()
        return write(json.dumps(content) + "\n", "one.jsonl")

    import_file(vault := MemoryVault(), file("s", "Biopsy"))
    if loss == "delete":
        hemory.delete_recording(vault, "r")
    elif loss:
        erase(vault, "s")
    path = file("sa", "Biopsy results")
    _ = hemory.sync(vault, [path.parent]) if is_sync else import_file(vault, path)
    assert hemory.get_recording(vault, "r").title == ("Biopsy results" if has_title else None)


def test_a_deleted_recording_gets_its_title_back_when_it_is_added_again(write):
    add(vault := MemoryVault(), "r", *lines("s"), title="Biopsy")
    hemory.delete_recording(vault, "r")
    hemory.sync(vault, [write(native("sa"), "one.jsonl").parent])
    add(vault, "r", *lines("sa"), title="Biopsy")
    assert (recordings(vault), hemory.get_recording(vault, "r").title) == ("sa", "Biopsy")


def test_a_recording_takes_the_title_that_its_file_states(write):
    add(vault := MemoryVault(), "r", *lines("ab"), title="Shelves")
    content = recording("r", *lines("abc"), title="Joiner").to_dict()
    import_file(vault, write(json.dumps(content) + "\n", "one.jsonl"))
    assert hemory.get_recording(vault, "r").title == "Joiner"


def test_a_removed_tag_stays_away_after_all_was_erased():
    add(vault := MemoryVault(), "r", *lines("s"), tags=["health", "home"])
    hemory.edit_transcript(vault, recording_id="r", tags=["home"])
    erase(vault, "s")
    add(vault, "r", *lines("sa"), tags=["health", "home"])
    assert list(hemory.get_recording(vault, "r").tags) == ["home"]


def test_a_start_that_was_corrected_stays_when_the_recording_is_replaced():
    add(vault := MemoryVault(), "r", *lines("ab"), started_at=JUNE_5)
    hemory.edit_transcript(vault, recording_id="r", started_at=JUNE_6)
    add(vault, "r", *lines("aB"), started_at=JUNE_5, replace=True)
    assert hemory.get_recording(vault, "r").started_at == datetime.fromisoformat(JUNE_6)


def test_a_file_is_known_again_after_its_start_was_corrected(write):
    import_file(vault := MemoryVault(), write(captions("ab"), "2026-06-05 09.00.vtt"), id="r")
    hemory.edit_transcript(vault, recording_id="r", started_at=JUNE_6)
    import_file(vault, write(captions("abc"), "2026-06-05 09.00 copy.vtt"))
    assert recordings(vault) == "abc"


def test_a_live_recording_keeps_its_start_after_all_was_erased():
    add(vault := MemoryVault(), "r", *lines("s"), started_at=JUNE_6)
    erase(vault, "s")
    hemory.append_lines(vault, "r", lines("_a"))
    assert hemory.get_recording(vault, "r").started_at == datetime.fromisoformat(JUNE_6)


def test_a_correction_keeps_its_time_when_the_recording_is_rewritten():
    add(vault := MemoryVault(), "r", *lines("abc"))
    hemory.edit_line(vault, "r", 2, text=SAID["z"])
    report = add(vault, "r", *lines("ab"), Line(20, 27, "s1", SAID["c"]), *lines("___d"))
    found = [each.start for each in hemory.get_recording(vault, "r").lines]
    assert (found, report.lines_added) == ([0, 10, 20, 30], 1)


def test_a_generator_of_lines_may_use_the_vault():
    def spoken():
        add(vault, "other", *lines("x"))
        yield from lines("_b")

    add(vault := MemoryVault(), "r", *lines("a"))
    hemory.append_lines(vault, "r", spoken())
    assert recordings(vault) == "ab x"


@pytest.mark.parametrize(("erased", "name"), [("", "^recording r "), ("s", "^an erased recording")])
def test_a_conflict_says_whether_the_recording_was_erased(erased, name):
    add(vault := MemoryVault(), "r", *lines("s"), started_at=JUNE_5)
    erase(vault, erased)
    with pytest.raises(ConflictError, match=name):
        add(vault, "r", *lines("sa"), started_at=JUNE_6)


@pytest.mark.parametrize(
    ("name", "is_stated"), [("one.vtt", False), ("2026-06-05 09.00.vtt", True)], ids=["no", "yes"]
)
def test_an_id_depends_on_a_start_only_if_the_file_states_one(name, is_stated, write):
    def id_of(day):
        path = write(captions("ab"), name)
        os.utime(path, (1_780_000_000 + day * 86_400,) * 2)
        options = {"started_at": f"2026-06-0{day}T09:00:00Z"} if is_stated else {}
        return import_file(MemoryVault(), path, **options).recordings[0].recording_id

    assert (id_of(1) != id_of(2)) == is_stated


@pytest.mark.parametrize(
    ("first", "second", "options", "expected"),
    [
        ("one", "one", {}, "abcd"),
        ("one", "2026-06-05 09.00", {}, "abcd"),
        ("one", "2026-06-05 09.00", {"replace": True}, "abc abcd"),
        ("one", "one", {"replace": True}, "abcd"),
        ("2026-06-05 09.00", "one", {}, "abc abcd"),
    ],
)
def test_only_a_stated_start_tells_two_recordings_apart(first, second, options, expected, write):
    import_file(vault := MemoryVault(), write(captions("ab"), f"{first}.vtt"))
    import_file(vault, write(captions("abc"), f"{second}.vtt"), **options)
    import_file(vault, write(captions("abcd"), "2026-06-06 09.00.vtt"))
    assert recordings(vault) == expected


# Finding a file again.


@pytest.mark.parametrize("ending", KINDS)
def test_a_renamed_file_is_known_though_too_little_is_left_to_compare(ending, write):
    import_file(vault := MemoryVault(), path := write(KINDS[ending]("kt"), f"one.{ending}"))
    erase(vault, "t")
    import_file(vault, path.rename(path.with_stem("two")))
    assert recordings(vault) + chats(vault) == "k"


def test_a_copy_in_which_every_line_breaks_elsewhere_is_known_by_its_phrases(write):
    import_file(vault := MemoryVault(), write(captions("abcd"), "one.vtt"))
    joined = "".join(f"Ann: {SAID[one]} {SAID[other]}\n" for one, other in ("ab", "cd"))
    import_file(vault, write(joined, "two.txt"))
    assert recordings(vault) == "abcd"


def test_copies_are_told_apart_after_a_long_opening_in_common(write):
    vault, endings = MemoryVault(), ["kn", "nk", "tk", "kt", "tn", "nt"]
    for ending in endings:
        import_file(vault, write(captions(f"abcdef{ending}x"), f"{ending}.vtt"), as_new=True)
    before = recordings(vault)
    import_file(vault, write(captions("abcdefknx"), "copy.vtt"))
    assert recordings(vault) == before


def test_a_file_is_compared_with_what_its_path_held_last(write):
    vault = MemoryVault()
    for letters, options in ("k", {}), ("n", {}), ("x", {"replace": True}):
        import_file(vault, write(captions(letters), "one.vtt"), **options)
    assert recordings(vault) == "k x"


def test_a_replaced_recording_is_found_by_its_new_words(write):
    import_file(vault := MemoryVault(), write(captions("ab"), "one.vtt"))
    import_file(vault, write(captions("sxy"), "one.vtt"), replace=True)
    import_file(vault, write(captions("sxyk"), "two.vtt"))
    import_file(vault, write(captions("ab"), "three.vtt"))
    assert recordings(vault) == "ab sxyk"


def test_a_path_that_held_a_chat_keeps_none_of_its_gaps_for_a_recording(write):
    import_file(vault := MemoryVault(), write(messages("t")))
    erase(vault, "t")
    import_file(vault, write(captions("ab")))
    assert recordings(vault) == "ab"


def test_a_path_that_held_a_recording_keeps_none_of_its_gaps_for_a_chat(write):
    import_file(vault := MemoryVault(), write(captions("t")))
    erase(vault, "t")
    import_file(vault, write(messages("ab")))
    assert chats(vault) == "ab"


def test_a_file_with_an_id_that_differs_from_both_stored_copies_is_a_conflict(write):
    import_file(vault := MemoryVault(), write(native("abcdef"), "one.jsonl"))
    import_file(vault, write(native("abCdef"), "one.jsonl"), as_new=True)
    for letters in "abC", "xy":
        assert (
            outcome(vault, partial(import_file, vault, write(native(letters), "one.jsonl")))
            == "conflict"
        )


def test_a_deleted_copy_does_not_take_the_id_of_the_recording_beside_it(write):
    import_file(vault := MemoryVault(), write(native("abcdef"), "one.jsonl"))
    path = write(native("abCdef"), "one.jsonl")
    hemory.delete_recording(vault, import_file(vault, path, as_new=True).recordings[0].recording_id)
    assert outcome(vault, partial(import_file, vault, path)) == "conflict"


def test_a_sync_reads_a_file_again_after_one_of_its_lines_was_corrected(write):
    hemory.sync(vault := MemoryVault(), [write(captions("ab"), "one.vtt").parent])
    hemory.edit_line(vault, next(hemory.iter_recordings(vault)).id, 1, text=SAID["z"])
    hemory.sync(vault, [write(captions("abc"), "one.vtt").parent])
    assert recordings(vault) == "zbc"


def test_a_short_gap_beside_a_long_one_leaves_its_hash_whole(write):
    add(vault := MemoryVault(), "r", *lines("astb"))
    erase(vault, "st")
    add(vault, "r", *lines("abcs"), replace=True)
    assert "s" not in recordings(vault)


@pytest.mark.parametrize("kind", ["captions", "untimed", "native", "messages", "gone"])
@pytest.mark.parametrize("count", [4, 6])
@pytest.mark.parametrize("replace", [False, True])
def test_an_erasure_of_format_2_holds_in_a_whole_or_longer_copy(kind, count, replace, write):
    vault = MemoryVault()
    hemory.restore_vault(vault, Path(erasures.__file__).with_name("format-2-erasures.jsonl"))
    path = write(erasures.content(kind, count), f"2026-06-05 {kind}.txt")
    import_file(vault, path, replace=replace)
    assert erasures.SECRET not in dump(vault)
    assert (erasures.said(kind, 6)[-1] in dump(vault)) == (count == 6)


@pytest.mark.parametrize(
    ("stored", "given", "expected"),
    [
        ("Yes, we can.", "Yes; we can.", "conflict"),
        ("Yes, we", "Yes, we can.", "appended"),
        ("Yes, we can", "Yes, we can!", "appended"),
    ],
)
def test_a_last_line_may_be_completed_but_not_changed(stored, given, expected, write):
    import_file(vault := MemoryVault(), write(f"{typed('ab')}Ann: {stored}\n"))
    path = write(f"{typed('ab')}Ann: {given}\nBo: {SAID['d']}\n")
    try:
        found = import_file(vault, path).recordings[0].status
    except ConflictError:
        found = "conflict"
    assert found == expected


@pytest.mark.parametrize(("length", "count"), [(15, 2), (16, 1)])
def test_sixteen_code_points_show_that_a_copy_has_grown(length, count, write):
    first = f"Ann: {'x' * length}\n"
    import_file(vault := MemoryVault(), write(first), format="text")
    import_file(vault, write(f"{first}Ann: {SAID['a']}\n", "copy.txt"), format="text")
    assert len(list(hemory.get_transcripts(vault))) == count


def as_text(said):
    """Write a transcript without times, in which Ann Lee and Bo take turns."""
    return "".join(f"{('Ann Lee', 'Bo')[n % 2]}: {text}\n" for n, text in enumerate(said))


def stored_texts(vault):
    return [line.text for each in hemory.iter_recordings(vault) for line in each.lines]


@pytest.mark.parametrize("last_written", ["the oak shelves before", "month.\nAnn L"])
@pytest.mark.parametrize("is_edited", [False, True])
def test_a_file_that_was_read_while_half_written_grows_past_a_gap(last_written, is_edited, write):
    """Most words of the changed line are also in the next, which was stored cut short."""
    said, vault = [SAID[letter] for letter in "bcgaef"], MemoryVault()
    said[2] = "We should order the oak coffin."
    whole = as_text(said)
    half = whole[: whole.index(last_written) + len(last_written)]
    (report,) = import_file(vault, write(half, "talk.txt")).recordings
    if is_edited:
        hemory.edit_line(vault, report.recording_id, 3, text="Never mind.")
    else:
        forget(vault, containing="coffin")
    (report,) = import_file(vault, write(whole, "talk.txt")).recordings
    said[2:3] = ["Never mind."] if is_edited else []
    assert (report.status, stored_texts(vault)) == ("appended", said)


@pytest.mark.parametrize("replace", [False, True])
def test_an_earlier_copy_that_ends_at_a_gap_does_not_bring_the_line_back(replace, write):
    """Most of the erased line's words are somewhere in the lines that the copy lacks."""
    erased = "We should order a divorce across the river."
    said, vault = [SAID["c"], SAID["d"], erased, SAID["a"], SAID["b"], SAID["e"]], MemoryVault()
    import_file(vault, write(as_text(said), "talk.txt"))
    forget(vault, containing="divorce")
    import_file(vault, write(as_text(said[:3]), "talk.txt"), replace=replace)
    assert stored_texts(vault) == (said[:2] if replace else said[:2] + said[3:])


@pytest.mark.parametrize("replace", [False, True])
def test_a_half_written_copy_does_not_bring_back_the_line_before_its_last(replace, write):
    erased = "We should order the oak coffin."
    said, vault = [SAID["b"], SAID["c"], erased, SAID["a"], SAID["e"]], MemoryVault()
    import_file(vault, write(whole := as_text(said), "talk.txt"))
    forget(vault, containing="coffin")
    import_file(vault, write(whole.partition(" before")[0], "talk.txt"), replace=replace)
    cut_short = [*said[:2], "We should order the oak shelves"]
    assert stored_texts(vault) == (cut_short if replace else said[:2] + said[3:])
