"""What the model gets of memory, within a budget of tokens. Everything here may block."""

import re
from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import quote

from desktop_agent.core.messages import Attachment, marked
from desktop_agent.documents.sources import printable
from desktop_agent.memory.entry import MemoryEntry
from desktop_agent.memory.folders import outline
from desktop_agent.memory.index import Index
from desktop_agent.memory.records import Passage

# However large the window, every request pays for these.
MAX_WHOLE_FILE = 50_000
MAX_WHOLE_TOTAL = 200_000
MAX_LISTING = 2_000
MAX_PASSAGES = 8
_PASSAGES_TOKENS = 3_000
_WORTH_PARTING = 500
_PIECE = re.compile(r" ?[A-Z]?[a-z]{1,4}|[0-9]{1,2}|.", re.DOTALL)


# An id stands for one version, so its text never goes stale.
_text = lru_cache(64)(Index.text)
_search = lru_cache(8)(Index.search)  # each step of a turn asks the same question


def estimate(text: str) -> int:
    """On the high side, for the few lines written here: a count would need the vocabulary."""
    return len(_PIECE.findall(text))


def link(name: str) -> str:
    return f"memory:{quote(name)}"


def whole_cost(held: MemoryEntry, numbered: bool) -> int:
    assert held.record
    lines = held.record.lines if numbered else 0
    wrappings = _wrapped(held, ["", ""] if _may_part(held) else [""])
    return held.record.tokens + 3 * lines + max(0, lines - 999) + sum(map(estimate, wrappings))


def choose_whole(helds: Sequence[MemoryEntry], budget: int, numbered: bool) -> set[MemoryEntry]:
    """Pinned files have first call on the budget, then the newest."""
    ranked = sorted(helds, key=lambda held: held.pinned)[::-1]
    costs = {held: whole_cost(held, numbered) for held in ranked if held.record}

    def fill(room: int) -> set[MemoryEntry]:
        chosen = set()
        room = min(room, MAX_WHOLE_TOTAL)
        for held, cost in costs.items():
            if cost <= room and (held.pinned or cost <= MAX_WHOLE_FILE):
                chosen.add(held)
                room -= cost
        return chosen

    chosen = fill(budget)
    rest = [held for held in helds if held not in chosen]
    if not rest:
        return chosen
    reserve = _told_room(rest, budget)
    if any(held.holding for held in rest):
        reserve += min(budget * 2 // 5, _PASSAGES_TOKENS)
    return fill(budget - reserve)


def whole(held: MemoryEntry, index: Index, numbered: bool) -> list[Attachment]:
    assert held.record
    text = _text(index, held.record.id).removesuffix("\n")
    if numbered and held.record.lines:
        text = "\n".join(f"{n}| {line}" for n, line in enumerate(text.split("\n"), 1))
    texts = _wrapped(held, held.parts.of(text) if _may_part(held) else [text])
    cost, size = whole_cost(held, numbered), sum(map(len, texts))
    return [
        Attachment(f"{kind}:{held.source}", part, cost * len(part) // size)
        for kind, part in zip(("file", "rest"), texts, strict=False)
    ]


def listing(held: MemoryEntry, room: int) -> str:
    """As many names as fit, or nothing if even the count of them does not."""
    assert held.holding
    names = held.holding.names
    facts = {"name": held.name, "path": printable(held.source), "files": len(names)}
    facts |= {"note": f"Its files are searched, not shown whole. {held.holding.note}"}
    shown = min(len(names), room // 3)
    while (cost := estimate(text := marked("folder", outline(names, shown), **facts))) > room:
        if not shown:
            return ""
        shown = shown * room // cost
    return text


def status(held: MemoryEntry) -> str:
    """The line that stands in for what is not sent."""
    if held.state == "missing":
        return f"{held.name} is missing: it has been deleted or moved."
    if not held.holding:
        return f"{held.name} is unread. {held.error}".strip()
    size = f"{held.holding.tokens:,} tokens"
    where = printable(held.source)
    return (
        f"{held.name} ({where}, {size}) is searched, not shown whole. {held.holding.note}".strip()
    )


def attachments(
    helds: Sequence[MemoryEntry], index: Index, question: str, budget: int, numbered: bool
) -> list[Attachment]:
    """In an order that changes little from one request to the next, passages last."""
    chosen = choose_whole(helds, budget, numbered)
    helds = sorted(helds, key=lambda held: not held.pinned)
    result = [part for held in helds if held in chosen for part in whole(held, index, numbered)]
    left = budget - sum(attachment.tokens or 0 for attachment in result)
    rest = [held for held in helds if held not in chosen]
    room = min(left, max(_told_room(rest, budget), left // 3))
    told = []
    for held in rest:
        if _is_listed(held) and (text := listing(held, listing_room(rest, budget))):
            result.append(Attachment(f"folder:{held.source}", text))
            left -= estimate(text)
            room -= estimate(text)
        else:
            told.append(held)
    if text := _statuses(told, room):
        result.append(Attachment("memory", text))
        left -= estimate(text)
    searched = [held for held in rest if held.holding]
    # A small window means a slow model, which should not have to read all that would fit.
    room = min(left, _PASSAGES_TOKENS, max(budget // 2, 400))
    if text := found(searched, index, question, room, or_openings=True):
        result.append(Attachment("passages", text))
    return result


def listing_room(helds: Sequence[MemoryEntry], budget: int) -> int:
    return min(MAX_LISTING, budget // 4 // max(1, sum(map(_is_listed, helds))))


def found(
    helds: Sequence[MemoryEntry],
    index: Index,
    question: str,
    budget: int,
    *,
    or_openings: bool = False,
) -> str:
    """The best passages that fit, each with the link that cites it."""
    places = {record.id: (held, source) for held in helds for source, record in held.documents()}
    if not places:
        return ""
    note = "Best matches only. Cite one by copying its link."
    passages = _search(index, tuple(places), question, MAX_PASSAGES)
    if not passages and or_openings:
        note = "Nothing matched the question, so these are only the first lines."
        passages = index.openings(list(places), MAX_PASSAGES // 2)
    budget -= estimate(marked("passages", "", note=note))
    shown: list[str] = []
    for passage in passages:
        held, source = places[passage.document]
        heading = "\n".join(
            filter(None, [_citation(held.name_of(source), passage), passage.header])
        )
        text = passage.text.removeprefix(f"[{passage.label}]\n").strip("\n")
        budget -= estimate(heading) + 2
        if passage.tokens <= budget:
            shown.append(f"{heading}\n{text}")
        elif not shown and budget > 20:
            while (cost := estimate(text) + 2) > budget:
                text = text[: len(text) * budget // cost]
            shown.append(f"{heading}\n{text} …")
        budget -= passage.tokens
    return marked("passages", "\n\n".join(shown), note=note) if shown else ""


def _citation(name: str, passage: Passage) -> str:
    place, fragment = passage.label.replace("page ", "p. ", passage.page > 0), ""
    if passage.page:
        fragment = f"#page={passage.page}"
    elif passage.line:
        line = passage.line + len(passage.text) - len(passage.text.lstrip("\n"))
        place, fragment = f"line {line}", f"#line={line}"
    title = re.sub(r"([\[\]\\])", r"\\\1", f"{name} {place}".strip())
    return f"[{title}]({link(name)}{fragment})"


def _may_part(held: MemoryEntry) -> bool:
    return held.record is not None and held.record.tokens >= _WORTH_PARTING


def _wrapped(held: MemoryEntry, parts: list[str]) -> list[str]:
    facts = {"name": held.name, "path": printable(held.source), "link": link(held.name)}
    if held.holding and held.holding.note:
        facts["note"] = held.holding.note
    if len(parts) == 1:
        return [marked("file", parts[0], **facts)]
    return [
        marked("file", parts[0], **facts, part="1 of 2: the start; the file goes on in part 2"),
        marked("file", parts[1], name=held.name, part="2 of 2: the rest, to its end"),
    ]


def _is_listed(held: MemoryEntry) -> bool:
    return held.kind == "folder" and held.holding is not None


def _told_room(helds: Sequence[MemoryEntry], budget: int) -> int:
    """Tokens to set aside for listings and for the lines on what is not sent."""
    listed = sum(map(_is_listed, helds))
    lines = sum(estimate(status(held)) + 1 for held in helds if not _is_listed(held))
    return listed * listing_room(helds, budget) + min(lines + 40, budget // 4)


def _statuses(helds: Sequence[MemoryEntry], room: int) -> str:
    lines = [status(held) for held in helds]
    costs = [estimate(line) + 1 for line in lines]
    room -= estimate(marked("memory", ""))
    if sum(costs) <= room:
        return marked("memory", "\n".join(lines)) if lines else ""
    more = "{} files in memory are not shown: search them."
    room -= estimate(more.format(len(lines)))
    if room < 0:
        return ""
    shown = []
    for line, cost in zip(lines, costs, strict=True):
        if cost <= room:
            shown.append(line)
            room -= cost
    return marked("memory", "\n".join([*shown, more.format(len(lines) - len(shown))]))
