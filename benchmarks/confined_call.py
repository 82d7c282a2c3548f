"""The time that the sandbox adds to a shell call.

    uv run benchmarks/confined_call.py

The calls take turns, in a fresh git repository that holds a copy of the example tools, so that a call
that may write there has protected paths to compare.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from toolrun.core.secrets import Secrets
from toolrun.core.tool import Allow, HandlerSpec, Tool
from toolrun.handlers.dispatch import Handlers
from toolrun.handlers.shell.settings import ShellSettings

CASES = {"no `allow`": None, "`allow: {}`": Allow(), "`allow: {write: [.]}`": Allow(write=(".",))}


def measure(folder, calls):
    subprocess.run(["git", "init", "-q", folder], check=True)
    tools = str(shutil.copytree(Path(__file__).parents[1] / "tools.d", f"{folder}/tools.d"))
    seconds = {name: [] for name in CASES}
    with Handlers(Secrets({**os.environ, "TOOL_PROTECTED": tools}, {})) as handlers:
        for _ in range(calls):
            for name, allow in CASES.items():
                spec = HandlerSpec("shell", "echo hi", tools, ShellSettings({}), cwd=folder, allow=allow)
                tool, start = Tool("greet", handler=spec), time.perf_counter()
                assert not handlers.cannot_confine(tool)
                result = handlers.run(tool, {})
                seconds[name].append(time.perf_counter() - start)
                assert result.text == "hi\n", result.text
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--calls", type=int, default=300, help="of each kind")
    with tempfile.TemporaryDirectory(prefix="toolrun-benchmarks-") as folder:
        seconds = measure(os.path.realpath(folder), parser.parse_args().calls)
    medians = {name: 1000 * statistics.median(each) for name, each in seconds.items()}
    base = medians["no `allow`"]
    print("| a call of `echo hi` | median, ms | added, ms | first call, ms |\n| --- | --- | --- | --- |")
    for name, median in medians.items():
        print(f"| {name} | {median:.1f} | {median - base:.1f} | {1000 * seconds[name][0]:.0f} |")


if __name__ == "__main__":
    main()
