"""The card that offers global keys at the first start."""

from PySide6.QtWidgets import QCheckBox, QFrame

from desktop_agent.system.platform import host
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.basic import column, row
from desktop_agent.ui.widgets.dialog_parts import Text, apply_dialog_style

QUICK_ASK, TALK = "Ctrl+Alt+Space", "Ctrl+Shift+Space"
BY_COMMAND = (
    "To ask about selected text, or to dictate into any program, give keys to the commands "
    "“desktop-agent --quick-ask” and “desktop-agent --dictate” in the system's shortcuts."
)


class KeysOffer(QFrame):
    """Its box says whether any global keys are set. None are at first."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        apply_dialog_style(self)
        self._settings = session.app.settings
        self._box = QCheckBox("Turn on")
        self._box.setAccessibleName("Turn on keys that work in any program")
        self._box.clicked.connect(self._toggle)
        self._terms = Text(role="hint")
        head = row(Text("Keys that work in any program", "heading", wrap=False), None, self._box)
        self.setProperty("role", "card")
        self.setLayout(column(head, self._terms, spacing=6, margins=(16, 12, 16, 12)))
        self._box.setVisible(host.has_global_keys)
        session.follow(self._refresh, "settings")
        self._refresh()

    def _toggle(self) -> None:
        on = self._box.isChecked()
        self._settings.change(quick_ask_keys=QUICK_ASK * on, talk_keys=TALK * on)

    def _refresh(self) -> None:
        now = self._settings.now
        self._box.setChecked(bool(now.quick_ask_keys or now.talk_keys))
        terms = (
            f"{now.quick_ask_keys or QUICK_ASK} asks about the text that you have selected. "
            f"Hold {now.talk_keys or TALK} and speak, and your words are typed where you are. "
            "Settings > Desktop has other keys."
        )
        self._terms.show_text(terms if host.has_global_keys else BY_COMMAND)
