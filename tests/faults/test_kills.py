import subprocess
import sys

import pytest

from tests.faults.scenes import BASICS
from tests.faults.stage import PROJECT

NAMES = [kind.__name__.lower() for kind in BASICS]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lets a process adopt orphans.")
@pytest.mark.timeout(600)
def test_a_kill_at_any_moment_loses_nothing():
    argv = [sys.executable, "-m", "tests.faults", "--kills", "5", "--scenes", *NAMES]
    done = subprocess.run(argv, cwd=PROJECT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("| 1 | 0 |") == 5
