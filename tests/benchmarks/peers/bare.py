"""The floor: a Qt text box and the SDK's plainest call. It keeps nothing and renders no Markdown.

With `--ask TEXT` it has no window. With `--history FILE` it sends those messages too.
"""

import json
import subprocess
import sys
from functools import cache

options = dict(zip(sys.argv[1::2], sys.argv[2::2], strict=True))
messages = []
if "--history" in options:
    with open(options["--history"]) as file:
        messages = json.load(file)


@cache
def connect():
    from openai import OpenAI, Stream

    return OpenAI(), Stream[object]


def ask(message):
    client, stream = connect()
    messages.append(message)
    body = json.dumps({"model": "mock", "messages": messages, "stream": True}).encode()
    pieces, arguments = [], ""
    for chunk in client.post(
        "/chat/completions", cast_to=object, content=body, stream=True, stream_cls=stream
    ):
        delta = chunk["choices"][0]["delta"]
        pieces.append(delta.get("content") or "")
        arguments += "".join(call["function"]["arguments"] for call in delta.get("tool_calls", ()))
    if not arguments:
        return "".join(pieces)
    output = subprocess.check_output(json.loads(arguments)["command"], shell=True, text=True)
    return ask({"role": "user", "content": output})


def window():
    from PySide6.QtWidgets import QApplication, QLabel, QLineEdit, QVBoxLayout, QWidget

    def send():
        reply.setText(ask({"role": "user", "content": box.text()})[-20:])
        box.clear()

    qt = QApplication([])
    whole, reply, box = QWidget(), QLabel(indent=500), QLineEdit(minimumHeight=200)
    box.returnPressed.connect(send)
    layout = QVBoxLayout(whole)
    layout.addWidget(reply)
    layout.addWidget(box)
    whole.show()
    qt.exec()


if "--ask" in options:
    ask({"role": "user", "content": options["--ask"]})
else:
    window()
