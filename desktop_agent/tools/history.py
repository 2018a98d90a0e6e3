"""The search of earlier conversations."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from desktop_agent.core.actions import Action, Effect, Result
from desktop_agent.core.conversation import branch_to, newest_below
from desktop_agent.core.masks import CONTEXT, Mask, mask_part
from desktop_agent.core.message_links import linked_message, message_link
from desktop_agent.core.messages import Message, marked
from desktop_agent.core.text import counted, headline, well_formed
from desktop_agent.core.toolbox import USUAL
from desktop_agent.core.tools import tool
from desktop_agent.memory.search_terms import substrings
from desktop_agent.storage.recall import Match
from desktop_agent.tools.context import ToolContext, running

MOST_CONVERSATIONS = 5
MOST_HITS = 2  # messages of one conversation, each with its question or its answer
EXCERPT = 600  # characters of one message in a search
PAGE = 12_000  # characters of a conversation that is read by its link

HOW_TO_CITE = (
    "Cite a message by its link, as [title of the conversation](link). "
    "To read on from a message, give its link as the query."
)
NOTHING = "No earlier conversation was found. Only the same words match, so try others."


@dataclass(frozen=True, slots=True)
class Excerpt:
    """What a search shows of one conversation, with its secrets masked."""

    match: Match
    title: str
    passages: tuple[tuple[Message, str], ...]

    @property
    def for_model(self) -> str:
        id = self.match.conversation
        said = (f"[{_byline(m)}, {message_link(id, m.id)}]\n{text}" for m, text in self.passages)
        return marked("earlier_conversation", "\n\n".join(said), title=self.title)

    @property
    def for_person(self) -> str:
        said = (f"{_byline(message)}: {text}" for message, text in self.passages)
        return "\n".join((f"“{self.title}”", *said))


@tool(effect=Effect.READ, family=USUAL)
async def search_history(context: ToolContext, query: str) -> Action:
    """Search the user's earlier conversations with you, by a few keywords. Empty: the latest."""

    async def search() -> Result:
        found = await _permitted(context, await _excerpts(context, query.strip()))
        if not found:
            return Result(NOTHING, status="nothing found", output="")
        return Result(
            "\n".join((*(each.for_model for each in found), HOW_TO_CITE)),
            status=counted(len(found), "conversation"),
            output=_for_person(found),
        )

    title = f"Search earlier conversations for “{headline(query)}”"
    if linked_message(query) or not query.strip():
        title = "Look at earlier conversations"
    return Action(Effect.READ, title, running(search))


async def _permitted(context: ToolContext, ranked: Sequence[Excerpt]) -> list[Excerpt]:
    """The best that the model may have. It cannot tell a refusal from there being no more."""
    access, cloud = context.history_access, [each for each in ranked if not each.match.local]
    # The person is not asked about one that fits worse than what needs no question.
    least = cloud[0].match.words if cloud and access.leaves_computer() else 0
    best = [e for e in ranked if not e.match.local or e.match.words >= least][:MOST_CONVERSATIONS]
    local = [each for each in best if each.match.local]
    return best if not local or await access.permits_local(_for_person(local)) else cloud


async def _excerpts(context: ToolContext, query: str) -> list[Excerpt]:
    history, conversation = context.history, context.conversation
    own = conversation.state.owner or conversation.id
    link = linked_message(query)
    words = [] if link else substrings(query)
    if link:
        matches = await history.match_by_id(link[0], own)
    else:
        matches = (
            await history.matches(words, own, MOST_CONVERSATIONS) if words or not query else []
        )
    if not matches:
        return []
    states = [await history.state(match.conversation) for match in matches]
    mask = await context.history_access.mask([f for state in states for f in state.folders])
    excerpts = []
    # A fork has the messages of its origin. What is local must not change what else is shown.
    shown: dict[bool, set[str]] = {True: set(), False: set()}
    for match, state in zip(matches, states, strict=True):
        messages = await history.messages(match.conversation)
        if link:
            found = _page(messages, link[1], state.head, mask)
        else:
            hits = [id for id in match.messages if id not in shown[match.local]]
            found = _passages(messages, hits if words else None, state.head, words, mask)
        if passages := await asyncio.to_thread(tuple, found):
            shown[match.local].update(match.messages)
            title = await asyncio.to_thread(_masked_title, match.title, messages, mask)
            excerpts.append(Excerpt(match, title, passages))
    return excerpts


def _passages(
    messages: Sequence[Message],
    hits: Sequence[str] | None,
    head: str | None,
    words: Sequence[str],
    mask: Mask,
) -> Iterator[tuple[Message, str]]:
    """The best messages with their questions or answers, in order. With no `hits`, the last."""
    pattern = re.compile("|".join(map(re.escape, words)), re.IGNORECASE)
    if hits is None:
        hits = [message.id for message in _spoken(branch_to(messages, head))[-1:]]
    chosen: dict[str, str] = {}
    for hit in hits[:MOST_HITS]:
        exchange = _exchange(_branch_through(messages, hit, head), hit)
        texts = {message.id: _excerpt(message.text, pattern, mask) for message in exchange}
        if hit in texts and pattern.search(texts[hit]):  # or else the words were within a secret
            chosen |= texts
    yield from ((message, chosen[message.id]) for message in messages if message.id in chosen)


def _page(
    messages: Sequence[Message], first: str, head: str | None, mask: Mask
) -> Iterator[tuple[Message, str]]:
    """The messages from this one on. The last is cut short where the page ends."""
    branch, room = _spoken(_branch_through(messages, first, head)), PAGE
    for message in branch[next((at for at, m in enumerate(branch) if m.id == first), 0) :]:
        yield message, _part(message.text, 0, room, mask)
        if (room := room - len(message.text) - 80) <= 0:
            return


def _branch_through(messages: Sequence[Message], id: str, head: str | None) -> list[Message]:
    """The current branch if the message is on it, or else the newest that it is on."""
    current = branch_to(messages, head)
    if not id or any(message.id == id for message in current):
        return current
    return branch_to(messages, newest_below(messages, id))


def _exchange(branch: Sequence[Message], id: str) -> list[Message]:
    """A question with its last answer, or an answer with its question."""
    turns: list[list[Message]] = [[]]
    for message in _spoken(branch):
        turns += [[]] if message.role == "user" else []
        turns[-1].append(message)
    for turn in turns:
        if hit := next((message for message in turn if message.id == id), None):
            return [turn[0], turn[-1] if hit is turn[0] else hit]
    return []


def _spoken(messages: Sequence[Message]) -> list[Message]:
    return [m for m in messages if m.role in ("user", "assistant") and m.text.strip()]


def _excerpt(text: str, pattern: re.Pattern[str], mask: Mask) -> str:
    """The part of a text that holds most of the words."""
    places = [(found.start(), found[0].lower()) for found in islice(pattern.finditer(text), 300)]

    def words_from(start: int) -> int:
        return len({word for at, word in places if start <= at < start + EXCERPT * 2 // 3})

    best = max((at for at, _ in places), key=words_from, default=0)
    start = max(min(best - EXCERPT // 4, len(text) - EXCERPT), 0)
    return _part(text, start, start + EXCERPT, mask)


def _part(text: str, start: int, end: int, mask: Mask) -> str:
    part = mask_part(mask, text, start, end).strip()
    return f"{'…' * bool(start)}{part}{'…' * (end < len(text))}"


def _masked_title(title: str, messages: Sequence[Message], mask: Mask) -> str:
    """A title is the start of a message, so a secret can lie across its end."""
    for message in messages:
        if message.role == "user" and title.startswith(headline(message.text) or "\0"):
            rest = title.removeprefix(headline(message.text))
            title = headline(mask(message.text[:CONTEXT])) + rest
            break
    return headline(mask(well_formed(title)), 100)


def _byline(message: Message) -> str:
    return f"{message.role.capitalize()}, {datetime.fromtimestamp(message.created):%Y-%m-%d %H:%M}"


def _for_person(excerpts: Sequence[Excerpt]) -> str:
    return "\n\n".join(each.for_person for each in excerpts)
