"""A journal that is missing or empty in a folder that has been used."""

import sqlite3
from contextlib import closing

import pytest

from core.domain.errors import SetupError
from core.storage.journal import Journal, accounts
from tests.support.disk import files_holding

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def installation(installation):
    installation.env["WHILOM_EMBEDDING_MODEL"] = "none"
    return installation


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write_database_without_tables(file):
    with closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA journal_mode=WAL")


async def open_and_close(folder):
    async with Journal.open(folder) as journal:
        return await journal.read(accounts.list_all)


def test_commands_refuse_an_emptied_journal_and_change_nothing_until_it_is_back(installation, tmp_path):
    running, journal = installation.start("chat", "--user", "ann"), installation.data / "journal.db"
    running.ask("I keep bees")
    running.kill()
    whole = journal.read_bytes()
    journal.write_bytes(b"")
    before = contents(installation.data)

    for command in (["chat"], ["status"], ["doctor"], ["backup", tmp_path / "backup"]):
        done = installation.run(*command, WHILOM_EMBEDDED_GRAPH="false")
        assert done.returncode == 1
        assert "journal.db is empty" in done.stdout + done.stderr
        assert "whilom restore" in done.stdout + done.stderr

    assert contents(installation.data) == before
    assert not (tmp_path / "backup").exists()
    journal.write_bytes(whole)
    assert "I keep bees" in installation.chat("/recall bees")


@pytest.mark.usefixtures("embedded_graph")
def test_a_backup_replaces_a_lost_journal_and_what_no_erasure_would_reach(installation, model, tmp_path):
    backup = tmp_path / "backup"
    installation.chat("I keep bees")
    installation.run("backup", backup)
    installation.chat("I live in Ouagadougou", user="bob", **model.env)
    assert installation.run("learn", **model.env).returncode == 0
    assert files_holding(installation.data / "graph", "Ouagadougou")
    (installation.data / "journal.db").unlink()
    (tmp_path / "cut").write_bytes(backup.read_bytes()[:9000])

    assert installation.run("restore", tmp_path / "cut").returncode == 1
    assert "journal.db is missing" in installation.run("chat").stderr
    done = installation.run("restore", backup)

    assert done.returncode == 0, done.stderr
    assert files_holding(installation.data, "Ouagadougou") == []
    assert not (installation.data / "checkpoints.db").exists()
    assert "I keep bees" in installation.chat("/recall bees")


@pytest.mark.parametrize(
    "other", ["journal.db-wal", "checkpoints.db", "graph/appendonlydir/a", "before-upgrade.backup"]
)
async def test_any_other_data_shows_that_there_was_a_journal(tmp_path, other):
    (tmp_path / other).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / other).write_text("data")

    with pytest.raises(SetupError, match="is missing"):
        await open_and_close(tmp_path)
    assert contents(tmp_path) == {tmp_path / other: b"data"}


async def test_a_journal_without_tables_is_noticed_even_if_it_was_the_only_data(tmp_path):
    await open_and_close(tmp_path)
    (tmp_path / "journal.db").unlink()
    write_database_without_tables(tmp_path / "journal.db")

    with pytest.raises(SetupError, match="is empty"):
        await open_and_close(tmp_path)


@pytest.mark.parametrize("step", ["sqlite._configure", "migrations.upgrade"])
def test_a_first_start_that_was_killed_can_be_repeated(installation, step):
    installation.patch(
        f"import os\nfrom core.storage.journal import migrations, sqlite\n{step} = lambda *_: os.kill(os.getpid(), 9)"
    )
    assert installation.run("chat").returncode != 0
    assert (installation.data / "journal.db").exists()
    installation.patch("")

    assert installation.run("status").returncode == 0
    assert "I keep bees" in installation.chat("I keep bees", "/recall bees")


async def test_a_journal_in_postgresql_needs_no_file(tmp_path, postgres_server):
    (tmp_path / "graph/appendonlydir").mkdir(parents=True)

    async with Journal.open(tmp_path, postgres_server.new_database()) as journal:
        assert await journal.read(accounts.list_all) == []
