"""Token sizes of texts and messages, each counted at most once, and only when it matters."""

from collections.abc import Sequence

from desktop_agent.core.messages import Message
from desktop_agent.core.protocols import TokenCounter
from desktop_agent.core.text import clip

PER_MESSAGE = 8  # tokens of a chat template's own marks
PER_IMAGE = 1200
PER_TOKEN = 4  # characters, where a guess will do


class TokenCounts:
    """A cache of token counts."""

    def __init__(self, counter: TokenCounter) -> None:
        self.known: dict[str, int] = {}
        self._counter = counter

    async def each(self, texts: Sequence[str], enough: int = 0) -> list[int]:
        """Their tokens; or upper bounds, which need no counting, if those sum to `enough`."""
        bounds = [self.known.get(text) or _bytes(text) for text in texts]
        if sum(bounds) <= enough:
            return bounds
        known = self.known
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            known.update(zip(new, await self._counter.count(new), strict=True))
        return [known[text] for text in texts]

    async def messages(self, messages: Sequence[Message], enough: int = 0) -> list[int]:
        texts = [whole_text(message) for message in messages]
        extras = [PER_MESSAGE + PER_IMAGE * len(message.images) for message in messages]
        sizes = await self.each(texts, enough - sum(extras))
        if len(self.known) > 2 * len(texts) + 200:
            self.known = {text: self.known[text] for text in texts if text in self.known}
        return [size + extra for size, extra in zip(sizes, extras, strict=True)]

    async def shorten(self, text: str, tokens: int) -> str:
        """Cut from the middle, saying so, until at most about `tokens` are left."""
        short, keep = text, len(text)
        while keep > 16 and (size := (await self.each([short], tokens))[0]) > tokens:
            keep = keep * tokens * 9 // (size * 10)
            short = clip(text, keep)
        return short


def whole_text(message: Message) -> str:
    text = message.text
    for call in message.calls:
        text += f"\n{call.name} {call.arguments}"
    return text


def _bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))
