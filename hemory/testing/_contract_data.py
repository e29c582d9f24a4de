"""The test data of `VaultContract`, the test suite for storage backends.

It is small, but full of edge cases, such as equal times and text that needs escaping. A *voice* is
one speaker across recordings. *Folding* normalises text for matching: NFKC, and no letter case.
"""

from itertools import product
from typing import Any

from hemory._storage import records
from hemory._storage.lines import AFTER_ALL, BEFORE_ALL, LineKey, Selection, StoredLine
from hemory._storage.records import RecordingRecord, VoiceRecord
from hemory._vault import Vault

_NOON = 1_780_660_800_000  # 2026-06-05T12:00:00Z
_HOUR = 3_600_000
# Text that breaks careless SQL: quotes, LIKE's wildcards, a backslash, and 3- and 4-byte UTF-8.
_ODD = "O'Neil \"%_\\ 茶 \U0001f375"

# The first two start together, the third is stored later but starts earlier, and
# the fourth is from before 1970.
RECORDINGS = [
    RecordingRecord(
        1, "a", _NOON, "Asia/Shanghai", 70, _ODD, _NOON + 31 * _HOUR, 0, "a\nb", _ODD, "title", -5
    ),
    RecordingRecord(2, "A", _NOON, None, 70),
    RecordingRecord(3, "a'%茶", _NOON - 2 * _HOUR, None, 30),
    RecordingRecord(4, "old", -2_000_000_000_000, None, 4),
]
VOICES = [
    VoiceRecord(1, "key:a", person=1, ever_decided=True),
    VoiceRecord(2, "key:A", dismissed=True, ever_decided=True),
    VoiceRecord(3),
    VoiceRecord(4, person=1),
    VoiceRecord(5, f"name:{_ODD}"),  # never speaks
]
# For each recording, the voices that speak in turn. None is a line without a voice.
_SPEAKERS: dict[int, list[int | None]] = {1: [1, 2, None], 2: [3, 1, 1, None], 3: [4, 3], 4: [3]}
# The texts of lines: very short ones, the syntax of LIKE and of full-text queries, text that
# folding changes, and ties in length.
TEXTS = [
    *(
        "ok",
        "OK",
        "x",
        "it's AB-12",
        "it’s 100% true",
        "snake_case",
        'say "hi" OR *',
        "back\\slash",
    ),
    *("明天买茶叶", "茶", "预算，下周再定。", "Straße", "crème", "İstanbul", "ＡＢＣ", "да"),
    *("\U0001f375" * 9, "ten chars.", "Ten chars!"),
]
# Each list is the folded keywords of one search. Some match nothing, or would match only if the
# end of one line were joined to the start of the next.
KEYWORDS = [
    *(["x"], ["q"], ["ok"], ["zq"], ["e"], ["茶"], ["茶叶", "咖啡"], ["д"], ["è"], ["\U0001f375"]),
    *(["%"], ["a_"], ["_"], ['"hi"'], ["or *"], ["\\"], ["it's"], ["ab-12"], ["strasse"], ["abc"]),
    *(["istanbul"], ["creme"], ["预算,下周"], ["ten chars", "ok"], ["ok x"], ["chars! ten"]),
    *(["s a"], ["n c"], ["x o"]),
]
VOICE_SETS = [frozenset(each) for each in ([1], [3], [1, 4], [5], [], range(1, 100))]
# Ranges of line keys, each as the `start` and `stop` of a `Selection`. A key is
# (spoken_ms, recording, position).
SPANS: list[tuple[LineKey, LineKey]] = [
    (BEFORE_ALL, AFTER_ALL),
    ((_NOON, 0, 0), (_NOON + 1, 0, 0)),
    ((_NOON + 1, 0, 0), (_NOON + 9 * _HOUR, 0, 0)),
    ((_NOON, 1, 10), (_NOON + 1000, 2, 9)),  # each end falls between lines of equal time
    (BEFORE_ALL, (_NOON, 0, 0)),
    ((_NOON + 999 * _HOUR, 0, 0), AFTER_ALL),
]


def _lines(recording: RecordingRecord) -> list[StoredLine]:
    """Make a recording's lines, whose order in time differs from their order of position."""
    lines, speakers = [], _SPEAKERS[recording.number]
    for position in range(recording.line_count):
        step = position * 3 % 7  # out of order, and seven instants for all the lines
        ms = recording.started_ms + [0, 1000, 1001, 2 * _HOUR, 8 * _HOUR, 30 * _HOUR, 0][step]
        voice = speakers[position % len(speakers)]
        label = f"s{voice}" if voice or position % 2 else None
        text = TEXTS[(position + recording.number) % len(TEXTS)]
        lines.append(StoredLine(ms, recording.number, position, ms + 1500, label, voice, text))
    return lines


_LABELS = [
    (recording, voice) for recording, voices in _SPEAKERS.items() for voice in dict.fromkeys(voices)
]
# These have values that a database might alter: "007" and "0e12" look like numbers, 0.1 + 0.2 needs
# all its digits, the integers need 64 bits, and the JSON has its own spacing.
RECORDS: list[records.Record] = [
    records.SettingsRecord(1, "Asia/Tokyo", 2, 2**40, "v", owners="1 2"),
    *RECORDINGS,
    *VOICES,
    *(
        records.LabelRecord(number, recording, f"s{voice}", voice, "key", _ODD, None, voice == 2)
        for number, (recording, voice) in enumerate(_LABELS, 1)
    ),
    records.PersonRecord(1, _ODD, None, "one\ntwo"),
    records.PersonRecord(2, "007", "7.0", None),
    records.EmbeddingRecord(1, "model", 0.1 + 0.2, bytes(range(256))),
    records.EmbeddingRecord(2, "model", None, bytes(8)),
    records.CentroidRecord(1, "model", 2, bytes(range(256))),
    records.ConversationRecord(1, "chat 1", 9, 2, _ODD, "/a", -1, _NOON, 0, _ODD, "project", 7),
    records.ConversationRecord(2, "Chat 1", 8, 0),
    records.MessageRecord(1, 1, 0, '{"role":"user","content":"茶\\u0000"}'),
    records.MessageRecord(2, 1, 1, '{"z": 1.0,  "a": null}', _NOON),
    records.ReceiptRecord(2**59, _NOON, "ok", "# ok: 茶", True),
    records.ApprovalRecord(2**59, 2**58, _NOON),
    records.RosterRecord(1, "{}"),
    records.SummaryRecord(257, 1, 0, 9, _ODD, 5, "edited", is_whole=True),
    records.GapRecord(2**40, 1, 0, "forgotten", "[]", 2**60),
    records.SourceRecord(1, start_is_guess=True, path_hash="0e12", inode="00"),
    records.SourceRecord(2, is_marked=True),
    records.MarkRecord(2**62 + 1, 1),
]

# Calls of tools on `sample_vault`: the arguments of a merge, and the reads that follow each change.
MERGE = {
    "action": "merge",
    "source_speaker_id": "spk_3",
    "target_speaker_id": "spk_2",
    "confirm": True,
}
READS: list[tuple[str, dict[str, Any]]] = [
    ("search_memory", {"keywords": ["budget", "预算"]}),
    ("search_memory", {"local_day": "2026-06-04", "limit": 5}),
    ("search_memory", {"speaker_id": "spk_2", "newest_first": True}),
    ("search_memory", {"recording_id": "thu-call", "newest_first": True}),
    ("list_speakers", {}),
    ("list_unidentified_speakers", {"limit": 2}),
    ("list_unidentified_speakers", {"started_at": "2026-06-04T08:01:00Z"}),
    ("list_speaker_lines", {"recording_id": "thu-call", "speaker_label": "speaker_2"}),
    ("transcript_search", {"query": "TEA"}),
    ("find_passages", {"query": "What did Mei say about tea, 预算 and the shelfs?"}),
    ("find_passages", {"query": '"oak" budgets', "local_day": "2026-06-04"}),
    ("list_transcripts", {"limit": 5}),
    ("list_transcripts", {"keywords": ["tea"], "ended_at": "2026-06-04T10:00:00Z"}),
    ("list_transcripts", {"started_at": "2026-06-04T08:03:00Z"}),
    ("read_transcript", {"recording_id": "thu-call", "at": 3, "before": 1}),
]


def selections() -> list[Selection]:
    """Combine every range of keys with every filter by recording and by voices."""
    filters = product(SPANS, (None, 2), (None, *VOICE_SETS))
    return [Selection(*span, recording, voices) for span, recording, voices in filters]


def fill(vault: Vault) -> list[StoredLine]:
    """Store `RECORDS` and the lines of `RECORDINGS`. Return the lines by recording and position."""
    by_recording = [_lines(recording) for recording in RECORDINGS]
    with vault.write() as writer:
        writer.put(RECORDS)
    for batch in (slice(0, 60), slice(60, 61), slice(61, None)):  # as live transcription would
        for lines in by_recording:
            with vault.write() as writer:
                writer.add_lines(lines[batch])
    return [line for lines in by_recording for line in lines]
