"""Chooses the context window of a model in Ollama, whose own default is too small to work in."""

import asyncio
import re
from contextlib import suppress

from desktop_agent.core.errors import Problem
from desktop_agent.models.presets import is_loopback
from desktop_agent.models.transport.connection import Connection, Json

WINDOWS = (12_288, 16_384, 32_768)  # the least leaves room for a few pages beside the tools
UNKNOWN_MACHINE = 16_384
# The cache is set aside whole as the model loads, and what outgrows a GPU runs slowly.
CACHE_SHARE = 1 / 7  # of the memory
MODEL_SHARE = 3 / 4  # for the weights and the cache together


async def choose_window(connection: Connection, model: str, shown: Json) -> int:
    """The window that the person has set, or else the largest that suits model and machine.

    `shown` is Ollama's description of the model.
    """
    described = shown.get("model_info") or {}
    prefix = f"{described.get('general.architecture')}."
    facts = {name.removeprefix(prefix): value for name, value in described.items()}
    window = _set_by_person(connection, shown)
    if not window:
        window = UNKNOWN_MACHINE
        if is_loopback(connection.preset.address) and (per_token := _cache_bytes(facts)):
            memory = await asyncio.to_thread(_memory)
            window = fitting_window(per_token, _weight_bytes(shown), memory)
        # Any other size would load it again.
        window = max(window, await loaded_window(connection, model))
    return min(window, facts.get("context_length") or window)


def fitting_window(per_token: float, weights: float, memory: int) -> int:
    """The largest window whose cache leaves room, and at least the smallest. All are bytes."""
    room = min(memory * CACHE_SHARE, memory * MODEL_SHARE - weights)
    return max((size for size in WINDOWS if size * per_token <= room), default=WINDOWS[0])


def _set_by_person(connection: Connection, shown: Json) -> int:
    match connection.options.fields:
        case {"options": {"num_ctx": int(window)}} if window > 0:
            return window
    in_modelfile = re.search(r"^num_ctx\s+(\d+)", shown.get("parameters") or "", re.M)
    return int(in_modelfile[1]) if in_modelfile else 0


async def loaded_window(connection: Connection, model: str) -> int:
    """The window that a model is in memory with, or 0 if it is not."""
    with suppress(Problem, AttributeError, LookupError, TypeError):
        for loaded in (await connection.ask(connection.native_url("api/ps"))).get("models") or ():
            if loaded["name"] in (model, f"{model}:latest"):
                return int(loaded.get("context_length", 0))
    return 0


def _cache_bytes(facts: Json) -> float:
    """What one token takes in the cache, at 16 bits a number; 0 if the facts do not tell."""
    with suppress(KeyError, TypeError, ZeroDivisionError):
        heads = facts["attention.head_count"]
        width = facts.get("attention.key_length") or facts["embedding_length"] / heads
        width += facts.get("attention.value_length") or width
        layers = facts["block_count"] / (facts.get("full_attention_interval") or 1)
        return float(2 * layers * facts.get("attention.head_count_kv", heads) * width)
    return 0


def _weight_bytes(shown: Json) -> float:
    bits = re.search(r"\d+", (shown.get("details") or {}).get("quantization_level") or "")
    count: int = shown["model_info"].get("general.parameter_count") or 0
    return count * (int(bits[0]) + 1 if bits else 16) / 8  # scales add up to a bit for each


def _memory() -> int:
    import psutil

    return psutil.virtual_memory().total
