"""Wrap the plain functions as tools of your own, with only the arguments you want a model to have.

Most frameworks take typed functions like these as they are, and read the docstring to the model.
"""

from hemory import parse, search_memory
from hemory.testing import sample_vault

vault = sample_vault()  # yours: SQLiteVault("life.db", read_only=True)


def what_was_said(keywords: list[str], day: str | None = None) -> str:
    """Find spoken lines with any of the keywords, on one day (YYYY-MM-DD) or ever."""
    # A mistake comes back as text that tells the model how to mend its call.
    return search_memory(vault, keywords, local_day=day)


def last_mention(keyword: str) -> str:
    """Say when something was last talked about, and by whom."""
    page = parse.search_memory(search_memory(vault, [keyword], newest_first=True, limit=1))
    for line in page.lines:
        who = line.name or "an unidentified speaker"
        return f"{line.spoken_at:%A %d %B, %H:%M}, {who}: {line.text}"
    return "It was never mentioned."


print(what_was_said(["budget"], day="2026-06-01"))
print(what_was_said(["budget"], day="last Monday"))
print(last_mention("shelves"))
