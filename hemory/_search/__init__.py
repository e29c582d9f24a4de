"""Answering a question with passages of speech and chats.

The search is lexical: it matches words, and uses no model. A question goes through these modules:

1. `question` parses it into words, identifiers, quotations and dates.
2. `terms` looks each word up in the index (`hemory._index`). That gives the word's forms that occur
   in the vault, a weight for its rarity, and similar words if it does not occur at all.
3. `chunk_ranking` orders *chunks* (32 lines of speech, or one message) from the index alone.
4. `runs` finds the terms' places in the best chunks, again from the index, and `ranking` scores
   their lines.

`annotations` lets a title or a summary count for the lines that it is about. `matches` finds
quotations and cuts long messages down, and `entries` reads lines and messages in one form.
`digest` stands apart: it picks the sentences that best cover a transcript, without any question.
So does `claims`, which reads the numbers, names and subjects of a statement for `check_claims`.

All of this is defined above the backends, so every backend gives the same answer. Start reading at
`ranking`.
"""
