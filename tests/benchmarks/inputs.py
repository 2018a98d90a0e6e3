"""Large histories and workspaces, the same for every front end."""

import time

from desktop_agent.core.messages import Message


async def conversations(history, folder, count):
    for number in range(count):
        id, created = f"c{number}", time.time() - 3_000 * number
        history.put_message(id, Message("user", f"Question {number}?", created=created))
        history.put_state(id, "folders", [str(folder)])
        history.put_state(id, "title", f"Question {number}")
    await history.flush()


def files(root, count):
    for number in range(count):
        if not number % 200:
            (folder := root / f"folder{number}").mkdir()
        (folder / f"file{number}.txt").touch()
