"""What is quick to check. packaging/check.py installs the app and uses it."""

import ast
import os
import re
import runpy
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from itertools import product
from pathlib import Path

import pytest

from desktop_agent.system.environment import forget_bundle

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
OURS = {"desktop_agent", "desktop_agent_resources", "tests"}
# These come with, and keep step with, httpx2, mcp, pydantic and PySide6.
COMPANIONS = {"httpcore2", "mcp_types", "pydantic_core", "shiboken6"}

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs what only Linux has")


def imported(*folders):
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def names(requirements):
    return {re.match(r"[\w.-]+", each)[0].lower().replace("_", "-") for each in requirements}


@linux
@pytest.mark.parametrize(
    ("folders", "extra"), [(("desktop_agent", "resources"), "telegram"), (("tests",), "test")]
)
def test_what_is_imported_is_declared(folders, extra):
    declared = names(PROJECT["dependencies"] + PROJECT["optional-dependencies"][extra])
    sources = packages_distributions()
    libraries = {module.partition(".")[0] for module in imported(*folders)}
    libraries -= sys.stdlib_module_names | OURS | COMPANIONS
    for pins in (ROOT / "resources/libraries").glob("*.txt"):
        libraries -= set(re.search(r"# imports: (.*)", pins.read_text())[1].split())
    assert not {name for name in libraries if declared.isdisjoint(names(sources.get(name, ())))}


def test_trimming_spares_the_parts_of_qt_that_are_imported():
    unused = runpy.run_path(str(ROOT / "packaging/trim.py"))["unused"]
    modules = {name for name in imported("desktop_agent", "tests") if name.startswith("PySide6.")}
    assert unused("PySide6/QtQuick.abi3.so")
    assert not [name for name in modules if unused(f"{name.replace('.', '/')}.abi3.so")]


@pytest.mark.parametrize("theirs", [{}, {"LD_LIBRARY_PATH_ORIG": "/theirs"}])
def test_a_frozen_build_forgets_what_its_loader_set(theirs):
    loader = ("LD_LIBRARY_PATH", "_PYI_PARENT_PROCESS_LEVEL", "QT_PLUGIN_PATH")
    env = dict.fromkeys(loader, "/bundle") | theirs | {"PATH": f"{sys.prefix}{os.pathsep}/bin"}
    forget_bundle(env)
    assert "/bundle" not in env.values()
    assert (env["PATH"], env.get("LD_LIBRARY_PATH")) == ("/bin", theirs.get("LD_LIBRARY_PATH_ORIG"))


def add_to_menu(data, program):
    program.touch(0o755)
    command = [ROOT / "packaging/add-to-menu", program]
    env = os.environ | {"XDG_DATA_HOME": str(data)}
    return subprocess.run(command, env=env, capture_output=True, text=True)


@linux
def test_the_menu_entry_starts_the_program_and_has_its_icon(tmp_path):
    assert add_to_menu(tmp_path, program := tmp_path / "R&D agent").returncode == 0
    entry = (tmp_path / "applications/desktop-agent.desktop").read_text().splitlines()
    assert {f'Exec="{program}" %F', "Icon=desktop-agent"} < set(entry)
    assert (tmp_path / "icons/hicolor/scalable/apps/desktop-agent.svg").is_file()


@linux
def test_a_path_that_a_menu_would_misread_is_refused(tmp_path):
    done = add_to_menu(tmp_path, tmp_path / "100%u")
    assert (done.returncode, (tmp_path / "applications").exists()) == (1, False)
    assert "cannot start" in done.stderr


def test_no_system_has_two_pins_of_one_package():
    """That each has a wheel needs the package index: packaging/pins.py."""
    pins = runpy.run_path(str(ROOT / "packaging/pins.py"))
    for system, python in product(pins["SYSTEMS"], pins["PYTHONS"]):
        app = pins["constraints"](system, python)
        assert dict(pins["dependencies"](system, python)).keys() <= dict(app).keys()
        every = {*app, *pins["libraries"](system, python)}
        assert len(every) == len(dict(every)), (system.name, python)
