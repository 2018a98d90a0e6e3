"""What Landlock alone would let through, and its guard stops. All files are the test's own."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from desktop_agent.core.workspace import Workspace
from desktop_agent.system.platform import host
from desktop_agent.system.sandbox import Sandbox
from tests.support.chat import until
from tests.support.recording import Desk
from tests.support.trees import picture, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Landlock is part of Linux")
PYTHON = (Path(sys.prefix), Path(sys.base_prefix))
# Tries each line of its argument, and prints those that worked.
EACH = """import os, socket, sys
for line in sys.argv[1].splitlines():
    try: exec(line.strip()); print(line.strip())
    except OSError: pass"""


@pytest.fixture
def confine(home, folder, monkeypatch):
    from desktop_agent.system.platform.linux.landlock import backend

    monkeypatch.setattr(host, "sandbox", backend)
    if obstacle := (sandbox := Sandbox(home)).probe():
        pytest.skip(obstacle)
    return lambda **options: sandbox.confine(Workspace((folder,)), **options)


@pytest.fixture
def works(confine, folder):
    """Those of some lines of Python that succeed when confined."""

    def works(lines, read=()):
        wrap = confine(read=(*PYTHON, *read))
        argv = wrap([sys.executable, "-ISc", EACH, lines.strip()], folder)
        done = subprocess.run(argv, capture_output=True, text=True)
        wrap.quarantine()
        assert not done.stderr
        return done.stdout.splitlines()

    return works


def test_no_attribute_of_a_file_beyond_its_reach_changes(works, folder):
    write(folder.parent, {"shown/a": "1", "work/.git/config": "", "work/.env": "", "work/own": ""})
    (folder / "link").symlink_to("../shown/a")
    others = ("../shown/a", "link", ".git/config", ".env")
    before = [(folder / name).stat().st_ctime_ns for name in others]
    calls = ("chmod({}, 0o700)", "utime({}, (0, 0))", "chown({}, -1, os.getgid())")
    calls += ("setxattr({}, 'user.a', b'')", "truncate({}, 0)")
    forms = ("'{}'", "os.open('{}', os.O_RDWR if '{}' == 'own' else 0)")
    forms += ("'/proc/self/fd/%d' % os.open('{}', os.O_PATH)",)

    def lines(*names):
        named = (form.replace("{}", name) for name in names for form in forms)
        return [f"os.{call.format(target)}" for target in named for call in calls]

    worked = works("\n".join(lines(*others, "own")), read=[folder.parent / "shown"])
    assert [(folder / name).stat().st_ctime_ns for name in others] == before
    assert {line for line in lines("own") if "xattr" not in line} <= set(worked) <= {*lines("own")}


def test_a_secret_has_no_second_name(works, folder):
    write(folder, {"deep/.env": "KEY", ".ssh/id": "KEY"})
    moves = "os.rename('deep', 'moved')"
    assert works(f"""
        {moves}
        open('moved/.env')
        open('/proc/self/cwd/moved/../moved/.env')
        open('/proc/self/fd/%d' % os.open('moved/.env', os.O_PATH))
        os.open('id', 0, dir_fd=os.open('.ssh', os.O_PATH))
        os.listdir('.ssh/.')
        os.link('moved/.env', 'hard')
        os.rename('.ssh', 'keys')
        os.rename('moved', os.environ['TMPDIR'] + '/away')
        open('/proc/{os.getpid()}/environ')
    """) == [moves]


def test_it_reaches_no_other_process_or_server(works):
    with (
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other,
        socket.create_server(("127.0.0.1", 0)) as server,
    ):
        own = "s = socket.create_server(('', 0)); socket.create_connection(s.getsockname())"
        assert works(f"""
            os.kill({other.pid}, 15)
            os.setpriority(os.PRIO_PROCESS, {other.pid}, 19)
            os.kill(os.getppid(), 0)
            socket.create_connection({server.getsockname()})
            socket.socket(type=socket.SOCK_DGRAM)
            {own}; assert s.getsockname()[0] == '127.0.0.1'
        """) == [f"{own}; assert s.getsockname()[0] == '127.0.0.1'"]
        assert other.poll() is None


async def test_its_files_in_tmp_and_its_processes_end_with_it(confine, folder):
    name = Path(f"/tmp/desktop-agent-test-{os.urandom(6).hex()}")
    script = f"mkdir {name}; chmod 0 {name}; setsid sleep 600 & echo $! $TMPDIR; wait"
    wrap = confine()
    with subprocess.Popen(wrap(["sh", "-c", script], folder), stdout=subprocess.PIPE) as first:
        pid, own = first.stdout.readline().decode().split()
        left = (name, Path(own), Path("/proc", pid))
        assert all(map(os.path.exists, left))
        first.send_signal(signal.SIGKILL)
    await until(lambda: not any(map(os.path.exists, left)))
    wrap.quarantine()


async def test_its_changes_are_recorded_and_undone(confine, home, folder):
    write(folder, {"a.txt": "one", "b.txt": "two", "old/c": "three", ".env": "KEY"})
    before, desk, wrap = picture(folder), Desk(home, folder), confine()
    command = "echo x >>a.txt; chmod 600 b.txt; mkdir new; mv b.txt new; rm -r old; ln -s a.txt l"
    try:
        step = await desk.do(f'{command}; echo y >"$TMPDIR/t"; mv "$TMPDIR/t" t', wrap=wrap)
        wrap.quarantine()
        assert sorted(os.listdir(folder)) == [".env", "a.txt", "l", "new", "t"]
        await desk.undo(step)
    finally:
        await desk.close()
    assert picture(folder) == before


def test_the_advice_has_every_step(tmp_path, monkeypatch):
    from desktop_agent.system.platform.linux import bubblewrap

    write(tmp_path, {"kernel/apparmor_restrict_unprivileged_userns": "1\n"})
    monkeypatch.setattr(bubblewrap, "system_program", lambda name: name * (name == "bash"))
    install, allow = bubblewrap.how_to_start(tmp_path).splitlines()
    assert install.endswith("apt-get install bubblewrap") and "apparmor_parser -r" in allow
