"""Tells secrets from harmless values: by their shape, or by the name that they are kept under.

Every pattern here is linear: it starts at a fixed word or a boundary, or its repeats are bounded.
They are compiled on first use, since each start of the app imports this.
"""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress

Found = tuple[int, int, str]  # where a secret starts and ends, and its name

# Keys as their issuers document them. Each starts with fixed text, which is quick to search for.
_SHAPES = (
    r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|sk-[A-Za-z0-9]{32,}",  # model providers
    r"gsk_[A-Za-z0-9]{40,}|xai-[A-Za-z0-9]{40,}|pplx-[A-Za-z0-9]{40,}|hf_[A-Za-z0-9]{30,}",
    r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,}|gl(?:pat|rt|dt|ptt)-[\w.-]{20,}",
    r"A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35}|GOCSPX-[\w-]{24,}|ya29\.[\w.-]{30,}",  # AWS, Google
    r"xox[abeprs]-[\w-]{20,}|xapp-\d-[\w-]{20,}|hooks\.slack\.com/services/[\w/]{30,}",
    r"sk_(?:live|test)_\w{16,}|rk_(?:live|test)_\w{16,}|whsec_\w{24,}",  # Stripe
    r"shp(?:at|ca|pa|ss)_\w{32}|SG\.[\w-]{22}\.[\w-]{43}|do[opr]_v1_\w{64}|hvs\.[\w-]{24,}",
    r"npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{50,}|dckr_pat_[\w-]{24,}|AGE-SECRET-KEY-1\w{58}",
    r"eyJ[\w-]{10,500}+\.eyJ[\w-]{10,6000}+\.[\w-]{16,}",  # a JSON web token
)
_PRIVATE_KEY = r"-----(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_LONGEST_KEY = 7000  # characters
_BASE64 = r"(?<!\\)[A-Za-z0-9+/]{16,}+={0,2}|(?<![\w+/])[A-Za-z0-9+/]{2,15}+={1,2}(?![\w\"'])"
_LOGIN = r"://[^\s/:@]{0,200}+:([^\s/]{1,300})@"
_BEARER = r"uthorization[\"']?: [\"']?(?:Bearer|Basic|[Tt]oken) ([\w.~+/=-]{16,})"
_VARIABLE = (  # a line of an environment, in a file, a diff or a search
    r"(?m)(?<![\w$])([A-Z][A-Z0-9_]{2,80}+)="
    r"(?:\"([^\"\n]{1,500}+)\"|'([^'\n]{1,500}+)'|([^\s\"'(\[]{1,500}+)(?<![,)]))(?=\r?$| +#)"
)
_SETTING = (  # in a program's settings or code; a token for the next page is no secret
    r"(?i)(pass(?:word|wd)|secret|(?:api|access|private|secret)[_-]?key"
    r"|(?:access|api|auth|refresh)[_-]?token)"
    r"[\"']?[ \t]{0,40}+[=:][ \t]{0,40}+[\"']?([\w+/=!#%&*@^~-]{12,500}+)(?=[\"'\s]|\Z)"
)
_PAIR = (
    r"(?<![\w.-])([\w.-]{1,80}+)[\"']?[ \t]{0,40}+(?::=|=>|=|:(?!//))[ \t]{0,40}+"
    r"(?:\"((?>(?:[^\"\\\n]|\\.){0,8000}))\"|'([^'\n]{0,8000}+)'|(?![{\[])([^\n]{1,8000}+))"
)
_PASSWORD = r"pass(?:word|wd|phrase)s?|(?:^|_)pass(?:_|$)|_pwd$"
_SECRET_NAME = rf"{_PASSWORD}|secret|token(?:_|$)|credentials|(?:api|access|private|master)_?key"
_MAYBE_SECRET_NAME = r"(?:^|_)(?:keys?|auth|pat|pwd|salt|pepper|pin|cookie|dsn|signature)(?:_|$)"
_ABOUT_A_SECRET = (
    r"(?:^|_)(?:path|file|dir|sock|ur[il]|endpoint|host|name|user|type|id|arn|ttl|length|size|limit"
    r"|expir[a-z]*|timeout|header|prefix|algorithm|method|backend|provider|version|commit|sha\d*)$"
    r"|(?:^|_)(?:public|publishable)_"
)
_NO_SECRET = (
    r"(?i)|true|false|yes|no|on|off|null|none|[01]|\$\{.*|\$[A-Z_]+|\$\(.*|\{\{.*|<.*>|%\w+%"
    r"|xxx+|[*.]+|your[-_ ].*|\[masked:.*|(?:~|\.{1,2})/\S*|(?-i:(?:/[a-z_.][\w.-]*){2,}/?)"
    r"|[a-z]:\\.*"
)


def is_secret_variable(name: str, value: str) -> bool:
    """Whether a variable or setting holds a secret. `SORT_KEY=date` and `DEBUG=true` do not."""
    name = _words(name)
    if re.search(_SECRET_NAME, name):
        counts = value.isdigit() and len(value) < 8 and not re.search(_PASSWORD, name)
        if not (counts or re.search(_ABOUT_A_SECRET, name) or re.fullmatch(_NO_SECRET, value)):
            return True
    elif re.search(_MAYBE_SECRET_NAME, name) and looks_random(value, 12):
        return not re.search(_ABOUT_A_SECRET, name)
    return len(value) >= 20 and "/" not in value and bool(re.fullmatch("|".join(_SHAPES), value))


def looks_random(value: str, shortest: int = 20) -> bool:
    """Whether this is one word that changes between letters and digits as no name does."""
    if len(value) < shortest or not re.fullmatch(r"[!-~]+", value) or "://" in value:
        return False
    changes = re.findall(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z]{2})", value[:200])
    return len(changes) >= max(3, len(value[:200]) // 10) and not re.fullmatch(_NO_SECRET, value)


def recognise(text: str) -> Iterator[Found]:
    """The secrets in any text that can be told without knowing them."""
    for match in re.finditer("|".join(_SHAPES), text):
        ahead = text[max(match.start() - 2, 0) : match.start()]
        if not ahead[-1:].isalnum() or ahead == "\\n":
            yield *match.span(), "key"
    for match in re.finditer(_LOGIN, text):
        if not (re.fullmatch(_NO_SECRET, match[1]) or is_common(match[1]) or "{" in match[1]):
            yield *match.span(1), "password"
    for match in re.finditer(_BEARER, text):
        if looks_random(match[1], 16):
            yield *match.span(1), "token"
    for match in re.finditer(_VARIABLE, text):
        name, value = match[1], match[last := match.lastindex or 0]
        # Words alone are more often code or an example than a password.
        if not re.fullmatch(r"[A-Za-z_. -]+", value) and is_secret_variable(name, value):
            yield *match.span(last), name
    for match in re.finditer(_SETTING, text):
        if looks_random(match[2], 12):
            yield *match.span(2), match[1]
    yield from _private_keys(text)


def secrets_of_file(name: str, text: str) -> Iterator[tuple[str, str]]:
    """The name and value of each secret in the text of a secrets file."""
    yield from ((label, text[start:end]) for start, end, label in recognise(text))
    if "-----BEGIN " in text[:2000] and not re.search(r"(?m)^\W*\w+\"?(=.{4}|: )", text):
        return  # certificates, whose lines look random but are public
    for key, value in pairs(name, text):
        # In such a file, a random value is a secret under any name that does not say otherwise.
        unexplained = looks_random(value) and not re.search(_ABOUT_A_SECRET, _words(key))
        coded = re.search(r"(?:_key|_pin|salt|auth)$", _words(key)) and re.search(r"\d", value)
        short = coded and len(value) >= 6 and not re.fullmatch(_NO_SECRET, value)
        if "-----BEGIN " not in value and (unexplained or short or is_secret_variable(key, value)):
            yield key, value


def pairs(name: str, text: str) -> Iterator[tuple[str, str]]:
    """Names and values, from the formats in which secrets are kept."""
    name, lines = name.lower(), text.splitlines()
    if ".csv" in name:
        with suppress(csv.Error):
            rows = csv.reader(lines, delimiter=max(",;\t", key=text[:200].count))
            heading = next(rows, [])
            yield from (pair for row in rows for pair in zip(heading, row, strict=False))
    elif "netrc" in name:
        yield from re.findall(r"\b(password)\s+\"?([^\s\"]+)", text)
    elif "pgpass" in name or "htpasswd" in name:
        yield from (("password", line.split(":", 4)[-1]) for line in lines if ":" in line)
    else:
        for match in re.finditer(_PAIR, text):
            bare = match[4] and match[4].partition(" #")[0].strip().removesuffix(",")
            yield match[1], bare or match[2] or match[3] or ""
        words = [line.strip() for line in lines if re.fullmatch(r"\s*+[^\s=:#]++=*+\s*", line)]
        alone = len(text.split()) == 1 and not text.rstrip().endswith("=")
        yield from (("secret" if alone else "key", w) for w in words if alone or looks_random(w))


def is_common(value: str) -> bool:
    """Whether this is a default password, which is also an ordinary word of any output."""
    defaults = (
        r"(?i)pass(word|wd)?|secret|change-?_?(me|it)|postgres(ql)?|mysql|mariadb|redis|mongo(db)?"
        r"|root|admin|guest|user(name)?|test(ing)?|example|default|dev(elopment)?|local(host)?"
        r"|docker|token|dummy|sample|required|optional|string|unused|ollama|empty|placeholder"
    )
    return bool(re.fullmatch(defaults, value))


def _private_keys(text: str) -> Iterator[Found]:
    """Each line of a private key, also if only its start or its end is there."""
    done, opened = 0, False
    for mark in (*re.finditer(_PRIVATE_KEY, text), None):
        end, closes = (mark.start(), mark[1] == "END") if mark else (len(text), False)
        if opened or closes:
            start = done if opened else max(done, end - _LONGEST_KEY)
            body = text[start : min(end, start + _LONGEST_KEY)].replace("\\n", "  ")
            runs = list(re.finditer(_BASE64, body))
            # Code that only names these marks has no such line.
            if any(len(run[0]) >= 40 and looks_random(run[0]) for run in runs):
                for run in runs:
                    if (opened and closes) or looks_random(run[0]) or run[0].endswith("="):
                        yield start + run.start(), start + run.end(), "private_key"
        done, opened = (mark.end(), not closes) if mark else (end, False)


def _words(name: str) -> str:
    """A name in snake case."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name).lower()
