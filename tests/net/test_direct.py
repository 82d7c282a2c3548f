"""The transport for direct requests, against a server that sends exactly the bytes that it is given."""

import random
import socket
import threading
from contextlib import closing, suppress

import httpx
import pytest
from support.server import tls_context

from toolrun.net.connections import Connections, has_arrived
from toolrun.net.incoming import Incoming

OK = b"HTTP/1.1 200 OK\r\n"
HELLO = OK + b"Content-Length: 5\r\n\r\nhello"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
CLOSE = None  # as a step, the server closes the connection


class RawServer:
    """Answers each request with the next list of steps: bytes, a function to call, or CLOSE."""

    def __init__(self, tls=None):
        self.listener, self.tls = socket.create_server(("127.0.0.1", 0)), tls
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.listener.getsockname()[1]}/"
        self.script, self.requests, self.connections = [], [], 0
        self.reads_bodies = True
        self.hung_up = threading.Semaphore(0)
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while connection := self.listener.accept()[0]:
                self.connections += 1
                # A reply that waited for an acknowledgement would be lost when the socket closes.
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection):
        with suppress(OSError):
            connection = self.tls.wrap_socket(connection, server_side=True) if self.tls else connection
            with connection, connection.makefile("rb") as incoming:
                while self._read_request(incoming) and self._answer(connection):
                    pass
        self.hung_up.release()

    def _read_request(self, incoming):
        if not (request := b"".join(iter(lambda: incoming.readline().removeprefix(b"\r\n"), b""))):
            return False
        if b"chunked" in request:
            request += b"".join(iter(lambda: incoming.readline() or b"0\r\n", b"0\r\n")) + incoming.readline()
        elif self.reads_bodies and (rest := request.partition(b"Content-Length: ")[2]):
            request += incoming.read(int(rest.split()[0]))
        self.requests.append(request)
        return True

    def _answer(self, connection):
        for step in self.script.pop(0):
            if step is CLOSE:
                return False
            step() if callable(step) else connection.sendall(step)
        return True


@pytest.fixture(params=["http", "https"])
def raw(request, tmp_path, monkeypatch):
    tls = tls_context(tmp_path / "ca.pem") if request.param == "https" else None
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    server = RawServer(tls)
    with server.listener:
        yield server
        with suppress(OSError):
            server.listener.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def connection(raw):
    with closing(Connections(raw.url, {}, 60)) as connections, connections.lend() as lent:
        yield lent


@pytest.fixture
def client(connection):
    return connection.client


# Each is a method, a response whose body is "hello" or nothing, and whether its connection is used again.
RESPONSES = {
    "length": ("GET", HELLO, True),
    "chunks": ("GET", CHUNKED + b"2;a=b\r\nhe\r\n3 \r\nllo\r\n0\r\nTrailer: x\r\n\r\n", True),
    "interim": ("GET", b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: x\r\n\r\n" + HELLO, True),
    "bare-lf": ("GET", b"HTTP/1.1 200 OK\nContent-Length: 5\n\nhello", True),
    "no-reason": ("GET", b"HTTP/1.1 200\r\nContent-Length: 5\r\n\r\nhello", True),
    "folded": ("GET", OK + b"A: b\r\n c\r\nD: \xff\x01\r\nE:\r\nContent-Length: 5 \r\n\r\nhello", True),
    "both": ("GET", OK + b"Content-Length: 9\r\n" + CHUNKED[len(OK) :] + b"5\r\nhello\r\n0\r\n\r\n", True),
    "length-twice": ("GET", OK + b"Content-Length: 5\r\ncontent-length: 5\r\n\r\nhello", True),
    "head": ("HEAD", OK + b"Content-Length: 5\r\n\r\n", True),
    "head-chunked": ("HEAD", CHUNKED, True),
    "204": ("GET", b"HTTP/1.1 204 No Content\r\n\r\n", True),
    "304": ("GET", b"HTTP/1.1 304 Not Modified\r\nContent-Length: 5\r\n\r\n", True),
    "close": ("GET", OK + b"Connection: close\r\nContent-Length: 5\r\n\r\nhello", False),
    "http-1.0": ("GET", b"HTTP/1.0 200 OK\r\nContent-Length: 5\r\n\r\nhello", False),
    "empty": ("GET", OK + b"Content-Length: 0\r\n\r\n", True),
    "excess": ("GET", HELLO + b" and more", False),
    "two-responses": ("GET", HELLO + OK + b"Content-Length: 5\r\n\r\nwrong", False),
    "head-with-body": ("HEAD", OK + b"Content-Length: 5\r\n\r\nwrong", False),
}


def body_of(response):
    return b"hello" if b"he" in response else b""


def test_every_framing_is_read_and_keeps_its_connection_only_if_that_is_safe(raw, client):
    for name, (method, response, is_kept) in RESPONSES.items():
        raw.script = [[response], [HELLO]]

        first = client.request(method, raw.url)
        before = raw.connections

        assert first.content == body_of(response), name
        assert "link" not in first.headers and "trailer" not in first.headers, name
        assert client.get(raw.url).content == b"hello", name
        assert raw.connections == before + (not is_kept), name


def test_a_server_that_hangs_up_unannounced_gets_no_second_request_on_a_connection(raw, client, monkeypatch):
    monkeypatch.setattr("toolrun.net.direct._AT_ONCE", 600)  # however slow this machine is
    raw.script = [[HELLO, CLOSE], [HELLO], [HELLO]]
    client.get(raw.url)
    assert raw.hung_up.acquire(timeout=60)

    assert [client.get(raw.url).content for _ in range(2)] == [b"hello"] * 2
    assert raw.connections == 3


@pytest.mark.parametrize("name", RESPONSES)
def test_a_response_reads_the_same_however_it_is_cut(name):
    method, response, _ = RESPONSES[name]

    def read(sizes):
        incoming, rest, body = Incoming(method), response, b""
        while not incoming.is_whole:
            incoming.check()
            size = sizes()
            body, rest = body + incoming.feed(rest[:size]), rest[size:]
        return incoming.status, incoming.reason, incoming.headers, body

    whole, chance = read(lambda: len(response)), random.Random(1)
    assert read(lambda: 1) == whole
    assert all(read(lambda: chance.randint(1, 20)) == whole for _ in range(50))


def test_a_body_may_end_with_its_connection(raw, client):
    raw.script = [[OK + b"\r\nhel", b"lo", CLOSE]]

    assert client.get(raw.url).content == b"hello"


def test_a_damaged_response_is_an_error_and_spoils_no_other(raw, client):
    endless = [b"a" * 60_000] * 5
    for steps in (
        [CLOSE],
        [OK + b"Content-Le", CLOSE],
        [HELLO[:-1], CLOSE],
        [CHUNKED + b"5\r\nhello\r\n", CLOSE],
        [CHUNKED + b"zz\r\n"],
        [b"SSH-2.0-OpenSSH\r\n"],
        [OK + b"Content-Length: 5\r\nContent-Length: 6\r\n\r\nhello!"],
        [b"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n"],
        [OK + b"Long: ", *endless],
        [CHUNKED + b"0\r\nLong: ", *endless],
        [b"HTTP/1.1 100 Continue\r\n\r\n" * 10_000],
    ):
        raw.script = [steps, [HELLO]]

        with pytest.raises(httpx.RemoteProtocolError):
            client.get(raw.url)
        assert client.get(raw.url).content == b"hello"


def test_what_came_before_the_damage_is_delivered(raw, client):
    raw.script = [[CHUNKED + b"5\r\nhello\r\nzz\r\n"]]

    with client.stream("GET", raw.url) as response:
        chunks = response.iter_bytes()
        assert next(chunks) == b"hello"
        with pytest.raises(httpx.RemoteProtocolError):
            next(chunks)


def test_a_chunk_is_delivered_at_once_and_closing_early_hangs_up(raw, client):
    raw.script = [[CHUNKED, b"5\r\nhel"]]

    with client.stream("GET", raw.url) as response:
        assert next(response.iter_bytes()) == b"hel"
        assert not has_arrived(response)

    assert raw.hung_up.acquire(timeout=60)


def test_a_response_that_has_arrived_keeps_its_connection_unread(raw, client):
    raw.script = [[HELLO], [HELLO]]

    for _ in range(2):
        with client.stream("GET", raw.url) as response:
            assert has_arrived(response)

    assert raw.connections == 1


def test_a_connection_that_the_server_has_closed_is_replaced(raw, client):
    raw.script = [[HELLO, CLOSE], [HELLO]]
    client.get(raw.url)
    assert raw.hung_up.acquire(timeout=60)

    assert client.post(raw.url, content=b"once").content == b"hello"
    assert len(raw.requests) == 2


def test_another_thread_can_break_off_a_wait_on_a_kept_connection(raw, connection):
    raw.script = [[HELLO], [connection.break_off, threading.Event().wait]]
    connection.client.get(raw.url)

    with pytest.raises(httpx.TransportError):
        connection.client.get(raw.url)


def test_silence_is_a_timeout_in_reading_and_in_writing(raw, client):
    raw.script, raw.reads_bodies = [[threading.Event().wait]] * 2, False
    timeout = httpx.Timeout(0.1, connect=60)

    with pytest.raises(httpx.ReadTimeout):
        client.get(raw.url, timeout=timeout)
    with pytest.raises(httpx.WriteTimeout):
        client.post(raw.url, content=bytes(50_000_000), timeout=timeout)


def test_a_refusal_is_read_though_the_request_could_not_be_finished(raw, client):
    raw.script, raw.reads_bodies = [[b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n", CLOSE]], False

    assert client.post(raw.url, content=bytes(50_000_000)).status_code == 413


def test_a_body_of_unknown_length_is_sent_in_chunks(raw, client):
    raw.script = [[HELLO]]

    client.post(raw.url + "a b?c=d e", content=iter([b"one", b"", b"three"]))

    assert raw.requests[0].startswith(b"POST /a%20b?c=d%20e HTTP/1.1\r\n")
    assert raw.requests[0].endswith(b"3\r\none\r\n5\r\nthree\r\n\r\n")


def test_a_request_that_would_be_read_as_another_is_not_sent(raw, client):
    for method, headers in [
        ("POST", {"a": "secret\r\nb: c"}),
        ("POST", {"a": "secret\nb"}),
        ("POST", {"a": "secret\0"}),
        ("POST", {"a: b\r\nc": "d"}),
        ("POST", {"": "d"}),
        ("POST", {"Content-Length": "2"}),
        ("POST", {"Content-Length": "many"}),
        ("POST / HTTP/1.1\r\n", {}),
    ]:
        with pytest.raises(httpx.LocalProtocolError) as refusal:
            client.request(method, raw.url, headers=headers, content=b"body")
        assert "secret" not in str(refusal.value)
    assert raw.requests == []


def test_a_redirect_to_another_origin_gets_its_own_connection(raw, client):
    other = RawServer()
    raw.script = [[b"HTTP/1.1 302 Found\r\nContent-Length: 0\r\nLocation: %b\r\n\r\n" % other.url.encode()]]
    other.script = [[HELLO]]

    with other.listener:
        assert client.get(raw.url, follow_redirects=True).content == b"hello"
    assert len(raw.requests) == len(other.requests) == 1


@pytest.mark.parametrize("raw", ["https"], indirect=True)
def test_a_certificate_for_another_name_is_refused(raw, client):
    with pytest.raises(httpx.ConnectError, match="CERTIFICATE"):
        client.get(raw.url.replace("127.0.0.1", "127.1"))
