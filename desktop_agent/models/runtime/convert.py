"""Converts the bfloat16 weights of SmolLM or Granite 3 to quantised GGUF, without torch."""

import json
import os
from collections.abc import Iterator, Sequence
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind
from gguf import TokenType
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
    "attention_multiplier": gguf.GGUFWriter.add_attention_scale,
    "embedding_multiplier": gguf.GGUFWriter.add_embedding_scale,
    "residual_multiplier": gguf.GGUFWriter.add_residual_scale,
    "logits_scaling": gguf.GGUFWriter.add_logit_scale,
}
# llama.cpp's names for the ways in which text is split before it is made into tokens.
_SPLITTERS = {"llama": "smollm", "smollm3": "smaug-bpe", "granite": "refact"}
_ROTATED = {"q_proj": "num_attention_heads", "k_proj": "num_key_value_heads"}


class _Tensor(NamedTuple):
    name: str
    shape: list[int]
    shard: Path
    offset: int


def convert(weights: Sequence[Path], target: Path, quantize: str) -> Iterator[tuple[int, int]]:
    """Write `target`, a tensor at a time, yielding the bytes read so far and their total."""
    config = json.loads(weights[0].with_name("config.json").read_bytes())
    writer = gguf.GGUFWriter(target, config["model_type"])
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantize}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    for setting, add in _SETTINGS.items():
        if setting in config:
            add(writer, config[setting])
    _add_vocabulary(writer, weights[0].parent, config)

    tensors = [tensor for shard in weights for tensor in _tensors(shard)]
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for tensor in tensors:
        kind = _kind(tensor, quantize)
        size = prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind))
        known_as = f"{names[tensor.name.removesuffix('.weight')]}.weight"
        writer.add_tensor_info(known_as, tensor.shape, np.dtype(np.float32), size, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()

    done, total = 0, sum(2 * prod(tensor.shape) for tensor in tensors)
    for tensor in tensors:
        values = _read(tensor)
        if heads := _ROTATED.get(tensor.name.split(".")[-2]):
            values = _interleaved(values, config[heads])
        writer.write_tensor_data(gguf.quantize(values, _kind(tensor, quantize)))
        done += 2 * values.size
        yield done, total
    writer.close()
    with target.open("r+b") as written:
        os.fsync(written.fileno())


def _tensors(shard: Path) -> Iterator[_Tensor]:
    with shard.open("rb") as file:
        listed = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
    listed.pop("__metadata__", None)
    for name, tensor in listed.items():
        yield _Tensor(name, tensor["shape"], shard, start + tensor["data_offsets"][0])


def _kind(tensor: _Tensor, quantize: str) -> Kind:
    if len(tensor.shape) == 1:
        return Kind.F32
    # The embeddings double as the output layer, which suffers most from few bits.
    return Kind.Q8_0 if "embed_tokens" in tensor.name else Kind[quantize]


def _read(tensor: _Tensor) -> NDArray[np.float32]:
    halves = np.fromfile(tensor.shard, "<u2", prod(tensor.shape), offset=tensor.offset)
    # A bfloat16 is the upper half of a float32.
    bits: NDArray[np.uint32] = np.left_shift(halves, 16, dtype=np.uint32)
    return bits.view(np.float32).reshape(tensor.shape)


def _interleaved(values: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Reorder each head's rows: Transformers pairs its two halves, and ggml pairs neighbours."""
    halves = values.reshape(heads, 2, -1, values.shape[1])
    return halves.transpose(0, 2, 1, 3).reshape(values.shape)


def _add_vocabulary(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    tokens = [(f"[PAD{number}]", TokenType.UNUSED) for number in range(config["vocab_size"])]
    for text, number in tokenizer["model"]["vocab"].items():
        tokens[number] = (text, TokenType.NORMAL)
    for added in tokenizer["added_tokens"]:
        kind = TokenType.CONTROL if added["special"] else TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_SPLITTERS[config["model_type"]])
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)
    writer.add_add_bos_token(False)
