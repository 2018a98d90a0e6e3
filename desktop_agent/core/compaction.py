"""Compaction: the model summarises older messages, so that a conversation never overflows."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.messages import Message, Usage, marked
from desktop_agent.core.model import Finish, Model, Request, Text, WasReasoning
from desktop_agent.core.resources import prompt
from desktop_agent.core.text import counted
from desktop_agent.core.token_counts import PER_MESSAGE, TokenCounts, whole_text

MOST_PASSES = 8  # bounds the wait after a switch from a huge window to a tiny one
MOST_TOKENS = 4000
MOST_QUOTED = 20_000  # tokens of the person's own messages
SHORTEST_QUOTE = 120  # tokens; a message that long is never cut


async def compact(
    model: Model,
    messages: Sequence[Message],
    said: Sequence[Message],
    sizes: TokenCounts,
    room: int,
    keep: bool = True,
) -> Message:
    """A summary of enough older messages that it and the rest take at most `room` tokens.

    `said` are the person's own messages. Those that it stands in for are quoted beside it, since
    any of them may hold a standing instruction. Without `keep`, only the last step stays.
    """
    each = await sizes.messages(messages)
    question = max(at for at, message in enumerate(messages) if message.role == "user")
    limit = min(room // 5, MOST_TOKENS)
    spare = room - limit - 3 * PER_MESSAGE - each[question]
    if spare < 0 or len(messages) == 1:
        raise Problem(
            f"This message is about {each[question]:,} tokens, and {model.info.name} has room for "
            f"{max(spare + each[question], 0):,}. Shorten it, drop the text in as a file, or pick "
            "a model with a larger window.",
            fix=Fix.MODEL,
        )
    quoted = min(spare // 4, MOST_QUOTED)
    spare -= quoted
    each[question] = 0  # it is kept whatever happens, and paid for above
    cut, kept = len(messages), 0
    for at in range(len(messages) - 1, 0, -1):
        kept += each[at]
        # Keep the last step if it can be; otherwise leave room, so that compaction is rare.
        if kept > (spare if cut == len(messages) else keep * spare // 3):
            break
        if messages[at].role != "tool":
            cut = at
    text, usage = await _summarise(model, messages[:cut], sizes, room - limit, limit)
    staying = {message.id for message in (messages[question], *messages[cut:])}
    words = await _quote([m.text for m in said if m.id not in staying], sizes, quoted)
    covers = next(message.id for message in reversed(messages[:cut]) if message.id)
    return Message("summary", text, data=words, model=model.info.name, usage=usage, covers=covers)


async def complete(model: Model, request: Request) -> tuple[str, Usage]:
    """One reply, for work that the person does not watch."""
    text, usage = "", Usage()
    async with aclosing(model.stream(request)) as parts:
        async for part in parts:
            if isinstance(part, Text):
                text += part.text
            elif isinstance(part, WasReasoning):
                text = ""
            elif isinstance(part, Finish):
                usage = part.usage or usage
    return text.strip(), usage


async def _quote(said: Sequence[str], sizes: TokenCounts, room: int) -> str:
    """The person's messages in `room` tokens. Long ones lose their middle, and then the list."""
    heading = prompt("earlier-messages")
    texts = [f"- {text.strip()}" for text in dict.fromkeys(said) if text.strip()]
    first, *each = await sizes.each([heading, *texts])
    room -= first + len(texts)
    most = max(each, default=0)
    while most > SHORTEST_QUOTE and sum(min(size, most) for size in each) > room:
        most = max(most * 3 // 4, SHORTEST_QUOTE)
    kept = {}
    # From both ends inwards, since rules tend to be set at the start and amended later.
    for at in sorted(range(len(texts)), key=lambda at: min(at, len(texts) - 1 - at)):
        if (size := min(each[at], most)) <= room:
            kept[at], room = await sizes.shorten(texts[at], most), room - size
    return "\n".join((heading, *(kept[at] for at in sorted(kept)))) if kept else ""


async def _summarise(
    model: Model, messages: Sequence[Message], sizes: TokenCounts, per_pass: int, limit: int
) -> tuple[str, Usage]:
    lines = []
    for at, message in enumerate(messages):
        lines.append(await sizes.shorten(f"{message.role}: {whole_text(message)}", per_pass // 2))
        if at % 1000 == 999:
            await asyncio.sleep(0)  # the window draws on this loop
    passes: list[list[str]] = []
    filled = per_pass
    for line, size in zip(lines, await sizes.each(lines, per_pass), strict=True):
        if filled + size > per_pass:
            passes.append([])
            filled = 0
        passes[-1].append(line)
        filled += size
    unread = sum(map(len, passes[1 : 1 - MOST_PASSES]))
    del passes[1 : 1 - MOST_PASSES]  # the first holds the goal, or the summary before this one
    summary, total = "", Usage(cost=0)
    for part in passes:
        asked = marked("conversation", "\n\n".join((summary, *part)).strip())
        ask = Message("user", f"{asked}\n\n{prompt('summary').format(words=limit // 2)}")
        text, usage = await complete(model, Request(prompt("summariser"), (ask,), limit=limit))
        summary, total = await sizes.shorten(text or summary, limit * 4 // 5), total + usage
    unread = unread if summary else len(messages)
    left_out = f"\n\n({counted(unread, 'earlier message')} left out.)" if unread else ""
    return (summary + left_out).strip(), total
