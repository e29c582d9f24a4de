"""The tools: plain functions that take a vault and return a page of text for a model.

A tool is a function and a `Declaration`, which describes its arguments. The JSON Schema, the `Tool`
object and the shell command are all derived from that declaration. A call goes like this:

    Toolkit.call -> Tool -> Declaration.run -> the tool's function -> Answer

An `Answer` has the text, and in separate fields the facts that hemory's own code needs, such as the
status and the cursor. Users get only the text. Tools keep no state between calls: whatever the next
page needs is in the cursor.

Read `declaration` first, and then `search_memory`, which is a typical tool.

- Shared by the tools: `cursors`, `formatters` and `transcript_rows` (the layout of rows),
  `filters`, and `writing` (how a change is confirmed and made).
- The eight *specified* tools, whose output hemory's specification fixes: `search_memory`,
  `transcript_search`, `speaker_lists`, `manage_speaker`, and two in `speaker_decisions`.
- The tools over whole transcripts, which treat recordings and chats alike: `find_passages` (with
  `asking` and `passages`), `list_transcripts`, `read_transcript` and `save_summary`. `retrieval`
  gives the results of the first two as values, and `recall` a few passages for a prompt.
- `check_claims` compares statements with what was said, with `evidence` and `doubts`.
- `suggest_speakers` proposes which voices and people are the same.
- `toolkit` offers the tools as objects with a schema, and dispatches calls by name.
"""
