"""The stage where a trial's calls cannot be watched, as on macOS: a copy that is made beforehand.

It runs under the system's ordinary confinement, with the copy as its only writable folder. Nothing
tells what it was refused, so it counts as complete only if its text leaves no doubt (`doubts`).
"""

import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform import host
from desktop_agent.workspace.preview.doubts import doubt
from desktop_agent.workspace.preview.prefill import Prefill
from desktop_agent.workspace.preview.relocation import Copy, Usage, real_paths
from desktop_agent.workspace.preview.stage import Gap, Observed, Plan, Stage, launch
from desktop_agent.workspace.preview.visibility import only_programs


class CopiedStage(Stage):
    def __init__(self, plan: Plan, in_time: Callable[[], bool]) -> None:
        super().__init__(plan, in_time)
        assert host.sandbox
        self._backend = host.sandbox
        self._usage = Usage(self._backend.COPIES)
        self._top = tempfile.mkdtemp(prefix="desktop-agent-", dir=self._backend.COPIES)
        self.held.callback(_remove, self._top)
        self._copy = Copy(f"{self._top}/open", plan)
        self.scratch, self.prefix = self._copy.scratch, self._copy.root
        self._prefill: Prefill | None = None

    def start(self, script: str, folder: str) -> subprocess.Popen[bytes]:
        plan, copy = self.plan, self._copy
        # Refused that path, it would go on to make changes that the real run does not.
        if path := next((path for text in plan.commands for path in real_paths(plan, text)), ""):
            raise Problem(Gap("real", path).sentence)
        rules = replace(only_programs(plan.rules, plan.workspace), write=(Path(copy.folder),))
        copy.make()
        self._write_steps()
        mirror = copy.mirror(self._hold(copy.root, os.O_RDONLY), clones=True)
        self._prefill = Prefill(plan, mirror, self.in_time)
        self._prefill.fill()
        bash = shutil.which("bash", path=f"{os.defpath}:{rules.search_path}") or "bash"
        shell = ["/usr/bin/env", *map("=".join, copy.variables.items()), bash, "--norc", "-c"]
        return launch(self._backend.command(rules, [*shell, script, "bash", folder], Path("/")))

    def used(self) -> tuple[int, int]:
        return self._usage()

    def end(self) -> None:
        # The rule that lets the trial write goes by path, so a stray process of it loses the copy.
        with suppress(FileNotFoundError):
            os.rename(self._copy.folder, f"{self._top}/closed")

    def observed(self, report: Sequence[str]) -> Observed | None:
        if not (prefill := self._prefill):
            return None
        prefill.note_writes()
        return Observed(prefill.mirror, doubt(self.plan, prefill))


def _remove(top: str) -> None:
    """Whatever modes the trial has left."""
    for parent, folders, _ in os.walk(top):
        for name in folders:
            with suppress(OSError):
                if stat.S_ISDIR(os.lstat(folder := f"{parent}/{name}").st_mode):
                    os.chmod(folder, 0o700)
    shutil.rmtree(top, ignore_errors=True)
