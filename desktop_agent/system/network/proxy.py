"""The HTTP proxy that is a confined command's only way to the network."""

import secrets
import socket
from base64 import b64encode
from collections.abc import Mapping
from contextlib import ExitStack
from http import HTTPStatus
from urllib.parse import SplitResult, unquote, urlsplit

import h11

from desktop_agent.core.errors import Problem
from desktop_agent.system.network import routes
from desktop_agent.system.network.relay import BLOCK, Relay, join, pour
from desktop_agent.system.platform.loopback import Loopback

MOST_REFUSALS = 5
# Those after the first three outrank a program's own settings file.
_NAMES = ("http_proxy", "https_proxy", "all_proxy", "pip_proxy")
_NPM_NAMES = ("npm_config_proxy", "npm_config_https_proxy")
_DIRECT = "localhost,127.0.0.1,::1,0.0.0.0"
_OF_ONE_HOP = (b"host", b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization")

Headers = list[tuple[bytes, bytes]]


class FilteringProxy:
    """Leads one command to public addresses, until it is closed. Making it blocks.

    Other commands share its loopback, so it wants a password. `env` has the person's own proxies.
    """

    def __init__(self, loopback: Loopback, env: Mapping[str, str]) -> None:
        self.refusals: dict[str, None] = {}  # sentences
        self._env = env
        self._login = f"command:{secrets.token_hex(16)}"
        listener = loopback.new_socket()
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        self._relay = Relay([listener], self._serve)
        self.port = self._relay.port

    @property
    def variables(self) -> dict[str, str]:
        """What makes programs use it."""
        address = f"http://{self._login}@127.0.0.1:{self.port}"
        both = dict.fromkeys(_NAMES, address) | {"no_proxy": _DIRECT}
        upper = {name.upper(): value for name, value in both.items()}
        return both | upper | dict.fromkeys(_NPM_NAMES, address) | {"NODE_USE_ENV_PROXY": "1"}

    def close(self) -> None:
        self._relay.close()

    def _serve(self, relay: Relay, client: socket.socket) -> None:
        incoming = h11.Connection(h11.SERVER)
        try:
            if not isinstance(request := _next(incoming, client), h11.Request):
                return
            given = dict(request.headers).get(b"proxy-authorization", b"")
            if secrets.compare_digest(given, _basic(self._login)):
                self._pass_on(relay, client, incoming, request)
            else:
                _refuse(client, 407, "This proxy is another command's.")
        except (h11.ProtocolError, ValueError):
            _refuse(client, 400, "That is no request for an http or https address.")
        except Problem as problem:
            if len(self.refusals) < MOST_REFUSALS:
                self.refusals[str(problem)[:400]] = None
            _refuse(client, 403, str(problem))

    def _pass_on(
        self, relay: Relay, client: socket.socket, incoming: h11.Connection, request: h11.Request
    ) -> None:
        tunnel = request.method == b"CONNECT"
        url = urlsplit("https://" * tunnel + request.target.decode())
        if not url.hostname or not (tunnel or url.scheme == "http") or "@" in url.netloc:
            raise ValueError
        host, port = url.hostname, url.port or (443 if tunnel else 80)
        if tunnel:
            server, early = open_tunnel(self._env, host, port)
            with relay.holding(server):
                client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n" + early)
                server.sendall(incoming.trailing_data[0])
                join(client, server)
            return
        own, server = _connect(self._env, "http", host, port)
        place = _place(host, port).removesuffix(":80")
        with relay.holding(server):
            headers = [(b"Host", place.encode()), *_login_for(own)]
            path = (url.path or "/") + f"?{url.query}" * bool(url.query)
            target = f"http://{place}" * bool(own) + path
            headers += [h for h in request.headers.raw_items() if h[0].lower() not in _OF_ONE_HOP]
            headers.append((b"Connection", b"close"))
            # Only this request is sent: the person's proxy would serve a second one unchecked.
            outgoing = h11.Connection(h11.CLIENT)
            event: object = h11.Request(method=request.method, target=target, headers=headers)
            if incoming.they_are_waiting_for_100_continue:
                client.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
            while isinstance(event, h11.Request | h11.Data):
                server.sendall(outgoing.send(event))
                event = _next(incoming, client)
            server.sendall(outgoing.send(h11.EndOfMessage()))
            pour(server, client)


def open_tunnel(env: Mapping[str, str], host: str, port: int) -> tuple[socket.socket, bytes]:
    """A connection to a public host, by the person's proxy if any, and what it has sent already."""
    own, server = _connect(env, "https", host, port)
    if not own:
        return server, b""
    place, outgoing = _place(host, port), h11.Connection(h11.CLIENT)
    headers = [(b"Host", place.encode()), *_login_for(own)]
    with ExitStack() as failing:
        failing.enter_context(server)
        server.sendall(outgoing.send(h11.Request(method="CONNECT", target=place, headers=headers)))
        answer = _next(outgoing, server)
        if not (isinstance(answer, h11.Response) and answer.status_code < 300):
            status = getattr(answer, "status_code", "")
            raise Problem(f"The user's proxy refused {place} ({status}).")
        failing.pop_all()
    return server, outgoing.trailing_data[0]


def _connect(
    env: Mapping[str, str], scheme: str, host: str, port: int
) -> tuple[SplitResult | None, socket.socket]:
    """The person's proxy for a public host, if any, and a connection to that or to the host."""
    own = routes.own_proxy(env, scheme, host, port)
    # The very addresses that were checked are used: a second look-up could give others.
    addresses = routes.checked_addresses(host, by_proxy=bool(own))
    try:
        server = routes.connect(
            *(([str(own.hostname)], own.port or 80) if own else (addresses, port))
        )
    except OSError as error:
        name = "The user's proxy" if own else _place(host, port)
        raise Problem(f"{name} could not be reached ({error.strerror or error}).") from None
    server.settimeout(None)
    return own, server


def _place(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _next(parser: h11.Connection, source: socket.socket) -> object:
    while (event := parser.next_event()) is h11.NEED_DATA:
        parser.receive_data(source.recv(BLOCK))
    return event


def _login_for(proxy: SplitResult | None) -> Headers:
    if not (proxy and proxy.username):
        return []
    return [(b"Proxy-Authorization", _basic(unquote(f"{proxy.username}:{proxy.password or ''}")))]


def _basic(login: str) -> bytes:
    return b"Basic " + b64encode(login.encode())


def _refuse(client: socket.socket, status: int, why: str) -> None:
    body = f"{why}\n".encode()
    head = (
        f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nConnection: close\r\n"
        f'Proxy-Authenticate: Basic realm="sandbox"\r\nContent-Length: {len(body)}\r\n\r\n'
    )
    client.sendall(head.encode() + body)
