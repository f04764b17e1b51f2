"""Every key here is made up, and put together at run time so that no scanner takes it for a real one."""

import base64
import gzip
import json
import random
from collections import Counter

import pytest

from benchmarks import masking
from core.domain.secrets import mask_secrets
from tests.support.disk import files_holding

NOISE = "q7Zr2LmX9tVb4NcK8pWd3HsJ6yFg5AeU1oTi0B"
KEY = f"sk-proj-{NOISE}"


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        *(
            ("use ", prefix + NOISE, " now")
            for prefix in ("sk-", "sk-ant-api03-", "sk_live_", "ghp_", "github_pat_", "hf_", "acme_")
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
        ("my password is ", "hunter2", ", don't tell"),
        ("my password is ", "swordfish", ""),
        ("wifi pw: ", "correcthorse", ""),
        ("the password for the old NAS is ", "Tr0ub4dor&3", "."),
        ('the wifi password is "', "blue elephant 42", '"'),
        ("my passphrase is ", "correct horse battery staple", "."),
        ("I changed my password to ", "Summer2024!", " yesterday"),
        ("", "hunter2", " is my password"),
        ("user ann pass: ", "hunter2", ""),
        ("my pin is ", "4821", ""),
        ("**Password:** ||", "hunter2", "||"),
        ("<password>", "hunter2", "</password>"),
        ("User Id=sa;Password=", "S3cret!x", ";Encrypt=true"),
        ("PGPASSWORD=", "postgres", " psql"),
        ("curl -u admin:", "hunter2", " localhost"),
        ("Authorization: Basic ", base64.b64encode(b"ann:hunter2").decode(), ""),
        ("API_KEY=", "abc123def456", ""),
        ("SECRET_KEY='", "django-insecure-4f$k2(9x!m@7z#q0w8e)r5", "'"),
        ("the S3 secret key is ", NOISE, "."),
        ("GET /items?token=", NOISE, "&page=2"),
        ("비밀번호는 ", "hunter2", "입니다"),
        ("비번: ", "1234", ""),
        ("비밀번호를 ", "qwer1234!", "로 바꿨어"),
        ("API 키는 ", NOISE, "예요"),
        ("redis://:", "p4ss@w0rd", "@host:6379"),
        ("postgres://ann:", "s3cret", "@db/app"),
        ("card ", "4111 1111 1111 1111", " 12 27"),
        ("card 2 ", "5555-5555-5555-4444", "."),
        ("카드 ", "4242424242424242", "입니다"),
        ("amex ", "3782 822463 10005", ""),
        ("my card for the order is ", "4111 1111 1111 1111", ""),
        *(("password: ", value, "") for value in ("Password1", "john.smith1", "Winter(2024)")),
        *(("my password is ", value, "") for value in ("!Qwerty123", "$unshine1", "Summer24-spring")),
        ("password=", "MySecret1", ""),
        ("DB_PASSWORD=", "my_secret_pass", ""),
        ("비밀번호는 ", "qwer1234", "에요"),
        ("api_key=", "s3cr3t-k3y-2024", ""),
        ("client_secret: ", "s3cr3t_v4lu3", ""),
        ("token=", "a8f3k2m9x7q1", ""),
        ("secret: ", "supersecret123", ""),
        ("Authorization: Bearer ", "a8f3k2m9x7q1", ""),
        ("api key: ", "Xk9mP2#vL7qRs4&Tu8wYz1", ""),
        ("SECRET_KEY=", "django-insecure-k3#x9@v!2m(q)7w$e^r5t", " ./run"),
        ("the password I use for github is ", "Xk9mP2vL7", ""),
        ("login: ann / ", "Xk9mP2vL7", "."),
    ],
)
def test_a_secret_is_masked_and_the_words_around_it_stay(before, secret, after):
    assert mask_secrets(before + secret + after) == f"{before}[masked]{after}"
    assert mask_secrets(f"{before}[masked]{after}") == f"{before}[masked]{after}"


@pytest.mark.parametrize(("label", "secret"), [("Password", "Xk9mP2vL7"), ("API key", "9f86d081884c7d65" * 2)])
@pytest.mark.parametrize(
    "layout",
    [
        "*{}:* {}",
        "**{}:** {}",
        "**{}**: {}",
        "*{}:*\n{}",
        "**{}**\n{}",
        "{}:\n\n{}",
        "{} — {}",
        "| {} | {} |",
        "| User | {} | Room |\n| --- | --- | --- |\n| ann | none | 4B |\n| bob2024 | {} | Lab2West |\nthanks",
    ],
)
def test_a_secret_is_masked_in_each_layout_of_a_rendered_message(layout, label, secret):
    assert mask_secrets(layout.format(label, secret)) == layout.format(label, "[masked]")


def test_ordinary_sentences_are_stored_as_typed():
    sentences = list(masking.read_messages(masking.ORDINARY_SENTENCES))

    assert "the token is ERC-1155" in sentences
    assert [text for text in sentences if mask_secrets(text) != text] == []


def test_the_words_after_a_private_key_without_its_last_line_stay():
    text = f"-----BEGIN {'PRIVATE'} KEY-----\n{NOISE}\n{NOISE}\n\nwhy is it refused?"

    assert mask_secrets(text) == "[masked]\n\nwhy is it refused?"


def test_almost_no_generated_secret_is_missed():
    samples = list(masking.generate_samples(seed=7, repeats=2))

    missed = Counter(sample.group for sample in samples if sample.leaks_in(mask_secrets(sample.text)))

    assert all(sample.leaks_in(sample.text) for sample in samples)
    for group, total in Counter(sample.group for sample in samples).items():
        assert missed[group] <= 0.02 * total, group


def test_masking_twice_is_masking_once():
    rng = random.Random(3)
    scraps = [sample.text for sample in masking.generate_samples(seed=3, repeats=1)][::7]
    scraps += [
        "password",
        "pw:",
        "key",
        "token=",
        " is ",
        '"',
        "[masked]",
        "4111 1111 1111 1111",
        "://a:b@c",
        "비번",
    ] * 20

    for _ in range(1500):
        once = mask_secrets(rng.choice(["", " ", "\n"]).join(rng.choices(scraps, k=4)))
        assert mask_secrets(once) == once


def test_the_benchmark_reads_the_messages_of_each_kind_of_file(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([{"id": "1", "content": {"parts": ["one"]}}]))
    (tmp_path / "b.jsonl.gz").write_bytes(gzip.compress(b'{"messages": [{"speaker": "Ann", "text": "two"}]}\n'))
    (tmp_path / "c.txt").write_text("three\n\nfour\n")

    assert list(masking.read_messages(tmp_path)) == ["one", "two", "three", "four"]


async def test_a_secret_reaches_neither_the_disk_nor_the_model_and_the_person_is_told(learning_bot, model):
    for text in (f"my key is {KEY} and I like tea", f"/remember {KEY}"):
        assert "I masked it" in await learning_bot.say(text)
    await learning_bot.learned()

    assert "I masked it" not in await learning_bot.say("thanks")
    assert files_holding(learning_bot.data, NOISE) == []
    assert not any(NOISE in call.prompt for call in model.calls)
    assert learning_bot.facts() == [("User likes tea", False)]
