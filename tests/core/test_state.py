import json

from desktop_agent.app.saved_agent import SavedAgent
from desktop_agent.core.messages import Usage
from desktop_agent.core.state import FIELDS, ConversationState, QueuedMessage
from desktop_agent.core.tasks import Task
from desktop_agent.storage.records import to_json


def test_a_state_comes_back_from_its_json_with_its_types():
    state = ConversationState(
        folders=("/a", "/b"),
        usage=Usage(5, 6, cost=0.5),
        tasks=(Task(1, "Wash"), Task(2, "Dry", after=(1,))),
        queue=(QueuedMessage("Next", "data"),),
        locality="local",
    )
    assert ConversationState.from_json(json.loads(to_json(state.values))).values == state.values


def test_only_a_real_change_is_announced():
    state, changes = ConversationState(), []
    state.changed = lambda key, before: changes.append((key, before))
    state.title = ""
    state.working_folder = state.working_folder = "/a"
    assert changes == [("folder", "")]


def test_a_saved_agent_has_room_for_each_saved_field():
    saved = {name for name, field in FIELDS.items() if field.saved}
    assert saved <= SavedAgent.__dataclass_fields__.keys()


async def test_a_fork_and_a_reset_follow_the_declarations(app, server, person, folder):
    server.default = "Hello."
    await person.say("Hello.")
    state = person.chat.state
    state.update({"working_folder": str(folder / "sub"), "goal": "Tidy", "draft": "Typed"})
    fork = app.fork(person.chat, person.last.id).state
    assert (fork.working_folder, fork.goal, fork.draft) == (str(folder / "sub"), "", "")
    await person.say("/reset")
    assert (state.working_folder, state.goal, state.draft, state.model) == ("", "", "Typed", "mock")
