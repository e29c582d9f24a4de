from hemory import (
    Line,
    dismiss_speaker,
    label_speaker,
    list_speaker_lines,
    list_speakers,
    list_unidentified_speakers,
    manage_speaker,
    parse,
)
from tests.helpers import add, code, pages


def people(vault, **options):
    return [row.name for row in parse.list_speakers(list_speakers(vault, **options)).speakers]


def unidentified(vault, **options):
    return parse.list_unidentified_speakers(list_unidentified_speakers(vault, **options))


def test_empty_lists_are_a_header(vault):
    assert list_speakers(vault) == "# total=0 | more=false"
    assert list_unidentified_speakers(vault) == "# window=all | total=0 | more=false"


def test_the_exact_list_of_people(week):
    manage_speaker(week, "create", name="Silent", notes="a\t b\r\n\n c\u2028d")
    assert list_speakers(week).split("\n") == [
        "# total=4 | more=false",
        "spk_3\tLena\tdisplay=-\tvoices=1\trecordings=1\tlast=2026-06-06\tnotes=Noor's sister, in Berlin.",  # noqa: E501
        "spk_1\tNoor\tdisplay=-\tvoices=1\trecordings=6\tlast=2026-06-06\tnotes=The owner of this vault.",  # noqa: E501
        "spk_2\tMei Lin\tdisplay=Mei\tvoices=2\trecordings=3\tlast=2026-06-04\tnotes=Partner. / Keeps the books.",  # noqa: E501
        "spk_4\tSilent\tdisplay=-\tvoices=0\trecordings=0\tlast=-\tnotes=a b / c / d",
    ]


def test_people_never_heard_keep_their_order_when_edited(vault):
    for name in "CAB":
        manage_speaker(vault, "create", name=name)
    manage_speaker(vault, "update", speaker_id="spk_1", notes="edited")
    assert people(vault) == ["C", "A", "B"]


def test_long_notes_print_whole_and_end_the_page(vault):
    for name in "ABCD":
        manage_speaker(vault, "create", name=name, notes=name * 10_000)
    first, second = pages(list_speakers, vault)
    assert [len(row.notes) for row in first.speakers] == [10_000] * 3
    assert [row.name for row in second.speakers] == ["D"]


def test_page_sizes_have_a_default_and_a_most(vault):
    for n in range(101):
        add(vault, f"r{n}", "a", ("s2", "b"), ("s3", "c"), names={"s1": f"P{n}", "s3": "P0"})
    assert [len(people(vault, limit=n)) for n in (None, 999)] == [50, 100]
    assert [len(unidentified(vault, limit=n).voices) for n in (None, 999)] == [10, 20]
    found = (list_speaker_lines(vault, "r0", "s3", limit=n) for n in (None, 999))
    assert [len(parse.list_speaker_lines(page).recordings) for page in found] == [10, 20]


def test_voices_go_by_lines_then_last_heard_then_creation(vault):
    add(vault, "early", "a", started_at="2026-06-01T00:00Z")
    add(vault, "tie-1", "a")
    add(vault, "tie-2", "a")
    add(vault, "busy", "a", "b", started_at="2026-05-01T00:00Z")
    order = [voice.samples[0].recording_id for voice in unidentified(vault).voices]
    assert order == ["busy", "tie-1", "tie-2", "early"]


def test_labelling_all_of_a_page_skips_no_voice(vault):
    add(vault, "r", *((f"s{n}", "a") for n in range(1, 6) for _ in range(n)))
    first = unidentified(vault, limit=2)
    for voice in first.voices:
        label_speaker(vault, "r", voice.samples[0].label, new_speaker_name=f"P{voice.number}")
    rest = unidentified(vault, after=first.cursor)
    assert [(v.number, v.samples[0].label) for v in rest.voices] == [
        (3, "s3"),
        (4, "s2"),
        (5, "s1"),
    ]
    assert rest.total == 3


def test_samples_are_the_three_longest_in_order_and_cut_at_400(vault):
    add(vault, "r", "tie 1", "😀" * 401, "tie 2", "x", Line(9.5, 10.001, "s1", "茶" * 400))
    samples = unidentified(vault).voices[0].samples
    assert [sample.text for sample in samples] == ["tie 1", "😀" * 400 + "…", "茶" * 400]
    assert samples[2].ctx == ("2026-06-05T08:59:39Z", "2026-06-05T09:00:41Z")


def test_a_window_counts_and_samples_only_what_is_inside(vault):
    add(vault, "r", "the longest of all", "in", "inside", "also very long", ("s2", "outside"))
    page = unidentified(vault, started_at="2026-06-05T09:00:01Z", ended_at="2026-06-05T09:00:03Z")
    (voice,) = page.voices
    assert (voice.lines, voice.recordings, voice.last.second) == (2, 1, 2)
    assert [sample.text for sample in voice.samples] == ["in", "inside"]


def test_the_unidentified_cursor_carries_its_window(week):
    add(week, "r", "a", ("s2", "b"))
    cursor = unidentified(week, local_day="2026-06-05", limit=1).cursor
    assert unidentified(week, after=cursor).total == 2
    other = list_unidentified_speakers(week, after=cursor, local_day="2026-06-06")
    assert code(other) == code(list_speakers(week, after=cursor)) == "invalid_arguments"


def test_a_person_brings_all_their_voices_newest_recording_first(week):
    page = parse.list_speaker_lines(list_speaker_lines(week, "thu-call", "Mei:speaker_2"))
    assert (page.name, page.speaker_id, page.voices, page.total) == ("Mei", "spk_2", 2, 3)
    assert [each.recording_id for each in page.recordings] == [
        "thu-call",
        "tue-lunch",
        "mon-standup",
    ]


def test_recordings_that_start_together_go_by_latest_arrival(vault):
    for id in "abc":
        add(vault, id, "x", ("s2", "y"), voiceprints={"s1": "k", "s2": "k"})
    found = pages(list_speaker_lines, vault, "a", "s1", limit=1)
    assert [(r.recording_id, r.lines) for page in found for r in page.recordings] == [
        ("c", 2),
        ("b", 2),
        ("a", 2),
    ]


def test_the_lines_cursor_outlasts_naming_but_not_a_change_of_speaker(week):
    page = parse.list_speaker_lines(list_speaker_lines(week, "mon-standup", "speaker_3", limit=1))
    label_speaker(week, "mon-standup", "speaker_3", new_speaker_name="Tomas")
    rest = list_speaker_lines(week, "thu-workshop", "speaker_1", after=page.cursor)
    assert [r.recording_id for r in parse.list_speaker_lines(rest).recordings] == ["mon-standup"]
    other = list_speaker_lines(week, "mon-standup", "speaker_1", after=page.cursor)
    assert code(other) == "invalid_arguments"


def test_the_speaker_header_and_errors(week):
    assert list_speaker_lines(week, "sat-cafe", "speaker_3").startswith("# speaker=unidentified | ")
    dismiss_speaker(week, "sat-cafe", "speaker_3")
    dismissed = list_speaker_lines(week, "sat-cafe", "speaker_3:dismissed")
    assert dismissed.startswith("# speaker=unidentified:dismissed | voices=1 | recordings=1 |")
    assert code(list_speaker_lines(week, "nope", "speaker_1")) == "recording_not_found"
    assert code(list_speaker_lines(week, "mon-standup", "-")) == "speaker_label_not_found"
    assert code(list_speaker_lines(week, "tue-lunch", "speaker_2")) == "no_voiceprint"
    assert code(list_speaker_lines(week, "tue-lunch", None)) == "invalid_arguments"
