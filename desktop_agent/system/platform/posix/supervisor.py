"""A small process that forks a supervisor for each command; `processes` is the app's side.

A supervisor adopts whatever its command leaves behind, and ends all of it when its socket to the
app closes, for whatever reason. Forking here takes a millisecond; starting Python takes twenty.
"""

import ctypes
import fcntl
import marshal
import os
import signal
import socket
import sys
import termios
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Thread
from typing import NoReturn

assert sys.platform != "win32"

_LIBC = ctypes.CDLL(None)
_SET_CHILD_SUBREAPER = 36
_GRACE = 1.0  # seconds between asking and forcing
_IGNORED = (signal.SIGHUP, signal.SIGTERM, signal.SIGINT, signal.SIGTTOU, signal.SIGPIPE)

# Puts what this process starts under the journal at an address, and gives the variables for that.
JoinJournal = Callable[[str], dict[str, str]] | None


def spawn(argv: list[str], folder: str, env: dict[str, str], files: dict[int, int]) -> int:
    os.chdir(folder)
    first = os.posix_spawnp(
        argv[0],
        argv,
        env,
        file_actions=[(os.POSIX_SPAWN_DUP2, source, number) for number, source in files.items()],
        setpgroup=0,
        setsigdef=(*_IGNORED, signal.SIGXFSZ),
    )
    os.chdir("/")
    with suppress(OSError):  # there may be no terminal
        os.tcsetpgrp(files[0], first)
        os.killpg(first, signal.SIGCONT)  # in case it reached for the terminal too early
    return first


def end_tree(app_socket: socket.socket, group: int) -> NoReturn:
    with suppress(OSError):
        app_socket.recv(1)
    import psutil

    # The main thread exits as soon as nothing is left, which cuts this short.
    for number, pause in [(signal.SIGTERM, _GRACE), *[(signal.SIGKILL, 0.05)] * 40]:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                process.send_signal(number)
        if number == signal.SIGKILL:
            with suppress(OSError):
                os.killpg(group, number)
        time.sleep(pause)
    os._exit(0)  # what is left belongs to another user


def anything_left(group: int) -> bool:
    try:
        if sys.platform == "linux":
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        else:
            os.killpg(group, 0)
    except OSError:
        return False
    return True


def supervise(app_socket: socket.socket, sources: list[int], join_journal: JoinJournal) -> None:
    def report(status: str) -> None:
        with suppress(OSError):
            app_socket.sendall(f"{status}\n".encode())

    with app_socket.makefile("rb") as request:
        argv, folder, env, numbers, journal = marshal.loads(request.read(int(request.readline())))
    files = dict(zip(numbers, sources, strict=True))
    os.setsid()
    if sys.platform == "linux":
        _LIBC.prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    if os.isatty(files[0]):
        fcntl.ioctl(files[0], termios.TIOCSCTTY, 0)
    try:
        if journal:
            assert join_journal
            env |= join_journal(journal)
        first = spawn(argv, folder, env, files)
    except OSError as error:
        os.write(files[2], f"Could not start {argv[0]}: {error.strerror}.\n".encode())
        report("exit 127")
        return
    for source in sources:
        os.close(source)
    report(f"supervisor {os.getpid()}")
    Thread(target=end_tree, args=(app_socket, first), daemon=True).start()
    while (ended := os.wait())[0] != first:
        pass
    code = os.waitstatus_to_exitcode(ended[1])
    report(f"exit {128 - code if code < 0 else code}")
    if anything_left(first):
        report("left 1")
    while anything_left(first):
        try:
            os.wait()
        except ChildProcessError:  # without a subreaper, orphans are not ours to wait for
            time.sleep(0.5)
    app_socket.shutdown(socket.SHUT_WR)  # sooner than exiting would tell the app


def main(join_journal: JoinJournal = None) -> None:
    for ignored in (*_IGNORED, signal.SIGCHLD):
        signal.signal(ignored, signal.SIG_IGN)
    app = socket.socket(fileno=0)
    while files := socket.recv_fds(app, 1, 16)[1]:
        for file in files:
            os.set_inheritable(file, False)
        if os.fork() == 0:
            try:
                app.detach()
                os.dup2(1, 0)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                supervise(socket.socket(fileno=files[0]), files[1:], join_journal)
            finally:
                os._exit(0)
        for file in files:
            os.close(file)


if __name__ == "__main__":
    main()
