"""A ModernBERT text encoder on numpy, which turns a text into a vector of its meaning.

It runs the publisher's own weights, and needs no runtime that some systems have no wheel for.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

MAX_TOKENS = 512


class Encoder:
    """The model in a folder that holds config.json, tokenizer.json and model.safetensors."""

    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer  # type: ignore[import-not-found]

        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        self._config = config = json.loads((folder / "config.json").read_bytes())
        tensors = _tensors(folder / "model.safetensors")
        self._vocabulary = tensors.pop("embeddings.tok_embeddings.weight")  # it stays on disk
        self._weights = {n.removesuffix(".weight"): _widened(t) for n, t in tensors.items()}
        self._head_size = config["hidden_size"] // config["num_attention_heads"]
        places = np.arange(MAX_TOKENS)
        far = abs(places[:, None] - places) > config["local_attention"] // 2
        self._window = np.where(far, -np.inf, 0).astype(np.float32)
        self._rotations = {
            kind: _rotation(config[f"{kind}_rope_theta"], self._head_size)
            for kind in ("local", "global")
        }

    def embed(self, text: str) -> Floats:
        """A vector of length one. The product of two says how alike their texts are."""
        *ids, end = self._tokenizer.encode(text.encode(errors="replace").decode()).ids
        x = self._norm(_widened(self._vocabulary[[*ids[: MAX_TOKENS - 1], end]]), "embeddings.norm")
        layers = self._config["num_hidden_layers"]
        for number in range(layers):
            layer = f"layers.{number}"
            # Only the first token's state is the result, so the last layer needs no other.
            rows = 1 if number == layers - 1 else len(x)
            normed = self._norm(x, f"{layer}.attn_norm") if number else x
            local = number % self._config["global_attn_every_n_layers"] != 0
            x = x[:rows] + self._attention(normed, layer, rows, local)
            x += self._feed_forward(self._norm(x, f"{layer}.mlp_norm"), layer)
        vector: Floats = self._norm(x, "final_norm")[0]
        return vector / np.linalg.norm(vector)

    def _attention(self, x: Floats, layer: str, rows: int, local: bool) -> Floats:
        tokens, size = len(x), self._head_size
        mixed = x @ self._weights[f"{layer}.attn.Wqkv"].T
        parts = mixed.reshape(tokens, 3, -1, size).transpose(1, 2, 0, 3)  # part, head, token
        cos, sin = self._rotations["local" if local else "global"][:, :tokens]
        queries, keys = parts[:2] * cos + np.roll(parts[:2], size // 2, axis=-1) * sin
        scores = (queries[:, :rows] * size**-0.5) @ keys.swapaxes(1, 2)
        if local:
            scores += self._window[:rows, :tokens]
        scores -= scores.max(axis=-1, keepdims=True)
        np.exp(scores, out=scores)
        heads = scores @ parts[2] / scores.sum(axis=-1, keepdims=True)
        result: Floats = heads.swapaxes(0, 1).reshape(rows, -1)
        return result @ self._weights[f"{layer}.attn.Wo"].T

    def _feed_forward(self, x: Floats, layer: str) -> Floats:
        values, gates = (x @ half.T for half in np.split(self._weights[f"{layer}.mlp.Wi"], 2))
        gates *= values
        with np.errstate(over="ignore"):
            np.exp(np.negative(values, out=values), out=values)
        values += 1
        gates /= values  # SiLU, in place
        result: Floats = gates @ self._weights[f"{layer}.mlp.Wo"].T
        return result

    def _norm(self, x: Floats, name: str) -> Floats:
        centred: Floats = x - x.mean(axis=-1, keepdims=True)
        variance = np.square(centred).mean(axis=-1, keepdims=True)
        centred /= np.sqrt(variance + self._config["norm_eps"])
        centred *= self._weights[name]
        return centred


def _rotation(theta: float, size: int) -> Floats:
    """The cosines and signed sines by which each position turns a head's vector."""
    angles = np.outer(np.arange(MAX_TOKENS), theta ** (-np.arange(0, size, 2) / size))
    cos, sin = np.cos(angles), np.sin(angles)
    return np.array([np.hstack([cos, cos]), np.hstack([-sin, sin])], np.float32)


def _tensors(path: Path) -> dict[str, NDArray[np.uint16]]:
    """Map a safetensors file of bfloat16, a type that numpy lacks, as raw halves."""
    data = np.asarray(np.memmap(path, np.uint8, "r"))
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    header: dict[str, Any] = json.loads(data[8:start].tobytes())
    header.pop("__metadata__", None)
    return {
        name: data[start:][slice(*about["data_offsets"])].view("<u2").reshape(about["shape"])
        for name, about in header.items()
    }


def _widened(halves: NDArray[np.uint16]) -> Floats:
    """A bfloat16 is the upper half of a float32."""
    return np.left_shift(halves, 16, dtype=np.uint32).view(np.float32)
