"""A graph server named by a setting: FALKORDB_URL, and the ways in which it or NEO4J_URI can be wrong."""

import asyncio
from pkgutil import resolve_name

import pytest

from core.domain.errors import Outage, SetupError
from core.storage.graph.store import open_database
from tests.support import falkor
from tests.support.bot import Bot
from tests.support.graph import Graph
from tests.support.model import extract
from tests.support.waiting import eventually


async def refusal(tmp_path, **env):
    with pytest.raises(SetupError) as refused:
        async with open_database(Bot(tmp_path, **env).settings):
            pass
    assert "\n" not in str(refused.value)
    return str(refused.value)


@pytest.mark.parametrize("form", ["falkor://:{}@127.0.0.1:{}", "redis://default:{}@127.0.0.1:{}/0"])
async def test_facts_are_learned_on_a_falkordb_server_and_no_embedded_one_starts(tmp_path, model, falkor_server, form):
    url = form.format(falkor_server.password, falkor_server.port)
    async with Bot(tmp_path, **model.env, FALKORDB_URL=url) as bot, Graph.open(bot.settings) as graph:
        await bot.tell("I live in Seoul", "My friend is Will", "I moved to Busan")

        ended = {text: bool(end) for text, (_, end) in (await graph.facts("ann")).items()}

    assert ended == {"User lives in Seoul": True, "User has a friend named Will": False, "User lives in Busan": False}
    assert not (bot.data / "graph").exists()


async def test_a_falkordb_server_that_crashes_and_comes_back_empty_loses_nothing(
    tmp_path, model, falkor_server, quick_retries
):
    async with Bot(tmp_path, **model.env, **falkor_server.env) as bot:
        await bot.tell("I live in Seoul")
        model.extraction = lambda call: falkor_server.kill() or extract(call)
        await bot.say("I moved to Busan")
        assert "FALKORDB_URL" in str(await eventually(lambda: bot.learning.learner.outage))
        model.extraction = extract

        falkor_server.start()
        await bot.learned()

        assert bot.facts() == [("User lives in Seoul", True), ("User lives in Busan", False)]


async def test_a_servers_cap_on_rows_hides_nothing_from_an_erasure(tmp_path, model, falkor_server):
    async with Bot(tmp_path, **model.env, **falkor_server.env) as bot, Graph.open(bot.settings) as graph:
        await bot.tell("I like tea. I like jazz. I like chess", "I moved to Zorblax")
        await graph.redis.execute_command("GRAPH.CONFIG", "SET", "RESULTSET_SIZE", 1)

        await bot.say(f"/forget {bot.id_of('Zorblax')}")

        assert await graph.size("ann") == {"episodes": 1, "entities": 4, "facts": 3, "mentions": 4}


async def test_a_slow_query_outlasts_a_servers_default_timeout_and_names_a_hard_one(tmp_path, falkor_server):
    slow = "UNWIND range(1, $most) AS a UNWIND range(1, $most) AS b RETURN count(a * b) AS products"
    async with Graph.open(Bot(tmp_path, **falkor_server.env).settings) as graph:
        driver = graph.database.driver("g")
        await graph.redis.execute_command("GRAPH.CONFIG", "SET", "TIMEOUT", 1)
        assert (await driver.execute_query(slow, most=1000))[0] == [{"products": 1_000_000}]

        await graph.redis.execute_command("GRAPH.CONFIG", "SET", "TIMEOUT_MAX", 1)
        with pytest.raises(Outage, match="TIMEOUT_MAX"), graph.database.translate_outages():
            await driver.execute_query(slow, most=1_000_000)


async def test_a_neo4j_database_that_has_gone_is_an_outage(tmp_path, neo4j_server):
    async with Graph.open(Bot(tmp_path, **neo4j_server.env).settings) as graph:
        with pytest.raises(Outage, match="DatabaseNotFound"), graph.database.translate_outages():
            await graph.database.driver("g").client.execute_query("RETURN 1", database_="gone")


@pytest.mark.parametrize(
    "step", ["core.storage.graph.projection.read_sync_marker", "core.storage.graph.projection.write_changes"]
)
async def test_a_server_that_is_back_empty_by_the_next_query_loses_nothing(
    tmp_path, model, falkor_server, monkeypatch, step
):
    async def after_a_restart(*args, **kwargs):
        monkeypatch.undo()
        falkor_server.kill()
        await asyncio.to_thread(falkor_server.start)
        return await resolve_name(step)(*args, **kwargs)

    async with Bot(tmp_path, **model.env, **falkor_server.env) as bot, Graph.open(bot.settings) as graph:
        await bot.tell("I live in Seoul")
        monkeypatch.setattr(step, after_a_restart)

        await bot.tell("I moved to Busan")

        assert bot.facts() == [("User lives in Seoul", True), ("User lives in Busan", False)]
        assert (await graph.size("ann"))["episodes"] == 2


@pytest.mark.parametrize("login", [":hunter2@", "nobody:hunter2@", ""])
async def test_a_wrong_falkordb_login_is_named_and_not_repeated(tmp_path, falkor_server, login):
    line = await refusal(tmp_path, FALKORDB_URL=f"falkor://{login}127.0.0.1:{falkor_server.port}")

    assert "password in FALKORDB_URL" in line
    assert "hunter2" not in line


async def test_a_redis_server_without_falkordb_is_named_as_such(tmp_path, embedded_graph):
    with falkor.falkor_server(tmp_path / "redis", with_module=False) as plain:
        assert "Name a FalkorDB server" in await refusal(tmp_path, **plain.env)


@pytest.mark.parametrize(
    ("setting", "scheme"),
    [
        ("FALKORDB_URL", "falkor"),
        ("FALKORDB_URL", "falkors"),
        *(("NEO4J_URI", s) for s in ("bolt", "neo4j", "neo4j+s")),
    ],
)
async def test_an_unreachable_server_is_named_by_its_setting(tmp_path, closed_port, setting, scheme):
    line = await refusal(tmp_path, **{setting: f"{scheme}://127.0.0.1:{closed_port}"})

    assert f"cannot be reached at {setting}" in line


def test_the_command_prints_that_one_line_and_fails(installation, closed_port):
    done = installation.run("learn", FALKORDB_URL=f"falkor://:hunter2@127.0.0.1:{closed_port}")

    [line] = done.stderr.splitlines()
    assert (done.returncode, "FALKORDB_URL" in line, "hunter2" in line) == (1, True, False)


@pytest.mark.parametrize(
    ("setting", "wrong"), [("NEO4J_PASSWORD", "wrong"), ("NEO4J_PASSWORD", None), ("NEO4J_DATABASE", "nope")]
)
async def test_a_wrong_neo4j_setting_is_named(tmp_path, neo4j_server, setting, wrong):
    assert setting in await refusal(tmp_path, **neo4j_server.env | {setting: wrong})


async def test_the_routing_scheme_of_a_hosted_neo4j_works(tmp_path, model, neo4j_server):
    routed = {"NEO4J_URI": f"neo4j://127.0.0.1:{neo4j_server.port}"}
    async with Bot(tmp_path, **model.env, **neo4j_server.env | routed) as bot, Graph.open(bot.settings) as graph:
        await bot.tell("I live in Seoul")

        assert list(await graph.facts("ann")) == ["User lives in Seoul"]


async def test_what_was_said_without_a_graph_is_learned_once_there_is_one(tmp_path, model, falkor_server, caplog):
    async with Bot(tmp_path, **model.env, WHILOM_EMBEDDED_GRAPH=False) as bot:
        await bot.say("I live in Seoul")
        assert "I live in Seoul" in await bot.say("/recall Seoul")
        assert "set FALKORDB_URL" in caplog.text

        await bot.restart(**falkor_server.env)
        await bot.learned()

        assert bot.facts() == [("User lives in Seoul", False)]
