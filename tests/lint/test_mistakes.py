"""Files that load and run, but not as meant. Each mistake draws one warning, and each near miss none."""

import textwrap
from pathlib import Path

import pytest

PARAMETERS = """
parameters:
  required: [file, force, files, labels, mode, slug, word, day]
  properties:
    file: {type: string}
    note: {anyOf: [{type: string}, {type: 'null'}]}
    force: {type: boolean}
    quiet: {type: boolean}
    files: {type: array, items: {type: string}}
    labels: {type: object}
    mode: {enum: [-r, -n]}
    slug: {type: string, pattern: '^[a-z][\\w-]*$'}
    word: {type: string, pattern: '^[\\w.-]+$'}
    day: {type: string, format: date}
"""


@pytest.fixture
def check(toolrun):
    def run(rule, as_file, mistakes, sound):
        cases = [*mistakes, *sound]
        for number, case in enumerate(cases):
            toolrun.write(f"tools.d/t{number}.yaml", as_file(case))
        found = {case: [] for case in cases}
        report = toolrun("validate", "--json", "--ignore", "no-description,too-many-tools").json
        for each in report["diagnostics"]:
            found[cases[int(Path(each["path"]).stem[1:])]].append(f"{each['severity']} {each['rule']}")
        expected = {case: [f"warning {rule}"] * (case in mistakes) for case in cases}
        assert {case: rules for case, rules in found.items() if rules != expected[case]} == {}

    return run


def script(text):
    return f"{PARAMETERS}handler:\n  shell: |\n{textwrap.indent(text, '    ')}\n"


def handler(text):
    return f"handler:\n{textwrap.indent(text, '  ')}\n"


def schema(text):
    return f"handler: {{shell: date}}\nparameters:\n  properties:\n    a: {text}\n"


def test_an_argument_that_could_be_an_option(check):
    mistakes = [
        'sort "$ARG_FILE"',
        'sort -ru "${ARG_FILE}.txt"',
        'sort -k 2 "$ARG_WORD"',
        'rm -rf "${ARG_NOTE:-build}"',
        'rm ${ARG_NOTE:+"$ARG_NOTE"}',
        'grep -rn "$ARG_FILE" -- .',
        'git log --oneline "$ARG_FILE"',
        'git log -5 --format=%s "$ARG_FILE"',
        'find "$ARG_FILE" -type f',
        'x=$(timeout 5 sudo -u app /usr/bin/curl -fsSL "$ARG_FILE")',
        'f="$ARG_FILE"; sed s/a/b/ "$f"',
        'pandoc "$ARG_FILE"',
    ]
    sound = [
        'sort -- "$ARG_FILE"; sort "./$ARG_FILE"; sort < "$ARG_FILE"',
        'sort "$ARG_MODE" "$ARG_SLUG" "$ARG_DAY" "$ARG_FORCE"',
        'grep -e "$ARG_FILE" x; git commit -am "$ARG_FILE"; curl --url "$ARG_FILE"; sort -k "$ARG_FILE"',
        'git show --end-of-options "$ARG_FILE"; find . -name "$ARG_FILE"',
        'jq --arg f "$ARG_FILE" . x; awk 1 "$ARG_FILE"',
        'echo "$ARG_FILE"; printf %s "$ARG_FILE"; wc -l "$ARG_FILE"; [ -f "$ARG_FILE" ]',
        'python3 x.py "$ARG_FILE"; ./x "$ARG_FILE"; env A="$ARG_FILE" date',
        'case $ARG_FILE in -*) exit 1;; esac; sort "$ARG_FILE"',
        '[[ $ARG_FILE != -* ]] || exit 1; sort "$ARG_FILE"',
        'f=$ARG_FILE; f=./$f; sort "$f"',
        'o="--key=$ARG_FILE"; sort "$o"',
        'show() { echo "$1"; }; show "$ARG_FILE"',
        'list=(sort "$ARG_FILE"\n  rm "$ARG_FILE")',
    ]
    check("argument-as-option", script, mistakes, sound)


def test_a_boolean_taken_for_empty_or_a_number(check):
    mistakes = [
        'if [ -n "$ARG_FORCE" ]; then date; fi',
        '[[ -z "${ARG_QUIET:-}" ]] || date',
        "[[ $ARG_FORCE ]] && date",
        'test "$ARG_FORCE" != "" && date',
        "rm ${ARG_QUIET:+--force} x",
        "flag=${ARG_QUIET:+-q}",
        '[ "$ARG_FORCE" = True ] && date',
        '[ "${ARG_QUIET:-0}" -eq 1 ] && date',
        "((ARG_FORCE)) && date",
        'f="${ARG_QUIET:-}"; [ -n "$f" ] && date',
        '[ -n "$ARG_FORCE" ] && echo "$ARG_FORCE"',
    ]
    sound = [
        '[ "$ARG_FORCE" = true ] && [[ false != "${ARG_QUIET:-false}" ]] && date',
        'if "$ARG_FORCE"; then date; fi',
        "[[ $ARG_FORCE == true || $ARG_FORCE == 1 ]] && date",
        '[ -n "${ARG_QUIET:-}" ] && [ "$ARG_QUIET" = true ] && date',
        'tool ${ARG_QUIET:+--quiet="$ARG_QUIET"}',
        '[ -n "${ARG_FORCE/false/}" ] && date',
        '[ -n "${ARG_NOTE:-}" ] && date',
    ]
    check("boolean-argument", script, mistakes, sound)


def test_json_taken_for_a_bash_array(check):
    mistakes = [
        'tool "${ARG_FILES[@]}"',
        'echo "${ARG_FILES[0]}"',
        'echo "${#ARG_FILES[@]}"',
        'echo "${ARG_LABELS[team]}"',
        'for f in "$ARG_FILES"; do date; done',
        'rm -- "$ARG_FILES"',
    ]
    sound = [
        """mapfile -t items < <(jq -r '.[]' <<< "$ARG_FILES"); rm -- "${items[@]}\"""",
        'curl -d "$ARG_LABELS" host; echo "$ARG_FILES" | jq length',
        """mapfile -t ARG_FILES < <(jq -r '.[]' <<< "$ARG_FILES"); rm -- "${ARG_FILES[@]}\"""",
        'echo "${ARG_FILES}[0]"',
    ]
    check("array-argument", script, mistakes, sound)


def test_commands_that_yaml_folds_into_one(check):
    mistakes = [
        "shell:\n  mkdir -p out\n  ls out",
        "shell: git fetch\n  git status",
        "shell: >\n  cd src\n  mytool --all",
        "shell: >-\n  set -x\n  mytool",
        "shell: 'echo one\n  date'",
        'shell: "uname -a\n  df -h\n  "',
        "shell: >\n  # the time\n  date",
        "shell: >\n  curl -s \\\n  host",
        'shell:\n  n=3\n  echo "$n"',
        "shell:\n  echo start\n  ./build.sh",
        "shell:\n  npm install\n  npm test",
    ]
    sound = [
        "shell: |\n  mkdir -p out\n  ls out",
        "shell: >\n  curl -s\n  -H 'Accept: text/plain'\n  host/path\n  | jq .",
        "shell:\n  mkdir -p out &&\n  ls out;\n  date |\n  wc",
        "shell: >\n  date\n\n  uname",
        "shell: >\n  date\n    uname",
        "shell: >\n  docker run --rm image\n  python x.py",
        "shell: >\n  git -C src\n  diff",
        "shell: >\n  find . -print0 | xargs -0\n  grep x",
        "shell: >\n  timeout 5\n  curl host",
        "shell: >\n  TZ=UTC\n  date",
        "shell: >\n  echo 'today is the\n  date'",
        "shell: >\n  cp -r\n  src\n  ./build.sh",
        "shell: >\n  tool --sort\n  date\n  --all",
        'shell: "date\\n\n  uname"',
    ]
    check("folded-script", handler, mistakes, sound)


def test_a_placeholder_that_nothing_fills(check):
    mistakes = ['echo "Hello {file}"', "curl host/{args.file}", "echo '%(file)s'", "echo '<file>'"]
    sound = [
        """jq -n --arg file "$ARG_FILE" '{file}'""",
        """jq '{file}' "$TOOL_ARGS_FILE\"""",
        "awk '{print}' x; echo {a,b} {other}",
        'file=x; echo "${file}"',
        "#!/usr/bin/env python3\nimport os\nfile = os.environ['ARG_FILE']\nprint(f'{file}')",
    ]
    check("template", script, mistakes, sound)


def test_a_secret_that_a_handler_will_not_get(check, toolrun):
    toolrun.write(
        "tools.d/desk.py",
        """
        import os
        from os import environ, getenv
        TOKEN = environ["DESK_TOKEN"]
        def headers(): return {"key": getenv("DESK_API_KEY")}
        def direct(): return os.environ.get("DESK_TOKEN")
        def by_global(): return TOKEN
        def by_helper(): return headers()
        def plain(): return os.getenv("HOME"), {}.get("DESK_TOKEN")
        def own(): os.environ["OWN_TOKEN"] = "x"; return os.environ["OWN_TOKEN"]
        """,
    )
    toolrun.write("tools.d/loads.py", "import os, dotenv\ndef run(): return os.getenv('DESK_TOKEN')")
    mistakes = [
        "python: desk.py:direct",
        "python: desk:by_global",
        "python: desk.py:by_helper\npass_env: [DESK_TOKEN]",
        "python: |\n  import os\n  def run(): return 'DESK_TOKEN' in os.environ",
        "shell: |\n  #!/usr/bin/env node\n  console.log(process.env.DESK_TOKEN)",
        "shell: |\n  #!/usr/bin/env python3\n  import os; print(os.getenv('DESK_TOKEN'))",
        """shell: ruby -e 'puts ENV["DESK_TOKEN"]'""",
        "shell: printenv DESK_TOKEN",
    ]
    sound = [
        "python: desk.py:direct\npass_env: [DESK_*]",
        "python: desk.py:by_global\nenv: {DESK_TOKEN: '${WORK_TOKEN}'}",
        "python: desk.py:plain",
        "python: desk.py:own",
        "python: loads.py:run",
        "shell: DESK_TOKEN=$(cat x) node -p process.env.DESK_TOKEN",
    ]
    check("withheld-variable", handler, mistakes, sound)


def test_a_file_beside_the_tool_named_without_its_folder(check, toolrun):
    for path in ("helper.sh", "_lib/report.py", "_rows.csv", "both.sh", "../both.sh", "../build.sh"):
        toolrun.write(f"tools.d/{path}", "")
    mistakes = [
        "shell: ./helper.sh",
        "shell: helper.sh",
        "shell: timeout 5 bash helper.sh",
        "shell: python3 -u _lib/report.py",
        "shell: grep x _rows.csv",
        "shell: ./helper.sh\ncwd: _lib",
    ]
    sound = [
        'shell: bash "$TOOL_DIR/helper.sh"',
        'shell: cd "$TOOL_DIR" && ./helper.sh',
        "shell: ./helper.sh\ncwd: .",
        "shell: ./build.sh; ./both.sh; ./elsewhere.sh",
        "shell: echo see helper.sh",
    ]
    check("relative-path", handler, mistakes, sound)


def test_a_keyword_for_another_type(check):
    mistakes = [
        "{type: string, items: {type: string}}",
        "{type: string, maximum: 5}",
        "{type: integer, pattern: '^1'}",
        "{type: [array, 'null'], items: {}, maxLength: 3}",
        "{type: array, items: {}, properties: {b: {}}}",
        "{type: array, items: {type: boolean, minimum: 1}}",
    ]
    sound = [
        "{type: [string, array], items: {}, maxLength: 3}",
        "{type: integer, minimum: 1, format: int32}",
        "{minimum: 1, maxLength: 3}",
        "{type: object, properties: {items: {type: string}}}",
    ]
    check("inapplicable-keyword", schema, mistakes, sound)


def test_an_id_that_is_no_uri(check):
    mistakes = [
        "{$id: my tool}",
        "{$id: 'https://x/{name}'}",
        "{$id: '100%'}",
        "{$id: '://x'}",
        "{$schema: draft7}",
    ]
    sound = [
        "{$id: 'https://example.com/a%20b.json'}",
        "{$id: 'urn:example:a'}",
        "{$id: address}",
        "{$schema: 'http://json-schema.org/draft-07/schema#'}",
    ]
    check("bad-uri", schema, mistakes, sound)
