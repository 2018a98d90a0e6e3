"""OAuth for a remote server, through the SDK, with its tokens in the keyring."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import httpx2
from filelock import AsyncFileLock
from mcp.client import oauth

from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import new_id
from desktop_agent.core.text import headline
from desktop_agent.extensions.mcp.config import ServerConfig
from desktop_agent.extensions.source import Vault
from desktop_agent.system.files import write_atomically
from desktop_agent.system.paths import private_folder

CLIENT_NAME = "Desktop Agent"
SECONDS = 600  # for the person to finish in the browser


class KeyringStore:
    """The SDK's store for one server. Tokens go to the keyring; the rest is needed only briefly.

    Processes share it, since a refresh token works only once. `stamp` is a file that changes with
    the tokens, so that a request need not wait for the keyring.
    """

    def __init__(self, vault: Vault, address: str, stamp: Path) -> None:
        self.secrets: set[str] = set()  # every token that it has held
        self.notice = ""  # a sentence, if they are held only until quit
        self._vault = vault
        self._address = address
        self._stamp = stamp
        self._seen: bytes | None = None
        self._turn = asyncio.Lock()
        self._others = oauth.InMemoryOAuthStore()

    async def get(self, key: oauth.StoreKey, /) -> str | None:
        if key.kind != "tokens":
            return await self._others.get(key)
        if await asyncio.to_thread(self._read_stamp) == self._seen:
            return await self._tokens(key)
        async with self._locked():
            return await self._tokens(key)

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        if key.kind != "tokens":
            return await self._others.compare_and_set(key, expected, value, ttl)
        async with self._locked():
            if await self._tokens(key) != expected:
                return False
            if value is None:
                await self._vault.delete(self._address)
            else:
                self.notice = await self._vault.save(self._address, value)
                await self._tokens(key)
            self._seen = new_id().encode()
            await asyncio.to_thread(write_atomically, self._stamp, self._seen)
        return True

    @asynccontextmanager
    async def _locked(self) -> AsyncIterator[None]:
        await asyncio.to_thread(private_folder, self._stamp.parent)
        async with self._turn, AsyncFileLock(f"{self._stamp}.lock", timeout=120):
            if (stamp := await asyncio.to_thread(self._read_stamp)) != self._seen:
                self._vault.forget(self._address)
                self._seen = stamp
            yield

    async def _tokens(self, key: oauth.StoreKey) -> str | None:
        value = await self._vault.get(self._address)
        with suppress(ValueError):
            stored = oauth.StoredTokens.model_validate_json(value or "")
            if tokens := stored.tokens:
                self.secrets.update(filter(None, (tokens.access_token, tokens.refresh_token)))
            return value if stored.context == key.context else None  # or its address has changed
        return None

    def _read_stamp(self) -> bytes:
        with suppress(FileNotFoundError):
            return self._stamp.read_bytes()
        return b""


async def user_auth(definition: ServerConfig, store: KeyringStore) -> oauth.UserAuth:
    """What adds the token to each request, and renews it. It never opens a browser."""
    given = definition.oauth
    certificates = await asyncio.to_thread(httpx2.create_ssl_context)

    def auth(client: oauth.RegisteredClient | None) -> oauth.UserAuth:
        port = given.get("callbackPort")
        fixed = f"http://localhost:{port}/callback" if port else "http://127.0.0.1:0/callback"
        settings = oauth.ServerSettings(
            client=client,
            scopes=given["scopes"].split() if "scopes" in given else None,
            redirect_uri=fixed if client or port else None,
            allow_fixed_redirect_uri=bool(client or port),
        )
        return oauth.OAuthApp(
            CLIENT_NAME,
            store=store,
            server_settings={definition.url: settings},
            http_client_factory=partial(httpx2.AsyncClient, verify=certificates),
        ).auth(definition.url, user_id="local")

    if "clientId" not in given:
        return auth(None)
    if not (issuer := given.get("issuer")):
        async with _as_problems(definition):
            issuer = (await auth(None).discover()).authorization_server.issuer
        if "clientSecret" in given:  # or the server could have the secret sent anywhere
            raise Problem(
                f"The server {definition.name} signs in at {issuer}. If your client is registered "
                'there, add that address as "issuer" under "oauth".'
            )
    secret = given.get("clientSecret")
    return auth(
        oauth.RegisteredClient(issuer=issuer, client_id=given["clientId"], client_secret=secret)
    )


async def sign_in(
    definition: ServerConfig,
    store: KeyringStore,
    challenge: oauth.Challenge | None,
    show: Callable[[str], None],
) -> None:
    """Have the person sign in, at the address that `show` is given."""

    async def open_url(url: str) -> None:
        show(url)

    auth = await user_auth(definition, store)
    async with _as_problems(definition):
        await oauth.authorize_in_browser(auth, challenge, open_url=open_url, timeout=SECONDS)


async def sign_out(definition: ServerConfig, store: KeyringStore) -> None:
    """Delete the tokens, and have them revoked if the server can."""
    auth = await user_auth(definition, store)
    async with _as_problems(definition):
        await auth.delete_tokens()


async def why_no_sign_in(
    auth: oauth.UserAuth, refusal: oauth.AuthorizationRequiredError, *, has_key: bool
) -> str:
    """Why signing in cannot help with a refusal, or "" if it may."""
    try:
        server = (await auth.discover()).authorization_server
    except oauth.OAuthUnavailableError:
        return ""
    except oauth.OAuthError as error:
        return f"it offers no sign-in that can be used ({cause(error)})"
    # For a server that publishes nothing, the SDK guesses the endpoints of the oldest protocol.
    announced = refusal.challenge and refusal.challenge.resource_metadata_url
    guessed = not announced and server.token_endpoint == f"{server.issuer}/token"
    refused = has_key and guessed and not await auth.get_tokens()
    return "it refused the one that it was given" if refused else ""


def cause(error: oauth.OAuthError) -> str:
    """Why signing in, or renewing a sign-in, has failed."""
    if isinstance(problem := error.__cause__, Problem):  # the keyring's
        return str(problem).rstrip(".")
    if isinstance(error, oauth.PreRegistrationRequiredError):
        return (
            f"{error.issuer} takes only apps that are registered with it. Put a token into "
            '"headers", or register an app there and give its "clientId" under "oauth"'
        )
    known = {"access_denied": "access was denied", "expired": "it was not finished in time"}
    return known.get(error.reason) or headline(str(error), 300).rstrip(".")


@asynccontextmanager
async def _as_problems(definition: ServerConfig) -> AsyncIterator[None]:
    try:
        yield
    except oauth.OAuthError as error:
        raise Problem(f"The sign-in to {definition.name} failed: {cause(error)}.") from None
