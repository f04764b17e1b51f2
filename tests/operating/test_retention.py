from datetime import UTC, datetime, timedelta

import pytest

from bots.cli.import_export import import_file
from core.memory.transfer import ParseOptions
from core.ops import retention
from tests.support.waiting import eventually


def days_ago(days):
    return datetime.now(UTC) - timedelta(days=days)


def on_disk(bot, word):
    return any(word.encode() in file.read_bytes() for file in bot.data.rglob("*") if file.is_file())


@pytest.mark.usefixtures("embedded_graph")
async def test_what_has_expired_leaves_the_disk_with_its_facts_and_the_rest_stays(bot_with):
    async with bot_with(WHILOM_EMBEDDED_GRAPH=True) as bot:
        await bot.tell("I live in Zanzibar", time=days_ago(31))
        await bot.tell("I work at Acme", time=days_ago(29))
        assert on_disk(bot, "Zanzibar")

        await bot.restart(WHILOM_RETENTION_DAYS=30)
        await bot.learned()

        assert bot.texts("said") == ["I work at Acme"]
        assert ["Acme" in text for text, _ in bot.facts()] == [True]
        assert not on_disk(bot, "Zanzibar")


async def test_a_running_bot_erases_in_portions_and_counts_an_import_from_its_day(bot_with, tmp_path, monkeypatch):
    monkeypatch.setattr(retention, "SWEEP_SECONDS", 0.2)
    monkeypatch.setattr(retention, "RETENTION_BATCH_SIZE", 1)
    history = tmp_path / "history.jsonl"
    history.write_text('{"time": "2001-03-01T09:30:00Z", "speaker": "ann", "text": "I rowed at school"}\n')
    async with bot_with(WHILOM_RETENTION_DAYS=30) as bot:
        await import_file(bot.settings, history, "ann", ParseOptions(None))
        await bot.say("/remember one")
        await bot.say("/remember two")
        bot.rows("UPDATE messages SET said_at = '2020-01-01 00:00:00.000000' WHERE import_id IS NULL")
        await eventually(lambda: bot.texts() == ["I rowed at school"])

        bot.rows("UPDATE imports SET imported_at = '2020-01-01 00:00:00.000000'")
        await eventually(lambda: not bot.texts())
