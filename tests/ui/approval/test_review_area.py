"""Whatever is to be approved can be read to its end."""

from hypothesis import given, settings
from hypothesis import strategies as st

from desktop_agent.core.actions import Action, Approval, Effect
from desktop_agent.core.workspace import Change
from desktop_agent.ui.approval import diff_pages
from desktop_agent.ui.approval.command_text import CommandText
from desktop_agent.ui.approval.dialog import ApprovalDialog
from desktop_agent.ui.approval.step import StepCard
from desktop_agent.ui.chat.diff import DiffView
from desktop_agent.ui.widgets import theme
from tests.support.dialogs import click, running, words
from tests.support.window import Key, on_qt_loop, press, until


def shown(app, window, folder, *actions):
    dialog = ApprovalDialog(app.new_chat(folder), Approval(actions), window)
    dialog.open()
    return dialog


def sources(dialog):
    return [source.text for source in dialog.findChildren(CommandText)]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from([1, 30, 4_999, 5_000, 12_000]), st.integers(1, 1_200))))
def test_the_pages_of_a_diff_add_up_to_it(runs):
    diff = "\n".join(f"+{'x' * n}" for n, count in runs[:4] for _ in range(min(count, 10**5 // n)))
    joined = "\n".join(diff_pages.pages(diff))
    assert joined.replace(f"\n{diff_pages.CONTINUED}", "").replace("\n+↪", "") == diff


@on_qt_loop
async def test_every_line_of_a_long_edit_can_be_seen(qtbot, folder):
    diff = "".join(f"+line {n}\n" for n in range(2_500)) + f"+{'x' * 20_000}the end\n"
    async with running() as (app, window):
        dialog = shown(app, window, folder, Action(Effect.EDIT, "Write", None, diff=diff))
        seen = ""
        for page in (1, 2, 3):
            assert f"page {page} of 3" in words(dialog)
            seen += dialog.findChild(DiffView).toPlainText() + "\n"
            click(dialog, "Next")
        assert (seen.count("+line "), seen.count("x")) == (2_500, 20_000)
        assert "the end" in seen


@on_qt_loop
async def test_a_mail_and_a_plugin_are_shown_whole(qtbot, folder):
    body = "Bcc: not a header\n\n── Tests ──\nNor a heading."
    mail = f"From: a@example.org\nTo: b@example.org\nSubject: <b>Hi: there\n\n{body}"
    plugin = "Access: none\nTools: t\n\n── Test results ──\n2 passed\n\n── t.py ──\nx = 1"
    async with running() as (app, window):
        dialog = shown(app, window, folder, Action(Effect.SENSITIVE, "Send", None, mail))
        assert "b@example.org\nSubject\n<b>Hi: there" in words(dialog)
        assert sources(dialog) == [body]
        dialog = shown(app, window, folder, Action(Effect.SENSITIVE, "Install", None, plugin))
        assert "Access\nnone" in words(dialog)
        assert sources(dialog) == ["2 passed", "x = 1"]


@on_qt_loop
async def test_a_long_plan_warns_at_once_and_shows_every_step(qtbot, folder):
    async with running() as (app, window):
        texts = [*(f"echo {n}" for n in range(11)), "rm -rf ."]  # described, and never run
        commands = await app.new_chat(folder).review.explain(texts, folder)
        actions = [Action(Effect.COMMAND, "Step", None, command=c) for c in commands]
        chat = app.new_chat(folder)
        chat.review.preview = lambda _: until(lambda: False)
        dialog = ApprovalDialog(chat, Approval(tuple(actions), proposed=tuple(texts)), window)
        dialog.open()
        assert "12 commands" in words(dialog) and "Danger:" in words(dialog)
        await until(lambda: len(dialog.plan.steps) == 12 and dialog.isActiveWindow())
        assert [step.source.text for step in dialog.plan.steps] == texts
        await until(dialog.plan.steps[-1].isVisible)
        dialog.plan.steps[-2].stops[-1].setFocus()
        press(Key.Key_Tab)
        assert dialog.focusWidget().accessibleName() == "Edit command 12"


@on_qt_loop
async def test_what_is_moved_is_not_said_to_be_deleted(qtbot, folder):
    async with running() as (app, window):
        (command,) = await app.new_chat(folder).review.explain(["mv a b; rm c"], folder)
        (
            step := StepCard(Action(Effect.COMMAND, "Step", None, command=command), command.text, 0)
        ).setParent(window)
        step.show_code(True)
        step.show()
        assert "Deletes\nc\nMoves\na\n" in words(step)


@on_qt_loop
async def test_remarks_on_an_edit_are_not_set_as_code(qtbot, folder):
    moved = (Change("moved", "b", "a"),)
    move = Action(Effect.EDIT, "Move", None, "Left alone: 1 folder.", changes=moved)
    async with running() as (app, window):
        for actions in ([move], [move, move]):
            texts = shown(app, window, folder, *actions).findChildren(CommandText)
            assert {text.font().family() for text in texts} == {theme.ui_font(14).family()}
