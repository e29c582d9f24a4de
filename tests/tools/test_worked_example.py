"""The specification, worked through on one small vault.

Every expected row was derived from the rules, and not copied from the tools' output. Lisbon is at
UTC+1 until its clocks go back at 01:00 UTC on 25 October 2026, which makes that day 25 hours long.
Tokyo is at UTC+9.
"""

# ruff: noqa: E501 (each expected row stands whole)

import re

import pytest

import hemory
from hemory import Line, Recording
from tests.tools.test_golden import FREE_WORDING

RECORDINGS = [
    Recording(
        "ferry",
        "2026-10-24T22:59:50Z",
        None,
        [
            Line(0, 4, "a", "The last ferry leaves at midnight."),
            Line(10, 12.5, "b", "Then we\tshould   run."),  # midnight in Lisbon
            Line(20, None, None, "[horn]"),
            Line(30, 31, "a", " "),  # it has no words, so it is dropped
        ],
        {"a": "captain", "b": "guest"},
        {"b": "Inês"},
    ),
    Recording(
        "call",
        "2026-10-25T08:00:00+09:00",  # the very instant of the second line above
        "Asia/Tokyo",
        [
            Line(15.9, 17, "x", "フェリーは何時？"),
            Line(0, 2, "y", "Ferry? Which FERRY?"),
            Line(25, 26, "z", "Mind the gap."),
        ],
        {"x": "aiko", "y": "guest", "z": None},
    ),
    Recording(
        "supper",
        "2026-10-25T23:59:59Z",  # the last second of the long day
        None,
        [Line(0, 1, "c", "Soup first."), Line(1, 3, "c", "Is the ferry story over?")],
        {"c": "captain"},
    ),
]

LONG_DAY = "2026-10-24T23:00:00Z~2026-10-26T00:00:00Z"
ASK_THE_CAPTAIN = {"recording_id": "supper", "speaker_label": "c"}
CAPTAIN_AT_SUPPER = """
2026-10-25 23:59:59 (Europe/Lisbon)→supper→c→ctx=2026-10-25T23:59:29Z~2026-10-26T00:00:30Z→Soup first.
2026-10-26 00:00:00 (Europe/Lisbon)→supper→c→ctx=2026-10-25T23:59:30Z~2026-10-26T00:00:32Z→Is the ferry story over?
"""
CAPTAIN_ON_THE_FERRY = """
2026-10-24 23:59:50 (Europe/Lisbon)→ferry→a→ctx=2026-10-24T22:59:20Z~2026-10-24T23:00:24Z→The last ferry leaves at midnight.
"""
AIKO = """
## unidentified 2 | lines=1 | recordings=1 | last=2026-10-25 08:00:15 (Asia/Tokyo)
2026-10-25 08:00:15 (Asia/Tokyo)→call→x→ctx=2026-10-24T22:59:45Z~2026-10-24T23:00:47Z→フェリーは何時？
"""

# Each step is a tool, its arguments, and its answer. `→` is a tab, `…` is a cursor, and where the
# wording is free only the status or the code is shown.
STEPS = [
    (
        "search_memory",
        {"local_day": "2026-10-25"},
        f"""
        # kw=* | window={LONG_DAY} | scanned=6 | more=false
        ## ferry 2026-10-25
        2026-10-25 00:00:00 (Europe/Lisbon)→Inês:b→Then we should run.
        ## call 2026-10-25
        2026-10-25 08:00:00 (Asia/Tokyo)→Inês:y→Ferry? Which FERRY?
        ## ferry 2026-10-25
        2026-10-25 00:00:10 (Europe/Lisbon)→-→[horn]
        ## call 2026-10-25
        2026-10-25 08:00:15 (Asia/Tokyo)→x→フェリーは何時？
        2026-10-25 08:00:25 (Asia/Tokyo)→z→Mind the gap.
        ## supper 2026-10-25
        2026-10-25 23:59:59 (Europe/Lisbon)→c→Soup first.
        """,
    ),
    (
        "search_memory",
        {"keywords": ["FERRY", "ﾌｪﾘｰ"], "limit": 2},
        """
        # kw=FERRY,ﾌｪﾘｰ | window=all | scanned=3 | more=true | cursor=…
        ## ferry 2026-10-24
        2026-10-24 23:59:50 (Europe/Lisbon)→a→The last ferry leaves at midnight.
        ## call 2026-10-25
        2026-10-25 08:00:00 (Asia/Tokyo)→Inês:y→Ferry? Which FERRY?
        """,
    ),
    (
        "search_memory",
        {"after": "…", "scan_limit": 1},
        """
        # kw=FERRY,ﾌｪﾘｰ | window=all | scanned=1 | more=true | cursor=…
        # note
        """,
    ),
    ("search_memory", {"after": "…", "keywords": ["soup"]}, "# error: invalid_arguments"),
    (
        "search_memory",
        {"after": "…"},
        """
        # kw=FERRY,ﾌｪﾘｰ | window=all | scanned=4 | more=false
        ## call 2026-10-25
        2026-10-25 08:00:15 (Asia/Tokyo)→x→フェリーは何時？
        ## supper 2026-10-26
        2026-10-26 00:00:00 (Europe/Lisbon)→c→Is the ferry story over?
        """,
    ),
    ("search_memory", {"started_at": "2026-10-25T00:00:00"}, "# error: invalid_arguments"),
    (
        "list_unidentified_speakers",
        {"limit": 1},
        """
        # window=all | total=2 | more=true | cursor=…
        ## unidentified 1 | lines=3 | recordings=2 | last=2026-10-26 00:00:00 (Europe/Lisbon)
        """
        + CAPTAIN_ON_THE_FERRY
        + CAPTAIN_AT_SUPPER,
    ),
    ("list_unidentified_speakers", {"after": "…"}, "# window=all | total=2 | more=false" + AIKO),
    (
        "label_speaker",
        {"recording_id": "call", "speaker_label": "z", "speaker_id": "spk_1"},
        "# error: no_voiceprint",
    ),
    (
        "label_speaker",
        ASK_THE_CAPTAIN | {"new_speaker_name": "INÊS"},
        "# error: speaker_name_conflict",
    ),
    ("label_speaker", ASK_THE_CAPTAIN | {"new_speaker_name": "Rui"}, "# ok"),
    ("label_speaker", ASK_THE_CAPTAIN | {"speaker_id": "spk_1"}, "# confirm_required"),
    ("dismiss_speaker", ASK_THE_CAPTAIN, "# error: already_identified"),
    ("dismiss_speaker", {"recording_id": "call", "speaker_label": "x"}, "# ok"),
    (
        "list_unidentified_speakers",
        {"local_day": "2026-10-25"},
        f"# window={LONG_DAY} | total=0 | more=false",
    ),
    (
        "manage_speaker",
        {"action": "update", "speaker_id": "spk_2", "notes": "Skipper.\n\nTall."},
        "# ok",
    ),
    (
        "manage_speaker",
        {"action": "create", "name": "Zé", "display_name": "Z", "notes": "Cook."},
        "# ok",
    ),
    (
        "list_speakers",
        {},
        """
        # total=3 | more=false
        spk_2→Rui→display=-→voices=1→recordings=2→last=2026-10-26→notes=Skipper. / Tall.
        spk_1→Inês→display=-→voices=1→recordings=2→last=2026-10-25→notes=-
        spk_3→Zé→display=Z→voices=0→recordings=0→last=-→notes=Cook.
        """,
    ),
    (
        "manage_speaker",
        {
            "action": "merge",
            "source_speaker_id": "spk_2",
            "target_speaker_id": "spk_3",
            "confirm": True,
        },
        "# ok",
    ),
    (
        "list_speaker_lines",
        {"recording_id": "ferry", "speaker_label": "Z:a"},
        """
        # speaker=Z (spk_3) | voices=1 | recordings=2 | more=false
        ## supper | started=2026-10-25 23:59:59 (Europe/Lisbon) | lines=2
        """
        + CAPTAIN_AT_SUPPER
        + "## ferry | started=2026-10-24 23:59:50 (Europe/Lisbon) | lines=1"
        + CAPTAIN_ON_THE_FERRY,
    ),
    ("manage_speaker", {"action": "delete", "speaker_id": "spk_1"}, "# confirm_required"),
    ("manage_speaker", {"action": "delete", "speaker_id": "spk_1", "confirm": True}, "# ok"),
    (
        "search_memory",
        {"ended_at": "2026-10-24T23:00:25Z", "recording_id": "call", "newest_first": True},
        """
        # kw=* | window=*~2026-10-24T23:00:25Z | scanned=5 | more=false
        ## call 2026-10-25
        2026-10-25 08:00:15 (Asia/Tokyo)→x:dismissed→フェリーは何時？
        2026-10-25 08:00:00 (Asia/Tokyo)→y→Ferry? Which FERRY?
        """,
    ),
    (
        "list_speakers",
        {},
        """
        # total=1 | more=false
        spk_3→Zé→display=Z→voices=1→recordings=2→last=2026-10-26→notes=Cook. / Skipper. / Tall.
        """,
    ),
]


def test_the_seven_tools_over_speech(new_vault):
    vault, cursor = new_vault("Europe/Lisbon"), None
    hemory.add_recordings(vault, RECORDINGS)
    for tool, arguments, expected in STEPS:
        given = {name: cursor if value == "…" else value for name, value in arguments.items()}
        answer = getattr(hemory, tool)(vault, **given)
        if match := re.search(r"cursor=(\S+)", answer):
            cursor, answer = match[1], answer.replace(match[1], "…")
        rows = [(FREE_WORDING.match(row) or [row])[0] for row in answer.split("\n")]
        shown = [row.strip().replace("→", "\t") for row in expected.split("\n") if row.strip()]
        assert rows == shown, (tool, arguments)


@pytest.mark.parametrize(
    ("query", "options", "expected"),
    [
        (
            "FERRY  times",
            {},
            'trip#1 assistant: {"q":"ferry times","to":"Cacilhas"}\nold#0 user: Ferry times, please',
        ),
        ("ferry", {"limit": 1, "snippet_chars": 11}, 'trip#1 assistant: …":"ferry ti…\n(+2 more)'),
        ("ferry", {"conversation_id": "old", "snippet_chars": 7}, "old#0 user: Ferry t…"),
        ("ÚLTIMO", {}, "no matches"),  # only A to Z are folded
        ("último", {}, "trip#2 unknown: O último ferry"),
        (" \n", {}, "query is required"),
    ],
)
def test_transcript_search(vault, query, options, expected):
    call = {"type": "tool_use", "input": {"to": "Cacilhas", "q": "ferry times"}}
    result = {"type": "tool_result", "content": [{"type": "text", "text": "O último ferry"}]}
    trip = [
        {"role": "user", "content": "When can we cross?"},
        {"role": "assistant", "content": [call]},
        {"content": [result]},
    ]
    vault.conversations.save("old", [{"role": "user", "content": " Ferry\ntimes, please"}])
    vault.conversations.save("trip", trip)
    assert hemory.transcript_search(vault, query, **options) == expected
