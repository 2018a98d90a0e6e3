"""Confinement: bubblewrap or Landlock on Linux, Seatbelt on macOS."""

import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from threading import Lock, Thread
from uuid import uuid4

from desktop_agent.core.errors import Problem
from desktop_agent.core.journal import Journal
from desktop_agent.core.workspace import Workspace
from desktop_agent.system.environment import command_environment, own_environment
from desktop_agent.system.paths import private_folder
from desktop_agent.system.platform import host
from desktop_agent.system.platform.loopback import Loopback
from desktop_agent.system.platform.sandbox import (
    GIT_SETTINGS,
    Rules,
    outermost,
    real_folders,
    within,
)
from desktop_agent.system.sandbox.git_settings import GitSettings
from desktop_agent.system.sandbox.quarantine import WriteWatch, writers_running
from desktop_agent.system.sandbox.recheck import MOVING, rechecked
from desktop_agent.system.sandbox.repositories import GitAccess, git_access
from desktop_agent.system.sandbox.scan import keep_current, scan_workspace
from desktop_agent.system.sandbox.toolchains import Toolchains, credentials, toolchains
from desktop_agent.system.script_python import script_folders


@dataclass(frozen=True, slots=True)
class Confinement:
    """One command's sandbox. Call it to wrap the command, and `quarantine` afterwards."""

    rules: Rules
    secrets: Sequence[Path] = ()  # of the workspace
    watch: WriteWatch | None = None  # if it can write
    contested: bool = False  # another confined command could move folders during the scan

    def __call__(self, argv: list[str], folder: Path) -> list[str]:
        assert host.sandbox
        holders = self.rules.holders if host.sandbox.HIDES_BY_MOUNTS else {}
        if holders and (self.contested or writers_running(self.rules.home)):
            argv = rechecked(argv, holders)
        if self.watch:
            self.watch.begin()
        return host.sandbox.command(self.rules, argv, folder)

    def quarantine(self, journal: Journal | None = None, *, ended: bool = True) -> tuple[Path, ...]:
        """Rename to NAME.blocked the new files that another program would run, and list them.

        Blocking; call it before the step closes, and for a job again when that has `ended`. The
        command's `journal` is told, so that Undo finds them.
        """
        if not self.watch:
            return ()
        blocked = self.watch.quarantine(journal)
        if ended:
            self.watch.end()
        return blocked


class Sandbox:
    """Works out the rules for confined commands."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self._git: GitSettings | None = None
        self._git_lock = Lock()

    def probe(self) -> str:
        """Why commands cannot be confined here, or "" if they can. Blocks the first time."""
        return self._why_unavailable

    def why_no_network(self) -> str:
        """Why a confined command cannot be given the network, or "" if it can. As `probe`."""
        return self.probe() or self._why_no_loopback

    def lacks_repository(self, workspace: Workspace) -> bool:
        """Whether git needs more than these folders, which the network would hide. Blocking."""
        git = git_access(real_folders(workspace), self.home)
        return bool(git.read or git.write)

    def warm(self, workspace: Workspace) -> None:
        """Start the search for secrets that `confine` would wait for. It returns at once."""

        def start() -> None:
            with suppress(Problem, OSError):  # `confine` reports it
                for folder in real_folders(workspace):
                    keep_current(folder, self.home)

        Thread(target=start, name="sandbox-warm", daemon=True).start()

    def confine(
        self,
        workspace: Workspace,
        *,
        protect: Sequence[Path] = (),
        read_only: bool = False,
        read: Sequence[Path] = (),
        network: bool = False,
        loopback: Loopback | None = None,
        proxy_port: int = 0,
    ) -> Confinement:
        """Prepare one command, from the workspace as it is now. Blocking.

        `protect` paths cannot be written, moved or deleted; `read` paths are also visible.
        `network` is all of it; a command gets only a `loopback`, and perhaps a proxy on that.
        """
        if obstacle := self.probe():
            raise Problem(obstacle)
        chosen = real_folders(workspace)
        # With the network, a command sees only the folders that the person was shown.
        git = GitAccess() if network or proxy_port else git_access(chosen, self.home)
        folders = outermost((*chosen, *git.write))
        read = (*read, *git.read)
        contested = writers_running(self.home)
        found = scan_workspace(folders, self.home)
        if contested and not found.settled:
            raise Problem(f"{MOVING} Try again, or stop the background job.")
        rules = self.rules(
            read=(*read, *folders) if read_only else read,
            write=() if read_only else folders,
            protect=(*protect, *git.protect, *found.run_later_targets()),
            hide=(*found.secrets, *found.unlisted, *(s for p in git.read for s in credentials(p))),
            network=network,
        )
        rules = replace(rules, loopback=loopback, proxy_port=proxy_port)
        if git.in_repository or within(chosen, rules.hide):
            rules = replace(rules, git_folders=chosen)
        # A secret in a folder that is hidden as a whole has no mount of its own.
        hidden = (self.home, *self._toolchains.secrets, *found.unlisted, *found.secrets)
        holders = {path: found.holders[path] for path in outermost(hidden) if path in found.holders}
        rules = replace(rules, holders=holders)
        if read_only:
            return Confinement(rules, found.secrets, None, contested)
        watch = WriteWatch(self.home, folders, found.run_later.values(), found.unlisted)
        return Confinement(rules, found.secrets, watch, contested)

    def rules(
        self,
        *,
        read: Sequence[Path] = (),
        write: Sequence[Path] = (),
        protect: Sequence[Path] = (),
        hide: Sequence[Path] = (),
        network: bool = False,
    ) -> Rules:
        """Add to the given paths what every confined command may and may not see."""
        git, read = self._git_settings(), (*read, *script_folders())
        hooks = [path for path in git.hooks if path.resolve() == path]
        protect = (*protect, *hooks, *(path.resolve() for path in git.sources))
        hide = (*hide, *(secret for path in hooks for secret in credentials(path)))
        visible = [*self._toolchains.present(), *(p for p in (*read, *hooks) if p.exists())]
        readable = outermost(path for path in visible if not path.is_relative_to(self.home))
        if any(folder.is_relative_to(self.home) for folder in write):
            raise Problem("A confined command cannot work in Desktop Agent's own data folder.")
        write = [folder for folder in write if folder.is_dir()]
        hidden = within((*readable, *write), (self.home, *self._toolchains.secrets, *hide))
        guarded = within(write, protect)
        return Rules(
            read=readable,
            write=tuple(write),
            protect=tuple(path for path in guarded if path.exists()),
            hide=tuple(path for path in hidden if path.exists()),
            reveal=tuple(path for path in read if path.is_relative_to(self.home)),
            network=network,
            home=self.home,
            support=self._support,
            search_path=command_environment()["PATH"],
        )

    def _git_settings(self) -> GitSettings:
        """The person's git settings as they are now, with their copies in place."""
        with self._git_lock:
            if not self._git or self._git.outdated:
                folder = private_folder(self._support / GIT_SETTINGS)
                place = host.sandbox.git_settings_place(self._support) if host.sandbox else folder
                self._git = GitSettings(place)
                _publish(folder, self._git.files)
            return self._git

    @cached_property
    def _toolchains(self) -> Toolchains:
        return toolchains(command_environment().get("PATH", ""), Path.home())

    @cached_property
    def _support(self) -> Path:
        folder = private_folder(private_folder(self.home) / "sandbox")
        _publish(folder, host.sandbox.support_files(folder) if host.sandbox else {})
        return folder

    @cached_property
    def _why_no_loopback(self) -> str:
        if not (host.sandbox and (loopback := host.sandbox.loopback(own_environment()))):
            return "Confined commands cannot share a loopback here; that takes nsenter."
        loopback.close()
        return ""

    @cached_property
    def _why_unavailable(self) -> str:
        if not host.sandbox:
            return "This system has no sandbox for commands."
        if missing := host.sandbox.missing():
            return missing
        trial = Confinement(self.rules())(["/bin/sh", "-c", ":"], Path("/"))
        try:
            done = subprocess.run(
                trial,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=command_environment(),
                timeout=20,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired):
            return "The sandbox did not start."
        if done.returncode == 0:
            return ""
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0].rstrip(".")
        return f"This system does not let the sandbox start ({cause})."


def _publish(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        # Another process may be reading these, so they are never seen half written.
        draft = folder / f"{name}.{uuid4().hex}"
        draft.parent.mkdir(exist_ok=True)
        draft.write_bytes(data)
        draft.chmod(0o700)
        draft.replace(folder / name)
