"""A program that runs a command confined: `guard OPTION=VALUE... -- COMMAND...`.

The process that is started only waits. The guard is its child, in a session of its own, so that
however the first is killed, something is left to end the command and remove its temporary files.
"""

import errno
import os
import select
import signal
import socket
import stat
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from threading import Thread
from typing import NoReturn

from desktop_agent.system.platform.linux.journal import install
from desktop_agent.system.platform.linux.landlock import processes, ruleset, sockets
from desktop_agent.system.platform.linux.landlock.file_calls import FileCalls
from desktop_agent.system.platform.linux.landlock.policy import DEVICES, Policy
from desktop_agent.system.platform.linux.landlock.processes import Request
from desktop_agent.system.platform.linux.seccomp import notifications
from desktop_agent.system.platform.linux.seccomp.load import load_and_send, receive_listener
from desktop_agent.system.platform.linux.seccomp.memory import Memory
from desktop_agent.system.platform.linux.seccomp.native import system_call
from desktop_agent.system.platform.linux.seccomp.numbers import NATIVE

assert sys.platform == "linux"

Options = dict[str, list[str]]

_ON_PARENTS_DEATH, _ADOPT_ORPHANS = 1, 36
_NAMES = {number: name for name, number in NATIVE.items()}
_FAILED = 126


class Guard:
    """Starts the command, serves its calls, and ends all of it when its first process ends.

    In a preview, the app has the other end of the descriptor `channel`. It gets the listener,
    and passes on the calls that it does not answer itself.
    """

    def __init__(self, options: Options) -> None:
        self._options = options
        self._env = install.given_environment()
        self._journal = self._env.pop(install.LATER.encode(), b"").decode()
        self._channel = next((socket.socket(fileno=int(n)) for n in options["channel"]), None)
        self._policy = Policy(options)

    def run(self, argv: list[str]) -> int:
        options = self._options
        (own,), (program,) = options["temporary"], options["filter"]
        with open(program, "rb") as file:
            code = file.read()
        try:
            os.mkdir(own, 0o700)
            self._policy.temporary.add(own)
            # In a preview root may write a read-only file of its own, as it really could.
            ruleset.drop_capabilities(keep_file_access=bool(self._channel))
            visible = [*options["read"], *options["reveal"], *options["write"], *options["shared"]]
            writable = [*options["write"], *options["shared"], os.path.dirname(own), *DEVICES]
            ruleset.restrict([*visible, "/proc"], [*writable, "/dev/pts"])
            ours, theirs = socket.socketpair()
            if not (first := os.fork()):
                self._become(argv, visible, code, theirs)
            theirs.close()
            os.setsid()
            _kill_on_hang_up(first)
            if (listener := receive_listener(ours)) is not None:
                Thread(target=self._serve, args=(listener, first), daemon=True).start()
            while (ended := os.wait())[0] != first:
                pass
            return _exit_code(ended[1])
        finally:
            processes.end_all()
            self._clean_up()

    def _become(
        self, argv: list[str], visible: list[str], code: bytes, guard: socket.socket
    ) -> NoReturn:
        """The command can start programs by itself. In a preview it can also change its copy."""
        try:
            options, env = self._options, self._env
            for name in options["unset"]:
                env.pop(os.fsencode(name), None)
            env.update(os.fsencode(entry).partition(b"=")[::2] for entry in options["set"])
            if self._channel:
                self._channel.close()
            os.chdir(options["folder"][0])
            own = options["temporary"]
            ruleset.restrict([*visible, *own], ["/dev/pts", *(own if self._channel else ())])
            for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGINT):
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])
            load_and_send(NATIVE["seccomp"], code, guard)
            install.become(argv, env)
        except OSError as error:
            _complain(error)
        finally:
            os._exit(_FAILED)

    def _serve(self, listener: int, first: int) -> None:
        """Only this thread is under the journal, so that cleaning up does not depend on the app."""
        try:
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            if self._journal:
                install.install(self._journal)
            memory, files, (key,) = Memory(), FileCalls(self._policy), self._options["key"]
            network = sockets.SocketCalls(key, int(self._options["proxy"][0]))
            servers = dict.fromkeys((*processes.SIGNALLING, *processes.TUNING), processes.serve)
            servers |= dict.fromkeys(sockets.CALLS, network.serve)
            for notice in self._notices(listener):
                request = Request(listener, memory, _NAMES[notice[2]], notice)
                try:
                    servers.get(request.name, files.serve)(request)
                except OSError as error:
                    request.answer(code=error.errno or errno.EIO)
        except Exception as error:
            _complain(error)
        finally:
            with suppress(OSError):
                os.kill(first, signal.SIGKILL)

    def _notices(self, listener: int) -> Iterator[tuple[int, ...]]:
        if self._channel:
            socket.send_fds(self._channel, [b"."], [listener])
            while message := self._channel.recv(notifications.NOTICE.size):
                yield notifications.NOTICE.unpack(message)
            return
        notifications.share_a_core(listener)
        (waiting := select.poll()).register(listener, select.POLLIN)
        while waiting.poll() == [(listener, select.POLLIN)]:
            with suppress(FileNotFoundError):  # a signal has ended the call
                yield notifications.receive(listener)

    def _clean_up(self) -> None:
        if self._channel:  # the app reads the copy until it closes its end, or dies
            null = os.open(os.devnull, os.O_WRONLY)
            for output in (1, 2):
                os.dup2(null, output)
            (waiting := select.poll()).register(self._channel, select.POLLRDHUP)
            waiting.poll()
        for path in list(self._policy.temporary):
            with suppress(OSError, RecursionError):
                _remove(path)


def _kill_on_hang_up(pid: int) -> None:
    """The handler raises nothing, since that could cut the cleaning up short."""
    process = os.pidfd_open(pid)

    def kill(*_: object) -> None:
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(process, signal.SIGKILL)

    signal.signal(signal.SIGHUP, kill)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])


def _remove(name: str, folder: int | None = None) -> None:
    """Remove a file or a tree, whatever modes it was left with."""
    if not stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
        os.unlink(name, dir_fd=folder)
        return
    os.chmod(name, 0o700, dir_fd=folder)
    inside = os.open(name, os.O_RDONLY | os.O_NOFOLLOW, dir_fd=folder)
    for entry in os.listdir(inside):
        _remove(entry, inside)
    os.close(inside)
    os.rmdir(name, dir_fd=folder)


def _exit_code(status: int) -> int:
    code = os.waitstatus_to_exitcode(status)
    return 128 - code if code < 0 else code


def _complain(error: Exception) -> None:
    os.write(2, f"The sandbox failed: {error}\n".encode(errors="replace"))


def main(words: list[str]) -> NoReturn:
    options: Options = defaultdict(list)
    end, waiter = words.index("--"), os.getpid()
    for word in words[:end]:
        name, _, value = word.partition("=")
        options[name].append(value)
    system_call("prctl", _ON_PARENTS_DEATH, signal.SIGKILL, 0, 0, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if guard := os.fork():
        os._exit(_exit_code(os.waitpid(guard, 0)[1]))
    code = _FAILED
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])  # until there is a command to end
        for ignored in (signal.SIGTERM, signal.SIGINT):
            signal.signal(ignored, signal.SIG_IGN)
        system_call("prctl", _ON_PARENTS_DEATH, signal.SIGHUP, 0, 0, 0)
        system_call("prctl", _ADOPT_ORPHANS, 1, 0, 0, 0)
        if os.getppid() == waiter:
            code = Guard(options).run(words[end + 1 :])
    except OSError as error:
        _complain(error)
    finally:
        os._exit(code)


if __name__ == "__main__":
    main(sys.argv[1:])
