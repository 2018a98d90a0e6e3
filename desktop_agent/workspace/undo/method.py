"""How a command's changes become known: through the write journal, or by a scan."""

import os

from desktop_agent.core.actions import Command
from desktop_agent.system.apps import APPS
from desktop_agent.system.environment import command_environment
from desktop_agent.system.platform import host


def uses_journal(command: Command, *, confined: bool = False) -> bool:
    """Whether the command runs under the journal. If not, folders are scanned. Blocking.

    No program can gain rights under a journal, so one that plainly must goes without. In the
    sandbox it could not anyway, and an app that is opened for the person leaves the journal itself.
    """
    if host.why_no_journal():
        return False
    if confined:
        return True
    facts, path = command.explanation, command_environment()["PATH"]
    named = (
        str(command.folder / os.path.expanduser(name)) if os.path.dirname(name) else name
        for name in facts.programs
        if name not in APPS
    )
    programs = filter(None, (host.find_program(name, path) for name in named))
    return not (facts.privilege or any(map(host.gains_privilege, programs)))
