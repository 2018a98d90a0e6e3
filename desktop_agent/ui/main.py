"""The window's entry point. It imports no Qt until it is sure to be the first launch."""

import builtins
import gc
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.system.instance import HandedOver, LaunchRequest, claim_instance
from desktop_agent.system.paths import app_home
from desktop_agent.system.platform import host

_DISPLAYS = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")


def run(workspace: Path | None, model: str, files: Sequence[str], signal: str = "") -> int:
    """Open the window, or hand over to an open one. `signal` names a flag such as --talk."""
    launch = LaunchRequest(os.getcwd(), str(workspace or ""), model, tuple(files), signal)
    with suppress(HandedOver), claim_instance(app_home(), launch) as listener:
        if host.is_freedesktop and not any(map(os.environ.get, _DISPLAYS)):  # Qt would abort
            raise Problem(
                "There is no display for the window. In a terminal, use `desktop-agent ask`."
            )
        import_qt()
        from desktop_agent.ui import application

        application.run(launch, listener)
    return 0


def import_qt() -> None:
    """Import Qt without its hook for `from __feature__ import`, which slows every later import."""
    gc.disable()  # imports leave nothing to collect; garbage.py takes over from there
    usual = builtins.__import__
    import PySide6.QtWidgets  # noqa: F401

    builtins.__import__ = usual
