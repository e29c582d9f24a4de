"""Tables of short histories: a file is imported, parts are erased, and a changed file comes in."""

import json

import pytest

import hemory
from hemory import ConflictError, Line, MemoryVault, edit_line, import_data
from hemory.backend import RECORD_KINDS
from hemory.integrations import openai
from tests.helpers import START, add, recording
from tests.rules.test_replacing import WHO, numbered, typed, words
from tests.rules.test_storing_again import SAID, delete_all, erase, lines, table

RECORDS = {kind.__name__: kind for kind in RECORD_KINDS}


def timed(letters):
    """Give each letter or digit with its start: 10 s apart. `_` adds 10 s, `+` 2 s, `<` -7 s."""
    start = 10
    for each in letters:
        if each.isalnum():
            yield each, start
        start += {"+": 2, "<": -7, "^": 0}.get(each, 10)


def captions(letters):
    cues = ["WEBVTT\n"]
    for each, start in timed(letters):
        times = (f"00:{at // 60:02}:{at % 60:02}.000" for at in (start, start + 5))
        cues.append(f"{' --> '.join(times)}\n<v {WHO[each.lower()]}>{SAID[each]}\n")
    return "\n".join(cues)


def native(letters):
    lines = (Line(start, start + 5, "s1", SAID[each]) for each, start in timed(letters))
    return json.dumps(recording("r", *lines).to_dict()) + "\n"


def messages(letters):
    """The user and the assistant take turns. `^` skips a turn, and `.` is an empty one.

    A digit is a system prompt. They are all worded alike, except `9`.
    """
    found, turn = [], 0
    for each in letters:
        if each.isdigit():
            prompt = "Reply in French." if each == "9" else f"Be brief. It is {each} o'clock."
            found.append({"role": "system", "content": prompt})
        elif each.isalpha() or each == ".":
            found.append({"role": ("user", "assistant")[turn % 2], "content": SAID.get(each, "")})
        turn += each.isalpha() or each in "^."
    return found


def chat(letters):
    return json.dumps(messages(letters))


def dated_chat(letters):
    pairs = zip(messages(letters), timed(letters), strict=True)
    return json.dumps([each | {"timestamp": 1_780_650_000 + at} for each, (_, at) in pairs])


FILES = {"txt": typed, "vtt": captions, "native": native, "chat": chat, "dated": dated_chat}


def note_correction(vault, erased, edited):
    """Leave what vault format 2 kept of erasures and edits: their counts, and no gaps."""
    with vault.write() as writer:
        kinds = RECORDS["RecordingRecord"], RECORDS["ConversationRecord"]
        (stored,) = (each for kind in kinds for each in writer.all(kind))
        writer.put([RECORDS["CorrectionRecord"](stored.number, erased, edited, "", 0, None)])


def after(kind, steps):
    """Take the steps. Give what the vault then holds, and what the last import reported.

    `abc` imports a file, `abc!` with `replace`, `abc&` with `as_new`, `/abc` under another name,
    and `abc@5` with 5 June as its start. `save=abc` and `record=abc` store a chat under one id.
    `-t` forgets a line, and `delete` deletes all. `~2` corrects line 2 to `z`, and `~2B` to `B`.
    `%10` says that format 2 erased 1 item and edited 0.

    In the result, `_` is a gap, `(2)` counts what was held back, and `?` is a warning that the
    file's lines differ from the stored ones.
    """
    vault, reported = MemoryVault(), ""
    for step in steps.split():
        if step == "delete":
            delete_all(vault)
        elif step.startswith("-"):
            erase(vault, step[1:])
        elif step.startswith("~"):
            (stored,) = hemory.iter_recordings(vault)
            edit_line(vault, stored.id, int(step[1]), text=SAID[step[2:] or "z"])
        elif step.startswith("%"):
            note_correction(vault, int(step[1]), int(step[2]))
        elif step.startswith("save="):
            vault.conversations.save("c", messages(step.removeprefix("save=")))
        elif step.startswith("record="):
            openai.record(vault, "c", messages(step.removeprefix("record=")))
        else:
            letters, _, day = step.strip("/!&").partition("@")
            options = {"replace": "!" in step, "as_new": "&" in step}
            if day:
                options["started_at"] = f"2026-06-0{day}T09:00Z"
            name = "two" if step.startswith("/") else "one"
            try:
                report = import_data(vault, FILES[kind](letters), name=name, **options)
            except ConflictError:
                return "conflict"
            differs = any("other lines" in each for each in report.warnings)
            reported = f"({report.held_back})" + ("?" if differs else "")
    return f"{numbered(vault)} {reported}".strip()


@pytest.mark.parametrize(
    ("kind", "steps", "expected"),
    table("""
        chat  | at -t xt!         | x_ (1)
        chat  | at -t xt! xt!     | x_ (1)
        chat  | at -t xt! xtd     | x_d (1)
        chat  | 1at -t xt!        | x_ (1)
        chat  | at -t 1xt!        | 1x_ (1)
        chat  | 1at -t 2xt!       | 1x_ (1)
        chat  | abt -t axtd!      | ax_d (1)
        chat  | abt -t tde!       | _d_ (2)
        chat  | abt -t t! td!     | _d_ (1)
        chat  | abkt -kt kt!      | ____ (2)
        chat  | nabkt -nkt ^ktde! | __de___ (2)
        chat  | as -s xS!         | x_ (1)
        chat  | as -s xy! as!     | a_ (1)
        chat  | abs -s x! xys     | xy_ (1)
        chat  | abtc -t sxyk!     | sx_k (1)
        chat  | abn -n Bn!        | Bn_ (0)
        chat  | abdf -df de!      | ____ (2)
        chat  | tabn -tn ^xy!     | _y__ (1)
        chat  | abcnk -b 1!       | 1_ (0)
        chat  | at -t x!          | x_ (0)
        dated | at -t xt!         | x_ (1)
        dated | abt -t __td!      | _d (1)
        dated | at -t _^xy!       | _y (1)
        dated | at<<++^k -tk xy!  | x__ (1)
        vtt   | abt -t xyt!       | xy (1)
        vtt   | abt -t __td!      | _d (1)
        vtt   | abt -t +xyf!      | xyf (0)
        vtt   | as -s xy! as!     | a (1)
        vtt   | ktf -f x!         | x (0)
    """),
)
def test_replacing_keeps_the_gaps_though_no_kept_turn_comes_again(kind, steps, expected):
    assert after(kind, steps) == expected


@pytest.mark.parametrize(
    ("kind", "steps", "expected"),
    table("""
        vtt   | tk -t kk                     | _k (1)
        vtt   | tkn -tn kkx                  | _k (2)
        vtt   | tkn -t kk                    | _kn (1)?
        vtt   | tas -ts sa                   | conflict
        txt   | abct ~3 -t abxy! abxyd       | abz_d (2)
        vtt   | tas -ts sa!                  | _a (1)
        vtt   | atcb -t axt_b!               | a_b (2)
        vtt   | atc -t AgCx!                 | A_Cx (1)
        vtt   | atd -t AgTD!                 | A_D (2)
        vtt   | age -e YAGA!                 | YA_A (1)
        vtt   | abcntekgf -a KGfA!           | _GfA (1)
        vtt   | ac ~2 az! az                 | az (0)
        vtt   | abc ~2 abcd abcd             | azcd (1)
        vtt   | ha ~2A -h A                  | conflict
        vtt   | atng -an nG                  | _t_g nG (0)
        vtt   | abd -d ADD                   | ADD ab (0)
        vtt   | b -b <x                      | x (0)
        vtt   | hd -d /_hd                   | conflict
        txt   | at -t ax                     | a (1)
        txt   | atb -t ib!                   | i_b (0)
        txt   | asb -s jsb!                  | j_b (1)
        txt   | ags -as as!                  | _a (1)
        txt   | bfkha -h BFHA!               | BFk_a (2)
        txt   | bec -c BEhCkB!               | BEh__B (2)
        txt   | ancfh -fh ANCFAH!            | ANC__AH (1)
        chat  | snc -s ^SnXc!                | _SnXc (0)
        chat  | 1afk -a 2ky!                 | 1_ky (0)
        dated | abdfngtsk -at kab+dfngth+sk! | _abdfn_gthsk (1)
        dated | agt -a aGt                   | conflict
        dated | at -t a^x                    | a_x (0)
        dated | t -t ^x!                     | x (0)
        chat  | save=knt -t save=^knt        | knt
        chat  | save=abt -t save=a1^x        | a1x_
        chat  | save=1at -t save=1xy         | 1xy
        chat  | save=t -t save=^x            | x
        chat  | save=abs -s save=abc         | ab_c
        chat  | record=absc -s record=sb^cd  | ab_cd
    """),
)
def test_a_changed_file_beside_a_gap(kind, steps, expected):
    assert after(kind, steps) == expected


@pytest.mark.parametrize(
    ("kind", "steps", "expected"),
    table("""
        vtt    | abcdef bacdef                 | conflict
        vtt    | p ab                          | ab p (0)
        vtt    | abpq abc                      | conflict
        vtt    | abc ab                        | abc (0)?
        vtt    | sab -s /sxy                   | conflict
        vtt    | abcdes -s /xs                 | abcde xs (0)
        vtt    | tbcdefak -t /xbcyzXYF         | conflict
        vtt    | tbcdefakn -t /xbcyzXYZF       | _bcdefakn xbcyzXYZF (0)
        vtt    | akntK /akNtK                  | akNtK akntK (0)
        vtt    | bk -k A                       | A b (0)
        txt    | bhs -b BYh                    | conflict
        txt    | bec -e /gbc                   | b_c gbc (0)
        chat   | bg -b bi                      | _g bi (0)
        chat   | k1 /k1n                       | k1 k1n (0)
        chat   | 1t -t ^x                      | 1_ x (0)
        chat   | t -t ^x                       | x (0)
        native | abc xyz                       | conflict
        native | abc abc& abcd                 | abc abcd (0)
        native | abcdef abCdef& abCdefx abCdef | conflict
        native | s -s _                        | (0)
        vtt    | kt@5 -t /kt@5                 | conflict
        vtt    | kt@5 -t /kt@6                 | k kt (0)
        vtt    | at@5 -t /at@5                 | a (1)
        vtt    | ab xy abc k!                  | k xy (0)
        vtt    | ab xy abc xyz                 | abc xyz (0)
        vtt    | ab /ab& /abc                  | ab abc (0)
        vtt    | s /sa& -a delete s /s         | s (0)
        vtt    | abcdef /abCdef& /abcdefx      | abCdef abcdefx (0)
        vtt    | abcdef /xy /abCdef            | conflict
        vtt    | sa /xy /sAb!                  | sAb sa (0)
    """),
)
def test_whether_a_file_is_a_version_of_a_stored_transcript(kind, steps, expected):
    assert after(kind, steps) == expected


@pytest.mark.parametrize(
    ("kind", "steps", "expected"),
    table("""
        vtt   | a_c %10 abcd           | acd (1)
        vtt   | c_ %11 cCa             | ca (1)
        vtt   | a_z %11 atcd           | azd (2)
        vtt   | a_t %11 ik             | conflict
        vtt   | b_t %11 -b bGt         | _t (2)
        vtt   | _e %10 -e E            | conflict
        vtt   | s_ %10 -s d            | d (0)
        vtt   | ___b %31 ++neEkb!      | b (4)
        vtt   | __n_ %31 akN!          | kN (1)
        vtt   | a_c %10 -c at_Cd!      | a_Cd (1)
        vtt   | a_cd %10 -c atc+dx!    | a_dx (2)
        txt   | b %10 bd               | b (1)
        txt   | g %10 ah               | ah (0)
        txt   | f %10 B                | conflict
        txt   | f %10 F!               | F (0)
        txt   | s %11 -s /sA           | _A (1)
        txt   | c %11 -c A!            | (1)
        chat  | ^c %10 c!              | (1)
        chat  | ^k %10 ajk             | ajk k (0)
        chat  | 1^bn %10 Dbn!          | bn (1)
        chat  | bate^ %10 -t batef     | ba_e (2)
        dated | 1_^ %10 2jE!           | 1jE (0)
        dated | _^gts %10 -g 1s!       | 1s_ (0)
        chat  | save=a^c %10 save=atcd | acd
    """),
)
def test_what_format_2_erased_or_edited(kind, steps, expected):
    assert after(kind, steps) == expected


@pytest.mark.parametrize(
    ("kind", "steps", "expected"),
    table("""
        chat | save=1dbtc -t save=1bdc            | 1bd_c
        chat | save=1sec -s save=2Sec             | 1_ec
        chat | save=1ske -k save=2SkE             | 1S_E
        chat | save=acskbn -s delete save=acsbnxf | ac_bnxf
        chat | 1t -t 1xy!                         | 1_y (1)
        txt  | bse ~1 -s befx!                    | z_efx (1)
        txt  | abc ~2 abcd!                       | abcd (0)
        vtt  | bs nbs                             | conflict
        vtt  | bkcd ~3 -k B+kc_d!                 | B_zd (2)
        vtt  | dcke -dc d+cKe!                    | __e (3)
        vtt  | den ~1 /_dexN                      | dexN zen (0)
        vtt  | ekdn ~2 -d ykn!                    | z_n (2)
        vtt  | enat ~2 -t ea+tn!                  | ea_n (1)
        vtt  | es -e eSx!                         | _Sx (1)
        vtt  | k ~1 fK                            | conflict
        vtt  | knsc -k knxc!                      | _nxc (1)
        vtt  | t T                                | T t (0)
        vtt  | ake -a naxe!                       | _e (3)
        vtt  | tnse ~1 -n tknfe!                  | z_e (4)
        vtt  | ecsbn ~3 -en keCsbn!               | _Csb (3)
        vtt  | abtc -t abt_cx!                    | ab_cx (1)
        vtt  | atb -t a_B!                        | a_B (0)
    """),
)
def test_a_file_that_was_edited_in_several_ways(kind, steps, expected):
    assert after(kind, steps) == expected


# Cases that need other words or times than the letters have.


def untimed(said):
    return [Line(n / 1000, n / 1000, "s1", text) for n, text in enumerate(said)]


def said_in(vault):
    return [line.text for line in hemory.get_recording(vault, "r").lines]


@pytest.mark.parametrize(
    ("text", "start", "end", "following", "is_held"),
    [
        ("j", 1, 9, 12, False),  # it was over before the gap, and the next line is the erased one
        ("j", 1, 9, 13, True),  # the next line is too late for that
        ("j", 1, 10, 12, True),
        ("j", 1, 11, 12, True),
        ("j", 1, 1, 12, True),  # its end is not known
        ("g", 1, 11, 12, False),  # it has no word that could be an erased one
    ],
)
def test_a_line_that_was_being_spoken_at_the_time_of_a_gap(text, start, end, following, is_held):
    add(vault := MemoryVault(), "r", *lines("atb"))
    erase(vault, "t")
    given = [Line(start, end, "s1", SAID[text]), Line(following, 14, "s1", SAID["x"])]
    add(vault, "r", *given, *lines("__b"), replace=True)
    assert (SAID[text] not in said_in(vault)) == is_held


def test_an_erased_message_stays_away_when_only_the_others_are_saved_with_times():
    vault = MemoryVault()
    vault.conversations.save("c", messages("atb"), times=[START] * 3)
    erase(vault, "t")
    vault.conversations.save("c", messages("atb"), times=[START, None, START])
    assert numbered(vault) == "a_b"


def test_a_passage_that_was_erased_twice_is_found_twice():
    add(vault := MemoryVault(), "r", *lines("sasb"))
    hemory.forget(vault, containing=SAID["s"])
    add(vault, "r", *lines("xsayzsb"), replace=True)
    assert numbered(vault) == "x_ayz_b"


def test_each_of_two_erased_lines_of_64_code_points_is_known_alone():
    first, second = words(1)[:64], words(2)[:64]
    add(vault := MemoryVault(), "r", SAID["a"], f"{first[:-1]}!", f"{second[:-1]}!", SAID["b"])
    hemory.forget(vault, containing="!")
    add(vault, "r", f"{second[:-1]}!", SAID["a"], SAID["b"], replace=True)
    assert said_in(vault) == [SAID["a"], SAID["b"]]


def test_a_first_line_that_was_erased_when_half_written_is_known_when_whole():
    add(vault := MemoryVault(), "r", SAID["s"][:70])
    hemory.forget(vault, containing="biopsy")
    add(vault, "r", SAID["s"], SAID["a"])
    assert numbered(vault) == "_a"


def test_a_last_line_may_gain_a_comma_along_with_its_end():
    add(vault := MemoryVault(), "r", SAID["a"], "Yes we c")
    assert add(vault, "r", SAID["a"], "Yes, we can.").status == "appended"


@pytest.mark.parametrize("order", ["ab", "ba", "bca"])
def test_lines_that_a_better_reader_leaves_out_are_no_edit_in_any_order(order):
    add(vault := MemoryVault(), "r", *((None, SAID[each]) for each in "abcd"))
    cues = [f"00:0{n}.000 --> 00:0{n + 1}.000\n{SAID[each]}" for n, each in enumerate(order)]
    text = "\n\n".join(["WEBVTT", f"NOTE {SAID['c']} {SAID['d']}", *cues])
    assert import_data(vault, text, name="one", id="r").recordings[0].status == "unchanged"


@pytest.mark.parametrize("size", [8, 300])
def test_a_line_beside_a_gap_is_an_anchor_though_it_is_said_elsewhere(size):
    said = [f"w{n}x" for n in range(size)]
    said[2:5] = "secret", "Again.", "Again."
    add(vault := MemoryVault(), "r", *untimed(said))
    hemory.forget(vault, containing="secret")
    said.insert(5, "new")
    said.append("Again.")
    add(vault, "r", *untimed(said), replace=True)
    assert said_in(vault) == [text for text in said if text != "secret"]


def test_a_line_that_is_put_before_an_erased_one_in_a_long_file_is_held_back_too():
    said = [f"w{n}x" for n in range(300)]
    add(vault := MemoryVault(), "r", *untimed([*said[:9], "secret", *said[9:]]))
    hemory.forget(vault, containing="secret")
    add(vault, "r", *untimed([*said[:9], "new", "secret", *said[9:]]), replace=True)
    assert said_in(vault) == said


def test_an_erased_passage_that_has_moved_does_not_stand_for_other_gaps():
    add(vault := MemoryVault(), "r", *lines("tkbgi"))
    erase(vault, "tk")
    hemory.forget(vault, containing="oak")
    add(vault, "r", *lines("gib"), replace=True)
    assert numbered(vault) == "____b"


def test_a_file_that_begins_with_a_part_of_an_erased_passage_does_not_bring_it_back():
    import_data(vault := MemoryVault(), chat("bgi"), name="one")
    hemory.forget(vault, containing="oak")
    import_data(vault, chat("^g"), name="one", replace=True)
    assert numbered(vault) == "___"


def test_a_long_recording_may_be_replaced_by_one_with_no_line_in_common():
    add(vault := MemoryVault(), "r", *(f"old{n}" for n in range(210)))
    add(vault, "r", *(said := [f"new{n}" for n in range(210)]), replace=True)
    assert said_in(vault) == said
