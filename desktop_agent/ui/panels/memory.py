"""The memory panel: the files, folders and pages that go with each request."""

from pathlib import Path

from desktop_agent.memory.files import EntrySummary, Location
from desktop_agent.ui.chat import links
from desktop_agent.ui.panels.add_menu import AddToMemoryButton
from desktop_agent.ui.panels.section import Section
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.action_row import TWO_LINES, Row, RowAction
from desktop_agent.ui.widgets.basic import Debounce, button, label
from desktop_agent.ui.widgets.text_viewer import TextViewer

_GLYPHS = {"file": "file-text", "folder": "folder", "page": "globe"}


class MemoryPanel(Section):
    def __init__(self, session: Session) -> None:
        super().__init__("Memory", TWO_LINES, max_rows=8)
        self._session = session
        attach = AddToMemoryButton(session, "plus")
        self.top.addWidget(attach)
        self.hint = button(
            "Drop files, folders or links\nanywhere in this window", attach.files, "drop"
        )
        self.body.addWidget(self.hint)
        self.meaning = label(role="muted", wrap=True)
        self.meaning.setContentsMargins(10, 0, 8, 0)
        self.body.addWidget(self.meaning)
        session.follow(self._show_meaning, "meaning")
        self.list.triggered.connect(self._use)
        # Reading a folder reports each of its files.
        self._soon = Debounce(self, 30, self._refresh)
        session.switched.connect(self._refresh)
        session.follow(self._soon.ensure_started, "memory", "settings")

    def _refresh(self) -> None:
        entries = self._session.chat.memory.entries
        self.list.show_rows([_row(entry) for entry in entries])
        tokens = sum(entry.tokens for entry in entries)
        self.summary.setText(f"{len(entries):,}" if entries else "")
        self.summary.setToolTip(f"{tokens:,} tokens" if tokens else "")
        self.hint.setVisible(not entries)

    def _show_meaning(self) -> None:
        self.meaning.setText(status := self._session.app.meaning_status)
        self.meaning.setVisible(bool(status))

    def _use(self, action: str, source: str) -> None:
        session, memory = self._session, self._session.chat.memory
        entry = next((entry for entry in memory.entries if entry.source == source), None)
        if not entry:
            return
        match action:
            case "open" if entry.kind == "folder":
                links.open_file(session, self, Path(source))
            case "open":
                links.view_source(session, self, Location(source))
            case "view":
                session.start(self._view(entry))
            case "pin":
                session.start(session.chat.edit_memory(lambda m: m.pin(source, not entry.pinned)))
            case "delete":
                session.start(session.chat.edit_memory(lambda m: m.remove(source)))

    async def _view(self, entry: EntrySummary) -> None:
        text = await self._session.chat.memory.view(entry.source)
        more = "The passages that best match each question go with it."
        title = f"What the model gets of {entry.name}"
        TextViewer(self, title, text, more if entry.mode == "searched" else "").show()


def _row(entry: EntrySummary) -> Row:
    glyph, color = _GLYPHS[entry.kind], "muted"
    detail = "Sent whole" if entry.mode == "whole" else "Searched for each message"
    size = f"{entry.tokens:,} tokens" if entry.tokens else ""
    actions: tuple[RowAction, ...] = (
        RowAction("view", "See what the model gets", "eye"),
        RowAction("pin", "Unpin", "pin-off") if entry.pinned else RowAction("pin", "Pin", "pin"),
        RowAction("delete", "Remove from memory", "x"),
    )
    if entry.state == "reading" or entry.progress:
        known = entry.progress if entry.progress and entry.progress.total else None
        detail = f"Reading… {known.done / known.total:.0%}" if known else "Reading…"
        glyph, actions = "loader", (RowAction("delete", "Cancel", "x"),)
    elif entry.state in ("missing", "failed"):
        glyph, color = "triangle-alert", "danger"
        detail = "Missing" if entry.state == "missing" else entry.note
    elif entry.state == "changed":
        color, detail = "accent", f"Changed · {detail.lower()}"
    elif entry.note:
        color, detail = "warning", "Read with a warning"
    return Row(
        entry.source,
        entry.name,
        detail,
        glyph,
        color,
        mark="pin" if entry.pinned else "",
        state=" ".join(filter(None, ("pinned" if entry.pinned else "", entry.note))),
        tip="\n".join(filter(None, (entry.source, size, entry.note))),
        actions=actions,
    )
