"""Time toolrun.

    uv run benchmarks/run.py                        beside its peers
    uv run benchmarks/run.py --scale                alone, at a usual size and at ten times that
    uv run benchmarks/run.py one-call --runs 15     only some workloads (globs work)

Each program is installed into its own environment under ~/.cache/toolrun-benchmarks.
aichat needs micromamba, and pi needs node and npm. The exit code is 1 if a run did not do its job.
"""

import argparse
import fnmatch
import os
import platform
import sys
import tempfile
from pathlib import Path

# The replies are rendered by the tests' scripted model.
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import peers
import scale
from bench import Bench, Failed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=["*"], help="default: all of the suite")
    parser.add_argument("--scale", action="store_true", help="run the suite that times toolrun alone")
    parser.add_argument("--small", action="store_true", help="with --scale, leave out the larger size")
    parser.add_argument("--runs", type=int, help="timed runs of each (default: 7, or 3 with --scale)")
    parser.add_argument("--corpus", type=Path, help="a folder with tools.jsonl (default: generated tools)")
    parser.add_argument("--toolrun", type=Path, help="time this executable, and do not install the checkout")
    parser.add_argument("--baseline", type=Path, help="another toolrun executable, to time as one more peer")
    parser.add_argument("--peer", action="append", help="only this peer; may be repeated (default: all)")
    options = parser.parse_args()

    suite = scale if options.scale else peers
    for pattern in options.workloads:
        if not fnmatch.filter(suite.WORKLOADS, pattern):
            parser.error(f"no workload matches {pattern}; there are {', '.join(suite.WORKLOADS)}")
    chosen = [
        name for name in suite.WORKLOADS if any(fnmatch.fnmatch(name, each) for each in options.workloads)
    ]
    options.runs = options.runs or suite.RUNS

    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    print(f"Median of {options.runs} runs; load average {os.getloadavg()[0]:.1f} at the start\n")
    with tempfile.TemporaryDirectory(prefix="toolrun-benchmarks-") as folder:
        try:
            return 0 if suite.run(Bench(Path(folder), options), chosen) else 1
        except Failed as failure:
            return f"error: {failure}"


if __name__ == "__main__":
    sys.exit(main())
