"""A command at a real terminal."""

import os
import re
import select
import subprocess
from contextlib import contextmanager

from tests.support.chat import CLI
from tests.support.systems import skip_on_windows

PROMPT = "›"
_ESCAPE = re.compile(r"\x1b\[[\d;?]*[a-zA-Z]")


class Terminal:
    def __init__(self, process, screen):
        self.process = process
        self._screen = screen

    def __call__(self, keys, *awaited, then=""):
        """Wait for some texts, and for `then` after each, and type. Returns what was drawn."""
        data, seen = b"", ""
        while not all(text in seen and then in seen.partition(text)[2] for text in awaited):
            data += os.read(self._screen, 2**16)
            seen = _ESCAPE.sub("", data.decode(errors="ignore"))
        self.type(keys)
        return data

    def type(self, keys):
        """A long paste is drawn while it arrives, which must be read or both sides wait."""
        keys = memoryview(os.fsencode(keys))
        while keys:
            if select.select([self._screen], [self._screen], [])[1]:
                keys = keys[os.write(self._screen, keys[:1024]) :]
            else:
                os.read(self._screen, 2**16)

    def skip_to(self, *texts):
        """Wait for one text after the other, at a cost that suits megabytes of drawing."""
        data = b""
        for text in map(str.encode, texts):
            while text not in data:
                data = data[-len(text) :] + os.read(self._screen, 2**16)
            data = data.partition(text)[2]


@contextmanager
def terminal(*arguments, cwd, status=0):
    skip_on_windows("a pseudo-terminal")
    import pty
    import termios

    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (40, 100))
    env = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen([*CLI, *arguments], cwd=cwd, env=env, **streams)
    os.close(theirs)
    try:
        yield Terminal(process, ours)
        assert process.wait(30) == status
    finally:
        process.kill()
        process.wait()
        os.close(ours)
