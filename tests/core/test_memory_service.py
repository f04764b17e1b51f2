"""`MemoryService`, as another program uses it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from core import Account, Forwarded, MemoryRefusal, Reason, Room, RoomKind, open_memory
from core.llm.embedding import ApiEmbedder
from tests.support.bot import GENERAL, Bot
from tests.support.disk import files_holding
from tests.support.waiting import eventually

ANN, BOB = Account("test", "ann"), Account("test", "bob")
DM = Room("test:acme", "test:dm:ann", RoomKind.DM)


@pytest.fixture
async def memory(tmp_path):
    async with open_memory(Bot(tmp_path, WHILOM_EMBEDDED_GRAPH=False).settings) as service:
        yield service


def test_the_documented_example_recalls_a_dm_in_the_dm_alone(installation):
    page = (Path(__file__).parents[2] / "docs" / "library.md").read_text(encoding="utf-8")
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    environment = installation.environment(WHILOM_EMBEDDED_GRAPH="false")

    printed = subprocess.check_output([sys.executable, "-c", example], env=environment, cwd=installation.folder)

    assert len(list(filter(None, example.splitlines()))) <= 20
    in_the_channel, in_the_dm = printed.decode().splitlines()
    assert in_the_channel == "[]"
    assert in_the_dm.startswith("['My birthday is on 4 March.'")


async def test_a_message_is_learned_in_the_background(tmp_path, model, embedded_graph):
    bot = Bot(tmp_path, **model.env)
    async with open_memory(bot.settings) as memory:
        scope = await memory.scope(ANN, DM, name="Ann")
        await memory.add_message(scope, "I live in Seoul")
        await eventually(bot.facts)

        assert "Ann lives in Seoul" in [found.text for found in await memory.recall(scope, "where do I live?")]


async def test_a_scope_in_a_channel_sees_a_dm_only_if_its_result_is_private(memory):
    note = await memory.remember(await memory.scope(ANN, DM), "I keep bees")
    public, private = await memory.scope(ANN, GENERAL), await memory.scope(ANN, GENERAL, private=True)

    assert (await memory.recall(public, "bees"), await memory.suggest(public, "bees")) == ([], [])
    assert not (await memory.list_memories(public)).messages
    assert [found.id for found in await memory.recall(private, "bees")] == [note]
    with pytest.raises(MemoryRefusal, match="Export needs a private result"):
        await memory.transfer.export(public)


async def test_only_its_owner_can_erase_a_memory(memory, tmp_path):
    own = await memory.scope(ANN, GENERAL)
    note = await memory.remember(own, "I keep Zorblax")

    with pytest.raises(MemoryRefusal) as refusal:
        await memory.forget(await memory.scope(BOB, GENERAL), [note])
    assert refusal.value.reason is Reason.UNKNOWN_ID
    assert await memory.forget(own, [note])
    assert files_holding(tmp_path / "data", "Zorblax") == []


async def test_one_scope_can_store_several_texts_and_each_is_masked(memory):
    scope = await memory.scope(ANN, DM)
    await memory.add_message(scope, "my card is 4111 1111 1111 1111")
    await memory.remember(scope, "I keep bees")

    stored = (await memory.list_memories(scope)).messages.values()
    assert [message.text for message in stored] == ["my card is [masked]", "I keep bees"]


@pytest.mark.parametrize("ids", [["everything"], [""], ["m1 m2"]])
async def test_text_that_is_no_id_is_refused(memory, ids):
    with pytest.raises(MemoryRefusal, match="Unknown id"):
        await memory.forget(await memory.scope(ANN, DM), ids)


async def test_reading_for_a_stranger_stores_nothing_and_writing_is_refused(memory):
    scope = await memory.scope(ANN, DM, create=False)

    assert (await memory.recall(scope, "bees"), (await memory.timeline(scope))[0]) == ([], [])
    with pytest.raises(ValueError, match="create=False"):
        await memory.remember(scope, "I keep bees")
    assert await memory.accounts(await memory.scope(ANN, DM, create=False)) == []


async def test_a_channels_list_holds_nothing_of_a_fact_that_a_dm_ended(tmp_path, model, embedded_graph):
    bot = Bot(tmp_path, **model.env)
    async with open_memory(bot.settings) as memory:
        for room, text in ((GENERAL, "I live in Seoul"), (DM, "I moved to Busan")):
            await memory.add_message(await memory.scope(ANN, room), text)
            await bot.learned()
        assert bot.facts()[0] == ("User lives in Seoul", True)
        scope = await memory.scope(ANN, GENERAL)

        visible = await memory.list_memories(scope)
        [listed], [selected] = visible.facts.values(), (await memory.select(scope, [bot.fact_id("Seoul")])).facts

    assert (listed.endings, selected.endings, visible.end(listed)) == ((), (), None)
    assert [entity.name for entity in visible.entities.values()] == ["", ""]


async def test_a_secret_in_a_search_or_a_forward_is_masked_before_any_model_sees_it(tmp_path, model, monkeypatch):
    card, embedded, embed = "4111 1111 1111 1111", [], ApiEmbedder.embed
    monkeypatch.setattr(ApiEmbedder, "embed", lambda self, texts: embedded.extend(texts) or embed(self, texts))
    bot = Bot(tmp_path, **model.env, WHILOM_EMBEDDED_GRAPH=False, WHILOM_EMBEDDING_MODEL="served")
    async with open_memory(bot.settings) as memory:
        scope = await memory.scope(ANN, DM)
        await memory.remember(scope, "tea", [Forwarded("Bob", f"card {card}")])
        await memory.recall(scope, f"tea card {card}")

    assert "tea card [masked]" in embedded
    assert card not in str([*embedded, *bot.texts()])
