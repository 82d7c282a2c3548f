"""`toolrun call`."""

from toolrun.core.limits import MAX_INPUT_BYTES


def test_arguments_on_stdin_arrive_whole_and_unchanged_or_not_at_all(toolrun):
    toolrun.tool("keep", python="def run(input):\n    open('kept', 'w').write(input)\n", type="custom")

    assert "not UTF-8" in toolrun("call", "keep", "-", stdin="café".encode("latin-1"), code=2).stderr
    assert "the limit" in toolrun("call", "keep", "-", stdin=b"a" * (MAX_INPUT_BYTES + 2), code=2).stderr
    assert toolrun.read("kept") is None
    toolrun("call", "keep", "-", stdin="\ufeffcafé\r\n", code=0)
    assert toolrun.read("kept") == "café"
