"""Every way to change a file is seen, and Undo and Redo are exact."""

import ctypes
import ctypes.util
import os
import platform
import shutil
import subprocess
import sys

import pytest

from desktop_agent.core.workspace import Workspace
from desktop_agent.system.sandbox import Sandbox
from tests.support.recording import GIT, needs_journal
from tests.support.systems import IS_ROOT, set_home
from tests.support.trees import listed, picture, write

pytestmark = needs_journal


def python(code):
    return f"{sys.executable} -I -S - <<'END'\nimport ctypes, mmap, os\n{code}\nEND"


COMMANDS = {
    "write": "echo new > a.txt; echo more >> b.txt; : > docs/c.txt; echo x > made",
    "large": "printf x | dd of=big.bin bs=1 seek=100000 conv=notrunc; cp big.bin copy.bin",
    "large removed": "rm big.bin",
    "large replaced": "mv a.txt big.bin",
    "truncate": python("os.truncate('a.txt', 1); os.truncate('big.bin', 0)"),
    "remove all": "rm -rf ./*",
    "remove the workspace": 'cd .. && rm -rf "$OLDPWD"',
    "tidy": "mkdir -p Sorted/txt && mv *.txt Sorted/txt/ && mv docs Sorted/",
    "move over": "mv a.txt b.txt; echo again > a.txt",
    "rotate": "mv a.txt t; mv b.txt a.txt; mv t b.txt",
    "draft": "sed -i s/one/1/ a.txt; sed -i s/1/I/ a.txt",
    "folder moved and edited": "echo x >> docs/c.txt; mv docs e; echo y >> e/c.txt; rm -r e/deep",
    "open while its folder moves": "exec 3>>docs/c.txt; echo 1 >&3; mv docs e; echo 2 >&3",
    "open while it moves": "exec 3>>a.txt; echo 1 >&3; mv a.txt z; echo 2 >&3",
    "folder for a file": "rm a.txt; mkdir a.txt; echo x > a.txt/x; rm -r docs; echo y > docs",
    "failed, then made": "echo x > new/f; mkdir new; echo x > new/f",
    "modes": "chmod 600 a.txt; chmod -R a-w docs; chmod 000 big.bin; chmod u+r big.bin",
    "read-only folder": "mkdir ro; echo x > ro/f; chmod 555 ro",
    "times": "touch -d 2001-01-01 a.txt big.bin docs; echo x > made",
    "same size and time": "cp -p a.txt t; echo ONE > a.txt; touch -r t a.txt; rm t",
    "symlinks": "ln -s a.txt l; echo via > l; ln -s docs d; rm d/c.txt; ln -sfn b.txt l",
    "dangling link": "ln -s nowhere l; echo made > l",
    "hard link": "ln a.txt h; echo more >> h",
    "hard link, then gone": "ln a.txt h; echo more >> h; rm h",
    "pipe": "mkdir p; mkfifo p/pipe",
    "through /dev/fd": "exec 3<a.txt; echo x > /dev/fd/3; exec 4<b.txt; echo y >/proc/self/fd/4",
    "odd names": "echo x > $'\\xff\\n'; echo y > ./-; mv a.txt 'docs/../é'; rm docs/./deep//d.txt",
    "copy and archive": "cp -a docs copy; tar cf t.tar docs; rm -r docs; tar xf t.tar",
    "mapping": python(
        "f = open('big.bin', 'r+b'); m = mmap.mmap(f.fileno(), 0); f.close(); m[:2] = b'no'"
    ),
    "descriptors": python(
        "d = os.open('docs', os.O_RDONLY); f = os.open('c.txt', os.O_RDONLY, dir_fd=d)\n"
        "os.fchmod(f, 0o400); os.utime(f, (1, 1)); os.unlink('deep/d.txt', dir_fd=d)\n"
        "os.rename('a.txt', 'moved', dst_dir_fd=d); os.mkdir('n', dir_fd=d)"
    ),
    "unnamed file": python(
        "f = os.open('.', os.O_TMPFILE | os.O_WRONLY, 0o644); os.write(f, b'x')\n"
        "os.link(f'/proc/self/fd/{f}', 'named', src_dir_fd=f, follow_symlinks=True)"
    ),
    "openat2": python(
        "how = (ctypes.c_uint64 * 3)(os.O_WRONLY | os.O_TRUNC)\n"
        "assert ctypes.CDLL(None).syscall(437, -100, b'a.txt', how, 24) > 0"
    ),
    "exchange": python("assert not ctypes.CDLL(None).renameat2(-100, b'docs', -100, b'a.txt', 2)"),
    "threads": python(
        "from concurrent.futures import ThreadPoolExecutor as P\n"
        "def job(n):\n os.mkdir(f't{n}'); open(f't{n}/f', 'w').write('x')\n"
        " os.rename(f't{n}', f'u{n}')\n"
        "list(P(8).map(job, range(60)))"
    ),
    "database": python(
        "import sqlite3; db = sqlite3.connect('x.db'); db.execute('pragma journal_mode=wal')\n"
        "db.execute('create table t(x)'); db.close()"
    ),
    "new repository": f"git init -q && git add . && {GIT} commit -qm First",
}


@pytest.mark.parametrize("name", COMMANDS)
async def test_undo_and_redo_are_exact(desk, folder, name):
    before = picture(folder)
    step = await desk.do(COMMANDS[name])
    after = picture(folder)
    assert step.result.code == 0 and after != before, step.result.text
    for _ in range(2):
        assert not (await desk.undo(step)).conflicts
        assert picture(folder) == before
        assert not (await desk.redo(step)).conflicts
        assert picture(folder) == after


async def test_changes_are_told_as_their_net_effect(desk):
    step = await desk.do(
        "sed -i s/one/1/ a.txt; mkdir t; mv b.txt t/; mv docs Docs; rm big.bin; touch Docs/c.txt"
    )
    assert listed(step.changes) == {
        ("modified", "a.txt"),
        ("created", "t"),
        ("moved", "t/b.txt"),
        ("moved", "Docs"),
        ("deleted", "big.bin"),
    }
    assert "-one\n+1\n" in next(change.diff for change in step.changes if change.path == "a.txt")


@pytest.mark.parametrize(
    "command",
    [
        "cat a.txt > /dev/null; ls -R; exec 3<>b.txt",
        "rm nothing; rmdir docs; mv nothing x; mkdir docs; mv docs docs/deep; ln a.txt b.txt",
        'd=$(mktemp -d -p .); mkdir $d/e; echo x > $d/e/f; ln -s f $d/l; rm -r "$d"',
        "mkdir -p ~/.cache/x && echo x > ~/.cache/x/f",
    ],
)
async def test_what_comes_to_nothing_leaves_no_step(desk, command, tmp_path, monkeypatch):
    set_home(monkeypatch, tmp_path)
    step = await desk.do(f"HOME={tmp_path}; {command}")
    assert step.changes == () and await desk.changes.steps([step.id]) == []
    assert not list(desk.store.glob("steps/*"))


async def test_files_outside_the_workspace_come_back(desk, folder, tmp_path):
    write(tmp_path, {"Downloads/thesis.txt": "Mine", "Documents/budget.xlsx": b"PK\0old"})
    before = picture(tmp_path)
    step = await desk.do("mv ../Downloads/thesis.txt . && echo new > ../Documents/budget.xlsx")
    budget = str(folder.parent / "Documents/budget.xlsx")
    assert listed(step.changes) == {("moved", "thesis.txt"), ("modified", budget)}
    await desk.undo(step)
    assert picture(tmp_path) == before


async def test_outside_the_workspace_only_bytecode_counts_as_a_cache(desk, tmp_path):
    write(tmp_path, {"o/__pycache__/notes.txt": "Mine", "o/__pycache__/m.cpython-311.pyc": "x"})
    await desk.undo(await desk.do("rm -r ../o"))
    assert os.listdir(tmp_path / "o/__pycache__") == ["notes.txt"]


async def test_extended_attributes_are_kept_and_their_change_is_undone(desk, folder):
    try:
        for name in ("a.txt", "b.txt", "big.bin"):
            os.setxattr(folder / name, "user.tag", b"red\xff")
    except OSError:
        pytest.skip("needs extended attributes")
    step = await desk.do("rm a.txt; echo > big.bin; " + python("os.setxattr('b.txt','user.b',b'')"))
    assert ("modified", "b.txt") in listed(step.changes)
    await desk.undo(step)
    for name in ("a.txt", "b.txt", "big.bin"):
        assert os.listxattr(folder / name) == ["user.tag"]
        assert os.getxattr(folder / name, "user.tag") == b"red\xff"


async def test_hard_links_stay_one_file(desk, folder):
    os.link(folder / "a.txt", folder / "twin")
    for command in ("echo new > twin", "rm a.txt twin", "echo 1 >> a.txt; echo 2 >> twin"):
        assert not (await desk.undo(await desk.do(command))).conflicts
        assert (folder / "a.txt").samefile(folder / "twin")
        assert (folder / "a.txt").read_text() == "one\n"


async def test_hard_links_that_undo_may_not_reach_are_named_as_a_gap(desk, folder):
    os.link(folder / "a.txt", folder / "twin")
    assert not (await desk.do("cp a.txt copy; ln copy spare; rm spare")).log.gaps
    step = await desk.do("{ echo new; rm twin; echo more; } >> twin")
    assert ["other names" in gap for gap in step.log.gaps] == [True]
    await desk.undo(step)
    assert (folder / "twin").read_text() == "one\n"


async def test_a_deleted_large_file_is_not_copied_and_a_moved_folder_is_not_read(desk, folder):
    inode = (folder / "big.bin").stat().st_ino
    step = await desk.do("rm big.bin; mv docs elsewhere")
    assert [path.stat().st_ino for path in desk.store.glob("steps/*/*.link")] == [inode]
    assert len(step.log.rows) == 2


async def test_a_deleted_file_that_is_still_open_is_kept_as_it_was(desk, folder):
    before = (folder / "big.bin").read_bytes()
    with open(folder / "big.bin", "r+b") as still_open:
        step = await desk.do("rm big.bin")
        still_open.write(b"later")
    await desk.undo(step)
    assert (folder / "big.bin").read_bytes() == before


async def test_a_confined_command_is_recorded_without_the_sandboxes_own_files(desk, home, folder):
    if (sandbox := Sandbox(home)).probe():
        pytest.skip("needs a sandbox")
    before = picture(folder)
    step = await desk.do(
        f"echo x > /tmp/own; ln -s {folder}/a.txt /tmp/l; echo new > /tmp/l; mv docs e",
        wrap=sandbox.confine(Workspace((folder,))),
    )
    assert listed(step.changes) == {("modified", "a.txt"), ("moved", "e")}
    await desk.undo(step)
    assert picture(folder) == before


async def test_io_uring_is_not_there(desk):
    code = "libc = ctypes.CDLL(None, use_errno=True); libc.syscall(425, 1, bytes(120))\n"
    step = await desk.do(python(code + "print(os.strerror(ctypes.get_errno()))"))
    assert "not implemented" in step.result.text


@pytest.mark.skipif(platform.machine() != "x86_64" or not shutil.which("gcc"), reason="needs gcc")
async def test_a_32_bit_call_is_seen(desk, folder, tmp_path):
    source = 'int main(){int r; asm volatile("int $0x80":"=a"(r):"a"(10),"b"("a.txt")); return r;}'
    build = ["gcc", "-no-pie", "-fno-pie", "-x", "c", "-o", tmp_path / "old", "-"]
    subprocess.run(build, input=source.encode(), check=True)
    step = await desk.do(str(tmp_path / "old"))
    if step.result.code:
        pytest.skip("needs a kernel that takes 32-bit calls")
    assert listed(step.changes) == {("deleted", "a.txt")}


@pytest.mark.skipif(not ctypes.util.find_library("seccomp"), reason="needs libseccomp")
def test_the_numbers_of_every_abi_are_those_that_libseccomp_knows():
    from desktop_agent.system.platform.linux.journal.calls import CALLS
    from desktop_agent.system.platform.linux.seccomp.numbers import ABIS, X86_64, of_abi

    resolve = ctypes.CDLL(ctypes.util.find_library("seccomp")).seccomp_syscall_resolve_name_arch
    names = {name for abi in ABIS for name in of_abi(abi)}
    assert names > set(CALLS)
    for abi in ABIS:
        known = {name: n for name in names if (n := resolve(abi, name.encode())) >= 0}
        assert len(known) > 40 and known.items() <= of_abi(abi).items()
        # It gives -1 for a call that is newer than itself, and its own codes for the calls that
        # i386 also reaches through socketcall and ipc.
        multiplexed = ("socket", "connect", "bind", "listen", "send", "shm", "sem", "msg")
        for name in of_abi(abi).keys() - known:
            assert resolve(X86_64, name.encode()) == -1 or name.startswith(multiplexed)


@pytest.mark.skipif(IS_ROOT, reason="root may look into any process")
async def test_a_program_that_hides_its_memory_is_named_as_a_gap(desk):
    step = await desk.do(python("ctypes.CDLL(None).prctl(4, 0); os.unlink('a.txt')"))
    assert "hid" in (await desk.changes.steps([step.id]))[0].gaps[0]
