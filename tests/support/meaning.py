"""The real embedding model, downloaded once for all tests."""

import platformdirs

from desktop_agent.memory.meaning import model

MODELS = platformdirs.user_cache_path("desktop-agent-tests", False) / "models"


def provide(home):
    """Put the model into the app's home as if it had been downloaded there."""
    list(model.fetch(kept := MODELS / model.NAME))
    (home / "models").mkdir(exist_ok=True)
    (home / "models" / model.NAME).symlink_to(kept)
    return kept
