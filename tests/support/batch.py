"""Writing a batch's input, and reading its results."""

import json


def echo(request):
    return f"Re: {request.user_texts[0]}"


def rows(*objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def results(toolrun, name="out.jsonl"):
    lines = [json.loads(line) for line in toolrun.read(name).split("\n")[:-1]]
    assert len({line["id"] for line in lines}) == len(lines)
    return {line["id"]: line for line in lines}


def answers(toolrun):
    return {key: line["answer"] for key, line in results(toolrun).items()}
