"""How ./run comes by a Python. Its downloads go to a server of the test's own."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support.documents import site

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ("dirname", "gzip", "mkdir", "mktemp", "rm", "sed", "tar", "uname", "curl", "wget")

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has run.cmd")


class Computer:
    """A checkout, and a PATH with no Python on it."""

    def __init__(self, folder):
        self.programs, self.checkout = folder / "bin", folder / "my agent"
        self.programs.mkdir()
        for path in filter(None, map(shutil.which, PROGRAMS)):
            (self.programs / Path(path).name).symlink_to(path)
        (self.checkout / "packaging").mkdir(parents=True)
        shutil.copy(ROOT / "packaging/constraints.txt", self.checkout / "packaging")

    def add(self, name, script):
        (self.programs / name).unlink(missing_ok=True)
        (self.programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.programs / name).chmod(0o755)

    def add_python(self, name, minor):
        """One that gives this version to `-I -c CODE`, has no pip, and else prints its task."""
        claim = f"import sys; sys.version_info = (3, {minor}); sys.executable = '$0'"
        self.add(
            name,
            f'case $2 in -c) exec "{sys.executable}" -c "{claim}$3" "$4";; pip) exit 1;; esac\n'
            f'echo "{name} $1 $2"',
        )

    def make_venv(self, releases=None):
        functions = (ROOT / "run").read_text("utf-8").partition("\nif [[ ${1-} == test")[0]
        with site(releases or {}) as (address, _):
            return subprocess.run(
                [shutil.which("bash"), "-c", f"{functions}\nmake_venv", self.checkout / "run"],
                env={"PATH": str(self.programs), "UV_INSTALLER_GITHUB_BASE_URL": address},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )


@pytest.fixture
def computer(tmp_path):
    made = Computer(tmp_path)
    made.add(
        "uname", 'case $1 in -m) echo x86_64;; -s) echo Linux;; *) echo "Linux 7 x86_64";; esac'
    )
    return made


def uv_release(target, script):
    """The site of a uv that is this script."""
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        entry, data = tarfile.TarInfo(f"uv-{target}/uv"), f"#!/bin/sh\n{script}\n".encode()
        entry.size, entry.mode = len(data), 0o755
        archive.addfile(entry, io.BytesIO(data))
    path = f"/astral-sh/uv/releases/download/{version('uv')}/uv-{target}.tar.gz"
    return {path: (200, {}, packed.getvalue())}


@pytest.mark.parametrize("minor", [10, 15, 16])
def test_a_python_that_is_too_old_or_too_new_is_passed_over(computer, minor):
    computer.add_python("python3", minor)
    computer.add_python("python3.12", 12)
    assert computer.make_venv().stdout == "python3.12 -m venv\n"


@pytest.mark.parametrize(
    ("release", "machine", "target"),
    [
        ("22.6.0", "arm64", "aarch64-apple-darwin"),
        ("24.1.0", "x86_64", "x86_64-apple-darwin"),
    ],
)
def test_an_older_mac_gets_a_python_that_has_speech(computer, release, machine, target):
    whole = f"Darwin {release} {machine}"
    computer.add(
        "uname", f"case $1 in -m) echo {machine};; -s) echo Darwin;; *) echo {whole};; esac"
    )
    computer.add_python("python3", 14)
    computer.add_python("fetched", 13)
    done = computer.make_venv(uv_release(target, f"echo '{computer.programs}/fetched'"))
    assert done.stdout == "fetched -m venv\n"
    assert os.listdir(computer.checkout) == ["packaging"]


def test_python_3_15_serves_if_no_other_can_be_fetched(computer):
    computer.add_python("python3", 15)
    done = computer.make_venv()
    assert done.stdout == "python3 -m venv\n" and "lacks local speech" in done.stderr


def test_with_no_python_and_no_download_it_says_what_to_do(computer):
    done = computer.make_venv()
    assert done.returncode == 1
    assert done.stderr.endswith("or install Python 3.13, and start again.\n")
    assert os.listdir(computer.checkout) == ["packaging"]
