# /// script
# [tool.desktop-agent]
# version = "1"
# description = "Read Wikipedia"
# access = ["network"]
# settings.address = { label = "Address", default = "https://en.wikipedia.org" }
# ///
import json
from urllib.parse import urlencode

from desktop_agent import Context, Problem, Result, tool
from desktop_agent.core.messages import marked
from desktop_agent.system.fetch import fetch


@tool
async def wikipedia(context: Context, topic: str, whole: bool = False) -> Result:
    """Get the introduction, or the whole text, of the Wikipedia article that best fits a topic."""
    if not topic.strip():
        raise Problem("The topic is empty.")
    site = context.settings["address"].rstrip("/")
    hits = await _query(site, "search", list="search", srsearch=topic, srlimit=5, srprop="")
    if not hits:
        return Result(f"Wikipedia has nothing on {topic}.", ok=False)
    title, *others = (hit["title"] for hit in hits)
    part = {} if whole else {"exintro": 1}
    (page,) = await _query(
        site, "pages", titles=title, prop="extracts|info", inprop="url", explaintext=1, **part
    )
    text = page.get("extract", "")
    more = f"\nOther articles: {'; '.join(others)}" if others else ""
    article = marked("page", text + more, name=title, url=page["fullurl"])
    return Result(article, status=title, output=text)


async def _query(site: str, wanted: str, **fields: object) -> list[dict]:
    query = urlencode({"action": "query", "format": "json", "formatversion": 2, **fields})
    answer = await fetch(f"{site}/w/api.php?{query}", asked=True)
    try:
        return json.loads(answer.body)["query"][wanted]
    except (ValueError, KeyError, TypeError):
        raise Problem(f"{site} did not answer as Wikipedia does.") from None
