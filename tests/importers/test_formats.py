import json
import math

import pytest

import hemory
from hemory import (
    InvalidInputError,
    import_file,
    iter_recordings,
    list_transcripts,
    message_text,
    parse,
)
from tests.helpers import code, names
from tests.importers.samples import CHATGPT, HELLO, MESSAGES, REPLY, SAMPLES
from tests.shared import SHARED, shared_file


def vtt(*cues, header="WEBVTT"):
    return header + "".join(
        f"\n\n00:{n:02}.000 --> 00:{n + 1:02}.000\n{c}" for n, c in enumerate(cues)
    )


def srt(*cues):
    return "".join(
        f"{n + 1}\n00:00:{n:02},000 --> 00:00:{n + 1:02},000\n{c}\n\n" for n, c in enumerate(cues)
    )


@pytest.mark.parametrize("name", SAMPLES)
def test_each_format_is_told_from_its_content(vault, read, write, name):
    format, (first, second), content = SAMPLES[name]
    assert read(content, "file.dat") == [(1.5, first, HELLO), (4, second, REPLY)]
    assert read(content, format=format) == read(content)
    assert import_file(vault, write(content)).format == format


def real_files():
    paths = [SHARED / "formats" / name for name in ("manifest.json", "more.json")]
    entries = [entry for path in paths if path.exists() for entry in json.loads(path.read_bytes())]
    return entries or [{"file": "absent"}]


@pytest.mark.parametrize("entry", real_files(), ids=lambda entry: entry["file"])
def test_real_files_give_what_their_manifest_lists(vault, entry):
    report = import_file(vault, shared_file(f"formats/{entry['file']}"))
    if report.recordings:
        (recording,) = iter_recordings(vault)
        said = [(line.speaker, line.text) for line in recording.lines]
        assert recording.lines[0].start == (entry["first_start_s"] or 0)
    else:
        chats = map(vault.conversations.get, vault.conversations.list())
        said = [
            (message["role"], text)
            for chat in chats
            for message in chat
            if message["role"] in ("user", "assistant") and (text := spoken_part(message))
        ]
    whole = " ".join(text for _, text in said)
    assert report.format == entry["format"]
    assert whole.startswith(entry["first_text"])
    assert whole.endswith(entry["last_text"])
    assert len({speaker for speaker, _ in said} - {None}) == entry["speakers"]


def spoken_part(message):
    content = message.get("content")
    if isinstance(content, list):
        content = [part for part in content if part["type"] == "text"]
    return message_text({"content": content})


def test_names_become_people_and_placeholders_stay_labels(vault, write):
    speakers = [
        "Zoë O'Neil",
        "SPEAKER_00",
        "Speaker 1",
        "spk_0",
        "A",
        "说话人1",
        "Man",
        "Unknown Speaker",
    ]
    import_file(vault, write(vtt(*(f"<v {speaker}>x" for speaker in speakers))))
    (recording,) = iter_recordings(vault)
    labels = ["speaker_1", "SPEAKER_00", "Speaker_1", "spk_0", "A", "说话人1", "Man", None]
    assert [line.speaker for line in recording.lines] == labels
    assert [speaker.name for speaker in hemory.get_speakers(vault)] == ["Zoë O'Neil"]


@pytest.mark.parametrize("as_captions", [vtt, srt])
@pytest.mark.parametrize(
    "cue",
    [
        "Note: this is recorded",
        "NOTE: again",
        "Step 2: stir",
        "So here's the thing: it works",
        "we met at 10:30 today",
        "the ratio is 2: 1",
        "see https://example.com",
        "注意：明天放假",
        "他说：明天放假",
        "if a < b and c > d, AT&T &copy",
    ],
)
def test_what_only_looks_like_a_speaker_or_markup_stays_text(read, as_captions, cue):
    assert read(as_captions(cue)) == [(0, None, cue)]
    among_speakers = read(as_captions("Ann: one", "Bo: two", cue, "Ann: three"))
    assert among_speakers[2][2] == cue


def test_one_colon_in_captions_without_speakers_is_no_speaker(read):
    cues = ["We tried a few", "Postgres: the best of them", "by far."]
    assert [(who, text) for _, who, text in read(srt(*cues))] == [(None, cue) for cue in cues]


def test_meeting_names_come_in_all_shapes(read):
    speakers = [
        "Ann Lee (she/her)",
        "iPhone",
        "john smith",
        "王芳",
        "Vincent Price",
        "Dr. J. de Vries",
        "Zoë",
    ]
    found = read(vtt(*(f"{speaker}: Note: x" for speaker in speakers), "nameless"))
    assert [line[1:] for line in found] == [*((s, "Note: x") for s in speakers), (None, "nameless")]


def test_subtitles_carry_a_speaker_forward_and_may_have_two_in_a_cue(read):
    found = read(
        srt("Ann: one", "two", "(thunder)", "- Bo: three\n- Cy: four", "five\n\nsix", "42")
    )
    assert [line[1:] for line in found] == [
        ("Ann", "one"),
        ("Ann", "two"),
        (None, "(thunder)"),
        ("Bo", "three"),
        ("Cy", "four"),
        ("Cy", "five six"),
        ("Cy", "42"),
    ]


def test_only_rolling_captions_lose_their_repeats(read):
    cues = [" \nno<00:00:00.500><c> way</c>", "no way\n ", "no way\nno way", "no way\nreally"]
    rolling = read(vtt(*cues, header="WEBVTT\nKind: captions"))
    assert [text for _, _, text in rolling] == ["no way", "no way", "really"]
    assert len(read(vtt("No.", "No.", header="WEBVTT\nKind: captions"))) == 2


def test_chinese_and_japanese_words_are_joined_without_spaces(read):
    def joined(*words):
        entries = [{"word": word, "start": n / 9, "end": n / 9} for n, word in enumerate(words)]
        return read({"words": entries})[0][2]

    assert joined("明", "天", "买", "茶叶", "。") == "明天买茶叶。"
    assert joined("東京", "へ", "行く") == "東京へ行く"
    assert joined("안녕", "하세요", "my", "friend", ".") == "안녕 하세요 my friend."
    assert read(srt("明天买\n茶叶"))[0][2] == "明天买茶叶"


@pytest.mark.parametrize("sentence", ["This goes on and on. ", "一直说个不停。", "no stop ", "x"])
def test_a_monologue_is_split_and_loses_nothing(read, sentence):
    text = sentence * (50_000 // len(sentence))
    lines = read({"segments": [{"start": 10, "end": 3000, "text": text}]})
    assert "".join(piece for _, _, piece in lines).replace(" ", "") == text.replace(" ", "")
    assert all(piece.endswith(sentence.strip()) and len(piece) <= 2000 for _, _, piece in lines)
    assert lines[0][0] == 10 < lines[1][0] < lines[-1][0] < 3000


def test_text_without_times_keeps_its_order(read):
    content = "SPEAKER_03:\n\nzebra\n\napple\n\n[SPEAKER_01]: mango\n10:30 is too late\n"
    assert read(content) == [
        (0, "SPEAKER_03", "zebra"),
        (0.001, "SPEAKER_03", "apple"),
        (0.002, "SPEAKER_01", "mango 10:30 is too late"),
    ]
    assert [text for _, _, text in read("See you at 10:30\nand not before")] == [
        "See you at 10:30",
        "and not before",
    ]


def test_otters_unknown_speakers_are_nobody(read):
    content = "Ann  59:59\nBo: is what I said.\n\nUnknown Speaker  1:00:01\nb\n\n1:00:05\nc\n"
    assert read(content) == [
        (3599, "Ann", "Bo: is what I said."),
        (3601, None, "b"),
        (3605, None, "c"),
    ]


@pytest.mark.parametrize(
    ("table", "starts"),
    [
        ("start,end,text\n0,2,Good morning all\n2,5,and welcome back", [0, 2]),
        ("start,end,text\n0,900,Good morning all\n900,2000,and welcome back", [0, 0.9]),
        ('start,end,text\n500,"2,000",Good morning all\n"2,000","3,500",and welcome', [0.5, 2]),
        ("start,end,text\n5E-01,2.0E+00,Good morning all", [0.5]),
        ("time,text\n15/06/2026 09:00,a\n15/06/2026 09:00:05,b", [0, 5]),
        ("time,text\n6/15/2026 11:59:58 AM,a\n6/15/2026 12:00:01 PM,b", [0, 3]),
        ("time,text\n05.06.2026 09:00:00,a\n05.06.2026 09:00:05,b", [0, 5]),
        ("time,text\n5 Jun 2026 09:00:00,a\n5 Jun 2026 09:00:05,b", [0, 5]),
        ("time,text\n46188.375,Good morning\n46188.37505787037,b", [0, 5]),
        ("start_ms,text\n7,a", [0.007]),
        ("Start (seconds),text\n7,a", [7]),
        ("timestamp,text\n2026-06-05T09:00:00Z,a\n2026-06-05T11:00:30+02:00,b", [0, 30]),
        ("time,text\n1780650000,Good morning all\n1780650002,and welcome", [0, 2]),
        ('start\tend\ttext\n0\t900\t"Good morning\n900\t2000\tto all", she said', [0, 0.9]),
    ],
)
def test_the_unit_of_a_tables_times(read, table, starts):
    assert [start for start, _, _ in read(table)] == starts


def test_times_that_could_be_either_unit_name_the_argument(read):
    with pytest.raises(InvalidInputError, match=r"line 2.*seconds or milliseconds.*csv-seconds"):
        read("start,text\n500,Hello")
    assert read("start,text\n500,Hello", format="csv-seconds")[0][0] == 500
    assert read("start,text\n500,Hello", format="csv-milliseconds")[0][0] == 0.5


def test_a_sentence_that_lists_column_names_is_no_header(read):
    sentence = "Every row that the recogniser writes for us has these fields, start, end, text"
    assert read(sentence) == [(0, None, sentence)]


def test_day_and_month_are_never_guessed(read):
    with pytest.raises(InvalidInputError, match=r"01/02/2026.*day or the month first"):
        read("time,text\n01/02/2026 09:00,Hello")


def test_words_without_a_speaker_are_not_given_to_a_neighbour(read):
    speakers = [None, "A", None]
    words = [{"word": str(n), "start": n / 2, "speaker": who} for n, who in enumerate(speakers)]
    assert [speaker for _, speaker, _ in read({"words": words})] == speakers


def test_terminal_colours_are_not_speech(read):
    assert read("\x1b[32m[00:01] Ann: hello\x1b[0m") == [(1, "Ann", "hello")]
    assert read({"text": "\x1b[38;5;71mhello\x1b[0m"}) == [(0, None, "hello")]


def test_whisperx_embeddings_link_voices(vault, write):
    for name, label in [("2026-06-01.json", "SPEAKER_00"), ("2026-06-02.json", "SPEAKER_07")]:
        vectors = {label: [3, 0.1], "SPEAKER_01": [0, 0], "SPEAKER_02": [math.nan, 1]}
        segments = [
            {"start": math.nan, "text": name, "speaker": who} for who in [*vectors, "SPEAKER_03"]
        ]
        report = import_file(
            vault, write({"segments": segments, "speaker_embeddings": vectors}, name)
        )
        id = report.recordings[0].recording_id
        hemory.label_speaker(vault, id, "SPEAKER_00", new_speaker_name="Al")
    assert names(vault) == ["Al", None, None, None] * 2
    for label in ("SPEAKER_01", "SPEAKER_02", "SPEAKER_03"):
        assert code(hemory.dismiss_speaker(vault, id, label)) == "no_voiceprint"


def test_the_wearer_of_a_recorder_is_named_once(vault, write):
    conversations = [
        {
            "id": str(day),
            "started_at": f"2026-06-0{day}T09:00:00Z",
            "transcript_segments": [
                {"start": 0, "text": "me", "speaker": f"SPEAKER_0{day}", "is_user": True},
                {"start": 1, "text": "them", "speaker": "SPEAKER_00", "is_user": False},
            ],
        }
        for day in (1, 2)
    ]
    import_file(vault, write(conversations))
    hemory.label_speaker(vault, "omi-1", "SPEAKER_01", new_speaker_name="Al")
    assert names(vault) == ["Al", None] * 2


def test_a_chatgpt_export_follows_the_current_branch(vault, write):
    report = import_file(vault, write(CHATGPT))
    assert vault.conversations.list() == ["newer", "older"]
    assert [(m["role"], message_text(m)) for m in vault.conversations.get("newer")] == [
        ("user", "Weather?"),
        ("assistant", "search()"),
        ("tool", "21 degrees"),
        ("assistant", "Sunny."),
    ]
    assert report.skipped == ("1 message on branches that an edit abandoned",)


@pytest.mark.parametrize(
    "content", [MESSAGES, {"messages": MESSAGES}, "\n".join(map(json.dumps, MESSAGES))]
)
def test_a_message_list_is_stored_as_it_is(vault, write, content):
    (id,) = import_file(vault, write(content)).conversations
    assert vault.conversations.get(id) == MESSAGES


def test_titles_come_from_the_file_or_else_its_name(vault, write):
    omi = {"id": "1", "started_at": "2026-06-05T09:00Z", "structured": {"title": "Tea\nbreak"}}
    segments = [{"text": "Hello", "speaker": "SPEAKER_00", "is_user": True, "start": 0, "end": 1}]
    import_file(vault, write([omi | {"transcript_segments": segments}], "omi.json"))
    import_file(vault, write("Ann: Good morning", "Weekly sync.txt"))
    assert [each.title for each in iter_recordings(vault)] == ["Tea break", "Weekly sync"]


def test_a_chatgpt_conversation_keeps_its_title_and_times(vault, write):
    import_file(vault, write([CHATGPT[0] | {"title": "Plans", "create_time": 1_700_000_000.5}]))
    listed = parse.list_transcripts(list_transcripts(vault, ended_at="2025-01-01T00:00Z"))
    assert [each.title for each in listed.transcripts] == ["Plans"]
