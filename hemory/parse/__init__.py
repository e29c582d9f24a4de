"""From a tool's text to typed records: one function for each tool, under the tool's name.

This is for programs that have only a tool's text, such as a test of an agent. A parser reads only
that text (a *page* of results), so its record holds no more than the page shows.

Read `_specified` first: it has the shared helpers, and the parsers of `save_summary` and of the
eight tools that follow published interfaces (see `docs/specification.md`). Their records are in
`_records`. `_further` has the other tools' parsers and records.
"""

from typing import TYPE_CHECKING

from hemory.parse._further import CheckedClaim as CheckedClaim
from hemory.parse._further import ClaimsPage as ClaimsPage
from hemory.parse._further import Passage as Passage
from hemory.parse._further import PassagesPage as PassagesPage
from hemory.parse._further import ReadPage as ReadPage
from hemory.parse._further import Suggestion as Suggestion
from hemory.parse._further import SuggestionsPage as SuggestionsPage
from hemory.parse._further import SummaryRow as SummaryRow
from hemory.parse._further import TranscriptLine as TranscriptLine
from hemory.parse._further import TranscriptRow as TranscriptRow
from hemory.parse._further import TranscriptsPage as TranscriptsPage
from hemory.parse._further import check_claims as check_claims
from hemory.parse._further import find_passages as find_passages
from hemory.parse._further import list_transcripts as list_transcripts
from hemory.parse._further import read_transcript as read_transcript
from hemory.parse._further import suggest_speakers as suggest_speakers
from hemory.parse._further import undo_speaker_change as undo_speaker_change
from hemory.parse._records import MessageHit as MessageHit
from hemory.parse._records import MessageHits as MessageHits
from hemory.parse._records import Outcome as Outcome
from hemory.parse._records import RecordingSamples as RecordingSamples
from hemory.parse._records import Sample as Sample
from hemory.parse._records import SearchPage as SearchPage
from hemory.parse._records import SpeakerLinesPage as SpeakerLinesPage
from hemory.parse._records import SpeakerRow as SpeakerRow
from hemory.parse._records import SpeakersPage as SpeakersPage
from hemory.parse._records import SpokenLine as SpokenLine
from hemory.parse._records import ToolError as ToolError
from hemory.parse._records import UnidentifiedPage as UnidentifiedPage
from hemory.parse._records import UnidentifiedVoice as UnidentifiedVoice
from hemory.parse._specified import dismiss_speaker as dismiss_speaker
from hemory.parse._specified import label_speaker as label_speaker
from hemory.parse._specified import list_speaker_lines as list_speaker_lines
from hemory.parse._specified import list_speakers as list_speakers
from hemory.parse._specified import list_unidentified_speakers as list_unidentified_speakers
from hemory.parse._specified import manage_speaker as manage_speaker
from hemory.parse._specified import save_summary as save_summary
from hemory.parse._specified import search_memory as search_memory
from hemory.parse._specified import transcript_search as transcript_search

if not TYPE_CHECKING:  # a type checker knows the public names by the `as` in their imports
    __all__ = [name for name in dir() if name != "TYPE_CHECKING" and not name.startswith("_")]
