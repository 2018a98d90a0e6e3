"""The panel of what the model gets in all conversations: "About me", and the notes."""

from desktop_agent.core.text import headline
from desktop_agent.storage.history import Note
from desktop_agent.ui.panels.section import Section
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.action_row import Row, RowAction
from desktop_agent.ui.widgets.basic import icon_button

_EDIT, _DELETE = RowAction("edit", "Edit", "pencil"), RowAction("delete", "Delete", "trash")
_ABOUT_ME = "about me"  # the key of its row


class NotePanel(Section):
    def __init__(self, session: Session) -> None:
        super().__init__("Notes", max_rows=6)
        self._session = session
        self._notes: dict[int, Note] = {}
        self.summary.setText("in all conversations")
        self.top.addWidget(icon_button("plus", "Add a note", self.write_note))
        self.list.triggered.connect(self._use)
        session.follow(lambda: session.start(self._load()), "notes")
        session.follow(self._refresh, "settings")

    def write_note(self, note: Note | None = None) -> None:
        from desktop_agent.ui.panels.note_dialogs import NoteDialog

        NoteDialog(self._session.app, self.window(), note).open()

    def write_about_me(self) -> None:
        from desktop_agent.ui.panels.note_dialogs import AboutMeDialog

        AboutMeDialog(self._session.app, self.window()).open()

    async def _load(self) -> None:
        self._notes = {note.number: note for note in await self._session.app.notes()}
        self._refresh()

    def _refresh(self) -> None:
        about = headline(self._session.app.settings.now.about_me, 300)
        aside = "" if about else "empty"
        first = Row(_ABOUT_ME, "About me", glyph="user", aside=aside, tip=about, actions=(_EDIT,))
        notes = (
            Row(note.number, note.text, glyph="sticky-note", actions=(_EDIT, _DELETE))
            for note in self._notes.values()
        )
        self.list.show_rows([first, *notes])

    def _use(self, action: str, key: int | str) -> None:
        if isinstance(key, str):
            self.write_about_me()
        elif action == "delete":
            self._session.start(self._session.app.delete_note(key))
        else:
            self.write_note(self._notes[key])
