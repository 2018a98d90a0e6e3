"""The icon at the head of an approval."""

from desktop_agent.app.approvals.outcome import Outcome
from desktop_agent.core.actions import Approval, Effect

_CHANGE_ICONS = {"deleted": "trash", "modified": "pencil", "moved": "folder", "created": "plus"}
_ICONS = {
    Effect.COMMAND: "terminal",
    Effect.EDIT: "pencil",
    Effect.EXTERNAL: "globe",
    Effect.SENSITIVE: "shield",
}


def emblem(approval: Approval, outcome: Outcome) -> str:
    if outcome.tone == "danger":
        return "triangle-alert"
    if lasting := [change for change in outcome.changes if change.group != "temporary"]:
        return _CHANGE_ICONS[lasting[0].kind]
    return _ICONS.get(approval.actions[0].effect, "eye")
