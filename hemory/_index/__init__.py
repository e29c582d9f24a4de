"""The index of words, which says for each word which lines and messages have it.

Every backend has the same index, so every backend gives the same answer. A backend only keeps its
numbered rows of bytes. Start reading at `inverted_index`, which has a worked example.

- `words` says what a word is, and `chunks` what the index finds: 32 lines, or one message.
- `documents` turns text into postings, each of which says that a word is at some place.
- `segments` stores the words with their postings, and `numbering` the table of documents.
- `inverted_index` reads and writes those, and checks them.
- `word_index` serves a question, and `substrings` a search for any part of a text.
"""
