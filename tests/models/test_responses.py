import pytest

from desktop_agent.core.errors import Overflow
from desktop_agent.core.messages import Message
from tests.models.talk import TOOLS, ask, failing
from tests.support.server import Error, Raw, Reply, call


async def test_reasoning_and_phase_return_to_the_model_that_made_them(models, server):
    server.script(Reply("Looking.", "Hm.", [call("run_command", command="ls")]), "a", "b")

    heard = await ask(models, "openai/mock", tools=TOOLS)
    await ask(models, "openai/mock", "Hi", *heard.turn())
    await ask(models, "openai/other", "Hi", *heard.turn())

    assert (heard.text, heard.reasoning) == ("Looking.", "Hm.")
    assert heard.calls == [("run_command", '{"command": "ls"}')]
    _, reasoning, said, made, result = server.requests[1]["input"]
    assert reasoning["encrypted_content"] == "sealed"
    assert said == {"role": "assistant", "content": "Looking.", "phase": "commentary"}
    assert made["call_id"] == result["call_id"] == heard.finish.calls[0].id
    assert "sealed" not in str(server.requests[2])
    assert server.requests[2]["input"][1] == {"role": "assistant", "content": "Looking."}


async def test_reasoning_whose_calls_were_dropped_is_not_sent(models, server):
    server.script(Reply(reasoning="Hm.", calls=[call("a")]), "Fine")
    replay = (await ask(models, "openai/mock")).finish.replay
    await ask(models, "openai/mock", "Hi", Message("assistant", "Well", replay=replay), "Go on")
    assert [item["content"] for item in server.requests[1]["input"]] == ["Hi", "Well", "Go on"]


async def test_cost_counts_cached_tokens_at_their_lower_price(models, server):
    server.script(Reply("a", usage=(1000, 10, 0)), Reply("a", usage=(1000, 10, 900)), "a")
    fresh, cached = [(await ask(models, "openai/gpt-6-luna")).finish.usage for _ in range(2)]
    assert 0 < cached.cost < fresh.cost
    assert (await ask(models, "openai/unheard-of")).finish.usage.cost is None


async def test_schema_limit_and_pictures_are_sent(models, server, tmp_path):
    (picture := tmp_path / "a.jpg").write_bytes(b"\xff\xd8\xff")
    server.script(Reply("{", length=True))
    looking = Message("user", "Look", images=(str(picture), str(tmp_path / "gone.png")))

    heard = await ask(models, "openai/mock", looking, schema={"type": "object"}, limit=20)

    body = server.requests[0]
    text, image = body["input"][0]["content"]
    assert image["image_url"] == "data:image/jpeg;base64,/9j/"
    assert "cannot see" in text["text"]
    assert body["text"]["format"]["schema"] == {"type": "object"}
    assert body["max_output_tokens"] > 20
    assert heard.finish.cut


async def test_a_model_without_reasoning_summaries_still_answers(models, server):
    server.script(Error(400, "Unsupported parameter: 'reasoning.summary'"), "Fine")
    assert (await ask(models, "openai/mock")).text == "Fine"


@pytest.mark.parametrize(
    ("code", "overflow"), [("server_error", False), ("context_length_exceeded", True)]
)
async def test_a_failed_response_is_not_taken_for_a_reply(models, server, code, overflow):
    error = {"code": code, "message": "It failed"}
    server.script(Raw({"type": "response.failed", "response": {"error": error}}))
    problem = await failing(models, "openai/mock")
    assert isinstance(problem, Overflow) == overflow
    assert problem.retry_after == (None if overflow else 0)
