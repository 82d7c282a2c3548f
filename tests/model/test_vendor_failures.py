"""Failures that say how long to wait, that are only one bad sample, or that are final."""

import pytest
from support.server import Http, Reply, Sse, Tokens, call, error

AT_ONCE = {"Retry-After": "0"}


def test_a_wait_is_read_from_the_body(toolrun, server):
    details = [{"@type": "QuotaFailure"}, {"@type": "RetryInfo", "retryDelay": "0.012s"}]
    in_stream = {"type": "error", "code": "rate_limit_exceeded", "message": "Please try again in 34ms."}
    toolrun.config(retries=9)
    server.script(
        Http(429, [{"error": {"code": 429, "message": "Quota of 20 a minute.", "details": details}}]),
        Sse(in_stream),
        error(429, "Limit 6000, used 5900. Please retry after 0 seconds."),
        error(503, "Wait 56 milliseconds"),
        error(429, "Try again in 9s", AT_ONCE),
        error(429, "Please try again in 1m30.5s. Need more?"),
    )

    process = toolrun.start("once", "--events", "go")

    assert [process.await_event("retry")["wait"] for _ in range(6)] == [0.012, 0.034, 0, 0.056, 0, 90.5]


def test_a_wait_in_words_that_is_too_long_ends_the_run(toolrun, server):
    server.script(error(429, "Daily limit reached. Try again in 2h5m."))

    assert "a wait of 7500 s" in toolrun("once", "go", code=3).stderr


def test_a_bare_429_gets_about_a_minute_in_all(toolrun, server):
    waits = []
    for earlier in range(3):
        server.script(*[error(429, "", AT_ONCE)] * earlier, error(429, ""))
        process = toolrun.start("once", "--events", "go")
        waits.append([process.await_event("retry") for _ in range(earlier + 1)][-1]["wait"])
        process.kill()

    assert 50 < sum(waits) < 70


@pytest.mark.parametrize(
    ("api", "ending"),
    [("messages", "schema_enforcement_failed"), ("chat", "function_call_filter: MALFORMED_FUNCTION_CALL")],
)
def test_a_bad_sample_is_discarded_paid_for_and_asked_for_again(toolrun, server, notes, api, ending):
    server.script(Reply("Lost", [call("ping")], usage=Tokens(100, 7), ending=ending), "Done")

    run = toolrun("once", "--api", api, "--json", "go", code=0)

    assert (run.json["answer"], run.json["usage"]["output_tokens"], notes()) == ("Done", 12, [])
    assert server.requests[0].body == server.last.body


def test_bad_samples_end_with_the_retries(toolrun, server):
    toolrun.config(retries=1)
    server.script(then=Reply("Lost", ending="schema_enforcement_failed"))

    assert "schema_enforcement_failed" in toolrun("once", "--api", "messages", "go", code=4).stderr
    assert len(server.requests) == 2


def test_a_call_that_the_server_could_not_parse_changes_nothing_in_the_request(toolrun, server, notes):
    words = "Tool choice is required, but the model did not call a tool"
    fields = {"type": "invalid_request_error", "code": "tool_use_failed"}
    in_stream = Sse({"error": {"message": words, **fields}})
    server.script(error(400, words, AT_ONCE, **fields), in_stream, call("ping"), "Done")

    toolrun("once", "--tool-choice", "required", "go", code=0)

    assert len({request.body for request in server.requests[:3]}) == 1


@pytest.mark.parametrize("code", ["misalignment_policy_violation", "bio_policy"])
def test_a_policy_block_is_final(toolrun, server, api, code):
    server.script(Sse({"type": "error", "error": {"code": code, "message": "Blocked; do not store this."}}))

    assert "Blocked" in toolrun("once", "go", code=3).stderr
    assert len(server.requests) == 1
