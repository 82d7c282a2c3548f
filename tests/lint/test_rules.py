"""Each mistake draws exactly the findings listed, and each sound file draws none."""

import textwrap

import pytest

from toolrun.lint import validate

HANDLER = "handler: {shell: date}\n"


@pytest.fixture
def check(tmp_path):
    def run(text, targets=("openai",)):
        (tmp_path / "tool.yaml").write_text(text)
        return validate([str(tmp_path / "tool.yaml")], targets, ["no-description"]).diagnostics

    return run


def assert_findings(found, expected):
    """`expected` is None, or "severity rule: part of the message"."""
    kind, _, words = (expected or "").partition(": ")
    assert {f"{each.severity} {each.rule}" for each in found} == ({kind} if kind else set()), found
    assert not found or any(words in each.message for each in found), found


def with_property(line):
    return f"{HANDLER}parameters:\n  type: object\n  properties:\n{textwrap.indent(line, '    ')}\n"


PROPERTIES = {
    "tags: {type: array}": "error array-items: items: {type: string}",
    "grid: {type: array, items: {type: [array, 'null']}}": "error array-items",
    "pair: {type: array, prefixItems: [{type: string}]}": "error array-items",
    "pair: {type: array, items: [{type: string}]}": "error invalid-schema: prefixItems",
    "sku: {type: string, required: true}": 'error invalid-schema: list "sku" in the "required" of its parent',
    "sku: {type: string, required: false}": "error invalid-schema: delete it",
    "a: {type: str}": 'error invalid-schema: write "string"',
    "a: {type: int}": 'error invalid-schema: write "integer"',
    "a: {type: float}": 'error invalid-schema: write "number"',
    "a: {type: bool}": 'error invalid-schema: write "boolean"',
    "a: {type: 'List[str]'}": 'error invalid-schema: write "array"',
    "a: {type: dict}": 'error invalid-schema: write "object"',
    "a: {type: String}": 'error invalid-schema: did you mean "string"',
    "a: {type: any}": "error invalid-schema: name the types meant",
    "a: {type: null}": 'error invalid-schema: write "null" in quotes',
    "a: {type: [integer, null]}": 'error invalid-schema: write "null" in quotes',
    "a: string": "error invalid-schema: write {type: string}",
    "a:": "error invalid-schema: is empty",
    "a: {type: string}\nrequired: [a]": "error invalid-schema: indent it level",
    "a:\n  type:integer": "error invalid-schema: add a space after the colon",
    "a: {type:integer}": "error unknown-keyword: space after the colon",
    "a: {type: string, enum: []}": "error invalid-schema: no value is allowed",
    "a: {type: number, minimum: '3'}": "error invalid-schema: must be a number",
    "a: {type: number, exclusiveMinimum: true}": "error invalid-schema: the bound itself",
    "a: {type: object, properties: {b: {}}, required: [c]}": "error unknown-required",
    "a: {type: object, required: [c]}": "warning unknown-required",
    "a: {type: object, properties: {b: {}}, anyOf: [{required: [b]}]}": None,
    "a: {type: string, maxlength: 3}": 'warning unknown-keyword: did you mean "maxLength"',
    "a: {type: string, nullable: true}": 'warning unknown-keyword: add "null"',
    "a: {type: object, zip: {type: string}}": 'warning unknown-keyword: under "properties"',
    "a: {type: string, description: A colour, such as teal}": "error unknown-keyword: quote the text",
    "a: {type: string, x-order: 1}": None,
    "type: {type: string}\nitems: {type: string}\nrequired: {type: boolean}\n$ref: {}": None,
    "a: {default: {type: str, $ref: nowhere}}": None,
    "a: {type: string, format: uri}": None,
    "a: {type: string, pattern: '^(?!-)\\w+$'}": None,
    "a: {type: string, pattern: '^\\p{Lu}'}": "error bad-pattern: OpenAI refuses",
    "a: {type: string, pattern: '(a'}": "error bad-pattern: not a regular expression",
    'a: {type: string, pattern: "\\bcat"}': "warning bad-pattern: single quotes",
    'a: {type: string, pattern: "\\w+"}': "error yaml-syntax: single quotes",
    "a:\n  pattern: [0-9]+": "error yaml-syntax: quotes",
    "a:\n  pattern: [0-9]": "error invalid-schema: quotes",
    "a: {type: string, enum: [=, <, >]}": "error yaml-syntax: quotes",
    "a: {type: object, additionalProperties: {type: string}}": None,
    "a: {$ref: '#/$defs/Size'}": "error bad-ref: points at no schema",
    "a: {$ref: 'http://127.0.0.1:9/size.json'}": "error bad-ref: never opened",
    "a: {$ref: size.yaml}": "error bad-ref: never opened",
    "a:\n  $ref: #/$defs/Size": "error invalid-schema: needs quotes",
    "a: {$ref: '#/properties/b'}\nb: {anyOf: [{$ref: '#/properties/a'}]}": "error bad-ref: back to itself",
    "child: {$ref: '#'}": None,
    "a: {type: integer, enum: [15, 30]}": None,
    "a: {type: string, enum: [yes, no, on, 8:15, 2030-02-31]}": None,
    "a: {type: string, enum: [2.50]}": 'error bad-enum: write "2.50"',
    "a: {type: string, enum: [007]}": 'error bad-enum: write "007"',
    "a: {type: integer, enum: [1, two]}": "warning bad-enum: not of type integer",
    "a: {type: string, enum: [ab, abcd], maxLength: 3}": "warning bad-enum: at most 3",
    "a: {type: array, items: {}, enum: [x, y]}": 'warning bad-enum: move it under "items"',
    "a: {type: string, default: 5}": "warning bad-default: quote it",
    "a: {enum: [red, green], default: gren}": 'warning bad-default: did you mean "green"',
    "a: {type: integer, maximum: 1e2, default: 101}": "warning bad-default: at most 100",
    "a: {type: array, items: {type: integer}, default: [1, x]}": "warning bad-default",
    "a: {enum: [1, 2], default: true}": "warning bad-default",
    "a: {type: [string, 'null'], default: null}": None,
    "a: {type: integer, default: 5.0}": None,
    "a: {properties: {b: {}}, default: {}}": None,
    "a: {properties: {b: {}}, required: [b], default: {}}": "warning bad-default: is required",
    "a: {$ref: '#/properties/b', default: 1}\nb: {type: string}": "warning bad-default: quote it",
    "a:\n  description: The # of rows": "warning cut-by-comment: quote the whole text",
    "a:\n  description: Like ticket #7 was": "warning cut-by-comment",
    "a:\n  default: issue #42": "warning cut-by-comment: quote the whole value",
    "a:\n  default: open # a real comment": None,
    "a: {type: string, pattern: '^a+$', default: b}": "warning bad-default: is refused",
    "a:\n  description: F# source  # a real comment": None,
    "a: {type: string, description: 'Ticket #7'} # a real comment": None,
}


@pytest.mark.parametrize(("line", "expected"), PROPERTIES.items())
def test_a_property(check, line, expected):
    assert_findings(check(with_property(line)), expected)


TOOLS = {
    "parameters: {type: object}": None,
    "parameters: {}": None,
    "parameters: {properties: {size: {}}, required: [sise]}": 'error unknown-required: did you mean "size"',
    "parameters: {type: object, required: [size]}": "error unknown-required",
    "parameters: {properties: {a: {}}, oneOf: [{required: [a]}]}": "error root-keyword: in the description",
    "parameters: {$ref: '#/$defs/A', $defs: {A: {type: object}}}": "error root-keyword",
    "strict: true\nparameters: {properties: {a: {type: string, format: uri}}}": None,
    "strict: true\nparameters: {properties: {a: {type: object}}}": "error not-strict: not listed",
    "strict: true\nparameters: {properties: {a: {type: str}}}": "error invalid-schema",
    "strict: true\nparameters: {properties: {a: {$ref: '#'}}}": "error not-strict: at Anthropic",
    f"name: {'n' * 65}": "error provider-name: allows 64",
    f"description: {'word ' * 300}": "warning long-description",
    "cache_control: {type: ephemeral}": "warning ignored-key",
    "parameters: {properties: {n: {type: integer}}}\ntests: [{args: {n: x}}]": "error bad-test: an integer",
    "parameters: {properties: {n: {type: integer}}}\ntests: [{args: {n: x}, expect: {error: true}}]": None,
    "parameters: {properties: {n: {}}}\ntests: [{prompt: p, expect: {args: {nn: 1}}}]": 'error bad-test: "n"',
    "parameters: {properties: {n: {}}, required: [n]}\ntests: [{prompt: p, expect: {args: {}}}]": None,
    "tests: [{args: {}, expect: {matches: '('}}]": "error bad-test: not a regular expression",
    "type: custom\nformat: {syntax: regex, definition: '[0-9]+'}\ntests: [{args: {input: '12'}}]": None,
    "type: custom\nformat: {syntax: regex, definition: a+}\ntests: [{args: {input: x}}]": "error bad-test",
    "type: custom\nformat: {syntax: regex, definition: 'a+?'}": "error bad-grammar: lazy",
    "type: custom\nformat: {syntax: lark, definition: 'start: word'}": "error bad-grammar: word",
    "type: custom\nformat:\n  syntax: lark\n  definition: >\n   start: a\n   a: /x/": "error bad-grammar: |",
}


@pytest.mark.parametrize(("text", "expected"), TOOLS.items())
def test_a_tool(check, text, expected):
    assert_findings(check(f"{HANDLER}{text}\n"), expected)


@pytest.mark.parametrize(
    ("target", "text", "expected"),
    [
        ("anthropic", with_property("'page[size]': {}"), "error property-name: a-z, A-Z, 0-9"),
        ("anthropic", with_property("Due Date: {}"), "error property-name"),
        ("anthropic", with_property("a: {properties: {Due Date: {}}}"), None),
        ("openai", with_property("$skip: {}"), None),
        ("anthropic", with_property("a: {type: array}"), "warning array-items"),
        ("anthropic", with_property("a: {pattern: '\\p{L}'}"), None),
        ("anthropic", f"{HANDLER}name: {'n' * 65}", None),
        (
            "gemini",
            with_property("a: {type: integer, enum: [15, 30]}"),
            "warning gemini-schema: only strings",
        ),
        ("gemini", with_property("a: {const: x}"), "warning gemini-schema: enum of one"),
        ("gemini", with_property("a: {type: string, nullable: true}"), None),
        ("gemini", f"{HANDLER}name: 2fa", "error provider-name"),
    ],
)
def test_a_target_brings_its_own_rules(check, target, text, expected):
    assert_findings(check(text, [target]), expected)


def test_many_tools_draw_one_warning_unless_deferred(check):
    def tools(extra):
        return "".join(f"- {{name: t{n}, handler: {{shell: date}}, {extra}}}\n" for n in range(21))

    assert_findings(check(tools("")), "warning too-many-tools: defer_loading")
    assert_findings(check(tools("defer_loading: true")), None)
    over_budget = check(tools("defer_loading: true, strict: true"), ["anthropic"])
    assert [(each.rule, each.line) for each in over_budget] == [("not-strict", 21)]


def with_script(script, settings=""):
    return (
        "parameters:\n  required: [path, count, mode]\n  properties:\n"
        "    path: {type: string}\n    count: {type: integer}\n    mode: {enum: [fast, slow]}\n"
        "    note: {type: string}\n    depth: {type: integer, default: 2}\n"
        f"handler:\n  {settings}\n  shell: |\n{textwrap.indent(script, '    ')}\n"
    )


SOUND_SCRIPTS = [
    'head -n $ARG_COUNT -- "$ARG_PATH" | tool --$ARG_MODE --depth=$ARG_DEPTH',
    'echo "${ARG_NOTE:-none}" "${ARG_NOTE-}"',
    'tool ${ARG_NOTE:+--note "$ARG_NOTE"}',
    'if [ -n "${ARG_NOTE:-}" ]; then echo "$ARG_NOTE"; fi',
    '[[ -v ARG_NOTE ]] && echo "$ARG_NOTE"',
    ': "${ARG_NOTE:=x}"; echo "$ARG_NOTE"',
    'set +u; echo "$ARG_NOTE"',
    '#!/bin/sh\necho "$ARG_NOTE"',
    "file=$ARG_PATH; export OTHER=$ARG_PATH; A=$ARG_PATH tool",
    "f() { local p=$ARG_PATH; }; function g { p=$ARG_PATH; }",
    "[[ $ARG_PATH == *.txt && -f $ARG_PATH || $ARG_PATH =~ ^(a|b)$ ]]",
    'case $ARG_PATH in\n  a|b) x=$ARG_PATH ;;\n  (*) echo "$(case x in x) cat "$ARG_PATH";; esac)" ;;\nesac',
    "cat <<END\nit's $ARG_PATH\nEND\ncat <<'END'\n$ARG_OTHER \" `\nEND\nwc <<< $ARG_PATH",
    "echo ${#ARG_PATH} $((ARG_COUNT << 2)) \\$ARG_OTHER # $ARG_OTHER isn't read",
    'echo "$(basename "$ARG_PATH")" "`basename "$ARG_PATH"`" $\'it\\\'s\' <(cat "$ARG_PATH")',
    "ARG_MAX=$(getconf ARG_MAX); echo $ARG_MAX",
    'sh -c \'cat "$1" "$ARG_PATH"\' sh "$ARG_PATH"',
    "python3 -c 'import sys; print(sys.argv)' \"$ARG_PATH\"",
    'eval "tool $(printf %q "$ARG_PATH") ${ARG_PATH@Q} $ARG_COUNT"',
    'echo "$ARG_PATH" | python3 count.py; echo "$ARG_PATH" | perl -pe s/a/b/; grep -c -- "$ARG_PATH" notes',
    "docker ps --format '{{range .Ports}}{{.}}{{end}}'",
    "grep x notes | head || [[ $? = 1 || $? = 141 ]]",
    "grep x notes || [ $? = 1 ]\nls | head",
    "grep '\u201cword\u201d\u00a0' notes",
    "shopt -s extglob\nls !(a|b)",
    'list=(a "$ARG_PATH"); for ((i = 0; i < ARG_COUNT; i++)); do echo "${list[@]}"; done',
    "#!/usr/bin/env python3\nprint('if (', '$ARG_OTHER')",
    'for path in *; do echo "$path"; done',
]


@pytest.mark.parametrize("script", SOUND_SCRIPTS)
def test_a_sound_script_draws_nothing(check, script):
    assert_findings(check(with_script(script)), None)


SCRIPTS = {
    "if true; then echo": "error shell-syntax: is missing",
    "echo 'open": "error shell-syntax: matching",
    "cat <<END\ntext\n  END": "error shell-syntax: end marker",
    "[[ a b ]]": "error shell-syntax",
    'cat "$ARG_PAHT"': 'error undeclared-argument: did you mean "ARG_PATH"',
    'cat "$ARG_path"': 'error undeclared-argument: did you mean "ARG_PATH"',
    'echo "$(cat "${ARG_OTHER:-x}")"': "error undeclared-argument",
    'cat "$path"': "warning undeclared-argument: write $ARG_PATH",
    'echo "$ARG_NOTE"': "error optional-argument: ${ARG_NOTE:-}",
    'echo "${ARG_NOTE:-}" "${ARG_NOTE%x}"': "error optional-argument",
    'if [ -n "$ARG_NOTE" ]; then date; fi': "error optional-argument",
    'if [ $ARG_MODE = slow ]; then echo "$ARG_NOTE"; fi': "warning optional-argument",
    "rm $ARG_PATH": "error unquoted-argument",
    'echo "$(cat $ARG_PATH)"': "error unquoted-argument",
    "[ -f ${ARG_PATH} ]": "error unquoted-argument",
    "date > $ARG_PATH": "error unquoted-argument",
    "echo $ARG_PATH": "warning unquoted-argument",
    "cat '$ARG_PATH'": "warning unexpanded-argument",
    "git push origin '$ARG_PATH'": "warning unexpanded-argument",
    "rbash -c 'echo \"$ARG_PATH\"'": "",
    'eval "$ARG_PATH"': "error argument-as-code: confirm: true",
    'line="ls $ARG_PATH"; eval "$line"': "error argument-as-code: eval",
    'timeout 5 /bin/bash -ec "ls $ARG_PATH"': "error argument-as-code: bash -c",
    "python3 -c \"print('$ARG_PATH')\"": "error argument-as-code: python -c",
    'echo "$ARG_PATH" | sh': "error argument-as-code",
    "python3 - <<END\nopen('$ARG_PATH')\nEND": "error argument-as-code",
    "python3 - <<END\nif True:\n  $ARG_PATH\nEND": "error argument-as-code",
    "echo $((10#$ARG_PATH))": "error argument-as-code: arithmetic",
    "curl host/$ARG_MODE/$ARG_PATH-latest": "error unquoted-argument",
    "echo $((ARG_PATH + 1))": "error argument-as-code: an integer",
    "[[ $ARG_PATH -gt 3 ]]": "error argument-as-code: arithmetic",
    "ls\u00a0-l": "warning pasted-character: U+00A0",
    "grep \u201cword\u201d notes": "warning pasted-character",
    "ls \u2013l": "warning pasted-character",
    "grep x notes | head -5 || [ $? = 1 ]": "warning closed-pipe: $? = 141",
    "{ grep x notes || [ $? -eq 1 ]; } | head": "warning closed-pipe",
    "cat {{ path }}": "error template: $ARG_PATH",
    'curl -H "Authorization: $SERVICE_TOKEN"': "warning withheld-variable: pass_env",
    '"$TOOL_DIR"/absent.sh': "error missing-file",
    'echo "TODO: write the handler for x" >&2; exit 1': "error todo-handler",
}


@pytest.mark.parametrize(("script", "expected"), SCRIPTS.items())
def test_a_script(check, script, expected):
    assert_findings(check(with_script(script)), expected)


@pytest.mark.parametrize(
    ("script", "settings", "expected"),
    [
        ('bash -c "$ARG_PATH"', "confirm: true", None),
        ('bash -c "ls $ARG_PATH"', "confirm: true", "warning argument-as-code"),
        ('echo "$SERVICE_TOKEN"', "pass_env: [SERVICE_*]", None),
        ('echo "$ARG_FIXED"', "env: {ARG_FIXED: 1}", None),
        ("date", "env: {SERVICE_TOKEN: '${SERVICE_TOKEN}', TOKEN_FILE: /run/secrets/service}", None),
        ("date", "env: {DB_PASSWORD: tr0ub4dor}", "warning hardcoded-secret"),
        ("psql postgres://app:tr0ub4dor@db/app", "", "warning hardcoded-secret"),
        ("date", "env: {V: $HOME/x}", "warning literal-variable: write ${HOME}"),
        ("date", "env: {API_TOKEN: Bearer $WORK_API_TOKEN}", "warning literal-variable: ${WORK_API_TOKEN}"),
        ("date", "env: {V: ~/x}", "warning literal-variable: write ${HOME}"),
        ("date", "env: {V: $(date)}", "warning literal-variable: no command"),
        ("date", "env: {V: '${TOOL_DIR}/x'}", "warning literal-variable: in the handler"),
        ("date", "env: {V: '${HOME}/x', PRICE: $5, FILTER: '$.a', W: US$ABC}", None),
        ("date", "env:\n    V: room #4", "warning cut-by-comment"),
        ("date", "env: {DB: host=h password=tr0ub4dor}", "warning hardcoded-secret"),
        ("date", "cwd: nowhere", "warning missing-file"),
    ],
)
def test_a_handlers_settings_count(check, script, settings, expected):
    assert_findings(check(with_script(script, settings)), expected)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("echo issue #42 fixed", "warning cut-by-comment: will not run"),
        ('echo "issue #42"', "error shell-syntax: for a comment"),
        ("date # a real comment", None),
    ],
)
def test_a_script_on_the_line_of_its_key(check, script, expected):
    assert_findings(check(f"handler:\n  shell: {script}\n"), expected)


def test_a_pattern_that_backtracks_for_ever_is_reported_and_hides_nothing_else(check):
    schema = f"{{type: string, pattern: '^(?=a)(a|a)+$', default: {'a' * 60}b}}"
    lines = [f"p{number}: {schema}" for number in range(100)]

    found = check(with_property("\n".join([*lines, "list: {type: array}"])))

    assert [(each.severity, each.rule) for each in found] == [
        ("error", "slow-schema"),
        ("error", "array-items"),
    ]


def test_a_fault_at_the_root_does_not_hide_those_below(check):
    found = check(HANDLER + "parameters:\n  type: dict\n  properties: {a: {type: float}}\n  required:\n")

    assert [(each.line, each.rule) for each in found] == [
        (3, "root-schema"),
        (4, "invalid-schema"),
        (5, "root-schema"),
    ]


def test_a_built_in_tool_must_be_one_that_the_provider_runs(check):
    assert_findings(check("type: web_fetch_20250910"), None)
    assert_findings(check("type: group\ntools: []"), "error bad-builtin: namespace")
    assert_findings(check("type: bash_20250124"), "error bad-builtin: cannot execute")
    assert_findings(
        check("type: tool\nparameters: {properties: {a: {}}}"), "error bad-builtin: type: function"
    )


def test_a_name_that_is_too_long_only_with_its_namespace_is_a_warning(check):
    text = f"type: namespace\ntools: [{{name: {'n' * 64}, handler: {{shell: date}}}}]"

    assert_findings(check(text), "warning provider-name: sees it cut")


def test_two_parameters_may_not_share_a_variable(check):
    assert_findings(check(with_property("dry-run: {}\ndry_run: {}")), "error variable-clash: $ARG_DRY_RUN")


def test_a_finding_points_at_its_place_inside_a_script(check):
    [found] = check(with_script('ls "$ARG_PATH"\nls -l $ARG_PATH'))

    assert (found.line, found.column, found.width) == (13, 11, len("$ARG_PATH"))


def test_one_broken_script_does_not_hide_or_mend_another(check):
    scripts = ["date", "echo '", "echo '", "if true; then :", "fi", "{ :", "}", "( :", ")", "cat <<E", ":\nE"]
    text = "".join(f"- {{name: t{n}, handler: {{shell: {script!r}}}}}\n" for n, script in enumerate(scripts))

    found = check(text.replace("':\\nE'", '":\\nE"'))

    assert [each.line for each in found] == list(range(2, 11))


PYTHON = {
    "def go(text, limit=3): ...": None,
    "async def go(*, text, **rest): ...": None,
    "import functools\n@functools.cache\ndef go(other): ...": None,
    "from elsewhere import go": None,
    "from elsewhere import *": None,
    "try:\n    go = make()\nexcept OSError:\n    def go(): ...": None,
    "def og(text): ...\nclass A:\n    def go(self): ...": 'error python-handler: defines no "go"',
    "def go(txt, limit=3): ...": 'error python-handler: did you mean "txt"',
    "def go(text): ...": 'error python-handler: does not take the parameter "limit"',
    "def go(text, limit): ...": 'error python-handler: "limit", which is optional',
    "def go(text, db, limit=3): ...": 'error python-handler: "db", which is not a parameter',
    "def go(text, /, **rest): ...": "error python-handler: only by position",
    "def go(:": "error python-handler: at line 1",
}
PYTHON_TOOL = "parameters: {properties: {text: {}, limit: {}}, required: [text]}\nhandler:\n  python: "


@pytest.mark.parametrize(("source", "expected"), PYTHON.items())
@pytest.mark.parametrize("reference", ["code_file.py:go", "code_file:go"])
def test_a_python_file(check, tmp_path, reference, source, expected):
    (tmp_path / "code_file.py").write_text(source)

    assert_findings(check(PYTHON_TOOL + reference), expected)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("absent.py:go", "error python-handler: No such file"),
        ("absent.py", 'error python-handler: write "file.py:function"'),
        ("no_such_package.tools:go", "warning python-handler"),
        ("textwrap:fill", None),
        ("|\n    def run(text, limit=1):\n        return text", None),
        ("|\n    def main(text, limit=1):\n        return text", 'error python-handler: defines no "run"'),
        (">\n    import os\n    def run(**_): ...", 'error python-handler: under "|"'),
    ],
)
def test_a_python_reference(check, value, expected):
    assert_findings(check(PYTHON_TOOL + value), expected)


def test_a_comment_switches_a_rule_off_for_its_line_or_the_file(check):
    text = with_property("a: {type: array}  # toolrun: ignore array-items\nb: {type: array}")

    assert [each.line for each in check(text)] == [6]
    assert check(f"# toolrun: ignore bad-enum, array-items\n{text}") == []
    assert_findings(check(f"# toolrun: ignore aray-items\n{HANDLER}"), 'warning bad-ignore: "array-items"')


def test_a_fault_that_stops_loading_cannot_be_switched_off(check):
    found = check(f"# toolrun: ignore unknown-key\nnmae: x\n{HANDLER}")

    assert [each.rule for each in found] == ["bad-ignore", "unknown-key"]


def test_a_secret_is_not_repeated_in_the_report(check):
    token = "ghp_" + "a1B2" * 9

    found = check(with_script(f"date\ncurl -u {token} $ARG_PATH"))

    assert (found[0].rule, found[0].line, found[0].column) == ("hardcoded-secret", 13, 13)
    assert len(found) == 2
    assert token not in repr(found)
