from dataclasses import replace

import pytest

from desktop_agent.core.errors import Fix, Overflow
from desktop_agent.core.messages import Message
from tests.models.talk import TOOLS, ask, failing
from tests.support.anthropic_protocol import THINKS
from tests.support.server import Error, Raw, Reply, call

NAME = "anthropic/claude-sonnet-5-6"
LOOK = Reply("Looking.", "Hm.", [call("read_file", path="a")])
LONG = "word " * 2000


@pytest.fixture(autouse=True)
def listed(server):
    budget = {"thinking": {"types": {"enabled": {"supported": True}}}}
    server.pages["/v1/models"]["data"] += [
        {"id": "claude-sonnet-5-6", "max_input_tokens": 500_000, "max_tokens": 128_000, **THINKS},
        {"id": "thinker", **THINKS},
        {"id": "older-20251001", "max_tokens": 8000, "capabilities": budget},
        {"id": "gone", "lifecycle": "retired"},
    ]


def kinds(body):
    return [block["type"] for message in body["messages"] for block in message["content"]]


async def test_a_step_goes_through_the_sdk_and_its_thinking_returns(models, server):
    server.script(LOOK, "Done")
    heard = await ask(models, "anthropic/thinker", tools=TOOLS)
    await ask(models, "anthropic/thinker", "Hi", *heard.turn("No such file", "failed"), tools=TOOLS)

    assert (heard.text, heard.reasoning) == ("Looking.", "Hm.")
    assert heard.calls == [("read_file", '{"path": "a"}')]
    assert kinds(server.requests[1]) == ["text", "thinking", "text", "tool_use", "tool_result"]
    assert server.requests[1]["messages"][-1]["content"][0]["is_error"]
    assert "Anthropic" in server.headers[0]["user-agent"] and server.headers[0]["anthropic-version"]


@pytest.mark.parametrize(
    ("first", "changes"), [("Summary", {}), ("Hi", {"system": "Other"}), ("Hi", {"tools": TOOLS})]
)
async def test_thinking_is_left_out_once_what_came_before_it_has_changed(
    models, server, first, changes
):
    server.default = LOOK
    history = [first, *(await ask(models, "anthropic/thinker", "Hi")).turn()]
    history += (await ask(models, "anthropic/thinker", *history, **changes)).turn()
    await ask(models, "anthropic/thinker", *history, **changes)
    assert [kinds(body).count("thinking") for body in server.requests] == [0, 0, 1]


async def test_thinking_that_is_refused_is_left_out_for_good(models, server):
    server.default, history = LOOK, ["Hi"]
    for organisation in ("ours", "another", "another"):
        server.messages.organisation = organisation
        history += (await ask(models, "anthropic/thinker", *history)).turn()
    assert [kinds(body).count("thinking") for body in server.requests] == [0, 1, 0, 1]
    assert "signature" in server.rejected.pop()


async def test_the_test_server_refuses_thinking_after_a_changed_history(models, server):
    server.default = LOOK
    await ask(models, "anthropic/thinker", "Hi", *(await ask(models, "anthropic/thinker")).turn())
    body = server.requests[1]
    assert server.messages.fault(body) is None
    body["messages"][0]["content"][0]["text"] = "Ho"
    assert "signature" in server.messages.fault(body)


@pytest.mark.parametrize("calls", [1, 15])
async def test_each_step_reads_the_one_before_from_the_cache(models, server, calls):
    server.default, history, used = replace(LOOK, calls=[*LOOK.calls] * calls), [LONG], []
    for _ in range(3):
        heard = await ask(models, "anthropic/thinker", *history)
        history += heard.turn()
        used.append(heard.finish.usage)
    assert [usage.cached for usage in used] == [0, used[0].input, used[1].input]
    assert all(usage.cached + usage.written == usage.input for usage in used)


async def test_writes_and_reads_of_the_cache_have_their_own_prices(models, server):
    server.default = "Yes"
    first, second = [(await ask(models, NAME, LONG)).finish.usage for _ in range(2)]
    once = (await ask(models, NAME, LONG, limit=100)).finish.usage
    dollars = [(usage.cost - usage.output * 10e-6) / usage.input for usage in (first, second, once)]
    assert dollars == pytest.approx([2.5e-6, 0.1e-6, 2e-6])
    assert (await models.describe(NAME))[0].window == 500_000
    assert server.requests[0]["max_tokens"] == 64_000


async def test_each_model_is_asked_to_think_as_it_can(models, server):
    server.default = "Yes"
    for model, effort in [("thinker", "low"), ("older", "high"), ("older", None), ("mock", None)]:
        await ask(models, f"anthropic/{model}", effort=effort)
    assert [(body.get("thinking"), body.get("output_config")) for body in server.requests] == [
        ({"type": "adaptive", "display": "summarized"}, {"effort": "low"}),
        ({"type": "enabled", "budget_tokens": 4000}, None),
        (None, None),
        (None, None),
    ]
    assert "anthropic/gone" not in await models.list("anthropic")


@pytest.mark.parametrize(
    "said",
    [
        "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens",
        "input length and `max_tokens` exceed context limit: 191808 + 32000 > 200000",
    ],
)
async def test_a_limit_that_is_too_high_is_lowered(models, server, said):
    server.script(Error(400, said), "Yes")
    await ask(models, "anthropic/mock")
    assert server.requests[1]["max_tokens"] == 8192


async def test_a_schema_is_enforced_unless_that_would_leave_an_object_empty(models, server):
    server.default = "{}"
    for inner in ({"type": "integer"}, {"type": "object"}):
        await ask(models, "anthropic/mock", schema={"type": "object", "properties": {"a": inner}})
    strict, free = server.requests
    assert strict["output_config"]["format"]["schema"]["additionalProperties"] is False
    assert "output_config" not in free and '{"a": {"type": "object"}}' in free["system"][0]["text"]


async def test_failures_name_their_cause(models, server):
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    server.script(
        Raw(overloaded),
        Raw({"type": "message_delta", "delta": {"stop_reason": "refusal"}}),
        Raw({"type": "content_block_delta", "index": 7, "delta": {"text": "a"}}),
        Error(404, "model: mock", fields={"type": "not_found_error"}),
        Error(400, "prompt is too long: 9 tokens > 8 maximum"),
    )
    busy, declined, odd, missing, long = [await failing(models, "anthropic/mock") for _ in range(5)]
    assert busy.retry_after == odd.retry_after == 0
    assert (declined.fix, str(missing)) == (Fix.MODEL, "Anthropic has no model called mock.")
    assert isinstance(long, Overflow)


async def test_a_conversation_from_the_compatible_api_goes_on(models, server):
    replay = {"origin": f"{server.url} mock", "message": {"reasoning": "Hm"}, "calls": {}}
    server.script("Yes")
    await ask(models, "anthropic/mock", "Hi", Message("assistant", "Hello", replay=replay), "More")
    assert kinds(server.requests[0]) == ["text"] * 3
