"""Which tools exist, and which of them a request offers."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches

from desktop_agent.core.actions import Effect
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.errors import Problem
from desktop_agent.core.history import parse_arguments
from desktop_agent.core.messages import ToolCall
from desktop_agent.core.model import ModelInfo, ToolSpec
from desktop_agent.core.tools import FunctionTool, Tool

USUAL = "usual"  # the family that is loaded from the start, for all but small models
SIMPLE = "simple"  # the family that only a model without tool calls gets
_SIMPLE_TOO = (
    "manage_files",
    "search_files",
    "query_table",
    "append_file",
    "make_document",
    "combine_pdfs",
    "edit_word",
    "add_rows",
)

# The list of tools opens the prompt, so it must not change. Later ones are called through this.
USE_TOOL = ToolSpec(
    "use_tool",
    "Call a tool that a <tool> tag has described.",
    {
        "type": "object",
        "properties": {
            "name": {"type": "string"},
            "arguments": {"type": "object", "additionalProperties": True},
        },
        "required": ["name", "arguments"],
    },
)


class Toolbox:
    """The tools that one agent has.

    `families` describes those that the model may load. `wanted` names further tools and
    families to offer from the start. All are asked anew for each request, and the prompt tells
    the model what has changed.
    """

    def __init__(
        self,
        conversation: Conversation,
        tools: Callable[[], Iterable[Tool]],
        families: Callable[[], Mapping[str, str]],
        wanted: Callable[[], Collection[str]],
    ) -> None:
        self._conversation = conversation
        self._tools = tools
        self._families = families
        self._wanted = wanted
        self._loader = FunctionTool(self.load_tools, Effect.READ, "")

    def find(self, name: str) -> Tool:
        tools = {tool.name: tool for tool in (*self._tools(), self._loader)}
        if name == USE_TOOL.name not in tools:
            raise Problem("use_tool takes a tool's `name`, and its `arguments` as an object.")
        if name not in tools:
            nearest = "".join(f" Did you mean {n}?" for n in get_close_matches(name, tools, 1))
            raise Problem(f"There is no tool named {name}.{nearest}")
        return tools[name]

    def offered(self, model: ModelInfo) -> tuple[ToolSpec, ...]:
        tools, wanted = list(self._tools()), self._wanted()
        first = [tool for tool in tools if not tool.family or {tool.name, tool.family} & {*wanted}]
        if not model.native_tools:
            first += (
                t for t in tools if t not in first and (t.family == SIMPLE or t.name in _SIMPLE_TOO)
            )
        if model.weak:
            # It reads every token slowly, and chooses worse with every further option.
            return tuple(_required_only(tool.spec) for tool in first)
        rest = [tool for tool in tools if tool not in first]
        loaded = dict.fromkeys((USUAL, *self._conversation.state.families))
        specs = [tool.spec for tool in first]
        specs += [tool.spec for family in loaded for tool in rest if tool.family == family]
        more = {tool.family for tool in rest}
        if listing := "; ".join(
            f"{n}: {about}" for n, about in self._families().items() if n in more
        ):
            loader = self._loader.spec
            specs += replace(loader, description=f"{loader.description} {listing}"), USE_TOOL
        return tuple(specs)

    async def load_tools(self, family: str) -> str:
        """Get a further family of tools. The families:"""
        names = [tool.name for tool in self._tools() if tool.family == family]
        if family not in self._families() or not names:
            raise Problem(f"There is no family named {family!r}.")
        state = self._conversation.state
        state.families = tuple(dict.fromkeys((*state.families, family)))
        return f"You now have: {', '.join(names)}."


def unwrapped(call: ToolCall) -> ToolCall:
    """The call that one of `use_tool` stands for; any other as it is."""
    if call.name == USE_TOOL.name:
        with suppress(Problem):
            match parse_arguments(call):
                case {"name": str(name), "arguments": str(arguments)}:
                    return ToolCall(call.id, name, arguments)
                case {"name": str(name), **rest}:  # models also put the arguments beside the name
                    given = rest.pop("arguments", None) or rest
                    return ToolCall(call.id, name, json.dumps(given, ensure_ascii=False))
    return call


def _required_only(spec: ToolSpec) -> ToolSpec:
    required = spec.parameters.get("required", ())
    properties = {name: spec.parameters["properties"][name] for name in required}
    first_sentence = spec.description.partition(". ")[0]
    parameters = spec.parameters | {"properties": properties}
    if "$ref" not in json.dumps(properties):
        parameters.pop("$defs", None)
    return ToolSpec(spec.name, first_sentence, parameters)
