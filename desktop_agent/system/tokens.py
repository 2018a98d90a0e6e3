"""Token counts from the shipped o200k_base vocabulary, with no network."""

import os
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from desktop_agent.core.resources import resource

if TYPE_CHECKING:
    from tiktoken import Encoding

# tiktoken's time is quadratic in a run without breaks, and it panics on a very long one.
_CHUNK = 4000


@cache
def _encoding() -> "Encoding":
    import tiktoken

    os.environ["TIKTOKEN_CACHE_DIR"] = str(resource("tokens"))
    return tiktoken.get_encoding("o200k_base")


def count(text: str) -> int:
    """Count in this process. Only a worker should: the vocabulary takes 70 MB."""
    encode = _encoding().encode_ordinary
    return sum(len(encode(text[at : at + _CHUNK])) for at in range(0, len(text), _CHUNK))


def count_all(texts: Sequence[str]) -> list[int]:
    return [count(text) for text in texts]


class TokenCounter:
    """Counts tokens in a worker process."""

    def __init__(self) -> None:
        from desktop_agent.system.worker import Worker  # with asyncio, which a child can skip

        self._worker = Worker("token counter", idle=120)

    async def count(self, texts: Sequence[str]) -> list[int]:
        counts: list[int] = await self._worker.call(f"{__name__}:count_all", list(texts))
        return counts

    async def close(self) -> None:
        await self._worker.close()
