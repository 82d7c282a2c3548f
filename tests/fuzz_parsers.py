"""Coverage-guided fuzzing of calls in text, approval rules or a batch's input. A finding belongs in a test.

PYTHONPATH=tests uv run --with atheris python tests/fuzz_parsers.py rules -max_total_time=120
"""

import json
import random
import sys
import tempfile
from contextlib import ExitStack, suppress

import atheris

with atheris.instrument_imports(include=["toolrun"]):
    from support.markup import BARE, MARKUP, OPENING_MARKUP, scan

    from toolrun.core.errors import UsageError
    from toolrun.core.rules import exact_rule, parse_rule
    from toolrun.workflows.batch.input import BatchInput
    from toolrun.workflows.batch.record import Unreadable


def calls(data):
    text = data.decode(errors="ignore")
    for asked_for_text in (False, True):
        assert scan(text, asked_for_text) == scan([text], asked_for_text)


def rules(data):
    text = data.decode(errors="ignore")
    with suppress(UsageError):
        rule = parse_rule(text)
        rule.allows("run", dict.fromkeys(dict(rule.globs), text))
        rule.allows("run", {name: [text] for name in dict(rule.globs)})
    arguments = {"a": text, "b": [text, 1], "c": {"d": text}}
    exact = parse_rule(str(exact_rule("run", arguments)))
    assert exact.allows("run", arguments)
    assert not exact.allows("run", arguments | {"a": text + "x"})
    assert not exact.allows("run", arguments | {"b": [text, text, 1]})


def tables(data):
    with tempfile.NamedTemporaryFile(suffix=(".csv", ".txt")[len(data) % 2]) as file, ExitStack() as stack:
        file.write(data)
        file.flush()
        with suppress(Unreadable):
            json.dumps([record.fields for record in BatchInput(file.name, stack).records(["id", "prompt"])])


TARGETS = {
    "calls": (calls, [*(MARKUP | OPENING_MARKUP | BARE).values(), "<think>", "</think>", "```"]),
    "rules": (rules, ["run(a=x *, b=[1])", 'run(a="x, b=", c={"d": "*"})', "../", "[*]", "\\", ", a="]),
    "tables": (
        tables,
        ['id,prompt\n1,"a\n""b"\n', "\ufeffsep=;\r\nID;Prompt\r\n1;x\r\n", '[{"prompt": "a"}]', "\t"],
    ),
}
try_one, PIECES = TARGETS[sys.argv.pop(1)]


def mutate(data, max_size, seed):
    rng = random.Random(seed)
    if rng.random() < 0.7:
        return atheris.Mutate(data, max_size)
    at = rng.randint(0, len(data))
    return (data[:at] + rng.choice(PIECES).encode() + data[at + rng.choice([0, 5, 1000]) :])[:max_size]


atheris.Setup([*sys.argv, "-max_len=800", "-len_control=0", "-timeout=5"], try_one, custom_mutator=mutate)
atheris.Fuzz()
