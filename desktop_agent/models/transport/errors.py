"""Turns a server's errors into problems, each with a sentence and a next step."""

import json
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from desktop_agent.core.errors import Fix, Overflow, Problem

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum context length|prompt is too long"
    r"|exceeds the (\w+ )?(context|maximum number of tokens)|context (length|window) (of|is) only"
    r"|greater than the context length|longer than the maximum model length|too many tokens in"
    r"|`inputs` tokens \+|request_too_large"
)
_WINDOW = re.compile(
    r"(?:maximum context length is|tokens >|tokens allowed \(|length (?:of|is) only|n_ctx:) ?(\d+)"
)
_USED = re.compile(
    r"(?:resulted in|requested(?: about)?|too long:|count \(|request has|you passed|keep the first"
    r"|n_keep:|prompt contains at least) ?(\d+)\b(?! output)"
)
_AFFORDABLE = re.compile(r"can only afford (\d+)")
_LONGEST_REPLY = re.compile(r"max_tokens: \d+ > (\d+)")
_WITH_REPLY = re.compile(r"exceed context limit: (\d+) \+ \d+ > (\d+)")
_SHORTEST_LIMIT = 500  # tokens; a reply with less room is not worth asking for
_SHORTEST_SECRET = 5  # characters
_RETRY_IN = re.compile(r"retry in (\d+)[.\d]*s")
_QUOTA = re.compile(
    r"insufficient_quota|credit balance|insufficient (balance|credits)|hard_limit"
    r"|credit_balance_exhausted|(spend|usage)_limit_exceeded"
)
_BAD_KEY = re.compile(r"invalid.api.key|api key not valid|valid api key|authentication_error")
_NO_MODEL = re.compile(
    r"model_not_found|model.{0,120}(not found|not exist|not_found_error)|valid model|unknown mod"
)
_UNSUPPORTED = {
    "tools": re.compile(r"not support tools|support tool use|enable-auto-tool-choice|--jinja flag"),
    "images": re.compile(r"not (a )?multimodal|support.{0,20}(image|vision)|image.{0,40}support"),
}
_TRANSIENT = re.compile(r"server_error|overloaded|api_error|rate_limit|unavailable|timeout")


class Refusal(Problem):
    """A request that the server will not take as it is. `lacks` is "tools", "images" or empty."""

    def __init__(self, sentence: str, said: str, lacks: str) -> None:
        super().__init__(sentence, fix=Fix.MODEL)
        self.said = said
        self.lacks = lacks


class LimitTooHigh(Problem):
    """A request that the server would take if its reply were limited to `most` tokens."""

    def __init__(self, sentence: str, fix: Fix, most: int) -> None:
        super().__init__(sentence, fix=fix)
        self.most = most


def problem_from_error(
    server: str,
    model: str,
    secrets: Sequence[str],
    status: int,
    body: Any,
    headers: Mapping[str, str],
) -> Problem:
    """Classify an error from a server. One that arrives inside a stream has status 0."""
    error = _error_in(body)
    message = str(error.get("message") or error.get("detail") or "")
    # A server may quote the token of "Bearer TOKEN" alone. A stand-in such as "x" is no secret.
    for secret in (*secrets, *(secret.split()[-1] for secret in secrets)):
        message = message.replace(secret, "…") if len(secret) >= _SHORTEST_SECRET else message
    message = " ".join(message[:2000].split())
    said = " ".join(
        [message, *(str(error.get(k) or "") for k in ("code", "type", "param"))]
    ).lower()
    if not status and isinstance(error.get("code"), int):
        status = error["code"]
    detail = f": {message[:300].rstrip('. ')}." if message else "."

    if status == 401 or _BAD_KEY.search(said):
        # Servers quote parts of a wrong key, so their words are left out.
        cause = "did not accept the API key" if secrets else "needs an API key"
        return Problem(f"{server} {cause}.", fix=Fix.SETTINGS)
    if status == 402 or _QUOTA.search(said):
        sentence = f"The account at {server} is out of credit."
        # OpenRouter holds back the price of the longest possible reply.
        if (affordable := _number(_AFFORDABLE, said) or 0) >= _SHORTEST_LIMIT:
            return LimitTooHigh(sentence, Fix.SETTINGS, affordable * 9 // 10)
        return Problem(sentence, fix=Fix.SETTINGS)
    if most := _number(_LONGEST_REPLY, said):
        return LimitTooHigh(f"{server} refused the request{detail}", Fix.MODEL, most)
    if counts := _WITH_REPLY.search(said):
        used, whole = map(int, counts.groups())
        if whole - used < _SHORTEST_LIMIT:
            return Overflow(whole, used)
        return LimitTooHigh(f"{server} refused the request{detail}", Fix.MODEL, whole - used)
    if status == 413 or _OVERFLOW.search(said):
        window = error.get("n_ctx") or _number(_WINDOW, said)
        return Overflow(window, error.get("n_prompt_tokens") or _number(_USED, said))
    if lacks := next((name for name, words in _UNSUPPORTED.items() if words.search(said)), ""):
        return Refusal(f"{model} cannot use {lacks}.", said, lacks)
    if status == 429:
        sentence = f"{server} is limiting requests{detail}"
        told = _number(_RETRY_IN, said)  # Gemini sends no header
        wait = _wait(headers) or (0 if told is None else told + 1)
        return Problem(sentence, fix=Fix.RETRY, retry_after=wait)
    if status >= 500 or status in (408, 409) or (not status and _TRANSIENT.search(said)):
        sentence = f"{server} had a failure{f' (HTTP {status})' if status else ''}{detail}"
        return Problem(sentence, fix=Fix.RETRY, retry_after=_wait(headers))
    if model and _NO_MODEL.search(said):
        return Problem(f"{server} has no model called {model}.", fix=Fix.MODEL)
    if 300 <= status < 400:
        return Problem(f"{server} redirects elsewhere; check its address.", fix=Fix.SETTINGS)
    if status in (404, 405):
        sentence = f"{server} has nothing at that address, which often ends in /v1{detail}"
        return Problem(sentence, fix=Fix.SETTINGS)
    if status == 403:
        return Problem(f"{server} denied access{detail}", fix=Fix.SETTINGS)
    return Refusal(f"{server} refused the request{detail}", said, "")


def cut_short(server: str) -> Problem:
    return Problem(f"The reply from {server} was cut short.", fix=Fix.RETRY, retry_after=0)


def garbled(server: str) -> Problem:
    sentence = f"{server} sent something that is not a model's reply."
    return Problem(sentence, fix=Fix.RETRY, retry_after=0)


def not_a_model_server(server: str) -> Problem:
    sentence = f"{server} does not answer like a model server; check its address."
    return Problem(sentence, fix=Fix.SETTINGS)


def filtered(server: str) -> Problem:
    return Problem(f"The content filter of {server} stopped the reply.", fix=Fix.MODEL)


def _error_in(body: Any) -> dict[str, Any]:
    match body:
        case [inner, *_] | {"error": dict() | str() as inner}:
            return _error_in(inner)
        case {"metadata": {"raw": str(raw)}}:  # a router's own message says only that a host failed
            return {**body, "message": _message_in(raw)}
        case dict():
            return body
        case str() if not body.lstrip().startswith("<"):  # a proxy's web page says nothing useful
            return {"message": body}
    return {}


def _message_in(raw: str) -> str:
    with suppress(ValueError, RecursionError):
        return str(_error_in(json.loads(raw)).get("message") or raw)
    return raw


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    return int(found[1]) if (found := pattern.search(text)) else None


def _wait(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return 0
