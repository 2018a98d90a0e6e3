"""`desktop-agent explain`: says what a command would do."""

import json
from pathlib import Path

from desktop_agent.app.approvals import wording
from desktop_agent.app.chat import Chat
from desktop_agent.core.workspace import Preview
from desktop_agent.frontends.terminal import console, json_output


def run(command: str, preview: bool, workspace: Path | None, as_json: bool) -> int:
    async def tell(chat: Chat, text: str) -> None:
        plan = await chat.review.explain([text], chat.conversation.workspace.root)
        trial = await chat.review.preview(plan) if preview else None
        if as_json:
            facts = {"command": text, **json_output.plain(plan[0].explanation)}
            print(
                json.dumps(
                    facts | (_files(trial) if trial else {}), default=json_output.plain_value
                ),
                flush=True,
            )
        else:
            tried = wording.preview(trial, diffs=True) if trial else ()
            print(wording.command(plan[0]), *tried, sep="\n", flush=True)

    async def main() -> int:
        async with console.opened() as app:
            chat = app.new_chat(console.workspace_for(app, workspace))
            if command == "-":
                async for line in console.lines():
                    await tell(chat, line)
            else:
                await tell(chat, command)
        return 0

    return console.run(main)


def _files(trial: Preview) -> dict[str, object]:
    """A preview as JSON. A moved file also counts as created and as deleted."""
    files = [change for change in trial.files if not change.folder]
    moved = [change for change in files if change.kind == "moved"]

    def paths(*kinds: str) -> list[str]:
        return sorted(change.path for change in files if change.kind in kinds)

    return {
        "created": paths("created", "moved"),
        "modified": paths("modified"),
        "deleted": sorted([*paths("deleted"), *(change.moved_from for change in moved)]),
        "moved": [{"from": change.moved_from, "to": change.path} for change in moved],
        "changes": [json_output.plain(change) for change in trial.changes],
        "incomplete": trial.incomplete,
        "predicted": any(change.predicted for change in trial.changes),
    }
