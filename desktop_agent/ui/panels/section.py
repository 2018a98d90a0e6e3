"""A part of the right sidebar: a heading with a summary, over a list."""

from PySide6.QtWidgets import QWidget

from desktop_agent.ui.widgets.action_list import ActionList
from desktop_agent.ui.widgets.action_row import ONE_LINE
from desktop_agent.ui.widgets.basic import column, label, row


class Section(QWidget):
    def __init__(self, title: str, height: int = ONE_LINE, max_rows: int = 12) -> None:
        super().__init__()
        self.summary = label(role="muted")
        self.list = ActionList(title, height, max_rows=max_rows)
        heading = label(title, "section")
        heading.setFixedHeight(30)
        self.top = row(heading, None, self.summary, spacing=2, margins=(10, 0, 0, 0))
        self.summary.setContentsMargins(0, 0, 8, 0)
        self.body = column(self.top, self.list, spacing=4)
        self.setLayout(self.body)
