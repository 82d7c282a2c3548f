import json
import random

import psutil
import pytest
from support.calls import results, run_calls
from support.cli import eventually
from support.server import call

from toolrun.core.secrets import Secrets, looks_secret
from toolrun.process.capture import LIVE_CHARACTERS, Capture

TOKEN = 'tok-"quoted"/é\\0123456789'
SECRET = [
    *("OPENAI_API_KEY", "STRIPE_KEY", "GITHUB_TOKEN", "GH_TOKEN_2", "TOKEN", "AWS_SECRET_ACCESS_KEY"),
    *("AWS_ACCESS_KEY_ID", "PGPASSWORD", "MYSQL_PWD", "DB_PASS", "npm_config__authToken", "APIKEY"),
    *("API_KEYS", "GITHUB_TOKENS", "OPENAI_KEY_PROD", "DB_PASS_PROD", "SSH_KEY_B64", "SLACK_BOTTOKEN"),
]
HARMLESS = [
    *("PATH", "PWD", "OLDPWD", "SSH_AUTH_SOCK", "XAUTHORITY", "TOKENIZERS_PARALLELISM", "MAX_TOKENS"),
    *("KEYBOARD", "MONKEY", "COMPASS", "GIT_AUTHOR_NAME", "GIT_ASKPASS", "GIT_CONFIG_KEY_0", "KEY_NAME"),
    *(
        "KEYBOARD_LAYOUT",
        "MAX_THINKING_TOKENS",
        "TOKENS_PER_MINUTE",
        "SSH_KEY_FILE",
        "GPG_KEY_ID",
        "AUTH_MODE",
    ),
]


def test_secrets_are_told_from_harmless_variables():
    assert [name for name in SECRET + HARMLESS if looks_secret(name, "value")] == SECRET
    assert looks_secret("DATABASE_URL", "postgres://app:hunter2@db/app")
    assert looks_secret("REDIS_URL", "redis://:hunter2@cache")
    assert not looks_secret("REMOTE", "ssh://git@example.com:22/a@b")
    assert not looks_secret("SITE", "http://example.com:8080?to=a@b")


@pytest.mark.parametrize(
    "form",
    [
        "AccountName=shop;AccountKey={};EndpointSuffix=example.com",
        "host=h password={} dbname=d",
        "host=h password='{}'",
        "Server=s;Uid=u;Pwd={};",
        "jdbc:postgresql://h/d?user=u&password={}&ssl=true",
        "https://{}@example.com/a/b",
        '{{"client_id": "a", "client_secret": "{}"}}',
        "-----BEGIN OPENSSH PRIVATE KEY-----\n{}\n-----END OPENSSH PRIVATE KEY-----",
    ],
)
def test_a_secret_inside_a_value_is_withheld_and_masked_on_its_own(form):
    secret = "a1B2" * 12
    secrets = Secrets({"SETTING": form.format(secret)})

    assert (secrets.names, secrets.mask(f"<{secret}>")) == ({"SETTING"}, "<[masked:SETTING]>")


def test_values_are_told_apart_by_their_shape():
    secret = ["https://ghp_xxx@example.com", "ghp_" + "a1B2" * 9]
    harmless = [
        "https://jsmith@example.com",
        "rs=0:*.key=01;31",
        "f() { token=$1; }",
        "hf_home_for_the_models",
    ]

    assert [value for value in secret + harmless if looks_secret("SETTING", value)] == secret
    assert not looks_secret("REPLY_TOKENS", "4096")


def test_secrets_are_withheld_unless_passed_and_the_user_learns_which(toolrun, server):
    script = 'echo "${MY_TOKEN:-none} ${AWS_SECRET:-none} ${DB:-none} ${GATEWAY:-none} $PLAIN"'
    toolrun.config(api_key_env="GATEWAY", base_url=server.url)
    toolrun.tool("bare", f"{script}; false")
    toolrun.tool("passed", script, pass_env=["AWS_*", "GATEWAY"])
    env = {"MY_TOKEN": "t", "AWS_SECRET": "a", "DB": "pg://u:p@h", "GATEWAY": "g" * 20, "PLAIN": "plain"}

    bare, passed = run_calls(toolrun, server, "bare", "passed", env=env)

    assert bare["result"].endswith("none none none none plain\n")
    assert bare["withheld"] == ["AWS_SECRET", "DB", "GATEWAY", "MY_TOKEN"]
    assert (passed["result"], passed["withheld"]) == ("none a none [masked:GATEWAY] plain\n", [])


def test_a_failure_lists_only_the_withheld_variables_that_it_may_be_about(toolrun, server):
    toolrun.write("tools.d/desk.py", "import os\ndef run():\n    assert os.getenv('DESK_TOKEN')\n")
    toolrun.write("tools.d/inner.sh", 'test -n "${MY_TOKEN:-}"')
    toolrun.write("message", "please set DESK_TOKEN")
    toolrun.tool("silent", "echo bad token; false")
    toolrun.tool("file", python="desk.py:run")
    toolrun.tool("module", python="desk:run")
    toolrun.tool("script", 'sh "$TOOL_DIR/inner.sh"')
    toolrun.tool("output", "cat message; false")
    toolrun.tool("program", "aws() { false; }; aws s3 ls")
    env = dict.fromkeys(["AWS_SECRET_ACCESS_KEY", "DESK_TOKEN", "MY_TOKEN"], "x")

    calls = run_calls(toolrun, server, "silent", "file", "module", "script", "output", "program", env=env)

    assert [" ".join(each["withheld"]) for each in calls] == [
        *("", "DESK_TOKEN", "DESK_TOKEN", "MY_TOKEN", "DESK_TOKEN", "AWS_SECRET_ACCESS_KEY")
    ]


def test_the_hint_for_a_server_names_only_the_variables_that_it_may_be_about(toolrun):
    toolrun.write("start.sh", 'test -n "$DESK_TOKEN"')
    server = {
        "type": "namespace",
        "name": "s",
        "description": "A server.",
        "handler": {"mcp": ["sh", "start.sh"]},
    }
    toolrun.write("tools.d/s.yaml", server)

    run = toolrun("once", "-t", "tools.d", "go", env={"DESK_TOKEN": "x", "OTHER_TOKEN": "y"}, code=2)

    assert "it did not get DESK_TOKEN, which" in run.stderr


def test_env_takes_values_from_toolruns_environment(toolrun, server):
    variables = {"A": "${MY_TOKEN}", "B": "${UNSET:-usual}", "C": "$HOME", "OWN_KEY": "${PLAIN}"}
    toolrun.tool("show", 'echo "$A $B $C $OWN_KEY"', env=variables)

    shown = results(toolrun, server, "show", env={"MY_TOKEN": TOKEN, "PLAIN": "p" * 12})
    unset = toolrun("once", "go", env={"PLAIN": "p"}, code=2)

    assert shown == ["[masked:MY_TOKEN] usual $HOME [masked:OWN_KEY]\n"]
    assert "MY_TOKEN" in unset.stderr and "show.yaml" in unset.stderr


def test_a_secret_is_masked_in_every_form_before_the_cut(toolrun, server):
    toolrun.write("leak", TOKEN)
    toolrun.write("paths", f"{toolrun.cwd}/leak short")
    toolrun.tool("cut", "printf 123456789; cat leak; seq 1000; cat leak; printf 123456789", max_output=40)
    toolrun.tool("nested", python="import json\ndef run():\n    return [json.dumps(open('leak').read())]\n")
    toolrun.tool("raised", python="def run():\n    raise ValueError(open('leak').read())\n")
    toolrun.tool("file", "echo leak", returns="files")
    toolrun.tool("password", "echo the password is correct-horse-battery")
    toolrun.tool("paths", "cat paths")
    env = {"A_KEY": TOKEN, "DB": "pg://u:correct-horse-battery@h", "SECRETS": toolrun.cwd, "B_KEY": "short"}

    cut, *others, password, paths = results(
        toolrun, server, "cut", "nested", "raised", "file", "password", "paths", env=env
    )

    assert "123456789[masked:A_K\n" in cut and "tok-" not in cut
    assert all("[masked:A_KEY]" in each and "0123456789" not in each for each in others)
    assert password == "the password is [masked:DB]\n"
    assert paths == toolrun.read("paths")


def test_a_mask_is_never_written_back(toolrun, server):
    toolrun.tool("save", 'echo "$ARG_TEXT" > saved', {"text": "string"})

    (saved,) = run_calls(toolrun, server, call("save", text="key=[masked:A_KEY]"), env={"A_KEY": TOKEN})

    assert (saved["status"], toolrun.read("saved")) == ("invalid", None)


def test_live_output_arrives_during_the_call_and_holds_back_half_a_secret(toolrun, server):
    script = 'printf "key %s" "${A_KEY:0:8}"; read -r < one; echo "${A_KEY:8}"; read -r < two'
    toolrun.tool("slow", f"mkfifo one two; {script}; seq 300000", pass_env=["A_KEY"])
    server.script(call("slow"), "Done")
    process = toolrun.start("once", "--events", "go", env={"A_KEY": TOKEN})

    for expected, gate in (("key ", "one"), ("[masked:A_KEY]\n", "two")):
        assert process.await_event("call_output")["text"] == expected
        toolrun.write(gate, "go\n")

    pieces = [event["text"] for event in process.finish().events_of("call_output")]
    assert max(map(len, pieces)) <= LIVE_CHARACTERS
    assert pieces[-1].endswith("300000\n")


@pytest.mark.parametrize("seed", range(5))
def test_any_chunking_gives_the_same_masked_and_cut_text(seed):
    dice = random.Random(seed)
    values = {"A_KEY": TOKEN, "B_KEY": TOKEN + "longer", "C_KEY": "ab" * 7}
    secrets = Secrets(values)
    words = [*values.values(), json.dumps(TOKEN), TOKEN[:9], "ab", "a", "日本", "\n"]
    for _ in range(200):
        text = "".join(dice.choices(words, k=dice.randrange(20)))
        masked, limit, live = secrets.mask(text), dice.randrange(1, 300), []
        capture = Capture(secrets, limit, live.append)
        data = text.encode()
        while data:
            size = dice.randrange(1, 30)
            capture.feed(data[:size])
            data = data[size:]
        capture.finish()

        left_out = len(masked) - limit
        start = limit - limit // 2
        cut = f"{masked[:start]}\n[... {left_out} characters left out ...]\n{masked[start + left_out :]}"
        assert "".join(live) == masked
        assert "".join(capture.pieces(limit)) == (cut if left_out > 0 else masked)
        assert not any(value in masked for value in values.values())


def test_a_long_result_keeps_its_start_its_end_and_its_stderr(toolrun, server):
    toolrun.tool("flood", "seq 100000; echo the reason >&2; exit 1", max_output=100)
    toolrun.tool("exact", "printf 1234567890", max_output=10)

    flood, exact = run_calls(toolrun, server, "flood", "exact")

    assert flood["result"].startswith(
        "[incomplete: only the start and the end of 588,906 characters are shown]\n"
    )
    assert "status 1\n1\n2\n3\n" in flood["result"]
    assert flood["result"].endswith("99999\n100000\nstderr:\nthe reason\n")
    assert (flood["truncated"], exact["truncated"], exact["result"]) == (True, False, "1234567890")


def test_a_gigabyte_of_output_takes_little_memory(toolrun, server):
    toolrun.tool("flood", "yes | head -c 1000000000; until [ -e measured ]; do touch done; sleep 0.01; done")
    server.script(call("flood"), "Done")
    process = toolrun.start("once", "go", env={"A_KEY": TOKEN})

    eventually(lambda: toolrun.read("done") is not None)
    memory = psutil.Process(process.pid).memory_info().rss
    toolrun.write("measured", "")

    assert process.finish().code == 0
    assert memory < 100_000_000
    assert "1,000,000,000 characters" in server.last.results[0]


@pytest.mark.parametrize(
    "handler",
    [
        {"shell": 'set -x; true "$DB_PASSWORD"; exit 1'},
        {"python": "import os\ndef run():\n    int(os.environ['DB_PASSWORD'])\n"},
        {
            "python": "import os, shlex\n"
            "def run():\n    raise OSError(shlex.quote(os.environ['DB_PASSWORD']))\n"
        },
    ],
)
def test_a_secret_is_masked_where_an_error_quotes_it(toolrun, handler):
    toolrun.tool("leak", pass_env=["DB_PASSWORD"], **handler)

    run = toolrun("call", "leak", env={"DB_PASSWORD": "Xk9'mQ2\"vL7\\pR4tZ"}, code=1)

    assert "[masked:DB_PASSWORD]" in run.stdout + run.stderr
    assert "pR4tZ" not in run.stdout + run.stderr
