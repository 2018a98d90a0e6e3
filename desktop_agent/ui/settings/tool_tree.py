"""A tree for choosing tools, by family or by name."""

from collections.abc import Iterable, Mapping, Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

from desktop_agent.core.text import headline, visible
from desktop_agent.core.toolbox import SIMPLE, USUAL
from desktop_agent.core.tools import Tool
from desktop_agent.ui.widgets.basic import plain_tooltip

_ON, _OFF = Qt.CheckState.Checked, Qt.CheckState.Unchecked
_ESSENTIAL = ""  # these have no family that a profile could name
_TITLES = {
    _ESSENTIAL: ("Essentials", "run commands, read and write files"),
    USUAL: ("Everyday", "search, tasks and questions"),
    SIMPLE: ("For small models", "find, count, organise and archive files without commands"),
}


class ToolTree(QTreeWidget):
    def __init__(self, chosen: Sequence[str]) -> None:
        super().__init__()
        self._chosen = tuple(chosen)
        self._families: dict[str, QTreeWidgetItem] = {}
        self._touched = False
        self.setAccessibleName("Tools")
        self.setHeaderHidden(True)
        self.setColumnCount(2)
        self.setColumnWidth(0, 230)
        self.setUniformRowHeights(True)
        self.setAllColumnsShowFocus(True)

    @property
    def chosen(self) -> tuple[str, ...]:
        """The ticked names. A whole family is named as such, to include tools that join later."""
        if not self._touched:
            return self._chosen
        names: list[str] = []
        for family, item in self._families.items():
            if family != _ESSENTIAL and item.checkState(0) == _ON:
                names.append(family)
            else:
                tools = map(item.child, range(item.childCount()))
                names += [tool.text(0) for tool in tools if tool and tool.checkState(0) == _ON]
        return tuple(names)

    def sizeHint(self) -> QSize:
        return QSize(400, 100)

    def fill(self, tools: Iterable[Tool], about: Mapping[str, str]) -> None:
        known = set()
        for tool in sorted(tools, key=lambda tool: tool.family not in _TITLES):
            if tool.family not in self._families:
                words = _TITLES.get(tool.family) or (tool.family, about.get(tool.family, ""))
                self._families[tool.family] = self._group(words[0].capitalize(), words[1])
            known |= {tool.name, tool.family}
            on = bool({tool.name, tool.family} & {*self._chosen})
            _item(self._families[tool.family], tool.name, tool.spec.description, on=on)
        for name in self._chosen:
            if name not in known:  # such as a plugin's, while that is switched off
                self._families[name] = _item(self, name, "not available now", on=True)
        self.itemChanged.connect(self._touch)

    def _group(self, title: str, about: str) -> QTreeWidgetItem:
        item = _item(self, title, about, on=False)
        item.setFlags(item.flags() | Qt.ItemFlag.ItemIsAutoTristate)
        return item

    def _touch(self) -> None:
        self._touched = True


def _item(
    parent: QTreeWidget | QTreeWidgetItem, name: str, about: str, *, on: bool
) -> QTreeWidgetItem:
    item = QTreeWidgetItem(parent, [name, visible(headline(about, 120))])
    item.setToolTip(1, plain_tooltip(visible(headline(about, 600))))
    item.setCheckState(0, _ON if on else _OFF)
    return item
