"""The tutorial, followed from its first block to its last."""

import re

from support.manual import blocks, read
from support.server import call

BASH = ["bash", "-ec"]


def shopkeeper(request):
    """A model that does as the tutorial's prompts say."""
    prompt = request.user_texts[0]
    item = re.search("pears|plums|figs|limes", prompt)[0]
    if not request.results:
        return call("stock", item=item)
    if "order" in prompt and len(request.results) == 1 and int(request.results[0].split(",")[1]) < 5:
        return call("order", item=item, boxes=1)
    return "Done."


def test_the_tutorial_works_as_it_is_written(toolrun, server):
    server.script(then=shopkeeper)
    toolrun.cwd /= "shop"  # one that is not trusted yet
    toolrun.cwd.mkdir()
    file, printed, has_asked = None, "", False

    for block in blocks(read("docs/tutorial.md")):
        if block.path:
            file = toolrun.write(block.path, block.text)
        elif block.language == "yaml":
            file.write_text(file.read_text() + block.text)
        elif block.language == "text":
            assert block.text in printed
        elif "--agent" in block.text and not has_asked:
            terminal, has_asked = toolrun.terminal(block.text, command=BASH), True
            terminal.wait_for("Run it?")
            terminal.send("y\r")
            assert terminal.finish().code == 0
        else:
            if "--replay" in block.text:
                server.script()
            printed = toolrun(block.text, command=BASH, code=0).stdout

    assert toolrun.read("orders.csv") == "pears,1\nplums,1\n"
    toolrun("validate", "--target", "openai", "--target", "anthropic", "--fail-on", "warning", code=0)
