from dataclasses import replace
from pathlib import Path

from desktop_agent.core.events import RequestChanged, RequestRemoved
from desktop_agent.core.messages import Card, Message
from desktop_agent.core.undo import Origin, RequestCard, Step
from desktop_agent.core.workspace import Change

REPLY = Message("assistant", "All tidy.")
EDIT = Change("modified", "notes/list", diff="@@ -1 +1 @@\n-two eggs\n+six eggs\n")


def step(id, state="done", **more):
    origin = Origin("chat", "request", "Tidy", f"command {id}", (str(Path.home() / "Work"),))
    return Step(id, origin, 0, state, 1, **more)


def request(*changes, steps=None, changed=0):
    steps = steps or (step("a"),)
    return RequestCard("request", "Tidy", steps, changes, changed or len(changes), after=REPLY.id)


def test_the_outcome_leads_and_files_are_named_before_their_folders(reader):
    downloads = Path.home() / "Downloads"
    moved = Change("moved", f"{downloads}/Pictures/a.jpg", f"{downloads}/a.jpg")
    reader.open(REPLY, requests=[request(moved, EDIT)])
    assert reader.text.split("\n")[1] == "Moved a.jpg into Pictures and changed list"
    assert "list\n~/Work/notes" in reader.text
    assert "a.jpg\n~/Downloads → Pictures" in reader.text
    reader.click("Show changes to list")
    assert "-two eggs\n+six eggs" in reader.text


def test_the_card_takes_over_the_files_of_its_steps_and_gives_them_back(reader):
    card = Card("Tidy", "sh tidy", changes=(EDIT,), changed=1, checkpoints=("a",))
    reader.open(Message("tool", card=card), REPLY)
    assert "Show the files of Changed list" in reader.buttons
    reader.send(RequestChanged(request(EDIT)))
    assert "Show the files of Changed list" not in reader.buttons
    assert "Show the files of Changed list" not in reader.buttons and "Edited" in reader.text
    reader.send(RequestRemoved("request"))
    assert "Show the files of Changed list" in reader.buttons and "Undo" not in reader.buttons


def test_a_partly_undone_request_goes_either_way_and_so_does_each_step(reader):
    steps = (step("a"), step("b", "undone", gaps=("The mail was sent.",)))
    reader.open(REPLY, requests=[request(EDIT, steps=steps)])
    assert "Partly undone" in reader.text and "The mail was sent." in reader.text
    assert "command a" not in reader.text
    for name in ("Undo the rest", "Redo", "Show 2 steps", "Undo: step 1", "Redo: step 2"):
        reader.click(name)
    used = [(action, target) for action, _, target in reader.actions]
    assert used == [("undo", "request"), ("redo", "request"), ("undo", "a"), ("redo", "b")]


def test_a_step_is_named_by_the_reason_for_its_command(reader):
    ran = Message("tool", card=Card("Sort the photos", "sh tidy", checkpoints=("a",)))
    reader.open(ran, REPLY, requests=[request(EDIT, steps=(step("a"), step("b")))])
    reader.click("Show 2 steps")
    assert "1\nSort the photos\n1 change\n2\ncommand b" in reader.text


def test_the_button_keeps_the_focus_from_undo_through_working_to_redo(reader):
    card = request(EDIT)
    reader.open(REPLY, requests=[card])
    reader.buttons["Undo"].setFocus()
    reader.view.show_working({"request": False})
    reader.send()
    assert reader.buttons["Undoing…"].hasFocus()
    reader.view.show_working({})
    reader.send(RequestChanged(replace(card, steps=(step("a", "undone"),))))
    assert reader.buttons["Redo"].hasFocus() and "Undone" in reader.text


def test_a_long_list_is_cut_with_its_true_count_and_losses_first(reader):
    changes = (*(Change("created", f"file{n}") for n in range(8)), Change("deleted", "thesis"))
    reader.open(REPLY, requests=[request(*changes[:7])])
    assert "file6" in reader.text  # a fold would hide less than its button takes
    reader.open(REPLY, requests=[request(*changes)])
    assert "thesis" in reader.text and "file7" not in reader.text
    reader.click("Show all 9 changes")
    assert "file7" in reader.text
    reader.open(REPLY, requests=[request(*changes, changed=50_000)])
    reader.click("See all 50,000 changes")
    assert reader.actions == [("changes", REPLY.id, "request")]
