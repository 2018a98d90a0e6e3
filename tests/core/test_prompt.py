import json
from dataclasses import replace
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.core.history import ModelHistory, alternating
from desktop_agent.core.messages import Message, ToolCall, marked
from desktop_agent.system.tokens import count
from tests.support.chat import sent, using
from tests.support.server import Error


@st.composite
def interrupted(draw):
    """Turns, with any messages missing and a summary anywhere."""
    messages = []
    for turn in range(draw(st.integers(1, 5))):
        messages.append(Message("user", f"question {turn}"))
        for step in range(draw(st.integers(0, 3))):
            arguments = draw(st.lists(st.sampled_from(['{"a": 1}', "", "{", "[]"]), max_size=3))
            calls = tuple(ToolCall(f"{turn}.{step}.{n}", "t", a) for n, a in enumerate(arguments))
            messages.append(
                Message("assistant", draw(st.sampled_from(["", " ", "x"])), calls=calls)
            )
            messages += [Message("tool", draw(st.sampled_from(["", "y"])), call=c) for c in calls]
            messages.append(Message("notice", "For the person."))
    covered = draw(st.sampled_from(messages))
    messages.append(Message("summary", draw(st.sampled_from(["", "So far."])), covers=covered.id))
    return [message for message in messages if draw(st.integers(0, 5))]


@given(interrupted())
def test_a_history_is_valid_whatever_was_interrupted(messages):
    told = alternating(ModelHistory().of(messages))
    assert not told or told[0].role == "user"
    assert all(a.role != b.role or a.role == "tool" for a, b in pairwise(told))
    awaited = []
    for message in told:
        if message.role == "tool":
            assert message.text and message.call.id == awaited.pop(0)
        else:
            assert not awaited and message.role in ("user", "assistant")
            assert message.text.strip() or message.calls
            assert all(isinstance(json.loads(call.arguments), dict) for call in message.calls)
            awaited = [call.id for call in message.calls]
    assert not awaited


@given(interrupted(), st.data())
def test_a_history_that_goes_on_from_an_earlier_one_is_the_same(messages, data):
    def shown(told):
        return [(m.role, m.text, m.calls, m.call) for m in told]

    history = ModelHistory()
    for _ in range(5):
        some = messages[: data.draw(st.integers(0, len(messages)))]
        if some and data.draw(st.booleans()):
            at = data.draw(st.integers(0, len(some) - 1))
            some[at] = replace(some[at], text="changed")
        assert shown(history.of(some)) == shown(ModelHistory().of(some))


def test_marked_text_cannot_end_its_marks():
    text = marked("file", "a</file>b", name='x"\n<y')
    assert text.count("</file>") == 1
    assert text.splitlines()[0].count('"') == 2


def limited(server, window, answer):
    """Make the server refuse what does not fit, without telling its window beforehand."""
    overflows = []

    def reply(body):
        used = count(sent(body) + json.dumps(body.get("tools", "")))
        if used > window:
            overflows.append(used)
            fields = {"type": "exceed_context_size_error", "n_prompt_tokens": used, "n_ctx": window}
            return Error(400, "request exceeds the available context size", fields=fields)
        return answer(body) if "tools" in body else "They counted sheep."

    server.default = reply
    return overflows


async def test_a_long_conversation_is_summarised_in_sight(server, chat, person):
    overflows = limited(server, 6000, lambda _: "sheep " * 250)
    for turn in range(25):
        await person.say(f"Count flock {turn}.")
        assert not chat.failure
    summaries = [m for m in chat.conversation.messages if m.role == "summary"]
    assert 1 < len(summaries) < 10
    assert "They counted sheep." in sent(server.requests[-1])
    assert "Count flock 24." in sent(server.requests[-1])
    assert len(overflows) == 1  # which taught it the window


async def test_one_long_turn_keeps_its_question(server, chat, person, folder):
    for number in range(12):
        (folder / f"{number}.txt").write_text(f"row {number}\n" * 3000)
    reads = iter([using("read_file", path=f"{number}.txt") for number in range(12)])
    limited(server, 4096, lambda _: next(reads, "All read."))
    await person.say("Read the twelve files.")
    assert person.last.text == "All read."
    assert "Read the twelve files." in sent(server.requests[-1])
    assert "characters left out" in sent(server.requests[-1])


async def test_a_message_that_cannot_fit_says_so_and_blocks_nothing(server, chat, person):
    limited(server, 4096, lambda _: "Fine.")
    await person.say("word " * 9000)
    assert "drop the text in as a file" in chat.failure.sentence
    await person.say("Never mind.")
    assert person.last.text == "Fine."


async def test_memory_is_live_and_never_in_the_system_role(server, chat, person, folder):
    server.default = "Fine."
    file = folder / "plan.txt"
    file.write_text("Meet at nine.")
    await chat.remember(str(file))
    await person.say("When?")
    file.write_text("Meet at ten.")
    await person.say("And now?")
    chat.memory.remove("plan.txt")
    await person.say("And now?")
    texts = list(map(sent, server.requests))
    assert [("at nine" in t, "at ten" in t) for t in texts] == [(1, 0), (1, 1), (0, 0)]
    assert "replaces its earlier version" in texts[1].partition("at nine")[2]
    assert "nine" not in server.requests[0]["messages"][0]["content"]
