"""The values of `format` that are checked. Any other is an annotation."""

import re
from collections.abc import Callable
from typing import NamedTuple

_TIME = r"([01]\d|2[0-3]):([0-5]\d):([0-5]\d|60)(?:\.\d++)?(Z|([+-])([01]\d|2[0-3]):([0-5]\d))?"
_AMOUNT = r"\d++(?:[.,]\d++(?=.\Z))?"  # only the last may have a fraction
_DURATION = (
    rf"P(?:{_AMOUNT}W|(?=.)(?:{_AMOUNT}Y)?(?:{_AMOUNT}M)?(?:{_AMOUNT}D)?"
    rf"(?:T(?=.)(?:{_AMOUNT}H)?(?:{_AMOUNT}M)?(?:{_AMOUNT}S)?)?)"
)
_LABEL = r"(?!-)[a-z\d-]{1,63}(?<!-)"
_ATOM = r"[\w!#$%&'*+/=?^`{|}~-]++"
_MAILBOX = rf'(?:{_ATOM}(?:\.{_ATOM})*+|"(?:[ !#-\[\]-~]|\\[ -~])*+")@(?:\[IPv6:(.*)\]|\[(.*)\]|(.*))'
_PLAIN = r"\w.~!$&'()*+,;=%\-"  # RFC 3986: what any part of a URI may hold
_URI = (
    rf"[a-z][a-z\d+.-]*+:"
    rf"(?://(?:[{_PLAIN}:]*+@)?(?:\[([^\]]*+)\]|[{_PLAIN}]*+)(?::\d*+)?(?![^/?#])|(?!//))"
    rf"[{_PLAIN}:@/?]*+(?:#[{_PLAIN}:@/?]*+)?"
)


class Format(NamedTuple):
    wanted: str
    example: str
    accepts: Callable[[str], object]


def _match(pattern: str, text: str) -> re.Match[str] | None:
    return re.fullmatch(pattern, text, re.ASCII | re.IGNORECASE)


def _parses(parse: Callable[[str], object], text: str) -> bool:
    try:
        parse(text)
    except ValueError:
        return False
    return True


def _is_date(text: str) -> bool:
    from datetime import date

    return bool(_match(r"\d{4}-\d\d-\d\d", text)) and _parses(date.fromisoformat, text)


def _is_time(text: str) -> bool:
    if not (found := _match(_TIME, text)):
        return False
    hour, minute, second, _, sign, hours, minutes = found.groups("0")
    offset = (int(hours) * 60 + int(minutes)) * (-1 if sign == "-" else 1)
    # A leap second ends a day in UTC.
    return second != "60" or (int(hour) * 60 + int(minute) + 1 - offset) % (24 * 60) == 0


def _is_date_time(text: str) -> bool:
    # Made to give an offset that it does not know, a model would invent one and so change the time.
    return text[10:11] in ("T", "t") and _is_date(text[:10]) and _is_time(text[11:])


def _is_hostname(text: str) -> bool:
    name = text.removesuffix(".")
    return len(name) <= 253 and all(_match(_LABEL, label) for label in name.split("."))


def _is_ipv4(text: str) -> bool:
    from ipaddress import IPv4Address

    return _parses(IPv4Address, text)


def _is_ipv6(text: str) -> bool:
    from ipaddress import IPv6Address

    return "%" not in text and _parses(IPv6Address, text)


def _is_email(text: str) -> bool:
    if len(text) > 254 or not (found := _match(_MAILBOX, text)):
        return False
    ipv6, ipv4, host = found.groups("")
    return (_is_hostname(host) and not host.endswith(".")) or _is_ipv4(ipv4) or _is_ipv6(ipv6)


def _is_uri(text: str) -> bool:
    found = None if re.search("%(?![0-9A-Fa-f]{2})", text) else _match(_URI, text)
    return found is not None and (found[1] is None or _is_ipv6(found[1]))


FORMATS = {
    "date": Format("a real date as YYYY-MM-DD", "2025-01-31", _is_date),
    "time": Format("a time as HH:MM:SS, with or without an offset", "14:30:00", _is_time),
    "date-time": Format(
        "a real date and time as YYYY-MM-DDTHH:MM:SS, with its offset if that is known",
        "2025-01-31T14:30:00+01:00",
        _is_date_time,
    ),
    "duration": Format("an ISO 8601 duration", "P1DT2H30M", lambda text: _match(_DURATION, text)),
    "email": Format("one bare email address", "name@example.com", _is_email),
    "hostname": Format("a host name with no scheme or port", "www.example.com", _is_hostname),
    "ipv4": Format("an IPv4 address", "192.0.2.1", _is_ipv4),
    "ipv6": Format("an IPv6 address", "2001:db8::1", _is_ipv6),
    "uri": Format(
        "a URI with its scheme, and with spaces, brackets and non-ASCII characters percent-encoded",
        "https://example.com/a%20b",
        _is_uri,
    ),
    "uuid": Format(
        "a UUID",
        "123e4567-e89b-12d3-a456-426614174000",
        lambda text: _match(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}", text),
    ),
}
