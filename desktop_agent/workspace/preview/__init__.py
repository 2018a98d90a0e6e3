"""What a plan would change, found by a trial run that changes nothing.

The plan runs in a sandbox, on a mirror of the real files. On Linux it is stopped at each call on a
path (`calls`), and what it asks for is first copied in (`mirror`). So a preview costs what the plan
looks at, and what is not copied in cannot be seen. Each kind of sandbox has its `Stage`.
"""

import asyncio
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.workspace import Explanation, Preview, Workspace
from desktop_agent.system.platform import host
from desktop_agent.system.platform.sandbox import real_folders
from desktop_agent.system.sandbox import Sandbox
from desktop_agent.workspace.preview.basis import Basis
from desktop_agent.workspace.preview.limits import Limits
from desktop_agent.workspace.preview.scripts import Step

if TYPE_CHECKING:
    from desktop_agent.workspace.preview.stage import Stage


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
        from desktop_agent.workspace.preview.stage import CannotWatch, Plan
        from desktop_agent.workspace.preview.trial import trial

        if obstacle := sandbox.probe():
            raise Problem(f"There is no preview. {obstacle}")
        folders = real_folders(workspace)
        rules = sandbox.rules(write=folders)
        plan = Plan(steps, folder, workspace.root, folders, explanations, rules, limits)
        for kind in _stages():
            with suppress(CannotWatch), trial(kind, plan, stop) as result:
                if stop.is_set():
                    break
                return Tried(report(result, workspace, explanations), result.seen.mirror.basis)
        raise Problem("The preview was stopped.")

    try:
        return await asyncio.to_thread(run)
    except (Problem, OSError) as error:
        return Tried(Preview(incomplete=str(as_problem(error))), Basis())
    finally:
        stop.set()


def _stages() -> "Iterator[type[Stage]]":
    """The kinds of stage that this system's sandbox has, the best first. Blocking."""
    assert host.sandbox
    if host.sandbox.STAGE == "mounted":
        from desktop_agent.workspace.preview.mounted import MountedStage

        yield MountedStage
    elif host.sandbox.STAGE == "guarded":
        from desktop_agent.workspace.preview.guarded import GuardedStage

        yield GuardedStage
    from desktop_agent.workspace.preview.copied import CopiedStage

    yield CopiedStage
