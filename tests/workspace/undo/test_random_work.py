import os
import subprocess
import sys

import pytest

from tests.support.recording import needs_journal

AS_USER = [
    "unshare",
    "--user",
    "--map-user=1000",
    "--map-group=1000",
]  # which gives up root's rights


@needs_journal
@pytest.mark.parametrize(("prefix", "first"), [([], 0), (AS_USER, 8)], ids=["as is", "as a user"])
def test_nothing_is_lost_and_nobody_elses_work_is_touched(prefix, first):
    if prefix and (os.geteuid() or subprocess.run([*prefix, "true"]).returncode):
        pytest.skip("needs root, and a user namespace to give it up in")
    command = [*prefix, sys.executable, "-m", "tests.workspace.undo.random_work", str(first), "8"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0 and "'kills'" in run.stdout, run.stdout + run.stderr
