"""A front end calls operations and renders events. It never reaches behind them."""

import ast
from pathlib import Path

import desktop_agent
from desktop_agent.core.state import FIELDS

PACKAGE = Path(desktop_agent.__file__).parent
BEHIND = {"services", "gate", "runner"}
WRITING = {"add", "change", "change_card", "branch", "replace", "update", "emit", "set_tool_data"}


def offences(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute):
            owner = getattr(node.value, "attr", getattr(node.value, "id", "")).lstrip("_")
            if (
                (owner in ("app", "chat") and node.attr in BEHIND)
                or (owner == "conversation" and node.attr in WRITING)
                or (owner == "state" and node.attr in FIELDS and isinstance(node.ctx, ast.Store))
            ):
                yield ast.unparse(node)


def test_no_front_end_uses_the_services_or_sets_state():
    files = [path for name in ("ui", "frontends") for path in (PACKAGE / name).rglob("*.py")]
    found = {path.name: list(offences(path.read_text("utf-8"))) for path in files}
    assert {name: uses for name, uses in found.items() if uses} == {}


def test_the_rule_sees_each_kind_of_offence():
    source = "self._app.services.keys\nchat.state.title = 1\nchat.conversation.add(1)\nchat.pin(1)"
    assert len(list(offences(source))) == 3
