"""Piper voices on onnxruntime. Phonemes come from the espeak-ng program, which is not linked in."""

import json
import re
import subprocess
import unicodedata
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]

from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress
from desktop_agent.speech.options import Download
from desktop_agent.speech.sound import Sound
from desktop_agent.speech.workers.loading import fetch, loading
from desktop_agent.system.platform import host

_CLAUSE_END = re.compile(r"""([,;:](?= )|[.!?](?=["'”’)]*$))""")
_COMMANDS = re.compile(r"[\x00-\x1f\[\]]")  # espeak-ng obeys Ctrl+A, and takes [[ ]] for phonemes
_LANGUAGE_SWITCH = re.compile(r"\([a-z-]+\)")
_PAUSE = 0.2  # seconds after a sentence


@lru_cache(maxsize=1)
def _voice(model: Download) -> tuple[Any, dict[str, Any]]:
    weights, config = (model.folder / name for name in model.files)
    # A voice draws noise, and a session takes its seed only as it is made. So a newly loaded voice
    # says the same text the same way, while a sentence that it says again differs a little.
    onnxruntime.set_seed(1)
    with loading(model) as options:
        # Optimising would triple the time to load, and save a sentence less than a tenth.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        return session, json.loads(config.read_bytes())


def load(model: Download) -> Iterator[Progress]:
    yield from fetch(model)
    _voice(model)


def say(model: Download, espeak: str, sentence: str) -> Sound:
    session, config = _voice(model)
    numbers, rate = config["phoneme_id_map"], config["audio"]["sample_rate"]
    symbols = ["^", *phonemes(espeak, config["espeak"]["voice"], sentence)]
    ids = [n for symbol in symbols if symbol in numbers for n in numbers[symbol] + numbers["_"]]
    ids += numbers["$"]
    scales = [config["inference"][key] for key in ("noise_scale", "length_scale", "noise_w")]
    inputs = {
        "input": np.array([ids], np.int64),
        "input_lengths": np.array([len(ids)], np.int64),
        "scales": np.array(scales, np.float32),
    }
    samples = session.run(None, inputs)[0].ravel()
    samples *= 0.9 * 32767 / max(0.05, np.abs(samples).max())
    return Sound(np.pad(samples, (0, round(rate * _PAUSE))).astype(np.int16).tobytes(), rate)


def phonemes(espeak: str, language: str, sentence: str) -> str:
    """Get phonemes clause by clause: espeak-ng drops the punctuation that a voice needs."""
    parts = _CLAUSE_END.split(_COMMANDS.sub(" ", sentence))
    clauses, marks = parts[::2], [*parts[1::2], ""]
    with ThreadPoolExecutor(4) as pool:
        spoken = pool.map(partial(_espeak, espeak, language), clauses)
        text = " ".join(clause + mark for clause, mark in zip(spoken, marks, strict=True))
    return unicodedata.normalize("NFD", text.strip())


def _espeak(program: str, language: str, clause: str) -> str:
    if not clause.strip():
        return ""
    command = [program, "-q", "--ipa", "-b", "1", "-v", language, "--stdin"]
    done = subprocess.run(
        command,
        input=clause,
        capture_output=True,
        encoding="utf-8",
        errors="ignore",
        check=False,
        creationflags=host.creation_flags,
    )
    if done.returncode:
        raise Problem(f"espeak-ng failed: {done.stderr.strip().rstrip('.') or done.returncode}.")
    return " ".join(_LANGUAGE_SWITCH.sub("", done.stdout).split())
