"""The catalogue of embedded models, and their files on disk."""

import asyncio
import hashlib
import os
import re
import shutil
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.model import ModelInfo
from desktop_agent.core.protocols import Progress, Report
from desktop_agent.core.resources import resource
from desktop_agent.system.worker import Worker

_HUB_NAME = re.compile(r"hf:(\w[\w.-]*/\w[\w.-]*)/((?:\w[\w.+-]*/)*\w[\w.+-]*\.gguf)", re.ASCII)
_FILE = "model.gguf"
_CACHE = "cache"


@dataclass(frozen=True, slots=True)
class CatalogueEntry:
    """An embedded model: where it comes from, where it is kept and how it is run."""

    name: str  # "local/small"
    path: Path  # of its GGUF file
    cache: Path  # the folder of what is worked out once for it
    title: str
    description: str = ""
    repository: str = ""  # on Hugging Face; none for a file of the person's own
    revision: str = "main"
    files: dict[str, str] = field(
        default_factory=dict
    )  # each with its SHA-256, or "" for the hub's
    companions: Sequence[str] = ()  # small files that its conversion needs, beyond the usual
    vision: dict[str, str] = field(default_factory=dict)  # as `files`: the one that lets it see
    size: int = 0  # of the download, in bytes
    quantize: str = ""  # the files are safetensors, to be converted to this type
    window: int = 16384
    extra: dict[str, Any] = field(default_factory=dict)  # joins each request
    listed: bool = True
    native_tools: bool = True  # if true, a trial call still has the last word
    weak: bool = False

    @property
    def info(self) -> ModelInfo:
        """Its profile, as far as that is known before it is loaded."""
        return ModelInfo(
            self.name,
            self.window,
            local=True,
            vision=bool(self.vision),
            native_tools=self.native_tools,
            weak=self.weak,
        )

    @property
    def vision_path(self) -> Path:
        return self.path.with_name("vision.gguf")

    @property
    def installed(self) -> bool:
        return self.path.is_file()


class Catalogue:
    """Finds, installs and removes the embedded models in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        data = tomllib.loads(resource("models/embedded.toml").read_text("utf-8"))
        self._aliases: dict[str, list[str]] = data.pop("aliases")
        self._known: dict[str, CatalogueEntry] = {}
        for name, fields in data.items():
            own = folder / fields.pop("folder", name)
            self._known[name] = CatalogueEntry(f"local/{name}", own / _FILE, own / _CACHE, **fields)

    def entries(self) -> list[CatalogueEntry]:
        """The models on offer, best first, then those that were downloaded by name."""
        hub = self._folder / "hf"
        files = sorted(path.parent.relative_to(hub).as_posix() for path in hub.rglob(_FILE))
        named = [self.find(f"local/hf:{f}") for f in files if _HUB_NAME.fullmatch(f"hf:{f}")]
        sized = [
            replace(entry, size=entry.path.stat().st_size) for entry in named if entry.installed
        ]
        return self._offered() + sized

    def find(self, name: str) -> CatalogueEntry:
        short = name.removeprefix("local/")
        if meant := [self._known[each] for each in self._aliases.get(short, ())]:
            return replace(next((e for e in meant if e.installed), meant[0]), name=name)
        if entry := self._known.get(short):
            return entry
        if found := _HUB_NAME.fullmatch(short):
            repository, file = found.groups()
            path = self._folder / "hf" / repository / file / _FILE
            cache, title, about = path.with_name(_CACHE), Path(file).stem, f"From {repository}."
            return CatalogueEntry(name, path, cache, title, about, repository, files={file: ""})
        if short.lower().endswith(".gguf") and not short.startswith("hf:"):
            path = Path(os.path.expanduser(short)).absolute()
            cache = self._folder / _CACHE / hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
            return CatalogueEntry(name, path, cache, path.stem)
        offered = ", ".join(entry.name for entry in self._offered())
        raise Problem(
            f"There is no embedded model called {short}: choose {offered}, "
            "local/PATH.gguf or local/hf:OWNER/REPOSITORY/FILE.gguf.",
            fix=Fix.MODEL,
        )

    async def install(self, entry: CatalogueEntry, report: Report) -> None:
        """Download what is missing. Cancelled, it keeps what it has for the next time."""
        if entry.installed:
            return
        if not entry.repository:
            raise Problem(f"There is no model file at {entry.path}.", fix=Fix.MODEL)
        report(Progress(f"Downloading {entry.title}", 0, entry.size))
        other = next(each for each in self._offered() if each.path != entry.path)
        await _download("install", entry, other, report=report)

    async def remove(self, entry: CatalogueEntry) -> None:
        """Delete a download, whole or not. A file of the person's own stays."""
        if entry.repository and entry.path.parent.exists():
            await asyncio.to_thread(shutil.rmtree, entry.path.parent)

    def _offered(self) -> list[CatalogueEntry]:
        """Each that is listed, or that an alias once installed; under the alias if it has it."""
        aliased = {entry.path: entry for entry in (self.find(f"local/{a}") for a in self._aliases)}
        meant = {f"local/{name}" for names in self._aliases.values() for name in names}
        shown = (e for e in self._known.values() if e.listed or (e.name in meant and e.installed))
        return [aliased.get(entry.path, entry) for entry in shown]


async def install_vision(entry: CatalogueEntry, report: Report | None) -> None:
    """Download the file that lets a model see, unless it is there."""
    if not entry.vision_path.is_file():
        await _download("install_vision", entry, report=report)


async def _download(
    function: str, entry: CatalogueEntry, *more: object, report: Report | None
) -> None:
    hub = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    address = f"{hub}/{entry.repository}/resolve/{entry.revision}"
    worker = Worker("download")
    try:
        function = f"desktop_agent.models.runtime.install:{function}"
        await worker.call(function, entry, address, *more, report=report)
    finally:
        await worker.close()
