"""Every tool, by name, in the order in which a toolkit offers them."""

from hemory._tools import (
    dismiss_speaker,
    label_speaker,
    list_speaker_lines,
    list_speakers,
    list_unidentified_speakers,
    manage_speaker,
    search_memory,
    transcript_search,
)
from hemory._tools.declaration import Declaration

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
    ]
}
