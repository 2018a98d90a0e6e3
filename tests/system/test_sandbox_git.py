"""git in the sandbox does what it would in the person's terminal, or says why it cannot."""

import subprocess
import sys

import pytest

from desktop_agent.core.workspace import Workspace
from desktop_agent.system.environment import command_environment
from tests.support.systems import set_home
from tests.support.trees import bash, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="about bubblewrap")
IDENTITY = "[user]\nname = N\nemail = n@example.org\n"


@pytest.fixture(autouse=True)
def person(folder, monkeypatch):
    """The person's home."""
    write(folder, {".gitconfig": IDENTITY})
    monkeypatch.setitem(command_environment(), "HOME", str(folder))
    set_home(monkeypatch, folder)
    return folder


@pytest.fixture
def mono(person):
    files = {"pkg/a/x": "1\n", "pkg/b/y": "1\n", "top": "1\n", ".gitignore": "*.tmp\n"}
    write(person / "mono", files)
    bash("git init -q; git add -A; git commit -qm one", person / "mono")
    return person / "mono"


@pytest.fixture
def run(sandbox):
    def confined(command, folder, **options):
        wrap = sandbox.confine(Workspace((folder,)), **options)
        argv = wrap(["bash", "-c", command], folder)
        done = subprocess.run(argv, capture_output=True, text=True, check=False)
        done.blocked = wrap.quarantine()
        return done

    return confined


def git(words, folder):
    return bash(f"git {words}", folder).stdout.decode().splitlines()


def test_a_commit_follows_the_persons_settings_and_shows_no_credential(run, person, mono):
    settings = (
        '[core]\nhooksPath = ~/.hooks\n[includeIf "gitdir:~/mono/"]\npath = .work\n'
        '[github]\ntoken = HUSH\n[url "https://me:HUSH@example.org/"]\ninsteadOf = x:\n'
        "[alias]\nci = commit -q\nup = !curl -H 'Authorization: HUSH'\n"
    )
    write(person, {".gitconfig": IDENTITY + settings, ".work": "[user]\nemail = w@example.org\n"})
    write(person, {".config/git/ignore": "*.log", ".config/git/attributes": "*.txt text\n"})
    write(person, {".hooks/commit-msg": '#!/bin/sh\necho hooked >"$1"\n'})
    (person / ".hooks/commit-msg").chmod(0o755)
    write(mono, {"a.log": "", ".env": "KEY", "new.txt": "a\r\n"})
    done = run("git add -A && git ci -m two && git config -l; cat ~/.git* /.confined/*/*", mono)
    assert "alias.ci" in done.stdout and "HUSH" not in done.stdout
    shown = git("show --format='%ae %s' --name-only", mono)
    assert shown == ["w@example.org hooked", "", "new.txt"]
    assert git("cat-file -s HEAD:new.txt", mono) == ["2"]


def test_signing_says_why_it_must_ask(run, person, mono):
    run("true", mono)
    write(person, {".gitconfig": f"{IDENTITY}[commit]\ngpgSign\n"})
    done = run("git commit --allow-empty -m two", mono)
    assert done.returncode and "signs each commit" in done.stderr


@pytest.mark.parametrize(
    "command",
    [
        "git commit -am two",
        "git add -A && git commit -m two",
        "git -C ../.. add . && git reset -q && git checkout -b new && git commit -m two :/",
        "/usr/bin/git add -A; git -c alias.all='commit -a' all -m two",
    ],
)
def test_a_subfolder_commits_its_own_changes_alone(run, mono, command):
    write(mono, {"pkg/a/x": "2\n", "pkg/a/junk.tmp": "", "pkg/b/y": "theirs\n"})
    done = run(command, mono / "pkg/a")
    assert done.returncode == 0, done.stderr
    assert git("show --format= --name-status", mono) == ["M\tpkg/a/x"]
    assert git("status --short", mono) == [" M pkg/b/y"]
    assert {line[0] for line in git("ls-files -v", mono)} == {"H"}


def test_a_subfolder_sees_and_changes_no_more_than_it_needs(run, mono):
    write(mono, {"pkg/a/x": "2\n"})
    assert run("git status -s; cat ../b/y", mono / "pkg/a", read_only=True).stdout == " M x\n"
    for command in ("reset --hard", "stash", "checkout HEAD~0"):
        assert "outside the workspace" in run(f"git {command}", mono / "pkg/a").stderr
    planting = "cd ../../.git; echo x >hooks/pre-commit; echo x >>config; echo x >commondir"
    assert run(planting, mono / "pkg/a").blocked == (mono / ".git/commondir",)
    assert git("status --short", mono) == [" M pkg/a/x"]
    assert not (mono / ".git/hooks/pre-commit").exists()
    git("config core.hooksPath tools/hooks", mono)
    assert "would skip them" in run("git commit -am two", mono / "pkg/a").stderr


@pytest.mark.parametrize("make", ["worktree add -q ../side", "submodule -q add ./ side"])
def test_a_worktree_or_a_submodule_works(run, person, mono, make):
    git(f"-c protocol.file.allow=always {make}", mono)
    side = mono / "side" if "submodule" in make else person / "side"
    write(side, {"top": "2\n"})
    done = run("git status --short && git commit -qam two", side)
    assert (done.stdout, done.returncode, done.blocked) == (" M top\n", 0, ()), done.stderr
    run(f"echo x >{mono}/.git/HEAD", side)
    assert (git("log -1 --format=%s", side), git("log -1 --format=%s", mono)) == (["two"], ["one"])


def test_a_planted_git_file_opens_nothing(run, person, mono):
    git("worktree add -q ../side", mono)
    planted = person / "Downloads/unpacked"
    dressed = {"worktrees/w/gitdir": f"{planted}/.git", "objects/a": "", "HEAD": "private"}
    write(person / "Downloads", dressed)
    for target in (mono / ".git", mono / ".git/worktrees/side", planted.parent / "worktrees/w"):
        write(planted, {".git": f"gitdir: {target}\n"})
        assert not run(f"cat {mono}/.git/HEAD ../HEAD", planted).stdout


def test_a_link_among_the_worktrees_opens_nothing(run, person, mono):
    write(person, {"Documents/diary": "private"})
    run(f"cd ../../.git; mkdir worktrees; ln -s {person}/Documents worktrees/w", mono / "pkg/a")
    assert run("cat ../../.git/worktrees/*/diary; echo ran", mono / "pkg/a").stdout == "ran\n"


def test_a_repository_of_the_whole_home_stays_closed(run, person):
    write(person, {"Downloads/a": ""})
    git("init -q", person)
    assert "not a git repository" in run("git status", person / "Downloads").stderr
