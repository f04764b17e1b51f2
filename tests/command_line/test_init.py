"""`whilom init`, against a model server, a Slack and a Discord on loopback."""

import json
import re
import stat
from urllib.parse import parse_qs, urlsplit

import pytest

from core.config.env_file import EnvFile
from tests.command_line.test_keyboard import CTRL_C, ENTER, Terminal
from tests.discord.loopback import Discord
from tests.slack.server import LoopbackSlack
from tests.support.waiting import wait_until

KEY = "sk-Quokka"


@pytest.fixture(scope="module")
def slack():
    with LoopbackSlack(rate_limits=False) as server:
        yield server


@pytest.fixture(scope="module")
def discord():
    with Discord() as server:
        yield server


@pytest.fixture
def tokens(slack, discord):
    return {name: value for name, value in (slack.env | discord.settings).items() if name.endswith("_TOKEN")}


@pytest.fixture(autouse=True)
def env(installation, slack, discord, model, monkeypatch):
    """The path of `.env`. Every address is on loopback, and the model server wants its key."""
    monkeypatch.delenv("MAKELEVEL", raising=False)
    installation.env |= {name: value for name, value in (slack.env | discord.settings).items() if name.endswith("_URL")}
    model.reply = lambda call: "Hello"
    model.key = KEY
    return installation.folder / ".env"


def saved(env):
    return {name.upper(): value for name, value in EnvFile(env.read_bytes()).values.items()}


def as_options(tokens):
    return [word for name, token in tokens.items() for word in (f"--{name.lower().replace('_', '-')}", token)]


def test_options_set_up_a_model_and_both_platforms_without_a_terminal(installation, env, model, tokens):
    env.write_text("# Mine\nWHILOM_PERSONA='Dry'\n")

    done = installation.run(
        "init", "--base-url", model.url, "--api-key", "env:WHILOM_MY_KEY", *as_options(tokens), WHILOM_MY_KEY=KEY
    )

    assert (done.returncode, done.stderr) == (0, "")
    assert saved(env) == {"WHILOM_PERSONA": "Dry", "OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": KEY} | tokens
    assert env.read_text().startswith("# Mine\n")
    assert stat.S_IMODE(env.stat().st_mode) == 0o600
    assert model.replies
    assert "new_app" not in done.stdout
    assert "https://discord.com/oauth2/authorize?client_id=" in done.stdout
    assert "whilom run" in done.stdout.partition("Next")[2]
    assert not [secret for secret in (KEY, *tokens.values()) if secret in done.stdout]
    assert not installation.data.exists()


def test_the_link_that_creates_a_slack_app_is_shown_only_while_a_token_is_missing(installation, slack, tokens):
    missing = installation.run("init", "--platform", "slack")
    link = re.search(r"https://api\.slack\.com/apps\?new_app=1\S+", missing.stdout)[0]
    assert json.loads(parse_qs(urlsplit(link).query)["manifest_json"][0]) == slack.manifest

    done = installation.run("init", "--no-check", "--platform", "slack", **tokens)
    assert (done.returncode, "new_app" in done.stdout) == (0, False)


def test_without_a_terminal_every_wrong_secret_is_named_and_nothing_is_saved(installation, env, model, tokens):
    wrong = tokens | {"SLACK_BOT_TOKEN": "xoxb-Wombat", "DISCORD_TOKEN": "a.Wombat.b"}

    done = installation.run("init", "--base-url", model.url, "--api-key", "sk-Wombat", *as_options(wrong))

    assert done.returncode == 1
    assert all(name in done.stderr for name in ("OPENAI_API_KEY", "SLACK_BOT_TOKEN", "DISCORD_TOKEN"))
    assert "Wombat" not in done.stdout + done.stderr
    assert not env.exists()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], "give the answers as options"),
        (["--provider", "openia"], "choose one of openai, azure"),
        (["--provider", "azure"], "Give it with --base-url"),
        (["--platform", "slack"], "Give it with --slack-app-token"),
        (["--discord-token", "env:NOT_SET"], "is not set"),
    ],
)
def test_without_a_terminal_a_missing_answer_is_an_error_and_stdin_is_not_waited_for(installation, options, expected):
    running = installation.start("init", *options)

    assert running.process.wait(60) == 1
    assert expected in running.stderr


def test_an_invalid_address_keeps_a_token_from_going_to_the_default_one(installation, tokens):
    done = installation.run("init", "--no-check", *as_options(tokens), SLACK_API_URL="gov", DISCORD_API_URL="proxy")

    assert done.returncode == 1
    assert "SLACK_API_URL is not valid" in done.stderr
    assert "DISCORD_API_URL is not valid" in done.stderr


def test_switching_provider_leaves_nothing_of_the_old_one_in_effect(installation, env):
    old = {"OPENAI_BASE_URL": "https://api.deepseek.com/v1", "OPENAI_API_KEY": "sk-old", "WHILOM_MODEL": "deep"}
    old |= {"WHILOM_EXTRACTION_MODEL": "deep", "WHILOM_EXTRACTION_API_KEY": "sk-old", "WHILOM_CONTEXT_TOKENS": "99999"}
    old |= {"WHILOM_EMBEDDING_MODEL": "served", "WHILOM_MODEL_OPTIONS": '{"top_k":1}'}
    env.write_text("".join(f"{name}={value}\n" for name, value in (old | {"WHILOM_NAME": "Ada"}).items()))

    without_a_key = installation.run("init", "--no-check", "--provider", "openai")
    done = installation.run("init", "--no-check", "--provider", "openai", "--api-key", "sk-new")

    assert "Give it with --api-key" in without_a_key.stderr
    assert saved(env) == {"OPENAI_API_KEY": "sk-new", "WHILOM_NAME": "Ada"}
    assert all(f"{name}={value}" in env.read_text() for name, value in old.items())
    assert "WHILOM_EXTRACTION_API_KEY" in done.stdout


@pytest.mark.parametrize("own_model", [{"WHILOM_EXTRACTION_MODEL": "small"}, {}])
def test_local_extraction_stays_local_when_the_chat_moves_from_the_same_server_to_the_cloud(
    installation, env, own_model
):
    ollama = "http://localhost:11434/v1"
    extraction = {"WHILOM_EXTRACTION_BASE_URL": ollama, "WHILOM_EXTRACTION_CONTEXT_TOKENS": "4096"} | own_model
    old = extraction | {"OPENAI_BASE_URL": ollama, "WHILOM_MODEL": "large"}
    env.write_text("".join(f"{name}={value}\n" for name, value in old.items()))

    done = installation.run("init", "--provider", "openai", "--api-key", "sk-abc", "--no-check")

    assert saved(env) == {"OPENAI_API_KEY": "sk-abc", "WHILOM_EXTRACTION_MODEL": "large"} | extraction
    assert "still extracted by the server in WHILOM_EXTRACTION_BASE_URL" in done.stdout


def test_the_same_provider_keeps_its_key_and_a_separate_extraction_server_outlasts_a_switch(installation, env):
    extraction = {"WHILOM_EXTRACTION_BASE_URL": "http://127.0.0.1:1/v1", "WHILOM_EXTRACTION_MODEL": "small"}
    env.write_text("OPENAI_API_KEY=sk-old\n" + "".join(f"{name}={value}\n" for name, value in extraction.items()))

    installation.run("init", "--no-check", "--model", "large")
    assert saved(env) == extraction | {"OPENAI_API_KEY": "sk-old", "WHILOM_MODEL": "large"}

    installation.run("init", "--no-check", "--provider", "ollama")
    assert saved(env) == extraction | {"OPENAI_BASE_URL": "http://localhost:11434/v1"}


def test_a_key_whose_server_cannot_be_read_is_offered_to_no_provider(installation, env):
    env.write_text("OPENAI_BASE_URL: https://api.deepseek.com/v1\nOPENAI_API_KEY=sk-old\n")

    assert "Give it with --api-key" in installation.run("init", "--no-check", "--provider", "openai").stderr


def test_it_says_which_environment_variable_overrides_what_it_saved(installation, model):
    done = installation.run("init", "--base-url", model.url, "--api-key", KEY, OPENAI_API_KEY="sk-Wombat")

    assert done.returncode == 0
    assert "OPENAI_API_KEY is set in the environment, which overrides .env" in done.stderr
    assert "Wombat" not in done.stderr


def test_it_completes_an_invalid_file_and_lists_what_is_still_wrong(installation, env, model, tokens):
    env.write_text(
        f"WHILOM_IDLE_HOURS=many\nwhat is this\nOPENAI_API_KEY=“x”\nSLACK_APP_TOKEN={tokens['SLACK_APP_TOKEN']}"
    )

    done = installation.run(
        "init", "--base-url", model.url, "--api-key", KEY, "--slack-bot-token", tokens["SLACK_BOT_TOKEN"]
    )

    assert done.returncode == 0
    assert saved(env).keys() >= {"WHILOM_IDLE_HOURS", "OPENAI_API_KEY", "SLACK_APP_TOKEN", "SLACK_BOT_TOKEN"}
    assert [line.split(":")[1].split()[0] for line in done.stderr.splitlines()] == [".env,", "WHILOM_IDLE_HOURS"]
    assert "Correct the above" in done.stdout


def test_a_new_discord_token_replaces_the_old_applications_id(installation, env, tokens):
    env.write_text("DISCORD_TOKEN=a.b.c\nDISCORD_APPLICATION_ID=111111111111111111\n")

    done = installation.run("init", "--discord-token", tokens["DISCORD_TOKEN"])

    assert saved(env)["DISCORD_APPLICATION_ID"] != "111111111111111111"
    assert f"client_id={saved(env)['DISCORD_APPLICATION_ID']}&" in done.stdout


def test_in_a_terminal_it_asks_again_shows_no_secret_and_keeps_what_worked_at_ctrl_c(installation, env, model, tokens):
    opened, browser = installation.folder / "opened.txt", installation.folder / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" >> {opened}\n')
    browser.chmod(0o700)
    installation.env["BROWSER"] = str(browser)
    terminal = Terminal(installation, "init")
    try:
        for question, answer in [
            ("Provider [openai]: ", "other"),
            ("Base URL: ", model.url),
            ("API key [Enter for none]: ", "sk-Wombat"),
            ("has several): ", ""),
            ("API key [Enter tries the same]: ", f' "{KEY}" '),
            ("[none]: ", "both"),
            ("(xapp-...) [Enter skips]: ", tokens["SLACK_APP_TOKEN"]),
            ("(xoxb-...) [Enter skips]: ", "xoxb-Wombat"),
            ("(xoxb-...) [Enter tries the same]: ", tokens["SLACK_BOT_TOKEN"]),
        ]:
            terminal.shows(question)
            terminal.press(answer, ENTER)
        terminal.shows("Bot token [Enter skips]: ")
        wait_until(lambda: opened.exists() and len(opened.read_text().splitlines()) == 2)
        assert not [secret for secret in ("Wombat", KEY, *tokens.values()) if secret.encode() in terminal.output]
        terminal.press(CTRL_C)
        terminal.shows("Stopped. What was saved above stays in .env.")
    finally:
        terminal.close()

    assert saved(env).keys() == {"OPENAI_BASE_URL", "OPENAI_API_KEY", "SLACK_APP_TOKEN", "SLACK_BOT_TOKEN"}
    assert saved(env)["OPENAI_API_KEY"] == KEY
    assert "https://api.slack.com/apps?new_app=1&manifest_json=" in opened.read_text()
