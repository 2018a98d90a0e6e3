"""A file server on loopback that behaves like a model hub."""

import hashlib
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Hub(ThreadingHTTPServer):
    """Serves `data` at every path, by way of a redirect that names its hash."""

    def __init__(self, data):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.data = data
        self.sha256 = ""  # to announce in place of the true one
        self.status = 302
        self.ranges = True
        self.stop_at = None  # bytes after which a transfer waits for `go_on`, then breaks
        self.go_on = threading.Event()
        self.starts = []  # the offset of each transfer


@contextmanager
def serving(data):
    with Hub(data) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
        yield hub
        hub.go_on.set()
        hub.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub = self.server
        digest = hashlib.sha256(hub.data).hexdigest()
        if self.path != "/stored":
            announced = f'"{hub.sha256 or digest}"'
            return self._begin(hub.status, {"location": "/stored", "x-linked-etag": announced})
        start = int(self.headers.get("range", "bytes=0-")[6:-1]) if hub.ranges else 0
        size = len(hub.data) - start
        self._begin(206 if start else 200, {"content-length": size, "etag": digest[:9]})
        if self.command == "GET":
            hub.starts.append(start)
            with suppress(ConnectionError):
                self.wfile.write(hub.data[start : hub.stop_at])
            if hub.stop_at:
                hub.go_on.wait()
        return None

    do_HEAD = do_GET

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
