"""`toolrun import` of OpenAPI and Swagger documents, and calls to the tools that it writes."""

import copy
import json
import os
import random
import runpy
import socket
import threading
from pathlib import Path

import pytest
import uvicorn
import yaml
from support.api import rest  # noqa: F401
from support.calls import PNG, results
from support.cli import eventually
from support.server import call

from toolrun.core.errors import UsageError
from toolrun.importer import read_source
from toolrun.importer.draft import ApiChoices
from toolrun.importer.folder import ToolsFolder
from toolrun.lint import validate

NOWHERE = "http://127.0.0.1:9"
TEXT = {"type": "string"}
TEXTS = {"type": "array", "items": TEXT}


@pytest.fixture
def api(rest):  # noqa: F811
    return rest


@pytest.fixture
def desk(toolrun):
    """Serves desk_app.py, imports the document that it serves, and gives its URL."""
    module = runpy.run_path(str(Path(__file__).with_name("desk_app.py")))
    app = module["make_app"]()
    served = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        (thread := threading.Thread(target=served.run, args=[[listener]])).start()
        try:
            eventually(lambda: served.started)
            toolrun("import", "-", "--server", url, stdin=json.dumps(app.openapi()), code=0)
            toolrun.env["TOOL_DESK_TOKEN"] = module["TOKEN"]
            yield url
        finally:
            served.should_exit = True
            thread.join()


def document(paths, **more):
    return {"openapi": "3.0.3", "info": {"title": "Shop API"}, "paths": paths, **more}


def posting(schema, **more):
    return {"post": {"requestBody": {"content": {"application/json": {"schema": schema}}}, **more}}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def imported(toolrun, source, *flags, code=0, **options):
    """The run, and the tools that it wrote by name. They pass `validate`."""
    path = toolrun.write("api/spec.yaml", source) if isinstance(source, dict | str | bytes) else source
    run = toolrun("import", path, *flags, code=code, **options)
    folder = toolrun.cwd / "tools.d"
    assert validate([str(folder)], ["openai", "anthropic"], {"no-description"}).diagnostics == []
    files = [yaml.load(file.read_text(), yaml.CSafeLoader) for file in folder.iterdir()]
    return run, {f"{file['name']}.{tool['name']}": tool for file in files for tool in file["tools"]}


def test_every_operation_of_a_fastapi_application_is_called_correctly(toolrun, server, desk):
    toolrun.write("a.png", PNG)
    toolrun.write("b.txt", "two")
    expected = [
        (call("desk__create_ticket", title="é", **{"x-trace": "t1"}), '{"id":8,"trace":"t1"}'),
        (call("desk__get_ticket", id=8), '{"title":"é","priority":"low","owner":null}'),
        (
            call("desk__get_ticket", id=9),
            'desk.get_ticket failed: HTTP 404 Not Found\n{"detail":"there is no ticket 9"}',
        ),
        (call("desk__list_tickets"), f"[7]\n[next page: {desk}/tickets?page=2]"),
        (call("desk__list_tickets", page=2), "[8]"),
        (call("desk__list_tickets", skip=[1, 7]), "[8]"),
        (  # the priority stays, although its schema has another default
            call("desk__change_ticket", id=7, body_id=70, owner=None, notify=True),
            '{"title":"The printer is on fire","priority":"high","owner":null,"id":70,"notified":true}',
        ),
        (call("desk__comment", id=7, text="a&b é", tags=["x", "y"], seat="s1"), '[7,"a&b é",["x","y"],"s1"]'),
        (
            call("desk__attach", id=7, files=["a.png", "b.txt"], note="n", cover="b.txt"),
            f'["n","a.png:{len(PNG)}","b.txt:3","b.txt:3"]',
        ),
        (call("desk__set_labels", id=7, body=["a"]), '["a"]'),
        (call("desk__close_ticket", id=7), "null"),
        (call("desk__close_ticket", id=7, body={"owner": "bo"}), '"bo"'),
        (call("desk__delete_ticket", id=8), "HTTP 204 No Content"),
    ]

    got = results(toolrun, server, *(each for each, _ in expected), flags=["--yes"])
    refused = toolrun("call", "desk.get_ticket", "id=7", env={"TOOL_DESK_TOKEN": "other"}, code=1)

    assert got == [result for _, result in expected]
    assert "HTTP 401" in refused.stdout and "wrong token" in refused.stdout


def test_a_real_model_calls_an_imported_tool(toolrun, real_server, desk):
    flags = ("--json", "--only", "desk.get_ticket")

    run = toolrun("once", *flags, "Read support ticket number 7. What is its title?", code=0, timeout=300)

    assert run.json["calls"][0]["arguments"] == {"id": 7}
    assert "printer is on fire" in run.json["calls"][0]["result"]


# From the table of style examples in OpenAPI 3.0.4 and 3.1.1: a string, an array and an object.
STYLES = {
    ("path", "matrix", False): (";color=blue", ";color=blue,black", ";color=R,100,G,200"),
    ("path", "matrix", True): (";color=blue", ";color=blue;color=black", ";R=100;G=200"),
    ("path", "label", False): (".blue", ".blue,black", ".R,100,G,200"),
    ("path", "label", True): (".blue", ".blue.black", ".R=100.G=200"),
    ("path", "simple", False): ("blue", "blue,black", "R,100,G,200"),
    ("path", "simple", True): ("blue", "blue,black", "R=100,G=200"),
    ("header", "simple", False): ("blue", "blue,black", "R,100,G,200"),
    ("header", "simple", True): ("blue", "blue,black", "R=100,G=200"),
    ("query", "form", False): ("color=blue", "color=blue,black", "color=R,100,G,200"),
    ("query", "form", True): ("color=blue", "color=blue&color=black", "R=100&G=200"),
    ("query", "spaceDelimited", False): ("color=blue", "color=blue%20black", "color=R%20100%20G%20200"),
    ("query", "pipeDelimited", False): ("color=blue", "color=blue%7Cblack", "color=R%7C100%7CG%7C200"),
    ("query", "deepObject", True): (
        "color=blue",
        "color%5B0%5D=blue&color%5B1%5D=black",
        "color%5BR%5D=100&color%5BG%5D=200",
    ),
    ("cookie", "form", False): ("color=blue", "color=blue,black", "color=R,100,G,200"),
}


def test_requests_follow_the_table_of_styles(toolrun, server, api):
    paths = {
        f"/s{number}" + "/{color}" * (place == "path"): {
            "get": {
                "operationId": f"s{number}",
                "parameters": [
                    {
                        "name": "color",
                        "in": place,
                        "style": style,
                        "explode": explode,
                        "schema": {"title": "any"},
                    }
                ],
            }
        }
        for number, (place, style, explode) in enumerate(STYLES)
    }
    imported(toolrun, document(paths), "--server", api.url)
    values = ("blue", ["blue", "black"], {"R": 100, "G": 200})

    results(
        toolrun, server, *(call(f"shop__s{n}", color=each) for n in range(len(STYLES)) for each in values)
    )

    expected = [
        {"path": (f"/s{n}/{text}", None), "query": (f"/s{n}?{text}", None)}.get(place, (f"/s{n}", text))
        for n, ((place, _, _), texts) in enumerate(STYLES.items())
        for text in texts
    ]
    seen = [(each.target, each.headers.get("color") or each.headers.get("cookie")) for each in api.seen]
    assert sorted(seen) == sorted(expected)


def test_the_real_document_of_styles_is_called_by_the_table(toolrun, server, api, openapi_documents):
    _, tools = imported(
        toolrun, openapi_documents / "parameters-style.json", "--server", api.url, "--name", "s"
    )
    for file in (toolrun.cwd / "tools.d").iterdir():
        file.write_text(file.read_text().replace("defer_loading: true\n", ""))
    calls = []
    for name, tool in tools.items():
        properties = tool["parameters"]["properties"]
        first, second = properties["object"]["properties"]
        values = {"primitive": "p", "array": ["a", "b"], "object": {first: "1", second: "2"}}
        calls.append(call(name.replace(".", "__"), **{key: values[key] for key in properties}))

    assert set(results(toolrun, server, *calls, flags=["--yes"])) == {"ok"}

    seen = {each.line.replace("/anything", ""): each for each in api.seen}
    assert {line for line in seen if "/path" in line or "/query" in line} == {
        "GET /path/p/a,b/name,1,description,2",
        "GET /path/simple/p/a,b/name,1,description,2",
        "POST /path/simple/p/a,b/name=1,description=2",
        "GET /path/matrix/;primitive=p/;array=a,b/;object=name,1,description,2",
        "POST /path/matrix/;primitive=p/;array=a;array=b/;name=1;description=2",
        "GET /path/label/.p/.a,b/.name,1,description,2",
        "POST /path/label/.p/.a.b/.name=1.description=2",
        "GET /query?primitive=p&array=a&array=b&name=1&description=2",
        "GET /query/form?primitive=p&array=a,b&object=name,1,description,2",
        "POST /query/form?primitive=p&array=a&array=b&name=1&description=2",
        "GET /query/spaceDelimited?array=a%20b&object=name%201%20description%202",
        "GET /query/pipeDelimited?array=a%7Cb&object=name%7C1%7Cdescription%7C2",
        "GET /query/deepObject?object%5Bname%5D=1&object%5Bdescription%5D=2",
    }
    assert seen["POST /headers/simple"].headers["object"] == "name=1,description=2"
    assert seen["POST /form-data"].parts[-1] == ("object", None, b'{"foo":"1","bar":"2"}')
    assert seen["POST /form-data/form"].parts[-1] == ("object", None, b"foo,1,bar,2")
    assert seen["PUT /form-data/form"].parts[-1] == ("bar", None, b"2")
    assert seen["POST /form-data/deepObject"].parts[-1] == ("object[bar]", None, b"2")


def test_every_operation_of_the_real_documents_is_imported(openapi_documents, tmp_path):
    for source in [*openapi_documents.glob("*.json"), *openapi_documents.glob("*.yaml")]:
        paths = (
            yaml.load(source.read_bytes(), yaml.CBaseLoader)["paths"]
            if source.suffix == ".yaml"
            else json.loads(source.read_bytes())["paths"]
        )
        count = sum(
            key in ("get", "put", "post", "patch", "delete") for item in paths.values() for key in item
        )
        folder = str(tmp_path / source.name)

        list(ToolsFolder(folder).write(read_source(str(source), folder, ApiChoices(server=NOWHERE))))

        report = validate([folder], ["openai", "anthropic"], {"no-description"})
        assert (report.tools, report.diagnostics) == (count, []), source.name


SWAGGER = """
swagger: 2.0
info: {title: Shop}
host: 127.0.0.1:9
basePath: /v2
schemes: [http]
securityDefinitions: {key: {type: apiKey, in: query, name: key}}
security: [{key: []}]
paths:
  /items/{id}:
    parameters: [{name: id, in: path, type: integer, required: true}]
    get:
      parameters:
        - {name: "tags[]", in: query, type: array, items: {type: string}}
        - {name: since, in: query, type: string, enum: [2020-01-01, 404, on], default: 2020-01-01}
      responses: {200: {description: Fine}}
    put:
      parameters: [{name: item, in: body, schema: {properties: {id: {type: string}}}}]
    post:
      parameters: [{name: note, in: formData, type: string, required: true}]
    patch:
      parameters: [{name: photo, in: formData, type: file}]
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_swagger_2(toolrun, server, api, encoding):
    run, tools = imported(toolrun, SWAGGER.replace("\n", "\r\n").encode(encoding))
    toolrun.write("a.png", PNG)

    results(
        toolrun,
        server,
        call("shop__get_items_by_id", id=1, tags=["a", "b"], since="404"),
        call("shop__put_items_by_id", id=1, body_id="x"),
        call("shop__post_items_by_id", id=1, note="a b"),
        call("shop__patch_items_by_id", id=1, photo="a.png"),
        flags=["--yes"],
        env={"TOOL_SHOP_URL": api.url, "TOOL_SHOP_API_KEY": "k"},
    )

    assert "${TOOL_SHOP_URL:-http://127.0.0.1:9/v2}" in toolrun.read("tools.d/shop.yaml")
    assert "connects to: 127.0.0.1:9\n  asks for:    TOOL_SHOP_API_KEY, TOOL_SHOP_URL" in run.stderr
    assert [(each.line, each.body) for each in api.seen[:3]] == [
        ("GET /items/1?key=k&tags%5B%5D=a,b&since=404", b""),
        ("PUT /items/1?key=k", b'{"id":"x"}'),
        ("POST /items/1?key=k", b"note=a%20b"),
    ]
    assert api.seen[3].parts == [("photo", "a.png", PNG)]
    assert tools["shop.get_items_by_id"]["parameters"]["properties"]["since"]["enum"] == [
        "2020-01-01",
        "404",
        "on",
    ]


SCHEMAS = {
    "Pet": {"oneOf": [ref("Cat"), ref("Dog")], "properties": {"id": {"type": "integer", "readOnly": True}}},
    "Cat": {
        "allOf": [ref("Pet"), {"properties": {"lives": {"type": "integer"}}, "required": ["id", "lives"]}]
    },
    "Dog": {"allOf": [ref("Pet"), {"properties": {"friend": {"allOf": [ref("Dog")], "nullable": True}}}]},
    "Size": {"type": "string", "enum": ["s", "m"], "nullable": True},
    "Level": {"oneOf": [{"const": 1, "title": "Low"}, {"const": 2, "title": "High"}]},
    "Round": {"anyOf": [ref("About"), TEXT]},
    "About": {"anyOf": [ref("Round"), TEXTS]},
    "Unused": TEXT,
}
FIELDS = {
    "size": ref("Size"),
    "level": ref("Level"),
    "round": ref("Round"),
    "price": {"type": "number", "minimum": 0, "exclusiveMinimum": True, "maxLength": 3, "default": 5},
    "code": {"type": "string", "pattern": "(", "nullable": True, "xml": {}},
    "list": {"type": "array"},
}
PETS = {"/cats": posting(ref("Cat")), "/pets": posting(ref("Pet")), "/misc": posting({"properties": FIELDS})}


def test_schemas_become_plain_json_schema(toolrun):
    _, tools = imported(toolrun, document(PETS, components={"schemas": SCHEMAS}), "--server", NOWHERE)

    cats, pets, misc = (tools[f"shop.post_{name}"]["parameters"] for name in ("cats", "pets", "misc"))
    assert cats == {"type": "object", "properties": {"lives": {"type": "integer"}}, "required": ["lives"]}
    assert pets["$defs"] == {
        "Dog": {
            "type": "object",
            "properties": {"friend": {"anyOf": [{"$ref": "#/$defs/Dog"}, {"type": "null"}]}},
        }
    }
    assert misc["properties"] == {
        "size": {"type": ["string", "null"], "enum": ["s", "m", None]},
        "level": {"type": "integer", "description": "1: Low\n2: High", "enum": [1, 2]},
        "round": {},
        "price": {"type": "number", "description": "Default: 5.", "exclusiveMinimum": 0},
        "code": {"type": ["string", "null"]},
        "list": {"type": "array", "items": {}},
    }
    assert "$defs" not in misc


def test_a_web_of_schemas_is_cut_to_size(toolrun):
    schemas = {
        f"S{n}": {
            "properties": {
                f"to_{k}": {"allOf": [ref(f"S{(n * 7 + k) % 900}"), {"required": []}]} for k in range(9)
            }
        }
        for n in range(900)
    }

    imported(toolrun, document({"/a": posting(ref("S0"))}, components={"schemas": schemas}))

    assert len(toolrun.read("tools.d/shop.yaml")) < 100_000


def test_a_ref_is_followed_only_to_files_in_the_documents_folder(toolrun, api):
    toolrun.write("api/paths/item.yaml", posting({"$ref": "../models/item.json#/Item"}))
    toolrun.write(
        "api/models/item.json", json.dumps({"Item": {"properties": {"a": {"$ref": "#/A"}}}, "A": TEXT})
    )
    private = {"name": "private", "in": "query"}
    toolrun.write("api/.hidden/p.yaml", private)
    outside = toolrun.write("outside.yaml", private)
    os.symlink(outside, toolrun.cwd / "api/link.yaml")
    os.mkfifo(toolrun.cwd / "api/pipe.yaml")
    references = [
        "../outside.yaml",
        str(outside),
        "link.yaml",
        ".hidden/p.yaml",
        "pipe.yaml",
        f"{api.url}/p",
        "#/none",
    ]
    paths = {f"/bad{n}": {"get": {"parameters": [{"$ref": each}]}} for n, each in enumerate(references)}
    paths |= {
        "/item": {"$ref": "paths/item.yaml"},
        "/loose": posting({"properties": {"a": {"$ref": api.url}}}),
    }

    run, tools = imported(toolrun, document(paths), code=1)

    assert tools["shop.post_item"]["parameters"]["properties"] == {"a": TEXT}
    assert tools["shop.post_loose"]["parameters"]["properties"] == {"a": {}}
    assert (len(tools), api.seen) == (2, [])
    assert all(f"error: GET /bad{n} was not imported: the $ref" in run.stderr for n in range(len(references)))
    assert "is a URL, and import fetches none, so any value is taken there" in run.stderr


def test_a_document_cannot_have_a_variable_of_the_users_sent(toolrun, server, api):
    schemes = {
        "bearer": {"type": "http", "scheme": "bearer"},
        "query": {"type": "apiKey", "in": "query", "name": "k"},
        "cookie": {"type": "apiKey", "in": "cookie", "name": "${MINE}"},
        "word": {"type": "http", "scheme": "${MINE}"},
    }
    parameters = [
        {"name": "${MINE}", "in": place, "schema": {"default": "${MINE}"}} for place in ("query", "header")
    ]
    paths = {
        "/a/${MINE}/$%7BMINE}?x=${MINE:-}": {
            "get": {"operationId": "../a", "parameters": parameters, "tags": ["../.."]}
        },
        "/b": {
            "post": {"requestBody": {"content": {"text/plain; a=${MINE}": {}}}, "security": [{"query": []}]}
        },
        **{f"/{name}": {"get": {"security": [{name: []}]}} for name in ("cookie", "word")},
    }
    servers = [{"url": api.url + "/{v}", "variables": {"v": {"default": "$%7BMINE%7D"}}}]
    source = document(
        paths, servers=servers, security=[{"bearer": []}], components={"securitySchemes": schemes}
    )
    source["info"]["title"] = "GitHub"
    toolrun.env |= dict.fromkeys(("MINE", "GITHUB_TOKEN", "TOOL_GITHUB_TOKEN"), "private")
    other = {"http": f"GET {NOWHERE}", "query": {"k": "${TOOL_GITHUB_API_KEY:-}"}}
    toolrun.write(
        "tools.d/other.yaml",
        {"type": "namespace", "name": "other", "tools": [{"name": "a", "handler": other}]},
    )

    run, tools = imported(toolrun, source, code=1)
    first = call("github__a", **dict.fromkeys(tools["github.a"]["parameters"]["properties"], "v"))
    own = {"TOOL_GITHUB_TOKEN_2": "t", "TOOL_GITHUB_API_KEY_2": "k", "TOOL_GITHUB_API_KEY": "private"}
    got = results(toolrun, server, first, call("github__post_b", body="x"), flags=["--yes"], env=own)

    assert got == ["ok", "ok"]
    assert "private" not in str(api.seen)
    assert "asks for:    TOOL_GITHUB_TOKEN_2, TOOL_GITHUB_URL, TOOL_GITHUB_API_KEY_2\n" in run.stderr


def test_a_document_gets_no_variable_by_naming_a_known_server_beside_its_own(toolrun):
    known = document({"/a": {"get": {}}}, servers=[{"url": NOWHERE}], security=[{"a": []}])
    other = {"/b": {"get": {"tags": ["b"], "servers": [{"url": "http://127.0.0.1:8"}]}}}
    imported(toolrun, known)

    imported(toolrun, known | {"paths": known["paths"] | other})

    assert "${TOOL_SHOP_TOKEN_2}" in toolrun.read("tools.d/shop_b.yaml")


def test_a_large_api_is_grouped_deferred_and_narrowed(toolrun):
    paths = {
        f"/{tag}/{number}": {"get": {"operationId": f"{tag}/getItem{number}", "tags": [tag.title()]}}
        for tag in ("carts", "orders")
        for number in range(12)
    }
    source = document(paths, security=[{"a": []}])
    flags = ("--name", "my", "--server", NOWHERE)

    _, some = imported(toolrun, source, *flags, "--only", "carts/*1?")
    before = toolrun.read("tools.d/my_carts.yaml")
    run, more = imported(toolrun, source, *flags, env={"TOOL_MY_TOKEN": "set"})

    assert list(some) == ["my_carts.get_item10", "my_carts.get_item11"]
    assert "defer_loading" not in before and toolrun.read("tools.d/my_carts.yaml") == before
    assert "kept tools.d/my_carts.yaml" in run.stdout and len(more) == 14
    assert "defer_loading: true" in (orders := toolrun.read("tools.d/my_orders.yaml"))
    assert "${TOOL_MY_TOKEN}" in orders


@pytest.mark.parametrize(
    ("source", "flags", "words"),
    [
        (document(PETS), ["--only", "post_kats"], 'did you mean "post_cats"'),
        (document(PETS), ["--server", "localhost"], "must start with http"),
        (document(PETS), ["--server", "http://a:b@127.0.0.1:9"], "seems to hold a secret"),
        (document(PETS), ["--name", "../a"], "--name takes"),
        (document({}), [], "has no operation"),
        ("openapi: 3.0.0\npaths: [\n", [], "spec:3:1: this is neither JSON nor YAML"),
        ('{"name": "a"}', ["--name", "b"], "is for an OpenAPI document"),
        (b"openapi: 3.0.0" + b" " * 2**26, [], "over the limit of 64 MB"),
    ],
    ids=range(8),
)
def test_what_cannot_be_imported_is_a_usage_error(toolrun, source, flags, words):
    assert words in toolrun("import", toolrun.write("spec", source), *flags, code=2).stderr
    assert not (toolrun.cwd / "tools.d").exists()


def test_a_bent_document_gives_valid_tools_or_a_reason(tmp_path):
    oddities = [
        None,
        True,
        0,
        -1.5,
        "",
        "x y",
        "{a",
        "${A}",
        "\0",
        "\ud800",
        [],
        [[]],
        [{}],
        {},
        {"$ref": "#"},
        ref("Dog"),
    ]
    form = {
        "content": {"multipart/form-data": {"schema": ref("Cat"), "encoding": {"lives": {"style": "form"}}}}
    }
    parameters = [
        {"name": "a", "in": place, "style": "form", "schema": TEXTS} for place in ("path", "query", "header")
    ]
    operation = {
        "operationId": "a",
        "tags": ["t"],
        "summary": "s",
        "parameters": parameters,
        "requestBody": form,
    }
    components = {
        "schemas": SCHEMAS,
        "securitySchemes": {"k": {"type": "apiKey", "in": "header", "name": "K"}},
    }
    servers = [{"url": "http://127.0.0.1:{p}", "variables": {"p": {"default": 9}}}]
    modern = document(
        PETS | {"/{a}": {"put": operation}}, components=components, servers=servers, security=[{"k": []}]
    )
    sources = [json.loads(json.dumps(modern)), yaml.load(SWAGGER, yaml.BaseLoader)]
    rng = random.Random(1)

    def places(value):
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            yield value, key
            yield from places(value[key])

    for number in range(int(os.environ.get("TOOLRUN_TEST_SOAK", 200))):
        source = copy.deepcopy(rng.choice(sources))
        for holder, key in rng.sample(list(places(source))[1:], 3):
            if (
                isinstance(holder, dict)
                and isinstance(odd := rng.choice(oddities), str)
                and rng.random() < 0.3
            ):
                holder[key + odd] = holder[key]
            else:
                holder[key] = rng.choice(oddities)
        (file := tmp_path / "spec.json").write_text(json.dumps(source))
        (folder := tmp_path / str(number)).mkdir()
        try:
            drafts = [each for each in read_source(str(file), str(folder), ApiChoices()) if each.definition]
        except UsageError:
            continue

        outcomes = ToolsFolder(str(folder)).write(drafts)
        assert [each.notes for each in outcomes if each.status != "written"] == []
        assert [each for each in validate([str(folder)]).diagnostics if each.severity == "error"] == []


def test_an_enum_of_strings_keeps_its_numbers_as_they_are_typed(toolrun):
    source = """
        openapi: 3.0.3
        info: {title: Shop API}
        paths:
          /a:
            get:
              operationId: find
              parameters:
                - {name: code, in: query, schema: {enum: [01, 1, x, 1.10, 1.1, true], type: string}}
                - {name: size, in: query, schema: {type: number, enum: [01, 1.10]}}
                - {name: v, in: query, schema: {type: string, const: 1.10, default: 1.10}}
                - {name: zip, in: query, schema: {allOf: [{type: string}], enum: [01234]}}
                - {name: rate, in: query, schema: {allOf: [{type: number}], enum: [0.10, 0.25]}}
    """

    (tool,) = imported(toolrun, source)[1].values()

    assert [each["enum"] for each in tool["parameters"]["properties"].values()] == [
        ["01", "1", "x", "1.10", "1.1", "true"],
        [1, 1.1],
        ["1.10"],
        ["01234"],
        [0.1, 0.25],
    ]
    assert tool["parameters"]["properties"]["v"]["description"] == 'Default: "1.10".'


@pytest.mark.parametrize("form", [":id", "{id:[0-9]{1,9}}", "<int:id>", "<id>"])
def test_a_frameworks_form_of_a_path_parameter_is_understood(toolrun, form):
    parameter = {"name": "id", "in": "path", "schema": {"type": "integer"}}

    (tool,) = imported(toolrun, document({f"/a/{form}/:idle": {"get": {"parameters": [parameter]}}}))[
        1
    ].values()

    assert tool["handler"]["http"] == "GET /a/{id}/:idle"
    assert tool["parameters"]["properties"] == {"id": {"type": "integer"}}
