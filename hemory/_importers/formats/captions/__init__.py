"""Subtitles and podcasts' transcripts, which are all lists of timed cues."""
