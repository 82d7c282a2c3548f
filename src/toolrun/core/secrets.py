"""Which variables are secret, and keeping their values out of text."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from toolrun.core.errors import UsageError

MIN_MASKED_LENGTH = 12  # a shorter value turns up in ordinary text too often


class KeyShape(NamedTuple):
    """What one kind of key looks like."""

    name: str  # shown in its mask
    prefixes: tuple[str, ...]
    body: str  # a pattern for the rest. It is compiled only once a prefix has turned up.


_ALNUM = "[A-Za-z0-9]"
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# Tells a key from words joined by dashes, such as sk-ecdsa-sha2-nistp256.
_RANDOM = (
    rf"(?=[\w-]{{0,60}}?(?:{_ALNUM}{{20}}|{_UUID}|[a-z]\d+[A-Z]|[A-Z]\d+[a-z]|\d[A-Za-z]*[a-z][A-Z]))"
    r"(?=[\w-]{0,60}[A-Z0-9])[\w-]{20,}"
)
# Only the first half of a credential. Tools list these, and signed URLs hold them, so text keeps them.
_AWS_KEY_ID = KeyShape("aws-key-id", ("AKIA", "ASIA"), "[A-Z0-9]{16}")
KEY_SHAPES = (
    KeyShape("api-key", ("sk-",), _RANDOM),  # OpenAI, Anthropic, OpenRouter, DeepSeek and many gateways
    KeyShape("api-key", ("sk_",), rf"(?=[a-z]*[A-Z0-9]){_ALNUM}{{20,}}"),
    KeyShape("age-key", ("AGE-SECRET-KEY-1",), "[A-Z0-9]{58}"),
    KeyShape("atlassian-token", ("ATATT3",), r"[\w-]{100,}(?:=\w{8})?"),
    _AWS_KEY_ID,
    KeyShape("bedrock-key", ("ABSKQmVk", "bedrock-api-key-YmVk"), "[A-Za-z0-9+/]{100,}={0,2}"),
    KeyShape("cerebras-key", ("csk-",), f"{_ALNUM}{{40,}}"),
    KeyShape("databricks-token", ("dapi",), r"[0-9a-f]{32}(?:-\d)?"),
    KeyShape("digitalocean-token", ("dop_v1_", "doo_v1_", "dor_v1_"), "[0-9a-f]{64}"),
    KeyShape("docker-token", ("dckr_pat_", "dckr_oat_"), r"[\w-]{27,}"),
    KeyShape("doppler-token", ("dp.pt.", "dp.st.", "dp.sa."), rf"(?:[\w-]{{2,35}}\.)?{_ALNUM}{{40,}}"),
    KeyShape("github-token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), f"{_ALNUM}{{30,}}"),
    KeyShape("github-token", ("github_pat_",), r"(?=[a-z]*[A-Z0-9])\w{30,}"),
    KeyShape(
        "gitlab-token", ("glpat-", "gldt-", "glrt-", "glptt-", "gloas-"), r"[\w-]{20,}(?:\.\w\w\.?\w{7,9})?"
    ),
    KeyShape("google-key", ("AIza",), r"[\w-]{35}"),
    KeyShape("google-token", ("GOCSPX-", "ya29."), r"(?:\w\.)?[\w-]{28,}"),
    KeyShape("grafana-token", ("glsa_",), r"\w{41}"),
    KeyShape("groq-key", ("gsk_",), f"{_ALNUM}{{40,}}"),
    KeyShape("huggingface-token", ("hf_",), f"{_ALNUM}{{30,}}"),
    KeyShape("langsmith-key", ("lsv2_pt_", "lsv2_sk_"), r"\w{32,}"),
    KeyShape("linear-key", ("lin_api_",), f"{_ALNUM}{{40,}}"),
    KeyShape("notion-token", ("ntn_",), f"{_ALNUM}{{40,}}"),
    KeyShape("npm-token", ("npm_",), f"{_ALNUM}{{36,}}"),
    KeyShape("nvidia-key", ("nvapi-",), r"[\w-]{60,}"),
    KeyShape("perplexity-key", ("pplx-",), f"{_ALNUM}{{40,}}"),
    KeyShape("pinecone-key", ("pcsk_",), r"\w{50,}"),
    KeyShape("pypi-token", ("pypi-AgE",), r"[\w-]{50,}"),
    KeyShape("replicate-token", ("r8_",), f"{_ALNUM}{{37,}}"),
    KeyShape("sendgrid-key", ("SG.",), r"[\w-]{22}\.[\w-]{43}"),
    KeyShape("sentry-token", ("sntrys_", "sntryu_"), r"[\w+/=]{60,}"),
    KeyShape("shopify-token", ("shpat_", "shpca_", "shppa_", "shpss_"), "[0-9a-fA-F]{32}"),
    KeyShape(
        "slack-token",
        ("xoxa-", "xoxb-", "xoxc-", "xoxe-", "xoxp-", "xoxr-", "xoxs-", "xapp-"),
        r"\d[\w-]{20,}",
    ),
    KeyShape("stripe-key", ("sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"), f"{_ALNUM}{{20,}}"),
    KeyShape("supabase-key", ("sbp_", "sb_secret_"), _RANDOM),
    KeyShape("tailscale-key", ("tskey-",), _RANDOM),
    KeyShape("tavily-key", ("tvly-",), _RANDOM),
    KeyShape("vault-token", ("hvs.", "hvb."), _RANDOM),
    KeyShape("xai-key", ("xai-",), f"{_ALNUM}{{60,}}"),
)
PRIVATE_KEY_HEADER = r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY"

_SHAPE_BY_PREFIX = {prefix: shape for shape in KEY_SHAPES for prefix in shape.prefixes}
_PREFIXES = tuple(_SHAPE_BY_PREFIX)
_SPACED_PREFIXES = " " + " ".join(_PREFIXES)
_WORD_CHARACTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.+/=-"
_OUTLINE = bytes(ord("x" if chr(code) in _WORD_CHARACTERS else " ") for code in range(256))
# A key starts a word, or follows an escape such as \n or a colour.
_KEY_START = r"(?:(?<![\w\\])(?<!\w-)|(?<=\\[nrt])|(?<=[\[;]\dm)|(?<=[\[;]\d\dm)|(?<=\[[mK]))"
_BASE64_LINE = "[A-Za-z0-9+/=]{40,}+"
# The gaps leave room for line numbers, indentation and quotes.
_PRIVATE_KEY = rf"(?s){PRIVATE_KEY_HEADER}[A-Z ]{{0,6}}-----(?:(?:(?!-----).){{0,100}}?{_BASE64_LINE})*+"
# How much of a stream may be held back.
_LONGEST_KEY = 2_000
_LONGEST_PRIVATE_KEY = 16_000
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


def find_keys(text: str) -> Iterator[tuple[KeyShape, re.Match[str]]]:
    """The keys of a well-known shape in a text."""
    # All output passes through here. Looking for prefixes only in its long words is many times faster.
    outline = text.encode("ascii", "replace").translate(_OUTLINE)
    if (shortest := b"x" * 20) not in outline:
        return
    words = " ".join([text[word.start() : word.end()] for word in re.finditer(shortest + b"x*", outline)])
    # One character is ruled out far sooner than several.
    present = set(words if len(words) < 200 else filter(words.__contains__, _WORD_CHARACTERS))
    for prefix in filter(words.__contains__, filter(present.issuperset, _PREFIXES)):
        shape, start = _SHAPE_BY_PREFIX[prefix], re.escape(prefix)
        # The prefix comes first, where a literal is found quickly.
        pattern = rf"(?a){start}(?<={_KEY_START}{start}){shape.body}(?!{_ALNUM})"
        yield from ((shape, found) for found in re.finditer(pattern, text))


def looks_secret(name: str, value: str) -> bool:
    return _is_secret_name(name.upper().replace("-", "_"), value.isdigit()) or bool(_secrets_inside(value))


def looks_generated(text: str) -> bool:
    """Whether it holds a long run of letters and digits such as only a machine makes up."""
    return bool(_keys_in_value(text)) or any(
        len(run) >= 28 or sum(map(str.isdigit, run)) >= 9 or len(re.findall(r"\d+|[a-z][A-Z]", run)) >= 3
        for run in re.findall(r"[A-Za-z0-9]{12,}", text)
    )


class Secrets:
    """The secrets in an environment, and `keys`, which are secret whatever they are called.

    Keys of a well-known shape are masked too, wherever they come from.
    """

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
        return text and self._mask_before(text, len(text))[0]

    def mask_piece(self, text: str) -> tuple[str, str]:
        """Mask a piece of a stream. Also returns its end, unmasked, if the next could make that a secret."""
        starts = (_unfinished_start(text, secret) for secret in self._masks)
        return self._mask_before(text, min(_unfinished_key(text), _unfinished_private_key(text), *starts))

    def holds_mask(self, text: str) -> str | None:
        """The first mask in `text`. Any name counts: a resumed session holds the masks of earlier runs."""
        found = "[masked:" in text and re.search(r"\[masked:[\w.-]+\]", text)
        return found[0] if found else None

    def _mask_before(self, text: str, stop: int) -> tuple[str, str]:
        pieces: list[str] = []
        done = 0
        # The sort is stable, so a variable's name wins over a shape's.
        places = sorted([*self._known_in(text), *_shaped_in(text)], key=lambda place: (place[0], -place[1]))
        for start, end, mask in places:
            if start >= max(stop, done):
                break
            if start >= done:
                pieces += text[done:start], mask
            done = max(done, end)
        stop = max(stop, done)
        return "".join([*pieces, text[done:stop]]), text[stop:]

    def _known_in(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The start, end and mask of each value that has been hidden."""
        masks = self._masks
        # `in` is many times faster than a regular expression, and most text holds no secret.
        if present := sorted((secret for secret in masks if secret in text), key=len, reverse=True):
            for found in re.finditer("|".join(map(re.escape, present)), text):
                yield *found.span(), masks[found[0]]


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


@lru_cache(maxsize=1024)
def _is_secret_name(name: str, holds_number: bool) -> bool:
    if re.search(_SECRET_NAME, name):
        return True
    if name == "PWD" or name.startswith("GIT_CONFIG_KEY_"):  # git refuses to run without its keys
        return False
    words = [word.rstrip("0123456789") for word in name.split("_")]
    if "TOKENS" in words and (holds_number or not _AMOUNTS.isdisjoint(words)):
        return False
    return any(word in _SECRET_WORDS and _ABOUT.isdisjoint(words[at:]) for at, word in enumerate(words))


def _secrets_inside(value: str) -> list[str]:
    """The parts that give a value away. The `in` tests spare most runs compiling the patterns."""
    found = _keys_in_value(value)
    if "://" in value and "@" in value:
        users = re.findall(_URL_USER, value)
        found += [user for user in users if user.startswith(_PREFIXES) or looks_generated(user)]
        found += re.findall(_URL_PASSWORD, value)
    if "=" in value or '":' in value:  # a connection string, a query, or JSON
        found += map("".join, re.findall(_SETTING, value))
    if "PRIVATE KEY" in value and "-----BEGIN " in value:  # by line, as it may be printed in part
        found += [value, *re.findall(_BASE64_LINE, value.replace("\\n", "\n"))]
    return found


def _keys_in_value(value: str) -> list[str]:
    """The well-known keys in a setting. As its whole value, one counts even at an unusual length."""
    if value.startswith(_PREFIXES) and re.fullmatch(
        rf"(?=.*[A-Z0-9])(?=.*[_-]{_ALNUM}{{12}})[\w-]{{20,200}}", value
    ):
        return [value]
    return [found[0] for _, found in find_keys(value)]


def _shaped_in(text: str) -> Iterator[tuple[int, int, str]]:
    """The start, end and mask of each key that its shape gives away."""
    for shape, found in find_keys(text):
        if shape is not _AWS_KEY_ID and not re.search("(?i)x{8}|example", found[0]):
            yield *found.span(), f"[masked:{shape.name}]"
    for block in re.finditer(_PRIVATE_KEY, text) if "-----BEGIN " in text else ():
        # By line and around escapes, so that line numbers stay right and JSON stays valid.
        for line in re.compile(rf"\\u\w{{4}}|\\.|({_BASE64_LINE})").finditer(text, *block.span()):
            if line[1]:
                yield *line.span(), "[masked:private-key]"


def _is_location(name: str, value: str) -> bool:
    """SECRETS_DIR=/srv/app/config says where secrets are. Masking it would wreck every path below it."""
    if not value.startswith(("/", "~/", "./", "../")):
        return False
    return name.upper().endswith(("_DIR", "_FILE", "_PATH")) or os.path.exists(os.path.expanduser(value))


def _spellings(value: str) -> set[str]:
    """A value as it is, as Python's errors and a shell's trace quote it, and inside JSON or JSON in JSON."""
    in_python = value.replace("\\", "\\\\").replace("'", "\\'")
    spellings = {value, in_python, value.replace("'", "'\\''"), value.replace("'", "'\"'\"'")}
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


def _unfinished_key(text: str) -> int:
    """Where the end of `text` starts that may yet become a well-known key, or an escape before one."""
    end = text[-_LONGEST_KEY:]
    word = len(text) - len(end) + len(end.rstrip(_WORD_CHARACTERS))
    if word < len(text):
        for start in re.compile(rf"(?a)[A-Za-z](?<={_KEY_START}.)").finditer(text, word):
            begun = text[start.start() : start.start() + 30]
            if begun.startswith(_PREFIXES) or f" {begun}" in _SPACED_PREFIXES:
                return start.start()
    escape = ("\\" in end[-1:] or "\x1b" in end) and re.search(r"(?:\\|\x1b[\[\d;]*)\Z", end[-30:])
    return len(text) - (len(escape[0]) if escape else 0)


def _unfinished_private_key(text: str) -> int:
    """Where a private key starts of which more lines may come."""
    start = text.rfind("-----BEGIN ", -_LONGEST_PRIVATE_KEY)
    if start < 0 or "-----END " in text[start:]:
        return _unfinished_start(text, "-----BEGIN ")
    block = re.compile(_PRIVATE_KEY).match(text, start)
    is_open = len(text) - block.end() < 140 if block else len(text) - start < 60  # a gap and a line; a header
    return start if is_open else _unfinished_start(text, "-----BEGIN ")
