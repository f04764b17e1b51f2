import asyncio

from bots.background import Background
from bots.discord.inbox import EventQueue

GENERAL, RANDOM, DM, ANN, BOB = range(5)


class Journal:
    def __init__(self, timeout=30):
        self.background = Background("Discord")
        self.queue = EventQueue(self.background, timeout)
        self.stored, self.apologies = [], []

    def receive(self, author, channel, text, failures=0):
        async def store():
            nonlocal failures
            if failures:
                failures -= 1
                raise OSError(f"cannot write {text}")
            self.stored.append(text)

        async def apologise():
            self.apologies.append(text)

        self.queue.add({author, channel}, store, apologise)


async def test_a_hiccup_holds_up_the_same_channel_and_the_same_author_and_nobody_else(caplog):
    journal = Journal()

    journal.receive(ANN, GENERAL, "secret", failures=2)
    journal.receive(ANN, DM, "Ann elsewhere")
    journal.receive(BOB, RANDOM, "Bob elsewhere")
    journal.receive(BOB, GENERAL, "Bob there")
    await journal.background.aclose(30)

    assert journal.stored == ["Bob elsewhere", "secret", "Ann elsewhere", "Bob there"]
    assert "OSError" in caplog.text
    assert "secret" not in caplog.text


async def test_the_author_is_told_of_a_message_that_is_never_stored_and_later_ones_go_on():
    journal = Journal(timeout=0.05)

    journal.receive(ANN, GENERAL, "first", failures=1000)
    journal.receive(ANN, GENERAL, "second")
    await journal.background.aclose(30)

    assert (journal.apologies, journal.stored) == (["first"], ["second"])


async def test_stopping_does_not_wait_for_a_journal_that_stays_away():
    journal = Journal()
    journal.receive(ANN, GENERAL, "first", failures=1000)

    await journal.background.aclose(0.01)

    assert asyncio.all_tasks() == {asyncio.current_task()}
