"""Puts a process under a journal. As a program: `install ADDRESS COMMAND...` runs one so."""

import errno
import os
import signal
import socket
import sys

from desktop_agent.system.platform.linux.seccomp.load import load_and_send

assert sys.platform == "linux"

LONGEST_FILTER = 1 << 15  # bytes


def install(address: str) -> None:
    """Put the calling thread, and all that it starts, under the journal at this address."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as journal:
        journal.connect(f"\0{address}")
        if not (offer := journal.recv(LONGEST_FILTER)):
            raise OSError(errno.ECONNREFUSED, "The write journal did not answer")
        load_and_send(int.from_bytes(offer[:2]), offer[2:], journal)


if __name__ == "__main__":
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    install(sys.argv[1])
    os.execvp(sys.argv[2], sys.argv[2:])
