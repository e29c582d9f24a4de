"""Putting right a name, a link or the zone. These are the host's, and no tool offers them."""

from attrs import evolve

from hemory._loading import embeddings
from hemory._loading.recordings import restamp_lines
from hemory._loading.voices import new_voice, release
from hemory._storage.lookup import read_settings
from hemory._storage.protocols import Vault
from hemory._storage.speakers import require_voice
from hemory._tools import arguments
from hemory._values.records import EmbeddingRecord
from hemory._values.zones import read_zone_name


def unlabel_voice(vault: Vault, recording_id: str, speaker_label: str) -> None:
    """Make a label's voice unidentified again, in all history. Its person stays."""
    address = arguments.address(recording_id, speaker_label)
    with vault.write() as writer:
        _, voice = require_voice(writer, address)
        writer.put([evolve(voice, person=None, dismissed=False)])


def detach_label(vault: Vault, recording_id: str, speaker_label: str) -> None:
    """Take a label out of a voice it was wrongly linked to, and give it an unidentified one."""
    address = arguments.address(recording_id, speaker_label)
    with vault.write() as writer:
        label, _ = require_voice(writer, address)
        voice = new_voice(writer)
        detached = evolve(label, voice=voice, detached=True)
        writer.put([detached])
        for embedding in writer.find(EmbeddingRecord, "number", [label.number]):
            embeddings.add_to_voice(writer, voice, embeddings.voiceprint_of(embedding))
        restamp_lines(writer, detached)
        release(writer, [label], wrong_link=True)


def set_timezone(vault: Vault, timezone: str | None) -> None:
    """Store the user's IANA zone, or None for unknown."""
    timezone = read_zone_name(timezone)
    with vault.write() as writer:
        writer.put([evolve(read_settings(writer), timezone=timezone)])
