"""A restricted vault prints what a vault prints that only ever held its transcripts."""

import re
from datetime import UTC, datetime, timedelta
from io import StringIO
from random import Random

import pytest

import hemory
from hemory import (
    InvalidInputError,
    Line,
    MemoryVault,
    NotFoundError,
    ReadOnlyError,
    Recording,
    Toolkit,
    Voiceprint,
    add_recording,
    edit_transcript,
    forget,
    get_changes,
    get_recording,
    get_speakers,
    iter_recordings,
    manage_speaker,
    restrict,
    save_summary,
    set_owner,
)
from hemory.backend import Selection
from hemory.integrations import openai
from tests.helpers import add, dump, texts
from tests.importers.logs import claude, jsonl

WORDS = "budget budgets tea shelves doctor doctors biopsy order 预算 getTotal the of and".split()
PEOPLE = ["Ana Lopez", "Ana Berg", "Dr Okafor", "Mei"]
START = datetime(2026, 6, 1, tzinfo=UTC)
CONDITIONS = [
    ({"tags": ["work"]}, lambda each: "work" in each["tags"]),
    (
        {"tags": ["work", "home"], "without_tags": ["health"]},
        lambda e: {*e["tags"]} and "health" not in e["tags"],
    ),
    ({"project": "/src/a"}, lambda each: each["project"] in ("/src/a", "/src/a/b")),
    (
        {"source": "speech", "without": ["t0", "t3"]},
        lambda e: not e["project"] and e["id"] not in ("t0", "t3"),
    ),
    ({"tags": []}, lambda each: False),
]


def random_transcripts(chance):
    for number in range(14):
        own = f"unique{'abcdefghijklmn'[number] * 2}"
        said = [
            " ".join(chance.choices([*WORDS, own], k=chance.randint(1, 7)))
            for _ in range(chance.choice([1, 4, 9, 45]))
        ]
        yield {
            "id": f"t{number}",
            "title": chance.choice([None, f"About {own} {chance.choice(WORDS)}"]),
            "tags": chance.sample(["work", "home", "health"], chance.randint(0, 2)),
            "project": chance.choice([None] * 5 + ["/src/a", "/src/a/b", "/src/ab"]),
            "start": START + timedelta(seconds=chance.choice([0, 7, 100, 90_000]) * number),
            "voices": chance.sample([*PEOPLE, "stranger", "radio"], 3),
            "said": [(chance.randrange(3), text) for text in said],
        }


def fill(vault, transcripts):
    for each in transcripts:
        details = {"title": each["title"], "tags": each["tags"]}
        if each["project"]:
            roles = ["user", "assistant", "tool"]
            messages = [{"role": roles[who], "content": text} for who, text in each["said"]]
            times = [each["start"]] * len(messages)
            vault.conversations.save(
                each["id"], messages, project=each["project"], times=times, **details
            )
            continue
        lines = [Line(3 * at, None, f"s{who}", text) for at, (who, text) in enumerate(each["said"])]
        voices = {f"s{at}": voice for at, voice in enumerate(each["voices"])}
        names = {label: voice for label, voice in voices.items() if voice in PEOPLE}
        add_recording(
            vault, Recording(each["id"], each["start"], None, lines, voices, names, **details)
        )
    for each in transcripts:
        if len(each["said"]) > 4:
            where = {"conversation_id" if each["project"] else "recording_id": each["id"]}
            save_summary(vault, f"A biopsy verdict: {each['said'][0][1]}", **where, first=2, last=8)
    if any(each.name == "Mei" for each in get_speakers(vault)):
        set_owner(vault, "Mei")
    return vault


def calls(transcripts):
    filters = [
        {},
        {"speaker": "me"},
        {"speaker": "Ana"},
        {"present": ["Okafor"]},
        {"tag": "health"},
    ]
    filters += [
        {"speaker": "Okafr"},
        {"when": "2026-06-01"},
        {"project": "src"},
        {"roles": ["user"]},
    ]
    for each in filters:
        yield "find_passages", {"query": "budget for the doctor", **each}
        yield "list_transcripts", {"limit": 3, **each}
        yield "list_transcripts", {"keywords": ["tea", "unique"], **each}
    for query in (
        "uniquezz biopsi",
        "verdict",
        "What did Dr Okafor say?",
        '"tea shelves"',
        "total 预算",
        "about",
    ):
        yield "find_passages", {"query": query}
        yield "check_claims", {"claims": [query, f"{query} had 3 cups with Zed"]}
    for order in True, False:
        yield "search_memory", {"keywords": ["biopsy"], "limit": 7, "newest_first": order}
    yield "search_memory", {"local_day": "2026-06-01"}
    yield "transcript_search", {"query": "unique"}
    for tool in "list_speakers", "list_unidentified_speakers", "suggest_speakers":
        yield tool, {"limit": 2}
    for each in transcripts:
        named = {"conversation_id" if each["project"] else "recording_id": each["id"]}
        yield "read_transcript", named | {"at": "-3"}
        yield "read_transcript", named | {"digest": True}
        yield "find_passages", {"query": f"unique{'abcdefghijklmn'[int(each['id'][1:])] * 2}"}
        yield "find_passages", named | {"query": "tea"}
        yield "search_memory", {"recording_id": each["id"], "limit": 20}
        yield "transcript_search", {"query": "tea", "conversationId": each["id"]}
        yield "list_speaker_lines", {"recording_id": each["id"], "speaker_label": "s0", "limit": 2}


def pages(toolkit, tool, arguments):
    text = toolkit.call(tool, arguments).text
    yield re.sub(r"cursor=\S+|spk_\d+", "…", text)
    if cursor := re.search(r"cursor=(\S+)", text):
        yield from pages(toolkit, tool, arguments | {"after": cursor[1]})


@pytest.mark.parametrize("seed", range(len(CONDITIONS)))
def test_every_reading_tool_prints_what_the_smaller_vault_does(vault, seed):
    transcripts, (conditions, is_inside) = (
        list(random_transcripts(Random(seed))),
        CONDITIONS[seed % 5],
    )
    view = restrict(vault, **conditions)
    fill(vault, transcripts)  # after the view was made
    small = fill(MemoryVault(), list(filter(is_inside, transcripts)))
    ours, theirs = (Toolkit(each, page_chars=2_000, scan_limit=40) for each in (view, small))
    asked = list(calls(transcripts))
    assert {tool for tool, _ in asked} == {tool.name for tool in ours if tool.read_only}
    for call in asked:
        assert list(pages(ours, *call)) == list(pages(theirs, *call)), call
    assert list(iter_recordings(view)) == list(iter_recordings(small))
    assert view.conversations.list() == small.conversations.list()
    assert [(e.name, e.lines) for e in get_speakers(view)] == [
        (e.name, e.lines) for e in get_speakers(small)
    ]


def test_nothing_of_the_rest_is_in_an_export_the_journal_or_a_suggestion(vault):
    for id, tag, vector in ("standup", "work", [1, 0]), ("biopsy", "health", [1, 1.2]):
        add(vault, id, f"The {id}.", tags=[tag], voiceprints={"s1": Voiceprint(vector, "m", 0.7)})
    add(vault, "visit", "Breathe.", names={"s1": "Dr Okafor"})
    manage_speaker(vault, "create", name="Oncologist")
    view = restrict(vault, tags=["work"])
    assert "biopsy" in Toolkit(vault).call("suggest_speakers", {}).text
    shown = dump(view) + Toolkit(view).call("suggest_speakers", {}).text + str(get_changes(view))
    assert re.findall("standup|biopsy|health|Okafor|Oncologist|visit", shown) == ["standup"] * 2
    with pytest.raises(NotFoundError):
        get_recording(view, "biopsy")


def test_it_follows_edits_and_erasures_narrows_further_and_cannot_write(vault):
    add(vault, "a", "One.", "Two.", tags=["work"])
    add(vault, "b", "Three.", started_at="2026-07-01T00:00Z")
    view = restrict(vault, tags=["WORK"])
    edit_transcript(vault, recording_id="b", tags=["work"])
    forget(vault, containing="Two")
    assert (texts(view), texts(restrict(view, without=["a"]))) == (["One.", "Three."], ["Three."])
    with pytest.raises(ReadOnlyError):
        forget(view, recording_id="a")
    assert "vault_read_only" in manage_speaker(view, "create", name="Eve")


@pytest.mark.parametrize(
    "conditions", [{"project": " "}, {"without_tags": [""]}, {"source": "all"}]
)
def test_a_blank_condition_is_refused(conditions):
    with pytest.raises(InvalidInputError):
        restrict(MemoryVault(), **conditions)


def test_people_have_no_notes(vault):
    add(vault, "standup", "Hello.", names={"s1": "Dana"}, tags=["work"])
    hemory.manage_speaker(vault, "update", speaker_id="spk_1", notes="Has zorblaxitis.")
    share = restrict(vault, tags=["work"])
    assert [(each.name, each.notes) for each in hemory.get_speakers(share)] == [("Dana", None)]
    assert "zorblaxitis" not in hemory.list_speakers(share) + dump(share)


def _restored(vault):
    hemory.restore_vault(copy := hemory.MemoryVault(), StringIO(dump(vault)))
    return copy


@pytest.mark.parametrize("reopened", [lambda vault: vault, _restored], ids=["same", "restored"])
@pytest.mark.parametrize(
    "how", ["lines", "recording", "append", "save", "record", "sync", "deleted"]
)
def test_what_grows_after_all_of_it_was_erased_is_restricted_as_before(vault, write, how, reopened):
    said = ["My card number is 4111.", "The diagnosis is zorblaxitis."]
    history = [{"role": "user", "content": text} for text in said]
    rows = [claude(str(at), "user", text) for at, text in enumerate(said)]
    where = {"recording_id" if how in ("lines", "recording") else "conversation_id": "s1"}
    if how in ("lines", "recording"):
        add(vault, "s1", said[0])
    elif how in ("sync", "deleted"):
        hemory.sync(vault, [write(jsonl(rows[0]), "logs/s1.jsonl").parent])
    else:
        openai.record(vault, "s1", history[:1])
    project = {"project": "/clinic"} if "conversation_id" in where else {}
    hemory.edit_transcript(vault, **where, tags=["health"], **project)
    vault.conversations.delete("s1") if how == "deleted" else hemory.forget(vault, **where)
    vault = reopened(vault)
    {
        "lines": lambda: hemory.append_lines(vault, "s1", [hemory.Line(1, 2, "s1", said[1])]),
        "recording": lambda: add(vault, "s1", *said),
        "append": lambda: vault.conversations.append("s1", history[1:]),
        "save": lambda: vault.conversations.save("s1", [{"role": "assistant", "content": said[1]}]),
        "record": lambda: openai.record(vault, "s1", history),
    }.get(how, lambda: hemory.sync(vault, [write(jsonl(*rows), "logs/s1.jsonl").parent]))()
    (transcript,) = hemory.get_transcripts(vault, ["zorblaxitis"])
    assert (transcript.tags, transcript.project) == (("health",), project.get("project"))
    assert list(hemory.get_transcripts(restrict(vault, without_tags=["health"]))) == []


def test_the_name_of_a_folder_is_refused_unless_a_chat_has_just_that_project(vault):
    vault.conversations.save("a", [{"role": "user", "content": "Hi."}], project="/src/shop")
    with pytest.raises(hemory.InvalidInputError, match="whole path"):
        restrict(vault, project="shop")
    vault.conversations.save("b", [{"role": "user", "content": "Hi."}], project="shop")
    assert restrict(vault, project="shop").conversations.list() == ["b"]


def test_the_views_reader_counts_no_hit_outside(vault):
    add(vault, "in", "Tea.", "More tea.")
    add(vault, "out", "Tea.")
    with hemory.restrict(vault, without=["out"]).read() as reader:
        counts, further_lines = reader.count_hits(Selection(), ["tea"])
        assert sum(counts.values()) + len(list(further_lines)) == 2
