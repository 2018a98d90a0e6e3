"""The folders that the window's new conversations begin with. No other front end gets them."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import platformdirs

from desktop_agent.app.app import App
from desktop_agent.app.chat import Chat
from desktop_agent.core.errors import Problem
from desktop_agent.system.paths import default_workspace

OFFER = "Folders that it may read"
OFFER_TERMS = (
    "It can then read all in them without asking, except keys and passwords. With a cloud model, "
    "what it reads is sent to that model's provider. It still asks before it changes a file, and "
    "before it reads anywhere else."
)


def usual_folders() -> list[Path]:
    """Downloads, Documents and Desktop, as far as this person has them."""
    finders = (
        platformdirs.user_downloads_path,
        platformdirs.user_documents_path,
        platformdirs.user_desktop_path,
    )
    # A desktop that has no such folder names the home itself.
    real, home = dict.fromkeys(find().resolve() for find in finders), Path.home().resolve()
    return [folder for folder in real if folder.is_dir() and not home.is_relative_to(folder)]


class WindowFolders:
    """Remembers the workspace that the person chose last, and the folders that they added.

    A window that was `given` a workspace begins with that alone. One that was started in a
    project's folder, `current`, works there.
    """

    def __init__(self, app: App, given: Path | None, current: Path) -> None:
        self._app = app
        self._usual = default_workspace(app.home, None)
        settings, here = app.settings.now, default_workspace(app.home, current)
        self._root = given or (Path(settings.workspace or here) if here == self._usual else here)
        self._more = [] if given else list(map(Path, settings.folders))
        self._given = bool(given)

    def new_chat(self, model: str) -> Chat:
        """A remembered folder that is not there now is left out, and tried again next time."""
        usable = self._usable([self._root])
        root = self._root if self._given or usable else self._usual
        chat = self._app.new_chat(root, model)
        if more := self._usable(self._more):
            chat.set_folders((root, *more))
        return chat

    def note_change(self, before: Sequence[Path], after: Sequence[Path]) -> None:
        """Do to later conversations what has been done to the folders of this one."""

        def changed(folders: Sequence[Path]) -> list[Path]:
            kept = (folder for folder in folders if folder in after or folder not in before)
            return list(dict.fromkeys((*kept, *(f for f in after[1:] if f not in before))))

        saved = self._app.settings.fresh()
        self._more, workspace = changed(self._more), saved.workspace
        if after[0] != before[0]:
            self._root, workspace = after[0], str(after[0])
        folders = changed(list(map(Path, saved.folders)))
        self._app.settings.change(workspace=workspace, folders=list(map(str, folders)))

    def _usable(self, folders: Sequence[Path]) -> list[Path]:
        """Those that are there, and have not become links to somewhere else."""
        usable = []
        for folder in folders:
            with suppress(Problem, OSError):
                usable += [folder] * (self._app.checked_folder(folder) == folder)
        return usable
