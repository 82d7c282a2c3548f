"""`--local`: fetching llama.cpp and a model, from a channel and a hub on loopback."""

import hashlib
import random
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.cli import eventually
from support.downloads import Files

WEIGHTS = random.Random(1).randbytes(300_000)
FILE = "/m-Q4_K_M.gguf"
TOKEN = "hf_0123456789abcdefghij"
# It answers every prompt with what it was given.
LLAMA_SERVER = f"""#!/bin/sh
exec '{sys.executable}' -c '
import hashlib, http.server, json, os, sys

def flag(name):
    return sys.argv[sys.argv.index(name) + 1]

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        weights = hashlib.sha256(open(flag("-m"), "rb").read()).hexdigest()
        text = json.dumps(dict(weights=weights, arguments=sys.argv, env=dict(os.environ)))
        choice = dict(message=dict(role="assistant", content=text), finish_reason="stop")
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(dict(choices=[choice])).encode())

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.do_GET()

http.server.HTTPServer(("127.0.0.1", int(flag("--port"))), Handler).serve_forever()
' "$@"
"""
ASK = ("once", "go", "--local", "owner/m")


@pytest.fixture
def web(toolrun):
    with Files() as hub, Files() as storage, Files() as channel:
        hub.add_model("owner/m", {FILE[1:]: WEIGHTS, "m-Q8_0.gguf": b"other"}, storage)
        package = channel.add_package("llama.cpp", {"bin/llama-server": LLAMA_SERVER})
        toolrun.env |= {"PATH": "/nowhere", "HF_ENDPOINT": hub.url, "CONDA_CHANNEL_ALIAS": channel.url}
        yield SimpleNamespace(hub=hub, storage=storage, channel=channel, package=package)


def is_whole(run):
    return run.code == 0 and run.json["weights"] == hashlib.sha256(WEIGHTS).hexdigest()


def has_partial(toolrun, size):
    with suppress(FileNotFoundError):  # toolrun is removing a folder
        return any(file.stat().st_size == size for file in toolrun.home.rglob("*.part"))
    return False


def test_the_first_run_says_what_it_fetches_and_the_second_needs_no_network(toolrun, web, dead_url):
    web.hub.add_model("Qwen/Qwen3-4B-GGUF", {"Qwen3-4B-Q4_K_M.gguf": WEIGHTS}, web.storage)
    toolrun.env |= {"HF_TOKEN": f"{TOKEN}\n", "HTTP_PROXY": dead_url}

    first = toolrun("once", "go", "--local", "default", code=0)
    asked = [list(each.requests) for each in (web.hub, web.storage, web.channel)]
    second = toolrun("once", "go", "--local", "default", code=0)

    assert is_whole(first) and is_whole(second)
    announced = first.stderr.partition("downloading llama.cpp")[0]
    assert web.hub.url in announced and web.channel.url in announced
    assert "downloading Qwen/Qwen3-4B-GGUF:Q4_K_M (300.0 kB)" in first.stderr
    assert "download" not in second.stderr
    assert asked == [each.requests for each in (web.hub, web.storage, web.channel)]
    tokens = [{headers["authorization"] for _, headers in requests} for requests in asked]
    assert tokens == [{f"Bearer {TOKEN}"}, {None}, {None}]
    assert "HF_TOKEN" not in first.json["env"]
    assert first.json["env"]["LLAMA_ARG_UI"] == "0"
    assert toolrun.leftovers() == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_downloads_resume(toolrun, web, number):
    gate = threading.Event()
    web.channel.breaks[web.package], web.storage.breaks[FILE] = (100, gate), (100_000, gate)
    for size in (100, 100_000):
        process = toolrun.start(*ASK, "-q")
        eventually(lambda size=size: has_partial(toolrun, size))
        process.send_signal(number)
        assert web.hub.url in process.finish().stderr
    gate.set()

    assert is_whole(toolrun(*ASK))
    assert web.channel.ranges(web.package) == [None, "bytes=99-"]
    assert web.storage.ranges(FILE) == [None, "bytes=99999-"]
    assert toolrun.leftovers() == []


@pytest.mark.parametrize("takes_ranges", [True, False])
def test_a_broken_connection_is_taken_up_again(toolrun, web, takes_ranges):
    web.storage.breaks[FILE], web.storage.takes_ranges = (100_000, None), takes_ranges

    assert is_whole(toolrun(*ASK))


def test_two_runs_at_once_fetch_each_file_once(toolrun, web):
    gate = threading.Event()
    web.channel.breaks[web.package] = (100, gate)
    first = toolrun.start(*ASK)
    eventually(lambda: has_partial(toolrun, 100))
    second = toolrun.start(*ASK)
    assert any(b"waiting for another toolrun" in line for line in second.stderr)

    gate.set()

    assert is_whole(first.finish()) and is_whole(second.finish())
    assert web.channel.ranges(web.package) == [None, "bytes=99-"]
    assert web.storage.ranges(FILE) == [None]


def test_a_damaged_file_is_never_used(toolrun, web):
    web.storage.content[FILE] = WEIGHTS[::-1]
    assert "does not match its published checksum" in toolrun(*ASK, code=3).stderr

    web.storage.content[FILE] = WEIGHTS
    assert is_whole(toolrun(*ASK))

    next(toolrun.home.rglob("*.gguf")).write_bytes(b"cut")
    next(toolrun.home.rglob("llama-server")).unlink()
    assert is_whole(toolrun(*ASK))


def test_a_quantization_comes_with_its_parts_and_its_projector(toolrun, web):
    parts = {f"Q4_K/v-Q4_K-0000{number}-of-00002.gguf": WEIGHTS for number in (2, 1)}
    others = dict.fromkeys(["v-Q4_K_M.gguf", "v-IQ4_K.gguf", "mmproj-BF16.gguf", "mmproj-F16.gguf"], b"x")
    web.hub.add_model("owner/v", parts | others, web.storage)

    arguments = toolrun("once", "go", "--local", "owner/v:q4_k", code=0).json["arguments"]

    first = Path(arguments[arguments.index("-m") + 1])
    assert first.name.endswith("-00001-of-00002.gguf")
    assert first.with_name(first.name.replace("00001", "00002")).exists()
    assert arguments[-2:] == ["--mmproj", str(first.with_name("mmproj-F16.gguf"))]
    assert len(web.storage.requests) == 3


def test_a_model_in_the_hubs_own_cache_is_not_fetched_again(toolrun, web):
    name = hashlib.sha256(WEIGHTS).hexdigest()
    toolrun.write(f"hf/hub/models--owner--m/blobs/{name}", WEIGHTS)

    assert is_whole(toolrun(*ASK, env={"HF_HOME": toolrun.cwd / "hf"}))
    assert web.storage.requests == []


def test_what_cannot_be_fetched_is_explained(toolrun, web, dead_url):
    web.hub.add_model("owner/plain", {"model.safetensors": b"x"}, web.storage)
    web.hub.content["/api/models/owner/portal"] = b"<html>Sign in</html>"
    cases = [
        ("owner/typo", {}, 2, "check the model's name"),
        ("owner/m:Q5", {}, 2, "it has m-Q8_0, m-Q4_K_M"),
        ("owner/plain", {}, 2, "has no GGUF file"),
        ("owner/portal", {}, 3, "did not return a model's list of files"),
        ("owner/m", {"HF_ENDPOINT": dead_url}, 3, "/api/models/owner/m?blobs=true failed"),
        ("owner/m", {"CONDA_CHANNEL_ALIAS": web.storage.url}, 3, "llama.cpp could not be installed"),
        ("owner/m", {"HF_TOKEN": "a\nb"}, 2, "HF_TOKEN holds a line break"),
    ]
    for model, env, code, expected in cases:
        assert expected in toolrun("once", "go", "--local", model, env=env, code=code).stderr
    assert web.channel.requests == []
