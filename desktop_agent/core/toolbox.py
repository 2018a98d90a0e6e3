"""Which tools exist, and which of them a request offers."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from difflib import get_close_matches

from desktop_agent.core.actions import Effect
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.errors import Problem
from desktop_agent.core.model import ModelInfo, ToolSpec
from desktop_agent.core.tools import FunctionTool, Tool

USUAL = "usual"  # the family that is loaded from the start, for all but small models


class Toolbox:
    """The tools that one agent has.

    `families` describes those that the model may load. `wanted` names further tools and
    families to offer from the start. All are asked anew for each request.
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
        if name not in tools:
            nearest = "".join(f" Did you mean {n}?" for n in get_close_matches(name, tools, 1))
            raise Problem(f"There is no tool named {name}.{nearest}")
        return tools[name]

    def offered(self, model: ModelInfo) -> tuple[ToolSpec, ...]:
        tools, wanted = list(self._tools()), self._wanted()
        first = [tool for tool in tools if not tool.family or {tool.name, tool.family} & {*wanted}]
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
            specs.append(replace(loader, description=f"{loader.description} {listing}"))
        return tuple(specs)

    async def load_tools(self, family: str) -> str:
        """Get a further family of tools. The families:"""
        names = [tool.name for tool in self._tools() if tool.family == family]
        if family not in self._families() or not names:
            raise Problem(f"There is no family named {family!r}.")
        state = self._conversation.state
        state.families = tuple(dict.fromkeys((*state.families, family)))
        return f"You now have: {', '.join(names)}."


def _required_only(spec: ToolSpec) -> ToolSpec:
    required = spec.parameters.get("required", ())
    properties = {name: spec.parameters["properties"][name] for name in required}
    first_sentence = spec.description.partition(". ")[0]
    return ToolSpec(spec.name, first_sentence, spec.parameters | {"properties": properties})
