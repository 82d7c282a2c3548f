"""Running a script. Arguments reach it as variables and as a file, never as part of its text."""

import json
import os
import re
import shlex
import shutil
from collections import Counter
from contextlib import closing

from toolrun.core.errors import HandlerFailed
from toolrun.core.limits import MB
from toolrun.handlers.base import Handler, Host
from toolrun.handlers.environment import environment
from toolrun.handlers.job import Job
from toolrun.handlers.shell.settings import ShellSettings, variable_name
from toolrun.process.process import Process
from toolrun.process.supervisor import Launch, describe_exit, using_scratch

_CLOSED_PIPE = 141
_MAX_VARIABLE_BYTES = 128 * 1024  # Linux's, for one "NAME=value"

# `set -e` has no exception for a closed pipe. So when that is all that went wrong, the ERR trap turns
# -e off, and the DEBUG trap turns it on again before the next command. A script's own `set +e` still works.
# All on one line, so that bash counts the script's lines from 1.
_STRICT = (
    "__toolrun_forgive() { local status; "
    f"for status; do case $status in 0|{_CLOSED_PIPE}) ;; *) exit $status ;; esac; done; }}; "
    f"""trap 'case $?$- in {_CLOSED_PIPE}*e*) __toolrun_forgive "${{PIPESTATUS[@]}}"; set +e; """
    """trap "set -e; trap - DEBUG" DEBUG ;; esac' ERR; """
    "shopt -s inherit_errexit 2>/dev/null; set -eEuT -o pipefail; "
)


class ShellHandler(Handler):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._bash = shutil.which("bash") or "/bin/bash"

    def run(self, job: Job) -> None:
        paths, returns_files = bytearray(), job.settings(ShellSettings).returns_files

        def collect_paths(data: bytes) -> None:
            paths.extend(data[: MB - len(paths)])

        if not returns_files:
            job.result = job.printed(live=True)
        env = environment(job.tool, job.spec, self.host.secrets)
        confined = self.host.confiner.confinement(
            job.tool, env, (_program(job.spec.source) or [self._bash])[0]
        )
        with self.host.confiner.scratch_folder(job.tool) as folder:
            launch = confined.also_reading(folder).launch if confined else None
            with closing(self._start(job, env, folder, launch)) as process:
                process.attend(job, collect_paths if returns_files else job.result.feed, job.stderr.feed)
        if process.status and process.status != _CLOSED_PIPE:
            job.result.feed(bytes(paths))
            raise HandlerFailed(f"its script {describe_exit(process.status)}", verb="failed")
        files = (os.fsdecode(line) for line in bytes(paths).splitlines() if line.strip())
        job.add_files(files, confined.open if confined else None)

    def _start(self, job: Job, env: dict[str, str], folder: str, launch: Launch | None) -> Process:
        source = job.spec.source
        # A lone surrogate can only stand inside a JSON string, where its backslash form is JSON's own.
        as_json = json.dumps(job.arguments, ensure_ascii=False).encode(errors="backslashreplace")
        env["TOOL_ARGS_FILE"] = _write(folder, "arguments.json", as_json)
        unexported = _export(_variables(job), env)
        command = _program(source) or [self._bash]
        if "bash" in map(os.path.basename, command):
            unexported["__toolrun_script"] = source.encode(errors="replace")
            reads = "".join(
                f"IFS= read -r -d '' {name} < {shlex.quote(_write(folder, name, value))} || :; "
                for name, value in unexported.items()
            )
            command += ["-c", f'{reads}{_STRICT}eval "$__toolrun_script"', job.tool.name]
        else:
            for name in unexported:
                _leave_unset(source, name, "is too long for an environment variable")
            command.append(_write(folder, "script", source.encode(errors="replace")))
        return Process(self.host.supervisor, job.tool.name, command, env, job.spec.cwd, launch=launch)


def _program(source: str) -> list[str]:
    """The `#!` line's words. Running them ourselves works where the temporary folder is `noexec`."""
    return source.partition("\n")[0][2:].split() if source.startswith("#!") else []


def _variables(job: Job) -> dict[str, bytes]:
    given = [(variable_name(name), value) for name, value in job.arguments.items() if value is not None]
    uses = Counter(name for name, _ in given)
    variables = {}
    for name, value in given:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if uses[name] > 1:
            _leave_unset(job.spec.source, name, "would stand for more than one of the arguments")
        elif "\0" in text:
            _leave_unset(job.spec.source, name, "cannot hold a NUL character (\\u0000)")
        else:
            try:
                variables[name] = text.encode()
            except UnicodeEncodeError:
                _leave_unset(job.spec.source, name, "cannot hold half of a surrogate pair")
    return variables


def _leave_unset(source: str, name: str, reason: str) -> None:
    """Refuse the call, unless the script takes this argument from the file, which can hold anything."""
    if "TOOL_ARGS_FILE" not in source or re.search(rf"\b{name}\b", source):
        raise HandlerFailed(f"${name} {reason}", verb="was not run")


def _export(variables: dict[str, bytes], env: dict[str, str]) -> dict[str, bytes]:
    """Put the values that fit into `env`, smallest first, and return the others."""
    # Half of the system's limit is left for the command lines of the programs that the script runs.
    room = os.sysconf("SC_ARG_MAX") // 2 - sum(len(name) + len(value) for name, value in env.items())
    rest = {}
    for name, value in sorted(variables.items(), key=lambda item: len(item[1])):
        size = len(name) + len(value) + 16  # with "=", a NUL and a pointer
        if size <= min(room, _MAX_VARIABLE_BYTES):
            env[name] = os.fsdecode(value)
            room -= size
        else:
            env.pop(name, None)
            rest[name] = value
    return rest


def _write(folder: str, name: str, data: bytes) -> str:
    path = os.path.join(folder, name)
    with using_scratch(), open(path, "wb") as file:
        file.write(data)
    return path
