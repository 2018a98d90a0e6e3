"""What a confined command may reach, in terms that every system's sandbox can take."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from desktop_agent.core.errors import Problem
from desktop_agent.core.workspace import Workspace
from desktop_agent.system.platform.loopback import Loopback

GIT_SETTINGS = "git-settings"  # in `Rules.support`; git starts at its file "config"
# They lead to services that no confined command can reach.
SESSION_VARIABLES = ("DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "SSH_AUTH_SOCK")


@dataclass(frozen=True, slots=True)
class Rules:
    """What a confined command may reach. The paths exist; each kind overrides those above."""

    read: tuple[Path, ...]
    write: tuple[Path, ...]
    protect: tuple[Path, ...]  # read-only, within `write`
    hide: tuple[Path, ...]
    reveal: tuple[Path, ...]  # read-only, within the app's home
    network: bool  # all of it, as a plugin may have
    home: Path
    support: Path  # the sandbox's own files
    search_path: str  # the command's PATH
    git_folders: tuple[Path, ...] = ()  # the workspace, if git may meet hidden files in it
    loopback: Loopback | None = None  # that it shares with other commands
    proxy_port: int = 0  # on that loopback, its way to the network
    # The inode of each secret's folder, which a confined job may have moved since it was found.
    holders: Mapping[Path, int] = field(default_factory=dict)

    @property
    def immovable(self) -> list[Path]:
        """Folders that must not move: a move would carry the app's home out from under its rule."""
        return [
            parent
            for parent in reversed(self.home.parents)
            if any(folder in parent.parents for folder in self.write)
        ]


class SandboxBackend(Protocol):
    """One system's way to enforce `Rules`. A module implements it."""

    NAME: str
    COPIES: str  # a folder for a preview's copy, whose file system never reuses an inode's number
    HIDES_BY_MOUNTS: bool  # it covers a secret, as opposed to denying its path
    GUARDS_GIT: bool  # it keeps git from the part of a working tree that is out of reach

    @property
    def STAGE(self) -> Literal["mounted", "guarded", "copied"]:
        """The kind of trial that a preview can have in it."""

    def missing(self) -> str:
        """What this computer lacks for it, as a sentence; empty if nothing."""

    def advice(self) -> str:
        """What the person can do when it does not work; empty if nothing."""

    def upgrade(self) -> str:
        """How the person can get a sandbox with a fuller preview; empty if there is none."""

    def support_files(self, support: Path) -> dict[str, bytes]:
        """The files, by name, that `command` expects in that folder."""

    def git_settings_place(self, support: Path) -> Path:
        """Where a command finds the folder `support / GIT_SETTINGS`."""

    def loopback(self, helper_env: dict[str, str]) -> Loopback | None:
        """A new loopback for commands to share, if there can be one. Blocking."""

    def command(self, rules: Rules, argv: list[str], folder: Path) -> list[str]:
        """The command line that runs `argv` confined, in `folder`."""


def real_folders(workspace: Workspace) -> tuple[Path, ...]:
    folders = outermost(workspace.folders)
    for folder in folders:
        if folder == folder.parent:
            raise Problem("A command cannot be confined to the whole disk.")
        if folder.resolve() != folder:
            raise Problem(f"The workspace folder {folder} has been replaced by a link.")
    return folders


def within(folders: Iterable[Path], paths: Iterable[Path]) -> tuple[Path, ...]:
    """The outermost of the paths that lie in one of the folders."""
    starts = tuple(f"{folder}/" for folder in folders)
    return outermost(path for path in paths if f"{path}/".startswith(starts))


def outermost(paths: Iterable[Path]) -> tuple[Path, ...]:
    """The paths that lie in none of the others."""
    kept: list[tuple[str, ...]] = []
    by_parts = {path.parts: path for path in paths}
    for parts in sorted(by_parts):
        if not kept or parts[: len(kept[-1])] != kept[-1]:
            kept.append(parts)
    return tuple(by_parts[parts] for parts in kept)
