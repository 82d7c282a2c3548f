"""What a `shell:` handler names, and the variables that hold its arguments."""

import re
from collections.abc import Iterable
from functools import lru_cache

from toolrun.core.messages import JsonObject
from toolrun.core.tool import HandlerSpec, KindSettings
from toolrun.handlers.scripts import scripts_among


@lru_cache(maxsize=4096)
def variable_name(parameter: str) -> str:
    return "ARG_" + re.sub(r"[^A-Za-z0-9]", "_", parameter).upper()


class ShellSettings(KindSettings):
    def __init__(self, values: JsonObject) -> None:
        self.returns_files = values.get("returns") == "files"

    def code_files(self, spec: HandlerSpec) -> Iterable[str]:
        return scripts_among(re.findall(r"[\w./~-]+", spec.source), spec)

    def for_preview(self) -> KindSettings:
        return ShellSettings({})  # what a preview prints is text
