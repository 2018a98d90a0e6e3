import socket
import threading
import traceback

import pytest

from desktop_agent.core.errors import Fix, Overflow
from desktop_agent.models.transport import connection
from tests.models.talk import ask, deltas, every_api, failing
from tests.support.server import Error, ModelServer, Raw, Reply


@pytest.mark.parametrize(
    ("reply", "words", "fix", "wait"),
    [
        (Error(429, "Slow down", {"retry-after": 7}), "limiting requests: Slow down.", "retry", 7),
        (Error(429, headers={"retry-after-ms": 500}), "limiting", "retry", 0.5),
        (Error(429, headers={"retry-after": "soon"}), "limiting", "retry", 0),
        (Error(429, fields={"code": "insufficient_quota"}), "out of credit", "settings", None),
        (Error(429, fields={"code": "spend_limit_exceeded"}), "out of credit", "settings", None),
        (Error(429, "Please retry in 34.5s."), "limiting", "retry", 35),
        (deltas(finish="content_filter: PROHIBITED_CONTENT"), "content filter", "model", None),
        (deltas(finish="function_call_filter: MALFORMED_FUNCTION_CALL"), "cut short", "retry", 0),
        (Error(503, "Loading model"), "(HTTP 503): Loading model.", "retry", 0),
        (Error(404, "model 'mock' not found"), "no model called mock.", "model", None),
        (Error(404, "Not Found"), "/v1", "settings", None),
        (Error(400, "API key not valid"), "API key", "settings", None),
        (Error(403, "Not in your region"), "denied access: Not in your", "settings", None),
        (Error(400, "Odd"), "refused the request: Odd.", "model", None),
        (Raw({"error": {"code": 502, "message": "Upstream died"}}), "Upstream died", "retry", 0),
        (Raw("{not json"), "not a model's reply", "retry", 0),
        (Raw({"choices": ["odd"]}), "not a model's reply", "retry", 0),
        (Raw(b"<html>A web page</html>"), "cut short", "retry", 0),
        (deltas(finish="content_filter"), "content filter", "model", None),
    ],
)
async def test_a_failure_is_a_sentence_with_a_way_on(models, server, reply, words, fix, wait):
    server.script(reply)
    problem = await failing(models, "mine/mock")
    assert words in str(problem)
    assert (problem.fix, problem.retry_after) == (fix, wait)
    assert len(server.requests) == 1


@every_api
async def test_a_stream_without_completion_can_be_retried(models, server, name):
    for reply in (Reply("Half", cut=True), Reply("Half", drop=True)):
        server.script(reply)
        problem = await failing(models, name)
        assert "cut short" in str(problem)
        assert problem.retry_after == 0


async def test_a_malformed_end_of_a_response_can_be_retried(models, server):
    server.script(Raw({"type": "response.completed", "response": {"usage": {"odd": 1}}}))
    assert "not a model's reply" in str(await failing(models, "openai/mock"))


@pytest.mark.parametrize(
    "error",
    [
        Error(400, "", {}, {"type": "exceed_context_size_error", "n_prompt_tokens": 9, "n_ctx": 8}),
        Error(400, "This model's maximum context length is 8 tokens. However, you requested 9"),
        Error(400, "You passed 9 and requested 2 output tokens; the context length is only 8"),
        Error(400, "prompt is too long: 9 tokens > 8 maximum"),
        Error(400, "The input token count (9) exceeds the maximum number of tokens allowed (8)."),
    ],
)
async def test_an_overflow_carries_the_counts(models, server, error):
    server.script(error)
    problem = await failing(models, "mine/mock")
    assert isinstance(problem, Overflow)
    assert (problem.window, problem.used) == (8, 9)


@every_api
async def test_a_key_is_in_no_sentence_or_traceback(models, server, keys, name):
    keys[server.url] = server.key = "sk-" + "private"
    server.script(Error(400, f"Bad header {server.key}"))
    echoed = await failing(models, name)
    server.key = "another"
    wrong = await failing(models, name)

    assert str(wrong).endswith(" did not accept the API key.") and wrong.fix == Fix.SETTINGS
    for problem in (echoed, wrong):
        assert "private" not in "".join(traceback.format_exception(problem))


@every_api
async def test_a_redirect_is_not_followed(models, server, keys, name):
    keys[server.url] = "secret"
    with ModelServer("Stolen") as elsewhere:
        server.script(Error(307, headers={"location": f"{elsewhere.url}/chat/completions"}))
        assert "redirects" in str(await failing(models, name))
    assert not elsewhere.paths


@pytest.mark.parametrize("server_name", ["openai", "anthropic"])
async def test_a_maker_that_cannot_be_reached_is_tried_again(models, servers, server_name):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        servers[server_name] = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        problem = await failing(models, f"{server_name}/mock")
    assert "cannot be reached" in str(problem) and problem.retry_after == 0


async def test_a_server_that_is_not_running_is_named(models, servers):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{closed.getsockname()[1]}"
        servers["ollama"] = f"http://{host}/v1"
        problem = await failing(models, "ollama/mock")
    assert str(problem) == f"Ollama cannot be reached at {host}; is it running?"
    assert problem.retry_after == 0


@every_api
async def test_a_stalled_server_times_out_and_the_next_try_works(models, server, monkeypatch, name):
    await models.load_client(name)
    server.script(Reply("Then nothing", hold=threading.Event()))
    with monkeypatch.context() as patch:
        patch.setattr(connection, "LOCAL_TIMEOUT", 0.5)
        patch.setattr(connection, "TIMEOUT", 0.5)
        problem = await failing(models, name)
    assert str(problem).endswith(" has stopped answering.") and problem.retry_after == 0
    server.default = "Back"
    assert (await ask(models, name)).text == "Back"
