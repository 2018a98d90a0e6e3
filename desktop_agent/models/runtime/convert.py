"""Converts SmolLM2's published weights (Llama, bfloat16) to quantised GGUF, without torch."""

import json
import os
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind
from numpy.typing import NDArray

_SETTINGS = {
    "num_hidden_layers": gguf.GGUFWriter.add_block_count,
    "max_position_embeddings": gguf.GGUFWriter.add_context_length,
    "hidden_size": gguf.GGUFWriter.add_embedding_length,
    "intermediate_size": gguf.GGUFWriter.add_feed_forward_length,
    "num_attention_heads": gguf.GGUFWriter.add_head_count,
    "num_key_value_heads": gguf.GGUFWriter.add_head_count_kv,
    "vocab_size": gguf.GGUFWriter.add_vocab_size,
    "rope_theta": gguf.GGUFWriter.add_rope_freq_base,
    "rms_norm_eps": gguf.GGUFWriter.add_layer_norm_rms_eps,
}
_ROTATED = {"q_proj": "num_attention_heads", "k_proj": "num_key_value_heads"}


def convert(weights: Path, target: Path, quantize: str) -> Iterator[tuple[int, int]]:
    """Write `target`, a tensor at a time, yielding the bytes read so far and their total."""
    config = json.loads(weights.with_name("config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantize}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    for setting, add in _SETTINGS.items():
        add(writer, config[setting])
    _add_vocabulary(writer, weights.parent)

    with weights.open("rb") as file:
        tensors = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
    tensors.pop("__metadata__", None)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    kinds = {name: _kind(name, tensor["shape"], quantize) for name, tensor in tensors.items()}
    for name, tensor in tensors.items():
        size = prod(gguf.quant_shape_to_byte_shape(tensor["shape"], kinds[name]))
        known_as = f"{names[name.removesuffix('.weight')]}.weight"
        writer.add_tensor_info(known_as, tensor["shape"], np.dtype(np.float32), size, kinds[name])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()

    done, total = 0, weights.stat().st_size - start
    for name, tensor in tensors.items():
        values = _read(weights, start, tensor)
        if heads := _ROTATED.get(name.split(".")[-2]):
            values = _interleaved(values, config[heads])
        writer.write_tensor_data(gguf.quantize(values, kinds[name]))
        done += 2 * values.size
        yield done, total
    writer.close()
    with target.open("r+b") as written:
        os.fsync(written.fileno())


def _kind(name: str, shape: list[int], quantize: str) -> Kind:
    if len(shape) == 1:
        return Kind.F32
    # The embeddings double as the output layer, which suffers most from few bits.
    return Kind.Q8_0 if "embed_tokens" in name else Kind[quantize]


def _read(weights: Path, start: int, tensor: dict[str, Any]) -> NDArray[np.float32]:
    offset = start + tensor["data_offsets"][0]
    halves = np.fromfile(weights, "<u2", prod(tensor["shape"]), offset=offset)
    # A bfloat16 is the upper half of a float32.
    bits: NDArray[np.uint32] = np.left_shift(halves, 16, dtype=np.uint32)
    return bits.view(np.float32).reshape(tensor["shape"])


def _interleaved(values: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Reorder each head's rows: Transformers pairs its two halves, and ggml pairs neighbours."""
    halves = values.reshape(heads, 2, -1, values.shape[1])
    return halves.transpose(0, 2, 1, 3).reshape(values.shape)


def _add_vocabulary(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    numbers = tokenizer["model"]["vocab"]
    tokens = sorted(numbers, key=numbers.get)
    control = {added["content"] for added in tokenizer["added_tokens"] if added["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in control else gguf.TokenType.NORMAL for token in tokens]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)
    writer.add_add_bos_token(False)
