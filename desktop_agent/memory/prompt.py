"""Builds what the model gets of memory, within a budget of tokens. All of it may block."""

import re
from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import quote

from desktop_agent.core.messages import Attachment, marked
from desktop_agent.documents import tables
from desktop_agent.documents.sources import printable
from desktop_agent.memory.entry import MemoryEntry
from desktop_agent.memory.folders import outline
from desktop_agent.memory.index import Index
from desktop_agent.memory.records import Near, Passage

# However large the window, every request pays for these.
MAX_WHOLE_FILE = 50_000
MAX_WHOLE_TOTAL = 200_000
MAX_LISTING = 2_000
MAX_PASSAGES = 8
MAX_PASSAGES_WITH_MEANING = 12  # for two searches share them
_PASSAGES_TOKENS = 3_000
_PIECE = re.compile(r" ?[A-Z]?[a-z]{1,4}|[0-9]{1,2}|.", re.DOTALL)


# An id stands for one version, so its text never goes stale.
_text = lru_cache(64)(Index.text)
_search = lru_cache(8)(Index.search)  # each step of a turn asks the same question


def estimate_tokens(text: str) -> int:
    """Estimate on the high side, for the few lines written here, with no tokenizer to load."""
    return len(_PIECE.findall(text))


def link(name: str) -> str:
    return f"memory:{quote(name)}"


def whole_cost(entry: MemoryEntry, numbered: bool) -> int:
    """Count the tokens that sending an entry whole would take."""
    assert entry.record
    lines = entry.record.lines if numbered else 0
    wrapping = estimate_tokens(_marked_file(entry, ""))
    return entry.record.tokens + 3 * lines + max(0, lines - 999) + wrapping


def choose_whole(entries: Sequence[MemoryEntry], budget: int, numbered: bool) -> set[MemoryEntry]:
    """Choose the entries to send whole: pinned ones first, then the newest."""
    ranked = sorted(entries, key=lambda entry: entry.pinned)[::-1]
    costs = {entry: whole_cost(entry, numbered) for entry in ranked if entry.record}

    def fill(room: int) -> set[MemoryEntry]:
        chosen = set()
        room = min(room, MAX_WHOLE_TOTAL)
        for entry, cost in costs.items():
            if cost <= room and (entry.pinned or cost <= MAX_WHOLE_FILE):
                chosen.add(entry)
                room -= cost
        return chosen

    chosen = fill(budget)
    rest = [entry for entry in entries if entry not in chosen]
    if not rest:
        return chosen
    reserve = _overview_room(rest, budget)
    if any(entry.content for entry in rest):
        reserve += min(budget * 2 // 5, _PASSAGES_TOKENS)
    return fill(budget - reserve)


def whole_file(entry: MemoryEntry, index: Index, numbered: bool) -> Attachment:
    assert entry.record
    text = _text(index, entry.record.id).removesuffix("\n")
    if numbered and entry.record.lines:
        text = "\n".join(f"{n}| {line}" for n, line in enumerate(text.split("\n"), 1))
    return Attachment(
        f"file:{entry.source}",
        _marked_file(entry, text),
        whole_cost(entry, numbered),
        gone=f"{entry.name} is no longer shown whole. Do not rely on the earlier copy.",
        sources=(entry.source,),
    )


def listing(entry: MemoryEntry, room: int) -> str:
    """List as many of a folder's names as fit, or nothing if even their count does not."""
    assert entry.content
    names = entry.content.names
    facts = {"name": entry.name, "path": printable(entry.source), "files": len(names)}
    facts |= {"note": f"Its files are searched, not shown whole. {entry.content.note}"}
    shown = min(len(names), room // 3)
    while (
        cost := estimate_tokens(text := marked("folder", outline(names, shown), **facts))
    ) > room:
        if not shown:
            return ""
        shown = shown * room // cost
    return text


def status_line(entry: MemoryEntry) -> str:
    """Return the line that stands in for an entry that is not sent."""
    if entry.state == "missing":
        return f"{entry.name} is missing: it has been deleted or moved."
    if not entry.content:
        return f"{entry.name} is unread. {entry.error}".strip()
    size = f"{entry.content.tokens:,} tokens"
    where = printable(entry.source)
    notes = filter(None, [entry.content.note, tables.ADVICE * tables.is_table(entry.source)])
    return " ".join([f"{entry.name} ({where}, {size}) is searched, not shown whole.", *notes])


def attachments(
    entries: Sequence[MemoryEntry],
    index: Index,
    question: str,
    budget: int,
    numbered: bool,
    near: Near = (),
) -> list[Attachment]:
    """Build the attachments: whole files, listings, what is not sent, and passages."""
    chosen = choose_whole(entries, budget, numbered)
    entries = sorted(entries, key=lambda entry: not entry.pinned)
    result = [whole_file(entry, index, numbered) for entry in entries if entry in chosen]
    left = budget - sum(attachment.tokens or 0 for attachment in result)
    rest = [entry for entry in entries if entry not in chosen]
    room = min(left, max(_overview_room(rest, budget), left // 3))
    unlisted = []
    for entry in rest:
        if _is_listed(entry) and (text := listing(entry, listing_room(rest, budget))):
            gone = f"The listing of {entry.name} no longer holds."
            result.append(
                Attachment(f"folder:{entry.source}", text, gone=gone, sources=(entry.source,))
            )
            left -= estimate_tokens(text)
            room -= estimate_tokens(text)
        else:
            unlisted.append(entry)
    if text := _statuses(unlisted, room):
        gone, sources = "The earlier <memory> no longer holds.", (e.source for e in unlisted)
        result.append(Attachment("memory", text, gone=gone, sources=tuple(sources)))
        left -= estimate_tokens(text)
    searched = [entry for entry in rest if entry.content]
    # A small window means a slow model, which should not have to read all that would fit.
    room = min(left, _PASSAGES_TOKENS, max(budget // 2, 400))
    if text := best_passages(searched, index, question, room, near, or_openings=True):
        result.append(Attachment("passages", text, sources=tuple(e.source for e in searched)))
    return result


def listing_room(entries: Sequence[MemoryEntry], budget: int) -> int:
    return min(MAX_LISTING, budget // 4 // max(1, sum(map(_is_listed, entries))))


def best_passages(
    entries: Sequence[MemoryEntry],
    index: Index,
    question: str,
    budget: int,
    near: Near = (),
    *,
    or_openings: bool = False,
) -> str:
    """Return the best passages that fit, each with the link that cites it."""
    places = {
        record.id: (entry, source) for entry in entries for source, record in entry.documents()
    }
    if not places:
        return ""
    verbatim = {record.id for entry in entries for _, record in entry.documents() if record.lines}
    note = "Best matches only. Cite one by copying its link."
    limit = MAX_PASSAGES_WITH_MEANING if near else MAX_PASSAGES
    passages = _search(index, tuple(places), question, limit, near)
    if not passages and or_openings:
        note = "Nothing matched the question, so these are only the first lines."
        passages = index.openings(list(places), MAX_PASSAGES // 2)
    budget -= estimate_tokens(marked("passages", "", note=note))
    shown: list[str] = []
    for passage in passages:
        entry, source = places[passage.document]
        citation = _citation(entry.name_of(source), passage, passage.document in verbatim)
        heading = "\n".join(filter(None, [citation, passage.header]))
        text = passage.text.removeprefix(f"[{passage.label}]\n").strip("\n")
        budget -= estimate_tokens(heading) + 2
        if passage.tokens <= budget:
            shown.append(f"{heading}\n{text}")
        elif not shown and budget > 20:
            while (cost := estimate_tokens(text) + 2) > budget:
                text = text[: len(text) * budget // cost]
            shown.append(f"{heading}\n{text} …")
        budget -= passage.tokens
    return marked("passages", "\n\n".join(shown), note=note) if shown else ""


def _citation(name: str, passage: Passage, verbatim: bool) -> str:
    place, fragment = passage.label.replace("page ", "p. ", passage.page > 0), ""
    if passage.page:
        fragment = f"#page={passage.page}"
    elif sheet := re.fullmatch("(?:hidden )?sheet (.*)", passage.label):
        row = re.search(r"^(\d+): ", passage.text, re.MULTILINE)
        fragment = f"#sheet={quote(sheet[1])}" + (f"&cell=A{row[1]}" if row else "")
    else:
        line = passage.line + len(passage.text) - len(passage.text.lstrip("\n"))
        place, fragment = f"line {line}" if verbatim else place, f"#line={line}"
    title = re.sub(r"([\[\]\\])", r"\\\1", f"{name} {place}".strip())
    return f"[{title}]({link(name)}{fragment})"


def _marked_file(entry: MemoryEntry, text: str) -> str:
    facts = {"name": entry.name, "path": printable(entry.source), "link": link(entry.name)}
    if entry.content and entry.content.note:
        facts["note"] = entry.content.note
    return marked("file", text, **facts)


def _is_listed(entry: MemoryEntry) -> bool:
    return entry.kind == "folder" and entry.content is not None


def _overview_room(entries: Sequence[MemoryEntry], budget: int) -> int:
    """Tokens to set aside for listings and for the lines on what is not sent."""
    listed = sum(map(_is_listed, entries))
    lines = sum(
        estimate_tokens(status_line(entry)) + 1 for entry in entries if not _is_listed(entry)
    )
    return listed * listing_room(entries, budget) + min(lines + 40, budget // 4)


def _statuses(entries: Sequence[MemoryEntry], room: int) -> str:
    lines = [status_line(entry) for entry in entries]
    costs = [estimate_tokens(line) + 1 for line in lines]
    room -= estimate_tokens(marked("memory", ""))
    if sum(costs) <= room:
        return marked("memory", "\n".join(lines)) if lines else ""
    more = "{} files in memory are not shown: search them."
    room -= estimate_tokens(more.format(len(lines)))
    if room < 0:
        return ""
    shown = []
    for line, cost in zip(lines, costs, strict=True):
        if cost <= room:
            shown.append(line)
            room -= cost
    return marked("memory", "\n".join([*shown, more.format(len(lines) - len(shown))]))
