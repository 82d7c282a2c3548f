"""What is said of a faulty configuration file."""

import pytest

from toolrun.config.file import check_file

SECRET = "sk_live_abcdef0123456789"


@pytest.fixture
def said(tmp_path):
    def check(text):
        (tmp_path / "config.yaml").write_text(text)
        return "\n".join(map(str, check_file(str(tmp_path / "config.yaml"))))

    return check


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (f"api_key_env: {SECRET}", "not the key"),
        ("api_key_env: [zzz]", "must be text"),
        ('headers: "Authorization: Bearer zzz"', "must be a mapping"),
        ("headers: {Authorization Bearer zzz}", "not a name"),
        ("headers:\n  X-Custom: zzz\n  X-Custom: zzz", "already set"),
        ("token: zzz", "api_key_env"),
        ("profiles: {a: {bearer: zzz}}", 'unknown key "bearer"'),
        ("profiles:\n  a: {api_key:zzz}", "space after the colon"),
        ("profiles: api_key:zzz", "must be a mapping"),
        ("base_url: ftp://me:zzz@localhost", "must start with"),
        ("max_turns: 0  # zzz", "above 0"),
        (f"model: a\n{SECRET}", "key: value"),
    ],
)
def test_no_error_repeats_what_may_be_a_secret(said, text, advice):
    message = said(text)

    assert advice in message
    assert "zzz" not in message and SECRET not in message


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("timeout: 5", "idle_timeout"),
        ("max_token: 5", 'did you mean "max_tokens"'),
        ("max_turns: 0", "1 | max_turns: 0"),
        ("extra_body: {model: other}", 'writes "model" itself'),
    ],
)
def test_the_advice_is_about_configuration(said, text, advice):
    assert advice in said(text)


@pytest.mark.parametrize("name", ["GATEWAY_KEY", "hf_token", "AZURE_OPENAI_API_KEY_2030", "OPENROUTERAPIKEY"])
def test_ordinary_variable_names_pass(said, name):
    assert said(f"api_key_env: {name}\nextra_body: {{tool_choice: null}}") == ""
