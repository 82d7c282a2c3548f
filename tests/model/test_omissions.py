"""A part of one conversation that the endpoint refuses is left out of that conversation alone."""

import json
import struct
from base64 import b64encode

import pytest
from support.server import Reply, call, error


def thought(name, *calls):
    block = {"type": "thinking", "thinking": "", "signature": name}
    return Reply("" if calls else "Done", calls, items=[block])


def stale(position):
    words = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
    return error(400, f"messages.{position}.content.0: {words}")


def signatures(request):
    replies = [message["content"] for message in request.json["messages"] if message["role"] == "assistant"]
    return "".join(block.get("signature", "") for blocks in replies for block in blocks)


def test_only_stale_thinking_goes_and_it_stays_out_of_later_prompts(toolrun, server, notes):
    turns = [thought(name, call("ping")) for name in "abc"]
    server.script(*turns, stale(3), thought("d"), "Done")

    toolrun("chat", "--api", "messages", stdin="first\nsecond\n", code=0)

    assert [*map(signatures, server.requests)] == ["", "a", "ab", "abc", "a", "ad"]


def test_stale_thinking_in_one_row_leaves_the_other_rows_alone(toolrun, server, notes):
    toolrun.write("rows.jsonl", '{"prompt": "one"}\n{"prompt": "two"}\n')
    first = thought("a", call("ping"))
    server.script(first, stale(1), "Done", first, "Done")

    toolrun("batch", "--api", "messages", "-j", "1", "rows.jsonl", "-o", "out.jsonl", code=0)

    assert [*map(signatures, server.requests)] == ["", "a", "", "", "a"]


def test_a_refusal_that_outlasts_all_thinking_is_an_error(toolrun, server, notes):
    server.script(thought("a", call("ping")), thought("b", call("ping")), then=stale(3))

    toolrun("once", "--api", "messages", "go", code=3)

    assert [*map(signatures, server.requests)] == ["", "a", "ab", "a", ""]


def test_thinking_with_no_signature_is_not_sent_to_a_server_that_wants_one(toolrun, server, notes):
    server.script(thought("", call("ping")), stale(1), "Done")

    toolrun("once", "--api", "messages", "go", code=0)

    assert b"thinking" not in server.last.body


def png(height, padding):
    return b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 10, height) + b"\0" * padding


IMAGES = {"small": png(10, 20), "tall": png(9000, 30), "heavy": png(20, 3000), "broken": png(1, 0)[:14]}


def images_in(request):
    return [
        name for name, data in IMAGES.items() if b64encode(data).decode() + '"' in json.dumps(request.json)
    ]


@pytest.mark.parametrize(
    ("api", "complaint", "culprit"),
    [
        (
            "messages",
            "messages.2.content.0.tool_result.content.0.image.source: Could not process it",
            "small",
        ),
        (
            "chat",
            "messages.9.content.2.image: One of the image dimensions exceed max size: 8000 pixels",
            "tall",
        ),
        ("responses", "The image exceeds 5 MB maximum", "heavy"),
    ],
)
def test_a_refused_image_of_a_tool_is_left_out_alone(toolrun, server, api, complaint, culprit):
    for name, data in IMAGES.items():
        toolrun.write(f"{name}.png", data)
    toolrun.tool("look", 'echo "$ARG_NAME.png"', {"name": "string"}, returns="files")
    server.script([call("look", name=name) for name in IMAGES], error(400, complaint), "Done")

    run = toolrun("once", "--api", api, "go", code=0)

    assert images_in(server.last) == [name for name in IMAGES if name != culprit]
    assert ["left out" in text for text in server.last.results] == [name == culprit for name in IMAGES]
    assert "leaves out the image" in run.stderr


def test_an_attachment_that_is_too_large_does_not_block_the_session(toolrun, server, api):
    for name in ("small", "tall"):
        toolrun.write(f"{name}.png", IMAGES[name])
    refusal = error(400, "At least one of the image dimensions exceed max allowed size: 8000 pixels")
    server.script(then=lambda request: refusal if "tall" in images_in(request) else "Done")

    run = toolrun("once", "-a", "tall.png", "-a", "small.png", "go", code=0)
    toolrun("once", "--continue", "more", code=0)

    assert "leaves out the image tall.png" in run.stderr
    assert images_in(server.last) == ["small"]
    assert "tall.png is left out" in server.last.user_texts[0]
