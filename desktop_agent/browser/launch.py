"""Finds the installed browser, and starts it with a profile of the app's own."""

import json
import subprocess
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import Any

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.system.environment import command_environment
from desktop_agent.system.paths import private_folder
from desktop_agent.system.platform import host

WIDTH, HEIGHT = 1280, 900

_FLAGS = """
--remote-debugging-pipe --no-startup-window --no-first-run --no-default-browser-check
--disable-background-networking --disable-component-update --disable-sync --disable-breakpad
--disable-default-apps --disable-extensions --disable-component-extensions-with-background-pages
--disable-search-engine-choice-screen --hide-crash-restore-bubble --no-pings --disable-quic
--disable-background-timer-throttling --disable-backgrounding-occluded-windows
--disable-renderer-backgrounding --disable-back-forward-cache --disable-smooth-scrolling
--disable-hang-monitor --disable-blink-features=AutomationControlled --deny-permission-prompts
--disable-features=Translate,MediaRouter,OptimizationHints,AutofillServerCommunication,PaintHolding
--proxy-bypass-list=<-loopback> --force-webrtc-ip-handling-policy=disable_non_proxied_udp
"""
# The browser keeps no password or card, shows no PDF itself, and sends nothing around the proxy.
_PREFERENCES = {
    "credentials_enable_service": False,
    "autofill.credit_card_enabled": False,
    "autofill.profile_enabled": False,
    "plugins.always_open_pdf_externally": True,
    "net.network_prediction_options": 2,
    "webrtc.ip_handling_policy": "disable_non_proxied_udp",
    "profile.exit_type": "Normal",
}


def find_browser(chosen: str = "") -> Path:
    """The browser's program. `chosen` is the person's setting. It blocks."""
    if chosen and not Path(chosen).expanduser().is_file():
        raise Problem(f"The browser in the settings, {chosen}, is not there.", fix=Fix.SETTINGS)
    if found := Path(chosen).expanduser() if chosen else host.find_browser(command_environment()):
        return found
    hint = host.install_hint(apt="chromium", brew="--cask google-chrome", winget="Google.Chrome")
    raise Problem(
        "This needs Chrome, Edge or Chromium, and none is installed (a snap or Flatpak cannot be "
        f"used). {hint}"
    )


def launch(
    program: Path, profile: Path, proxy_port: int, *, visible: bool, keyring: bool
) -> tuple[subprocess.Popen[bytes], FileIO, FileIO]:
    """The process, and the pipes for its commands and answers. It ends when those close.

    With `keyring`, the system's keyring protects its cookies, and may ask to be unlocked.
    """
    _set_preferences(private_folder(profile / "Default") / "Preferences")
    arguments = [
        str(program),
        *_FLAGS.split(),
        f"--user-data-dir={profile}",
        f"--proxy-server=socks5://127.0.0.1:{proxy_port}",
        f"--window-size={WIDTH},{HEIGHT}",
        *(() if visible else ("--headless", "--disable-gpu", "--hide-scrollbars", "--mute-audio")),
        *(() if keyring else ("--password-store=basic", "--use-mock-keychain")),
    ]
    return host.start_browser(arguments, command_environment())


def _set_preferences(file: Path) -> None:
    preferences: dict[str, Any] = {}
    with suppress(OSError, ValueError):
        preferences = json.loads(file.read_bytes())
    for name, value in _PREFERENCES.items():
        section, _, key = name.rpartition(".")
        (preferences.setdefault(section, {}) if section else preferences)[key] = value
    file.write_text(json.dumps(preferences), "utf-8")
