"""What each released format stored still opens, whole. A sample is never edited; a new format adds a folder."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from bots.cli import import_export, maintenance
from core import Account, RoomKind
from core.memory.transfer import ParseOptions
from core.storage.journal.migrations import HEAD
from tests.support.bot import GENERAL, Bot, channel

SAMPLES = Path(__file__).parents[1] / "samples"
ANN = {"account": Account.parse("ann")}


def load(sample, file):
    with closing(sqlite3.connect(file)) as db:
        db.executescript((sample / "journal.sql").read_text(encoding="utf-8"))


def test_todays_format_has_a_sample():
    assert (SAMPLES / HEAD / "journal.sql").exists()


def test_status_doctor_and_backup_leave_an_earlier_format_as_it_is(installation):
    installation.env |= {"WHILOM_EMBEDDED_GRAPH": "false", "WHILOM_DATABASE_URL": ""}
    installation.data.mkdir(mode=0o700)
    load(SAMPLES / "0001", installation.data / "journal.db")

    status, doctor = installation.run("status"), installation.run("doctor")

    for report in (status.stderr, doctor.stdout):
        assert "The next `whilom run` or `whilom learn` upgrades it" in report
    assert "cannot be read" not in doctor.stdout
    assert installation.run("backup", "old.backup").returncode == 0
    for file in (installation.data / "journal.db", installation.folder / "old.backup"):
        with closing(sqlite3.connect(file)) as db:
            assert db.execute("SELECT version_num FROM alembic_version").fetchall() == [("0001",)]


@pytest.mark.parametrize("way", ["in place", "restored into PostgreSQL", "from its export"])
@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("[0-9]" * 4)), ids=lambda folder: folder.name)
async def test_a_stored_sample_opens_with_its_facts_dates_audiences_and_backlog(
    request, tmp_path, model, embedded_graph, sample, way
):
    url = request.getfixturevalue("postgres_server").new_database() if "PostgreSQL" in way else None
    bot = Bot(tmp_path, **model.env, WHILOM_DATABASE_URL=url)
    bot.data.mkdir()
    file = bot.data / "journal.db" if way == "in place" else tmp_path / "backup"
    load(sample, file)
    if url:
        await maintenance.restore(bot.settings, file)
    elif way == "from its export":
        await import_export.import_file(bot.settings, sample / "export.jsonl", "ann", ParseOptions())

    async with bot:
        await bot.learned()
        own = await bot.say("/memory timeline", **ANN)
        in_room = await bot.say("/memory timeline", room=GENERAL, can_whisper=False, **ANN)

        assert "Ann lives in Seoul (2024-01-10 to 2025-03-01)" in own
        assert "Ann works at Acne (2025-03-01, never true, corrected by" in own
        assert "Ann has a cat (since 2025-03-05)" in own
        assert [line.partition("` ")[2] for line in in_room.splitlines()[2:4]] == [
            "Ann lives in Seoul (since 2024-01-10)",
            "Ann likes tea (since 2025-03-01)",
        ]
        assert "Busan" not in in_room
        assert "https://chat.example/1" in await bot.say(f"/memory why {bot.fact_id('Seoul')}", **ANN)
        if sample.name >= "0002":
            past = await bot.say("/memory list past", **ANN)
            assert "Ann flies to Rome on 2025-03-04 (2025-03-03, lapsed on" in past
            assert "always use emoji (2025-03-03, cancelled on 2025-03-04)" in past
            assert bot.rows("SELECT kind FROM facts WHERE text LIKE '%in metric'") == [("instruction",)]
            await bot.say("hello", **ANN)
            call = model.reply_to("hello")
            assert "Ann is a nurse" in [fact["text"] for fact in call.section("profile")]
            followed = [instruction["text"] for instruction in call.section("instructions")]
            # An instruction counts only if the person typed it, so an imported one is not followed.
            typed = [] if way == "from its export" else ["Ann wants the assistant to always answer in metric"]
            assert followed == typed
        if sample.name >= "0003":
            assert any("renew the passport" in text for text in bot.texts())
        if sample.name >= "0003" and way != "from its export":
            staff = channel("staff", RoomKind.CLOSED)
            decisions = await bot.say("/memory timeline vendor", "cy", staff)
            assert "Cy: The vendor is Globex (2025-03-01 to 2025-03-02, #staff" in decisions
            assert "Ann: The vendor is Initech (since 2025-03-02, #staff" in decisions
            status = await bot.say("/memory channel", "dee", staff)
            assert all(words in status for words in ("is on here", "Answer in Dutch", "You've opted out"))
        if way != "from its export":
            assert "점심은 정오에" in await bot.say("/memory notes", room=GENERAL, **ANN)
            assert not await bot.assistant.receive(bot.message("I have a secret", id="test:erased"))
