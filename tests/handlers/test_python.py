import json
import os
import subprocess
import sys

import pytest
from support.calls import PNG, results, run_calls, run_each
from support.server import call

OPEN = {"type": "object", "additionalProperties": True}
PID = "import os\ndef run():\n    return os.getpid()\n"


def function(body):
    return f"import dataclasses, datetime, os, subprocess, sys\ndef run():\n    {body}\n"


def test_a_string_is_the_result_and_anything_else_is_json(toolrun, server):
    expected = {
        function("return 'é \"x\"'"): 'é "x"',
        function("return {'é': [1, None, True]}"): '{"é": [1, null, true]}',
        function("return 0"): "0",
        function("return []"): "[]",
        function("return None"): "success",
        function("return 'half \\ud83d'"): "half ?",
        function("return {datetime.date(2020, 1, 2)}"): '["2020-01-02"]',
        function("return dataclasses.make_dataclass('Point', ['x'])(1)"): '{"x": 1}',
        function("yield 1"): "[1]",
        function(
            "print('noise'); os.write(1, b'\\x1e{\\n'); os.system('echo more'); return 'clean'"
        ): "clean",
        function("return repr(sys.stdin.read())"): "''",
        function("os.fork() and os.wait(); return 'once'"): "once",
        "import asyncio\nasync def run():\n    await asyncio.sleep(0)\n    return 'awaited'\n": "awaited",
    }

    assert run_each(toolrun, server, "python", expected) == {
        key: ("ok", text) for key, text in expected.items()
    }


def test_every_fault_reaches_the_model_and_the_next_call_works(toolrun, server):
    expected = {
        function("raise ValueError('no such city')"): "ValueError: no such city",
        function(
            "print('got this far'); 1 / 0"
        ): "ZeroDivisionError: division by zero\n  at <t1>:3 in run\nstderr:\ngot this far",
        function("sys.exit('giving up')"): "giving up",
        function("raise KeyboardInterrupt"): "KeyboardInterrupt",
        function("print('last words'); os._exit(3)"): "exited with status 3\nstderr:\nlast words",
        function("os.kill(os.getpid(), 9)"): "killed by signal 9",
        function("return object()"): "ran, but its result cannot be written as JSON",
        function("loop = []; loop.append(loop); return loop"): "Circular reference",
        "import no_such_module\ndef run(): pass\n": "No module named 'no_such_module'",
        "def run(:\n    pass\n": "SyntaxError",
        "missing.py:run": "No such file",
        "os.path:missing": "no attribute 'missing'",
    }

    outcomes = run_each(toolrun, server, "python", [*expected, function("return 'fine'")])

    for source, text in expected.items():
        status, result = outcomes.pop(source)
        assert (status, text in result, "serving.py" in result) == ("error", True, False), result
    assert list(outcomes.values()) == [("ok", "fine")]


def test_a_worker_is_reused_and_a_call_leaves_no_trace_in_it(toolrun, server):
    source = """
        import os, sys

        def look():
            print(1)
            os.umask(umask := os.umask(0))
            return [os.getpid(), os.getcwd(), os.getenv("LEFT"), os.getenv("HOME"), umask, sys.path]

        def mess():
            os.chdir("/"); os.umask(0o777); sys.path.append("/left"); sys.stdout = None; os.close(1)
            os.environ["LEFT"] = os.environ.pop("HOME")
    """
    toolrun.write("tools.d/both.py", source)
    toolrun.tool("mess", python="both.py:mess")
    toolrun.tool("look", python="both.py:look")

    before, mess, after = results(toolrun, server, "look", "mess", "look")

    assert (mess, json.loads(after)) == ("success", json.loads(before))


def test_what_a_module_sets_up_on_import_holds_for_every_call(toolrun, server):
    setup = """
import io, os, sys
os.environ["FROM_DOTENV"] = "set"
os.chdir("tools.d")
sys.stdout = io.TextIOWrapper(sys.stdout.detach())
def run():
    print("hello")
    return os.environ["FROM_DOTENV"] + " in " + os.path.basename(os.getcwd())
"""
    toolrun.tool("setup", python=setup)
    toolrun.tool("other", python=function("print(1); return os.path.basename(os.getcwd())"))

    assert results(toolrun, server, "setup", "other", "setup") == ["set in tools.d", "work", "set in tools.d"]


def test_a_worker_that_is_killed_while_idle_is_replaced_unnoticed(toolrun, server):
    toolrun.tool("pid", python=PID)

    def kill_then_call(request):
        os.kill(int(request.results[0]), 9)
        return call("pid")

    server.script(call("pid"), kill_then_call, "Done")
    toolrun("once", "go", code=0)

    first, second = server.last.results
    assert int(first) != int(second)


def test_sixteen_calls_run_at_once(toolrun, server):
    meet = """
import os, time
def run():
    open(f"arrived/{os.getpid()}", "w").close()
    while len(os.listdir("arrived")) < 16:
        time.sleep(0.01)
    return "met"
"""
    (toolrun.cwd / "arrived").mkdir()
    toolrun.tool("meet", python=meet, read_only=True, timeout=20)

    assert results(toolrun, server, *["meet"] * 16) == ["met"] * 16


def test_a_file_imports_its_own_siblings_and_cannot_hide_the_standard_library(toolrun, server):
    toolrun.write("json.py", "raise SystemExit('the wrong json')")
    toolrun.write("shop/__init__.py", "")
    toolrun.write("shop/stock.py", "def count(): return 7")
    for name in ("a", "b"):
        toolrun.write(f"tools.d/{name}/helper.py", f"NAME = {name!r}")
        toolrun.write(
            f"tools.d/{name}/calendar.py",
            "import calendar, helper, json\ndef go(): return [helper.NAME, calendar.isleap(2024)]",
        )
        toolrun.tool(name, python=f"{name}/calendar.py:go")
    toolrun.tool("stock", python="shop.stock:count")
    script = os.path.join(os.path.dirname(sys.executable), "toolrun")  # `python -m` would import json.py

    assert results(toolrun, server, "a", "b", "stock", command=[script]) == [
        '["a", true]',
        '["b", true]',
        "7",
    ]


def test_no_code_from_a_tool_file_runs_before_a_call(toolrun, server):
    toolrun.write("tools.d/sitecustomize.py", "open('ran', 'w')")
    toolrun.tool("a", python=PID, interpreter="sh -c 'touch ran'")
    toolrun.tool("b", python=PID, env={"PYTHONPATH": "tools.d"})
    toolrun.tool("c", python="open('ran', 'w')\ndef run(): pass\n")
    server.script("Done")

    toolrun("once", "go", code=0)

    assert toolrun.read("ran") is None


def test_any_parameter_name_and_any_text_reach_kwargs(toolrun, server):
    toolrun.tool(
        "echo", python="def run(**given):\n    return given\n", parameters=OPEN, max_output=2_000_000
    )
    arguments = {"dry-run": True, "class": "a\0b", "名前": None, "big": "é" * 1_000_000}

    assert (
        json.loads(results(toolrun, server, call("echo", **arguments), flags=["--no-compact"])[0])
        == arguments
    )


TYPED = """
import enum, datetime, pathlib
from dataclasses import dataclass
from typing import Dict, List, Optional, Tuple, Union

class Size(enum.Enum):
    BIG = "big"

@dataclass
class Box:
    size: Size
    inner: Optional["Box"] = None

def run(box: Box, boxes: List[Box], by_name: Dict[str, Size], either: Union[int, Size], none: Optional[Box],
        pair: Tuple[Size, int], day: datetime.date, path: pathlib.Path, plain: Union[str, Size], odd: "Odd"):
    assert box == Box(Size.BIG, Box(Size.BIG)) and boxes == [Box(Size.BIG)] and by_name == {"a": Size.BIG}
    assert (either, none, pair, plain, odd) == (Size.BIG, None, (Size.BIG, 1), "big", {"a": 1})
    return [day.year, path.name]
"""
TYPED_ARGUMENTS = {
    "box": {"size": "big", "inner": {"size": "big"}},
    "boxes": [{"size": "big"}],
    "by_name": {"a": "big"},
    "either": "big",
    "none": None,
    "pair": ["big", 1],
    "day": "2020-01-02",
    "path": "a/b",
    "plain": "big",
    "odd": {"a": 1},
}
MODELS = """
from typing import Annotated
from pydantic import BaseModel

class Item(BaseModel):
    count: int

def run(items: Annotated[list[Item] | None, "what to buy"]):
    return items[0].model_copy(update={"count": items[0].count + 1})
"""


@pytest.mark.parametrize("future", ["", "from __future__ import annotations"])
def test_annotated_parameters_get_instances(toolrun, server, future):
    toolrun.tool("typed", python=future + TYPED, parameters=OPEN)
    toolrun.tool("models", python=future + MODELS, parameters=OPEN)

    typed, model, misfit = results(
        toolrun,
        server,
        call("typed", **TYPED_ARGUMENTS),
        call("models", items=[{"count": 1}]),
        call("models", items=[{"count": "many"}]),
    )

    assert (typed, model) == ('[2020, "b"]', '{"count": 2}')
    assert misfit.startswith("models was not run") and "valid integer" in misfit


def test_a_plain_function_costs_no_imports(toolrun, server):
    source = "import sys\ndef run(a: list[str] | None):\n    return sorted(sys.modules)\n"
    toolrun.tool("plain", python=source, parameters=OPEN, interpreter=f"{sys.executable} -S")

    loaded = json.loads(results(toolrun, server, call("plain", a=["x"]))[0])

    assert not {"typing", "inspect", "dataclasses", "asyncio", "traceback", "toolrun"} & set(loaded)


def test_the_interpreter_is_the_named_one_or_the_active_environments(toolrun, server):
    bare = toolrun.cwd / "bare env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", bare], check=True)
    source = function("return os.path.basename(sys.prefix)")
    toolrun.tool("active", python=source)
    toolrun.tool("path", python=source, interpreter="../bare env/bin/python")
    toolrun.tool(
        "command", python=source, interpreter="""sh -c 'printf hi; exec "$0" "$@"' "bare env/bin/python" """
    )
    toolrun.tool("missing", python=source, interpreter="no-such-python")

    *found, missing = results(
        toolrun, server, "active", "path", "command", "missing", env={"VIRTUAL_ENV": bare}
    )

    assert found == ["bare env"] * 3
    assert missing == "missing could not start: no-such-python: No such file or directory"


@pytest.mark.skipif(
    "TOOLRUN_TEST_PYTHONS" not in os.environ, reason="set it to other Pythons, split by spaces"
)
def test_the_worker_runs_on_other_pythons(toolrun, server):
    for python in os.environ["TOOLRUN_TEST_PYTHONS"].split():
        toolrun.tool("typed", python=TYPED, parameters=OPEN, interpreter=python)
        toolrun.tool("failing", python="async def run():\n    raise KeyError(1)\n", interpreter=python)

        typed, failing = results(toolrun, server, call("typed", **TYPED_ARGUMENTS), "failing")

        assert typed == '[2020, "b"]'
        assert failing == "failing failed with an exception\nKeyError: 1\n  at <failing>:2 in run"


def test_a_returned_path_is_sent_as_a_file(toolrun, server):
    toolrun.write("out/dot.png", PNG)
    toolrun.write("out/dump.bin", b"\0\1")
    source = "import os, pathlib\ndef run(names):\n    os.chdir('out')\n"
    source += "    return list(map(pathlib.Path, names))\n"
    toolrun.tool("files", python=source, parameters=OPEN)
    toolrun.tool("one", python="import pathlib\ndef run():\n    return pathlib.Path('out/dot.png')\n")
    server.script(
        [call("one"), call("files", names=["dot.png"] * 2), call("files", names=["dump.bin"])], "Done"
    )

    one, two, binary = toolrun("once", "--json", "go", code=0).json["calls"]

    assert (one["files"], two["files"], len(server.last.media)) == (["dot.png"], ["dot.png"] * 2, 3)
    assert binary["status"] == "error" and "cannot be sent" in binary["result"]


def test_a_file_that_a_module_holds_open_is_flushed_at_the_end(toolrun, server):
    toolrun.tool("log", python="log = open('log', 'w')\ndef run():\n    log.write('kept')\n")

    run_calls(toolrun, server, "log")

    assert toolrun.read("log") == "kept"


def test_an_exception_comes_first_with_its_cause_and_only_the_handlers_own_frames(toolrun, server):
    source = """
        import json

        def parse():
            return json.loads("")

        def run():
            try:
                parse()
            except ValueError as error:
                raise RuntimeError("no report") from error
    """
    toolrun.write("tools.d/report.py", source)
    toolrun.tool("direct", python="report.py:parse")
    toolrun.tool("wrapped", python="report.py:run")
    cause = "JSONDecodeError: Expecting value: line 1 column 1 (char 0)"

    direct, wrapped = results(toolrun, server, "direct", "wrapped")

    assert direct.split("\n")[1:] == [cause, "  at report.py:4 in parse"]
    assert wrapped.split("\n")[1:] == [
        "RuntimeError: no report",
        f"  caused by {cause}",
        "  at report.py:10 in run",
    ]


LOOK = """
import os, socket, sys
def look():
    os.umask(umask := os.umask(0))
    return [os.getenv("DOTENV"), os.getcwd(), umask, "/added" in sys.path, socket.getdefaulttimeout()]
"""
SETTINGS = """
import os, socket, sys
os.environ["DOTENV"] = "set"
os.chdir("/"); os.umask(0o27); sys.path.append("/added"); socket.setdefaulttimeout(9)
"""
SET_UP = '["set", "/", 23, true, 9.0]'


def test_what_an_import_sets_up_reaches_only_the_tools_that_import_it(toolrun, server):
    toolrun.write("tools.d/settings.py", SETTINGS)
    for name, head in {"a": "import settings", "b": "", "c": "import settings"}.items():
        toolrun.write(f"tools.d/{name}.py", head + LOOK)
        toolrun.tool(name, python=f"{name}.py:look")

    before, a, after, c, again = results(toolrun, server, "b", "a", "b", "c", "a")

    assert before == after and json.loads(after)[0] is None
    assert a == c == again == SET_UP


def test_an_import_inside_a_function_holds_for_that_function_alone(toolrun, server):
    toolrun.write("tools.d/settings.py", SETTINGS)
    toolrun.write("tools.d/both.py", f"{LOOK}def lazy():\n    import settings\n    return look()\n")
    toolrun.tool("a", python="both.py:lazy")
    toolrun.tool("b", python="both.py:look")

    before, a, after, again = results(toolrun, server, "b", "a", "b", "a")

    assert before == after and json.loads(after)[0] is None
    assert a == again == SET_UP


@pytest.mark.parametrize("target", ["main.py:run", "main:run", "main.py:lazy"])
def test_an_edit_to_an_imported_file_counts_from_the_next_call(toolrun, server, target):
    toolrun.write("tools.d/one.py", "N = 1")
    toolrun.write("tools.d/two.py", "N = 1")
    toolrun.write("tools.d/main.py", "import one\nrun = lambda: one.N\nlazy = lambda: __import__('two').N")
    toolrun.tool("number", python=target)
    toolrun.tool("edit", "printf 'N = 2' | tee tools.d/one.py > tools.d/two.py")

    assert results(toolrun, server, "number", "edit", "number") == ["1", "success", "2"]


def test_a_function_that_returns_nothing_gives_what_it_printed(toolrun, server):
    banner = "import sys\nprint('loading'); print('loading', file=sys.stderr)\n"
    expected = {
        function("print('42')"): "42\n",
        function("print('no line end', end='')"): "no line end",
        function("print('one'); os.system('echo two')"): "one\ntwo\n",
        function("print('42'); print('careful', file=sys.stderr)"): "42\nstderr:\ncareful\n",
        function("print('\\x1e' * 20_000); print('end')"): "\x1e" * 20_000 + "\nend\n",
        function("print('noise'); return ''"): "success",
        banner + function("print('42')"): "42\n",
        banner + function("pass"): "success",
    }

    assert run_each(toolrun, server, "python", expected) == {
        key: ("ok", text) for key, text in expected.items()
    }


def test_a_thread_that_prints_cannot_corrupt_a_result(toolrun, server):
    source = """
import os, threading
def chatter():
    while True:
        os.write(1, b"noise" * 2000)
threading.Thread(target=chatter, daemon=True).start()
def run():
    return "é" * 40_000
"""
    toolrun.tool("noisy", python=source)

    assert results(toolrun, server, "noisy", "noisy") == ["é" * 40_000] * 2


def test_a_timeout_shows_what_was_written_to_the_original_stdout(toolrun, server):
    source = "import sys, time\ndef run():\n    sys.__stdout__.write('so far')\n    time.sleep(600)\n"
    toolrun.tool("slow", python=source, timeout=2, env={"PYTHONUNBUFFERED": ""})

    assert "so far" in results(toolrun, server, call("slow"))[0]
