"""Install the last commit outside the checkout, each way that it ships, and do the main job there.

Linux only. Run it with the checkout's Python, after `./run test`.
"""

import argparse
import subprocess
import sys
import time
import traceback
from pathlib import Path
from tempfile import mkdtemp

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(1, str(ROOT))

from job import STEPS, Job  # noqa: E402


def run(*command):
    subprocess.run(list(map(str, command)), stdin=subprocess.DEVNULL, check=True)


def installed(folder, *requirements):
    run(sys.executable, "-m", "venv", "--clear", folder)
    pins = ("--constraint", ROOT / "packaging/constraints.txt")
    run(folder / "bin/pip", "install", "--quiet", *pins, *requirements)
    return folder


def cloned(folder):
    run("git", "clone", "--quiet", ROOT, folder / "source")
    return folder / "source"


def wheel(folder):
    source = cloned(folder)
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, source)
    app = installed(folder / "app", *folder.glob("*.whl"))
    run(app / "bin/python", source / "packaging/trim.py")
    run("rm", "-r", "-f", source)
    return app / "bin/desktop-agent"


def git(folder):
    return installed(folder / "app", f"git+{ROOT.as_uri()}") / "bin/desktop-agent"


def frozen(folder):
    source = cloned(folder)
    tools = installed(folder / "tools", f"{source}[package,telegram]")
    places = ("--distpath", folder / "dist", "--workpath", folder / "build", "--log-level", "WARN")
    run(tools / "bin/pyinstaller", *places, source / "packaging/desktop-agent.spec")
    # So that the build can lean on nothing that made it, and has to work in another place.
    run("rm", "-r", "-f", tools, source, folder / "build")
    return (folder / "dist/desktop-agent").rename(folder / "the app") / "desktop-agent"


WAYS = {way.__name__: way for way in (wheel, git, frozen)}


def failures(program, folder, steps, screenshots):
    count = 0
    for step in steps:
        began = time.monotonic()
        try:
            home = Path(mkdtemp(prefix=f"{step.__name__}-", dir=folder))
            with Job(program, home, screenshots) as job:
                step(job)
            outcome = "ok"
        except (AssertionError, OSError, subprocess.SubprocessError):
            traceback.print_exc()
            count, outcome = count + 1, "FAILED"
        print(f"  {outcome:7}{step.__name__} ({time.monotonic() - began:.0f} s)", flush=True)
    return count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    about = f"{', '.join(WAYS)}, or the path of an installed program; by default, the first three"
    parser.add_argument("ways", nargs="*", metavar="WAY", default=list(WAYS), help=about)
    steps = {step.__name__: step for step in STEPS}
    parser.add_argument("--only", nargs="+", choices=steps, default=steps, help="these steps")
    parser.add_argument("--screenshots", type=Path, metavar="FOLDER", help="of the window")
    options = parser.parse_args()
    ways, chosen = options.ways, [steps[name] for name in options.only]
    for way in ways:
        if way not in WAYS and not Path(way).is_file():
            parser.error(f"{way} is neither a way to install nor a program")
    scratch, failed = Path(mkdtemp(prefix="desktop-agent-check-")), 0
    for way in ways:
        print(way, flush=True)
        folder = Path(mkdtemp(dir=scratch))
        if way in WAYS:
            program = WAYS[way](folder)
            whole = program.parent if way == "frozen" else program.parents[1]
            size = subprocess.check_output(["du", "-sm", whole], text=True).split()[0]
            print(f"  {size} MiB installed", flush=True)
        else:
            program = Path(way).absolute()
        failed += failures(program, folder, chosen, options.screenshots)
    if failed:
        sys.exit(f"{failed} failed. Their files are kept in {scratch}.")
    run("rm", "-r", "-f", scratch)


if __name__ == "__main__":
    main()
