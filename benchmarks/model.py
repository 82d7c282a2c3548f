"""A scripted model that costs almost nothing per turn, so that the client is what gets timed.

Replies are rendered beforehand, one HTTP chunk for each event as real servers send them. Requests are
not parsed until the run is over.
"""

import contextlib
import itertools
import json
import socket
import threading
import time

from support.received import APIS, Request
from support.rendering import render
from support.server import tls_context

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


def rendered(replies, api="chat", packed=False):
    """Each reply as a list of steps: bytes to send, and functions to call between them.

    `packed` puts all the events into one chunk, as a proxy that buffers does.
    """
    body = json.dumps({"model": "mock", "stream": True, "stream_options": {"include_usage": True}})
    script = []
    for number, reply in enumerate(replies, 1):
        events = render(reply, Request(number, "POST", APIS[api], {}, body)).steps()
        events = [b"".join(events)] if packed else events
        chunks = [b"%x\r\n%b\r\n" % (len(each), each) if isinstance(each, bytes) else each for each in events]
        steps = []
        for is_call, run in itertools.groupby([HEAD, *chunks, b"0\r\n\r\n"], callable):
            parts = list(run)
            steps += parts if is_call else [b"".join(parts)]
        script.append(steps)
    return script


def rendered_whole(reply):
    """A reply's steps, for a client that does not stream."""
    body = json.dumps(render(reply, Request(1, "POST", APIS["chat"], {}, '{"model": "mock"}')).body).encode()
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(body)
    return [head + body]


class Model:
    def __init__(self, ca_file=None):
        self._tls = tls_context(ca_file) if ca_file else None
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.url = f"{'https' if ca_file else 'http'}://127.0.0.1:{self._listener.getsockname()[1]}/v1"
        self.play([])
        threading.Thread(target=self._accept, daemon=True).start()

    def play(self, script):
        """Answer with these replies in order."""
        remaining = iter(script)
        self.answer_with(
            lambda body: next(remaining, [b"HTTP/1.1 400 Script Ended\r\nContent-Length: 0\r\n\r\n"])
        )

    def answer_with(self, choose):
        self._choose = choose
        self._last = None
        self.first_request = self.last_byte = 0.0  # when each was

    @property
    def last(self):
        return self._last and Request(0, "POST", self._last[0], {}, self._last[1])

    def _accept(self):
        while True:
            threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, connection):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            if self._tls:
                connection = self._tls.wrap_socket(connection, server_side=True)
            with connection, connection.makefile("rb") as incoming:
                while request_line := incoming.readline():
                    self.first_request = self.first_request or time.time()
                    body = incoming.read(_content_length(incoming))
                    self._last = request_line.split()[1].decode(), body
                    for step in self._choose(body):
                        self.last_byte = time.time()
                        step() if callable(step) else connection.sendall(step)


def _content_length(incoming):
    length = 0
    while line := incoming.readline().strip():
        name, _, value = line.partition(b":")
        if name.lower() == b"content-length":
            length = int(value)
    return length
