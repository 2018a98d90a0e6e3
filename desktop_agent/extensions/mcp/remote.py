"""A server at a web address, on either of the protocol's two transports."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from desktop_agent.extensions.mcp.config import ServerConfig


@asynccontextmanager
async def http_transport(
    definition: ServerConfig, auth: httpx2.Auth | None, on_status: Callable[[str], None]
) -> AsyncIterator[Any]:
    """Give the SDK's transport. `on_status` hears of each HTTP error, and "" for a success."""
    url, headers = definition.url, definition.headers
    if definition.sse:  # its one stream is silent between calls
        async with sse_client(url, headers, sse_read_timeout=24 * 3600, auth=auth) as streams:
            yield streams
        return

    async def note(response: httpx2.Response) -> None:
        if response.request.method == "POST":  # the SDK keeps the status to itself
            on_status(f"HTTP {response.status_code} {response.reason_phrase}" * response.is_error)

    http = await asyncio.to_thread(  # which loads the certificates
        httpx2.AsyncClient,
        headers=headers,
        auth=auth,
        timeout=httpx2.Timeout(15, read=None),
        event_hooks={"response": [note]},
    )
    async with (
        http,
        streamable_http_client(
            url, http_client=http, max_sse_event_size=64 << 20, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams
