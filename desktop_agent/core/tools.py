"""`@tool`: one typed function with a docstring and a declared effect."""

import asyncio
import inspect
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, get_args, get_type_hints, overload

from desktop_agent.core.actions import Action, Effect, Grant, Question, Result
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.errors import Problem
from desktop_agent.core.events import Output
from desktop_agent.core.masks import Secrets
from desktop_agent.core.model import Request, ToolSpec
from desktop_agent.core.operations import FileOperation
from desktop_agent.core.workspace import Workspace

if TYPE_CHECKING:
    from pydantic import BaseModel

SPECS = "tool-specs.json"  # among the resources
_NESTED = {"array", "object"}


async def nobody_answers(question: Question) -> str:
    return ""


@dataclass(frozen=True, kw_only=True)
class Context:
    """What a tool gets if one of its parameters has this type."""

    conversation: Conversation
    permit: Callable[[Action], Awaitable[bool]]  # takes a further action through the gate
    complete: Callable[[Request], Awaitable[str]]  # one reply of the conversation's model
    secrets: Secrets
    ask: Callable[[Question], Awaitable[str]] = nobody_answers  # the person; "" is no answer
    data: dict[str, Any] = field(default_factory=dict)  # JSON that the tool's family keeps
    message: str = ""  # the id of this call's message
    earlier: tuple[Action, ...] = ()  # the commands before this one in its plan
    planned: tuple[FileOperation, ...] = ()  # what the edits before it in its plan will do
    lent: Callable[[], tuple[Path, ...]] = tuple  # the request's folders beyond the conversation's

    @property
    def workspace(self) -> Workspace:
        return Workspace((*self.conversation.workspace.folders, *self.lent()))

    def output(self, text: str, stderr: bool = False) -> None:
        """Show progress on the call's card."""
        self.conversation.append(Output(self.message, text, stderr))


class Tool(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def effect(self) -> Effect:
        """Its usual effect. One call's may be graver, as when a file lies elsewhere."""

    @property
    def family(self) -> str:
        """Offered once the model has loaded this family; with none, always."""

    @property
    def spec(self) -> ToolSpec: ...

    async def prepare(self, arguments: dict[str, Any], context: Context) -> Action:
        """Say what the call would do, without doing it."""


class FunctionTool:
    """A function that returns `Action` only describes; any other runs once the gate lets it."""

    def __init__(self, function: Callable[..., Any], effect: Effect, family: str) -> None:
        self.function = function
        self.name = function.__name__
        self.effect = effect
        self.family = family

    def __call__(self, *given: Any, **named: Any) -> Any:
        return self.function(*given, **named)

    @cached_property
    def spec(self) -> ToolSpec:
        written = self.origin.startswith("desktop_agent.") and _written_specs().get(self.origin)
        return ToolSpec(self.name, **written) if written else self.declared_spec()

    @property
    def origin(self) -> str:
        return f"{self.function.__module__}:{self.name}"

    def declared_spec(self) -> ToolSpec:
        """The spec as the function's signature and docstring give it."""
        import docstring_parser

        doc = docstring_parser.parse(inspect.getdoc(self.function) or "")
        schema = _lean(self._arguments.model_json_schema())
        for parameter in doc.params:
            if parameter.arg_name in schema["properties"]:
                schema["properties"][parameter.arg_name]["description"] = parameter.description
        return ToolSpec(self.name, " ".join((doc.description or "").split()), schema)

    async def prepare(self, arguments: dict[str, Any], context: Context) -> Action:
        if "_arguments" not in vars(self):  # too slow for the event loop
            await asyncio.to_thread(lambda: self._arguments)
        values = self._validate(arguments) | dict.fromkeys(self._contexts, context)
        if self._hints.get("return") is Action:
            action: Action = await self._call(values)
            return action

        async def run(_: Grant) -> Result:
            return as_result(await self._call(values))

        return plain_action(self, arguments, run)

    async def _call(self, values: dict[str, Any]) -> Any:
        named = dict(values)
        given = [named.pop(p.name) for p in self._parameters if p.kind is p.POSITIONAL_ONLY]
        if inspect.iscoroutinefunction(self.function):
            return await self.function(*given, **named)
        return await asyncio.to_thread(self.function, *given, **named)

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())

    @cached_property
    def _hints(self) -> dict[str, Any]:
        return get_type_hints(self.function, include_extras=True)

    @cached_property
    def _contexts(self) -> list[str]:
        def is_context(name: str) -> bool:
            hint = self._hints.get(name, Context if name == "context" else None)
            return Context in (*getattr(hint, "__mro__", ()), *get_args(hint))

        return [p.name for p in self._parameters if is_context(p.name)]

    @cached_property
    def _arguments(self) -> "type[BaseModel]":
        from pydantic import ConfigDict, Field, PydanticUserError, create_model

        # Under aliases, since a parameter may have a name that pydantic uses, such as `json`.
        fields: dict[str, Any] = {
            f"p:{p.name}": (
                self._hints.get(p.name, Any),
                Field(... if p.default is p.empty else p.default, alias=p.name),
            )
            for p in self._parameters
            if p.name not in self._contexts and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        }
        takes_any = any(p.kind is p.VAR_KEYWORD for p in self._parameters)
        config = ConfigDict(coerce_numbers_to_str=True, extra="allow" if takes_any else "ignore")
        try:
            return create_model(self.name, __config__=config, **fields)
        except PydanticUserError:
            raise Problem(f"The tool {self.name} takes a type that JSON cannot hold.") from None

    def _validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        from pydantic import ValidationError

        # Models write null for what they mean to leave out.
        optional = {f.alias for f in self._arguments.model_fields.values() if not f.is_required()}
        given = {
            name: _unquoted(value, self.spec.parameters["properties"].get(name, {}))
            for name, value in arguments.items()
            if value is not None or name not in optional
        }
        try:
            values = self._arguments.model_validate(given)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise Problem(f"Wrong arguments for {self.name}. {'; '.join(faults)}.") from None
        return {name.removeprefix("p:"): value for name, value in values}


@cache
def _written_specs() -> dict[str, dict[str, Any]]:
    """The specs of the app's own tools, by origin, as `python -m tests.reference` has written them.

    To work them out takes pydantic, and a fifth of the time until the first request.
    """
    from desktop_agent.core.resources import resource  # which a plugin's sandbox does not have

    return dict(json.loads(resource(SPECS).read_bytes()))


@overload
def tool(function: Callable[..., Any], /) -> FunctionTool: ...
@overload
def tool(
    *, effect: Effect | str = ..., family: str = ...
) -> Callable[[Callable[..., Any]], FunctionTool]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    effect: Effect | str = Effect.EXTERNAL,
    family: str = "",
) -> FunctionTool | Callable[[Callable[..., Any]], FunctionTool]:
    """Make a function a tool. One that declares no effect asks before it runs."""

    def declare(function: Callable[..., Any]) -> FunctionTool:
        return FunctionTool(function, Effect(effect), family)

    if isinstance(function, FunctionTool):
        return function
    return declare(function) if function else declare


def tool_title(name: str) -> str:
    """A tool's name in words."""
    return name.replace("_", " ").capitalize()


def plain_action(tool: Tool, arguments: dict[str, Any], run: Callable[[Grant], Any]) -> Action:
    """Describe a call by its tool's name and the whole of its arguments."""
    lines = (f"{name}: {as_text(value)}" for name, value in arguments.items())
    return Action(
        tool.effect,
        tool_title(tool.name),
        run,
        detail="\n".join(lines),
        scope=tool.name if tool.effect is Effect.EXTERNAL else "",
    )


def as_result(value: object) -> Result:
    if isinstance(value, Result):
        return value
    return Result("Done." if value is None else as_text(value))


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=plain)


def plain(value: object) -> object:
    """A dataclass, model, set, date or the like, in the types that JSON has."""
    from pydantic_core import to_jsonable_python

    try:
        return to_jsonable_python(value, fallback=str)
    except ValueError:
        return str(value)


def _unquoted(value: object, schema: dict[str, Any]) -> object:
    """Models often send a list or an object as a string of JSON."""
    kinds = {option.get("type", "object") for option in schema.get("anyOf", [schema])} - {"null"}
    if isinstance(value, str) and schema.keys() & {"type", "anyOf", "$ref"} and kinds <= _NESTED:
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _lean(schema: dict[str, Any]) -> dict[str, Any]:
    """Drop what pydantic adds that only costs tokens."""
    schema.pop("title", None)
    if schema.get("default", 0) in (None, ""):
        del schema["default"]
    for child in (*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()):
        _lean(child)
    return schema
