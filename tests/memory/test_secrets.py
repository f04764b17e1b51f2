"""Every key here is made up, and put together at run time so that no scanner takes it for a real one."""

import pytest

from core.memory.secrets import mask
from tests.support.disk import files_holding

NOISE = "q7Zr2LmX9tVb4NcK8pWd3HsJ6yFg5AeU1oTi0B"
KEY = f"sk-proj-{NOISE}"


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        *(
            ("use ", prefix + NOISE, " now")
            for prefix in ("sk-", "sk-ant-api03-", "sk_live_", "ghp_", "github_pat_", "hf_")
        ),
        ("키는 ", KEY, "입니다"),
        ("`", f"xox{'b'}-1234567890-{NOISE}", "`"),
        ("", "AKIA" + NOISE[:16].upper(), "."),
        ("", "AIza" + NOISE[:35], ""),
        ("", f"eyJ{NOISE}.eyJ{NOISE}.{NOISE}", ""),
        ("", f"M{NOISE[:24]}.{NOISE[:6]}.{NOISE}", ""),
        ("here:\n", f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{NOISE}\n-----END RSA PRIVATE KEY-----", "\nthanks"),
        ("cut off: ", f"-----BEGIN OPENSSH {'PRIVATE'} KEY-----\n{NOISE}", ""),
        ("Authorization: Bearer ", NOISE, ""),
        ("MY_API_KEY=", NOISE, ""),
        ('{"access_token": "', NOISE, '"}'),
        ("my password is ", "hunter2222", "."),
        ("postgres://ann:", "s3cret", "@db/app"),
        ("card ", "4111 1111 1111 1111", " 12 27"),
        ("card 2 ", "5555-5555-5555-4444", "."),
        ("카드 ", "4242424242424242", "입니다"),
        ("amex ", "3782 822463 10005", ""),
    ],
)
def test_a_secret_is_masked_and_the_words_around_it_stay(before, secret, after):
    assert mask(before + secret + after) == f"{before}[masked]{after}"
    assert mask(f"{before}[masked]{after}") == f"{before}[masked]{after}"


@pytest.mark.parametrize(
    "text",
    [
        "my secret is chocolate, and the token was 2024-03-01",
        "I use sk-learn-compatible-estimators-only at work",
        "call +82 10-1234-5678 or 4111 1111 1111 1112",
        "message 1234567890123456785 at 1700000000.123456, order 9780306406157",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b, id 550e8400-e29b-41d4-a716-446655440000",
        "see https://example.com:8080/a@b and a basic understanding",
        "pi is 3.4111111111111111",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask(text) == text


async def test_a_secret_reaches_neither_the_disk_nor_the_model_and_the_person_is_told(learning_bot, model):
    for text in (f"my key is {KEY} and I like tea", f"/remember {KEY}"):
        assert "I masked it" in await learning_bot.say(text)
    await learning_bot.learned()

    assert "I masked it" not in await learning_bot.say("thanks")
    assert files_holding(learning_bot.data, NOISE) == []
    assert not any(NOISE in call.prompt for call in model.calls)
    assert learning_bot.facts() == [("User likes tea", False)]
