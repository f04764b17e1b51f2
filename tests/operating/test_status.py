import json
from datetime import UTC, datetime, timedelta

import pytest

from bots.cli.maintenance import learn
from bots.cli.status import status
from core.domain.jobs import Targets
from core.memory.erasure import queue_erasure
from core.storage.journal import Journal, stats
from tests.support.bot import Bot
from tests.support.model import extract


@pytest.fixture
def show(capsys):
    async def show(bot, as_json=False):
        capsys.readouterr()
        await status(bot.settings, as_json)
        shown = capsys.readouterr().out
        return json.loads(shown) if as_json else shown

    return show


@pytest.mark.usefixtures("embedded_graph", "quick_retries")
async def test_status_shows_people_tokens_and_failures_until_a_retry_learns_them(bot_with, model, show):
    model.usage = 100
    async with bot_with(WHILOM_EMBEDDED_GRAPH=True) as bot:
        await bot.tell("I live in Seoul")
        anns = 100 * len(model.extractions)
        model.extraction = lambda call: "no JSON" if "I work at Acme" in call.prompt else extract(call)
        await bot.tell("I work at Acme", who="bob", name="Bob\x1b[2J\n[red]")

        found = await show(bot, as_json=True)
        ann = found["people"][0]
        assert (ann["id"], ann["name"], ann["messages"], ann["facts"]) == ("test:ann", "Ann", 1, 1)
        assert ann["tokens"]["today"] == {"answers": 100, "learning": anns}
        assert found["tokens"]["last_30_days"] == {"answers": 200, "learning": 100 * len(model.extractions)}
        assert found["backlog"]["learning"] == {"waiting": 0, "set_aside": 1, "oldest_seconds": 0}
        text = await show(bot)
        assert all(words in text for words in ("test:bob  Bob [2J [red]", "did not give the JSON", "learn --retry"))
        assert "Seoul" not in text + str(found)

        model.extraction = extract
        await learn(bot.settings, retry=True)
        assert "No failures." in await show(bot)


async def test_the_backlogs_age_is_that_of_its_oldest_message(bot_with, show):
    async with bot_with() as bot:
        await bot.say("I live in Seoul", time=datetime.now(UTC) - timedelta(hours=3))
        await bot.say("I work at Acme")

        assert "Learning 2 0 3 h" in " ".join((await show(bot)).split())


async def test_an_erasure_in_its_grace_period_does_not_hide_one_that_is_late(tmp_path):
    settings = Bot(tmp_path).settings
    async with Journal.open(settings.whilom_data_dir, settings.database_url) as journal:
        for lane, hours in (("removal", 72), ("late", -3)):
            await journal.write(queue_erasure, Targets(space=lane), lane, timedelta(hours=hours))

        erasures = (await journal.read(stats.queue_stats))["erasures"]
        assert (erasures.waiting, round(erasures.oldest_seconds / 3600)) == (2, 3)


def test_the_command_says_where_it_found_nobody_and_makes_nothing(installation):
    assert "Nobody is stored" in installation.run("status").stdout
    assert json.loads(installation.run("status", "--json").stdout)["people"] == []
    assert not installation.data.exists()
