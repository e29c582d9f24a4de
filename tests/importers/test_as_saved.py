"""Files as people really save them: no word is lost, and no time or person is invented."""

from datetime import UTC, timedelta

import pytest

from hemory import InvalidInputError, get_speakers, import_file, iter_recordings
from tests.importers.test_formats import srt, vtt

TALK = "Ida Berg: Is the ferry on time?\nTom Vale: It left at noon.\nIda Berg: Then we wait.\n"
PROSE = [
    "The harbour master closed both locks before the storm arrived.",
    "Nobody had told the pilots about that decision until Thursday.",
    "Three barges therefore waited outside for almost two whole days.",
]


@pytest.fixture
def times(new_vault, write):
    """Imports content for a user in Berlin, and gives when each line was said, in UTC."""

    def times(content, name="talk.txt", timezone="Europe/Berlin", **options):
        import_file(vault := new_vault(), write(content, name), timezone=timezone, **options)
        (recording,) = iter_recordings(vault)
        start = recording.started_at.astimezone(UTC)
        return [f"{start + timedelta(seconds=line.start):%y-%m-%d %R}" for line in recording.lines]

    return times


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("23.04.2025", "25-04-22 22:00"),
        ("03.04.2025 14.30", "25-04-03 12:30"),
        ("04-23-2025 2.30 pm", "25-04-23 12:30"),
        ("23-Apr-2025 at 9am", "25-04-23 07:00"),
        ("23. April 2025 um 14.30", "25-04-23 12:30"),
        ("23 de abril de 2025", "25-04-22 22:00"),
        ("APRIL 23rd, 2025 9.00 AM PDT", "25-04-23 16:00"),
        ("2025年4月23日 下午2.30", "25-04-23 12:30"),
        ("2025. 4. 23. 오후 2.30 KST", "25-04-23 05:30"),
        ("2025-04-23 09.00 -0700", "25-04-23 16:00"),
        ("2025-04-23 09.00 (GMT+0530)", "25-04-23 03:30"),
        ("2025-01-23 09.00 ET", "25-01-23 14:00"),
    ],
)
def test_a_date_in_any_usual_spelling_counts_in_the_name_or_above(times, written, expected):
    assert times(TALK, f"Ferry {written}.txt")[0] == expected
    assert times(f"Ferry\nDate: {written}\n\n{TALK}")[0] == expected


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("Date: Wed, 23 Apr 2025\nTime: 11:00-12:30 PM UTC", "25-04-23 11:00"),
        ("Date: 2025-04-23 09:00-10:30", "25-04-23 07:00"),
        ("Recorded on 2025-04-23T09:00:00-10:30", "25-04-23 19:30"),
        ("When: 4/23/25, 9:00 Asia/Tokyo", "25-04-23 00:00"),
        ("Ferry call, April 23, 2025", "25-04-22 22:00"),
    ],
)
def test_a_header_may_have_a_range_or_a_field_for_the_time(times, header, expected):
    assert times(f"{header}\n\n{TALK}")[0] == expected


def test_what_can_mean_two_things_names_both_and_what_settles_it(times):
    for content, name in [(TALK, "Ferry 03-04-2025.txt"), (f"Date: 03/04/2025\n\n{TALK}", "a.txt")]:
        with pytest.raises(InvalidInputError, match=r"2025-04-03.* or 2025-03-04.*started_at="):
            times(content, name)
        assert times(content, name, started_at="2025-03-04T10:00")[0] == "25-03-04 09:00"
    assert times(f"Date: 03/04/2025 10:00\n\n{TALK}", "2025-03-04.txt")[0] == "25-03-04 09:00"
    content = f"Date: 2025-04-23 09:00 CST\n\n{TALK}"
    with pytest.raises(InvalidInputError, match=r"UTC-06:00 or UTC\+08:00.*timezone="):
        times(content)
    assert times(content, timezone="Asia/Shanghai")[0] == "25-04-23 01:00"


@pytest.mark.parametrize(
    "content",
    [
        "[2025-03-29 10:00] Ida: Ready?\n[2025-03-30 10:00] Tom: Yes.",
        "3/29/25, 10:00\u202fAM - Ida: Ready?\n3/30/25, 10:00\u202fAM - Tom: Yes.",
        "[29.03.25, 10:00:00] Ida: Ready?\n\u200e[29.03.25, 10:01:00] Ida: \u200eimage omitted\n"
        "[30.03.25, 10:00:00] Tom: Yes.",
        "2025-03-29 10:00 <Ida> Ready?\n2025-03-30 10:00 <Tom> Yes.",
        "Ida — 29/03/2025 10:00\nReady?\nTom — 30/03/2025 10:00\nYes.",
        "[3/29/2025 10:00 AM] Ida\nReady?\n\n[3/30/2025 10:00 AM] Tom\nYes.",
        "Date,Time,Author,Message\n29.03.2025,10:00,Ida,Ready?\n30.03.2025,10:00,Tom,Yes.",
        "Date,Time,Author,Message\n45745,10:00,Ida,Ready?\n45746,10:00,Tom,Yes.",
        "Date,From,Body\nSat 29 Mar 2025 10:00,Ida,Ready?\nSun 30 Mar 2025 10:00,Tom,Yes.",
        "time,speaker,text\n1743238800000,Ida,Ready?\n1743321600000,Tom,Yes.",
        [
            {"start": 1743238800, "speaker": "Ida", "text": "Ready?"},
            {"start": "2025-03-30T08:00:00Z", "speaker": "Tom", "text": "Yes."},
        ],
    ],
)
def test_dated_turns_land_when_they_say_though_the_clocks_change(read, times, content):
    assert [line[1:] for line in read(content)] == [("Ida", "Ready?"), ("Tom", "Yes.")]
    assert times(content) == ["25-03-29 09:00", "25-03-30 08:00"]


def test_a_chats_dates_settle_their_order_or_the_caller_does(times):
    chat = "{} 10:00 - Ida: Ready?\n{} 11:00 - Tom: Yes."
    assert times(chat.format("12/01/25", "01/02/25"))[1] == "25-02-01 10:00"
    with pytest.raises(InvalidInputError, match="started_at="):
        times(chat.format("01/02/25", "01/02/25"))
    assert (
        times(chat.format("01/02/25", "01/02/25"), started_at="2025-01-02")[1] == "25-01-02 10:00"
    )


def test_a_message_of_several_lines_stays_its_senders(read):
    chat = (
        "25.03.25, 10:00 - Ida: Buy:\n\n# milk\nNote: cold\n25.03.25, 10:05 - Tom: See you at 10:30"
    )
    assert [line[1:] for line in read(chat)] == [
        ("Ida", "Buy:"),
        ("Ida", "milk Note: cold"),
        ("Tom", "See you at 10:30"),
    ]


@pytest.mark.parametrize(
    "speaker",
    ["Patient", "Student B", "Others", "Remote 1", "@", "Speaker SPEAKER_00", "참석자 2", "JS"],
)
def test_a_role_or_a_placeholder_is_no_person(vault, write, speaker):
    import_file(vault, write(vtt(f"<v {speaker}>It hurts.", "<v **Ida Berg:**>Where?")))
    assert [each.name for each in get_speakers(vault)] == ["Ida Berg"]
    assert next(iter(iter_recordings(vault))).lines[0].speaker


@pytest.mark.parametrize(
    ("content", "starts", "speakers"),
    [
        ("__Ida__: one\n\n`Tom`: two\n\n*Ida:* three", None, "Ida Tom Ida"),
        ("Ida – one\nTom – two\nIda - three\nTom – four", None, "Ida Tom Ida Tom"),
        ("1: one\n2: two\n1: three\n2: four", None, "speaker_1 speaker_2 speaker_1 speaker_2"),
        (
            "**Ida:** [0:09] one\n\n**Tom:** two\n\n**Ida:** three\n\n**Tom:** four",
            [9],
            "Ida Tom Ida Tom",
        ),
        ("[0.50s -> 2.00s] one\n[62.00s -> 64.00s] two", [0.5, 62], None),
        ("0:00one\n0:011 secondtwo\n1:021 minute, 2 secondsthree", [0, 1, 62], None),
        ("0:01\n1 Sekunde\none\n0:07\n7 Sekunden\ntwo", [1, 7], None),
        ("I\nIda\n0 minutes 2 seconds0:02\nIda 0 minutes 2 seconds\none\n\ue7c8", [2], "Ida"),
        ("@0:01 - Ida\none\nINSIGHT: a number - WATCH\n@0:05 - Tom\ntwo", [1, 5], "Ida Tom"),
        ("Audio file\ncall.m4a\nTranscript\none\ntwo", None, None),
        (
            "[Events]\nDialogue: 0,0:00:05.00,0:00:06.00,S,Tom,0,0,0,,{\\i1}two\n"
            "Dialogue: 0,0:00:01.00,0:00:02.00,S,Ida,0,0,0,,one\\N{\\p1}m 0 0 l 1 1",
            [1, 5],
            "Ida Tom",
        ),
    ],
)
def test_rarer_layouts(read, content, starts, speakers):
    found = read(content, "talk.md")
    count = len(speakers.split()) if speakers else len(starts or "ab")
    assert [text for *_, text in found] == ["one", "two", "three", "four"][:count]
    assert [who for _, who, _ in found] == (speakers.split() if speakers else [None] * count)
    assert [start for start, *_ in found][: len(starts or [])] == (starts or [])


def test_a_dash_brings_in_someone_else_unless_it_opens_a_list(read):
    found = read("Ida: Ready?\n- Not yet.\nTom: Pack these:\n- The map.\n- The rope.\nIda: Good.")
    assert [who for _, who, _ in found] == ["Ida", None, "Tom", "Ida"]


def test_a_table_of_contents_is_no_speech(read):
    contents = "0:00 Locks\n2:00 Pilots\n4:00 Barges\n\n"
    talk = "".join(f"## [{2 * n}:00] Part {n}\n\n{text}\n\n" for n, text in enumerate(PROSE))
    assert read(contents + talk, "a.md") == [(120 * n, None, text) for n, text in enumerate(PROSE)]


def test_words_that_no_reader_placed_are_reported_or_refused(vault, write):
    segments = [{"start": 0, "text": PROSE[0], "aside": "Please bring more rope"}]
    (note,) = import_file(vault, write({"segments": segments})).skipped
    assert "4 words" in note
    assert "segments[0].aside" in note
    odd = write({"text": "Harbour", "turns": [{"said": text} for text in PROSE]}, "odd.json")
    with pytest.raises(InvalidInputError, match=r"turns\[0\]\.said: most of .*format="):
        import_file(vault, odd)
    assert import_file(vault, odd, format="whisper").skipped
    with pytest.raises(InvalidInputError, match="line 5: most of"):
        import_file(
            vault, write("\n".join(["Ida: Hi.", "Tom: Hi.", "Ida: So.", "---", *PROSE]), "a.txt")
        )


def test_a_tables_cells_have_to_bear_out_its_header(read):
    rows = "\n1,0:01,Ida,Good morning\n2,0:04,Tom,Hello there"
    expected = [(1, "Ida", "Good morning"), (4, "Tom", "Hello there")]
    assert read(f"Line,Start,Sender,Spoken text{rows}") == expected
    with pytest.raises(InvalidInputError, match="'Utsagn' could not be placed"):
        read(f"Line,Start,Speaker,Utsagn{rows}")
    with pytest.raises(InvalidInputError, match="'Taler' could not be placed"):
        read(f"Line,Start,Taler,Text{rows}")
    assert read(f"Line,Start,Taler,Text{rows}", format="csv")[0] == (1, None, "Good morning")


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("start,text\n0:01,one\n0:x,two\n0:05,three", "one two three"),
        ('start,text\n0:01,one\n0:02,"two\n0:05,three', "one two three"),
        ("start,text,speaker\n0:01,one,A\n0:02,tw,o,A\n0:05,three,A", "one three"),
        ([{"start": 1, "text": "one"}, {"start": "x", "text": "two"}], "one two"),
        ({"segments": [{"start": 1, "text": "one"}, 7]}, "one"),
        ({"segments": [{"startTime": 1, "body": "one"}, {"startTime": 9}]}, "one"),
        ({"events": [{"tStartMs": 1, "segs": [{"utf8": "one"}]}, {"tStartMs": "x"}]}, "one"),
        ({"transcript_segments": [{"start": 1, "text": "one"}, {"start": 2}]}, "one"),
    ],
)
def test_one_bad_row_costs_only_itself(vault, write, content, texts):
    (warning,) = import_file(vault, write(content, "2025-04-23.txt")).warnings
    assert warning.startswith("a row was")
    assert [line.text for line in next(iter(iter_recordings(vault))).lines] == texts.split()


def test_only_real_tags_and_blocks_are_taken_out_of_captions(read):
    texts = ["<I kept the key>", "if a<b and c>d", "<Under water>"]
    assert [line[2] for line in read(srt(*texts, '<font color="red"><i>x</i></font>'))] == [
        *texts,
        "x",
    ]
    assert [line[2] for line in read(vtt(" \nNOTE WELL", "<ruby>港<rt.s>みなと</rt></ruby>"))] == [
        "NOTE WELL",
        "港",
    ]
    header = "WEBVTT\nX-TIMESTAMP-MAP=MPEGTS:{},LOCAL:00:00:00.000"
    stream = f"{vtt('one', header=header.format(0))}\n\n{vtt('two', header=header.format(900_000))}"
    assert read(stream) == [(0, None, "one"), (10, None, "two")]


@pytest.mark.parametrize(
    ("settings", "body", "expected"),
    [
        (
            "",
            '<div timeContainer="seq"><p dur="3s">a</p><p begin="1s">b</p></div>',
            [(0, None, "a"), (4, None, "b")],
        ),
        ('frameRate="50"', '<p begin="100t">a</p>', [(2, None, "a")]),
        (
            'frameRate="24" frameRateMultiplier="1000 1001"',
            '<p begin="24000f">a</p>',
            [(1001, None, "a")],
        ),
        (
            "",
            '<p begin="1s" agent="i">a<br/><span agent="t">b</span></p>',
            [(1, "Ida", "a"), (1, "Tom", "b")],
        ),
        ("", '<p begin="1s" agent="i t"><desc>take two</desc>a</p>', [(1, None, "a")]),
        ("", '<p>a <span begin="2s">b</span> c</p>', [(0, None, "a"), (2, None, "b c")]),
        (
            "",
            '<p begin="1"><span unit="word">We</span><span unit="word">sail</span></p>',
            [(1, None, "We sail")],
        ),
    ],
)
def test_timed_text_is_read_as_its_specification_has_it(read, settings, body, expected):
    agents = '<agent id="i"><name>Ida</name></agent><agent id="t"><name>Tom</name></agent>'
    assert read(f"<tt {settings}><head>{agents}</head><body>{body}</body></tt>") == expected


def scribe(*words):
    words = [{"type": "word", "text": text, "speaker_id": who} for text, who in words]
    return {"language_probability": 1, "words": words}


def google(text, end, who=None):
    words = [{"word": word, "speakerLabel": who} for word in text.split()]
    return {"alternatives": [{"transcript": text, "words": words}], "resultEndOffset": end}


BATCH = {
    "inlineResult": {"transcript": {"results": [google("a b", "9s", "1"), google("c", "12s", "2")]}}
}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (
            {
                "text": "a c",
                "chunks": [
                    {"timestamp": [1, 2], "text": "a"},
                    {"timestamp": [9, None], "text": "c"},
                ],
            },
            [(1, None, "a"), (9, None, "c")],
        ),
        (
            {"data": {"transcription": scribe(("a", "A"), ("c", "B"))}},
            [(0, "A", "a"), (0.001, "B", "c")],
        ),
        (
            {"response": {"results": {"gs://b/a.wav": BATCH}}},
            [(0, "speaker_1", "a b"), (9, "speaker_2", "c")],
        ),
        (
            {
                "monologues": [
                    {
                        "speaker": 0,
                        "speaker_info": {"display_name": "Ida"},
                        "elements": [{"value": "a", "ts": 2}, {"type": "punct", "value": "."}],
                    }
                ]
            },
            [(2, "Ida", "a.")],
        ),
        (
            {
                "result": {
                    "transcription": {
                        "full_transcript": "a",
                        "utterances": [{"text": "a", "start": 2, "speaker": 0}],
                    }
                }
            },
            [(2, "speaker_0", "a")],
        ),
        (
            {
                "minutes": {
                    "paragraphs": [
                        {
                            "pid": "0",
                            "speaker": {"user_name": "林"},
                            "sentences": [{"start_time": 2000, "words": [{"text": "好"}]}],
                        }
                    ]
                }
            },
            [(2, "林", "好")],
        ),
        (
            {
                "speakers": [{"name": "F1", "time": "0"}, {"name": "M1", "time": "3"}],
                "words": [{"name": "a", "time": "2"}, {"name": "c", "time": "3"}],
            },
            [(2, "F1", "a"), (3, "M1", "c")],
        ),
    ],
)
def test_replies_with_their_envelopes_and_without_their_optional_fields(read, reply, expected):
    assert read(reply) == expected


def utterances(*channels):
    said = [
        {"start": at, "end": at + 1, "channel": channel, "transcript": text}
        for channel, texts in enumerate(channels)
        for at, text in enumerate(texts)
    ]
    return {"results": {"utterances": said}}


def test_a_line_in_two_channels_is_stored_once_only_if_all_the_rest_is_doubled_too(read):
    doubled = read(utterances(["Hello.", *PROSE], ["Hello.", *PROSE]), "call.json")
    assert [text for *_, text in doubled] == ["Hello.", *PROSE]
    together = read(utterances(["Hello.", *PROSE], ["Hello.", "Really?"]), "call.json")
    assert [who for _, who, text in together if text == "Hello."] == ["channel_0", "channel_1"]


@pytest.mark.parametrize("text", ["大家好 今天开会", "สวัสดีครับ วันนี้มีประชุม"])
def test_spaces_go_only_where_a_recogniser_puts_one_after_each_word(read, text):
    assert read({"segments": [{"start": 0, "end": 2, "text": text}]}, "a.json")[0][2] == text
    assert read(utterances([text]), "b.json")[0][2] == text.replace(" ", "")


@pytest.mark.parametrize(
    "content",
    [
        "".join(
            f"{day}.02.2025 09:00 - Ida Berg: {text}\n"
            for day, text in zip((27, 31, 28), PROSE, strict=True)
        ),
        "date,speaker,text\n"
        + "".join(
            f"2025-02-{day} 09:00,Ida Berg,{text}\n"
            for day, text in zip((27, 31, 28), PROSE, strict=True)
        ),
    ],
    ids=["chat", "table"],
)
def test_a_date_that_is_not_in_the_calendar_is_named(vault, write, content):
    report = import_file(vault, write(content))
    assert report.recordings[0].lines_added == 3
    assert ["31" in each for each in report.warnings] == [True]
