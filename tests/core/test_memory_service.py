"""`MemoryService`, as another program uses it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from core import Account, MemoryRefusal, Reason, Room, RoomKind, open_memory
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
