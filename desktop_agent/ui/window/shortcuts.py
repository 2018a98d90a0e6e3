"""The window's actions, each declared once for its keys, the menu and the palette."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QMenu, QWidget

from desktop_agent.ui.widgets.action_row import Row
from desktop_agent.ui.widgets.icons import icon
from desktop_agent.ui.window.main_window import Window

SCREENSHOT = "Ctrl+Shift+X"
RECENT = 500  # conversations in the palette; the search has them all


class Shortcut(NamedTuple):
    keys: str  # alternatives are divided by "; "
    words: str
    glyph: str
    act: Callable[[], object]
    bound: bool = True  # or else the widget that it belongs to handles the keys
    repeats: bool = True  # while its keys are held

    @property
    def shown_keys(self) -> str:
        return QKeySequence(self.keys.split("; ")[0]).toString(
            QKeySequence.SequenceFormat.NativeText
        )


def install(window: Window) -> None:
    """Bind the keys, and fill the header's menu each time that it opens."""
    menu = window.pane.header.more
    menu.aboutToShow.connect(partial(_fill_menu, window, menu))
    for each in (
        *_conversation_shortcuts(window),
        *_undo_shortcuts(window),
        *_window_shortcuts(window),
        _palette_shortcut(window),
    ):
        if each.keys and each.bound:
            shortcut = QShortcut(window)
            shortcut.setKeys(QKeySequence.listFromString(each.keys))
            shortcut.setAutoRepeat(each.repeats)
            shortcut.activated.connect(each.act)


def _fill_menu(window: Window, menu: QMenu) -> None:
    menu.clear()
    for group in (
        _conversation_shortcuts(window),
        _undo_shortcuts(window),
        [_palette_shortcut(window)],
    ):
        menu.addSeparator()
        for each in group:
            menu.addAction(icon(each.glyph, "muted"), f"{each.words}\t{each.shown_keys}", each.act)


def _conversation_shortcuts(window: Window) -> list[Shortcut]:
    session, pane, listing = window.session, window.pane, window.conversations.listing

    def fork() -> None:
        from desktop_agent.ui.window import branches

        branches.fork(session, window)

    def rewind() -> None:
        from desktop_agent.ui.window import branches

        branches.rewind(session, window, lambda way, id: pane.transcript.action.emit(way, id, ""))

    def save_as(suffix: str) -> None:
        from desktop_agent.ui.window import export

        session.start(export.save(session, window, suffix))

    pin = ("Unpin", "pin-off") if session.chat.state.pinned else ("Pin", "pin")
    return [
        Shortcut("F2", "Rename", "pencil", pane.header.rename),
        Shortcut("", *pin, lambda: listing.toggle_pin(session.chat.id)),
        Shortcut("Ctrl+F", "Find in the conversation", "search", pane.find_bar.begin),
        Shortcut("Ctrl+J", "Go to a branch…", "git-branch", pane.header.choose_branch),
        Shortcut("Ctrl+Alt+R", "Rewind to a message…", "rewind", rewind),
        Shortcut("Ctrl+Shift+N", "Fork at a reply…", "git-fork", fork),
        Shortcut("Ctrl+S", "Export as Markdown…", "download", partial(save_as, "md")),
        Shortcut("Ctrl+Shift+S", "Export as JSON…", "download", partial(save_as, "json")),
        Shortcut("", "Delete the conversation", "trash", lambda: listing.delete(session.chat.id)),
    ]


def _undo_shortcuts(window: Window) -> list[Shortcut]:
    undo, redo = (partial(window.pane.undoing.last, redo=way) for way in (False, True))
    changes = partial(window.session.changes_wanted.emit, "")
    return [
        Shortcut("Ctrl+Alt+Z", "Undo the last request", "undo", undo, repeats=False),
        Shortcut("Ctrl+Alt+Shift+Z", "Redo", "redo", redo, repeats=False),
        Shortcut("Ctrl+Shift+H", "Changes to files…", "clock", changes),
        Shortcut(
            "Ctrl+Shift+L", "Scheduled…", "calendar-clock", window.session.schedules_wanted.emit
        ),
    ]


def _window_shortcuts(window: Window) -> list[Shortcut]:
    session, pane, listing = window.session, window.pane, window.conversations
    composer, toggle, step = pane.composer, window.sidebars.toggle, listing.step

    def focus(side: str, field: QWidget) -> None:
        window.sidebars.reveal(side)
        field.setFocus(Qt.FocusReason.ShortcutFocusReason)  # which selects what it holds

    def on_last(role: str, action: str) -> None:
        """Trigger an action on the last message with this role."""
        messages = reversed(session.chat.conversation.messages)
        if last := next((message for message in messages if message.role == role), None):
            pane.transcript.action.emit(action, last.id, "")

    def set_theme(theme: str) -> None:
        session.app.settings.change(theme=theme)

    def settings(page: str) -> None:
        session.settings_wanted.emit(page)

    table: Sequence[tuple[str, str, str, Callable[[], object]]] = (
        ("Ctrl+N", "New conversation", "square-pen", listing.new),
        ("Ctrl+K", "Search all conversations", "search", lambda: focus("left", listing.search)),
        ("Ctrl+M", "Choose a model", "cpu", composer.picker.click),
        ("Ctrl+O", "Add files to memory…", "paperclip", composer.attach.files),
        ("Ctrl+Shift+O", "Change the workspace…", "folder", pane.header.change_workspace),
        ("Ctrl+G", "Step budget", "footprints", composer.steps.click),
        (
            "Ctrl+T",
            "Add a task",
            "list-checks",
            lambda: focus("right", window.right_sidebar.tasks.field),
        ),
        ("Ctrl+R", "Run the tasks", "play", window.right_sidebar.tasks.run),
        (SCREENSHOT, "Take a screenshot…", "monitor", session.screenshot_wanted.emit),
        ("Ctrl+Shift+A", "Choose an agent", "bot", composer.agents.click),
        ("Ctrl+Shift+R", "Read the last reply aloud", "volume", pane.playback.read_last),
        ("Alt+Up", "Edit the last message", "pencil", partial(on_last, "user", "edit")),
        ("F5", "Retry the last reply", "refresh", partial(on_last, "assistant", "retry")),
        ("Ctrl+L", "Go to the message box", "message-square", window.editor.setFocus),
        ("Ctrl+PgDown; Ctrl+Tab", "Next conversation", "arrow-down", partial(step, 1)),
        ("Ctrl+PgUp; Ctrl+Shift+Tab", "Previous conversation", "arrow-up", partial(step, -1)),
        ("Ctrl+B", "Show or hide conversations", "panel-left", partial(toggle, "left")),
        ("Ctrl+Shift+B", "Show or hide memory and tasks", "panel-right", partial(toggle, "right")),
        ("Ctrl++; Ctrl+=", "Zoom in", "zoom-in", lambda: window.set_zoom(window.zoom + 0.1)),
        ("Ctrl+-", "Zoom out", "zoom-out", lambda: window.set_zoom(window.zoom - 0.1)),
        ("Ctrl+0", "Reset zoom", "search", partial(window.set_zoom, 1.0)),
        ("", "Edit “About me”…", "user", window.right_sidebar.notes.write_about_me),
        ("", "Add a note…", "sticky-note", window.right_sidebar.notes.write_note),
        ("", "Saved prompts…", "message-square", partial(settings, "prompts")),
        ("", "Make a project…", "briefcase", pane.header.project.make_from_conversation),
        ("", "Light theme", "sun", partial(set_theme, "light")),
        ("", "Dark theme", "moon", partial(set_theme, "dark")),
        ("", "Follow the system's theme", "monitor", partial(set_theme, "system")),
        ("Ctrl+,", "Settings", "settings", partial(settings, "")),
        ("", "Set global keys, tray and notifications", "keyboard", partial(settings, "desktop")),
        ("Ctrl+Q", "Quit", "power", window.closed.emit),
    )
    return [
        *(Shortcut(*each) for each in table),
        Shortcut("Ctrl+Space", "Talk", "mic", pane.talk.toggle, bound=False),
        Shortcut("Alt+Return", "Send as a goal", "target", composer.send_goal, bound=False),
        Shortcut("Esc", "Stop the agent", "circle-stop", session.stop, bound=False),
    ]


def _palette_shortcut(window: Window) -> Shortcut:
    def show() -> None:
        from desktop_agent.ui.window.palette import Palette, PaletteItem

        session, composer = window.session, window.pane.composer
        general = _window_shortcuts(window)
        own = (*_undo_shortcuts(window), *_conversation_shortcuts(window))
        actions = (
            PaletteItem(Row("", each.words, glyph=each.glyph, aside=each.shown_keys), each.act)
            for each in (*general[:7], *own, *general[7:])
        )
        conversations = (
            PaletteItem(row, partial(session.open, row.key))
            for row in islice(window.conversations.listing.all_rows(), RECENT)
        )
        commands = (
            PaletteItem(
                Row("", f"/{name}", glyph="terminal", aside=about),
                partial(composer.write, f"/{name} "),
            )
            for name, about in session.chat.dispatcher.names().items()
        )
        projects = (
            PaletteItem(
                Row("", f"New conversation in {project.name}", glyph="briefcase"),
                partial(session.new_in, project),
            )
            for project in session.app.projects.all()
        )
        choices = [*actions, *projects, *conversations, *commands]
        Palette(window, "Find an action or a conversation", choices)

    return Shortcut("Ctrl+P; Ctrl+Shift+P; F1", "All actions…", "command", show)
