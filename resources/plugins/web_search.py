# /// script
# [tool.desktop-agent]
# version = "1"
# description = "Search the web"
# access = ["network"]
# settings.searxng.label = "Address of a SearXNG server (optional)"
# ///
import asyncio
import json
from urllib.parse import urlencode

from desktop_agent import Context, Problem, Result, tool
from desktop_agent.core.messages import marked
from desktop_agent.core.text import counted
from desktop_agent.system.fetch import fetch


@tool
async def web_search(context: Context, query: str, count: int = 8) -> Result:
    """Search the web, and get titles, addresses and snippets."""
    if not query.strip():
        raise Problem("The query is empty.")
    count = min(max(count, 1), 20)
    if server := context.settings["searxng"]:
        found = (await _searxng(server, query))[:count]
    else:
        found = await asyncio.to_thread(_ddgs, query, count)
    text = "\n\n".join("\n".join(hit) for hit in found) or "Nothing was found."
    return Result(marked("results", text), status=counted(len(found), "result"), output=text)


async def _searxng(server: str, query: str) -> list[tuple[str, str, str]]:
    address = f"{server.rstrip('/')}/search?{urlencode({'q': query, 'format': 'json'})}"
    answer = await fetch(address, asked=True)
    try:
        hits = json.loads(answer.body)["results"]
        return [(hit["title"], hit["url"], hit.get("content") or "") for hit in hits]
    except (ValueError, KeyError, TypeError):
        raise Problem(f"{server} did not answer as a SearXNG server with JSON enabled.") from None


def _ddgs(query: str, count: int) -> list[tuple[str, str, str]]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        hits = DDGS().text(query, max_results=count)
    except DDGSException as error:
        raise Problem(f"The search failed: {str(error).rstrip('.')}.") from None
    return [(hit["title"], hit["href"], hit["body"]) for hit in hits]
