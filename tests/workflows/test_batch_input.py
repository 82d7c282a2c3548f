"""The inputs of `toolrun batch`."""

import base64
import csv
import io
import json
import random

import pytest
from support.batch import answers, echo, results, rows

PROMPTS = {"007": "Re: One, two", "8": 'Re: Say "é";\ntwice'}
SAVED = {
    "clean.csv": 'id,prompt\n007,"One, two"\n8,"Say ""é"";\ntwice"\n',
    "excel.CSV": '\ufeffID;Prompt ;\r\n007 ;One, two ;\r\n;;\r\n\r\n8;"Say ""é"";\r\ntwice";\r\n;;\r\n',
    "titled.csv": 'sep=;\nTickets, March;\n\nprompt; id\nOne, two; 007\n"Say ""é"";\ntwice"; "8"  ',
    "mac.tsv": 'id\tprompt\r007\tOne, two\r8\t"Say ""é"";\rtwice"\r',
    "unnamed.txt": 'id\tprompt\n007\tOne, two\n8\t"Say ""é"";\ntwice"\n',
    "array.json": json.dumps([{"id": key, "prompt": text[4:]} for key, text in PROMPTS.items()], indent=1),
}


@pytest.mark.parametrize("name", SAVED)
def test_rows_are_the_same_however_they_were_saved(toolrun, server, name):
    server.script(then=echo)

    toolrun("batch", toolrun.write(name, SAVED[name].encode()), "-o", "out.jsonl", code=0)

    assert answers(toolrun) == PROMPTS
    assert [line["input"] for line in results(toolrun).values()] == [{}, {}]


@pytest.mark.parametrize(
    ("name", "content", "prompts"),
    [
        ("in.csv", 'prompt\nOne, two; three\n\n"a\nb"\n', ["One, two; three", "a\nb"]),
        ("in.txt", '["a", "b"]', ["a", "b"]),
        ("in.txt", "Define: cue, prompt, hint\nprompt\n", ["Define: cue, prompt, hint", "prompt"]),
    ],
)
def test_rows_with_no_id_are_numbered(toolrun, server, name, content, prompts):
    server.script(then=echo)

    toolrun("batch", toolrun.write(name, content), "-o", "out.jsonl", code=0)

    assert answers(toolrun) == {number: f"Re: {text}" for number, text in enumerate(prompts, 1)}


@pytest.mark.parametrize("separator", ",;\t")
def test_any_cells_come_back_as_they_were(toolrun, server, separator):
    chance = random.Random(separator)
    cells = [["x" + "".join(chance.choices("a0 ,;\t\"\n'é\\|", k=8)) + "x" for _ in "ab"] for _ in range(60)]
    table = io.StringIO()
    csv.writer(table, delimiter=separator).writerows([["prompt", "a, b; c"], *cells])
    server.script(then=echo)

    toolrun("batch", toolrun.write("in.csv", table.getvalue()), "-o", "out.jsonl", code=0)

    found = [[line["answer"][4:], line["input"]["a, b; c"]] for _, line in sorted(results(toolrun).items())]
    assert found == cells


@pytest.mark.parametrize(
    ("name", "content", "flags", "cause"),
    [
        ("in.csv", "a,text\n1,x y\n2,z z\n", [], """:2 (and 1 more row): there is no "prompt" among its"""),
        ("in.csv", "Prompt #,text\n1,go\n", [], '("Prompt #", "text")'),
        ("in.csv", "prompt,Prompt\na,b\n", [], 'the columns 1 ("prompt") and 2 ("Prompt")'),
        ("in.csv", "id,prompt\n1,a, b\n", [], ':2: the row has more cells than the header has columns ("id"'),
        ("in.csv", 'id,prompt\n1,"a\n2,b\n', [], ":2: a cell of this row starts with a double quote"),
        ("in.csv", "prompt\na\nprompt\nb\n", [], ":3: the header is repeated"),
        ("in.csv", "prompt\ncafé\n".encode("cp1252"), [], ":2: this is not UTF-8"),
        ("in.txt", "go\n".encode("utf-16")[:-1], [], "this is not whole text"),
        ("in.txt", b"go on\0\n", [], ":1: this is not UTF-8"),
        ("in.xlsx", b"PK", [], "save the sheet as CSV"),
        ("in.json", '[{"prompt": "a"},\n 7]', [], ":item 2: each item"),
        ("in.json", '[{"prompt": "a"},\n]', [], ":2: not one JSON array"),
        ("in.csv", "title\na\n", ["--prompt", "{{titel}}"], 'did you mean "title"?'),
        ("in.csv", "title\na\n", ["--prompt", "{title}"], "write one as {{title}}"),
        ("in.csv", "a,Price ($)\n1,2\n", ["--prompt", "{{a}} {{Price ($)}}"], "write it as {{Price}}"),
        ("in.csv", "a,b\n,Total\n", ["--prompt", "{{a}}"], "every field that --prompt names is empty"),
        ("in.csv", "prompt\na\n", ["--id", "key"], 'there is no "key"'),
    ],
)
def test_an_input_that_is_in_doubt_is_refused_with_the_cause(toolrun, server, name, content, flags, cause):
    toolrun.write(name, content)

    assert cause in toolrun("batch", name, "-o", "out.jsonl", *flags, code=2).stderr
    assert (server.requests, toolrun.read("out.jsonl")) == ([], None)


def test_a_prompt_is_built_from_the_fields_which_come_back(toolrun, server):
    piped = ",Order #,Product Name,note,note\n0,007,{{note}},a,b\n"
    server.script(echo)
    flags = ["--prompt", "Find {{product_name}}.", "--id", "Order #"]

    toolrun("batch", "-", "-o", "out.jsonl", *flags, stdin=piped, code=0)

    line = results(toolrun)["007"]
    assert line["answer"] == "Re: Find {{note}}."
    assert line["input"] == {"column 1": "0", "Product Name": "{{note}}", "note": "a", "note (column 5)": "b"}


def test_a_placeholder_reaches_into_an_object_and_an_empty_id_numbers_the_rows(toolrun, server):
    row = {"id": 1.5, "doc": {"tags": ["a"]}}
    server.script(then=echo)

    toolrun("batch", "-", "-o", "out.jsonl", "--prompt", "{{doc.tags}}", "--id", "", stdin=rows(row), code=0)

    assert (answers(toolrun), results(toolrun)[1]["input"]) == ({1: 'Re: ["a"]'}, row)


def test_a_near_miss_of_bind_is_refused_and_other_words_are_not(toolrun, server):
    near = ["binds", "Bind", "bnid", "bindings", "bound"]
    others = {"prompt": "go", "kind": {"a": 1}, "bid": 7, "binding": "hardback", "brand": {"a": 1}}
    piped = rows(others, *({"prompt": "go", name: {"id": 1}} for name in near))

    lines = toolrun("batch", "-", "-o", "out.jsonl", stdin=piped, code=2).stderr.splitlines()[-5:]

    for number, (name, line) in enumerate(zip(near, lines, strict=True), 2):
        assert f'stdin:{number}: unknown key "{name}"; did you mean "bind"?' in line
    server.script("Done")
    toolrun("batch", "-", "-o", "out.jsonl", stdin=rows(others), code=0)


def test_messages_are_the_conversation_so_far(toolrun, server, api):
    image = "data:image/png;base64," + base64.b64encode(b"\x89PNG\r\n\x1a\n....").decode()
    last = [{"type": "text", "text": "And this?"}, {"type": "image_url", "image_url": {"url": image}}]
    said = [("system", "Be brief."), ("user", "Hi"), ("assistant", "Hello"), ("user", last)]
    messages = [{"role": role, "content": content} for role, content in said]
    server.script("Done")
    batch = ["batch", "-", "-o", "out.jsonl", "-s", "Be kind."]

    toolrun(*batch, stdin=rows({"messages": messages}), code=0)

    sent = server.last
    assert (sent.system, sent.assistant_texts, len(sent.media)) == ("Be kind.\n\nBe brief.", ["Hello"], 1)
    assert sent.user_texts == ["Hi", "And this?"]
    messages[2]["content"] = "Go away"
    assert "the prompt, for id 1" in toolrun(*batch, stdin=rows({"messages": messages}), code=2).stderr


def openai_row(name, url="/v1/chat/completions", **body):
    said = {"messages": [{"role": "user", "content": name}]} if "chat" in url else {}
    return {"custom_id": name, "method": "POST", "url": url, "body": {"model": "small", **said, **body}}


def test_rows_of_openais_format_keep_their_settings_unless_a_flag_is_given(toolrun, server):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    wanted = {"type": "json_schema", "json_schema": {"name": "n", "schema": schema}}
    piped = rows(
        openai_row("a", temperature=0.5, max_completion_tokens=9, seed=3, response_format=wanted),
        openai_row("b", "/v1/responses", input="Hi", instructions="Be brief."),
    )
    server.script(then='{"n": 1}')

    toolrun("batch", "-", "-o", "out.jsonl", "-j", "1", stdin=piped, code=0)
    toolrun("batch", "-", "-o", "other.jsonl", "-m", "large", stdin=piped, code=0)

    first, second, *others = server.requests
    assert [first.json[name] for name in ("model", "temperature", "max_tokens", "seed")] == [
        "small",
        0.5,
        9,
        3,
    ]
    assert (second.system, second.user_texts, "seed" in second.json) == ("Be brief.", ["Hi"], False)
    assert answers(toolrun) == {"a": {"n": 1}, "b": '{"n": 1}'}
    assert (results(toolrun)["a"]["model"], {each.json["model"] for each in others}) == ("small", {"large"})


def test_a_request_that_cannot_be_kept_to_is_refused(toolrun, server):
    remote = [{"type": "image_url", "image_url": {"url": "picture.png"}}]
    faults = {
        '"url" must be': openai_row("a", "/v1/embeddings", input="x"),
        'has "tools"': openai_row("b", tools=[{}]),
        "only one answer": openai_row("c", n=2),
        "only with --api responses": openai_row("d", "/v1/responses", input="x", truncation="auto"),
        "must be a number": openai_row("e", temperature="hot"),
        "must be the user's": {"messages": [{"role": "assistant", "content": "x"}]},
        "must have the role": {"messages": [{"role": "tool", "content": "x"}]},
        "base64": {"messages": [{"role": "user", "content": remote}]},
        "must be a list": {"messages": "x"},
    }

    run = toolrun("batch", "-", "-o", "out.jsonl", "-q", stdin=rows(*faults.values()), code=2)

    for cause, line in zip(faults, run.stderr.splitlines()[1:], strict=True):
        assert cause in line
