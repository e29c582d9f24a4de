"""Finding credentials in text, and writing `[redacted: kind]` in their place.

Two rules find them:

- A *shape* is fixed text and what follows it: a provider's prefix and its tail (`ghp_…`), or a
  command and its password (`mysql -pVALUE`).
- A *secret name* is a word such as "key" or `DB_PASSWORD`. Its credential is the value that is
  assigned to it (`DB_PASSWORD=VALUE`), or else the first random-looking value nearby ("the key for
  staging is VALUE"). Most of the patterns here tell such a value from code, prose and ids.

Any change must keep these true:

- Redacting twice changes nothing more.
- It takes linear time. That is why many repeats have an upper bound.
- No tab or ` | ` is replaced, so tables keep their cells.
- A credential gets the same kind as in earlier releases. An import compares a file's redacted text
  with the stored text, so a new kind would make an unchanged file look edited.

Patterns are compiled at first use, since most commands need few of them or none.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import pairwise
from string import ascii_letters, digits
from typing import Any, Literal, NamedTuple

from hemory._core.text import fold_ascii, lazy_pattern

# Raise this when the rules find more. Text that these rules have redacted is not searched again.
RULES_VERSION = 1

# Every message has some of these values, and none is a credential.
_STRUCTURE_WORDS = frozenset(["user", "assistant", "tool", "text", "tool_use", "tool_result"])

_Span = tuple[int, int, str]  # where a credential starts and stops, and its kind
# Where a shape's fixed text is looked for. Little of a text is in `_long_runs`, and few texts have
# a flag, so this saves most of the searching.
_Scope = Literal["anywhere", "in a long run", "before a flag"]


class _Shape(NamedTuple):
    kind: str
    start: str  # its fixed text
    pattern: re.Pattern[str]  # of the fixed text and the rest
    scope: _Scope


def _shapes(scope: _Scope, *rows: tuple[str, str, str]) -> list[_Shape]:
    """Make shapes from rows of (kind, space-separated fixed texts, pattern for the rest)."""
    return [
        _Shape(kind, start, lazy_pattern(re.escape(start) + rest, re.ASCII), scope)
        for kind, starts, rest in rows
        for start in starts.split()
    ]


# For `is_worth_a_look`. A digit, `:`, `=` or `>` becomes `0`. A letter, `_` or `-` becomes `a`.
_CLASSES = bytes.maketrans(f"{digits}:=>{ascii_letters}_-".encode(), b"0" * 13 + b"a" * 54)
_FLAG = lazy_pattern(r"-(?<= -)[-\w]")  # ` -p` or ` --user`, found by its dash, which is rarer

# Shapes.

# For `_long_runs`. A character of Base64, `_` or `-` becomes `a`. The pattern spells its twenty
# letters out, since `re` finds a fixed prefix much faster than `a{20,}`.
_RUN_CLASSES = bytes.maketrans(f"{ascii_letters}{digits}+/_-".encode(), b"a" * 66)
_SHORTEST_RUN = b"a" * 20
_LONG_RUN = re.compile(_SHORTEST_RUN + b"a*")

# A row of Base64 in a PEM key, or the `[base64]` that stands for long encoded data in a chat.
_KEY_LINE = r"(?:[A-Za-z0-9+/=]{32,}|\[base64\])"
# A key's last row may be short. It is known by its `=` padding, or by the `-----END` after it.
_LAST_KEY_LINE = r"[\w+/]{1,31}+(?:=+\B|(?=(?:\r?\n(?:.{0,200}\t)?| *)-----END))"
# A header, a footer or a row: what is replaced, cell by cell, when a key is spread over a table.
_KEY_PART = rf"(?:-----[A-Z0-9 ]+-----|{_KEY_LINE}|{_LAST_KEY_LINE})"
# Between two rows may be punctuation, an escaped line break or a line number.
_BETWEEN_ROWS = r"(?:\\[nrt]|\d{1,6}\b|[^\w\[]){1,30}?"
# What follows `-----BEGIN`: the rest of the header, and then either a body with a row of Base64 in
# it and the footer, or, if the key is cut off, as many rows as there are.
_PRIVATE_KEY = rf"""(?sx: \ [A-Z0-9 ]{{0,30}}PRIVATE\ KEY[A-Z ]{{0,10}}-----
    (?: (?=.{{0,400}}?{_KEY_LINE}) (?:(?!-----).){{1,20000}} -----END\ [A-Z0-9 ]{{0,60}}-----
      | (?: {_BETWEEN_ROWS} {_KEY_LINE} )+ ))"""
# The end of a key without its header, as `tail` prints it. Rows that lack the footer match too, and
# are then left alone. Otherwise the search would start again at each row, in quadratic time.
_KEY_TAIL = lazy_pattern(
    rf"""(?ax) (?<![\\]) (?>{_KEY_LINE}) (?: {_BETWEEN_ROWS} (?>{_KEY_LINE}) )*+
    (?P<footer> (?: {_BETWEEN_ROWS} [\w+/=]{{1,31}}+ )?? {_BETWEEN_ROWS}
                -----END\ [A-Z0-9 ]{{0,30}}PRIVATE\ KEY[A-Z ]{{0,10}}----- )?"""
)
# Rows from the middle of a key, with no header: 64 to 76 characters of Base64 each. A SHA-256 has
# that length too, so a row of hex does not count.
_KEY_ROWS = lazy_pattern(r"(?<!\S)(?:(?![\da-fA-F]{64})[A-Za-z0-9+/]{64,76}(?!\S) ?)+(?<! )")
# A lookahead for a value that has a digit, or is long and of mixed case. It rules out ordinary
# words, as in "bearer responsibilities".
_NO_WORD = r"(?=[\w.~+-]{0,200}\d|(?=[\w.~+-]{32})\S{0,30}[a-z][A-Z])"
# From the name of the header to its value: the `": "Basic ` in `"Authorization": "Basic VALUE"`.
_SCHEME = r"""[\\"']{0,3} ?[:=][\\"' ]{0,4}(?:[Bb]asic|[Bb]earer|[Tt]oken) +"""
# The rest of a command, up to a flag: the `dump -h db ` in `mysqldump -h db -pVALUE`. It ends at a
# `|`, `;`, `&`, tab or line break, unless a backslash continues the line.
_THEN = r"[a-z]{0,9}(?: (?:[^\t\n|;&]|(?<=\\)\n){0,200}?)?? "
# A shell argument, as a group: the inside of its quotes, or a bare word that is not the next flag.
_ARGUMENT = r"""(?:\\*["'])?((?<=["'])[^"'\\\t\n|]{3,200}(?=\\*["'])|(?!-)[^\s"'`\\;|]{3,200})"""

# Where a pattern has a group, only the group is replaced. Fixed text such as `earer` leaves out its
# first letter, so that it matches both `Bearer` and `bearer`. Earlier rows win.
_SHAPES = _shapes("anywhere", ("private key", "-----BEGIN", _PRIVATE_KEY))
_SHAPES += _shapes(
    "in a long run",
    ("Anthropic key", "sk-ant-", r"[\w-]{16,}"),
    # `sk-proj-…`, or `sk-` with 20 letters and digits in a row. Not `sk-learn-some-long-slug`.
    ("API key", "sk-", r"(?:(?:proj|svcacct|admin|or-v1)-|(?=[\w-]{0,40}[^\W_]{20}))[\w-]{16,}"),
    ("API key", "xai- gsk_", r"[^\W_]{40,}"),
    ("GitHub token", "gh", r"[pousr]_[^\W_]{30,}"),
    ("GitHub token", "github_pat_", r"\w{30,}"),
    ("GitLab token", "gl", r"(?:pat|rtr?|dt|ptt|cbt|oas|ft|imt|agent|soat)-[\w-]{20,}"),
    ("AWS key", "A", r"(?:[KS]IA[A-Z0-9]{16}\b|BSK[A-Za-z0-9+/]{60,}=*)"),
)
_SHAPES += _shapes(
    "anywhere",
    ("AWS key", "ecret_access_key ECRET_ACCESS_KEY ecretAccessKey", r"[\\\"' :=]+([\w/+]{40,})"),
    ("Google key", "AIza GOCSPX-", r"(?:[\w-]{30,}|(?<=-)[\w-]{20,})"),
    ("Google token", "ya29.", r"(?:[a-z]\.)?(?:[\w-]{20,}|\[base64\])"),
    ("Google token", "1//0", r"[\w-]{40,}"),
    ("Slack token", "xox xapp-", r"[abeprs\d]-[A-Za-z0-9-]{10,}"),
    ("Slack token", "hooks.slack.com/", r"[a-z]+/([A-Za-z0-9/]{20,})"),
)
_SHAPES += _shapes(
    "in a long run",
    ("Stripe key", "sk_ rk_", r"(?:live|test)_[^\W_]{16,}"),
    ("Stripe key", "whsec_", r"[A-Za-z0-9+/]{24,}=*"),
    ("Hugging Face token", "hf_", r"[^\W_]{30,}"),
    ("npm token", "npm_", r"[^\W_]{36,}"),
    ("PyPI token", "pypi-AgE", r"[\w-]{30,}"),
)
_SHAPES += _shapes(
    "anywhere",
    ("bearer token", "earer EARER", rf" +{_NO_WORD}([\w.~+/-]{{12,}}=*)"),
    ("authorization", "uthorization", rf"{_SCHEME}(?![a-z_]+\b|[A-Z_]+\b)([\w.~+/-]{{8,}}=*)"),
    ("JSON web token", "eyJ", r"[\w-]{8,2000}+(?:\.(?:[\w-]{8,}|\[base64\])){2}"),
    # `postgres://ana:VALUE@host`. Not a port and a query, as in `http://host:8080?to=ana@x.org`.
    ("password", "://", r"""[^\s:/@]{0,200}:(?!\d{2,5}[?#])([^\s/"'\\]{1,200})@[\w\[]"""),
    ("password", "IDENTIFIED", rf" BY (?=['\"]){_ARGUMENT}"),
)
_SHAPES += _shapes(
    "before a flag",
    # Commands that take a password: `curl -u ana:VALUE`, `smbclient -U ana%VALUE` and so on.
    ("password", "curl", rf"{_THEN}(?:-[a-zA-Z]{{0,4}}u|--user)[ =]?[^\s:]{{0,99}}:{_ARGUMENT}"),
    ("password", "mysql mariadb 7z", rf"{_THEN}-p{_ARGUMENT}"),
    ("password", "sshpass mongo login twine cqlsh", rf"{_THEN}-p ?{_ARGUMENT}"),
    ("password", "sqlcmd bcp zip mosquitto_ ipmitool", rf"{_THEN}-P ?{_ARGUMENT}"),
)
_SHAPES += _shapes("anywhere", ("password", "redis-cli", rf"{_THEN}(?:-a|AUTH) {_ARGUMENT}"))
_SHAPES += _shapes(
    "before a flag",
    ("password", "smbclient", rf"{_THEN}-U ?[^\s%]{{1,99}}%{_ARGUMENT}"),
    ("password", "ldap", rf"{_THEN}-w {_ARGUMENT}"),
    ("password", "htpasswd", rf" -\w{{0,4}}b\w{{0,4}} \S{{1,99}} \S{{1,99}} {_ARGUMENT}"),
)
# These shapes are tried last. Earlier releases found such keys only when they followed a secret
# name, and stored `[redacted: secret]`. Trying the names first keeps that kind.
_LATER_SHAPES = _shapes("anywhere", ("Google key", "AQ.", r"[\w-]{30,}"))
_LATER_SHAPES += _shapes(
    "in a long run",
    ("GitLab token", "glwt- glffct-", r"[\w-]{20,}"),
    ("Slack token", "xwfp- xoxc-", r"[A-Za-z0-9-]{20,}"),
    ("Stripe key", "sk_org_", r"\w{16,}"),
)
# Matches in the middle of a word, as at the `sk-` in `task-…`, but not after an escape like `\n`.
_INSIDE_A_WORD = lazy_pattern(r"(?<=[A-Za-z0-9])(?<!\\[nrt])\w")

# Secret names. They are looked for in text whose ASCII letters have been lowered.

# Names of passwords. People choose those, so a weaker value counts than after "key" or "token".
# "pass" alone counts only as in `db_pass`, `pass=` or `"pass":`, and "login" only as in `login(`.
_PASSWORD_NAMES = [
    r"pass(?:w(?:or)?[dt]|phrase|code|e\b|(?<=[_eh-]pass)|(?= ?=|\W:))",
    *r"pw(?:d)? creds auth(?==?\() login(?=\() credential(?=\() lösenord şifre contraseña".split(),
    *"senha kennwort wachtwoord hasło 密码 密碼 パスワード 비밀번호 пароль Пароль".split(),
]
# Every secret name, those of passwords included. Each pattern begins with fixed letters.
_SECRET_NAMES = [
    *_PASSWORD_NAMES,
    *"key token secret auth(?:orization)? credential pass salt psk _pat hmac sig(?==)".split(),
    *"schlüssel clé clave chave chiave 密钥 令牌 キー トークン 토큰 ключ Ключ токен Токен".split(),
]
_PASSWORD = lazy_pattern("|".join(_PASSWORD_NAMES))
_SECRET_WORD = lazy_pattern("|".join(_SECRET_NAMES))
_NAME_STARTS = {name.partition("(")[0] for name in _SECRET_NAMES}
_ASCII_STARTS = [start for start in _NAME_STARTS if start.isascii()]
# Each of the others with one of its letters beyond ASCII. Looking for one letter is much faster.
_OTHER_STARTS = [(start, max(start)) for start in _NAME_STARTS if not start.isascii()]
# The name must end its word, apart from a plural: "keys", `apiKeyId` and `KEY_2` count, and
# "author", "keyboard" and `KeyError` do not. This is matched in the original case.
_WORD_END = lazy_pattern(r"(?<=[A-Z])S?(?![A-Z])|(?<![A-Z])s?(?![a-z]|Error)")
# Keys and tokens that are not secret, like `next_token`, and the "key" in `[redacted: API key]`.
_NO_SECRET = lazy_pattern(
    r"(?:(?:page|next).?token|\[redacted: [a-z ]+"
    r"|(?:cache|sort|pub|public|publishable|foreign|idempotency|partition|host).?key)$"
)

# Assigned values.

# Names that surely mean a secret, such as `api_key`. A bare `key` is too often a dict's, and `PWD`
# and `OLDPWD` are folders.
_SURE_NAME = lazy_pattern(
    r"(?:pass(?:w(?:or)?d|phrase)|_pass|[a-z_;]pwd(?<!oldpwd)|token|secret(?:.?key)?"
    r"|(?:api|access|private|auth|account|master|encryption|signing).?key)$"
)
# What follows the name in `name = value`, `"name": "value"`, `env["name"] => value`, `--name value`
# or `<name>value`. The `_base` is for Rails' `secret_key_base`. A bare value stops before the next
# parameter of a URL, and before closing punctuation.
_ASSIGNMENT = lazy_pattern(
    r"""(?x) (?i:_base)? (?:\\*["'`])? \]? (?P<sign> [ \t]{0,40} (?:=>?|:=?) [ \t]{0,40} | [> ] )
    (?: (?P<quote>\\*["'`]) (?P<quoted> (?:(?!\ \|\ )[^\t\n]){4,2000}? ) (?P=quote)
      | (?P<bare> (?: [^\s"'`\\&<;] | &(?=\w{1,99}+(?![=;])) ){4,2000} ) (?<![,.)\]}]) )"""
)
# Matches `NAME=`, `--name ` or `<name>`. After these, a plain word is a value and not a variable.
_LITERAL = lazy_pattern(r"(?:(?<![\w.-])[A-Z_][A-Z\d_.-]*=|--[\w.-]+[= ]|<[\w.-]+>)$")
# Values that only stand for a secret. Line by line: masks (`xxxx`, `***`); hints (`your-key-here`);
# keywords, types and URLs; variables (`$KEY`, `<key>`, `%KEY%`); paths and ports (`./a`, `80:80`).
_PLACEHOLDER = lazy_pattern(
    r"""(?x) (?i: ^\[(?:redacted|base64) | x{4} | \*{3} | \.{3} | … | ^\s | \s$
      | (?:^|[_-]) (?:your|example|fake|dummy|enter) [_ -] \D*$
      | ^(?:true|false|null|none|nil|undefined|required|optional|string|bytes|text|bool|boolean
           |number|input|empty|hidden|password|option|flag|https?://.*)$ )
    | ^\$(?:[{(]|[A-Za-z_]+$|[A-Z_][A-Z_\d]*$) | ^[<{].*[>}]$ | ^%(?:\(|\w\b|\w+%$)  # variables
    | ^(?:~|\.{1,2})/ | ^/[A-Z]?[a-z\d_]+[/.] | ^\d+:\d+$  # paths and ports"""
)
# Values that talk about a secret, such as `newPassword` or "Wrong password".
_LABEL = lazy_pattern(r"(?i)[a-z_ .-]*(?:passw(?:or)?d|[_ .-](?:secret|token|key))[a-z_ .:!-]*$")
# Bare values that are code: the second `=` of `==`, `getpass()`, `args[0]`, `self.config.token`.
_CODE = lazy_pattern(
    r"""(?x) [=>-] | [\w.$?!*]* [(\[{] (?!\w*\d[A-Za-z]\w*$)  # an operator, a call or an index
    | (?![A-Z].*\d\d) [A-Za-z_$]\w* (?: [?!]? (?:\.|->|::) [A-Za-z_]\w* )+ $  # an attribute"""
)
# A variable, such as `db_pass2`.
_SNAKE_CASE = lazy_pattern(r"[A-Za-z]+\d{0,3}(?:_[A-Za-z]+\d{0,3})+$")
# Enough like a key: 8 or more characters with a digit and a letter, or 24 or more of mixed case.
_MIXED = lazy_pattern(r"(?=.*\d)(?=.*[A-Za-z])\S{8,}$|(?=.*[a-z])(?=.*[A-Z]{2})\S{24,}$")

# Nearby values.

_REACH = 80  # the most characters from a name to its value
_SHORTEST_VALUE = 8  # characters, as `_VALUE` has it
# A candidate for a value. It leaves out the `n` of `\n`, the dash of `${KEY:-…}`, and the next
# parameter of a URL.
_VALUE = lazy_pattern(
    r"(?a)(?<!\\)(?!(?<=:)-)[\w+/$-](?:[\w+/~.!@#$%^*-]|&(?!\w{1,99}[=;])){6,2000}[\w+/!-]=*"
)
# Text between a name and a value which shows that the two are unrelated. The last three rules are
# for a value with a name of its own: "key, commit VALUE", `key=1&ref=VALUE`, `key: 1, ref: VALUE`.
_OUT_OF_REACH = lazy_pattern(
    r"""(?x) \[redacted | \[base64 | ://  # the name has had its value, or a URL begins
    | [a-z][.!?]\  | [^\s:=]\ *\t | \n.*\n.*\n.*\n  # a sentence, a cell or three lines have ended
    | (?: [^A-Za-z]id | I[dD] | (?i:uuid|hash|sha\d*|md5|commit|digest|checksum|fingerprint|etag
          |cursor|ssh-\w+) ) s?\b  # from here on, the value has a name of its own
    | [\s&?] (?!value|default) \w+=$
    | (?<!:)[\n,] \W* (?!\w*[vV]alue|default) \w+ \W? \ ?[:=] \W*$"""
)
# Text between a name and a value that introduces the value: only a space, or anything that ends in
# a sign such as `:`, in a character beyond ASCII such as 是, or in a word such as "is".
_POINTS_AT = lazy_pattern(
    r"(?:^[\w'-]*(?: +|\n\n)|(?:[^\w\s.,;)/]|[^\0-~]|\b(?:is|was|to|now|ist|es|est))\s*)$"
)
_ID = lazy_pattern(  # a UUID, the id of a message or a call, a path or a file
    r"(?:-[\da-fA-F]{4}){3}-|^(?:call|msg|toolu)|(?:^|/)[a-z.]{3,}/|\.[a-z]{2,5}$"
)
# Long hex may be a key, but is as often a hash.
_HEX = lazy_pattern(r"(?!\d+$)[\da-fA-F]{20,}")
# What a person might choose, such as `hunter2024`: a digit and two letters in a row. It is not a
# variable (`user_name2`) or a timestamp (`2026-06-05T09`).
_TYPED_PASSWORD = lazy_pattern(r"(?![a-z]\w*[._][a-zA-Z]|[\d-]+T)(?=.*\d)(?=.*[A-Za-z]{2})")


def redacted(text: str, counts: Counter[str] | None = None) -> str:
    """Write `[redacted: kind]` for each credential, and count it under its kind."""
    if not is_worth_a_look(text):
        return text
    # A marker brings no long run or flag, so these serve for the redacted text too.
    runs, has_flag = _long_runs(text), bool(_FLAG.search(text))
    shapes, later_shapes = _shapes_to_try(bool(runs), has_flag)
    text = _without_shapes(text, runs, shapes, counts)
    if "PRIVATE KEY" in text:
        tails = [each.span() for each in _KEY_TAIL.finditer(text) if each["footer"]]
        text = _replaced(text, [(*span, "private key") for span in tails], counts)
    if spans := list(_after_names(text)):
        text = _replaced(text, spans, counts)
    return _without_shapes(text, runs, later_shapes, counts)


def redacted_line(text: str) -> str:
    """Redact a stored line of speech, which may be from the middle of a private key.

    Such a line has no `-----BEGIN` header, so bare rows of Base64 are redacted too.
    """
    if not is_worth_a_look(text):
        return text
    return _KEY_ROWS.sub("[redacted: private key]", redacted(text))


def without_credentials(value: Any, counts: Counter[str] | None = None) -> Any:
    """Copy a JSON value with each string redacted. A key counts as the name of its value.

    So `{"password": "tulip"}` is redacted, though "tulip" alone would not be.
    """
    if isinstance(value, str):
        return redacted(value, counts)
    if isinstance(value, (list, tuple)):
        return [without_credentials(item, counts) for item in value]
    if not isinstance(value, dict):
        return value
    copy = {}
    for key, item in value.items():
        if _is_ordinary_key(key):
            is_word = isinstance(item, str) and item in _STRUCTURE_WORDS
            copy[key] = item if is_word else without_credentials(item, counts)
            continue
        name = redacted(key, counts) if isinstance(key, str) else key
        if isinstance(item, str) and names_a_secret(str(name)):
            opening = f'"{name}": "'
            copy[name] = redacted(f'{opening}{item}"', counts)[len(opening) : -1]
        else:
            copy[name] = without_credentials(item, counts)
    return copy


@lru_cache(maxsize=512)
def _is_ordinary_key(key: object) -> bool:
    """Whether a JSON key neither holds nor names a secret. Every message has the same few keys."""
    return isinstance(key, str) and redacted(key) == key and not names_a_secret(key)


def names_a_secret(name: str) -> bool:
    """Tell whether a name has a word such as "key" or "password" in it."""
    return bool(_SECRET_WORD.search(fold_ascii(name)))


def is_worth_a_look(text: str) -> bool:
    """Rule out most speech fast: a secret needs a digit, `:`, `=`, `>`, a long word or a flag.

    Tools pass every line that they read through this. A pattern would take four times as long as
    translating the bytes does.
    """
    classes = text.encode("ascii", "replace").translate(_CLASSES)
    if b"0" in classes or b"a" * 16 in classes:
        return True
    return "BY '" in text or bool(_FLAG.search(text))  # the first as in `IDENTIFIED BY '`


def _replaced(text: str, spans: Iterable[_Span], counts: Counter[str] | None) -> str:
    """Write `[redacted: kind]` over each span. The spans are in order, and do not overlap."""
    pieces, copied = [], 0
    for start, stop, kind in spans:
        credential, marker = text[start:stop], f"[redacted: {kind}]"
        if "\t" in credential or " | " in credential:  # a private key over several cells
            marker = re.sub(rf"{_KEY_PART}(?: {_KEY_PART})*", marker, credential)
        pieces += [text[copied:start], marker]
        copied = stop
        if counts is not None:
            counts[kind] += 1
    return "".join([*pieces, text[copied:]])


def _long_runs(text: str) -> str:
    """Give the runs of 20 or more characters of Base64, `_` and `-`, with spaces between them."""
    classes = text.encode("ascii", "replace").translate(_RUN_CLASSES)
    if _SHORTEST_RUN not in classes:
        return ""
    return " ".join([text[run.start() : run.end()] for run in _LONG_RUN.finditer(classes)])


@cache
def _shapes_to_try(has_long_run: bool, has_flag: bool) -> tuple[list[_Shape], list[_Shape]]:
    """Give those of `_SHAPES`, and those of `_LATER_SHAPES`, that such a text may have."""
    is_possible = {"anywhere": True, "in a long run": has_long_run, "before a flag": has_flag}
    return (
        [shape for shape in _SHAPES if is_possible[shape.scope]],
        [shape for shape in _LATER_SHAPES if is_possible[shape.scope]],
    )


def _without_shapes(text: str, runs: str, shapes: list[_Shape], counts: Counter[str] | None) -> str:
    for kind, start, pattern, scope in shapes:
        if start not in (runs if scope == "in a long run" else text):
            continue
        found = [each for each in pattern.finditer(text) if _is_credential(each)]
        if found:
            group = pattern.groups  # 1 if the pattern has a group, and else 0 for the whole match
            text = _replaced(text, [(*each.span(group), kind) for each in found], counts)
    return text


def _is_credential(shape: re.Match[str]) -> bool:
    """Rule out a group that is only a placeholder, and a prefix in the middle of a word."""
    if shape.lastindex:
        return not _PLACEHOLDER.search(shape[1]) and "[redacted" not in shape[1]
    return not _INSIDE_A_WORD.match(shape.string, shape.start())


def _after_names(text: str) -> Iterator[_Span]:
    """Find the credential of each secret name that has one, from left to right."""
    lowered, done = fold_ascii(text), 0
    words = [(start, stop) for start, stop in _names_in(lowered) if _WORD_END.match(text, stop)]
    if not words:
        return
    for (start, stop), (following, _) in pairwise([*words, (len(text), 0)]):
        if start < done:  # this name is inside the last credential
            continue
        is_password = bool(_PASSWORD.match(lowered, start))
        limit = min(stop + _REACH, following)  # a value belongs to the nearest name
        span = _assigned(text, stop, is_password) or _nearby(text, stop, limit, is_password)
        if span and not _NO_SECRET.search(lowered, max(0, start - 25), stop):
            done = span[1]
            yield *span, "password" if is_password else "secret"


def _names_in(lowered: str) -> Iterator[tuple[int, int]]:
    """Give the spans that `_SECRET_WORD.finditer` would, in half the time."""
    sought, starts, done = _ASCII_STARTS, [], 0
    if not lowered.isascii():
        sought = sought + [start for start, letter in _OTHER_STARTS if letter in lowered]
    for letters in sought:
        at = lowered.find(letters)
        while at >= 0:
            starts.append(at)
            at = lowered.find(letters, at + 1)
    for start in sorted(starts):
        if start >= done and (name := _SECRET_WORD.match(lowered, start)):
            done = name.end()
            yield start, done


def _assigned(text: str, name_end: int, is_password: bool) -> tuple[int, int] | None:
    """Find the value in `name = value`, if the name is surely secret. Even a weak one counts.

    `PASSWORD=tulip` has a credential. `password = tulip` has none, since that is how code assigns
    a variable.
    """
    found = _ASSIGNMENT.match(text, name_end)
    line = text[max(0, name_end - 70) : name_end].rpartition("\n")[2]
    if not found or not _SURE_NAME.search(line[-15:].lower()):
        return None
    value, bare, sign = found["quoted"] or found["bare"], found["bare"] or "", found["sign"]
    if _PLACEHOLDER.search(value) or _CODE.match(bare):
        return None
    if literal := _LITERAL.search(line + sign):
        is_secret = is_password or "secret" in literal[0].lower() or bool(_MIXED.match(value))
    elif sign in (">", " ") or _LABEL.match(value) or _SNAKE_CASE.match(bare):
        is_secret = False
    elif is_password and bare.isalpha():
        # A plain word is prose or a variable, unless the whole line is like `password: tulip`.
        starts_line = bool(re.fullmatch(r"[\s-]*[\w.-]+", line))
        ends_line = text[found.end() : found.end() + 1] in ("", "\r", "\n")
        is_secret = starts_line and ends_line and sign != " = " and bare.isascii()
    else:
        is_secret = is_password or bool(_MIXED.match(value))
    return found.span("bare" if bare else "quoted") if is_secret else None


def _nearby(text: str, name_end: int, limit: int, is_password: bool) -> tuple[int, int] | None:
    """Find the first random-looking value that starts between `name_end` and `limit`.

    Long hex, or a password that a person might choose, is doubtful. It counts only if the text
    introduces it: "the password is hunter2024", but not "the password reset on server2024".
    """
    for opening in _VALUE.finditer(text, name_end, limit + _SHORTEST_VALUE):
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
        between, after = text[name_end : match.start()], text[match.end() : match.end() + 1]
        is_another_cell = after == "\t" and ("\n" in between or "\t" in between)
        if is_another_cell or _OUT_OF_REACH.search(between):
            return None
        if is_random and not between:  # the name, such as "key", is just part of encoded data
            return None
        if between and after != "(" and (is_random or _POINTS_AT.search(between)):
            return match.span()
    return None


def _is_random(value: str) -> bool:
    """Tell random text from a name by its runs of capitals, small letters and digits.

    A run averages under three characters in `x7Kq2mZp9RtB4w`, but not in `getUserAccount`.
    """
    is_slug = len(value) < 32 or value.islower()  # if so, skip short parts: words, dates or ids
    letters = "".join(re.findall(r"[^\W_]{13,}" if is_slug else r"[^\W_]+", value))
    return len(letters) < 3 * len(re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", letters))
