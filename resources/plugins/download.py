# /// script
# [tool.desktop-agent]
# version = "1"
# description = "Download a file"
# access = ["network", "write"]
# timeout = 1860
# ///
import asyncio
import os
from pathlib import Path

from desktop_agent import Context, Problem, Result, tool
from desktop_agent.core.actions import Action, Effect, Grant
from desktop_agent.system.fetch import download
from desktop_agent.system.paths import is_secret, runs_later
from desktop_agent.system.platform import host

LARGEST = 2_000_000_000  # bytes
SECONDS = 1800


@tool(effect=Effect.EDIT)
def download_file(context: Context, url: str, path: str) -> Action:
    """Save what is at a web address as a new file in the workspace."""
    workspace = context.workspace
    real = Path(os.path.realpath(workspace.root / os.path.expanduser(path)))
    if not workspace.holds(real) or real.is_relative_to(context.home):
        raise Problem(f"{path} lies outside the workspace.")
    if real.exists():
        raise Problem(f"{path} exists already; choose another name.")
    if not real.parent.is_dir():
        raise Problem(f"The folder {workspace.name(real.parent)} does not exist.")
    name, asked = workspace.name(real), url.rstrip("/") in context.addresses
    caution = "" if asked else "You did not give this address."
    if runs_later(real) or is_secret(real):
        caution = "Other programs run or trust what this file says."

    async def run(_: Grant) -> Result:
        with host.files.stable_path(real) as place:
            await download(url, place, asked=asked, limit=LARGEST, seconds=SECONDS)
            size = await asyncio.to_thread(os.path.getsize, place)
        return Result(f"Saved {name}.", status=f"{size:,} bytes")

    detail = f"From: {url}\nTo: {real}"
    return Action(Effect.EDIT, f"Download {name}", run, detail, writes=(real,), caution=caution)
