"""Coverage-guided fuzzing of one API's reply reader. What it finds belongs in test_readers.py.

PYTHONPATH=tests uv run --with atheris python tests/model/wire/fuzz_readers.py chat -max_total_time=120
"""

import json
import random
import sys

import atheris

with atheris.instrument_imports(include=["toolrun"]):
    from support.bent_replies import BENT_REPLIES
    from support.reading import ODD_VALUES, body_of, survives, well_formed
    from support.replies import Sse

    from toolrun.model.wire import load_wire

    API = sys.argv.pop(1)
    load_wire(API)

REPLIES = [
    well_formed(API),
    well_formed(API, stream=False),
    *(each for each, _ in BENT_REPLIES[API].values()),
]
EVENTS = [part for each in REPLIES if isinstance(each, Sse) for part in each.parts if isinstance(part, dict)]
# Every name and constant that the reader looks for.
WORDS = sorted(
    {
        word
        for name, module in sys.modules.items()
        if name.startswith("toolrun.model.wire")
        for word in open(module.__file__).read().split('"')[1::2]  # noqa: SIM115
        if word and " " not in word
    }
)


def odd_value(rng):
    return rng.choice(
        [*ODD_VALUES, *rng.sample(WORDS, 8), {rng.choice(WORDS): rng.choice(WORDS)}, "\ud800", 1e999]
    )


def changed(value, rng):
    """The JSON value with one change somewhere inside it."""
    if isinstance(value, list) and value and rng.random() < 0.9:
        at = rng.randrange(len(value))
        return [*value[:at], *[changed(value[at], rng)] * rng.choice([0, 1, 1, 1, 2]), *value[at + 1 :]]
    if isinstance(value, dict) and rng.random() < 0.9:
        name = rng.choice([*value, *value, rng.choice(WORDS)])
        return value | {name: changed(value.get(name), rng)}
    return odd_value(rng)


def mutate(data, max_size, seed):
    rng = random.Random(seed)
    if len(data) < 20 or rng.random() < 0.05:
        return body_of(rng.choice(REPLIES))
    if rng.random() < 0.15:
        return atheris.Mutate(data, max_size)
    lines = data.split(b"\n")
    at = rng.randrange(len(lines))
    head, brace, rest = lines[at].partition(b"{")
    try:
        lines[at] = head + json.dumps(changed(json.loads(brace + rest), rng)).encode()
    except ValueError:
        lines.insert(at, bytes(Sse(rng.choice(EVENTS))))
    return b"\n".join(lines)[:max_size]


def try_one(data):
    survives(API, [data[:7], data[7:]])


atheris.Setup([*sys.argv, "-max_len=12000", "-len_control=0"], try_one, custom_mutator=mutate)
atheris.Fuzz()
