"""An MCP server behind the SDK's authorization server, with registration, PKCE and rotation.

Whoever opens the authorization page consents. POST /control sets the provider's attributes.
"""

import secrets
import socket
import sys
import time
from collections import Counter

import uvicorn
from mcp.server.auth import provider as auth
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from starlette.responses import JSONResponse

listener = socket.socket(fileno=int(sys.argv[2]))
SITE = f"http://127.0.0.1:{listener.getsockname()[1]}"


class Provider:
    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.counts = Counter()
        self.denies = False

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        back = str(params.redirect_uri)
        if self.denies:
            return auth.construct_redirect_uri(back, error="access_denied", state=params.state)
        code = secrets.token_hex(16)
        self.codes[code] = auth.AuthorizationCode(
            **params.model_dump(exclude={"state", "scopes"}),
            code=code,
            scopes=params.scopes or [],
            client_id=client.client_id,
            expires_at=time.time() + 300,
        )
        return auth.construct_redirect_uri(back, code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.get(authorization_code)

    async def exchange_authorization_code(self, client, authorization_code):
        self.counts["sign-ins"] += 1
        return self._issue(self.codes.pop(authorization_code.code))

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        self.counts["renewals"] += 1
        return self._issue(self.refresh.pop(refresh_token.token))

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.access, self.refresh = {}, {}

    def _issue(self, grant):
        access, refresh = (f"issued-{secrets.token_hex(4)}" for _ in range(2))
        common = {"client_id": grant.client_id, "scopes": grant.scopes}
        self.access[access] = auth.AccessToken(token=access, resource=f"{SITE}/mcp", **common)
        self.refresh[refresh] = auth.RefreshToken(token=refresh, **common)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)


provider = Provider()
settings = AuthSettings(
    issuer_url=SITE,
    resource_server_url=f"{SITE}/mcp",
    validate_token_resource=True,
    required_scopes=["notes"],
    client_registration_options=ClientRegistrationOptions(enabled="--closed" not in sys.argv),
    revocation_options=RevocationOptions(enabled=True),
)
server = MCPServer("notes", auth_server_provider=provider, auth=settings, log_level="CRITICAL")


@server.tool()
def whoami() -> str:
    provider.counts["calls"] += 1
    return f"You hold {get_access_token().token}"


@server.custom_route("/control", methods=["POST"])
async def control(request):
    changes = await request.json()
    if client := changes.pop("client", None):
        await provider.register_client(OAuthClientInformationFull(**client))
    vars(provider).update(changes)
    return JSONResponse({**provider.counts, "tokens": [*provider.access, *provider.refresh]})


site = server.sse_app(sse_path="/mcp") if sys.argv[1] == "--sse" else server.streamable_http_app()
uvicorn.Server(uvicorn.Config(site, log_level="critical")).run([listener])
