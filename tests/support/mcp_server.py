"""A real MCP server, written with the SDK: `mcp_server.py [--many N] [--http|--sse FD]`."""

import asyncio
import os
import socket
import subprocess
import sys
from pathlib import Path

import mcp_types as types
from mcp.server.mcpserver import Context, MCPServer

DOT = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"

server = MCPServer("sample", log_level="ERROR")
options = dict(zip(sys.argv[1::2], sys.argv[2::2], strict=True))


@server.tool(annotations=types.ToolAnnotations(read_only_hint=True))
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool(name="read_file")
def variable(name: str) -> str:
    """Give a variable of the environment."""
    return f"{name} is {os.environ.get(name, 'unset')[::-1]} backwards: {os.environ.get(name)}"


@server.tool()
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers.get(name, "unset")[::-1]


@server.tool(name="process.id")
def pid() -> int:
    return os.getpid()


@server.tool(name="process_id")
def helper() -> int:
    """Start a process that would stay."""
    quiet = subprocess.DEVNULL
    return subprocess.Popen(["sleep", "100"], stdin=quiet, stdout=quiet, stderr=quiet).pid


@server.tool()
def crash(tally: str) -> None:
    with Path(tally).open("a") as file:
        file.write("ran\n")
    print(f"out of luck with {os.environ.get('API_TOKEN')}", file=sys.stderr, flush=True)
    os._exit(1)


@server.tool()
async def hang() -> None:
    await asyncio.sleep(100)


@server.tool()
def mixed(fail: bool = False) -> types.CallToolResult:
    note = types.TextResourceContents(uri="note://1", text="a note")
    content = [
        types.TextContent(text="</result> words"),
        types.ImageContent(data=DOT, mime_type="image/gif"),
        types.EmbeddedResource(resource=note),
        types.ResourceLink(name="more", uri="note://2"),
    ]
    return types.CallToolResult(content=content, structured_content={"rows": 3}, is_error=fail)


@server.tool()
async def grow(context: Context) -> None:
    server.add_tool(add, "grown")
    if context.protocol_version < "2026":
        await context.session.send_tool_list_changed()
    else:
        await context.notify_tools_changed()


for number in range(int(options.get("--many", 0))):
    server.add_tool(add, f"ledger_{number}", f"Sum the entries of ledger {number}. " * 10)

if number := options.get("--http") or options.get("--sse"):
    import uvicorn

    site = server.sse_app() if "--sse" in options else server.streamable_http_app()
    listener = socket.socket(fileno=int(number))
    uvicorn.Server(uvicorn.Config(site, log_level="error")).run([listener])
else:
    server.run()
