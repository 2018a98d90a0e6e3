"""One run of a command that the gate has granted: confining it, recording it, and its result."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from desktop_agent.core.actions import Command, Grant, Result
from desktop_agent.core.errors import Problem
from desktop_agent.core.folders import whereabouts
from desktop_agent.core.journal import Journal
from desktop_agent.core.resources import prompt
from desktop_agent.core.variables import VariableChanges
from desktop_agent.core.workspace import Workspace
from desktop_agent.system.environment import command_environment, withheld_notice
from desktop_agent.system.platform import host
from desktop_agent.system.sandbox import Confinement
from desktop_agent.system.sandbox.quarantine import blocked_notice
from desktop_agent.system.threads import to_the_end
from desktop_agent.tools.context import ToolContext
from desktop_agent.workspace import variables
from desktop_agent.workspace.explain import written_beyond
from desktop_agent.workspace.shell import CommandResult
from desktop_agent.workspace.undo.method import uses_journal

if TYPE_CHECKING:
    from desktop_agent.system.network.proxy import FilteringProxy

NO_PRIVILEGE = "It started a program that must gain rights, such as sudo, which could not."
WAY_IN = (
    "Job {job} is confined. Commands can reach {where}; "
    "to open it in a browser, type /jobs open {job}."
)
NO_NETWORK = "Not run: a confined command cannot be given the network here."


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
    _folders: tuple[Path, ...] = ()  # of its sandbox
    _proxy: "FilteringProxy | None" = None

    async def run(self) -> Result:
        outcome = None
        try:
            await self._prepare()
            outcome = await self._start()
        finally:
            blocked = await self._finish(outcome)
        named = () if self.grant.confined else self.command.explanation.secrets
        shows = tuple(self.context.workspace.root / name for name in named)
        told, changes = await asyncio.to_thread(self._read, outcome, shows)
        withheld = withheld_notice(self.command.text + (outcome.text if outcome.code else ""))
        refusals = self._proxy.refusals if self._proxy else ()
        notices = (
            blocked,
            withheld,
            *refusals,
            self._keep_variables(changes),
            self._way_in(outcome),
        )
        remarks = "".join(f"\n[{notice}]\n" for notice in notices if notice)
        result = await self._report(replace(outcome, text=told + remarks))
        return replace(result, output=outcome.text + remarks, shows=shows)

    def _read(
        self, outcome: CommandResult, shows: tuple[Path, ...]
    ) -> tuple[str, VariableChanges | None]:
        """Its output for the model, and what it did to its variables."""
        mask = self.context.secrets.current(shows, wait=self.command.explanation.may_show_files)
        return outcome.masked(mask), None if self.grant.read_only else outcome.changed_variables()

    def _keep_variables(self, changes: VariableChanges | None) -> str:
        """Keep them for the next command. Returns a sentence on those that cannot be."""
        if not changes or self.background:
            return ""
        state, mask = self.context.conversation.state, self.context.secrets.known
        state.variables, lost = variables.updated(
            state.variables, self.command, changes, mask, confined=self.grant.confined
        )
        return f"Not kept for the next command: {', '.join(lost[:10])}." if lost else ""

    def _way_in(self, outcome: CommandResult) -> str:
        """How a confined job's server is reached. The person is told too, if it listens already."""
        job = self.context.shell.job(outcome.job)
        if not (job and self._sandbox and self._sandbox.rules.loopback):
            return ""
        where = f"localhost:{job.ports[0]}" if job.ports else "a port that it opens"
        sentence = WAY_IN.format(job=job.number, where=where)
        if job.ports:
            self.context.output(f"[{sentence}]\n")
        return sentence

    async def _prepare(self) -> None:
        """Begin the record, and make the sandbox."""
        context, grant = self.context, self.grant
        recording, protect = grant.recording, grant.protect
        journaled = await asyncio.to_thread(uses_journal, self.command, confined=grant.confined)
        if recording and not journaled:
            scope = await context.scan_scope([self.command], grant.confined)
            protect += await recording.scan(replace(scope, folders=context.workspace.folders))
        if grant.confined:
            await to_the_end(self._confine, protect)
        if recording and journaled:
            self._journal = host.journal(self._sandbox.rules.write if self._sandbox else None)
            await recording.watch(self._journal)

    def _confine(self, protect: tuple[Path, ...]) -> None:
        context, grant, facts = self.context, self.grant, self.command.explanation
        may_connect = not grant.read_only and (facts.opaque or facts.network or grant.network)
        loopback = context.shell.servers.loopback() if may_connect else None
        if self._gets_network():
            from desktop_agent.system.network.proxy import FilteringProxy

            if not loopback:
                raise Problem(NO_NETWORK)
            self._proxy = FilteringProxy(loopback, command_environment())
        self._folders = grant.network if self._proxy else context.workspace.folders
        self._sandbox = context.sandbox.confine(
            Workspace(self._folders),
            protect=protect,
            read_only=grant.read_only,
            loopback=loopback,
            proxy_port=self._proxy.port if self._proxy else 0,
        )

    def _gets_network(self) -> bool:
        """With the network git cannot see a repository above the folders, so it does without."""
        facts, folders = self.command.explanation, self.grant.network
        if folders and "git" in facts.programs and not facts.needs_network:
            return not self.context.sandbox.lacks_repository(Workspace(folders))
        return bool(folders)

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
            more_env=self._proxy.variables if self._proxy else {},
            variables=self.command.variables,
            tell=self.context.conversation.tell_model,
        )

    async def _finish(self, outcome: CommandResult | None) -> str:
        """End the journal, or go on recording the job. Returns what the sandbox had to block."""
        job = outcome.job if outcome else None
        if self.grant.cleanup and job:
            self.grant.cleanup.push_async_callback(self._end_grant, job)
        elif self._proxy:
            await to_the_end(self._proxy.close)
        if self.grant.recording and job:
            self.grant.recording.follow(self.context.shell.ended(job))
        elif self._journal:
            self._journal.close()
        return await to_the_end(self._disarm, not job) if self._sandbox else ""

    async def _end_grant(self, number: int) -> None:
        """Take the network from a job. It ends if it has a folder that was only lent."""
        if self._proxy:
            await to_the_end(self._proxy.close)
        shell, own = self.context.shell, self.context.conversation.workspace
        if not all(map(own.holds, self._folders)) and shell.job(number):
            await shell.stop(number)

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
            return _result(outcome, notes)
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
        if self._sandbox and not _succeeded(outcome):
            reach = "only public web addresses" if self._proxy else "no network"
            notes.append(prompt("confined").format(reach=reach))
        elif self._sandbox and not self.grant.read_only:
            notes.append("It ran confined.")
        elif self._sandbox and variables.SHOWING.intersection(self.command.explanation.programs):
            notes.append("It ran with a clean environment; name a variable to see the user's own.")
        result = _result(outcome, notes)
        unfinished = result.ok and outcome.code is None and not self.background
        return replace(result, lost_folder=lost_folder, unfinished=unfinished)


def _succeeded(outcome: CommandResult) -> bool:
    return outcome.code == 0 or (outcome.code is None and outcome.job is not None)


def _result(outcome: CommandResult, more: list[str]) -> Result:
    status = "" if outcome.code is None else f"exit {outcome.code}"
    notes = [] if outcome.code is None else [f"Exit code {outcome.code}."]
    if outcome.timed_out:
        status = "timed out"
    if outcome.job is not None:
        status = f"job {outcome.job}"
        notes.append(f"Still running as background job {outcome.job}, with log {outcome.log}.")
    notes += more
    text = f"{outcome.text.rstrip()}\n[{' '.join(notes)}]" if notes else outcome.text
    return Result(text.lstrip("\n"), _succeeded(outcome), status, outcome.text)
