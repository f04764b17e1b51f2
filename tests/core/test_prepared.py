import pytest
from sqlalchemy import bindparam, literal, select

from core import Account
from core.domain.clock import now
from core.domain.jobs import LearnPayload
from core.storage.journal import Journal, accounts, jobs, prepared, schema


@pytest.fixture(params=["sqlite", "postgresql"])
async def journal(request, tmp_path):
    url = request.getfixturevalue("postgres_server").new_database() if request.param == "postgresql" else None
    async with Journal.open(tmp_path, url) as opened:
        yield opened


@pytest.mark.parametrize("ids", [[], [2], [1, 2, 3], range(1, 40), range(4, 1100)])
async def test_a_prepared_statement_gives_the_rows_that_sqlalchemy_gives(journal, ids):
    query = select(
        schema.jobs, literal("inline", literal_execute=True).label("constant"), literal(0.5).label("real")
    ).where(
        schema.jobs.c.id.not_in(bindparam("ids", expanding=True)),
        schema.jobs.c.queue.in_(["learn", "erase", "purge"]),
        schema.jobs.c.due_at <= bindparam("now"),
    )
    account = await journal.write(accounts.upsert, Account("test", "ann"))
    await journal.write(jobs.add, "learn", "lane", account.id, [LearnPayload([number]) for number in range(5)])
    params = {"ids": list(ids), "now": now()}

    found = await journal.read(prepared.rows, query, params)

    assert [row.id for row in found] == [number for number in range(1, 6) if number not in ids]
    expected = await journal.read(lambda db: db.execute(query, params).all())
    assert [repr(row._asdict()) for row in found] == [repr(row._asdict()) for row in expected]
