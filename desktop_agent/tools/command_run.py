"""One run of a command that the gate has granted: confining it, recording it, and its result."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial

from desktop_agent.core.actions import Command, Grant, Result
from desktop_agent.core.folders import whereabouts
from desktop_agent.core.journal import Journal
from desktop_agent.core.resources import prompt
from desktop_agent.system.environment import withheld_notice
from desktop_agent.system.platform import host
from desktop_agent.system.sandbox import Confinement
from desktop_agent.system.sandbox.quarantine import blocked_notice
from desktop_agent.system.threads import to_the_end
from desktop_agent.tools.context import ToolContext
from desktop_agent.workspace.explain import written_beyond
from desktop_agent.workspace.shell import CommandResult
from desktop_agent.workspace.undo.method import uses_journal

NO_PRIVILEGE = "It started a program that must gain rights, such as sudo, which could not."


@dataclass
class CommandRun:
    """Runs a command once. Afterwards, `needs_privilege` says that it failed for lack of that."""

    context: ToolContext
    command: Command
    grant: Grant
    background: bool
    timeout: int
    needs_privilege: bool = False
    _sandbox: Confinement | None = None
    _journal: Journal | None = None

    async def run(self) -> Result:
        outcome = None
        try:
            await self._prepare()
            outcome = await self._start()
        finally:
            blocked = await self._finish(outcome)
        root, secrets = self.context.workspace.root, self.context.secrets
        named = () if self.grant.confined else self.command.explanation.secrets
        shows = tuple(root / name for name in named)
        wait = self.command.explanation.may_show_files
        told = await asyncio.to_thread(lambda: outcome.masked(secrets.current(shows, wait=wait)))
        withheld = withheld_notice(self.command.text + (outcome.text if outcome.code else ""))
        remarks = "".join(f"\n[{remark}]\n" for remark in (blocked, withheld) if remark)
        result = await self._report(replace(outcome, text=told + remarks))
        return replace(result, output=outcome.text + remarks, shows=shows)

    async def _prepare(self) -> None:
        """Begin the record, and make the sandbox."""
        context, grant = self.context, self.grant
        recording, protect = grant.recording, grant.protect
        journaled = await asyncio.to_thread(uses_journal, self.command, confined=grant.confined)
        if recording and not journaled:
            scope = await context.scan_scope([self.command], grant.confined)
            protect += await recording.scan(replace(scope, folders=context.workspace.folders))
        if grant.confined:
            self._sandbox = await asyncio.to_thread(
                context.sandbox.confine,
                context.workspace,
                protect=protect,
                read_only=grant.read_only,
            )
        if recording and journaled:
            self._journal = host.journal(self._sandbox.rules.write if self._sandbox else None)
            await recording.watch(self._journal)

    async def _start(self) -> CommandResult:
        return await self.context.shell.run(
            self.command.text,
            self.command.folder,
            wrap=self._sandbox,
            timeout=self.timeout,
            background=self.background,
            interactive=self.context.attended and not self._sandbox,
            output=self.context.output,
            job_ended=partial(self._disarm, ended=True) if self._sandbox else None,
            journal=self._journal.address if self._journal else "",
            passes_on=self.grant.passes_on,
        )

    async def _finish(self, outcome: CommandResult | None) -> str:
        """End the journal, or go on recording the job. Returns what the sandbox had to block."""
        job = outcome.job if outcome else None
        if self.grant.cleanup and job:
            self.grant.cleanup.push_async_callback(self._stop_job, job)
        if self.grant.recording and job:
            self.grant.recording.follow(self.context.shell.ended(job))
        elif self._journal:
            self._journal.close()
        return await to_the_end(self._disarm, not job) if self._sandbox else ""

    async def _stop_job(self, number: int) -> None:
        if any(job.number == number for job in self.context.shell.jobs):
            await self.context.shell.stop(number)

    def _disarm(self, ended: bool) -> str:
        assert self._sandbox
        blocked = self._sandbox.quarantine(self._journal, ended=ended)
        return blocked_notice(map(self.context.workspace.name, blocked))

    async def _report(self, outcome: CommandResult) -> Result:
        state, workspace = self.context.conversation.state, self.context.workspace
        state.logs = (*state.logs[-99:], outcome.log)
        hindered = bool(self._journal and self._journal.wanted_privilege)
        self.needs_privilege = hindered and bool(outcome.code)
        notes = [NO_PRIVILEGE] * hindered
        if self.needs_privilege:  # a second run must start where this one did
            notes.append(f"The working folder is {self.command.folder}.")
            return _result(outcome, notes, confined=False)
        # A sandbox's own /tmp is gone with it, and the real one was never entered.
        usable = workspace.holds(outcome.folder) or not self._sandbox
        folder = outcome.folder if usable else self.command.folder
        state.working_folder = str(folder)
        if lost_folder := outcome.folder_gone or folder != outcome.folder:
            where = await whereabouts(self.context.conversation)
            notes.append(f"The next command cannot start where this one ended. {where}")
        elif {self.command.folder, folder} != {workspace.root}:
            notes.append(f"The working folder is {folder}.")
        if self._sandbox and (lost := written_beyond(self.command.explanation, workspace)):
            notes.append(f"{lost[0]} is gone: an unattended command's /tmp ends with it.")
        result = _result(outcome, notes, self.grant.confined)
        unfinished = result.ok and outcome.code is None and not self.background
        return replace(result, lost_folder=lost_folder, unfinished=unfinished)


def _result(outcome: CommandResult, more: list[str], confined: bool) -> Result:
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
