"""The single parts of one conversation that an endpoint has refused. The session keeps them."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from toolrun.core.features import Feature, Features
from toolrun.core.messages import Attachment, Message, Opaque
from toolrun.model.transport.failures import Failure
from toolrun.model.wire.base import is_image

_STALE_REASONING = (
    "bound to a different|(invalid|corrupted) .?(thought )?signature|thinking.{0,80}cannot be modified"
    "|encrypted.content.*(verified|decrypted)"
)
_PIXELS = "dimension|pixel|resolution|width|height"
_BAD_IMAGE = rf"exceed|too (large|big|small)|larger than|{_PIXELS}|(not|unable to) (process|decode)|corrupt"


class Omissions:
    """What is left out of one conversation's requests to one model."""

    def __init__(self) -> None:
        self._stale: dict[int, Opaque] = {}  # by id, which holding the object keeps unique
        self._images: set[int] = set()  # by the hash of the data

    def features_for(self, reply: Message, features: Features) -> Features:
        return features - {Feature.REASONING} if id(reply.opaque) in self._stale else features

    def applied_to(self, message: Message) -> Message:
        """The message with a note in place of each refused image."""
        if not self._images:
            return message
        results = tuple(
            result._replace(**self._without_images(result.text, result.attachments))
            for result in message.results
        )
        return message._replace(results=results, **self._without_images(message.text, message.attachments))

    def extend(
        self, failure: Failure, body: bytes, messages: Sequence[Message], is_own: Callable[[Message], bool]
    ) -> str | None:
        """Leave out the part that the server refused, and say what it is. None if it blames no such part."""
        complaint = failure.server_message[:4000].lower()
        if failure.status not in (400, 413, 422) or failure.is_about_the_reply:
            return None
        if re.search(_STALE_REASONING, complaint):
            return self._omit_reasoning(complaint, json.loads(body), [*filter(is_own, messages)])
        too_long = failure.overflow and failure.status != 413
        if "image" in complaint and re.search(_BAD_IMAGE, complaint) and not too_long:
            return self._omit_image(complaint, body, messages)
        return None

    def _omit_reasoning(self, complaint: str, body: Any, replies: list[Message]) -> str | None:
        """A signature covers all that came before it, so those after the blamed one are stale as well."""
        signed = [
            reply.opaque
            for reply in replies
            if reply.opaque and id(reply.opaque) not in self._stale and _is_signed(reply.opaque.data)
        ]
        if not signed:
            return None
        blamed = re.search(r"messages\W(\d{1,9})", complaint)
        count = sum(map(_is_signed, body.get("messages", [])[int(blamed[1]) :])) if blamed else 0
        self._stale |= {id(opaque): opaque for opaque in (signed[-count:] if count else signed)}
        return "leaves out the earlier reasoning that no longer fits this conversation"

    def _omit_image(self, complaint: str, body: bytes, messages: Sequence[Message]) -> str | None:
        """The largest image of the narrowest group that is sure to hold the culprit."""
        sent = [image for image in self._images_in(messages) if image.data.encode() in body]
        places = [json.dumps(node) for node in _blamed_nodes(complaint, json.loads(body))]
        groups = [[image for image in sent if image.data in place] for place in reversed(places)]
        # All before the latest reply has been accepted once.
        replied = max((at for at, each in enumerate(messages) if each.role == "assistant"), default=0)
        latest = [image for image in self._images_in(messages[replied:]) if image in sent]
        suspects = next(filter(None, [*groups, latest, sent]), None)
        if not suspects:
            return None
        image = max(suspects, key=_longest_side if re.search(_PIXELS, complaint) else _byte_size)
        self._images.add(hash(image.data))
        return f"leaves out the image {image.name}, and tells the model so"

    def _images_in(self, messages: Sequence[Message]) -> Iterator[Attachment]:
        for message in messages:
            for files in (message.attachments, *(result.attachments for result in message.results)):
                yield from (file for file in files if is_image(file) and hash(file.data) not in self._images)

    def _without_images(self, text: str, files: tuple[Attachment, ...]) -> dict[str, Any]:
        refused = [file for file in files if hash(file.data) in self._images]
        notes = [f"(The image {file.name} is left out: the endpoint refused it.)" for file in refused]
        kept = tuple(file for file in files if file not in refused)
        return {"text": "\n".join(filter(None, [text, *notes])), "attachments": kept}


def _is_signed(value: Any) -> bool:
    """Whether a reply holds reasoning that only its maker can check."""
    if isinstance(value, list):
        return any(map(_is_signed, value))
    if not isinstance(value, dict):
        return False
    if re.search("thinking|reasoning", str(value.get("type"))):
        return any(value.get(name) for name in ("signature", "data", "encrypted_content"))
    return any(_is_signed(inner) for name, inner in value.items() if name != "input")


def _blamed_nodes(complaint: str, body: Any) -> Iterator[Any]:
    """The parts of a request along a path such as `messages.3.content.1.image`, from the outside in."""
    path = re.search(r"\b(messages|input)[.\[]\d[\w.\[\]]*", complaint)
    node = body
    for step in re.findall(r"\w+", path[0]) if path else ():
        if isinstance(node, list):
            if not (step.isdecimal() and int(step) < len(node)):
                return
            yield (node := node[int(step)])
        elif isinstance(node, dict):
            node = node.get(step, node)  # a path also names each block's type


def _byte_size(image: Attachment) -> int:
    return len(image.data)


def _longest_side(image: Attachment) -> int:
    from base64 import b64decode
    from io import BytesIO

    import imagesize  # type: ignore[import-untyped]

    try:
        return int(max(imagesize.get(BytesIO(b64decode(image.data)))))
    except ValueError:
        return 0
