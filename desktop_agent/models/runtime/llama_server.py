"""llama.cpp's server, on loopback behind a random key. Runs in a worker, and ends with it."""

import hashlib
import os
import secrets
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.models.runtime.templates import mended, stored_template


class Launch(NamedTuple):
    """How to run a model."""

    path: Path
    tokens: int  # that all slots share
    slots: int
    cache: Path  # the folder of saved prompts
    vision: Path | None


class Running(NamedTuple):
    address: str
    key: str
    version: str  # a digest of the weights' stamp, the template and llama.cpp's version


def serve(launch: Launch) -> Running:
    """Load the model unless it is loaded."""
    return _start(launch)[1]


def graphics_cards() -> list[str]:
    """Those that the installed build of llama.cpp can use."""
    import xllamacpp

    devices = xllamacpp.get_device_info()
    return [device["description"] for device in devices if "GPU" in device["type"].name]


@cache
def _start(launch: Launch) -> tuple[Any, Running]:
    path = launch.path
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise Problem(f"{path} is not a GGUF model file.", fix=Fix.MODEL)
    # Threads that spin while they wait are four times slower once another program is busy.
    os.environ["OMP_WAIT_POLICY"] = "passive"
    import xllamacpp

    key = secrets.token_urlsafe(32)
    launch.cache.mkdir(parents=True, exist_ok=True)
    params = xllamacpp.CommonParams()
    params.model.path, params.mmproj.path = str(path), str(launch.vision or "")
    params.chat_template = template = mended(stored_template(path))
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [key]
    params.ui = params.endpoint_slots = params.warmup = False
    params.offline, params.cors_origins = True, "localhost"
    # Slots share one window's memory and each keeps its prompt, so a title or a choice of tool
    # does not push the conversation out of the cache.
    params.n_ctx, params.n_parallel, params.kv_unified = launch.tokens, launch.slots, True
    params.cache_ram_mib, params.cache_idle_slots = 0, False
    params.slot_save_path = os.path.join(launch.cache, "")
    if not graphics_cards():
        params.fit_params = False
        params.n_batch = 128  # Stop takes effect between batches
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _cores()
    try:
        server = xllamacpp.Server(params)
    except RuntimeError:
        causes = "it is damaged, of an unknown kind, or too large for this computer's memory"
        raise Problem(f"The model at {path} did not load: {causes}.", fix=Fix.MODEL) from None
    status = path.stat()
    facts = f"{status.st_size} {status.st_mtime_ns} {xllamacpp.__version__} {template}"
    version = hashlib.sha256(facts.encode()).hexdigest()[:16]
    return server, Running(f"{server.listening_address}/v1", key, version)


def _cores() -> int:
    physical = psutil.cpu_count(logical=False) or 2
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else physical
    return min(physical, allowed)
