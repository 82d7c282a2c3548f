"""A scripted model that has a context window, and counts a token as four bytes."""

from support.replies import Reply, Tokens, call, error

OVERFLOW = "This model's maximum context length is {window} tokens. However, you requested {tokens} tokens."


def tokens_in(request):
    files = sum(len(str(part)) for part in request.media)
    return (len(request.body) - files) // 4 + 1000 * len(request.media)


def is_summary_request(request):
    return request.user_texts[0].startswith("Summarise this conversation")


class Worker:
    """A step for `server.script(then=...)`: it calls `fetch(n=1)`, `fetch(n=2)`... and then answers."""

    def __init__(self, turns, window=None, refusal=OVERFLOW, summary="Some pages were fetched."):
        self.turns, self.window, self.refusal, self.summary = turns, window, refusal, summary
        self.made = self.refused = self.summaries = 0

    def __call__(self, request):
        tokens = tokens_in(request)
        if self.window and tokens > self.window:
            self.refused += 1
            return error(400, self.refusal.format(window=self.window, tokens=tokens))
        if is_summary_request(request):
            self.summaries += 1
            return (
                Reply(self.summary, usage=Tokens(tokens)) if isinstance(self.summary, str) else self.summary
            )
        if self.made == self.turns:
            return Reply("Done", usage=Tokens(tokens))
        self.made += 1
        return Reply(calls=[call("fetch", n=self.made)], usage=Tokens(tokens))


def add_fetch(toolrun, size, **keys):
    """The tool `fetch(n)`, which gives a page of that many bytes, and notes each n in the file `fetched`."""
    source = f"""
def run(n):
    with open("fetched", "a") as file:
        file.write(f"{{n}} ")
    return "".join(f"page {{n:05}} line {{i:04}}\\n" for i in range({size} // 21))
"""
    toolrun.tool("fetch", python=source, parameters={"n": "integer"}, **keys)
