"""The ground truth of what was said, for agents.

A *vault* holds speech transcripts and chat logs. Make one with `MemoryVault()` or
`SQLiteVault(path)`, and fill it with `add_recording` or `import_file`. Then search it with plain
functions such as `search_memory`, or hand a `Toolkit(vault)` to an agent framework.

`hemory.parse` turns the tools' text into records, `hemory.testing` builds fake vaults, and
`hemory.integrations` has an adapter for each framework.
"""

from hemory._archive.export import export_vault
from hemory._archive.restore import restore_vault
from hemory._backends.memory.vault import MemoryVault
from hemory._backends.sqlite.vault import SQLiteVault
from hemory._chats.conversations import ConversationStore
from hemory._chats.messages import message_text
from hemory._importers import import_data, import_file, sync
from hemory._recordings.batches import add_recordings
from hemory._recordings.editing import edit_line
from hemory._recordings.loading import add_recording, append_lines, delete_recording
from hemory._recordings.reading import get_recording, iter_recordings
from hemory._speakers.corrections import detach_label, unlabel_voice
from hemory._speakers.journal import get_changes
from hemory._speakers.owner import set_owner
from hemory._speakers.people import get_speakers
from hemory._toolkit.tool import Tool, ToolResult
from hemory._toolkit.toolkit import Toolkit, transcript_search_tool
from hemory._tools.dismiss_speaker import dismiss_speaker
from hemory._tools.label_speaker import label_speaker
from hemory._tools.list_speaker_lines import list_speaker_lines
from hemory._tools.list_speakers import list_speakers
from hemory._tools.list_unidentified_speakers import list_unidentified_speakers
from hemory._tools.manage_speaker import manage_speaker
from hemory._tools.questions.find_passages import find_passages
from hemory._tools.questions.list_transcripts import list_transcripts
from hemory._tools.questions.read_transcript import read_transcript
from hemory._tools.questions.recall import recall
from hemory._tools.questions.values import get_passages, get_transcripts
from hemory._tools.save_summary import save_summary
from hemory._tools.search_memory import search_memory
from hemory._tools.suggest_speakers import suggest_speakers
from hemory._tools.transcript_search import TRANSCRIPT_SEARCH_DESCRIPTION, transcript_search
from hemory._tools.undo_speaker_change import undo_speaker_change
from hemory._transcripts.editing import edit_transcript
from hemory._transcripts.forgetting import forget
from hemory._transcripts.restricting import restrict
from hemory._transcripts.summaries import delete_summary, get_summaries
from hemory._values.errors import (
    ConflictError,
    HemoryError,
    InvalidInputError,
    NotFoundError,
    ReadOnlyError,
    VaultError,
)
from hemory._values.recording import Line, Recording
from hemory._values.reports import (
    Change,
    ForgetReport,
    ImportReport,
    LoadReport,
    Speaker,
    SyncReport,
)
from hemory._values.results import Passage, PassageLine, Summary, Transcript
from hemory._values.text import code_point_strings
from hemory._values.version import __version__ as __version__
from hemory._values.voiceprint import Voiceprint
from hemory._vault import Vault, set_timezone

__all__ = [
    "TRANSCRIPT_SEARCH_DESCRIPTION",
    "Change",
    "ConflictError",
    "ConversationStore",
    "ForgetReport",
    "HemoryError",
    "ImportReport",
    "InvalidInputError",
    "Line",
    "LoadReport",
    "MemoryVault",
    "NotFoundError",
    "Passage",
    "PassageLine",
    "ReadOnlyError",
    "Recording",
    "SQLiteVault",
    "Speaker",
    "Summary",
    "SyncReport",
    "Tool",
    "ToolResult",
    "Toolkit",
    "Transcript",
    "Vault",
    "VaultError",
    "Voiceprint",
    "add_recording",
    "add_recordings",
    "append_lines",
    "code_point_strings",
    "delete_recording",
    "delete_summary",
    "detach_label",
    "dismiss_speaker",
    "edit_line",
    "edit_transcript",
    "export_vault",
    "find_passages",
    "forget",
    "get_changes",
    "get_passages",
    "get_recording",
    "get_speakers",
    "get_summaries",
    "get_transcripts",
    "import_data",
    "import_file",
    "iter_recordings",
    "label_speaker",
    "list_speaker_lines",
    "list_speakers",
    "list_transcripts",
    "list_unidentified_speakers",
    "manage_speaker",
    "message_text",
    "read_transcript",
    "recall",
    "restore_vault",
    "restrict",
    "save_summary",
    "search_memory",
    "set_owner",
    "set_timezone",
    "suggest_speakers",
    "sync",
    "transcript_search",
    "transcript_search_tool",
    "undo_speaker_change",
    "unlabel_voice",
]
