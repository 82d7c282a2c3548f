"""The real CLI as a subprocess: in a scratch folder, with a clean environment and no terminal.

    toolrun.tool("greet", 'echo "hello $ARG_NAME"', {"name": "string"}, read_only=True)
    toolrun.tool("add", python="def run(a):\\n    return a + 1\\n", parameters={"a": "integer"})
    toolrun.write("notes/a.txt", "text")            # or bytes; a dict or a list is written as YAML
    toolrun.config(max_turns=3)

    run = toolrun("once", "--json", "go", stdin="piped", env={"TOOLRUN_MODEL": None}, code=0)
    run.code, run.stdout, run.stderr, run.json, run.events

    process = toolrun.start("once", "go")           # a Popen, with .finish() and .await_event(type)
    process.send_signal(signal.SIGINT)
    assert process.finish().code == 130
    assert toolrun.leftovers() == []

The folder's tools.d is trusted.
A traceback on stderr fails the test, as does an exit code other than `code`, when that is given.
"""

import contextlib
import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from typing import NamedTuple

import psutil
import yaml

from support.replies import PATIENCE
from toolrun.runtime.trust import TrustList

COMMAND = [sys.executable, "-m", "toolrun"]
MARK = "TOOLRUN_TEST_OWNER"  # every descendant inherits it, also one that has left its process group
DEFINITION_KEYS = {"description", "type", "format", "strict", "defer_loading", "tests"}


def eventually(condition, what="the condition"):
    """Wait for something that has no event to wait on, such as a file, and return it."""
    deadline = time.monotonic() + PATIENCE
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return outcome


class Run(NamedTuple):
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def events(self):
        return [json.loads(line) for line in self.stdout.split("\n") if line]

    def events_of(self, kind):
        return [event for event in self.events if event["type"] == kind]


class Process(subprocess.Popen):
    _read = b""

    def await_event(self, kind):
        """Read `--events` output up to the next event of this type, and return it."""
        for line in self.stdout:
            self._read += line
            if (event := json.loads(line))["type"] == kind:
                return event
        raise AssertionError(f"no {kind} event came: {self.finish()}")

    def finish(self, stdin=None, timeout=PATIENCE):
        stdout, stderr = self.communicate(stdin, timeout)
        run = Run(self.returncode, (self._read + (stdout or b"")).decode(), (stderr or b"").decode())
        # A handler's own traceback may be shown, indented; toolrun's would start a line.
        crashed = (
            "\nTraceback (most recent call last)" in "\n" + run.stderr or "Exception ignored" in run.stderr
        )
        assert not crashed, run.stderr
        return run


class Toolrun:
    def __init__(self, root, base_url):
        self.cwd = root / "work"
        self.home = root / "home"
        self.data = self.home / "data"
        for folder in (self.cwd, self.home, root / "tmp"):
            folder.mkdir(exist_ok=True)
        self.env = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "HOME": str(self.home),
            "TMPDIR": str(root / "tmp"),
            "XDG_DATA_HOME": str(self.data),
            "XDG_CONFIG_HOME": str(self.home / "config"),
            "XDG_CACHE_HOME": str(self.home / "cache"),
            "LANG": "C.UTF-8",
            "TOOLRUN_BASE_URL": base_url,
            "TOOLRUN_MODEL": "mock",
            MARK: f"{os.getpid()}-{id(self)}",
        }
        self._opened = contextlib.ExitStack()
        TrustList(str(self.data / "toolrun")).add(str(self.cwd / "tools.d"))

    def __call__(self, *arguments, stdin=None, code=None, timeout=PATIENCE, **options):
        piped = isinstance(stdin, str | bytes)
        process = self.start(*arguments, stdin=subprocess.PIPE if piped else stdin, **options)
        sent = stdin.encode() if isinstance(stdin, str) else stdin
        run = process.finish(sent if piped else None, timeout)
        assert code in (None, run.code), f"exit code {run.code}, not {code}\n{run.stdout}\n{run.stderr}"
        return run

    def start(self, *arguments, env=None, cwd=None, stdin=None, command=COMMAND, **options):
        """In `env`, None removes a variable. Other options go to Popen."""
        environment = {
            name: str(value) for name, value in (self.env | (env or {})).items() if value is not None
        }
        process = Process(
            [*command, *map(str, arguments)],
            env=environment,
            cwd=self.cwd / (cwd or ""),
            stdin=subprocess.DEVNULL if stdin is None else stdin,
            start_new_session=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0, **options},
        )
        self._opened.enter_context(process)
        self._opened.callback(process.kill)
        return process

    def terminal(self, *arguments, **options):
        """Start toolrun on a pseudo-terminal: see `support.terminal`."""
        from support.terminal import Terminal

        return self._opened.enter_context(Terminal(self.start, arguments, **options))

    def write(self, path, content):
        """Write a file under the working folder. Text that starts with a newline is dedented."""
        if isinstance(content, dict | list):
            content = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
        elif isinstance(content, str) and content.startswith("\n"):
            content = textwrap.dedent(content[1:])
        file = self.cwd / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def read(self, path):
        """A file's text, or None if there is no such file."""
        file = self.cwd / path
        return file.read_bytes().decode() if file.exists() else None

    def tool(self, name, shell=None, parameters=None, **keys):
        """Write tools.d/NAME.yaml. `parameters` is a schema, or a dict of required names and their types.

        The other keys go to the definition or to the handler, whichever has them.
        """
        tool = {"name": name, "description": f"The {name} tool, for a test."}
        if parameters and parameters.get("type") != "object":
            properties = {
                key: {"type": kind} if isinstance(kind, str) else kind for key, kind in parameters.items()
            }
            parameters = {"type": "object", "properties": properties, "required": list(properties)}
        if parameters:
            tool["parameters"] = parameters
        tool |= {key: keys.pop(key) for key in sorted(DEFINITION_KEYS & set(keys))}
        tool["handler"] = keys if shell is None else {"shell": shell, **keys}
        return self.write(f"tools.d/{name}.yaml", tool)

    def config(self, **settings):
        """Write a configuration file that every later run uses."""
        self.env["TOOLRUN_CONFIG"] = str(self.write(self.home / "config.yaml", settings))

    def leftovers(self, grace=5):
        """Command lines of processes that these runs started and that do not end in `grace` seconds."""
        deadline = time.monotonic() + grace
        while (alive := self.processes()) and time.monotonic() < deadline:
            time.sleep(0.01)
        return [" ".join(process.info["cmdline"] or ()) for process in alive]

    def processes(self):
        """Every living process that these runs started, toolrun included, as psutil.Process."""
        everyone = psutil.process_iter(["environ", "cmdline"])
        return [each for each in everyone if (each.info["environ"] or {}).get(MARK) == self.env[MARK]]

    def close(self):
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self._opened.close()
