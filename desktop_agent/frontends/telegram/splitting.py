"""Cuts text to the size of a Telegram message."""

from collections.abc import Iterator

from desktop_agent.core.text import well_formed

LONGEST = 4096  # UTF-16 units


def fitting_tail(text: str, most: int = LONGEST) -> str:
    """The whole text if it fits in a message, else its end."""
    tail = well_formed(text[-most - 1 :]).encode("utf-16-le")
    return (
        well_formed(text)
        if len(tail) <= 2 * most
        else f"…{tail[2 - 2 * most :].decode('utf-16-le', 'ignore')}"
    )


def split_text(text: str, most: int = LONGEST) -> Iterator[str]:
    """Split into messages, after a paragraph, line or word if one ends in the second half."""
    text, start = well_formed(text), 0
    while start < len(text):
        window = text[start : start + most].encode("utf-16-le")[: 2 * most]
        piece = window.decode("utf-16-le", "ignore")  # which drops half a character at the end
        if start + len(piece) < len(text):
            gaps = (piece.rfind(gap, len(piece) // 2) for gap in ("\n\n", "\n", " "))
            piece = piece[: next((at + 1 for at in gaps if at >= 0), None)]
        start += len(piece)
        if piece.strip():  # Telegram refuses a blank message
            yield piece
