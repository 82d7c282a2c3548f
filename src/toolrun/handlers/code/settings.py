"""What a `type: code` file says."""

from collections.abc import Sequence

from toolrun.core.limits import MB
from toolrun.core.messages import JsonObject
from toolrun.core.tool import KindSettings, Tool


class CodeSettings(KindSettings):
    has_process = False
    language = "python"

    def __init__(self, values: JsonObject) -> None:
        self.calls = values.get("tools", [])
        self.max_memory = int(values.get("max_memory", 256)) * MB
        self.max_calls = int(values.get("max_calls", 1000))

    def describe(self, description: str, callees: Sequence[Tool]) -> str:
        from toolrun.handlers.code.signatures import instructions

        return "\n\n".join(filter(None, [description, instructions(callees)]))
