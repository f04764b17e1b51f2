"""The notices that a message gets when it is taken in."""

from datetime import UTC, datetime

import pytest

from core import Account, Overheard

CARD = "4111 1111 1111 1111"


@pytest.mark.parametrize(
    ("own", "quoted"),
    [(f"my card is {CARD}", "Lunch is at noon"), ("look", f"my card is {CARD}"), (f"card {CARD}", f"card {CARD}")],
    ids=["in the message", "in the quote", "in both"],
)
async def test_a_message_with_a_quote_is_told_once_that_a_secret_was_masked(bot, own, quoted):
    quote = Overheard(id="test:quoted", account=Account("test", "bob"), name="Bob", text=quoted, time=datetime.now(UTC))

    reply = await bot.say(f"/remember {own}", quoted=quote)

    assert reply.count("so I masked it") == 1
    assert not any(CARD in text for text in bot.texts())
