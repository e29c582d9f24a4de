"""What `replace=True` stores after corrections and erasures, and how much work that takes."""

import random
import sys
from hashlib import sha256

import pytest

import hemory
from hemory import Line, MemoryVault, edit_line, forget, import_file
from tests.helpers import add
from tests.rules.test_storing_again import LETTERS, SAID, erase, table

WHO = dict.fromkeys("acegijkptuz", "Ann") | dict.fromkeys("bdfhnqsxy", "Bo")


def typed(letters):
    return "".join(f"{WHO[each.lower()]}: {SAID[each]}\n" for each in letters)


def captions(letters):
    """A letter has the same time in every file."""
    cues = (
        f"00:{at:02}:00.000 --> 00:{at:02}:05.000\n<v {WHO[each]}>{SAID[each]}\n"
        for each in letters
        for at in ["abtxcndef".index(each)]
    )
    return "\n".join(["WEBVTT\n", *cues])


def numbered(vault):
    """Give the letter of each line or message at its number, with `_` for a gap."""
    spelled = []
    for found in hemory.iter_recordings(vault):
        shown = hemory.read_transcript(vault, recording_id=found.id)
        rows = [row.split("\t") for row in shown.splitlines()]
        letters = {int(row[0]): LETTERS[row[-1].strip()] for row in rows if row[0].isdigit()}
        spelled.append("".join(letters.get(n, "_") for n in range(1, max(letters, default=0) + 1)))
    for id in vault.conversations.list():
        said = map(hemory.message_text, vault.conversations.get(id))
        spelled.append("".join(LETTERS.get(text, "1") if text else "_" for text in said))
    return " ".join(sorted(spelled))


def corrected(path, stored, edited, erased):
    """Import a file, change one line to `z` in the vault, and erase others."""
    vault = MemoryVault()
    (report,) = import_file(vault, path).recordings
    edit_line(vault, report.recording_id, stored.index(edited) + 1, text=SAID["z"])
    erase(vault, erased)
    return vault


@pytest.mark.parametrize(
    ("stored", "edited", "erased", "given", "untimed", "timed"),
    table("""
        abtcde  | c | t  | abtcde  | ab_cde  | ab_cde
        abtcde  | b | t  | abtcde  | ab_cde  | ab_cde
        abtcnde | c | tn | abtcnde | ab_c_de | ab_c_de
        tcde    | c | t  | tcde    | _cde    | _cde
        abtc    | c | t  | abtcd   | ab_cd   | ab_cd
        abcn    | c | n  | abcn    | abc     | abc
        abcn    | c | n  | abcnde  | abc_de  | abc_de
        abtcde  | c | t  | abcde   | ab_zde  | ab_zde
        abtcde  | c | t  | abtxcde | ab_zde  | ab_cde
        abtcde  | c | t  | abtde   | ab_zde  | ab_de
        abtcde  | e | t  | abtcd   | ab_cd   | ab_cd
    """),
)
@pytest.mark.parametrize("kind", [typed, captions])
def test_a_corrected_line_beside_a_gap(stored, edited, erased, given, untimed, timed, kind, write):
    vault = corrected(write(kind(stored)), stored, edited, erased)
    path = write(kind(given))
    import_file(vault, path, replace=True)
    assert numbered(vault) == (timed if kind is captions else untimed)
    hemory.sync(vault, [path.parent])
    import_file(vault, path, replace=True)
    assert set(erased).isdisjoint(numbered(vault))


@pytest.mark.parametrize(
    ("stored", "edited", "erased", "given", "expected"),
    table("""
        abcdte | e | t | abcte  | abc_e
        abtc   | c | t | abtcx  | ab_cx
        abcn   | c | n | abxcn  | abz
        abcn   | c | n | bxcn   | bz
        abtc   | c | t | bxtc   | b_z
        tcde   | c | t | tce    | _ce
    """),
)
def test_lines_put_in_or_taken_out_without_times(stored, edited, erased, given, expected, write):
    vault = corrected(write(typed(stored)), stored, edited, erased)
    for _ in range(2):
        import_file(vault, write(typed(given)), replace=True)
        assert numbered(vault) == expected


@pytest.mark.parametrize(
    ("stored", "given", "expected", "held_back"),
    [
        ("atb", "jb", "a_b", 1),  # `j` is `a` and `t` in one line
        ("atb", "Ab", "A_b", 0),  # `a` has gained a word, but not on the side of the gap
        ("atb", "aB", "a_b", 1),
        ("atb", "atB", "a_B", 1),
        ("atb", "axtb", "a_b", 2),
        ("atbc", "atBxc", "a_Bxc", 1),
        ("abct", "abCtd", "abC_d", 1),
        ("abct", "acxt", "ac", 2),
    ],
)
def test_a_line_that_could_be_the_erased_one_is_counted(stored, given, expected, held_back):
    def untimed(letters):
        return [Line(n / 1000, n / 1000, "s1", SAID[each]) for n, each in enumerate(letters)]

    add(vault := MemoryVault(), "r", *untimed(stored))
    erase(vault, "t")
    for _ in range(2):
        report = add(vault, "r", *untimed(given), replace=True)
        assert (numbered(vault), report.lines_held_back) == (expected, held_back)


@pytest.mark.parametrize("step", [0.001, 10], ids=["untimed", "timed"])
@pytest.mark.parametrize("seed", range(4))
def test_any_one_line_put_in_or_taken_out_beside_a_correction_and_a_gap(seed, step):
    chance = random.Random(seed)
    for _ in range(12):
        said = [words(n)[: chance.choice([26, 44, 71])] for n in range(7)]
        first = [Line(n * step, n * step, f"s{n % 2}", text) for n, text in enumerate(said)]
        # The last line stays: a line that is put before an erased last one looks like growth.
        erased, edited = chance.sample(range(6), 2)
        correction = chance.choice([words(7), f"{said[edited]} too"])
        add(vault := MemoryVault(), "r", *first)
        edit_line(vault, "r", edited + 1, text=correction)
        forget(vault, containing=said[erased])

        given, at = list(first), chance.randrange(6)
        if chance.random() < 0.5:
            del given[at]
        else:
            given.insert(at + 1, Line((at + 0.5) * step, (at + 0.5) * step, "s0", words(8)))
        report = add(vault, "r", *given, replace=True)
        after = hemory.get_recording(vault, "r")
        kept = {line.text for line in after.lines}
        missing = {line.text for line in given} - kept
        assert said[erased] not in kept
        assert missing <= {said[erased], said[edited], words(8)}
        assert len(missing) == report.lines_held_back
        assert said[edited] not in missing or correction in kept
        add(vault, "r", *given, replace=True)
        assert hemory.get_recording(vault, "r") == after


def test_an_erased_line_that_has_moved_does_not_take_a_corrected_ones_place(write):
    vault = corrected(write(typed("abncde")), "abncde", "c", "n")
    import_file(vault, write(typed("abxnde")), replace=True)
    assert numbered(vault) == "ab_zde"


def test_a_correction_that_stays_keeps_its_speaker(write):
    vault = corrected(write(typed("abtcde")), "abtcde", "c", "t")
    import_file(vault, write(f"Cy: {SAID['y']}\n" + typed("abtxcde")), replace=True)
    (found,) = hemory.iter_recordings(vault)
    assert [found.names[each.speaker] for each in found.lines if each.text == SAID["z"]] == ["Ann"]


@pytest.mark.parametrize(
    ("stored", "erased", "given", "expected"),
    table("""
        abtcd | t | atCd  | a_Cd
        abn   | n | abxn  | abx
        abcn  | n | abxnd | abx_d
    """),
)
def test_times_keep_an_erased_line_out(stored, erased, given, expected):
    def lines(letters):
        seconds = {"a": 0, "b": 10, "t": 20, "c": 30, "x": 30, "n": 40, "d": 50}
        return [Line(at := seconds[each.lower()], at + 5, "s1", SAID[each]) for each in letters]

    add(vault := MemoryVault(), "r", *lines(stored))
    erase(vault, erased)
    for _ in range(2):
        add(vault, "r", *lines(given), replace=True)
        assert numbered(vault) == expected


def test_short_lines_that_come_again_keep_the_gap_between_them(write):
    said = ["Hi.", "Hello.", "It was gout.", "Oh dear.", "Yes."]

    def file(*more):
        rows = (f"{('Ann', 'Bo')[n % 2]}: {text}\n" for n, text in enumerate([*said[:4], *more]))
        return write("".join(rows))

    import_file(vault := MemoryVault(), file("Yes."))
    erase(vault, "t")
    import_file(vault, file(SAID["x"], SAID["y"]), replace=True)
    (found,) = hemory.iter_recordings(vault)
    assert SAID["t"] not in [line.text for line in found.lines]


def words(number):
    digest = sha256(str(number).encode()).hexdigest()
    return " ".join(digest[at : at + 8] for at in range(0, 64, 8))


def long_lines(size, change=str):
    """Two people take turns, and the first often says just "Yes."."""
    said = ["Yes." if n % 6 == 0 else change(words(n)) for n in range(size)]
    return [Line(5 * n, 5 * n + 4, f"s{n % 2}", text) for n, text in enumerate(said)]


def without_one_speaker(size):
    add(vault := MemoryVault(), "r", *long_lines(size), names={"s1": "Bo"})
    forget(vault, speaker_id="spk_1")
    return vault


@pytest.mark.parametrize("change", ["{} um".format, "um {}".format], ids=["end", "start"])
def test_the_work_follows_the_length(change):
    def calls(size):
        vault, lines, count = without_one_speaker(size), long_lines(size, change), 0

        def note(*_):
            nonlocal count
            count += 1

        sys.setprofile(note)
        try:
            add(vault, "r", *lines, replace=True)
        finally:
            sys.setprofile(None)
        assert list(hemory.get_recording(vault, "r").lines) == lines[::2]
        return count

    assert calls(1500) < 6 * calls(300)


def test_a_long_recording_that_was_changed_in_places():
    vault, lines = without_one_speaker(600), long_lines(600)
    lines[200] = Line(1000, 1004, "s0", "Other words altogether.")
    del lines[400:410], lines[:4]
    add(vault, "r", *lines, replace=True)
    assert list(hemory.get_recording(vault, "r").lines) == lines[::2]


def test_a_new_transcription_with_later_times_and_everyday_words():
    """Each word of an erased line is also in some kept one, far from it."""
    pool = [word for n in range(41) for word in words(n).split()]
    said = [" ".join(pool[(8 * n + at) % len(pool)] for at in range(8)) for n in range(82)]
    first = [Line(5 * n, 5 * n + 3, f"s{n % 2}", text) for n, text in enumerate(said)]
    second = [Line(e.start + 1.5, e.end + 1.5, e.speaker, f"um {e.text}") for e in first]
    add(vault := MemoryVault(), "r", *first, names={"s1": "Bo"})
    forget(vault, speaker_id="spk_1")
    add(vault, "r", *second, replace=True)
    assert list(hemory.get_recording(vault, "r").lines) == second[::2]


@pytest.mark.parametrize("every", [1, 2], ids=["each line twice", "each line once"])
def test_a_long_file_without_times_keeps_its_gaps_among_lines_that_were_put_in(every):
    """One word is too little to resemble anything, so only the diff can find the gaps' places."""

    def untimed(said):
        return [Line(n / 1000, n / 1000, "s1", text) for n, text in enumerate(said)]

    said = [f"w{n // (3 - every)}x" for n in range(600)]
    said[10::100] = [f"secret{n}" for n in range(6)]
    add(vault := MemoryVault(), "r", *untimed(said))
    forget(vault, containing="secret")
    for at in (512, 508, 300, 113, 3):
        said.insert(at, f"new{at}")
    add(vault, "r", *untimed(said), replace=True)
    found = [line.text for line in hemory.get_recording(vault, "r").lines]
    assert found == [text for text in said if "secret" not in text]
