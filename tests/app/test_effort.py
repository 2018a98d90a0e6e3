import pytest

from desktop_agent.core.errors import Problem
from tests.support.chat import cli, until


async def test_the_effort_is_the_conversations_or_else_the_last_one_picked(server, app, person):
    server.default = "Yes."
    app.settings.change(effort="low")
    for line in ("One.", "/effort High", "Two.", "/effort default", "Three."):
        await person.say(line)
    assert [body.get("reasoning_effort") for body in server.requests] == ["low", "high", None]
    with pytest.raises(Problem, match="low, medium, high or default"):
        person.chat.set_effort("most")


def test_ask_takes_an_effort_and_finds_anthropic_by_its_variable(server, folder):
    server.script("Yes.")
    moved = {"ANTHROPIC_BASE_URL": server.url.removesuffix("/v1"), "ANTHROPIC_API_KEY": "theirs"}
    done = cli("ask", "Hi", "--model", "anthropic/mock", "--effort", "high", cwd=folder, **moved)
    assert (done.stdout, done.returncode) == ("Yes.\n", 0)
    assert server.requests[0]["output_config"] == {"effort": "high"}
    assert server.headers[0]["authorization"] == "Bearer theirs"


async def test_the_sdk_is_loaded_once_the_person_types(app, chat, monkeypatch):
    loaded = []

    async def load_client(name):
        loaded.append(name)

    monkeypatch.setattr(app.models, "load_client", load_client)
    await chat.warm(commands=False)
    assert not loaded
    for typed in ("H", "Hi"):
        chat.box.set_draft(typed)
        await until(lambda: loaded)
    assert loaded == ["mock"]
