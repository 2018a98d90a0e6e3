"""What a yes can grant besides the action itself. Every front end offers these, in these words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from desktop_agent.app.approvals import wording
from desktop_agent.core.actions import Approval, Decision, Permission
from desktop_agent.core.text import listed, lower_first, visible

FINISH, NETWORK, FOLDERS = "f", "w", "k"
STANDING_TERMS = "In this workspace, until you revoke it in Settings."
SITE_TERMS = (
    "The agent can then type and press buttons there unasked. Payments and uploads still ask."
)


@dataclass(frozen=True, slots=True)
class Choice:
    """`key` names it in an answer, and is what to type in a terminal."""

    key: str
    label: str
    terms: str  # what it allows, and for how long
    always: Permission | None = None  # of which an answer can have only one


def yes(approval: Approval) -> str:
    """The label of a plain yes, where it can follow the steps that are skipped."""
    first, kept, total = approval.actions[0], approval.running, len(approval.actions)
    if total > 1:
        return f"Run {'all' if len(kept) == total else f'{len(kept)} of {total}'}"
    return "Run" if first.command else first.answers[0]


def choices(approval: Approval, named: str = "") -> list[Choice]:
    """Those that the approval came with. `named` is a folder whose path is shown already."""
    found = []
    if folders := approval.job_folders:
        terms = (
            f"“Finish the job” lets the rest of this request change files without asking, only in "
            f"{_folders(folders, named)}, offline and with Undo. The model can then read "
            f"{'these folders' if len(folders) > 1 else 'it'}."
        )
        found.append(Choice(FINISH, f"{_verb(approval)}, and finish the job", terms))
    if folders := approval.network_folders:
        terms = (
            f"With the network, this and the rest of this request run without asking, only in "
            f"{_folders(folders, named)}. What is there could be sent out, which Undo cannot "
            "take back."
        )
        found.append(Choice(NETWORK, "Allow the network until this request ends", terms))
    if folders := approval.new_folders:
        names = visible(listed([folder.name for folder in folders]))
        terms = (
            f"Until you remove {'them' if len(folders) > 1 else 'it'}, the model can read all in "
            f"{_folders(folders, named)} without asking, except keys and passwords."
        )
        found.append(Choice(FOLDERS, f"Add {names} to the agent's folders", terms))
    for number, offer in enumerate(approval.offers):
        terms = SITE_TERMS if offer.kind == "site" else STANDING_TERMS
        found.append(Choice(f"a{number or ''}", _always(offer), terms, offer))
    return found


def is_open(approval: Approval, choice: Choice) -> bool:
    """Whether it can still be chosen. Once a plan is changed, it is no longer what was offered."""
    return not approval.altered or choice.key == FOLDERS


def open_choices(approval: Approval) -> list[Choice]:
    return [choice for choice in choices(approval) if is_open(approval, choice)]


def takes_place_of(choice: Choice) -> str:
    """The key of the choice whose terms no longer hold once this one is ticked."""
    return FINISH if choice.key == NETWORK else ""


def as_answer(approval: Approval, choice: Choice) -> str:
    """Its label where it is a button of its own, and no box to tick."""
    whole = choice.key == FINISH
    return choice.label if whole else f"Approve, and {lower_first(choice.label)}"


def approving(approval: Approval, keys: Iterable[str], comment: str = "") -> Decision:
    """A yes with the choices of these keys. One that is not open grants nothing."""
    wanted = set(keys)
    chosen = {choice.key: choice for choice in open_choices(approval) if choice.key in wanted}
    always = next((choice.always for choice in chosen.values() if choice.always), None)
    return Decision(True, comment, always, FINISH in chosen, NETWORK in chosen, FOLDERS in chosen)


def _verb(approval: Approval) -> str:
    return "Run" if approval.actions[0].command or len(approval.actions) > 1 else "Approve"


def _always(offer: Permission) -> str:
    if offer.kind == "site":
        return f"Allow {visible(offer.value)} until this request ends"
    covers = {"command": "this exact command", "read-only": "read-only commands"}
    return f"Always allow {covers.get(offer.kind, visible(offer.label))}"


def _folders(folders: Sequence[Path], named: str) -> str:
    paths = {folder: wording.with_tilde(folder.as_posix()) for folder in folders}
    return listed([visible(f.name) if path == named else path for f, path in paths.items()])
