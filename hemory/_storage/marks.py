"""The hashes by which files, and things in them, are known again."""

from hashlib import sha256

from hemory._storage.records import Record


def mark_of(*traits: str) -> int:
    return int(digest_of(" ".join(traits))[:15], 16)


def digest_of(text: str) -> str:
    return sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:24]


def trait_mark(kind: type[Record], trait: str, value: str) -> int:
    """Make the mark of a recording or a conversation that has some trait, such as its path."""
    return mark_of(kind.__name__, trait, value)
