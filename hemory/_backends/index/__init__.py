"""The one index of both databases: for each word, the documents that hold it.

It answers `find_passages`, and it rules out most of the text for any search of a substring. A
*document* is a block of lines, one message or a heading. A word's *postings* are a string with one
character for each line that holds the word, and that character is its document's number.

The database only has to keep numbered rows of bytes, which is a `Shelf`. On it are:

- **segments.** Each has the sorted words of some documents with their postings, cut into pages, and
  a directory of those pages. A transaction writes one new segment, and four of about the same size
  are merged into one. So a word is found by reading one page of each of a few segments.
- **the documents,** in order of number. Each says which stretch it is.
- **the catalogue,** which lists the segments.

A character can tell only so many documents apart, so they are numbered within a *shard* of about a
million lines. A full shard is merged into one segment, and no merge is ever larger than that.

Erasing a document rewrites just the pages that have its words. That is why this is not FTS5 or GIN,
which keep removed words until the whole index is written anew.

| Module | Does |
| --- | --- |
| `documents` | says which words a block or a message is indexed under |
| `segments` | reads, writes and merges segments |
| `numbering` | keeps the documents in order of number |
| `reading`, `writing` | the index as one transaction has it |
| `keywords` | finds the documents that may hold a substring |
| `checking` | compares the index with the documents |
"""

import sys

from hemory._values import text


def index_version() -> str:
    """Name all that a stored index depends on. Raise the number whenever its words change."""
    return f"index-6/{sys.byteorder}/{text.FOLD_VERSION}"
