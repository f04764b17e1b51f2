"""Send a DM that is not a reply to any message, such as a warning to the operator."""

from dataclasses import replace

import discord

from bots.discord.api import is_permanent
from bots.discord.inbox import OUTLET
from core import Account, Deliver, Delivery, Undeliverable


def route_to(account: Account) -> tuple[str, dict[str, str]]:
    """Return the outlet and address of a DM to an account. The channel is filled in at delivery."""
    return OUTLET, {"user": account.id, "channel": ""}


def with_direct_messages(client: discord.Client, deliver: Deliver) -> Deliver:
    """Wrap `deliver` so that it first opens the DM channel for an address from `route_to`."""

    async def open_dm_and_deliver(delivery: Delivery) -> None:
        if delivery.address.get("channel") == "":
            try:
                channel = await client.create_dm(discord.Object(int(delivery.address["user"])))
            except discord.HTTPException as error:
                if not is_permanent(error):
                    raise
                raise Undeliverable(
                    f"Discord refused to open a DM with WHILOM_OPERATOR (code {error.code}). Check the id."
                ) from None
            delivery = replace(delivery, address={**delivery.address, "channel": str(channel.id)})
        await deliver(delivery)

    return open_dm_and_deliver
