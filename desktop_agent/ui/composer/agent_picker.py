"""The button and menu that choose the agent."""

from functools import partial

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtWidgets import QMenu, QPushButton

from desktop_agent.core.text import headline, visible
from desktop_agent.storage.profiles import DEFAULT
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.basic import escape_mnemonic, plain_tooltip
from desktop_agent.ui.widgets.icons import icon


class AgentPicker(QPushButton):
    finished = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(autoDefault=True)
        self._session = session
        self._wide = True
        self.setProperty("kind", "quiet")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.clicked.connect(self._open)
        session.follow(self._refresh, "agent")

    @property
    def _name(self) -> str:
        return str(self._session.chat.state.agent or DEFAULT)

    def show_name(self, wide: bool) -> None:
        self._wide = wide
        self._refresh()

    def _refresh(self) -> None:
        name, usual = self._name, self._name == DEFAULT
        self.setText("" if usual or not self._wide else f" {_shown(name, 18)}")
        self.setIcon(icon("bot", "muted" if usual else "accent"))
        self.setAccessibleName(f"Agent: {name}")
        self.setToolTip(plain_tooltip(f"Agent: {name} (Ctrl+Shift+A)"))

    def _open(self) -> None:
        menu = QMenu(self, toolTipsVisible=True)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.setAccessibleName("Agents")
        for profile in self._session.app.profiles.all():
            action = menu.addAction(
                _shown(profile.name, 40), partial(self._choose_agent, profile.name)
            )
            action.setToolTip(plain_tooltip(profile.description))
            if profile.name == self._name:
                action.setIcon(icon("check", "accent"))
                menu.setActiveAction(action)
        menu.addSeparator()
        manage = partial(self._session.settings_wanted.emit, "agents")
        menu.addAction(icon("settings", "muted"), "Edit agents…", manage)
        menu.popup(self.mapToGlobal(QPoint(0, -menu.sizeHint().height() - 6)))

    def _choose_agent(self, name: str) -> None:
        self._session.start(self._session.chat.set_agent(name))
        self.finished.emit()


def _shown(name: str, most: int) -> str:
    return escape_mnemonic(visible(headline(name, most)).capitalize())
