"""`desktop-agent project`: makes, changes, lists and removes projects."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from desktop_agent.app.app import App
from desktop_agent.core.text import headline, visible
from desktop_agent.frontends.terminal import console
from desktop_agent.storage.projects import Project


def add(name: str, folders: Sequence[Path], pinned: Sequence[str], instructions: str | None) -> int:
    def work(app: App) -> None:
        new = Project(name, () if folders else (str(console.workspace_for(app, None)),))
        _save(app, new, folders, pinned, instructions)

    return _run(work)


def edit(
    name: str, folders: Sequence[Path], pinned: Sequence[str], instructions: str | None
) -> int:
    return _run(lambda app: _save(app, app.projects.named(name), folders, pinned, instructions))


def remove(name: str) -> int:
    def work(app: App) -> None:
        console.check_home(app)
        app.projects.delete(app.projects.named(name).id)

    return _run(work)


def show(as_json: bool) -> int:
    def work(app: App) -> None:
        projects = app.projects.all()
        if as_json:
            print(json.dumps(list(map(asdict, projects))))
        elif projects:
            print("\n\n".join(map(_described, projects)))
        else:
            console.say("There are no projects.")

    return _run(work)


def _save(
    app: App,
    project: Project,
    folders: Sequence[Path],
    pinned: Sequence[str],
    instructions: str | None,
) -> None:
    """Each part that is given replaces the project's own."""
    console.check_home(app)
    changed = replace(
        project,
        folders=tuple(map(str, folders)) or project.folders,
        pinned=tuple(filter(None, pinned)) if pinned else project.pinned,
        instructions=project.instructions if instructions is None else instructions,
    )
    app.projects.save(checked := app.projects.checked(changed))
    print(_described(checked))


def _described(project: Project) -> str:
    lines = (
        project.name,
        *(f"  Folder: {folder}" for folder in project.folders),
        *(f"  Pinned: {path}" for path in project.pinned),
        *([f"  Instructions: {headline(project.instructions, 200)}"] * bool(project.instructions)),
    )
    return "\n".join(map(visible, lines))


def _run(work: Callable[[App], None]) -> int:
    async def main() -> int:
        async with console.opened() as app:
            work(app)
        return 0

    return console.run(main)
