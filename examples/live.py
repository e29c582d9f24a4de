"""A live recorder that crashes and starts again, with a reader that follows it."""

import hemory
from hemory import Line, Recording, parse

# What a streaming recogniser sends: a guess at each line, and then its final form.
EVENTS = [
    (Line(0, 1, "Ana Lima", "Shall we"), Line(0, 2, "Ana Lima", "Shall we begin?")),
    (Line(3, 4, "Ana Lima", "The shells"), Line(3, 6, "Bo Chen", "The shelves ship on Thursday.")),
    (Line(7, 8, "Ana Lima", "Good"), Line(7, 8, "Ana Lima", "Good.")),
]


def record(vault, events):
    # Beginning it again changes nothing, and tells how far the last run came.
    size = hemory.add_recording(vault, Recording("standup", "2026-06-05T09:00Z")).line_count
    for guess, final in events[size:]:
        size = hemory.append_lines(vault, "standup", [guess], at=size, by_name=True).line_count
        revised = {"text": final.text, "speaker": final.speaker, "end": final.end}
        hemory.edit_line(vault, "standup", size, **revised, by_name=True)


def follow(vault, seen):
    """Print the lines after the first `seen`. With none, the page is empty."""
    page = hemory.read_transcript(vault, recording_id="standup", at=seen + 1)
    for line in parse.read_transcript(page).lines:
        print(f"{line.name}: {line.text}")
        seen = line.number
    return seen


vault = hemory.MemoryVault("UTC")  # yours: SQLiteVault("life.db")
record(vault, EVENTS[:2])  # and here it crashes
seen = follow(vault, follow(vault, 0))
record(vault, EVENTS)
follow(vault, seen)
