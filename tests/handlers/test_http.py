"""`http:` handlers, against servers on loopback."""

import gzip
import json
import os
import random
import signal
import ssl
import zlib
from base64 import b64encode
from itertools import repeat
from urllib.parse import parse_qsl, unquote

import pytest
import trustme
from support.api import Answer, RestServer, rest  # noqa: F401
from support.calls import PNG, results, run_calls
from support.cli import eventually
from support.server import call

TOKEN = "t0ken/of+the=desk-12345"
ANY = {"type": "object", "additionalProperties": True}


@pytest.fixture
def desk(toolrun, rest):  # noqa: F811
    """`desk(name=handler, ...)` writes a namespace whose tools take any arguments, and gives the server."""

    def write(shared=None, **handlers):
        tools = [{"name": name, "parameters": ANY, "handler": keys} for name, keys in handlers.items()]
        handler = {"base_url": "${DESK_URL}/api/", "confirm": False, **(shared or {})}
        toolrun.write("tools.d/desk.yaml", {"type": "namespace", "handler": handler, "tools": tools})
        return rest

    toolrun.env |= {"DESK_URL": rest.url, "DESK_LOGIN": TOKEN}
    return write


def ask(tool, /, **arguments):
    return call(f"desk__{tool}", **arguments)


def test_each_argument_goes_to_its_place(toolrun, server, desk):
    send = {
        "dry": "query",
        "trace": {"in": "header", "name": "X-Trace"},
        "to": {"name": "e-mail"},
        "c": "cookie",
    }
    api = desk(
        {"headers": {"Authorization": "Bearer ${DESK_LOGIN}", "X-Team": "a", "X-Off": "Key ${UNSET:-}"}},
        get={
            "http": "get /t/{id}?kind=a&q={q}&absent={absent}",
            "query": {"v": "1 2"},
            "headers": {"x-team": "b"},
        },
        post={"http": "POST t/{id}", "send": send, "headers": {"Cookie": "own=1"}},
        form={
            "http": "PUT /f",
            "body": "form",
            "basic_auth": "ada:${DESK_LOGIN}",
            "headers": {"Authorization": ""},
        },
        whole={"http": "PATCH /w", "body": "application/json-patch+json", "send": {"steps": "whole_body"}},
        text={"http": "POST /x", "body": "text/csv", "send": {"rows": "whole_body"}},
        bare={"http": "POST /bare"},
        delete={"http": "DELETE ${DESK_URL}/d", "send": {"why": "body"}},
    )

    results(
        toolrun,
        server,
        ask("get", id="a b/é${DESK_LOGIN}", q="x&y", tags=["a", "b"], open=True, none=None),
        ask("post", id=7, dry=False, trace="t 1", to="é", c="a;b", gone=None),
        ask("form", a="x y", b=[1, 2]),
        ask("whole", steps=[{"op": "remove"}]),
        ask("text", rows="a,b\n"),
        ask("bare"),
        ask("delete", why="old", hard=True),
    )

    get, post, form, whole, *_ = api.seen
    assert [(each.line, each.body.decode()) for each in api.seen] == [
        ("GET /api/t/a%20b%2F%C3%A9%24%7BDESK_LOGIN%7D?kind=a&q=x%26y&v=1%202&tags=a&tags=b&open=true", ""),
        ("POST /api/t/7?dry=false", '{"e-mail":"é","gone":null}'),
        ("PUT /api/f", "a=x%20y&b=1&b=2"),
        ("PATCH /api/w", '[{"op":"remove"}]'),
        ("POST /api/x", "a,b\n"),
        ("POST /api/bare", ""),
        ("DELETE /d?hard=true", '{"why":"old"}'),
    ]
    assert (get.headers["authorization"], get.headers["x-team"]) == (f"Bearer {TOKEN}", "b")
    assert "x-off" not in get.headers
    assert (post.headers["x-trace"], post.headers["cookie"]) == ("t 1", "own=1; c=a%3Bb")
    assert form.headers["authorization"] == "Basic " + b64encode(f"ada:{TOKEN}".encode()).decode()
    assert whole.headers["content-type"] == "application/json-patch+json"
    assert len({each.port for each in api.seen}) == 1


def test_no_argument_changes_the_host_or_the_route_or_adds_a_header(toolrun, server, desk):
    send = {"h": "header", "c": "cookie", "l": {"style": "label"}, "q": "query"}
    api = desk({"query": {"key": "mine"}}, go={"http": "POST /a/{p}/b/{l}/c?w={w}", "send": send})
    pieces = [
        *"./\\?#@:;&=% \t\r\n\0é{}",
        "..",
        "%2e",
        "%2F",
        "//",
        "\r\nX-More: 1",
        "key",
        "${DESK_LOGIN}",
        "x",
    ]
    rng = random.Random(1)

    def value():
        a, b = ("".join(rng.choices(pieces, k=rng.randrange(4))) for _ in "ab")
        return rng.choice([a, a, a, [a, b], {a: b}])

    plain = dict.fromkeys("plwhcq", "v")
    sent = [plain] + [plain | {name: value()} for name in plain for _ in range(60)]
    sent += [plain | {"p": each} for each in (".", "..", "", None, [], "a/../b")] + [
        plain | {"q": {"key": "x"}}
    ]

    calls = run_calls(toolrun, server, *(ask("go", **each) for each in sent))

    assert {each["status"] for each in calls} == {"ok", "invalid"}
    assert {each["status"] for each in calls[-7:]} == {"invalid"}
    ran = [arguments for arguments, each in zip(sent, calls, strict=True) if each["status"] == "ok"]
    assert len(ran) > 200
    for arguments, seen in zip(ran, api.seen, strict=True):
        path, query = seen.target.split("?")
        _, base, a, p, b, label, c = path.split("/")
        assert (base, a, b, c, label[0]) == ("api", "a", "b", "c", ".")
        assert p and not {".", ".."} & set(unquote(path).replace("\\", "/").split("/"))
        assert unquote(p) == arguments["p"] or not isinstance(arguments["p"], str)
        assert [text for name, text in parse_qsl(query) if name == "key"] == ["mine"]
        assert seen.headers.keys() <= api.seen[0].headers.keys()
        assert seen.headers["host"] == api.url.removeprefix("http://")


def test_what_the_model_gets(toolrun, server, desk):
    api = desk({"query": {"key": "k"}}, get={"http": "GET /{what}"}, head={"http": "HEAD /{what}"})
    link = '</api/p?page=1>; rel="prev", </api/p?key=k&page=3>; rel="next"'
    answers = {
        "page": Answer(200, b"[1]", {"Link": link}),
        "missing": Answer(404, b'{"error": "no such ticket"}'),
        "made": Answer(201, b"", {"Location": "/t/8"}),
        "latin": Answer(200, "é".encode("latin-1"), {"Content-Type": "text/plain; charset=latin-1"}),
        "wide": Answer(200, "é".encode("utf-16"), {"Content-Type": "text/plain; charset=utf-16"}),
        "odd": Answer(200, "\ufeffé".encode(), {"Content-Type": "text/plain; charset=hex"}),
        "packed": Answer(200, gzip.compress(b"one ") + gzip.compress(b"two"), {"Content-Encoding": "gzip"}),
        "cut": Answer(200, gzip.compress(b"one")[:-4], {"Content-Encoding": "gzip"}),
        "zip": Answer(200, b"PK\3\4\0\0", {"Content-Type": "application/zip"}),
        "image": Answer(200, PNG, {"Content-Type": "image/png"}),
    }
    api.routes |= {f"/api/{name}": answer for name, answer in answers.items()}
    server.script([*(ask("get", what=name) for name in answers), ask("head", what="latin")], "Done")

    *got, head = (each["result"] for each in toolrun("once", "--json", "go", code=0).json["calls"])

    assert got == [
        f"[1]\n[next page: {api.url}/api/p?page=3]",
        'desk.get failed: HTTP 404 Not Found\n{"error": "no such ticket"}',
        f"HTTP 201 Created\n[location: {api.url}/t/8]",
        *"ééé",
        "one two",
        "desk.get failed: the response cannot be decoded: it ends too early",
        "[left out: a response of application/zip, which cannot be sent to a model]",
        "[attached: response.png]",
    ]
    assert head.startswith("HTTP 200 OK\n") and "\ncontent-length: 1" in head


def test_select_picks_from_a_success(toolrun, server, desk):
    api = desk(
        get={"http": "GET /{what}", "select": "items[].{n: name}"},
        sum={"http": "GET /json", "select": "sum(items)"},
        broken={"http": "POST /never", "select": "lenght(items)"},
    )
    api.routes["/api/json"] = Answer(200, '{"items": [{"name": "é", "more": 1}]}'.encode())
    api.routes["/api/bad"] = Answer(400, b'{"error": 1}')

    got = results(
        toolrun,
        server,
        *(ask("get", what=each) for each in ("json", "bad", "text")),
        ask("sum"),
        ask("broken"),
    )

    assert got[:3] == [
        '[{"n":"é"}]',
        'desk.get failed: HTTP 400 Bad Request\n{"error": 1}',
        "[select was not applied: the response is not JSON]\nok",
    ]
    assert got[3].startswith("[select was not applied: In function sum()")
    assert 'did you mean "length"' in got[4]
    assert "/api/never" not in [each.target for each in api.seen]


def test_only_a_safe_method_is_sent_again(toolrun, server, desk):
    api = desk(get={"http": "GET /{what}"}, post={"http": "POST /{what}"})
    busy = Answer(503, b"busy", {"Retry-After": "0"})
    api.routes |= {"/api/soon": [None, busy._replace(status=429), busy, Answer()], "/api/never": busy}
    api.routes |= {
        "/api/later": Answer(429, b"", {"Retry-After": "3600"}),
        "/api/post": busy,
        "/api/lost": None,
    }

    got = results(
        toolrun,
        server,
        *(ask("get", what=each) for each in ("soon", "never", "later")),
        *(ask("post", what=each) for each in ("post", "lost")),
    )

    targets = [each.target.removeprefix("/api/") for each in api.seen]
    assert list(map(targets.count, ["soon", "never", "later", "post", "lost"])) == [4, 4, 1, 1, 1]
    assert got[:2] == ["ok", "desk.get failed: HTTP 503 Service Unavailable\nbusy"]
    assert got[2].endswith("the server asks to wait 3600 s")
    assert got[4].endswith("the request may have had its effect")


def test_a_redirect_is_followed_only_within_the_origin(toolrun, server, desk):
    api = desk({"headers": {"X-Key": "k"}}, get={"http": "GET /{what}"}, post={"http": "POST /{what}"})
    with RestServer() as other:
        places = {
            "near": (302, "/new"),
            "far": (302, other.url),
            "loop": (301, "loop"),
            "see": (303, "/made"),
        }
        for name, (status, place) in (places | {"again": (307, "/twice")}).items():
            api.routes[f"/api/{name}"] = Answer(status, b"", {"Location": place, "Set-Cookie": "a=b; Path=/"})

        got = results(
            toolrun,
            server,
            *(ask("get", what=each) for each in ("near", "far", "loop")),
            *(ask("post", what=each, a=1) for each in ("see", "again")),
        )

    assert other.seen == []
    assert (got[0], got[3]) == ("ok", "ok")
    assert got[1] == f"desk.get failed: HTTP 302 Found; the redirect to {other.url} is not followed"
    assert "HTTP 301" in got[2] and "HTTP 307" in got[4]
    assert sorted(each.line for each in api.seen if "/api" not in each.target) == ["GET /made", "GET /new"]
    assert all(each.headers["x-key"] == "k" and "cookie" not in each.headers for each in api.seen)


def test_the_method_decides_whether_a_call_is_approved(toolrun, rest):  # noqa: F811
    for name, keys in {"a": {}, "b": {"confirm": False}, "c": {"read_only": True}}.items():
        toolrun.tool(name, http=f"POST {rest.url}", **keys)
    toolrun.tool("d", http=f"GET {rest.url}")

    rows = toolrun("list", "--json", code=0).json["tools"]
    toolrun("call", "a", code=5)

    assert [(row["handler"], row["read_only"], row["confirm"]) for row in rows] == [
        ("http", False, True),
        ("http", False, False),
        ("http", True, False),
        ("http", True, False),
    ]
    assert rest.seen == []


@pytest.mark.parametrize(
    "keys",
    [
        {"headers": {"authorization": "Bearer ${DESK_LOGIN}"}},
        {"query": {"key": "${DESK_LOGIN}"}},
        {"basic_auth": "ada:${DESK_LOGIN}"},
        {"http": "GET /echo?token=${DESK_LOGIN}"},
    ],
)
def test_a_credential_is_required_masked_and_withheld(toolrun, server, desk, keys):
    api = desk(get={"http": "GET /echo"} | keys)
    api.routes["/api/echo"] = lambda seen: Answer(
        401, f"{seen.target} {seen.headers.get('authorization')}".encode()
    )
    toolrun.tool("peek", 'echo "${DESK_LOGIN:-withheld}"')

    unset = toolrun("once", "go", env={"DESK_LOGIN": None}, code=2)
    echoed, peeked = results(toolrun, server, ask("get"), "peek")

    assert "needs the environment variable DESK_LOGIN" in unset.stderr
    assert "[masked:" in echoed and "12345" not in echoed and "YWRh" not in echoed
    assert peeked == "withheld\n"


def test_only_plain_files_in_the_working_folder_are_uploaded(toolrun, server, desk):
    api = desk(
        parts={"http": "POST /p", "send": {"files": {"file": True}}},
        raw={"http": "PUT /r", "send": {"file": {"in": "whole_body", "file": True}}},
        fixed={"http": "GET /", "basic_auth": "a:${DESK_LOGIN}"},
    )
    for path, content in {
        "in/a.png": PNG,
        "b.txt": "b",
        ".env": "x",
        "key.txt": TOKEN,
        "../out.txt": "x",
    }.items():
        toolrun.write(path, content)
    os.symlink("../out.txt", toolrun.cwd / "link.txt")
    os.mkfifo(toolrun.cwd / "pipe")
    refused = (".env", "key.txt", "../out.txt", "link.txt", "pipe", "in", "none", "a\0")

    calls = run_calls(
        toolrun,
        server,
        ask("parts", files=["in/a.png", "b.txt"], note="é", meta={"a": 1}),
        ask("raw", file="in/a.png"),
        *(ask("raw", file=path) for path in refused),
    )

    assert [each["status"] for each in calls] == ["ok", "ok", *["invalid"] * len(refused)]
    parts, raw = api.seen
    assert parts.parts == [
        ("files", "a.png", PNG),
        ("files", "b.txt", b"b"),
        ("note", None, "é".encode()),
        ("meta", None, b'{"a":1}'),
    ]
    assert (raw.body, raw.headers["content-type"]) == (PNG, "application/octet-stream")


def test_a_call_ends_at_its_timeout_and_at_a_signal(toolrun, server, desk, dead_url):
    api = desk(
        short={"http": "GET /{what}", "timeout": 0.5},
        long={"http": "GET /silent"},
        dead={"http": f"GET {dead_url}"},
    )
    api.routes["/api/silent"] = lambda seen: api.ending.wait() and None
    api.routes["/api/endless"] = Answer(200, repeat(b"x" * 1000))

    calls = run_calls(toolrun, server, ask("short", what="silent"), ask("short", what="endless"), ask("dead"))
    api.seen.clear()
    process = toolrun.start("call", "desk.long")
    eventually(lambda: api.seen)
    process.send_signal(signal.SIGINT)

    assert all("timed out after 0.5 s" in each["result"] for each in calls[:2])
    assert "could not connect to http://127.0.0.1" in calls[2]["result"]
    assert process.finish().code == 130


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_huge_response_takes_little_memory(toolrun, server, desk, is_packed):
    api = desk(get={"http": "GET /big"})
    pieces = repeat(b"a line of text.\n" * 65536, 256)
    packer = zlib.compressobj(1, wbits=31)
    packed = is_packed and b"".join([*map(packer.compress, pieces), packer.flush()])
    api.routes["/api/big"] = (
        Answer(200, packed, {"Content-Encoding": "gzip"}) if packed else Answer(200, pieces)
    )
    toolrun.tool(
        "peak", python="def run():\n    import os\n    return open(f'/proc/{os.getppid()}/status').read()"
    )
    if not os.path.exists("/proc/self/status"):
        pytest.skip("needs /proc")

    big, status = results(toolrun, server, ask("get"), "peak", timeout=120)

    assert big.startswith("[incomplete: only the start and the end of 268,435,456 characters")
    assert int(status.partition("VmHWM:")[2].split()[0]) < 100_000


def test_certificates_and_proxies_are_those_of_the_endpoint(toolrun, rest):  # noqa: F811
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    secure = RestServer()
    secure.socket = context.wrap_socket(secure.socket, server_side=True)
    toolrun.tool("secure", http=f"GET {secure.url.replace('http', 'https')}/")
    toolrun.tool("far", http="GET http://desk.invalid/a")
    trusting = {
        "REQUESTS_CA_BUNDLE": toolrun.write("ca.pem", authority.cert_pem.bytes()),
        "HTTPS_PROXY": rest.url,
    }

    with secure:
        assert "SSL_CERT_FILE" in toolrun("call", "secure", code=1).stdout
        assert toolrun("call", "secure", env=trusting, code=0).stdout == "ok\n"
    toolrun("call", "far", env={"HTTP_PROXY": rest.url}, code=0)

    assert [each.line for each in rest.seen] == ["GET http://desk.invalid/a"]


MISTAKES = {
    "http: /a": (9, "write a method and then"),
    "http: GTE /a": (9, 'did you mean "GET"'),
    "http: GET https://{id}.a.test/": (9, "cannot choose the host"),
    "http: GET ${URL}{id}": (9, "cannot choose the host"),
    "http: GET /a/{{id}}": (9, "no other braces"),
    "http: GET ftp://a.test": (9, "must start with http"),
    "http: GET /a/{idd}": (16, 'not a parameter; did you mean "id"'),
    "http: GET /a/{page}": (16, 'list it in "required"'),
    "http: GET /a/:id": (9, "write {id}"),
    "select: .items": (11, "this is not JMESPath"),
    "body: xml": (9, "json, form, multipart or a media type"),
    "send: {pgae: query}": (10, 'did you mean "page"'),
    "send: {page: heder}": (16, 'did you mean "header"'),
    "send: {page: {in: header, name: Host}}": (16, "no argument may set"),
    "send: {page: {style: label}}": (16, "does not suit"),
    "send: {page: path}": (16, "has no {page}"),
    "headers: {X-Page: '{page}'}": (21, "fills no argument"),
    "headers: {X-Api-Key: abcdef0123456789}": (24, "looks like a secret"),
    "basic_auth: ada:hunter2-hunter2": (15, "looks like a secret"),
    "base_url: a.test": (13, "must start with http"),
}


def test_validate_points_at_each_mistake(toolrun):
    properties = {name: {"type": "string", "description": "A value."} for name in ("id", "page")}
    parameters = json.dumps({"type": "object", "properties": properties, "required": ["id"]})
    for number, line in enumerate(MISTAKES):
        usual = [each for each in ("http: GET /a", "base_url: http://127.0.0.1:9") if each[:4] != line[:4]]
        handler = "\n  ".join([line, *usual])
        toolrun.write(
            f"tools.d/t{number:02}.yaml", f"description: A.\nparameters: {parameters}\nhandler:\n  {handler}"
        )

    found = toolrun("validate", "--json", code=1).json["diagnostics"]

    assert [(each["line"], each["column"]) for each in found] == [(4, at) for at, _ in MISTAKES.values()]
    for each, (_, words) in zip(found, MISTAKES.values(), strict=True):
        assert words in each["message"]


def test_a_namespaces_mistake_is_reported_once_where_it_is_written(toolrun, desk):
    desk({"headers": {"X-Team": "$TEAM"}}, a={"http": "GET /a"}, b={"http": "GET /b"}, c={"shell": "true"})

    (found,) = toolrun("validate", "--json", "--ignore", "no-description").json["diagnostics"]

    assert (found["rule"], found["line"]) == ("literal-variable", 6)


def test_a_redirect_keeps_the_fixed_query(toolrun, server, desk):
    api = desk({"query": {"key": "a&b"}}, get={"http": "GET /{what}"})
    api.routes["/api/bare"] = Answer(302, b"", {"Location": "/new?page=%2F"})
    api.routes["/api/own"] = Answer(302, b"", {"Location": "/new?key=other"})

    results(toolrun, server, ask("get", what="bare", q=1), ask("get", what="own"))

    assert sorted(each.target for each in api.seen if "/new" in each.target) == [
        "/new?key=other",
        "/new?page=%2F&key=a%26b",
    ]
