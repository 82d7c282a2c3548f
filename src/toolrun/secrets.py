"""Which variables are secret, and keeping their values out of text."""

import json
import os
import re
from collections.abc import Mapping

from toolrun.errors import UsageError

MIN_MASKED_LENGTH = 12  # a shorter value turns up in ordinary text too often

_ISSUERS = ("sk-", "sk_", "gsk_", "hf_", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "xoxb-", "xoxp-")
_SECRET_NAME = (
    r"SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|(API|ACCESS|ACCOUNT|PRIVATE|AUTH)_?KEYS?(?![A-Z])"
    r"|TOKEN(?![A-Z])|(API|ACCESS|AUTH|BOT)TOKENS|(^|_)(AUTH|AUTHORIZATION|COOKIE)_?\d*$|_WEBHOOK(_URL)?$"
)
# These count only as whole words, as KEYBOARD_LAYOUT and TOKENIZERS_PARALLELISM are harmless,
_SECRET_WORDS = frozenset(("KEY", "KEYS", "PASS", "PAT", "PWD", "TOKENS"))
# and not where the name goes on to say that it holds something else: KEY_NAME, SSH_KEY_FILE.
_ABOUT = frozenset(
    (
        *("NAME", "ID", "FILE", "PATH", "DIR", "URL", "TYPE", "FORMAT", "PREFIX", "ALGORITHM", "MODE"),
        *("SIZE", "LENGTH", "BITS", "COUNT", "LIMIT", "PER", "TIMEOUT", "BINDINGS", "THROUGH", "VAULT"),
    )
)
_AMOUNTS = frozenset(("MAX", "MIN", "NUM", "BUDGET", "TOTAL", "INPUT", "OUTPUT", "CONTEXT"))
_URL_PASSWORD = r"://[^/@:\s]*:(?!\d+[?#])([^/\s]+)@"
_URL_USER = r"https?://([^/@:?#\s]+):?@"
_SETTING = (
    r"(?i)(?:passw(?:or)?d|\bpwd|secret|token|(?:api|access|account|private)[_-]?key|[?&]sig)"
    r"""(?: ?= ?|": ?)(?:"([^"$][^"]*)"|'([^'$][^']*)'|([^\s;&"'$][^\s;&"']*))"""
)


def looks_secret(name: str, value: str) -> bool:
    return _is_secret_name(name.upper().replace("-", "_"), value) or bool(_secrets_inside(value))


def looks_generated(text: str) -> bool:
    """Whether it holds a long run of letters and digits such as only a machine makes up."""
    return _is_issued(text) or any(
        len(run) >= 28 or sum(map(str.isdigit, run)) >= 9 or len(re.findall(r"\d+|[a-z][A-Z]", run)) >= 3
        for run in re.findall(r"[A-Za-z0-9]{12,}", text)
    )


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
        parts = [part for part in (value.strip(), *_secrets_inside(value)) if len(part) >= MIN_MASKED_LENGTH]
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


def _is_secret_name(name: str, value: str) -> bool:
    if re.search(_SECRET_NAME, name):
        return True
    if name == "PWD" or name.startswith("GIT_CONFIG_KEY_"):  # git refuses to run without its keys
        return False
    words = [word.rstrip("0123456789") for word in name.split("_")]
    if "TOKENS" in words and (value.isdigit() or not _AMOUNTS.isdisjoint(words)):
        return False
    return any(word in _SECRET_WORDS and _ABOUT.isdisjoint(words[at:]) for at, word in enumerate(words))


def _secrets_inside(value: str) -> list[str]:
    """The parts that give a value away. The `in` tests spare most runs compiling the patterns."""
    found = [value] if _is_issued(value) else []
    if "://" in value and "@" in value:
        users = re.findall(_URL_USER, value)
        found += [user for user in users if user.startswith(_ISSUERS) or looks_generated(user)]
        found += re.findall(_URL_PASSWORD, value)
    if "=" in value or '":' in value:  # a connection string, a query, or JSON
        found += map("".join, re.findall(_SETTING, value))
    if "PRIVATE KEY" in value and "-----BEGIN " in value:  # by line, as it may be printed in part
        found += [value, *re.findall(r"[A-Za-z0-9+/=]{40,}", value.replace("\\n", "\n"))]
    return found


def _is_issued(text: str) -> bool:
    """Whether it is a key with the prefix of a well-known service."""
    return text.startswith(_ISSUERS) and bool(re.fullmatch(r"(?=.*[A-Z0-9])[\w-]{20,}", text))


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
