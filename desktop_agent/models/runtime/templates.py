"""Mends the chat templates that lose tool calls or spoil the prompt cache. It blocks."""

from pathlib import Path

from desktop_agent.core.resources import resource

_KEY = b"tokenizer.chat_template\x08\0\0\0"  # with the code of the type "string"
_HEADER = 32 << 20  # bytes; a GGUF file starts with its settings and vocabulary
# Granite's drops its words on tools beside a system message. Neither shows earlier calls.
_REPLACED = {
    "granite3": ("You are Granite", "available_tools", "<|tool_call|>"),
    "smollm3": ("named SmolLM", "xml_tools", "/no_think"),
}
# Qwen's takes the think blocks out of earlier turns, so each new message changes the prompt's past.
_THIS_TURN_ONLY = "if loop.index0 > ns.last_query_index %}"


def mended(template: str) -> str:
    """A better template than this one, or "" if there is none."""
    for name, marks in _REPLACED.items():
        if all(mark in template for mark in marks):
            return resource(f"models/templates/{name}.jinja").read_text("utf-8")
    return template.replace(_THIS_TURN_ONLY, "if true %}") if _THIS_TURN_ONLY in template else ""


def stored_template(model: Path) -> str:
    """The template in a GGUF file. The gguf package would take seconds over the vocabulary."""
    with model.open("rb") as file:
        after = file.read(_HEADER).partition(_KEY)[2]
    return after[8 : 8 + int.from_bytes(after[:8], "little")].decode(errors="replace")
