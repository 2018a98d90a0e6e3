from dataclasses import replace
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QImage
from PySide6.QtWidgets import QLineEdit

from desktop_agent.core.events import MessageAdded, MessageChanged, Output
from desktop_agent.core.messages import Card, Message
from desktop_agent.core.workspace import Change
from desktop_agent.ui.chat.diff import DiffView
from desktop_agent.ui.chat.paragraph import LABEL, layout_text

DIFF = "--- a/list\n+++ b/list\n@@ -1,2 +1,2 @@\n bread\n-two eggs\n+six eggs\n"


def tool(state="done", **card):
    return Message("tool", "for the model alone", state=state, card=Card(**card))


def test_a_command_shows_its_reason_status_and_output(reader):
    card = tool(
        "failed", title="Count", command="wc x", status="exit 1", output="no x", confined=True
    )
    reader.open(card)
    assert set(reader.text.split("\n")) == {"Count", "Limited access", "Failed", "no x"}
    assert "Exit code 1" in reader.buttons["Show details of Count"].toolTip()
    reader.click("Explain and fix")
    assert reader.actions == [("fix", card.id, "no x")]
    reader.click("Show details of Count")
    reader.click("Copy command")
    assert reader.clipboard == "wc x"


def test_a_command_leads_with_its_outcome_and_its_code_stays_open_once_opened(reader):
    moved = {"changes": (Change("moved", "b", "a"),), "changed": 1}
    remembered = []
    reader.view.code_folded.connect(remembered.append)
    reader.open(tool(title="Tidy up", command="mv -v a b", output="renamed", **moved))
    assert reader.text.split("\n") == ["Renamed a to b", "Tidy up", "What changed"]
    reader.click("Show details of Renamed a to b")
    reader.send(MessageAdded(tool(title="Look", command="ls -l")))
    assert "mv -v a b\nrenamed" in reader.text and "ls -l" in reader.text
    reader.click("Hide details of Look")
    reader.send(MessageAdded(tool(title="Look again", command="ls -a")))
    assert "mv -v a b" in reader.text and "ls -" not in reader.text
    assert remembered == [True, False]
    assert reader.view.find("ls -a")


def test_the_apps_own_sentences_are_not_set_as_code(reader):
    changes = (Change("moved", "b", "a"),)
    reader.open(tool(title="Tidy", output="Left alone: 1 folder.", changes=changes))
    reader.click("Show details of Tidy")
    (text,) = (text for placed in reader.view.column.in_view for text in placed.display.texts)
    assert text.paragraph.width == layout_text("Left alone: 1 folder.", LABEL, 999).width


def test_what_a_tool_read_is_folded(reader):
    reader.open(tool(title="Read notes", output="the notes"))
    assert reader.text == "Read notes"
    reader.click("Show details of Read notes")
    assert "the notes" in reader.text


def test_live_output_shows_its_tail_and_gives_way_to_the_final_output(reader):
    card = reader.open(tool("running", title="Build", command="make"))
    reader.send(*(Output(card.id, f"step {n}\n") for n in range(20)))
    assert reader.text.endswith("step 19")
    assert "step 2\n" not in reader.text
    reader.click("Show all 20 lines of the output")
    assert "step 2\n" in reader.text
    reader.send(
        MessageChanged(replace(card, state="done", card=replace(card.card, output="built")))
    )
    assert reader.text.endswith("Build")
    reader.click("Show details of Build")
    assert reader.text.endswith("make\nbuilt")


def test_stderr_looks_different_also_once_the_command_has_ended(reader):
    pictures = []
    for stderr in (False, True):
        card = reader.open(tool("running", command="make"))
        ended = replace(card, state="done", card=replace(card.card, output="oops\n"))
        reader.send(Output(card.id, "oops\n", stderr), MessageChanged(ended))
        pictures.append(reader.view.grab().toImage())
    assert pictures[0] != pictures[1]


def test_a_prompt_gets_a_masked_field_that_keeps_its_text_while_output_flows(reader, qtbot):
    card = reader.open(tool("running", command="sudo true"))
    assert not reader.view.findChild(QLineEdit)
    reader.send(Output(card.id, "Password: ", stderr=True))
    field = reader.view.findChild(QLineEdit)
    field.setFocus()
    qtbot.keyClicks(field, "hunter")
    reader.send(Output(card.id, "\nstill waiting\n"))
    assert field.isVisible()
    qtbot.keyClicks(field, "2")
    assert "hunter" not in field.displayText()
    qtbot.keyClick(field, Qt.Key.Key_Return)
    assert reader.actions == [("input", card.id, "hunter2")]
    assert field.text() == ""


def test_a_doubt_about_every_change_is_told_once(reader):
    reader.open(tool(changes=tuple(Change("created", name, uncertain=True) for name in "abc")))
    reader.click("Show the files of Tool")
    assert reader.text.count("may be someone else's") == 1


def test_without_a_requests_card_the_files_are_one_click_away(reader):
    changes = (Change("moved", "b", "a"), Change("modified", "list", diff=DIFF, uncertain=True))
    reader.open(tool(title="Tidy", changes=changes, changed=12, checkpoints=("c1",)))
    assert reader.text == "Tidy\nMade 12 changes"
    reader.click("Show the files of Tidy")
    for expected in ("a → b", "may be someone else's", "and 10 more"):
        assert expected in reader.text
    reader.click("Show changes to list")
    assert "-two eggs\n+six eggs" in reader.text
    assert "Undo" not in reader.buttons


def test_hidden_characters_in_a_command_are_spelled_out(reader):
    reader.open(tool(command="ls \u202etxt.sh\x1b[2K"))
    assert "ls ⟨U+202E⟩txt.sh⟨U+001B⟩[2K" in reader.text


def test_pictures_are_shown_and_other_media_get_a_button(reader, qtbot, tmp_path):
    image = QImage(1_200, 600, QImage.Format.Format_RGB32)
    image.fill(QColor("red"))
    paths = [str(tmp_path / name) for name in ("red.png", "talk.wav", "gone.png")]
    image.save(paths[0])
    card = reader.open(tool(media=tuple(paths)))
    picture = reader.buttons["Open red.png"]
    qtbot.waitUntil(lambda: picture.grab().toImage().pixelColor(50, 50) == QColor("red"))
    for name in ("Open red.png", "Play talk.wav", "Open gone.png"):
        reader.click(name)
    reader.click("Save a copy of red.png")
    used = zip(("media", "play", "media", "save"), (*paths, paths[0]), strict=True)
    assert reader.actions == [(action, card.id, path) for action, path in used]


@pytest.mark.parametrize("state", ["waiting", "rejected", "stopped", "interrupted", "failed"])
def test_a_state_is_told_in_words(reader, state):
    reader.open(tool(state, title="Tidy"))
    assert state.capitalize() in reader.text


def test_the_diff_widget_keeps_the_marks_and_says_what_it_leaves_out(qtbot):
    view = DiffView(DIFF)
    qtbot.addWidget(view)
    assert view.toPlainText() == "From line 1\n bread\n-two eggs\n+six eggs"
    view.set_diff("old mode 100640\n+new mode 100777\n\\ No text to compare.")
    assert view.toPlainText().split("\n") == [
        "Before: its owner may read and change; its group may read; others may do nothing (640)",
        "+new mode 100777",
        "No text to compare.",
    ]
    view.set_diff("+<b>\u202e\n" * 2_003)
    assert view.toPlainText().endswith("+<b>⟨U+202E⟩\n… 3 more lines not shown")


def test_a_title_has_a_tilde_for_the_home(reader):
    reader.open(tool(title=f"List {Path.home().as_posix()}/Downloads"))
    assert reader.text == "List ~/Downloads"
