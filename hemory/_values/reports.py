"""What the loading functions tell a program."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from attrs import field, frozen

Status = Literal["added", "appended", "replaced", "unchanged"]


@frozen(kw_only=True)
class LoadReport:
    """What `add_recording` or `append_lines` did."""

    recording_id: str
    status: Status
    line_count: int  # of the recording now: the next `at`
    lines_added: int = 0
    lines_dropped: int = 0  # left empty by cleaning
    people_created: tuple[str, ...] = ()  # speaker ids
    names_not_applied: Mapping[str, str] = field(factory=dict)  # by label
    voices_reset: tuple[str, ...] = ()  # labels that lost their own voice in a replacement
    voiceprints_unusable: tuple[str, ...] = ()  # labels whose vector was empty, zero or NaN


@frozen(kw_only=True)
class Speaker:
    """A person, with how much of them the vault has heard."""

    speaker_id: str
    name: str
    display_name: str | None
    notes: str | None
    voices: int
    recordings: int
    lines: int
    last_heard: datetime | None


@frozen(kw_only=True)
class ImportReport:
    """What `import_file` did."""

    path: str
    format: str
    encoding: str
    recordings: tuple[LoadReport, ...] = ()
    conversations: Mapping[str, Status] = field(factory=dict)  # by id
    skipped: tuple[str, ...] = ()  # parts of the file that were left out, and why
    guessed: tuple[str, ...] = ()  # what the file did not say, and what was taken for it
    warnings: tuple[str, ...] = ()  # guesses that are likely to be wrong
