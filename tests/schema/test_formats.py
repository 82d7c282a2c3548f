import re

import pytest
from support.server import call

# For each format, what it takes and what it refuses.
CASES = {
    "date": (
        ["2024-02-29"],
        ["2027-13-45", "2027-02-29", "20270101", "2027-1-1", "2027-01-01\n", "２027-01-01"],
    ),
    "time": (
        ["14:30:00", "14:30:00.123456789z", "08:00:00-05:30", "23:59:60Z", "15:59:60-08:00"],
        ["14:30", "24:00:00", "2:30 PM", "12:00:60Z", "12:00:00+24:00", "12:00:00+0100"],
    ),
    "date-time": (
        ["2027-01-31T14:30:00Z", "2027-01-31T14:30:00", "2027-01-31t14:30:00.5+01:00"],
        ["2027-01-31", "2027-01-31 14:30:00", "2027-02-30T14:30:00Z", ""],
    ),
    "duration": (
        ["P2W", "PT1H30S", "PT0.5S", "P1Y2M"],
        ["P", "PT", "P1DT", "P1H", "P1W2D", "PT0.5H1M", "1h"],
    ),
    "email": (
        ["o'hara+x@mail.example.com", '"a b"@example.com', "root@localhost", "a@[192.0.2.1]"],
        ["ada", "Ada <a@example.com>", "a..b@example.com", "a@example.com, b@example.com", "a@", "a@b."],
    ),
    "hostname": (["localhost", "3com.example."], ["", "-a.example", "a..b", "example.com:80", "a" * 64]),
    "ipv4": (["192.0.2.1"], ["192.0.2", "192.0.2.256", "192.0.02.1", "192.0.2.0/24"]),
    "ipv6": (["::1", "::ffff:192.0.2.1"], ["192.0.2.1", "fe80::1%eth0", "1::2::3"]),
    "uri": (
        ["https://u:p@example.com:8/a%20b?q=a/b#c", "urn:isbn:1", "file:///a", "http://[2001:db8::1]/"],
        ["example.com", "/a", "https://example.com/a b", "https://example.com/%zz", "http://example.com:x"],
    ),
    "uuid": (
        ["123E4567-e89b-12d3-a456-426614174000"],
        ["123e4567e89b12d3a456426614174000", "{123e4567-e89b-12d3-a456-426614174000}"],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_string_that_breaks_its_format_is_refused_with_an_example_that_passes(toolrun, server, name):
    good, bad = CASES[name]
    toolrun.tool("note", "printf ran", {"x": {"type": "string", "format": name}})
    server.script(
        [call("note", x=value) for value in good + bad],
        lambda request: call("note", x=re.search('such as "(.*?)"', request.results[-1])[1]),
        "Done",
    )

    toolrun("once", "go", code=0)

    *outcomes, example = server.last.results
    assert [value for value, result in zip(good + bad, outcomes, strict=True) if result == "ran"] == good
    assert example == "ran"


def test_other_formats_other_types_and_the_authors_default_pass(toolrun):
    properties = {
        "a": {"type": "string", "format": "json-pointer"},
        "b": {"type": "integer", "format": "date"},
        "c": {"type": "string", "format": "date", "default": "today"},
    }
    toolrun.tool("note", 'printf %s "$ARG_C"', {"type": "object", "properties": properties})

    assert toolrun("call", "note", "a=no pointer", "b=1", code=0).stdout.strip() == "today"


def test_validate_finds_an_enum_member_that_breaks_its_format(toolrun):
    toolrun.tool("note", 'echo "$ARG_X"', {"x": {"type": "string", "format": "date", "enum": ["soon"]}})

    assert "must be a real date as YYYY-MM-DD" in toolrun("validate").stdout
