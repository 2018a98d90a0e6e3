"""The dialog that edits one agent."""

import asyncio
from dataclasses import replace
from pathlib import Path

from PySide6.QtWidgets import QGridLayout, QLayout, QTabWidget, QWidget

from desktop_agent.app.app import App
from desktop_agent.core.errors import Problem
from desktop_agent.core.text import headline
from desktop_agent.storage.profiles import Profile
from desktop_agent.tools.builtin import FAMILIES, TOOLS
from desktop_agent.ui.background import spawn
from desktop_agent.ui.settings.tool_tree import ToolTree
from desktop_agent.ui.widgets import file_dialogs
from desktop_agent.ui.widgets.basic import column, row
from desktop_agent.ui.widgets.dialog_parts import (
    Button,
    Text,
    fit_dialog,
    line_edit,
    panel,
    set_visible,
)
from desktop_agent.ui.widgets.forms import (
    Dropdown,
    FormDialog,
    ModelDropdown,
    TextArea,
    labelled,
    side_by_side,
)

TAGS = {
    "{default}": "the app's own prompt",
    "{workspace}": "the open folders",
    "{date} {time}": "now",
    "{system} {shell}": "this computer's",
    "{name} {description}": "this agent's",
    "{model}": "the model's name",
}
PINNED = "One file, folder or web address a line. A relative path starts in the workspace."


class AgentDialog(FormDialog):
    def __init__(self, app: App, profile: Profile, parent: QWidget, *, new: bool) -> None:
        super().__init__(parent, "New agent" if new else headline(profile.name).capitalize())
        self._app, self._profile, self._new = app, profile, new
        self.name = line_edit("Name", "translator")
        self.name.setText(profile.name)
        self.name.setEnabled(new)
        self.description = line_edit("Description", "What it is for; other agents read this too")
        self.description.setText(profile.description)
        self.model = ModelDropdown(app.models, "The conversation's", profile.model)
        self.tabs = QTabWidget()
        self.tabs.setAccessibleName("Parts of the agent")
        for title, part in (
            ("Prompt", self._prompt_tab()),
            ("Tools", self._tools_tab()),
            ("Pinned files", self._pinned_tab()),
        ):
            part.setContentsMargins(0, 12, 0, 0)
            self.tabs.addTab(panel(part), title)
        self.fill(
            "bot",
            "It never has more permission than the conversation that it works in.",
            side_by_side(labelled("Name", self.name), labelled("Model", self.model)),
            labelled("Description", self.description),
            self.tabs,
        )
        (self.name if new else self.description).setFocus()
        fit_dialog(self, 720, 680)
        spawn(self, self._list_tools())

    def save(self) -> None:
        profiles, name = self._app.profiles, " ".join(self.name.text().lower().split())
        if self._new and any(other.name == name for other in profiles.all()):
            raise Problem(f"There is already an agent named {name}.")
        file = self.file.text().strip() if self.source.value == "file" else ""
        if self.source.value == "file" and not Path(file).expanduser().is_absolute():
            raise Problem("Give the full path of the prompt's file.")
        if self.limit.value and not self.tools.chosen:
            raise Problem("Tick at least one tool, or allow every tool.")
        edited = replace(
            self._profile,
            name=name if self._new else self._profile.name,
            description=self.description.text().strip(),
            prompt=self.prompt.toPlainText(),
            prompt_file=file,
            model=self.model.value,
            tools=self.tools.chosen if self.limit.value else (),
            pinned=tuple(filter(None, map(str.strip, self.pinned.toPlainText().splitlines()))),
        )
        if self._new or edited != self._profile:
            profiles.save(edited)

    def _prompt_tab(self) -> QLayout:
        sources = {"text": "Written here", "file": "From a file"}
        self.source = Dropdown(
            "Prompt from", sources, "file" if self._profile.prompt_file else "text"
        )
        self.source.setFixedWidth(150)
        self.prompt = TextArea("Prompt", self._profile.prompt, "{default}")
        self.file = line_edit("Prompt file", "A text file, which is read anew for each request")
        self.file.setText(self._profile.prompt_file)
        browse = Button("Browse…", lambda: spawn(self, self._browse()))
        by_file = panel(column(row(self.file, browse), None))
        tags = QGridLayout()
        tags.setVerticalSpacing(2)
        for number, (tag, meaning) in enumerate(TAGS.items()):
            line, place = divmod(number, 2)
            tags.addWidget(Text(tag, "fact", wrap=False), line, 2 * place)
            tags.addWidget(Text(meaning, "hint", wrap=False), line, 2 * place + 1)

        def switch() -> None:
            from_file = self.source.value == "file"
            set_visible(by_file, from_file)
            set_visible(self.prompt, not from_file)

        self.source.currentIndexChanged.connect(switch)
        switch()
        head = row(self.source, Text("The tags below are filled in.", "hint", wrap=False), None)
        head.setSpacing(12)
        layout = column(head, self.prompt, by_file, tags, spacing=8)
        for part in (self.prompt, by_file):
            layout.setStretchFactor(part, 1)
        return layout

    def _tools_tab(self) -> QLayout:
        limits = {"": "Every tool", "some": "Only those ticked"}
        self.limit = Dropdown("Tools allowed", limits, "some" if self._profile.tools else "")
        self.limit.setFixedWidth(170)
        self.tools = ToolTree(self._profile.tools)
        self.tools.setEnabled(bool(self._profile.tools))
        self.limit.currentIndexChanged.connect(lambda some: self.tools.setEnabled(bool(some)))
        hint = Text("Tick a family, or open it and tick its tools.", "hint", wrap=False)
        return column(row(self.limit, hint, None, spacing=12), self.tools, spacing=8)

    def _pinned_tab(self) -> QLayout:
        self.pinned = TextArea("Pinned files", "\n".join(self._profile.pinned), PINNED)
        add = Button("Add files…", lambda: spawn(self, self._pin()), picture="plus")
        hint = Text("The agent starts with these in its memory.", "hint", wrap=False)
        layout = column(row(add, hint, None, spacing=12), self.pinned, spacing=8)
        layout.setStretch(1, 1)
        return layout

    async def _list_tools(self) -> None:
        extensions = self._app.extensions
        await extensions.refresh()
        tools = [tool for tool in (*TOOLS, *extensions.tools()) if tool.family != "task"]
        await asyncio.to_thread(lambda: [tool.spec for tool in tools])  # slow the first time
        self.tools.fill(tools, FAMILIES | extensions.families())

    async def _browse(self) -> None:
        for path in await file_dialogs.choose_file(self, "Choose the prompt's file"):
            self.file.setText(path)

    async def _pin(self) -> None:
        for path in await file_dialogs.choose_files(self, "Pin files", Path.home()):
            self.pinned.appendPlainText(path)
