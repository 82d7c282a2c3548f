"""Many calls in one run, for tests of what handlers do."""

from support.server import call

PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d4948445200000001000000010802000000907753de"
    "0000000c49444154789c63f8cfc0000003010100c9fe92ef0000000049454e44ae426082"
)


def run_calls(toolrun, server, *calls, flags=(), **options):
    """The `calls` of `once --json`, after a reply that makes these. A name stands for a call to it."""
    server.script([call(each) if isinstance(each, str) else each for each in calls], "Done")
    run = toolrun("once", "--json", "-t", "tools.d", *flags, "go", code=0, **options)
    assert [each["result"] for each in run.json["calls"]] == [
        text.removeprefix("Error: ") for text in server.last.results
    ]
    return run.json["calls"]


def results(toolrun, server, *calls, **options):
    return [each["result"] for each in run_calls(toolrun, server, *calls, **options)]


def run_each(toolrun, server, kind, sources, env=None, **handler):
    """Make a tool of each source and call them in order. Gives the status and the result by source."""
    names = [f"t{number}" for number in range(len(sources))]
    for name, source in zip(names, sources, strict=True):
        toolrun.tool(name, **{kind: source}, **handler)
    calls = run_calls(toolrun, server, *names, env=env)
    return {
        source: (each["status"], each["result"].removeprefix(f"{each['name']} "))
        for source, each in zip(sources, calls, strict=True)
    }
