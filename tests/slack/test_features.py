"""The features that an operator turns on and off, and the manifest for them."""

import pytest

from bots.slack.manifest import manifest_for
from bots.slack.settings import SlackSettings
from core import Naming, SetupError
from tests.slack.limits import check_manifest
from tests.slack.workspace import APP_TOKEN, BOT_TOKEN
from tests.support.waiting import wait_until

OFF = {f"WHILOM_SLACK_{name}": "false" for name in ("CHANNELS", "FILES", "HOME", "STREAMING")}


def manifest(**settings):
    values = {name.lower(): value for name, value in settings.items()}
    return manifest_for(SlackSettings.model_validate(values), Naming.model_validate(values))


def scopes(**settings):
    return set(manifest(**settings)["oauth_config"]["scopes"]["bot"])


def test_the_manifest_asks_only_for_the_scopes_of_what_is_on():
    assert scopes(**OFF) == {
        "chat:write",
        "commands",
        "im:history",
        "im:read",
        "im:write",
        "reactions:write",
        "users:read",
    }
    assert scopes() - scopes(WHILOM_SLACK_FILES="false") == {"files:read", "files:write"}
    assert scopes(WHILOM_SLACK_AGENT_VIEW="true") - scopes() == {"assistant:write"}
    assert "agent_view" not in manifest()["features"]


def test_the_manifest_for_http_can_be_printed_before_the_app_exists():
    printed = manifest(WHILOM_SLACK_PUBLIC_URL="https://a.example/bot")
    assert not printed["settings"]["socket_mode_enabled"]
    assert printed["settings"]["event_subscriptions"]["request_url"] == "https://a.example/bot/slack/events"
    assert printed["oauth_config"]["redirect_urls"] == ["https://a.example/bot/slack/oauth_redirect"]


@pytest.mark.parametrize(("name", "handle"), [("Mnémo 2", "Mnemo 2"), ("기억", "Whilom"), ("PM봇", "PM")])
def test_a_name_that_is_not_ascii_names_the_app_and_the_bot_gets_one_that_slack_takes(name, handle):
    printed = manifest(WHILOM_NAME=name)
    check_manifest(printed)
    assert (printed["display_information"]["name"], printed["features"]["bot_user"]["display_name"]) == (name, handle)


def test_a_manifest_that_slack_would_refuse_gets_the_reason():
    with pytest.raises(SetupError, match="WHILOM_SLACK_PUBLIC_URL is not set"):
        manifest(SLACK_SIGNING_SECRET="s")
    with pytest.raises(SetupError, match="/search is one of Slack's own"):
        manifest(WHILOM_COMMANDS="recall=search")


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"SLACK_BOT_TOKEN": BOT_TOKEN}, "SLACK_APP_TOKEN is not set. Set it to an App-Level Token"),
        ({"SLACK_APP_TOKEN": APP_TOKEN}, "SLACK_BOT_TOKEN is not set. Set it to the Bot User OAuth Token"),
        ({"SLACK_BOT_TOKEN": APP_TOKEN, "SLACK_APP_TOKEN": BOT_TOKEN}, "SLACK_BOT_TOKEN is not valid"),
        ({"SLACK_APP_TOKEN": "xapp-wrong…"}, "SLACK_APP_TOKEN is not valid"),
        ({"SLACK_API_URL": "slack.example/api"}, "SLACK_API_URL is not valid"),
        ({"SLACK_BOT_TOKEN": BOT_TOKEN, "WHILOM_SLACK_PUBLIC_URL": "https://a.example"}, "SIGNING_SECRET is not set"),
        ({"SLACK_CLIENT_ID": "1.2", "SLACK_APP_TOKEN": APP_TOKEN}, "SLACK_CLIENT_SECRET is not set"),
        ({"WHILOM_SLACK_TOKEN_KEY": "short"}, "at least 32 random characters"),
    ],
    ids=str,
)
def test_a_missing_or_wrong_setting_is_named_with_its_fix(tmp_path, monkeypatch, env, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in env.items()), encoding="utf-8")
    with pytest.raises(SetupError, match=words):
        SlackSettings.load()


def test_with_every_feature_off_and_other_names_a_dm_still_works(start, shared_model):
    shared_model.reset()
    shared_model.stream_seconds = 0.8
    bot = start(**OFF | shared_model.env, WHILOM_NAME="Mnemo", WHILOM_COMMANDS="memory=brain")
    slack, ann = bot.slack, bot.slack.member("Ann")
    assert slack.manifest["display_information"]["name"] == "Mnemo"
    answer = bot.dm(ann, "I like tea", subtype="file_share", files=[slack.files.add("a.txt", b"dawn")])
    assert (len(answer.frames), slack.files.requests) == (1, [])
    assert "/brain timeline" in bot.slash(ann, slack.dm(ann), "/brain help")[0].text
    assert "couldn't send you the file" in bot.dm(ann, "/brain export").text
    assert slack.open_app(ann) == []
    bot.restart(WHILOM_COMMANDS="")
    assert "renamed" in bot.slash(ann, slack.dm(ann), "/brain help")[0].text
    assert bot.stored(ann) == ["I like tea"]


def test_the_agent_view_suggests_prompts_and_answers_in_threads_with_a_status(start, shared_model):
    shared_model.reset()
    shared_model.stream_seconds = 0.8
    bot = start(**shared_model.env, WHILOM_SLACK_AGENT_VIEW="true")
    slack, minji = bot.slack, bot.slack.member("Minji", locale="ko-KR")
    slack.open_app(minji, "messages")
    suggested = wait_until(lambda: dict(slack.calls).get("assistant.threads.setSuggestedPrompts"))
    question = slack.say(minji, slack.dm(minji), suggested["prompts"][0]["message"])
    assert not question.text.isascii()
    [answer] = bot.answers(question)
    assert answer.thread == question.ts
    wait_until(lambda: question.channel.statuses == [("processing", question.ts), ("active", question.ts)])
    assert "reactions.add" not in dict(slack.calls)
    bot.dm(minji, "and then?", thread=question)
    assert answer.text[:10] in shared_model.reply_to("and then?").prompt
