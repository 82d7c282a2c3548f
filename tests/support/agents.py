"""Agent files, and a scripted model that plays each agent by its system prompt."""

from support.replies import call


def add_agent(toolrun, name, **keys):
    """Write tools.d/NAME.yaml. The system prompt is its name, unless one is given."""
    own = {} if "system_file" in keys else {"system": name}
    return toolrun.write(f"tools.d/{name}.yaml", {"type": "agent", "description": "An agent.", **own, **keys})


def add_code(toolrun, *tools, **keys):
    return toolrun.write("tools.d/code.yaml", {"type": "code", "tools": list(tools), **keys})


def cast(**scripts):
    """A step for `server.script(then=...)`. `top` is the conversation with no system prompt.

    Each script has a step for each turn. After the last, the answer is the latest result.
    """

    def step(request):
        steps, turn = (
            scripts[request.system or "top"],
            len({each.id.rpartition("_")[0] for each in request.calls}),
        )
        return steps[turn] if turn < len(steps) else request.results[-1]

    return step


def script(code):
    return call("run_code", code=code)
