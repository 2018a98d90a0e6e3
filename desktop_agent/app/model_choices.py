"""The models that a person can choose from, in groups."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from desktop_agent.app.agents.routing import AUTO
from desktop_agent.core.errors import as_problem
from desktop_agent.core.text import clip, counted, size_text
from desktop_agent.models.presets import PRESETS
from desktop_agent.models.runtime.catalogue import CatalogueEntry

SEARCH = "Search, or type a model's name"


class ModelChoice(NamedTuple):
    name: str
    title: str
    note: str = ""


class ModelGroup(NamedTuple):
    title: str
    choices: list[ModelChoice]
    note: str = ""


def title_of(provider: str) -> str:
    return PRESETS[provider].title if provider in PRESETS else provider or "OPENAI_BASE_URL"


def model_groups(
    embedded: Sequence[CatalogueEntry],
    listed: Mapping[str, Sequence[str] | None],
    auto_count: int,
    current: str,
) -> list[ModelGroup]:
    """`listed` has each server's models, or None while they are being fetched."""
    own = [
        ModelChoice(e.name, e.title, "" if e.installed else f"{size_text(e.size)} download")
        for e in embedded
    ]
    among = f"among {counted(auto_count, 'model')}" if auto_count else "to be set up"
    auto = ModelGroup("A model for each task", [ModelChoice(AUTO, "Auto", among)])
    groups = [ModelGroup("In the app", own), auto]
    for provider, names in listed.items():
        choices = [ModelChoice(name, name.removeprefix(f"{provider}/")) for name in names or ()]
        groups.append(ModelGroup(title_of(provider), choices, "Loading…" * (names is None)))
    if current and all(choice.name != current for group in groups for choice in group.choices):
        groups.append(ModelGroup("In use", [ModelChoice(current, current)]))
    return groups


def listing_failure(provider: str, error: Exception) -> str:
    title, why = title_of(provider), clip(str(as_problem(error)), 300)
    return why if why.startswith(title) else f"{title}: {why}"
