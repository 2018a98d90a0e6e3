"""The loopback that the confined commands of one conversation have."""

import socket


class Loopback:
    """This computer's own, on a system that can make no other. Its methods block."""

    entry: tuple[str, ...] = ()  # the start of a command line that runs a program within it

    def new_socket(self, family: int = socket.AF_INET) -> socket.socket:
        """A new TCP socket on it, to listen or to connect."""
        return socket.socket(family)

    def is_for_the_sandbox(self, port: int) -> bool:
        """Where it has no `entry`: whether no server but a confined one answers on this port."""
        return False

    def close(self) -> None:
        """Let it go, once no command is about to enter it."""
