import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from core.domain.errors import Outage
from core.ops.monitor import Monitor
from tests.support.model import Status


async def get(monitor, path):
    async with aiohttp.ClientSession() as session, session.get(monitor.url + path) as response:
        return response.status, await response.text()


async def scrape(monitor):
    families = text_string_to_metric_families((await get(monitor, "/metrics"))[1])
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


async def test_a_process_is_alive_from_its_start_and_ready_while_its_platforms_and_journal_are(bot_with, monkeypatch):
    async def away(*_):
        raise Outage("The journal is away.")

    async with Monitor.open("0") as monitor:
        assert monitor.url.startswith("http://127.0.0.1:")
        assert [(await get(monitor, path))[0] for path in ("/healthz", "/readyz", "/metrics")] == [200, 503, 200]
        async with bot_with() as bot:
            with monitor.serving(bot.learning.journal, ["test", "other"]):
                assert await get(monitor, "/readyz") == (503, '{"ready": false, "waiting_for": ["other"]}')
                async with bot.assistant.answering("other:1", bot._deliver):
                    assert (await get(monitor, "/readyz"))[0] == 200
                    with monkeypatch.context() as patch:
                        patch.setattr(bot.learning.journal, "read", away)
                        assert await get(monitor, "/readyz") == (503, '{"ready": false, "waiting_for": ["journal"]}')
                        assert (await scrape(monitor))["whilom_journal_up",] == 0


async def test_a_second_process_takes_another_port():
    async with Monitor.open("0") as first, Monitor.open(first.url) as second, Monitor.open("off") as silent:
        assert first.url != second.url
        assert (await get(second, "/healthz"))[0] == 200
        assert silent.url == ""


@pytest.mark.usefixtures("embedded_graph")
async def test_metrics_count_times_tokens_errors_and_backlog_and_name_nobody(bot_with, model):
    model.usage = 100
    async with Monitor.open("0") as monitor, bot_with(WHILOM_EMBEDDED_GRAPH=True) as bot:
        with monitor.serving(bot.learning.journal, []):
            before = await scrape(monitor)
            await bot.tell("I live in Seoul", who="zelda")
            learning = 100 * len(model.extractions)
            model.intercept = lambda call: Status(403)
            await bot.say("I work at Acme", who="zelda")
            after = await scrape(monitor)

    grown = {key: value - before.get(key, 0) for key, value in after.items()}
    assert [grown[f"whilom_{name}_seconds_count",] for name in ("reply", "recall", "learning")] == [2, 2, 1]
    assert grown["whilom_tokens_total", "answers"] == after["whilom_tokens_today", "answers"] == 100
    assert grown["whilom_tokens_total", "learning"] == learning
    assert grown["whilom_errors_total", "model"] == after["whilom_backlog_jobs", "learning"] == 1
    assert 0 <= after["whilom_backlog_age_seconds", "learning"] < 60
    assert "zelda" not in str(after)
