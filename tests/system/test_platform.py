import ast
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
    assert (
        PowerShell(None).with_input("python -", "it's ‘$x’", "END") == "'it''s ‘‘$x’’' | python -"
    )


def test_no_child_process_opens_a_console_and_no_program_is_sought_in_the_current_folder():
    source = Path(desktop_agent.__file__).parent
    starts = re.compile(r"subprocess\.(run|Popen|call|check_\w+)|asyncio\.create_subprocess_\w+")
    elsewhere = ("system/platform/", "system/sandbox/", "workspace/preview/")
    calls = [
        (f"{name}:{node.lineno}", ast.unparse(node.func), {given.arg for given in node.keywords})
        for file in source.rglob("*.py")
        if not (name := file.relative_to(source).as_posix()).startswith(elsewhere)
        if re.search("subprocess|which", text := file.read_text("utf-8"))
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Call)
    ]
    started = {place: given for place, function, given in calls if starts.fullmatch(function)}
    assert started and [place for place in started if "creationflags" not in started[place]] == []
    assert [place for place, function, _ in calls if function == "shutil.which"] == []


def test_the_model_is_told_which_powershell_it_has():
    assert "5.1, which has no &&" in PowerShell("C:/Windows/v1.0/PowerShell.exe").description
    assert PowerShell("C:/PowerShell/7/pwsh.exe").description == "PowerShell 7"
    assert "&&" not in PowerShell(None).chain("git add a", "git commit")
