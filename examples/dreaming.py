"""A nightly job that checks an agent's notes against what was said.

    python dreaming.py life.db NOTES.md

It prints each doubted note with the lines that bear on it, for a person or a model to put right,
and exits with 1 if there is any. Without arguments it runs on a small fake vault.
"""

import sys
from pathlib import Path

from hemory import SQLiteVault, get_evidence
from hemory.testing import VaultBuilder

AT_A_TIME = 20  # the most claims that one call takes


def notes_in(text):
    """This agent keeps one note in each item of a list."""
    lines = (line.strip() for line in text.splitlines())
    return [line[2:] for line in lines if line.startswith(("- ", "* "))]


def doubted(vault, notes):
    for start in range(0, len(notes), AT_A_TIME):
        for evidence in get_evidence(vault, notes[start : start + AT_A_TIME]):
            if evidence.doubts:
                yield evidence


def dream(vault, text):
    """Report on the doubted notes, and return how many there are."""
    notes = notes_in(text)
    found = list(doubted(vault, notes))
    for evidence in found:
        print(evidence.claim)
        for kind, words in evidence.doubts.items():
            print(f"  doubt: {kind} ({', '.join(words)})")
        for passage in evidence.passages:
            for line in passage.lines:
                who = line.speaker or line.role or "someone"
                print(f"  {passage.transcript.id} {line.number} {who}: {line.text}")
    print(f"{len(found)} of {len(notes)} notes are in doubt.")
    return len(found)


def main(arguments):
    sys.stdout.reconfigure(encoding="utf-8")  # a scheduler's locale may have only ASCII
    if not arguments:
        builder = VaultBuilder("UTC").person("Mei").person("Noor")
        said = "Noor: How many shelves did you order?", "Mei: Twenty five, all in oak."
        builder.recording("standup", "2026-06-05 09:00", *said)
        dream(builder.build(), "- Mei ordered 25 oak shelves.\n- Mei ordered 40 oak shelves.")
        return 0
    vault_file, notes_file = arguments
    with SQLiteVault(vault_file, read_only=True) as vault:
        return 1 if dream(vault, Path(notes_file).read_text(encoding="utf-8-sig")) else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
