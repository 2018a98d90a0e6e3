"""Commands, and their logs and background jobs."""

import asyncio
from dataclasses import replace
from functools import partial

from desktop_agent.core.actions import Action, Effect, Grant, Result
from desktop_agent.core.errors import Problem
from desktop_agent.core.folders import GONE, folder_changed, whereabouts
from desktop_agent.core.resources import prompt
from desktop_agent.core.toolbox import USUAL
from desktop_agent.core.tools import tool
from desktop_agent.system.paths import runs_later
from desktop_agent.system.platform import host
from desktop_agent.system.sandbox import Confinement
from desktop_agent.system.sandbox.quarantine import blocked_notice
from desktop_agent.system.threads import to_the_end
from desktop_agent.tools.context import ToolContext
from desktop_agent.workspace.explain import describe, written_beyond
from desktop_agent.workspace.shell import CommandResult

LONGEST_TIMEOUT = 24 * 3600


@tool(effect=Effect.COMMAND)
async def run_command(
    context: ToolContext,
    command: str,
    reason: str = "",
    background: bool = False,
    timeout: int = 600,
    full_access: bool = False,
) -> Action:
    """Run a shell command. The working folder is kept from one command to the next.

    Args:
        reason: Why, in a few words for the user.
        background: Leave it running, as for a server.
        timeout: In seconds.
        full_access: It needs the network or other folders, so the user must approve.
    """
    action = await propose(context, command, reason, background=background, timeout=timeout)
    caution = "It asks to run outside the sandbox, with the network and your other folders."
    return replace(action, caution=caution) if full_access else action


@tool(effect=Effect.READ, family=USUAL)
async def read_log(context: ToolContext, log: int, start_line: int = 1, column: int = 1) -> str:
    """Page through the full output of a command or background job.

    Args:
        start_line: Negative counts from the end.
    """
    if log not in context.conversation.state.logs:
        raise Problem(f"This conversation has no log {log}.")
    return await asyncio.to_thread(context.shell.page, log, start_line, column=column)


@tool(effect=Effect.READ, family="code")
async def list_jobs(context: ToolContext) -> str:
    """List the background jobs."""
    return "\n".join(f"{job.number}: {job.command}" for job in context.shell.jobs) or "None."


@tool(effect=Effect.READ, family="code")
async def stop_job(context: ToolContext, job: int) -> str:
    """End a background job."""
    await context.shell.stop(job)
    return f"Job {job} has ended."


async def propose(
    context: ToolContext, command: str, reason: str, *, background: bool = False, timeout: int = 600
) -> Action:
    if not command.strip():
        raise Problem("The command is empty.")
    before = context.earlier[-1].command if context.earlier else None
    folder = before.then if before else context.folder
    if not before and not await asyncio.to_thread(folder.is_dir):
        raise await folder_changed(context.conversation, f"{folder} {GONE}.")
    explain = partial(describe, workspace=context.workspace)
    described = await asyncio.to_thread(explain, command, folder)

    async def run(grant: Grant) -> Result:
        wrap, outcome, start = None, None, context.folder
        if start != grant.folder:
            why = f"this was shown to run in {grant.folder}, but the plan did not lead there."
            raise await folder_changed(context.conversation, why)
        facts = (
            (await asyncio.to_thread(explain, grant.command, start)).explanation
            if grant.command != command
            else described.explanation
        )
        recording, journal, protect = grant.recording, None, grant.protect
        obstacle = await asyncio.to_thread(host.why_no_journal)
        journaled = not (obstacle or facts.privilege)
        if recording and not journaled:
            ran = await asyncio.to_thread(explain, grant.command, start)
            protect += await recording.scan(await context.scan_scope([ran], grant.confined))
        if grant.confined:
            wrap = await asyncio.to_thread(
                context.sandbox.confine,
                context.workspace,
                protect=protect,
                read_only=grant.read_only,
            )
        try:
            if recording and journaled:
                journal = host.journal(wrap.rules.write if wrap else None)
                await recording.watch(journal)
            outcome = await context.shell.run(
                grant.command,
                start,
                wrap=wrap,
                timeout=min(max(timeout, 1), LONGEST_TIMEOUT),
                background=background,
                interactive=context.attended and not grant.confined,
                output=context.output,
                job_ended=partial(_disarm, context, wrap) if wrap else None,
                journal=journal.address if journal else "",
            )
        finally:
            ended = not (outcome and outcome.job)
            if recording and outcome and outcome.job:
                recording.follow(context.shell.ended(outcome.job))
            elif journal:
                journal.close()
            blocked = await to_the_end(_disarm, context, wrap, ended) if wrap else ""
        state = context.conversation.state
        state.logs = (*state.logs[-99:], outcome.log)
        # A sandbox's own /tmp is gone with it, and the real one was never entered.
        kept = outcome.folder if context.workspace.holds(outcome.folder) or not wrap else start
        state.working_folder = str(kept)
        notes = []
        if lost_folder := outcome.folder_gone or kept != outcome.folder:
            where = await whereabouts(context.conversation)
            notes.append(f"The next command cannot start where this one ended. {where}")
        elif {start, kept} != {context.workspace.root}:
            notes.append(f"The working folder is {kept}.")
        if wrap and (lost := written_beyond(described.explanation, context.workspace)):
            notes.append(f"{lost[0]} is gone: an unattended command's /tmp ends with it.")
        if blocked:
            outcome = replace(outcome, text=f"{outcome.text}\n[{blocked}]\n")
        return replace(_result(outcome, grant.confined, notes), lost_folder=lost_folder)

    facts, secret = described.explanation, bool(described.explanation.secrets)
    caution = "" if context.workspace.holds(folder) else "It starts outside the workspace."
    if any(runs_later(context.workspace.root / name) for name in (*facts.writes, *facts.deletes)):
        caution = "It changes a file that other programs run."
    return Action(
        Effect.COMMAND,
        reason,
        run,
        command=described,
        caution=caution,
        secret=secret,
        describe=explain,
        records_itself=True,
    )


def _disarm(context: ToolContext, wrap: Confinement, ended: bool = True) -> str:
    return blocked_notice(map(context.workspace.name, wrap.quarantine(ended=ended)))


def _result(outcome: CommandResult, confined: bool, more: list[str]) -> Result:
    ok = outcome.code == 0 or (outcome.code is None and outcome.job is not None)
    status = "" if outcome.code is None else f"exit {outcome.code}"
    notes = [] if outcome.code is None else [f"Exit code {outcome.code}."]
    if outcome.timed_out:
        status = "timed out"
    if outcome.job is not None:
        status = f"job {outcome.job}"
        notes.append(f"Still running as background job {outcome.job}, with log {outcome.log}.")
    notes += more
    if confined and not ok:
        notes.append(prompt("confined"))
    text = f"{outcome.text.rstrip()}\n[{' '.join(notes)}]" if notes else outcome.text
    return Result(text.lstrip("\n"), ok, status, outcome.text)
