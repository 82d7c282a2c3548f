"""`{{name}}` in a prompt. It is replaced once, by text: there is no template language."""

import json
import re
from collections.abc import Mapping
from typing import Any

_PLACEHOLDER = r"\{\{ *([\w.-]+(?: [\w.-]+)*) *\}\}"


def names_in(template: str) -> list[str]:
    return list(dict.fromkeys(re.findall(_PLACEHOLDER, template))) if "{{" in template else []


def fill(template: str, values: Mapping[str, Any]) -> str:
    return re.sub(_PLACEHOLDER, lambda found: as_text(values.get(found[1])), template)


def as_text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
