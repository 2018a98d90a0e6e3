"""The settings page that lists the agents."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QWidget

from desktop_agent.app.app import App
from desktop_agent.core.text import headline
from desktop_agent.storage.profiles import Profile
from desktop_agent.ui.background import spawn
from desktop_agent.ui.settings.agent_dialog import AgentDialog
from desktop_agent.ui.settings.page import Page, list_card
from desktop_agent.ui.widgets.basic import column, icon_button, row
from desktop_agent.ui.widgets.confirm import confirm
from desktop_agent.ui.widgets.dialog_parts import (
    Button,
    IconTile,
    Text,
    panel,
    replace_widgets,
    stretch_row,
)

ABOUT = "To talk to one, choose it in the message box, or type /agent and its name."


class AgentsPage(Page):
    def __init__(self, app: App) -> None:
        super().__init__()
        self._app = app
        self._profiles = app.profiles
        self._list = column()
        self._new = Button("New agent", partial(self._open, Profile(""), new=True), picture="plus")
        self.fill("Agents", self._list, about=ABOUT, action=self._new)
        self._refill()

    def _refill(self) -> None:
        replace_widgets(self._list, list_card(*map(self._line, self._profiles.all())))

    def _changed(self) -> None:
        self._new.setFocus()
        self._refill()

    def _line(self, profile: Profile) -> QWidget:
        name, shipped = profile.name, self._profiles.shipped(profile.name)
        own = name in self._app.settings.now.agents
        badge = Text(("Edited" if shipped else "Yours") * own, "badge", wrap=False)
        title = row(Text(headline(name, 30).capitalize(), "strong", wrap=False), badge, None)
        words = column(title, Text(headline(profile.description, 200), "muted"), spacing=2)
        copy = partial(self._open, replace(profile, name=f"{name} copy"), new=True)
        buttons = [icon_button("copy", f"Duplicate {name}", copy)]
        if own:
            picture, verb = ("undo", "Reset") if shipped else ("trash", "Delete")
            remove = partial(self._remove, name, verb)
            buttons.insert(0, icon_button(picture, f"{verb} {name}", remove))
        edit = Button("Edit", partial(self._open, profile))
        edit.setAccessibleName(f"Edit {name}")
        return panel(stretch_row(IconTile("bot", side=36), words, row(*buttons, edit)))

    def _open(self, profile: Profile, *, new: bool = False) -> None:
        dialog = AgentDialog(self._app, profile, self, new=new)
        dialog.accepted.connect(self._changed)
        dialog.open()

    def _remove(self, name: str, verb: str) -> None:
        async def remove() -> None:
            lost = "What you have written in it will be lost."
            if await confirm(self, f"{verb} the agent “{name}”?", lost, verb):
                self._profiles.delete(name)
                self._changed()

        spawn(self, remove())
