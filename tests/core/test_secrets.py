"""Keys of a well-known shape are withheld, masked and flagged. Those here are made up."""

import json
import random
import string

import pytest
from support.calls import results

from toolrun.core.secrets import KEY_SHAPES, Secrets
from toolrun.process.capture import Capture

dice = random.Random(0)


def made_up(prefixes, length, alphabet=string.ascii_letters + string.digits):
    return [prefix + "".join(dice.choices(alphabet, k=length)) for prefix in prefixes.split()]


HEX, UPPER = "0123456789abcdef", string.ascii_uppercase + "234567"
KEY_IDS = made_up("AKIA ASIA", 16, UPPER)
KEYS = [
    *made_up("sk- sk-proj- sk-ant-api03- sk_ csk- gsk_ pplx- ntn_ dp.pt. dp.st.dev. dp.sa.", 48),
    *made_up("ghp_ gho_ ghs_ ghr_ npm_ hf_ dckr_pat_ dckr_oat_ tvly-dev- sb_secret_ GOCSPX-", 36),
    *made_up("ghu_", 36, string.ascii_lowercase),
    *made_up("github_pat_11 xai- nvapi- pcsk_ pypi-AgE sntrys_ sntryu_ ya29. hvs. hvb.", 80),
    *made_up("glpat- gldt- glrt- glptt- gloas- sk_live_ sk_test_ rk_live_ rk_test_ whsec_ tskey-auth-", 24),
    *made_up("xoxa-2- xoxb-123- xoxc-1- xoxe-1- xoxp-123- xoxr-1- xoxs-1- xapp-1-", 30),
    *made_up("dapi shpat_ shpca_ shppa_ shpss_ lsv2_pt_ lsv2_sk_ sbp_", 32, HEX),
    *made_up("dop_v1_ doo_v1_ dor_v1_ sk-or-v1-", 64, HEX),
    *made_up("ATATT3 ABSKQmVk bedrock-api-key-YmVk", 130),
    *made_up("AGE-SECRET-KEY-1", 58, UPPER),
    *made_up("AIza", 35),
    *made_up("r8_", 37),
    *made_up("glsa_ lin_api_", 41),
    *made_up(made_up("SG.", 22)[0] + ".", 43),
]
PEM_LINES = made_up("MII a b", 63)
PEM = "\n".join(["-----BEGIN RSA PRIVATE KEY-----", *PEM_LINES, "-----END RSA PRIVATE KEY-----"])
ORDINARY = [
    "sk-ecdsa-sha2-nistp256-cert-v01",
    "sk_X509_EXTENSION_pop_free",
    "xai-grok-4-fast-reasoning",
    "npm_config_update_notifier",
    "hf_hub_download_timeout_2",
    "ASIA_PACIFIC_SOUTHEAST_1",
    "task-0123456789abcdef0123456789abcdef",
    "3aaf3c70123456789abcdef0123456789abcdef0",
]


def test_every_prefix_has_an_example():
    prefixes = [prefix for shape in KEY_SHAPES for prefix in shape.prefixes]

    assert [each for each in prefixes if not any(key.startswith(each) for key in KEYS + KEY_IDS)] == []


def test_a_key_in_any_variable_is_withheld_and_masked(toolrun, server):
    secret = [*KEYS, *KEY_IDS, f"--login {KEYS[0][:-1]}"]
    env = {f"V{number}": value for number, value in enumerate(secret + ORDINARY)}
    script = "echo " + " ".join(f'"${{{name}:-absent}}"' for name in env)
    toolrun.tool("bare", script)
    toolrun.tool("passed", script, pass_env=["V*"])

    bare, passed = results(toolrun, server, "bare", "passed", env=env)

    assert bare.split() == ["absent"] * len(secret) + ORDINARY
    assert passed.split() == [f"[masked:V{number}]" for number in range(len(secret))] + ORDINARY


def test_a_key_that_is_only_in_a_file_is_masked(toolrun, server):
    kept = [*ORDINARY, *KEY_IDS, "ghp_" + "x" * 36, "-----BEGIN PRIVATE KEY-----"]
    text = "\n".join([*KEYS, PEM, *kept])
    toolrun.write("keys", text)
    toolrun.write("keys.json", json.dumps(text))
    toolrun.tool("plain", "cat keys")
    toolrun.tool("escaped", "cat keys.json")
    toolrun.tool("numbered", "cat -n keys")

    plain, escaped, numbered = results(toolrun, server, "plain", "escaped", "numbered")

    assert [key for key in KEYS + PEM_LINES if key[-12:] in plain + numbered] == []
    assert all(line.startswith("[masked:") for line in plain.splitlines()[: len(KEYS)])
    assert plain.splitlines()[-len(kept) :] == kept
    assert json.loads(escaped) == plain


def test_validate_flags_each_key_and_repeats_none(toolrun):
    toolrun.write("tools.d/a.yaml", "".join(f"# {each}\n" for each in KEYS + KEY_IDS + ORDINARY))

    run = toolrun("validate", "--json")

    lines = [each["line"] for each in run.json["diagnostics"] if each["rule"] == "hardcoded-secret"]
    assert lines == list(range(1, len(KEYS + KEY_IDS) + 1))
    assert not any(key in run.stdout for key in KEYS)


def test_import_copies_no_key(toolrun):
    toolrun.write("mcp.json", json.dumps({"mcpServers": {"desk": {"command": "desk", "args": KEYS}}}))

    toolrun("import", "mcp.json", code=0)

    assert [key for key in KEYS if key in toolrun.read("tools.d/desk.yaml")] == []


@pytest.mark.parametrize("seed", range(3))
def test_a_key_is_masked_however_the_stream_is_cut(seed):
    dice = random.Random(seed)
    for _ in range(100):
        words = dice.choices([*dice.sample(KEYS, 3), PEM, "日本", "word"], k=6)
        text = "".join(dice.choice([" ", "=", "\n-", "\\n", "\x1b[01;31m"]) + word + "," for word in words)
        capture, data = Capture(Secrets({}), 100_000, lambda piece: None), text.encode()
        while data:
            size = dice.choice([1, 2, 7, 50])
            capture.feed(data[:size])
            data = data[size:]
        capture.finish()

        masked = "".join(capture.pieces(100_000))
        assert masked == Secrets({}).mask(text)
        assert not any(key in masked for key in KEYS + PEM_LINES)
