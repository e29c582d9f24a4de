"""A vault in a few figures."""

from hemory._storage.lines import AFTER_ALL
from hemory._storage.lookup import read_settings
from hemory._storage.records import ConversationRecord, PersonRecord, RecordingRecord, VoiceRecord
from hemory._values.instants import iso_utc
from hemory._vault import Vault


def overview(vault: Vault) -> dict[str, object]:
    with vault.read() as reader:
        lines = reader.count_before(AFTER_ALL)
        voices, conversations = reader.all(VoiceRecord), reader.all(ConversationRecord)
        return {
            "timezone": read_settings(reader).timezone,
            "recordings": len(reader.all(RecordingRecord)),
            "lines": lines,
            "first line": iso_utc(reader.key_at(0)[0]) if lines else None,
            "last line": iso_utc(reader.key_at(lines - 1)[0]) if lines else None,
            "people": len(reader.all(PersonRecord)),
            "unidentified voices": sum(not (each.person or each.dismissed) for each in voices),
            "dismissed voices": sum(each.dismissed for each in voices),
            "conversations": len(conversations),
            "messages": sum(each.message_count for each in conversations),
        }
