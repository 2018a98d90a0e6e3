"""The interface to the graphical desktop: global keys, other programs' windows, and the screen."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from desktop_agent.core.errors import Problem

KeyCallback = Callable[[str, bool], None]  # what the keys are for, and whether they went down

BY_COMMAND = (
    "In the system's keyboard settings, bind `desktop-agent --quick-ask` and "
    "`desktop-agent --dictate`."
)
_LETTING_GO = 3  # seconds


class KeyCombination(NamedTuple):
    """Global keys, with the names that X11 and Wayland give them."""

    text: str  # as the settings have it
    purpose: str
    modifiers: tuple[str, ...]  # of CTRL, ALT, SHIFT and LOGO
    keysym: str

    @property
    def trigger(self) -> str:
        return "+".join((*self.modifiers, self.keysym))


class Shortcut(Enum):
    """What can be pressed in another program. Copying is never Ctrl+C, which ends a command."""

    COPY = auto()
    PASTE = auto()
    UNUSED = auto()  # a key that does nothing; only where `clipboard_needs_focus`


@dataclass(frozen=True, slots=True)
class Program:
    """The window that has the keyboard. A desktop that does not tell gives the empty one."""

    id: int = 0
    name: str = ""
    is_terminal: bool = False  # where a pasted line could run, and nothing can be replaced
    pastes_primary: bool = False  # its keys for pasting may fetch the primary selection


class Box(NamedTuple):
    """A window's place on the desktop, in the screen's own pixels."""

    left: int
    top: int
    width: int
    height: int


class Desktop:
    """One kind of desktop. This base is one that offers nothing, and says the way round."""

    has_primary_selection = False  # selected text can be read without copying it
    takes_screenshots = False  # or else the toolkit can read the screen
    clipboard_needs_focus = False  # only the program in front may use the clipboard, after a key

    async def listen(self, wanted: Mapping[str, KeyCombination], pressed: KeyCallback) -> None:
        """Report each press and release of these keys, in any program, until cancelled."""
        raise Problem(f"The app cannot set global keys on this system. {BY_COMMAND}")

    async def front(self) -> Program | None:
        """The program that has the keyboard, if any has."""
        return None

    async def owns_selection(self, program: Program) -> bool:
        """Whether the primary selection may be this program's, and not left from another."""
        return True

    async def activate(self, window: int) -> None:
        """Give a window the keyboard, as far as the desktop lets an app do that."""

    def keyboard(self) -> AbstractAsyncContextManager[None]:
        """Hold whatever leave `press` needs. The desktop may ask the person."""
        return nullcontext()

    async def keys_released(self) -> None:
        """Wait for the person to let go of keys that would turn a shortcut into another."""
        for _ in range(_LETTING_GO * 50):
            if not await self._keys_are_down():
                return
            await asyncio.sleep(0.02)
        raise Problem("Some keys were still held down, so nothing was typed.")

    async def _keys_are_down(self) -> bool:
        return False

    async def press(self, shortcut: Shortcut, program: Program) -> None:
        """Press a shortcut in the program, which is in front."""
        raise Problem("This desktop lets no app type into another.")

    async def windows(self) -> list[Box]:
        """The windows that show, from the front to the back."""
        return []

    async def screenshot(self, *, choose: bool) -> bytes | None:
        """The screen as a picture file; with `choose`, the part that the person picks, if any."""
        raise NotImplementedError

    async def close(self) -> None:
        """Give back any leave that `keyboard` has kept."""
