"""Text that the person selected in another program, and what a reply would put in its place."""

import re
from dataclasses import dataclass

from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import marked
from desktop_agent.core.resources import prompt
from desktop_agent.core.text import well_formed

LONGEST = 500_000  # characters

_FENCED = re.compile(r"(?ms)^(`{3,}|~{3,})[^\n]*\n(.*?)\n\1[ \t]*$")
_TAGGED = re.compile(r"(?s)<selection[^>\n]*>\n?(.*?)\n?</selection>")
_QUOTED = re.compile(r'["“„«]([^"“”„«»]*)["”“»]')


@dataclass(frozen=True, slots=True)
class Selection:
    text: str
    program: str = ""

    def __post_init__(self) -> None:
        if len(self.text) > LONGEST:
            raise Problem(
                f"The selection was left out: it has over {LONGEST:,} characters. "
                "Drop its file into the window instead."
            )

    @property
    def for_model(self) -> str:
        facts = {"program": self.program} if self.program else {}
        return f"{marked('selection', well_formed(self.text), **facts)}\n{prompt('selection')}"

    def replacement(self, reply: str) -> str:
        """The reply without wrapping that the selection lacks, and with the space around that."""
        text, core = reply.strip("\n").rstrip(), self.text.strip()
        if len(blocks := _FENCED.findall(text)) == 1 and not _FENCED.search(core):
            text = blocks[0][1]
        for wrapping in (_TAGGED, _QUOTED):
            if (inside := wrapping.fullmatch(text)) and not wrapping.fullmatch(core):
                text = inside[1]
        before, _, after = self.text.partition(core)
        return f"{before}{text.strip()}{after}"
