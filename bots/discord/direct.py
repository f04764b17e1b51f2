"""Send a DM that is not a reply to any message, such as a reminder or a warning to the operator."""

from collections.abc import Mapping
from dataclasses import replace

import discord

from bots.discord.api import is_refusal
from bots.discord.inbox import OUTLET
from bots.discord.rooms import account_of
from core import Account, Deliver, Delivery, RoomKind, Undeliverable


def route_to(account: Account) -> tuple[str, dict[str, str]]:
    """Return the outlet and address of a DM to an account. The channel is filled in at delivery."""
    return OUTLET, {"user": account.id, "channel": ""}


def readdress(address: Mapping[str, str], by_dm: bool) -> tuple[str, dict[str, str]]:
    """Return where to send a reminder. An interaction's token expires after 15 minutes, so it is left out."""
    if by_dm or address.get("kind", RoomKind.UNKNOWN) == RoomKind.UNKNOWN:
        return route_to(account_of(address["user"]))
    return OUTLET, {name: address[name] for name in ("user", "channel", "guild", "kind", "readers")}


def with_direct_messages(client: discord.Client, deliver: Deliver) -> Deliver:
    """Wrap `deliver` so that it first opens the DM channel for an address from `route_to`."""

    async def open_dm_and_deliver(delivery: Delivery) -> None:
        if delivery.address.get("channel") == "":
            try:
                channel = await client.create_dm(discord.Object(int(delivery.address["user"])))
            except discord.HTTPException as error:
                if not is_refusal(error):
                    raise
                person = "the owner of a reminder" if delivery.due else "WHILOM_OPERATOR"
                raise Undeliverable(
                    f"Discord refused to open a DM with {person} (code {error.code}). Check the id."
                ) from None
            delivery = replace(delivery, address={**delivery.address, "channel": str(channel.id)})
        await deliver(delivery)

    return open_dm_and_deliver
