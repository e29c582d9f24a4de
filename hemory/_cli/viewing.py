"""`hemory view`, and the one private file in which it keeps its page.

The page is a copy of the vault's text. So each `view` overwrites the same file, and each command
that erases removes it.
"""

import os
from argparse import Namespace
from pathlib import Path

from hemory._cli import opening, terminal
from hemory._core.system import read_path, remove_abandoned_drafts
from hemory._core.text import counted


def view(options: Namespace) -> int:
    # The commands that erase import this module too, and need none of these.
    import webbrowser

    from hemory._backends.sqlite_vault import SQLiteVault
    from hemory._cli.tool_commands import with_offsets
    from hemory._page import write_page
    from hemory._tools.retrieval import TranscriptFilters

    filters = {name: getattr(options, name) for name in TranscriptFilters.__annotations__}
    path = (read_path(options.output) if options.output else _private_page()).absolute()
    with (
        terminal.orderly_termination(),
        opening.existing(options, read_only=True) as vault,
        terminal.working("Writing the page"),
    ):
        if not options.output:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The page's commands must reach this vault. A server's URL may have a password.
        if isinstance(vault, SQLiteVault):
            which = ["--vault", os.path.abspath(vault.path)] if hasattr(options, "vault") else []
        else:
            which = [f"--vault-name={vault.name}"]
        left_out = write_page(vault, path, options.keywords, with_offsets(filters, vault), which)
    terminal.say(str(path))
    if left_out:
        older = counted(left_out, "older transcript")
        terminal.remark(f"The page had no room for {older}. Choose a period with --when.")
    if options.output:
        terminal.remark("This file is a copy of the text, which `hemory forget` does not reach.")
        return 0
    terminal.remark("This copy stays until the next `hemory view`, `forget` or `delete`.")
    if not webbrowser.open(path.as_uri()):
        terminal.remark("No browser was found. Open the file in one.")
    return 0


def remove_page() -> None:
    """Remove the page of the last `hemory view`, since it may have what is about to be erased."""
    page = _private_page()
    remove_abandoned_drafts(page.parent)
    if not os.path.exists(page):
        return
    try:
        page.unlink(missing_ok=True)
    except OSError as error:  # which must not keep the vault itself from being erased
        terminal.remark(f"The copy that `hemory view` made is still there: {error}")
    else:
        terminal.remark(f"Removed {page}, the copy that `hemory view` made.")


def _private_page() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(cache, "hemory", "view.html")
