"""What a batch result was made from, so that a rerun can tell whether it still holds."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from toolrun.core.messages import Attachment, JsonObject
from toolrun.core.names import short_id
from toolrun.model.output_schema import OutputSchema
from toolrun.workflows.batch.jobs import RowJob

_IN_WORDS = {
    "prompt_hash": "the prompt",
    "attachments_hash": "the attachments",
    "system_hash": "the system prompt",
    "bind_hash": "the binds",
    "output_schema_hash": "the output schema",
}
# Among the words of `Origins.changes`: those for a prompt, and for all that a row's fields can change.
OF_PROMPT = {"the prompt", "the prompt or the binds"}
OF_A_ROW = {*OF_PROMPT, "the system prompt", "the binds"}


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

    def __init__(self, attached: Sequence[str | Attachment]) -> None:
        self._attachments_hash = _hash([part for part in attached if part])

    def of(self, job: RowJob) -> Origin:
        prompt, earlier, system = job.prompt, job.row.request.earlier, job.options.system
        said = [(each.role, each.text, each.attachments) for each in (*earlier, prompt)]
        return Origin(
            prompt_hash=_hash(said) if earlier or prompt.attachments else short_id(prompt.text),
            attachments_hash=self._attachments_hash,
            system_hash=_system_hash(job.model.settings.system if system is None else system),
            bind_hash=_hash(job.toolbox.bind),
            output_schema_hash=_schema_hash(job.options.output_schema),
            model=job.model.settings.model,
        )

    def changes(self, job: RowJob, stored: Origin) -> list[str]:
        """In words, what has changed since this row got its result."""
        if not stored.system_hash:
            bind = job.row.bind
            same = stored.prompt_hash in ("", short_id(f"{job.prompt.text}{bind or ''}"))
            return [] if same else ["the prompt or the binds" if bind else "the prompt"]
        now = self.of(job)
        changed = [words for name, words in _IN_WORDS.items() if getattr(stored, name) != getattr(now, name)]
        return changed + [f"the model (from {stored.model} to {now.model})"] * (stored.model != now.model)


def _hash(value: Any) -> str:
    return short_id(json.dumps(value, sort_keys=True))


@lru_cache(maxsize=1)
def _system_hash(system: str) -> str:
    return _hash(system)


@lru_cache(maxsize=64)
def _schema_hash(schema: OutputSchema | None) -> str:
    return _hash(schema and schema.schema)
