"""The speech settings, and the catalogue of recognisers and voices."""

import os
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.resources import resource

CLOUD = "cloud"
AUTO = "auto"
READABLE_SUFFIXES = frozenset(
    {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aiff", ".aif", ".caf"}
)
WRITABLE_SUFFIXES = (".wav", ".flac", ".ogg", ".mp3")


@dataclass(frozen=True, slots=True)
class Options:
    """What the person has chosen in Settings."""

    microphone: str = ""  # one of `devices.microphones()`; empty is the system's default
    recogniser: str = "base"  # one of `recognisers()`
    language: str = AUTO  # one of `languages()`
    voice: str = "ljspeech"  # one of `voices()`
    cloud_recognition_model: str = ""  # empty is the catalogue's
    cloud_voice_model: str = ""


@dataclass(frozen=True, slots=True)
class Choice:
    """A recogniser or a voice, as Settings offers it."""

    title: str
    description: str


@dataclass(frozen=True, slots=True)
class Download:
    """A model's files: where they come from and where they are kept."""

    title: str
    address: str
    files: tuple[str, ...]
    folder: Path


@cache
def _local() -> dict[str, Any]:
    return tomllib.loads(resource("speech/models.toml").read_text("utf-8"))


@cache
def cloud_models() -> dict[str, Any]:
    return tomllib.loads(resource("models/speech.toml").read_text("utf-8"))


def recognisers() -> dict[str, Choice]:
    return _choices("recognisers") | {CLOUD: Choice("OpenAI", "Sends your speech to OpenAI.")}


def voices() -> dict[str, Choice]:
    return _choices("voices") | {
        f"{CLOUD}/{name}": Choice(f"{name.title()} (OpenAI)", "Sends the text to OpenAI.")
        for name in cloud_models()["voices"]
    }


def languages() -> list[str]:
    return [AUTO, *_local()["whisper"]["languages"].split()]


def whisper_download(name: str, folder: Path) -> Download:
    entry = _entry("recognisers", name, "speech recogniser")
    files = tuple(_local()["whisper"]["files"])
    return Download(entry["title"], _address(entry), files, folder / f"whisper-{name}")


def voice_download(name: str, folder: Path) -> Download:
    entry = _entry("voices", name, "voice")
    title = f"{entry['title']}'s voice"
    return Download(title, _address(entry), tuple(entry["files"]), folder / f"voice-{name}")


def _choices(kind: str) -> dict[str, Choice]:
    return {name: Choice(e["title"], e["description"]) for name, e in _local()[kind].items()}


def _entry(kind: str, name: str, noun: str) -> Any:
    if name not in _local()[kind]:
        known = ", ".join(_local()[kind])
        raise Problem(f"There is no {noun} called {name}; try {known}.", fix=Fix.SETTINGS)
    return _local()[kind][name]


def _address(entry: dict[str, Any]) -> str:
    hub = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    return f"{hub}/{entry['source']}"
