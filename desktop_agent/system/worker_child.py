"""The child's side of `Worker`. It imports no asyncio, which would double its start."""

import os
import pickle
import struct
import sys
from collections.abc import Generator
from pkgutil import resolve_name
from queue import SimpleQueue
from threading import Thread
from typing import Any, BinaryIO

from desktop_agent.core.errors import as_problem

LENGTH = struct.Struct("<Q")


def frame(value: object) -> bytes:
    data = pickle.dumps(value)
    return LENGTH.pack(len(data)) + data


def listen(source: BinaryIO, requests: SimpleQueue[bytes]) -> None:
    # A thread of its own, so that the child ends with its parent even in the middle of a call.
    while header := source.read(LENGTH.size):
        requests.put(source.read(LENGTH.unpack(header)[0]))
    os._exit(0)


def answers(function: str, args: tuple[Any, ...]) -> Generator[object, None, None]:
    try:
        result = resolve_name(function)(*args)
        yield (yield from result) if isinstance(result, Generator) else result
    except Exception as error:
        yield as_problem(error)


def main() -> None:
    sys.path[:0] = sys.argv[1:]  # the folders of its libraries
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # libraries that print must not write into the channel
    # On Windows a library that inspects stdin as it loads, as numpy does, waits for a pending read.
    source = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    requests: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=listen, args=(source, requests), daemon=True).start()
    while True:
        for answer in answers(*pickle.loads(requests.get())):
            channel.write(frame(answer))
            channel.flush()


if __name__ == "__main__":
    main()
