"""Runs the functions that make documents, in a worker that has their libraries."""

from collections.abc import Sequence

from desktop_agent.core.protocols import Report
from desktop_agent.documents.making.libraries import DOCUMENTS
from desktop_agent.documents.making.specs import Made
from desktop_agent.system.libraries import Libraries
from desktop_agent.system.worker import Worker


class Maker:
    """Turns bytes into bytes. It writes no file."""

    def __init__(self) -> None:
        self._worker = Worker("document maker", idle=30, libraries=[DOCUMENTS])

    async def make(
        self, function: str, args: Sequence[object], needs: Sequence[Libraries], report: Report
    ) -> Made:
        """Call "module:function" of this package. `needs` are its further sets of libraries."""
        folders = [str(await libraries.provide(report)) for libraries in needs]
        call = (f"{__package__}.maker_child:run", f"{__package__}.{function}", args, folders)
        made: Made = await self._worker.call(*call, report=report)
        return made

    async def close(self) -> None:
        await self._worker.close()
