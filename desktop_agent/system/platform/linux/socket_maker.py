"""A program that makes sockets in its network namespace, and hands them out through its input."""

import socket

if __name__ == "__main__":
    with socket.socket(fileno=0) as app:
        while family := app.recv(1):
            try:
                with socket.socket(family[0]) as made:
                    socket.send_fds(app, [b"."], [made.fileno()])
            except OSError:  # the kernel has no IPv6
                app.send(b".")
