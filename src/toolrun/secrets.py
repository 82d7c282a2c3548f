"""Which variables are secret, and keeping their values out of text."""

import json
import os
import re
from collections.abc import Mapping

from toolrun.errors import UsageError

MIN_MASKED_LENGTH = 12  # a shorter value turns up in ordinary text too often

# KEY and TOKEN count only as whole words: KEYBOARD_LAYOUT and TOKENIZERS_PARALLELISM are harmless.
# So is GIT_CONFIG_KEY_0, without which git refuses to run.
_SECRET_NAME = (
    r"SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|(API|ACCESS|PRIVATE|AUTH)_?(KEY|TOKEN)(?!S?[A-Z])"
    r"|(^|_)TOKEN(_|\d|$)|(^|_)(?<!^GIT_CONFIG_)(KEY|PASS|PAT|AUTH|AUTHORIZATION|COOKIE)_?\d*$"
    r"|_PWD$|_WEBHOOK(_URL)?$"
)
_URL_PASSWORD = r"://[^/@:\s]*:(?!\d+[?#])([^/\s]+)@"


def looks_secret(name: str, value: str) -> bool:
    return bool(re.search(_SECRET_NAME, name.upper().replace("-", "_")) or _url_passwords(value))


class Secrets:
    """The secrets in an environment, and `keys`, which are secret whatever they are called."""

    def __init__(self, environ: Mapping[str, str], keys: Mapping[str, str] = {}) -> None:
        self.environ = dict(environ)
        self.names: set[str] = set()
        self._masks: dict[str, str] = {}  # by each spelling of each value
        for name, value in keys.items():
            self.add(name, value)
        for name, value in self.environ.items():
            if looks_secret(name, value) or value in self._masks:
                self.add(name, value)

    def add(self, name: str, value: str) -> None:
        """Withhold the variable `name` from handlers, and mask `value`."""
        self.names.add(name)
        self.hide(name, value)

    def hide(self, name: str, value: str) -> None:
        """Mask `value`, and any password inside it, as `[masked:name]`."""
        if _is_location(name, value):
            return
        parts = [part for part in (value.strip(), *_url_passwords(value)) if len(part) >= MIN_MASKED_LENGTH]
        masks = {spelling: f"[masked:{name}]" for part in parts for spelling in _spellings(part)}
        self._masks = masks | self._masks  # replaced, not changed, because other threads are reading it

    def mask(self, text: str) -> str:
        return self._mask_before(text, len(text))[0]

    def mask_piece(self, text: str) -> tuple[str, str]:
        """Mask a piece of a stream. Also returns its end, unmasked, if the next could make that a secret."""
        starts = (_unfinished_start(text, secret) for secret in self._masks)
        return self._mask_before(text, min(starts, default=len(text)))

    def holds_mask(self, text: str) -> str | None:
        """The first mask in `text`. Any name counts: a resumed session holds the masks of earlier runs."""
        found = re.search(r"\[masked:[\w.-]+\]", text)
        return found[0] if found else None

    def _mask_before(self, text: str, stop: int) -> tuple[str, str]:
        masks = self._masks
        pieces: list[str] = []
        done = 0
        # `in` is many times faster than a regular expression, and most text holds no secret.
        if present := sorted((secret for secret in masks if secret in text), key=len, reverse=True):
            for found in re.finditer("|".join(map(re.escape, present)), text):
                if found.start() >= stop:
                    break
                pieces += text[done : found.start()], masks[found[0]]
                done = found.end()
        stop = max(stop, done)
        return "".join([*pieces, text[done:stop]]), text[stop:]


def expand(text: str, environ: Mapping[str, str], where: str) -> str:
    """Replace `${NAME}` and `${NAME:-default}` as a shell would."""

    def value(reference: re.Match[str]) -> str:
        name, default = reference.groups()
        if default is not None:
            return environ.get(name) or default
        if name not in environ:
            raise UsageError(
                f"{where} needs the environment variable {name}, which is not set",
                f"export {name}, or give it a default: ${{{name}:-value}}",
            )
        return environ[name]

    return re.sub(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}", value, text)


def _url_passwords(value: str) -> list[str]:
    return re.findall(_URL_PASSWORD, value) if "://" in value else []


def _is_location(name: str, value: str) -> bool:
    """SECRETS_DIR=/srv/app/config says where secrets are. Masking it would wreck every path below it."""
    if not value.startswith(("/", "~/", "./", "../")):
        return False
    return name.upper().endswith(("_DIR", "_FILE", "_PATH")) or os.path.exists(os.path.expanduser(value))


def _spellings(value: str) -> set[str]:
    """A value as it is, and as it looks inside JSON or inside JSON in JSON."""
    spellings = {value}
    for _ in range(2):
        spellings |= {
            json.dumps(text, ensure_ascii=flag)[1:-1] for text in spellings for flag in (True, False)
        }
    return spellings | {json.dumps(value)[1:-1].replace("/", "\\/")}


def _unfinished_start(text: str, secret: str) -> int:
    """Where the longest end of `text` that only begins `secret` starts."""
    start = max(0, len(text) - len(secret) + 1)
    while (start := text.find(secret[0], start)) >= 0:
        if secret.startswith(text[start:]):
            return start
        start += 1
    return len(text)
