"""Retakes the pictures in assets/ from the real window: `python -m tests.pictures`.

The model is scripted, and the home is a scratch folder. It needs Linux with a sandbox, Xvfb,
xdotool, openbox and mousepad. Run it as an ordinary user, with the font Inter installed.
"""

import os
import subprocess
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

from tests.support.server import ModelServer

SCREEN, SCALE = "1620x1350x24", "1.5"


def main():
    libraries = user_cache_path("desktop-agent-tests", False) / "libraries"
    xvfb = ["Xvfb", "-displayfd", "1", "-noreset", "-nolisten", "tcp", "-screen", "0", SCREEN]
    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as scratch,  # the sandbox has its own /tmp
        ModelServer(models=("scripted",)) as server,
        subprocess.Popen(xvfb, stdout=subprocess.PIPE, text=True) as display,
    ):
        try:
            for name in [n for n in os.environ if n.startswith(("XDG_", "WAYLAND_", "OLLAMA_"))]:
                del os.environ[name]
            os.environ.update(
                HOME=scratch,
                DESKTOP_AGENT_HOME=str(Path(scratch, ".desktop-agent")),
                DESKTOP_AGENT_LIBRARIES=str(libraries),
                PYTHON_KEYRING_BACKEND="keyring.backends.fail.Keyring",
                DBUS_SESSION_BUS_ADDRESS="disabled:",
                DISPLAY=f":{display.stdout.readline().strip()}",
                QT_QPA_PLATFORM="xcb",
                QT_SCALE_FACTOR=SCALE,
            )
            os.chdir(scratch)  # as when it is started from the desktop
            from tests.pictures import scenes  # the app reads some of these as it is imported

            scenes.take_all(server)
        finally:
            display.terminate()


main()
