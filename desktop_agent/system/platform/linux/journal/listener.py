"""The app's side of a journal: a thread that is woken at each call, and lets it go on."""

import errno
import logging
import math
import os
import select
import signal
import socket
import struct
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from desktop_agent.core.journal import Observer
from desktop_agent.system.interpreter import standalone_command
from desktop_agent.system.platform.linux.journal import install, tracee
from desktop_agent.system.platform.linux.journal.decoder import Decoder, SystemCall
from desktop_agent.system.platform.linux.journal.program import program
from desktop_agent.system.platform.linux.seccomp import notifications
from desktop_agent.system.platform.linux.seccomp.load import load_filter, receive_listener
from desktop_agent.system.platform.linux.seccomp.memory import Memory
from desktop_agent.system.platform.linux.seccomp.numbers import MACHINE, MACHINES, NATIVE

assert sys.platform == "linux"

log = logging.getLogger(__name__)

SETTLE_AFTER = 0.02  # seconds


class SeccompJournal:
    """A `Journal`. Should the app die, the kernel fails each call, so none goes unrecorded."""

    def __init__(self, writable: Sequence[Path] | None, *, guarded: bool = False) -> None:
        """A `guarded` process is started by Landlock's guard."""
        name = f"desktop-agent-journal-{os.urandom(12).hex()}"
        self.address = f"{install.LATER}={name}" if guarded else name
        self._confined = writable is not None
        self._decoder = Decoder(None if writable is None else list(map(str, writable)))
        self._observer: Observer | None = None
        self._observing = threading.Lock()
        self._pid = 0  # of its first process, while any is alive
        self._server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._server.bind(f"\0{name}")
        self._server.listen()
        self._closing, self._closed = socket.socketpair()
        threading.Thread(target=self._serve, name="journal", daemon=True).start()

    @property
    def wanted_privilege(self) -> bool:
        return self._decoder.wanted_privilege

    def wrap(self, argv: list[str]) -> list[str]:
        return [*standalone_command(install), self.address, *argv]

    def replace_observer(
        self, observer: Observer | None, then: Callable[[set[str]], object]
    ) -> None:
        with self._observing:
            self._observer = observer
            written = tracee.files_being_written(self._pid) if self._pid else ()
            open_files = set(filter(self._decoder.is_real, written))
            for path in open_files if observer else ():
                assert observer
                try:
                    observer.write(path, SystemCall(0, 0, over=True))
                except OSError:
                    observer.miss(f"{path} was open already, and could not be kept.")
            then(open_files)

    @contextmanager
    def moving(self, source: str, path: str) -> Iterator[None]:
        with self._observing:
            with suppress(OSError):  # a full disk must not prevent it
                if self._observer:
                    self._observer.move(source, path, SystemCall(0, 0, over=True))
            yield

    def close(self) -> None:
        self._closing.close()

    def _serve(self) -> None:
        # A signal would make the kernel report the listener as broken, or fail an answer.
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        with self._closed:
            with self._server:
                listener = self._accept()
            if listener is not None:
                try:
                    self._listen(listener)
                finally:
                    self._pid = 0
                    os.close(listener)

    def _accept(self) -> int | None:
        """Give a process the filter, and take the listener that it gets for it."""
        offer = NATIVE["seccomp"].to_bytes(2) + program(MACHINE, confined=self._confined)
        waiting = select.poll()
        for end in (self._server, self._closed):
            waiting.register(end, select.POLLIN)
        while self._closed.fileno() not in dict(waiting.poll()):
            with suppress(OSError), self._server.accept()[0] as peer:
                facts = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
                pid, user, _ = struct.unpack("3i", facts)
                if user == os.geteuid():  # any user can find an abstract socket
                    peer.send(offer)
                    if (listener := receive_listener(peer)) is not None:
                        self._pid = pid
                        return listener
        return None

    def _listen(self, listener: int) -> None:
        notifications.share_a_core(listener)
        waiting, woken = select.poll(), [(listener, select.POLLIN)]
        for end in (listener, self._closed.fileno()):
            waiting.register(end, select.POLLIN)
        last_calls: dict[int, SystemCall] = {}
        settle_at = math.inf
        while True:
            wait = None if settle_at == math.inf else max(settle_at - time.monotonic(), 0) * 1000
            if (ready := waiting.poll(wait)) == woken:
                with suppress(FileNotFoundError):  # a signal has ended the call
                    self._answer(listener, last_calls)
                settle_at = min(settle_at, time.monotonic() + SETTLE_AFTER)
            elif ready:  # it is closed, or all its processes have ended
                return
            if time.monotonic() >= settle_at:
                self._decoder.paths.folders.clear()
                if len(last_calls) > 1000:
                    last_calls.clear()
                settle_at = (self._settle() or math.inf) + time.monotonic()

    def _answer(self, listener: int, last_calls: dict[int, SystemCall]) -> None:
        id, thread, number, abi, _, *values = notifications.receive(listener)
        if thread in last_calls:
            last_calls[thread].over = True
        call = last_calls[thread] = SystemCall(thread, number)
        refusal = 0
        with self._observing:
            try:
                if self._observer:
                    self._decoder.tell(self._observer, call, abi, values)
                else:
                    self._decoder.note_privilege(call, abi, values)
            except OSError as error:
                refusal = error.errno or errno.EIO
            except Exception:
                log.exception("A change could not be recorded")
                refusal = errno.EIO
            if refusal:
                notifications.answer(listener, id, error=refusal)
            else:
                notifications.resume(listener, id)

    def _settle(self) -> float | None:
        with self._observing:
            try:
                return self._observer.settle() if self._observer else None
            except OSError:  # a full disk, which the end of the step reports
                return None
            except Exception:  # were this thread to end, every further call would fail
                log.exception("A change could not be recorded")
                return None


@cache
def obstacle() -> str:
    """Why there can be no journal here, or "" if there can. Blocks the first time."""
    if MACHINE not in MACHINES:
        return f"There is none for {MACHINE} processors."
    with suppress(OSError):
        scope = int(Path("/proc/sys/kernel/yama/ptrace_scope").read_text())
        if scope > (1 if os.geteuid() else 2):
            return "This system does not let a program look into those that it starts."
    with ThreadPoolExecutor(1) as disposable:  # a filter stays with its thread for good
        try:
            listener = disposable.submit(
                load_filter, NATIVE["seccomp"], program(MACHINE, confined=True)
            ).result()
        except OSError as error:  # EBUSY: something else listens already, as under WSL
            return f"This system does not allow one ({error.strerror})."
        try:
            disposable.submit(os.rmdir, "")  # which fails, harmlessly, once it is let through
            _let_one_call_pass(listener)
        except OSError as error:  # before Linux 5.5, a call cannot be let through
            return f"This system does not allow one ({error.strerror})."
        finally:
            os.close(listener)
    return ""


def _let_one_call_pass(listener: int) -> None:
    id, thread, _, _, instruction, *_ = notifications.receive(listener)
    Memory().read(thread, instruction, 1)
    notifications.resume(listener, id)
