"""Text and captions as meeting apps save them. Nobody may be misquoted."""

import json
import os
import re
from datetime import UTC, datetime
from itertools import groupby
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hemory import InvalidInputError, MemoryVault, import_file, iter_recordings
from tests.effort import quick_and_long
from tests.helpers import main, texts
from tests.importers.test_archives import zipped
from tests.importers.test_formats import srt, vtt
from tests.internals import documents
from tests.shared import shared_file

NAMES = [
    "ben okoro",
    "James He",
    "Mr. Remy d'Aubigny (North Shore, Ind.)",
    "王芳",
    "道生 武松",
    "Erickson, Jo",
    "Ольга Ким",
    "محمد علي",
    "iPhone",
    "Zoë - Sales",
    "Will Price",
    "김민수",
]
SPEECH = [
    "Any questions?",
    "Note: the tiles are late.",
    "So here is the thing: it works.",
    "See you at 10:30 then.",
    "The ratio is 2: 1.",
    "好的：明天见。",
    "Yes.",
    "Ask Ana: she knows.",
    "see https://example.com/a",
]


def hms(seconds):
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def short(seconds):
    return hms(seconds).removeprefix("00:").removeprefix("0")


def spelled(seconds):
    return f"{seconds // 60} minutes {seconds % 60} seconds"


def docx(text):
    paragraphs = (
        "<w:p><w:r>"
        + "<w:br/>".join(f"<w:t>{escape(row)}</w:t>" for row in each.split("\n"))
        + "</w:r></w:p>"
        for each in text.split("\n\n")
    )
    return zipped(
        {"word/document.xml": f"<w:document><w:body>{''.join(paragraphs)}</w:body></w:document>"}
    )


NOTES = "# Roof call\n\n**Decision:** start in July.\n\n**Resources:**\n\n- Tiles: red\n\n"
# For each layout: what stands above, one turn, and what stands below. The meeting begins at 23:58.
LAYOUTS = {
    "Zoom captions": ("", "[{who}] {wall}\n{text}\n\n", ""),
    "Zoom chat, recorded": ("", "{hms}\t{who}:\t{text}\n", ""),
    "Zoom chat, saved": ("", "{wall} From {who} to Everyone:\n\t{text}\n", ""),
    "Zoom chat, older": ("", "{wall}\t From  {who} : {text}\n", ""),
    "Zoom WebVTT": ("WEBVTT\n\n", "{hms}.000 --> {end}.000\n{who}: {text}\n\n", ""),
    "Gemini": (
        NOTES + "## Roof call \\- Transcript\n\n",
        "### {hms}\n\n**{who}:** {text}  \n\n",
        "### **Transcription ended after 00:59:00**\n\n*It may contain errors.*",
    ),
    "Meet": (
        "Roof call\nAttendees\nAna, Ben\nMinutes are taken.\n",
        "{hms}\n{who}: {text}\n",
        "Meeting ended after 00:59:00 👋",
    ),
    "Teams": (
        "Roof call\n12m 5s\n\nAna started transcription\n\n",
        "{who}   {short}\n{text}\n\n",
        "Ana stopped transcription",
    ),
    "Teams, older": ("", "0:{minute}:{second}.0 --> 0:59:0.80\n{who}\n{text}\n", ""),
    "Teams, copied": ("", "{who}\n{spelled}{short}\n{who} {spelled}\n{text}\n", ""),
    "Otter": ("", "{who}  {short}  \n{text}\n\n", "Transcribed by https://otter.ai"),
    "Fathom": (
        "Roof call - June 03\n\n---\n\n",
        "@{short} - {who}\n  {text}\n  ACTION ITEM: Order - WATCH: https://example.com\n\n",
        "",
    ),
    "Feishu": ("关键词:\n屋顶\n\n文字记录:\n", "{who} {short} \n{text}\n\n", ""),
    "podcast": (
        "---\nguest: Ben\ntitle: Roofs\n---\n\n" + NOTES,
        "{who} ({hms}):\n{text}\n\n",
        "## Links\n\n**Tiles:** red",
    ),
    "bold": (NOTES + "---\n\n", "[{hms}] **{who}:** {text}\n\n", "**Resources:**\n\nA book."),
    "time first": ("", "[{hms}] {who}: {text}\n", ""),
    "time and name": ("", "{hms} {who}\n{text}\n\n", ""),
    "name above time": ("", "{who}\n{short}\n{text}\n", ""),
    "time above name": ("", "{short}\n{who}\n{text}\n\n", ""),
    "f4": ("", "{who}: {text} #{end}-0#\n\n", ""),
    "time last": ("", "{who}: {text} ({short})\n\n", ""),
    "SBV": ("", "{hms}.000,{end}.000\n{who}: {text}\n\n", ""),
}


def written(layout, turns):
    above, turn, below = LAYOUTS[layout]
    rows = (
        turn.format(
            who=who,
            text=text,
            hms=hms(at),
            end=hms(at + 37),
            short=short(at),
            spelled=spelled(at),
            minute=at // 60,
            second=at % 60,
            wall=hms((at + 86_280) % 86_400),
        )
        for at, who, text in turns
    )
    return above + "".join(rows) + below


def lines_of(recording):
    return [
        (ln.start, recording.names.get(ln.speaker, ln.speaker), ln.text) for ln in recording.lines
    ]


@pytest.mark.parametrize("layout", LAYOUTS)
@quick_and_long("examples", 3, 40)
def test_a_meeting_comes_back_from_each_layout(write, layout, examples):
    @settings(max_examples=examples)
    @given(
        st.permutations(NAMES),
        st.lists(st.sampled_from(SPEECH), min_size=9, max_size=9),
        st.integers(0, 8),
        st.booleans(),
    )
    def check(names, speech, place, as_word):
        speakers = names[:2] * 4
        speakers.insert(place, names[2])  # who speaks only once
        turns = [(37 * n, *turn) for n, turn in enumerate(zip(speakers, speech, strict=True))]
        content, vault = written(layout, turns), MemoryVault()
        report = import_file(
            vault, write(docx(content) if as_word else content, "2026-06-05 23.58.00 Roof/a")
        )
        (recording,) = iter_recordings(vault)
        assert (lines_of(recording), report.warnings) == (turns, ()), content
        assert recording.started_at == datetime(2026, 6, 5, 23, 58, tzinfo=UTC)

    check()


def test_what_is_not_speech_is_reported(vault, write):
    content = written("podcast", [(0, "Ana", "Hello."), (5, "Ben", "Hi.")])
    assert import_file(vault, write(content)).skipped == (
        "lines 1 to 4, the front matter: '---'",
        "lines 6 to 12, above the transcript: '# Roof call'",
        "lines 20 to 22, below the transcript: '## Links'",
    )


TURNS = "Ana: One.\nBob: Two.\nAna: Three.\n{}\nBob: Four.\n"


@pytest.mark.parametrize(
    "doubtful", ["the man at the back: I object.", "Note: the line dropped.", "**Cy:** Hello."]
)
@pytest.mark.parametrize("as_captions", [False, True])
def test_words_in_doubt_go_to_nobody_with_a_warning(vault, write, doubtful, as_captions):
    content = TURNS.format(doubtful)
    report = import_file(
        vault, write(srt(*content.splitlines()) if as_captions else content, "2026-06-05.txt")
    )
    (recording,) = iter_recordings(vault)
    assert [who for _, who, _ in lines_of(recording)] == ["Ana", "Bob", "Ana", None, "Bob"]
    assert report.warnings[0].startswith(f"line {15 if as_captions else 4} was given to nobody")


@pytest.mark.parametrize(
    ("content", "speakers"),
    [
        (
            TURNS.format("Cy: Hi.") + "\nCopyright by the studio.",
            ["Ana", "Bob", "Ana", "Cy", "Bob", None],
        ),
        (
            "Ana: One.\n\nHere is the thing: two.\n\nThree.\n\nBob: Four.\n\nFive.",
            ["Ana"] * 3 + ["Bob"] * 2,
        ),
        (
            "Ana: We need\nthree things: a, b, c.\n\nBob: Yes\nindeed.\n\nAna: Good.",
            ["Ana", "Bob", "Ana"],
        ),
        ("Ana (00:01):\nOne.\n\n(00:09):\nTwo.\n\nBob (00:15):\nThree.", ["Ana", "Ana", "Bob"]),
        (
            "Ana Ruiz 00:01\nSee you at 10:30\nBob 00:09\nYes.\nAna Ruiz 00:12\nGood.",
            ["Ana Ruiz", "Bob", "Ana Ruiz"],
        ),
        ("**Ana Ruiz**\nOne.\n\n**Ben Okoro**\nTwo.\n\n" * 2, ["Ana Ruiz", "Ben Okoro"] * 2),
        ("0:00\nso today\n0:04\nwe lay tiles\n0:09\nLook Here\n0:12\non the roof", [None] * 4),
        (
            "Ana: One.\n\n## Break\n\nA recap.\n\nBob: Two.\n\nAna: Three.",
            ["Ana", None, "Bob", "Ana"],
        ),
        (
            "Host: Ana Ruiz\nGuest: Ben Okoro\n\nAna: One.\nBen: Two.\nAna: Three.",
            ["Ana", "Ben", "Ana"],
        ),
        ("July 2, 2026, 1:47PM\n\n**  \nAna** 0:03\nOne.\n\n**Ben** 0:09\nTwo.", ["Ana", "Ben"]),
        ("[Ana] 10:00:01\nOne.\n\n10:00:04\nTwo.", ["Ana", None]),
        (
            TURNS.format("João da silva: Oi.\n+1 555 123 4567: Hi."),
            ["Ana", "Bob", "Ana", "João da silva", "+1 555 123 4567", "Bob"],
        ),
        (srt("Ana: One.", "Two.", ">> Three.", "Four."), ["Ana", "Ana", None, None]),
    ],
)
def test_who_goes_on_speaking(read, content, speakers):
    assert [who for _, who, _ in read(content)] == speakers


@pytest.mark.parametrize(
    ("name", "content", "start", "offsets"),
    [
        ("2026-06-05.txt", "19:20:21 one\n19:20:30 two", "06-05 19:20:21", [0, 9]),
        ("2026-06-05 23.59.00 Late/a.txt", "[Ana] 00:11:00\none", "06-05 23:59:00", [720]),
        ("2026-06-05.txt", "[Ana] 12:59:59\none\n[Ana] 01:00:01\ntwo", "06-05 12:59:59", [0, 2]),
        ("2026-06-05.txt", "[3:10 PM] Ana: one\n[3:11 PM] Ana: two", "06-05 15:10:00", [0, 60]),
        ("2026-06-05.csv", "time,text\n23:59:59,one\n00:00:01,two", "06-05 23:59:59", [0, 2]),
        ("a.txt", "Weekly (2026-03-01 10:00 GMT-5) - Transcript\nAna: one", "03-01 15:00:00", [0]),
        ("saved.txt", "[Ana] 23:50:00\none", "06-05 23:50:00", [0]),
        ("a.txt", "2026年6月3日 下午 3:10|12分钟\n\n说话人 1 00:02\n好", "06-03 15:10:00", [2]),
        ("2026-06-03.txt", "Call\nJune 3, 2026, 1:47PM\n\nAna   0:03\none", "06-03 13:47:00", [3]),
        (
            "a.txt",
            "0:4:6.80 --> 0:4:8.530\nAna\none\n0:4:9.5 --> 0:5:0.0\nAna\ntwo",
            "06-06 00:20:00",
            [246.08, 249.005],
        ),
    ],
)
def test_times_of_day_and_starts(vault, write, name, content, start, offsets):
    os.utime(path := write(content, name), (0, datetime(2026, 6, 6, 0, 20, tzinfo=UTC).timestamp()))
    import_file(vault, path)
    (recording,) = iter_recordings(vault)
    assert (f"{recording.started_at:%m-%d %T}", [line.start for line in recording.lines]) == (
        start,
        offsets,
    )


@pytest.mark.parametrize(
    ("layout", "title"),
    [
        ("podcast", "Roofs"),
        ("Gemini", "Roof call"),
        ("Fathom", "Roof call - June 03"),
        ("Otter", "a"),
        ("Feishu", "a"),
    ],
)
def test_the_title_is_the_files_or_else_its_name(vault, write, layout, title):
    import_file(vault, write(written(layout, [(0, "Ana", "Hello."), (5, "Ana", "Hi.")]), "a.txt"))
    assert [each.title for each in iter_recordings(vault)] == [title]


@pytest.mark.parametrize("as_captions", [vtt, srt])
@pytest.mark.parametrize(
    ("cues", "said"),
    [
        (["a\nb", "b\nc", "c\nc", "c\nd"], "a b c c d"),
        (["a\nb\nc", "b\nc\nd"], "a b c d"),
        (
            ["<u>no</u> way", "no way", "no <u>way</u>", "<u>no</u> way", "no <u>way</u>"],
            "no way no way",
        ),
        (
            ["No.", "No.", "Sure?\nNo.", "No.\nNever.", "Fine."],
            "No. No. Sure? No. No. Never. Fine.",
        ),
    ],
)
def test_repeats_are_stored_once_unless_they_were_said_twice(read, as_captions, cues, said):
    assert " ".join(text for _, _, text in read(as_captions(*cues))) == said


def test_a_reply_with_more_pages_warns(vault, write):
    reply = {
        "data": {
            "lifelogs": [
                {
                    "id": "1",
                    "startTime": "2026-06-05T09:00Z",
                    "contents": [{"type": "blockquote", "content": "Hi"}],
                }
            ]
        },
        "meta": {"lifelogs": {"nextCursor": "x"}},
    }
    assert "one page of a longer reply" in import_file(vault, write(reply)).warnings[0]


def test_a_note_inside_fathoms_speech_is_taken_out(read):
    content = "0:00 - Ana\n  Fine. ACTION ITEM: Call - WATCH: https://example.com  Next."
    assert read(content) == [(0, "Ana", "Fine. Next.")]


def test_word_files_are_read_inside_a_zip_and_have_limits(vault, write, monkeypatch):
    import_file(vault, write(zipped({"a.docx": docx("Ana: One.\n\nAna: Two."), "b.md": "# Notes"})))
    assert texts(vault) == ["One.", "Two."]
    with pytest.raises(InvalidInputError, match="never expanded"):
        import_file(
            vault, write(zipped({"word/document.xml": '<!DOCTYPE a [<!ENTITY b "c">]><a/>'}))
        )
    monkeypatch.setattr(documents, "MOST_XML_BYTES", 100)
    with pytest.raises(InvalidInputError, match="XML is past the limit"):
        import_file(vault, write(docx("Ana: " + "la " * 100)))


def test_a_dry_run_shows_the_reading_and_stores_nothing(write, tmp_path, capsys):
    path = write(
        written("Fathom", [(0, "Ana", "Hello."), (65, "Ben", "Hi.")]), "2026-06-05 09.30.txt"
    )
    assert (
        main(
            ["import", str(path), "--dry-run", "--timezone", "UTC", "--vault", str(tmp_path / "v")]
        )
        == 0
    )
    printed = capsys.readouterr()
    assert printed.out.startswith(f"{path}: text, 1 recording, 2 lines")
    assert printed.out.splitlines()[2:6] == [
        "  start: 2026-06-05 09:30:00 (UTC)",
        "  speakers: Ana (1), Ben (1)",
        "  0:00:00 Ana: Hello.",
        "  0:01:05 Ben: Hi.",
    ]
    assert "skipped line 1, above the transcript" in printed.err
    assert not (tmp_path / "v").exists()


@pytest.mark.parametrize(("flags", "fits"), [([], True), (["--verbose"], False)])
def test_a_folders_summary_fits_on_a_screen(write, tmp_path, capsys, flags, fits):
    for n in range(30):
        write(f"Ana: Note {n}.", f"in/{n}.txt")
        write("{", f"in/{n}.json")
    assert main(["import", str(tmp_path / "in"), "--vault", str(tmp_path / "v"), *flags]) == 1
    printed = capsys.readouterr()
    assert (len((printed.out + printed.err).splitlines()) < 24) == fits
    assert printed.out.endswith("60 files: 30 failed, 30 imported. 30 recordings, 30 lines.\n")


def test_short_files_of_other_programs(new_vault):
    def turns(lines):
        speakers = {}
        return [
            (
                who and speakers.setdefault(who, len(speakers) + 1),
                re.sub(r"\s", "", "".join(text for _, _, text in run)),
            )
            for who, run in groupby(lines, lambda line: line[1])
        ]

    folder = shared_file("formats/small")
    for case in json.loads((folder / "cases.json").read_bytes()):
        import_file(vault := new_vault("UTC"), folder / case["file"])
        (recording,) = iter_recordings(vault)
        assert turns(lines_of(recording)) == turns(case["lines"]), case["file"]


def test_text_that_only_looks_like_json_is_read_when_its_format_is_named(read):
    assert read('["Hello", she said', format="text") == [(0, None, '["Hello", she said')]
