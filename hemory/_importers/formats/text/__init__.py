"""Transcripts as text, Markdown or Word. `reading` uses the others, in the order that it gives."""
