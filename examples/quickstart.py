"""Fill a SQLite vault, search it, name a voice, and see the name across recordings."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from hemory import (
    Line,
    Recording,
    SQLiteVault,
    add_recording,
    label_speaker,
    list_unidentified_speakers,
    search_memory,
)

# A label such as speaker_1 holds in one recording. Its voiceprint, here a key from whatever
# diarizes the audio, says that the speaker_2 of Monday is the speaker_1 of Friday.
MONDAY = Recording(
    id="standup",
    started_at="2026-06-01T09:30:00+08:00",
    lines=[
        Line(0.0, 2.5, "speaker_1", "Where are we with the budget?"),
        Line(3.0, 7.0, "speaker_2", "预算已经超了百分之八。"),
    ],
    voiceprints={"speaker_2": "voice-17"},
    names={"speaker_1": "Noor"},
)
FRIDAY = Recording(
    id="call",
    started_at="2026-06-05T16:00:00+08:00",
    lines=[Line(0.0, 4.0, "speaker_1", "Good news: we are back within budget.")],
    voiceprints={"speaker_1": "voice-17"},
)

sys.stdout.reconfigure(encoding="utf-8")  # which a pipe on Windows is not

with TemporaryDirectory() as folder, SQLiteVault(Path(folder, "life.db"), "Asia/Shanghai") as vault:
    add_recording(vault, MONDAY)
    add_recording(vault, FRIDAY)

    print("What was said about the budget?")
    print(search_memory(vault, ["budget", "预算"]))

    print("\nWhose voice has no name yet?")
    print(list_unidentified_speakers(vault))

    print("\nName it once…")
    print(label_speaker(vault, "standup", "speaker_2", new_speaker_name="Mei"))

    print("\n…and the name shows in every recording.")
    print(search_memory(vault, ["budget", "预算"]))
