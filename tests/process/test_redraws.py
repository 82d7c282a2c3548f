import random

import pytest
from support.calls import results, run_each

from toolrun.core.secrets import Secrets
from toolrun.process.capture import Capture

KEY = "tok-0123456789abcdefghijklmnop"
BAR = r"""
for i in $(seq 3000); do
  printf '\r\033[32m[%-60s]\033[0m %d' '#####' $i
  if [ $i = 1500 ]; then printf '\r\033[K\033[1;31merror: disk\033[0m\n'; fi
done
"""


def test_the_model_gets_what_a_terminal_would_be_left_showing(toolrun, server):
    expected = {
        BAR: f"error: disk\n[{'#####':60}] 3000",
        r"printf 'a,b\r\n1,\t2\r\n'": "a,b\r\n1,\t2\r\n",
        r"printf 'longer\rab\n'": "abnger\n",
        r"printf 'wait |\b/\b-\bok\n'": "wait ok\n",
        r"printf 'a 1\nb 1\n\033[2A\033[2Ka 2\nb 2\n'": "a 2\nb 2\n",
        r"printf 'a\nb\nc\033[1F\033[Jd\033[3Ge\n'": "a\nd e\n",
        r"printf '\033]8;;file:///x\033\\link\033]8;;\a\033[?25h'": "link",
        r"printf '1\r2\r' >&2": "stderr:\n2",
        r"printf 'kept\n\033[2J\033[Hnew'": "kept\nnew",
    }

    assert run_each(toolrun, server, "shell", expected) == {
        key: ("ok", text) for key, text in expected.items()
    }


def test_call_and_returned_values_stay_exact_and_tests_see_what_the_model_would(toolrun, server):
    tests = [{"args": {}, "expect": {"equals": "2"}}]
    toolrun.tool("drawn", r"printf '1\r\033[1m2\n'", tests=tests)
    toolrun.tool("returned", python="def run():\n    return 'a\\rb'\n")
    toolrun.tool("printed", python="def run():\n    print('a\\rb')\n")

    assert toolrun("call", "drawn").stdout == "1\r\x1b[1m2\n"
    assert results(toolrun, server, "returned", "printed") == ["a\rb", "b\n"]
    toolrun("test", code=0)


def test_a_secret_is_masked_however_it_is_drawn(toolrun, server):
    coloured = r'printf "${A_KEY:0:6}\033[31m\033[K${A_KEY:6:4}\033[m${A_KEY:10}\n"'
    scripts = [
        coloured,
        r'printf "${A_KEY:0:9}?\b${A_KEY:9}\n"',
        r'printf "....${A_KEY:4}\r${A_KEY:0:4}\n"',
        r'for i in $(seq 30); do printf "\r${A_KEY:0:i}"; done; echo',
        r'printf "$A_KEY\r[\n"',
    ]

    outcomes = run_each(toolrun, server, "shell", scripts, env={"A_KEY": KEY}, pass_env=["A_KEY"])

    assert list(outcomes.values()) == [("ok", "[masked:A_KEY]\n")] * len(scripts)
    assert toolrun("call", "t0", env={"A_KEY": KEY}).stdout == "[masked:A_KEY]\n"


@pytest.mark.parametrize("seed", range(3))
def test_any_chunking_gives_the_same_screen(seed):
    dice, secrets = random.Random(seed), Secrets({"A_KEY": KEY})
    moves = [
        "\r",
        "\r\n",
        "\n",
        "\b",
        *(f"\x1b[{code}" for code in ("K", "1K", "2K", "J", "A", "2B", "3C", "F")),
    ]
    colours = ["\x1b[31m", "\x1b]0;title\a", f"{KEY[:7]}\x1b[0m{KEY[7:]}", KEY, "\n"]

    def shown(data, size):
        capture = Capture(secrets, 10_000, (live := []).append, render=True)
        for start in range(0, len(data), size):
            capture.feed(data[start : start + size])
        capture.finish()
        assert KEY[7:] not in "".join(live)
        return "".join(capture.pieces(10_000))

    for _ in range(300):
        data = "".join(dice.choices(["to", "日本", "text", *dice.choice([moves, colours])], k=25)).encode()
        assert shown(data, dice.randrange(1, 9)) == shown(data, len(data))
