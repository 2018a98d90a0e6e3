"""Saves what the browser brings, downloads and tables, into the workspace and under Undo."""

import asyncio
import io
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import BinaryIO

from desktop_agent.browser.tables import Rows, as_csv, typed
from desktop_agent.core.actions import Grant
from desktop_agent.core.errors import Problem
from desktop_agent.core.text import counted
from desktop_agent.core.workspace import Change
from desktop_agent.documents.notation import column_name
from desktop_agent.system.platform import host
from desktop_agent.system.threads import to_the_end
from desktop_agent.tools.context import ToolContext, running


@dataclass(frozen=True)
class Saver:
    """Each file passes the gate, and replaces none. The methods say what became of it."""

    context: ToolContext
    grant: Grant

    async def download(self, file: Path, name: str) -> str:
        size = (await asyncio.to_thread(file.stat)).st_size
        return await self._save(lambda: file.open("rb"), name, "download", f"{size:,} bytes")

    async def table(self, rows: Rows, name: str) -> str:
        suffix = Path(name).suffix.lower()
        if suffix not in (".csv", ".xlsx"):
            raise Problem(f"A table is saved as .xlsx or .csv, unlike {name}.")
        data = await (
            self._workbook(rows) if suffix == ".xlsx" else asyncio.to_thread(as_csv, rows)
        )
        return await self._save(partial(io.BytesIO, data), name, "table", counted(len(rows), "row"))

    async def _workbook(self, rows: Rows) -> bytes:
        values, by_column = await asyncio.to_thread(typed, rows)
        letters = {column_name(at): code for at, code in by_column.items()}
        formats = {f"{c}2:{c}{len(rows)}": code for c, code in letters.items()}
        with self.context.reporting() as report:
            arguments = None, "", "A1", values, formats
            made = await self.context.maker().make("workbook:set_cells", arguments, (), report)
        return made.files[0]

    async def _save(self, open: Callable[[], BinaryIO], name: str, kind: str, size: str) -> str:
        context = self.context
        path = await asyncio.to_thread(_unused, await context.resolve(name))
        name = context.workspace.name(path)

        def copy() -> None:
            if os.path.realpath(path) != str(path):
                raise Problem(f"The folder of {name} has changed meanwhile, so it was not saved.")
            path.parent.mkdir(parents=True, exist_ok=True)
            with open() as source, path.open("xb") as target:
                shutil.copyfileobj(source, target)
            if kind == "download":
                host.files.mark_as_downloaded(path)

        saving = context.writing(path, f"Save the {kind} as", running(lambda: asyncio.sleep(0)))
        if not await context.permit(
            replace(saving, detail=size, changes=(Change("created", name),))
        ):
            return f"The user did not want the {kind} saved as {name}."
        assert self.grant.recording
        await self.grant.recording.keep([path])
        await to_the_end(copy)
        return f"Saved the {kind} as {name} ({size})."


def _unused(wanted: Path) -> Path:
    names = (wanted.with_stem(f"{wanted.stem} ({n})") if n > 1 else wanted for n in count(1))
    return next(name for name in names if not os.path.lexists(name))
