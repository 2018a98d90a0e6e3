"""What is sent, and what the test server answers, held against the types of the makers' SDKs."""

import base64
import json
import tomllib
from collections.abc import Iterable
from types import UnionType
from typing import Literal, Required, Union, get_args, get_origin

import pytest
from anthropic.types import Model, RawMessageStreamEvent
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types import ImageGenerateParams, ImageModel
from openai.types.audio_model import AudioModel
from openai.types.chat import ChatCompletionChunk
from openai.types.chat.chat_completion_audio_param import Voice
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses import ResponseStreamEvent
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from openai.types.shared import ChatModel
from pydantic import BaseModel
from typing_extensions import get_type_hints, is_typeddict

from desktop_agent.core.messages import Message
from desktop_agent.core.model import ToolSpec
from desktop_agent.core.resources import resource
from desktop_agent.models import images
from desktop_agent.models.presets import PRESETS
from desktop_agent.models.providers import encoding
from desktop_agent.tools.builtin import TOOLS
from tests.models.talk import ask
from tests.support.anthropic_protocol import THINKS, Messages
from tests.support.protocols import Reply, call, chat_events, responses_events

SCHEMA = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
FULL = Reply("Looking.", "Hm.", [call("list_files", path=".")], usage=(30, 5, 10))


def faults(value, kind, at="body"):
    """Where a value departs from a type.

    Pydantic would pass over unknown keys, check an `Iterable` only when it is read, and take
    seconds to build these types. An answer may leave fields out, as the test server's do.
    """
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return min((faults(value, part, at) for part in parts), key=len)
    if origin is Literal:
        return [] if value in parts else [f"{at} cannot be {value!r}"]
    if origin in (list, Iterable) and isinstance(value, list):
        return [f for n, item in enumerate(value) for f in faults(item, parts[0], f"{at}[{n}]")]
    if hasattr(kind, "__metadata__") or origin is Required:
        return faults(value, parts[0], at)
    if is_typeddict(kind):
        fields = get_type_hints(kind, include_extras=True)
        needed = [name for name, field in fields.items() if get_origin(field) is Required]
    elif isinstance(kind, type) and issubclass(kind, BaseModel):
        fields, needed = {name: f.annotation for name, f in kind.model_fields.items()}, []
    else:
        fits = origin is not Iterable and isinstance(value, origin or kind)
        return [] if fits else [f"{at} is not {kind}"]
    if not isinstance(value, dict):
        return [f"{at} is not an object"]
    found = [f"{at}.{name} is missing" for name in needed if name not in value]
    for name, item in value.items():
        where = f"{at}.{name}"
        found += faults(item, fields[name], where) if name in fields else [f"{where} is unknown"]
    return found


def test_the_check_finds_what_a_server_would_refuse():
    body = {"messages": [{"role": "user", "content": "Hi", "phase": "a"}], "stream": 0, "n": "1"}
    assert faults(body, CompletionCreateParamsStreaming) == [
        "body.model is missing",
        "body.messages[0].phase is unknown",
        "body.stream cannot be 0",
        "body.n is not <class 'int'>",
    ]


@pytest.mark.parametrize(
    ("provider", "kind"),
    [
        ("openai", ResponseCreateParamsStreaming),
        ("anthropic", MessageCreateParamsStreaming),
        ("mine", CompletionCreateParamsStreaming),
    ],
)
async def test_requests_fit_the_sdks_parameters(models, server, tmp_path, provider, kind):
    (picture := tmp_path / "a.png").write_bytes(b"\x89PNG")
    looking = Message("user", "Look", images=(str(picture),))
    tools = tuple(tool.spec for tool in TOOLS)
    server.pages["/v1/models"] = {"data": [{"id": "mock", **THINKS}]}
    # Chat Completions has no field for reasoning.
    server.script(Reply(calls=FULL.calls) if provider == "mine" else FULL, "a", "{}")

    turn = (await ask(models, f"{provider}/mock", looking, tools=tools)).turn()
    await ask(models, f"{provider}/mock", looking, *turn, tools=tools, effort="low")
    await ask(models, f"{provider}/other", looking, *turn, "Plan", schema=SCHEMA, limit=100)

    assert [faults(body, kind) for body in server.requests] == [[], [], []]


async def test_a_request_for_a_picture_fits_the_sdks_parameters(models, server):
    def draw(body):
        return {"data": [{"b64_json": base64.b64encode(json.dumps(body).encode()).decode()}]}

    server.pages["/v1/images/generations"] = draw
    sent = await images.create(await models.openai(), "A cat", "", "1024x1024")
    assert faults(json.loads(sent), ImageGenerateParams) == []


@pytest.mark.parametrize("reply", [FULL, Reply("Cut", length=True)])
def test_the_test_server_sends_only_what_the_sdk_knows(reply):
    body = {"model": "mock", "stream_options": {"include_usage": True}}
    events = [f for e in responses_events(reply, body) for f in faults(e, ResponseStreamEvent)]
    *chunks, _ = chat_events(reply, body)
    unknown = {f for chunk in chunks for f in faults(chunk, ChatCompletionChunk)}
    sent = Messages().events(reply, body | {"messages": []})
    assert events + [f for event in sent for f in faults(event, RawMessageStreamEvent)] == []
    assert unknown <= {"body.choices[0].delta.reasoning_content is unknown"}  # of local servers


def test_the_sdk_knows_every_name_in_the_data_files():
    speech = tomllib.loads(resource("models/speech.toml").read_text("utf-8"))
    assert set(PRESETS["openai"].suggested) <= set(get_args(ChatModel))
    assert set(PRESETS["anthropic"].suggested) <= set(get_args(get_args(Model)[0]))
    assert set(images.image_models()) <= set(get_args(ImageModel))
    assert speech["recognition"] in get_args(AudioModel)
    assert set(speech["voices"]) <= {voice for part in get_args(Voice) for voice in get_args(part)}


def parameters(reference, **definitions):
    place = {"$ref": reference, "description": "Where."}
    return {"$defs": definitions, "type": "object", "properties": {"place": place}}


def test_references_in_a_tools_schema_are_spelt_out():
    place = {"type": "array", "items": {"$ref": "#/$defs/Name"}}
    schema = parameters("#/$defs/Place", Place=place, Name={"type": "string"})
    spelt = {"type": "array", "items": {"type": "string"}, "description": "Where."}
    assert encoding.tool_declaration(ToolSpec("go", "", schema))["parameters"] == {
        "type": "object",
        "properties": {"place": spelt},
    }


@pytest.mark.parametrize("reference", ["#/$defs/Tree", "#/$defs/Anything", "#/$defs/Lost", "#"])
def test_a_schema_that_cannot_be_spelt_out_is_sent_as_it_is(reference):
    schema = parameters(reference, Tree={"items": {"$ref": "#/$defs/Tree"}}, Anything=True)
    assert encoding.tool_declaration(ToolSpec("go", "", schema))["parameters"] == schema
