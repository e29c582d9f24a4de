"""Transcripts as CSV or TSV."""
