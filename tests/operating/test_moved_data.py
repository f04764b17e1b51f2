"""The data folder is moved or deleted under a running Whilom."""

import shutil
from contextlib import suppress

import pytest

from core.domain.accounts import Account
from core.domain.errors import JournalOutage
from core.storage.journal import Journal, accounts
from tests.operating.test_running import LIGHT, status_of
from tests.slack.bot import Bot
from tests.slack.server import LoopbackSlack
from tests.support.disk import files_holding
from tests.support.waiting import wait_until

pytestmark = pytest.mark.sqlite_only


def test_the_bot_is_not_ready_and_acknowledges_nothing_until_the_folder_is_back(installation):
    with LoopbackSlack() as slack:
        bot, ann = Bot(installation, slack).start(**LIGHT), slack.member("Ann")
        bot.dm(ann, "I keep bees")

        moved = installation.data.rename(installation.folder / "moved")

        assert (status_of(bot.running, "/readyz"), status_of(bot.running, "/healthz")) == (503, 200)
        bot.running.wait_for_log("was moved, deleted or replaced")
        said = slack.say(ann, slack.dm(ann), "I have a cat")
        wait_until(lambda: any(envelope.attempts > 1 or envelope.acked for envelope in said.envelopes))
        assert all(envelope.attempts > 1 for envelope in said.envelopes)
        assert files_holding(moved, "I have a cat") == []
        assert not installation.data.exists()

        moved.rename(installation.data)

        wait_until(lambda: status_of(bot.running, "/readyz") == 200)
        slack.say(ann, slack.dm(ann), "I like tea")
        wait_until(lambda: {"I keep bees", "I like tea"} <= set(bot.stored(ann)))


def test_a_chat_does_not_claim_to_have_saved_a_message_in_a_deleted_folder(installation):
    running = installation.start("chat", "--user", "ann", **LIGHT)
    running.ask("I keep bees")
    wait_until(lambda: not installation.rows("SELECT 1 FROM jobs WHERE queue LIKE 'terminal%'"))
    shutil.rmtree(installation.data)

    with suppress(BrokenPipeError), running.process.stdin:  # The chat may have noticed already.
        running.type("I like tea")

    assert running.process.wait(60) == 1
    assert "was moved, deleted or replaced" in running.stderr
    assert running.stdout.count("Saved") == 1


def replace_by_a_copy(data):
    shutil.copytree(data.rename(data.with_name("moved")), data)


@pytest.mark.parametrize(
    "damage",
    [
        shutil.rmtree,
        replace_by_a_copy,
        lambda data: (data / "journal.db").unlink(),
        lambda data: (data / "journal.db").write_bytes(b""),
    ],
    ids=["folder deleted", "folder replaced", "file deleted", "file emptied"],
)
async def test_nothing_succeeds_and_no_file_is_created_once_the_journal_is_gone(tmp_path, damage):
    data = tmp_path / "data"

    def store_during_the_damage(db):
        accounts.upsert(db, Account("test", "ann"))
        damage(data)

    async with Journal.open(data) as journal:
        with pytest.raises(JournalOutage, match="moved, deleted or replaced"):
            await journal.write(store_during_the_damage)
        before = set(tmp_path.rglob("*"))

        for attempt in (lambda: journal.read(accounts.list_all), journal.compact, lambda: journal.lock("graph 1")):
            with pytest.raises(JournalOutage, match="moved, deleted or replaced"):
                await attempt()
        assert set(tmp_path.rglob("*")) == before
