"""Storing what a reader gave, and nothing of it twice. Only this folder touches the vault.

A transcript with an id is held against the one that has that id. One without is held against a few
candidates, which `origins` finds. `hemory._reconciling` then gives the verdict. The messages of a
log each have an id, so `turns` goes by those.
"""
