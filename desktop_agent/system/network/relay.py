"""Serves connections in threads, so that a download never passes through the event loop."""

import selectors
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from threading import Lock, Thread

MOST_SOCKETS = 256  # or a command could use up the app's descriptors
BLOCK = 1 << 16


class Relay:
    """Calls `serve` for each connection to its listeners. Closing cuts all that is under way."""

    def __init__(
        self, listeners: Sequence[socket.socket], serve: Callable[["Relay", socket.socket], None]
    ) -> None:
        self.port: int = listeners[0].getsockname()[1]
        self._serve = serve
        self._lock = Lock()
        self._open: set[socket.socket] = set()
        self._closed = False
        self._closing, closed = socket.socketpair()
        self._acceptor = Thread(target=self._accept, args=(listeners, closed), daemon=True)
        self._acceptor.start()

    @contextmanager
    def holding(self, connection: socket.socket) -> Iterator[socket.socket]:
        """Close a socket afterwards, or cut it if the relay closes first."""
        with connection:
            with self._lock:
                if self._closed or len(self._open) >= MOST_SOCKETS:
                    raise ConnectionAbortedError
                self._open.add(connection)
            try:
                yield connection
            finally:
                with self._lock:
                    self._open.remove(connection)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for connection in self._open:
                _shut(connection, socket.SHUT_RDWR)
        self._closing.close()
        self._acceptor.join()

    def _accept(self, listeners: Sequence[socket.socket], closed: socket.socket) -> None:
        with ExitStack() as stack:
            ready = stack.enter_context(selectors.DefaultSelector())
            for one in (*listeners, closed):
                stack.enter_context(one).setblocking(False)
                ready.register(one, selectors.EVENT_READ, one)
            while closed not in (woken := [key.data for key, _ in ready.select()]):
                with suppress(OSError):
                    client = woken[0].accept()[0]
                    Thread(target=self._handle, args=(client,), daemon=True).start()

    def _handle(self, client: socket.socket) -> None:
        with suppress(OSError), self.holding(client):
            client.setblocking(True)
            self._serve(self, client)


def join(client: socket.socket, server: socket.socket) -> None:
    """Pass bytes both ways, until the server has no more."""
    for end in (client, server):
        end.settimeout(None)
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sending = Thread(target=pour, args=(client, server), daemon=True)
    sending.start()
    pour(server, client)
    _shut(client, socket.SHUT_RDWR)
    sending.join()


def pour(source: socket.socket, sink: socket.socket) -> None:
    """Pass bytes one way, and then their end."""
    with suppress(OSError):
        while data := source.recv(BLOCK):
            sink.sendall(data)
    _shut(sink, socket.SHUT_WR)


def _shut(connection: socket.socket, how: int) -> None:
    with suppress(OSError):
        connection.shutdown(how)
