"""Getting a model onto the disk, and the settings that it runs with."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnxruntime  # type: ignore[import-untyped]

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.protocols import Progress
from desktop_agent.speech.options import Download


def fetch(model: Download) -> Iterator[Progress]:
    """Download those of a model's files that are missing."""
    if all((model.folder / name).exists() for name in model.files):
        return
    # Slow to import, and seldom needed.
    from filelock import FileLock

    from desktop_agent.system.downloads import download

    yield Progress(f"Downloading {model.title}")
    model.folder.mkdir(parents=True, exist_ok=True)
    with FileLock(Path(f"{model.folder}.lock")):
        for name in model.files:
            yield from download(f"{model.address}/{name}", model.folder / name, model.title)


@contextmanager
def loading(model: Download) -> Iterator[Any]:
    """Give an onnxruntime session's options, and turn a failure to load into a `Problem`."""
    options = onnxruntime.SessionOptions()
    # Threads that spin while they wait starve the microphone and the window on a small computer.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        yield options
    except Exception:  # onnxruntime's errors have no base class of their own
        sentence = f"Could not load {model.title}; delete {model.folder} to download it again."
        raise Problem(sentence, fix=Fix.RETRY) from None
