"""The SOCKS proxy that is the browser's only way to the network.

It resolves each name itself, so no page reaches a private address by any kind of request, nor by
a name whose address changes.
"""

import socket
from collections.abc import Callable, Mapping

from desktop_agent.browser.addresses import Endpoint
from desktop_agent.core.errors import Problem
from desktop_agent.system.network import routes
from desktop_agent.system.network.proxy import open_tunnel
from desktop_agent.system.network.relay import Relay, join

_CONNECTED, _REFUSED = (b"\5%c\0\1\0\0\0\0\0\0" % code for code in (0, 2))
_MOST_FAILURES = 200


class BrowserProxy:
    """`allows` says whether a private endpoint may be reached now. It is called in threads.

    `env` has the person's own proxies.
    """

    def __init__(self, allows: Callable[[Endpoint], bool], env: Mapping[str, str]) -> None:
        self.failures: dict[Endpoint, Problem] = {}  # why the last connection there was not made
        self._allows = allows
        self._env = env
        self._relay = Relay([socket.create_server(("127.0.0.1", 0))], self._serve)
        self.port = self._relay.port

    def close(self) -> None:
        self._relay.close()

    def _serve(self, relay: Relay, client: socket.socket) -> None:
        def take(count: int) -> bytes:
            if len(data := client.recv(count, socket.MSG_WAITALL)) < count:
                raise ConnectionAbortedError
            return data

        take(take(2)[1])
        client.sendall(b"\5\0")
        if take(4) != b"\5\1\0\3":  # to connect, by name, is all that a browser asks for
            return
        endpoint = take(take(1)[0]).decode(errors="replace"), int.from_bytes(take(2))
        try:
            server, early = self._connect(*endpoint)
        except Problem as problem:
            if len(self.failures) > _MOST_FAILURES:
                self.failures.clear()
            self.failures[endpoint] = problem
            client.sendall(_REFUSED)
            return
        self.failures.pop(endpoint, None)
        with relay.holding(server):
            client.sendall(_CONNECTED + early)
            join(client, server)

    def _connect(self, host: str, port: int) -> tuple[socket.socket, bytes]:
        try:
            if self._allows((host, port)):
                return routes.connect([host], port), b""
            return open_tunnel(self._env, host, port)
        except routes.PrivateAddress:
            raise not_given((host, port)) from None
        except OSError as error:
            raise Problem(f"{host} could not be reached ({error.strerror or error}).") from None


def not_given(endpoint: Endpoint) -> routes.PrivateAddress:
    host, port = endpoint
    return routes.PrivateAddress(
        f"{host}:{port} is a private address, which is opened only when the user gives it, "
        "and never from a page on the internet."
    )
