"""The hashes by which files, and things in them, are known again."""

from hashlib import sha256


def mark_of(*traits: str) -> int:
    return int(digest_of(" ".join(traits))[:15], 16)


def digest_of(text: str) -> str:
    return sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:24]
