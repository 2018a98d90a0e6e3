"""The chat command for background jobs."""

from desktop_agent.app.chat import CommandContext
from desktop_agent.core.commands import command
from desktop_agent.core.errors import Problem
from desktop_agent.core.text import visible


@command(at_once=True)
async def jobs(context: CommandContext, how: str) -> str:
    """List the background jobs. `open N` gives the address of a job's server; `stop N` ends it."""
    shell = context.chat.shell
    match how.split():
        case []:
            return visible("\n".join(map(str, shell.jobs))) or "No job is running."
        case ["open", number] if number.isdecimal():
            return f"Job {number} answers at {' and '.join(await shell.addresses(int(number)))}"
        case ["stop", number] if number.isdecimal():
            await shell.stop(int(number))
            return f"Job {number} has ended."
    raise Problem("Type /jobs, /jobs open N or /jobs stop N.")
