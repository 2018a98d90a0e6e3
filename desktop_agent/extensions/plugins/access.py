"""What follows from a plugin's access: how the gate treats it, and what the person is told."""

from desktop_agent.core.actions import Effect
from desktop_agent.extensions.plugins.manifest import ACCESS
from desktop_agent.extensions.plugins.store import Plugin


def effect_of(plugin: Plugin, claimed: str, sandboxed: bool) -> tuple[Effect, str]:
    """A call's effect, and why it must always ask. A claim can only make it ask more."""
    access = plugin.access
    if plugin.author == "shipped":
        return Effect(claimed or Effect.EXTERNAL), ""
    if access is None:
        return Effect.EDIT, "This plugin declares no access, so it runs with your own rights."
    if not sandboxed:
        return Effect.EDIT, "There is no sandbox here, so this plugin's access is not enforced."
    if "write" in access:
        return Effect.EDIT, "This plugin also uses the network." if "network" in access else ""
    if claimed == Effect.SENSITIVE:
        return Effect.SENSITIVE, ""
    return Effect.EXTERNAL if "network" in access else Effect.READ, ""


def can_write(plugin: Plugin, sandboxed: bool) -> bool:
    """Whether it can change the person's files, so that its calls have to be recorded."""
    if plugin.author == "shipped":
        return "write" in (plugin.outline.manifest.access or ())
    return effect_of(plugin, "", sandboxed)[0] is Effect.EDIT


def describe_access(plugin: Plugin, sandboxed: bool) -> tuple[str, ...]:
    """The plugin's access, as phrases for the person."""
    access = plugin.outline.manifest.access if plugin.author == "shipped" else plugin.access
    if access is None:
        return ("your own rights",)
    access -= {"read"} if "write" in access else set()
    words = [text for name, text in ACCESS.items() if name in access] or ["no files, no network"]
    enforced = sandboxed or plugin.author == "shipped"
    return tuple(text if enforced else f"{text} (not enforced)" for text in words)
