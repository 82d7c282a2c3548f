"""A run outlasts its context."""

import json
import os
import random
import signal
from itertools import pairwise, takewhile
from operator import eq

import pytest
from support.server import Reply, Tokens, call, error
from support.window import Worker, add_fetch, is_summary_request, tokens_in

import toolrun as package

PROMPT = "Fetch every page, and keep «this» word for word."
LONG = ["--max-turns", 1000]


def steps(run):
    return [event["step"] for event in run.events_of("context_shrunk")]


def test_old_results_are_cleared_in_rare_steps_and_the_prefix_is_stable_between(toolrun, server, api):
    add_fetch(toolrun, 4000, read_only=True)
    server.script(then=Worker(40))

    run = toolrun("once", "--events", "--context-window", 16000, *LONG, PROMPT, code=0)

    assert steps(run) == ["cleared"] * 3
    assert max(map(tokens_in, server.requests)) <= 16000
    rewritten = [b for a, b in pairwise(server.requests) if b.history[: len(a.history)] != a.history]
    assert len(rewritten) == 3
    assert ("read_result" in server.requests[5].tools, "read_result" in server.last.tools) == (False, True)
    assert server.last.results[0] == '[Cleared: read_result(id="call_1_0") has it.]'
    assert "context: cleared old results" in run.stderr
    assert "page 00001 line 0100" in toolrun("sessions", "show", code=0).stdout


def test_a_summary_keeps_the_prompts_the_latest_turn_and_the_calls_with_effects(toolrun, server, api):
    add_fetch(toolrun, 300)
    server.script("Hello.", then=(worker := Worker(70)))
    toolrun("once", "-s", "Be brief.", "An earlier prompt.", code=0)

    run = toolrun("once", "-c", "--events", "--context-window", 3000, *LONG, PROMPT, code=0)

    assert steps(run).count("summarised") == worker.summaries > 1
    assert "Some pages" not in "".join(event["text"] for event in run.events_of("text_delta"))
    after = [b for a, b in pairwise(server.requests) if is_summary_request(a)][-1]
    (said,), latest = after.user_texts, json.loads(after.calls[-1].arguments)["n"]
    assert all(part in said for part in ("Some pages were fetched.", "An earlier prompt.", PROMPT))
    assert f'- fetch {{"n": {latest - 1}}}: ok' in said
    assert 'older ones are in read_result(id="earlier-calls")' in said
    assert (after.system, after.results[-1].count("\n")) == ("Be brief.", 300 // 21)
    assert run.events[-1]["usage"]["output_tokens"] == 5 * (len(server.requests) - 1)

    reads = [call("read_result", id="earlier-calls", max_lines=1), call("read_result", id="call_2_0")]
    server.script(reads, "Done")
    toolrun("once", "-c", "What came first?", code=0)
    assert server.last.results[-2].startswith('- fetch {"n": 1}: ok')
    assert server.last.results[-1].startswith("page 00001")


@pytest.mark.parametrize(
    "refusal",
    [
        "This model's maximum context length is {window} tokens. However, you requested {tokens} tokens.",
        "prompt is too long",
        "The number of tokens to keep from the initial prompt is greater than the context length.",
        "Nein.",
    ],
)
def test_a_refusal_teaches_the_window_whatever_its_words(toolrun, server, refusal):
    add_fetch(toolrun, 4000, read_only=True)
    server.script(then=(worker := Worker(60, 8000, refusal)))

    assert toolrun("once", *LONG, PROMPT, code=0).stdout == "Done\n"
    refused = 4 if refusal == "Nein." else 1  # that must come at two requests, each sent twice
    assert worker.refused == refused

    worker.turns += 20
    toolrun("once", "-c", *LONG, "More.", code=0)
    assert worker.refused == refused


def test_one_result_that_is_larger_than_the_window_is_cut_to_fit(toolrun, server, api):
    add_fetch(toolrun, 45_000, read_only=True)
    server.script(then=(worker := Worker(2, 4096, "prompt is too long")))

    toolrun("once", PROMPT, code=0)

    assert worker.refused <= 4
    assert all(part in server.last.results[-1] for part in ("line 0000", "[Cut to fit", "line 2141"))


def test_a_refusal_that_was_not_about_size_costs_two_tries_and_changes_nothing(toolrun, server):
    add_fetch(toolrun, 9000)
    server.script(
        call("fetch", n=1), call("fetch", n=2), *[error(400, "first")] * 2, error(400, "second"), "Done"
    )

    run = toolrun("once", "--events", PROMPT, code=3)
    toolrun("once", "-c", code=0)

    assert ("first" in run.events[-1]["error"], steps(run)) == (True, [])
    assert len(server.requests[4].body) < len(server.requests[3].body) == len(server.requests[2].body)
    assert server.last.body == server.requests[2].body


def test_a_limit_on_tokens_a_minute_is_waited_out(toolrun, server):
    add_fetch(toolrun, 20_000)
    limited = error(413, "Request too large on tokens per minute (TPM)", {"Retry-After": "0"})
    server.script(call("fetch", n=1), limited, "Done")

    toolrun("once", PROMPT, code=0)

    assert server.last.body == server.requests[1].body


@pytest.mark.parametrize("size", [700, 9000])
def test_a_server_that_silently_drops_the_start_is_noticed_and_its_reply_discarded(toolrun, server, size):
    add_fetch(toolrun, size, read_only=True)
    worker = Worker(40 if size < 1000 else 4)

    def forgetful(request):
        if tokens_in(request) > 4096:
            return Reply("What was the question?", usage=Tokens(max(4096 - size // 4, 2400)))
        return worker(request)

    server.script(then=forgetful)

    run = toolrun("once", *LONG, PROMPT, code=0)

    assert run.stdout == "Done\n"
    too_large = [request.body for request in server.requests if tokens_in(request) > 4096]
    assert too_large == too_large[:1] * (1 if size < 1000 else 2)  # one result could have had that count


@pytest.mark.parametrize("says_cached", [False, True])
@pytest.mark.parametrize("size", [2500, 4000, 20_000])
def test_a_server_that_counts_only_what_its_cache_lacks_gets_no_step(toolrun, server, size, says_cached):
    add_fetch(toolrun, size, read_only=True)

    def caching(request):
        previous, latest = server.requests[-2:][0].body, request.body
        cached = sum(takewhile(bool, map(eq, previous, latest))) // 4
        cached *= len(server.requests) > 1
        usage = Tokens(max(tokens_in(request) - cached, 1), cached=cached * says_cached)
        made = [call("fetch", n=len(request.calls))] * (len(request.calls) < 8)
        return Reply("" if made else "Done", made, usage=usage)

    server.script(then=caching)
    run = toolrun("chat", "-s", "word " * 400, stdin=f"{PROMPT}\n{'More. ' * 500}\n", code=0)

    assert (run.stdout, "context:" in run.stderr, "was cut" in run.stderr) == ("Done\nDone\n", False, False)
    assert len(server.requests) <= 10 + (not says_cached)


def test_counts_that_never_change_or_text_that_packs_well_are_no_sign_of_that(toolrun, server):
    toolrun.tool("fetch", "printf '%20000s|\\n' \"$ARG_N\"", {"n": "integer"})
    counts = [1000, 1000, 1010, 1020]
    server.script(*(Reply(calls=[call("fetch", n=n)], usage=Tokens(c)) for n, c in enumerate(counts)), "Done")

    run = toolrun("once", "--events", "go", code=0)

    assert (steps(run), run.events_of("retry"), "warning" in run.stderr) == ([], [], False)


def test_without_compaction_an_overflow_ends_the_run(toolrun, server):
    add_fetch(toolrun, 4000)
    server.script(then=(worker := Worker(60, 8000)))

    assert "maximum context length" in toolrun("once", "--no-compact", PROMPT, code=4).stderr
    assert (worker.refused, "Cleared" in server.last.body.decode()) == (1, False)


@pytest.mark.parametrize(("flags", "requests"), [(["--context-window", 2000], 0), ([], 1)])
def test_a_fixed_part_that_is_too_large_gives_one_message_and_loses_nothing(toolrun, server, flags, requests):
    server.script(then=Worker(0, 2000))

    run = toolrun("once", "-s", "word " * 3000, *flags, PROMPT, code=4)

    assert (run.stderr.count("error:"), len(server.requests)) == (1, requests)
    assert "the system prompt, the tools and the latest prompt cannot be made smaller" in run.stderr
    assert toolrun("once", "-c", "-s", "Short.", code=0).stdout == "Done\n"
    assert server.last.user_texts == [PROMPT]


def test_a_request_over_the_default_window_is_still_sent(toolrun, server):
    server.script("Done")

    toolrun("once", "go", stdin="word " * 200_000, code=0)

    assert tokens_in(server.last) > 250_000


@pytest.mark.parametrize("summary", [error(401, "no summaries here"), Reply(" ")])
def test_a_summary_that_fails_gives_one_message_and_loses_nothing(toolrun, server, summary):
    add_fetch(toolrun, 300)
    server.script(then=(worker := Worker(60, summary=summary)))

    run = toolrun("once", "--context-window", 3000, *LONG, PROMPT)

    assert run.code in (3, 4)
    assert run.stderr.count("error: the conversation needs a summary, which failed") == 1
    assert worker.summaries <= 3
    worker.summary = "Fine."
    toolrun("once", "-c", "--context-window", 3000, *LONG, code=0)
    assert toolrun.read("fetched").split() == [str(n) for n in range(1, 61)]


def test_long_arguments_are_cleared_and_their_stub_is_never_written(toolrun, server, api):
    toolrun.tool("write", 'printf %s "$ARG_TEXT" > out', {"path": "string", "text": "string"})

    def copying(request):
        first = json.loads(request.calls[0].arguments)
        assert first["path"] == "0"
        return [call("write", **first), call("read_result", id="call_1_0:arguments")]

    server.script(*(call("write", path=str(n), text=f"{n} " * 2500) for n in range(4)), copying, "Done")

    toolrun("once", "--context-window", 5500, PROMPT, code=0)

    assert "in place of a value" in server.last.results[-2]
    assert '"text": "0 0 0' in server.last.results[-1]
    assert toolrun.read("out").startswith("3 3 3")


def test_old_images_leave_the_request_and_can_be_seen_again(toolrun, server, api):
    toolrun.write("a.png", b"\x89PNG\r\n\x1a\n" + random.Random(1).randbytes(1_500_000))
    toolrun.tool("fetch", "echo a.png", {"n": "integer"}, returns="files")
    server.script(*(call("fetch", n=n) for n in range(6)), call("read_result", id="call_1_0"), "Done")

    toolrun("once", "-a", "a.png", PROMPT, code=0)

    assert max(len(request.body) for request in server.requests) < 9_000_000
    assert (bool(server.requests[-2].answers[0].media), len(server.last.media)) == (False, 2)


def test_a_replay_takes_the_recorded_steps_whatever_its_own_window(toolrun, server, api):
    add_fetch(toolrun, 1500)
    server.script(then=Worker(50, 3000))
    recorded = toolrun("once", "--events", "--record", "r.jsonl", *LONG, PROMPT, code=0)

    replayed = toolrun("once", "--events", "--replay", "r.jsonl", "--strict-replay", *LONG, PROMPT, code=0)

    assert {"cleared", "summarised"} <= set(steps(recorded))
    assert replayed.events_of("context_shrunk") == recorded.events_of("context_shrunk")


@pytest.mark.parametrize("seed", range(4))
def test_a_run_that_is_killed_around_a_step_resumes_and_repeats_no_call(toolrun, server, seed):
    add_fetch(toolrun, 1500)
    rng, worker, running = random.Random(seed), Worker(40), []

    def deadly(request):
        reply = worker(request)
        follows_summary = len(server.requests) > 1 and is_summary_request(server.requests[-2])
        if (is_summary_request(request) or follows_summary) and rng.random() < 0.4:
            os.kill(running[-1].pid, signal.SIGKILL)
        return reply

    server.script(then=deadly)
    arguments = [PROMPT]
    for _ in range(40):
        running.append(toolrun.start("once", "--context-window", 2500, *LONG, *arguments))
        if (run := running[-1].finish()).code != -signal.SIGKILL:
            break
        arguments = ["-c"]

    fetched = toolrun.read("fetched").split()
    assert (run.stdout, len(running) > 1, len(fetched)) == ("Done\n", True, len(set(fetched)))


@pytest.mark.parametrize("seed", range(3))
def test_every_request_is_valid_holds_the_prompt_and_fits(open_agent, toolrun, server, api, seed):
    """The server refuses a history that is ill-formed for its API."""
    source = "def run(size, letter, pad):\n    return letter * size\n"
    toolrun.tool("make", python=source, parameters={"size": "integer", "letter": "string", "pad": "string"})
    rng, window, prompt = random.Random(seed), 4000, ""

    def model(request):
        assert tokens_in(request) <= window
        if is_summary_request(request):
            return "summary " * rng.choice([1, 30, 2000])
        assert prompt in "\n".join(request.user_texts)
        made = [
            call("make", size=size, letter=rng.choice('a"é語\n\x01'), pad="p" * rng.choice([0, 0, 900]))
            for size in rng.choices([1, 300, 3000, 60_000], k=rng.choice([0, 1, 1, 1, 1, 1, 3]))
        ]
        return Reply("word " * rng.choice([1, 1, 300]), made, reasoning="hm " * rng.choice([0, 50]))

    server.script(then=model)
    agent, session, shrunk = open_agent(context_window=window, save=True, max_turns=99), None, set()
    for number in range(25):
        prompt = f"prompt {number} " + "text " * rng.choice([0, 0, 400])
        events, patience = agent.stream(prompt), rng.choice([3, 30, 10**6, 10**6])
        for _, event in zip(range(patience), events, strict=False):
            shrunk |= {event.step} if isinstance(event, package.ContextShrunk) else set()
            session = getattr(event, "session", session)
        events.close()
        if session and rng.random() < 0.3:
            agent.close()
            agent = open_agent(context_window=window, save=True, max_turns=99, resume=session)

    assert shrunk == {"cleared", "summarised", "cut"}


def test_chat_shows_how_full_the_context_is(toolrun, server):
    server.script("Hello.")
    terminal = toolrun.terminal("chat", "--context-window", 1000, "word " * 300)

    terminal.wait_for("context 42% full")


def test_each_row_of_a_batch_has_its_own_context(toolrun, server):
    add_fetch(toolrun, 4000, read_only=True)
    server.script(then=lambda request: call("fetch", n=1) if len(request.calls) < 12 else "Done")
    toolrun.write("rows.txt", "a\nb\n")

    toolrun("batch", "rows.txt", "-o", "out.jsonl", "--context-window", 6000, code=0)

    assert max(map(tokens_in, server.requests)) <= 6000


@pytest.mark.parametrize("model", ["gpt-4o", "unknown"])
def test_a_passing_refusal_far_below_the_expected_window_shrinks_nothing(toolrun, server, model):
    add_fetch(toolrun, 4000)
    worker = Worker(12)
    server.script(*[worker] * 5, error(400, "Provider returned error"), then=worker)

    run = toolrun("once", "-m", model, "--events", PROMPT, code=0)

    assert (steps(run), server.requests[5].body) == ([], server.requests[6].body)


def test_refusals_that_larger_requests_disprove_teach_no_window(toolrun, server):
    add_fetch(toolrun, 4000, read_only=True)
    worker, outage = Worker(40), [error(400, "Provider returned error")] * 2
    server.script(*[worker] * 5, *outage, *[worker] * 10, *outage, then=worker)

    assert steps(toolrun("once", "--events", *LONG, PROMPT, code=0)) == ["cleared"] * 2
    worker.turns += 10
    assert steps(toolrun("once", "-c", "--events", "More.", code=0)) == []


def test_a_run_that_needs_no_step_loads_none(toolrun, server):
    add_fetch(toolrun, 60_000)
    server.script(then=Worker(2))

    run = toolrun("once", PROMPT, env={"PYTHONPROFILEIMPORTTIME": "1"}, code=0)

    loaded = [name for name in ("keeper", "steps", "shrinker", "summary") if f"context.{name}" in run.stderr]
    assert loaded == ["keeper"]


def test_a_window_that_the_user_sets_replaces_the_one_that_a_session_learnt(toolrun, server):
    add_fetch(toolrun, 4000)
    server.script(then=Worker(12, 8000))
    toolrun("once", PROMPT, code=0)
    server.script(then=Worker(12))

    assert steps(toolrun("once", "-c", "--context-window", "100000", "--events", "More.", code=0)) == []


@pytest.mark.parametrize(
    "calls",
    [[call("write", text="word " * 5000)], [call("fetch", n=n) for n in range(40)]],
    ids=["long", "many"],
)
def test_a_latest_turn_that_is_larger_than_the_window_is_cut_to_fit(toolrun, server, api, calls):
    toolrun.tool("write", "echo ok", {"text": "string"})
    add_fetch(toolrun, 390, read_only=True)
    server.script(calls, "Done")

    assert toolrun("once", "--context-window", "4500", PROMPT, code=0).stdout == "Done\n"
    assert tokens_in(server.last) <= 4500


def test_undo_forgets_what_a_summary_holds_of_the_prompt_also_after_resuming(toolrun, server):
    add_fetch(toolrun, 380)
    server.script("Hello", then=(worker := Worker(40)))
    toolrun("chat", "--context-window", "3000", *LONG, stdin=f"Hi.\n{PROMPT}\n/undo\n", code=0)

    toolrun("chat", "-c", stdin="Again.\n", code=0)

    assert (worker.summaries > 0, server.last.user_texts) == (True, ["Hi.", "Again."])


def test_a_short_summary_has_a_token_limit_unless_reasoning_uses_that_up(toolrun, server):
    add_fetch(toolrun, 380)
    worker, limits = Worker(25), []

    def step(request):
        if is_summary_request(request):
            limits.append(
                limit := request.json.get("max_tokens") or request.json.get("max_completion_tokens")
            )
            if limit:
                return Reply(reasoning="Hm.", ending="length")
        return worker(request)

    server.script(then=step)
    toolrun("once", "--context-window", "3000", *LONG, PROMPT, code=0)

    assert (200 <= limits[0] < 1000, limits[1], worker.summaries > 0) == (True, None, True)


def test_dense_text_does_not_hide_the_window_that_a_refusal_names(toolrun, server):
    add_fetch(toolrun, 7000)
    complaint = "request ({} tokens) exceeds the available context size (4096 tokens), try increasing it"

    def step(request):
        if (tokens := int(len(request.body) / 1.5)) > 4096:
            return error(400, complaint.format(tokens))
        return Reply("Done", usage=Tokens(tokens)) if request.results else call("fetch", n=1)

    server.script(then=step)
    run = toolrun("once", "--events", PROMPT, code=0)

    assert ([event["window"] for event in run.events_of("context_shrunk")], len(server.requests)) == (
        [4096],
        3,
    )
