"""What `whilom doctor` asks Slack. It opens no socket, so it takes no event from a running bot."""

from slack_sdk.web.async_client import AsyncWebClient

from bots.slack.api import Refused, SlackError, call, web_client
from bots.slack.connection import explain
from bots.slack.manifest import scopes
from bots.slack.settings import SlackSettings
from bots.slack.workspace import Workspace, sign_in
from core import Account, SetupError


async def check(settings: SlackSettings, operator: Account | None) -> str:
    found, faults = [], []
    if settings.slack_bot_token:
        client = web_client(settings, settings.slack_bot_token.get_secret_value())
        try:
            workspace = await sign_in(client, scopes(settings), needs_all=True)
            found.append(f"the bot token works in {workspace.name} ({workspace.team})")
            if operator and operator.platform == "slack":
                await _require_member(client, workspace, operator)
        except SetupError as error:
            faults.append(str(error))
    else:
        found.append("each workspace's token comes by OAuth, and is checked at the start")
    if settings.uses_http:
        found.append("only Slack's own requests can try SLACK_SIGNING_SECRET")
    else:
        try:
            await call(
                web_client(settings, None).apps_connections_open(app_token=settings.slack_app_token.get_secret_value())
            )
            found.append("the app token works")
        except SlackError as error:
            faults.append(explain(error))
    if faults:
        raise SetupError(" ".join(faults))
    return "; ".join(found)


async def _require_member(client: AsyncWebClient, workspace: Workspace, operator: Account) -> None:
    team, _, user = operator.id.partition(":")
    wrong = SetupError(
        f"WHILOM_OPERATOR is no member of this workspace. Write it as {workspace.account('MEMBER').key}, "
        "with the member id from their profile."
    )
    if team not in (workspace.team, workspace.enterprise):
        raise wrong
    try:
        await call(client.users_info(user=user))
    except Refused:
        raise wrong from None
    except SlackError as error:
        raise SetupError(f"Slack did not say who WHILOM_OPERATOR is ({error}). Try again.") from None
