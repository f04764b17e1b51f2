"""A word is still traced to its original message after an intermediate message or fact was erased or moved."""

import re

from core import Account
from tests.memory.test_provenance import (
    MARK,
    STAFF,
    ask_through_the_fact_alone,
    lend_a_name,
    repeat_facts,
    with_pronouns_resolved,
)
from tests.support.disk import files_holding

ANNA = {"who": "anna", "account": Account("other", "anna")}


async def lend_through_a_question(bot, model, **who):
    """The bot's question gives a fact its name, and is then erased for another memory that it repeats."""
    model.extraction, model.reply = with_pronouns_resolved, lambda call: f"It rains. How is {MARK}?"
    await bot.tell("/remember it rains", "hm, and you?", "She likes chess", **who)
    await bot.say(f"/forget {bot.id_of('it rains')}", **who)
    await bot.learned()


async def test_a_fact_that_had_a_name_through_an_erased_reply_goes_with_the_message_behind_it(learning_bot, model):
    bot = learning_bot
    await bot.tell(f"/remember I met {MARK}")
    await lend_through_a_question(bot, model)
    assert (bot.texts("reply"), bot.facts()) == ([], [(f"{MARK} likes chess", False)])

    await bot.say(f"/forget {bot.id_of('I met')}")

    assert files_holding(bot.data, MARK) == []


async def test_a_name_from_a_linked_account_does_not_outlast_the_link_in_such_a_fact(learning_bot, model):
    bot = learning_bot
    await bot.tell(f"/remember I met {MARK}")
    code = re.search(r"link ([\w-]{9})`", await bot.say("/memory link"))[1]
    await bot.say(f"/memory link {code}", **ANNA)
    await lend_through_a_question(bot, model, **ANNA)

    await bot.say("/memory unlink")

    await bot.learned()
    listed = await bot.say("/memory", **ANNA)
    assert "She likes chess" in listed
    assert MARK not in listed


async def test_a_reply_that_had_a_name_through_a_fact_goes_with_it_after_the_fact_was_shared(learning_bot, model):
    bot = learning_bot
    first = await lend_a_name(bot, model, room=STAFF)
    await ask_through_the_fact_alone(bot, model, repeat_facts, room=STAFF)
    await bot.say(f"/memory share {bot.fact_id('chess')}")

    await bot.say(f"/forget {first}")

    assert files_holding(bot.data, MARK) == []
