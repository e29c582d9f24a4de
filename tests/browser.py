"""Headless Chromium, for the tests and the benchmark of the page."""

import os
import shutil
from contextlib import contextmanager
from importlib.util import find_spec

QUIET = """--disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --mute-audio""".split()


def program():
    """The path of Chromium, or None if it or Playwright is not installed."""
    return find_spec("playwright") and (
        shutil.which("chromium") or shutil.which("chromium-browser")
    )


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # for whom the sandbox cannot start
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program(), args=QUIET, chromium_sandbox=not is_root
        )
