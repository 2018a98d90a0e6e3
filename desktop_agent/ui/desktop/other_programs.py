"""Reads the selected text of another program, and writes text into it."""

import asyncio

from PySide6.QtWidgets import QApplication

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform.desktop import Desktop, Program, Shortcut
from desktop_agent.ui.desktop.clipboard import BorrowedClipboard, Mode, borrowed
from desktop_agent.ui.desktop.keyboard_focus import soon

NOT_SELECTED = "That text is no longer selected. Select it again and press Replace, or use Copy."
_GLANCE = 0.3  # seconds to wait for a copy when nothing may be selected
_PATIENCE = 3  # seconds for a busy program to come forward, copy or paste


class OtherPrograms:
    """Text goes in by pasting: typed where there is no field, each letter could be a command."""

    def __init__(self, desktop: Desktop) -> None:
        self._desktop = desktop
        self._one_at_a_time = asyncio.Lock()

    async def selection(self, program: Program) -> str:
        """What is selected in the program in front. On Wayland we must have the keyboard by now."""
        desktop = self._desktop
        if desktop.has_primary_selection:
            owned = await desktop.owns_selection(program)
            return QApplication.clipboard().text(Mode.Selection) if owned else ""
        async with self._one_at_a_time, borrowed(desktop) as board:
            return await self._copy(board, program, _GLANCE)

    async def insert(self, program: Program, text: str) -> None:
        """Write at the program's cursor. If the person has gone to another, nothing is written."""
        clipboard = borrowed(self._desktop, primary=program.pastes_primary)
        async with self._one_at_a_time, self._desktop.keyboard(), clipboard as board:
            await self._paste(board, program, text)

    async def replace(self, program: Program, selected: str, text: str) -> None:
        """Go back to the program and write over its selection, if that is still the same text."""
        async with self._one_at_a_time, self._desktop.keyboard(), borrowed(self._desktop) as board:
            await self._return_to(program)
            if (await self._copy(board, program, _PATIENCE / 2)).split() != selected.split():
                raise Problem(NOT_SELECTED)
            await self._paste(board, program, text)

    async def _return_to(self, program: Program) -> None:
        await self._desktop.activate(program.id)
        await soon(lambda: not QApplication.activeWindow(), _PATIENCE)
        for _ in range(10 * _PATIENCE):
            if await self._desktop.front() == program:
                return
            await asyncio.sleep(0.1)
        raise Problem(f"{program.name or 'That program'} has closed, or would not come forward.")

    async def _copy(self, board: BorrowedClipboard, program: Program, seconds: float) -> str:
        await board.clear()
        await self._press(Shortcut.COPY, program)
        return await board.copied(seconds)

    async def _paste(self, board: BorrowedClipboard, program: Program, text: str) -> None:
        await board.offer(text)
        await self._press(Shortcut.PASTE, program)
        if not await board.pasted(_PATIENCE):
            raise Problem(f"{program.name or 'The program in front'} did not take the text.")

    async def _press(self, shortcut: Shortcut, program: Program) -> None:
        await self._desktop.keys_released()
        if await self._desktop.front() != program:
            raise Problem("Another window has come to the front, so nothing was typed.")
        await self._desktop.press(shortcut, program)
