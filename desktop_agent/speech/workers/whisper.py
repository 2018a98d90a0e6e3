"""Whisper, on onnx-asr."""

import re
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import onnx_asr
from onnx_asr.adapters import TextResultsAsrAdapter

from desktop_agent.core.protocols import Progress
from desktop_agent.speech.options import AUTO, Download
from desktop_agent.speech.workers.loading import fetch, loading

_NOT_WORDS = re.compile(r"\[[^\]]*\]|^\s*\([^)]*\)\s*$|♪")  # such as [BLANK_AUDIO] and (coughs)


@lru_cache(maxsize=1)
def _whisper(model: Download) -> TextResultsAsrAdapter:
    with loading(model) as options:
        # Else the vocabulary's weights are unpacked anew for each token: a third of its time.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        return onnx_asr.load_model(
            "whisper",
            model.folder,
            quantization="quantized",
            sess_options=options,
            providers=["CPUExecutionProvider"],
        )


def load(model: Download) -> Iterator[Progress]:
    yield from fetch(model)
    _whisper(model)


def recognise(model: Download, data: bytes, language: str) -> str:
    samples = np.frombuffer(data, np.int16).astype(np.float32) / np.float32(32768)
    text = _whisper(model).recognize(samples, language=None if language == AUTO else language)
    return _NOT_WORDS.sub("", text).strip()
