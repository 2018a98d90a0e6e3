"""Commands, and their logs and background jobs."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from desktop_agent.core.actions import Action, Command, Effect, Grant, Result
from desktop_agent.core.errors import Problem
from desktop_agent.core.folders import GONE, folder_changed
from desktop_agent.core.toolbox import USUAL
from desktop_agent.core.tools import tool
from desktop_agent.system.paths import runs_later
from desktop_agent.tools.command_run import CommandRun
from desktop_agent.tools.context import STARTS_OUTSIDE, ToolContext
from desktop_agent.workspace.explain import describe
from desktop_agent.workspace.variables import depends_on_them, for_command

LONGEST_TIMEOUT = 24 * 3600
AGAIN = (
    "It has partly run, and failed: it needs rights, as through sudo, that no command gets while "
    "its changes are recorded one by one. Approving runs it again from the start. Undo covers the "
    "first run; of the second, only what it changes in the workspace and the folders that it names."
)
UNSEEN = (
    "Not run: it would get variables that a confined command set, which its approval did not "
    "show. Propose it again."
)


@tool(effect=Effect.COMMAND)
async def run_command(
    context: ToolContext,
    command: str,
    reason: str = "",
    background: bool = False,
    timeout: int = 600,
    full_access: bool = False,
) -> Action:
    """Run a shell command. The working folder and variables are kept for the next.

    Args:
        reason: Why, in a few words for the user.
        background: Leave it running, as for a server.
        timeout: In seconds.
        full_access: It needs the network or other folders, so the user must approve.
    """
    return await propose(
        context, command, reason, background=background, timeout=timeout, full_access=full_access
    )


@tool(effect=Effect.READ, family=USUAL)
async def read_log(context: ToolContext, log: int, start_line: int = 1, column: int = 1) -> Result:
    """Page through the full output of a command or background job.

    Args:
        start_line: Negative counts from the end.
    """
    if log not in context.conversation.state.logs:
        raise Problem(f"This conversation has no log {log}.")
    page = partial(context.shell.page, log, start_line, column=column)
    mask = await asyncio.to_thread(context.secrets.current)
    return await asyncio.to_thread(lambda: Result(page(mask=mask), output=page()))


@tool(effect=Effect.READ, family="code")
async def list_jobs(context: ToolContext) -> str:
    """List the background jobs."""
    return "\n".join(map(str, context.shell.jobs)) or "None."


@tool(effect=Effect.READ, family="code")
async def stop_job(context: ToolContext, job: int) -> str:
    """End a background job."""
    await context.shell.stop(job)
    return f"Job {job} has ended."


async def propose(
    context: ToolContext,
    command: str,
    reason: str,
    *,
    background: bool = False,
    timeout: int = 600,
    full_access: bool = False,
) -> Action:
    """The action that runs this command, in the folder where the plan will be by then."""
    if not command.strip():
        raise Problem("The command is empty.")
    before = context.earlier[-1].command if context.earlier else None
    folder = before.then if before else context.folder
    if not before and not await asyncio.to_thread(folder.is_dir):
        raise await folder_changed(context.conversation, f"{folder} {GONE}.")
    proposal = _Proposal(context, reason, background, min(max(timeout, 1), LONGEST_TIMEOUT))
    action = await proposal.action(command, folder)
    if action.command and (why := action.command.explanation.invalid):
        raise Problem(why)
    caution = "It asks to run outside the sandbox, with the network and your other folders."
    return replace(action, caution=caution, full_access=True) if full_access else action


@dataclass(frozen=True)
class _Proposal:
    """All about a command but its text, which the person may still edit."""

    context: ToolContext
    reason: str
    background: bool
    timeout: int
    privileged: bool = False  # a first run has shown that it needs privilege

    async def action(self, text: str, folder: Path) -> Action:
        command = await asyncio.to_thread(self._describe, text, folder)
        return Action(
            Effect.COMMAND,
            self.reason,
            partial(self._run, command),
            command=command,
            caution=self._caution(command),
            secret=bool(command.explanation.secrets),
            describe=self._describe,
            records_itself=True,
        )

    def _describe(self, text: str, folder: Path) -> Command:
        context = self.context
        command = describe(text, folder, context.workspace)
        command = replace(
            command, variables=for_command(context.conversation.state.variables, text)
        )
        facts = command.explanation
        earlier = [action.command for action in context.earlier if action.command]
        if facts.read_only and depends_on_them(command, earlier):
            facts = replace(facts, read_only=False)  # which would run with no variables
        if facts.local_ports and self._may_have_a_server([*earlier, command]):
            unused = all(map(context.shell.servers.is_unused, facts.local_ports))
            facts = replace(facts, in_sandbox=unused)
        privilege = facts.privilege or self.privileged
        return replace(command, explanation=replace(facts, privilege=privilege))

    def _may_have_a_server(self, plan: list[Command]) -> bool:
        """Whether a confined job runs, or one of these commands could start a server."""
        running = any(job.confined for job in self.context.shell.jobs)
        return running or any(command.explanation.opaque for command in plan)

    def _caution(self, command: Command) -> str:
        workspace, facts = self.context.workspace, command.explanation
        if self.privileged:
            return AGAIN
        if any(runs_later(workspace.root / name) for name in (*facts.writes, *facts.deletes)):
            return "It changes a file that other programs run."
        return "" if workspace.holds(command.folder) else STARTS_OUTSIDE

    async def _run(self, command: Command, grant: Grant) -> Result:
        folder = self.context.folder
        if folder != grant.folder:
            why = f"this was shown to run in {grant.folder}, but the plan did not lead there."
            raise await folder_changed(self.context.conversation, why)
        shown = command.variables
        if (grant.command, folder) != (command.text, command.folder):
            command = await asyncio.to_thread(self._describe, grant.command, folder)
        given = for_command(self.context.conversation.state.variables, command.text)
        if not grant.confined and any(each.confined and each not in shown for each in given):
            raise Problem(UNSEEN)
        command = replace(command, variables=() if grant.read_only else given)
        run = CommandRun(self.context, command, grant, self.background, self.timeout)
        result = await run.run()
        if run.needs_privilege:
            again = await replace(self, privileged=True).action(command.text, folder)
            return replace(result, retry=again)
        return result
