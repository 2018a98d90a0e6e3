"""Where a service is known to depart from OpenAI's API."""

import json

import pytest

from desktop_agent.core.errors import Fix, Overflow
from desktop_agent.core.messages import Message, ToolCall
from desktop_agent.models.providers.encoding import CallIds
from tests.models.talk import ask, deltas, failing
from tests.support.server import Error, Raw


async def test_a_model_in_ollamas_cloud_is_neither_local_nor_free(models, server):
    server.pages["/api/show"] = {"capabilities": ["tools"]}
    info, price = await models.describe("ollama/big:cloud")
    assert (info.local, price) == (False, None)


async def test_openrouter_is_asked_to_cache_for_claude_alone(models, server):
    server.default = "a"
    for model in ("anthropic/claude", "~anthropic/claude-sonnet-latest", "google/gemini"):
        await ask(models, f"openrouter/{model}")
    assert ["cache_control" in body for body in server.requests] == [True, True, False]


async def test_openrouters_figures_for_the_cache_and_the_cost_are_kept(models, server):
    details = {"cached_tokens": 700, "cache_write_tokens": 200}
    usage = {"prompt_tokens": 1000, "prompt_tokens_details": details, "cost": 0.25}
    server.script(Raw({"choices": [{"finish_reason": "stop"}], "usage": usage}))
    usage = (await ask(models, "openrouter/a/b")).finish.usage
    assert (usage.input, usage.cached, usage.written, usage.cost) == (1000, 700, 200, 0.25)


async def test_claudes_reasoning_returns_to_a_router_only_after_the_same_start(models, server):
    signed = [{"type": "reasoning.text", "text": "Hm", "signature": "s"}]
    server.script(deltas({"content": "Yes", "reasoning_details": signed}), "a", "b")
    turn = (await ask(models, "openrouter/anthropic/claude", "Hi")).turn()
    for first in ("Hi", "A summary"):
        await ask(models, "openrouter/anthropic/claude", first, *turn, "More")
    kept = [body["messages"][2].get("reasoning_details") for body in server.requests[1:]]
    assert kept == [signed, None]


def afford(tokens):
    return Error(402, f"You requested up to 64000 tokens, but can only afford {tokens}.")


async def test_a_reply_is_limited_to_what_the_account_can_afford(models, server):
    server.script(afford(30104), "Yes", afford(30104), afford(30104), afford(12))
    assert (await ask(models, "openrouter/a/b")).text == "Yes"
    assert 20_000 < server.requests[1]["max_tokens"] <= 30104
    for _ in range(2):
        assert "out of credit" in str(await failing(models, "openrouter/a/b"))
    assert len(server.requests) == 5


@pytest.mark.parametrize(
    ("reason", "fix"),
    [("content_filter: OTHER", Fix.MODEL), ("function_call_filter: MALFORMED", Fix.RETRY)],
)
async def test_geminis_failures_are_not_empty_replies(models, server, reason, fix):
    server.script(deltas(finish=reason))
    assert (await failing(models, "gemini/mock")).fix == fix


async def test_geminis_thinking_has_room_and_is_counted(models, server):
    usage = {"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 125}
    server.script(Raw({"choices": [{"finish_reason": "stop"}], "usage": usage}))
    assert (await ask(models, "gemini/mock", limit=100)).finish.usage.output == 105
    assert server.requests[0]["max_tokens"] == 4100


async def test_geminis_wait_is_read_from_its_message(models, server):
    server.script(Error(429, "Quota exceeded. Please retry in 34.5s."))
    assert (await failing(models, "gemini/mock")).retry_after == 35


def test_a_signed_call_keeps_its_long_id():
    ids, made = CallIds(), ToolCall("tool_transcribe_audio_" + "x" * 20, "transcribe_audio", "{}")
    assert (
        ids.of_call(made, signed=True) == ids.of_result(Message("tool", "", call=made)) == made.id
    )


VLLM = "You passed 900 input tokens. However, the model's context length is only 800 tokens."
HOSTS = json.dumps({"error": {"message": "prompt is too long: 900 tokens > 800 maximum"}})


@pytest.mark.parametrize(
    "error",
    [Error(400, VLLM), Error(400, "Provider returned error", fields={"metadata": {"raw": HOSTS}})],
)
async def test_overflows_of_vllm_and_behind_a_router_are_understood(models, server, error):
    server.script(error)
    problem = await failing(models, "mine/mock")
    assert isinstance(problem, Overflow)
    assert problem.window == 800


@pytest.mark.parametrize("code", ["credit_balance_exhausted", "project_spend_limit_exceeded"])
async def test_a_spent_account_is_not_retried(models, server, code):
    server.script(Error(429, fields={"code": code}))
    problem = await failing(models, "openai/mock")
    assert (problem.fix, problem.retry_after) == (Fix.SETTINGS, None)


async def test_tokens_written_to_openais_cache_cost_more(models, server):
    async def cost(written):
        details = {"cached_tokens": 0, "cache_write_tokens": written}
        usage = {"input_tokens": 1000, "output_tokens": 0, "input_tokens_details": details}
        server.script(Raw({"type": "response.completed", "response": {"usage": usage}}))
        return (await ask(models, "openai/gpt-6-luna")).finish.usage.cost

    assert await cost(1000) > await cost(0) > 0
