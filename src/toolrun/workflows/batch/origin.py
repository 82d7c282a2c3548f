"""What a batch result was made from, so that a rerun can tell whether it still holds."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from toolrun.agent.runner import Runner
from toolrun.core.messages import Attachment, JsonObject
from toolrun.core.names import short_id
from toolrun.workflows.batch.input import Row

_IN_WORDS = {
    "prompt_hash": "the prompt",
    "attachments_hash": "the attachments",
    "system_hash": "the system prompt",
    "bind_hash": "the binds",
    "output_schema_hash": "the output schema",
}


class Origin(NamedTuple):
    """The fields stored with a result. Version 1 has only `prompt_hash`, which covers the row's binds."""

    prompt_hash: str = ""
    attachments_hash: str = ""
    system_hash: str = ""
    bind_hash: str = ""
    output_schema_hash: str = ""
    model: str = ""

    @classmethod
    def of_record(cls, record: JsonObject) -> "Origin":
        return cls(*(str(record.get(name) or "") for name in cls._fields))


class Origins:
    """Gives the origin of each row of one batch."""

    def __init__(self, runner: Runner, attached: Sequence[str | Attachment]) -> None:
        settings, schema = runner.model.settings, runner.options.output_schema
        self._bind = runner.toolbox.bind
        self._shared = Origin(
            attachments_hash=_hash([part for part in attached if part]),
            system_hash=_hash(settings.system),
            bind_hash=_hash(self._bind),
            output_schema_hash=_hash(schema and schema.schema),
            model=settings.model,
        )

    def of(self, row: Row) -> Origin:
        bind_hash = _hash(self._bind | row.bind) if row.bind else self._shared.bind_hash
        return self._shared._replace(prompt_hash=short_id(row.prompt), bind_hash=bind_hash)

    def changes(self, row: Row, stored: Origin) -> list[str]:
        """In words, what has changed since this row got its result."""
        if not stored.model:
            same = stored.prompt_hash in ("", short_id(f"{row.prompt}{row.bind or ''}"))
            return [] if same else ["the prompt or the binds" if row.bind else "the prompt"]
        now = self.of(row)
        changed = [words for name, words in _IN_WORDS.items() if getattr(stored, name) != getattr(now, name)]
        return changed + [f"the model (from {stored.model} to {now.model})"] * (stored.model != now.model)


def _hash(value: Any) -> str:
    return short_id(json.dumps(value, sort_keys=True))
