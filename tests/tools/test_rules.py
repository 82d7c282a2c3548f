"""Approval rules, and approving one held call."""

import json
import os
import random
import shlex
import subprocess

import pytest
from support.server import call

from toolrun.core.rules import exact_rule, parse_rule

JOINS = [";", "&", "&&", "|", "||", "\n", "\r", " > ", " < ", " $(", " `", " <(", " ${X}", "\u2028", " ("]
STEPS = ["..", ".'.'", '".".', ".\\.", "'..'", '.""."']


@pytest.mark.parametrize(
    ("rule", "arguments", "allowed"),
    [
        ("run", {"command": "a; b"}, True),
        ("r*", {}, True),
        ("other", {}, False),
        ("run(command=pytest *)", {"command": "pytest -k 'a or b' tests/x.py", "free": ";"}, True),
        ("run(command=pytest *)", {"command": "pytest"}, False),
        ("run(command=pytest *)", {"command": "PYTEST x"}, False),
        ("run(command=*)", {}, False),
        ("run( command = 'pytest *' )", {"command": "pytest x"}, True),
        ('run(command="a, b=*", n=1)', {"command": "a, b=c", "n": 1}, True),
        ("run(command=echo a, b)", {"command": "echo a, b"}, True),
        ("run(command=cd * && make (all))", {"command": "cd src && make (all)"}, True),
        ("run(command=git diff *)", {"command": "git diff main..dev"}, True),
        ("run(command=go test *)", {"command": "go test ./..."}, True),
        ("run(command=cc *)", {"command": "cc -I../secret"}, False),
        ("run(command=a[!x]b)", {"command": "a;b"}, False),
        ("run(command=a?b)", {"command": "a\nb"}, False),
        ("run(path=docs/*)", {"path": "docs/a/b..md"}, True),
        ("run(path=docs/.*)", {"path": "docs/../x"}, False),
        ("run(path=docs/*)", {"path": "docs/%2e%2E/x"}, False),
        ("run(path=../notes/*)", {"path": "../notes/a"}, True),
        ("run(path=../notes/*)", {"path": "../notes/.."}, False),
        ("run(n=1?, on=true, none=null)", {"n": 12, "on": True, "none": None}, True),
        ('run(argv=["git", *])', {"argv": ["git", "log"]}, True),
        ('run(argv=["git",*])', {"argv": ["git", "log\nrm"]}, False),
        ('run(argv=["git",*])', {"argv": ["git", "../x"]}, False),
        ('run(to={"id": *})', {"to": {"id": 7}}, True),
        ('run(paths=["build/*"])', {"paths": ["build/a"]}, True),
        ('run(paths=["build/*"])', {"paths": ["build/a", "src/main.py"]}, False),
        ('run(paths=["build/*"])', {"paths": ["build/../src"]}, False),
        ('run(to={"path": "docs/*", "n": 1})', {"to": {"n": 1, "path": "docs/a"}}, True),
        ('run(to={"path": "docs/*"})', {"to": {"path": "docs/a", "force": "yes"}}, False),
        ("run(command=cat src/*)", {"command": "cat src/.?/secret"}, False),
        ("run(command=cat src/*)", {"command": "cat src/.env src/*.* src/.*rc src/a.{c,h}"}, True),
        ("run(command=cc *)", {"command": "cc -I.{.,}/secret"}, False),
        ("run(command=ls .*)", {"command": "ls .*"}, False),
        ("run(command=ls .[*])", {"command": "ls .*"}, True),
        ("run(command=grep *)", {"command": "grep -E '^.*a.*[0-9].*' f"}, True),
        ("run(command=jq *)", {"command": "jq '.[0]' '.[]' '{a: .b, c: .d}'"}, True),
        ('run(to={"path": *})', {"to": {"path": "."}}, True),
        ('run(id=1, "first name" = A*)', {"id": 1, "first name": "Ada"}, True),
        ("run(id=1, filter[state]=open)", {"id": 1, "filter[state]": "open"}, True),
    ],
)
def test_what_a_rule_matches(rule, arguments, allowed):
    assert parse_rule(rule).allows("run", arguments) == allowed


def test_no_second_command_or_step_up_matches_a_wildcard():
    rng = random.Random(1)
    rules = ["*", "pytest *", "*t*s*", "pytest ?*", "[a-z]*", "[!z]*[!z]", "pytest tests/*", "*.*", "*/*"]
    rules = [parse_rule(f"run(command={glob})") for glob in rules]
    words = ["tests/a.py", "-x", "'a b'", "é", "*", "tests/.hidden", "a.b"]
    for _ in range(3000):
        plain = " ".join(["pytest tests/a.py", *rng.choices(words, k=rng.randrange(3))])
        at = rng.randrange(len(plain) + 1)
        joined = plain[:at] + rng.choice(JOINS) + rng.choice(["", "rm x"]) + plain[at:]
        path = (
            rng.choice(["", "/", "a/", "./", "--to="]) + rng.choice(STEPS[:-1]) + rng.choice(["", "/", "/b"])
        )
        assert os.pardir in shlex.split(path)[0].removeprefix("--to=").split("/")

        assert all(rule.allows("run", {"command": plain}) for rule in rules)
        for text in (joined, f"{plain} {path}", f"{plain} {path} -x"):
            for value in (text, [text]) if "\\" not in text and '"' not in text else (text,):
                assert not any(rule.allows("run", {"command": value}) for rule in rules), value


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_nothing_that_a_shell_expands_to_a_step_up_matches_a_wildcard(tmp_path, shell):
    rng, rule = random.Random(3), parse_rule("run(command=cat src/*)")
    pieces = [*"....**??x,", "''", "'.'", "\\.", "[.]", "[!a]", "[].]", "[[:punct:]]", '[." "]']
    pieces += ["{.,x}", "{x,.}", "{,x}", "{?,x}", "{{.,x},x}", '{.," "}']
    words = {"src/" + "".join(rng.choices(pieces, k=rng.randint(1, 4))) for _ in range(8000)}
    allowed = sorted(word for word in words if rule.allows("run", {"command": f"cat {word}"}))
    (tmp_path / "src").mkdir()
    lines = [f"printf '%s\\n' {word}" for word in ["src/.?", *allowed]]
    script = "\n".join(["shopt -u globskipdots", *lines]).encode()

    printed = subprocess.run([shell], input=script, cwd=tmp_path, capture_output=True).stdout.splitlines()

    assert (printed[0], printed.count(b"src/.."), len(allowed) > 1000) == (b"src/..", 1, True)


def test_the_exact_rule_of_a_call_survives_being_written_and_matches_only_that_call():
    rng = random.Random(2)
    pieces = [*"*?[]!,=\"'\\ ();.\n\tn", "..", ", a=", "é", "\u202e", "[*]", ', "', "{"]
    for _ in range(3000):
        texts = ["".join(rng.choices(pieces, k=rng.randrange(6))) for _ in range(3)]
        name = rng.choice(["b", texts[2]])
        arguments = {"a": texts[0], name: rng.choice([texts[1], [texts[1]], {"k": texts[1]}, 1.5, None])}

        rule = parse_rule(str(exact_rule("run", arguments)))

        assert rule.allows("run", arguments), arguments
        assert not rule.allows("run", arguments | {"a": texts[0] + "x"})
        assert not ("*" in texts[0] and rule.allows("run", arguments | {"a": texts[0].replace("*", "x")}))


@pytest.fixture
def post(toolrun):
    properties = {"text": {"type": "string"}, "to": {"type": "string", "default": "team"}}
    schema = {"type": "object", "properties": properties, "required": ["text"]}
    toolrun.tool("post", 'printf %s "$ARG_TEXT" >> posted', schema, confirm=True)


def test_a_rule_lets_matching_calls_run_and_holds_the_rest(toolrun, server, post):
    server.script([call("post", text="ok 1"), call("post", text="ok 2; rm"), call("post", text="ok 3")])

    run = toolrun("once", "--json", "--approve", "post(text=ok *, to=team)", "go", code=5)

    assert [(each["status"], each["approved_by"]) for each in run.json["calls"]] == [
        ("ok", "rule post(text=ok *, to=team)"),
        ("held", None),
        ("held", None),
    ]
    assert toolrun.read("posted") == "ok 1"


def test_the_rule_in_a_hint_allows_that_call_whatever_its_parameters_are_named(toolrun, server):
    toolrun.tool("post", "echo x >> posted", {"id": "integer", "first name": "string"}, confirm=True)
    toolrun.write("tools.d/clerk.yaml", {"type": "agent", "description": "Posts.", "tools": ["post"]})
    steps = [call("clerk", prompt="go"), call("post", **{"id": 1, "first name": "Ada"}), "Posted", "Done"]
    server.script(*steps)
    hint = toolrun("once", "--json", "go", code=5).json["hint"]
    server.script(*steps)

    toolrun(
        "once", *shlex.split(hint.partition("allow it with ")[2].partition(", or every")[0]), "go", code=0
    )

    assert toolrun.read("posted") == "x\n"


def test_call_takes_a_rule_too(toolrun, post):
    toolrun("call", "post", "text=no", "--approve", "post(text=y*)", code=5)
    toolrun("call", "post", "text=yes", "--approve", "post(text=y*)", code=0)

    assert toolrun.read("posted") == "yes"


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("post(txet=a)", 'no parameter "txet"; did you mean "text"?'),
        ("post(text=a", "lacks its closing bracket"),
        ("post(pytest *)", "lacks its parameter"),
        ("pots(text=a)", 'matches no tool; did you mean "post"?'),
    ],
)
def test_a_faulty_rule_is_refused_before_anything_is_sent(toolrun, server, post, rule, words):
    assert words in toolrun("once", "--approve", rule, "go", code=2).stderr
    assert server.requests == []


def test_approving_one_held_call_runs_only_that_one(toolrun, server, post):
    server.script([call("post", text=text) for text in "abc"], call("post", text="d"), "Done")
    first = toolrun("once", "--json", "go", code=5)
    ids = [each["id"] for each in first.json["calls"]]
    offered = shlex.split(first.stderr.partition("put ")[2].partition(" in place")[0])
    assert offered == ["-n", "--resume", first.json["session"], "--approve-call", ids[0]]

    second = toolrun("once", "--json", *offered, code=5)
    assert (toolrun.read("posted"), second.json["calls"][0]["approved_by"]) == ("a", "approve-call")
    assert f"--approve-call {ids[1]}" in second.stderr

    assert "no call with the id" in toolrun("once", *offered, code=2).stderr
    assert "new prompt" in toolrun("once", "-c", "--approve-call", ids[1], "more", code=2).stderr
    toolrun("once", "-c", "--approve-call", ids[2], code=5)
    assert toolrun.read("posted") == "ac"

    last = toolrun("once", "-c", "--json", "--approve-call", ids[1], code=5)
    assert toolrun.read("posted") == "acb"
    assert json.dumps(last.json["calls"][-1]["arguments"]) == '{"text": "d"}'


@pytest.mark.parametrize("value", [["[[]"], [[]], [["*"]], {"[a]": "[*]?"}])
def test_brackets_in_json_match_themselves(value):
    assert parse_rule(str(exact_rule("run", {"a": value}))).allows("run", {"a": value})
