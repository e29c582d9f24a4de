"""What stands around a text transcript is neither speech nor a person, in any language."""

import pytest

import hemory
from hemory import get_speakers, import_file
from tests.helpers import texts

TALK = [
    (0, "Ida Berg", "Is the ferry on time?"),
    (20, "Tom Lund", "It leaves at noon from the north pier."),
    (65, "Ida Berg", "Then we pack the bikes tonight."),
    (130, "Tom Lund", "I will bring the pump."),
    (200, "Ida Berg", "Good, see you there."),
]
LAYOUTS = {
    "time first": "{time} {who}: {text}\n",
    "in brackets": "[{time}] **{who}:** {text}\n\n",
    "Otter": "{who}  {time}\n{text}\n\n",
    "podcast": "{who} ({time}):\n{text}\n\n",
    "no colon": "{who} ({time})\n{text}\n\n",
    "Fathom": "{time} - {who}\n{text}\n\n",
}
CHAPTERS = [("0:00", "Die Fähre"), ("1:05", "Packen: Räder"), ("3:20", "Abschied")]
OUTLINES = {
    "time last": "{title} ({time})\n",
    "time first": "{time} {title}\n",
    "dashes": "- {title} - {time}\n",
    "with details": "{title} [{time}]\n- Darüber wurde lange gesprochen.\n\n",
    "sentences": "- Es ging um {title}. ({time})\n",
}


def written(layout, turns=TALK):
    return "".join(
        LAYOUTS[layout].format(time=f"{at // 60}:{at % 60:02}", who=who, text=text)
        for at, who, text in turns
    )


def outline(style):
    return "".join(OUTLINES[style].format(time=time, title=title) for time, title in CHAPTERS)


@pytest.mark.parametrize("style", OUTLINES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_outline_is_left_out(read, layout, style):
    assert read(f"Folge 4\n{outline(style)}\n{written(layout)}") == TALK
    assert read(f"{written(layout)}\nKapitel\n{outline(style)}") == TALK


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("space", ["\xa0", "\u202f"])
def test_no_break_spaces_are_read_as_spaces(read, layout, space):
    assert read(written(layout).replace(" ", space)) == TALK


@pytest.mark.parametrize("above", ["Folge 4\n", *map(outline, OUTLINES)])
def test_nothing_above_nameless_times_becomes_their_speaker(read, above):
    body = "".join(f"{at // 60}:{at % 60:02}\n{text}\n\n" for at, _, text in TALK)
    assert read(f"{above}\n{body}") == [(at, None, text) for at, _, text in TALK]


@pytest.mark.parametrize("title", ["## Höhepunkte", "Höhepunkte"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_highlights_are_stored_once(read, layout, title):
    quoted = f"{title}\n\n" + written(layout, [(20, "Tom Lund", "It leaves at noon"), TALK[2]])
    assert read(f"Ort: Hafen\n\n{quoted}\nVerlauf\n\n{written(layout)}") == TALK
    assert read(f"{written(layout)}\n{quoted}") == TALK


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_second_part_whose_clock_starts_again_is_kept(read, layout):
    second = [TALK[0], (30, "Tom Lund", "No, it is late.")]
    for turns in (TALK + second, second + TALK):
        assert sorted(read(written(layout, turns))) == sorted(turns)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_label_before_the_first_turn_is_dropped(read, layout):
    assert read(f"Die Fähre fährt.\n\nInhalt: {written(layout)}") == TALK


@pytest.mark.parametrize("layout", LAYOUTS)
def test_fields_above_the_transcript_are_no_people(read, layout):
    assert read(f"Ort: Hafen\nAnwesend: Ida Berg, Tom Lund\n\n{written(layout)}") == TALK


UNTIMED = "".join(f"{who}: {text}\n" for _, who, text in TALK)
SPEAKERS = [who for _, who, _ in TALK]
TASKS = "## Aufgaben\n\nAufgabe: Räder packen\nAufgabe: Pumpe holen\n\n"


@pytest.mark.parametrize(
    ("content", "speakers"),
    [
        (f"Ort: Hafen\n\n{UNTIMED}\nQuelle: Stadtarchiv", SPEAKERS),
        (f"Cy: Hello all\n\n{UNTIMED}\nDee: bye now", ["Cy", *SPEAKERS, "Dee"]),
        (f"{TASKS}## Verlauf\n\n{UNTIMED}\n{TASKS}", SPEAKERS),
        (f"{written('time first')}\n## Aufgaben\n\n- Tom Lund: Pumpe holen.", SPEAKERS),
        (f"{outline('time first')}\n{UNTIMED}", SPEAKERS),
        (
            f"{written('time first')}\n## Later\n\n" + "Cy: Why?\nDee: So.\n" * 2,
            [*SPEAKERS, "Cy", "Dee", "Cy", "Dee"],
        ),
        (f"{written('Otter')}Transcrito por https://example.com", SPEAKERS),
        (
            f"## A\nCy Dorn: Welcome.\n## B\n{UNTIMED}## C\nIda Berg: So.\n## D\nDee Moss: Bye.",
            ["Cy Dorn", *SPEAKERS, "Ida Berg", "Dee Moss"],
        ),
        ("00:00:00\nIda: a.\nTom: b.\nIda: c.\n00:00:09 " + "終了" * 12, ["Ida", "Tom", "Ida"]),
    ],
)
def test_the_body_is_where_the_pattern_of_turns_holds(read, content, speakers):
    assert [who for _, who, _ in read(content)] == speakers


@pytest.mark.parametrize("words", ["Welcome aboard.", "welcome aboard"])
@pytest.mark.parametrize("layout", [*LAYOUTS, "{}: {}\n", "**{}:** {}\n\n", "{}:\n{}\n\n"])
def test_whoever_speaks_once_first_or_last_is_kept(read, layout, words):
    turns = [(0, "Cy", words), *TALK[1:], (300, "Dee Moss", words)]
    plain = "".join(layout.format(who, text) for _, who, text in turns)
    found = read(written(layout, turns) if layout in LAYOUTS else plain)
    assert [line[1:] for line in found] == [turn[1:] for turn in turns]


def test_a_first_speaker_who_addresses_another_is_no_label(read):
    body = "".join(f"{who}: {text}\n" for _, who, text in TALK)
    assert read(f"Cy: Ida Berg: go on.\n{body}")[0][1:] == ("Cy", "Ida Berg: go on.")


def test_a_first_turn_without_a_time_is_kept(read):
    assert read("Cy: Welcome aboard.\n" + written("time first", TALK[1:]))[0][1] == "Cy"


@pytest.mark.parametrize(
    "closing",
    [
        "Transkription nach 00:03:30 beendet",
        "### La transcripción finalizó después de 00:03:30",
        "00:03:30 후 스크립트 작성이 종료되었습니다",
        "00:03:30 후 스크립트 작성이 종료되었습니다.",
        "结束时间：00:03:30",
    ],
)
def test_a_closing_line_ends_the_transcript(read, closing):
    body = "".join(f"00:0{at // 60}:{at % 60:02}\n\n{who}: {text}\n\n" for at, who, text in TALK)
    assert read(f"{body}{closing}\n\nDer Text kann Fehler enthalten.\n") == TALK
    assert read(f"{body}Cy: we stop at 00:03:30")[-1][1:] == ("Cy", "we stop at 00:03:30")


@pytest.mark.parametrize(
    "opening", ["*{who} ({time})*:", "_{who} ({time}):_", "*{who}* ({time}):", "*{time}* {who}:"]
)
def test_an_opening_may_be_in_italics(read, opening):
    rows = (
        f"{opening.format(who=who, time=f'{at // 60}:{at % 60:02}')} {text}"
        for at, who, text in TALK
    )
    assert read("\n\n".join(rows), "a.md") == TALK


@pytest.mark.parametrize(
    "labels", [("Frage 1：", "Frage 2：", "Frage 3："), ("第一题：", "第二题：", "第三题：")]
)
def test_numbered_questions_are_no_people(read, labels):
    answers = "".join(f"{label}Ja.\n" for label in labels)
    found = read(f"Umfrage\n\nIda Berg:\n{answers}\nTom Lund:\n{answers}\nCy:\nNein.")
    assert [who for _, who, _ in found] == ["Ida Berg"] * 3 + ["Tom Lund"] * 3 + ["Cy"]
    found = read("".join(f"{label}Wann?\nIda Berg: Heute.\n" for label in labels))
    assert [who for _, who, _ in found] == [None, "Ida Berg"] * 3


@pytest.mark.parametrize("order", ["123", "123123", "1213"])
def test_numbered_speakers_stay_speakers(read, order):
    found = read("".join(f"Talare {n}: Hej.\n" for n in order))
    assert [who for _, who, _ in found] == [f"Talare {n}" for n in order]


@pytest.mark.parametrize("opening", ["[6/25/26, 09:0{}:00] {}:", "09:0{}:00 From {} to Everyone:"])
def test_a_paragraph_in_brackets_in_a_chat_was_typed(read, opening):
    first, second = opening.format(0, "Ida Berg"), opening.format(1, "Tom Lund")
    found = read(f"{first} I booked.\n\n(Only one way)\n{second} Fine.\n")
    assert found[1][1:] == ("Ida Berg", "(Only one way)")


@pytest.mark.parametrize(
    ("row", "unread"),
    [
        ("«{who}» {text}", "names"),
        ("{who} => {text}", "names"),
        ("{first}\n{text}", "names"),
        ("{first}. {text}", "names"),
        ("{minute}m{second:02}s {text}", "times"),
        ("{text} <{minute}.{second:02}>", "times"),
        ("<{minute}:{second:02}> {who} ~ {text}", "names and times"),
        ("{text}", None),
        ("[Music]\n{text}", None),
        ("We leave at {minute}:{second:02} or so. {text}", None),
        ("Well, {text}", None),
        ("{text}\n{{laughs}} {text}\n{text}", None),
    ],
)
def test_names_or_times_that_were_not_read_get_a_warning(vault, write, row, unread):
    rows = (
        row.format(who=who, first=who[:3], text=text, minute=at // 60, second=at % 60)
        for at, who, text in TALK
    )
    warnings = import_file(vault, write("\n".join(rows), "2026-06-05.txt")).warnings
    assert [f"seems to have {unread} in" in each for each in warnings] == [True] * bool(unread)


def test_a_highlight_does_not_bring_back_what_was_forgotten(vault, write):
    content = written("time first", TALK[2:4]) + "\n" + written("time first")
    path = write(content, "in/2026-06-05.txt")
    import_file(vault, path)
    hemory.forget(vault, containing="pack the bikes")
    import_file(vault, path)
    write(content + "4:00 Tom Lund: Bye.\n", "in/2026-06-05.txt")
    hemory.sync(vault, [path.parent])
    assert texts(vault) == [text for _, _, text in TALK if "bikes" not in text] + ["Bye."]
    assert sorted(each.name for each in get_speakers(vault)) == ["Ida Berg", "Tom Lund"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_notes_are_found_in_a_file_as_windows_saves_it(read, layout, encoding):
    content = f"{outline('time last')}\nInhalt: {written(layout)}"
    assert read(content.replace("\n", "\r\n").encode(encoding)) == TALK


@pytest.mark.parametrize(
    "tasks",
    [
        "Nächste Schritte\nIda Berg: Räder packen\nTom Lund: Pumpe holen\n",
        "Próximos pasos:\n\n- Ida Berg: Llamar al puerto.\n- Tom Lund: Traer la bomba.\n",
        "待办事项\n王明：联系港口\n李华：准备预算\n\n其他\n- 带上地图。\n",
    ],
)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_list_under_a_plain_title_is_left_out(read, layout, tasks):
    assert read(f"{written(layout)}\n{tasks}") == TALK


@pytest.mark.parametrize(
    "ending", ["Later\nIda Berg: Are we there?\nTom Lund: Yes.", "Ida Berg: bye\nTom Lund: Yes"]
)
def test_speech_without_times_after_the_last_time_is_kept(read, ending):
    assert read(f"{written('time first')}\n{ending}")[-1][1] == "Tom Lund"
    assert read(f"{written('time first')}\n{ending}")[-1][2].startswith("Yes")


@pytest.mark.parametrize(
    "fields",
    [
        "Lieu : Paris\nDurée : 45 min\n",
        "Plats: Hamnen\nNärvarande: Ida Berg, Tom Lund\n",
        "Musik: Jan Roth\nSchnitt: Eva Stein\nWebseite: https://example.com\n",
    ],
)
@pytest.mark.parametrize("end", ["\n", "\n\n"])
def test_a_block_of_fields_makes_no_people(read, fields, end):
    body = UNTIMED.replace("\n", end)
    for content in (f"{fields}\n{body}", f"{body}\n{fields}"):
        assert [line[1:] for line in read(content)] == [turn[1:] for turn in TALK]


def imported(vault, write, content):
    """Return the people, the lines' texts, the summary and the warnings."""
    report = import_file(vault, write(content, "2026-06-05.txt"))
    summaries = hemory.get_summaries(vault, recording_id=report.recordings[0].recording_id)
    people = {each.name for each in get_speakers(vault)}
    return people, texts(vault), " ".join(each.text for each in summaries), report.warnings


WORDS = [text for _, _, text in TALK]
# Fields and greetings have the same shape, so the same happens to both.
STRANGERS = [
    ["Titel: Brot", "Ort: Hafen", "Sprache: Deutsch", "Thema: Gründung"],
    ["Place: Paris"],
    ["作者：小王", "类型：访谈"],
    ["Cy: Hi", "Dee: Hello", "Ed: Morning"],
    ["Cy: Hi everyone", "Dee: Good Morning", "Ed: Hey"],
]


@pytest.mark.parametrize("rows", STRANGERS)
@pytest.mark.parametrize("shape", ["{rows}\n\n{body}", "{body}\n{rows}"])
def test_strangers_who_are_set_apart_are_kept_as_notes(vault, write, rows, shape):
    content = shape.format(rows="\n".join(rows), body=UNTIMED)
    people, lines, summary, (warning,) = imported(vault, write, content)
    assert (people, lines, summary) == (set(SPEAKERS), WORDS, " ".join(rows))
    assert "went into the summary" in warning
    assert rows[0] in warning


@pytest.mark.parametrize("rows", STRANGERS)
@pytest.mark.parametrize("end", ["\n", "\n\n"])
def test_strangers_who_are_spaced_like_turns_are_kept_as_nobodys_speech(vault, write, rows, end):
    content = "".join(f"{row}\n" for row in rows) + UNTIMED
    people, lines, _, warnings = imported(vault, write, content.replace("\n", end))
    assert (people, lines) == (set(SPEAKERS), rows + WORDS)
    assert ["given to nobody" in each for each in warnings] == [True] * len(rows)


@pytest.mark.parametrize(
    "content",
    [
        f"Cy: Hi.\nDee: Hello!\n\n{UNTIMED}",
        "Cy: Hi\nDee: Hello\n" + UNTIMED.replace(".", "").replace("?", ""),
        f"Datum: 4. Juni 2026\nOrt: Hafen\n\nCy: Hi.\nDee: Hello!\n{UNTIMED}",
    ],
)
def test_greetings_that_are_written_like_the_turns_keep_their_speakers(read, content):
    assert [who for _, who, _ in read(content)] == ["Cy", "Dee", *SPEAKERS]


@pytest.mark.parametrize(
    "tasks",
    [
        ["Nächste Schritte", "Ida Berg: Räder packen", "Tom Lund: Pumpe holen"],
        ["Próximos pasos:", "- Ida Berg: Llamar al puerto.", "- Tom Lund: Traer la bomba."],
        ["待办事项", "王明：联系港口", "李华：准备预算"],
    ],
)
@pytest.mark.parametrize("end", ["\n", "\n\n"])
def test_tasks_after_turns_without_times_are_kept_as_notes(vault, write, tasks, end):
    content = UNTIMED.replace("\n", end) + "\n" + "\n".join(tasks)
    people, lines, summary, (warning,) = imported(vault, write, content)
    assert (people, lines, summary) == (set(SPEAKERS), WORDS, " ".join(tasks))
    assert tasks[0] in warning


def test_a_title_among_turns_that_are_no_sentences_begins_no_list(read):
    body = UNTIMED.replace(".", "").replace("?", "")
    assert read(f"{body}\nSpäter\nIda Berg: tschüss\nTom Lund: bis dann")[-1][2] == "bis dann"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_file_whose_layout_is_chosen_from_a_sample_is_read_whole(read, layout):
    turns = [(5 * n, TALK[n % 5][1], f"Item {n} is packed.") for n in range(2_500)]
    turns[1_234] = (6_170, "Cy Dorn", "I speak only once.")
    assert read(f"Ort: Hafen\n\n{written(layout, turns)}") == turns


def test_a_last_link_with_a_label_is_no_speech(read):
    found = read(f"{UNTIMED}\nChat with meeting transcript: https://example.com/d/1")
    assert [who for _, who, _ in found] == SPEAKERS


def test_three_fields_with_a_number_are_no_greetings(read):
    found = read(f"Ort: Halle 3\nTyp: Treffen\nStatus: Offen\n\n{UNTIMED}")
    assert [who for _, who, _ in found] == SPEAKERS


def test_a_list_of_tasks_does_not_bring_back_what_was_forgotten(vault, write):
    tasks = "\nAufgaben\nIda Berg: pack the bikes\nTom Lund: Pumpe holen\n"
    path = write(written("time first") + tasks, "in/2026-06-05.txt")
    import_file(vault, path)
    hemory.forget(vault, containing="pack the bikes")
    import_file(vault, path)
    write(written("time first") + "4:00 Tom Lund: Bye.\n" + tasks, "in/2026-06-05.txt")
    hemory.sync(vault, [path.parent])
    assert texts(vault) == [text for _, _, text in TALK if "bikes" not in text] + ["Bye."]
