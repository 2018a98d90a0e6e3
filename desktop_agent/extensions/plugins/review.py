"""What the person sees before approving a plugin."""

from collections.abc import Awaitable, Callable

from desktop_agent.core.actions import Action, Effect, Grant, Result
from desktop_agent.extensions.plugins.access import describe_access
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
    """The action that approves a plugin. All is in `detail`, which front ends show whole."""
    manifest, tools = plugin.outline.manifest, plugin.outline.tools
    facts = {
        "Access": "; ".join(describe_access(plugin, sandboxed)),
        "Packages": ", ".join(manifest.dependencies),
        "Tools": ", ".join(tool.spec.name for tool in tools),
        "Commands": ", ".join(f"/{command.name}" for command in plugin.outline.commands),
    }
    parts = {"Test results": results, f"{plugin.name}.py": plugin.source, "Tests": tests}
    detail = "\n".join(f"{label}: {text}" for label, text in facts.items() if text)
    detail += "".join(f"\n\n── {label} ──\n{text.strip()}" for label, text in parts.items() if text)
    return Action(Effect.SENSITIVE, title, run, detail, caution="" if sandboxed else UNENFORCED)
