import pytest

from core.memory.recall import index_cache as cache
from core.memory.recall import index_sync
from core.memory.recall.index import RecallIndex
from tests.support.bot import Bot


async def use(slots, key, entries=0):
    """Returns how many entries were there already."""
    async with slots.acquire(key) as slot:
        kept = slot.indexes.setdefault("own", RecallIndex()).entries
        kept += [None] * entries
        return len(kept) - entries


async def test_an_idle_index_is_dropped_unless_it_is_slow_to_build(monkeypatch):
    slots = cache.IndexCache()
    await use(slots, 1, cache.MIN_ENTRIES_TO_KEEP_IDLE)
    await use(slots, 2, 5)
    await use(slots, 3, 5)
    assert await use(slots, 2) == 5

    monkeypatch.setattr(cache, "IDLE_SECONDS", 0)

    assert [await use(slots, key) for key in (1, 2, 3)] == [cache.MIN_ENTRIES_TO_KEEP_IDLE, 0, 0]


@pytest.mark.parametrize(("bound", "most"), [("MAX_ENTRIES", 9), ("MAX_SLOTS", 2)])
async def test_past_a_bound_the_index_that_was_used_longest_ago_goes(monkeypatch, bound, most):
    monkeypatch.setattr(cache, bound, most)
    slots = cache.IndexCache()
    for key, entries in ((1, 5), (2, 5), (1, 0), (3, 5)):
        await use(slots, key, entries)

    assert [await use(slots, key) for key in (1, 3, 2)] == [5, 5, 0]


async def test_an_index_whose_update_failed_is_built_anew():
    slots = cache.IndexCache()
    await use(slots, 1, 5)

    with pytest.raises(ZeroDivisionError):
        async with slots.acquire(1):
            raise ZeroDivisionError

    assert await use(slots, 1) == 0


async def test_a_correction_and_its_undoing_reach_the_index_without_building_it_again(tmp_path, monkeypatch):
    async def ask():
        return (await bot.assistant.look(bot.message("/recall Lisbon"))).items

    async with Bot(tmp_path, WHILOM_EMBEDDED_GRAPH=False, WHILOM_EMBEDDING_MODEL="none") as bot:
        await bot.say("I was born in Lisbon")
        before, wrong = await ask(), bot.id_of("Lisbon")
        monkeypatch.setattr(index_sync, "RecallIndex", None)

        await bot.say(f"/memory correct {wrong} I was born in Porto")
        assert await ask() != before

        await bot.say(f"/memory restore {wrong}")
        assert await ask() == before
