"""Starts a program from the same state each time, and watches it."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass

from tests.benchmarks.peers import tree
from tests.benchmarks.peers.desktop import BOX, TRANSCRIPT, Failure

WORD = "benchmark"
CORNER = (-1, -1)  # which a window covers, and a splash screen does not
QUIET = 1.0  # seconds without work or paint, after which a program has settled
BUSY = 0.8  # a share of a core that is work in any program


@dataclass(frozen=True)
class Box:
    """How a message box looks once it is drawn, and where and how it shows `WORD`."""

    ready: bytes
    word: tuple
    typed: bytes


@dataclass(frozen=True)
class Settled:
    painted: float  # when the conversation last changed on the screen
    worked: float  # when the processes were last busy


class Bench:
    def __init__(self, program, desktop, model, logs):
        self.program, self.desktop, self.model = program, desktop, model
        self.box = None
        self._logs = logs
        self._log = logs / f"{program.name}-first.log"
        self._saved = program.home.with_name("saved")
        self._tree = None
        self._busy = BUSY

    def play(self, scenario):
        if not self._saved.exists():
            self._prime()
        self._log = self._logs / f"{self.program.name}-{scenario.__name__}.log"
        shutil.rmtree(self.program.home)
        _copy(self._saved, self.program.home)
        self.model.reset()
        return scenario(self)

    @contextmanager
    def running(self, command):
        program = self.program
        # Nothing else of ours: no key, proxy, session bus or PYTHONDONTWRITEBYTECODE.
        env = {
            "PATH": os.defpath,
            "LANG": "C.UTF-8",
            "HOME": str(program.home),
            "DISPLAY": self.desktop.display,
            **program.env(),
        }
        while any(self.desktop.look(TRANSCRIPT)):  # the last program's window
            time.sleep(0.01)
        with tree.started(command, program.workspace, env, self._log) as self._tree:
            try:
                yield self._tree
            finally:
                self.desktop.picture().save(self._log.with_suffix(".png"), compress_level=1)

    def wait(self, condition, what, seconds=300, pause=0.003):
        """Returns the time at which the condition first held."""
        deadline = time.monotonic() + seconds
        while not condition():
            if self._tree.ended:
                raise Failure(f"it ended before {what}")
            if time.monotonic() > deadline:
                raise Failure(f"{seconds} s passed before {what}")
            time.sleep(pause)
        return time.monotonic()

    def type_at_once(self):
        """Type as soon as the message box is there. Returns the time at which it shows the word."""
        look, box = self.desktop.look, self.box
        self.wait(lambda: look(BOX) == box.ready, "the message box showed")
        self.desktop.click(BOX)
        self.desktop.type(WORD)
        return self.wait(lambda: look(box.word) == box.typed, "the typed word showed")

    def send(self):
        """Press Enter. Returns the seconds until the server has a request, and that request."""
        pressed = self.desktop.press("Return")
        request = self.model.request()
        if WORD not in str(request.messages[-1]):
            raise Failure("the request does not end in the typed message")
        return request.arrived - pressed, request

    def settle(self, quiet=QUIET, seconds=300):
        """Work has ended at the moment after which the CPU's share never averages above `_busy`."""
        start = painted = worked = time.monotonic()
        shown, used = self.desktop.look(TRANSCRIPT), self._tree.cpu()
        while (now := time.monotonic()) - max(painted, worked) < quiet:
            if now - start > seconds:
                raise Failure(f"it did not settle in {seconds} s")
            if shown != (shown := self.desktop.look(TRANSCRIPT)):
                painted = now
            if (cpu := self._tree.cpu()) - used > self._busy * (now - worked):
                worked, used = now, cpu
            time.sleep(0.01)
        return Settled(painted, worked)

    def _prime(self):
        """An untimed first start, in which it makes its files and the system caches its code."""
        shutil.rmtree(self.program.home, ignore_errors=True)
        self.program.set_up()
        self.model.reset()
        if hasattr(self.program, "window"):
            with self.running(self.program.window()):
                self.box = self._find_box()
                before = self._tree.cpu()
                time.sleep(3)  # in which a draft that was saved is emptied too
                # PyGPT is never still, so work is what clearly exceeds a program's own idling.
                self._busy = min(BUSY, 0.15 + 1.5 * (self._tree.cpu() - before) / 3)
        else:
            with self.running(self.program.terminal("hello")):
                self.model.request()
        _copy(self.program.home, self._saved)

    def _find_box(self):
        desktop = self.desktop
        self.wait(lambda: any(desktop.look(CORNER)), "the window showed")
        self.settle(3)
        desktop.click(BOX)
        desktop.type(WORD)
        self.settle()
        rows, columns = desktop.find(WORD)
        word = rows, slice(columns.start, columns.stop - 8)  # without the caret
        box = Box(desktop.look(BOX), word, desktop.look(word))
        for _ in WORD:
            desktop.press("BackSpace")
        self.settle()
        return box


def _copy(source, target):
    subprocess.run(["cp", "-a", source, target], check=True)  # sockets too, unlike copytree
