"""Asks a server what it offers, and hears when that changes."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import anyio
from anyio.abc import TaskStatus
from mcp import Client
from mcp.shared.exceptions import MCPError

from desktop_agent.core.errors import Problem
from desktop_agent.core.model import ToolSpec
from desktop_agent.extensions.mcp.calls import is_modern
from desktop_agent.extensions.mcp.listing import Listing, Prompt, PromptArgument
from desktop_agent.extensions.mcp.schemas import valid_tools

MOST_ITEMS = 2000
ACKNOWLEDGING = 5  # seconds


async def mend_tools(message: Any, send: Callable[[Any], Awaitable[dict[str, Any]]]) -> Any:
    """The SDK's middleware. Without it, one odd schema would void a server's whole list."""
    result = await send(message)
    if message.method == "tools/list" and "tools" in result:
        return result | {"tools": valid_tools(result["tools"])}
    return result


async def listing(client: Client, server: str) -> Listing:
    tools, prompts = {}, []
    if client.server_capabilities.tools is not None:
        for tool in await _all_pages(client.list_tools, "tools", server):
            tools[tool.name] = ToolSpec(tool.name, tool.description or "", tool.input_schema)
    if client.server_capabilities.prompts is not None:
        with suppress(MCPError, ValueError, Problem):  # its tools are of use without them
            for prompt in await _all_pages(client.list_prompts, "prompts", server):
                arguments = tuple(
                    PromptArgument(each.name, each.description or "", bool(each.required))
                    for each in prompt.arguments or ()
                )
                about = prompt.description or prompt.title or ""
                prompts.append(Prompt(prompt.name, about, arguments))
    return Listing(tools, tuple(prompts), client.instructions or "")


async def listen(
    client: Client,
    changed: Callable[[], None],
    task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED,
) -> None:
    """Subscribe to changes for good. Servers on the older protocol tell of them unasked."""
    tools, prompts = client.server_capabilities.tools, client.server_capabilities.prompts
    wanted: dict[str, Any] = {
        "tools_list_changed": bool(tools and tools.list_changed),
        "prompts_list_changed": bool(prompts and prompts.list_changed),
    }
    if not (is_modern(client) and any(wanted.values())):
        return task_status.started()
    first, pause = True, 1
    while True:
        with suppress(Exception), anyio.move_on_after(ACKNOWLEDGING) as waiting:
            async with client.listen(**wanted) as events:
                waiting.deadline = float("inf")
                task_status.started() if first else changed()  # nothing is replayed
                first = False
                async for _ in events:
                    changed()
        if first:
            task_status.started()
        first = False
        await anyio.sleep(pause)
        pause = min(pause * 2, 120)


async def _all_pages(fetch: Callable[..., Awaitable[Any]], kind: str, server: str) -> list[Any]:
    items: dict[str, Any] = {}
    cursor = None
    while True:
        page, known = await fetch(cursor=cursor), len(items)
        items |= {item.name: item for item in getattr(page, kind)}
        if len(items) > MOST_ITEMS:
            raise Problem(f"The server {server} has over {MOST_ITEMS:,} {kind}.")
        if not (cursor := page.next_cursor) or len(items) == known:
            return list(items.values())
