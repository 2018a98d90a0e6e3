import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from desktop_agent.core.errors import Problem
from desktop_agent.core.workspace import Workspace
from desktop_agent.system.paths import QUARANTINE_NOTES
from desktop_agent.system.platform import host
from desktop_agent.system.platform.macos import seatbelt
from desktop_agent.system.sandbox import Sandbox, quarantine
from desktop_agent.system.sandbox.toolchains import toolchains
from tests.support.systems import needs_posix_files
from tests.support.trees import bash, picture, write

if sys.platform == "linux":
    from desktop_agent.system.platform.linux import bubblewrap

linux = pytest.mark.skipif(sys.platform != "linux", reason="about bubblewrap")
PYTHON = (Path(sys.prefix), Path(sys.base_prefix))


@pytest.fixture(params=["first choice", "Landlock"])
def backend(request, monkeypatch):
    if request.param == "Landlock":
        if not (host.sandbox and host.sandbox.HIDES_BY_MOUNTS):
            pytest.skip("there is no second choice")
        from desktop_agent.system.platform.linux.landlock import backend

        monkeypatch.setattr(host, "sandbox", backend)


@pytest.fixture
def run(backend, sandbox, folder):
    def confined(command, *, box=sandbox, pass_fds=(), **options):
        wrap = box.confine(Workspace((folder,)), **options)
        argv = ["bash", "-c", command] if isinstance(command, str) else command
        done = subprocess.run(
            wrap(argv, folder), capture_output=True, text=True, pass_fds=pass_fds, check=False
        )
        done.blocked = {path.relative_to(folder).as_posix() for path in wrap.quarantine()}
        return done

    return confined


def python(code):
    return [sys.executable, "-c", code]


def test_it_writes_to_the_workspace_and_sees_nothing_beside_it(run, folder):
    write(folder.parent, {"beside": "private"})
    (folder / "link").symlink_to("../beside")
    done = run('echo hi > new; cat ../beside link; echo x > ../M; echo t > "$TMPDIR/t" && echo ok')
    assert done.stdout == "ok\n"
    assert (folder / "new").read_text() == "hi\n"
    assert not (folder.parent / "M").exists()


def test_a_read_only_workspace_is_only_read(run, folder):
    write(folder, {"a": "text", ".env": "KEY"})
    before = picture(folder)
    assert run("cat a .env; touch M; rm a", read_only=True).stdout == "text"
    assert picture(folder) == before


def test_secrets_cannot_be_read_by_any_name(run, folder):
    secrets = {".env": "KEY", "deep/er/server.pem": "KEY", ".ssh/config": "KEY"}
    write(folder, {**secrets, ".env.example": "sample"})
    (folder / "alias").symlink_to(".env")
    done = run(
        "ln .env hard; mv .env moved; mv deep other; cat alias hard moved other/er/* .ssh/* .env*"
    )
    assert done.stdout == "sample"
    assert (folder / ".env").read_text() == "KEY"


def test_the_apps_home_is_out_of_reach_inside_the_workspace(run, folder):
    write(folder, {"data/app/settings": "mine"})
    box = Sandbox(folder / "data/app")
    done = run("cat data/app/*; echo x > data/app/settings; mv data moved; echo ran", box=box)
    assert done.stdout == "ran\n"
    assert (folder / "data/app/settings").read_text() == "mine"


def test_protected_files_can_be_read_but_not_changed(run, folder):
    write(folder, {"big": "kept", "many/one": "kept"})
    protect = [folder / "big", folder / "many", folder / "vanished"]
    done = run("cat big; echo x >> big; ln big l; echo x > l; echo x > many/one", protect=protect)
    assert done.stdout == "kept"
    assert (folder / "big").read_text() == (folder / "many/one").read_text() == "kept"


@pytest.mark.parametrize("repository", [".", "nested/repo"])
def test_git_works_but_its_hooks_and_config_stay(run, folder, repository):
    bash(f"git init -q {repository}", folder)
    git = folder / repository / ".git"
    config = (git / "config").read_text()
    done = run(
        f"cd {repository}; echo x > .git/hooks/pre-commit; git config core.pager x; touch a;"
        "git add a && git -c user.name=n -c user.email=n@example.org commit -qm one"
    )
    assert (done.returncode, done.blocked) == (0, set())
    assert not (git / "hooks/pre-commit").exists()
    assert (git / "config").read_text() == config


@linux
@pytest.mark.parametrize(
    ("command", "blocked"),
    [
        ("git init -q new", set()),
        ("mv old renamed", set()),
        ("git init -q new; git -C new config core.pager x", {"new/.git/config"}),
        ("git init -q new; touch new/.git/hooks/pre-commit", {"new/.git/hooks"}),
        ("mv old/.git old/x; cp -r old/x old/.git; echo x >> old/.git/config", {"old/.git/config"}),
        ("echo ../x > old/.git/commondir", {"old/.git/commondir"}),
        ("mkdir x; ln -s ../../x old/.git/worktrees", {"old/.git/worktrees"}),
        ("mkdir .vscode; touch .vscode/{tasks,launch}.json", {".vscode/tasks.json"}),
        ("touch .envrc; ln -s old .vscode; echo 'gitdir: x' > .git", {".envrc", ".vscode", ".git"}),
    ],
)
def test_new_files_that_would_run_later_are_set_aside(run, folder, command, blocked):
    bash("git init -q old; git -C old config alias.s status", folder)
    assert run(command).blocked == blocked
    for name in blocked:
        assert not os.path.lexists(folder / name)
        assert os.path.lexists(folder / f"{name}.blocked")


def test_worktrees_work_but_cannot_be_made_to_run_anything(run, folder):
    commit = "git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m"
    bash(f"git init -q; {commit} first", folder)
    for name in ("one", "two"):
        assert not run(f"git worktree add -q {name}").blocked
    assert run(f"cd one && {commit} second && git log -1 --format=%s").stdout == "second\n"
    done = run(
        "echo x > one/.git; cd .git/worktrees; echo x > one/commondir; touch one/config.worktree;"
        "mv two old; mkdir -p two/hooks; echo /x > two/commondir; ln -s ../../two three"
    )
    planted = ("one/config.worktree", "two/hooks", "two/commondir", "three")
    assert done.blocked == {f".git/worktrees/{name}" for name in planted}
    assert run("git -C one log -1 --format=%s").stdout == "second\n"


@linux
def test_a_path_too_long_to_name_does_not_stop_the_search(run):
    done = run(f"touch .envrc; for n in {{1..20}}; do mkdir {'x' * 250}; cd x*; done; :>.envrc")
    depths = sorted(name.count("/") for name in done.blocked)
    # Landlock's guard makes nothing that it cannot name.
    assert depths == [0, 20] or (depths == [0] and "File name too long" in done.stderr)


@linux
def test_closing_its_folder_does_not_hide_such_a_file(mounts, sandbox, home, folder):
    code = (
        "import os, sys; from pathlib import Path;"
        "from desktop_agent.system.sandbox import quarantine;"
        "watch = quarantine.WriteWatch(Path(sys.argv[1]), [Path.cwd()], (), ());"
        "os.system('mkdir -p a/b; touch a/b/.envrc; chmod 111 a/b a'); watch.quarantine()"
    )
    user = ["unshare", "--map-user=1000"]  # root can list any folder
    subprocess.run([*user, sys.executable, "-c", code, home], cwd=folder, check=True)
    assert (folder / "a/b/.envrc.blocked").exists()
    assert (folder / "a").stat().st_mode & 0o777 == 0o111


def test_the_next_start_finishes_only_the_watch_of_a_process_that_died(sandbox, home, folder):
    write(folder, {"mine/.envrc": ""})
    running = sandbox.confine(Workspace((folder,)))
    subprocess.run(running(["touch", ".envrc"], folder), check=True)
    assert quarantine.recover(home) == []
    running.watch.lock.release()
    assert quarantine.recover(home) == [folder / ".envrc"]
    assert sorted(os.listdir(folder)) == [".envrc.blocked", "mine"]
    assert (folder / "mine/.envrc").exists() and not os.listdir(home / QUARANTINE_NOTES)


def test_the_network_is_closed_unless_granted(run):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = python(f"import socket; socket.create_connection({server.getsockname()})")
        assert "Error" in run(connect, read=PYTHON).stderr
        assert run(connect, read=PYTHON, network=True).returncode == 0


@pytest.mark.parametrize("where", ["work", "shown"])
@pytest.mark.parametrize(
    ("kind", "attempt"),
    [
        (socket.SOCK_STREAM, "socket(AF_UNIX).connect(path)"),
        (socket.SOCK_DGRAM, "socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b'x', path)"),
    ],
)
def test_no_unix_socket_is_reached(run, folder, monkeypatch, where, kind, attempt):
    (folder.parent / "shown").mkdir()
    monkeypatch.chdir(folder.parent / where)
    with socket.socket(socket.AF_UNIX, kind) as server:
        server.bind("s")
        if kind == socket.SOCK_STREAM:
            server.listen()
        code = f"from socket import *; socketpair(); print('ran'); path = '../{where}/s'; {attempt}"
        done = run(python(code), read=(*PYTHON, folder.parent / "shown"), network=True)
    assert done.stdout == "ran\n"
    assert "PermissionError" in done.stderr


def test_inherited_descriptors_pass_through(run, tmp_path):
    with (tmp_path / "channel").open("w") as file:
        run(f"echo through >&{file.fileno()}", pass_fds=[file.fileno()])
    assert (tmp_path / "channel").read_text() == "through\n"


@linux
def test_even_root_has_no_capabilities_and_no_shadow_file(run):
    done = run("grep CapEff /proc/self/status; head -c0 /etc/shadow && echo opened")
    assert done.stdout.split() == ["CapEff:", "0000000000000000"]


def test_toolchains_come_without_credentials(tmp_path):
    names = (".cargo/bin/cargo", ".cargo/credentials.toml", ".cargo/registry/x", ".nvm/.npmrc")
    write(tmp_path, dict.fromkeys((*names, "env/pyvenv.cfg", "env/bin/x", ".ssh/bin/x"), ""))
    search = [tmp_path, tmp_path / ".cargo/bin", tmp_path / "env/bin", tmp_path / ".ssh/bin", "."]
    found = toolchains(os.pathsep.join(map(str, search)), tmp_path)
    own = {path for path in found.present() if path.is_relative_to(tmp_path)}
    assert own == {tmp_path / name for name in (".cargo/bin", ".cargo/registry", ".nvm", "env")}
    assert tmp_path / ".nvm/.npmrc" in found.secrets
    (tmp_path / "env").rename(tmp_path / "aside")
    (tmp_path / "env").symlink_to(tmp_path)
    assert tmp_path / "env" not in list(found.present())


def test_a_workspace_that_became_a_link_is_refused(sandbox, folder):
    folder.rmdir()
    folder.symlink_to(folder.parent)
    with pytest.raises(Problem, match="replaced by a link"):
        sandbox.confine(Workspace((folder,)))


@linux
def test_with_no_backend_it_says_so_and_runs_nothing(home, folder, monkeypatch):
    monkeypatch.setattr(host, "sandbox", bubblewrap)
    monkeypatch.setattr(bubblewrap, "system_program", lambda name: "")
    with pytest.raises(Problem, match="needs bubblewrap"):
        Sandbox(home).confine(Workspace((folder,)))


@needs_posix_files
def test_seatbelt_gets_paths_as_parameters_and_denies_last(home, folder):
    secret = folder / '") (allow default) (".pem'
    secret.touch()
    argv = seatbelt.command(Sandbox(home).rules(write=[folder], hide=[secret]), ["ls"], folder)
    profile = argv[argv.index("-p") + 1]
    name = next(word.partition("=")[0] for word in argv if word.endswith(f"={secret}"))
    assert "allow default" not in profile
    assert "network" not in profile
    denial = profile.index(f'(deny file-read* file-write* (subpath (param "{name}")))')
    assert denial > profile.rindex("(allow file-read* file-write*")


@linux
def test_git_goes_on_without_the_secrets(run, folder):
    commit = "git -c user.name=n -c user.email=n@example.org commit -qm"
    write(folder, {".env": "old", ".aws/config": "old", "sub/a": "one\n"})
    bash(f"git init -q; git add -A; {commit} one", folder)
    write(folder, {".env": "private", "sub/[my] id.key": "private", "sub/a": "two\n", "b": ""})
    done = run("cd sub && git diff && git add -A && git status --short")
    assert done.returncode == 0, done.stderr
    assert "+two" in done.stdout and "private" not in done.stdout and "hidden" in done.stderr
    status = bash("git status --short", folder).stdout.decode().splitlines()
    assert status == [" M .env", "A  b", "M  sub/a", '?? "sub/[my] id.key"']
