"""Runs real commands under the write journal or a scan, each as one step."""

import asyncio
from dataclasses import replace

import pytest

from desktop_agent.core.undo import Origin
from desktop_agent.core.workspace import Workspace
from desktop_agent.system.platform import host
from desktop_agent.workspace.explain import describe
from desktop_agent.workspace.shell import Shell
from desktop_agent.workspace.undo.scan.scope import scan_scope
from desktop_agent.workspace.undo.service import Changes
from tests.support.trees import bash

needs_journal = pytest.mark.skipif(
    bool(host.why_no_journal()), reason="another system's code: the write journal"
)
GIT = "git -c user.name=A -c user.email=a@example.org"


class Desk:
    def __init__(self, home, folder, *others, scanned=False, **options):
        self.folder, self.others = folder, others
        self.scanned = scanned  # it goes without the journal
        self.declared = True  # so that a scan takes a quick step's changes for its own
        self.store = home / "changes"
        self.changes = Changes(self.store, **options)
        self.shell = Shell(home / "logs")

    def record(self, label="step", request="request", ask=None):
        origin = Origin(
            "conversation", request, "Do it", label, tuple(map(str, (self.folder, *self.others)))
        )
        return self.changes.record(origin, ask)

    async def do(self, command, *, request="request", ask=None, wrap=None, preview=None, **options):
        """The step's recording, with the command's `result`."""
        async with self.record(command, request, ask) as step:
            if self.scanned:
                journal, step.uncopied = None, await step.scan(self.scope(command, preview))
            else:
                journal = host.journal(wrap and wrap.rules.write)
                await step.watch(journal)
            address = journal.address if journal else ""
            step.result = await self.shell.run(
                command,
                self.folder,
                wrap=wrap,
                journal=address,
                **options,
            )
            if step.result.job:
                step.follow(self.shell.ended(step.result.job))
            elif journal:
                journal.close()
        return step

    def scope(self, command, preview=None):
        workspace = Workspace((self.folder, *self.others))
        scope = scan_scope(workspace, [describe(command, self.folder, workspace)], (), preview)
        return replace(scope, declared=self.declared)

    async def undo(self, *steps, conflicts="ask", **how):
        return await self.changes.revert([step.id for step in steps], conflicts, **how)

    async def redo(self, *steps, **how):
        return await self.undo(*steps, redo=True, **how)

    async def state(self, step):
        return (await self.changes.steps([step.id]))[0].state

    def by_hand(self, command):
        """What the person does meanwhile, outside the journal."""
        run = bash(command, self.folder)
        assert run.returncode == 0, run.stderr
        return run.stdout.decode()

    async def close(self):
        await self.shell.close()
        await self.changes.close()


async def appears(path):
    async with asyncio.timeout(30):
        while not path.exists():
            await asyncio.sleep(0.01)
