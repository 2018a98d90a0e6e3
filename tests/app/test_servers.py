"""What a person and a model get when a server has a quirk."""

from desktop_agent.models.ollama_window import WINDOWS
from tests.support.chat import YES, sent, using
from tests.support.protocols import Call
from tests.support.server import Reply, call


async def test_a_command_that_is_sent_twice_runs_once(server, person, folder):
    twice = [Call("run_command", '{"command": "echo a >> log"}', "one")] * 2
    server.script(Reply(calls=twice), "Done.")
    await person.say("Go.", YES)
    assert (folder / "log").read_text() == "a\n"


async def test_both_hear_why_half_a_call_was_not_run(server, person):
    half = call("write_file", '{"path": "a.txt", "content": "Once up')
    server.script(Reply(calls=[half], length=True), "In parts, then.")
    await person.say("Go.")
    assert "length limit" in person.results[0].card.output
    assert "length limit" in server.requests[1]["messages"][-1]["content"]


async def test_a_file_of_1800_tokens_arrives_whole_in_ollamas_least_window(
    server, app, chat, person, folder
):
    server.pages["/api/show"]["parameters"] = f"num_ctx {WINDOWS[0]}"
    app.settings.change(servers={"ollama": server.url})
    chat.set_model("ollama/mock")
    (folder / "a.txt").write_text(text := "one two three four five six seven eight\n" * 200)
    server.script(using("read_file", path="a.txt"), "Read.")
    await person.say("Go.")
    assert text.strip() in sent(server.requests[1])
