"""One agent sums up each new recording once. Another then answers a question in one call.

Hemory calls no model, and this needs no key: `promises_in` stands where your model goes.
"""

from hemory import Toolkit, get_summaries, get_transcripts, parse
from hemory.testing import VaultBuilder


def promises_in(digest):
    """A model would read the page and make these calls itself."""
    for line in parse.read_transcript(digest).lines:
        if line.text.startswith("I'll "):
            yield f"{line.name} promised to {line.text[5:]}", line.number


def sum_up_what_is_new(vault):
    toolkit = Toolkit(vault, tools=["read_transcript", "save_summary"])
    for recording in get_transcripts(vault, source="speech"):
        where = {"recording_id": recording.id}
        if any(each.first is None and not each.outdated for each in get_summaries(vault, **where)):
            continue
        print("Reading", recording.id)
        digest = toolkit.call("read_transcript", where | {"digest": True}).text
        for text, number in promises_in(digest):
            toolkit.call("save_summary", where | {"text": text, "first": number, "last": number})
        toolkit.call("save_summary", where | {"text": f"{' and '.join(recording.speakers)} met."})


builder = VaultBuilder("UTC").person("Mei").person("Noor")
builder.recording("mon", "2026-06-01 09:00", "Noor: Who has the lease?", "Mei: I'll sign it today.")
builder.recording("tue", "2026-06-02 09:00", "Mei: We lack shelves.", "Noor: I'll call the joiner.")
vault = builder.build()

sum_up_what_is_new(vault)
sum_up_what_is_new(vault)  # which finds nothing to do
print(Toolkit(vault, read_only=True).call("find_passages", {"query": "What was promised?"}).text)
