"""Keys that expire, and the headers that carry a key."""

from contextlib import ExitStack

import pytest
from support.server import Server, call, error

from toolrun.config.layers import Layers
from toolrun.config.settings import OPENAI, resolve
from toolrun.core.secrets import Secrets
from toolrun.runtime.connector import Connector
from toolrun.runtime.frontend import Frontend
from toolrun.runtime.options import Options

# It runs in the configuration's folder.
COUNTING = 'echo >> runs; echo "short-lived-key-$(grep -c "" runs)"'


def key_headers(request):
    return [name for name in ("x-api-key", "authorization") if name in request.headers]


def runs(toolrun):
    return (toolrun.home / "runs").read_text().count("\n")


@pytest.mark.parametrize("taken", ["x-api-key", "authorization"])
def test_a_server_that_refuses_two_key_headers_gets_the_one_that_it_takes(toolrun, server, notes, taken):
    steps = iter([call("ping"), "Done"])

    def answer(request):
        sent = key_headers(request)
        return next(steps) if sent == [taken] else error(401, f"{sent} will not do")

    server.script(then=answer)

    run = toolrun("once", "--api", "messages", "-q", "go", env={"TOOLRUN_API_KEY": "k-123"}, code=0)

    assert [key_headers(request) for request in server.requests[-2:]] == [[taken], [taken]]
    assert run.stderr == ""


def test_a_wrong_key_is_not_tried_in_every_header(toolrun, server):
    server.script(then=error(401, "invalid key"))

    run = toolrun("once", "--api", "messages", "go", env={"TOOLRUN_API_KEY": "k-123"}, code=3)

    assert ("invalid key" in run.stderr, len(server.requests)) == (True, 2)


def test_the_sdks_variables_go_only_to_their_vendors_url(toolrun, server):
    server.script(then="Done")
    variables = {"ANTHROPIC_AUTH_TOKEN": "t-123", "OPENAI_ORG_ID": "org-1", "OPENAI_PROJECT_ID": "proj-1"}
    names = ("authorization", "x-api-key", "openai-organization", "openai-project")

    for home in ("TOOLRUN", "ANTHROPIC", "OPENAI"):
        toolrun(
            "once", "go", env=variables | {"TOOLRUN_BASE_URL": None, f"{home}_BASE_URL": server.url}, code=0
        )

    assert [[request.headers.get(name) for name in names] for request in server.requests] == [
        [None, None, None, None],
        ["Bearer t-123", None, None, None],
        [None, None, "org-1", "proj-1"],
    ]


def test_a_key_command_runs_again_after_a_401_and_its_keys_stay_secret(toolrun, server, api):
    toolrun.config(api_key_command=COUNTING)
    toolrun.tool("leak", 'echo short-lived-key-1 short-lived-key-2 "${COPY-withheld}"')
    server.script(error(401, "expired"), call("leak"), "Done")

    run = toolrun(
        "once", "--verbose", "--record", "run.jsonl", "go", env={"COPY": "short-lived-key-1"}, code=0
    )

    sent = [request.headers["authorization"] for request in server.requests]
    assert sent == [f"Bearer short-lived-key-{number}" for number in (1, 2, 2)]
    assert server.last.results == ["[masked:api_key_command] [masked:api_key_command] withheld\n"]
    assert "short-lived-key" not in run.stderr + toolrun.read("run.jsonl")
    toolrun("once", "--replay", "run.jsonl", "go", code=0)
    assert runs(toolrun) == 2


def test_a_key_command_runs_once_for_many_threads(toolrun, server):
    toolrun.config(api_key_command=COUNTING)
    toolrun.write("rows.jsonl", '{"prompt": "go"}\n' * 8)

    def answer(request):
        server.await_requests(8)
        return error(401, "expired") if request.headers["authorization"].endswith("-1") else "Done"

    server.script(then=answer)

    toolrun("batch", "-j", "8", "rows.jsonl", "-o", "out.jsonl", code=0)

    assert (runs(toolrun), len(server.requests)) == (2, 16)


def test_a_fresh_key_that_is_refused_ends_the_run(toolrun, server):
    toolrun.config(api_key_command=COUNTING)
    server.script(then=error(401, "no entry"))

    assert "api_key_command" in toolrun("once", "go", code=3).stderr
    assert len(server.requests) == 2


def test_a_key_command_belongs_to_the_url_beside_it(toolrun, server):
    with Server() as home:
        toolrun.config(base_url=home.url, api_key_command=COUNTING)
        server.script("Done")

        toolrun("once", "go", code=0)

    assert (key_headers(server.last), (toolrun.home / "runs").exists()) == ([], False)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"api_key_command": "echo half-a-secret; echo Log in first. >&2; exit 7"}, "code 7. Log in first."),
        ({"api_key_command": "true"}, "printed nothing"),
        ({"api_key_command": "echo half-a-secret; echo more"}, "several lines"),
        ({"api_key_command": "true", "api_key_env": "KEY"}, "both"),
    ],
)
def test_a_key_command_that_gives_no_key_stops_the_run_before_it_starts(toolrun, server, settings, said):
    toolrun.config(**settings)

    run = toolrun("once", "go", code=2)

    assert (said in run.stderr, "half-a-secret" in run.stderr, server.requests) == (True, False, [])


def test_the_time_limit_stops_a_key_command_with_all_that_it_started(toolrun, server):
    toolrun.config(api_key_command="sleep 600 | cat")

    toolrun("once", "--timeout", "1", "go", code=4)

    assert toolrun.leftovers() == []


@pytest.fixture
def layers_for(tmp_path):
    """Settings for a host that nothing connects to."""
    (config := tmp_path / "config.yaml").write_text("headers: {Anthropic-Beta: mine}")
    return lambda base_url, **environ: Layers({"base_url": base_url, "config": str(config)}, environ=environ)


def test_regional_hosts_are_the_vendors_and_lookalikes_are_not(layers_for):
    regional = resolve(layers_for("https://eu.api.openai.com"))
    strangers = [
        "https://notapi.openai.com",
        "https://api.openai.com.example",
        "http://eu.api.openai.com:443",
    ]

    assert (regional.vendor, regional.url) == (OPENAI, "https://eu.api.openai.com/v1/responses")
    assert [resolve(layers_for(url)).vendor for url in strangers] == [None] * 3


def test_anthropics_host_gets_one_key_header_and_the_beta_beside_the_users(layers_for):
    layers = layers_for("https://api.anthropic.com", ANTHROPIC_API_KEY="k-1", ANTHROPIC_AUTH_TOKEN="t-1")
    with ExitStack() as stack:
        connector = Connector(Options(), stack, Secrets({}), Frontend())
        headers = connector.http(*connector.endpoint(layers)).headers

    assert (headers["x-api-key"], headers.get("authorization")) == ("k-1", None)
    assert headers["anthropic-beta"] == "mine,thinking-binding-controls-2026-08-01"
