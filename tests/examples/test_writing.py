"""The example tools that write: create_file and replace_in_file."""

import json
import os
import random
import resource
import shutil
import signal
import stat
import subprocess

import pytest
from support.cli import COMMAND, eventually
from support.server import call

from toolrun.importer import examples

TOOLS = ("--tools", examples.tools_folder())
MEGABYTE = 1 << 20


def test_editing_keeps_line_ends_modes_and_links(toolrun, results):
    script = toolrun.write("run.bat", "\ufeffone\r\ntwo\r\nooo")
    script.chmod(0o751)
    (toolrun.cwd / "link").symlink_to("run.bat")

    _, _, twice, _, part = results(
        call("replace_in_file", path="link", old="one\ntwo", new="1\n\\2"),
        call("replace_in_file", path="link", old="\n\\2", new="\n2\n3"),
        call("replace_in_file", path="link", old="oo", new=""),
        call("create_file", path="a/b.txt", content="é\r\nb\nc"),
        call("read_file", path="a/b.txt", first_line=2, max_lines=1),
    )

    assert toolrun.read("run.bat") == "\ufeff1\r\n2\r\n3\r\nooo"
    assert stat.S_IMODE(script.stat().st_mode) == 0o751
    assert "2 times" in twice
    assert (toolrun.read("a/b.txt"), part) == ("é\r\nb\nc", "b\n[stopped after line 2 of 3]")


@pytest.mark.parametrize("names", [["list"], ["list", "link"]], ids=["plain", "hard link"])
def test_edits_of_one_file_at_the_same_time_are_all_kept(toolrun, server, names):
    rows = range(200)
    file = toolrun.write("list", "".join(f"todo {row}.\n" for row in rows))
    for name in names[1:]:
        os.link(file, toolrun.cwd / name)

    def model(request):
        if request.results:
            return request.results[0]
        row = int(request.user_texts[0])
        return call(
            "replace_in_file", path=names[row % len(names)], old=f"todo {row}.", new=f"finished {row}."
        )

    server.script(*[model] * 2 * len(rows))
    run = toolrun("batch", "-", "-o", "-", "--yes", *TOOLS, stdin="".join(f"{row}\n" for row in rows), code=0)

    assert [json.loads(line)["answer"][:7] for line in run.stdout.splitlines()] == ["changed"] * len(rows)
    assert toolrun.read("list") == "".join(f"finished {row}.\n" for row in rows)
    assert sorted(os.listdir(toolrun.cwd)) == sorted(names)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize("mode, as_root", [(0o6755, True), (0o666, False)])
def test_an_edit_keeps_another_owner(toolrun, results, unprivileged, mode, as_root):
    file = toolrun.write("theirs", "old text")
    os.chown(file, 1234, 5678)
    file.chmod(mode)

    results(
        call("replace_in_file", path="theirs", old="old ", new=""),
        preexec_fn=None if as_root else unprivileged,
    )

    status = file.stat()
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (1234, 5678, mode)
    assert file.read_text() == "text"


@pytest.mark.parametrize("new", ["", "much longer"])
def test_an_edit_keeps_hard_links_and_setuid(toolrun, results, unprivileged, new):
    file = toolrun.write("a", "(old)")
    file.chmod(0o4755)
    os.link(file, toolrun.cwd / "b")

    results(call("replace_in_file", path="a", old="old", new=new), preexec_fn=unprivileged)

    assert toolrun.read("a") == toolrun.read("b") == f"({new})"
    assert stat.S_IMODE(file.stat().st_mode) == 0o4755


def test_an_edit_keeps_extended_attributes(toolrun, results):
    file = toolrun.write("a", "old")
    try:
        os.setxattr(file, "user.colour", b"red")
    except (AttributeError, OSError):
        pytest.skip("no extended attributes here")

    results(call("replace_in_file", path="a", old="old", new="new"))

    assert (file.read_text(), os.getxattr(file, "user.colour")) == ("new", b"red")


def test_the_permissions_of_the_file_decide_and_not_those_of_its_folder(toolrun, results, unprivileged):
    toolrun.write("fixed", "old").chmod(0o444)
    toolrun.write("shut/open", "old").parent.chmod(0o555)

    refused, _ = results(
        *(call("replace_in_file", path=path, old="old", new="new") for path in ("fixed", "shut/open")),
        preexec_fn=unprivileged,
    )

    assert "Permission denied" in refused
    assert (toolrun.read("fixed"), toolrun.read("shut/open")) == ("old", "new")


def test_a_write_that_fails_leaves_nothing_and_can_be_tried_again(toolrun, results):
    toolrun.write("kept", "old")
    large = "x" * 20_000
    calls = (
        call("create_file", path="a/b/new", content=large),
        call("replace_in_file", path="kept", old="old", new=large),
    )

    failed = results(
        *calls,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)),
        env={"PYTHONDONTWRITEBYTECODE": "1"},
    )

    assert all("File too large" in result for result in failed)
    assert (os.listdir(toolrun.cwd), toolrun.read("kept")) == (["kept"], "old")
    assert results(*calls, umask=0o027) == ["created a/b/new", "changed kept"]
    assert toolrun.read("a/b/new") == large
    assert stat.S_IMODE((toolrun.cwd / "a/b/new").stat().st_mode) == 0o640


def test_a_disk_that_fills_while_a_linked_file_grows_leaves_it_as_it_was(toolrun):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("cannot mount a small disk here")
    (toolrun.cwd / "disk").mkdir()
    script = 'mount -t tmpfs -o size=128k none disk && cd disk && echo old >a && ln a b && "$@"; ls -A; cat b'
    on_small_disk = ["unshare", "-rm", "sh", "-c", script, "sh", *COMMAND]
    arguments = ["path=a", "old=old", "new=" + "x" * 80_000]

    run = toolrun("call", "replace_in_file", *arguments, "--yes", *TOOLS, command=on_small_disk)

    assert "No space left" in run.stdout + run.stderr
    assert run.stdout.endswith("a\nb\nold\n")


@pytest.mark.parametrize("trouble", ["stopped", "written to"])
def test_an_edit_that_is_disturbed_changes_nothing(toolrun, trouble):
    file = toolrun.write("a", "x" * 500_000)
    arguments = ["path=a", "old=x", "new=y", "replace_all=true"]
    process = toolrun.start("call", "replace_in_file", *arguments, "--yes", *TOOLS)
    eventually(lambda: list(toolrun.cwd.glob(".toolrun-draft-*")))

    if trouble == "stopped":
        process.send_signal(signal.SIGTERM)
    else:
        with file.open("a") as log:
            log.write("!")

    assert process.finish().code == (143 if trouble == "stopped" else 1)
    assert (os.listdir(toolrun.cwd), set(file.read_text()) - {"!"}) == (["a"], {"x"})


def test_counting_and_replacing_agree(toolrun, results):
    toolrun.write("two", "a\rname\nname\n")
    toolrun.write("one", "a\rname\n")

    two, _ = results(*(call("replace_in_file", path=path, old="name", new="x") for path in ("two", "one")))

    assert "2 times" in two and "replace_all" in two
    assert (toolrun.read("two"), toolrun.read("one")) == ("a\rname\nname\n", "a\rx\n")


def test_one_call_renames_every_occurrence(toolrun, results):
    toolrun.write("a.py", "total += 1\n" * 10)

    done, absent = results(
        *(call("replace_in_file", path="a.py", old="total", new="n", replace_all=True) for _ in "12")
    )

    assert (done, toolrun.read("a.py")) == ("changed a.py in 10 places", "n += 1\n" * 10)
    assert "0 times" in absent


def test_replacing_all_is_pythons_replace_also_where_a_file_is_read_in_pieces(toolrun, results):
    choose = random.Random(1)
    calls, expected = [], {}
    for number in range(40):
        text, old = ("".join(choose.choices("aaé\n", k=size)) for size in (30, choose.randint(1, 3)))
        text = "-" * (MEGABYTE - choose.randrange(30)) + text + old
        line_end = choose.choice(["\n", "\r\n"]) if "\n" in text else "\n"
        toolrun.write(f"f{number}", text.replace("\n", line_end))
        calls.append(call("replace_in_file", path=f"f{number}", old=old, new="<\n>", replace_all=True))
        expected[f"f{number}"] = text.replace(old, "<\n>").replace("\n", line_end)

    results(*calls)

    assert [name for name, text in expected.items() if toolrun.read(name) != text] == []


def test_an_edit_keeps_bytes_that_are_not_utf8(toolrun, results):
    file = toolrun.write("a.c", b"// caf\xe9\nint old;\n")
    wide = toolrun.write("wide.txt", "old".encode("utf-16"))

    _, stray, refused = results(
        call("replace_in_file", path="a.c", old="old", new="new"),
        call("replace_in_file", path="a.c", old="caf\ufffd", new="a caf\ufffd"),
        call("replace_in_file", path="wide.txt", old="o", new="new"),
    )

    assert (file.read_bytes(), wide.read_text("utf-16")) == (b"// caf\xe9\nint new;\n", "old")
    assert "not UTF-8" in stray and "UTF-16" in refused
