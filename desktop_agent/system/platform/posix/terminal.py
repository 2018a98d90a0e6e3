"""The pseudo-terminal through which a person answers a command (POSIX)."""

import asyncio
import os
import sys
import termios
from contextlib import suppress

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform.process_tree import Sink

assert sys.platform != "win32"

_LOCAL_MODES = 3
_LONGEST_ANSWER = 1000  # bytes; a terminal silently drops the rest of a long line


class Terminal:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._near, self._far = os.openpty()
        self._closed = False
        os.set_blocking(self._near, False)
        termios.tcsetwinsize(self._near, (40, 120))
        self._mute()
        asyncio.get_running_loop().add_reader(self._near, self._read)

    def device(self) -> int:
        return os.dup(self._far)

    def type(self, text: str) -> bool:
        if self._closed:
            return False
        if len(line := f"{text}\n".encode(errors="replace")) > _LONGEST_ANSWER:
            raise Problem(f"An answer to a command can be at most {_LONGEST_ANSWER} bytes long.")
        try:
            self._mute()  # the program may have turned echo back on
            os.write(self._near, line)
        except (OSError, termios.error):
            return False
        return True

    def waiting(self) -> bool:
        with suppress(OSError, termios.error):
            return not self._closed and (self._is_raw() or self._is_read())
        return False

    def end_input(self) -> None:
        with suppress(OSError, termios.error):
            if self._is_raw():
                self.close()  # an editor takes Ctrl+D for a key, but leaves on a hang-up
            else:
                os.write(self._near, b"\x04")

    def close(self) -> None:
        if not self._closed:
            self._read()
            self._closed = True
            asyncio.get_running_loop().remove_reader(self._near)
            os.close(self._near)
            os.close(self._far)

    def _is_raw(self) -> bool:
        return not termios.tcgetattr(self._near)[_LOCAL_MODES] & termios.ICANON

    def _is_read(self) -> bool:
        if sys.platform != "linux":
            return True
        # Linux lets one reader in at a time, and turns away even a request for no bytes.
        probe = os.open(os.ttyname(self._far), os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            os.read(probe, 0)
        except BlockingIOError:
            return True
        finally:
            os.close(probe)
        return False

    def _mute(self) -> None:
        modes = termios.tcgetattr(self._near)
        modes[_LOCAL_MODES] &= ~(termios.ECHO | termios.ECHONL)
        termios.tcsetattr(self._near, termios.TCSANOW, modes)

    def _read(self) -> None:
        with suppress(OSError):
            self._sink(os.read(self._near, 1 << 16), True)
