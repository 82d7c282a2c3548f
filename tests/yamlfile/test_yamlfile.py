import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from toolrun import yamlfile
from toolrun.core.limits import MAX_FILE_BYTES


def parse(text):
    return yamlfile.YamlFile("a.yaml", text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("{on: 1, yes: 2, 404: 3, null: 4, 1.50: 5}", {"on": 1, "yes": 2, "404": 3, "null": 4, "1.50": 5}),
        ("[off, NO, y, true, FALSE, ~, null, 'true']", ["off", "NO", "y", True, False, None, None, "true"]),
        (
            "[2030-05-06, 2030-19-77, 10:45, 4:3, 1_000]",
            ["2030-05-06", "2030-19-77", "10:45", "4:3", "1_000"],
        ),
        ("[2e3, 2.5E-1, .5, -7, 011, 09, 0x1F, 0o17]", [2000.0, 0.25, 0.5, -7, 11, 9, 31, 15]),
        ("[!!str 5, !!float 1.5, '5', 1.2.3]", ["5", 1.5, "5", "1.2.3"]),
        ("[&a {x: 1, y: 1}, {y: 2, <<: *a}]", [{"x": 1, "y": 1}, {"x": 1, "y": 2}]),
        ("[&a {x: 1}, &b {x: 2, y: 2}, {<<: [*a, *b]}]", [{"x": 1}, {"x": 2, "y": 2}, {"x": 1, "y": 2}]),
        ("a: 1\n---\n", {"a": 1}),
    ],
)
def test_values_read_as_in_yaml_1_2(text, value):
    file = parse(text)

    assert file.diagnostics == []
    assert json.dumps(file.documents) == json.dumps([value])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_change_neither_values_nor_positions(encoding, newline):
    file = parse("é: [ü, x]\nb: |\n  one\n  two\nc: 3\n".replace("\n", newline).encode(encoding))

    assert file.documents == [{"é": ["ü", "x"], "b": "one\ntwo\n", "c": 3}]
    first, last = file.diagnostic(0, ["é", 1], "", ""), file.diagnostic(0, ["c"], "", "")
    assert (first.line, first.column, first.source) == (1, 8, "é: [ü, x]")
    assert (last.line, last.column, last.source) == (5, 4, "c: 3")


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 10}]\n" for n in range(1, 12))
TOWER = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))
MERGES = "a0: &a0 {k: v}\n" + "".join(f"a{n}: &a{n} {{<<: [{f'*a{n - 1},' * 10}]}}\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("text", "line", "rule", "words"),
    [
        ("a: 1\nb: 2\na: 3", 3, "duplicate-key", "already set on line 1"),
        ("a: .inf", 1, "yaml-value", "JSON"),
        ("a: .NaN", 1, "yaml-value", "JSON"),
        ("a: 1e999", 1, "yaml-value", "JSON"),
        ("a: " + "9" * 5000, 1, "yaml-value", "JSON"),
        ("a: !!binary aGk=", 1, "yaml-value", "!!binary"),
        ("a: !!set {x}", 1, "yaml-value", "!!set"),
        ("a: !!python/object/apply:os.getcwd []", 1, "yaml-value", "tag"),
        ("a: ! test -f x", 1, "yaml-value", "quote the value"),
        ("a: {<<: 3}", 1, "yaml-value", "merges a mapping"),
        ("a:\n\tb: 1", 2, "yaml-syntax", "use spaces"),
        ("a: x\n\tb: 1", 2, "yaml-syntax", "use spaces"),
        ("a: 1\nb: Warning: slow", 2, "yaml-syntax", "single quotes"),
        ("a: Takes these:\nb: 1", 1, "yaml-syntax", "single quotes"),
        ("a: 1\n  b: 2", 2, "yaml-syntax", "indentation"),
        ("a:\n    b: 1\n  c: 2", 3, "yaml-syntax", "indentation"),
        ("a: 1\nb:2\nc: 3", 2, "yaml-syntax", "space after the colon"),
        ("a:1\nb: 2", 2, "yaml-syntax", "line 1 needs a space"),
        ('a: "$EDITOR" --wait', 1, "yaml-syntax", "follows the closing quote"),
        ("a: 'it's'", 1, "yaml-syntax", "write ' twice"),
        ('a: "open\nb: 1\n', 1, "yaml-syntax", "never closed"),
        ("a: [1, 2\nb: 1\n", 1, "yaml-syntax", "not closed"),
        ("a: [ -f x ] && ls", 1, "yaml-syntax", "single quotes"),
        ("a: *.txt", 1, "yaml-syntax", "single quotes"),
        ("a: *bold", 1, "yaml-syntax", "quote it"),
        ("a: @me", 1, "yaml-syntax", "single quotes"),
        ("a: %d items", 1, "yaml-syntax", "single quotes"),
        ("a: `date`", 1, "yaml-syntax", "single quotes"),
        ("a: > 3 items", 1, "yaml-syntax", "starts a block"),
        ("a: {{name}}", 1, "yaml-syntax", "in quotes"),
        ('a: "\\ud83d\\ude00"', 1, "yaml-syntax", "character itself"),
        ("a: 1\n<<<<<<< ours\nb: 2\n", 2, "yaml-syntax", "merge conflict"),
        ("```yaml\na: 1\n```", 1, "yaml-syntax", "code fence"),
        ("a:\u00a0x\nb: 2", 2, "yaml-syntax", "line 1 has U+00A0"),
        ("a: 1\nb:\u00a0x\nc: 2", 2, "yaml-syntax", "line 2 has U+00A0"),
        ("a: &x 1\nb: &x 2", 2, "yaml-syntax", "defined twice"),
        ("a: 1\nb: café au lait".encode("cp1252"), 2, "encoding", "save it as UTF-8"),
        ("a: 1".encode("utf-16-le"), 1, "encoding", "save it as UTF-8"),
        ("a: 1\nb: \x1b[1m", 2, "encoding", "U+001B"),
        ("a: &a [*a]", 1, "limit", "inside the value"),
        pytest.param("[" * 200_000, 1, "limit", "100 levels", id="brackets"),
        pytest.param("- " * 200_000, 1, "limit", "100 levels", id="dashes"),
        pytest.param(TOWER, 100, "limit", "100 levels", id="tower"),
        pytest.param(BOMB, 7, "limit", "8 MB", id="bomb"),
        pytest.param(MERGES, 7, "limit", "8 MB", id="merges"),
    ],
)
def test_a_trap_is_named_at_its_line(text, line, rule, words):
    [found] = parse(text).diagnostics

    assert (found.line, found.rule) == (line, rule), found
    assert words in found.message


def test_an_oversized_file_is_refused_unread(tmp_path):
    (tmp_path / "big.yaml").write_bytes(b"#" * (MAX_FILE_BYTES + 1))

    assert [found.rule for found in yamlfile.read(str(tmp_path / "big.yaml")).diagnostics] == ["limit"]


def test_positions_follow_merges_and_survive_a_later_broken_document():
    file = parse("---\n---\nbase: &base\n  x: 1\nuse:\n  <<: *base\n---\n" + "[" * 100_000)

    assert file.diagnostic(0, ["use", "x"], "", "").line == 4
    assert file.diagnostic(0, ["use", "absent"], "", "").line == 5


def test_a_diagnostic_shows_a_short_harmless_excerpt():
    file = parse(f"[{'x, ' * 1000}日本\u202e, here, {'x, ' * 1000}]")

    _, excerpt, underline = str(file.diagnostic(0, [1001], "", "")).split("\n")

    assert len(excerpt) < 200
    assert "\u202e" not in excerpt
    assert underline.index("^~~~") == excerpt.index("here") + 2  # two wide characters


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
)


@settings(derandomize=True, database=None, deadline=None)
@given(JSON_VALUES, st.sampled_from([True, False]))
def test_what_pyyaml_writes_reads_back_the_same(value, flow):
    class QuotingDumper(yaml.SafeDumper):  # it would leave 1e3 bare, which is text only in YAML 1.1
        pass

    QuotingDumper.add_representer(
        str, lambda to, text: to.represent_scalar("tag:yaml.org,2002:str", text, '"')
    )

    assert parse(yaml.dump([value], Dumper=QuotingDumper, default_flow_style=flow)).documents == [[value]]


@settings(derandomize=True, database=None, deadline=None)
@given(JSON_VALUES, st.booleans(), st.sampled_from([None, "\t"]), st.sampled_from([":", "\t: ", "\n:"]))
def test_any_json_reads_back_the_same(value, ascii_only, indent, colon):
    value = [value, {"k" * 2000: "😀 / \\ud83d \x7f\x85\u2028 \ufeff\uffff"}]
    text = json.dumps(value, ensure_ascii=ascii_only, indent=indent, separators=(",", colon))

    file = parse("\t" + text.replace("/", "\\/") + "\t\n")

    assert (file.diagnostics, file.documents) == ([], [value])


def test_positions_in_json_are_those_of_the_file():
    text = json.dumps({"a": "😀😀", "b": 1})

    assert parse(text).diagnostic(0, ["b"], "", "").column == len(text) - 1
