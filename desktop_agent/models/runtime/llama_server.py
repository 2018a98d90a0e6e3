"""llama.cpp's server, on loopback behind a random key. Runs in a worker, and ends with it."""

import os
import secrets
from functools import cache
from pathlib import Path
from typing import Any

import psutil

from desktop_agent.core.errors import Fix, Problem


def serve(path: Path, window: int) -> tuple[str, str]:
    """Load the model unless it is loaded, and return the server's address and key."""
    server, key = _start(path, window)
    return f"{server.listening_address}/v1", key


@cache
def _start(path: Path, window: int) -> tuple[Any, str]:
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise Problem(f"{path} is not a GGUF model file.", fix=Fix.MODEL)
    # Threads that spin while they wait are four times slower once another program is busy.
    os.environ["OMP_WAIT_POLICY"] = "passive"
    import xllamacpp

    key = secrets.token_urlsafe(32)
    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [key]
    params.ui = params.endpoint_slots = False
    params.offline, params.cors_origins = True, "localhost"
    # Slots share one window's memory and each keeps its prompt, so a title or a choice of tool
    # does not push the conversation out of the cache.
    params.n_ctx, params.n_parallel, params.kv_unified = window, 4, True
    params.cache_ram_mib, params.cache_idle_slots, params.slot_prompt_similarity = 0, False, 0.3
    params.n_batch = 128  # Stop takes effect between batches
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _cores()
    try:
        return xllamacpp.Server(params), key
    except RuntimeError:
        causes = "it is damaged, of an unknown kind, or too large for this computer's memory"
        raise Problem(f"The model at {path} did not load: {causes}.", fix=Fix.MODEL) from None


def _cores() -> int:
    physical = psutil.cpu_count(logical=False) or 2
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else physical
    return min(physical, allowed)
