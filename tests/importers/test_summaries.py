"""The summaries that files bring."""

import pytest

import hemory
from hemory import get_summaries, import_file

GIST = "The roof starts in July."
TURNS = "**Ana Ruiz:** Can you start in July?\n\n**Ben Okoro:** Yes, in the second week.\n\n"
SEGMENTS = [
    {"start": n, "end": n + 1, "text": text} for n, text in enumerate(["July?", "Yes.", "Tea?"])
]


def notes(gist=GIST, more=""):
    return f"# Roof call\n\n## Summary\n\n{gist}\n\n## Transcript\n\n{TURNS}{more}"


def quote(text, ms):
    return {"type": "blockquote", "content": text, "startOffsetMs": ms, "speakerName": "Ana"}


LIFELOG = {
    "startTime": "2026-06-05T09:00:00Z",
    "title": "Roof call",
    "contents": [
        {"type": "heading1", "content": "Roof call"},
        {
            "type": "heading2",
            "content": GIST,
            "children": [quote("July?", 0), quote("Yes.", 1_000)],
        },
        {"type": "heading2", "content": "Drinks"},
        quote("Tea?", 2_000),
    ],
}
WHOLE = [(None, None, GIST)]
FILES = {
    "notes above.md": (notes(), WHOLE),
    "notes below.md": (f"## Transcript\n\n{TURNS}## Key takeaways\n\n{GIST}\n", WHOLE),
    "show notes.md": (
        f"# Roofs\n\n{GIST}\n\nThis transcript has errors.\n\n## Transcript\n\n{TURNS}",
        WHOLE,
    ),
    "front matter.md": (
        f"---\ndescription: >\n  The roof\n  starts in July.\nguest: Ben\n---\n{TURNS}",
        WHOLE,
    ),
    "podcast.html": (f"<p>{GIST}</p><cite>Ana:</cite><time>0:00</time><p>July?</p>", WHOLE),
    "no notes.md": (f"# Roof call\n\nDate: June 5, 2026\n\n## Transcript\n\n{TURNS}", []),
    "fathom.txt": (
        "0:00 - Ana Ruiz\n  July?\n\n0:07 - Ben Okoro\n  Yes.\n"
        "  ACTION ITEM: Order tiles - WATCH: https://example.com/x\n\n0:15 - Ana Ruiz\n  Good.\n",
        [(2, 2, "ACTION ITEM: Order tiles")],
    ),
    "omi.json": (
        {
            "transcript_segments": SEGMENTS,
            "structured": {"overview": GIST, "action_items": [{"description": "Order tiles."}]},
        },
        [(None, None, f"{GIST} Order tiles.")],
    ),
    "limitless.json": (LIFELOG, [(1, 2, GIST), (3, 3, "Drinks")]),
    "reply.json": ({"segments": SEGMENTS, "summary": GIST}, WHOLE),
    "chapters.json": (
        {
            "audio_duration": 3,
            "utterances": [{"start": 0, "text": "July?"}, {"start": 2_000, "text": "Tea?"}],
            "chapters": [{"start": 0, "end": 1_500, "summary": GIST}],
        },
        [(1, 1, GIST)],
    ),
}


def imported(vault, path, **options):
    id = import_file(vault, path, **options).recordings[0].recording_id
    return id, [
        (each.first, each.last, each.text) for each in get_summaries(vault, recording_id=id)
    ]


@pytest.mark.parametrize("name", FILES)
def test_it_is_kept_once_and_not_as_speech(vault, write, name):
    content, expected = FILES[name]
    path = write(content, name)
    assert imported(vault, path)[1] == imported(vault, path)[1] == expected
    assert "roof" not in hemory.search_memory(vault).lower().replace("roof-call", "")


def test_it_follows_its_file_but_never_overwrites_an_agents(vault, write):
    path = write(notes(), "call.md")
    id, _ = imported(vault, path)
    write(notes(more="**Ana Ruiz:** Good."), "call.md")
    imported(vault, path)
    assert get_summaries(vault, recording_id=id)[0].outdated
    write(notes("Newer.", "**Ana Ruiz:** Good."), "call.md")
    assert imported(vault, path)[1] == [(None, None, "Newer.")]
    assert imported(vault, write(notes(), "old copy.md"))[1] == [(None, None, "Newer.")]
    hemory.save_summary(vault, "Mine.", recording_id=id)
    assert imported(vault, path, replace=True)[1] == [(None, None, "Mine.")]


@pytest.mark.parametrize(
    "erase",
    [
        lambda vault, id: hemory.forget(vault, containing="second week"),
        lambda vault, id: hemory.forget(vault, containing="roof starts"),
        lambda vault, id: hemory.delete_summary(vault, recording_id=id),
    ],
)
@pytest.mark.parametrize("replace", [False, True])
def test_no_import_brings_an_erased_one_back(vault, write, erase, replace):
    erase(vault, imported(vault, write(notes(), "call.md"))[0])
    assert (
        imported(vault, write(notes(more="**Ana Ruiz:** Good."), "call.md"), replace=replace)[1]
        == []
    )


def test_a_long_one_is_cut_with_a_warning_and_loses_its_credentials(vault, write):
    key = "sk-ant-api03-" + "Xy7Qw2Lm9Zb4" * 4
    report = import_file(vault, write(notes(f"Use {key}. " + f"{GIST} " * 300), "call.md"))
    (summary,) = get_summaries(vault, recording_id=report.recordings[0].recording_id)
    assert (len(summary.text), summary.text[:13], sum(report.redacted.values())) == (
        4_000,
        "Use [redacted",
        1,
    )
    assert "its summary was cut at 4,000 code points" in report.warnings
