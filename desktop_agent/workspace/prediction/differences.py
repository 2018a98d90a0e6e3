"""How a forecast differs from the real files."""

import os
from collections.abc import Iterator

from desktop_agent.core.workspace import Change
from desktop_agent.system.platform import host
from desktop_agent.workspace.planned import Node
from desktop_agent.workspace.prediction.forecast import Forecast
from desktop_agent.workspace.preview.basis import names_in, status


def differences(forecast: Forecast) -> Iterator[Change]:
    """A change for each file and folder; for a folder that is moved, just one."""
    forecast.start_clock()
    name = forecast.name
    displaced: list[str] = []
    arrived: dict[str, str] = {}  # by path: from where it was moved, or ""
    for anchor, node in forecast.drives.items():
        if node:
            _collect(forecast, anchor, node, displaced, arrived)
    moved = set(arrived.values())
    for path, source in list(arrived.items()):
        # A file that replaces another counts as a change of content, as it does in a trial.
        if source and os.path.isfile(source) and path not in moved and _is_spelled(path, source):
            arrived[path] = ""
            moved.remove(source)
    gone: dict[str, bool] = {}  # whether each is a folder
    for path, is_folder in (each for top in displaced for each in _real(forecast, top, moved)):
        if path in arrived and not arrived[path] and is_folder == forecast.is_folder(path):
            gone[path] = is_folder
        else:
            yield Change("deleted", name(path), folder=is_folder)
    for path, source in arrived.items():
        is_folder = forecast.is_folder(path)
        if source:
            yield Change("moved", name(path), name(source), is_folder)
        elif not gone.get(path):
            yield Change("modified" if path in gone else "created", name(path), folder=is_folder)
    for path in sorted(forecast.adjusted):
        if forecast.origin(path) == path:
            yield Change("modified", name(path), folder=os.path.isdir(path), mode_only=True)


def _is_spelled(path: str, source: str) -> bool:
    """Whether a file is at this path now, and is not the source by another spelling."""
    return os.path.isfile(path) and not (host.files.ignores_case and path.lower() == source.lower())


def _collect(
    forecast: Forecast, path: str, node: Node, displaced: list[str], arrived: dict[str, str]
) -> None:
    """Find, below a node, the real paths that lose their place, and the paths that get one."""
    forecast.check_clock()
    names = forecast.names(path) if node.copied else node.children
    for name in names:
        child, place = node.child(name), os.path.join(path, name)
        home = os.path.join(node.real, name) if node.real and not node.copied else ""
        stayed = bool(child and home and child.real == home and not child.copied)
        if home and not stayed and not _is_respelling(child, home):
            displaced.append(home)
        if child and not stayed and not (child.real == place and not child.copied):
            arrived[place] = "" if child.copied else child.real
        elif child and not stayed:  # it is back where it was, in a folder that is new
            arrived[place] = ""
        if child and (child.children or (child.copied and forecast.is_folder(place))):
            _collect(forecast, place, child, displaced, arrived)


def _is_respelling(child: Node | None, home: str) -> bool:
    return bool(
        child
        and host.files.ignores_case
        and not child.copied
        and child.real.lower() == home.lower()
    )


def _real(forecast: Forecast, path: str, moved: set[str]) -> Iterator[tuple[str, bool]]:
    """What is at a real path and below it, less what is moved; and whether each is a folder."""
    forecast.check_clock()
    if path not in moved and (found := status(path)):
        is_folder = os.path.isdir(path) and not host.files.is_link(found)
        yield path, is_folder
        for name in sorted(names_in(path)) if is_folder else ():
            yield from _real(forecast, os.path.join(path, name), moved)
