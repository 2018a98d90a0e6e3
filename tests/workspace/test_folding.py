"""Commits, packages and caches as one row each, in the preview and in the record alike."""

import json
import os
import shutil
import sys
import tempfile
import zipfile
from dataclasses import asdict

import pytest

from desktop_agent.core.workspace import Change, Workspace
from desktop_agent.system.sandbox import Sandbox
from desktop_agent.workspace.folding import fold
from desktop_agent.workspace.preview import preview
from tests.support.effort import calls_made
from tests.support.recording import GIT, Desk, needs_journal
from tests.support.trees import picture, write

pytestmark = needs_journal
COMMIT = f"git add -A && {GIT} commit -qm Work"
SITE = "env/lib/python{}.{}/site-packages".format(*sys.version_info)
PIP = f"{sys.executable} -m pip -q --disable-pip-version-check --python env/bin/python"


@pytest.fixture
async def desk(home, folder):
    write(folder, {"a.txt": "one\n", "b.txt": "two\n", "docs/c.txt": "three\n"})
    desk = Desk(home, folder)
    yield desk
    await desk.close()


def words(changes):
    return [change.label or f"{change.kind} {change.path}" for change in changes]


async def done(desk, command):
    step = await desk.do(command)
    assert step.result.code == 0, step.result.text
    return step


async def tried_and_done(desk, command):
    """The step, once its preview has been found to have the same rows."""
    sandbox = Sandbox(desk.store.parent)
    tried, _ = await preview(sandbox, Workspace((desk.folder,)), [command], desk.folder)
    step = await done(desk, command)
    if not sandbox.probe():
        assert words(tried.changes) == words(step.changes), tried.incomplete
        assert sum(change.count for change in tried.changes) == len(tried.files)
    return step


async def restore(desk, step, row):
    undone = await desk.undo(step, paths=[str(desk.folder / path) for path in row.paths])
    assert not undone.conflicts


@pytest.mark.parametrize(
    ("command", "rows"),
    [
        (f"sed -i s/^/x/ *.txt docs/* && {COMMIT}", ["1 commit, 3 files"]),
        (f"git mv a.txt d.txt && {COMMIT} && rm b.txt && {COMMIT}", ["2 commits, 2 files"]),
        (f"{GIT} commit -q --amend -m Again", ["1 amended commit, 3 files"]),
        ("echo x >>a.txt; touch e; git add a.txt e", ["Staging of 2 files"]),
        ("git checkout -qb idea", ["Switched to idea, new branch idea"]),
        ("git tag v1 && git branch x && git branch y", ["2 new branches, new tag v1"]),
        ("touch .git/hooks/pre-push", ["Hook pre-push changed"]),
        ("git config a.b c", ["Settings changed"]),
        ("rm -rf .git a.txt", ["Deleted repository, with its history"]),
    ],
)
async def test_what_happens_in_a_repository_is_one_row(desk, command, rows):
    desk.by_hand(f"git init -q && {COMMIT} && git repack -adq")
    step = await tried_and_done(desk, command)
    assert words(change for change in step.changes if change.group) == rows
    assert not [c for c in step.changes if ".git" in c.path and not c.group]


async def test_a_commit_of_what_was_staged_counts_its_files_and_can_be_undone(desk):
    desk.by_hand(f"git init -q && {COMMIT} && touch x y && git add x y")
    step = await tried_and_done(desk, f"{GIT} commit -qm More")
    assert words(step.changes) == words(await desk.changes.changes([step.id]))
    assert words(step.changes) == ["1 commit, 2 files"]
    assert (await desk.changes.last_change(desk.folder)).id == step.id
    undone = await desk.undo(step, paths=[str(desk.folder / p) for p in step.changes[0].paths])
    assert words(undone.changes) == ["Taken back: 1 commit, 2 files"]
    assert desk.by_hand("git log --format=%s; git status -s") == "Work\nA  x\nA  y\n"


async def test_a_new_repository(desk):
    step = await tried_and_done(desk, f"git init -q && {COMMIT}")
    assert words(step.changes) == ["New repository, 1 commit, 3 files"]


async def test_nothing_that_a_repository_names_is_run(desk):
    desk.by_hand(f"git init -q && {COMMIT}")
    spy = f"touch {desk.folder}/ran"
    settings = ("core.fsmonitor", "diff.external", "core.pager", "diff.x.textconv")
    setup = "; ".join(f"git config {name} '{spy}'" for name in settings)
    step = await done(desk, f"echo '* diff=x' >.gitattributes; {COMMIT}; {setup}")
    assert words(step.changes)[-1] == "1 commit, 1 file, settings changed"
    assert not (desk.folder / "ran").exists()


def wheel(folder, name, version, modules):
    info = f"{name}-{version}.dist-info"
    files = dict.fromkeys(modules, f"VERSION = {version!r}\n") | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = tool:main\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in (*files, f"{info}/RECORD"))
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for inner, text in files.items():
            archive.writestr(inner, text)
    return path.name


async def test_python_packages_are_a_row_each(desk):
    pytest.importorskip("pip")
    first = wheel(desk.folder, "tidy_up", "1.9", ["tidy/__init__.py", "tidy/old.py", "ns/a.py"])
    second = wheel(desk.folder, "tidy_up", "1.10", ["tidy/__init__.py", "tidy/x/y.py", "ns/a.py"])
    other = wheel(desk.folder, "other", "2", ["single.py", "ns/b.py"])
    step = await done(desk, f"{sys.executable} -m venv --without-pip env")
    assert words(step.changes) == ["New virtual environment"]
    assert step.changes[0].count == len(picture(desk.folder / "env"))

    step = await done(desk, f"{PIP} install --no-index {first} {other}")
    assert sorted(words(step.changes)) == ["Installed other 2", "Installed tidy-up 1.9"]
    await restore(desk, step, next(row for row in step.changes if "other" in row.label))
    left = desk.by_hand(f"ls env/bin {SITE} {SITE}/ns")
    assert not [name for name in ("other", "single", "b.py") if name in left]
    assert all(name in left for name in ("tidy_up\n", "tidy\n", "a.py"))

    before = picture(desk.folder / SITE / "tidy").keys()
    step = await done(desk, f"{PIP} install --no-index {second}")
    assert words(step.changes) == ["Upgraded tidy-up from 1.9 to 1.10"]
    await restore(desk, step, step.changes[0])
    assert picture(desk.folder / SITE / "tidy").keys() == before
    assert "1.9" in (desk.folder / SITE / "tidy/__init__.py").read_text()

    step = await done(desk, f"echo '# mended' >>{SITE}/tidy/old.py")
    assert "+# mended" in step.changes[0].diff
    step = await done(desk, f"{PIP} uninstall -y tidy_up")
    assert words(step.changes) == ["Removed tidy-up 1.9"]
    step = await tried_and_done(desk, "rm -r env")
    assert words(step.changes) == ["Deleted virtual environment"]


async def test_an_environment_made_among_own_files_takes_none_of_them(desk):
    write(desk.folder, {"lib/mine.py": "1"})
    step = await done(desk, f"{sys.executable} -m venv --without-pip . && touch lib/new.py x")
    assert {"created lib/new.py", "created x", "New virtual environment"} <= {*words(step.changes)}


def npm_package(folder, name, version):
    manifest = json.dumps({"name": name, "version": version})
    write(folder / name, {"package.json": manifest, "lib/main.js": f"// {version}"})


async def test_npm_packages_are_a_row_each(desk):
    for name, version in (("pad", "1.0.0"), ("@acme/ui", "2.1.0"), ("pad/node_modules/x", "3")):
        npm_package(desk.folder / "first", name, version)
    npm_package(desk.folder / "second", "pad", "1.1.0")
    link = "mkdir node_modules/.bin && ln -s ../pad/lib/main.js node_modules/.bin/pad"
    step = await tried_and_done(desk, f"cp -r first node_modules && {link}")
    installed = ["Installed @acme/ui 2.1.0", "Installed pad 1.0.0", "Installed x 3"]
    assert sorted(words(step.changes)) == installed
    await restore(desk, step, next(row for row in step.changes if "acme" in row.label))
    assert not (desk.folder / "node_modules/@acme/ui").exists()
    assert (desk.folder / "node_modules/pad/node_modules/x/package.json").exists()

    swap = "cd node_modules && mv pad .pad-Xy12 && cp -r ../second/pad . && rm -r .pad-Xy12"
    step = await tried_and_done(desk, swap)
    assert words(step.changes) == ["Removed x 3", "Upgraded pad from 1.0.0 to 1.1.0"]
    await restore(desk, step, step.changes[1])
    assert (desk.folder / "node_modules/pad/lib/main.js").read_text() == "// 1.0.0"


async def test_own_files_come_first_and_deletions_before_all(desk):
    caches = "mkdir -p __pycache__ docs/.pytest_cache/v && touch __pycache__/a.pyc"
    step = await tried_and_done(desk, f"{caches} && git init -q && touch 0 && rm docs/c.txt")
    rows = ["deleted docs/c.txt", "created 0", "New repository", "Caches and temporary files"]
    assert words(step.changes) == rows
    assert (step.changes[3].count, step.changes[3].paths) == (
        4,
        ("__pycache__", "docs/.pytest_cache"),
    )


async def test_a_file_moved_into_a_folded_place_still_shows(desk):
    desk.by_hand("git init -q; mkdir __pycache__")
    step = await tried_and_done(desk, "mv a.txt .git/; mv b.txt __pycache__/")
    assert words(step.changes) == ["moved .git/a.txt", "moved __pycache__/b.txt"]


async def test_leftovers_are_quiet_but_can_be_undone(desk):
    step = await done(desk, 'd=$(mktemp -d); touch "$d/x"; echo "$d"')
    made = step.result.text.strip()
    try:
        assert [(row.group, row.count) for row in step.changes] == [("temporary", 2)]
        await restore(desk, step, step.changes[0])
        assert not os.path.exists(made)
    finally:
        shutil.rmtree(made, ignore_errors=True)


def test_a_file_that_was_asked_for_in_the_temporary_folder_is_no_leftover(folder):
    top = os.path.realpath(tempfile.gettempdir())
    changes = [Change("deleted", f"{top}/tmpk3_9xq"), Change("created", f"{top}/report-2027.pdf")]
    assert fold(changes, lambda *_: None, Workspace((folder,))) == changes


def test_a_row_is_stored_whole_and_one_of_the_release_still_loads():
    row = Change("created", "x", group="package", label="Installed x 1", count=2, parts=("x", "y"))
    assert Change.from_json(json.loads(json.dumps(asdict(row)))) == row
    assert Change.from_json({"kind": "created", "path": "x"}).paths == ("x",)


def test_folding_takes_time_in_proportion_to_the_rows(folder):
    def effort(packages):
        names = ("package.json", *(f"lib/{n % 5}/{n}.js" for n in range(19)))
        changes = [
            Change("created", f"node_modules/p{n}/{x}") for n in range(packages) for x in names
        ]
        read, workspace = lambda *_: b'{"version": "1"}', Workspace((folder,))
        rows, calls = calls_made(fold, changes, read, workspace)
        assert (len(rows), sum(row.count for row in rows)) == (packages, len(changes))
        return calls

    assert effort(1000) < 12 * effort(100)
