import asyncio
import threading

import pytest

from desktop_agent.app.agents.overrides import Overrides
from desktop_agent.core.errors import Fix
from desktop_agent.core.events import Done, Retrying, Started, TextDelta
from desktop_agent.core.messages import Message, Usage
from desktop_agent.core.tools import tool
from tests.support.chat import YES, Person, commands, offered, sent, until, using
from tests.support.server import Error, Raw, Reply, call


async def test_a_reply_streams_and_names_its_model(server, person):
    server.script(Reply("Hello there, you.", reasoning="A greeting."))
    await person.say("Hi")
    assert "".join(delta.text for delta in person.saw(TextDelta)) == "Hello there, you."
    reply = person.last
    assert (reply.text, reply.reasoning, reply.model) == (
        "Hello there, you.",
        "A greeting.",
        "mock",
    )
    assert len(person.saw(Started)) == len(person.saw(Done)) == 1


async def test_each_reply_keeps_its_model_across_a_switch(server, chat, person):
    server.script("One.", "Two.")
    await person.say("First")
    chat.set_model("other")
    await person.say("Second")
    assert [m.model for m in chat.conversation.messages if m.model] == ["mock", "other"]
    assert [request["model"] for request in server.requests] == ["mock", "other"]


async def test_stop_before_the_first_token_sends_no_empty_turn(server, chat, person):
    server.script(Reply(hold=threading.Event()), "Yes.")
    chat.send("First")
    await until(lambda: server.requests)
    chat.stop()
    await chat.wait()
    await person.say("Second")
    assert [m["role"] for m in server.requests[1]["messages"]] == [
        "system",
        "user",
        "assistant",
        "user",
    ]
    assert person.saw(Done)[0].stopped


async def test_stop_at_once_returns_the_message_to_the_box(chat, person):
    chat.send("Not yet")
    chat.stop()
    await chat.wait()
    assert chat.state.draft == "Not yet"
    assert person.saw(Done) == [Done(stopped=True)]


async def test_stop_during_the_first_of_two_calls_gives_each_a_result(server, chat, person, folder):
    server.script(commands("echo begun; sleep 600", "touch M"), "I see.")
    person.decisions = [YES]
    chat.send("Go")
    await until(lambda: person.results and "begun" in person.results[0].card.output)
    chat.stop()
    await chat.wait()
    await person.say("What happened?")
    first, second = (m["content"] for m in server.requests[1]["messages"] if m["role"] == "tool")
    assert "stopped" in first and "begun" in first and "Not run" in second
    assert not (folder / "M").exists()


async def test_stop_then_retry_at_once_leaves_no_stale_text(server, chat, person):
    server.script(Reply("Stale words", hold=threading.Event()), "Fresh.")
    chat.send("Go")
    await until(lambda: person.saw(TextDelta))
    chat.stop()
    chat.retry()
    await chat.wait()
    assert [m.text for m in chat.conversation.messages] == ["Go", "Fresh."]
    assert "Stale" not in sent(server.requests[1])
    assert len(await chat.timeline.branches()) == 2


@pytest.mark.parametrize(
    "failure", [Error(429), Error(503), Reply("Half of", cut=True), Reply("Half of", drop=True)]
)
async def test_a_passing_failure_is_retried_in_sight(server, person, failure):
    server.script(failure, "Whole.")
    await person.say("Go")
    assert [m.text for m in person.chat.conversation.messages] == ["Go", "Whole."]
    assert len(person.saw(Retrying)) == 1


async def test_a_partial_reply_outlasts_failed_retries(server, chat, person):
    server.script(Reply("Half of", cut=True), *[Error(503)] * 3)
    await person.say("Go")
    assert (person.last.text, person.last.state) == ("Half of", "failed")
    assert chat.failure.fix is Fix.RETRY


async def test_a_wrong_key_is_not_retried(server, chat, person):
    server.key = "right"
    await person.say("Go")
    assert len(server.requests) == 1
    assert chat.failure.fix is Fix.SETTINGS
    assert chat.conversation.messages[0].text == "Go"


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (call("run_command", '{"command": "ls'), "not valid JSON"),
        (call("run_command", "[1]"), "JSON object"),
        (call("run_command", cmd="ls"), "command: Field required"),
        (call("run_comand", command="ls"), "Did you mean run_command?"),
        (call("read_file", path="nowhere.txt"), "does not exist"),
    ],
)
async def test_a_bad_call_goes_back_with_its_cause(server, person, broken, cause):
    server.script(Reply(calls=[broken]), "Sorry.")
    await person.say("Go")
    assert cause in server.requests[1]["messages"][-1]["content"]
    assert not person.approvals


async def test_reads_run_side_by_side(server, app, folder):
    both = asyncio.Barrier(2)

    @tool(effect="read")
    async def meet(name: str) -> str:
        """Wait for the other."""
        await both.wait()
        return name

    person = Person(app.new_chat(folder, "mock", Overrides(tools=(meet,))))
    server.script(Reply(calls=[call("meet", name="a"), call("meet", name="b")]), "Met.")
    await person.say("Go")
    assert [result.text for result in person.results] == ["a", "b"]


async def test_a_repeated_failure_stops_and_offers_continue(server, chat, person):
    server.default = using("read_file", path="missing")
    await person.say("Go")
    assert len(server.requests) == 3
    assert chat.failure.fix is Fix.CONTINUE
    server.script("I give up.")
    chat.resume()
    await chat.wait()
    assert person.last.text == "I give up."


async def test_messages_sent_meanwhile_wait_their_turn(server, chat, person):
    hold = threading.Event()
    server.script(Reply("One.", hold=hold), "Two.")
    chat.send("First")
    await until(lambda: server.requests)
    chat.send("Second")
    assert [queued.text for queued in chat.state.queue] == ["Second"]
    hold.set()
    await chat.wait()
    assert [m.text for m in chat.conversation.messages] == ["First", "One.", "Second", "Two."]


async def test_a_family_loads_on_request_and_works_without(server, person):
    server.script(using("list_jobs"), using("load_tools", family="code"), "Done.")
    await person.say("Go")
    assert person.results[0].state == "done"
    assert "run_python" not in offered(server.requests[1])
    assert "run_python" in offered(server.requests[2])


async def test_the_model_and_the_person_share_the_tasks(server, chat, person):
    chat.conversation.tasks.add("Buy milk")
    calls = [call("add_task", title="Bake"), call("complete_task", number=1), call("list_tasks")]
    server.script(Reply(calls=calls), using("delete_task", number=2), "Done.")
    await person.say("Go")
    assert "1. [waiting] Buy milk" in sent(server.requests[0])
    assert person.results[2].text == "1. [done] Buy milk\n2. [waiting] Bake"
    assert [task.title for task in chat.conversation.tasks] == ["Buy milk"]


async def test_a_flood_of_chunks_is_shown_in_a_few_events(server, person):
    chunk = b'data: {"choices": [{"delta": {"content": "a"}, "finish_reason": "stop"}]}\n\n'
    server.script(Raw(chunk * 2000))
    await person.say("Go")
    assert person.last.text == "a" * 2000 and len(person.saw(TextDelta)) < 200


async def test_the_meter_follows_and_keeps_the_last_speed_that_was_timed(chat):
    chat.conversation.add(Message("user", "Hi"))
    chat.conversation.add(Message("assistant", "Hello", usage=Usage(100, 50, seconds=2)))
    assert (chat.meter.context, chat.meter.speed) == (150, 25)
    chat.conversation.add(Message("assistant", "More", usage=Usage(200, 1)))
    assert (chat.meter.context, chat.meter.speed) == (201, 25)


async def test_a_list_sent_as_a_string_is_read_and_a_string_is_left_alone(server, chat, person):
    server.script(
        using("add_task", title="One"), using("add_task", title="[2]", after="[1]"), "Ok."
    )
    await person.say("Plan")
    assert (chat.conversation.tasks[2].title, chat.conversation.tasks[2].after) == ("[2]", (1,))
