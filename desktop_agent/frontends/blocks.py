"""Which part of a streaming reply is finished, and so need not be drawn again."""

from markdown_it import MarkdownIt

# A table is far quicker to read as a paragraph, and a blank line ends either.
_BLOCKS = MarkdownIt("js-default").disable(["table", "inline", "text_join"])


def finished_length(text: str) -> int:
    """The length of the Markdown blocks at its start that no further text can change."""
    lines = text.split("\n")[:-1]  # a line that is unfinished may yet join the block before it
    tokens = _BLOCKS.parse("\n".join(lines).replace("\r", " "))
    starts = (token.map[0] for token in tokens if token.map and not token.level)
    start = max((at for at in starts if at and not lines[at - 1].strip()), default=0)
    return sum(len(line) + 1 for line in lines[:start])
