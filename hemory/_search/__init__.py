"""Answering a question with passages of speech and chats.

The search is lexical: it matches words, and uses no model. A question goes through these modules:

1. `question` parses it into words, identifiers, quotations and dates.
2. `terms` looks each word up in the index. That gives the word's forms that occur in the vault, a
   weight for its rarity, and similar words if it does not occur at all.
3. `ranking` ranks *chunks* (32 lines of speech, or one message) from the index alone. It then reads
   the best chunks, and scores their lines.
4. `matches` serves that step. It counts terms in text, cuts long messages down to excerpts, and
   lets a title or a summary count for the lines that it is about.

Beneath them, `words` says what a word is, and `word_index` what a chunk is and how it is read.
`digest` stands apart: it picks the sentences that best cover a transcript, without any question.

All of this is defined above the backends, which only store the index, so every backend gives the
same answer. Start reading at `ranking`.
"""
