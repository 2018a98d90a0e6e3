"""Works out what the undos of format 1, each a checkpoint of its own, left of each action."""

from dataclasses import dataclass, field

from desktop_agent.workspace.undo.migration.format1 import Checkpoint, OldStore, Sides
from desktop_agent.workspace.undo.versions import alike


@dataclass(eq=False)
class OldAction:
    """What becomes one step."""

    checkpoint: Checkpoint
    changes: dict[str, Sides]
    undone: set[str] = field(default_factory=set)  # paths
    undone_at: float = 0  # the time of its last undo


def replay(store: OldStore) -> dict[str, list[OldAction]]:
    """For the id of each checkpoint, the actions that it stands for, oldest first."""
    actions: dict[str, list[OldAction]] = {}
    takes_back: dict[str, bool] = {}
    for checkpoint in store.checkpoints():
        id, changes = checkpoint.id, store.changes(checkpoint)
        earlier = [other for other in checkpoint.undoes if other in actions]
        if earlier:
            takes_back[id] = not takes_back[earlier[0]]
            own = {action for other in earlier for action in actions[other]}
            actions[id] = sorted(own, key=lambda action: action.checkpoint.number)
            _flip(actions[id], changes, checkpoint.time, back=takes_back[id])
        elif _is_undo(checkpoint):  # whose action was pruned, but can still be redone
            action = OldAction(checkpoint, {p: (new, old) for p, (old, new) in changes.items()})
            action.undone, action.undone_at = set(changes), checkpoint.time
            actions[id], takes_back[id] = [action], True
        else:
            actions[id], takes_back[id] = [OldAction(checkpoint, changes)], False
    return actions


def _is_undo(checkpoint: Checkpoint) -> bool:
    """Each undo put one more "Undo " before the label, so that of a redo has two."""
    words = checkpoint.label.split(" ")
    undos = next((at for at, word in enumerate(words) if word != "Undo"), len(words))
    return bool(checkpoint.undoes and undos % 2)


def _flip(actions: list[OldAction], made: dict[str, Sides], time: float, *, back: bool) -> None:
    """Note an undo of these actions, or a redo, that `made` these changes. It may have skipped."""
    for path in {path for action in actions for path in action.changes}:
        own = [action for action in actions if path in action.changes]
        before, after = own[0].changes[path][0], own[-1].changes[path][1]
        start, goal = (after, before) if back else (before, after)
        found, left = made.get(path, (start, start))
        if not alike(left, goal):
            continue
        if not alike(found, start):  # it was forced, and going back brings the person's version
            if back:
                own[-1].changes[path] = own[-1].changes[path][0], found
            else:
                own[0].changes[path] = found, own[0].changes[path][1]
        for action in own:
            (action.undone.add if back else action.undone.discard)(path)
            action.undone_at = time
