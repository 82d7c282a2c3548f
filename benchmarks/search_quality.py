"""How often local tool search has the right tool among its first five.

    python benchmarks/search_quality.py CORPUS [--tune]

CORPUS is a folder with tools.jsonl (id, name, description, parameters) and queries.jsonl (query, tool_id).
The queries are halved by tool name, so that no tool is asked for in both halves. `--tune` compares
tuning on the first half only; the second is for reporting.
"""

import argparse
import itertools
import json
import time
import zlib
from pathlib import Path

from toolrun.core.tool import Tool
from toolrun.tools.search import SearchIndex, Tuning


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def load(corpus):
    """The tools, each with its id as its path, and the two halves of the queries."""
    tools = [
        Tool(row["name"], description=row["description"], parameters=row["parameters"], path=row["id"])
        for row in read_lines(corpus / "tools.jsonl")
    ]
    names = {tool.path: tool.name for tool in tools}
    halves = [], []
    for row in read_lines(corpus / "queries.jsonl"):
        halves[zlib.crc32(names[row["tool_id"]].encode()) % 2].append(row)
    return tools, *halves


def hit_rate(index, queries, limit=5):
    found = ([tool.path for tool in index.search(row["query"], limit)] for row in queries)
    return sum(row["tool_id"] in ids for row, ids in zip(queries, found, strict=True)) / len(queries)


def tune(tools, queries):
    grid = itertools.starmap(Tuning, itertools.product((1.2, 2.0), (0.5, 0.75, 0.9), (1, 2, 3), (5, 6, 8)))
    rates = {tuning: hit_rate(SearchIndex(tools, tuning), queries) for tuning in grid}
    for tuning in sorted(rates, key=rates.get, reverse=True)[:10]:
        print(f"{rates[tuning]:.1%}  {tuning}")


def report(tools, tuning, held_out):
    started = time.perf_counter()
    index = SearchIndex(tools)
    index.search(tuning[0]["query"])
    print(f"indexing {len(tools):,} tools and one query: {(time.perf_counter() - started) * 1000:.0f} ms")
    for label, queries in ("tuning half", tuning), ("held-out half", held_out):
        first, five = hit_rate(index, queries, 1), hit_rate(index, queries)
        print(f"{label}, {len(queries)} queries: first {first:.1%}, in the top five {five:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--tune", action="store_true")
    options = parser.parse_args()
    tools, tuning, held_out = load(options.corpus)
    if options.tune:
        tune(tools, tuning)
    else:
        report(tools, tuning, held_out)
