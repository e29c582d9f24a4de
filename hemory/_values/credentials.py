"""Finding credentials in text, and writing `[redacted: kind]` in their place.

A credential is known in one of two ways: by the shape that its provider gives it, or as the value
of a setting whose name says that it is secret. A password in a sentence has neither, and is missed.
Each pattern begins with fixed text, which lets the regular expression engine skip to it. Redacting
twice changes nothing.
"""

import re
from collections import Counter
from string import ascii_letters, digits
from typing import Any

from hemory._values.text import fold_ascii

_KEY = r"[A-Za-z0-9_-]"
_PART = rf"(?:{_KEY}{{8,}}|\[base64\])"  # a long one has been taken for encoded data already
_KEY_LINE = r"(?:[A-Za-z0-9+/=]{32,}|\[base64\])"
# A token has a digit, or is long and in both cases. A word or a path of words has neither.
_NO_WORD = r"(?:(?=[\w.~+-]{0,200}\d)|(?=[\w.~+-]{32})(?=\S{0,30}[a-z][A-Z]))"


def _token(prefix: str, rest: str) -> str:
    """Match where a word begins, which includes after a line break that JSON has escaped."""
    return rf"{prefix}(?:(?<![A-Za-z0-9]{prefix})|(?<=\\[nrt]{prefix})){rest}"


# The more telling shapes come first. A group named `secret` is all that is replaced.
_SHAPES = [
    (
        "private key",
        r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
        rf"(?:(?=[\s\S]{{0,400}}?{_KEY_LINE})(?:(?!-----)[\s\S]){{1,20000}}"
        r"-----END [A-Z0-9 ]{0,60}-----"
        # Its end may be cut off, and its lines may be numbered or quoted.
        rf"|(?:(?:\\[nrt]|\d{{1,6}}\b|[^\w\[]){{1,30}}?{_KEY_LINE})+)",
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
    ("GitLab token", _token("gl", rf"(?:pat|rtr?|dt|ptt|cbt|oas|ft|imt|agent|soat)-{_KEY}{{20,}}")),
    ("AWS key", _token("A", r"[KS]IA[A-Z0-9]{16}\b")),
    (
        "AWS key",
        r"(?:ecret_access_key|ECRET_ACCESS_KEY|ecretAccessKey)[\\\"'\s:=]{1,40}"
        r"(?P<secret>[A-Za-z0-9/+]{40,})",
    ),
    ("AWS key", _token("ABSK", "[A-Za-z0-9+/]{60,}=*")),
    ("Google key", _token("AIza", f"{_KEY}{{30,}}")),
    ("Google key", _token("GOCSPX-", f"{_KEY}{{20,}}")),
    ("Google token", _token(r"ya29\.", rf"(?:[a-z]\.)?(?:{_KEY}{{20,}}|\[base64\])")),
    ("Google token", _token("1//0", f"{_KEY}{{40,}}")),
    ("Slack token", _token("xox", r"[abeprs]-[A-Za-z0-9-]{10,}")),
    ("Slack token", _token("xapp-", r"\d-[A-Za-z0-9-]{20,}")),
    ("Slack token", r"hooks\.slack\.com/[a-z]+/(?P<secret>[A-Za-z0-9/]{20,})"),
    ("Stripe key", _token("sk_", "(?:live|test)_[A-Za-z0-9]{16,}")),
    ("Stripe key", _token("rk_", "(?:live|test)_[A-Za-z0-9]{16,}")),
    ("Stripe key", _token("whsec_", "[A-Za-z0-9+/]{24,}=*")),
    ("Hugging Face token", _token("hf_", "[A-Za-z0-9]{30,}")),
    ("npm token", _token("npm_", "[A-Za-z0-9]{36,}")),
    ("PyPI token", _token("pypi-AgE", f"{_KEY}{{30,}}")),
    ("bearer token", rf"earer +(?P<secret>{_NO_WORD}[\w.~+/-]{{12,}}+=*)"),
    ("bearer token", rf"EARER +(?P<secret>{_NO_WORD}[\w.~+/-]{{12,}}+=*)"),
    (
        "authorization",
        r"uthorization[\\\"']{0,3} ?[:=][\\\"' ]{0,4}(?:[Bb]asic|[Bb]earer|[Tt]oken) +"
        r"(?P<secret>(?![a-z_]+\b|[A-Z_]+\b)[\w.~+/-]{8,}=*)",
    ),
    ("JSON web token", _token("eyJ", rf"{_KEY}{{8,2000}}\.{_PART}\.{_PART}")),
    (
        "password",
        r"://[^\s:/@]{0,200}:(?!\$\{|\$[A-Z_]+@|[{<]\w+[}>]@|\d{2,5}[?#])"
        r"(?P<secret>[^\s/\"'\\]{1,200})@[\w\[]",
    ),
]
_PATTERNS = [(kind, re.compile(shape)) for kind, shape in _SHAPES]
# Every credential has one of these, and most speech has none.
_WORTH_A_LOOK = re.compile(r"[:=>]|--|[\w-]{12}")

# How the name of a secret setting ends, in lower case, with what it is counted as.
_SECRET_NAMES = {
    "pass": ("password", r"(?:word|wd|phrase|(?<=_pass))"),
    "pwd": ("password", r"(?<=[a-z_;]pwd)(?<!oldpwd)"),  # PWD and OLDPWD are folders
    "secret": ("secret", r"(?:[_-]?(?:key|access[_-]?key)(?:_base)?)?"),
    "token": ("secret", r"(?<!page.token)(?<!pagetoken)(?<!next.token)(?<!nexttoken)"),
    "key": (
        "secret",
        "(?:{})".format(
            "|".join(
                f"(?<={word}{joint}key)"
                for word in "api access private auth account master encryption signing".split()
                for joint in ("", "[_ -]")
            )
        ),
    ),
}
_ASSIGNED = r"""(?P<sign>(?:\\*["'`])?\]?[ \t]{0,40}(?:=>?|:=?|>)[ \t]{0,40}| )"""
_SETTINGS = [
    (kind, re.compile(start + rest + _ASSIGNED)) for start, (kind, rest) in _SECRET_NAMES.items()
]
_NAME_LETTERS = f"{ascii_letters}{digits}_.-"
_VALUE = re.compile(
    r"""(?P<quote>\\*["'`])(?P<quoted>[^\n]{4,2000}?)(?P=quote)|(?P<bare>[^\s"'`\\&<;]{4,2000})"""
)
_STANDS_FOR_ONE = re.compile(
    r"(?i:^\[(?:redacted|base64)|^(?:your|example|fake|dummy|enter)[_ -]\D*$|x{4}|\*{3}|\.{3}|…"
    r"|^(?:true|false|null|none|nil|undefined|required|optional|string|bytes|text|bool|boolean"
    r"|number|input|empty|hidden|password|https?://.*)$)"
    r"|^\$(?:[{(]|[A-Za-z_]+$|[A-Z_][A-Z_\d]*$)|^[<{].*[>}]$|^%[(\w]|^(?:~|\.{1,2})?/\w+[/.]"
)
# Such as `newPassword` or "Wrong password": a variable or a label, and no value.
_ABOUT_A_SECRET = re.compile(
    r"(?i)[a-z_ .-]*(?:passw(?:or)?d|[_ .-](?:secret|token|key))[a-z_ .:!-]*$"
)
_CODE = re.compile(r"^[\w.$?!*]*[(\[{]|^[A-Za-z_$]\w*(?:[?!]?(?:\.|->|::)[A-Za-z_]\w*)+$|^[=>-]")
_LOOKS_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{8,}$|(?=.*[a-z])(?=.*[A-Z]{2})\S{24,}$")
_WORDS_OF_CODE = re.compile(r"[A-Za-z]+\d{0,3}(?:_[A-Za-z]+\d{0,3})+$")

_PLAIN_KEYS = {"role", "content", "type", "text", "id", "name", "input", "tool_use_id"}


def redacted(text: str, counts: Counter[str] | None = None) -> str:
    """Write `[redacted: kind]` for each credential, and count it under its kind."""
    if not _WORTH_A_LOOK.search(text):
        return text
    for kind, pattern in _PATTERNS:
        if pattern.search(text):
            spans = [match.span(match.lastgroup or 0) for match in pattern.finditer(text)]
            text = _replaced(text, spans, kind, counts)
    lowered = fold_ascii(text)
    for kind, pattern in _SETTINGS:
        names = pattern.finditer(lowered)
        if spans := [span for name in names if (span := _secret_value(text, name, kind))]:
            text = _replaced(text, spans, kind, counts)
            lowered = fold_ascii(text)
    return text


def without_credentials(value: Any, counts: Counter[str] | None = None) -> Any:
    """Copy a JSON value with each string redacted. A key counts as the name of its value."""
    if isinstance(value, str):
        return redacted(value, counts)
    if isinstance(value, list | tuple):
        return [without_credentials(item, counts) for item in value]
    if not isinstance(value, dict):
        return value
    copy = {}
    for key, item in value.items():
        if not isinstance(key, str) or key in _PLAIN_KEYS:
            copy[key] = without_credentials(item, counts)
        elif isinstance(item, str):
            name = f'"{redacted(key)}": "'
            copy[redacted(key, counts)] = redacted(f'{name}{item}"', counts)[len(name) : -1]
        else:
            copy[redacted(key, counts)] = without_credentials(item, counts)
    return copy


def _secret_value(text: str, setting: re.Match[str], kind: str) -> tuple[int, int] | None:
    """Find the value after a secret's name, unless it is code, prose or a placeholder."""
    sign, found = setting["sign"], _VALUE.match(text, setting.end())
    line = text[max(0, setting.start() - 60) : setting.start("sign")].rpartition("\n")[2]
    before = line.rstrip(_NAME_LETTERS)
    name = line[len(before) :]
    is_flag, is_tag = name.startswith("--"), before.endswith("<")
    if not found or (sign == " " and not is_flag) or (sign.strip("\"' ") == ">" and not is_tag):
        return None
    value = found["quoted"] or found["bare"].rstrip(",.)]}")
    start = found.start(found.lastgroup or 0)
    stop = start + len(value)
    # In a shell, a file of settings or a tag, whatever stands there is the value.
    is_given = (sign == "=" and (name.isupper() or is_flag)) or is_tag
    if len(value) < 4 or value != value.strip() or _STANDS_FOR_ONE.search(value):
        return None
    if _ABOUT_A_SECRET.match(value) and not is_given:
        return None
    if found["bare"] and (_CODE.match(value) or (_WORDS_OF_CODE.match(value) and not is_given)):
        return None
    if kind != "password":
        is_secret = bool(_LOOKS_RANDOM.match(value)) or (is_given and "secret" in name.lower())
    else:
        is_alone = not before.strip(" \t-") and text[stop : stop + 1] in "\r\n" and sign != " = "
        is_word = bool(found["bare"]) and value.isalpha() and not (is_alone and value.isascii())
        is_secret = is_given or not is_word
    return (start, stop) if is_secret else None


def _replaced(
    text: str, spans: list[tuple[int, int]], kind: str, counts: Counter[str] | None
) -> str:
    pieces, copied = [], 0
    for start, stop in spans:
        if start >= copied:
            pieces += [text[copied:start], f"[redacted: {kind}]"]
            copied = stop
    if counts is not None:
        counts[kind] += len(pieces) // 2
    return "".join([*pieces, text[copied:]])
