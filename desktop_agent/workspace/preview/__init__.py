"""What a plan would change, found by a trial run that changes nothing.

The plan runs in a sandbox whose file systems are empty and in memory. It is stopped at each call
on a path (`calls`), and what it asks for is first copied in from the real files (`mirror`). So a
preview costs what the plan looks at, and what is not copied in cannot be seen.
"""

import asyncio
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.workspace import Explanation, Preview, Workspace
from desktop_agent.system.platform import host
from desktop_agent.system.platform.sandbox import real_folders
from desktop_agent.system.sandbox import Sandbox
from desktop_agent.workspace.preview.basis import Basis
from desktop_agent.workspace.preview.limits import Limits
from desktop_agent.workspace.preview.scripts import Step


class Tried(NamedTuple):
    """A preview, and the state of the real files that it rests on."""

    preview: Preview
    basis: Basis


async def preview(
    sandbox: Sandbox,
    workspace: Workspace,
    steps: Sequence[Step],
    folder: Path,
    explanations: Sequence[Explanation] = (),
    limits: Limits = Limits(),  # noqa: B008
) -> Tried:
    """Try the steps in order from `folder`, halting at a failure. Never raises a `Problem`."""
    if not host.can_preview:
        return Tried(Preview(incomplete="There is no preview on this system."), Basis())
    stop = threading.Event()

    def run() -> Tried:
        # These load only where there is a preview, and off the UI thread.
        from desktop_agent.workspace.preview.report import report
        from desktop_agent.workspace.preview.sandbox import Layout
        from desktop_agent.workspace.preview.trial import trial

        if obstacle := sandbox.probe():
            raise Problem(f"There is no preview. {obstacle}")
        folders = real_folders(workspace)
        layout = Layout.of(sandbox.rules(write=folders), folders)
        with trial(layout, steps, folder, limits, stop) as result:
            if stop.is_set():
                raise Problem("The preview was stopped.")
            return Tried(report(result, workspace, explanations), result.mirror.basis)

    try:
        return await asyncio.to_thread(run)
    except (Problem, OSError) as error:
        return Tried(Preview(incomplete=str(as_problem(error))), Basis())
    finally:
        stop.set()
