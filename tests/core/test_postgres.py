"""PostgreSQL's transactions, on new connections and on reused ones."""

from contextlib import ExitStack, closing

import psycopg
import pytest
from sqlalchemy.exc import DBAPIError, IntegrityError

from core.storage.journal import prepared
from core.storage.journal.postgres import Postgres


@pytest.fixture(scope="module")
def url(postgres_server):
    return postgres_server.new_database()


@pytest.fixture
def other(url):
    with psycopg.connect(url, autocommit=True, application_name="other") as connection:
        connection.execute("DROP TABLE IF EXISTS numbers; CREATE TABLE numbers (number int PRIMARY KEY)")
        yield connection


@pytest.fixture(params=[0, 3], ids=["new", "reused"])
def postgres(request, url, other):
    with closing(Postgres(url)) as opened:
        with ExitStack() as stack:
            for _ in range(request.param):
                stack.enter_context(opened.reading())
                stack.enter_context(opened.writing(alone=False))
        yield opened


def add(db, number):
    prepared.execute(db, "INSERT INTO numbers VALUES (%s)", [number])


def numbers(db):
    return [number for (number,) in prepared.execute(db, "SELECT number FROM numbers")[0]]


def drop_connections(other):
    ours = "datname = current_database() AND application_name = 'whilom'"
    other.execute(f"SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE {ours}")


def test_a_read_sees_one_snapshot_and_a_write_sees_each_commit(postgres, other):
    with postgres.reading() as reading, postgres.writing(alone=False) as writing:
        assert numbers(reading) == numbers(writing) == []
        other.execute("INSERT INTO numbers VALUES (1)")

        assert (numbers(reading), numbers(writing)) == ([], [1])

    with postgres.reading() as reading:
        assert numbers(reading) == [1]


@pytest.mark.parametrize(("alone", "mode"), [(True, "ExclusiveLock"), (False, "ShareLock")])
def test_a_write_holds_the_write_lock_until_it_ends(postgres, other, alone, mode):
    held = "SELECT mode FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory' AND datname = %s"

    with postgres.writing(alone=alone):
        assert other.execute(held, [other.info.dbname]).fetchall() == [(mode,)]

    assert other.execute(held, [other.info.dbname]).fetchall() == []


def test_a_failed_write_is_undone(postgres):
    with pytest.raises(IntegrityError) as failure, postgres.writing(alone=False) as db:  # noqa: PT012
        add(db, 1)
        add(db, 1)

    assert postgres.is_conflict(failure.value)
    with postgres.writing(alone=False) as db:
        assert numbers(db) == []


def test_connections_that_were_dropped_while_idle_are_replaced_unnoticed(postgres, other, caplog):
    drop_connections(other)

    with postgres.writing(alone=True) as db:
        add(db, 1)
    with postgres.reading() as db:
        assert numbers(db) == [1]
    assert caplog.records == []


@pytest.mark.parametrize("last_step", [numbers, lambda db: None], ids=["statement", "commit"])
def test_a_write_that_loses_its_connection_fails_with_the_cause_and_stores_nothing(postgres, other, last_step):
    with pytest.raises(DBAPIError) as failure, postgres.writing(alone=False) as db:  # noqa: PT012
        add(db, 1)
        drop_connections(other)
        last_step(db)

    assert "AdminShutdown" in str(postgres.outage(failure.value))
    with postgres.writing(alone=False) as db:
        assert numbers(db) == []
