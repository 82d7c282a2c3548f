import json

from support.calls import PNG, results, run_calls, run_each
from support.server import Call, call

OPEN = {"type": "object", "additionalProperties": True}


def failed(status, output=""):
    return "error", f"failed: its script exited with status {status}\n{output}".removesuffix(
        "" if output else "\n"
    )


def test_bash_stops_at_the_first_failure_and_a_closed_pipe_is_none(toolrun, server):
    expected = {
        "echo a; false; echo b": failed(1, "a\n"),
        "(exit 3) | cat; echo b": failed(3),
        "yes | head -1": ("ok", "y\n"),
        "yes | head -1; echo on": ("ok", "y\non\n"),
        "yes | head -1; echo on; false; echo no": failed(1, "y\non\n"),
        "(exit 4) | yes | head -1; echo no": failed(4, "y\n"),
        "yes | { head -1; exit 5; }; echo no": failed(5, "y\n"),
        "yes | head -1; (false; echo no); echo no": failed(1, "y\n"),
        "yes | head -1; { false; echo no; } | cat": failed(1, "y\n"),
        "f() { yes | head -1; }; f; f; false; echo no": failed(1, "y\ny\n"),
        'x=$(yes | head -1); echo "$x!"': ("ok", "y!\n"),
        "for i in 1 2; do yes | head -1; done; echo on": ("ok", "y\ny\non\n"),
        "set -euo pipefail\nyes | head -1\necho on": ("ok", "y\non\n"),
        "set +e; false; yes | head -1; false; echo on": ("ok", "y\non\n"),
        "false | cat || echo handled": ("ok", "handled\n"),
        "trap 'echo bye' EXIT; exit 2": failed(2, "bye\n"),
        "#!/usr/bin/env bash\nfalse\necho no": failed(1),
        "#!/bin/sh\nfalse\necho on": ("ok", "on\n"),
        "#!/usr/bin/env python\nprint(6 * 7)": ("ok", "42\n"),
        "#!/no/such/program\n": ("error", "could not start: /no/such/program: No such file or directory"),
    }

    assert run_each(toolrun, server, "shell", expected) == expected


def test_the_result_is_stdout_then_stderr_and_never_empty(toolrun, server):
    expected = {
        "echo out; echo err >&2": ("ok", "out\nstderr:\nerr\n"),
        "printf out; printf err >&2": ("ok", "out\nstderr:\nerr"),
        r"printf 'caf\351 \303\251'": ("ok", "caf\ufffd é"),
        "cat": ("ok", "success"),
        "echo": ("ok", "success"),
    }

    assert run_each(toolrun, server, "shell", expected) == expected
    assert run_each(toolrun, server, "shell", ["true"], read_only=True) == {"true": ("ok", "(no output)")}


def test_an_error_names_the_line_of_the_script(toolrun, server):
    toolrun.tool("typo", "echo one\nno-such-command")

    assert "line 2: no-such-command: command not found" in results(toolrun, server, "typo")[0]


def test_arguments_are_data(toolrun, server):
    toolrun.tool("echo", 'printf "<%s>" "$ARG_TEXT"', {"text": "string"}, max_output=3_000_000)
    nasty = "$(touch x) `touch x` '; touch x; ' \" \\ %s * -n \x01\x7f 日本語 \r\n\n"
    texts = [nasty, "", nasty * 20_000, "x" * (128 * 1024 - 9), "x" * (128 * 1024 - 10)]
    calls = [call("echo", text=text) for text in texts]

    assert results(toolrun, server, *calls, flags=["--no-compact"]) == [f"<{t}>" for t in texts]
    assert toolrun.read("x") is None


def test_other_values_arrive_as_json_and_absent_ones_are_unset(toolrun, server):
    toolrun.tool("show", "env | grep ^ARG_ | LC_ALL=C sort", OPEN)
    toolrun.tool("file", 'cat "$TOOL_ARGS_FILE"', OPEN)
    toolrun.tool("remove", 'echo "build/$ARG_STALE"')
    arguments = {"dry-run": True, "n": 1.5, "list": ["é"], "nothing": None}

    shown, file, removed = results(
        toolrun,
        server,
        call("show", **arguments),
        call("file", **arguments),
        "remove",
        env={"ARG_STALE": "x"},
    )

    assert shown == 'ARG_DRY_RUN=true\nARG_LIST=["é"]\nARG_N=1.5\n'
    assert json.loads(file) == arguments
    assert "ARG_STALE: unbound variable" in removed


def test_values_that_together_pass_the_system_limit_all_arrive(toolrun, server):
    script = 'for name in "${!ARG_@}"; do printf %s "${!name}"; done | wc -c | tr -d " "'
    toolrun.tool("count", script, OPEN)

    assert results(toolrun, server, call("count", **{f"v{n}": "x" * 100_000 for n in range(30)})) == [
        "3000000\n"
    ]


def test_a_value_that_no_variable_can_hold_is_refused_unless_the_script_reads_the_file(toolrun, server):
    toolrun.tool("variable", 'touch ran; echo "${ARG_TEXT:-}"', OPEN)
    toolrun.tool("posix", '#!/bin/sh\ntouch ran; echo "$ARG_TEXT"', OPEN)
    toolrun.tool("file", 'cat "$TOOL_ARGS_FILE"', OPEN)

    nul, surrogate, clash, long, file = run_calls(
        toolrun,
        server,
        call("variable", text="a\0b"),
        Call("variable", '{"text": "\\udc80"}'),
        call("variable", text="a", TEXT="b"),
        call("posix", text="x" * 200_000),
        call("file", text="a\0b"),
    )

    assert "NUL" in nul["result"]
    assert "surrogate" in surrogate["result"]
    assert "more than one" in clash["result"]
    assert "too long" in long["result"]
    assert toolrun.read("ran") is None
    assert json.loads(file["result"]) == {"text": "a\0b"}


def test_a_script_runs_where_toolrun_started_unless_it_has_a_cwd(toolrun, server):
    toolrun.write("tools.d/data/here.txt", "inside")
    toolrun.tool("plain", 'pwd -P; cd "$TOOL_DIR"; pwd -P')
    toolrun.tool("moved", "cat here.txt", cwd="data")
    toolrun.tool("lost", "true", cwd="missing")

    plain, moved, lost = results(toolrun, server, "plain", "moved", "lost")

    assert plain.splitlines() == [str(toolrun.cwd.resolve()), str(toolrun.cwd.resolve() / "tools.d")]
    assert moved == "inside"
    assert "missing: No such file or directory" in lost


def test_returns_files_sends_what_the_script_names(toolrun, server):
    toolrun.write("a dot.png", PNG)
    toolrun.write("notes.txt", "hello")
    toolrun.tool("good", "echo a dot.png; echo; echo notes.txt", returns="files")
    toolrun.tool("pipe", "mkfifo queue; echo queue", returns="files")
    server.script([call("good"), call("pipe")], "Done")

    good, pipe = toolrun("once", "--json", "go", code=0).json["calls"]

    assert good["result"] == '[attached: a dot.png]\n<file name="notes.txt">\nhello\n</file>'
    assert len(server.last.media) == 1
    assert pipe["result"] == "pipe returned the path 'queue', which is not a file"


def test_an_editor_fails_at_once_unless_the_handler_chooses_one(toolrun, server):
    waits = "sleep 600 #"
    toolrun.write(toolrun.home / ".gitconfig", f'[user]\nname=a\nemail=a@b\n[core]\neditor="{waits}"\n')
    commit = "git commit -q --allow-empty"
    toolrun.tool("plain", f"git init -q; {commit}")
    toolrun.tool("own", f"{commit}; git log -1 --format=%s", env={"GIT_EDITOR": "echo own >"})
    toolrun.tool("inline", "git -c core.editor=true commit -q --allow-empty --amend")
    toolrun.tool(
        "general", "git config --global --unset core.editor; git var GIT_EDITOR", env={"EDITOR": "mine"}
    )
    toolrun.tool(
        "others", 'echo "$PAGER $GIT_PAGER $GIT_TERMINAL_PROMPT $SSH_ASKPASS ${SVN_EDITOR:-$VISUAL}"'
    )
    env = dict.fromkeys(["GIT_EDITOR", "VISUAL", "SVN_EDITOR", "PAGER", "SSH_ASKPASS"], waits)

    plain, *others = results(toolrun, server, "plain", "own", "inline", "general", "others", env=env)

    assert "Please supply the message" in plain
    assert others == ["own\n", "success", "mine\n", "cat cat 0 false false\n"]
