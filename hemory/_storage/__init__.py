"""What a backend stores and must provide, and the few helpers built directly on that.

A vault holds two things: *lines* of speech, which are many and are kept in the order in which they
were spoken, and *records*, which are small rows for everything else. A backend only stores, orders
and counts them, inside transactions. Every rule about what they mean lives above the backends, so
all backends give the same answers.

A *transcript* is a recording or a conversation. A *position* is the index of a line or a message in
its transcript, from 0. Erasing one leaves a *gap*, so the positions of the others do not change.

Read `protocols` first: it has the base class of every backend.

- `records` and `lines`: what is stored.
- `queries`: common lookups, the numbering of new records, and hashes.
- `transactions`: how the layers above open a write transaction.
- `details`: the titles, tags and summaries of transcripts.
- `deltas`: what the journal keeps so that a change to speakers can be undone.
"""
