"""Asks a server which models it has, and what each can do."""

import re
from dataclasses import dataclass, replace
from datetime import date
from urllib.parse import quote

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.model import Thinking
from desktop_agent.models.ollama_window import WINDOWS, choose_window
from desktop_agent.models.presets import PRESETS, host_of
from desktop_agent.models.transport.connection import Connection, Json
from desktop_agent.models.transport.errors import not_a_model_server

_NOT_CHAT = re.compile(
    r"embed|rerank|moderation|whisper|transcribe|\btts\b|-audio|realtime|-image|dall-e", re.I
)
_WINDOW_FIELDS = ("max_model_len", "context_length", "context_window", "max_input_tokens")
_LOCAL_DEFAULT = 4096  # what LM Studio loads a model with, unless told otherwise
_OLLAMA_CLOUD = re.compile(r":([^:/]*-)?cloud$", re.I)


@dataclass(frozen=True, slots=True)
class Capabilities:
    """What is known of a model before its first request. What is not denied is tried."""

    window: int | None = None
    vision: bool = True
    native_tools: bool = True
    weak: bool = False  # known to be; no server says so
    truncates: bool = False  # the server silently drops what does not fit the window
    settled: bool = True  # if not, ask again next time
    remote: bool = False  # runs in a cloud, however near its server is
    thinking: Thinking = ""
    longest_reply: int | None = None
    dearer_above: int | None = None
    dearer_by: float = 1
    api: str = ""  # a better one than its preset's, which the server has turned out to speak


async def chat_models(connection: Connection, timeout: float = 10) -> list[str]:
    """List the ids of a server's chat models, suggested ones first."""
    preset, today = connection.preset, date.today().isoformat()
    names = {
        model["id"]
        for model in await _listing(connection, timeout)
        if re.search(preset.chat, model["id"])
        and not _NOT_CHAT.search(model["id"])
        and model.get("lifecycle") != "retired"
        and not (model.get("shutdown_date") and str(model["shutdown_date"])[:10] <= today)
    }
    first = [name for name in preset.suggested if name in names]
    return first + sorted(names.difference(first))


async def capabilities(connection: Connection, model: str) -> Capabilities:
    """Ask what a model can do, without loading it."""
    found = await _ask_server(connection, model)
    return replace(found, remote=True) if _in_cloud(connection, model) else found


def _in_cloud(connection: Connection, model: str) -> bool:
    return bool(_OLLAMA_CLOUD.search(model)) or host_of(connection.preset.address) == "ollama.com"


async def _ask_server(connection: Connection, model: str) -> Capabilities:
    kind = connection.preset.probe
    try:
        if kind == "listing":
            models = await _listing(connection, 5)
            owners = [listed.get("owned_by") for listed in models]
            kind = next((p.probe for p in PRESETS.values() if p.owner and p.owner in owners), kind)
            if kind == "listing":
                return _from_listing(models, model)
        match kind:
            case "llamacpp":
                return await _llamacpp(connection, model)
            case "lmstudio":
                return await _lmstudio(connection, model)
            case "ollama":
                return await _ollama(connection, model)
    except Problem as problem:  # the request itself will meet it, where it can be retried
        lasting = problem.retry_after is None or "HTTP 501" in str(problem)
        unknown = Capabilities(settled=lasting and problem.fix != Fix.MODEL)
        if connection.preset.api != "ollama":
            return unknown
        # A proxy may pass on /v1 alone. Otherwise the window is asked for, so it must be modest.
        return (
            replace(unknown, api="chat") if unknown.settled else replace(unknown, window=WINDOWS[0])
        )
    except (LookupError, TypeError, AttributeError):
        pass  # some other server, with other pages
    return Capabilities()


async def _listing(connection: Connection, timeout: float) -> list[Json]:
    match await connection.ask(connection.preset.listing, timeout=timeout):
        case {"data": list() as models} | (list() as models):
            named = (m for m in models if isinstance(m, dict) and isinstance(m.get("id"), str))
            return [model | {"id": model["id"].removeprefix("models/")} for model in named]
        case {"data": None}:
            return []
    raise not_a_model_server(connection.title)


def _from_listing(models: list[Json], name: str) -> Capabilities:
    # A router takes NAME:HOST, or a policy like NAME:cheapest, where any host may get the request.
    listed = {model["id"]: model for model in models}
    base, _, suffix = name.rpartition(":")
    dated = (model for id, model in listed.items() if re.sub(r"-\d{8}$", "", id) == name)
    model = listed.get(name) or listed.get(base) or next(dated, {})
    hosts = model.get("providers") or []
    hosts = [host for host in hosts if host.get("provider") == suffix] or hosts
    windows = [place.get(field) for place in (model, *hosts) for field in _WINDOW_FIELDS]
    inputs = (model.get("architecture") or {}).get("input_modalities")
    parameters = model.get("supported_parameters")
    hosted = not hosts or any(host.get("supports_tools", True) for host in hosts)
    return Capabilities(
        min((window for window in windows if isinstance(window, int) and window > 0), default=None),
        vision=not inputs or "image" in inputs,
        native_tools=hosted and (not parameters or "tools" in parameters),
        thinking=_anthropic_thinking(model),
        longest_reply=model["max_tokens"] if isinstance(model.get("max_tokens"), int) else None,
    )


def _anthropic_thinking(model: Json) -> Thinking:
    match model.get("capabilities"):
        case {"thinking": {"types": {"adaptive": {"supported": True}}}}:
            return "adaptive"
        case {"thinking": {"types": {"enabled": {"supported": True}}}}:
            return "budget"
    return ""


async def _llamacpp(connection: Connection, model: str) -> Capabilities:
    props = await connection.ask(
        connection.native_url(f"props?model={quote(model)}&autoload=false")
    )
    return Capabilities(
        props["default_generation_settings"]["n_ctx"],
        vision=props.get("modalities", {}).get("vision", False),
        native_tools=props.get("chat_template_caps", {}).get("supports_tools", True),
    )


async def _lmstudio(connection: Connection, model: str) -> Capabilities:
    listed = (await connection.ask(connection.native_url("api/v0/models")))["data"]
    found = {entry["id"]: entry for entry in listed}[model]
    loaded = found.get("loaded_context_length")
    known = bool(loaded)
    return Capabilities(
        loaded or _LOCAL_DEFAULT, found["type"] == "vlm", truncates=known, settled=known
    )


async def _ollama(connection: Connection, model: str) -> Capabilities:
    shown = await connection.ask(connection.native_url("api/show"), {"model": model})
    can, facts = shown.get("capabilities", ["tools"]), shown.get("model_info") or {}
    family = facts.get("general.architecture")
    remote = bool(shown.get("remote_host")) or _in_cloud(connection, model)
    return Capabilities(
        facts.get(f"{family}.context_length")
        if remote
        else await choose_window(connection, model, shown),
        "vision" in can,
        "tools" in can,
        truncates=not remote,
        remote=remote,
        thinking="" if "thinking" not in can else "levels" if family == "gptoss" else "switch",
        api="ollama",
    )
