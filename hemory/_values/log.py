"""The library's logger. It is silent by default, and is never given what was said or asked."""

import logging

logger = logging.getLogger("hemory")
logger.addHandler(logging.NullHandler())
