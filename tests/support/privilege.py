"""A command that works only where a program can gain rights, and a mark for journal tests."""

import os
import shutil
import subprocess

import pytest

from desktop_agent.system.platform import host

NOBODY = 65534

journaled = pytest.mark.skipif(bool(host.why_no_journal()), reason=host.why_no_journal())


def privileged_command(folder):
    """It prints the user that it has become, and fails if it cannot become another."""
    if os.geteuid():
        become, other = "sudo -n /usr/bin/id -u", 0
    else:  # root gains nothing by sudo, but a journal keeps it from becoming anyone else too
        program = shutil.copy(shutil.which("id"), folder / "id-of-nobody")
        os.chown(program, NOBODY, -1)
        os.chmod(program, 0o4755)
        become, other = f"{program} -u", NOBODY
    command = f"{become} | grep -x {other}"
    if subprocess.run(command, shell=True, capture_output=True).returncode:
        pytest.skip("Neither sudo without a password nor a setuid program works here.")
    return command
