"""Runs Windows' Python under Wine, on this checkout. For Linux on x86-64.

    .venv/bin/python packaging/wine.py -m desktop_agent doctor

The arguments go to python.exe; with none, it only sets up. `./run test-windows` installs what
this script needs. All is kept in the folder that DESKTOP_AGENT_WINE names, or else in the cache.
"""

import asyncio
import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory

import platformdirs
from filelock import FileLock
from uv import find_uv_bin

ROOT = Path(__file__).resolve().parents[1]
_CACHE = platformdirs.user_cache_path("desktop-agent-tests", False)
HOME = Path(os.environ.get("DESKTOP_AGENT_WINE") or _CACHE / "wine").resolve()
PYTHON, PREFIX = HOME / "python", HOME / "prefix"
SITE, SYSTEM = PYTHON / "Lib/site-packages", PREFIX / "drive_c/windows/system32"

PYTHON_VERSION = "3.11"  # later ones call CopyFile2, which Wine 8 lacks
PROGRAMS = (f"python={PYTHON_VERSION}", "powershell=7.5", "icu")
# The debugger would keep a crashed program waiting.
DISABLED = "mshtml,winealsa.drv,winedbg.exe,winemenubuilder.exe"
BINUTILS = "x86_64-w64-mingw32-"


def windows_path(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


def environment() -> dict[str, str]:
    folders = (PYTHON, PYTHON / "Library/bin", PYTHON / "powershell")
    # These name Linux folders, which Windows programs would take for their own.
    foreign = re.compile("XDG_|VIRTUAL_ENV$|TMPDIR$|PYTHON(HOME|PATH)$")
    return {name: value for name, value in os.environ.items() if not foreign.match(name)} | {
        "HOME": str(HOME),  # or Wine links its Downloads and Documents to the real ones
        "LC_ALL": "C.UTF-8",
        "WINEPREFIX": str(PREFIX),
        "WINEDEBUG": os.environ.get("WINEDEBUG", "-all"),
        "WINEPATH": ";".join(map(windows_path, folders)),
        # Wine's C library lacks functions that numpy calls.
        "WINEDLLOVERRIDES": f"ucrtbase,mscms=n,b;{DISABLED}=",
        "POWERSHELL_TELEMETRY_OPTOUT": "1",
        "POWERSHELL_UPDATECHECK": "Off",
    }


async def install_programs() -> None:
    """Python, PowerShell and ICU, as conda-forge builds them for Windows."""
    from rattler import Gateway, Platform, install, solve

    with TemporaryDirectory(dir=HOME) as cache:
        records = await solve(
            ["conda-forge"],
            PROGRAMS,
            gateway=Gateway(cache_dir=Path(cache, "index")),
            platforms=["win-64", "noarch"],
            virtual_packages=[],
        )
        await install(
            records, PYTHON, Path(cache), platform=Platform("win-64"), show_progress=False
        )


def install_packages() -> None:
    """The pinned wheels for Windows, and the project's metadata."""
    target = ("--python-platform", "x86_64-pc-windows-msvc", "--python-version", PYTHON_VERSION)
    where = ("--python", sys.executable, "--target", SITE, "--no-cache", "--only-binary", ":all:")
    extras = ("--extra", "test", "--extra", "package")
    what = ("-r", "pyproject.toml", *extras, "-c", "packaging/constraints.txt")
    command = [find_uv_bin(), "pip", "install", "--quiet", "--system-certs", *target, *where, *what]
    subprocess.run(command, cwd=ROOT, check=True)
    project = distribution("desktop-agent")
    metadata = SITE / f"desktop_agent-{project.version}.dist-info"
    metadata.mkdir(exist_ok=True)
    (metadata / "METADATA").write_text(project.read_text("METADATA") or "")


def make_prefix() -> None:
    quiet = {"DISPLAY": "", "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe="}
    for command in (
        ["wineboot", "--init"],
        ["wine", "winecfg", "-v", "win10"],
        ["wineserver", "-w"],
    ):
        subprocess.run(command, env=environment() | quiet, stderr=subprocess.DEVNULL, check=True)
    for link in filter(Path.is_symlink, list(PREFIX.glob("drive_c/users/*/*"))):
        link.unlink()  # Downloads, Documents and the others all lead to HOME
        link.mkdir()


def make_library(path: Path, exports: Mapping[str, str]) -> None:
    """Link a DLL whose functions are those of another ("dll.name"), or else "zero"."""
    with TemporaryDirectory() as folder:
        listing, code = Path(folder, "exports.def"), Path(folder, "zero.o")
        listing.write_text("\n".join(["EXPORTS", *map(" = ".join, exports.items()), ""]))
        source = b".globl zero\nzero: xor %eax, %eax\nret\n"
        subprocess.run([f"{BINUTILS}as", "-o", code], input=source, check=True)
        subprocess.run([f"{BINUTILS}ld", "--shared", "-e0", "-o", path, code, listing], check=True)


def add_missing_libraries() -> None:
    """What Windows 10 has, and Wine 8 lacks."""
    for font in Path("/usr/share/fonts/truetype/dejavu").glob("*.ttf"):
        shutil.copy(font, SYSTEM.parent / "Fonts")  # where Qt looks when it has no screen
    # Every extension that is written in Rust takes its random numbers from here.
    make_library(SYSTEM / "bcryptprimitives.dll", {"ProcessPrng": "advapi32.SystemFunction036"})
    # Qt calls the system's ICU, in which names have no version. conda-forge's have one.
    icu = next((PYTHON / "Library/bin").glob("icuuc[0-9]*.dll")).stem
    for library in (icu, icu.replace("uc", "dt")):
        shutil.copy(PYTHON / f"Library/bin/{library}.dll", SYSTEM)
    dump = [f"{BINUTILS}objdump", "-p", SITE / "PySide6/Qt6Core.dll"]
    imports = subprocess.check_output(dump, text=True).partition("DLL Name: icuuc.dll")[2]
    names = re.findall(r"\bu\w+_\w+", imports.partition("\n\n")[0], re.IGNORECASE)
    version = icu.removeprefix("icuuc")
    make_library(SYSTEM / "icuuc.dll", {name: f"{icu}.{name}_{version}" for name in names})
    # Wine aborts when Qt asks for a screen's colour profile, so there is none.
    colours = "OpenColorProfileW CloseColorProfile GetColorProfileFromHandle WcsCreateIccProfile"
    make_library(PYTHON / "mscms.dll", dict.fromkeys(colours.split(), "zero"))


def set_up() -> None:
    """Do each part whose inputs have changed, or that never finished."""
    script = Path(__file__).read_bytes()
    pins = b"".join(
        (ROOT / n).read_bytes() for n in ("pyproject.toml", "packaging/constraints.txt")
    )
    parts = {
        "programs": (repr(PROGRAMS).encode(), lambda: asyncio.run(install_programs())),
        "packages": (script + pins, install_packages),
        "prefix": (b"", make_prefix),
        "libraries": (script + pins, add_missing_libraries),
    }
    for name, (inputs, do) in parts.items():
        stamp, digest = HOME / f"{name}.done", hashlib.sha256(inputs).hexdigest()
        if not stamp.exists() or stamp.read_text() != digest:
            print(f"Setting up the {name} for Wine in {HOME}.", file=sys.stderr)
            do()
            stamp.write_text(digest)
    for name, folder in (
        ("desktop_agent", "desktop_agent"),
        ("desktop_agent_resources", "resources"),
    ):
        if (link := SITE / name).resolve() != ROOT / folder:
            link.unlink(missing_ok=True)
            link.symlink_to(ROOT / folder)


def run(arguments: list[str]) -> int:
    """Run python.exe. All its output comes on stdout."""
    env, nothing = environment(), subprocess.DEVNULL
    # Wine's services start with the first program, and would hold its pipe open when it has ended.
    subprocess.run(
        ["wine", "cmd", "/c", "exit"], env=env, stdout=nothing, stderr=nothing, check=True
    )
    # Under Wine, Python cannot start with a plain file as its output.
    command = ["wine", PYTHON / "python.exe", *arguments]
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as wine:
        assert wine.stdout
        while data := os.read(wine.stdout.fileno(), 1 << 16):
            sys.stdout.buffer.write(data)
            sys.stdout.flush()
    return wine.returncode


def main(arguments: list[str]) -> int:
    HOME.mkdir(parents=True, exist_ok=True)
    with FileLock(HOME / "set-up.lock"):
        set_up()
    if arguments and not os.environ.get("DISPLAY"):
        screen = ("--auto-servernum", "--server-args=-screen 0 1280x900x24")
        os.execvp("xvfb-run", ["xvfb-run", *screen, sys.executable, __file__, *arguments])
    return run(arguments) if arguments else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
