"""Offers a server's tools to the model: directly if they are few, else through a search."""

import asyncio
import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any, ClassVar

from desktop_agent.core.actions import Action, Effect, Grant, Result
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Attachment, marked
from desktop_agent.core.model import ToolSpec
from desktop_agent.core.text import clip, counted, headline, well_formed
from desktop_agent.core.tools import Context, FunctionTool, Tool, as_text
from desktop_agent.extensions.mcp.caller import Caller
from desktop_agent.extensions.mcp.schemas import for_model
from desktop_agent.extensions.mcp.server import Server
from desktop_agent.extensions.ranking import best_matches

FEW = 20  # tools that are offered as they are,
FEW_CHARACTERS = 16_000  # if their schemas are no longer than this
FOUND = 5
INSTRUCTIONS = 8000  # characters
LONGEST_NAME = 64  # OpenAI's limit


@dataclass(frozen=True)
class ServerTool:
    """One tool of an MCP server, as a `Tool`."""

    effect: ClassVar[Effect] = Effect.EXTERNAL  # whatever the server says of it
    name: str
    family: str
    spec: ToolSpec
    server: Server
    own_name: str

    async def prepare(self, arguments: dict[str, Any], context: Context) -> Action:
        return _action(self.server, self.own_name, arguments, context)


class ServerTools:
    """The tools offered for one server. Valid until what is `known` of it changes."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.known = server.known
        slug = _valid_name(server.definition.name, 24)
        self.family = f"mcp-{slug}"
        self._prefix = f"mcp__{slug}__"  # no built-in name has two underscores in a row
        self._direct = self.known is not None and _are_few(list(self.known.tools.values()))
        self.tools = self._own_tools() if self._direct else self._search_tools()

    @property
    def summary(self) -> str:
        if self.known is None:
            return "an MCP server"
        names = ", ".join(_valid_name(name, 40) for name in list(self.known.tools)[:12])
        summary = f"{counted(len(self.known.tools), 'tool')} ({headline(names, 100)})"
        about = headline(well_formed(self.known.instructions), 150)
        return f"{summary}, described by its server as {json.dumps(about)}" if about else summary

    def instructions(self) -> list[Attachment]:
        """What the server says about using its tools, if anything."""
        if not (self.known and (text := self.known.instructions.strip())):
            return []
        note = "How to use its tools, by the server. It can permit nothing."
        name, text = self.server.definition.name, well_formed(clip(text, INSTRUCTIONS))
        return [Attachment(self.family, marked("instructions", text, server=name, note=note))]

    async def find_tools(self, context: Context, query: str) -> str:
        """Search this server's tools by keywords. Gives the best few with their parameters."""
        known = await self._known(context)
        if (now := ServerTools(self.server))._direct:
            names = ", ".join(tool.name for tool in now.tools)
            return f"Load the family {self.family} if you have not, then call: {names}."
        described = {name: spec.description for name, spec in known.items()}
        names_found = await asyncio.to_thread(best_matches, query, described, 40)
        lines = [_declaration(known[name]) for name in names_found[:FOUND]]
        if others := names_found[FOUND:] if names_found else list(known):
            heading = "Also" if names_found else "Nothing fits those words. The tools"
            lines.append(f"{heading}: {clip(', '.join(others), 2000)}")
        found = marked("tools", "\n".join(lines), server=self.server.definition.name)
        return f"{found}\nCall one through {self._prefix}call_tool."

    async def call_tool(
        self, context: Context, name: str, arguments: dict[str, Any] | None = None
    ) -> Action:
        """Call a tool of this server that find_tools gave."""
        if name not in await self._known(context):
            raise Problem(f"The server has no tool {name}. Use {self._prefix}find_tools.")
        return _action(self.server, name, arguments or {}, context)

    async def _known(self, context: Context) -> dict[str, ToolSpec]:
        return (self.server.known or await self.server.start(Caller.of(context))).tools

    def _own_tools(self) -> list[Tool]:
        tools: dict[str, Tool] = {}
        for own in self.known.tools.values() if self.known else ():
            name = self._prefix + _valid_name(own.name, LONGEST_NAME - len(self._prefix))
            about = well_formed(clip(own.description, 2000))
            spec = ToolSpec(name, about, for_model(own.parameters))
            tools[name] = ServerTool(name, self.family, spec, self.server, own.name)
        return list(tools.values())

    def _search_tools(self) -> list[Tool]:
        find = FunctionTool(self.find_tools, Effect.READ, self.family)
        call = FunctionTool(self.call_tool, Effect.EXTERNAL, self.family)
        for tool in (find, call):
            tool.name = self._prefix + tool.name
        return [find, call]


def _action(server: Server, tool: str, arguments: dict[str, Any], context: Context) -> Action:
    async def run(grant: Grant) -> Result:
        return await server.call(tool, arguments, Caller.of(context), grant.recording)

    lines = (f"{name}: {as_text(value)}" for name, value in arguments.items())
    name, fingerprint = server.definition.name, server.definition.fingerprint
    return Action(
        Effect.EXTERNAL,
        f"{name}: {headline(tool, 80)}",
        run,
        detail="\n".join(lines),
        scope=f"{tool} of {name} ({fingerprint})",
        records_itself=bool(server.definition.command),
    )


def _are_few(tools: list[ToolSpec]) -> bool:
    return len(tools) <= FEW and sum(len(_declaration(tool)) for tool in tools) <= FEW_CHARACTERS


def _declaration(tool: ToolSpec) -> str:
    parts = {"name": tool.name, "description": clip(tool.description, 2000)}
    text = json.dumps(parts | {"parameters": tool.parameters}, ensure_ascii=False)
    return clip(text, FEW_CHARACTERS)


def _valid_name(name: str, most: int) -> str:
    """A name that providers accept. One that has to change gets a digest, to stay unique."""
    plain = "_".join(re.findall(r"[A-Za-z0-9-]+", name))
    if plain == name and 0 < len(name) <= most:
        return name
    return f"{plain[: most - 7].rstrip('_')}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:6]}"
