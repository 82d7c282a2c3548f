"""The recipes, taken from their pages and run as they stand."""

import csv
import io
import json
import re
import shutil

import pytest
import yaml
from support.manual import blocks, read, section
from support.server import Http, Reply, Server, Tokens, call, error

TOKEN = "a-help-desk-token-1234"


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


def test_the_readmes_tool_tells_the_time_to_its_agent(toolrun, server):
    for block in blocks(read("README.md"), "yaml"):
        toolrun.write(block.path, block.text)
    server.script(call("current_time", zone="UTC"), "Yes")

    toolrun("validate", "--fail-on", "warning", code=0)
    assert toolrun("once", "--agent", "awake", "Tokyo and Lima", code=0).stdout == "Yes\n"
    assert "UTC" in server.last.results[0]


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


CRON = "An agent for a REST API, run from cron"
LIST, LABEL = call("desk__list_tickets"), call("desk__label_ticket", id=1)


@pytest.fixture
def desk(toolrun, server):
    """The cron recipe's folder with the API imported. Gives its server, and the recipe's later blocks."""
    ticket = {"parameters": [{"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}]}
    document = {
        "openapi": "3.1.0",
        "info": {"title": "Help desk"},
        "security": [{"token": []}],
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "paths": {
            "/tickets": {"get": {"operationId": "list_tickets"}},
            "/tickets/{id}/label": {"post": {"operationId": "label_ticket", **ticket}},
            "/tickets/{id}/delete": {"post": {"operationId": "delete_ticket", **ticket}},
        },
    }
    with Server() as api:
        api.routes |= {"/v1/openapi.json": Http(200, document), "/v1/tickets": Http(200, f"seen {TOKEN}")}
        api.script(then=Http(200, "ok"))
        importing, *later = follow(toolrun, CRON)
        bash(toolrun, f"set -e\n{importing}toolrun validate", env={"DESK_URL": api.url}, code=0)
        yield api, *later


@needs("curl")
def test_the_nights_runs_are_found_and_the_held_one_is_finished(toolrun, server, desk):
    api, crontab, morning = desk
    job = crontab.splitlines()[-1].split(maxsplit=5)[-1].replace("/home/me/desk", str(toolrun.cwd))
    toolrun.write("secrets", f"export TOOL_DESK_TOKEN={TOKEN}\n")
    toolrun.config(prices={"input": 1, "output": 0})
    costly, delete = Reply(calls=[LIST], usage=Tokens(600_000)), call("desk__delete_ticket", id=2)
    server.script(LIST, LABEL, "Labelled.", costly, error(400, "No."), delete, LABEL, "Finished.")

    answered, *failed = (bash(toolrun, job, stdin="", cwd=toolrun.home) for _ in range(4))
    report = bash(toolrun, morning, code=0)
    posted = [request.path for request in api.requests if request.method == "POST"]
    finished = bash(toolrun, f". ./secrets\n{report.stderr.splitlines()[-1]}", code=0)

    assert (answered, [run.code for run in failed]) == ((0, "Labelled.\n", ""), [4, 3, 5])
    assert server.requests[1].results == ["seen [masked:TOOL_DESK_TOKEN]"]
    assert re.search(r"4 sessions, 3 failed; .* cost: \$0.60", report.stdout)
    assert (posted, finished.stdout) == (["/v1/tickets/1/label"], "Finished.\n")
    assert [request.path for request in api.requests[-2:]] == ["/v1/tickets/2/delete", *posted]
    assert api.last.headers["authorization"] == f"Bearer {TOKEN}"


@needs("curl")
def test_two_models_are_compared_and_ci_needs_neither(toolrun, server, desk):
    compare, record, check = follow(toolrun, "Compare two models, then test in CI")
    configured = {"TOOLRUN_CONFIG": toolrun.cwd / "config.yaml"}
    steps = {"small-model": [LIST, "Done."], "large-model": [LIST, LABEL, "Done."]}
    server.script(then=lambda request: steps[request.json["model"]][len(request.calls)])

    table = bash(toolrun, compare, env=configured, code=1).stdout
    bash(toolrun, record, env=configured, code=0)
    server.script()
    bash(toolrun, check, env={"TOOLRUN_MODEL": None}, code=0)
    toolrun.write("tools.d/triage.yaml", toolrun.read("tools.d/triage.yaml").replace("spam", "junk"))
    stale = bash(toolrun, check, env={"TOOLRUN_MODEL": None})

    assert re.search(r"pass rate +0% +100%", table)
    assert re.search(r"cost a run +\$\S+ +\$", table)
    assert stale.code != 0
    assert [request.path for request in desk[0].requests] == ["/v1/openapi.json"]


def test_the_confined_chat_edits_and_tests_unasked_and_asks_for_the_rest(toolrun, server):
    script = "".join(follow(toolrun, "A confined chat in a repository"))
    toolrun.write("test_sum.py", "def test_sum():\n    assert 1 + 1 == 3\n")
    server.script(
        call("replace_in_file", path="test_sum.py", old="3", new="2"),
        call("run_command", command="pytest"),
        call("run_command", command="touch ~/outside"),
        "Mended.",
    )

    terminal = toolrun.terminal(script, command=["bash", "-c"])
    terminal.wait_for(lambda text: text.endswith(">"))
    terminal.send("Fix the test\r")
    terminal.wait_for("Run it?")
    terminal.send("y\r")
    terminal.wait_for("Mended.")

    assert "1 passed" in server.last.results[1]
    assert "It ran in a sandbox" in server.last.results[2]
    assert not (toolrun.home / "outside").exists()
    files = {"list_files", "search_files", "read_file", "create_file", "replace_in_file"}
    assert set(server.last.tools) == {*files, "run_command"}


def test_a_spreadsheet_comes_back_labelled_after_a_failed_row(toolrun, server):
    (script,) = follow(toolrun, "Label a spreadsheet")
    toolrun.write(
        "feedback.csv", '\ufeffName,Message\r\nZoë,"A refund,\nplease"\r\nAl,\r\nBo,It crashes\r\n,\r\n'
    )
    toolrun.config(prices={"input": 1, "output": 0})
    labels = {"please": "billing", "empty:": "other", "crashes": "bug"}

    def label(request):
        (word,) = (word for word in labels if word in request.user_texts[0].split()[-1])
        return json.dumps({"label": labels[word], "urgent": False})

    server.script(error(400, "No."), then=label)

    assert [bash(toolrun, script).code for _ in range(2)] == [1, 0]

    rows = list(csv.reader(io.StringIO(toolrun.read("labelled.csv")[1:], newline="")))
    assert rows[0] == ["Name", "Message", "label", "urgent", "exit_code", "cost"]
    assert [(row[0], row[2]) for row in rows[1:]] == [("Zoë", "billing"), ("Al", "other"), ("Bo", "bug")]
    assert len(server.requests) == 4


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
