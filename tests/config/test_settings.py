"""Where settings come from, and which key goes to which host."""

import os

import pytest
from support.server import Server, call, error

from toolrun.config.layers import Layers
from toolrun.config.settings import credentials_for, resolve
from toolrun.core.urls import request_url

NO_ENDPOINT = {"TOOLRUN_BASE_URL": None, "TOOLRUN_MODEL": None}


@pytest.fixture
def elsewhere():
    with Server() as other:
        other.script(then="Done")
        yield other


def test_each_source_overrides_the_weaker_ones(toolrun, server):
    server.script(then="Done")
    profiles = {"usual": {"model": "default profile"}, "named": {"model": "named profile"}, "bare": {}}
    toolrun.config(model="top level", profile="usual", profiles=profiles)

    for flags, environment, expected in [
        (["-m", "flag", "-p", "named"], {"TOOLRUN_MODEL": "variable"}, "flag"),
        (["-p", "named"], {"TOOLRUN_MODEL": "variable"}, "named profile"),
        ([], {"TOOLRUN_MODEL": "variable", "TOOLRUN_PROFILE": "named"}, "variable"),
        ([], {"TOOLRUN_PROFILE": "named"}, "named profile"),
        ([], {}, "default profile"),
        (["-p", "bare"], {}, "top level"),
    ]:
        toolrun("once", "go", *flags, env={"TOOLRUN_MODEL": None, **environment}, code=0)
        assert server.last.json["model"] == expected


def test_a_profile_shapes_the_request(toolrun, server):
    server.script("Done")
    toolrun.config(
        system="Be brief.",
        temperature=0,
        max_tokens=99,
        api_key_env="MY_GATEWAY",
        headers={"X-Team": "${TEAM:-core}"},
        extra_body={"seed": 7, "max_tokens": None},
        prices={"input": 2, "output": 10},
    )

    run = toolrun("once", "--json", "go", env={"MY_GATEWAY": " k-123\n"}, code=0)

    sent = server.last
    assert (sent.system, sent.headers["authorization"], sent.headers["x-team"]) == (
        "Be brief.",
        "Bearer k-123",
        "core",
    )
    assert {name: sent.json.get(name) for name in ("temperature", "max_tokens", "seed")} == {
        "temperature": 0,
        "max_tokens": None,
        "seed": 7,
    }
    assert run.json["usage"]["cost"] == pytest.approx((10 * 2 + 5 * 10) / 1e6)


@pytest.mark.parametrize("at_top_level", [False, True])
def test_what_a_profile_has_for_its_origin_goes_to_no_other(toolrun, server, elsewhere, at_top_level):
    toolrun.tool("greet", "echo hi", {"name": "string"})
    private = {
        "api_key_env": "GATEWAY",
        "headers": {"X-Org": "o"},
        "extra_body": {"user": "u"},
        "native": ["strict"],
    }
    profile = {"base_url": server.url}
    toolrun.config(
        profiles={"mine": profile | ({} if at_top_level else private)}, **(private if at_top_level else {})
    )

    toolrun("once", "go", "-p", "mine", "--base-url", elsewhere.url, env={"GATEWAY": "k-123"}, code=0)

    sent = elsewhere.last
    assert not {"authorization", "x-org"} & sent.headers.keys()
    assert "user" not in sent.json
    assert "strict" not in sent.tools["greet"]


@pytest.mark.parametrize(("variable", "api"), [("OPENAI", "chat"), ("ANTHROPIC", "messages")])
def test_a_vendors_key_goes_only_to_the_url_in_its_own_variable(toolrun, server, elsewhere, variable, api):
    server.script("Done")
    environment = {
        "TOOLRUN_BASE_URL": None,
        f"{variable}_BASE_URL": server.url,
        f"{variable}_API_KEY": "k-123",
    }

    toolrun("once", "go", env=environment, code=0)
    toolrun.config(api_key_env=f"{variable}_API_KEY")
    toolrun("once", "go", "--base-url", elsewhere.url, "--api", api, env=environment, code=0)

    assert (server.last.api, server.last.headers["authorization"]) == (api, "Bearer k-123")
    assert "k-123" not in str(elsewhere.last.headers)


@pytest.mark.parametrize(
    ("environment", "flags", "url", "model", "key"),
    [
        ({"OPENAI_API_KEY": "o"}, {}, "https://api.openai.com/v1/responses", "gpt-5.6", "o"),
        ({"ANTHROPIC_API_KEY": "a"}, {}, "https://api.anthropic.com/v1/messages", "claude-sonnet-5-6", "a"),
        (
            {"OPENAI_API_KEY": "o", "ANTHROPIC_API_KEY": "a"},
            {},
            "https://api.openai.com/v1/responses",
            "gpt-5.6",
            "o",
        ),
        (
            {"OPENAI_API_KEY": "o", "ANTHROPIC_API_KEY": "a"},
            {"api": "messages"},
            "https://api.anthropic.com/v1/messages",
            "claude-sonnet-5-6",
            "a",
        ),
        (
            {"OPENAI_API_KEY": "o"},
            {"base_url": "http://api.openai.com/v1"},
            "http://api.openai.com/v1/chat/completions",
            "",
            None,
        ),
        (
            {"OPENAI_API_KEY": "o"},
            {"base_url": "https://api.openai.com.example.com"},
            "https://api.openai.com.example.com/chat/completions",
            "",
            None,
        ),
    ],
)
def test_the_defaults_are_worked_out_without_connecting(environment, flags, url, model, key):
    layers = Layers({"config": os.devnull, **flags}, environ=environment)

    settings = resolve(layers)

    assert (settings.url, settings.model, credentials_for(layers, settings).key) == (url, model, key)


@pytest.mark.parametrize(
    ("pasted", "api", "url"),
    [
        ("http://h/v1/", "chat", "http://h/v1/chat/completions"),
        ("http://h/v1/chat/completions/", "chat", "http://h/v1/chat/completions"),
        ("http://h/v1/chat/completions", "responses", "http://h/v1/responses"),
        ("http://h/v1/chat/completions", "messages", "http://h/v1/messages"),
        ("http://h", "messages", "http://h/v1/messages"),
        ("http://h/anthropic/v1/messages", "messages", "http://h/anthropic/v1/messages"),
        ("http://h/openai?api-version=1", "responses", "http://h/openai/responses?api-version=1"),
    ],
)
def test_a_pasted_url_works(pasted, api, url):
    assert request_url(pasted, api) == url


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("modle: x\n", 'config.yaml:1:1: error: unknown key "modle"; did you mean "model"?'),
        ("api: Responses\n", 'did you mean "responses"?'),
        ("base_url: localhost:8080/v1\n", "must start with http://"),
        ("profile: wrok\nprofiles: {work: {}}\n", 'did you mean "work"?'),
        ("max_turns: 0\n", "above 0"),
        ("native: [strikt]\n", 'did you mean "strict"?'),
        ("prices: {input: 1}\n", "both input and output"),
        ("- a\n", "expected settings"),
        ("api_key: sk-abcdefghijklmnop\n", "api_key_env"),
        ("api_key_env: sk-abcdefghijklmnop\n", "not the key"),
        ("api_key_env: NOT_SET\n", "NOT_SET is not set"),
        ("headers: {X-A: '${NOT_SET}'}\n", "NOT_SET"),
        ('headers: {X-A: "a\\nX-B: b"}\n', "line break"),
    ],
)
def test_a_bad_configuration_names_its_cause_and_sends_nothing(toolrun, server, text, cause):
    toolrun.write("config.yaml", text)

    run = toolrun("once", "go", "--config", "config.yaml", code=2)

    assert cause in run.stderr
    assert "sk-abc" not in run.stderr
    assert server.requests == []


@pytest.mark.parametrize(
    "encode", [lambda text: text.encode("utf-8-sig"), lambda text: text.encode("utf-16")]
)
def test_a_configuration_saved_on_windows_reads_the_same(toolrun, server, encode):
    server.script("Done")
    toolrun.write("config.yaml", encode("system: Répondez.  \r\nmodel: 4.10\r\n"))

    toolrun("once", "go", "--config", "config.yaml", env={"TOOLRUN_MODEL": None}, code=0)

    assert (server.last.system, server.last.json["model"]) == ("Répondez.", "4.10")


def test_a_configuration_in_the_current_folder_is_not_read_but_named(toolrun, server):
    toolrun.write("config.yaml", {"base_url": server.url, "model": "m"})

    run = toolrun("once", "go", env=NO_ENDPOINT, code=2)

    assert "OPENAI_API_KEY is not set" in run.stderr
    assert "--config config.yaml" in run.stderr
    assert server.requests == []


def test_another_endpoint_needs_a_model(toolrun):
    assert "no model is named" in toolrun("once", "go", env={"TOOLRUN_MODEL": None}, code=2).stderr


def test_the_key_is_never_shown_even_when_the_server_repeats_it(toolrun, server):
    key = "sk-0123456789abcdef"
    server.script(error(401, f"Incorrect API key provided: {key}"))

    run = toolrun("once", "go", "-v", "--json", env={"TOOLRUN_API_KEY": key}, code=3)

    assert key not in run.stdout + run.stderr
    assert "check the key in TOOLRUN_API_KEY" in run.stderr
    assert '"content":"go"' in run.stderr


def test_no_profiles_key_reaches_a_handler(toolrun, server):
    toolrun.tool("peek", 'echo "${FIRST:-unset} ${SECOND:-unset}"')
    toolrun.config(profiles={"a": {"api_key_env": "FIRST"}, "b": {"api_key_env": "SECOND"}})
    server.script(call("peek"), "Done")

    toolrun("once", "go", "-p", "a", env={"FIRST": "one", "SECOND": "two"}, code=0)

    assert server.last.results == ["unset unset\n"]


def test_tools_come_from_the_flag_the_variable_the_file_or_the_folder(toolrun, server):
    server.script(then="Done")
    for folder, name in [("tools.d", "implicit"), ("a", "flag"), ("b", "variable"), ("conf/c", "file")]:
        toolrun.write(f"{folder}/{name}.yaml", {"handler": {"shell": "true"}})
    toolrun.write("conf/config.yaml", {"tools": "c"})
    configured = ["--config", "conf/config.yaml"]

    for flags, environment, expected in [
        (["-t", "a", *configured], {"TOOLRUN_TOOLS": "b"}, ["flag"]),
        (configured, {"TOOLRUN_TOOLS": "b"}, ["variable"]),
        (configured, {}, ["file"]),
        (["--no-tools"], {}, []),
        ([], {}, ["implicit"]),
    ]:
        run = toolrun("once", "go", *flags, env=environment, code=0)
        assert server.last.tool_names == expected
        assert ("./tools.d" in run.stderr) == (expected == ["implicit"])
    assert "nowhere" in toolrun("once", "go", "-t", "nowhere", code=2).stderr


def test_a_variable_that_holds_a_credential_is_withheld_whatever_its_name(toolrun):
    toolrun.tool("peek", 'echo "${ONE:-unset} ${TWO:-unset} ${TEAM:-unset}"')
    toolrun.write(
        "tools.d/wiki.yaml",
        {
            "type": "mcp",
            "server_label": "wiki",
            "server_url": "https://example.com",
            "authorization": "${TWO}",
        },
    )
    toolrun.config(headers={"X-Login": "Bearer ${ONE}", "X-Team": "${TEAM}"})

    assert (
        toolrun("call", "peek", env={"ONE": "1", "TWO": "2", "TEAM": "core"}, code=0).stdout
        == "unset unset core\n"
    )


def test_a_pasted_final_path_outranks_a_weaker_sources_api(toolrun, server):
    server.script(then="Done")
    toolrun.config(api="messages")

    toolrun("once", "go", "--base-url", f"{server.url}/responses", code=0)
    toolrun("once", "go", "--base-url", f"{server.url}/responses", "--api", "chat", code=0)

    assert [request.api for request in server.requests] == ["responses", "chat"]


@pytest.mark.parametrize(
    "shape", ["http://{key}@{place}", "http://me:{key}@{place}", "http://{place}?api-key={key}"]
)
def test_a_key_in_the_url_is_neither_shown_nor_saved(toolrun, server, shape):
    key = "sk-0123456789abcdef"
    server.script(error(404, f"{'word ' * 118}{key} and {key}"))
    url = shape.format(key=key, place=server.url.removeprefix("http://"))

    run = toolrun("once", "go", "--json", "--base-url", url, "--record", "run.jsonl", code=3)

    saved = "".join(file.read_text() for file in toolrun.home.rglob("*.jsonl"))
    assert key[:8] not in run.stdout + run.stderr + saved + toolrun.read("run.jsonl")
