"""A real model calls a tool and answers from its result: directly, and through a LiteLLM proxy.

For the proxy, install `litellm[proxy]` in an environment of its own and set TOOLRUN_TEST_LITELLM to its
`litellm` executable.
"""

import os
import secrets
import socket

import httpx
import pytest
from support.cli import eventually
from support.server import APIS

SLOW_MODEL = 300  # seconds


def ask_for_the_weather(toolrun, *options):
    script = 'echo "$ARG_CITY" >> asked; echo \'{"temperature": 23}\''
    toolrun.tool("get_weather", script, {"city": "string"}, description="Get the current weather in a city.")

    run = toolrun("once", "--events", *options, "What is the weather in Lisbon?", timeout=SLOW_MODEL, code=0)

    assert toolrun.read("asked") == "Lisbon\n"
    assert "23" in run.events[-1]["answer"]
    assert run.events[-1]["usage"]["input_tokens"] > 0
    (toolrun.cwd / "asked").unlink()
    return run


def test_arguments_stream_from_a_real_model(toolrun, real_server, api):
    run = ask_for_the_weather(toolrun)

    assert len(run.events_of("call_delta")) > 1


def test_a_real_model_works_without_streaming(toolrun, real_server, api):
    ask_for_the_weather(toolrun, "--no-stream")


@pytest.mark.skipif("TOOLRUN_TEST_PLAIN_SERVER" not in os.environ, reason="needs SmolLM2-1.7B or better")
def test_a_real_model_with_no_tool_template_calls_a_tool_in_text(toolrun):
    run = ask_for_the_weather(
        toolrun, "--base-url", os.environ["TOOLRUN_TEST_PLAIN_SERVER"], "--tool-calls", "text"
    )

    assert len(run.events_of("call_delta")) > 1
    assert "tool_call" not in "".join(event["text"] for event in run.events_of("text_delta"))


@pytest.mark.skipif("TOOLRUN_TEST_LITELLM" not in os.environ, reason="set TOOLRUN_TEST_LITELLM to a proxy")
def test_every_api_works_through_litellm(toolrun, real_server):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    toolrun.env["TOOLRUN_API_KEY"] = f"sk-{secrets.token_hex(32)}"
    model = {"model": "openai/small", "api_base": real_server, "api_key": "none"}
    config = {
        "model_list": [{"model_name": "mock", "litellm_params": model}],
        "litellm_settings": {"telemetry": False},
    }
    lists = [
        "MODEL_COST_MAP",
        "ANTHROPIC_BETA_HEADERS",
        "AUTOROUTER_PRESETS",
        "BLOG_POSTS",
        "POLICY_TEMPLATES",
    ]
    offline = {f"LITELLM_LOCAL_{name}": "True" for name in lists}  # it would fetch each of them
    with (toolrun.cwd / "proxy.log").open("wb") as log:
        proxy = toolrun.start(
            *["--config", toolrun.write("proxy.yaml", config), "--host", "127.0.0.1", "--port", port],
            command=[os.environ["TOOLRUN_TEST_LITELLM"]],
            env=offline | {"LITELLM_MASTER_KEY": toolrun.env["TOOLRUN_API_KEY"]},
            stdout=log,
            stderr=log,
        )

    def is_up():
        assert proxy.poll() is None, toolrun.read("proxy.log")
        try:
            return httpx.get(f"http://127.0.0.1:{port}/health/liveliness", trust_env=False).is_success
        except httpx.TransportError:
            return False

    eventually(is_up, "the proxy")
    for api in APIS:
        ask_for_the_weather(toolrun, "--base-url", f"http://127.0.0.1:{port}/v1", "--api", api)


def test_a_result_of_five_times_the_window_ends_in_an_answer(toolrun, real_server):
    """The server has a context of 4,096 tokens, and each station takes at least five."""
    script = """printf '{"stations": [%s], "temperature": 23}' "$(seq -s ', ' 1000 5100)" """
    toolrun.tool("get_weather", script, {"city": "string"}, description="Get the current weather in a city.")
    flags = ["--events", "--max-tokens", "60", "--max-turns", "3"]

    run = toolrun("once", *flags, "What is the weather in Lisbon?", timeout=SLOW_MODEL, code=0)

    assert "23" in run.events[-1]["answer"]
    assert [event["window"] for event in run.events_of("context_shrunk")] == [4096]


def test_an_agent_file_runs_on_a_real_model(toolrun, real_server):
    script = "echo '{\"temperature\": 23}'"
    toolrun.tool("get_weather", script, {"city": "string"}, description="Get the current weather in a city.")
    parameters = {"type": "object", "properties": {"city": {"type": "string"}}}
    agent = {"type": "agent", "parameters": parameters, "tools": ["get_weather"], "token_budget": 5000}
    toolrun.write("tools.d/forecaster.yaml", agent | {"prompt": "What is the weather in {{city}}?"})

    run = toolrun("once", "--agent", "forecaster", "--arg", "city=Lisbon", timeout=SLOW_MODEL, code=0)

    assert "23" in run.stdout
