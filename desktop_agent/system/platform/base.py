"""The interface to the operating system. Every command imports it, so its parts load on use."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from asyncio.subprocess import Process
    from collections.abc import Callable, Sequence
    from io import FileIO
    from pathlib import Path
    from subprocess import Popen

    from desktop_agent.core.journal import Journal
    from desktop_agent.system.platform.desktop import Desktop
    from desktop_agent.system.platform.files import Files
    from desktop_agent.system.platform.login import LoginItem
    from desktop_agent.system.platform.process_tree import Launcher
    from desktop_agent.system.platform.sandbox import SandboxBackend
    from desktop_agent.system.platform.shell import ShellSyntax
    from desktop_agent.system.platform.watcher import FolderWatcher


class Freezer(Protocol):
    """Suspends a confined process, in a way that it cannot undo."""

    async def freeze(self) -> bool:
        """Whether all of it is now suspended. If not, it must be ended."""

    async def thaw(self) -> bool:
        """Whether it runs again. If not, something has killed it meanwhile."""

    def close(self) -> None:
        """Kill whatever is suspended, without letting it run again."""


class Host(ABC):
    """One operating system. What is not abstract is the behaviour where nothing better exists."""

    name: str
    has_signals = False  # SIGTERM, SIGHUP and SIGWINCH reach an event loop
    has_unix_sockets = False
    prompts_without_stdin = False  # the terminal can be read while stdin is a pipe
    can_fork = False  # safely, with no exec afterwards
    can_preview = False  # a command can be tried on a mirror of the files
    longest_secret = 100_000  # characters in one entry of the keyring
    has_global_keys = False  # an app can ask for keys that work in every program
    is_freedesktop = False  # the desktop is X11 or Wayland, with D-Bus
    creation_flags = 0  # for every child process, so that it opens no console window

    @property
    @abstractmethod
    def shell(self) -> ShellSyntax:
        """How to write a command for the shell that `launcher` starts."""

    @property
    @abstractmethod
    def files(self) -> Files:
        """File operations that need the system's help."""

    @property
    @abstractmethod
    def login_item(self) -> LoginItem:
        """What starts the app when the person logs in."""

    @property
    def sandbox(self) -> SandboxBackend | None:
        """What confines commands here, if anything does. Blocks the first time."""
        return None

    def why_no_journal(self) -> str:
        """Why there can be no write journal here, or "" if there can. Blocks the first time."""
        return f"{self.name} offers none."

    def journal(self, writable: Sequence[Path] | None = None) -> Journal:
        """A new write journal. For a confined process, give the folders that it can change."""
        raise NotImplementedError

    def find_program(self, name: str, path: str | None = None) -> str | None:
        """Where a program is, on this PATH or our own; never in the current folder. Blocking."""
        import shutil

        return shutil.which(name, path=path)

    def gains_privilege(self, program: str) -> bool:
        """Whether the program at this path gains rights as it starts, which a journal forbids."""
        return False

    @abstractmethod
    def launcher(self, helper_env: dict[str, str]) -> Launcher:
        """A new launcher of scripts. A helper process of its own, if any, gets `helper_env`."""

    @abstractmethod
    def kill_group(self, process: Process) -> None:
        """Kill a child that has its own session, and where possible all that it started."""

    @abstractmethod
    def lock(self, file: int) -> None:
        """Lock an open file until it closes, or raise `BlockingIOError` or `PermissionError`."""

    def tethered(self, command: list[str]) -> AbstractContextManager[list[str]]:
        """Wrap an MCP server's command so that it ends with the app, even after a crash."""
        return nullcontext(command)  # on Windows the SDK's job object sees to that

    def with_app_opener(
        self,
        env: dict[str, str],
        shims: Path,
        for_person: Callable[[dict[str, str]], dict[str, str]],
    ) -> dict[str, str]:
        """An environment in which apps open outside the command that asks for them. Blocking.

        `shims` is a folder to keep scripts in, and `for_person` makes an app's own environment.
        """
        return env

    def desktop(self, toolkit: str, folder: Path) -> Desktop:
        """The desktop, given Qt's name for its platform. `folder` keeps what it has granted.

        Blocking: it loads libraries.
        """
        from desktop_agent.system.platform.desktop import Desktop

        return Desktop()

    async def notify(self, title: str, text: str, clicked: Callable[[], object]) -> None:
        """Where `is_freedesktop`, show a notification until it is closed or this is cancelled."""
        raise NotImplementedError

    def freezer(self, sandbox: int, writable: Sequence[Path]) -> Freezer | None:
        """A freezer for what runs inside the sandbox with this process id, if there can be one."""
        return None

    def folder_watcher(self) -> FolderWatcher | None:
        """A new watcher of folders, if there can be one."""
        return None

    def listening_sockets(self, pid: int) -> set[tuple[str, int]]:
        """The TCP sockets on which a process awaits connections: an identity and a port each."""
        import psutil

        return {
            (f"{pid}:{connection.fd}", connection.laddr.port)
            for connection in psutil.Process(pid).net_connections("tcp")
            if connection.status == psutil.CONN_LISTEN
        }

    def limit_memory(self, size: int) -> None:  # noqa: B027
        """Keep this process from allocating more than `size` bytes, where that can be done."""

    def wipe_variables(self, names: Sequence[str]) -> None:  # noqa: B027
        """Blank these in the environment that this process started with, which others can see."""

    def login_environment(self, env: dict[str, str]) -> dict[str, str]:
        """The variables of the person's login shell, if `env` may lack them. Blocking."""
        return {}

    def reveal_command(self, path: Path) -> list[str]:
        """What shows a file, selected, in the file manager; nothing where no program does that."""
        return []

    @abstractmethod
    def find_browser(self, env: dict[str, str]) -> Path | None:
        """The installed Chrome, Edge or Chromium, for a person with this environment. Blocking."""

    @abstractmethod
    def start_browser(
        self, arguments: list[str], env: dict[str, str]
    ) -> tuple[Popen[bytes], FileIO, FileIO]:
        """Start it with --remote-debugging-pipe. The files take its commands and give answers."""

    def has_screen(self, env: dict[str, str]) -> bool:
        """Whether a program with this environment can open a window."""
        return True

    def install_hint(self, *, apt: str, brew: str, winget: str) -> str:
        """How to install a program, given its name in each package manager."""
        return f"On Debian or Ubuntu: sudo apt-get install {apt}"
