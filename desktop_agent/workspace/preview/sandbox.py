"""The sandbox of a trial: the system's programs, and empty file systems for the mirror."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from desktop_agent.system.platform.linux import bubblewrap
from desktop_agent.system.platform.linux.programs import system_program
from desktop_agent.system.platform.sandbox import Rules, within
from desktop_agent.workspace.preview.visibility import TEMPORARY, Visibility

SCRATCH = "/dev/shm"  # the trial's own; what is written there is not listed
CACHE = f"{SCRATCH}/.cache"
NPM_CACHE = f"{SCRATCH}/.npm"
_ENVIRONMENT = {
    "TMPDIR": TEMPORARY,
    "XDG_CACHE_HOME": CACHE,
    "npm_config_cache": NPM_CACHE,  # where it writes a log of every run
    # The mirror's inodes are not those in git's index, so git would read every file again.
    "GIT_CONFIG_PARAMETERS": "'core.checkstat=minimal'",
}


@dataclass(frozen=True, slots=True)
class Layout:
    """What is mounted where. No real folder is writable, and none of the person's is mounted."""

    rules: Rules
    visibility: Visibility
    workspace: Sequence[Path]
    drives: Sequence[Path]  # each has a file system of its own, so that moves fail as they would
    inner: Sequence[Path]  # workspace folders within the system's, which need one too

    @classmethod
    def of(cls, rules: Rules, workspace: Sequence[Path]) -> "Layout":
        visibility = Visibility(workspace, rules.home)
        shared = tuple(path for path in rules.read if not within(workspace, [path]))
        hidden = tuple(path for path in within(shared, rules.hide) if not within(workspace, [path]))
        drives = [path for path in visibility.drives() if not within(shared, [path])]
        rules = replace(rules, read=shared, write=(), protect=(), hide=hidden)
        inner = [folder for folder in within(shared, workspace) if folder.is_dir()]
        return cls(rules, visibility, workspace, drives, inner)

    @property
    def bwrap(self) -> str:
        return system_program("bwrap")

    def command(self, seccomp: int, script: str, *arguments: str) -> list[str]:
        """The command line that runs a bash script in it. `seccomp` holds the sandbox's filter."""
        first = [word for path in (SCRATCH, *self.drives) for word in ("--tmpfs", str(path))]
        first += [*self._links(), "--dir", TEMPORARY]
        words = [self.bwrap, "--seccomp", str(seccomp), *bubblewrap.options(self.rules, first)]
        for folder in self.workspace:
            words += ["--tmpfs" if folder in self.inner else "--dir", str(folder)]
        for name, value in _ENVIRONMENT.items():
            words += ["--setenv", name, value]
        if os.getuid() == 0:  # like the real root, it may write a read-only file of its own
            words += ["--cap-add", "CAP_DAC_OVERRIDE"]
        words += ["--remount-ro", "/dev", "--chdir", "/", "--", system_program("bash")]
        return [*words, "--norc", "-c", script, "bash", *arguments]

    def _links(self) -> Iterator[str]:
        """Options that make the links on the way to a mount, which would otherwise be folders."""
        ways = {Path.home(), *(path.parent for path in self.rules.read)}
        steps = {step for way in ways for step in (way, *way.parents)}
        links = {step.parent.resolve() / step.name for step in steps if step.is_symlink()}
        for link in sorted(links):
            # Relative, since bubblewrap follows it before the sandbox has its own root.
            text = os.path.relpath(target := link.resolve(), link.parent)
            yield from ("--dir", str(target), "--symlink", text, str(link))
