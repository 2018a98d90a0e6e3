"""What a server offers: tools, prompts and instructions. It is cached between starts."""

import json
from dataclasses import astuple, dataclass

from desktop_agent.core.model import ToolSpec
from desktop_agent.extensions.mcp.secrets import hide, hide_within


@dataclass(frozen=True, slots=True)
class PromptArgument:
    name: str
    description: str
    required: bool


@dataclass(frozen=True, slots=True)
class Prompt:
    """A message template of a server's."""

    name: str
    description: str
    arguments: tuple[PromptArgument, ...]


@dataclass(frozen=True, slots=True)
class Listing:
    tools: dict[str, ToolSpec]  # by the server's own names
    prompts: tuple[Prompt, ...] = ()
    instructions: str = ""

    def to_json(self, secrets: set[str]) -> bytes:
        """With secrets masked, except in names, which must go back to the server as they came."""

        def row(item: ToolSpec | Prompt) -> list[object]:
            name, *rest = json.loads(json.dumps(astuple(item)))
            return [name, *hide_within(rest, secrets)]

        stored = {
            "tools": [*map(row, self.tools.values())],
            "prompts": [*map(row, self.prompts)],
            "instructions": hide(self.instructions, secrets),
        }
        return json.dumps(stored).encode()

    @classmethod
    def from_json(cls, data: bytes) -> "Listing":
        stored = json.loads(data)
        stored = stored if isinstance(stored, dict) else {"tools": stored}  # the first release's
        prompts = (
            Prompt(name, description, tuple(PromptArgument(*each) for each in arguments))
            for name, description, arguments in stored.get("prompts", ())
        )
        tools = {row[0]: ToolSpec(*row) for row in stored.get("tools", ())}
        return cls(tools, tuple(prompts), stored.get("instructions", ""))
