"""No check of a call hangs: it gets its true verdict where that is quick, and is refused otherwise."""

import json
import signal
import sys

import pytest
from support.server import call

SENTENCE = "Please summarise the following quarterly financial statements immediately."
WORDS = r"^(\w+\s?)*$"
AMBIGUOUS, HOPELESS = "^(a|a)*$", "^(?=a)(a|a)*$"  # the lookahead rules the linear matcher out
NEAR_MISS = "a" * 60 + "!"
NODE = {"$ref": "#/$defs/node"}


def with_pattern(pattern):
    return {"type": "string", "pattern": pattern}


def nested(depth, value):
    return {"a": nested(depth - 1, value)} if depth else value


def results(toolrun, server, schema, *values, **root):
    toolrun.tool("note", "printf ran", {"type": "object", "properties": {"x": schema}, **root})
    server.script([call("note", x=value) for value in values], "Done")
    toolrun("once", "go", code=0)
    return server.last.results


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (WORDS, SENTENCE[:-1], SENTENCE),
        (AMBIGUOUS, "aaa", NEAR_MISS),
        ("^(a|a)*?$|!$", NEAR_MISS, NEAR_MISS + "b"),
        ("b|((a{1000}){1000}){1000}", "ab", "aaa"),
        ("^a{0,99999999999}$", "aaa", "b"),
        pytest.param("a" * 5000, "b" + "a" * 5000, "a" * 4999, id="long pattern"),
        pytest.param("^[a-z]*$", "a" * 200_000, "a" * 200_000 + "!", id="long text"),
    ],
)
def test_a_costly_pattern_gets_its_true_verdict(toolrun, server, pattern, good, bad):
    ran, refused = results(toolrun, server, with_pattern(pattern), good, bad)

    assert ran == "ran"
    assert '"x" must match the pattern' in refused


@pytest.mark.parametrize(
    "schema",
    [
        {"patternProperties": {AMBIGUOUS: {}}, "additionalProperties": False},
        {"unevaluatedProperties": False, "allOf": [{"patternProperties": {AMBIGUOUS: {}}}]},
        {"propertyNames": {"pattern": AMBIGUOUS}},
    ],
)
def test_so_does_a_costly_pattern_for_names(toolrun, server, schema):
    ran, refused = results(toolrun, server, schema, {"aaa": 1}, {NEAR_MISS: 1})

    assert ran == "ran"
    assert "was not run" in refused and "too long" not in refused


@pytest.mark.parametrize(
    "node",
    [
        {"allOf": [{"properties": {"a": NODE}}, {"properties": {"a": NODE}}]},
        {"anyOf": [{"properties": {"a": NODE}}, {"properties": {"a": NODE}}]},
        {"allOf": [{"properties": {"a": NODE}}], "unevaluatedProperties": False},
    ],
)
def test_so_does_a_recursive_schema_that_reaches_a_property_twice(toolrun, server, node):
    definitions = {"$defs": {"node": {"type": "object", **node}}}

    ran, refused = results(toolrun, server, NODE, nested(40, {}), nested(40, 1), **definitions)

    assert ran == "ran"
    assert "must be an object, but was 1" in refused


def test_all_the_values_of_a_call_share_its_time_and_the_next_call_has_its_own(toolrun, server):
    schema = {"type": "array", "items": with_pattern(HOPELESS)}

    refused, ran = results(toolrun, server, schema, [NEAR_MISS + str(n) for n in range(500)], ["a"])

    assert f"the check against the pattern {HOPELESS} takes too long (over 2 s)" in refused
    assert ran == "ran"


def test_a_pattern_that_would_fill_the_memory_is_not_compiled(toolrun, server):
    [refused] = results(toolrun, server, with_pattern(r"((a{1000}){1000}){1000}\Z"), "aaa")

    assert "is too large to check" in refused


def test_defaults_that_multiply_are_given_up(toolrun, server):
    def level(n):
        return {"properties": {name: {"$ref": f"#/$defs/d{n + 1}", "default": {}} for name in "ab"}}

    definitions = {"$defs": {f"d{n}": level(n) for n in range(40)} | {"d40": {}}}

    [refused] = results(toolrun, server, {"$ref": "#/$defs/d0"}, {}, **definitions)

    assert "the check against the schema takes too long" in refused


def test_an_ambiguous_grammar_is_given_up(toolrun, server):
    grammar = {"syntax": "lark", "definition": 'start: sum\nsum: sum "+" sum | "1"'}
    toolrun.tool("add", "printf ran", type="custom", format=grammar)
    server.script([call("add", input="+".join("1" * 1500)), call("add", input="1+1+1")], "Done")

    toolrun("once", "go", code=0)

    refused, ran = server.last.results
    assert "the check against the grammar takes too long" in refused
    assert ran == "ran"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_check(toolrun, server, number):
    toolrun.tool("note", "true", {"x": with_pattern(HOPELESS)})
    server.script([call("note", x=NEAR_MISS + str(n)) for n in range(100)])
    process = toolrun.start("once", "--events", "go")
    process.await_event("call_result")

    process.send_signal(number)

    assert process.finish().code == 128 + number


def test_the_time_limit_ends_a_check(toolrun, server):
    toolrun.tool("note", "true", {"x": with_pattern(HOPELESS)})
    server.script(call("note", x=NEAR_MISS))

    run = toolrun("once", "--timeout", "1.5", "go", code=4)

    assert "time limit" in run.stderr


def test_the_other_rows_of_a_batch_pass_a_slow_one(toolrun, server):
    def answer(request):
        return request.results[0] if request.results else call("note", x=request.user_texts[0])

    toolrun.tool("note", "printf ran", {"x": with_pattern(HOPELESS)})
    server.script(then=answer)

    toolrun("batch", "-", "-o", "out.jsonl", "-j", "2", stdin=f"{NEAR_MISS}\na\naa\naaa\n", code=0)

    *others, slow = (json.loads(line)["answer"] for line in toolrun.read("out.jsonl").splitlines())
    assert others == ["ran"] * 3
    assert "takes too long" in slow


def test_a_bound_value_is_checked_in_time(toolrun):
    toolrun.tool("note", "true", {"x": with_pattern(HOPELESS)})

    assert "takes too long" in toolrun("once", "--bind", f"x={NEAR_MISS}", "go", code=2).stderr


def test_an_answer_is_checked_in_time(toolrun, server):
    toolrun.write("answer.yaml", {"type": "object", "properties": {"x": with_pattern(HOPELESS)}})
    server.script(json.dumps({"x": NEAR_MISS}), '{"x": "a"}')

    assert toolrun("once", "--output-schema", "answer.yaml", "go", code=0).json == {"x": "a"}
    assert "takes too long" in server.last.user_texts[-1]


@pytest.mark.parametrize(
    ("pattern", "code", "said"), [(AMBIGUOUS, 1, "takes too long"), (r"(?i)^A+\W$", 0, "1 passed")]
)
def test_a_tests_pattern_is_pythons_and_is_checked_in_time(toolrun, pattern, code, said):
    toolrun.tool("note", f"echo '{NEAR_MISS}'", tests=[{"args": {}, "expect": {"matches": pattern}}])

    run = toolrun("test", code=code)

    assert said in run.stdout + run.stderr


def test_validate_gives_the_true_verdict_on_a_default(toolrun):
    toolrun.tool("note", 'echo "$ARG_X"', {"x": with_pattern(WORDS) | {"default": SENTENCE}})

    assert "[bad-default]" in toolrun("validate").stdout


@pytest.mark.parametrize(("schema", "needed"), [("string", False), (with_pattern("a"), True)])
def test_the_matcher_is_imported_only_for_a_pattern(toolrun, schema, needed):
    toolrun.tool("note", "true", {"x": schema})

    run = toolrun(
        "call", "note", "x=a", command=[sys.executable, "-X", "importtime", "-m", "toolrun"], code=0
    )

    imported = {line.rpartition(" ")[2] for line in run.stderr.splitlines()}
    assert imported & {"regex", "llguidance"} == ({"regex"} if needed else set())
