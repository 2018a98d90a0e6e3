"""The right sidebar."""

from PySide6.QtWidgets import QFrame

from desktop_agent.ui.panels.jobs import JobPanel
from desktop_agent.ui.panels.memory import MemoryPanel
from desktop_agent.ui.panels.notes import NotePanel
from desktop_agent.ui.panels.tasks import TaskPanel
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.basic import column


class RightSidebar(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("sidebar")
        self.memory = MemoryPanel(session)
        self.tasks = TaskPanel(session)
        self.jobs = JobPanel(session)
        self.notes = NotePanel(session)
        sections = (self.memory, self.tasks, self.jobs, self.notes)
        self.setLayout(column(*sections, None, spacing=14, margins=(8, 11, 8, 0)))
