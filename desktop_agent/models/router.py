"""Ranks the enabled models for a piece of work, with the reason for each."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from desktop_agent.core.model import ModelInfo
from desktop_agent.core.resources import resource
from desktop_agent.core.tasks import Difficulty

_STRENGTH_FOR = {"easy": 1, "medium": 2, "hard": 3}
_SIZE = re.compile(r"(?<![\d.a-z])(\d+(?:\.\d+)?)b\b")
_VERSION = re.compile(r"\b([a-z]+)-(?:[a-z]+-)?(\d(?:[.-]\d(?!\d))?)(?!\d|b)")


@dataclass(frozen=True, slots=True)
class Needs:
    """What a piece of work needs from a model."""

    difficulty: Difficulty = "medium"
    tools: bool = False  # more of them than a weak model is offered
    vision: bool = False
    tokens: int = 0
    above: int = -1  # the strength of a model that has failed at it


@dataclass(frozen=True, slots=True)
class Candidate:
    """A model that could be chosen, with its price and its record of tasks."""

    info: ModelInfo
    price: float | None  # dollars for a million tokens of typical work
    passed: int = 0  # tasks
    failed: int = 0

    @property
    def strength(self) -> int:
        """From 0 to 4: its tier, less what it has lost by its age."""
        return 0 if self.info.weak else max(self._tier - int(self.age * 1.5), 1)

    @property
    def age(self) -> float:
        """How many generations it is behind its family's present one, if its name tells."""
        found = _VERSION.search(self.info.name.lower())
        present: float = _known()["generations"].get(found[1], 0) if found else 0
        return max(present - float(found[2].replace("-", ".")), 0) if found else 0

    def price_at(self, tokens: int) -> float | None:
        """Its price for work of this size, which may fall into a dearer tier."""
        dearer = self.info.dearer_above and tokens > self.info.dearer_above
        return self.price * self.info.dearer_by if self.price and dearer else self.price

    @property
    def _tier(self) -> int:
        """By its name where that tells, else by its size or its price."""
        name = self.info.name.lower()
        for pattern, tier in _known()["tiers"].items():
            if re.search(pattern, name):
                return int(tier)
        if size := _SIZE.search(name):
            return 1 + (float(size[1]) >= 20) + (float(size[1]) >= 200)
        return 1 + (self.price >= 0.5) + (self.price >= 2.5) if self.price else 2

    @property
    def success(self) -> float:
        """Its share of tasks passed, starting from the benefit of the doubt."""
        return (self.passed + 2) / (self.passed + self.failed + 2.5)


def rank(candidates: Sequence[Candidate], needs: Needs) -> list[tuple[Candidate, str]]:
    """Sort the candidates, best first, each with the reason to give if it is chosen."""
    wanted = _STRENGTH_FOR[needs.difficulty]

    def order(candidate: Candidate) -> tuple[object, ...]:
        # A poor record counts as one step weaker, and makes each success dearer.
        strength = candidate.strength - (candidate.success < 0.5)
        price = candidate.price_at(needs.tokens)
        price = (1e6 if price is None else price + 0.01) / candidate.success
        short = max(wanted - strength, 0)
        # Of two that fall equally short, the newer is likelier to manage.
        return len(_lacks(candidate, needs)), short, short and candidate.age, price, -strength

    able = (candidate for candidate in candidates if candidate.strength > needs.above)
    return [(candidate, _reason(candidate, needs)) for candidate in sorted(able, key=order)]


def _lacks(candidate: Candidate, needs: Needs) -> list[str]:
    info = candidate.info
    lacking = {
        "the tools": needs.tools and info.weak,
        "vision": needs.vision and not info.vision,
        "the room": needs.tokens > info.window * 2 // 3,
    }
    return [what for what, lacks in lacking.items() if lacks]


def _reason(candidate: Candidate, needs: Needs) -> str:
    work = f"{needs.difficulty} work{' with pictures' * needs.vision}"
    if lacks := _lacks(candidate, needs):
        reason = f"the best there is, though it lacks {' and '.join(lacks)}"
    elif needs.above >= 0:
        reason = "stronger than the model that failed"
    elif candidate.strength < _STRENGTH_FOR[needs.difficulty]:
        reason = f"the strongest there is for {work}"
    else:
        reason = f"{'the cheapest' if candidate.price is not None else 'one'} that suits {work}"
    tried = candidate.passed + candidate.failed
    return f"{reason}; has passed {candidate.passed} of {tried} tasks" if tried else reason


@cache
def _known() -> dict[str, dict[str, float]]:
    return tomllib.loads(resource("models/strength.toml").read_text("utf-8"))
