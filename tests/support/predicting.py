"""Holds a prediction to what its command really does."""

from desktop_agent.core.actions import Action, Effect
from desktop_agent.core.workspace import Preview, Workspace
from desktop_agent.workspace.explain import describe
from desktop_agent.workspace.prediction import with_prediction
from desktop_agent.workspace.preview.basis import Basis
from tests.support.trees import write

NO_TRIAL = Preview(incomplete="There is no trial.")
NAMES = (
    *("a.pdf", "b.pdf", "My Report.PDF", "c.txt", "d.jpg", "e[1].jpg", "old.log", ".hidden.txt"),
    *("docs/c.txt", "docs/f.md", "docs/deep/g.log", "docs/deep/h.pdf", "pics/d.jpg"),
)


def furnish(folder):
    """Each file holds its own name, by which it can be followed."""
    write(folder, {name: f"from {name}\n" for name in NAMES})
    (folder / "empty").mkdir()


def predict(folder, *steps, tried=NO_TRIAL, basis=None):
    workspace, plan, at = Workspace((folder,)), [], folder
    for step in steps:
        if isinstance(step, str):
            plan.append(describe(step, at, workspace))
            at = plan[-1].then
        else:
            plan.append(Action(Effect.EDIT, "Edit", None, operations=(step,)))
    return with_prediction(tried, plan, workspace, basis or Basis())


def rows(preview):
    return {" ".join(filter(None, (c.kind, c.moved_from, c.path))) for c in preview.changes}


def contents(folder):
    """The bytes of each file, and None for each folder."""
    return {
        path.relative_to(folder).as_posix(): None if path.is_dir() else path.read_bytes()
        for path in folder.rglob("*")
    }


def mistakes(preview, before, after):
    """Where the files, changed as predicted, differ from those `after` the real run."""
    unknown = object()

    def within(top):
        return [name for name in before if name == top or name.startswith(f"{top}/")]

    changes = sorted(preview.files, key=lambda change: len(change.moved_from))
    gone = {change.path for change in changes if change.kind == "deleted"}
    places = dict.fromkeys(gone)
    for move in (change for change in changes if change.kind == "moved"):
        moved = (name for name in within(move.moved_from) if name not in gone)
        places |= {name: move.path + name.removeprefix(move.moved_from) for name in moved}
    expected = {name: data for name, data in before.items() if name not in places}
    expected |= {place: before[name] for name, place in places.items() if place}
    for change in changes:
        if change.kind in ("created", "modified") and not change.mode_only:
            expected[change.path] = None if change.folder else unknown

    def fits(name):
        wanted, found = expected.get(name, "absent"), after.get(name, "absent")
        return isinstance(found, bytes) if wanted is unknown else wanted == found

    return sorted(name for name in {*expected, *after} if not fits(name))
