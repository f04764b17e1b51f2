"""Direct messages that do not answer a message, such as a reminder or a warning to the operator."""

from collections.abc import Mapping
from dataclasses import asdict, replace

from bots.slack.api import Refused, call
from bots.slack.installs import Install, Installs
from bots.slack.settings import SlackSettings
from bots.slack.workspace import Address
from core import Account, Deliver, Delivery, RoomKind, Undeliverable


def route_to(settings: SlackSettings, account: Account) -> tuple[str, dict[str, str]]:
    """Return the outlet and the address for a DM. On Enterprise Grid, the account may name the organisation."""
    team, _, user = account.id.partition(":")
    return "slack" if settings.uses_oauth else f"slack:{team}", _dm_address(team, user)


def readdress(outlet: str, address: Mapping[str, str], by_dm: bool) -> tuple[str, dict[str, str]]:
    """Return where to send a reminder. A command's response URL expires after 30 minutes, so it is left out."""
    asked = Address(**address)
    if by_dm or asked.kind in (RoomKind.DM, RoomKind.UNKNOWN):
        return outlet, _dm_address(asked.team, asked.user)
    return outlet, asdict(replace(asked, ts="", thread=asked.reply_thread, response_url="", click=""))


def _dm_address(team: str, user: str) -> dict[str, str]:
    return asdict(Address(team=team, channel="", user=user, kind=RoomKind.DM, received="0"))


async def open_dm(install: Install, user: str) -> str:
    return str((await call(install.client.conversations_open(users=user)))["channel"]["id"])


def with_direct_messages(installs: Installs, deliver: Deliver) -> Deliver:
    """Wrap `deliver` so that it first opens a DM when the address has no channel."""

    async def deliver_anywhere(delivery: Delivery) -> None:
        address = delivery.address
        if not address["channel"] and (install := await installs.find_any(address["team"])):
            try:
                channel = await open_dm(install, address["user"])
            except Refused as error:
                person = "the owner of a reminder" if delivery.due else "WHILOM_OPERATOR"
                raise Undeliverable(f"Slack refused to open a DM with {person} ({error}).") from None
            delivery = replace(delivery, address={**address, "team": install.workspace.team, "channel": channel})
        await deliver(delivery)

    return deliver_anywhere
