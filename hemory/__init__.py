"""The ground truth of what was said, for agents.

A *vault* holds speech transcripts and chat logs. Make one with `MemoryVault()` or
`SQLiteVault(path)`, and fill it with `add_recording` or `import_file`. Then search it with plain
functions such as `search_memory`, or hand a `Toolkit(vault)` to an agent framework.

`hemory.parse` turns the tools' text into records, `hemory.testing` builds fake vaults, and
`hemory.integrations` has an adapter for each framework.
"""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hemory._backends.memory_vault import MemoryVault as MemoryVault
    from hemory._backends.sqlite_vault import SQLiteVault as SQLiteVault
    from hemory._chats.conversations import ConversationStore as ConversationStore
    from hemory._chats.messages import message_text as message_text
    from hemory._core.errors import ConflictError as ConflictError
    from hemory._core.errors import HemoryError as HemoryError
    from hemory._core.errors import InvalidInputError as InvalidInputError
    from hemory._core.errors import NotFoundError as NotFoundError
    from hemory._core.errors import ReadOnlyError as ReadOnlyError
    from hemory._core.errors import VaultError as VaultError
    from hemory._core.recording import Line as Line
    from hemory._core.recording import Recording as Recording
    from hemory._core.recording import Voiceprint as Voiceprint
    from hemory._core.results import Change as Change
    from hemory._core.results import Count as Count
    from hemory._core.results import Evidence as Evidence
    from hemory._core.results import ForgetReport as ForgetReport
    from hemory._core.results import ImportReport as ImportReport
    from hemory._core.results import LoadReport as LoadReport
    from hemory._core.results import Passage as Passage
    from hemory._core.results import PassageLine as PassageLine
    from hemory._core.results import ReplaceReport as ReplaceReport
    from hemory._core.results import Speaker as Speaker
    from hemory._core.results import Summary as Summary
    from hemory._core.results import SyncReport as SyncReport
    from hemory._core.results import Transcript as Transcript
    from hemory._core.text import code_point_strings as code_point_strings
    from hemory._importers import import_data as import_data
    from hemory._importers import import_file as import_file
    from hemory._importers import sync as sync
    from hemory._page import export_html as export_html
    from hemory._speakers.journal import detach_label as detach_label
    from hemory._speakers.journal import get_changes as get_changes
    from hemory._speakers.journal import set_owner as set_owner
    from hemory._speakers.journal import unlabel_voice as unlabel_voice
    from hemory._speakers.listing import get_speakers as get_speakers
    from hemory._tools.check_claims import check_claims as check_claims
    from hemory._tools.check_claims import get_evidence as get_evidence
    from hemory._tools.find_passages import find_passages as find_passages
    from hemory._tools.list_transcripts import list_transcripts as list_transcripts
    from hemory._tools.manage_speaker import manage_speaker as manage_speaker
    from hemory._tools.read_transcript import read_transcript as read_transcript
    from hemory._tools.recall import recall as recall
    from hemory._tools.replace_text import replace_text as replace_text
    from hemory._tools.retrieval import get_counts as get_counts
    from hemory._tools.retrieval import get_passages as get_passages
    from hemory._tools.retrieval import get_transcripts as get_transcripts
    from hemory._tools.save_summary import save_summary as save_summary
    from hemory._tools.search_memory import search_memory as search_memory
    from hemory._tools.speaker_decisions import dismiss_speaker as dismiss_speaker
    from hemory._tools.speaker_decisions import label_speaker as label_speaker
    from hemory._tools.speaker_decisions import undo_speaker_change as undo_speaker_change
    from hemory._tools.speaker_lists import list_speaker_lines as list_speaker_lines
    from hemory._tools.speaker_lists import list_speakers as list_speakers
    from hemory._tools.speaker_lists import list_unidentified_speakers as list_unidentified_speakers
    from hemory._tools.suggest_speakers import suggest_speakers as suggest_speakers
    from hemory._tools.toolkit import Tool as Tool
    from hemory._tools.toolkit import Toolkit as Toolkit
    from hemory._tools.toolkit import ToolResult as ToolResult
    from hemory._tools.transcript_search import (
        TRANSCRIPT_SEARCH_DESCRIPTION as TRANSCRIPT_SEARCH_DESCRIPTION,
    )
    from hemory._tools.transcript_search import transcript_search as transcript_search
    from hemory._tools.transcript_search import transcript_search_tool as transcript_search_tool
    from hemory._transcripts.editing import edit_line as edit_line
    from hemory._transcripts.editing import edit_transcript as edit_transcript
    from hemory._transcripts.export import export_vault as export_vault
    from hemory._transcripts.forgetting import forget as forget
    from hemory._transcripts.loading import add_recording as add_recording
    from hemory._transcripts.loading import add_recordings as add_recordings
    from hemory._transcripts.loading import add_voiceprints as add_voiceprints
    from hemory._transcripts.loading import append_lines as append_lines
    from hemory._transcripts.loading import delete_recording as delete_recording
    from hemory._transcripts.recording_storage import get_recording as get_recording
    from hemory._transcripts.recording_storage import iter_recordings as iter_recordings
    from hemory._transcripts.restore import restore_vault as restore_vault
    from hemory._transcripts.restricting import restrict as restrict
    from hemory._transcripts.summaries import delete_summary as delete_summary
    from hemory._transcripts.summaries import get_summaries as get_summaries
    from hemory._vault import Vault as Vault
    from hemory._vault import set_timezone as set_timezone
    from hemory._version import __version__ as __version__
else:

    @cache
    def _modules() -> dict[str, str]:
        """Give the module of each public name, by reading the imports above from this file."""
        import re

        with open(__file__, encoding="utf-8") as source:
            imports = re.findall(r"from (hemory\.\S+) import \(?\s*(\w+) as", source.read())
        return {name: module for module, name in imports}

    def __getattr__(name):
        """Import each name when it is first used, so that a short program starts quickly."""
        if name == "__all__":
            return sorted(_modules().keys() - {"__version__"})
        if name not in _modules():
            raise AttributeError(f"module 'hemory' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(_modules()[name]), name)
        return value

    def __dir__():
        return sorted({*globals(), *_modules()})
