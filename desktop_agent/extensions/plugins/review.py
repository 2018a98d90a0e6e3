"""What the person sees before approving a plugin."""

from collections.abc import Awaitable, Callable

from desktop_agent.core.actions import Action, Effect, Grant, Result
from desktop_agent.extensions.plugins.access import in_words
from desktop_agent.extensions.plugins.store import Plugin

UNENFORCED = "There is no sandbox here: this code will run with your own rights."


def review(
    title: str,
    plugin: Plugin,
    sandboxed: bool,
    run: Callable[[Grant], Awaitable[Result]],
    *,
    results: str = "",
    tests: str = "",
) -> Action:
    """All of it is in `detail`, which every front end shows whole."""
    manifest, tools = plugin.outline.manifest, plugin.outline.tools
    facts = {
        "Access": "; ".join(in_words(plugin, sandboxed)),
        "Packages": ", ".join(manifest.dependencies),
        "Tools": ", ".join(tool.spec.name for tool in tools),
        "Commands": ", ".join(f"/{command.name}" for command in plugin.outline.commands),
    }
    parts = {"Test results": results, f"{plugin.name}.py": plugin.source, "Tests": tests}
    detail = "\n".join(f"{label}: {text}" for label, text in facts.items() if text)
    detail += "".join(f"\n\n── {label} ──\n{text.strip()}" for label, text in parts.items() if text)
    return Action(Effect.SENSITIVE, title, run, detail, caution="" if sandboxed else UNENFORCED)
