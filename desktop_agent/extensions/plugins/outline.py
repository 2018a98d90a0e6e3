"""A plugin's tools and commands, from its syntax alone: listing them runs nothing."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from desktop_agent.core.actions import Effect
from desktop_agent.core.errors import Problem
from desktop_agent.core.model import ToolSpec
from desktop_agent.extensions.plugins.manifest import Manifest, read_manifest
from desktop_agent.extensions.plugins.schemas import Field, SchemaBuilder, name_of, scalar

LONGEST_DESCRIPTION = 1000

Function = ast.FunctionDef | ast.AsyncFunctionDef

_TOOL_NAME = re.compile(r"\w{1,64}", re.ASCII)  # what model servers take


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
    """What a plugin's source declares."""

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
    types = SchemaBuilder(module)
    for function in (node for node in module.body if isinstance(node, Function)):
        if function.name in ("microphone", "speaker") and not function.decorator_list:
            devices.append(function.name)
        for decorator in function.decorator_list:
            call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
            options = {keyword.arg: keyword.value for keyword in call.keywords}
            kind = name_of(call.func)
            if kind in ("tool", "command") and decorator is not function.decorator_list[0]:
                raise Problem(f"@{kind} must be the first decorator of {function.name}.")
            if kind == "tool":
                tools[function.name] = _tool(function, options, types)
            elif kind == "command":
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


def _tool(
    function: Function, options: dict[str | None, ast.expr], types: SchemaBuilder
) -> ToolOutline:
    import docstring_parser

    if not _TOOL_NAME.fullmatch(function.name):
        raise Problem(f"{function.name} is not a name of up to 64 ASCII letters and digits.")
    doc = docstring_parser.parse(ast.get_docstring(function) or "")
    notes = {parameter.arg_name: parameter.description for parameter in doc.params}
    parameters = types.fields(_parameters(function))
    for name, schema in parameters["properties"].items():
        if note := notes.get(name):
            schema["description"] = note[:LONGEST_DESCRIPTION]
    description = " ".join((doc.description or function.name).split())[:LONGEST_DESCRIPTION]
    claimed = name_of(options.get("effect")).lower()
    if scalar(options.get("effect")) not in (None, *Effect):
        raise Problem(f"The effect of {function.name} must be one of {', '.join(Effect)}.")
    spec = ToolSpec(function.name, description, parameters)
    return ToolOutline(spec, claimed, name_of(function.returns) == "Action")


def _command(function: Function, options: dict[str | None, ast.expr]) -> CommandOutline:
    name, pattern = (str(scalar(options.get(key)) or "") for key in ("name", "pattern"))
    try:
        re.compile(pattern)
    except re.error as error:
        raise Problem(f"The pattern of {function.name} is not valid: {error}.") from None
    texts = tuple(p.arg for p in function.args.args if p.arg != "context" and not _is_context(p))
    name = name or function.name.replace("_", " ")
    return CommandOutline(
        function.name, name, pattern, ast.get_docstring(function) or "", tuple(dict.fromkeys(texts))
    )


def _parameters(function: Function) -> Iterator[Field]:
    given = function.args
    leading = (*given.posonlyargs, *given.args)
    unset: list[ast.expr | None] = [None] * (len(leading) - len(given.defaults))
    defaults = (*unset, *given.defaults, *given.kw_defaults)
    for parameter, default in zip((*leading, *given.kwonlyargs), defaults, strict=True):
        if not _is_context(parameter):
            yield parameter.arg, parameter.annotation, default


def _is_context(parameter: ast.arg) -> bool:
    if parameter.annotation is None:
        return parameter.arg == "context"
    return bool(re.search(r"\bContext\b", ast.unparse(parameter.annotation)))
