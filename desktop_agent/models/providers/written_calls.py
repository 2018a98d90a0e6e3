"""Reads the tool calls that a model has written into its text, in its family's markup."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from desktop_agent.core.loop import check_calls
from desktop_agent.core.messages import ToolCall
from desktop_agent.core.model import ToolSpec

_STARTS = (
    "<tool_call>",  # Hermes, Qwen, GLM, SmolLM, Granite 4
    "<|tool_call|>",  # Granite 3, Phi
    "<|tool_call>",  # Gemma
    "[TOOL_CALLS]",  # Mistral
    "<|python_tag|>",  # Llama
    "<|tool_call_start|>",  # LFM
    "<|tool_calls_section_begin|>",  # Kimi
    "<|tool_call_begin|>",
    "<\uff5ctool▁calls▁begin\uff5c>",  # DeepSeek
    "<\uff5ctool▁call▁begin\uff5c>",
    "<\uff5cDSML\uff5cfunction_calls>",
    "<minimax:tool_call>",
    "<seed:tool_call>",
    "<|START_ACTION|>",  # Command
    "<|start|>assistant<|channel|>commentary to=",  # gpt-oss
    "<|channel|>commentary to=",
)
OPENINGS = (*_STARTS, "<function=")
_OPENING = re.compile("|".join(map(re.escape, OPENINGS)))
_START = re.compile(rf"(?:\s*(?:{'|'.join(map(re.escape, _STARTS))}))*\s*")
_END = re.compile(
    r"(?:\s*(?:</[^<>\s]*(?:tool_call|function|function_calls)>|<tool_call\|>|;"
    r"|(?:```\s*)?<[|\uff5c](?:/tool_call|tool[\w▁]+end|END_ACTION|call|eom_id)[|\uff5c]>))*\s*"
)
_BARE = re.compile(r'\s*(\[\s*)?\{\s*"(name|type|tool_name|arguments)"|\s*\[\w+\(')
# A call's name, and all that stands between it and its arguments.
_HEAD = re.compile(
    r'(?:<function=|<(?:\uff5cDSML\uff5c)?invoke name="|function<\uff5ctool▁sep\uff5c>|call:)?'
    r'(?:functions\.)?(?P<name>[\w.-]+)(?::\d+)?(?:"?>|\[CALL_ID]\w+|\[ARGS]|\s|```json|json'
    r"|<[|\uff5c](?:tool▁sep|tool_call_argument_begin|constrain|message)[|\uff5c]>)*"
)
_PARAMETERS = (
    re.compile(r"\s*<parameter=([^>]+)>\n?(.*?)\n?</parameter>", re.S),
    re.compile(r'\s*<\S*?parameter name="([^"]+)"[^>]*>(.*?)</(?:\S{6})?parameter>', re.S),
    re.compile(r"\s*<arg_key>([^<]+)</arg_key>\s*<arg_value>(.*?)</arg_value>", re.S),
)
_AFTER_PARAMETERS = re.compile(r"\s*</(?:function|(?:\S{6})?invoke|tool_call)>")
_GEMMA_TOKEN = re.compile(r'<\|"\|>(.*?)<\|"\|>|(\w+)(?=:)', re.S)
_JSON = json.JSONDecoder(strict=False)  # models put real line ends into strings

_Schemas = Mapping[str, dict[str, Any]]
_Read = tuple[list[ToolCall], int]  # the calls, and where they end


def read(before: str, text: str, tools: Sequence[ToolSpec]) -> tuple[list[ToolCall], str]:
    """Return the calls in the end of a reply, and the text that is left. They have no ids."""
    schemas = {tool.name: tool.parameters for tool in tools}
    if not before and may_be_bare(text):
        calls, end = _calls_at(text, len(text) - len(text.lstrip()), schemas)
        if calls and not text[end:].strip() and all(call.name in schemas for call in calls):
            return calls, ""
    calls, left = [], ""
    while (at := find_opening([before, left], text)) is not None:
        found, end = _calls_at(text, _skip(_START, text, at), schemas)
        end = _skip(_END, text, end) if found else at + 1
        calls, left, text = calls + found, left + text[: at if found else end], text[end:]
        check_calls(len(calls))
    return calls, left + text


def may_be_bare(text: str) -> bool:
    """Whether a reply starts like a call with no markup around it, as Llama's are."""
    return bool(_BARE.match(text))


def find_opening(before: Sequence[str], text: str) -> int | None:
    """Where the first call in the text starts, given the pieces of the reply before it."""
    starts = (found.start() for found in _OPENING.finditer(text))
    return next((at for at in starts if not in_code("".join(before) + text[:at])), None)


def in_code(text: str) -> bool:
    """Whether Markdown ends inside a fence or between backticks."""
    opened = ""
    for run in re.findall("`+|~{3,}", text):
        opened = "" if run == opened else opened or run
    return bool(opened)


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    return found.end() if (found := pattern.match(text, at)) else at


def _calls_at(text: str, at: int, schemas: _Schemas) -> _Read:
    for reader in (_json_calls, _python_calls, _named_calls, _broken_call):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return reader(text, at, schemas)
    return [], at


def _call(name: str, arguments: object) -> ToolCall:
    written = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return ToolCall("", name, written)


def _json_calls(text: str, at: int, schemas: _Schemas) -> _Read:
    """`{"name": …, "arguments": {…}}`, a list of those, or several with semicolons between."""
    calls: list[ToolCall] = []
    while not calls or text.startswith("{", at):
        value, at = _JSON.raw_decode(text, at)
        for each in value if isinstance(value, list) and value else [value]:
            match each:
                case {"function": {"name": str(name), **rest}}:
                    pass
                case {"name": str(name), **rest} | {"tool_name": str(name), **rest}:
                    pass
                case _:
                    raise ValueError
            calls.append(_call(name, rest.get("arguments") or rest.get("parameters") or {}))
        at = _skip(re.compile(r"\s*;\s*"), text, at)
    return calls, at


def _python_calls(text: str, at: int, schemas: _Schemas) -> _Read:
    """`[name(key="value"), …]`. Only literals are read, and nothing is run."""
    stop = text.find("<|tool_call_end|>", at)
    end, calls = text.rindex(")]", at, None if stop < 0 else stop) + 2, []
    listed = ast.parse(text[at:end], mode="eval").body
    for each in listed.elts if isinstance(listed, ast.List) else [listed]:
        match each:
            case ast.Call(ast.Name(name), [], keywords):
                calls.append(_call(name, {k.arg: ast.literal_eval(k.value) for k in keywords}))
            case _:
                raise ValueError
    return calls, end


def _named_calls(text: str, at: int, schemas: _Schemas) -> _Read:
    """A name, and then its arguments: as JSON, in Gemma's notation, or in a tag for each."""
    if not (head := _HEAD.match(text, at)):
        raise ValueError
    name, at = head["name"], head.end()
    if head[0].startswith("call:"):
        end = text.index("<tool_call|>", at)
        quoted = _GEMMA_TOKEN.sub(lambda m: json.dumps(m[2] or m[1]), text[at:end])
        return [_call(name, json.loads(quoted))], end
    if text.startswith("{", at):
        arguments, end = _JSON.raw_decode(text, at)
        return [_call(name, arguments)], end
    arguments, properties = {}, schemas.get(name, {}).get("properties", {})
    while found := next(filter(None, (each.match(text, at) for each in _PARAMETERS)), None):
        arguments[found[1]], at = _typed(found[2], properties.get(found[1], {})), found.end()
    if not (closing := _AFTER_PARAMETERS.match(text, at)):
        raise ValueError
    calls, end = [_call(name, arguments)], closing.end()
    if re.compile(r"\s*<\S*?invoke ").match(text, end):
        more, end = _calls_at(text, _skip(_START, text, end), schemas)
        calls += more
    return calls, end


def _broken_call(text: str, at: int, schemas: _Schemas) -> _Read:
    """A call to a known tool that is cut or malformed, so that the model gets to hear of it."""
    head = re.compile(r'\[?\s*\{\s*"name":\s*"(?P<name>[^"]+)"').match(text, at)
    head = head or _HEAD.match(text, at)
    if not head or head["name"] not in schemas:
        raise ValueError
    return [_call(head["name"], f"…{text[head.end() :]}")], len(text)


def _typed(value: str, schema: dict[str, Any]) -> object:
    """A value that was written without quotes, as its parameter's type."""
    if not any(each.get("type") == "string" for each in (schema, *schema.get("anyOf", ()))):
        with suppress(ValueError):
            return json.loads(value.lower() if value in ("True", "False") else value)
    return value
