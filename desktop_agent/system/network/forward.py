"""Makes a port of a sandbox's loopback answer on this computer's."""

import errno
import socket

from desktop_agent.system.network.relay import Relay, join
from desktop_agent.system.platform.loopback import Loopback

_LOCALHOST = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}


class PortForward:
    """Listens under the same number if that is free, or else under another: `port`."""

    def __init__(self, loopback: Loopback, inner: int) -> None:
        self._loopback = loopback
        self._inner = inner
        try:
            listeners = _listen(inner)
        except OSError:
            listeners = _listen(0)
        self._relay = Relay(listeners, self._serve)
        self.port = self._relay.port

    def close(self) -> None:
        self._relay.close()

    def _serve(self, relay: Relay, client: socket.socket) -> None:
        for family, address in _LOCALHOST.items():
            with relay.holding(self._loopback.new_socket(family)) as server:
                if not server.connect_ex((address, self._inner)):
                    join(client, server)
                    return


def is_free(port: int) -> bool:
    """Whether nothing on this computer listens on that port of localhost."""
    try:
        for listener in _listen(port):
            listener.close()
    except (OSError, OverflowError):
        return False
    return True


def _listen(port: int) -> list[socket.socket]:
    """Listeners on both addresses of localhost. Raises if the port is taken on either."""
    first = socket.create_server(("127.0.0.1", port))
    try:
        second = socket.create_server(("::1", first.getsockname()[1]), family=socket.AF_INET6)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:  # there is no IPv6
            return [first]
        first.close()
        raise
    return [first, second]
