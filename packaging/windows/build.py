"""Builds the installer for Windows, as dist/desktop-agent-VERSION-setup.exe.

    python packaging/windows/build.py

On Windows it needs Python 3.11 to 3.14 and NSIS. On Linux, run it with the checkout's Python after
`./run test-windows`: Wine then freezes the app, and Debian's nsis packs it.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
WORK, DIST = ROOT / "build/windows", ROOT / "dist"
FROZEN = DIST / "desktop-agent"


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), cwd=ROOT, stdin=subprocess.DEVNULL, check=True)


def freeze() -> None:
    python = [sys.executable, HERE.parent / "wine.py"]
    if sys.platform == "win32":  # an environment of its own, so that nothing else gets into the app
        run(sys.executable, "-m", "venv", "--clear", WORK / "tools")
        python = [WORK / "tools/Scripts/python.exe"]
        options = ("--quiet", "--disable-pip-version-check", "--only-binary", ":all:")
        pins = ("--constraint", "packaging/constraints.txt")
        run(*python, "-m", "pip", "install", *options, *pins, ".[package,telegram]")
    places = ("--distpath", "dist", "--workpath", "build/windows/frozen", "--noconfirm")
    run(*python, "-P", "-m", "PyInstaller", *places, "packaging/desktop-agent.spec")


def find_nsis() -> str:
    usual = os.path.join(os.environ.get("PROGRAMFILES(X86)", ""), "NSIS")
    return (
        shutil.which("makensis")
        or shutil.which("makensis", path=usual)
        or sys.exit("This needs NSIS: winget install NSIS.NSIS, or sudo apt-get install nsis")
    )


def pack(nsis: str, compressor: str) -> Path:
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    installer = DIST / f"desktop-agent-{version}-setup.exe"
    size = sum(path.stat().st_size for path in FROZEN.rglob("*") if path.is_file()) // 1024
    values = {"VERSION": version, "FROZEN": FROZEN, "OUT": installer, "KILOBYTES": size}
    values["COMPRESSOR"] = compressor
    run(
        nsis,
        "-V2",
        "-WX",
        *(f"-D{name}={value}" for name, value in values.items()),
        HERE / "installer.nsi",
    )
    return installer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compressor", choices=("lzma", "zlib"), default="lzma")
    parser.add_argument("--only-pack", action="store_true", help="what an earlier run has frozen")
    given, nsis = parser.parse_args(), find_nsis()
    if not given.only_pack:
        freeze()
    print(pack(nsis, given.compressor))


if __name__ == "__main__":
    main()
