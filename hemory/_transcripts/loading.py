"""Adding, extending and deleting recordings.

A recording whose id is already in the vault is compared with the stored one by `match_by_id`.
`settle` passes that comparison to `_reconciling.verdict`, which decides whether to add, append,
replace, keep or refuse (the *verdict*), and calls `_RecordingStorer` to do the writing. File
imports call `settle` too, but may find the stored recording by its content instead of its id.
`append_lines` needs no verdict, since its caller says that the lines are new.

A *label* is a speaker within one recording, such as `speaker_1`. A *voice* links the labels of one
speaker across recordings. A *gap* is what an erased line leaves, and a *tombstone* is what a wholly
erased recording leaves.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, cast

from attrs import evolve

from hemory._chats.chat_storage import finish_erasing
from hemory._core.errors import ConflictError, InvalidInputError, NotFoundError, option
from hemory._core.localizer import from_ms, iso_utc, to_ms
from hemory._core.recording import (
    GivenVoiceprint,
    Line,
    Recording,
    Voiceprint,
    read_by_label,
    read_voiceprint,
)
from hemory._core.results import LoadReport, Status
from hemory._core.text import quoted
from hemory._reconciling.comparison import Link
from hemory._reconciling.gaps import (
    DELETED,
    EDITED,
    Item,
    gaps_of,
    number_of_erased,
    remove_tombstone,
    revived,
    was_deleted,
)
from hemory._reconciling.verdict import (
    Baseline,
    Intent,
    Layout,
    Match,
    carry_out,
    gaps_in,
    read_baseline,
)
from hemory._speakers.linking import ABSENT, embeddings_gained, embeddings_in, with_embeddings_kept
from hemory._speakers.lookup import labels_of
from hemory._storage.details import is_pinned, start_in_file
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.queries import find_one, lines_of
from hemory._storage.records import ErasedRecord, RecordingRecord
from hemory._storage.transactions import PoliteWriter, writing
from hemory._transcripts.editing import erase_lines
from hemory._transcripts.recording_storage import (
    Cleaned,
    Roster,
    append,
    as_lines,
    contradicts,
    empty_record,
    given_voiceprints,
    items_of_lines,
    read_recording,
    store,
    store_embeddings,
    stored_recording,
    with_details_of,
)
from hemory._vault import Vault


def add(writer: VaultWriter, recording: Recording, intent: Intent) -> LoadReport:
    """Do the work of `add_recording` inside a transaction that is open already."""
    cleaned = Cleaned.of(recording)
    content = cleaned.content
    match = match_by_id(writer, content)
    ways_on = f"pass {option('replace', True)} to replace it, or use another id"
    if match and not content.lines and match.baseline.started_ms is not None:
        # No lines under a known id suggests a live transcription that has restarted. Do not advise
        # `replace`, which would discard the lines stored so far.
        began = iso_utc(match.baseline.started_ms)
        ways_on = f"to go on with it, give its start, {began}, and its zone, or use another id"
    report = settle(writer, cleaned, match, intent, ways_on)
    # `Cleaned.of` drops the names and voiceprints of labels that have no line yet. `Roster` stores
    # them separately until those labels speak.
    announces = (content.names, content.voiceprints) != (recording.names, recording.voiceprints)
    # A replacement updates the roster too, to drop the entries of labels that now have a line.
    is_loaded_again = bool(content.lines) and report.status == "unchanged"
    if (announces and not is_loaded_again) or report.status == "replaced":
        for stored in writer.find(RecordingRecord, "id", [content.id]):
            roster = Roster(writer, stored)
            roster.keep(writer, recording, roster.labels)
    return report


def match_by_id(reader: VaultReader, new: Recording, file_text: str | None = None) -> Match | None:
    """Compare a recording with the one that has its id, or had it until it was erased.

    `file_text` is None unless it comes from a file, which may have gained embeddings since.
    """
    stored = find_one(reader, RecordingRecord, "id", new.id)
    number = stored.number if stored else number_of_erased(reader, RecordingRecord, new.id)
    if number is None:
        return None
    incoming = items_of_lines(new.lines, new.names)
    baseline = baseline_of_recording(reader, number, incoming)
    new = _as_edited(new, stored)
    stored_ms = stored.started_ms if stored else baseline.started_ms
    return Match.of(
        baseline,
        incoming,
        Link.ID,
        file_text or "",
        has_other_start=stored_ms not in (None, to_ms(new.started_at)),
        has_other_details=stored is not None
        and _has_other_details(reader, stored, new, is_file=file_text is not None),
        was_begun_empty=stored is not None and not baseline.items,
        has_no_lines=not incoming,
    )


def _as_edited(new: Recording, stored: RecordingRecord | None) -> Recording:
    """Give an incoming recording the start and the timezone that `edit_transcript` has set."""
    if stored and stored.moved_ms and to_ms(new.started_at) == start_in_file(stored):
        new = evolve(new, started_at=from_ms(stored.started_ms))
    if stored and is_pinned(stored, "timezone"):
        new = evolve(new, timezone=stored.timezone)
    return new


def _has_other_details(
    reader: VaultReader, stored: RecordingRecord, new: Recording, *, is_file: bool
) -> bool:
    """Whether `new` has another timezone, or another voiceprint for a label that both have."""
    labels = labels_of(reader, stored.number)
    voiceprints, speaking = given_voiceprints(reader, labels), {line.speaker for line in new.lines}
    if is_file:  # `take_gained_embeddings` will store these
        speaking -= {
            k for k in embeddings_in(new) if not isinstance(voiceprints.get(k), Voiceprint)
        }
    return new.timezone not in (None, stored.timezone) or any(
        contradicts(new.voiceprints.get(label, ABSENT), voiceprints.get(label, ABSENT))
        for label in labels
        if label in speaking
    )


def take_gained_embeddings(writer: VaultWriter, baseline: Baseline, new: Recording) -> bool:
    """Store the embeddings that a file has gained since it was imported. Say if there were any."""
    stored = baseline.record
    if not (isinstance(stored, RecordingRecord) and embeddings_in(new)):
        return False
    old = read_recording(writer, stored)
    gained = embeddings_gained(old, evolve(new, started_at=old.started_at))
    return bool(gained) and store_embeddings(writer, stored, gained).status != "unchanged"


def baseline_of_recording(
    reader: VaultReader, number: int, incoming: Sequence[Item] = ()
) -> Baseline:
    """Read the stored version to compare with: its lines and gaps. `number` is its record key."""
    stored, kept = find_one(reader, RecordingRecord, "number", number), {}
    if stored:
        lines = lines_of(reader, number)
        names = {name: label.name for name, label in labels_of(reader, number).items()}
        items = items_of_lines(as_lines(lines, stored), names)
        kept = dict(zip((line.position for line in lines), items, strict=True))
    return read_baseline(reader, number, stored, kept, incoming)


def settle(
    writer: VaultWriter, cleaned: Cleaned, match: Match | None, intent: Intent, ways_on: str
) -> LoadReport:
    """Decide what to do with an incoming recording, and do it.

    The caller has already put the id, start and title to store into `cleaned`. `ways_on` is the
    advice that ends the message of a `ConflictError`.
    """
    storer = _RecordingStorer(writer, cleaned, intent)
    status, held_back = carry_out(writer, match, intent, storer, ways_on)
    return evolve(storer.report, status=status, lines_held_back=held_back)


class _RecordingStorer:
    """Writes a recording as `carry_out` directs (see `Storer`). Writes put counts in `report`."""

    report: LoadReport

    def __init__(self, writer: VaultWriter, cleaned: Cleaned, intent: Intent) -> None:
        self._writer, self._cleaned, self._intent = writer, cleaned, intent
        self._content = cleaned.content
        self._stored: RecordingRecord | None = None  # the matched record, set by `describe`

    def name(self, baseline: Baseline) -> str:
        return f"recording {self._content.id}" if baseline.record else "an erased recording"

    def add(self) -> None:
        self.report = store(self._writer, self._cleaned)

    def describe(self, baseline: Baseline) -> None:
        if self._intent.is_sync and was_deleted(baseline.gaps):
            self._content = evolve(self._content, title=None)  # the title was deleted too
        if isinstance(baseline.record, RecordingRecord):
            self._content = _as_edited(self._content, baseline.record)
            self._stored = with_details_of(self._content, baseline.record)
            if self._stored != baseline.record:
                self._writer.put([self._stored])
        size = self._stored.size if self._stored else len(baseline.gaps)
        self.report = self._cleaned.report("unchanged", size)

    def append(self, indexes: Sequence[int]) -> bool:
        writer, stored, content = self._writer, self._stored, self._content
        assert stored  # `carry_out` never appends to a tombstone
        rest = evolve(content, lines=[content.lines[index] for index in indexes])
        report = append(writer, stored, Roster(writer, stored), rest, None)
        self.report = evolve(report, lines_dropped=self._cleaned.lines_dropped)
        return True

    def rewrite(self, baseline: Baseline, layout: Layout, status: Status) -> bool:
        writer, stored, number = self._writer, self._stored, baseline.number
        lines, gaps = _lines_in(layout, self._content), gaps_in(layout)
        content = Cleaned.of(evolve(self._content, lines=lines)).content
        is_unchanged = stored and gaps == baseline.gaps and _is_stored(writer, stored, content)
        if is_unchanged or not (stored or lines):
            return False
        empty = {position for position, gap in gaps.items() if gap.cause != EDITED}
        former = stored or revived(writer, empty_record(number, content, None), baseline.gaps)
        self.report = store(writer, evolve(self._cleaned, content=content), former, empty)
        remove_tombstone(writer, number)
        if status == "appended":  # all lines were written, but only the extra ones are new
            self.report = evolve(self.report, lines_added=max(0, len(lines) - former.line_count))
        return True


def _is_stored(reader: VaultReader, stored: RecordingRecord, content: Recording) -> bool:
    """Whether the vault has just this content, apart from its title, tags and media."""
    details: dict[str, Any] = {"title": content.title, "tags": content.tags, "media": content.media}
    old = read_recording(reader, stored)
    return evolve(old, **details) == with_embeddings_kept(old, content)


def _lines_in(layout: Layout, content: Recording) -> list[Line]:
    """List the lines that the recording will have after a rewrite.

    `layout` has one entry per position: an index into `content.lines`, a stored line that was
    edited and is kept, or a gap, which is skipped.
    """
    lines = []
    for placed in layout:
        if isinstance(placed, int):
            lines.append(content.lines[placed])
        elif placed.cause == EDITED:
            end, label = cast(tuple[float, str | None], placed.rest)
            lines.append(Line((placed.ms or 0) / 1000, end, label, placed.text))
    return lines


def add_recording(vault: Vault, recording: Recording, replace: bool = False) -> LoadReport:
    """Store a recording, and link its speakers to the voices and people that the vault knows.

    This is one transaction. Loading the same recording again changes nothing, except that it takes
    any new title, tags and media, and one that has only grown is extended. Lines that were erased
    or edited stay so. For live transcription, add a recording with no lines, then call
    `append_lines`. After a crash, add the same empty recording again, and pass the report's
    `line_count` as `at` to `append_lines`. To load many, use `add_recordings`, which is faster.

    Args:
        vault: The vault to change.
        recording: The recording to store.
        replace: Whether it may take the place of other content that is stored under its id. A
            speaker who was named or dismissed stays so only if their voice is recognised in the new
            content. The same label is not enough, since a new transcription may swap labels.

    Returns:
        A report whose `status` is `added`, `appended`, `replaced` or `unchanged`.

    Raises:
        ConflictError: Its id is stored with other content, and `replace` is false.
        InvalidInputError: It is not a `Recording`, it gives a name to a label whose voiceprint is
            None, or one of its embeddings has another length than the others of that model.
        VaultError: The storage failed, or is read-only.
    """
    require_recording_value(recording)
    with writing(vault) as writer:
        return add(writer, recording, Intent(replace))


def append_lines(
    vault: Vault,
    recording_id: str,
    lines: Iterable[Line],
    *,
    at: int | None = None,
    voiceprints: Mapping[str, GivenVoiceprint] | None = None,
    names: Mapping[str, str] | None = None,
    by_name: bool = False,
) -> LoadReport:
    """Add lines to the end of a stored recording, as live transcription does.

    The time taken depends on the number of new lines, not on the length of the recording.

    Args:
        vault: The vault to change.
        recording_id: The recording's id.
        lines: The new lines. Their times count from the start of the recording. A line's
            `speaker` is a label, or a name that `names` gave to a label, now or earlier.
        at: How many lines you have stored, which is the last report's `line_count`. An erasure does
            not change that number. With it, sending the same lines twice is harmless.
        voiceprints: As in `Recording`. A label whose voiceprint was None may be given one now.
        names: As in `Recording`. A name may come before its label has spoken, or after.
        by_name: Whether every speaker is a name, as in `Recording.from_names`. A new one gets a
            label.

    Returns:
        A report whose `status` is `appended` or `unchanged`.

    Raises:
        ConflictError: `at` is wrong and this is no retry, or a label that has a voice is given
            another voiceprint.
        InvalidInputError: A line, a voiceprint or a name is malformed or past a limit.
        NotFoundError: There is no such recording.
        VaultError: The storage failed, or is read-only.
    """
    if at is not None and (isinstance(at, bool) or not isinstance(at, int) or at < 0):
        raise InvalidInputError(f"at must be a count of lines; got {quoted(at)}")
    # A generator may be waiting for speech, which must not happen inside the transaction.
    lines = list(lines) if isinstance(lines, Iterator) else lines
    with writing(vault) as writer:
        stored = _recording_to_extend(writer, recording_id)
        roster = Roster(writer, stored)
        addition = roster.addition(lines, voiceprints, names, by_name=by_name)
        return append(writer, stored, roster, addition, at)


def add_voiceprints(
    vault: Vault, recording_id: str, voiceprints: Mapping[str, Voiceprint]
) -> LoadReport:
    """Give embeddings to the labels of a stored recording, in one transaction.

    Every name and dismissal stays, and that voice is recognised from now on. If it sounds like
    somebody else, `suggest_speakers` says so. Any other label joins the voice that it matches, as
    in a new recording. A label has one embedding, so this replaces any that it had.

    Args:
        vault: The vault to change.
        recording_id: The recording's id.
        voiceprints: A `Voiceprint` for each of some labels.

    Returns:
        A report whose `status` is `appended`, or `unchanged` if the labels had them already.

    Raises:
        InvalidInputError: A value is no `Voiceprint`, or has another length than the others of its
            model.
        NotFoundError: There is no such recording, or it has no such label.
        VaultError: The storage failed, or is read-only.
    """
    embeddings = read_by_label(voiceprints, "voiceprints", _read_embedding)
    with writing(vault) as writer:
        stored = stored_recording(writer, recording_id)
        labels = labels_of(writer, stored.number)
        if unknown := [label for label in embeddings if label not in labels]:
            raise NotFoundError(
                f"recording {stored.id} has no label {quoted(unknown[0])}; its labels are: "
                f"{', '.join(labels) or 'none'}",
                "speaker_label_not_found",
            )
        return store_embeddings(writer, stored, embeddings)


def _read_embedding(value: object) -> Voiceprint:
    if isinstance(given := read_voiceprint(value), Voiceprint):
        return given
    raise InvalidInputError(f"expected a Voiceprint; got {quoted(value)}")


def delete_recording(vault: Vault, recording_id: str) -> None:
    """Remove a recording and its lines. People stay, even those who spoke nowhere else.

    When this returns, its words are in none of the vault's files. A sync (an unattended import)
    does not bring it back, but adding it or importing its file yourself does.

    Args:
        vault: The vault to change.
        recording_id: The recording's id.

    Raises:
        InvalidInputError: The id is not a string that an id could be.
        NotFoundError: There is no such recording.
        VaultError: The storage failed, or is read-only.
    """
    with writing(vault) as writer:
        writer.begin_erasing()
        stored = stored_recording(writer, recording_id)
        lines = lines_of(writer, stored.number)
        erase_lines(writer, stored, lines, {line.position for line in lines}, DELETED)
        finish_erasing(writer, [stored.id])


def _recording_to_extend(reader: VaultReader, recording_id: str) -> RecordingRecord:
    """Find the recording, or rebuild its record if `forget` has erased all its lines.

    This lets a live transcription go on appending. A deleted recording raises `NotFoundError`.
    """
    try:
        return stored_recording(reader, recording_id)
    except NotFoundError:
        number = number_of_erased(reader, RecordingRecord, recording_id)
        erased = find_one(reader, ErasedRecord, "number", number) if number else None
        if not erased or was_deleted(gaps := gaps_of(reader, erased.number)) or not gaps:
            raise
        start = erased.started_ms or 0
        blank = RecordingRecord(erased.number, recording_id, start, erased.timezone, 0, None, start)
        return revived(reader, blank, gaps)


def require_recording_value(recording: object) -> None:
    if not isinstance(recording, Recording):
        raise InvalidInputError(
            f"expected a Recording, which Recording.from_dict can make; got {quoted(recording)}"
        )


# One transaction for each recording spends most of its time on committing and on small updates of
# the indexes. One transaction for all of them would keep every other writer waiting until the end.
# So `add_recordings` gathers batches, outside any transaction, and commits each. A batch of this
# size takes well under a second to store.
BATCH_LINES = 40_000
BATCH_RECORDINGS = 500


def add_recordings(
    vault: Vault, recordings: Iterable[Recording], *, replace: bool = False
) -> list[LoadReport]:
    """Store many recordings, as `add_recording` would one after another, but faster.

    They are committed in batches, and other writers get their turn in between. Only one batch is
    held in memory, so `recordings` may be a generator over a file of any size.

    If a recording is refused, or the generator raises, then every recording before that point is
    stored and none after it. A storage fault or an interrupt loses only the batch in progress. In
    each case it is safe to run the same call again, since what is stored already is left as it is.

    Args:
        vault: The vault to change.
        recordings: The recordings, in the order in which they should arrive.
        replace: Whether a recording may take the place of other content under its id.

    Returns:
        A report for each recording, in their order.

    Raises:
        ConflictError: An id is stored with other content, and `replace` is false.
        InvalidInputError: An item is refused for one of the reasons in `add_recording`. This
            message and that of a conflict begin with the item's index.
        VaultError: The storage failed, or is read-only.
    """
    if not isinstance(recordings, Iterable):
        raise InvalidInputError(f"recordings must be a list of them; got {quoted(recordings)}")
    reports: list[LoadReport] = []
    polite = PoliteWriter(vault)
    for batch in _batches(recordings):
        refusal = None
        with polite.write() as writer:
            try:
                for recording in batch:
                    require_recording_value(recording)
                    reports.append(add(writer, recording, Intent(replace)))
            except (InvalidInputError, ConflictError) as error:
                refusal = error  # it has written nothing, so those before it can be committed
        if refusal:
            raise type(refusal)(f"recordings[{len(reports)}]: {refusal}") from None
    return reports


def _batches(recordings: Iterable[Recording]) -> Iterator[list[Recording]]:
    """Gather batches. If the source raises, what it gave until then is the last batch."""
    batch: list[Recording] = []
    lines = 0
    try:
        for recording in recordings:
            batch.append(recording)
            lines += len(recording.lines) if isinstance(recording, Recording) else 0
            if lines >= BATCH_LINES or len(batch) >= BATCH_RECORDINGS:
                yield batch
                batch, lines = [], 0
    except Exception:
        yield batch
        raise
    if batch:
        yield batch
