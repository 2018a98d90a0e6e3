"""An MCP server that changes files: `files_server.py [PROGRAM ARGUMENT...]` needs that to start."""

import asyncio
import atexit
import functools
import os
import sqlite3
import subprocess
import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer

server = MCPServer("files", log_level="ERROR")


@functools.cache
def database(path):
    connection = sqlite3.connect(path, isolation_level=None)
    atexit.register(connection.close)
    return connection


@server.tool()
async def write(path: str, text: str, after: float = 0) -> int:
    await asyncio.sleep(after)
    Path(path).write_text(text)
    return os.getpid()


@server.tool()
async def sql(path: str, statement: str) -> str:
    return str(database(path).execute(statement).fetchall())


@server.tool()
def run(script: str) -> str:
    done = subprocess.run(["sh", "-c", script], stdin=subprocess.DEVNULL, capture_output=True)
    return f"{done.stdout.decode()}exit {done.returncode}"


if sys.argv[1:]:
    subprocess.run(sys.argv[1:], check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
server.run()
