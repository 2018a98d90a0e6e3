"""Keeps an offline command's TCP sockets to its proxy, and to servers that are confined too.

There is only this computer's loopback. So a guard marks each server of its own, by holding an
abstract Unix socket whose name has the conversation's key and the server's inode.
"""

import errno
import os
import socket
import sys
from contextlib import suppress
from threading import Thread

from desktop_agent.system.platform.linux.landlock.processes import Request
from desktop_agent.system.platform.linux.seccomp.native import error, system_call

assert sys.platform == "linux"

CALLS = ("bind", "connect", "listen")
_LONGEST_ADDRESS = 128
_LISTENING = "0A"  # the state in /proc/net/tcp
_LOCALHOST = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}
_ANYWHERE = ("0.0.0.0", "::")


class SocketCalls:
    def __init__(self, key: str, proxy_port: int) -> None:
        self._key = key
        self._proxy_port = proxy_port
        self._marks: dict[str, socket.socket] = {}  # by the inode of a server

    def serve(self, request: Request) -> None:
        """Answer the call, or raise the `OSError` with which it is to fail."""
        file = request.descriptor(request.number(0))
        theirs = socket.socket(fileno=file)
        try:
            if theirs.family == socket.AF_NETLINK and request.name == "bind":
                system_call("bind", file, address := _given(request), len(address))
            elif theirs.family not in _LOCALHOST:
                raise error(errno.EPERM)
            elif request.name == "connect":
                self._connect(request, file, *_address(request, theirs.family))
                return
            elif request.name == "bind":
                self._bind(theirs, *_address(request, theirs.family))
            else:
                self._listen(theirs, request.number(1))
        finally:
            theirs.detach()
        request.answer()

    def _bind(self, theirs: socket.socket, host: str, port: int) -> None:
        if not _is_local(host):
            raise error(errno.EADDRNOTAVAIL)
        if port and not has_no_other_server(self._key, port):  # it might share the port
            raise error(errno.EADDRINUSE)
        if host == "::" and not theirs.getsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY):
            host = "::ffff:127.0.0.1"  # which is where most of its clients will look
        theirs.bind((_LOCALHOST[theirs.family] if host in _ANYWHERE else host, port))

    def _listen(self, theirs: socket.socket, backlog: int) -> None:
        if theirs.getsockname()[0] in _ANYWHERE:  # or it would listen on every interface
            theirs.bind((_LOCALHOST[theirs.family], 0))
        theirs.listen(backlog)
        inode = str(os.fstat(theirs.fileno()).st_ino)
        for closed in self._marks.keys() - _servers():
            self._marks.pop(closed).close()
        if inode not in self._marks:
            self._marks[inode] = mark = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
            mark.bind(_mark(self._key, inode))

    def _connect(self, request: Request, file: int, host: str, port: int) -> None:
        if not _is_local(host):
            raise error(errno.ENETUNREACH)
        is_proxy = port == self._proxy_port and host.removeprefix("::ffff:") == "127.0.0.1"
        found = () if is_proxy else _servers(port)
        if not (is_proxy or (found and all(_is_marked(self._key, inode) for inode in found))):
            raise error(errno.ECONNREFUSED)
        # It waits for as long as the server is busy.
        Thread(target=_connect_for, args=(request, file, host, port), daemon=True).start()


def has_no_other_server(key: str, port: int) -> bool:
    """Whether all that listens on a port was started under a guard with this key."""
    return all(_is_marked(key, inode) for inode in _servers(port))


def _mark(key: str, inode: str) -> str:
    return f"\0desktop-agent-server-{key}-{inode}"


def _is_marked(key: str, inode: str) -> bool:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as asking:
        return not asking.connect_ex(_mark(key, inode))


def _connect_for(request: Request, file: int, host: str, port: int) -> None:
    theirs = socket.socket(fileno=file)
    code = theirs.connect_ex((host, port))
    theirs.detach()
    request.answer(code=code)


def _given(request: Request) -> bytes:
    return request.data(1, min(request.number(2), _LONGEST_ADDRESS))


def _address(request: Request, family: int) -> tuple[str, int]:
    given, (start, end) = _given(request), (4, 8) if family == socket.AF_INET else (8, 24)
    if len(given) < end or int.from_bytes(given[:2], sys.byteorder) != family:
        raise error(errno.EAFNOSUPPORT)
    return socket.inet_ntop(family, given[start:end]), int.from_bytes(given[2:4])


def _is_local(host: str) -> bool:
    return host in (*_ANYWHERE, "::1") or host.startswith(("127.", "::ffff:127."))


def _servers(port: int | None = None) -> set[str]:
    """The inodes of this computer's listening TCP sockets: all, or those on one port."""
    found = set()
    for table in ("tcp", "tcp6"):
        with suppress(FileNotFoundError), open(f"/proc/net/{table}") as lines:
            for row in map(str.split, lines):
                if row[3] == _LISTENING and port in (None, int(row[1].rpartition(":")[2], 16)):
                    found.add(row[9])
    return found
