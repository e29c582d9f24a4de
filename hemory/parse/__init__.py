"""From a tool's text to typed records: one function for each tool, under the tool's name.

This is for programs that have only a tool's text, such as a test of an agent. A parser reads only
that text (a *page* of results), so its record holds no more than the page shows.

Read `_specified` first: it has the shared helpers, and the parsers of `save_summary` and of the
eight tools that follow published interfaces (see `docs/specification.md`). Their records are in
`_records`. `_further` has the other tools' parsers and records.
"""

from hemory.parse._further import (
    CheckedClaim,
    ClaimsPage,
    Passage,
    PassagesPage,
    ReadPage,
    Suggestion,
    SuggestionsPage,
    SummaryRow,
    TranscriptLine,
    TranscriptRow,
    TranscriptsPage,
    check_claims,
    find_passages,
    list_transcripts,
    read_transcript,
    suggest_speakers,
    undo_speaker_change,
)
from hemory.parse._records import (
    MessageHit,
    MessageHits,
    Outcome,
    RecordingSamples,
    Sample,
    SearchPage,
    SpeakerLinesPage,
    SpeakerRow,
    SpeakersPage,
    SpokenLine,
    ToolError,
    UnidentifiedPage,
    UnidentifiedVoice,
)
from hemory.parse._specified import (
    dismiss_speaker,
    label_speaker,
    list_speaker_lines,
    list_speakers,
    list_unidentified_speakers,
    manage_speaker,
    save_summary,
    search_memory,
    transcript_search,
)

__all__ = [
    "CheckedClaim",
    "ClaimsPage",
    "MessageHit",
    "MessageHits",
    "Outcome",
    "Passage",
    "PassagesPage",
    "ReadPage",
    "RecordingSamples",
    "Sample",
    "SearchPage",
    "SpeakerLinesPage",
    "SpeakerRow",
    "SpeakersPage",
    "SpokenLine",
    "Suggestion",
    "SuggestionsPage",
    "SummaryRow",
    "ToolError",
    "TranscriptLine",
    "TranscriptRow",
    "TranscriptsPage",
    "UnidentifiedPage",
    "UnidentifiedVoice",
    "check_claims",
    "dismiss_speaker",
    "find_passages",
    "label_speaker",
    "list_speaker_lines",
    "list_speakers",
    "list_transcripts",
    "list_unidentified_speakers",
    "manage_speaker",
    "read_transcript",
    "save_summary",
    "search_memory",
    "suggest_speakers",
    "transcript_search",
    "undo_speaker_change",
]
