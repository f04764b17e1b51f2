"""The Slack checks of `whilom doctor`. They open no socket, so they take no events away from a running bot."""

from slack_sdk.web.async_client import AsyncWebClient

from bots.slack.api import Refused, SlackError, call, web_client
from bots.slack.manifest import scopes
from bots.slack.settings import SlackSettings
from bots.slack.transport import explain_socket_error
from bots.slack.workspace import Workspace, sign_in
from core import Account, SetupError


async def check(settings: SlackSettings, operator: Account | None) -> str:
    """Describe what works, or raise a `SetupError` that lists every problem."""
    passed, problems = [], []
    if settings.slack_bot_token:
        client = web_client(settings, settings.slack_bot_token.get_secret_value())
        try:
            workspace = await sign_in(client, scopes(settings), needs_all=True)
            passed.append(f"the bot token works in {workspace.name} ({workspace.team})")
            if operator and operator.platform == "slack":
                await _require_member(client, workspace, operator)
        except SetupError as error:
            problems.append(str(error))
    else:
        passed.append("each workspace's token comes by OAuth, and is checked at the start")
    if settings.uses_http:
        passed.append("SLACK_SIGNING_SECRET can only be checked by a request from Slack")
    else:
        try:
            await call(
                web_client(settings, None).apps_connections_open(app_token=settings.slack_app_token.get_secret_value())
            )
            passed.append("the app token works")
        except SlackError as error:
            problems.append(explain_socket_error(error))
    if problems:
        raise SetupError(" ".join(problems))
    return "; ".join(passed)


async def _require_member(client: AsyncWebClient, workspace: Workspace, operator: Account) -> None:
    team, _, user = operator.id.partition(":")
    not_a_member = SetupError(
        f"WHILOM_OPERATOR is not a member of this workspace. Write it as {workspace.account('MEMBER').key}, "
        "with the member id from their profile."
    )
    if team not in (workspace.team, workspace.enterprise):
        raise not_a_member
    try:
        await call(client.users_info(user=user))
    except Refused:
        raise not_a_member from None
    except SlackError as error:
        raise SetupError(f"Slack did not say who WHILOM_OPERATOR is ({error}). Try again.") from None
