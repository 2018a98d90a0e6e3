"""The transcript alone: streaming, long chats and oversized messages.

Run it on a real X display (`xvfb-run` will do), so that painting is counted. The floor for
streaming is a bare QPlainTextEdit that is given the same text with no formatting at all.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication, QPlainTextEdit

from desktop_agent.core.events import MessageAdded, MessageChanged, Output, TextDelta
from desktop_agent.core.messages import Card, Message
from desktop_agent.ui.chat.transcript import Transcript, warm_up
from desktop_agent.ui.widgets import theme

SIZE = 1000, 760
TOKEN = 4  # characters


def section(n):
    return (
        f"## Part {n}\n\nStep {n} reads the **settings**, checks each `entry_{n}` against the "
        f"[schema](https://example.com/{n}) and reports *every* difference that it finds, so that "
        "nothing is changed before you have seen it.\n\n"
        + "".join(f"- Point {n}.{i} is worth a short remark\n" for i in range(3))
        + f"\n```python\n{code(8, n)}```\n\n{table(3, n)}\n"
    )


def code(lines, seed=0):
    return "".join(f"total_{i} = add(total, {i + seed}, 'item')  # next\n" for i in range(lines))


def table(rows, seed=0):
    body = "".join(f"| file {i + seed} | {i * 37} | **kept** as is |\n" for i in range(rows))
    return f"| Name | Size | State |\n|---|--:|---|\n{body}"


def markdown(characters):
    return "".join(section(n) for n in range(characters // 700 + 1))[:characters]


def chat(count):
    return [
        Message("assistant", section(n)) if n % 2 else Message("user", f"Question {n}?")
        for n in range(count)
    ]


def play(steps, interval=0):
    """Do the steps on the event loop. Returns CPU seconds, and the longest turn of the loop in ms.

    That turn is in CPU time too, which is not thrown off by other work on the machine.
    """
    loop, timer, remaining = QEventLoop(), QTimer(), iter(steps)
    start = last = time.process_time()
    longest = 0.0

    def step():
        nonlocal last, longest
        now = time.process_time()
        longest, last = max(longest, now - last), now
        next(remaining, loop.quit)()

    timer.setTimerType(Qt.TimerType.PreciseTimer)
    timer.timeout.connect(step)
    timer.start(interval)
    loop.exec()
    return time.process_time() - start, longest * 1000


def rest(turns=30):
    return [lambda: None] * turns


def streamed(view: Transcript, text, size):
    reply = Message("assistant", state="running")
    view.show_messages([Message("user", "Go on.")])
    view.handle(MessageAdded(reply))
    for start in range(0, len(text), size):
        yield partial(view.handle, TextDelta(reply.id, text[start : start + size]))
    yield partial(view.handle, MessageChanged(replace(reply, text=text, state="done")))


def until_painted(view: Transcript, act: Callable[[], None]):
    start = time.perf_counter()
    act()
    view.arrange()
    view.repaint()
    return (time.perf_counter() - start) * 1000


def streaming(view, tokens):
    text = markdown(tokens * TOKEN)
    ours, stall = play(streamed(view, text, TOKEN), 5)
    plain = QPlainTextEdit()
    plain.resize(*SIZE)
    plain.show()

    def append(start):
        plain.insertPlainText(text[start : start + TOKEN])
        plain.ensureCursorVisible()

    floor, _ = play((partial(append, start) for start in range(0, len(text), TOKEN)), 5)
    plain.close()
    print(
        f"{tokens:,} tokens at 200/s: {ours:.2f} s CPU (floor {floor:.2f} s), stall {stall:.0f} ms"
    )
    steps = streamed(view, text, TOKEN)
    for _ in range(tokens):  # with no frame in between, which is the worst case
        next(steps)()
    print(f"last delta to last paint: {until_painted(view, next(steps)):.0f} ms")


def long_chats(view):
    for count in (2_000, 20_000):
        took = until_painted(view, partial(view.show_messages, chat(count)))
        print(f"open {count:,} messages: {took:.0f} ms")
    for name, steps in {
        "scroll": [partial(view.scroll_by, -96)] * 200,
        "resize": [partial(view.resize, 500 + 3 * n, SIZE[1]) for n in range(100)],
    }.items():
        cpu, stall = play(steps, 1)
        print(f"{name} them: {cpu * 1000 / len(steps):.1f} ms a step, stall {stall:.0f} ms")
    view.resize(*SIZE)
    print(f"search them in vain: {until_painted(view, partial(view.find, 'absent')):.0f} ms")


def oversized(view):
    texts = {
        "5,000-line code block": f"```python\n{code(5_000)}```",
        "1,000-row table": table(1_000),
        "1 MB of Markdown": markdown(1_000_000),
        "1 MB on one line": "word " * 200_000,
    }
    for name, text in texts.items():
        _, streaming = play([*rest(), *streamed(view, text, len(text) // 300), *rest()], 5)
        _, opening = play([partial(view.show_messages, [Message("assistant", text)]), *rest()], 5)
        print(f"{name}: stall {streaming:.0f} ms streaming, {opening:.0f} ms opening")
    paste = Message("user", code(25_000))
    _, stall = play([partial(view.handle, MessageAdded(paste)), *rest()], 5)
    print(f"1 MB paste: stall {stall:.0f} ms")
    tool = Message("tool", state="running", card=Card("Flood", "yes"))
    view.handle(MessageAdded(tool))
    _, stall = play([partial(view.handle, Output(tool.id, "y\n" * 32_000))] * 300, 1)
    print(f"19 MB of output: stall {stall:.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=20_000, help="length of the streamed reply")
    tokens = parser.parse_args().tokens
    app = QApplication([])
    theme.apply(app, "light")
    view = Transcript()
    view.resize(*SIZE)
    view.show()
    warm_up()
    view.show_messages(chat(2))
    play(rest(), 5)
    streaming(view, tokens)
    long_chats(view)
    oversized(view)


if __name__ == "__main__":
    main()
