"""Deciding what is new in an incoming transcript, and keeping erased words from coming back.

Read `verdict` first. Below it come `comparison`, `alignment` and `gaps`, each built on the next.
`diff` finds what two long lists have in common, for `alignment`.

**Gaps.** A transcript is a numbered list of *items*: lines or messages. An erased item leaves a
*gap*, which keeps its number, its time and its role, and nothing of its text or its speaker. So
the other items are never renumbered. A wholly erased transcript leaves its gaps and a *tombstone*,
a record that it existed. The gaps of a long passage also keep hashes, each over 64 or more code
points of the text, by which the passage is recognised. A shorter passage has none, since it could
be guessed from its hash.

**Importing again.** An *incoming* transcript, whether it is imported, synced, added or saved, may
be a version of a stored one, its *baseline*. The caller finds the baseline by id, or else by path
and by hashes of its phrases (`_importers.origins`). Of the four steps that follow, only the last
one writes:

1. `alignment` pairs each incoming item with the stored item or gap in whose place it stands. An
   item in the place of a gap, or of a line that the user has corrected in the vault with
   `edit_line`, is *held back*, and is not stored.
2. `comparison` reports how the two lists relate: the same, grown, edited, and so on.
3. `verdict.verdict` weighs that, all other facts and the caller's options, and gives one of five
   things to do: add, append, replace, keep, or raise a conflict.
4. `verdict.carry_out` does it, with a `Storer` for recordings or one for chats.

For example, a file has the lines A B C, and the user forgets B. The file grows to A B C D, and is
imported again. B is paired with the gap and held back. A C D begins with the stored A C, so the
file has grown, and D is appended as line 4. Had a word of C been changed in the file too, the file
would be neither a later state nor another transcript, and the import would raise a conflict.

**What needs no verdict.** A verdict is about a whole transcript. Two kinds of input come in parts,
so a stored message that the input lacks is no sign of an edit. Such input never removes a message
and never conflicts, and the only question is which of its messages are new:

- A log whose messages have ids (`_importers.log_store`) is read a part at a time. It may also
  begin with copies of another conversation's messages, which are not stored again. The vault
  remembers the number under which each id was stored, even after an erasure. So a later version of
  a message overwrites the stored one, and an erased one is known by its id.
- An agent's message history, passed to `record` in `hemory.integrations` (see `_chats.histories`),
  has been trimmed and summarised by its framework, so a verdict would nearly always find it edited.

Both respect gaps. Where a message has no id that the vault knows, they use `alignment` to see if it
is an erased one. Logs also follow `Intent.restores`, the rule for when a deleted message returns.
"""
