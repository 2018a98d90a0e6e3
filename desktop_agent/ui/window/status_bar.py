"""The status bar: how full the conversation is, and its cost. Tokens are in its tooltips."""

from datetime import date

from PySide6.QtGui import QEnterEvent
from PySide6.QtWidgets import QFrame, QProgressBar

from desktop_agent.core.messages import Usage
from desktop_agent.core.text import dollars
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.basic import Debounce, label, plain_tooltip, row


class StatusBar(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("status")
        self._session = session
        self.context, self.cost = label(role="muted"), label(role="muted")
        self._full = QProgressBar(textVisible=False)
        self._full.setFixedWidth(56)
        self._full.setAccessibleName("How full the conversation is")
        context = row(self.context, self._full, spacing=8)
        self.setLayout(row(context, None, self.cost, spacing=20, margins=(16, 5, 16, 5)))
        self.setFixedHeight(28)
        self.setAccessibleName("Status")
        # Not at once: measuring the context can read every message, and showing them comes first.
        session.follow(Debounce(self, 40, self._refresh).ensure_started, "usage", "model", "turn")

    def enterEvent(self, event: QEnterEvent) -> None:
        self._session.start(self._explain_cost())

    async def _explain_cost(self) -> None:
        months, now = await self._session.app.spending(), f"{date.today():%Y-%m}"
        month = sum((each.usage for each in months if each.month == now), Usage(cost=0))
        meter = self._session.chat.meter
        lines = (
            f"This conversation: {dollars(meter.spent.cost)}",
            f"Tokens: {meter.counts}",
            f"This month: {dollars(month.cost)}",
        )
        self.setToolTip(plain_tooltip("\n".join(lines)))

    def _refresh(self) -> None:
        meter = self._session.chat.meter
        used, spent, speed = meter.context, meter.spent, meter.speed
        tip = [f"The next request has about {used:,} tokens."]
        if meter.window:
            percent = min(round(100 * used / meter.window), 100)
            self._full.setValue(percent)
            tip.append(
                f"The model takes {meter.window:,}. Near that, older messages are summarised."
            )
            self.context.setText(f"Conversation {percent}% full")
        else:
            self.context.setText("Conversation size" if used else "")
        if speed:
            tip.append(f"The last reply came at {speed:,.0f} tokens a second.")
        self._full.setVisible(bool(meter.window))
        self.context.setToolTip(plain_tooltip("\n".join(tip)))
        self.cost.setText(cost_text(spent))


def cost_text(spent: Usage) -> str:
    if spent.cost is None:
        return "Cost unknown"
    if not spent.cost:
        return "No cost" if spent.input or spent.output else ""
    return f"Cost ${spent.cost:,.2f}" if spent.cost >= 0.01 else "Cost under $0.01"
