"""One message as a list of blocks, kept up to date as it streams."""

from collections.abc import Iterator
from functools import partial

from desktop_agent.app.output_tail import OutputTail
from desktop_agent.core.events import Output, ReasoningDelta, TextDelta
from desktop_agent.core.messages import Message, Usage
from desktop_agent.ui.chat import message_parts
from desktop_agent.ui.chat.cards import CardView, is_unfolded
from desktop_agent.ui.chat.display_list import Block, guess_height
from desktop_agent.ui.chat.markdown_layout import draw_piece
from desktop_agent.ui.chat.markdown_parser import definitions
from desktop_agent.ui.chat.markdown_splitter import Piece, Splitter, whole_code
from desktop_agent.ui.chat.request_card import RequestCards

LIVE = ("waiting", "running")
CHARACTERS_PER_FRAME = 25_000  # characters of Markdown taken in per frame


class MessageBlocks:
    def __init__(
        self, message: Message, earlier: list[Usage], requests: RequestCards, shows_code: bool
    ) -> None:
        """`earlier` is what the turn had used before this message."""
        self._shows_code = shows_code  # as it was then, so that no card in view folds by itself
        self.toggled: set[str] = set()  # folds that the person has opened or closed
        self.blocks: list[Block] = []
        self.task_counts = (0, 0)  # of a running goal's tasks
        self._earlier = earlier
        self._requests = requests
        self._markdown = self._shown = _MarkdownBlocks({})
        self._text = ""
        self._output = OutputTail()
        self._prompting = False
        self._errors: frozenset[str] = frozenset()
        self.replace(message)

    def replace(self, message: Message) -> None:
        self.message = message
        defined = definitions(message.text) if message.role == "assistant" else {}
        if not message.text.startswith(self._text) or defined != self._markdown.defined:
            self._markdown = _MarkdownBlocks(defined)
        self._text, self._reasoning = message.text, message.reasoning
        # A finished card has one text for both streams, in which the lines can be recognised.
        self._errors |= {line for line, stderr in self._output.lines() if stderr and line}
        self._output = OutputTail(message.card.output if message.card else "")
        self.stale = True

    def extend(self, event: TextDelta | ReasoningDelta | Output) -> None:
        if isinstance(event, TextDelta):
            self._text += event.text
        elif isinstance(event, ReasoningDelta):
            self._reasoning += event.text
        else:
            self._output.add(event.text, stderr=event.stderr)
        self.stale = True

    @property
    def disposable(self) -> bool:
        """Whether it can be dropped from the cache, and quickly made again from its message."""
        small = len(self._text) < CHARACTERS_PER_FRAME
        return small and self.message.state not in LIVE and not (self.toggled or self._errors)

    @property
    def unfolded(self) -> bool:
        """Whether its card is."""
        return is_unfolded(self.message, self.toggled, self._shows_code)

    def toggle(self, *names: str) -> None:
        self.toggled ^= set(names)
        self.stale = True

    def refresh(self) -> None:
        """Bring the blocks up to date. A very long reply stays stale, and takes several calls."""
        self.stale = False
        message = self.message
        match message.role:
            case "assistant":
                self.blocks = self._reply()
            case "tool":
                output = [(line, bad or line in self._errors) for line, bad in self._output.lines()]
                was_prompting, self._prompting = self._prompting, self._output.is_prompting()
                if self._prompting and not was_prompting and message.state in LIVE:
                    self.toggled.add("input")
                view = CardView(
                    message,
                    output,
                    self.toggled,
                    self.task_counts,
                    self._requests,
                    self._shows_code,
                )
                self.blocks = view.blocks()
            case "user":
                self.blocks = list(message_parts.user_blocks(message, self.toggled))
            case "summary":
                self.blocks = list(message_parts.summary_blocks(message, self.toggled))
            case "notice":
                self.blocks = list(message_parts.notice_blocks(message))
        if cards := self._requests.blocks_after(message, self.toggled):
            if self.blocks and ends_turn(message):  # above the reply's row of buttons
                self.blocks[-1:-1] = (message_parts.space(4), *cards, message_parts.space(4))
            else:
                self.blocks += cards

    def code_at(self, index: int) -> str:
        """The whole fenced code block of which the block at `index` shows a part."""
        return self._shown.code_of(self.blocks[index])

    def reveal(self, needle: str) -> None:
        """Open the folds that hide a text, given in lower case."""
        hidden = {fold for fold, text in _folds(self.message) if needle in text.lower()}
        if closed := hidden - self.toggled:
            self.toggle(*closed)
        if hidden & {"command", "output", "diff"} and not self.unfolded:
            self.toggle("card")

    def _reply(self) -> list[Block]:
        message, running = self.message, self.message.state in LIVE
        self._shown = self._markdown
        body = self._markdown.blocks(self._text)
        self.stale = self._markdown.read < len(self._text)
        if not (body or running or self._reasoning.strip()):
            return []
        blocks = [message_parts.space(12)]
        if self._reasoning.strip():
            title = "Thinking…" if running and not body else "Reasoning"
            blocks += message_parts.folded(title, self._reasoning, "reasoning", self.toggled)
        blocks += body
        if running and not body:
            blocks.append(Block(message_parts.typing))
        if message.state in message_parts.ENDINGS:
            blocks.append(Block(partial(message_parts.ending, message.state)))
        if ends_turn(message):
            usages = self._earlier + ([message.usage] if message.usage else [])
            blocks.append(Block(partial(message_parts.footer, message, usages)))
        else:
            blocks.append(message_parts.space(4))
        return blocks


def ends_turn(message: Message) -> bool:
    live = message.state in LIVE
    return message.role == "assistant" and not live and not message.calls


def searchable(message: Message) -> str:
    """All of a message that can be searched, in lower case."""
    card = message.card
    shown = f"{card.command}\n{card.output}\n{card.diff}" if card else message.text
    return f"{shown}\n{message.reasoning}".lower()


def _folds(message: Message) -> Iterator[tuple[str, str]]:
    yield "reasoning", message.reasoning
    yield "summary" if message.role == "summary" else "text", message.text
    if card := message.card:
        yield from (("command", card.command), ("output", card.output), ("diff", card.diff))


class _MarkdownBlocks:
    """The blocks of a growing text. Those of finished pieces are made once."""

    def __init__(self, defined: dict[str, str]) -> None:
        self.defined = defined
        self.read = 0
        self._splitter = Splitter()
        self._pieces: list[Piece] = []
        self._blocks: list[Block] = []

    def blocks(self, text: str) -> list[Block]:
        kept = len(self._splitter.finished)
        fresh = text[self.read : self.read + CHARACTERS_PER_FRAME]
        self.read += len(fresh)
        self._splitter.feed(fresh)
        pieces = self._splitter.finished[kept:] + self._splitter.unfinished()
        for piece in pieces:
            if self._pieces[kept : kept + 1] != [piece]:
                draw = partial(draw_piece, piece, self.defined, kept == 0)
                self._pieces[kept:] = [piece]
                self._blocks[kept:] = [Block(draw, piece.text, guess_height(piece.text) + 8)]
            kept += 1
        del self._pieces[kept:], self._blocks[kept:]
        return self._blocks

    def code_of(self, block: Block) -> str:
        return whole_code(self._pieces, self._blocks.index(block))
