"""The rows, their goals, and the Markdown that reports them."""

import statistics
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    work: str
    scenario: str
    goal: int  # the peer's figure divided by ours is at least this
    peer: str = "PyGPT"
    in_bytes: bool = False


ROWS = {
    "window": Row("Start to a usable window", "start", 15),
    "typed": Row("Start to a typed message at the server", "start", 7),
    "memory": Row("Idle memory", "start", 6, in_bytes=True),
    "enter": Row("Enter to request", "start", 4),
    "enter-long": Row("The same in a 2,000-message chat", "long", 30),
    "stream": Row("CPU to stream 20,000 tokens at 200 a second", "stream", 15),
    "paint": Row("Last byte to last paint, at full speed", "burst", 30),
    "open": Row("Open a 2,000-message chat, until settled", "long", 100),
    "step": Row("One `echo` step, in the window", "step", 5),
    "step-terminal": Row("One `echo` step, in the terminal", "terminal", 5, "gptme"),
    "terminal": Row("Terminal: start to first request", "terminal", 3, "gptme"),
    "size": Row("Installed size", "", 4, in_bytes=True),
    "step-small": Row("A confined step, among 20 files", "small", 3, "Codex"),
    "step-large": Row("The same among 20,000", "large", 2, "Codex"),
    "first-step": Row("The first step among 20,000", "large", 1, "Codex"),
    "cold": Row("Terminal: start to first request", "small", 1, "Codex"),
    "request": Row("Size of the first request", "small", 4, "Codex", in_bytes=True),
}


def markdown(rows, values):
    """`values` holds the measurements by row and program."""
    lines = [
        "| Work | Peer | Ours | Floor | Ratio | Goal | Met |",
        "|---|--:|--:|--:|--:|--:|---|",
    ]
    for name, row in rows.items():
        peer, ours, floor, whole = (
            statistics.median(values[name, who]) if values[name, who] else None
            for who in (row.peer, "ours", "floor", "untrimmed")
        )
        ratio = peer / ours if peer and ours else None
        cells = [
            row.work,
            f"{row.peer} {_figure(row, peer)}" if peer else "",
            _figure(row, ours) + (f" ({_figure(row, whole)} untrimmed)" if whole else ""),
            _figure(row, floor),
            f"{ratio:.{1 if ratio > 1 else 2}f}x" if ratio else "",
            f"{row.goal}x",
            "" if ratio is None else "yes" if ratio >= row.goal else "no",
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _figure(row, value):
    if value is None:
        return ""
    if row.in_bytes:
        return f"{value / 2**20:,.0f} MiB" if value > 2**20 else f"{value / 1000:.1f} KB"
    return f"{1000 * value:.3g} ms" if value < 0.999 else f"{value:.3g} s"
