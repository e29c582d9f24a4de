"""`list_speaker_lines`: samples of one speaker, recording by recording."""

from attrs import evolve

from hemory._storage.protocols import Vault
from hemory._storage.speakers import person_of, require_voice, voices_of
from hemory._tools import arguments
from hemory._tools.pages import localizer, sample_rows
from hemory._tools.refusals import refusals_as_text
from hemory._values import output
from hemory._values.cursor import Cursor
from hemory._values.instants import SPOKEN_MS
from hemory._values.lines import Selection

DEFAULT_LIMIT, MAX_LIMIT = 10, 20


@refusals_as_text
def list_speaker_lines(
    vault: Vault,
    recording_id: str,
    speaker_label: str,
    *,
    limit: int | None = None,
    after: str | None = None,
) -> str:
    """Show what the speaker of a line said in each recording, newest recording first."""
    address = arguments.address(recording_id, speaker_label)
    most = arguments.limit(limit, default=DEFAULT_LIMIT, most=MAX_LIMIT)
    token = arguments.text(after, "after")
    carried = Cursor.list_speaker_lines.decode(token, (int, int, int)) if token else None
    with vault.read() as reader:
        _, voice = require_voice(reader, address)
        person = person_of(reader, voice)
        voices = frozenset(v.number for v in (voices_of(reader, person) if person else [voice]))
        carried_voice, started_ms, number = carried or (voice.number, SPOKEN_MS.stop, 0)
        # Any voice of the same speaker will do, so naming them between pages breaks nothing.
        arguments.same_query("speaker", carried_voice in voices, True, omitted=False)

        clock, spoken = localizer(reader), Selection(voices=voices)
        recordings = reader.recordings_with(voices, (started_ms, number), most + 1)
        rows = []
        for recording in recordings[:most]:
            there = evolve(spoken, recording=recording.number)
            rows.append(output.recording_group(recording, reader.tally(there).lines, clock))
            rows += sample_rows(reader, there, clock)
        total = reader.tally(spoken).recordings

    cursor = None
    if len(recordings) > most:
        last = recordings[most - 1]
        cursor = Cursor.list_speaker_lines.encode(voice.number, last.started_ms, last.number)
    speaker = output.speaker_field(voice, person)
    header = output.header(cursor, speaker=speaker, voices=len(voices), recordings=total)
    return "\n".join([header, *rows])
