"""Reading a version 1 recording, which holds whole request bodies in the three wire formats.

The wordings here are those of the release that wrote it. They must not follow today's.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from toolrun.core.messages import JsonObject
from toolrun.core.names import short_id
from toolrun.model.recording.snapshot import Snapshot, digest
from toolrun.model.tool_adapter import EXAMPLES_HEADING

_SCHEMA_INSTRUCTION = (
    r"(?:^|\n\n)Your final answer must be JSON that matches this schema, with no other text:\n"
)
_AUTOMATIC = r"""(?x) (?: ^ | \n\n ) (?:
    That\ answer\ does\ not\ match\ the\ schema:\ .*Give\ only\ the\ corrected\ JSON\.
  | \(That\ reply\ was\ cut\ off\ at\ the\ token\ limit\.\)
  | \(About\ the\ approved\ call:\ .*\)
  | Call\ no\ tool\ for\ this\ prompt\.
  | You\ must\ call\ (?: one\ of\ the\ tools | the\ tool\ \S+ )\ now\.
) (?= $ | \n\n )"""
_SUMMARY_REQUEST = "Summarise this conversation, so that it can go on from the summary alone."
_SUMMARY = "A summary of our conversation so far:\n\n"
_BRIDGE = "(I was interrupted here.)"
_FILE_NOTES = r"\n\((The files follow in the next message|The files cannot be shown to this model)\.\)$"
_CUT = r"\[incomplete: only the start and the end of [\d,]+ characters are shown\]\n"
# The first two also stood for what a function had printed, and redraws were not yet applied.
_OUTPUT_UNKNOWN = r"\A(success|\(no output\))\Z|[\x1b\x08]|\r(?!\n)"
# How the text of each kind of failure starts. The first that fits counts.
_FAILURES = {
    "denied": r"\S+ was not run: the user denied it",
    "skipped": r".{1,200} was not run: the (user denied an earlier|reply was cut off|run was interrupted)",
    "held": r"The call was not run: nobody could be asked",
    "interrupted": r"The call was interrupted|Outcome unknown",
    "error": r"[\w.-]+ (failed|timed out|was cancelled|could not|ran, but|returned"
    r"|was not run: (\$ARG_|its arguments (do not fit|hold half)))",
    "invalid": r".{1,200} was not run: ",
}
# toolrun's own tools, and what it adds to the user's.
_OWN_TOOLS = r"tool_search_*|tool_search_tool_bm25|read_result_*"
_OWN_FIELDS = ("strict", "eager_input_streaming", "cache_control", "input_examples")


def snapshot(body: JsonObject) -> Snapshot:
    prompts: list[JsonObject] = []
    results: list[JsonObject] = []
    system = body.get("system") or body.get("instructions") or ""
    for item in _items(body):
        text, files = _content(item.get("content") or item.get("output") or "")
        match item.get("role") or item.get("type"):
            case "system":
                system = text
            case "user" if results and text.startswith("Files from call "):
                _add_files(results, item["content"])
            case "user":
                prompts.append({"text": re.sub(_AUTOMATIC, "", text).removeprefix("\n\n"), "files": files})
            case "tool" | "tool_result" | "function_call_output" | "custom_tool_call_output":
                results.append(_result(item, text, files))
            case "mcp_approval_response":
                status = "ok" if item["approve"] else "denied"
                results.append(
                    {"id": item["approval_request_id"], "status": status, "text": item.get("reason")}
                )
            case _ if text != _BRIDGE:
                results = []
    system, *schema = re.split(_SCHEMA_INSTRUCTION, system, maxsplit=1)
    setup = {
        "model": body["model"],
        "system": system,
        "output_schema": "".join(schema),
        "tools": _tools(body),
    }
    return Snapshot(setup, _joined(prompts), results)


def as_sent(sent: Snapshot, body: JsonObject) -> Snapshot:
    """Today's request with only what a version 1 recording can show of one."""
    schema = sent.setup["output_schema"]
    setup = {name: sent.setup[name] for name in ("model", "system")}
    setup["output_schema"] = "" if schema is None else json.dumps(schema, ensure_ascii=False)
    setup["system"] = setup["system"] if schema is None else setup["system"].lstrip()
    tools = _tools(body)
    for tool in tools.values():
        if EXAMPLES_HEADING in tool.get("description", ""):  # that release sent no examples
            tool["description"] = tool["description"].rpartition(EXAMPLES_HEADING)[0].rstrip()
    return Snapshot(setup | {"tools": tools}, _joined(sent.prompts), sent.results)


def aligned(recorded: Snapshot, sent: Snapshot) -> Snapshot:
    """The recorded request, with what its body leaves open settled in favour of today's."""
    prompts, text = recorded.prompts, recorded.prompts[0]["text"]
    # Nothing marks where a summary ends and the prompts after it begin.
    if text.startswith(_SUMMARY) and text.endswith(sent.prompts[0]["text"]):
        prompts = [prompts[0] | {"text": sent.prompts[0]["text"]}]
    elif text.startswith(_SUMMARY_REQUEST):
        prompts = _joined([])
    results = [dict(each) for each in recorded.results]
    for was, now in zip(results, sent.results, strict=False):
        if was["id"] == short_id(now["id"]):  # rewritten for a server that refuses other ids
            was["id"] = now["id"]
        if "files" not in was and was.pop("unsent_files", False):
            was["files"] = now.get("files")
    return Snapshot(recorded.setup, prompts, results)


def _items(body: JsonObject) -> Iterator[JsonObject]:
    for item in body.get("messages") or body["input"]:
        content = item.get("content")
        is_results = isinstance(content, list) and content and content[0].get("type") == "tool_result"
        yield from content if is_results else [item]


def _content(content: Any) -> tuple[str, list[str]]:
    if isinstance(content, str):
        return content, []
    texts = [part["text"] for part in content if "text" in part]
    return "".join(texts), [digest(data) for part in content if (data := _data(part))]


def _data(part: JsonObject) -> str:
    """The base64 of an image or a PDF."""
    inner = part.get("source") or part.get("file") or part.get("image_url") or part
    url = inner if isinstance(inner, str) else inner.get("data") or inner.get("url") or inner.get("file_data")
    return str(url or "").rpartition(",")[2]


def _add_files(results: list[JsonObject], parts: list[JsonObject]) -> None:
    """On Chat Completions, the results' files follow in a user message."""
    owner: JsonObject = {}
    for part in parts:
        if "text" in part:
            owner = next(
                each for each in results if part["text"].startswith(f"Files from call {each['id']} ")
            )
        else:
            owner.setdefault("files", []).append(digest(_data(part)))


def _result(item: JsonObject, text: str, files: list[str]) -> JsonObject:
    call_id = item.get("tool_call_id") or item.get("tool_use_id") or item["call_id"]
    text, unsent = re.subn(_FILE_NOTES, "", text)
    result = {"id": call_id, "unsent_files": bool(unsent)} | ({"files": files} if files else {})
    flagged = item.get("is_error") or ("tool_use_id" not in item and text.startswith("Error: "))
    failure = re.sub(f"^(Error: )?({_CUT})?", "", text) if flagged else ""
    match next((status for status, start in _FAILURES.items() if re.match(start, failure)), "ok"):
        case "ok" | "error" as status if re.search(_OUTPUT_UNKNOWN, text):
            return result | {"status": status}
        case "ok":
            return result | {"status": "ok", "output": re.sub(f"^{_CUT}", "", text)}
        case "error":
            return result | {"status": "error", "output": failure.partition("\n")[2]}
        case status:
            return result | {"status": status, "text": failure}


def _tools(body: JsonObject) -> JsonObject:
    tools = {}
    for tool in body.get("tools", ()):
        for member in tool.get("tools", [tool]):
            fields = member.get("function") or member.get("custom") or member
            name = fields.get("name") or fields.get("server_label") or fields["type"]
            if not re.fullmatch(_OWN_TOOLS, name):
                name = name if member is tool else f"{tool['name']}.{name}"
                tools[name] = {key: value for key, value in fields.items() if key not in _OWN_FIELDS}
    return tools


def _joined(prompts: list[JsonObject]) -> list[JsonObject]:
    """The prompts as one, since those in a row were sent as one."""
    text = "\n\n".join(filter(None, (prompt["text"] for prompt in prompts)))
    return [{"text": text, "files": [file for prompt in prompts for file in prompt.get("files", ())]}]
