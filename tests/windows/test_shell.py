import os
import sys

import pytest

from desktop_agent.system.platform import host
from desktop_agent.system.platform.windows import programs
from desktop_agent.system.worker import Worker
from desktop_agent.workspace.shell import Shell
from tests.support.chat import cli

PYTHON = host.shell.call(host.shell.quote(sys.executable))


@pytest.fixture
async def shell(home):
    shell = Shell(home / "logs")
    yield shell
    await shell.close()


@pytest.mark.parametrize(
    ("command", "code", "said"),
    [
        ("Remove-Item nope.txt", 1, "nope.txt"),
        ("cmd /c exit 3", 3, ""),
        ("cmd /c exit 3; 'went on' # and ends in a comment", 0, "went on"),
        ("[pscustomobject]@{ Fruit = 'pear' }; exit 4", 4, "pear"),
        ("[pscustomobject]@{ Fruit = 'pear' }; Remove-Item nope.txt", 1, "pear"),
        ("throw 'broken'", 1, "broken"),
        ("New-Item made |", 1, "empty pipe"),
        (f'\'print("Ж", ascii("Ж"))\' | {PYTHON} -', 0, "Ж '\\u0416'"),
        (host.shell.chain("cmd /c exit 3", "New-Item made"), 1, ""),
        (host.shell.chain("'first'", "cmd /c exit 5"), 5, "first"),
    ],
)
async def test_a_command_gives_its_output_and_the_status_of_its_end(
    shell, folder, command, code, said
):
    result = await shell.run(command, folder)
    assert result.code == code and said in result.text and not os.listdir(folder)


async def test_it_runs_in_a_folder_with_brackets_and_may_run_local_scripts(shell, folder):
    (odd := folder / "a [1]" / "sub").mkdir(parents=True)
    (odd.parent / "npm.ps1").write_text("Get-ExecutionPolicy -Scope Process")
    result = await shell.run(r".\npm.ps1; cd sub; $env:FRUIT = 'pear'", odd.parent)
    assert (result.code, result.text.strip(), result.folder) == (0, "RemoteSigned", odd)
    assert [(one.name, one.value) for one in result.changed_variables()[1]] == [("FRUIT", "pear")]


def test_no_file_in_the_current_folder_poses_as_a_program(folder, monkeypatch):
    for name in ("pwsh.bat", "pwsh.exe", "tesseract.cmd"):
        (folder / name).touch()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", f".;;{os.environ['PATH']}")
    assert programs.powershell() == host.shell.program and os.path.isabs(host.shell.program)
    assert host.find_program("tesseract", ".;") is None
    assert host.find_program("tesseract", f'"{folder}"') == str(folder / "tesseract.cmd")
    assert host.find_program(str(folder / "pwsh")) == str(folder / "pwsh.exe")


async def test_a_worker_loads_numpy_while_it_listens_for_calls():
    worker = Worker("test")
    try:
        assert await worker.call("numpy:isscalar", 1)
    finally:
        await worker.close()


def test_a_terminal_command_runs_and_labels_its_prediction(folder):
    (folder / "a.log").touch()
    done = cli("explain", "--preview", "Remove-Item *.log", cwd=folder)
    assert done.returncode == 0, done.stderr
    assert "This is a prediction" in done.stdout and "deleted  a.log" in done.stdout
