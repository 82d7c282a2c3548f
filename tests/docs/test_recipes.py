"""The recipes, taken from their pages and run as they stand."""

import json
import shutil

import pytest
import yaml
from support.manual import blocks, read, section
from support.server import Http, call

TOKEN = "an-alerts-token-1234"


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {' and '.join(programs)}")


def follow(toolrun, heading):
    """Write a recipe's files, and return its other blocks."""
    found = blocks(section("docs/recipes.md", heading))
    for block in found:
        if block.path:
            toolrun.write(block.path, block.text).chmod(0o700)
    return [block.text for block in found if not block.path]


def bash(toolrun, script, **options):
    return toolrun(script, command=["bash", "-c"], **options)


def test_the_readmes_tool_tells_the_time(toolrun):
    (block,) = blocks(read("README.md"), "yaml")
    toolrun.write(block.path, block.text)

    assert "UTC" in toolrun("call", "current_time", "zone=UTC", code=0).stdout


@needs("git", "jq")
def test_a_review_decides_the_exit_status(toolrun, server):
    (script,) = follow(toolrun, "Review a diff in CI")
    commit = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m work"
    bash(toolrun, f"git init -q && {commit} && git update-ref refs/remotes/origin/main HEAD", code=0)
    server.script(
        '{"problems": [], "approve": true}', '{"problems": ["Off by one."], "approve": false}', "?", "?"
    )

    empty = bash(toolrun, script)
    bash(toolrun, f"echo 'total = 1' > sum.py && git add sum.py && {commit}", code=0)
    approved, rejected, garbled = (bash(toolrun, script) for _ in range(3))

    assert [run.code for run in (empty, approved, rejected, garbled)] == [2, 0, 1, 4]
    assert rejected.stdout == "Off by one.\n"
    assert "+total = 1" in server.requests[0].user_texts[0]


@needs("curl")
def test_the_on_call_helper_keeps_its_secret_and_its_service(toolrun, server):
    (crontab,) = follow(toolrun, "An on-call helper in cron")
    job = crontab.splitlines()[-1].split(maxsplit=5)[-1].replace("/home/me", str(toolrun.cwd))
    toolrun.write("oncall/secrets", f"export ALERTS_URL={server.url} ALERTS_TOKEN={TOKEN}\n")
    server.routes["/v1/alerts"] = Http(200, f"disk full (asked with {TOKEN})")
    server.script(*[call("alerts", service="payroll"), "Look at the disk."] * 2)

    report = bash(toolrun, job, stdin="", cwd=toolrun.home)
    del server.routes["/v1/alerts"]
    outage = bash(toolrun, job, stdin="", cwd=toolrun.home)

    _, lookup, second = server.requests[:3]
    assert report == (0, "Look at the disk.\n", "")
    assert (lookup.path, lookup.headers["authorization"]) == (
        "/v1/alerts?service=checkout",
        f"Bearer {TOKEN}",
    )
    assert second.results == ["disk full (asked with [masked:ALERTS_TOKEN])"]
    assert outage.code == 1


def test_the_chat_edits_a_file_only_with_approval(toolrun, server):
    (script,) = follow(toolrun, "A chat that edits files")
    toolrun.write("note.txt", "helo\n")
    first, second = (call("replace_in_file", path="note.txt", old="helo", new=new) for new in ("hi", "hello"))
    server.script(first, second, "Mended.")

    terminal = toolrun.terminal(script, command=["bash", "-c"])
    terminal.wait_for(lambda text: text.endswith(">"))
    terminal.send("Fix the typo\r")
    terminal.wait_for("Run it?")
    terminal.send("n keep the word\r")
    terminal.wait_for(lambda text: text.count("Run it?") == 2)
    assert toolrun.read("note.txt") == "helo\n"
    terminal.send("y\r")
    terminal.wait_for("Mended.")

    assert toolrun.read("note.txt") == "hello\n"
    assert "keep the word" in server.last.results[0]
    assert set(server.last.tools) == {
        "list_files",
        "search_files",
        "read_file",
        "create_file",
        "replace_in_file",
    }


def test_sixty_tools_are_checked_with_no_endpoint(toolrun, server):
    record, check = follow(toolrun, "Sixty tools, checked on each pull request")
    orders = toolrun.read("tools.d/orders.yaml")
    for number in range(59):
        toolrun.write(f"tools.d/area{number}.yaml", orders.partition("      - prompt:")[0])
    server.script(call("tool_search", query="orders.status"), call("orders__status", order="A17"))
    keyless = {"TOOLRUN_MODEL": None}

    bash(toolrun, record, code=0)
    passing = bash(toolrun, check, env=keyless, code=0)
    toolrun.write("tools.d/orders.yaml", orders.replace("$ARG_ORDER", "$ARG_ODRER"))
    failing = bash(toolrun, check, env=keyless, code=1)

    assert server.requests[0].tool_names == ["tool_search"]
    assert len(server.requests) == 2
    assert "61 passed" in passing.stdout
    assert "warning" not in passing.stderr
    assert 'tests="61"' in toolrun.read("reports/tools.xml")
    assert "::error file=tools.d/orders.yaml" in failing.stdout


@pytest.mark.parametrize("runner", ["kubernetes", pytest.param("parallel", marks=needs("parallel"))])
def test_the_shards_cover_the_input(toolrun, server, runner):
    parallel, job = blocks(section("docs/batch.md", "Several machines"))
    toolrun.write("prompts.jsonl", blocks(read("docs/batch.md"), "jsonl")[0].text)
    toolrun.tool("current_time", "date", {"zone": "string"})
    server.script(then="Noon.")

    if runner == "parallel":
        bash(toolrun, parallel.text, code=0)
    else:
        spec = yaml.safe_load(job.text)["spec"]
        command = spec["template"]["spec"]["containers"][0]["command"]
        for index in range(spec["completions"]):
            toolrun(command=command, env={"JOB_COMPLETION_INDEX": index}, code=0)

    lines = [line for file in sorted(toolrun.cwd.glob("results-*")) for line in file.read_text().splitlines()]
    assert [json.loads(line)["id"] for line in lines] == ["tokyo", 2]
