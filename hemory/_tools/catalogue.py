"""Every tool, by name, in the order in which a toolkit offers them."""

from hemory._tools import (
    dismiss_speaker,
    label_speaker,
    list_speaker_lines,
    list_speakers,
    list_unidentified_speakers,
    manage_speaker,
    save_summary,
    search_memory,
    suggest_speakers,
    transcript_search,
    undo_speaker_change,
)
from hemory._tools.declaration import Declaration
from hemory._tools.questions import find_passages, list_transcripts, read_transcript

TOOLS: dict[str, Declaration] = {
    declaration.name: declaration
    for declaration in [
        search_memory.DECLARATION,
        list_speakers.DECLARATION,
        list_unidentified_speakers.DECLARATION,
        list_speaker_lines.DECLARATION,
        label_speaker.DECLARATION,
        dismiss_speaker.DECLARATION,
        manage_speaker.DECLARATION,
        transcript_search.DECLARATION,
        find_passages.DECLARATION,
        list_transcripts.DECLARATION,
        read_transcript.DECLARATION,
        suggest_speakers.DECLARATION,
        undo_speaker_change.DECLARATION,
        save_summary.DECLARATION,
    ]
}
