"""Projects: named sets of folders, pinned files and instructions. They are kept in the settings."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import new_id
from desktop_agent.documents.sources import is_address, resolved
from desktop_agent.storage.settings_file import SettingsFile

LONGEST_NAME = 60
LONGEST_INSTRUCTIONS = 16_000


@dataclass(frozen=True, slots=True)
class Project:
    name: str = ""
    folders: tuple[str, ...] = ()  # real paths; the first is the workspace
    pinned: tuple[str, ...] = ()  # real paths of files and folders
    instructions: str = ""
    id: str = field(default_factory=new_id)  # which its conversations keep, whatever it is called


class Projects:
    """`checked_folder` gives the real path of a folder that can be a workspace."""

    def __init__(
        self, settings: SettingsFile, home: Path, checked_folder: Callable[[Path], Path]
    ) -> None:
        self._settings = settings
        self._home = home
        self._checked_folder = checked_folder

    def all(self) -> list[Project]:
        projects = (_project(id, saved) for id, saved in self._settings.fresh().projects.items())
        return sorted(projects, key=lambda project: project.name.casefold())

    def with_id(self, id: str) -> Project | None:
        saved = self._settings.fresh().projects.get(id) if id else None
        return None if saved is None else _project(id, saved)

    def named(self, name: str) -> Project:
        if project := self._find(name):
            return project
        names = ", ".join(project.name for project in self.all())
        others = f"There are: {names}." if names else "Make one with `desktop-agent project add`."
        raise Problem(f"There is no project named {name}. {others}")

    def checked(self, project: Project) -> Project:
        """The project as it is to be saved, with real paths. It goes to the disk."""
        if not 0 < len(name := " ".join(project.name.split())) <= LONGEST_NAME:
            raise Problem(f"A project needs a name, of at most {LONGEST_NAME} characters.")
        if not project.folders:
            raise Problem("A project needs a folder to work in.")
        if len(instructions := project.instructions.strip()) > LONGEST_INSTRUCTIONS:
            raise Problem(f"Instructions can have {LONGEST_INSTRUCTIONS:,} characters. Pin a file.")
        folders = (str(self._checked_folder(Path(resolved(each)))) for each in project.folders)
        return replace(
            project,
            name=name,
            folders=tuple(dict.fromkeys(folders)),
            pinned=tuple(dict.fromkeys(map(self._checked_pin, project.pinned))),
            instructions=instructions,
        )

    def save(self, project: Project) -> None:
        """Add or replace a project that `checked` has given."""
        if (other := self._find(project.name)) and other.id != project.id:
            raise Problem(f"There is already a project named {other.name}.")
        record = {
            "name": project.name,
            "folders": list(project.folders),
            "pinned": list(project.pinned),
            "instructions": project.instructions,
        }
        self._settings.change(projects=self._settings.fresh().projects | {project.id: record})

    def delete(self, id: str) -> None:
        """Its conversations and files stay."""
        saved = self._settings.fresh().projects
        self._settings.change(projects={other: saved[other] for other in saved if other != id})

    def check_usable(self, project: Project) -> None:
        """Raise if a folder has gone, or if any path has become a link to somewhere else."""
        mend = f"To use the project “{project.name}”, put it back or edit the project."
        if not project.folders:
            raise Problem(f"The project “{project.name}” has no folder. Edit it to add one.")
        for path in (*project.folders, *project.pinned):
            if resolved(path) != path:
                raise Problem(f"{path} now leads to {resolved(path)}. {mend}")
        for folder in project.folders:
            try:
                self._checked_folder(Path(folder))
            except Problem as problem:
                raise Problem(f"{problem} {mend}") from None

    def _find(self, name: str) -> Project | None:
        wanted = " ".join(name.split()).casefold()
        return next((each for each in self.all() if each.name.casefold() == wanted), None)

    def _checked_pin(self, source: str) -> str:
        if is_address(source):
            raise Problem(f"A project pins files and folders. Name {source} in its instructions.")
        if not os.path.exists(real := resolved(source)):
            raise Problem(f"{source} does not exist, so it cannot be pinned.")
        if Path(real).is_relative_to(self._home):
            raise Problem(f"{source} is the app's own data, so it cannot be pinned.")
        return real


def _project(id: str, saved: dict[str, Any]) -> Project:
    """From a record that may have been written by hand."""

    def paths(key: str) -> tuple[str, ...]:
        value = saved.get(key) or []
        return tuple(map(str, value if isinstance(value, list) else [value]))

    name, instructions = str(saved.get("name") or id), str(saved.get("instructions") or "")
    return Project(name, paths("folders"), paths("pinned"), instructions, id)
