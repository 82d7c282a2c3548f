"""An agent with its arguments: the prompt, tools and options that its file makes of them."""

import json
from collections.abc import Mapping
from typing import Any

from toolrun.agent.options import RunOptions
from toolrun.core.attachments import compose
from toolrun.core.errors import UsageError
from toolrun.core.messages import Attachment, JsonObject, Message
from toolrun.core.placeholders import as_text, fill, names_in
from toolrun.core.tool import Tool
from toolrun.handlers.agent import AgentSettings
from toolrun.handlers.sandbox import sandboxed
from toolrun.model.output_schema import OutputSchema
from toolrun.schema.assignments import parse_value
from toolrun.tools.run_context import Limits
from toolrun.tools.toolbox import Refused, Toolbox


def agent_settings(tool: Tool) -> AgentSettings | None:
    settings = tool.handler and tool.handler.settings
    return settings if isinstance(settings, AgentSettings) else None


class Task:
    """One use of an agent. The arguments have passed their checks."""

    def __init__(self, agent: Tool, arguments: JsonObject) -> None:
        settings = agent_settings(agent)
        assert settings
        self.agent, self.arguments, self.settings = agent, arguments, settings
        self.profile: JsonObject = {}  # the one that its file names, unless the whole command has it

    @classmethod
    def checked(cls, agent: Tool, values: Mapping[str, Any], toolbox: Toolbox) -> "Task":
        """From values as a user types them, or as JSON has them. Raises UsageError."""
        task = cls(agent, {})
        if task.settings.takes_prompt and not values:  # the user's own prompt will stand there
            return task
        typed = {
            name: parse_value(agent.parameters, name, value) if isinstance(value, str) else value
            for name, value in values.items()
        }
        try:
            return cls(agent, toolbox.prepare(agent, json.dumps(typed, ensure_ascii=False, default=str)))
        except Refused as refusal:
            raise UsageError(f"the arguments do not suit {agent.name}: {refusal}") from None

    def prompt(self, added: Message | None = None, *, unattended: bool = False) -> Message | None:
        """What opens its conversation. None if that is the user's to give, unless it is `unattended`."""
        if (written := self.written_prompt(added)) or (self.settings.takes_prompt and not unattended):
            return written
        return Message("user", "Begin.")  # its system prompt says it all

    def written_prompt(self, added: Message | None = None) -> Message | None:
        """Its own prompt, then any arguments that have no place in its file, then what the user adds."""
        settings, arguments = self.settings, self.arguments
        parts: list[str | Attachment] = [added.text, *added.attachments] if added else []
        if settings.takes_prompt and not arguments and "prompt" in settings.placed:
            if not added:
                return None
            arguments, parts = {"prompt": added.text}, parts[1:]
        rest = {name: as_text(value) for name, value in arguments.items() if name not in settings.placed}
        listed = (
            rest.values() if settings.takes_prompt else (f"{name}: {text}" for name, text in rest.items())
        )
        return compose([fill(settings.prompt, arguments), "\n".join(listed), *parts])

    def toolbox(self, outer: Toolbox) -> Toolbox:
        """Raises UsageError for a bind that does not suit a tool."""
        for name, value in self.settings.bind.items():
            # An empty value often means "everything", which is what a bind is there to prevent.
            for absent in (each for each in names_in(as_text(value)) if self.arguments.get(each) is None):
                raise UsageError(f'{self.agent.name} binds "{name}", so it needs the argument "{absent}"')
        bind = {
            name: fill(value, self.arguments) if isinstance(value, str) else value
            for name, value in self.settings.bind.items()
        }
        wanted = self.settings.values.get("sandbox") or self.profile.get("sandbox")
        confines = wanted and outer.handlers.may_confine
        inner = outer.inside(self.agent, bind, sandboxed if confines else lambda tool: tool)
        inner.require_parameters(bind)
        return inner

    def options(self, base: RunOptions, *, is_named: bool) -> RunOptions:
        """What its file and its profile set, over `base`. Its approvals count only if the user named it."""
        settings, values = self.settings, self.profile | self.settings.values
        schema, system = settings.output_schema, settings.system
        owner = f"the {'file or profile' if self.profile else 'file'} of {self.agent.name}"
        return base._replace(
            choice=values.get("tool_choice", base.choice),
            output_schema=base.output_schema if schema is None else OutputSchema.load(schema),
            max_turns=int(values.get("max_turns", base.max_turns)),
            context_window=int(values.get("context_window", 0)) or base.context_window,
            compact=base.compact and values.get("compact", True),
            system=self.profile.get("system", base.system)
            if system is None
            else fill(system, self.arguments),
            limits=Limits(values.get("timeout"), values.get("max_cost"), values.get("token_budget"), owner),
            rules=settings.rules if is_named else (),
        )
