"""The embedded graph database's files are damaged."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from core.domain.errors import SetupError
from core.storage.graph import embedded, falkor
from tests.support.disk import files_holding

pytestmark = pytest.mark.usefixtures("embedded_graph")


def overwrite(graph_folder, pattern, content=b"\xff\xfe Zorblax is no log\n"):
    [file] = (graph_folder / "appendonlydir").glob(pattern)
    file.write_bytes(content + file.read_bytes()[len(content) :])


def open_server(folder, module=None):
    server, usual_module = embedded.find_embedded_binaries()
    return falkor.open_embedded_falkor(embedded.EmbeddedServer(folder, server, module or usual_module))


@pytest.fixture
async def graph_folder(tmp_path):
    async with open_server(tmp_path / "graph") as database:
        await database.driver("ann").execute_query("CREATE (:Entity {name: 'Zorblax'})")
    return tmp_path / "graph"


async def test_the_command_starts_on_a_damaged_log_and_the_graph_is_rebuilt(installation, model):
    installation.env |= model.env | {"WHILOM_EMBEDDING_MODEL": "none"}
    await asyncio.to_thread(installation.chat, "I live in Seoul")
    overwrite(installation.data / "graph", "*.incr.aof")

    done = await asyncio.to_thread(installation.run, "chat", "--user", "ann", input="I like tea")

    assert done.returncode == 0, done.stderr
    assert "rebuilt from the journal" in done.stderr
    assert (await asyncio.to_thread(installation.run, "learn")).returncode == 0
    assert files_holding(installation.data, "Zorblax") == []
    [(group_id,)] = installation.rows("SELECT group_id FROM accounts")
    async with open_server(installation.data / "graph") as database:
        facts, _, _ = await database.driver(group_id).execute_query("MATCH ()-[e:RELATES_TO]->() RETURN e.fact AS fact")
    assert {row["fact"] for row in facts} == {"User lives in Seoul", "User likes tea"}


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: overwrite(folder, "*.incr.aof", b"*1\r\n$7\r\nZorblax\r\n"),
        lambda folder: overwrite(folder, "*.base.rdb"),
        lambda folder: overwrite(folder, "*.manifest"),
        lambda folder: next(folder.glob("*/*.base.rdb")).unlink(),
        lambda folder: next(folder.glob("*/*.manifest")).rename(folder / "appendonlydir/appendonly.aof.7.incr.aof"),
    ],
    ids=["unknown command", "snapshot", "manifest", "no snapshot", "no manifest"],
)
async def test_processes_that_start_at_once_repair_it_and_keep_no_copy(graph_folder, damage):
    damage(graph_folder)

    async with AsyncExitStack() as stack:
        await asyncio.gather(*(stack.enter_async_context(open_server(graph_folder)) for _ in range(2)))

        assert files_holding(graph_folder, "Zorblax") == []
        assert not (graph_folder / "appendonlydir/appendonly.aof.7.incr.aof").exists()


async def test_a_server_that_fails_for_another_reason_keeps_its_data(graph_folder, tmp_path):
    with pytest.raises(SetupError, match="did not start"):
        await open_server(graph_folder, module=tmp_path / "absent.so").__aenter__()

    assert files_holding(graph_folder, "Zorblax")
