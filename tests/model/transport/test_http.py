"""Each network fault ends in a correct run, or in one clear message with the right exit code."""

import email.utils
import gzip
import json
import time

import pytest
from support.server import Call, Cut, Gate, Hangup, Http, Reply, Server, Silent, Sse, call, error
from support.streams import MESSAGE_START, chat, chunk

AT_ONCE = {"Retry-After": "0"}
NOTE = Reply("Let me see.", [call("note", text="a"), Call("note", ['{"text": "b', 'CUT"}'])])
PAGE = "<html><head><style>b {color: red}</style></head><body><h1>Sign in to the network</h1></body></html>"


def failed(run):
    """The one error line of a run that printed no answer."""
    assert run.stdout == ""
    (line,) = [line for line in run.stderr.splitlines() if line.startswith("error")]
    return line


@pytest.mark.parametrize("how", ["close", "reset", "clean"])
def test_a_cut_reply_runs_nothing_and_its_retry_runs_each_call_once(toolrun, server, api, notes, how):
    server.script(Cut(NOTE, "CUT", how), NOTE, "Done")

    run = toolrun("once", "--events", "go", code=0)

    assert notes() == ["a", "bCUT"]
    assert len(run.events_of("retry")) == 1
    assert server.requests[0].body == server.requests[1].body
    assert server.last.assistant_texts == ["Let me see."]


def test_a_cut_answer_is_never_printed(toolrun, server, api):
    toolrun.config(retries=1)
    server.script(then=Cut(Reply(["Half", " of it"]), " of it", "clean"))

    assert failed(toolrun("once", "go", code=3))
    assert len(server.requests) == 2


def test_a_connection_that_breaks_after_the_last_event_costs_nothing(toolrun, server, api, notes):
    server.script(Cut(NOTE, -1), "Done")

    toolrun("once", "go", code=0)

    assert notes() == ["a", "bCUT"]


def test_a_body_that_stays_open_after_the_last_event_is_not_waited_for(toolrun, server):
    server.script(Sse(*chat(chunk(content="Done"), reason="stop").parts, Gate()))

    assert toolrun("once", "go", code=0).stdout == "Done\n"


@pytest.mark.parametrize(
    "fault",
    [
        Hangup(),
        Hangup(reset=True),
        Http(200, b""),
        Sse(b": wait\n\n"),
        Sse(chunk(content="Ha"), b'data: {"choices": [oops\n\n', chunk("stop"), "[DONE]"),
        Cut(Http(200, {"choices": [{"message": {"content": "Half"}}]}), 30, "clean"),
        Http(200, b"not gzip", {"content-encoding": "gzip"}),
        Cut(error(503, "busy", AT_ONCE), 5),
    ],
    ids=["hangup", "reset", "empty", "only-comments", "garbled", "half-json", "bad-encoding", "half-error"],
)
def test_a_damaged_exchange_is_retried(toolrun, server, fault):
    server.script(fault, "Done")

    assert toolrun("once", "go", code=0).stdout == "Done\n"


def test_a_compressed_reply_is_read(toolrun, server):
    body = gzip.compress(bytes(chat(chunk(content="Done"), reason="stop")))
    server.script(Http(200, body, {"content-encoding": "gzip"}))

    assert toolrun("once", "go", code=0).stdout == "Done\n"


@pytest.mark.parametrize("silence", [Silent(), Reply(["Half", Gate()])], ids=["before", "during"])
def test_silence_ends_at_the_idle_timeout(toolrun, server, silence):
    toolrun.config(retries=0)
    server.script(silence)

    run = toolrun("once", "--idle-timeout", 0.3, "go", code=3)

    assert "silent" in failed(run)
    assert "--idle-timeout" in run.stderr


def test_a_refused_connection_names_the_address(toolrun, dead_url):
    toolrun.config(retries=1)

    assert dead_url in failed(toolrun("once", "--base-url", dead_url, "go", code=3))


def test_passing_statuses_are_retried_and_each_turn_has_its_own_retries(toolrun, server, notes):
    busy = [error(status, "busy", AT_ONCE) for status in (408, 409, 429, 500, 502, 503, 504, 529)]
    advised = error(400, "try again", {"x-should-retry": "true", **AT_ONCE})
    server.script(*busy[:3], call("ping"), *busy[3:6], call("ping"), *busy[6:], advised, "Done")

    assert toolrun("once", "go", code=0).stdout == "Done\n"
    assert notes() == [None, None]


def test_retries_end_after_three(toolrun, server):
    server.script(then=Http(502, PAGE, AT_ONCE))

    line = failed(toolrun("once", "go", code=3))

    assert len(server.requests) == 4
    assert "502" in line and "Sign in to the network" in line and "<" not in line and "color" not in line


def test_errors_inside_a_200_are_retried(toolrun, server, api, notes):
    def stream(*events):
        return Http(200, bytes(Sse(*events)), AT_ONCE)

    limit = {"code": "rate_limit_exceeded", "message": "slow down"}
    faults = [
        Http(200, {"error": {"code": 429, "message": "slow down"}}, AT_ONCE),
        stream(
            MESSAGE_START, {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
        ),
        stream(chunk(content="Ha"), {"error": {"code": 502, "message": "upstream"}}),
        stream({"type": "error", **limit}),
        stream(b"event: error\ndata: upstream timeout\n\n"),
        stream(b": wait\n\n", json.dumps({"error": limit}).encode()),
        stream({"error": {"message": "Provider disconnected unexpectedly"}}),
        {
            "chat": stream(chunk("error")),
            "responses": stream({"type": "response.failed", "response": {"error": limit}}),
            "messages": stream({"type": "error", "error": {"type": "api_error"}}),
        }[api],
    ]
    server.script(*[step for fault in faults for step in (fault, call("ping"))], "Done")

    run = toolrun("once", "--events", "go", code=0)

    assert len(run.events_of("retry")) == len(notes()) == len(faults)


@pytest.mark.parametrize(
    ("headers", "least", "most"),
    [
        ({"Retry-After": "30"}, 30, 30),
        ({"Retry-After": "2.5"}, 2.5, 2.5),
        ({"Retry-After": "30", "retry-after-ms": "1500"}, 1.5, 1.5),
        ({"Retry-After": "in a minute and a half"}, 20, 90),
        ({"Retry-After": "Thu, 01 Jan 1970 00:00:00 GMT"}, 0, 0),
        *[({"Retry-After": nonsense}, 3, 4) for nonsense in ("-5", "nan", "soon")],
    ],
)
def test_retry_after_sets_the_wait(toolrun, server, headers, least, most):
    if headers["Retry-After"] == "in a minute and a half":
        headers = {"Retry-After": email.utils.formatdate(time.time() + 90, usegmt=True)}
    server.script(error(429, "slow down", headers), "Done")

    retry = toolrun.start("once", "--events", "go").await_event("retry")

    assert least <= retry["wait"] <= most


@pytest.mark.parametrize(
    ("response", "said"),
    [
        (error(401, "Bad key", {"x-request-id": "req_1"}), "req_1"),
        (error(402, "Pay first"), "Pay first"),
        (error(429, "No credit", type="insufficient_quota"), "No credit"),
        (error(429, "No credit", code="project_spend_limit_exceeded"), "No credit"),
        (error(429, "No credit", details={"error_code": "enforced_spend_limit_reached"}), "No credit"),
        (error(429, "Tomorrow", {"Retry-After": "86400"}), "Tomorrow"),
        (error(500, "Hopeless", {"x-should-retry": "false"}), "Hopeless"),
        (Http(400, [{"error": {"code": 400, "message": "In a list"}}]), "In a list"),
        (Http(403, {"error": "Only text"}), "Only text"),
        (Http(400, {"detail": "A detail \x1b[31m"}), "A detail"),
        (Http(400, b""), "400"),
        (Http(404, {"message": "No route"}), "/v1/chat/completions"),
        (Http(200, PAGE), "Sign in to the network"),
        (Http(200, {"status": "ok"}), "status"),
        (Http(200, {"error": {"code": 401, "message": "Bad key"}}), "Bad key"),
        (Sse({"error": {"type": "invalid_request_error", "message": "Bad request"}}), "Bad request"),
    ],
)
def test_a_lasting_failure_is_quoted_and_not_retried(toolrun, server, response, said):
    server.script(response)

    run = toolrun("once", "go", code=3)

    assert said in failed(run)
    assert "\x1b" not in run.stderr


@pytest.mark.parametrize(
    "response",
    [
        error(400, "Too much", code="context_length_exceeded"),
        error(400, "prompt is too long: 250000 tokens > 200000 maximum"),
        error(400, "This model's maximum context length is 4096 tokens. Lower max_tokens or the content."),
        error(400, "Too much", code=400, type="exceed_context_size_error"),
        error(500, "litellm.ContextWindowExceededError: too much"),
        Http(400, [{"error": {"message": "The input exceeds the maximum number of tokens allowed"}}]),
        Http(413, b""),
        Sse({"type": "response.failed", "response": {"error": {"code": "context_length_exceeded"}}}),
    ],
)
def test_an_overflow_is_exit_code_4_and_is_not_resent(toolrun, server, response):
    server.script(response)

    assert failed(toolrun("once", "--api", "responses", "go", code=4))


def test_a_certificate_must_be_trusted(toolrun, tls_server):
    tls_server.script("Done")
    toolrun.env["TOOLRUN_BASE_URL"] = tls_server.url

    refused = toolrun("once", "go", code=3)
    trusted = toolrun("once", "go", env={"SSL_CERT_FILE": tls_server.ca_file}, code=0)

    assert "certificate" in failed(refused) and "SSL_CERT_FILE" in refused.stderr
    assert (trusted.stdout, len(tls_server.requests)) == ("Done\n", 1)


def test_a_redirect_is_followed_only_within_the_origin(toolrun, server):
    toolrun.env["TOOLRUN_API_KEY"] = "a-key-for-this-test"
    with Server() as elsewhere:
        server.script(
            Http(307, b"", {"Location": "/v2/chat/completions"}),
            "Done",
            Http(307, b"", {"Location": f"{elsewhere.url}/chat/completions"}),
        )

        assert toolrun("once", "go", code=0).stdout == "Done\n"
        assert elsewhere.url in failed(toolrun("once", "go", code=3))
        assert elsewhere.requests == []
    assert server.requests[1].headers["authorization"] == "Bearer a-key-for-this-test"


def test_a_key_that_the_server_quotes_is_not_shown(toolrun, server):
    server.script(error(401, "Incorrect API key: a-key-for-this-test"))

    run = toolrun("once", "--json", "-v", "go", env={"TOOLRUN_API_KEY": "a-key-for-this-test"}, code=3)

    assert "Incorrect API key" in run.json["error"]
    assert "a-key-for-this-test" not in run.stdout + run.stderr


# No test resolves this name: only a proxy on loopback is asked for it.
BEHIND_PROXY = ["--base-url", "http://model.test/v1"]


def test_a_proxy_is_used_and_its_errors_name_it(toolrun, server):
    toolrun.config(retries=0)
    server.script("From the proxy", error(503, "No route."))
    toolrun.env["HTTP_PROXY"] = f"http://user:pass@127.0.0.1:{server.port}"

    assert toolrun("once", *BEHIND_PROXY, "go", code=0).stdout == "From the proxy\n"
    assert server.last.path == "http://model.test/v1/chat/completions"
    assert server.last.headers["proxy-authorization"] == "Basic dXNlcjpwYXNz"
    message = toolrun("once", *BEHIND_PROXY, "go", code=3).stderr
    assert f"through the proxy http://user:***@127.0.0.1:{server.port} returned 503" in message


def test_a_proxy_that_is_down_is_named(toolrun, dead_url):
    toolrun.config(retries=0)
    proxy = dead_url.removesuffix("/v1")

    run = toolrun("once", *BEHIND_PROXY, "go", env={"ALL_PROXY": proxy}, code=3)

    assert f"through the proxy {proxy} could not connect" in run.stderr


def test_a_host_in_no_proxy_is_reached_directly(toolrun, server, dead_url):
    resolver = (
        "import socket\nreal = socket.getaddrinfo\nsocket.getaddrinfo = lambda _, *a: real('127.0.0.1', *a)"
    )
    site = toolrun.write("site/sitecustomize.py", resolver).parent
    server.script("Direct")
    env = {"HTTP_PROXY": dead_url, "NO_PROXY": "model.test", "PYTHONPATH": site}

    run = toolrun("once", "--base-url", server.url.replace("127.0.0.1", "model.test"), "go", env=env, code=0)

    assert run.stdout == "Direct\n"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "LOCALHOST", "127.1", "0.0.0.0"])
def test_loopback_never_uses_a_proxy(toolrun, server, host):
    server.script("Direct")
    with Server() as proxy:
        env = {"HTTP_PROXY": proxy.url, "all_proxy": "socks5://[", "NO_PROXY": "[,::"}

        run = toolrun("once", "--base-url", server.url.replace("127.0.0.1", host), "go", env=env, code=0)

        assert (run.stdout, proxy.requests) == ("Direct\n", [])


def test_an_unusable_proxy_is_a_usage_error(toolrun, dead_url):
    env = {"HTTP_PROXY": dead_url.replace("http", "ftp")}

    assert "proxy" in failed(toolrun("once", *BEHIND_PROXY, "go", env=env, code=2))


def test_a_password_in_the_url_is_sent_but_not_shown(toolrun, server):
    server.script(error(401, "Who?"))

    run = toolrun("once", "-v", "--base-url", server.url.replace("//", "//user:hunter2@"), "go", code=3)

    assert server.last.headers["authorization"] == "Basic dXNlcjpodW50ZXIy"
    assert "hunter2" not in run.stderr


def test_https_to_a_plain_server_suggests_http(toolrun, server):
    run = toolrun("once", "--base-url", server.url.replace("http", "https"), "go", code=3)

    assert "use http://" in run.stderr


def test_a_connection_that_the_server_closed_while_idle_costs_no_retry(toolrun, server):
    toolrun.tool("slow", "sleep 0.2")
    server.script(call("slow"), "Done")
    server.keep_alive = False

    assert toolrun("once", "--events", "go", code=0).events_of("retry") == []
    assert len({request.connection for request in server.requests}) == 2


def test_a_stream_that_ends_with_its_connection_is_read_as_it_arrives(toolrun, server, notes):
    gate = Gate()
    server.chunked = False
    server.script(Cut(NOTE, "CUT"), NOTE, Reply(["Do", gate, "ne"]))
    process = toolrun.start("once", "--events", "go")

    while process.await_event("text_delta")["text"] != "Do":
        pass
    gate.set()

    assert process.finish().events[-1]["answer"] == "Done"
    assert notes() == ["a", "bCUT"]


def test_a_cookie_from_the_endpoint_is_sent_back_on_the_same_connection(toolrun, server, notes):
    sticky = {"Set-Cookie": "route=a; Path=/", **AT_ONCE}
    server.script(error(503, "busy", sticky), call("ping"), "Done")

    toolrun("once", "go", code=0)

    assert [request.headers.get("cookie") for request in server.requests] == [None, "route=a", "route=a"]
    assert len({request.connection for request in server.requests}) == 1
