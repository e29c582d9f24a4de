"""The ground truth of what was said, for agents.

A *vault* holds speech transcripts and chat logs. Make one with `MemoryVault()` or
`SQLiteVault(path)`, and fill it with `add_recording` or `import_file`. Then search it with plain
functions such as `search_memory`, or hand a `Toolkit(vault)` to an agent framework.

`hemory.parse` turns the tools' text into records, `hemory.testing` builds fake vaults, and
`hemory.integrations` has an adapter for each framework.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hemory._archive.export import export_vault as export_vault
    from hemory._archive.restore import restore_vault as restore_vault
    from hemory._backends.memory.vault import MemoryVault as MemoryVault
    from hemory._backends.sqlite.vault import SQLiteVault as SQLiteVault
    from hemory._chats.conversations import ConversationStore as ConversationStore
    from hemory._chats.messages import message_text as message_text
    from hemory._importers import import_data as import_data
    from hemory._importers import import_file as import_file
    from hemory._importers import sync as sync
    from hemory._recordings.batches import add_recordings as add_recordings
    from hemory._recordings.editing import edit_line as edit_line
    from hemory._recordings.loading import add_recording as add_recording
    from hemory._recordings.loading import append_lines as append_lines
    from hemory._recordings.loading import delete_recording as delete_recording
    from hemory._recordings.reading import get_recording as get_recording
    from hemory._recordings.reading import iter_recordings as iter_recordings
    from hemory._speakers.corrections import detach_label as detach_label
    from hemory._speakers.corrections import unlabel_voice as unlabel_voice
    from hemory._speakers.journal import get_changes as get_changes
    from hemory._speakers.owner import set_owner as set_owner
    from hemory._speakers.people import get_speakers as get_speakers
    from hemory._toolkit.tool import Tool as Tool
    from hemory._toolkit.tool import ToolResult as ToolResult
    from hemory._toolkit.toolkit import Toolkit as Toolkit
    from hemory._toolkit.toolkit import transcript_search_tool as transcript_search_tool
    from hemory._tools.dismiss_speaker import dismiss_speaker as dismiss_speaker
    from hemory._tools.label_speaker import label_speaker as label_speaker
    from hemory._tools.list_speaker_lines import list_speaker_lines as list_speaker_lines
    from hemory._tools.list_speakers import list_speakers as list_speakers
    from hemory._tools.list_unidentified_speakers import (
        list_unidentified_speakers as list_unidentified_speakers,
    )
    from hemory._tools.manage_speaker import manage_speaker as manage_speaker
    from hemory._tools.questions.find_passages import find_passages as find_passages
    from hemory._tools.questions.list_transcripts import list_transcripts as list_transcripts
    from hemory._tools.questions.read_transcript import read_transcript as read_transcript
    from hemory._tools.questions.recall import recall as recall
    from hemory._tools.questions.values import get_passages as get_passages
    from hemory._tools.questions.values import get_transcripts as get_transcripts
    from hemory._tools.save_summary import save_summary as save_summary
    from hemory._tools.search_memory import search_memory as search_memory
    from hemory._tools.suggest_speakers import suggest_speakers as suggest_speakers
    from hemory._tools.transcript_search import (
        TRANSCRIPT_SEARCH_DESCRIPTION as TRANSCRIPT_SEARCH_DESCRIPTION,
    )
    from hemory._tools.transcript_search import transcript_search as transcript_search
    from hemory._tools.undo_speaker_change import undo_speaker_change as undo_speaker_change
    from hemory._transcripts.editing import edit_transcript as edit_transcript
    from hemory._transcripts.forgetting import forget as forget
    from hemory._transcripts.restricting import restrict as restrict
    from hemory._transcripts.summaries import delete_summary as delete_summary
    from hemory._transcripts.summaries import get_summaries as get_summaries
    from hemory._values.errors import ConflictError as ConflictError
    from hemory._values.errors import HemoryError as HemoryError
    from hemory._values.errors import InvalidInputError as InvalidInputError
    from hemory._values.errors import NotFoundError as NotFoundError
    from hemory._values.errors import ReadOnlyError as ReadOnlyError
    from hemory._values.errors import VaultError as VaultError
    from hemory._values.recording import Line as Line
    from hemory._values.recording import Recording as Recording
    from hemory._values.reports import Change as Change
    from hemory._values.reports import ForgetReport as ForgetReport
    from hemory._values.reports import ImportReport as ImportReport
    from hemory._values.reports import LoadReport as LoadReport
    from hemory._values.reports import Speaker as Speaker
    from hemory._values.reports import SyncReport as SyncReport
    from hemory._values.results import Passage as Passage
    from hemory._values.results import PassageLine as PassageLine
    from hemory._values.results import Summary as Summary
    from hemory._values.results import Transcript as Transcript
    from hemory._values.text import code_point_strings as code_point_strings
    from hemory._values.version import __version__ as __version__
    from hemory._values.voiceprint import Voiceprint as Voiceprint
    from hemory._vault import Vault as Vault
    from hemory._vault import set_timezone as set_timezone
else:
    # Each name is imported when it is first used, so that a short program starts quickly.
    _NAMES_IN = {
        "_archive.export": "export_vault",
        "_archive.restore": "restore_vault",
        "_backends.memory.vault": "MemoryVault",
        "_backends.sqlite.vault": "SQLiteVault",
        "_chats.conversations": "ConversationStore",
        "_chats.messages": "message_text",
        "_importers": "import_data import_file sync",
        "_recordings.batches": "add_recordings",
        "_recordings.editing": "edit_line",
        "_recordings.loading": "add_recording append_lines delete_recording",
        "_recordings.reading": "get_recording iter_recordings",
        "_speakers.corrections": "detach_label unlabel_voice",
        "_speakers.journal": "get_changes",
        "_speakers.owner": "set_owner",
        "_speakers.people": "get_speakers",
        "_toolkit.tool": "Tool ToolResult",
        "_toolkit.toolkit": "Toolkit transcript_search_tool",
        "_tools.dismiss_speaker": "dismiss_speaker",
        "_tools.label_speaker": "label_speaker",
        "_tools.list_speaker_lines": "list_speaker_lines",
        "_tools.list_speakers": "list_speakers",
        "_tools.list_unidentified_speakers": "list_unidentified_speakers",
        "_tools.manage_speaker": "manage_speaker",
        "_tools.questions.find_passages": "find_passages",
        "_tools.questions.list_transcripts": "list_transcripts",
        "_tools.questions.read_transcript": "read_transcript",
        "_tools.questions.recall": "recall",
        "_tools.questions.values": "get_passages get_transcripts",
        "_tools.save_summary": "save_summary",
        "_tools.search_memory": "search_memory",
        "_tools.suggest_speakers": "suggest_speakers",
        "_tools.transcript_search": "TRANSCRIPT_SEARCH_DESCRIPTION transcript_search",
        "_tools.undo_speaker_change": "undo_speaker_change",
        "_transcripts.editing": "edit_transcript",
        "_transcripts.forgetting": "forget",
        "_transcripts.restricting": "restrict",
        "_transcripts.summaries": "delete_summary get_summaries",
        "_values.errors": "ConflictError HemoryError InvalidInputError "
        "NotFoundError ReadOnlyError VaultError",
        "_values.recording": "Line Recording",
        "_values.reports": "Change ForgetReport ImportReport LoadReport Speaker SyncReport",
        "_values.results": "Passage PassageLine Summary Transcript",
        "_values.text": "code_point_strings",
        "_values.version": "__version__",
        "_values.voiceprint": "Voiceprint",
        "_vault": "Vault set_timezone",
    }
    _HOMES = {name: module for module, names in _NAMES_IN.items() for name in names.split()}
    __all__ = sorted(_HOMES.keys() - {"__version__"})

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'hemory' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"hemory.{_HOMES[name]}"), name)
        return value

    def __dir__():
        return sorted({*globals(), *_HOMES})
