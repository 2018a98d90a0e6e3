"""What a shim runs, as `request PROGRAM ARGUMENT...`: it asks the app to open this program."""

import json
import os
import socket
import sys

assert sys.platform == "linux"

VARIABLE = "DESKTOP_AGENT_OPENER"  # an abstract socket's name and, after a space, its password
DECLINED = 213  # the exit code on which a shim runs the program itself


def main(argv: list[str]) -> int:
    address, _, password = os.environ.get(VARIABLE, "").partition(" ")
    try:
        with socket.socket(socket.AF_UNIX) as app, app.makefile("rb") as answer:
            request = json.dumps([password, argv, os.getcwd(), dict(os.environ)])
            app.connect(f"\0{address}")
            socket.send_fds(app, [b"."], [0])
            app.sendall(f"{request}\n".encode())
            code, output = int(answer.readline()), answer.read()
    except (OSError, ValueError):
        return DECLINED
    sys.stderr.buffer.write(output)
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
