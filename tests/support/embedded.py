"""Real embedded models for tests, downloaded once and kept between runs."""

import os
import shutil

import platformdirs

from desktop_agent.models.runtime.catalogue import Catalogue

CACHE = platformdirs.user_cache_path("desktop-agent-tests", False) / "models"


async def provide(home, name="local/tiny"):
    """Put a model into the app's home as if it had been installed there, and return its name."""
    cache = Catalogue(CACHE)
    await cache.install(kept := cache.find(name), lambda progress: None)
    target = Catalogue(home / "models").find(name).path
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(kept.path, target)
    except OSError:  # another file system
        shutil.copy(kept.path, target)
    return name
