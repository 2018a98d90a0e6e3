"""Every import, name and attribute that docs/python.md showed at the release still works."""

import inspect
from dataclasses import fields
from importlib import import_module

import pytest

from desktop_agent import Agent, AgentConfig, Context, Decision, Problem, Result, command, tool
from desktop_agent.core.events import Failed, MessageChanged, Output, TextDelta
from tests.support.chat import commands, sent, using
from tests.support.server import Error

EVENTS = """Started Done MessageAdded MessageChanged TextDelta ReasoningDelta Output ApprovalNeeded
    QuestionAsked ApprovalClosed Working Retrying Failed TasksChanged StateChanged BranchChanged"""
DEFAULTS = {
    "system_prompt": "{default}",
    "steps": 0,
    **dict.fromkeys(
        ("builtin_tools", "loop_back", "check_commands", "load_on_start", "save_on_change"), True
    ),
    **dict.fromkeys(("continuous", "json"), False),
    **dict.fromkeys(
        ("tool_output_limit", "token_warning", "memory_limit", "line_numbers", "log_level"), None
    ),
}
OTHER_FIELDS = """name description model workspace home tools commands approve answer history_length
    files pinned save_file transcript_file log_file"""


@pytest.mark.parametrize("name", EVENTS.split())
def test_an_event_class_is_where_it_was(name):
    # A relative name, which a search and replace of module names leaves alone.
    assert inspect.isclass(getattr(import_module(".core.events", "desktop_agent"), name))


def test_the_configuration_has_its_fields_and_defaults():
    config = AgentConfig()
    assert {name: getattr(config, name) for name in DEFAULTS} == DEFAULTS
    assert set(OTHER_FIELDS.split()) <= {field.name for field in fields(config)}


async def test_tools_and_their_results(server, folder):
    @tool(effect="read")
    async def count(context: Context, step: int = 1) -> int:
        """Add to a counter, and return it."""
        context.data["total"] = context.data.get("total", 0) + step
        return context.data["total"]

    @tool(effect="read")
    def report() -> Result:
        """Report."""
        return Result("Told.", True, output="Shown.", data={"pages": 3}, tasks=("Print it",))

    server.script(using("count", step=2), using("count"), using("report"), "Three.")
    config = AgentConfig(model="mock", workspace=folder, tools=[count, report], builtin_tools=False)
    async with Agent(config) as agent:
        assert await agent.send_message("Count.") == "Three."
        first, second, third = (m for m in agent.messages if m.card)
    assert (first.text, second.text, third.card.output) == ("2", "3", "Shown.")
    assert all(part in sent(server.requests[-1]) for part in ("Told.", "pages", "Print it"))


async def test_commands_by_name_and_by_pattern(folder):
    @command
    async def shout(text: str) -> str:
        """Shout."""
        return text.upper()

    @command(pattern=r"(\d+) \+ (\d+)")
    async def add(a: str, b: str) -> int:
        """Add."""
        return int(a) + int(b)

    agent = Agent(workspace=folder, commands=[shout, add])
    assert [await agent.send_message(text) for text in ("/shout hi", "2 + 3")] == ["HI", "5"]
    await agent.close()


async def test_a_front_end_approves_and_renders(server, folder):
    def approve(approval):
        asked = [action.command for action in approval.actions]
        return all(each.explanation.read_only for each in asked) or Decision(False, "Not that.")

    server.script(commands("echo here"), commands("touch new"), "Looked.", Error(400, "No good."))
    shown = []
    async with Agent(model="mock", workspace=folder, approve=approve) as agent:
        for message in ("Look.", "Fail."):
            async for event in agent.stream(message):
                match event:
                    case TextDelta(text=text) | Output(text=text) | Failed(sentence=text):
                        shown.append(text)
    assert all(part in "".join(shown) for part in ("here\n", "Looked.", "No good."))
    assert "Not that." in sent(server.requests[-1]) and not (folder / "new").exists()


async def test_the_members_of_an_agent(server, folder):
    (folder / "facts.txt").write_text("The door is green.")
    events = []
    async with Agent(
        model="mock", workspace=folder, approve=lambda _: True, answer=lambda _: "Tuesday"
    ) as agent:
        unsubscribe = agent.subscribe(events.append)
        await agent.remember(folder / "facts.txt", pinned=True)
        write = using("write_file", path="day.txt", content="Tuesday")
        server.script(using("ask_user", question="When?"), write, "Noted.")
        await agent.send_message("Note the day.")
        assert all(part in sent(server.requests[1]) for part in ("door is green", "Tuesday"))
        reply = [event.message for event in events if isinstance(event, MessageChanged)][-1]
        assert reply.usage and [c.path for c in agent.messages[-2].card.changes] == ["day.txt"]
        unsubscribe()

        undone = await agent.undo(skip=False, force=False)
        assert len(undone.changes) == 1 and not undone.conflicts
        assert not (folder / "day.txt").exists()

        server.script(Error(400, "No good."), "One two three.")
        with pytest.raises(Problem, match="No good"):
            await agent.send_message("Fail.")
        agent.subscribe(lambda event: isinstance(event, TextDelta) and agent.stop())
        assert (await agent.send_message("Count.")).startswith("One")
