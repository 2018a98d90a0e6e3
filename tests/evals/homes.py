"""The scratch home in which a request is made."""

import os
import shutil
import subprocess
import unicodedata
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from pathlib import Path
from unittest.mock import patch

from desktop_agent.core.workspace import Workspace
from desktop_agent.system.environment import command_environment
from tests.evals.formats import encode, filler, suffix

DEFAULT_WORKSPACE = "Documents/Desktop Agent/"
USUAL_AGE = 40  # days
CLUTTER = (
    *("Desktop/ideas.txt", "Music/demo.mp3", "Videos/"),
    *("Documents/CV 2025.docx", "Documents/car insurance.pdf"),
    *("Documents/Recipes/crème brûlée.txt", "Downloads/bus timetable.pdf"),
    *("Downloads/IMG_2041.jpg", "Downloads/vlc-setup.exe", "Downloads/podcast ep 12.mp3"),
    *("Pictures/wallpaper.png", "Pictures/Family/grandma 80th.jpg"),
)
# `fill` writes each file's own path into it, which is how `moved` knows it again.
_HELPERS = """
fill() { for f; do mkdir -p "$(dirname "$f")"; echo "$f" > "$f"; done; }
moved() { [ ! -e "$1" ] && [ "$(cat "$2")" = "$1" ]; }
"""


@contextmanager
def as_home(path):
    """Make this path the home of the process, and of the commands that it starts."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    with patch.dict(os.environ, kept | {"HOME": str(path)}, clear=True):
        command_environment.cache_clear()
        try:
            yield
        finally:
            command_environment.cache_clear()


class Home:
    """A home at `path`, made anew for one case in place of whatever was there."""

    def __init__(self, path: Path, case, sandbox):
        self.path, self.root, self.sandbox = path, path / case.root, sandbox
        if path.exists():
            shutil.rmtree(path)
        self.root.mkdir(parents=True)
        clutter = () if case.root else CLUTTER
        for name in {*clutter, *case.files, *case.texts, *case.sizes, *case.dates}:
            self._make(name, case)
        assert not case.setup or self.run(case.setup), f"The setup of {case.name} failed."

    def run(self, command):
        """Whether a command succeeds. It is confined, as it may start what a model wrote."""
        argv = self.confinement()(["bash", "-c", _HELPERS + command], self.root)
        try:
            done = subprocess.run(
                argv, input=b"", capture_output=True, env=command_environment(), timeout=30
            )
        except subprocess.TimeoutExpired:
            return False
        return done.returncode == 0

    def confinement(self):
        """The sandbox of a command that can write all of this home, and nothing else."""
        return self.sandbox.confine(Workspace((self.path,)))

    def contents(self):
        """The bytes of each file, and None for each folder, by its path from the root.

        What is hidden at the top of the home, such as caches and the trash, is left out.
        """
        found = {}
        for path in self.path.rglob("*"):
            parts = path.relative_to(self.path).parts
            if parts[0].startswith(".") or "__pycache__" in parts or path == self.root:
                continue
            name = unicodedata.normalize("NFC", os.path.relpath(path, self.root))
            if path.is_symlink():
                found[name] = os.fsencode(path.readlink())
            elif path.is_file():
                found[name] = path.read_bytes()
            elif path != self.path / DEFAULT_WORKSPACE:
                found[f"{name}/"] = None
        return found

    def _make(self, name, case):
        path = self.root / name
        if name.endswith("/"):
            path.mkdir(parents=True, exist_ok=True)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        data = encode(suffix(name), case.texts.get(name, filler(name)))
        path.write_bytes(data.ljust(case.sizes.get(name, 0) * 1000, b"\0"))
        day = case.dates.get(name, USUAL_AGE)
        if isinstance(day, date):
            changed = datetime.combine(day, time(12))
        else:
            changed = datetime.now() - timedelta(day)
        os.utime(path, (changed.timestamp(),) * 2)
