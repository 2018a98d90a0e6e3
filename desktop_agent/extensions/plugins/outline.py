"""A plugin's tools and commands, from its syntax alone: listing them runs nothing."""

import ast
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from desktop_agent.core.errors import Problem
from desktop_agent.core.model import ToolSpec
from desktop_agent.extensions.plugins.manifest import Manifest, read_manifest

LONGEST_DESCRIPTION = 1000

Function = ast.FunctionDef | ast.AsyncFunctionDef

_TOOL_NAME = re.compile(r"\w{1,64}", re.ASCII)  # what model servers take
_TYPES = {
    **dict.fromkeys(("str", "Path", "date", "datetime"), "string"),
    **dict.fromkeys(("list", "List", "set", "Sequence", "tuple"), "array"),
    **dict.fromkeys(("dict", "Dict", "Mapping"), "object"),
    "int": "integer",
    "float": "number",
    "bool": "boolean",
}


@dataclass(frozen=True, slots=True)
class ToolOutline:
    spec: ToolSpec
    claimed: str  # the effect that the file names
    describes: bool  # it returns an `Action`


@dataclass(frozen=True, slots=True)
class CommandOutline:
    function: str
    name: str
    pattern: str
    description: str
    texts: tuple[str, ...]  # its parameters, less `context`


@dataclass(frozen=True, slots=True)
class Outline:
    manifest: Manifest = Manifest()  # noqa: RUF009 (frozen)
    description: str = ""
    tools: tuple[ToolOutline, ...] = ()
    commands: tuple[CommandOutline, ...] = ()
    devices: tuple[str, ...] = ()  # "microphone", "speaker"


def parse(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except SyntaxError as error:
        raise Problem(f"Line {error.lineno or 1} is not valid Python: {error.msg}.") from None
    except (ValueError, RecursionError, MemoryError):
        raise Problem("The file is not valid Python.") from None


@lru_cache(maxsize=512)
def outline(source: str) -> Outline:
    manifest, module = read_manifest(source), parse(source)
    tools, commands, devices = {}, {}, []
    for function in (node for node in module.body if isinstance(node, Function)):
        if function.name in ("microphone", "speaker") and not function.decorator_list:
            devices.append(function.name)
        for decorator in function.decorator_list:
            call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
            options = {keyword.arg: keyword.value for keyword in call.keywords}
            if _name(call.func) == "tool":
                tools[function.name] = _tool(function, options)
            elif _name(call.func) == "command":
                commands[function.name] = _command(function, options)
    described = [t.spec.description for t in tools.values()]
    described += [c.description for c in commands.values()]
    described += [f"Replaces the {device}." for device in devices]
    if not described:
        raise Problem("It has no top-level function marked @tool or @command.")
    description = manifest.description or ast.get_docstring(module) or described[0]
    first_line = description.partition("\n")[0]
    return Outline(
        manifest, first_line, tuple(tools.values()), tuple(commands.values()), tuple(devices)
    )


def _tool(function: Function, options: dict[str | None, ast.expr]) -> ToolOutline:
    import docstring_parser

    if not _TOOL_NAME.fullmatch(function.name):
        raise Problem(f"{function.name} is not a name of up to 64 ASCII letters and digits.")
    doc = docstring_parser.parse(ast.get_docstring(function) or "")
    notes = {parameter.arg_name: parameter.description for parameter in doc.params}
    given = function.args
    unset: list[ast.expr | None] = [None] * (len(given.args) - len(given.defaults))
    defaults = (*unset, *given.defaults, *given.kw_defaults)
    properties, required = {}, []
    for parameter, default in zip((*given.args, *given.kwonlyargs), defaults, strict=False):
        if _name(parameter.annotation) == "Context":
            continue
        schema = properties[parameter.arg] = _schema(parameter.annotation)
        if note := notes.get(parameter.arg):
            schema["description"] = note[:LONGEST_DESCRIPTION]
        if default is None:
            required.append(parameter.arg)
        elif (value := _scalar(default)) not in (None, ""):
            schema["default"] = value
    description = " ".join((doc.description or function.name).split())[:LONGEST_DESCRIPTION]
    parameters = {"type": "object", "properties": properties, "required": required}
    claimed = _name(options.get("effect")).lower()
    spec = ToolSpec(function.name, description, parameters)
    return ToolOutline(spec, claimed, _name(function.returns) == "Action")


def _command(function: Function, options: dict[str | None, ast.expr]) -> CommandOutline:
    name, pattern = (str(_scalar(options.get(key)) or "") for key in ("name", "pattern"))
    try:
        re.compile(pattern)
    except re.error as error:
        raise Problem(f"The pattern of {function.name} is not valid: {error}.") from None
    texts = tuple(dict.fromkeys(p.arg for p in function.args.args if p.arg != "context"))
    name = name or function.name.replace("_", " ")
    return CommandOutline(function.name, name, pattern, ast.get_docstring(function) or "", texts)


def _schema(hint: ast.expr | None) -> dict[str, Any]:
    """A type that only running the file would reveal is left open, and checked at the call."""
    match hint:
        case ast.BinOp(left, ast.BitOr(), ast.Constant(None)):
            return _schema(left)
        case ast.BinOp(left, ast.BitOr(), right):
            return {"anyOf": [_schema(left), _schema(right)]}
        case ast.Subscript(outer, inner):
            parts = inner.elts if isinstance(inner, ast.Tuple) else [inner]
            if _name(outer) == "Literal":
                return {"enum": [_scalar(part) for part in parts]}
            if _name(outer) in ("Optional", "Annotated") and parts:
                return _schema(parts[0])
            if (schema := _schema(outer)).get("type") == "array" and len(parts) == 1:
                schema["items"] = _schema(inner)
            return schema
    kind = _TYPES.get(_name(hint))
    return {"type": kind, "items": {}} if kind == "array" else {"type": kind} if kind else {}


def _name(node: ast.expr | None) -> str:
    """The last word of `a`, `x.a` or `"a"`."""
    match node:
        case ast.Name(name) | ast.Attribute(_, name) | ast.Constant(str(name)):
            return name
    return ""


def _scalar(node: ast.expr | None) -> str | float | None:
    with suppress(ValueError, TypeError):
        value = ast.literal_eval(node) if node else None
        if isinstance(value, str | int) or (isinstance(value, float) and abs(value) < 1e300):
            return value
    return None
