"""The catalogue of embedded models, and their files on disk."""

import asyncio
import os
import re
import shutil
import tomllib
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


@dataclass(frozen=True, slots=True)
class CatalogueEntry:
    """An embedded model: where it comes from, where it is kept and how it is run."""

    name: str  # "local/small"
    path: Path  # of its GGUF file
    title: str
    description: str = ""
    repository: str = ""  # on Hugging Face; none for a file of the person's own
    revision: str = "main"
    file: str = ""
    sha256: str = ""  # else the one that the hub gives
    size: int = 0  # of the download, in bytes
    quantize: str = ""  # the file is safetensors, to be converted to this type
    window: int = 16384
    extra: dict[str, Any] = field(default_factory=dict)  # joins each request
    listed: bool = True
    native_tools: bool = True  # if true, the model's own template still has the last word
    weak: bool = False

    @property
    def info(self) -> ModelInfo:
        """Its profile, as far as that is known before it is loaded."""
        return ModelInfo(
            self.name, self.window, local=True, native_tools=self.native_tools, weak=self.weak
        )

    @property
    def installed(self) -> bool:
        return self.path.is_file()


class Catalogue:
    """Finds, installs and removes the embedded models in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        data = tomllib.loads(resource("models/embedded.toml").read_text("utf-8"))
        self._known = {
            name: CatalogueEntry(f"local/{name}", folder / name / _FILE, **fields)
            for name, fields in data.items()
        }

    def entries(self) -> list[CatalogueEntry]:
        """The models on offer, best first, then those that were downloaded by name."""
        hub = self._folder / "hf"
        files = sorted(path.parent.relative_to(hub).as_posix() for path in hub.rglob(_FILE))
        named = [self.find(f"local/hf:{f}") for f in files if _HUB_NAME.fullmatch(f"hf:{f}")]
        sized = [
            replace(entry, size=entry.path.stat().st_size) for entry in named if entry.installed
        ]
        return [entry for entry in self._known.values() if entry.listed] + sized

    def find(self, name: str) -> CatalogueEntry:
        short = name.removeprefix("local/")
        if entry := self._known.get(short):
            return entry
        if found := _HUB_NAME.fullmatch(short):
            repository, file = found.groups()
            path = self._folder / "hf" / repository / file / _FILE
            return CatalogueEntry(
                name, path, Path(file).stem, f"From {repository}.", repository, file=file
            )
        if short.lower().endswith(".gguf") and not short.startswith("hf:"):
            path = Path(os.path.expanduser(short)).absolute()
            return CatalogueEntry(name, path, path.stem)
        offered = ", ".join(entry.name for entry in self._known.values() if entry.listed)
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
        hub = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
        other = next(e for e in self._known.values() if e.listed and e.name != entry.name)
        worker = Worker("download")
        try:
            function = "desktop_agent.models.runtime.install:install"
            await worker.call(function, entry, hub, other, report=report)
        finally:
            await worker.close()

    async def remove(self, entry: CatalogueEntry) -> None:
        """Delete a download, whole or not. A file of the person's own stays."""
        if entry.repository and entry.path.parent.exists():
            await asyncio.to_thread(shutil.rmtree, entry.path.parent)
