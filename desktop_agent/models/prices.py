"""Prices and context windows from genai-prices, in a worker that soon ends to free its memory."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Usage
from desktop_agent.models.presets import Preset
from desktop_agent.system.worker import Worker

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation


@dataclass(frozen=True, slots=True)
class Quote:
    """A cost in dollars and a window in tokens, each where it is known."""

    cost: float | None = None
    window: int | None = None
    dearer_above: int | None = None  # as in `ModelInfo`
    dearer_by: float = 1


class Prices:
    """Looks prices up. A failure gives an empty quote."""

    def __init__(self) -> None:
        self._worker = Worker("price list", idle=20)

    async def quote(self, preset: Preset, model: str, usage: Usage) -> Quote:
        try:
            found: Quote = await self._worker.call(
                f"{__name__}:look_up", preset.prices, preset.address, model, usage
            )
        except Problem:  # a reply is worth more than its price
            return Quote()
        return found

    async def close(self) -> None:
        await self._worker.close()


def look_up(provider: str, address: str, model: str, usage: Usage) -> Quote:
    """Price some usage of a model. Runs in the worker."""
    from genai_prices.types import TieredPrices

    where = {"provider_id": provider} if provider else {"provider_api_url": address}
    if found := _calculate(model, usage, where):
        quote = Quote(float(found.total_price), found.model.context_window)
        price = found.model_price.input_mtok
        if isinstance(price, TieredPrices) and price.tiers and price.base:
            tier = min(price.tiers, key=lambda tier: tier.start)
            return replace(quote, dearer_above=tier.start, dearer_by=float(tier.price / price.base))
        return quote
    # Whoever serves a model, its window is much the same. Its price is not.
    found = _calculate(model.rpartition("/")[2], usage, {})
    return Quote(None, found.model.context_window if found else None)


def _calculate(model: str, usage: Usage, where: dict[str, str]) -> "PriceCalculation | None":
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cached,
        cache_write_tokens=usage.written,
    )
    try:
        return genai_prices.calc_price(tokens, model, **where)  # type: ignore[call-overload,no-any-return]
    except LookupError:
        return None
