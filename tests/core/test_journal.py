import asyncio
from datetime import timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from core import Account
from core.domain.errors import LeaseLost, Outage, SetupError
from core.domain.jobs import LearnPayload
from core.storage.journal import Journal, accounts, jobs
from core.storage.journal.schema import metadata
from tests.support import journals


@pytest.fixture
async def journal(tmp_path):
    async with Journal.open(tmp_path / "data", journals.url_for(tmp_path / "data")) as opened:
        await opened.write(accounts.upsert, Account("test", "ann"))
        yield opened


async def claimed(journal, worker):
    return await journal.write(jobs.claim, "q", worker, [], 10, 0)


async def test_the_migrations_build_exactly_todays_schema(journal):
    assert await journal.read(lambda db: compare_metadata(MigrationContext.configure(db), metadata)) == []


async def test_several_commands_can_open_a_new_folder_at_once(tmp_path):
    url = journals.url_for(tmp_path)

    async def meet(name):
        async with Journal.open(tmp_path, url) as journal:
            return (await journal.write(accounts.upsert, Account("test", name))).id

    assert sorted(await asyncio.gather(*map(meet, "abcd"))) == [1, 2, 3, 4]


async def test_a_journal_from_a_newer_release_is_refused(journal, tmp_path):
    data, url = tmp_path / "data", journals.url_for(tmp_path / "data")
    journals.rows(data, url, "UPDATE alembic_version SET version_num = '9999'")

    with pytest.raises(SetupError, match="newer Whilom"):
        await Journal.open(data, url).__aenter__()
    assert journals.rows(data, url, "SELECT * FROM alembic_version") == [("9999",)]


async def test_a_damaged_journal_is_named_and_left_as_it_is(tmp_path):
    (tmp_path / "journal.db").write_bytes(b"not a database" * 100)

    with pytest.raises(Outage, match="WHILOM_DATA_DIR"):
        await Journal.open(tmp_path).__aenter__()
    assert (tmp_path / "journal.db").read_bytes() == b"not a database" * 100


async def test_a_lane_gives_out_one_job_at_a_time_to_one_worker(journal):
    await journal.write(jobs.add, "q", "a", 1, [LearnPayload([1]), LearnPayload([2])])
    await journal.write(jobs.add, "q", "b", 1, [LearnPayload([3])])

    first, third = await claimed(journal, "one")
    assert (first.payload, third.payload, await claimed(journal, "two")) == ({"messages": [1]}, {"messages": [3]}, [])

    await journal.write(jobs.postpone, first, 60)
    assert await claimed(journal, "two") == []
    await journal.write(jobs.finish, first)
    assert [job.payload for job in await claimed(journal, "two")] == [{"messages": [2]}]


async def test_a_job_whose_lease_ran_out_passes_on_and_its_old_holder_can_no_longer_commit(journal, monkeypatch):
    monkeypatch.setattr(jobs, "LEASE", timedelta(seconds=-1))
    await journal.write(jobs.add, "q", "a", 1, [LearnPayload([])])
    [stalled] = await claimed(journal, "one")

    [taken] = await claimed(journal, "two")

    assert taken.id == stalled.id
    with pytest.raises(LeaseLost):
        await journal.write(jobs.update_leased, stalled)
