"""The row about `transcript_search`."""

from pathlib import Path
from tempfile import TemporaryDirectory

from hemory import SQLiteVault, transcript_search
from hemory.testing import generate_recordings
from tests.benchmarks.timing import against, typical
from tests.helpers import PlainStore


def measure(messages):
    chats = {}
    for number, recording in enumerate(generate_recordings(messages)):
        chat = [{"role": "user", "content": line.text} for line in recording.lines]
        if number % 25 == 0:
            chat[-1]["content"] += " Quokka-47"
        chats[recording.id] = chat
    plain = PlainStore(dict(reversed(chats.items())))
    with TemporaryDirectory() as folder, SQLiteVault(Path(folder, "vault.db")) as vault:
        for id, chat in chats.items():
            vault.conversations.save(id, chat)
        assert transcript_search(vault, "quokka") == transcript_search(plain, "quokka")
        ours = typical(lambda: transcript_search(vault, "quokka"))
        peer = typical(lambda: transcript_search(plain, "quokka"))
    work = f"`transcript_search`: a rare word in {messages:,} messages"
    row = against(work, "a plain store", 20, ours, peer)
    return [row._replace(missed=row.missed and messages >= 100_000)]
