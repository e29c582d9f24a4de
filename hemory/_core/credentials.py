"""Finding credentials in text, and writing `[redacted: kind]` in their place.

Two rules find them. A *shape* is fixed text and what follows it: a provider's prefix and its tail,
or a command and its password. A *secret name* is a word such as "key" or `DB_PASSWORD`. Its
credential is the value that is assigned to it, or else the first random-looking value nearby.

Redacting twice changes nothing, and takes linear time. No match takes in a tab or ` | `, so tables
keep their cells. Imports compare redacted text: a change of kind makes stored text look edited.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from string import ascii_letters, digits
from typing import Any

from hemory._core.text import fold_ascii

_Span = tuple[int, int, str]  # where a credential starts and stops, and its kind
_Shape = tuple[str, str, re.Pattern[str]]


def _compiled(*rows: tuple[str, str, str]) -> list[_Shape]:
    """A row has a kind, the texts that it may start with, and a pattern for the rest."""
    split = [(kind, start, rest) for kind, starts, rest in rows for start in starts.split()]
    return [(kind, start, re.compile(re.escape(start) + rest, re.A)) for kind, start, rest in split]


# For `_is_worth_a_look`: a digit or a sign of assignment becomes `0`, and a part of a token `a`.
_CLASSES = bytes.maketrans(f"{digits}:=>{ascii_letters}_-".encode(), b"0" * 13 + b"a" * 54)
_FLAG_OR_SQL = re.compile(r" -[-\w]|BY '")
_KEY_LINE = r"(?:[A-Za-z0-9+/=]{32,}|\[base64\])"
_LAST_KEY_LINE = r"[\w+/]{1,31}+(?:=+\B|(?=(?:\r?\n(?:.{0,200}\t)?| *)-----END))"
_KEY_PART = rf"(?:-----[A-Z0-9 ]+-----|{_KEY_LINE}|{_LAST_KEY_LINE})"
_PRIVATE_KEY = rf"""(?sx: \ [A-Z0-9 ]{{0,30}}PRIVATE\ KEY[A-Z ]{{0,10}}-----
    (?: (?=.{{0,400}}?{_KEY_LINE}) (?:(?!-----).){{1,20000}} -----END\ [A-Z0-9 ]{{0,60}}-----
      | (?: (?:\\[nrt]|\d{{1,6}}\b|[^\w\[]){{1,30}}? {_KEY_LINE} )+ ))"""  # or its end is cut off
_KEY_ROWS = re.compile(r"(?<!\S)(?:(?![\da-fA-F]{64})[A-Za-z0-9+/]{64,76}(?!\S) ?)+(?<! )")
_NO_WORD = r"(?=[\w.~+-]{0,200}\d|(?=[\w.~+-]{32})\S{0,30}[a-z][A-Z])"
_SCHEME = r"""[\\"']{0,3} ?[:=][\\"' ]{0,4}(?:[Bb]asic|[Bb]earer|[Tt]oken) +"""
_THEN = r"[a-z]{0,9}(?: (?:[^\t\n|;&]|(?<=\\)\n){0,200}?)?? "  # the rest of a command, up to a flag
_ARGUMENT = r"""(?:\\*["'])?((?<=["'])[^"'\\\t\n|]{3,200}(?=\\*["'])|(?!-)[^\s"'`\\;|]{3,200})"""
_SHAPES = _compiled(  # Where a pattern has a group, only that is replaced.
    ("private key", "-----BEGIN", _PRIVATE_KEY),
    ("Anthropic key", "sk-ant-", r"[\w-]{16,}"),
    ("API key", "sk-", r"(?:(?:proj|svcacct|admin|or-v1)-|(?=[\w-]{0,40}[^\W_]{20}))[\w-]{16,}"),
    ("API key", "xai- gsk_", r"[^\W_]{40,}"),
    ("GitHub token", "gh", r"[pousr]_[^\W_]{30,}"),
    ("GitHub token", "github_pat_", r"\w{30,}"),
    ("GitLab token", "gl", r"(?:pat|rtr?|dt|ptt|cbt|oas|ft|imt|agent|soat)-[\w-]{20,}"),
    ("AWS key", "A", r"(?:[KS]IA[A-Z0-9]{16}\b|BSK[A-Za-z0-9+/]{60,}=*)"),
    ("AWS key", "ecret_access_key ECRET_ACCESS_KEY ecretAccessKey", r"[\\\"' :=]+([\w/+]{40,})"),
    ("Google key", "AIza GOCSPX-", r"(?:[\w-]{30,}|(?<=-)[\w-]{20,})"),
    ("Google token", "ya29.", r"(?:[a-z]\.)?(?:[\w-]{20,}|\[base64\])"),
    ("Google token", "1//0", r"[\w-]{40,}"),
    ("Slack token", "xox xapp-", r"[abeprs\d]-[A-Za-z0-9-]{10,}"),
    ("Slack token", "hooks.slack.com/", r"[a-z]+/([A-Za-z0-9/]{20,})"),
    ("Stripe key", "sk_ rk_", r"(?:live|test)_[^\W_]{16,}"),
    ("Stripe key", "whsec_", r"[A-Za-z0-9+/]{24,}=*"),
    ("Hugging Face token", "hf_", r"[^\W_]{30,}"),
    ("npm token", "npm_", r"[^\W_]{36,}"),
    ("PyPI token", "pypi-AgE", r"[\w-]{30,}"),
    ("bearer token", "earer EARER", rf" +{_NO_WORD}([\w.~+/-]{{12,}}=*)"),
    ("authorization", "uthorization", rf"{_SCHEME}(?![a-z_]+\b|[A-Z_]+\b)([\w.~+/-]{{8,}}=*)"),
    ("JSON web token", "eyJ", r"[\w-]{8,2000}+(?:\.(?:[\w-]{8,}|\[base64\])){2}"),
    ("password", "://", r"""[^\s:/@]{0,200}:(?!\d{2,5}[?#])([^\s/"'\\]{1,200})@[\w\[]"""),
    ("password", "IDENTIFIED", rf" BY (?=['\"]){_ARGUMENT}"),
    ("password", "curl", rf"{_THEN}(?:-[a-zA-Z]{{0,4}}u|--user)[ =]?[^\s:]{{0,99}}:{_ARGUMENT}"),
    ("password", "mysql mariadb 7z", rf"{_THEN}-p{_ARGUMENT}"),
    ("password", "sshpass mongo login twine cqlsh", rf"{_THEN}-p ?{_ARGUMENT}"),
    ("password", "sqlcmd bcp zip mosquitto_ ipmitool", rf"{_THEN}-P ?{_ARGUMENT}"),
    ("password", "redis-cli", rf"{_THEN}(?:-a|AUTH) {_ARGUMENT}"),
    ("password", "smbclient", rf"{_THEN}-U ?[^\s%]{{1,99}}%{_ARGUMENT}"),
    ("password", "ldap", rf"{_THEN}-w {_ARGUMENT}"),
    ("password", "htpasswd", rf" -\w{{0,4}}b\w{{0,4}} \S{{1,99}} \S{{1,99}} {_ARGUMENT}"),
)
# These yield to a secret name, since text that is stored already has them under its kind.
_LATER_SHAPES = _compiled(
    ("Google key", "AQ.", r"[\w-]{30,}"),
    ("GitLab token", "glwt- glffct-", r"[\w-]{20,}"),
    ("Slack token", "xwfp- xoxc-", r"[A-Za-z0-9-]{20,}"),
    ("Stripe key", "sk_org_", r"\w{16,}"),
)
_INSIDE_A_WORD = re.compile(r"(?<=[A-Za-z0-9])(?<!\\[nrt])\w")  # JSON escapes its line breaks

# Secret names. The words are looked for in lower case.
_PASSWORD = re.compile(
    r"pass(?:w(?:or)?[dt]|phrase|code|e\b|(?<=[_eh-]pass)|(?= ?=|\W:))|pwd?|creds"
    r"|auth(?==?\()|login(?=\()|credential(?=\()|lösenord|şifre"
    "|contraseña|senha|kennwort|wachtwoord|hasło|密码|密碼|パスワード|비밀번호|пароль|Пароль"
)
_SECRET_WORD = re.compile(
    f"{_PASSWORD.pattern}|key|token|secret|auth(?:orization)?|credential|pass|salt|psk|_pat"
    "|hmac|sig(?==)|schlüssel|clé|clave|chave|chiave|密钥|令牌|キー|トークン|토큰|ключ|Ключ|токен|Токен"
)
_WORD_END = re.compile(r"(?<=[A-Z])S?(?![A-Z])|(?<![A-Z])s?(?![a-z]|Error)")  # not in "author"
_NO_SECRET = re.compile(  # keys and tokens that open nothing, and our own marks
    r"(?:(?:page|next).?token|\[redacted: [a-z ]+"
    r"|(?:cache|sort|pub|public|publishable|foreign|idempotency|partition|host).?key)$"
)

# Assigned values: `name = value`, `--name value` and `<name>value`.
_SURE_NAME = re.compile(
    r"(?:pass(?:w(?:or)?d|phrase)|_pass|[a-z_;]pwd(?<!oldpwd)|token|secret(?:.?key)?"
    r"|(?:api|access|private|auth|account|master|encryption|signing).?key)$"
)
_ASSIGNMENT = re.compile(
    r"""(?x) (?i:_base)? (?:\\*["'`])? \]? (?P<sign> [ \t]{0,40} (?:=>?|:=?) [ \t]{0,40} | [> ] )
    (?: (?P<quote>\\*["'`]) (?P<quoted> (?:(?!\ \|\ )[^\t\n]){4,2000}? ) (?P=quote)
      | (?P<bare> (?: [^\s"'`\\&<;] | &(?=\w{1,99}+(?![=;])) ){4,2000} ) (?<![,.)\]}]) )"""
)
# After `NAME=`, a flag or a tag, even a plain word is a value and not a variable.
_LITERAL = re.compile(r"(?:(?<![\w.-])[A-Z_][A-Z\d_.-]*=|--[\w.-]+[= ]|<[\w.-]+>)$")
_PLACEHOLDER = re.compile(
    r"""(?x) (?i: ^\[(?:redacted|base64) | x{4} | \*{3} | \.{3} | … | ^\s | \s$
      | (?:^|[_-]) (?:your|example|fake|dummy|enter) [_ -] \D*$
      | ^(?:true|false|null|none|nil|undefined|required|optional|string|bytes|text|bool|boolean
           |number|input|empty|hidden|password|option|flag|https?://.*)$ )
    | ^\$(?:[{(]|[A-Za-z_]+$|[A-Z_][A-Z_\d]*$) | ^[<{].*[>}]$ | ^%(?:\(|\w\b|\w+%$)  # variables
    | ^(?:~|\.{1,2})/ | ^/[A-Z]?[a-z\d_]+[/.] | ^\d+:\d+$  # paths and ports"""
)
# Such as `newPassword` or "Wrong password".
_LABEL = re.compile(r"(?i)[a-z_ .-]*(?:passw(?:or)?d|[_ .-](?:secret|token|key))[a-z_ .:!-]*$")
_CODE = re.compile(
    r"""(?x) [=>-] | [\w.$?!*]* [(\[{] (?!\w*\d[A-Za-z]\w*$)  # an operator, a call or an index
    | (?![A-Z].*\d\d) [A-Za-z_$]\w* (?: [?!]? (?:\.|->|::) [A-Za-z_]\w* )+ $  # an attribute"""
)
_SNAKE_CASE = re.compile(r"[A-Za-z]+\d{0,3}(?:_[A-Za-z]+\d{0,3})+$")
_MIXED = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{8,}$|(?=.*[a-z])(?=.*[A-Z]{2})\S{24,}$")

# Nearby values. `_OUT_OF_REACH` and `_POINTS_AT` judge the gap between the name and the value.
_REACH = 80  # characters from a name to its value
_VALUE = re.compile(  # not the `n` of `\n`, the dash of `${KEY:-…}` or the next parameter of a URL
    r"(?a)(?<!\\)(?!(?<=:)-)[\w+/$-](?:[\w+/~.!@#$%^*-]|&(?!\w{1,99}[=;])){6,2000}[\w+/!-]=*"
)
_OUT_OF_REACH = re.compile(
    r"""(?x) \[redacted | \[base64 | ://  # the name has had its value, or a URL begins
    | [a-z][.!?]\  | [^\s:=]\ *\t | \n.*\n.*\n.*\n  # a sentence, a cell or three lines have ended
    | (?: [^A-Za-z]id | I[dD] | (?i:uuid|hash|sha\d*|md5|commit|digest|checksum|fingerprint|etag
          |cursor|ssh-\w+) ) s?\b  # from here on, the value has a name of its own
    | [\s&?] (?!value|default) \w+=$
    | (?<!:)[\n,] \W* (?!\w*[vV]alue|default) \w+ \W? \ ?[:=] \W*$"""
)
_POINTS_AT = re.compile(
    r"(?:^[\w'-]*(?: +|\n\n)|(?:[^\w\s.,;)/]|[^\0-~]|\b(?:is|was|to|now|ist|es|est))\s*)$"
)
_ID = re.compile(  # a UUID, the id of a message or a call, a path or a file
    r"(?:-[\da-fA-F]{4}){3}-|^(?:call|msg|toolu)|(?:^|/)[a-z.]{3,}/|\.[a-z]{2,5}$"
)
_HEX = re.compile(r"(?!\d+$)[\da-fA-F]{20,}")
_TYPED_PASSWORD = re.compile(r"(?![a-z]\w*[._][a-zA-Z]|[\d-]+T)(?=.*\d)(?=.*[A-Za-z]{2})")


def redacted(text: str, counts: Counter[str] | None = None) -> str:
    """Write `[redacted: kind]` for each credential, and count it under its kind."""
    if not _is_worth_a_look(text):
        return text
    text = _without_shapes(text, _SHAPES, counts)
    text = _replaced(text, _after_names(text), counts)
    return _without_shapes(text, _LATER_SHAPES, counts)


def redacted_line(text: str) -> str:
    """Redact a stored line of speech, which may be from the middle of a private key."""
    if not _is_worth_a_look(text):
        return text
    return _KEY_ROWS.sub("[redacted: private key]", redacted(text))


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
        name = redacted(key, counts) if isinstance(key, str) else key
        if isinstance(item, str) and names_a_secret(str(name)):
            copy[name] = redacted(f'"{name}": "{item}"', counts)[len(f'"{name}": "') : -1]
        else:
            copy[name] = without_credentials(item, counts)
    return copy


def names_a_secret(name: str) -> bool:
    """Tell whether a name has a word such as "key" or "password" in it."""
    return bool(_SECRET_WORD.search(fold_ascii(name)))


def _is_worth_a_look(text: str) -> bool:
    """Every credential has a digit, a sign, a long token or a flag, and most speech has none.

    Tools pass every line that they read through this. A pattern would take five times as long.
    """
    classes = text.encode("ascii", "replace").translate(_CLASSES)
    if b"0" in classes or b"a" * 16 in classes:
        return True
    return (" -" in text or "BY '" in text) and bool(_FLAG_OR_SQL.search(text))


def _replaced(text: str, spans: Iterable[_Span], counts: Counter[str] | None) -> str:
    pieces, copied = [], 0
    for start, stop, kind in spans:
        credential, mark = text[start:stop], f"[redacted: {kind}]"
        if "\t" in credential or " | " in credential:  # a private key over several cells
            mark = re.sub(rf"{_KEY_PART}(?: {_KEY_PART})*", mark, credential)
        pieces += [text[copied:start], mark]
        copied = stop
        if counts is not None:
            counts[kind] += 1
    return "".join([*pieces, text[copied:]])


def _without_shapes(text: str, shapes: list[_Shape], counts: Counter[str] | None) -> str:
    for kind, start, pattern in shapes:
        if start in text and (found := list(filter(_is_credential, pattern.finditer(text)))):
            text = _replaced(text, [(*each.span(pattern.groups), kind) for each in found], counts)
    return text


def _is_credential(shape: re.Match[str]) -> bool:
    if shape.lastindex:
        return not _PLACEHOLDER.search(shape[1]) and "[redacted" not in shape[1]
    return not _INSIDE_A_WORD.match(shape.string, shape.start())


def _after_names(text: str) -> Iterator[_Span]:
    lowered, done = fold_ascii(text), 0
    words = [each.span() for each in _SECRET_WORD.finditer(lowered)]
    words = [(start, stop) for start, stop in words if _WORD_END.match(text, stop)]
    for (start, stop), (following, _) in pairwise([*words, (len(text), 0)]):
        if start < done:
            continue
        is_password = bool(_PASSWORD.match(lowered, start))
        limit = min(stop + _REACH, following)  # a value belongs to the nearest name
        span = _assigned(text, stop, is_password) or _nearby(text, stop, limit, is_password)
        if span and not _NO_SECRET.search(lowered, max(0, start - 25), stop):
            done = span[1]
            yield *span, "password" if is_password else "secret"


def _assigned(text: str, name_end: int, is_password: bool) -> tuple[int, int] | None:
    """Find the value in `name = value`. After a name that is surely secret, a weak one counts."""
    found = _ASSIGNMENT.match(text, name_end)
    line = text[max(0, name_end - 70) : name_end].rpartition("\n")[2]
    if not found or not _SURE_NAME.search(line[-15:].lower()):
        return None
    value, bare, sign = found["quoted"] or found["bare"], found["bare"] or "", found["sign"]
    if _PLACEHOLDER.search(value) or _CODE.match(bare):
        return None
    if literal := _LITERAL.search(line + sign):
        is_secret = is_password or "secret" in literal[0].lower() or bool(_MIXED.match(value))
    elif sign in "> " or _LABEL.match(value) or _SNAKE_CASE.match(bare):
        is_secret = False
    elif is_password and bare.isalpha():  # prose or a variable, unless it ends a bare setting
        is_whole = (
            re.fullmatch(r"[\s-]*[\w.-]+", line) and text[found.end() : found.end() + 1] in "\r\n"
        )
        is_secret = bool(is_whole) and sign != " = " and bare.isascii()
    else:
        is_secret = is_password or bool(_MIXED.match(value))
    return found.span("bare" if bare else "quoted") if is_secret else None


def _nearby(text: str, name_end: int, limit: int, is_password: bool) -> tuple[int, int] | None:
    """Find the first random-looking value. A doubtful one must be pointed at, as by `:` or `is`."""
    for opening in _VALUE.finditer(text, name_end, limit + 8):
        match = _VALUE.match(text, opening.start()) or opening  # all of it, past the limit
        value = match[0]
        is_random = (
            len(value) >= (12 if is_password else 16)
            and not _HEX.fullmatch(value)
            and _is_random(value)
        )
        is_doubtful = _HEX.fullmatch(value) or (is_password and _TYPED_PASSWORD.match(value))
        if not (is_random or is_doubtful) or _PLACEHOLDER.search(value) or _ID.search(value):
            continue
        gap, after = text[name_end : match.start()], text[match.end() : match.end() + 1]
        is_another_cell = after == "\t" and ("\n" in gap or "\t" in gap)
        if is_another_cell or _OUT_OF_REACH.search(gap):
            return None
        if is_random and not gap:  # the name is a chance part of encoded data
            return None
        if gap and after != "(" and (is_random or _POINTS_AT.search(gap)):
            return match.span()
    return None


def _is_random(value: str) -> bool:
    """Random text changes between capitals, small letters and digits more often than names do."""
    is_slug = len(value) < 32 or value.islower()  # whose short parts are words, dates or ids
    letters = "".join(re.findall(r"[^\W_]{13,}" if is_slug else r"[^\W_]+", value))
    return len(letters) < 3 * len(re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", letters))
