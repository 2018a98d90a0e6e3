import os

import pytest

from desktop_agent.core.workspace import Workspace
from desktop_agent.system.platform import host
from desktop_agent.workspace.explain import describe
from desktop_agent.workspace.explain.powershell.rules import cmdlet_rules
from desktop_agent.workspace.shell import Shell
from tests.support.chat import commands
from tests.support.commands import check_claims, furnish
from tests.support.trees import picture

EXAMPLES = {
    command: claims for rule in cmdlet_rules().values() for command, claims in rule.examples.items()
}
SNEAKY = (
    *("echo hi >M", "ls; ni M", "ls && ni M", "ls\nni M", 'echo "$(ni M)"', "ls (ni M)", "n`i M"),
    *("ls | % { $_.Delete() }", "ls | % { $_.Replace('a', 'M') }", "ls | % -MemberName Delete"),
    *("[IO.File]::Create('M')", "[IO.StreamWriter]'M'", "'M' -as 'IO.StreamWriter'", "& 'ni' M"),
    *("${C:M} = 1", "${function:ls} = { ni M }; ls", "function ls { ni M }; ls", ". ./x.ps1"),
    *(
        "ls | select @{ n = 'x'; e = { ni M } }",
        "ls | sort { ni M }",
        "ls | % { $_.('Del' + 'ete')() }",
    ),
    *(
        "$p = @{ OutVariable = 'x' }; ls @p",
        "ls -ov PSDefaultParameterValues",
        "ls &",
        "& { ni M }",
    ),
    *("(gi a).IsReadOnly = $true", "ls *> M", "git log --output=M", "git --% log", "cat $secret"),
    *(
        "git log 'a\" --output=M \"'",
        "find a",
        "sort.exe a /O M",
        "git.bat status",
        ".\\git status",
    ),
    *("using module ./x; ls", "trap { ni M }; ls", "class A { }; ls", "(ls).ForEach('Delete')"),
    *("foreach ($env:PATH in '.') { git status }", "'a' | % { cat $_.Parent }", "ls –Recurse | ri"),
)


@pytest.fixture
def told(folder):
    furnish(folder)
    return lambda command: describe(command, folder, Workspace((folder,))).explanation


def test_every_rule_has_examples_and_they_hold(told):
    assert all(rule.examples for rule in cmdlet_rules().values())
    for command, claims in EXAMPLES.items():
        check_claims(command, told(command), claims)


async def test_the_examples_that_are_read_only_change_nothing_when_run(told, folder, home):
    quoted = [host.shell.quote(command) for command in EXAMPLES if told(command).read_only]
    before, shell = picture(folder), Shell(home / "logs")
    script = f"foreach ($each in {', '.join(quoted)}) {{ pushd .; iex $each; popd }}; 'all ran'"
    result = await shell.run(script, folder)
    await shell.close()
    assert result.text.strip().endswith("all ran") and picture(folder) == before


def test_nothing_sneaky_is_read_only(told):
    assert [command for command in SNEAKY if told(command).read_only] == []


def test_sentences_follow_the_parts(told):
    command = r"cd sub; sls hi ..\a > out; mv out “..\my b”; git log --format=%H -- ."
    assert told(command).summary[:4] == (
        "Goes to sub.",
        "Writes output to sub/out.",
        "Searches a for “hi”.",
        "Moves sub/out to my b.",
    )
    assert told("git.exe log --format=%H -- .").read_only


def test_paths_are_resolved_before_they_are_judged(told, folder):
    beside = ((folder.parent / "x").as_posix(),)
    assert told(r"cat ..\x").outside == told(r"'..\x' | cat").outside == beside
    assert told(r"cat ~\x").outside == told(r'cat "$env:USERPROFILE\x"').outside != ()
    assert told("cat .ENV.").secrets and told(r"cd ..; rm -r WORK").deletes == (".",)


def test_another_computer_is_not_looked_at(told, monkeypatch):
    looked_at = []
    monkeypatch.setattr(os.path, "realpath", lambda path, **_: looked_at.append(str(path)) or path)
    for command in (
        r"rm \\nas.invalid\a\*",
        "cd //nas.invalid/a; ls",
        r"git -C \\nas.invalid\a log",
    ):
        found = told(command)
        assert found.network and not found.read_only and not (found.deletes or found.outside)
    assert not any("nas.invalid" in path for path in looked_at)


async def test_what_powershell_cannot_run_goes_back_to_the_model_unasked(person, server):
    server.script(commands("ls |"), "Sorry.")
    await person.say("List.")
    assert "PowerShell cannot run it: An empty pipe element" in person.results[0].text
    assert not person.approvals
