"""What a program does to transcripts: load, edit, filter, erase, restrict, export and restore.

A *transcript* is a recording or a chat. Each public function here checks its arguments, opens one
transaction, and applies its rule through the backend's few methods, so that every backend behaves
alike. Start with `loading`, which stores recordings by way of `recording_storage`.

Two modules wrap a vault in a view that has a backend's methods, so every tool works on it
unchanged: `restricting` leaves transcripts out, and `redacting` hides credentials.
"""
