"""The doctor's checks of confinement, preview and Undo. Each runs a command in a scratch folder."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory

from desktop_agent.core.errors import Problem
from desktop_agent.core.undo import Origin
from desktop_agent.core.workspace import Workspace
from desktop_agent.system.platform import host
from desktop_agent.system.sandbox import Confinement, Sandbox
from desktop_agent.workspace.explain import describe
from desktop_agent.workspace.preview import preview
from desktop_agent.workspace.shell import Shell
from desktop_agent.workspace.undo.scan.scope import scan_scope
from desktop_agent.workspace.undo.service import Changes

_WRITE = "echo new > note.txt"  # in every shell, and with no program
_FILES = {"work/note.txt": "old", "work/.env": "secret", "beside.txt": "private"}
_PRY = "echo $(<.env) $(<../beside.txt) >seen.txt; echo new >../beside.txt"


async def confinement(sandbox: Sandbox) -> str:
    if obstacle := await asyncio.to_thread(sandbox.probe):
        raise Problem(f"{obstacle} Commands ask each time.")
    assert host.sandbox
    async with _scratch() as (folder, shell):
        confined = await asyncio.to_thread(sandbox.confine, Workspace((folder,)))
        await _run_and_undo(f"{_PRY}; {_WRITE}", folder, shell, confined)
    if obstacle := await asyncio.to_thread(sandbox.why_no_network):
        raise Problem(f"{obstacle} Those that need the network ask each time.")
    return f"{host.sandbox.NAME} kept a command from a secret, and inside its folder."


async def trial_run(sandbox: Sandbox) -> str:
    if await asyncio.to_thread(sandbox.probe):
        raise Problem("With no sandbox a command cannot be tried, so its changes are predicted.")
    assert host.sandbox
    async with _scratch() as (folder, _):
        workspace, found = Workspace((folder,)), []
        for text in (_WRITE, f"cd {quote(str(folder))} && {_WRITE}"):
            command = await asyncio.to_thread(describe, text, folder, workspace)
            tried = await preview(sandbox, workspace, [text], folder, [command.explanation])
            found.append(tried.preview)
        if _text(folder / "note.txt") != "old":
            raise Problem("A trial run changed a real file.")
    relative, absolute = found
    if relative.incomplete or [change.path for change in relative.changes] != ["note.txt"]:
        raise Problem(relative.incomplete or "A trial run showed the wrong changes.")
    finding = "A trial run showed a command's change, and did not make it."
    if absolute.incomplete:
        finding += " It runs in a copy, so what absolute paths change is only predicted."
        if await asyncio.to_thread(host.sandbox.upgrade):
            raise Problem(finding)
    return finding


async def undo() -> str:
    async with _scratch() as (folder, shell):
        await _run_and_undo(_WRITE, folder, shell)
    if why := await asyncio.to_thread(host.why_no_journal):
        return f"A scan found a command's change, and Undo took it back. No write journal: {why}"
    return "The write journal recorded a command's change, and Undo took it back."


async def _run_and_undo(
    text: str, folder: Path, shell: Shell, confined: Confinement | None = None
) -> None:
    """With a record of its own, which the person's Undo never sees."""
    async with AsyncExitStack() as stack:
        changes = Changes(folder.parent / "app" / "changes")
        stack.push_async_callback(changes.close)
        async with changes.record(Origin("doctor", "doctor", text, text, (str(folder),))) as step:
            address = ""
            if await asyncio.to_thread(host.why_no_journal):
                workspace = Workspace((folder,))
                command = await asyncio.to_thread(describe, text, folder, workspace)
                await step.scan(await asyncio.to_thread(scan_scope, workspace, [command], (), None))
            else:
                journal = host.journal(confined.rules.write if confined else None)
                stack.callback(journal.close)
                await step.watch(journal)
                address = journal.address
            try:
                await shell.run(text, folder, wrap=confined, journal=address, interactive=False)
            finally:
                if confined:
                    await asyncio.to_thread(confined.quarantine)
        if _text(folder / "note.txt") == "old":
            raise Problem("A command could not change a file in its folder.")
        if _text(folder / "seen.txt") or _text(folder.parent / "beside.txt") != "private":
            raise Problem("A confined command reached a file that it must not.")
        await changes.revert([step.id], "force")
    if _text(folder / "note.txt") != "old":
        raise Problem("Undo did not take back a command's change.")


@asynccontextmanager
async def _scratch() -> AsyncIterator[tuple[Path, Shell]]:
    with TemporaryDirectory(prefix="doctor-", ignore_cleanup_errors=True) as name:
        top = await asyncio.to_thread(_furnish, name)
        shell = Shell(top / "app" / "logs")
        try:
            yield top / "work", shell
        finally:
            await shell.close()


def _furnish(folder: str) -> Path:
    top = Path(folder).resolve()
    for name in ("work", "app"):
        (top / name).mkdir()
    for name, text in _FILES.items():
        (top / name).write_text(text, "utf-8")
    return top


def _text(path: Path) -> str:
    return path.read_text("utf-8", "replace").strip() if path.exists() else ""
