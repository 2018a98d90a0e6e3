"""What a plan would change, predicted from its text and the names on the disk. Nothing is run.

It stands in where there is no trial, and fills in what an incomplete one has missed. It blocks.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from desktop_agent.core.actions import Action, Command
from desktop_agent.core.workspace import Change, Preview, Workspace
from desktop_agent.system.platform import host
from desktop_agent.system.platform.sandbox import outermost
from desktop_agent.workspace.folding import fold
from desktop_agent.workspace.prediction.differences import differences
from desktop_agent.workspace.prediction.forecast import Forecast, TooMuch
from desktop_agent.workspace.prediction.interpreter import Interpreter
from desktop_agent.workspace.preview.basis import Basis

TOO_MUCH = "It changes too many files, or has too many parts, to predict them all."


def with_prediction(
    tried: Preview, steps: Sequence[Command | Action], workspace: Workspace, basis: Basis
) -> Preview:
    """An incomplete preview, with the predicted changes that it lacks.

    What the prediction looks at is added to `basis`.
    """
    forecast = Forecast(workspace, basis)
    predicted: list[Change] = []
    try:
        _follow(steps, forecast)
    except (TooMuch, RecursionError):
        forecast.doubt(TOO_MUCH)
    try:
        predicted += differences(forecast)
    except TooMuch:
        forecast.doubt(TOO_MUCH)
    if not (new := _not_yet_shown(predicted, tried, sure=not forecast.gap)):
        return replace(
            tried,
            prediction="" if tried.failed or tried.files else forecast.gap or forecast.failure,
        )
    # A trial that stopped halfway through a move, say, shows a state that will not last.
    names = _names(new)
    files = [c for c in tried.files if names.isdisjoint(_names([c]))]
    rows = [c for c in tried.changes if c.group or names.isdisjoint(_names([c]))]
    folded = fold(new, lambda name, after: None, workspace)
    beyond = (Path(name).parent for name in names if os.path.isabs(name))
    return replace(
        tried,
        changes=(*rows, *(replace(row, predicted=True) for row in folded)),
        files=(*files, *(replace(row, predicted=True) for row in new)),
        folders=outermost((*tried.folders, *(f for f in beyond if not workspace.holds(f)))),
        prediction=forecast.gap or forecast.failure,
        foreseen=not (forecast.gap or tried.failed),
    )


def _follow(steps: Sequence[Command | Action], forecast: Forecast) -> None:
    """Do the steps to the forecast, until one is sure to fail."""
    interpreter = _interpreter(forecast)
    for step in steps:
        if isinstance(step, Action):
            if not step.operations:
                forecast.doubt("One of its steps does not say what it changes.")
            for operation in step.operations:
                forecast.apply(operation)
        elif interpreter.run(step) is False:
            return


def _interpreter(forecast: Forecast) -> Interpreter:
    if host.shell.is_posix:
        from desktop_agent.workspace.prediction.bash import BashInterpreter

        return BashInterpreter(forecast)
    from desktop_agent.workspace.prediction.powershell import PowerShellInterpreter

    return PowerShellInterpreter(forecast)


def _not_yet_shown(predicted: Sequence[Change], tried: Preview, *, sure: bool) -> list[Change]:
    """Unless the prediction is `sure`, the trial has the last word on each file that it reached."""
    shown = {(c.kind, c.path, c.moved_from) for c in (*tried.files, *tried.changes)}
    reached = _names(tried.files)
    return [
        change
        for change in predicted
        if (change.kind, change.path, change.moved_from) not in shown
        and (reached.isdisjoint(own := _names([change])) or (sure and not own <= reached))
    ]


def _names(changes: Sequence[Change]) -> set[str]:
    return {name for change in changes for name in (change.path, change.moved_from) if name}
