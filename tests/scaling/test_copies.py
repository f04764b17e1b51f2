"""Backup, restore, rebuild and migrations."""

import asyncio
import shutil
import sqlite3
from contextlib import closing

import pytest

from bots.cli import maintenance
from core.domain.errors import InputError, SetupError
from core.storage.graph import projection
from core.storage.journal import Journal, migrations
from core.storage.journal.schema import metadata
from tests.support import journals
from tests.support.bot import GENERAL, Bot
from tests.support.disk import files_holding
from tests.support.graph import Graph
from tests.support.model import Status, extract, extract_reading
from tests.support.process import Installation

SEEN = ["/memory", "/memory timeline", "/memory notes", "/recall where do I live", "/memory why f1"]
NEXT_FORMAT = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9000", "{head}"


def upgrade():
    with op.batch_alter_table("messages", recreate="{recreate}") as messages:
        messages.add_column(sa.Column("mood", sa.Text()))
    {last_step}
"""


@pytest.fixture
async def lived(learning_bot):
    """A little of everything, with the latest message erased."""
    bot = learning_bot
    await bot.tell("I live in Seoul", "I moved to Busan", "I like tea and I work at Acne")
    await bot.tell("I like rain", "/memory note lunch is at noon", who="bob", room=GENERAL)
    await bot.tell(f"/memory correct {bot.fact_id('Acne')} I work at Acme", f"/memory share {bot.fact_id('tea')}")
    await bot.tell("I have a Zorblax")
    await bot.tell(f"/forget {bot.id_of('Zorblax')}")
    return bot


async def seen_by_ann(bot):
    return [await bot.say(command, room=GENERAL) for command in SEEN]


async def facts_in_graph(bot, who="ann"):
    async with Graph.open(bot.settings) as graph:
        return await graph.facts(who)


def tables_of(bot):
    changing = {"accounts", "jobs", "receipts", "conversations", "kept", "message_vectors", "fact_vectors"}
    return {name: sorted(bot.rows(f"SELECT * FROM {name}"), key=str) for name in metadata.tables.keys() - changing}


async def test_a_backup_of_a_running_bot_moves_it_to_postgresql_and_neo4j_and_back_with_no_model(
    lived, model, tmp_path, postgres_server, neo4j_server
):
    file, seen, calls = tmp_path / "whilom.backup", await seen_by_ann(lived), len(model.calls)
    erased_id = max(number for (number,) in lived.rows("SELECT id FROM messages")) + 1
    with Installation(tmp_path / "cli", **{name: str(value) for name, value in lived.env.items()}) as same:
        assert (await asyncio.to_thread(same.run, "backup", file)).stdout.startswith("Backed up")
    assert file.stat().st_mode & 0o077 == 0
    assert b"Zorblax" not in file.read_bytes()

    grown = Bot(tmp_path / "grown", WHILOM_DATABASE_URL=postgres_server.new_database(), **neo4j_server.env)
    await maintenance.restore(grown.settings, file)
    await maintenance.backup(grown.settings, file)
    back = Bot(tmp_path / "back")
    await maintenance.restore(back.settings, file)

    for restored in (grown, back):
        assert tables_of(restored) == tables_of(lived)
        assert await facts_in_graph(restored) == await facts_in_graph(lived)
        async with restored:
            assert await seen_by_ann(restored) == seen
            await restored.say("something new")
        assert int(restored.id_of("something new")[1:]) > erased_id
    assert len(model.calls) == calls


async def test_restore_refuses_memories_a_foreign_file_and_a_newer_format_and_changes_nothing(bot, tmp_path):
    await bot.say("I like tea")
    file, empty = tmp_path / "whilom.backup", Bot(tmp_path / "empty", WHILOM_EMBEDDED_GRAPH=False)
    await maintenance.backup(bot.settings, file)
    (tmp_path / "cut").write_bytes(file.read_bytes()[:9000])
    (tmp_path / "notes.txt").write_text("dear diary")
    with closing(sqlite3.connect(tmp_path / "other.db")) as db:
        db.execute("CREATE TABLE diary (entry)")
    with pytest.raises(InputError, match="not replaced"):
        await maintenance.backup(bot.settings, tmp_path / "other.db")
    await maintenance.backup(bot.settings, file)

    for settings, name, told in [
        (bot.settings, file.name, "already holds memories"),
        (empty.settings, "notes.txt", "not a Whilom backup"),
        (empty.settings, "cut", "another copy"),
        (empty.settings, "absent", "Cannot read"),
    ]:
        with pytest.raises(InputError, match=told):
            await maintenance.restore(settings, tmp_path / name)
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(SetupError, match="newer Whilom"):
        await maintenance.restore(empty.settings, file)
    for name, told in [
        ("notes.txt", "not replaced"),
        ("data/copy", "would keep what is erased"),
        ("no/such", "Cannot"),
    ]:
        with pytest.raises(InputError, match=told):
            await maintenance.backup(bot.settings, tmp_path / name)

    assert (bot.texts("said"), empty.texts()) == (["I like tea"], [])
    assert (tmp_path / "notes.txt").read_text() == "dear diary"


async def test_a_rebuild_needs_no_model_resumes_and_brings_back_nothing_erased(lived, model, monkeypatch):
    before, calls, written = await facts_in_graph(lived), len(model.calls), []
    write = projection.write_changes

    async def stopping_at_bob(driver, embedder, changes, *more):
        written.append(changes.account.key)
        if len(written) == 2:
            raise KeyError
        await write(driver, embedder, changes, *more)

    monkeypatch.setattr(projection, "write_changes", stopping_at_bob)
    with pytest.raises(KeyError):
        await maintenance.rebuild(lived.settings, relearn=False)
    await maintenance.rebuild(lived.settings, relearn=False)

    assert written == ["test:ann", "test:bob", "test:bob"]
    assert await facts_in_graph(lived) == before
    assert list(await facts_in_graph(lived, "bob")) == ["User likes rain"]
    assert files_holding(lived.data, "Zorblax") == []
    assert len(model.calls) == calls


async def test_relearning_extracts_again_and_keeps_what_people_corrected_restored_and_shared(lived, model):
    await lived.tell(f"/memory restore {lived.fact_id('Seoul')}", "I have a cat")
    before, calls = lived.facts(), len(model.calls)
    lived.rows("UPDATE facts SET text = 'User has a hat' WHERE text = 'User has a cat'")

    await maintenance.rebuild(lived.settings, relearn=True)

    assert sorted(lived.facts()) == sorted(before)
    assert {("User lives in Seoul", False), ("User works at Acne", True)} < set(before)
    assert any("I like rain" in call.prompt for call in model.calls[calls:])
    assert set(await facts_in_graph(lived)) == {text for text, _ in before}
    assert "likes tea" in await lived.say("/recall tea", room=GENERAL, can_whisper=False)


async def test_a_reply_that_quoted_a_dropped_fact_is_still_erased_with_the_name_that_the_fact_took(learning_bot, model):
    bot, model.extraction = learning_bot, lambda call: extract_reading(call, "He", "Zorblax")
    await bot.tell("My dog is Zorblax", "He can't eat chicken")
    await bot.tell("who cannot eat chicken?", thread="another")
    # As if recall had given the last reply only the fact, which it records by the fact's own message.
    bot.rows("DELETE FROM prompt_sources WHERE message_id = 6 AND source_id NOT IN (3, 5)")
    assert "Zorblax cannot eat" in bot.texts("reply")[-1]
    model.extraction = extract
    await maintenance.rebuild(bot.settings, relearn=True)

    await bot.say("/forget m1")

    assert not any("Zorblax cannot eat" in reply for reply in bot.texts("reply"))


@pytest.fixture
def next_release(tmp_path, monkeypatch):
    def install(last_step, bot):
        scripts = shutil.copytree(migrations.SCRIPTS, tmp_path / f"scripts {len(last_step)}")
        recreate = "never" if bot.settings.database_url else "always"
        script = NEXT_FORMAT.format(head=head, recreate=recreate, last_step=last_step)
        (scripts / "versions" / "9000_next.py").write_text(script)
        monkeypatch.setattr(migrations, "SCRIPTS", scripts)
        monkeypatch.setattr(migrations, "HEAD", "9000")

    head = migrations.HEAD
    return install


async def test_a_migration_keeps_a_backup_until_it_has_succeeded(bot, model, next_release, tmp_path):
    model.intercept = lambda call: Status(503) if call.shape else None
    await bot.say("I like tea")
    await bot.say("what do I like?")
    await bot.crash()
    before, backup, url = tables_of(bot), bot.data / "before-upgrade.backup", bot.settings.database_url

    next_release("raise RuntimeError", bot)
    with pytest.raises(SetupError, match=r"is unchanged.*before-upgrade\.backup"):
        await Journal.open(bot.data, url).__aenter__()
    assert tables_of(bot) == before
    kept = shutil.copy(backup, tmp_path / "kept")

    next_release("pass", bot)
    await bot.__aenter__()
    assert not backup.exists()
    assert tables_of(bot)["prompt_sources"] == before["prompt_sources"] != []
    assert "I like tea" in await bot.say("/recall tea")

    fresh = Bot(tmp_path / "fresh", WHILOM_EMBEDDED_GRAPH=False)
    await maintenance.restore(fresh.settings, kept)
    assert fresh.texts() == bot.texts()
    assert journals.rows(fresh.data, fresh.settings.database_url, "SELECT DISTINCT mood FROM messages") == [(None,)]
