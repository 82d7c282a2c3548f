"""A REST API on loopback, for `http` handlers to call.

    rest.routes["/tickets/7"] = Answer(200, b"...", {"Link": "..."})   # or a list of them, or a function
    rest.seen[-1].method, .target, .headers, .body

A path that has no route is answered with "ok". A test module gets the `rest` fixture by importing it.
"""

import email.parser
import email.policy
import threading
from collections.abc import Iterable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest


class Answer(NamedTuple):
    status: int = 200
    body: bytes | Iterable[bytes] = b"ok"  # pieces are sent as they come, and then the connection is closed
    headers: dict = {}  # noqa: RUF012


class Seen(NamedTuple):
    method: str
    target: str
    headers: dict  # by names in lower case
    body: bytes
    port: int  # the client's, which tells connections apart

    @property
    def line(self):
        return f"{self.method} {self.target}"

    @property
    def parts(self):
        """Of a multipart body: each one's name, file name and content."""
        data = f"Content-Type: {self.headers['content-type']}\r\n\r\n".encode() + self.body
        message = email.parser.BytesParser(policy=email.policy.HTTP).parsebytes(data)
        return [
            (
                part.get_param("name", header="content-disposition"),
                part.get_filename(),
                part.get_payload(decode=True),
            )
            for part in message.iter_parts()
        ]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        headers = {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        seen = Seen(self.command, self.requestline.split()[1], headers, body, self.client_address[1])
        self.server.seen.append(seen)
        answer = self.server.routes.get(seen.target.partition("?")[0], Answer())
        answer = answer.pop(0) if isinstance(answer, list) else answer(seen) if callable(answer) else answer
        self.close_connection = answer is None or not isinstance(answer.body, bytes)
        with suppress(OSError):
            if answer:
                self._send(answer)

    def _send(self, answer):
        self.send_response(answer.status)
        for name, value in answer.headers.items():
            self.send_header(name, value)
        if not self.close_connection:
            self.send_header("Content-Length", str(len(answer.body)))
        self.end_headers()
        for piece in answer.body if self.close_connection else [answer.body * (self.command != "HEAD")]:
            self.wfile.write(piece)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *arguments):
        pass


class RestServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.routes, self.seen = {}, []
        self.ending = threading.Event()  # for an answer that never comes to wait on

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.ending.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        pass  # a client that hangs up


@pytest.fixture
def rest():
    with RestServer() as server:
        yield server
