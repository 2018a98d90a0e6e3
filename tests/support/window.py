"""Async tests on the loop that the window runs on, and ways to act as a person would."""

import asyncio
import functools

import qasync
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from desktop_agent.ui import tasks, theme


def on_qt_loop(test):
    """Run an async test, which must take `qtbot`, on the qasync loop with the theme applied.

    Wait with `until` in it: `qtbot.wait*` would start a nested loop.
    """

    async def guarded(**fixtures):
        try:
            await test(**fixtures)
        finally:
            await tasks.cancel_all()

    @functools.wraps(test)
    def run(**fixtures):
        qt = QApplication.instance()
        qt.setQuitOnLastWindowClosed(False)
        theme.apply(qt, "light")
        with asyncio.Runner(loop_factory=lambda: qasync.QEventLoop(qt)) as runner:
            runner.run(guarded(**fixtures))
        qt.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    return run


async def until(condition, seconds=20):
    """Wait for `condition()` to be true, and return it."""
    async with asyncio.timeout(seconds):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value
