"""`export_html`: one static file in which a person can browse transcripts and listen to them.

- `transcripts` renders each transcript, and counts who spoke and on which days.
- `overview` renders those counts as a timeline and as shares, and lists the transcripts.
- `markup` escapes text. Every stored string reaches the page through it.
- `page.html`, `page.css` and `page.js` are joined with those parts into the one file.

All text is in the HTML itself, so the script never makes markup: it only shows, hides and plays.
As a second defence, the page's Content Security Policy allows that one script and no request.
"""

import os
import pkgutil
from base64 import b64encode
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from string import Template
from typing import Unpack

from hemory._core import arguments
from hemory._core.system import draft_of, read_path
from hemory._page import overview
from hemory._page.transcripts import Rendered, Renderer
from hemory._storage.lines import listing_key
from hemory._tools.filters import Filters
from hemory._tools.list_transcripts import hits_of, listed
from hemory._tools.retrieval import TranscriptFilters
from hemory._transcripts.export import refuse_to_overwrite
from hemory._transcripts.redacting import RedactedVault
from hemory._vault import Vault

MOST_BYTES = 40_000_000  # of the transcripts on a page
_OPENING = "<!doctype html>\n<!-- hemory -->"  # of `page.html`, by which an earlier page is known


def export_html(
    vault: Vault,
    path: str | os.PathLike[str],
    keywords: Sequence[str] | None = (),
    **filters: Unpack[TranscriptFilters],
) -> int:
    """Write one HTML file in which a person can browse the transcripts, and listen to them.

    The page needs no server, and loads nothing from the network. It has each transcript that
    `list_transcripts` would list, in full and without credentials. The file appears whole or not
    at all, and only its owner can read it. It is a copy, which `forget` does not reach.

    Args:
        vault: The vault to read.
        path: Where to write. The only file that is overwritten is an earlier page.
        keywords: Only transcripts that contain one of these. They are marked on the page.
        **filters: Any filter of `list_transcripts`.

    Returns:
        How many transcripts were left out. A page has the newest that fit in 40 MB, and at least
        one. That is about 150,000 lines of speech.

    Raises:
        InvalidInputError: An argument is unknown or malformed, or some other file is at the path.
        NotFoundError: There is no such person.
        VaultError: The storage failed, or the file cannot be written.
    """
    arguments.require_known(filters, TranscriptFilters.__annotations__, "export_html")
    return write_page(vault, path, keywords, filters)


def write_page(
    vault: Vault,
    path: object,
    keywords: object,
    filters: Mapping[str, object],
    vault_options: Sequence[str] = (),
) -> int:
    """Do what `export_html` does. The commands on the page get the `vault_options`."""
    target, words = Path(os.path.realpath(read_path(path))), arguments.keywords(keywords)
    refuse_to_overwrite(target, _OPENING, "a page of hemory's")
    with RedactedVault(vault).read() as reader:
        chosen = Filters.given(reader, filters)
        found = hits_of(reader, chosen, words) if words else listed(reader, chosen)
        newest_first = sorted(found, key=listing_key, reverse=True)
        renderer, room = Renderer(reader, words, vault_options), MOST_BYTES
        shown: list[Rendered] = []
        for rendered in map(renderer.render, newest_first):
            room -= len(rendered.html.encode())
            if shown and room < 0:
                break
            shown.append(rendered)
    left_out = len(newest_first) - len(shown)
    with draft_of(target) as draft:
        draft.write_bytes(_document(shown, words, left_out).encode())
    return left_out


def _document(shown: Sequence[Rendered], keywords: Sequence[str], left_out: int) -> str:
    script = _asset("page.js")
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        totals=overview.totals(shown, keywords, left_out),
        timeline=overview.timeline(shown),
        shares=overview.shares(shown),
        listing=overview.listing(shown),
        transcripts="\n".join(each.html for each in shown),
    )


def _asset(name: str) -> str:
    # A browser hashes the script with `\n` line ends, whatever Git has checked out.
    return (pkgutil.get_data(__name__, name) or b"").decode().replace("\r\n", "\n")
