"""The example tools that look: read_file, search_files and list_files."""

import os
import random
import shutil
import subprocess
import sys

import pytest
from support.server import call

from toolrun.importer import examples

MEGABYTE = 1 << 20
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


@pytest.fixture
def git(toolrun):
    def run(*arguments):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *arguments]
        done = subprocess.run(command, cwd=toolrun.cwd, env=toolrun.env, capture_output=True, check=True)
        return done.stdout.decode()

    return run


def test_text_is_found_and_read_however_it_was_saved(toolrun, results):
    saved = {
        "bom": b"\xef\xbb\xbfkey\n",
        "crlf": b"a\r\nkey\r\n",
        "latin": b"caf\xe9\nkey\n",
        "open": b"a\nkey",
    }
    for name, content in saved.items():
        toolrun.write(name, content)
    toolrun.write("empty", "")

    found, beyond, empty, *read = results(
        call("search_files", pattern="^key$"),
        call("read_file", path="open", first_line=3),
        call("read_file", path="empty"),
        *(call("read_file", path=name) for name in saved),
    )

    assert found == "bom:1:key\ncrlf:2:key\nlatin:2:key\nopen:2:key"
    assert [text.strip() for text in read] == ["key", "a\r\nkey", "caf\ufffd\nkey", "a\nkey"]
    assert "ends at line 2" in beyond
    assert empty == "(no output)"


def test_what_is_skipped_is_named(toolrun, results, unprivileged):
    toolrun.write("wide.txt", "key".encode("utf-16"))
    toolrun.write("closed.txt", "key").chmod(0)
    shut = toolrun.write("shut/a.txt", "key").parent
    shut.chmod(0)

    found, listed = results(call("search_files", pattern="key"), call("list_files"), preexec_fn=unprivileged)
    shut.chmod(0o700)

    assert found.splitlines() == [
        "no line matches",
        "[skipped closed.txt: Permission denied]",
        "[skipped wide.txt is not UTF-8 text: it is binary, or UTF-16]",
        "[skipped shut: Permission denied]",
    ]
    assert listed == "closed.txt\nwide.txt\n[skipped shut: Permission denied]"


def test_a_long_result_stops_at_a_whole_line_and_says_so(toolrun, results):
    toolrun.write("log", ("x" * 99 + "\n") * 1000)

    read, found = results(call("read_file", path="log"), call("search_files", pattern="x"))

    assert read == ("x" * 99 + "\n") * 450 + "[stopped after line 450 of 1000]"
    assert found.startswith("log:1:x") and found.endswith(
        "x\n[there are more; narrow the folder or the pattern]"
    )


def test_a_long_line_is_searched_across_its_pieces(toolrun, results):
    toolrun.write("a", "<" + "x" * (MEGABYTE - 3) + "needle" + "x" * 2 * MEGABYTE + ">\r\nend\n")

    needle, last, edges, end, read = results(
        *(call("search_files", pattern=pattern) for pattern in ("needle", ">$", r"^x|x$|\bx{9}\b", "end")),
        call("read_file", path="a"),
    )

    assert needle == f"a:1:…{'x' * 500}needle{'x' * 494}…"
    assert last == f"a:1:…{'x' * 999}>"
    assert edges.startswith("no line matches\n[skipped a:1: any match of over")
    assert end.startswith("a:2:end\n")
    assert "[line 1 of 2 is cut here" in read


def test_a_private_key_is_noticed_anywhere_in_a_large_file(toolrun, results):
    toolrun.write("a", "hunter\n" + "x" * (MEGABYTE - 20) + "\n-----BEGIN RSA PRIVATE KEY-----\n")

    assert "holds a private key" in results(call("read_file", path="a", max_lines=1))[0]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a memory limit")
def test_files_and_lines_can_be_larger_than_memory(toolrun, results):
    python = toolrun.write(
        toolrun.home / "small/bin/python", f'#!/bin/sh\nulimit -v 80000\nexec {sys.executable} "$@"'
    )
    python.chmod(0o755)
    with (toolrun.cwd / "binary").open("wb") as binary:
        binary.truncate(3 << 30)
    for name, end in {"lines": b"\n", "line": b" "}.items():
        with (toolrun.cwd / name).open("wb") as file:
            file.writelines([b"x" * 999 + end] * 100_000 + [b"needle"])

    head, cut, found, *changed = results(
        call("read_file", path="lines", max_lines=5),
        call("read_file", path="line"),
        call("search_files", pattern="needle"),
        *(call("replace_in_file", path=name, old="needle", new="pin") for name in ("lines", "line")),
        env={"VIRTUAL_ENV": toolrun.home / "small"},
    )
    sizes = [(toolrun.cwd / name).stat().st_size for name in ("lines", "line")]
    for file in toolrun.cwd.iterdir():
        file.unlink()

    assert head.endswith("[stopped after line 5 of 100001]") and "is cut here" in cut
    assert " needle\nlines:100001:needle\n[skipped binary is not" in found
    assert (changed, sizes) == (["changed lines", "changed line"], [100_000_003] * 2)


def test_a_pattern_that_never_ends_is_stopped(toolrun):
    folder = shutil.copytree(examples.tools_folder(), toolrun.home / "tools")
    tool = folder / "search_files.yaml"
    tool.write_text(tool.read_text().replace("timeout: 60", "timeout: 0.5"))
    toolrun.write("a", "a" * 80 + "!")

    run = toolrun("call", "search_files", "pattern=^(a+)+$", "-t", folder, code=1)

    assert "timed out" in run.stdout + run.stderr
    assert toolrun.leftovers() == []


@needs_git
@pytest.mark.parametrize("kind", ["repository", "plain", "damaged"])
def test_gitignore_is_followed_unless_asked_otherwise(toolrun, results, git, kind):
    toolrun.write(".gitignore", "venv/\n*.log\n!keep.log\n")
    for name in ("src/a.py", "src/a.log", "src/keep.log", "venv/lib/b.py", "venv/lib/b.log"):
        toolrun.write(name, "word")
    if kind != "plain":
        git("init")
    if kind == "damaged":
        toolrun.write(".git/config", "[")

    listed, found, inner, named, everything = results(
        call("list_files"),
        call("search_files", pattern="word"),
        call("list_files", folder="src"),
        call("list_files", folder="venv/lib"),
        call("search_files", pattern="word", include_ignored=True),
    )

    assert (listed, inner) == (".gitignore\nsrc/a.py\nsrc/keep.log", "src/a.py\nsrc/keep.log")
    assert found == "src/a.py:1:word\nsrc/keep.log:1:word"
    assert named == "venv/lib/b.log\nvenv/lib/b.py"
    assert len(everything.splitlines()) == 5


@needs_git
def test_the_listing_is_gits_own_in_each_nested_repository(toolrun, results, git):
    choose, expected = random.Random(1), set()
    rules = ["a", "/b", "c/", "*.o", "!x.o", "a/**/y", "*", "!*/", "!a", "b/*"]
    for repository in map(str, range(15)):
        folders = ["/".join([repository, *choose.choices("abc", k=choose.randrange(4))]) for _ in range(12)]
        files = [toolrun.write(f"{folder}/{choose.choice(['x.o', 'y', 'é z'])}", "") for folder in folders]
        for folder in (repository, *folders[:2]):
            toolrun.write(f"{folder}/.gitignore", "\n".join(choose.sample(rules, 2)))
        git("init", repository)
        git("-C", repository, "add", "--force", *files[:2])
        names = git("-C", repository, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        expected |= {f"{repository}/{name}" for name in names.split("\0") if name}

    assert set(results(call("list_files"))[0].splitlines()) == expected


@needs_git
def test_a_working_folder_that_a_repository_above_ignores_is_listed(toolrun, results, git):
    git("init")
    toolrun.write(".gitignore", "*")
    for name in ("a/b/.gitignore", "a/b/out", "a/b/source"):
        toolrun.write(name, "out")

    assert results(call("list_files"), cwd="a/b") == [".gitignore\nsource"]


@needs_git
@pytest.mark.parametrize("setting", ["core.fsmonitor", "remote.origin.uploadpack"])
def test_a_repositorys_config_runs_no_program(toolrun, results, git, setting):
    toolrun.write("a", "")
    toolrun.write(".gitignore", "out")
    git("init")
    git("add", ".gitignore")
    if setting != "core.fsmonitor":  # a partial clone, which would fetch the .gitignore that it lacks
        blob = git("rev-parse", ":.gitignore").strip()
        git("update-index", "--skip-worktree", ".gitignore")
        for name in (".gitignore", f".git/objects/{blob[:2]}/{blob[2:]}"):
            (toolrun.cwd / name).unlink()
        git("config", "remote.origin.url", toolrun.home)
        git("config", "remote.origin.promisor", "true")
    git("config", setting, f"touch {toolrun.home}/ran; false")

    [listed] = results(call("list_files"))

    assert "a" in listed.splitlines()
    assert not (toolrun.home / "ran").exists()


def test_a_folder_is_listed_without_git(toolrun, results):
    toolrun.write("a", "")
    toolrun.write("node_modules/b", "")

    assert results(call("list_files"), env={"PATH": os.path.dirname(sys.executable)}) == ["a"]
