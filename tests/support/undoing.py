"""Runs commands inside checkpoints."""

from desktop_agent.core.workspace import Workspace
from desktop_agent.workspace.checkpoints import Checkpoints
from tests.support.trees import bash


class Desk:
    def __init__(self, home, folder, **options):
        self.store = home / "checkpoints"
        self.checkpoints = Checkpoints(self.store, **{"long": float("inf"), **options})
        self.workspace = Workspace((folder,))

    def around(self, label="step", run="run", only=()):
        return self.checkpoints.around(self.workspace, label, run=run, only=only)

    async def do(self, command, run="run", only=()):
        async with self.around(command, run, only) as checkpoint:
            bash(command, self.workspace.root)
        return checkpoint

    async def undo(self, *checkpoints, **how):
        return await self.checkpoints.undo([checkpoint.id for checkpoint in checkpoints], **how)

    async def last(self):
        return await self.checkpoints.last(self.workspace)

    async def gaps(self):
        return " ".join(await self.checkpoints.gaps(self.workspace))

    def size(self):
        """Bytes of file contents that only the store holds."""
        found = [path.stat() for path in (self.store / "contents").iterdir()]
        return sum(file.st_size for file in found if file.st_nlink == 1)
