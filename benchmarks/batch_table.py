"""A batch from a CSV file to `--csv`: its memory and time as the table grows.

    uv run benchmarks/batch_table.py                10,000 and 100,000 rows
    uv run benchmarks/batch_table.py 20000 --agent  each row fills an agent's parameters

The first run answers every row. The rerun sends nothing: it checks every row and writes the table.
"""

import argparse
import csv
import resource
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from bench import Bench, print_header, print_row, require
from model import rendered
from support.server import Reply

ANSWER = '{"label": "urgent"}'
AGENT = """
type: agent
description: Label one ticket.
parameters: {type: object, properties: {id: {type: integer}, text: {type: string}}, required: [id, text]}
system: You label ticket {{id}}.
output_schema: {type: object, properties: {label: {type: string}}}
"""


def children_cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(bench, rows, options):
    folder = bench.folder()
    (folder / "label.yaml").write_text(AGENT)
    with (folder / "in.csv").open("w", newline="") as file:
        text = "The printer is on fire,\nagain. " * 30
        csv.writer(file).writerows([("id", "text"), *((number, text) for number in range(rows))])
    how = ["--agent", "label.yaml"] if options.agent else ["--prompt", "Label this: {{text}}"]
    command = [
        sys.executable,
        "-m",
        "toolrun",
        "batch",
        "in.csv",
        "-o",
        "out.jsonl",
        "--csv",
        "out.csv",
        *how,
    ]
    for run in ("first", "rerun"):
        before = children_cpu()
        cost = bench.time(folder, [*command, "-j", 64, "-q"])
        print_row(f"{rows:,}", run, f"{children_cpu() - before:.1f} s", f"{cost.megabytes:.0f} MB")
        with (folder / "out.csv").open(encoding="utf-8-sig", newline="") as file:
            ids = [int(row["id"]) for row in csv.DictReader(file) if row["exit_code"] == "0"]
        require(ids == list(range(rows)), "the table lacks answers, or is out of order")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", type=int, default=[10_000, 100_000])
    parser.add_argument("--agent", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="toolrun-benchmarks-") as root:
        bench = Bench(Path(root), options)
        (reply,) = rendered([Reply(ANSWER)])
        bench.model.answer_with(lambda body: reply)
        print_header("rows", "run", "processor time", "peak memory")
        for rows in options.rows:
            measure(bench, rows, options)


if __name__ == "__main__":
    main()
