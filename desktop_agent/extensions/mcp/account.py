"""The person's sign-in to one remote server. The SDK is loaded only when it is used."""

import asyncio
import hashlib
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from desktop_agent.core.errors import Problem
from desktop_agent.extensions.mcp import secrets
from desktop_agent.extensions.mcp.caller import open_in_browser
from desktop_agent.extensions.mcp.config import ServerConfig
from desktop_agent.extensions.mcp.errors import SignInNeeded
from desktop_agent.extensions.source import Vault

if TYPE_CHECKING:
    from desktop_agent.extensions.mcp.oauth import KeyringStore

REVOKING = 10  # seconds
WAITING = "Finish signing in, in your browser."


class Account:
    """Signs in and out. `changed` is called when `link` has."""

    def __init__(
        self, definition: ServerConfig, home: Path, vault: Vault, changed: Callable[[], None]
    ) -> None:
        self.address = f"mcp:{definition.name}:{definition.destination}:sign-in"  # in the keyring
        self.needed: SignInNeeded | None = None
        self.link = ""  # where the person signs in, while that is awaited
        self._definition = definition
        digest = hashlib.sha256(self.address.encode()).hexdigest()[:12]
        self._stamp = home / "mcp" / "sign-ins" / digest
        self._vault = vault
        self._changed = changed
        self._store: KeyringStore | None = None
        self._attempt: asyncio.Task[None] | None = None

    @property
    def signed_in(self) -> bool:
        return self._definition.signs_in and not self.needed and self._vault.has(self.address)

    async def store(self) -> "KeyringStore":
        oauth = await _oauth()
        self._store = self._store or oauth.KeyringStore(self._vault, self.address, self._stamp)
        return self._store

    async def sign_in(self, tell: Callable[[str], None]) -> str:
        """Open the browser, and wait. Returns a sentence if the tokens are held only until quit."""

        def show(url: str) -> None:
            self.link = url
            open_in_browser(url)
            tell(f"{WAITING} If none has opened, go to {url}\n")
            self._changed()

        resolved, hidden = await secrets.resolve(self._definition, self._vault)
        oauth, store = await _oauth(), await self.store()
        await self.cancel()
        challenge = self.needed.challenge if self.needed else None
        self._attempt = attempt = asyncio.create_task(
            oauth.sign_in(resolved, store, challenge, show)
        )
        try:
            await asyncio.wait([attempt])
        finally:
            attempt.cancel()
            if self._attempt is attempt:
                self.link = ""
                self._changed()
        if attempt.cancelled():
            raise Problem(f"The sign-in to {resolved.name} was cancelled.")
        if isinstance(problem := attempt.exception(), Problem):
            raise Problem(secrets.hide(str(problem), hidden))
        attempt.result()
        self.needed = None
        return store.notice

    async def cancel(self) -> None:
        """End a sign-in that is under way."""
        if self._attempt:
            self._attempt.cancel()
            await asyncio.wait([self._attempt])

    async def sign_out(self) -> None:
        if self._definition.signs_in and self._vault.has(self.address):
            oauth, store = await _oauth(), await self.store()
            with suppress(Problem, TimeoutError):  # they are deleted all the same
                async with asyncio.timeout(REVOKING):
                    resolved, _ = await secrets.resolve(self._definition, self._vault)
                    await oauth.sign_out(resolved, store)
            await self._vault.delete(self.address)


async def _oauth() -> Any:
    return await asyncio.to_thread(import_module, "desktop_agent.extensions.mcp.oauth")
