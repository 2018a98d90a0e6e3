"""The step budget: how much the agent may do without asking."""

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QFrame, QPushButton, QSizePolicy, QSpinBox

from desktop_agent.core.budget import StepBudget
from desktop_agent.core.text import counted
from desktop_agent.storage.settings_file import SettingsFile
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.basic import (
    ENTER_KEYS,
    button,
    column,
    label,
    row,
    set_style_property,
)
from desktop_agent.ui.widgets.icons import icon

CONFINED = (
    "Approved steps run without asking, offline and only in the agent's folders. "
    "Anything more still asks."
)
ASKING = "Approved edits run without asking. Every command still asks."
UNCONFINED = "As you chose in Settings, commands run without asking, with all your rights."


class StepBudgetButton(QPushButton):
    finished = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(autoDefault=True)
        self.setObjectName("steps")
        self._session = session
        self._no_sandbox = ""  # the reason, if there is no sandbox
        self.setProperty("kind", "quiet")
        self.setAccessibleName("Step budget")
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.clicked.connect(self._open)
        session.follow(self._refresh, "budget", "settings")

    async def probe(self) -> None:
        self._no_sandbox = await self._session.app.permissions.why_no_sandbox()
        self._refresh()

    def _refresh(self) -> None:
        budget = self._session.chat.budget
        finishing = self._session.chat.finishing
        words = "Finishing the job" if finishing else summary(budget)
        words += " · no sandbox" if self._no_sandbox and budget.open else ""
        unasked = budget.open or finishing
        cap = self._session.app.settings.now.cost_cap
        limit = f"A run pauses when it has cost ${cap:,.2f}." if cap else "There is no cost cap."
        self.setText(f" {words}")
        self.setToolTip(f"Step budget (Ctrl+G)\n{limit}")
        self.setAccessibleDescription(f"{words}. {limit}")
        glyph = "triangle-alert" if self._no_sandbox else "footprints" if unasked else "shield"
        self.setIcon(icon(glyph, "accent" if unasked else "muted"))
        set_style_property(self, "open", unasked)

    def _open(self) -> None:
        async def show() -> None:
            await self.probe()
            without = UNCONFINED if self._session.app.settings.now.unconfined else ASKING
            terms = f"{self._no_sandbox} {without}" if self._no_sandbox else CONFINED
            popup = BudgetPopup(self, self._session.chat.budget, self._session.app.settings, terms)
            popup.move(self.mapToGlobal(QPoint(0, -popup.height() - 6)))
            popup.destroyed.connect(self.finished)
            popup.show()

        self._session.start(show())


class BudgetPopup(QFrame):
    def __init__(
        self, parent: StepBudgetButton, budget: StepBudget, settings: SettingsFile, terms: str
    ) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self.setObjectName("popup")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setAccessibleName("Step budget")
        self._budget = budget
        self.count = QSpinBox(minimum=1, maximum=10_000, value=10)
        self.count.setAccessibleName("Steps to approve")
        approve = button("Approve steps", self._grant, "primary")
        continuous = QCheckBox("Run continuous")
        continuous.setChecked(budget.continuous)
        continuous.clicked.connect(self._run_continuous)
        withdraw = button("Withdraw", self._withdraw, "danger")
        withdraw.setEnabled(budget.open)
        self.terms = label(terms, "muted", wrap=True)
        top = row(label("Step budget", "heading"), None, label(summary(budget), "muted"))
        amount = row(self.count, approve, spacing=8)
        rest = row(continuous, None, withdraw)
        self.cap = QDoubleSpinBox(prefix="$", maximum=100_000)
        self.cap.setSpecialValueText("No cap")
        self.cap.setValue(settings.now.cost_cap)
        self.cap.setKeyboardTracking(False)
        self.cap.setAccessibleName("Cost cap")
        self.cap.valueChanged.connect(lambda dollars: settings.change(cost_cap=dollars))
        cap = row(label("Cost cap for a run"), None, self.cap)
        self.cap.setToolTip("A message or goal pauses when it has cost this much")
        self.setLayout(column(top, self.terms, amount, rest, cap, spacing=12, margins=(16,) * 4))
        self.setFixedSize(340, self.heightForWidth(340))
        self.count.setFocus()
        self.count.selectAll()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER_KEYS and self.count.hasFocus():
            self._grant()
        else:
            super().keyPressEvent(event)

    def _grant(self) -> None:
        self._budget.grant(self.count.value())
        self.close()

    def _run_continuous(self, on: bool) -> None:
        if on:
            self._budget.run_continuous()
        else:
            self._budget.withdraw()
        self.close()

    def _withdraw(self) -> None:
        self._budget.withdraw()
        self.close()


def summary(budget: StepBudget) -> str:
    if budget.continuous:
        return "Continuous"
    return f"{counted(budget.left, 'step')} left" if budget.left or budget.used_up else "Asks first"
