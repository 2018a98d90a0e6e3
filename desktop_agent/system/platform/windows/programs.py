"""Finds programs on Windows."""

import os

_ENDINGS = ".COM;.EXE;.BAT;.CMD"


def find(name: str, path: str) -> str | None:
    """As `shutil.which`, which on Windows would look in the current folder first."""
    endings = os.environ.get("PATHEXT", _ENDINGS).lower().split(os.pathsep)
    names = [name] if name.lower().endswith(tuple(endings)) else [name + end for end in endings]
    listed = (folder.strip('"') for folder in path.split(os.pathsep))
    folders = [""] if os.path.dirname(name) else filter(os.path.isabs, listed)
    places = (os.path.join(folder, each) for folder in folders for each in names)
    return next((place for place in places if _is_program(place)), None)


def _is_program(path: str) -> bool:
    # An app of the Store is a link that cannot be followed.
    return os.path.lexists(path) and not os.path.isdir(path)


def powershell() -> str | None:
    """PowerShell 7 if it is installed, or else the 5.1 that is part of Windows."""
    windows = os.environ.get("WINDIR", r"C:\Windows")
    path = os.pathsep.join(
        (os.environ.get("PATH", ""), rf"{windows}\System32\WindowsPowerShell\v1.0")
    )
    return find("pwsh.exe", path) or find("powershell.exe", path)
