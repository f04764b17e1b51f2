"""A DM that answers no message, such as a warning to the operator."""

from dataclasses import replace

import discord

from bots.discord.inbox import OUTLET
from bots.discord.sending import refused
from core import Account, Deliver, Delivery, Undeliverable


def route_to(account: Account) -> tuple[str, dict[str, str]]:
    return OUTLET, {"user": account.id, "channel": ""}


def opening_dms(client: discord.Client, deliver: Deliver) -> Deliver:
    async def deliver_anywhere(delivery: Delivery) -> None:
        if delivery.address.get("channel") == "":
            try:
                channel = await client.create_dm(discord.Object(int(delivery.address["user"])))
            except discord.HTTPException as error:
                if not refused(error):
                    raise
                raise Undeliverable(f"Discord opens no DM with WHILOM_OPERATOR (code {error.code}).") from None
            delivery = replace(delivery, address={**delivery.address, "channel": str(channel.id)})
        await deliver(delivery)

    return deliver_anywhere
