"""A system clock that is set back holds nobody up."""

from datetime import UTC, datetime, timedelta

import pytest

from core.domain import clock
from core.domain.jobs import PurgePayload
from core.storage.journal import Journal, clock_changes, jobs
from tests.support.bot import Bot, Gate
from tests.support.waiting import eventually

TOO_FAST, TOO_BUSY = "You're sending messages faster", "I'm getting too many messages"
HOUR = timedelta(hours=1)


@pytest.fixture
def set_back(monkeypatch):
    def set_back(span):
        class Earlier(datetime):
            @classmethod
            def now(cls, tz=None):
                return datetime.now(tz) - span

        monkeypatch.setattr(clock, "datetime", Earlier)

    monkeypatch.setattr("core.storage.queue._CLOCK_CHECK_SECONDS", 0)
    return set_back


@pytest.fixture
async def journal(tmp_path):
    settings = Bot(tmp_path).settings
    async with Journal.open(settings.whilom_data_dir, settings.database_url) as opened:
        yield opened


async def test_rate_limits_start_afresh_and_still_apply(tmp_path, model, set_back):
    limits = {"WHILOM_PERSON_MESSAGES_PER_MINUTE": 1, "WHILOM_TOTAL_MESSAGES_PER_MINUTE": 5}
    async with Bot(tmp_path, **model.env, **limits, WHILOM_EMBEDDED_GRAPH=False) as bot:
        await bot.say("I keep bees")
        set_back(HOUR)

        first, second = bot.message("what do I keep?"), bot.message("and what else?")
        await bot.assistant.receive(first)
        await bot.assistant.receive(second)

        assert "I keep bees" in await bot.answer_to(first)
        assert TOO_FAST in await bot.answer_to(second)
        assert TOO_BUSY not in await bot.say("hello", who="bob")


async def test_a_reply_that_waits_for_another_attempt_is_sent_and_so_is_the_next(bot, set_back):
    async def fail(delivery):
        raise ConnectionError

    bot.before_send, first = fail, bot.message("I keep bees")
    await bot.assistant.receive(first)
    await eventually(lambda: bot.rows("SELECT 1 FROM jobs WHERE queue = 'test' AND attempts > 0"))
    set_back(HOUR)
    bot.before_send = None

    assert "I keep bees" in await bot.say("what do I keep?")
    assert first.id in bot.answers


async def test_what_was_unanswered_at_a_stop_is_answered_after_a_start_at_an_earlier_time(tmp_path, model, set_back):
    model.reply = gate = Gate(lambda call: "Noted.")
    async with Bot(tmp_path, **model.env, WHILOM_EMBEDDED_GRAPH=False, WHILOM_STOP_SECONDS=0) as bot:
        messages = [bot.message("one"), bot.message("two")]
        for message in messages:
            await bot.assistant.receive(message)
        await eventually(lambda: gate.reached)
    set_back(HOUR)
    gate.is_open = True

    async with bot:
        assert [await bot.answer_to(message) for message in messages] == ["Noted.", "Noted."]


async def test_the_lease_of_a_dead_process_lasts_no_longer_than_usual(journal, set_back):
    await journal.write(jobs.add, "test", "lane", 0, [PurgePayload([])], worker="dead")
    assert not await journal.read(clock_changes.needs_repair, "test")

    set_back(HOUR)
    assert await journal.read(clock_changes.needs_repair, "test")
    await journal.write(clock_changes.repair, "test")

    set_back(HOUR + jobs.LEASE / 2)
    assert await journal.write(jobs.claim, "test", "alive", [], 1, 0) == []
    set_back(HOUR - jobs.LEASE)
    assert len(await journal.write(jobs.claim, "test", "alive", [], 1, 0)) == 1


async def test_a_short_delay_keeps_its_length_and_a_grace_period_keeps_its_date(journal, set_back):
    for lane, delay in [("short", timedelta(minutes=10)), ("grace", 24 * HOUR)]:
        await journal.write(jobs.add, "test", lane, 0, [PurgePayload([])], delay=delay)

    set_back(48 * HOUR)
    await journal.write(clock_changes.repair, "test")

    assert not await journal.read(clock_changes.needs_repair, "test")
    assert not await journal.read(jobs.any_due, ["test"])
    for span in (48 * HOUR - timedelta(minutes=11), timedelta()):
        set_back(span)
        assert [job.lane for job in await journal.write(jobs.claim, "test", "worker", [], 2, 0)] == ["short"]


async def test_questions_link_codes_and_lockouts_last_no_longer_than_usual(bot, set_back):
    await bot.say("/memory link")
    await bot.say("/memory link WRONG123", who="bob")
    await bot.say("/forget everything")
    columns = {"confirmations": "expires_at", "link_codes": "expires_at", "link_failures": "at"}
    cutoff = f"{datetime.now(UTC) - HOUR / 2:%Y-%m-%d %H:%M:%S}"

    def later_than_cutoff():
        return [
            name for name, column in columns.items() if bot.rows(f"SELECT 1 FROM {name} WHERE {column} > '{cutoff}'")
        ]

    assert later_than_cutoff() == list(columns)
    set_back(HOUR)
    await eventually(lambda: not later_than_cutoff())

    assert "didn't erase anything" in await bot.say("/forget yes 999")
    assert "Erased" in await bot.say("/forget yes")
