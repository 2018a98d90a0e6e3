"""Puts a process under a journal. As a program: `install ADDRESS COMMAND...` runs one so."""

import errno
import os
import signal
import socket
import sys

from desktop_agent.system.platform.linux.seccomp.load import load_and_send

assert sys.platform == "linux"

LONGEST_FILTER = 1 << 15  # bytes
# A process can have one listener. Under Landlock that is the guard's, which makes every change, so
# the guard joins the journal in the command's place. It finds the address in this variable.
LATER = "DESKTOP_AGENT_JOURNAL"


def join(address: str) -> dict[str, str]:
    """Put what this thread starts next under a journal. Returns the variables that this takes."""
    name, _, rest = address.partition("=")
    if name == LATER:
        return {LATER: rest}
    install(address)
    return {}


def install(address: str) -> None:
    """Put the calling thread, and all that it starts, under the journal at this address."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as journal:
        journal.connect(f"\0{address}")
        if not (offer := journal.recv(LONGEST_FILTER)):
            raise OSError(errno.ECONNREFUSED, "The write journal did not answer")
        load_and_send(int.from_bytes(offer[:2]), offer[2:], journal)


def become(argv: list[str], env: dict[bytes, bytes]) -> None:
    """Replace this process with a program, which inherits nothing that Python has set up."""
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        print(f"Could not start {argv[0]}: {error.strerror}.", file=sys.stderr, flush=True)
        os._exit(127)


def given_environment() -> dict[bytes, bytes]:
    """The environment that this process was given. Python adds a locale to it, if it has none."""
    if getattr(sys, "frozen", False):  # then its loader has added to that, and Python has not
        return dict(os.environb)
    with open("/proc/self/environ", "rb") as file:
        return dict(entry.partition(b"=")[::2] for entry in file.read().split(b"\0") if entry)


if __name__ == "__main__":
    more = {name.encode(): value.encode() for name, value in join(sys.argv[1]).items()}
    become(sys.argv[2:], given_environment() | more)
