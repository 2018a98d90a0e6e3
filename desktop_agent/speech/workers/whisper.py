"""Whisper, on onnx-asr's sessions.

The decoding is our own: the library's tells nothing of the language, and lets a loop run on.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import onnx_asr

from desktop_agent.core.protocols import Progress
from desktop_agent.speech.options import AUTO, Download, languages
from desktop_agent.speech.sound import RATE, Heard
from desktop_agent.speech.workers.loading import fetch, loading

_NOT_WORDS = re.compile(r"\[[^\]]*\]|^\s*\([^)]*\)\s*$|♪")  # such as [BLANK_AUDIO] and (coughs)
_MOST_TOKENS = 440  # the decoder has 448 places
_TOKENS_A_SECOND = 30  # beyond fast speech, even in scripts that take several tokens a letter
_LOOP_TOKENS, _LOOP_ROUNDS = 32, 3  # a repetition of at least this size is none that was spoken


@lru_cache(maxsize=1)
def _whisper(model: Download) -> Any:
    with loading(model) as options:
        # Else the vocabulary's weights are unpacked anew for each token: a third of its time.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        return onnx_asr.load_model(
            "whisper",
            model.folder,
            quantization="quantized",
            sess_options=options,
            providers=["CPUExecutionProvider"],
        ).asr


def load(model: Download) -> Iterator[Progress]:
    yield from fetch(model)
    _whisper(model)


def recognise(model: Download, data: bytes, language: str, earlier: Mapping[str, float]) -> Heard:
    """On auto, the language is the likeliest for this sound and the `earlier` scores together."""
    whisper = _whisper(model)
    samples = np.frombuffer(data, np.int16).astype(np.float32) / np.float32(32768)
    encoded = whisper._encode(samples[None], np.array([len(samples)]))
    seconds, scores = len(samples) / RATE, {}
    if language == AUTO:
        scores = {code: seconds * score for code, score in _languages(whisper, encoded).items()}
        language = max(scores, key=lambda code: scores[code] + earlier.get(code, 0))
    most = min(_MOST_TOKENS, round(_TOKENS_A_SECOND * (seconds + 1)))
    text = whisper._decode_tokens(_tokens(whisper, encoded, language, most)).text
    return Heard(_NOT_WORDS.sub("", text).strip(), language, scores)


def _languages(whisper: Any, encoded: Any) -> dict[str, float]:
    """The log of each language's likelihood, less that of the likeliest."""
    start = np.array([[whisper._bos_token_id]], np.int64)
    logits = whisper._decode(start, whisper._create_state(), encoded)[0][0, -1]
    found = {code: logits[whisper._tokens[f"<|{code}|>"]] for code in languages() if code != AUTO}
    best = max(found.values())
    return {code: float(logit - best) for code, logit in found.items()}


def _tokens(whisper: Any, encoded: Any, language: str, most: int) -> list[int]:
    marks = ("startoftranscript", language, "transcribe", "notimestamps")
    prompt, end = [whisper._tokens[f"<|{mark}|>"] for mark in marks], whisper._eos_token_id
    tokens: list[int] = []
    state = whisper._create_state()
    while len(tokens) < most:
        logits, state = whisper._decode(np.array([prompt + tokens], np.int64), state, encoded)
        if (token := int(logits[0, -1, : end + 1].argmax())) == end:  # later ones are no text
            break
        tokens.append(token)
        if surplus := looped(tokens):
            return tokens[:-surplus]
    return tokens


def looped(tokens: list[int]) -> int:
    """If the tokens end in a runaway, how many of them repeat its first round; else 0."""
    for period in range(1, len(tokens) // _LOOP_ROUNDS + 1):
        repeated = 0
        while repeated + period < len(tokens) and tokens[~repeated] == tokens[~repeated - period]:
            repeated += 1
        if repeated + period >= max(_LOOP_TOKENS, _LOOP_ROUNDS * period):
            return repeated
    return 0
