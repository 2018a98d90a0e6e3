"""Markers for tests that not every system can run. Each says what is lacking."""

import ctypes
import os
import sys

import pytest

ON_WINDOWS = sys.platform == "win32"
UNDER_WINE = ON_WINDOWS and hasattr(ctypes.WinDLL("ntdll"), "wine_get_version")
IS_ROOT = not ON_WINDOWS and os.geteuid() == 0


def not_on_windows(subject):
    return pytest.mark.skipif(ON_WINDOWS, reason=f"another system's code: {subject}")


def wine_lacks(what):
    return pytest.mark.skipif(UNDER_WINE, reason=f"Wine lacks {what}")


needs_bash = not_on_windows("its commands are written for bash")
needs_confinement = not_on_windows("the sandbox, or the trial in it")
needs_posix_files = not_on_windows("modes, owners, pipes, or names that Windows forbids")
needs_signals = not_on_windows("signals, process groups or /proc")
needs_git = wine_lacks("git")


def skip_on_windows(subject):
    """For a fixture or a helper, so that each test which uses it is skipped."""
    if ON_WINDOWS:
        pytest.skip(f"another system's code: {subject}")


def skip_under_wine(what):
    if UNDER_WINE:
        pytest.skip(f"Wine lacks {what}")


def home_variables(home):
    """The environment in which the person's home, with its usual folders, is at this path."""
    usual = {"PERSONAL": "Documents", "DOWNLOADS": "Downloads", "DESKTOPDIRECTORY": "Desktop"}
    usual |= {"MYPICTURES": "Pictures", "MYMUSIC": "Music", "MYVIDEO": "Videos"}
    windows = {f"WIN_PD_OVERRIDE_{key}": os.path.join(home, name) for key, name in usual.items()}
    return {"HOME": str(home)} | (windows | {"USERPROFILE": str(home)} if ON_WINDOWS else {})


def set_home(monkeypatch, home):
    for name, value in home_variables(home).items():
        monkeypatch.setenv(name, value)
