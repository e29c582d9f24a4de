"""The library's logger. It is silent by default, and is never given what was said or asked."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

SLOW_SECONDS = 1.0

logger = logging.getLogger("hemory")
logger.addHandler(logging.NullHandler())


@contextmanager
def logging_if_slow(tool: str) -> Iterator[None]:
    started = time.monotonic()
    try:
        yield
    finally:
        if (seconds := time.monotonic() - started) > SLOW_SECONDS:
            logger.warning("%s took %.1f s", tool, seconds)
