"""Starting the app when the person logs in, so that schedules run without being asked for."""

import os

from desktop_agent.system.interpreter import python_command
from desktop_agent.system.paths import app_home
from desktop_agent.system.platform import host


def is_enabled() -> bool:
    return host.login_item.exists()


def set_enabled(enabled: bool) -> None:
    """It starts hidden, in the tray, and with the home that it has now."""
    if not enabled:
        host.login_item.remove()
        return
    home = [f"--home={app_home()}"] if os.environ.get("DESKTOP_AGENT_HOME") else []
    host.login_item.create([*python_command("desktop_agent.__main__"), "--hidden", *home])
