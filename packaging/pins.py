"""Check that the pins resolve to wheels for each system and Python that docs/install.md names.

It asks the package index and installs nothing. Run it with the checkout's Python.
"""

import os
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from uv import find_uv_bin

ROOT = Path(__file__).resolve().parents[1]
PYTHONS = ("3.11", "3.12", "3.13", "3.14", "3.15")
WITHOUT_EXTRAS = "3.15"  # which aiogram refuses


@dataclass(frozen=True)
class System:
    name: str
    target: str  # as uv names it
    platform: str
    machine: str
    macos: int = 0

    def markers(self, python):
        """What a requirement's condition sees there. uv itself would leave the kernel unnamed."""
        kernel = f"Darwin Kernel Version {self.macos + 9}.6.0" if self.macos else ""
        return {
            "sys_platform": self.platform,
            "platform_machine": self.machine,
            "platform_version": kernel,
            "python_version": python,
            "python_full_version": f"{python}.0",
        }


SYSTEMS = (
    System("Linux, glibc 2.34, x86-64", "x86_64-manylinux_2_34", "linux", "x86_64"),
    System("Linux, glibc 2.39, ARM", "aarch64-manylinux_2_39", "linux", "aarch64"),
    System("macOS 13, Apple silicon", "aarch64-apple-darwin", "darwin", "arm64", 13),
    System("macOS 14, Apple silicon", "aarch64-apple-darwin", "darwin", "arm64", 14),
    System("macOS 13, Intel", "x86_64-apple-darwin", "darwin", "x86_64", 13),
    System("macOS 14, Intel", "x86_64-apple-darwin", "darwin", "x86_64", 14),
    System("Windows, x86-64", "x86_64-pc-windows-msvc", "win32", "AMD64"),
)


def lines_of(path):
    lines = path.read_text("utf-8").splitlines()
    return [pin for line in lines if (pin := line.partition("#")[0].strip())]


def applying(lines, system, python):
    """The name and versions of each of these requirements that holds there."""
    markers = system.markers(python)
    return [
        (canonicalize_name(each.name), str(each.specifier))
        for each in map(Requirement, lines)
        if not each.marker or each.marker.evaluate(markers)
    ]


def dependencies(system, python):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [] if python == WITHOUT_EXTRAS else project["optional-dependencies"].values()
    lines = [*project["dependencies"], *(line for extra in extras for line in extra)]
    return applying(lines, system, python)


def constraints(system, python):
    return applying(lines_of(ROOT / "packaging/constraints.txt"), system, python)


def libraries(system, python):
    """The pins of every set in resources/libraries that can be used there."""
    sets = {path.stem: lines_of(path) for path in (ROOT / "resources/libraries").glob("*.txt")}
    if "onnxruntime" not in dict(dependencies(system, python)):
        del sets["ocr"]
    return applying([line for lines in sets.values() for line in lines], system, python)


def resolve(requirements, system, python, *options):
    """The versions that uv chooses, by name. Raises `LookupError` if it finds no wheels."""
    done = subprocess.run(
        [
            *(find_uv_bin(), "pip", "compile", "-", "--quiet", "--system-certs", "--no-config"),
            *("--no-header", "--no-annotate", "--only-binary", ":all:", "--python", sys.executable),
            *("--python-platform", system.target, "--python-version", python, *options),
        ],
        input="\n".join(map("".join, requirements)),
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": f"{system.macos or 14}.0"},
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    if done.returncode:
        raise LookupError(" ".join(done.stderr.split()))
    return dict(applying(done.stdout.splitlines(), system, python))


def check(system, python):
    """Raise `LookupError` unless all that would be installed there is pinned, and has a wheel."""
    wanted, pinned = dependencies(system, python), constraints(system, python)
    with TemporaryDirectory() as folder:
        Path(file := f"{folder}/pins.txt").write_text("\n".join(map("".join, pinned)), "utf-8")
        chosen = resolve(wanted, system, python, "--constraint", file)
    if unpinned := sorted(chosen.items() - set(pinned)):
        raise LookupError(f"Not pinned: {' '.join(map(''.join, unpinned))}")
    resolve(libraries(system, python), system, python, "--no-deps")
    return [name for name in ("onnxruntime", "pi-heif") if name not in chosen]


def main():
    failed = 0
    for system, python in product(SYSTEMS, PYTHONS):
        try:
            lacking = check(system, python)
            outcome = f"ok, without {' and '.join(lacking)}" if lacking else "ok"
        except LookupError as error:
            failed, outcome = failed + 1, f"FAILED: {error}"
        print(f"{system.name:27}Python {python}  {outcome}", flush=True)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
