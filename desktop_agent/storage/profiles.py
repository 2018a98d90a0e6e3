"""Agents: named profiles. The person's own are kept in the settings, over the shipped ones."""

import tomllib
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.resources import resource
from desktop_agent.storage.settings_file import SettingsFile

DEFAULT = "general"


@dataclass(frozen=True, slots=True)
class Profile:
    name: str
    description: str = ""
    prompt: str = "{default}"  # with tags; see app/agents/overrides.py
    prompt_file: str = ""  # read for each request, in place of `prompt`
    model: str = ""
    tools: tuple[str, ...] = ()  # names of tools or families; none means all
    pinned: tuple[str, ...] = ()  # files and folders


class Profiles:
    def __init__(self, settings: SettingsFile) -> None:
        self._settings = settings

    def all(self) -> list[Profile]:
        return [_profile(name, saved) for name, saved in self._records().items()]

    def get(self, name: str) -> Profile:
        records, name = self._records(), name.strip().lower() or DEFAULT
        if name not in records:
            raise Problem(
                f"There is no agent named {name}. There are: {', '.join(records)}.",
                fix=Fix.SETTINGS,
            )
        return _profile(name, records[name])

    def shipped(self, name: str) -> bool:
        return name in _shipped()

    def save(self, profile: Profile) -> None:
        record = {key: list(v) if isinstance(v, tuple) else v for key, v in asdict(profile).items()}
        del record["name"]
        if not (name := profile.name.strip().lower()):
            raise Problem("An agent needs a name.")
        self._settings.change(agents=self._settings.fresh().agents | {name: record})

    def delete(self, name: str) -> None:
        """A shipped agent goes back to how it came."""
        own = self._settings.fresh().agents
        self._settings.change(agents={other: own[other] for other in own if other.lower() != name})

    def _records(self) -> dict[str, dict[str, Any]]:
        own = self._settings.now.agents  # perhaps written by hand
        return _shipped() | {name.lower(): record for name, record in own.items()}


@cache
def _shipped() -> dict[str, dict[str, Any]]:
    return tomllib.loads(resource("agents.toml").read_text("utf-8"))


def _profile(name: str, saved: dict[str, Any]) -> Profile:
    def listed(key: str) -> tuple[str, ...]:
        value = saved.get(key) or []
        return tuple(map(str, value if isinstance(value, list) else [value]))

    texts = {
        k: str(saved[k]) for k in ("description", "prompt", "prompt_file", "model") if k in saved
    }
    return Profile(name, **texts, tools=listed("tools"), pinned=listed("pinned"))
