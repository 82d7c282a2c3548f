"""What the example tools refuse to touch."""

import json
import os
import sqlite3

import pytest
from support.server import call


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

    assert listed == "deploy\nnotes.txt"
    assert found == "notes.txt:1:hunting\n[skipped deploy is off limits: it holds a private key]"
    assert all("PermissionError" in result and "hunter" not in result for result in refused)
    assert outside.read_text() == toolrun.read(".env") == "hunter"
    assert not list(toolrun.cwd.parent.rglob("made"))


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


def test_protected_paths_can_be_read_but_not_written_by_any_name(toolrun, results):
    root = toolrun.cwd.resolve()
    for name in ("my: tools/deep/a.yaml", "handler.py", "linked.yaml", "shared/b.yaml", "free.txt"):
        toolrun.write(name, "old")
    links = {
        "door": "my: tools",
        "dangling": "later/x.yaml",
        "my: tools/deep/out.yaml": "../../linked.yaml",
        "my: tools/planned.yaml": "../planned.yaml",
        "my: tools/more": "../shared",
        "my: tools/loop": ".",
    }
    for link, target in links.items():
        (root / link).symlink_to(target)
    for link, target in {
        "hard": "my: tools/deep/a.yaml",
        "hard.py": "handler.py",
        "twin": "free.txt",
    }.items():
        os.link(root / target, root / link)
    protected = "\n".join(str(root / name) for name in ("my: tools", "handler.py", "later", "café")) + "\n"
    old = ["my: tools/deep/a.yaml", "door/deep/a.yaml", "hard", "handler.py", "hard.py", "linked.yaml"]
    new = ["my: tools/x", "door/new/x", "later", "a/../later/x", "dangling", "planned.yaml", "shared/x"]
    new += ["LATER/x", "cafe\u0301/x"]
    before = set(root.rglob("*"))

    read, beside, twin, *refused = results(
        call("read_file", path="door/deep/a.yaml"),
        call("create_file", path="later.txt", content=""),
        call("replace_in_file", path="twin", old="old", new="new"),
        *(call("replace_in_file", path=path, old="old", new="new") for path in old),
        *(call("create_file", path=path, content="new") for path in new),
        env={"TOOL_PROTECTED": protected},
    )

    assert (read, beside, twin) == ("old", "created later.txt", "changed twin")
    assert [
        result for result in refused if "is protected" not in result or "ask the user" not in result
    ] == []
    assert {toolrun.read(path) for path in old} == {"old"}
    assert set(root.rglob("*")) - before == {root / "later.txt"}


@pytest.mark.parametrize("protected", ["", "\n"])
def test_an_empty_list_protects_nothing(results, protected):
    assert results(call("create_file", path="a", content=""), env={"TOOL_PROTECTED": protected}) == [
        "created a"
    ]
