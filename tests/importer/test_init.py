"""`toolrun init`, and the example tools that it writes."""

import json
import os
import sqlite3
import stat

import pytest
from support.server import call

from toolrun import examples


@pytest.fixture
def results(toolrun, server):
    """Have a model make these calls to the example tools, and return what it is told."""

    def run(*calls):
        server.script(list(calls), "Done")
        toolrun("once", "go", "--yes", "--tools", examples.tools_folder(), code=0)
        return server.last.results

    return run


def test_init_adds_what_is_missing_and_keeps_what_is_there(toolrun):
    toolrun.write("tools.d/read_file.yaml", "handler: {shell: echo mine}")
    toolrun.write("tools.d/clock.yaml", "{name: current_time, handler: {shell: date}}")

    assert "toolrun list" in toolrun("init", code=0).stderr
    again = toolrun("init", "--json", code=0).json["files"]

    assert {file["status"] for file in again} == {"exists"}
    assert toolrun.read("tools.d/read_file.yaml") == "handler: {shell: echo mine}"
    assert toolrun.read("tools.d/current_time.yaml") is None
    assert toolrun("call", "calculator", "input=-2^2 + 1 / 8", code=0).stdout == "-3.875\n"


def test_init_writes_a_private_configuration_once(toolrun):
    [file] = toolrun("init", "--config", "--json", code=0).json["files"]
    path = toolrun.home / file["path"]

    assert path.read_bytes() == examples.config_file().read_bytes()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.write_text("model: mine\n")
    assert "kept" in toolrun("init", "--config", code=0).stdout
    assert path.read_text() == "model: mine\n"


def test_init_says_what_is_in_its_way(toolrun):
    toolrun.write("tools.d", "a file")

    assert '"tools.d" is not a folder' in toolrun("init", code=2).stderr


def test_the_file_tools_keep_to_the_folder_and_away_from_secrets(toolrun, results):
    outside = toolrun.write(toolrun.home / "outside.txt", "hunter")
    for name in (".env", "app/.ENV.local", ".git/config", "id_ed25519", "site.pem"):
        toolrun.write(name, "hunter")
    toolrun.write("deploy", "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter")
    toolrun.write("notes.txt", "hunting")
    for link, target in {"out": outside, "up": toolrun.home, "alias": ".env", "new": "../made"}.items():
        (toolrun.cwd / link).symlink_to(target)
    os.mkfifo(toolrun.cwd / "pipe")
    secret = [".env", "app/.ENV.local", ".git/config", "id_ed25519", "site.pem", "deploy", "alias"]
    beyond = ["out", "up/outside.txt", "../home/outside.txt", str(outside)]

    listed, found, *refused = results(
        call("list_files"),
        call("search_files", pattern="hunt"),
        *(call("read_file", path=path) for path in secret + beyond),
        *(call("replace_in_file", path=path, old="hunt", new="") for path in secret + beyond),
        *(
            call("create_file", path=path, content="")
            for path in ("new", "up/made", ".git/hooks/x", "a/.env")
        ),
        *(call("search_files", pattern="h", folder=folder) for folder in (".git", "up", "..")),
        call("view_image", path="out"),
        call("query_sqlite", path="out", sql="SELECT 1"),
    )

    assert (listed, found) == ("deploy\nnotes.txt", "notes.txt:1:hunting")
    assert all("PermissionError" in result and "hunter" not in result for result in refused)
    assert outside.read_text() == toolrun.read(".env") == "hunter"
    assert not list(toolrun.cwd.parent.rglob("made"))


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


def test_a_query_reads_one_database_and_changes_nothing(toolrun, results):
    database = sqlite3.connect(toolrun.cwd / "a?b#.db")
    database.executescript("CREATE TABLE t (n, data); INSERT INTO t VALUES (1, x'0102'), (2, NULL)")
    database.close()
    forbidden = ["DROP TABLE t", "ATTACH 'other.db' AS other", "VACUUM INTO 'copy.db'"]

    rows, *refused = results(
        *(
            call("query_sqlite", path="a?b#.db", sql=sql, max_rows=1)
            for sql in ["SELECT * FROM t", *forbidden]
        )
    )

    assert json.loads(rows) == {"columns": ["n", "data"], "rows": [[1, "<2 bytes>"]], "more_rows": True}
    assert all("readonly" in result or "authoriz" in result for result in refused)
    assert [path.name for path in toolrun.cwd.iterdir()] == ["a?b#.db"]
