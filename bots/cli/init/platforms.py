"""The steps of `whilom init` that set up Slack and Discord."""

import json
import re
from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from urllib.parse import quote

from bots.cli.init.session import Question, Session, Skipped
from bots.discord.invite import invite_url
from bots.discord.settings import PORTAL, DiscordSettings
from bots.slack.manifest import manifest_for
from bots.slack.settings import SlackSettings
from core import Naming, SetupError, setup

_CREATE_SLACK_APP = "https://api.slack.com/apps?new_app=1&manifest_json="
_BOT_TOKEN, _APP_TOKEN, _SIGNING_SECRET = "slack_bot_token", "slack_app_token", "slack_signing_secret"
_HTTP_SETTINGS = (_SIGNING_SECRET, "whilom_slack_public_url")
_OAUTH_SETTINGS = ("slack_client_id", "slack_client_secret")
_SLACK_SECRETS = {
    _APP_TOKEN: (
        "App-level token (xapp-...)",
        "Under Basic Information > App-Level Tokens, generate a token with the scope connections:write.",
    ),
    _SIGNING_SECRET: ("Signing secret", "Under Basic Information, copy the Signing Secret."),
    _BOT_TOKEN: (
        "Bot token (xoxb-...)",
        "Under OAuth & Permissions, install the app to your workspace and copy the Bot User OAuth Token.",
    ),
}
_DISCORD_TOKEN, _APPLICATION_ID = "discord_token", "discord_application_id"


def choose(session: Session, named: Sequence[str]) -> list[str]:
    """Return the platforms that the options name or give tokens for. If they do neither, ask."""
    implied = [name for name in SET_UP if name in named or any(setting.startswith(name) for setting in session.answers)]
    if implied or named or not session.interactive:
        return implied
    print("\nWhere should the bot run? `whilom chat` works without a platform.")
    while True:
        words = set(re.findall(r"\w+", input("Platforms to set up (slack, discord, both or none) [none]: ").lower()))
        if words <= {*SET_UP, "both", "and", "none", "skip"}:
            return [name for name in SET_UP if words & {name, "both"}]
        print("Answer slack, discord, both or none.")


def _set_up_slack(session: Session) -> setup.Changes:
    values = setup.current_values() | session.answers
    if _BOT_TOKEN not in values and values.keys() & _OAUTH_SETTINGS:
        print("Slack is set up for OAuth installs, which need no bot token. `whilom doctor` checks them.")
        raise Skipped
    uses_http = _APP_TOKEN not in values and bool(values.keys() & _HTTP_SETTINGS)
    names = [_SIGNING_SECRET if uses_http else _APP_TOKEN, _BOT_TOKEN]
    is_complete = values.keys() >= set(names)
    print()
    if not is_complete:
        try:
            purpose = "If you have no Slack app for Whilom yet, create it from this link, which holds its manifest:"
            session.show_link(purpose, _slack_link(session, uses_http), opens=_BOT_TOKEN not in values)
        except SetupError as error:
            print(f"There is no link to create the Slack app. {error}")
    if not is_complete or (session.interactive and not session.answers.keys() >= set(names)):
        print(*(f"{number}. {_SLACK_SECRETS[name][1]}" for number, name in enumerate(names, 1)), sep="\n")

    def ask() -> setup.Changes:
        questions = (Question(name, _SLACK_SECRETS[name][0], values.get(name, ""), secret=True) for name in names)
        return {question.setting: session.answer(question) for question in questions}

    def check(changes: setup.Changes) -> Callable[[], Coroutine[None, None, str]]:
        return partial(_try_slack, session.settings(SlackSettings, changes, "slack_api_url"))

    return session.until_it_works("Slack", ask, check)


def _slack_link(session: Session, uses_http: bool) -> str:
    # The tokens that are there may be invalid or incomplete, and the manifest does not depend on them.
    ignored = [_BOT_TOKEN, _APP_TOKEN, *_OAUTH_SETTINGS]
    if not uses_http:
        ignored += _HTTP_SETTINGS
    manifest = manifest_for(session.settings(SlackSettings, dict.fromkeys(ignored)), session.settings(Naming, {}))
    return _CREATE_SLACK_APP + quote(json.dumps(manifest, separators=(",", ":")), safe="")


async def _try_slack(settings: SlackSettings) -> str:
    from bots.slack import checks

    return await checks.check(settings, None)


def _set_up_discord(session: Session) -> setup.Changes:
    current = setup.current_values()
    old_token = current.get(_DISCORD_TOKEN, "")
    print()
    if _DISCORD_TOKEN not in session.answers:
        purpose = "For a Discord bot, choose New Application here. Then, under Bot, choose Reset Token and copy it:"
        session.show_link(purpose, PORTAL, opens=not old_token)
    application_id = None

    def ask() -> setup.Changes:
        return {_DISCORD_TOKEN: session.answer(Question(_DISCORD_TOKEN, "Bot token", old_token, secret=True))}

    async def log_in(settings: DiscordSettings) -> str:
        from bots.discord import checks

        nonlocal application_id
        bot = await checks.identify(settings)
        application_id = bot.application_id
        return bot.description

    def check(changes: setup.Changes) -> Callable[[], Coroutine[None, None, str]]:
        return partial(log_in, session.settings(DiscordSettings, changes, "discord_api_url"))

    changes = dict(session.until_it_works("Discord", ask, check))
    is_new = changes[_DISCORD_TOKEN] != old_token
    if _APPLICATION_ID in current and (application_id or (is_new and old_token)):
        # The id that is set may be that of the earlier token's application.
        changes[_APPLICATION_ID] = application_id
    try:
        url = invite_url(session.settings(DiscordSettings, changes | {_APPLICATION_ID: application_id}))
        session.show_link("Add the bot to your server with this link. It needs Manage Server:", url, opens=is_new)
    except SetupError as error:
        print(error)
    return changes


SET_UP: dict[str, Callable[[Session], setup.Changes]] = {"slack": _set_up_slack, "discord": _set_up_discord}
