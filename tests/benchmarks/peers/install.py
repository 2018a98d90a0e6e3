"""An environment for each program, kept in the cache folder between runs."""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[3]
PEERS = {"pygpt": "pygpt-net==2.9.1", "gptme": "gptme==0.35.1"}
CODEX = "@openai/codex@0.177.4"


def peers(cache, names):
    if "Codex" in names:
        subprocess.run(
            ["npm", "install", "--silent", "--prefix", cache / "codex", CODEX], check=True
        )
    for name, requirement in PEERS.items() if names - {"Codex"} else ():
        _environment(cache / name, requirement, requirement)


def ours(cache):
    """The work tree as `./run` installs it, with pip and trimmed, but not editable."""
    folder, trim = cache / "ours", PROJECT / "packaging" / "trim.py"
    constraints = PROJECT / "packaging" / "constraints.txt"
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text("utf-8"))["project"]
    texts = (file.read_text("utf-8") for file in (constraints, trim))
    recipe = "\n".join([*project["dependencies"], *texts])
    with tempfile.TemporaryDirectory() as copy:  # a build leaves files where it ran
        for name in ("desktop_agent", "resources"):
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(PROJECT / name, Path(copy, name), ignore=ignore)
        for name in ("pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(PROJECT / name, copy)
        if _environment(folder, recipe, "--constraint", constraints, "pip", copy):
            whole = size(folder)
            subprocess.run([folder / "bin" / "python", trim], check=True)
            (folder / "trimmed.txt").write_text(str(whole - size(folder)), "utf-8")
        else:
            _pip(folder, "--reinstall", "--no-deps", copy)


def trimmed(cache):
    """Bytes that trimming took from our environment."""
    return int((cache / "ours" / "trimmed.txt").read_text("utf-8"))


def size(environment):
    """Bytes in its files, bytecode included."""
    files = (Path(folder, name) for folder, _, names in os.walk(environment) for name in names)
    return sum(file.lstat().st_size for file in files)


def _environment(folder, recipe, *arguments):
    """Make it from nothing unless it was made by this recipe. Returns whether it had to."""
    made = folder / "recipe.txt"
    if made.exists() and made.read_text("utf-8") == recipe:
        return False
    print(f"Installing into {folder}. This takes some minutes.", file=sys.stderr)
    _uv("venv", "--clear", "--python", sys.executable, folder)
    _pip(folder, *arguments)
    made.write_text(recipe, "utf-8")
    return True


def _pip(folder, *arguments):
    # Copies, since programs that shared a library's file would share its memory too.
    _uv("pip", "install", "--python", folder, "--compile-bytecode", "--link-mode=copy", *arguments)


def _uv(*arguments):
    if subprocess.run(["nice", sys.executable, "-m", "uv", "--quiet", *arguments]).returncode:
        sys.exit("Installing failed.")
