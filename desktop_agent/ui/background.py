"""Runs asyncio tasks that belong to a widget, and awaits dialogs."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QDialog
from shiboken6 import isValid

from desktop_agent.core.errors import Problem, as_problem

T = TypeVar("T")

log = logging.getLogger(__name__)

_running: set[asyncio.Task[Any]] = set()  # the loop itself holds tasks only weakly


def spawn(
    owner: QObject,
    coroutine: Coroutine[Any, Any, T],
    failed: Callable[[Problem], None] | None = None,
) -> asyncio.Task[T]:
    """Run a coroutine for as long as `owner` lives. An error goes to `failed`, or to the log."""
    task = asyncio.ensure_future(coroutine)
    connection = owner.destroyed.connect(lambda *_: task.cancel())

    def ended(_: object) -> None:
        _running.discard(task)
        if alive := isValid(owner):
            QObject.disconnect(connection)
        if task.cancelled() or not (error := task.exception()):
            return
        if not (failed and isinstance(error, Problem | OSError)):
            log.error("A task of the window failed", exc_info=error)
        if failed and alive:
            failed(as_problem(error))

    _running.add(task)
    task.add_done_callback(ended)
    return task


async def cancel_all() -> None:
    """Cancel every spawned task, and wait until all have ended."""
    if tasks := _running - {asyncio.current_task()}:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def show_dialog(dialog: QDialog) -> int:
    """Show a dialog and return its result. `exec()` would strand every other task."""
    result: asyncio.Future[int] = asyncio.get_running_loop().create_future()

    def finished(code: int) -> None:
        if not result.done():
            result.set_result(code)

    dialog.finished.connect(finished)
    dialog.open()
    try:
        return await result
    finally:
        if result.cancelled() and isValid(dialog):
            dialog.reject()
