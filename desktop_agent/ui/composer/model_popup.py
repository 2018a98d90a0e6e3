"""The list that the model picker opens."""

from functools import partial

from PySide6.QtCore import QPoint, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QFrame, QLayout, QWidget

from desktop_agent.app.agents.routing import AUTO
from desktop_agent.app.app import App
from desktop_agent.app.model_choices import SEARCH, listing_failure, model_groups
from desktop_agent.core.model import DEFAULT_EFFORT, EFFORTS
from desktop_agent.ui.background import spawn
from desktop_agent.ui.widgets.basic import ENTER_KEYS, column, row
from desktop_agent.ui.widgets.dialog_parts import (
    Banner,
    Button,
    Text,
    apply_dialog_style,
    line_edit,
    separator,
)
from desktop_agent.ui.widgets.icons import icon
from desktop_agent.ui.widgets.simple_list import HEIGHT, SimpleList, SimpleRow

WIDTH = 400
MOST_ROWS = 10
EFFORT_TIP = "More effort gives better answers to hard questions, but takes longer and costs more."
_MOVES = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


class ModelPopup(QFrame):
    chosen = Signal(str)
    effort_chosen = Signal(str)
    manage = Signal()

    def __init__(self, app: App, current: str, effort: str, button: QWidget) -> None:
        super().__init__(button, Qt.WindowType.Popup)
        apply_dialog_style(self)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setLayoutDirection(QApplication.layoutDirection())
        self._button = button
        self._current = current
        self._models = app.models
        self._entries = self._models.entries()
        self._auto_count = len(app.settings.now.auto_models)
        self._listed: dict[str, list[str] | None] = dict.fromkeys(self._models.providers())
        self.filter = line_edit("Filter models", SEARCH)
        self.filter.addAction(icon("search", "muted"), self.filter.ActionPosition.LeadingPosition)
        self.filter.textChanged.connect(self._refill)
        self.list = SimpleList("Models")
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.itemClicked.connect(
            lambda item: self._choose(self.list.rows[self.list.row(item)])
        )
        self._failures = column(spacing=4)
        manage = Button("Manage models and keys…", self._manage, "quiet", "settings")
        self._layout = column(
            self.filter,
            self.list,
            self._failures,
            separator(),
            self._effort_row(effort),
            separator(),
            manage,
            spacing=6,
            margins=(8, 8, 8, 6),
        )
        self.setLayout(self._layout)
        self.filter.setFocus()
        self._refill()
        for provider in self._listed:
            spawn(self, self._load(provider))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _MOVES:
            self.list.keyPressEvent(event)
            event.accept()
        elif event.key() in ENTER_KEYS:
            self._choose(self.list.current)
        else:
            super().keyPressEvent(event)

    def _effort_row(self, current: str) -> QLayout:
        title = Text("Reasoning", "muted", wrap=False)
        title.setToolTip(EFFORT_TIP)
        line = row(title, None, spacing=2, margins=(10, 0, 0, 0))
        for effort in (DEFAULT_EFFORT, *EFFORTS):
            shown = "" if effort == DEFAULT_EFFORT else effort
            choice = Button(effort.capitalize(), partial(self.effort_chosen.emit, shown), "quiet")
            choice.setAccessibleName(f"Reasoning effort: {effort}")
            choice.setCheckable(True)
            choice.setAutoExclusive(True)
            choice.setChecked(shown == current)
            line.addWidget(choice)
        return line

    async def _load(self, provider: str) -> None:
        try:
            self._listed[provider] = await self._models.list(provider)
        except Exception as error:
            del self._listed[provider]
            notice = Banner(listing_failure(provider, error))
            self._failures.addWidget(notice)
            notice.show()
        self._refill(keep=True)

    def _refill(self, _: str = "", *, keep: bool = False) -> None:
        typed, before = self.filter.text().strip(), self.list.current
        rows = self._rows(typed)
        self.list.fill(rows)
        wanted = before.value if keep and before else typed or self._current
        values = [row.value for row in rows]
        first = next((number for number, value in enumerate(values) if value), -1)
        exact = wanted and wanted in values[: -1 if typed else None]
        self.list.setCurrentRow(values.index(wanted) if exact else first)
        if not typed:
            self.list.setFixedHeight(HEIGHT * min(max(len(rows), 4), MOST_ROWS) + 2)
        self._place()

    def _rows(self, typed: str) -> list[SimpleRow]:
        offered = model_groups(self._entries, self._listed, self._auto_count, self._current)
        groups = {
            SimpleRow(group.title, group.note, heading=True): [self._row(*c) for c in group.choices]
            for group in offered
        }
        known = {row.value for rows in groups.values() for row in rows}
        words, rows = typed.lower().split(), []
        for heading, group in groups.items():
            found = [r for r in group if all(w in f"{r.value} {r.text}".lower() for w in words)]
            rows += [heading, *found] if found or heading.note else []
        if typed and typed not in known:
            rows.append(SimpleRow(f"Use “{typed}”", icon="plus", value=typed))
        return rows

    def _row(self, name: str, title: str, note: str = "") -> SimpleRow:
        if name == self._current:
            return SimpleRow(title, note, "check", "accent", name)
        return SimpleRow(title, note, value=name)

    def _place(self) -> None:
        """Position the popup above its button if there is room, and else below."""
        self.ensurePolished()
        self._layout.invalidate()
        height = max(self._layout.totalHeightForWidth(WIDTH), self._layout.minimumSize().height())
        self.setFixedSize(QSize(WIDTH, height))
        corner, room = self._button.mapToGlobal(QPoint()), self._button.screen().availableGeometry()
        top = corner.y() - height - 6
        top = top if top >= room.top() else corner.y() + self._button.height() + 6
        left = max(min(corner.x(), room.right() - WIDTH), room.left())
        self.move(left, min(top, room.bottom() - height))

    def _choose(self, chosen: SimpleRow | None) -> None:
        if chosen and chosen.value == AUTO and not self._auto_count:
            self._manage()
        elif chosen and chosen.value:
            self.close()
            self.chosen.emit(chosen.value)

    def _manage(self) -> None:
        self.close()
        self.manage.emit()
