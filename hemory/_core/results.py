"""The values that hemory's functions return to a program: reports, people and passages."""

from collections.abc import Mapping
from datetime import date, datetime, time
from typing import Any, Literal, cast

from attrs import field, fields, frozen

Status = Literal["added", "appended", "replaced", "unchanged"]
Doubt = Literal["quote", "number", "name", "speaker", "weak"]


class Value:
    """The base of the frozen values that hemory returns."""

    __slots__ = ()

    def to_dict(self) -> dict[str, Any]:
        """Give the fields in a form that `json.dumps` takes.

        Returns:
            A dict in which times are ISO 8601 text, and other values are dicts and lists.
        """
        return {
            each.name: _as_json(getattr(self, each.name)) for each in fields(cast(Any, type(self)))
        }


def _as_json(value: object) -> object:
    if isinstance(value, Value):
        return value.to_dict()
    if isinstance(value, Mapping):
        return {key: _as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(each) for each in value]
    return value.isoformat() if isinstance(value, date | time) else value


@frozen(kw_only=True)
class LoadReport(Value):
    """What became of a recording that was added, or of lines that were appended.

    Attributes:
        recording_id: The recording's id.
        status: `added`, `appended`, `replaced` or `unchanged`.
        line_count: How many lines it has had, erased ones included. Pass this as `at` to the next
            `append_lines`.
        lines_added: How many lines this call stored.
        lines_dropped: How many were left out because they had no words.
        lines_held_back: How many were left out because the vault's copy was erased or edited.
        people_created: The `speaker_id` of each person created for a name in `Recording.names`.
        names_not_applied: The names that were ignored because the speaker had already been
            identified or dismissed. The keys are labels: a recording's own names for its speakers,
            such as `speaker_1`.
        voices_reset: In a replacement, the labels that now speak at other times, and so were given
            a new voice. A voice links one speaker's labels across recordings.
        voiceprints_unusable: The labels whose vector was empty, all zeros or not finite. They were
            stored without a voice.
    """

    recording_id: str
    status: Status
    line_count: int
    lines_added: int = 0
    lines_dropped: int = 0
    lines_held_back: int = 0
    people_created: tuple[str, ...] = ()
    names_not_applied: Mapping[str, str] = field(factory=dict)
    voices_reset: tuple[str, ...] = ()
    voiceprints_unusable: tuple[str, ...] = ()


@frozen(kw_only=True)
class Speaker(Value):
    """A person, with how much of them the vault has heard.

    Attributes:
        speaker_id: An id such as `spk_1`, which is never given to anyone else.
        name: Their name, which nobody else in the vault has.
        display_name: A name that the tools show instead, or None.
        notes: Free text about them, or None.
        voices: How many voices are theirs.
        recordings: In how many recordings they speak.
        lines: How many lines they speak.
        last_heard: When their last line was spoken, in UTC, or None if they have none.
    """

    speaker_id: str
    name: str
    display_name: str | None
    notes: str | None
    voices: int
    recordings: int
    lines: int
    last_heard: datetime | None


@frozen(kw_only=True)
class ImportReport(Value):
    """What `import_file` did.

    Attributes:
        path: The file, as it was given.
        format: The format in which it was read, such as `vtt`.
        encoding: The encoding in which it was read.
        recordings: A report for each recording in it.
        conversations: The status of each conversation in it, by id. See `LoadReport.status`.
        skipped: A sentence for each part of the file that was left out.
        guessed: A sentence for each thing that the file did not say, with what was assumed.
        warnings: A sentence for each thing that a person should check.
        redacted: How many credentials of each kind were taken out of what was stored.
        held_back: How many lines and messages were left out because the vault's copy was erased or
            edited.
    """

    path: str
    format: str
    encoding: str
    recordings: tuple[LoadReport, ...] = ()
    conversations: Mapping[str, Status] = field(factory=dict)
    skipped: tuple[str, ...] = ()
    guessed: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    redacted: Mapping[str, int] = field(factory=dict)
    held_back: int = 0


@frozen(kw_only=True)
class SyncReport(Value):
    """What `sync` did.

    Attributes:
        found: How many files it found in each folder.
        imports: A report for each file that was new or had changed.
        failures: A sentence for each file that could not be imported. The next sync tries again.
    """

    found: Mapping[str, int]
    imports: tuple[ImportReport, ...] = ()
    failures: tuple[str, ...] = ()


@frozen(kw_only=True)
class ReplaceReport(Value):
    """What `replace_text` changed, or in a dry run would change.

    Attributes:
        lines: How many lines.
        recordings: The ids of the recordings that have them.
    """

    lines: int
    recordings: tuple[str, ...]


@frozen(kw_only=True)
class ForgetReport(Value):
    """What `forget` erased, or in a dry run would erase.

    Attributes:
        lines: How many lines of speech.
        messages: How many messages.
        recordings: The ids of the recordings that it touches.
        conversations: The ids of the conversations that it touches.
        people: The `speaker_id` of each person whose notes it touches, including earlier notes in
            the journal: the undo history of changes to speakers.
        summaries: How many summaries.
    """

    lines: int
    messages: int
    recordings: tuple[str, ...]
    conversations: tuple[str, ...]
    people: tuple[str, ...] = ()
    summaries: int = 0


@frozen(kw_only=True)
class Change(Value):
    """An entry in the journal of changes to speakers.

    Attributes:
        change_id: An id such as `chg_1`, which `undo_speaker_change` takes.
        at: When it was made, in UTC.
        summary: What was done, in a sentence that holds no speech and no notes.
        undone: Whether it has been taken back.
    """

    change_id: str
    at: datetime
    summary: str
    undone: bool


# What `get_passages`, `get_transcripts` and `get_summaries` return. Credentials are hidden, as in
# the tools' output.


@frozen(kw_only=True)
class Transcript(Value):
    """A recording or a chat, without its words.

    Attributes:
        kind: `recording` or `chat`.
        id: Its `recording_id` or its `conversation_id`.
        title: Its title, or None.
        project: The folder that a chat was about, or None.
        agent: The format that a chat was imported from, such as `codex`, or None.
        branch: The last Git branch that a chat's log names, or None.
        files: The paths that a chat's tools wrote with success, as the calls spell them.
        tags: Its tags.
        media: Where a recording's sound is, or None.
        started_at: When it began, in its own zone or else the user's. None for a chat without
            times.
        ended_at: When it ended, likewise.
        size: How many lines or messages it has had, erased ones included. This is the `at` of its
            next append.
        speakers: The names of the people who speak in a recording, in order of first speaking.
        hits: How many of its lines or messages hold a keyword, or None if none was given.
        revision: A number that rises, across the vault, whenever its lines, details, summaries or
            speakers' names change. Comparisons ignore it.
    """

    kind: Literal["recording", "chat"]
    id: str
    title: str | None
    project: str | None
    agent: str | None = None
    branch: str | None = None
    files: tuple[str, ...] = ()
    tags: tuple[str, ...]
    media: str | None
    started_at: datetime | None
    ended_at: datetime | None
    size: int
    speakers: tuple[str, ...]
    hits: int | None = field(eq=False)
    revision: int = field(default=1, eq=False)


@frozen(kw_only=True)
class Count(Value):
    """How much was said in one group.

    Attributes:
        group: A person's name, a period such as `2026-11`, a project, an agent or a tag. It is `-`
            for whatever has none.
        transcripts: In how many transcripts.
        lines: How many lines and messages.
        chars: How many code points they have.
        hits: How many of them hold a keyword, or None if none was given.
    """

    group: str
    transcripts: int
    lines: int
    chars: int
    hits: int | None


@frozen(kw_only=True)
class PassageLine(Value):
    """A line or a message in a passage.

    Attributes:
        number: As the tools print it: from 1 in a recording, and from 0 in a chat.
        at: When it was said, or None if that is not known.
        start: The seconds from the start of its recording, or None in a chat.
        speaker: The name of the person who said it, or None if that is not known or it is a
            message.
        role: A message's role, or None in a recording.
        text: All its words, even where a tool's output would truncate them.
    """

    number: int
    at: datetime | None
    start: float | None
    speaker: str | None
    role: str | None
    text: str


@frozen(kw_only=True)
class Summary(Value):
    """What an agent, a program or a meeting app wrote about some lines.

    Attributes:
        first: The number of the first of them, or None if it is about the whole transcript.
        last: The number of the last of them, likewise.
        text: Its words.
        outdated: Whether one of its lines has changed since it was written or, for a summary of
            the whole transcript, the transcript has grown.
    """

    first: int | None
    last: int | None
    text: str
    outdated: bool


@frozen(kw_only=True)
class Passage(Value):
    """Neighbouring lines that match a question.

    Attributes:
        transcript: Where they are.
        score: How well they match. It compares passages for one question only.
        lines: The lines, in order.
        summaries: The summaries that cover these lines and match the question.
    """

    transcript: Transcript
    score: float
    lines: tuple[PassageLine, ...]
    summaries: tuple[Summary, ...]


@frozen(kw_only=True)
class Evidence(Value):
    """What a vault has on one claim. A claim without doubts may still be false.

    Attributes:
        claim: The claim, as it was given.
        passages: The lines that bear on it most, at most three in all. The best passage is first.
        doubts: The words in doubt, by kind: `quote`, `number`, `name`, `speaker` or `weak`. For
            `weak` they are the words that the best line lacks.
    """

    claim: str
    passages: tuple[Passage, ...]
    doubts: Mapping[Doubt, tuple[str, ...]] = field(hash=False)
