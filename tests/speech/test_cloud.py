import io
import json
import threading
from base64 import b64encode
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import openai
import pytest
import soundfile

from desktop_agent.core.errors import Problem
from tests.support.audio import Recording, silence, spoken

SAMPLES = np.arange(1000, dtype=np.int16)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.requests.append((self.path, self.headers["content-type"], body))
        status, kind, answer = self.server.answers.pop(0)
        self.send_response(status)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(answer.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
async def server(speech):
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        http.requests, http.answers = [], []
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{http.server_port}/v1"
        async with openai.AsyncOpenAI(api_key="sk-1", base_url=address, max_retries=0) as client:
            speech.client = client
            speech.choose(recogniser="cloud", voice="cloud/cedar")
            yield http
        http.shutdown()


def answer(status, **body):
    return status, "application/json", json.dumps(body)


def stream(*audio):
    chunks = [{"choices": [{"index": 0, "delta": {"audio": part}}]} for part in audio]
    return 200, "text/event-stream", "".join(f"data: {json.dumps(c)}\n\n" for c in chunks)


def data(samples):
    return {"data": b64encode(samples).decode()}


def form(kind, body):
    parts = message_from_bytes(f"content-type: {kind}\n\n".encode() + body).get_payload()
    return {
        part.get_param("name", header="content-disposition"): part.get_payload(decode=True)
        for part in parts
    }


async def test_only_speech_is_sent_and_a_failed_recording_can_be_retried(speech, server):
    speech.choose(language="de")
    speech.microphone = Recording(np.concatenate([silence(5), await spoken("Yes.", "john")]))
    server.answers += [answer(401, error={"message": "Bad key sk-1"}), answer(200, text=" Ja. ")]
    held = speech.dictate(lambda _: None)
    with pytest.raises(Problem, match=r"^The speech service did not accept the API key\.$"):
        await held.finish()
    assert await held.retry() == "Ja."
    (path, *first), (_, *second) = server.requests
    fields = form(*second)
    assert path == "/v1/audio/transcriptions" and form(*first) == fields
    assert (fields["model"], fields["languages[]"]) == (b"gpt-transcribe", b"de")
    assert 0.3 < soundfile.info(io.BytesIO(fields["file"])).duration < 2


async def test_a_cloud_voice_reads_each_sentence(speech, server, tmp_path):
    raw = SAMPLES.tobytes()
    server.answers += [stream({"id": "a"}, data(raw[:7]), data(raw[7:]), {"expires_at": 1})] * 2
    await speech.synthesise("Hello *there*. Goodbye.", tmp_path / "a.wav")
    saved, rate = soundfile.read(tmp_path / "a.wav", dtype="int16")
    assert rate == 24_000 and np.array_equal(saved, np.tile(SAMPLES, 2))
    bodies = [json.loads(body) for _, _, body in server.requests]
    assert [body["messages"][-1]["content"] for body in bodies] == ["Hello there.", "Goodbye."]
    assert server.requests[0][0] == "/v1/chat/completions"
    assert bodies[0]["model"] == "gpt-audio-1.5"
    assert bodies[0]["audio"] == {"voice": "cedar", "format": "pcm16"}


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (stream(data(SAMPLES.tobytes())), "cut short"),
        (stream({"expires_at": 1}), "without any speech"),
        (stream({"data": "x"}), "broke off"),
        (answer(404, error={}), "no model called gpt-audio"),
        (answer(429, error={"code": "insufficient_quota"}), "out of credit"),
        (answer(503, error={}), "busy or failing"),
    ],
)
async def test_a_failing_cloud_voice_leaves_no_file(speech, server, folder, reply, cause):
    server.answers.append(reply)
    with pytest.raises(Problem, match=cause):
        await speech.synthesise("Hello.", folder / "a.wav")
    assert not list(folder.iterdir())


async def test_a_local_transcription_sends_nothing_though_the_cloud_is_chosen(
    speech, server, tmp_path
):
    soundfile.write(tmp_path / "a.wav", await spoken("Yes.", "john"), 16_000)
    assert "yes" in (await speech.transcribe(tmp_path / "a.wav", local=True)).lower()
    assert not server.requests
