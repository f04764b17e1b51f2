import asyncio
import sqlite3
from contextlib import AsyncExitStack, closing
from types import SimpleNamespace
from typing import TypedDict

import psycopg
import pytest
from langgraph.graph import START, StateGraph

from core.domain.errors import JournalOutage, SetupError
from core.storage.checkpoints import open_checkpoints

CONFIG = {"configurable": {"thread_id": "conversation"}}


class Counter(TypedDict, total=False):
    turns: list[int]


@pytest.fixture(params=["sqlite", "postgresql"])
def settings(request, tmp_path):
    url = request.getfixturevalue("postgres_server").new_database() if request.param == "postgresql" else None
    return SimpleNamespace(database_url=url, whilom_data_dir=tmp_path)


async def take_turn(saver, error=None):
    async def count(state):
        if error:
            raise error
        turns = state.get("turns", [])
        return {"turns": [*turns, len(turns)]}

    graph = StateGraph(Counter).add_node(count).add_edge(START, "count").compile(checkpointer=saver)
    return (await graph.ainvoke({}, CONFIG, durability="exit"))["turns"]


def stored_rows(settings):
    if settings.database_url:
        db, tables = psycopg.connect(settings.database_url), ("checkpoints", "checkpoint_writes", "checkpoint_blobs")
    else:
        db, tables = sqlite3.connect(settings.whilom_data_dir / "checkpoints.db"), ("checkpoints", "writes")
    with closing(db):
        return [db.execute(f"SELECT * FROM {table}").fetchall() for table in tables]


async def test_a_failed_turn_keeps_the_conversation_and_stores_no_error_text(settings):
    async with open_checkpoints(settings) as saver:
        await take_turn(saver)
        with pytest.raises(ValueError, match="narwhal"):
            await take_turn(saver, ValueError("narwhal"))

        assert "narwhal" not in str(stored_rows(settings))
        assert await take_turn(saver) == [0, 1]
        assert len(stored_rows(settings)[0]) == 1


async def test_a_conversation_takes_no_more_rows_as_it_goes_on(settings):
    async with open_checkpoints(settings) as saver:
        await take_turn(saver)
        after_one = list(map(len, stored_rows(settings)))
        await take_turn(saver)

        assert await take_turn(saver) == [0, 1, 2]
        assert list(map(len, stored_rows(settings))) == after_one


async def test_stores_that_are_set_up_at_once_share_their_conversations(settings):
    async with AsyncExitStack() as stack:
        savers = await asyncio.gather(*(stack.enter_async_context(open_checkpoints(settings)) for _ in range(4)))

        assert [len(await take_turn(saver)) for saver in savers] == [1, 2, 3, 4]


async def test_a_damaged_file_is_named_with_the_fix(tmp_path):
    (tmp_path / "checkpoints.db").write_bytes(b"not a database" * 100)

    with pytest.raises(SetupError, match=r"checkpoints\.db in WHILOM_DATA_DIR cannot be used .* Delete it"):
        async with open_checkpoints(SimpleNamespace(database_url=None, whilom_data_dir=tmp_path)):
            pass


async def test_a_postgresql_error_is_an_outage(postgres_server):
    settings = SimpleNamespace(database_url=postgres_server.new_database())
    async with open_checkpoints(settings) as saver:
        with psycopg.connect(settings.database_url) as db:
            db.execute("DROP TABLE checkpoints")

        with pytest.raises(JournalOutage):
            await take_turn(saver)
        with pytest.raises(JournalOutage):
            await saver.adelete_thread("conversation")

    postgres_server.drop_database(settings.database_url)
    with pytest.raises(JournalOutage, match="no such database"):
        async with open_checkpoints(settings):
            pass
