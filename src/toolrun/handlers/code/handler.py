"""Running a script in Monty, a Python interpreter that can reach nothing but the functions it is given."""

import json
import os
import re
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from toolrun.core.errors import HandlerFailed, UsageError
from toolrun.core.json_text import is_json
from toolrun.core.messages import JsonObject, Result
from toolrun.core.names import flattened
from toolrun.handlers.base import Handler, Host
from toolrun.handlers.code.awaiting import dropped_call
from toolrun.handlers.code.settings import CodeSettings
from toolrun.handlers.code.signatures import python_names
from toolrun.handlers.job import Job

if TYPE_CHECKING:
    from pydantic_monty import ExternalSettledResult, FunctionSnapshot, MontySession, SyncSnapshot

# Monty has the host settle every call that it has heard of, so the host hears of one only when it is awaited.
_PRELUDE = """
import asyncio, json
class _Namespace:
    pass
_unawaited = []
def _tool(name, host_function):
    async def awaited(args, kwargs):
        _unawaited.remove(name)
        return await host_function(*args, **kwargs)
    def function(*args, **kwargs):
        _unawaited.append(name)
        return awaited(args, kwargs)
    return function
"""
_PRELUDE_FRAME = r'  File "<python-input-0>".*\n(?:    .*\n)*'


class CodeHandler(Handler):
    def __init__(self, host: Host) -> None:
        if not find_spec("pydantic_monty"):
            raise UsageError(
                '`type: code` needs the package "pydantic-monty"',
                "install toolrun with its extra; in a clone of it: uv tool install '.[code]'",
            )
        super().__init__(host)

    def run(self, job: Job) -> None:
        from pydantic_monty import Monty, MontyError, MontyRuntimeError, MontySyntaxError

        settings, job.result = job.settings(CodeSettings), job.printed(live=True)
        limits: Any = {
            "max_feed_duration_secs": job.spec.timeout,
            "max_memory": settings.max_memory,
            "max_suspensions": 10 * settings.max_calls + 1000,  # a call takes several, and so does a sleep
        }
        try:
            with (
                Monty() as pool,
                pool.checkout(limits=limits, os_policy={"sleep": "call_host"}) as session,
                job.cancel.calling(_killer(session.worker_pid)),
            ):
                _Script(job, session).run()
        except MontyError as error:
            if job.cancel.cancelled:
                raise job.stopped() from None
            if isinstance(error, MontyRuntimeError | MontySyntaxError):
                traceback = re.sub(_PRELUDE_FRAME, "", error.display())
                job.stderr.write(traceback.replace("<python-input-1>", "script"))
            raise HandlerFailed(f"its script ended with {str(error)[:500]}", verb="failed") from None


class _Script:
    """One script's run. A call is made when it is awaited, together with the others that are."""

    def __init__(self, job: Job, session: "MontySession") -> None:
        assert job.caller
        self._job, self._caller, self._session = job, job.caller, session
        self._names = python_names(job.caller.callees())
        self._waiting: dict[int, tuple[str, JsonObject] | float] = {}  # a call, or seconds to sleep
        self._calls_left = job.settings(CodeSettings).max_calls
        self._sleep_left = job.spec.timeout

    def run(self) -> None:
        from pydantic_monty import FunctionSnapshot, FutureSnapshot, MontyComplete

        if name := dropped_call(self._job.arguments["code"]):
            raise HandlerFailed(f"its script calls {name}() without await", verb="was not run")
        self._define_functions()
        state: SyncSnapshot = self._session.feed_start(
            self._job.arguments["code"], print_callback=self._print
        )
        while not isinstance(state, MontyComplete):
            self._job.live.flush()
            if isinstance(state, FutureSnapshot):
                state = state.resume(self._settle(state.pending_call_ids))
            else:
                state = self._begin(state) if isinstance(state, FunctionSnapshot) else state.resume()
        if names := set(self._session.feed_run("_unawaited")):
            raise HandlerFailed(
                f"it never awaited {', '.join(sorted(names))}, which did not run", verb="failed"
            )
        self._job.result.finish()
        if not self._job.result.length:
            self._job.result.write("(The script printed nothing.)")

    def _define_functions(self) -> None:
        inputs = {f"_{number}": _host_function(own) for number, own in enumerate(self._names.values())}
        spaces = {name.partition(".")[0] for name in self._names if "." in name}
        lines = [f"{space} = _Namespace()" for space in spaces]
        lines += [
            f"{name} = {flattened(name)} = _tool({own!r}, _{number})"
            for number, (name, own) in enumerate(self._names.items())
        ]
        self._session.feed_run(_PRELUDE + "\n".join(lines), inputs=inputs)

    def _print(self, stream: str, text: str) -> None:
        self._job.result.write(text)

    def _begin(self, call: "FunctionSnapshot") -> "SyncSnapshot":
        name = str(call.function_name)
        if name == "time.sleep":
            self._sleep(call.args[0])
            return call.resume({"return_value": None})
        if name == "asyncio.sleep":
            self._waiting[call.call_id] = float(call.args[0])
            return call.resume({"future": ...})
        if call.is_os_function:
            return call.resume_not_handled()
        if name not in self._names.values():
            return call.resume({"exception": NameError(f"name '{name}' is not defined")})
        if call.args or not _is_plain(call.kwargs):
            return call.resume({"exception": TypeError(f"{name} takes keyword arguments with JSON values")})
        self._calls_left -= 1
        if self._calls_left < 0:
            limit = self._job.settings(CodeSettings).max_calls
            raise HandlerFailed(f"its script made more than the limit of {limit} calls", verb="failed")
        self._waiting[call.call_id] = name, call.kwargs
        return call.resume({"future": ...})

    def _settle(self, ids: Sequence[int]) -> dict[int, "ExternalSettledResult"]:
        awaited = {number: self._waiting.pop(number) for number in sorted(ids)}
        calls = {number: call for number, call in awaited.items() if isinstance(call, tuple)}
        results = dict(zip(calls, self._caller.call(list(calls.values())), strict=True))
        self._sleep(max((each for each in awaited.values() if isinstance(each, float)), default=0))
        return {
            each: _outcome(results[each]) if each in results else {"return_value": None} for each in awaited
        }

    def _sleep(self, seconds: float) -> None:
        self._sleep_left -= seconds
        if self._sleep_left < 0 or self._job.cancel.wait(seconds):
            raise self._job.stopped()


def _outcome(result: Result) -> "ExternalSettledResult":
    if result.is_error or result.truncated:
        return {"exception": RuntimeError(result.text[:2000])}
    text = result.text if result.output is None else result.output
    # JSON is JSON beside a warning too.
    data = result.structured or text.partition("\nstderr:\n")[0].removeprefix("\ufeff")
    return {"return_value": json.loads(data) if is_json(data) else text}


def _is_plain(arguments: JsonObject) -> bool:
    try:
        json.dumps(arguments, allow_nan=False)
    except (TypeError, ValueError):
        return False
    return True


def _host_function(name: str) -> Callable[[], None]:
    """Monty tells the host of a call by the function's name, and never runs the function itself."""

    def function() -> None:
        pass

    function.__name__ = name
    return function


def _killer(pid: int | None) -> Callable[[], None]:
    def kill() -> None:
        with suppress(ProcessLookupError):
            if pid:
                os.kill(pid, signal.SIGKILL)

    return kill
