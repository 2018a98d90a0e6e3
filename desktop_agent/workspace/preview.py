"""What a plan would change, found by a trial run that changes nothing."""

import asyncio
import os
import re
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.workspace import Change, Explanation, Preview, Workspace
from desktop_agent.system.paths import is_secret
from desktop_agent.system.platform import host
from desktop_agent.system.platform.sandbox import real_folders, within
from desktop_agent.system.sandbox import Sandbox
from desktop_agent.system.sandbox.scan import scan_workspace
from desktop_agent.workspace.explain import written_beyond
from desktop_agent.workspace.overlay import Overlay
from desktop_agent.workspace.trial import Limits, TrialResult, missing, trial

_LARGE = 64_000  # bytes; what a second try covers with blanks
_NO_NETWORK = "The preview has no network, so the real run may change more."
_NO_ROOM = "No space left on device"
_REFUSED = re.compile(
    r"Read-only file system|Permission denied|Operation not permitted|cross-device link"
    r"|Device or resource busy|command not found|/[^\n]{0,300}No such file or directory"
    r"|No such file or directory: '/"
)
_NOT_RENAMED = re.compile(r"^.*cross-device link.*$", re.IGNORECASE | re.MULTILINE)
_EXHAUSTED = re.compile(
    r"cannot allocate|MemoryError|out of memory|memory exhausted|fork: ", re.IGNORECASE
)


async def preview(
    sandbox: Sandbox,
    workspace: Workspace,
    commands: Sequence[str],
    folder: Path,
    explanations: Sequence[Explanation] = (),
    limits: Limits = Limits(),  # noqa: B008
) -> Preview:
    """Try the commands in order from `folder`, halting at a failure. Never raises a `Problem`."""
    if not host.can_preview:
        return Preview(incomplete="There is no preview on this system.")
    job = _Job(sandbox, workspace, commands, folder, limits, threading.Event())
    try:
        found = await asyncio.to_thread(job.run)
    except (Problem, OSError) as error:
        return Preview(incomplete=str(as_problem(error)))
    finally:
        job.stop.set()
    return Preview(found.changes, _known_gaps(explanations, workspace) or found.incomplete)


@dataclass(frozen=True, slots=True)
class _Layout:
    """What an attempt does about the ways in which an overlay differs from a disk."""

    cover_large: bool = False  # it copies each file that it moves; blanks take no room
    copied: tuple[Path, ...] = ()  # it cannot rename a folder of the lower layer


@dataclass(frozen=True, slots=True)
class _Job:
    sandbox: Sandbox
    workspace: Workspace
    commands: Sequence[str]
    folder: Path
    limits: Limits
    stop: threading.Event

    def run(self) -> Preview:
        if obstacle := self.sandbox.probe() or missing():
            raise Problem(f"There is no preview. {obstacle}")
        deadline = time.monotonic() + self.limits.seconds
        layout = _Layout()
        best, better = self._attempt(deadline, layout)
        while better != layout and self._in_time(deadline):
            layout = better
            try:
                found, better = self._attempt(deadline, layout)
            except OSError:  # the copies do not fit
                better = replace(layout, cover_large=True)
                continue
            if not found.incomplete or len(found.changes) > len(best.changes):
                best = found
        return best

    def _in_time(self, deadline: float) -> bool:
        return not self.stop.is_set() and time.monotonic() < deadline

    def _attempt(self, deadline: float, layout: _Layout) -> tuple[Preview, _Layout]:
        """Run the trial once. Also returns the layout that would take the plan further."""
        home = self.sandbox.home
        folders = real_folders(self.workspace)
        found = scan_workspace(folders, home)
        rules = self.sandbox.rules(write=folders, hide=found.unlisted)
        with trial(rules, self.folder, len(self.commands), self.limits) as running:
            overlay = Overlay(running.scratch, rules.write, home)
            covered = [path for secret in found.secrets for path, _ in overlay.files(secret)]
            for folder in rules.write if layout.cover_large else ():
                covered += (path for path, file in overlay.files(folder) if file.size > _LARGE)
            copied = (path for folder in layout.copied for path, _ in overlay.files(folder))
            overlay.lay_out(covered, takewhile(lambda _: self._in_time(deadline), copied))
            if layout.copied and not self._in_time(deadline):
                raise TimeoutError
            outcome = running.run(self.commands, deadline, self.stop)
            if self.stop.is_set():
                return Preview(incomplete="The preview was stopped."), layout
            full = overlay.is_full() or _NO_ROOM in outcome.output
            why = self._why_incomplete(outcome, overlay.blanks_read(), full=full)
            changes = overlay.changes(self.workspace)
        renamed = within(folders, (*layout.copied, *self._not_renamed(outcome.output)))
        better = _Layout(layout.cover_large or full, renamed)
        return Preview(changes, why or self._shared(changes)), better

    def _not_renamed(self, output: str) -> list[Path]:
        """The folders that git, Python and Node name when the overlay will not rename them."""
        names = (re.search("'(.+?)'", line[:4096]) for line in _NOT_RENAMED.findall(output))
        starts = (self.folder, *self.workspace.folders)
        paths = (start / name[1] for name in names if name for start in starts)
        real = (Path(os.path.realpath(path)) for path in paths if os.path.isdir(path))
        return [path for path in real if path not in self.workspace.folders]

    def _shared(self, changes: Sequence[Change]) -> str:
        """A warning of hard links, which an overlay separates but a real write changes together."""
        for change in changes:
            if change.kind == "modified" and not change.folder:
                with suppress(OSError):
                    if os.lstat(self.workspace.root / change.path).st_nlink > 1:
                        return f"{change.path} has hard links, which the real run may change too."
        return ""

    def _why_incomplete(self, outcome: TrialResult, blanks: list[str], *, full: bool) -> str:
        limit = f"{self.limits.disk // 10**6:,} MB or {self.limits.files:,} files" * full
        if limit := outcome.stopped or limit:
            return f"The preview stopped at its limit of {limit}."
        if blanks:
            path = Path(blanks[0])
            reason = "is secret" if is_secret(path) else "is large"
            return f"The preview could not read {self.workspace.name(path)}, which {reason}."
        if outcome.lacked_network:
            return _NO_NETWORK
        if _EXHAUSTED.search(outcome.output):
            return "The preview reached its limit of memory or processes."
        if outcome.code != 0:
            which = f"Command {outcome.passed + 1}" if len(self.commands) > 1 else "The command"
            last = outcome.output.strip().rpartition("\n")[2][:200].rstrip(".")
            return f"{which} failed in the preview ({last or f'exit code {outcome.code}'})."
        if outcome.left_running:
            return "The preview ended while something was still running in the background."
        if _REFUSED.search(outcome.output):
            return "The preview could not reach a file that the real run may."
        return ""


def _known_gaps(explanations: Sequence[Explanation], workspace: Workspace) -> str:
    """What the explanations show that the trial lacked, even if no command complained."""
    for explanation in explanations:
        if explanation.network:
            return _NO_NETWORK
        if explanation.privilege:
            return "The preview has no privileges, so the real run may change more."
        for name in (*explanation.outside, *written_beyond(explanation, workspace)):
            return f"The preview leaves out {name}, outside the workspace."
    return ""
