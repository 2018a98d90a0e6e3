import re
import subprocess
from pathlib import Path

import pytest

import desktop_agent
from desktop_agent.system.platform import host
from desktop_agent.system.platform.shell import PowerShell

ASKS_WHICH_SYSTEM = re.compile(
    r"\b(sys\.platform|os\.(name|uname)|platform\.(system|uname|platform)|host\.name *[=!]=)"
    r"|from (sys import .*platform|os import .*\bname|platform import .*system)\b"
)


def test_only_the_platform_package_asks_which_system_this_is():
    source = Path(desktop_agent.__file__).parent
    asking = {
        file
        for file in source.rglob("*.py")
        if ASKS_WHICH_SYSTEM.search(file.read_text(encoding="utf-8"))
    }
    assert source / "system/platform/__init__.py" in asking
    assert {file for file in asking if source / "system/platform" not in file.parents} == set()


@pytest.mark.skipif(not host.shell.is_posix, reason="needs bash")
def test_bash_passes_on_input_that_holds_its_marker():
    text = "$HOME `id`\nEND\nEND_\n'done'"
    script = host.shell.with_input("cat", text, "END")
    assert subprocess.check_output(["bash", "-c", script], text=True) == f"{text}\n"


def test_powershell_doubles_every_kind_of_quote():
    assert PowerShell().with_input("python -", "it's ‘$x’", "END") == "'it''s ‘‘$x’’' | python -"
