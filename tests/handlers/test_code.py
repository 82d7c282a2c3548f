"""Scripts that call tools."""

import re

import pytest
from support.agents import add_code, script
from support.server import Call, Gate, Reply

DESK = """
type: namespace
name: desk
description: The desk.
tools:
  - name: get
    description: Read one ticket.
    parameters:
      type: object
      properties:
        id: {type: integer, description: Its number.}
        fields: {type: array, items: {enum: [title, state]}}
        user: {type: string}
        depth: {type: integer, default: 1}
      required: [id]
    handler:
      read_only: true
      max_output: 10
      shell: |
        [ "$ARG_ID" -gt 0 ] || { echo no such ticket; exit 1; }
        echo a warning >&2
        echo "{\\"id\\": $ARG_ID, \\"title\\": \\"a long enough title\\"}"
  - name: re-open
    handler: {shell: echo x >> reopened; echo not JSON}
"""


@pytest.fixture
def run_scripts(toolrun, server):
    toolrun.write("tools.d/desk.yaml", DESK)
    add_code(toolrun, "desk.*", timeout=1, max_memory=50, max_calls=20)

    def run(*codes, flags=()):
        server.script([script(code) for code in codes], "Done")
        toolrun("once", *flags, "go", code=0)
        return server.last.results

    return run


def test_the_description_gives_each_signature(server, run_scripts):
    run_scripts("pass", flags=["--bind", "user=ada"])

    description = server.last.tools["run_code"]["description"]
    assert (
        "async def desk.get(*, id: int, fields: list[Literal['title', 'state']] = ..., depth: int = 1)\n"
        "    Read one ticket.\n    id: Its number.\n\nasync def desk.re_open()"
    ) in description


def test_results_are_whole_and_parsed_and_only_what_is_printed_comes_back(run_scripts):
    gathered = "tickets = await asyncio.gather(*[desk.get(id=n) for n in (1, 2, 3)])"
    caught = "try:\n    await desk.get(id=0)\nexcept RuntimeError as error:\n    print('caught', error)"
    main = "import asyncio\nasync def main():\n    print(repr(await desk__re_open()))\nasyncio.run(main())"

    total, failure, text, silent = run_scripts(
        f"{gathered}\nprint(sum(t['id'] for t in tickets))", caught, main, "1"
    )

    assert (total, text, silent) == ("6\n", "'not JSON\\n'\n", "(The script printed nothing.)")
    assert re.match("caught desk.get failed.*\nno such ticket", failure)


def test_gathered_calls_run_together(toolrun, server):
    meet = 'touch "$ARG_ME"; until [ -e a ] && [ -e b ] && [ -e c ]; do sleep 0.01; done; echo "$ARG_ME"'
    toolrun.tool("meet", meet, {"me": "string"}, read_only=True, timeout=30)
    add_code(toolrun, "meet")
    server.script(script("print(*await asyncio.gather(*[meet(me=m) for m in 'abc']), sep='')"), "Done")

    toolrun("once", "go", code=0)

    assert server.last.results == ["a\nb\nc\n\n"]


def test_each_fault_gives_an_error_that_the_model_can_act_on(toolrun, run_scripts):
    toolrun.write("secret.txt", "private")
    faults = {
        "print('so far')\nwhile True: pass": "time limit exceeded[\\s\\S]*so far",
        "x = []\nwhile True: x.append('a' * 1000000)": "MemoryError",
        "import time\nwhile True: time.sleep(0.4)": "timed out after 1 s",
        "while True: await desk.get(id=1)": "more than the limit of 20 calls",
        "print(open('secret.txt').read())": "PermissionError|not supported",
        "import os\nprint(os.environ)": "not supported",
        "import requests": "No module named 'requests'",
        "x = 1\ndef f(:": '"script", line 2[\\s\\S]*SyntaxError',
        "desk.re_open()": "never awaited desk.re-open, which did not run",
        "await desk.get(1)": "takes keyword arguments",
        "await desk.get(id={1})": "JSON values",
        "await desk.get(id='x')": '"id" must be an integer',
        "await wipe()": "name 'wipe' is not defined",
        "await desk.re_open()\n1 / 0": "ZeroDivisionError[\\s\\S]*that it made:\n- desk.re-open {}: ok",
    }

    results = dict(zip(faults, run_scripts(*faults), strict=True))

    assert {code: text for code, text in results.items() if not re.search(faults[code], text)} == {}
    assert all(text.startswith("Error: ") and "private" not in text for text in results.values())
    assert (toolrun.read("reopened"), toolrun.leftovers()) == ("x\n", [])


def test_the_script_streams_as_highlighted_code_and_ctrl_c_stops_it(toolrun, server):
    add_code(toolrun, timeout=600)
    gate = Gate()
    deltas = ['{"code": "total = 0\\nwhile True:\\n    to', gate, 'tal += 1"}']
    server.script(Reply(calls=[Call("run_code", deltas)]))
    terminal = toolrun.terminal("once", "go")

    terminal.wait_for("  │ total = 0\n  │ while True:\n  │     to")
    assert b"\x1b[35mwhile" in terminal.raw
    gate.set()
    terminal.wait_for("running")
    terminal.send("\x03")

    assert (terminal.finish().code, toolrun.leftovers()) == (130, [])


def test_a_call_runs_only_when_it_is_awaited(toolrun, run_scripts):
    code = "later = desk.re_open()\nif await desk.get(id=1) == 'gone':\n    await later"

    (result,) = run_scripts(code)

    assert ("never awaited desk.re-open" in result, toolrun.read("reopened")) == (True, None)


def test_a_traceback_has_only_the_lines_of_the_script(run_scripts):
    (result,) = run_scripts("await desk.get(id=0)")

    assert re.findall(r'File "(.*)"', result) == ["script"]


def test_a_tool_does_not_take_the_place_of_print(toolrun, server):
    toolrun.tool("print", r"""printf '\357\273\277{"pages": 2}'""")
    add_code(toolrun, "print")
    server.script(script("print((await print_())['pages'])"), "Done")

    toolrun("once", "go", code=0)

    assert server.last.results == ["2\n"]


def test_a_replay_refuses_again_what_the_user_denied_to_a_script(toolrun, server, open_agent):
    toolrun.tool("post", "echo x >> posted", confirm=True)
    add_code(toolrun, "post")
    server.script(script("await post()"), "Done")
    with open_agent(approve=lambda name, arguments: False, record=toolrun.cwd / "run.jsonl") as agent:
        agent.run("go")

    replay = toolrun("once", "--yes", "--replay", "run.jsonl", "--strict-replay", "go", code=0)

    assert ("post denied" in replay.stderr, toolrun.read("posted")) == (True, None)


@pytest.mark.parametrize("use", ["one()", "for _ in 'ab': one()", "[one() for _ in 'ab']"])
def test_a_script_that_drops_a_call_of_its_own_function_is_not_run(toolrun, run_scripts, use):
    code = "await desk.re_open()\nasync def one():\n    await desk.re_open()\n"

    dropped, awaited = run_scripts(code + use, f"{code}await one()\nprint('ran')")

    assert ("calls one() without await" in dropped, awaited) == (True, "ran\n")
    assert toolrun.read("reopened") == "x\n" * 2
