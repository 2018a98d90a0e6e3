"""The dialog in which the person approves or rejects what the agent wants to do."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontMetrics, QKeySequence, QPainter, QPaintEvent
from PySide6.QtWidgets import QCheckBox, QDialog, QWidget

from desktop_agent.app.approvals import wording
from desktop_agent.app.chat import Chat
from desktop_agent.core.actions import Action, Approval, Decision, Effect, UndoNote
from desktop_agent.core.events import ApprovalChanged, Event
from desktop_agent.core.text import clip, counted, headline, visible
from desktop_agent.core.workspace import Preview
from desktop_agent.ui.approval.agent_prompt import AgentPrompt
from desktop_agent.ui.approval.command_text import CommandText
from desktop_agent.ui.approval.details import detail_widgets
from desktop_agent.ui.approval.diff_pages import DiffPages
from desktop_agent.ui.approval.plan import PlanView
from desktop_agent.ui.approval.preview import PreviewPanel
from desktop_agent.ui.approval.review_area import ReviewArea
from desktop_agent.ui.approval.typing_guard import TypingGuard
from desktop_agent.ui.background import spawn
from desktop_agent.ui.widgets import theme
from desktop_agent.ui.widgets.basic import column, escape_mnemonic, row, set_style_property
from desktop_agent.ui.widgets.dialog_parts import (
    Banner,
    Button,
    IconTile,
    Text,
    fit_dialog,
    line_edit,
    panel,
    stretch_row,
)
from desktop_agent.ui.widgets.theme import color

MORE_STEPS = 10
_MARGIN = 20
_ICONS = {
    Effect.COMMAND: "terminal",
    Effect.EDIT: "pencil",
    Effect.EXTERNAL: "globe",
    Effect.SENSITIVE: "shield",
}


class ApprovalDialog(AgentPrompt):
    """Shows an approval, and sends the decision to the chat."""

    def __init__(self, chat: Chat, approval: Approval, parent: QWidget | None = None) -> None:
        super().__init__(chat, approval.id, parent)
        self.approval = approval
        first = approval.actions[0]
        self.plan = PlanView(approval, chat) if first.command else None
        self._emblem = IconTile(_ICONS.get(first.effect, "eye"))
        self._title = Text(clip(first.title, 200), "title")
        self._subtitle = Text(wording.subtitle(first), "muted")
        self.note = Banner(approval.note, "info")
        self.undo = Banner()
        self.comment = line_edit("Comment", "Or say what to do instead, then Enter")
        self.comment.setText(approval.comment)
        self.comment.textChanged.connect(lambda text: chat.set_comment(approval.id, text))
        self.comment.returnPressed.connect(self._send_comment)
        self.always = {
            offer: QCheckBox(escape_mnemonic(wording.always(offer))) for offer in approval.offers
        }
        self.more_steps = Button(f"Approve {MORE_STEPS} more steps", self._grant)
        self.stop_button = Button("Stop", self._stop, "quiet", "circle-stop")
        self.stop_button.setToolTip("Do none of this, and end the agent's turn")
        yes, no = first.answers
        self.reject_button = _KeyButton(no, "Esc", self.reject)
        self.approve_button = _KeyButton(yes, "Ctrl+Enter", self.accept, "primary")
        self.finish_button = Button(wording.finish(approval), partial(self._approve, finish=True))
        self._body = self.plan or _body(approval.actions, chat.conversation.workspace.root)
        self._lay_out()
        guard = TypingGuard(self)
        guard.approved.connect(self.approve_button.click)

        what = counted(len(approval.actions), "command") if self.plan else headline(first.title)
        self.setWindowTitle(f"Approve: {visible(what)}")
        if self.plan:
            self.plan.changed.connect(self._refresh)
            self.plan.added.connect(guard.watch)
            self.plan.widened.connect(self._size)
            self.plan.undo_described.connect(self._show_undo)
            self.plan.start_preview()
            self._refresh()
        else:
            spawn(self, self._describe_undo())
        self._size()
        (self.plan.review_area if self.plan else self._body).setFocus()

    def accept(self) -> None:
        self._approve(finish=False)

    def reject(self) -> None:
        self._decide(Decision(False))

    def done(self, result: int) -> None:
        if self.plan:
            self.plan.cancel()
        super().done(result)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, ApprovalChanged) and event.approval.id == self.approval.id:
            self.approval = event.approval
            if self.comment.text() != self.approval.comment:
                self.comment.setText(self.approval.comment)
            if self.plan:
                self.plan.show_approval(self.approval)
                self._refresh()
        super()._on_event(event)

    async def _describe_undo(self) -> None:
        self._show_undo(await self._chat.review.undo_note(self.approval))
        self._size()

    def _show_undo(self, note: UndoNote) -> None:
        self.undo.show_text(note.text, "success" if note.certain else "warning")

    def _approve(self, *, finish: bool) -> None:
        always = next((o for o, box in self.always.items() if box.isChecked()), None)
        self._decide(Decision(True, always=always, finish=finish))

    def _decide(self, decision: Decision) -> None:
        self._chat.decide(self.approval.id, decision)
        self.done(int(decision.approved))

    def _send_comment(self) -> None:
        if self.comment.text().strip():
            self.reject()

    def _stop(self) -> None:
        self._chat.stop()
        self.done(QDialog.DialogCode.Rejected)

    def _grant(self) -> None:
        self._chat.budget.grant(MORE_STEPS)
        self.more_steps.hide()
        self.note.show_text(
            f"{MORE_STEPS} more steps are approved, but this one still asks.", "info"
        )

    def _refresh(self) -> None:
        """Update the title, warnings and buttons for the plan as it now stands."""
        assert self.plan
        total, kept = self.plan.total, self.approval.commands
        dangers = sum(len(command.explanation.dangers) for command in kept)
        self._title.show_text(wording.plan_title(total))
        self._subtitle.show_text(wording.plan_subtitle(total, dangers))
        set_style_property(self._subtitle, "tone", "danger" if dangers else "")
        self._emblem.change(*(("triangle-alert", "danger") if dangers else ("terminal", "accent")))
        part = "all" if len(kept) == total else f"{len(kept)} of {total}"
        self.approve_button.setText(f"Run {part}" if total > 1 else "Run")
        self.approve_button.setEnabled(bool(kept) and self.plan.complete)
        self.finish_button.setEnabled(self.approve_button.isEnabled() and self.approval.can_finish)
        altered = self.approval.altered  # which neither steps nor a standing permission release
        self.more_steps.setEnabled(not altered)
        for box in self.always.values():
            box.setChecked(box.isChecked() and not altered)
            box.setEnabled(not altered)

    def _choose_always(self, checked: bool) -> None:
        for box in self.always.values():
            if checked and box is not self.sender():
                box.setChecked(False)

    def _lay_out(self) -> None:
        self.note.line.addWidget(self.more_steps)
        self.more_steps.setVisible(self._chat.budget.used_up)
        if self._chat.budget.used_up:
            self.note.line.setAlignment(self.note.glyph, Qt.AlignmentFlag(0))
        for box in self.always.values():
            box.setToolTip("In this workspace, until you revoke it in Settings")
            box.toggled.connect(self._choose_always)
        words = stretch_row(self._emblem, column(self._title, self._subtitle, spacing=1))
        self._head = column(words, self.note, spacing=12, margins=(0, 0, 0, 4))
        top = column(self._head, self._body, self.undo, spacing=10)
        top.setContentsMargins(_MARGIN, 18, _MARGIN, 14)
        top.setStretchFactor(self._body, 1)
        self._foot = column(spacing=10, margins=(_MARGIN, 12, _MARGIN, 14))
        if self.always:
            self._foot.addLayout(row(*self.always.values(), None, spacing=20))
        answers: list[QWidget] = [self.stop_button, self.comment, self.reject_button]
        if terms := wording.finish_terms(self.approval):
            self._foot.addWidget(Text(terms, "muted"))
            answers.append(self.finish_button)
        self._foot.addLayout(row(*answers, self.approve_button, spacing=8))
        whole = column(top, panel(self._foot, "footer"), spacing=0)
        whole.setStretch(0, 1)
        self.setLayout(whole)

    def _size(self) -> None:
        """Make the dialog tall enough to show everything, where there is room."""
        beside = bool(self.plan and not self.plan.read_only)
        fit_dialog(self, 1000 if beside else 880 if self.approval.job_folders else 760, 100)
        self.ensurePolished()
        width = self.width() - 2 * _MARGIN
        if self.plan:
            body = self.plan.review_area.height_at((width - 12) * 4 // 7 if beside else width)
            body = max(body, 230) + 44 if beside else body  # the note on Undo comes later
        elif isinstance(self._body, ReviewArea):
            body = self._body.height_at(width)
        else:
            first = self.approval.actions[0]
            body = 16 * first.diff.count("\n") + 60 if first.diff else 460
        foot = max(self._foot.totalHeightForWidth(self.width()), self._foot.minimumSize().height())
        around = self._head.totalHeightForWidth(width) + foot + 42
        around += 0 if self.plan or self.undo.isHidden() else self.undo.heightForWidth(width) + 10
        fit_dialog(self, self.width(), min(around + body + 4, 820))


class _KeyButton(Button):
    """A button that shows its shortcut beside its text."""

    def __init__(self, text: str, key: str, clicked: Callable[[], None], kind: str = "") -> None:
        super().__init__(text, clicked, kind)
        self._key = QKeySequence(key).toString(QKeySequence.SequenceFormat.NativeText)
        self._color = "on_accent" if kind else "muted"
        self.setAccessibleDescription(self._key)
        width = QFontMetrics(theme.ui_font(11)).horizontalAdvance(self._key)
        self.setStyleSheet(f"QPushButton {{ padding-right: {width + 22}px; }}")

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            painter.setFont(theme.ui_font(11))
            painter.setPen(color(self._color if self.isEnabled() else "faint"))
            painter.setOpacity(0.85)
            right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
            painter.drawText(self.rect().adjusted(0, 1, -13, 0), right, self._key)


def _body(actions: tuple[Action, ...], root: Path) -> QWidget:
    parts: list[QWidget] = []
    for action in actions:
        parts.append(Banner(wording.caution(action), "warning" if action.caution else "danger"))
        if len(action.title) > 200:
            parts.append(CommandText(action.title, "Title"))
        parts += detail_widgets(action.detail)
    if not (diff := "".join(action.diff for action in actions)):
        if not (changes := tuple(c for action in actions for c in action.changes)):
            return ReviewArea(parts)
        (files := PreviewPanel(str(root))).show_preview(Preview(changes))
        return panel(column(ReviewArea(parts), files, spacing=10))
    view = DiffPages(diff)
    body = panel(column(*parts, view, spacing=10))
    body.setFocusProxy(view)
    return body
