"""Deciding what is new when something comes to the vault again, and what an erasure leaves.

**Gaps.** A transcript is a numbered list of *items*: lines or messages. An erased item leaves a
*gap*, which keeps its number, its time and its role, and nothing of its text or its speaker. So
the other numbers hold for good. Where a long passage was erased, its gaps also keep digests, each
of 64 code points or more, by which the passage is known again. A shorter one has none, since it
could be guessed from its digest.

**Coming again.** A file, a recording that a program adds, or an agent's history may be a state of
something that is stored. It is held against the stored items in three steps, all pure:

1. `alignment` pairs each given item with the stored item or the gap in whose place it stands. An
   item in the place of a gap is *held back*, and is never stored.
2. `comparison` looks at the pairs, and reports how the two relate: the same, grown, edited, and so
   on. It decides nothing.
3. `verdict` turns that report and the caller's options into one of five things to do.

`matching` takes a stored transcript through those steps. `gaps` reads and writes the records of
gaps, and `renumbered` finds the places of what was erased before there were any.
"""
