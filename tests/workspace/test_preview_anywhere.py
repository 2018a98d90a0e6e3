"""A preview covers whatever the plan touches, and is either right or marked."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from desktop_agent.core.workspace import Workspace
from desktop_agent.system.environment import command_environment
from desktop_agent.system.sandbox import Sandbox
from desktop_agent.workspace.preview import preview
from desktop_agent.workspace.preview.limits import Limits
from tests.support.chat import CLI
from tests.support.systems import set_home
from tests.support.trees import bash, picture, write

SYSTEM_PYTHON = "/usr/bin/python3"
needs_python = pytest.mark.skipif(not os.path.exists(SYSTEM_PYTHON), reason="needs a system Python")


def python(code):
    return f"{SYSTEM_PYTHON} -c {shlex.quote(f'import os, shutil, pathlib; {code}')}"


class Computer:
    """A person's home, with a default workspace that is yet to be made."""

    def __init__(self, top):
        self.top, self.home = top, top / "me"
        self.workspace = self.home / "Documents" / "Desktop Agent"
        write(self.home, {"Downloads/a.pdf": "A", "Downloads/b.pdf": "BB", "Downloads/c.txt": "C"})
        write(self.home, {".bashrc": "HUSH", ".config/tool/token": "HUSH", "todo.txt": "milk\n"})

    async def trial(self, command, **limits):
        before = picture(self.top)
        workspace, limits = Workspace((self.workspace,)), Limits(seconds=100, **limits)
        tried = await preview(self.sandbox, workspace, [command], self.workspace, (), limits)
        assert picture(self.top) == before
        assert "HUSH" not in repr(tried.preview)
        return tried

    async def preview(self, command, **limits):
        return (await self.trial(command, **limits)).preview

    async def exact(self, command, **limits):
        """Preview a command, then run it, and check that the two agree."""
        found = await self.preview(command, **limits)
        assert not found.incomplete
        self.workspace.mkdir(parents=True, exist_ok=True)
        before = picture(self.top)
        assert not bash(command, self.workspace).returncode
        after = picture(self.top)
        real = {("deleted", name) for name in before.keys() - after}
        real |= {("created", name) for name in after.keys() - before}
        real |= {("modified", n) for n in before.keys() & after if before[n][:2] != after[n][:2]}
        assert real
        shown = set(self._foreseen(found.files))
        over = {name for _, name in shown if {("deleted", name), ("created", name)} <= shown}
        assert {("modified" if name in over else kind, name) for kind, name in shown} == real
        return found

    def _foreseen(self, changes):
        for change in changes:
            sides = [("created", change.path), ("deleted", change.moved_from)]
            for kind, name in sides if change.moved_from else [(change.kind, change.path)]:
                yield kind, (self.workspace / name).relative_to(self.top).as_posix()


@pytest.fixture
def computer(folder, home, monkeypatch):
    computer = Computer(folder)
    monkeypatch.setitem(command_environment(), "HOME", str(computer.home))
    set_home(monkeypatch, computer.home)
    computer.sandbox = Sandbox(home)
    if sys.platform != "linux" or computer.sandbox.probe():
        pytest.skip("there is no preview on this system")
    return computer


async def test_downloads_is_tidied_from_a_workspace_that_is_yet_to_be_made(computer):
    found = await computer.exact("cd ~/Downloads && mkdir Papers && mv *.pdf Papers/")
    assert [change.kind for change in found.changes] == ["created", "moved", "moved"]
    assert found.folders == (computer.home / "Downloads",)


async def test_a_move_into_the_workspace_is_one_move(computer):
    found = await computer.exact("mv ~/Downloads/c.txt .")
    source = computer.home / "Downloads" / "c.txt"
    assert [(c.kind, c.path, c.moved_from) for c in found.changes] == [
        ("moved", "c.txt", str(source))
    ]
    assert found.folders == (source.parent,)


@pytest.mark.parametrize(
    "command",
    [
        "echo eggs >> ~/todo.txt",
        "mv ~/*.txt ~/Downloads",
        "mv ~/Downloads ~/Old && rm ~/Old/a.pdf",
        "rm -r ~/Downloads",
        "touch ~/.new",
        "tar -C ~ -czf all.tgz Downloads",
        "printf '#!/bin/sh\\nrm ~/todo.txt' >s; chmod +x s; ./s",
        "exec 3<~/Downloads; rm /proc/self/fd/3/a.pdf",
        "[ -e ~/.absent ] || rm ~/todo.txt",
    ],
)
async def test_it_is_exact_anywhere_in_the_home(computer, command):
    await computer.exact(command)


@needs_python
@pytest.mark.parametrize(
    "code",
    [
        "d = pathlib.Path.home() / 'Downloads'; [p.rename(d.parent / p.name) for p in d.iterdir()]",
        "os.rename(os.path.expanduser('~/Down' + 'loads'), 'kept')",
        "p = next(pathlib.Path('../../..').glob('else*/*.xlsx')); p.write_text(p.read_text() * 2)",
        "os.chdir('../../Downloads'); [os.link(n, f'{i}{n}') for i, n in enumerate(os.listdir())]",
        "os.mkdir(str(os.stat('../../todo.txt').st_ctime_ns))",
    ],
)
async def test_a_script_finds_its_files_by_itself(computer, code):
    write(computer.top, {"elsewhere/budget.xlsx": "1"})
    write(computer.home / "Downloads", dict.fromkeys("qwertyuiop", "x"))
    await computer.exact("test -e ~/Downloads/t; " + python(code))


async def test_a_reset_lists_the_work_lost_beside_the_workspace(computer):
    mono = computer.home / "mono"
    write(mono, {"pkg/a/x": "1\n", "pkg/b/y": "1\n", "pkg/b/.env": "HUSH"})
    write(computer.home, {".gitconfig": "[user]\nname = N\nemail = n@example.com\n"})
    bash("touch -d yesterday pkg/b/.env; git init -q && git add . && git commit -qm one", mono)
    write(mono, {"pkg/b/y": "a day's work\n"})
    computer.workspace = mono / "pkg" / "a"
    found = await computer.exact("git reset --hard")
    assert found.changes[0].path == str(mono / "pkg/b/y")
    assert "-a day's work" in found.changes[0].diff


async def test_git_has_the_persons_settings(computer):
    hook = computer.home / ".hooks/pre-commit"
    settings = "[user]\nname = N\nemail = n@example.com\n[core]\nhooksPath = ~/.hooks\n"
    write(computer.home, {".gitconfig": settings, ".config/git/ignore": "*.log\n"})
    write(hook.parent, {hook.name: "#!/bin/sh\ngit ls-files >hooked\n"})
    hook.chmod(0o755)
    write(computer.workspace, {"a.log": "", "kept": ""})
    bash("git init -q", computer.workspace)
    found = await computer.preview("git add -A && git commit -qm one")
    (diff,) = (change.diff for change in found.changes if change.path == "hooked")
    assert "+kept" in diff and "a.log" not in diff and not found.incomplete


async def test_a_linked_folder_is_changed_where_it_lies(computer):
    (computer.home / "Downloads").rename(computer.top / "data")
    (computer.home / "Downloads").symlink_to(computer.top / "data")
    found = await computer.exact("cd ~/Downloads && mkdir Papers && mv *.pdf Papers/")
    assert found.folders == (computer.top / "data",)


async def test_a_home_behind_a_link_is_one_home(computer, monkeypatch):
    (link := computer.top / "link").symlink_to(computer.home)
    monkeypatch.setitem(command_environment(), "HOME", str(link))
    set_home(monkeypatch, link)
    await computer.exact("echo 1 >~/one; mv ../../one ~/two")
    assert "hidden" in (await computer.preview("cat ~/.bashrc >x; true")).incomplete


async def test_temporary_files_are_its_own_and_the_lack_of_the_real_ones_is_told(
    computer, monkeypatch
):
    monkeypatch.setitem(command_environment(), "TMPDIR", str(computer.home / "Downloads"))
    await computer.exact('t=$(mktemp); echo new >"$t"; mv "$t" ~/todo.txt')
    assert "a.pdf" in (await computer.preview('rm -f "$TMPDIR/a.pdf"')).incomplete
    assert "temporary" in (await computer.preview('rm -f "$TMPDIR"/*')).incomplete


async def test_a_folder_can_be_packed_after_it_was_changed(computer):
    await computer.exact("cd ~ && rm Downloads/c.txt && sleep 0.1 && tar cf all.tar Downloads")


async def test_a_file_that_takes_the_place_of_its_folder_is_moved_once(computer):
    write(computer.home, {"box/only": "1"})
    found = await computer.preview("cd ~ && mv box/only x && rmdir box && mv x box")
    assert [change.kind for change in found.changes] == ["deleted", "moved"]


async def test_a_workspace_in_a_hidden_folder_is_shown_alone(computer):
    computer.workspace = computer.home / ".config" / "editor"
    write(computer.workspace, {"init": "1"})
    await computer.exact("cp init copy")
    assert "hidden" in (await computer.preview("cat ../tool/token >x; true")).incomplete


async def test_a_workspace_among_the_programs_is_previewed(computer, home, monkeypatch):
    computer.workspace = computer.top / "tools" / "project"
    write(computer.workspace, {"a": "1", ".env": "HUSH"})
    path = f"{command_environment()['PATH']}:{computer.workspace.parent}"
    monkeypatch.setitem(command_environment(), "PATH", path)
    computer.sandbox = Sandbox(home)
    await computer.exact('cp "$PWD/a" b')
    assert "secret" in (await computer.preview("cp .env x")).incomplete
    found = await computer.preview("touch ../x 2>&-; true")
    assert "cannot try" in found.incomplete or [c.kind for c in found.changes] == ["created"]


@pytest.mark.parametrize("present", [True, False])
async def test_a_test_for_a_backup_goes_as_it_really_would(computer, present):
    write(computer.home, {"backup/x": ""} if present else {})
    await computer.exact("if [ -d ~/backup ]; then rm ~/todo.txt; else touch none; fi")


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("[ -e ~/.config/tool ] && rm ~/todo.txt", ".config/tool, which is hidden"),
        ("cat ~/.bashrc >x", ".bashrc, which is hidden"),
        ("echo x >>~/.bashrc", ".bashrc, which is hidden"),
        ("ln -s ~/.config c; cat c/tool/token >x", "token, which is hidden"),
        ("rm -rf ~/.c*", "hidden"),
        ("ls -A ~ >x", "hidden"),
        ("cat ~/Downloads/server.key >x", "server.key, which is secret"),
        ("mv ~/Downloads/.ssh keys; cat keys/* >x", "which is secret"),
        ("ln ~/Downloads/server.key k; cat k >x", "which is secret"),
        ('cat "$APP/kept" >x', "kept, which is hidden"),
        ("cat /proc/self/mountinfo >x", "what is mounted"),
        ("stat -f . >x", "space on a drive"),
        ("echo /proc/* >x", "other processes"),
        ("chgrp 54321 ~/todo.txt", "owner or group"),
    ],
)
async def test_what_it_lacks_is_never_shown_and_always_told(computer, home, command, told):
    write(computer.home, {"Downloads/server.key": "HUSH", "Downloads/.ssh/id": "HUSH"})
    write(home, {"kept": "HUSH"})
    found = await computer.preview(f"APP='{home}'; {{ {command}; }} 2>/dev/null; true")
    assert told in found.incomplete


async def test_a_moved_secret_keeps_its_content_to_itself(computer):
    write(computer.home, {"Downloads/server.key": "HUSH", "Downloads/.ssh/id": "HUSH"})
    await computer.exact("cd ~/Downloads; mv server.key c.txt; mv .ssh keys")


async def test_owners_groups_and_ages_are_the_real_ones(computer):
    groups = [54321] if os.getuid() == 0 else list(set(os.getgroups()) - {os.getgid()})
    if not groups:
        pytest.skip("needs a second group")
    for path in (computer.home / "Downloads", computer.home / "Downloads" / "a.pdf"):
        os.chown(path, -1, groups[0])
    await computer.exact("cd ~/Downloads; echo more >>a.pdf; touch $(stat -c %g-%W-%b b.pdf)")
    await computer.exact(f"find ~/Downloads -type f -gid {groups[0]} -delete")


async def test_rights_are_the_real_ones(computer):
    (computer.home / "todo.txt").chmod(0o444)
    await computer.exact("echo x >>~/todo.txt || touch refused")


async def test_a_folder_that_the_plan_unlocks_is_right_or_marked(computer):
    write(computer.home, {"locked/a": "1"})
    (computer.home / "locked").chmod(0o300)
    found = await computer.preview("chmod 700 ~/locked; rm -r ~/locked")
    (computer.home / "locked").chmod(0o700)
    assert len(found.changes) == 2 or "could not read" in found.incomplete


@pytest.mark.parametrize("shell", ["bash", "sh"])
async def test_processes_side_by_side_are_previewed_exactly(computer, shell):
    loop = "for n in $(seq 40); do cp ~/Downloads/a.pdf c$n & echo $n >e$n; done; wait"
    await computer.exact(f"{shell} -c '{loop}'")


@needs_python
async def test_a_large_file_is_read_in_place_and_cannot_be_changed(computer):
    write(computer.home, {"film": b"12345678" * 500_000})
    await computer.exact("touch $(md5sum <~/film | head -c 8)", disk=2_000_000)
    await computer.exact("cp ~/film copy")
    reopen = "exec 3<~/film; chmod 600 /proc/self/fd/3; echo x >/proc/self/fd/3"
    assert (await computer.preview(f"{reopen}; true")).incomplete
    await computer.preview(python("f = open('../../film'); os.fchmod(f.fileno(), 0o600)"))


async def test_it_reads_no_folder_that_the_plan_does_not_touch(computer):
    write(computer.home, {f"Downloads/old/{number}": "" for number in range(300)})
    write(computer.home, {f"Pictures/{number}": "" for number in range(300)})
    for name in ("Downloads/old", "Pictures"):
        os.utime(computer.home / name, (0, 0))
    workspace, command = Workspace((computer.home,)), "cd ~/Downloads; rm *.pdf ../todo.txt"
    found, _ = await preview(
        computer.sandbox, workspace, [command], computer.home, limits=Limits(100, files=200)
    )
    assert (len(found.changes), found.incomplete) == (3, "")
    assert not any((computer.home / name).stat().st_atime for name in ("Downloads/old", "Pictures"))


@pytest.mark.parametrize(
    ("change", "stale"),
    [
        ("touch Downloads/new.pdf", True),
        ("echo more >>Downloads/a.pdf", True),
        ("mkdir Downloads/Papers", True),
        ("mkdir backup", True),
        ("echo more >>Downloads/c.txt; touch other; echo eggs >>todo.txt", False),
    ],
)
async def test_it_goes_stale_with_what_it_looked_at(computer, change, stale):
    tried = await computer.trial("cd ~/Downloads; [ -d ~/backup ]; mkdir Papers; mv *.pdf Papers")
    assert not tried.basis.has_changed()
    bash(change, computer.home)
    assert tried.basis.has_changed() == stale


def test_the_command_line_gives_another_drives_files_by_absolute_path(mounts, computer):
    drive = computer.home / "usb stick"
    drive.mkdir()
    computer.workspace.mkdir(parents=True)
    plan = "mv ~/todo.txt ~/usb*/; rm ~/usb*/old; ln ~/Downloads/a.pdf ~/usb*/ || touch apart"
    script = 'mount -t tmpfs usb "$0" && echo x >"$0/old" && "$@" && test -e "$0/old"'
    explain = [*CLI, "explain", plan, "--preview", "--json", "--workspace", computer.workspace]
    line = ["unshare", "-Urm", "sh", "-c", script, drive, *explain]
    facts = json.loads(subprocess.run(line, capture_output=True, check=True).stdout)
    assert facts["incomplete"] == ""
    assert facts["moved"] == [{"from": f"{computer.home}/todo.txt", "to": f"{drive}/todo.txt"}]
    assert facts["deleted"] == [f"{computer.home}/todo.txt", f"{drive}/old"]
    assert facts["created"] == [f"{drive}/todo.txt", "apart"]


async def test_not_even_the_hidden_names_are_shown(computer):
    (listing,) = (await computer.preview("ls -A ~ >x")).changes
    assert "todo.txt" in listing.diff
    assert ".config" not in listing.diff
