"""OpenAI's SDK, for speech. It is slow to import, so nothing else uses it."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import httpx2
import openai

from desktop_agent.models.presets import is_loopback


class Client(openai.AsyncOpenAI):
    """OpenAI's client, made to send the given headers alone.

    The SDK's own describe this computer, and hold what the environment has for OpenAI, whichever
    the server. It also insists on a key.
    """

    def __init__(self, address: str, headers: Mapping[str, str]) -> None:
        import_module("anyio._backends._asyncio")  # or the first request would, on the event loop
        http = httpx2.AsyncClient(trust_env=not is_loopback(address), follow_redirects=False)
        super().__init__(api_key="unused", base_url=address, http_client=http, max_retries=0)
        self._given = dict(headers)
        self._platform = "Unknown"  # else it runs `uname`, with any key in its environment

    @property
    def default_headers(self) -> Any:
        return self._given

    def _auth_headers(self, *_: Any, **__: Any) -> dict[str, str]:
        return {}

    def _validate_headers(self, *_: Any, **__: Any) -> None:
        pass
