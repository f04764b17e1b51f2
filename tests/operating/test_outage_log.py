"""What the log says while the journal is away."""

from unittest.mock import Mock

from core.domain.errors import Outage
from core.domain.jobs import LearnPayload
from core.storage.journal import Journal, jobs
from core.storage.queue import Worker
from tests.support.waiting import eventually


async def test_a_worker_logs_an_outage_once_and_then_its_end(tmp_path, monkeypatch, caplog):
    caplog.set_level("INFO", "core.storage.queue")
    for wait in ("_ERROR_BACKOFF_SECONDS", "_POLL_INTERVAL_SECONDS"):
        monkeypatch.setattr(f"core.storage.queue.{wait}", 0.001)
    async with Journal.open(tmp_path) as journal:
        journal.read = failing = Mock(side_effect=Outage("The server is away."))
        async with Worker(journal, jobs.LEARN, LearnPayload, Mock(), 1).working():
            await eventually(lambda: failing.call_count > 3)
            del journal.read
            await eventually(lambda: "can be read again" in caplog.text)

    assert caplog.text.count("The server is away.") == 1
