"""Starts a program from the same state each time, and watches it."""

import os
import shutil
import time
from collections import deque
from contextlib import contextmanager
from dataclasses import dataclass

from tests.benchmarks.peers import tree
from tests.benchmarks.peers.desktop import TRANSCRIPT, Failure, wait

WORD = "benchmark"
QUIET = 1.0  # seconds without work or paint, after which a program has settled
SPAN, BUSY = 0.1, 0.3  # it works while it uses this share of a core over so many seconds


@dataclass(frozen=True)
class Box:
    """A message box: where it is, and how it looks when it is there and when it shows `WORD`."""

    margin: tuple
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

    def play(self, scenario):
        if not self._saved.exists():
            self._prime()
        self._log = self._logs / f"{self.program.name}-{scenario.__name__}.log"
        shutil.rmtree(self.program.home)
        shutil.copytree(self._saved, self.program.home, symlinks=True)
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
        wait(lambda: not any(self.desktop.look(TRANSCRIPT)), "an empty screen")
        with tree.started(command, program.workspace, env, self._log) as self._tree:
            try:
                yield self._tree
            finally:
                self.desktop.picture().save(self._log.with_suffix(".png"), compress_level=1)

    def type_at_once(self):
        """Type as soon as the message box is there. Returns the time at which it shows the word."""
        look, box = self.desktop.look, self.box
        wait(lambda: look(box.margin) == box.ready, "the message box")
        self.desktop.click(box.word)
        self.desktop.type(WORD)
        return wait(lambda: look(box.word) == box.typed, "the typed word")

    def send(self):
        """Press Enter. Returns the seconds until the server has a request, and that request."""
        pressed = self.desktop.press("Return")
        request = self.model.request()
        if WORD not in str(request.messages[-1]):
            raise Failure("the request does not end in the typed message")
        return request.arrived - pressed, request

    def settle(self, quiet=QUIET, seconds=300):
        start = painted = worked = time.monotonic()
        shown, used = self.desktop.look(TRANSCRIPT), deque([(start, self._tree.cpu())])
        while (now := time.monotonic()) - max(painted, worked) < quiet:
            if now - start > seconds:
                raise Failure(f"it did not settle in {seconds} s")
            if shown != (shown := self.desktop.look(TRANSCRIPT)):
                painted = now
            cpu, (before, previous) = self._tree.cpu(), used[-1]
            while len(used) > 1 and now - used[0][0] > SPAN:
                used.popleft()
            if cpu - used[0][1] > BUSY * SPAN and cpu - previous > BUSY * (now - before):
                worked = now
            used.append((now, cpu))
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
        else:
            with self.running(self.program.terminal("hello")):
                self.model.request()
        shutil.copytree(self.program.home, self._saved, symlinks=True)

    def _find_box(self):
        desktop = self.desktop
        wait(lambda: any(desktop.look((-1, -1))), "the window")  # a splash leaves the corner black
        self.settle(3)
        desktop.type(WORD)
        self.settle()
        rows, columns = desktop.find(WORD)
        word = rows, slice(columns.start, columns.stop - 8)  # without the caret
        margin = slice(rows.start - 3, rows.start - 2), slice(columns.start + 8, columns.stop - 8)
        desktop.point(word)
        self.settle()
        box = Box(margin, desktop.look(margin), word, desktop.look(word))
        for _ in WORD:
            desktop.press("BackSpace")
        self.settle(2)  # until no draft is left on disk
        return box
