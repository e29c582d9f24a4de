"""Replacing well-known kinds of credential in chat messages, before they are stored.

This is a net with holes: it knows credentials by their shape, and a password in a sentence has
none. Each pattern begins with fixed text, which lets the regular expression engine skip to it.
"""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

_KEY = r"[A-Za-z0-9_-]"
_PART = rf"(?:{_KEY}{{8,}}|\[base64\])"  # a long one has been taken for encoded data already
_HAS_DIGIT = rf"(?={_KEY}{{0,200}}\d)"


def _token(prefix: str, rest: str) -> str:
    """Match where a word begins, which includes after a line break that JSON has escaped."""
    return rf"{prefix}(?:(?<![A-Za-z0-9]{prefix})|(?<=\\[nrt]{prefix})){rest}"


# The more telling shapes come first. A group named `secret` is all that is replaced.
_SHAPES = [
    (
        "private key",
        r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
        r"(?:(?:(?!-----)[\s\S]){1,20000}-----END [A-Z0-9 ]{0,60}-----"
        r"|(?:(?:\s|\\[nr]){1,20}(?:[A-Za-z0-9+/=]{16,}|\[base64\]))+)",  # its end was cut off
    ),
    ("Anthropic key", _token("sk-ant-", f"{_KEY}{{16,}}")),
    (
        "API key",
        _token(
            "sk-",
            rf"(?:(?:proj|svcacct|admin|or-v1)-{_KEY}{{16,}}|(?={_KEY}{{0,40}}[A-Za-z0-9]{{20}}){_KEY}+)",
        ),
    ),
    ("API key", _token("xai-", "[A-Za-z0-9]{40,}")),
    ("API key", _token("gsk_", "[A-Za-z0-9]{40,}")),
    ("GitHub token", _token("gh", "[pousr]_[A-Za-z0-9]{30,}")),
    ("GitHub token", _token("github_pat_", r"[A-Za-z0-9_]{30,}")),
    ("GitLab token", _token("glpat-", f"{_KEY}{{20,}}")),
    ("AWS key", _token("A", r"[KS]IA[A-Z0-9]{16}\b")),
    (
        "AWS key",
        r"(?:_secret_access_key|_SECRET_ACCESS_KEY|SecretAccessKey)[\\\"' :=]{1,8}"
        r"(?P<secret>[A-Za-z0-9/+]{40})",
    ),
    ("Google key", _token("AIza", f"{_KEY}{{30,}}")),
    ("Google token", _token(r"ya29\.", f"{_KEY}{{20,}}")),
    ("Slack token", _token("xox", r"[abeprs]-[A-Za-z0-9-]{10,}")),
    ("Slack token", r"hooks\.slack\.com/services/(?P<secret>[A-Za-z0-9/]{20,})"),
    ("Stripe key", r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}"),
    ("Hugging Face token", _token("hf_", "[A-Za-z0-9]{30,}")),
    ("npm token", _token("npm_", "[A-Za-z0-9]{36,}")),
    ("PyPI token", _token("pypi-AgE", f"{_KEY}{{30,}}")),
    (
        "bearer token",
        rf"(?:earer|EARER) +(?P<secret>(?:{_HAS_DIGIT}|(?=\S{{32}}))[\w.~+/-]{{12,}}+=*)",
    ),
    (
        "authorization",
        r"uthorization[\\\"' :=]{1,8}(?:[Bb]asic|[Bb]earer|[Tt]oken) +(?P<secret>[\w.~+/-]{8,}=*)",
    ),
    ("JSON web token", _token("eyJ", rf"{_KEY}{{8,2000}}\.{_PART}\.{_PART}")),
    (
        "password",
        r"://[^\s:/@]{0,200}:(?!\$\{|\$[A-Z_]+@|[{<]\w+[}>]@)(?P<secret>[^\s/\"'\\]{1,200})@[\w\[]",
    ),
]
# What a text must hold before one of the slower patterns is worth trying.
_HINTS = {
    "AWS key": ("AKIA", "ASIA", "_access_key", "_ACCESS_KEY", "AccessKey"),
    "Stripe key": ("k_live_", "k_test_"),
    "bearer token": ("earer", "EARER"),
}
_PATTERNS = [(kind, re.compile(shape), _HINTS.get(kind)) for kind, shape in _SHAPES]
_SHORTEST = 10


def redacted(text: str, counts: Counter[str]) -> str:
    """Write `[redacted: kind]` for each credential, and count it under its kind."""
    for kind, pattern, hints in _PATTERNS if len(text) >= _SHORTEST else ():
        if (hints and not any(map(text.__contains__, hints))) or not pattern.search(text):
            continue
        pieces, copied = [], 0
        for match in pattern.finditer(text):
            start, stop = match.span(match.lastgroup or 0)
            pieces += [text[copied:start], f"[redacted: {kind}]"]
            copied = stop
            counts[kind] += 1
        text = "".join([*pieces, text[copied:]])
    return text


def with_each_text(change: Callable[[str], str], value: Any) -> Any:
    """Copy a JSON value, with a change made to every string in it, keys included."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {change(key): with_each_text(change, item) for key, item in value.items()}
    return [with_each_text(change, item) for item in value] if isinstance(value, list) else value
