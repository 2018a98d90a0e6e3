"""Moving, renaming, copying and deleting many files in one call."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

from desktop_agent.core.actions import Action, Effect, Grant, Result
from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.toolbox import USUAL
from desktop_agent.core.tools import tool
from desktop_agent.core.workspace import Workspace
from desktop_agent.system.paths import RUN_LATER, is_secret_name
from desktop_agent.tools.context import OUTSIDE, RUNS_LATER, SECRET, ToolContext, running
from desktop_agent.workspace.bulk import describe
from desktop_agent.workspace.bulk.plan import IfTaken, Plan, Planner
from desktop_agent.workspace.bulk.rules import Rule, check
from desktop_agent.workspace.bulk.run import Run, first_change
from desktop_agent.workspace.bulk.steps import file_operations, with_new_files
from desktop_agent.workspace.planned import PlannedFiles

_LISTED = 30  # operations that the model is told of one by one
# The names by which a path can come to be one that other programs run.
_TELLING_NAMES = {part for path in RUN_LATER for part in path.split("/")}


@tool(effect=Effect.EDIT, family=USUAL)
async def manage_files(
    context: ToolContext, rules: list[Rule], if_taken: IfTaken = "refuse"
) -> Action:
    """Move, rename, copy or delete files in any folder, with no need to list or open it first.
    `path` is a file, a folder, or a pattern for files (*, **, {a,b}). `to` is a new path, or a
    folder if it ends in /; it may hold {kind} {year} {month} {day} {stem} {ext} {n}, and {1} for
    the first *. Rules apply at once, a file to the first that fits. Folders are made. To tidy: move
    ~/Downloads/* to ~/Downloads/{kind}/, if_taken number.
    """
    if not rules:
        raise Problem("Give at least one rule.")
    for rule in rules:
        check(rule)
    await context.resolve(".")  # which notices a workspace that is gone
    return await asyncio.to_thread(_propose, context, context.workspace, rules, if_taken)


def _propose(
    context: ToolContext, workspace: Workspace, rules: Sequence[Rule], if_taken: IfTaken
) -> Action:
    planner = Planner(workspace, context.home, PlannedFiles(context.planned))
    try:
        plan = planner.plan(rules, if_taken)
        if not plan.operations:
            raise Problem(" ".join(("There is nothing to do.", *describe.remarks(plan))))
    except (Problem, OSError) as error:
        # Why it cannot be done tells of what the folders hold, so that counts as reading them.
        problem = as_problem(error)
        if not (outside := [f for f in planner.folders if not workspace.holds(Path(f))]):
            raise problem from None
        title = f"Tell the agent why it cannot change files in {os.path.basename(min(outside))}"
        failure = Result(f"Error: {problem}", ok=False, output=str(problem))
        tell = running(lambda: asyncio.sleep(0, failure))
        return Action(
            Effect.PRIVATE,
            title,
            tell,
            str(problem),
            caution=OUTSIDE,
            refusal=str(problem),
            reads=tuple(map(Path, outside)),
        )

    async def run(grant: Grant) -> Result:
        assert grant.recording
        ready = await asyncio.to_thread(with_new_files, plan) if context.planned else plan
        if changed := await asyncio.to_thread(first_change, ready):
            name = workspace.name(Path(changed))
            raise Problem(f"Nothing was done: {name} has changed since this was shown. Call again.")
        progress, cause = Run(ready), ""
        try:
            await grant.recording.perform(progress.perform, progress.stop)
        except (Problem, OSError) as error:
            cause = f"{error.strerror}." if isinstance(error, OSError) else str(error)
        return await asyncio.to_thread(_result, plan, progress, cause, workspace)

    cautions = _cautions(context, workspace, plan, planner.folders)
    return Action(
        Effect.EDIT,
        describe.title(plan.operations),
        run,
        "\n".join(describe.remarks(plan)),
        writes=describe.written(plan),
        changes=describe.changes(plan, workspace),
        operations=tuple(file_operations(plan)),
        reads=tuple(planner.searched),
        caution=" ".join(cautions),
        secret=SECRET in cautions,
        records_itself=True,
    )


def _cautions(
    context: ToolContext, workspace: Workspace, plan: Plan, folders: set[str]
) -> list[str]:
    """Why it must ask even under approved steps. `folders` are those that were looked into."""
    paths, found = set(folders), set[str]()
    for operation, *both, is_folder in describe.touched(plan.operations):
        for path in filter(None, both):
            name = os.path.basename(path)
            paths.add(os.path.dirname(path))
            if is_secret_name(name) or name.lower() in _TELLING_NAMES:
                paths.add(path)
            if is_folder and operation.verb == "move":  # what it holds is not listed
                found |= {RUNS_LATER for p in RUN_LATER if p.startswith(f"{name.lower()}/")}
    found |= {context.write_caution(Path(path)) for path in paths}
    return [caution for caution in (SECRET, OUTSIDE, RUNS_LATER) if caution in found]


def _result(plan: Plan, run: Run, cause: str, workspace: Workspace) -> Result:
    def name(path: str) -> str:
        return workspace.name(Path(path))

    lines = [*describe.summary(run.done, workspace), *describe.remarks(plan)]
    if cause and run.current:
        lines.insert(
            0,
            f"Error: could not {run.current.verb} {name(run.current.source)}: {cause} "
            f"{len(run.done):,} of {len(plan.operations):,} were done, and the rest were not."
            + " That folder may be done in part."
            * (run.current.stamp.form == "folder"),
        )
        lines += (f"{name(path)} is now {name(now)}." for path, now in run.aside.items())
    listed = [
        " -> ".join(map(name, filter(None, (o.source, o.target)))) for o in run.done[:_LISTED]
    ]
    listed += [f"and {len(run.done) - _LISTED:,} more"] * (len(run.done) > _LISTED)
    return Result("\n".join((*lines, *listed)), ok=not cause, output="\n".join(lines))
