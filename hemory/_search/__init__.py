"""Answering a question with passages: words, their index, similar words and the ranking.

All of it is defined here, above the backends, so that every backend gives the same answer. Start
reading at `ranking`.
"""
