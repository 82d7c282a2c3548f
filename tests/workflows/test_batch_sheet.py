"""`toolrun batch --csv`."""

import csv
import io
import json
import random

import pytest
from support.batch import echo, results, rows
from support.cli import eventually
from support.server import error

BATCH = ["batch", "in.csv", "-o", "out.jsonl", "--csv", "out.csv"]


def sheet(toolrun, name="out.csv", separator=","):
    text = (toolrun.cwd / name).read_bytes().decode()
    assert text.startswith("\ufeff")
    return list(csv.reader(io.StringIO(text[1:], newline=""), delimiter=separator))


def test_formulas_stay_text_and_no_column_is_lost(toolrun, server):
    toolrun.write("in.csv", "id,prompt,Answer,=cost,cost\n007,=1+1,-5,@me,\n8,fail,+1+1,-,-1.5e3\n")
    server.script(" =SUM(A1)\né", error(400, "No."))

    run = toolrun(*BATCH, "-j", "1", code=1)

    assert run.stderr.startswith("row 8 failed: ")
    assert sheet(toolrun) == [
        ["id", "prompt", "Answer", "'=cost", "cost", "result_answer", "exit_code", "result_cost"],
        ["007", "'=1+1", "-5", "'@me", "", "' =SUM(A1)\né", "0", ""],
        ["8", "fail", "'+1+1", "'-", "-1.5e3", "", "3", ""],
    ]
    assert results(toolrun)["007"]["answer"] == " =SUM(A1)\né"


def test_a_schema_gives_columns_and_semicolons_are_kept_with_their_decimal_comma(toolrun, server):
    toolrun.config(prices={"input": 1, "output": 0})
    toolrun.write("in.csv", "prompt;label\ngo;old\n")
    toolrun.write("schema.json", json.dumps({"properties": {"label": {}, "score": {}, "tags": {}}}))
    server.script('{"tags": ["a"], "score": -0.5, "label": "new", "more": true}')

    toolrun(*BATCH, "--output-schema", "schema.json", code=0)

    assert sheet(toolrun, separator=";") == [
        ["prompt", "label", "result_label", "score", "tags", "more", "exit_code", "cost"],
        ["go", "old", "new", "-0,5", '["a"]', "true", "0", "0,00001"],
    ]


def test_results_on_stdout_make_a_table_too(toolrun, server):
    server.script(then=echo)
    piped = rows({"prompt": "a"}, {"prompt": "b", "tags": {"x": 1}})

    run = toolrun("batch", "-", "-o", "-", "--csv", "out.tsv", stdin=piped, code=0)

    assert len(run.events) == 2
    assert sheet(toolrun, "out.tsv", "\t")[1:] == [
        ["a", "", "Re: a", "0", ""],
        ["b", '{"x": 1}', "Re: b", "0", ""],
    ]


@pytest.mark.parametrize(
    ("output", "table"),
    [("out.jsonl", "./in.csv"), ("out.jsonl", "link.csv"), ("in.csv", "out.csv"), ("x", "x"), ("x", "no/x")],
)
def test_no_file_is_written_over_another(toolrun, server, output, table):
    toolrun.write("in.csv", "prompt\ngo\n")
    (toolrun.cwd / "link.csv").symlink_to("in.csv")

    toolrun("batch", "in.csv", "-o", output, "--csv", table, code=2)

    assert (toolrun.read("in.csv"), server.requests) == ("prompt\ngo\n", [])


def test_a_rerun_after_kills_completes_the_table_in_input_order(toolrun, server):
    toolrun.write("in.csv", "prompt\n" + "".join(f'"{n}\nmore"\n' for n in range(200)))
    chance = random.Random(1)
    server.script(then=lambda request: error(400, "No.") if request.number % 7 == 0 else echo)
    for _ in range(4):
        process = toolrun.start(*BATCH, "-q")
        server.await_requests(len(server.requests) + chance.randint(1, 30))
        process.kill()
        process.finish()
        eventually(lambda: not toolrun.processes())
    server.script(then=echo)
    expected = [[f"{n}\nmore", f"Re: {n}\nmore", "0", ""] for n in range(200)]

    toolrun(*BATCH, code=0)
    assert sheet(toolrun)[1:] == expected
    (toolrun.cwd / "out.csv").unlink()  # as if it was killed after the last result
    assert toolrun(*BATCH, "--json", code=0).json["skipped"] == 200
    assert sheet(toolrun)[1:] == expected


def test_the_joined_results_of_shards_give_the_whole_table(toolrun, server):
    toolrun.write("in.csv", "prompt\na\n\nb\nc\n")
    server.script(echo, echo, echo)
    for shard in "12":
        toolrun("batch", "in.csv", "-o", shard, "--csv", f"{shard}.csv", "--shard", f"{shard}/2", code=0)
    toolrun.write("out.jsonl", toolrun.read("2") + toolrun.read("1"))

    toolrun(*BATCH, code=0)

    assert [row[1] for row in sheet(toolrun)] == ["answer", "Re: a", "Re: b", "Re: c"]
    assert [row[1] for row in sheet(toolrun, "1.csv")] == ["answer", "Re: a", "Re: c"]


def test_a_name_that_promises_another_format_is_refused_unless_it_holds_earlier_results(toolrun, server):
    toolrun.write("in.csv", "id,prompt\n1,a\n")
    server.script(echo)

    assert "--csv results.csv" in toolrun("batch", "in.csv", "-o", "out.CSV", code=2).stderr
    assert "workbook" in toolrun(*BATCH[:-1], "out.xlsx", code=2).stderr
    assert (server.requests, list(toolrun.cwd.glob("out.*"))) == ([], [])

    toolrun(*BATCH[:-2], code=0)
    (toolrun.cwd / "out.jsonl").rename(toolrun.cwd / "old.csv")
    assert "1 skipped" in toolrun("batch", "in.csv", "-o", "old.csv", code=0).stderr


@pytest.mark.parametrize("prompt", [[], ["--prompt", "{{prompt}}"]])
def test_a_kept_answer_never_stands_beside_a_row_that_has_taken_its_number(toolrun, server, prompt):
    server.script(then=lambda request: request.user_texts[0].upper())
    toolrun.write("in.csv", "prompt\na\nb\nc\n")
    toolrun(*BATCH, *prompt, code=0)
    toolrun.write("in.csv", "prompt\na\nnew\nb\nc\n")

    run = toolrun(*BATCH, *prompt, "--changed", "keep", code=0)

    assert [row[:2] for row in sheet(toolrun)[1:]] == [["a", "A"], ["new", ""], ["b", ""], ["c", "C"]]
    assert "no answer for 2 rows" in run.stderr


def test_a_kept_answer_stays_beside_its_row_when_only_the_wording_has_changed(toolrun, server):
    server.script("Old")
    toolrun.write("in.csv", "name\na\n")
    toolrun(*BATCH, "--prompt", "Say {{name}}", code=0)

    toolrun.write("in.csv", "Name,notes\na,\n")
    toolrun(*BATCH, "--prompt", "Spell {{name}}", "--changed", "keep", code=0)

    assert sheet(toolrun)[1][:3] == ["a", "", "Old"]


def test_a_kept_answer_never_stands_beside_other_binds(toolrun, server):
    toolrun.tool("get", "true", {"n": "integer"})
    server.script("for 1", "for 1 again")
    toolrun.write("in.csv", 'prompt,bind\ngo,"{""n"": 1}"\n')
    toolrun(*BATCH, code=0)
    toolrun.write("in.csv", 'prompt,bind\ngo,\ngo,"{""n"": 1}"\n')

    toolrun(*BATCH, "--changed", "keep", code=0)

    assert [row[2] for row in sheet(toolrun)[1:]] == ["", "for 1 again"]


def test_no_placeholder_is_suggested_that_means_another_column(toolrun):
    toolrun.write("in.csv", "C,C++\n1,2\n")

    assert "{{C++}} is no placeholder; rename" in toolrun(*BATCH, "--prompt", "{{C++}}", code=2).stderr


def test_a_kept_answer_stays_beside_the_same_prompt_whatever_else_has_changed(toolrun, server):
    server.script("Old")
    toolrun.write("in.csv", "prompt\na\n")
    toolrun(*BATCH, "-s", "One", code=0)
    toolrun.write("in.csv", "prompt,note\na,new\n")

    toolrun(*BATCH, "-s", "Two", "--changed", "keep", code=0)

    assert sheet(toolrun)[1][:3] == ["a", "new", "Old"]
