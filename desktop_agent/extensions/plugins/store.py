"""Plugins on disk, with their approvals, settings and versions. All of it blocks.

plugins/NAME.py                       the plugin
plugin-data/NAME/DIGEST.py            each version by the agent that was approved
plugin-data/NAME/off                  present while it is switched off
plugin-data/NAME/settings.json        its settings, less the secrets
plugin-data/NAME/packages-DIGEST/     its dependencies
"""

import json
import os
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Literal

from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.resources import resource
from desktop_agent.extensions.plugins.outline import Outline, outline
from desktop_agent.system.files import write_atomically
from desktop_agent.system.paths import private_folder

LARGEST = 1_000_000  # bytes
# In the file itself, so that a copy or a new name does not make it the person's.
AGENT_HEADER = "# Written by the agent. It loads only as approved."


def digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()


@dataclass(frozen=True, slots=True)
class Plugin:
    """A file as it was read. What runs is this text, whatever the file says by then."""

    name: str
    author: Literal["shipped", "person", "agent"]
    path: Path
    source: str = field(default="", repr=False)
    outline: Outline = Outline()  # noqa: RUF009 (frozen)
    error: str = ""
    off: bool = False
    approved: bool = True  # its content, and the installing of its dependencies
    settings: dict[str, str] = field(default_factory=dict)
    packages: Path | None = None

    @property
    def access(self) -> frozenset[str] | None:
        """What it may use. None is the person's own rights, for shipped or undeclared code."""
        declared = self.outline.manifest.access
        if self.author == "agent":
            return declared or frozenset()
        return None if self.author == "shipped" else declared

    @property
    def unset(self) -> list[str]:
        """The labels of the settings that it needs first."""
        wanted = self.outline.manifest.settings
        return [s.label for s in wanted if s.required and s.name not in self.settings]

    @property
    def why_unusable(self) -> str:
        """Why it cannot be used; empty if it can, or if the person switched it off."""
        waiting = "" if self.approved else f"Look it over with /plugin approve {self.name}."
        return "" if self.off else self.error or waiting

    @property
    def usable(self) -> bool:
        return self.approved and not (self.error or self.off or self.unset)


@dataclass(frozen=True, slots=True)
class Version:
    """An approved version of a plugin that the agent wrote."""

    digest: str
    version: str
    approved: float  # when, in seconds since the epoch
    source: str = field(repr=False)


class PluginStore:
    """Reads and writes the plugins in the app's home."""

    def __init__(self, home: Path) -> None:
        self.folder = home / "plugins"
        self.data = home / "plugin-data"

    def scan(self) -> dict[str, Plugin]:
        """Read all plugins. One in the plugins folder replaces a shipped one of its name."""
        found = {}
        for folder in (resource("plugins"), self.folder):
            for file in sorted(_listing(folder)):
                if file.endswith(".py") and not file.startswith((".", "_")):
                    found[file[:-3]] = self._read(folder / file)
        return found

    def draft(self, name: str, source: str) -> Plugin:
        """What the agent wrote, as it would be once saved."""
        source = f"{AGENT_HEADER}\n{source.replace(AGENT_HEADER, '').strip()}\n"
        plugin = Plugin(name, "agent", self.folder / f"{name}.py", source, approved=False)
        return self._outlined(plugin)

    def save(self, name: str, source: str) -> None:
        """Make this the approved content of one of the agent's plugins."""
        data, path = private_folder(self.data / name), private_folder(self.folder) / f"{name}.py"
        with suppress(FileNotFoundError):
            former = path.read_bytes()
            known = data / f"{sha256(former).hexdigest()}.py"
            if former != source.encode() and not known.exists():  # an edit by hand
                write_atomically(known.with_suffix(".replaced"), former)
        if not (version := data / f"{digest(source)}.py").exists():
            write_atomically(version, source.encode())
        write_atomically(path, source.encode())

    def versions(self, name: str) -> list[Version]:
        """The approved versions of a plugin, newest first."""
        texts = {path: path.read_bytes().decode() for path in (self.data / name).glob("*.py")}
        found = (
            Version(path.stem, outline(text).manifest.version, path.stat().st_mtime, text)
            for path, text in texts.items()
            if digest(text) == path.stem
        )
        return sorted(found, key=lambda version: -version.approved)

    def enable(self, name: str, on: bool) -> None:
        switch = private_folder(self.data / name) / "off"
        if on:
            switch.unlink(missing_ok=True)
        else:
            switch.touch()

    def configure(self, name: str, settings: dict[str, str]) -> None:
        path = private_folder(self.data / name) / "settings.json"
        write_atomically(path, json.dumps(settings, indent=2).encode())

    def delete(self, name: str) -> None:
        (self.folder / f"{name}.py").unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.rmtree(self.data / name)

    def _read(self, path: Path) -> Plugin:
        name = path.name[:-3]
        kept = _listing(self.data / name)
        author: Literal["shipped", "person"] = "person" if path.parent == self.folder else "shipped"
        plugin = Plugin(name, author, path, off="off" in kept)
        try:
            plugin = replace(plugin, source=_text(path))
            versions = [file for file in kept if file.endswith(".py")]
            if author == "person" and (versions or AGENT_HEADER in plugin.source):
                approved = f"{digest(plugin.source)}.py" in versions
                plugin = replace(plugin, author="agent", approved=approved)
            plugin = self._outlined(plugin)
            if "settings.json" in kept:
                plugin = replace(plugin, settings=_settings(self.data / name / "settings.json"))
        except RecursionError:
            return replace(plugin, error="Its code is nested too deeply.")
        except (Problem, OSError) as error:
            return replace(plugin, error=str(as_problem(error)))
        wanted = plugin.outline.manifest.dependencies and plugin.packages
        return replace(plugin, approved=False) if wanted and wanted.name not in kept else plugin

    def _outlined(self, plugin: Plugin) -> Plugin:
        found = outline(plugin.source.removeprefix("\ufeff"))
        if plugin.author == "agent" and any(command.pattern for command in found.commands):
            raise Problem(
                "A command by the agent cannot have a pattern: it could catch any message."
            )
        wanted, packages = found.manifest.dependencies, None
        if plugin.author != "shipped" and (wanted or getattr(sys, "frozen", False)):
            key = digest(repr((sorted(wanted), sys.version_info[:2])))[:16]
            packages = self.data / plugin.name / f"packages-{key}"
        return replace(plugin, outline=found, packages=packages)


def _listing(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def _text(path: Path) -> str:
    if not path.is_file() or path.stat().st_size > LARGEST:
        raise Problem(f"A plugin is a file of up to {LARGEST:,} bytes.")
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError:
        raise Problem("The file is not UTF-8 text.") from None


def _settings(path: Path) -> dict[str, str]:
    try:
        return {name: str(value) for name, value in json.loads(path.read_bytes()).items()}
    except (ValueError, AttributeError):
        raise Problem(f"{path} is damaged; save the plugin's settings again.") from None
