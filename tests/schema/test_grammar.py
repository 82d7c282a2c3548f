import pytest

from toolrun.core.tool import Grammar
from toolrun.schema.grammar import extension, mismatch, problem

DIGIT = '; the next character must be one of "0123456789"'
LINES = Grammar("lark", 'start: line+\nline: /[a-zé]+/ "=" INT "\\n"\n%import common.INT')


@pytest.mark.parametrize(
    ("syntax", "definition", "cause"),
    [
        ("lark", "start: missing", 'line 1, column 8 of the grammar: unknown name: "missing"'),
        ("lark", 'start: a a: "x"', "under `|`, not `>`"),
        ("lark", 'start: A\nA: /".*?"/', "line 2 of the grammar uses a lazy quantifier"),
        ("lark", "start: /a b/x", "verbose mode"),
        ("lark", '{"grammars": []}', "cannot begin with {"),
        ("regex", "(?=a)b", "look-around"),
        ("regex", "a{1,3}?", "lazy quantifier"),
        ("regex", "(?x)a b", "verbose mode"),
        ("regex", "a\nb", "line break"),
        ("regex", "/abc/", "slashes"),
    ],
)
def test_a_grammar_that_openai_would_refuse_has_a_problem(syntax, definition, cause):
    assert cause in problem(Grammar(syntax, definition))


@pytest.mark.parametrize(
    "grammar",
    [
        LINES,
        Grammar("lark", 'start: "/a+?/" ("b"+)? "&" "c"~2 // or /.*?/ & more'),
        Grammar("regex", r"\+?[*?]\p{L}?(?:x)"),
        Grammar("regex", "/usr/[a-z]+"),
    ],
)
def test_what_only_looks_like_a_refused_construct_is_fine(grammar):
    assert (problem(grammar), extension(grammar)) == (None, None)


def test_llguidances_own_extensions_are_found():
    assert extension(Grammar("lark", 'start: %json {"type": "object"}')) == "%json"


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("a=1\né=2\n", None),
        (
            "a=1\né=x\n",
            'the input leaves the grammar at line 2, column 3: "x\\n" cannot come after "a=1\\né="' + DIGIT,
        ),
        ("è", 'the input leaves the grammar at line 1, column 1: "è" cannot come first'),
        ("a=", 'the input ends too early for the grammar: more must follow after "a="' + DIGIT),
    ],
)
def test_a_mismatch_says_where(text, verdict):
    assert mismatch(LINES, text) == verdict


def test_a_broken_grammar_is_blamed_and_not_the_input():
    assert mismatch(Grammar("regex", "("), "a").startswith("the tool's grammar is not valid")
