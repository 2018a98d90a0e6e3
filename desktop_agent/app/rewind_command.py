"""The chat command /rewind."""

from desktop_agent.app import undo_wording
from desktop_agent.app.chat import CommandContext
from desktop_agent.core.commands import command
from desktop_agent.core.errors import Problem
from desktop_agent.core.text import headline
from desktop_agent.core.undo import Conflicts

_WAYS: dict[str, Conflicts] = {"": "ask", "keep": "ask", "skip": "skip", "force": "force"}


@command
async def rewind(context: CommandContext, how: str) -> str:
    """Go back to before your last message, or one of /history. Add "keep" to leave the files."""
    words = how.split()
    number = words.pop(0) if words and words[0].isdecimal() else ""
    if (way := " ".join(words)) not in _WAYS:
        raise Problem("Use /rewind, or /rewind 3 for a number of /history; keep leaves the files.")
    listed = (message for message in context.conversation.messages if message.role != "notice")
    own = {at: message for at, message in enumerate(listed, 1) if message.role == "user"}
    if not (sent := own.get(int(number) if number else max(own, default=0))):
        raise Problem("There is no such message of yours: see /history.")
    timeline, back = context.chat.timeline, f"Went back to before “{headline(sent.text)}”."
    if way == "keep":
        timeline.take_back(sent.id)
        return f"{back} The files stay as they are."
    undone = await timeline.take_back_with_files(sent.id, _WAYS[way])
    hints = undo_wording.hints(undone, f"/rewind {number}".strip() + " {}")
    return "\n".join((*([] if undone.refused else [back]), *undo_wording.report(undone), *hints))
