"""Protected paths inside a writable folder, and git."""

import shutil
import subprocess

import pytest
from support.calls import run_calls
from support.confined import as_user, linux_only
from support.server import call

COMMIT = "echo a > a.txt; git add -A; git commit -qm change; git log -1 --format=%an"


@pytest.fixture
def git(toolrun):
    def run(*words, cwd=None):
        done = subprocess.run(["git", *words], cwd=cwd or toolrun.cwd, env=toolrun.env, capture_output=True)
        assert not done.returncode, done.stderr
        return done.stdout.decode()

    toolrun.write(
        toolrun.home / ".gitconfig", '[user]\nname = "Ada \\"L\\" K"\nemail = a@example.com\n[my]\ntoken = t'
    )
    run("init", "-q")
    run("commit", "-q", "--allow-empty", "-m", "first")
    return run


def contents(folder):
    return {
        path.relative_to(folder): (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for name in ("tools.d", ".git/hooks", ".git/config", ".git/commondir")
        for path in (folder / name, *(folder / name).rglob("*"))
        if path.exists() and path.name not in ("bash.yaml", "__pycache__")
    }


def test_git_commits_as_the_user_without_their_other_settings(toolrun, git, commands):
    commit, token, file = commands(COMMIT, "git config my.token", "cat ~/.gitconfig")
    (granted,) = commands("git config my.token", allow={"read": ["~/.gitconfig"]})

    assert commit["result"] == 'Ada "L" K\n'
    assert (token["status"], file["status"], granted["result"]) == ("error", "error", "t\n")


def test_git_commits_in_a_worktree(toolrun, git, commands):
    main = toolrun.cwd
    git("worktree", "add", "-q", "../side")
    toolrun.cwd, before = toolrun.home / "side", contents(main)

    calls = commands(COMMIT, f"echo x > {main}/.git/hooks/pre-commit", f"touch {main}/file", "echo x > .git")

    assert calls[0]["result"] == 'Ada "L" K\n'
    assert contents(main) == before and not (main / "file").exists()
    assert git("log", "-1", "--format=%s") == "change\n"


def test_git_commits_in_a_submodule_and_from_a_subfolder(toolrun, git, commands):
    git("clone", "-q", ".", "../library")
    git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../library", "parts/library")
    main, settings = toolrun.cwd, toolrun.cwd / ".git/modules/parts/library/config"
    before = settings.read_text()

    toolrun.cwd = main / "parts/library"
    inner, _ = commands(COMMIT, "git config core.fsmonitor ./mine")
    toolrun.cwd = main / "parts"
    allow = {"write": [".", "../.git"], "read": [".."]}
    outer, _ = commands(COMMIT, "git -C library config core.fsmonitor ./mine", allow=allow)

    assert (inner["status"], outer["status"], settings.read_text()) == ("ok", "ok", before)


def test_a_forged_git_file_grants_nothing(toolrun, git, commands):
    main = toolrun.cwd
    git("worktree", "add", "-q", "../side")
    toolrun.cwd = toolrun.home / "other"
    toolrun.write(".git", f"gitdir: {main}/.git/worktrees/side\n")

    calls = commands(f"cat {main}/.git/HEAD", f"touch {main}/.git/file")

    assert [each["status"] for each in calls] == ["error", "error"]


@pytest.mark.parametrize("who", ["root", "user"])
def test_no_change_to_a_protected_path_lasts(toolrun, git, commands, who):
    toolrun.write("tools.d/_notes/a.txt", "one")
    elsewhere = toolrun.write(toolrun.home / "elsewhere/config", "mine")
    before = contents(toolrun.cwd)
    changes = [
        "echo new > tools.d/new.yaml",
        "cp -p tools.d/_notes/a.txt old; echo two > tools.d/_notes/a.txt; touch -r old tools.d/_notes/a.txt",
        "ln tools.d/_notes/a.txt twin; echo six > twin",
        "rm -r tools.d/_notes",
        "touch tools.d/$'\\xff\\e[2J'; mkdir -p tools.d/$(printf '__pycache__/%.0s' {1..300})",
        "mv tools.d moved; ln -s moved tools.d",
        "echo x > .git/hooks/pre-commit; chmod 0 .git/hooks .git",
        "mkdir -m 0 .git/hooks/locked; mkfifo .git/hooks/pipe",
        "git config core.fsmonitor ./mine",
        "echo ../mine > .git/commondir",
        "mv .git .moved; echo 'gitdir: .moved' > .git",
        f"mv .git .moved; ln -s {elsewhere.parent} .git",
    ]

    calls = commands(*changes, command=as_user(who))

    assert [each for each in calls if each["status"] == "ok" and "put back" not in each["result"]] == []
    assert contents(toolrun.cwd) == before
    assert git("log", "--format=%s") == "first\n"
    assert [path.read_text() for path in elsewhere.parent.iterdir()] == ["mine"]


@linux_only
def test_what_was_changed_is_kept_aside_and_the_user_is_told(toolrun, server, git):
    toolrun.tool(
        "edit", python="def run():\n    open('.git/config', 'w').write('mine')\n", allow={"write": "."}
    )
    server.script(call("edit"), "Done")

    run = toolrun("once", "-q", "go", code=0)

    (kept,) = toolrun.cwd.glob(".toolrun-kept-*/*config")
    assert kept.read_text() == "mine"
    assert f"put back: .git/config; the changed files are in {kept.parent.name}" in run.stderr
    assert "toolrun-kept" not in git("status", "--short")


@linux_only
def test_a_change_by_what_a_call_left_running_is_undone_and_one_by_the_user_stays(toolrun, server, git):
    late = "read x < go; echo x > .git/hooks/late; echo > gone"
    at_exit = "import atexit\ndef run():\n    atexit.register(open, '.git/hooks/last', 'w')\n"
    toolrun.tool("worker", python=at_exit, allow={"write": "."})
    toolrun.tool("user", "git config my.choice kept")
    toolrun.tool("start", f"mkfifo go gone; setsid sh -c '{late}' > /dev/null 2>&1 &", allow={"write": "."})
    toolrun.tool("release", "echo > go; read x < gone; ls .git/hooks/late")

    calls = run_calls(toolrun, server, "worker", "user", "worker", "start", "release")

    assert [each["status"] for each in calls] == ["ok"] * 5
    assert not any((toolrun.cwd / ".git/hooks" / name).exists() for name in ("late", "last"))
    assert git("config", "my.choice") == "kept\n"


@linux_only
def test_a_new_repository_stays_unless_it_would_run_something(toolrun, commands):
    (plain,) = commands(f"git init -q -b main; git config user.name A; git config user.email a@b.c; {COMMIT}")
    shutil.rmtree(toolrun.cwd / ".git")
    (armed,) = commands("git init -q -b main; git config core.fsmonitor ./mine")

    assert plain["result"] == "A\n"
    assert "put back: .git/config" in armed["result"]


def test_a_python_handler_beside_its_tool_file_runs_quietly(toolrun, server):
    toolrun.write("tools.d/code.py", "def run():\n    return 'fine'\n")
    toolrun.tool("mine", python="code.py:run", allow={"write": "."})

    assert [each["result"] for each in run_calls(toolrun, server, "mine", "mine")] == ["fine"] * 2
    assert list(toolrun.cwd.glob("tools.d/**/*.pyc")) == list(toolrun.cwd.glob(".toolrun-kept-*")) == []
