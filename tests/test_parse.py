from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hemory
from hemory import InvalidInputError, Line, MemoryVault, Recording, parse
from tests.helpers import PlainStore
from tests.internals import clean

TRAPS = [" | ", "|", ":", ":dismissed", "\t", "\n", "## ", "# note: ", " (spk_9)", "unidentified"]
TRAPS += ["notes=", "ctx=a~b", " | more=true", "(+1 more)", "#1 ", "-", "茶", "\u2028", "\ud800"]
# Less the cases that docs/testing.md names as ambiguous.
text = (
    st.lists(st.sampled_from(TRAPS) | st.text(max_size=3), min_size=1, max_size=4)
    .map("".join)
    .filter(lambda given: clean(given) not in ("", "-", "*") and not set(",/¦") & set(given))
)
token = st.text("ab#=~(-茶", min_size=1, max_size=4).filter(lambda given: given != "-")
moments = st.datetimes(datetime(1901, 1, 1), datetime(2998, 1, 1), timezones=st.just(UTC))  # noqa: DTZ001
zones = st.sampled_from([None, "UTC", "Asia/Kathmandu", "Etc/GMT+8"])


@given(token, token, text, text, text, text, moments, zones)
def test_parsing_undoes_formatting(id, label, said, name, shown, notes, moment, zone):
    vault, moment = MemoryVault(), moment.replace(microsecond=0)
    hemory.add_recording(vault, Recording(id, moment, zone, [Line(0, 1, label, said)]))
    row = (moment, zone, id, label, clean(said))

    def fields(line):
        return line.spoken_at, line.timezone, line.recording_id, line.label, line.text

    (voice,) = parse.list_unidentified_speakers(hemory.list_unidentified_speakers(vault)).voices
    assert (voice.number, voice.lines, voice.last, fields(voice.samples[0])) == (1, 1, moment, row)

    created = hemory.manage_speaker(vault, "create", name=name, display_name=shown, notes=notes)
    assert parse.manage_speaker(created).status == "ok"
    assert (
        "spk_1"
        in parse.label_speaker(
            hemory.label_speaker(vault, id, label, speaker_id="spk_1")
        ).speaker_ids
    )

    page = parse.search_memory(hemory.search_memory(vault, [said, name], started_at=moment))
    assert (page.started_at, page.ended_at, page.scanned, page.more) == (moment, None, 1, False)
    assert page.keywords == [clean(said), clean(name)]
    assert [(fields(ln), ln.name, ln.dismissed) for ln in page.lines] == [
        (row, clean(shown), False)
    ]

    (person,) = parse.list_speakers(hemory.list_speakers(vault)).speakers
    note_lines = "\n".join(filter(None, map(clean, notes.splitlines())))
    assert (person.name, person.display_name, person.notes) == (
        clean(name),
        clean(shown),
        note_lines,
    )
    assert person.last == page.lines[0].spoken_at.date()

    lines = parse.list_speaker_lines(hemory.list_speaker_lines(vault, id, label))
    assert (lines.name, lines.speaker_id, lines.voices, lines.total) == (
        clean(shown),
        "spk_1",
        1,
        1,
    )
    assert (lines.recordings[0].started_at, lines.recordings[0].samples) == (moment, voice.samples)


@given(token, text.map(clean))
def test_parsing_undoes_the_rows_of_transcript_search(id, said):
    store = PlainStore({id: [{"role": "user", "content": said}] * 3})
    found = parse.transcript_search(hemory.transcript_search(store, said, limit=2))
    rows = [(hit.conversation_id, hit.index, hit.role, hit.snippet) for hit in found.hits]
    assert (rows, found.omitted) == ([(id, 0, "user", said), (id, 1, "user", said)], 1)


def test_no_matches_and_dismissed_voices(week):
    assert parse.transcript_search(hemory.transcript_search(week, "zzz")).hits == []
    assert parse.search_memory(hemory.search_memory(week, ["showers"])).lines[0].dismissed
    assert parse.list_speaker_lines(
        hemory.list_speaker_lines(week, "tue-evening", "speaker_1")
    ).dismissed
    assert parse.search_memory(hemory.search_memory(week, ["door"])).lines[0].label is None


def test_an_error_is_raised_for_a_page_and_returned_for_an_outcome(week):
    with pytest.raises(parse.ToolError, match="recording_not_found") as raised:
        parse.list_speaker_lines(hemory.list_speaker_lines(week, "nope", "a"))
    assert (
        raised.value.code == parse.dismiss_speaker(hemory.dismiss_speaker(week, "nope", "a")).code
    )
    with pytest.raises(parse.ToolError, match="query is required"):
        parse.transcript_search(hemory.transcript_search(week, ""))


def test_another_tools_text_is_refused(week):
    with pytest.raises(InvalidInputError, match="total=3"):
        parse.search_memory(hemory.list_speakers(week))
