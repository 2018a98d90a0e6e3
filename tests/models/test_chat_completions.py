import asyncio
import threading

import pytest

from desktop_agent.core.messages import Message, ToolCall
from desktop_agent.core.model import Text
from tests.models.talk import TOOLS, ask, deltas, every_api, failing, ignore, request
from tests.support.server import Error, Raw, Reply, call


async def test_a_reply_streams_with_reasoning_calls_and_usage(models, server):
    calls = [call("run_command", command="ls"), call("read_file", path="a")]
    server.script(Reply("Let me look.", "Hm, files.", calls, usage=(30, 5, 10)))

    heard = await ask(models, "mine/mock", tools=TOOLS)

    assert (heard.text, heard.reasoning) == ("Let me look.", "Hm, files.")
    assert heard.calls == [(made.name, made.arguments) for made in calls]
    usage = heard.finish.usage
    assert (usage.input, usage.output, usage.cached, usage.cost) == (30, 5, 10, 0)
    assert server.requests[0]["messages"][0] == {"role": "system", "content": "Be brief."}
    assert server.requests[0]["tools"][0]["function"]["name"] == "run_command"


async def test_a_long_steady_reply_arrives_whole(models, server):
    text = " ".join(map(str, range(120)))
    server.script(Reply(text, delay=0.002))
    assert (await ask(models, "mine/mock")).text == text


def piece(name=None, arguments=None, **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]}


ONE, TWO = '{"n": 1}', '{"n": 2}'
SHAPES = {
    "no index": [piece("a", ONE[:3], id="x"), piece(None, ONE[3:]), piece("b", TWO, id="y")],
    "all at 0": [piece("a", ONE, id="x", index=0), piece("b", TWO, id="y", index=0)],
    "no ids": [piece("a", ONE, index=0), piece("b", TWO, index=1)],
    "no ids or index": [piece("a", ONE), piece("b", TWO)],
    "one id for both": [piece("a", ONE, id="x", index=0), piece("b", TWO, id="x", index=1)],
    "objects": [piece("a", {"n": 1}, id="x"), piece("b", {"n": 2}, id="y")],
    "id and name repeated": [
        *(piece("a", part, id="x", index=0) for part in (ONE[:3], ONE[3:], "")),
        piece("b", TWO, id="y", index=1),
    ],
    "interleaved": [
        piece("a", "", id="x", index=0),
        piece("b", "", id="y", index=1),
        piece(None, ONE, index=0),
        piece(None, TWO, index=1),
    ],
}


@pytest.mark.parametrize("shape", SHAPES)
async def test_calls_are_told_apart_however_they_are_streamed(models, server, shape):
    server.script(deltas(*SHAPES[shape]))
    heard = await ask(models, "mine/mock")
    assert heard.calls == [("a", ONE), ("b", TWO)]
    assert len({made.id for made in heard.finish.calls} - {""}) == 2


REPEATS = {
    "whole": [piece("a", ONE, id="x", index=0)] * 2,
    "at the next index": [piece("a", ONE, id="x", index=n) for n in (0, 1)],
    "spaced otherwise": [piece("a", ONE, id="x"), piece("a", '{"n":1}', id="x")],
    "after its pieces": [
        piece("a", ONE[:3], id="x"),
        piece(None, ONE[3:]),
        piece("a", ONE, id="x"),
    ],
    "without its name": [piece("a", ONE, id="x"), piece(None, ONE, id="x")],
}


@pytest.mark.parametrize("shape", REPEATS)
async def test_a_call_that_is_sent_twice_under_one_id_counts_once(models, server, shape):
    server.script(deltas(*REPEATS[shape], piece("a", ONE, id="y", index=2)))
    heard = await ask(models, "mine/mock")
    assert [(made.id, made.arguments) for made in heard.finish.calls] == [("x", ONE), ("y", ONE)]


async def test_a_whole_reply_needs_no_finish_reason(models, server):
    server.script(deltas({"content": "Hi"}, piece("a", ONE), finish=None))
    server.script(deltas(piece("a", ONE[:3]), finish=None))
    heard = await ask(models, "mine/mock")
    assert (heard.text, heard.calls) == ("Hi", [("a", ONE)])
    assert "cut short" in str(await failing(models, "mine/mock"))


async def test_a_call_in_the_text_is_made_and_goes_back_as_a_call(models, server):
    server.script('Looking. <tool_call>{"name": "read_file", "arguments": {}}</tool_call>', "Done")
    heard = await ask(models, "mine/mock", tools=TOOLS)
    assert (heard.text, heard.calls) == ("Looking. ", [("read_file", "{}")])
    assert (await ask(models, "mine/mock", "Hi", *heard.turn(), tools=TOOLS)).text == "Done"


async def test_broken_arguments_reach_the_loop_as_written(models, server):
    server.script(Reply(calls=[call("a", '{"n": '), call("b", "")], length=True))
    heard = await ask(models, "mine/mock")
    assert heard.calls == [("a", '{"n":'), ("b", "{}")]
    assert heard.finish.cut


@every_api
async def test_odd_ids_and_names_from_other_servers_are_made_valid(models, server, name):
    history = ["Go"]
    for id in ("call00001", "call00001", "functions.ls:0", "x" * 80, ""):
        made = ToolCall(id, "made up.tool", "{}")
        history += [Message("assistant", calls=(made,)), Message("tool", "ok", call=made)]
    server.script("Accepted")
    assert (await ask(models, name, *history)).text == "Accepted"


async def test_reasoning_and_signatures_return_to_their_maker_alone(models, server):
    signed = {"google": {"thought_signature": "sig"}}
    detail = {"type": "reasoning.text", "index": 0}
    server.script(
        deltas(
            {"reasoning_content": "Hm", "reasoning_details": [detail | {"text": "H"}]},
            {"reasoning_details": [detail | {"text": "m", "signature": "s"}]},
            piece("a", ONE, id="x", extra_content=signed),
        ),
        *"abc",
    )
    turn = (await ask(models, "mine/mock")).turn()

    for name in ("mine/mock", "mine/other", "gemini/mock"):
        await ask(models, name, "Hi", *turn)

    same, other, gemini = (body["messages"][2] for body in server.requests[1:])
    assert same["reasoning_content"] == "Hm"
    assert same["reasoning_details"] == [detail | {"text": "Hm", "signature": "s"}]
    assert same["tool_calls"][0]["extra_content"] == signed
    assert other.keys() == gemini.keys() == {"role", "content", "tool_calls"}
    assert "extra_content" not in other["tool_calls"][0]
    assert "skip_thought" in str(gemini["tool_calls"][0]["extra_content"])


async def test_think_tags_in_a_stream_become_reasoning(models, server):
    server.script(Reply(["<thi", "nk>Hm</th", "ink>\n\n", "Yes <"]))
    heard = await ask(models, "mine/mock")
    assert (heard.reasoning, heard.text) == ("Hm", "Yes <")


async def test_events_may_be_split_anywhere_and_hold_any_character(models, server):
    event = '{"choices": [{"delta": {"content": "é\u2028报"}, "finish_reason": "stop"}]}'
    data = f": ping\r\n\r\ndata: {event}\r\n\r\n".encode()
    server.script(Raw(*(bytes([byte]) for byte in data)))
    assert (await ask(models, "mine/mock")).text == "é\u2028报"


async def test_content_may_come_as_a_list_of_parts(models, server):
    parts = [{"type": "thinking", "thinking": []}, {"type": "text", "text": "Hi"}]
    server.script(Raw({"choices": [{"delta": {"content": parts}, "finish_reason": "stop"}]}))
    assert (await ask(models, "mine/mock")).text == "Hi"


@every_api
async def test_half_a_character_in_the_history_does_not_stop_a_request(models, server, name):
    server.script("Fine")
    assert (await ask(models, name, "file caf\udce9.txt")).text == "Fine"


async def test_schema_and_limit_are_sent(models, server):
    server.script("{}")
    await ask(models, "mine/mock", schema={"type": "object"}, limit=9)
    assert server.requests[0]["response_format"]["json_schema"]["schema"] == {"type": "object"}
    assert server.requests[0]["max_tokens"] == 9 + 4000  # room to reason


async def test_an_option_that_the_server_objects_to_is_left_out_from_then_on(models, server):
    server.script(Error(422, "Extra inputs are not permitted: stream_options"), "a", "b")
    await ask(models, "mine/mock")
    await ask(models, "mine/mock")
    assert ["stream_options" in body for body in server.requests] == [True, False, False]


async def test_pictures_are_sent_until_the_model_turns_out_blind(models, server, tmp_path):
    (picture := tmp_path / "a.png").write_bytes(b"\x89PNG")
    server.script(Error(400, "mock is not a multimodal model"), "I cannot see it.")

    await ask(models, "mine/mock", Message("user", "Look", images=(str(picture),)))

    first, second = (body["messages"][1]["content"] for body in server.requests)
    assert first[1]["image_url"]["url"] == "data:image/png;base64,iVBORw=="
    assert second == "Look\n[A picture is attached that you cannot see.]"


async def test_pictures_of_results_follow_them_all_in_one_turn(models, server, tmp_path):
    (picture := tmp_path / "a.png").write_bytes(b"\x89PNG")
    calls = [ToolCall(id, "look", "{}") for id in "ab"]
    results = [Message("tool", "Seen", call=made, images=(str(picture),)) for made in calls]
    turn = "Look", Message("assistant", calls=tuple(calls)), *results, "Well?"
    server.script(Error(400, "mock is not a multimodal model"), "I cannot see it.", "Dots.")

    await ask(models, "mine/mock", *turn)
    await ask(models, "openai/mock", *turn)

    seeing, blind, responses = server.requests
    for body in (seeing, blind):
        assert [m["role"] for m in body["messages"][3:]] == ["tool", "tool", "user"]
    words, *images = seeing["messages"][-1]["content"]
    assert len(images) == 2 and words["text"].endswith("Well?")
    assert "cannot see" in blind["messages"][3]["content"]
    assert [p["type"] for p in responses["input"][3]["output"]] == ["input_text", "input_image"]


@every_api
async def test_closing_a_stream_hangs_up(models, server, name):
    server.script(Reply("First", hold=(hold := threading.Event()), rest=" more" * 500, delay=0.01))
    parts = (await models.open(name, ignore)).stream(request())
    assert await anext(parts) == Text("First")

    await parts.aclose()

    hold.set()
    assert await asyncio.to_thread(server.abandoned.wait, 30)
