"""Every example and link in the manual holds."""

import json
import re
import shlex
import subprocess

import pytest
import typer
import yaml
from support.manual import FENCE, PAGES, ROOT, blocks, code_in, read

from toolrun.cli.app import app
from toolrun.config.file import check_file
from toolrun.lint import validate
from toolrun.model.output_schema import OutputSchema

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
# The files that the examples' Python handlers point at.
HANDLER_FILES = {
    "shop.py": "def order(item, size='small', note=None): ...",
    "tools.d/weather.py": "def forecast(): ...",
}


def commands_in(script):
    """The arguments of each `toolrun` in a shell script."""
    for line in script.replace("\\\n", " ").splitlines():
        if found := re.search(r"(?:^|\s)toolrun (.*)", line.partition("# ")[0]):
            words = shlex.shlex(found[1], posix=True, punctuation_chars=True)
            words.whitespace_split = True
            words = [*words, "|"]
            yield words[: next(at for at, word in enumerate(words) if word in ("|", "||", "&&", ">", ":::"))]


def parse(arguments):
    """Read a command line as toolrun does, and run nothing."""
    command, context = typer.main.get_command(app), None
    while hasattr(command, "resolve_command"):
        context = command.context_class(command, parent=context)
        name, command, arguments = command.resolve_command(context, arguments)
    command.make_context(name, arguments, parent=context)


@each_page
def test_every_command_line_parses(page):
    for block in blocks(read(page), "sh"):
        subprocess.run(["bash", "-n"], input=block.text.encode(), check=True)
        for arguments in commands_in(block.text):
            parse(arguments)


def test_a_mistake_in_a_command_line_would_be_noticed():
    (arguments,) = commands_in("git diff | uv run toolrun sessions list \\\n  --there > out  # a comment")

    with pytest.raises(typer.TyperException, match="--there"):
        parse(arguments)


@each_page
def test_every_json_example_parses(page):
    for block in blocks(read(page), "json", "jsonl"):
        for document in block.text.splitlines() if block.language == "jsonl" else [block.text]:
            assert isinstance(json.loads(document), dict)


@each_page
def test_every_yaml_example_is_valid_as_what_it_is(page, tmp_path):
    (tmp_path / "tools.d").mkdir()
    for path, source in HANDLER_FILES.items():
        (tmp_path / path).write_text(source)
    file = tmp_path / "tools.d/example.yaml"
    # An example with a report below it is wrong on purpose; tests/lint/test_docs.py checks those.
    text = re.sub(r"```yaml\n[^`]*```(?=\n\n```text\nexample\.yaml:)", "", read(page))

    for block in blocks(text, "yaml"):
        value = yaml.safe_load(block.text)
        file.write_text(block.text)
        if block.path == "config.yaml":
            assert check_file(str(file)) == []
        elif ".schema." in (block.path or ""):
            OutputSchema.load(str(file))
        elif "jobs" in value:
            steps = [step for job in value["jobs"].values() for step in job["steps"]]
            for arguments in commands_in("\n".join(step.get("run", "") for step in steps)):
                parse(arguments)
        elif page.name == "tutorial.md" or block.path in ("tools.d/triage.yaml", "tools.d/awake.yaml"):
            pass  # not whole by itself; the test that follows its page validates its folder
        elif not ("apiVersion" in value or "repos" in value):
            is_fragment = list(value) == ["handler"]
            ignored = {"no-description", "todo-handler"} if is_fragment else set()
            assert validate([str(file)], ["openai", "anthropic"], ignored).diagnostics == [], block.text


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", FENCE.sub("", read(page)))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCE.sub("", read(page))):
        file = page.parent / (target or page.name)
        assert file.exists(), target
        assert not anchor or anchor in anchors(file), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\((docs/[\w-]+\.md)\)", read("README.md").partition("## Manual")[2]))

    assert listed == {f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md")}


def test_the_architecture_names_files_that_exist():
    names = code_in(FENCE.sub("", read("docs/architecture.md")))
    paths = [name for name in names if re.fullmatch(r"[\w.]+/[\w./-]*|\w+\.py", name)]

    assert paths
    assert [p for p in paths if not ((ROOT / p).exists() or (ROOT / "src/toolrun" / p).exists())] == []
