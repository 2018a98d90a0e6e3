"""The editable list of models that Auto may choose among."""

from functools import partial

from PySide6.QtWidgets import QWidget

from desktop_agent.app.app import App
from desktop_agent.core.text import clip, dollars
from desktop_agent.ui.background import spawn
from desktop_agent.ui.settings.page import list_card
from desktop_agent.ui.widgets.basic import IconLabel, column, row
from desktop_agent.ui.widgets.dialog_parts import Button, Text, panel, replace_widgets, stretch_row
from desktop_agent.ui.widgets.forms import ModelDropdown


class AutoModels(QWidget):
    def __init__(self, app: App) -> None:
        super().__init__()
        self._settings = app.settings
        self._models = app.models
        self._card = column()
        self.setLayout(self._card)

    def refresh(self) -> None:
        self.choice = ModelDropdown(self._models, "Choose a model to add", auto=False)
        self.choice.setAccessibleName("Model to add to Auto")
        add = Button("Add", self._add)
        add.setAccessibleName("Add to Auto")
        adding = row(self.choice, add)
        replace_widgets(
            self._card, list_card(*map(self._line, self._settings.now.auto_models), adding)
        )

    def _add(self) -> None:
        if self.choice.value:
            self._save([*self._settings.fresh().auto_models, self.choice.value])
        else:
            self.choice.showPopup()

    def _remove(self, name: str) -> None:
        self._save([other for other in self._settings.fresh().auto_models if other != name])

    def _save(self, names: list[str]) -> None:
        self._settings.change(auto_models=list(dict.fromkeys(names)))
        self.refresh()
        self.choice.setFocus()

    def _line(self, name: str) -> QWidget:
        title = next((e.title for e in self._models.entries() if e.name == name), name)
        glyph, about = IconLabel("loader"), Text("Checking where it runs…", "muted")
        remove = Button("Remove", partial(self._remove, name), "quiet", "trash")
        remove.setAccessibleName(f"Remove {title} from Auto")

        async def describe() -> None:
            info, price = await self._models.describe(name)
            glyph.change(*(("cpu", "success") if info.local else ("globe", "warning")))
            rate = dollars(price) + " a million tokens" * (price is not None)
            cloud = f"Cloud: what it works on leaves this computer · {rate}"
            about.show_text("Local: private and free" if info.local else cloud)

        def failed(problem: Exception) -> None:
            glyph.change("triangle-alert", "danger")
            about.show_text(clip(str(problem), 300))

        spawn(about, describe(), failed)
        words = column(Text(title, "strong"), about, spacing=2)
        return panel(stretch_row(glyph, words, remove))
