"""A DM that answers no message, such as a warning to the operator."""

from dataclasses import asdict, replace

from bots.slack.address import Address
from bots.slack.api import Refused, call
from bots.slack.installs import Installs
from bots.slack.settings import SlackSettings
from core import Account, Deliver, Delivery, RoomKind, Undeliverable


def route_to(settings: SlackSettings, account: Account) -> tuple[str, dict[str, str]]:
    """On Enterprise Grid, the account may name a workspace or the organisation."""
    team, _, user = account.id.partition(":")
    address = Address(team=team, channel="", user=user, kind=RoomKind.DM, received="0")
    return "slack" if settings.uses_oauth else f"slack:{team}", asdict(address)


def opening_dms(installs: Installs, deliver: Deliver) -> Deliver:
    async def deliver_anywhere(delivery: Delivery) -> None:
        address = delivery.address
        if not address["channel"] and (install := await installs.find_any(address["team"])):
            try:
                opened = await call(install.client.conversations_open(users=address["user"]))
            except Refused as error:
                raise Undeliverable(f"Slack opens no DM with WHILOM_OPERATOR ({error}).") from None
            place = {"team": install.workspace.team, "channel": opened["channel"]["id"]}
            delivery = replace(delivery, address={**address, **place})
        await deliver(delivery)

    return deliver_anywhere
