"""The panel of notes, which the agent keeps across conversations."""

from desktop_agent.ui.panels.section import Section
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.action_row import Row, RowAction
from desktop_agent.ui.widgets.text_viewer import TextViewer

_ACTIONS = (RowAction("delete", "Delete", "trash"),)


class NotePanel(Section):
    def __init__(self, session: Session) -> None:
        super().__init__("Notes", max_rows=5)
        self._session = session
        self.summary.setText("in all conversations")
        self.hide()
        self.list.triggered.connect(self._use)
        session.follow(lambda: session.start(self._refresh()), "notes")

    async def _refresh(self) -> None:
        notes = await self._session.app.notes()
        self.list.show_rows(
            [Row(n.number, n.text, glyph="sticky-note", actions=_ACTIONS) for n in notes]
        )
        self.setVisible(bool(notes))

    def _use(self, action: str, number: int) -> None:
        if action == "delete":
            self._session.start(self._session.app.delete_note(number))
        else:
            TextViewer(self, "Notes", "\n\n".join(row.title for row in self.list.rows)).show()
