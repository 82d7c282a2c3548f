"""A scripted model on loopback. It speaks Chat, Responses or Messages, by the request's path.

    def test_the_result_reaches_the_model(toolrun, server, api):
        toolrun.tool("greet", 'echo "hello $ARG_NAME"', {"name": "string"})
        server.script(call("greet", name="Ada"), "Done")

        assert toolrun("once", "go").stdout == "Done\\n"
        assert server.last.results == ["hello Ada"]

Each request takes the script's next step:

    "text", call(...), [call(...), ...]      short for a Reply
    Reply(text, calls, reasoning, usage, ending)
    Reply(calls=[Call("note", ['{"text": "fir', gate, 'st"}'])])     held there until gate.set()
    error(429, "slow down", {"Retry-After": "0"}), Http(status, body, headers), Sse(event, b"bytes", gate)
    Cut(step, at), Hangup(), Silent()
    lambda request: step

As at a vendor, an ill-formed history gets a 400. That, or a request past the script's end, fails the test.
"""

import contextlib
import itertools
import json
import socket
import ssl
import struct
import threading
import traceback
from collections import deque
from http.server import BaseHTTPRequestHandler

from support.received import APIS, Request
from support.rendering import render
from support.replies import (
    PATIENCE,
    Call,
    Cut,
    Gate,
    Hangup,
    Http,
    Reply,
    Silent,
    Sse,
    Tokens,
    call,
    error,
)

__all__ = [
    "APIS",
    "Call",
    "Cut",
    "Gate",
    "Hangup",
    "Http",
    "Reply",
    "Server",
    "Silent",
    "Sse",
    "Tokens",
    "call",
    "error",
]


class Server:
    def __init__(self, ca_file=None):
        """With `ca_file`, it serves TLS and writes the certificate to trust there."""
        self.requests = []
        self.faults = []
        self.chunked = True  # if not, a body ends where its connection does
        self.keep_alive = True  # if not, it closes each connection after one response, unannounced
        self.routes = {"/v1/models": Http(200, {"object": "list", "data": [{"id": "mock"}]})}  # for GET
        self.ca_file = ca_file
        self._tls = tls_context(ca_file) if ca_file else None
        self._steps = deque()
        self._then = None
        self._numbers = itertools.count(1)
        self._arrived = threading.Condition()
        self._closed = threading.Event()
        self._connections = set()
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.port = self._listener.getsockname()[1]
        self.url = f"{'https' if ca_file else 'http'}://127.0.0.1:{self.port}/v1"
        threading.Thread(target=self._accept, daemon=True).start()

    def script(self, *steps, then=None):
        """Replace the script. `then` answers every request after the steps."""
        self._steps, self._then = deque(steps), then

    @property
    def last(self):
        return self.requests[-1]

    def await_requests(self, count):
        with self._arrived:
            arrived = self._arrived.wait_for(lambda: len(self.requests) >= count, PATIENCE)
        assert arrived, f"only {len(self.requests)} of {count} requests came"

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self._closed.set()
        # Closing a listener does not wake the thread that is accepting on it.
        socket.create_connection(("127.0.0.1", self.port)).close()
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        assert failure or not self.faults, "\n".join(self.faults)

    def _accept(self):
        with self._listener:
            while not self._closed.is_set():
                threading.Thread(target=self._serve, args=self._listener.accept(), daemon=True).start()

    def _serve(self, connection, address):
        with contextlib.suppress(OSError):  # the client may leave at any point
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                connection = self._tls.wrap_socket(connection, server_side=True)
            elif connection.recv(1, socket.MSG_PEEK) == b"\x16":  # a TLS greeting, which may have no line end
                connection.recv(65536)
                connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            self._connections.add(connection)
            _Connection(connection, address, self)
        self._connections.discard(connection)
        connection.close()

    def _answer(self, *received):
        with self._arrived:
            request = Request(next(self._numbers), *received)
            self.requests.append(request)
            self._arrived.notify_all()
        try:
            return resolve(self._step_for(request), request)
        except Exception:
            return self._refuse(request, traceback.format_exc())

    def _step_for(self, request):
        if request.method == "GET":
            return self.routes.get(request.path.partition("?")[0], error(404, "no such route"))
        if request.api and (fault := request.history_fault()):
            return self._refuse(request, fault)
        try:
            return self._steps.popleft()
        except IndexError:
            return self._refuse(request, "the script has ended") if self._then is None else self._then

    def _refuse(self, request, fault):
        self.faults.append(f"request {request.number}: {fault}")
        return error(400, f"scripted server: {fault}")


def resolve(step, request):
    """A script's step as an Http, an Sse or a fault."""
    if callable(step):
        return resolve(step(request), request)
    if isinstance(step, Cut):
        return step._replace(reply=resolve(step.reply, request))
    if isinstance(step, str):
        step = Reply(step)
    elif isinstance(step, Call):
        step = Reply(calls=[step])
    elif isinstance(step, list):
        step = Reply(calls=step)
    return render(step, request) if isinstance(step, Reply) else step


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionError("the client left in the middle of its request")
        headers = {name.lower(): value for name, value in self.headers.items()}
        match self.server._answer(self.command, self.path, headers, body, self.client_address[1]):
            case Silent():
                self.server._closed.wait()
            case Hangup(reset):
                self._hang_up(reset)
            case Cut(response, at, how):
                self._send_cut(response, at, how)
            case response:
                self._send(self._start(response))
                self.close_connection |= not self.server.keep_alive

    do_GET = do_POST

    def _start(self, response):
        """Send the head, and return the body's steps."""
        if isinstance(response, Sse):
            status, headers, steps = 200, {"content-type": "text/event-stream"}, response.steps()
        else:
            status, body, given = response
            headers = {"content-type": "text/plain" if isinstance(body, bytes | str) else "application/json"}
            headers |= {name.lower(): value for name, value in (given or {}).items()}
            text = body if isinstance(body, bytes | str) else json.dumps(body)
            steps = [text.encode() if isinstance(text, str) else text]
        self.send_response_only(status)
        framing = {"transfer-encoding": "chunked"} if self.server.chunked else {"connection": "close"}
        for name, value in (headers | framing).items():
            self.send_header(name, value)
        self.end_headers()
        return steps

    def _send(self, steps, finish=True):
        for step in steps:
            if isinstance(step, threading.Event):
                self._wait_at(step)
            elif step:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(step), step) if self.server.chunked else step)
        if finish and self.server.chunked:
            self.wfile.write(b"0\r\n\r\n")

    def _wait_at(self, gate):
        if isinstance(gate, Gate):
            gate.reached.set()
        while not gate.wait(0.1):
            if self.server._closed.is_set():
                raise ConnectionError("the test is over")

    def _send_cut(self, response, at, how):
        steps = list(self._start(response))
        body = b"".join(step for step in steps if isinstance(step, bytes))
        left = body.index(at.encode()) + len(at.encode()) if isinstance(at, str) else len(body[:at])
        kept = []
        for step in steps:
            if isinstance(step, bytes):
                kept.append(step[:left])
                left -= len(step)
                if left < 0:
                    break
            else:
                kept.append(step)
        self._send(kept, finish=how == "clean")
        if how != "clean":
            self._hang_up(reset=how == "reset")

    def _hang_up(self, reset):
        if reset:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True

    def log_message(self, *_):
        pass


def tls_context(ca_file):
    import trustme

    authority = trustme.CA()
    authority.cert_pem.write_to_path(str(ca_file))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "localhost").configure_cert(context)
    return context
