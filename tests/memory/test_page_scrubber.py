"""After any mix of inserts, updates and deletions, scrubbing leaves no deleted text in SQLite's files."""

import asyncio
import itertools
import random
import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from core.domain.errors import JournalOutage
from core.storage.journal import Journal, page_scrubber, sqlite
from core.storage.journal.page_scrubber import TABLES_WITH_TEXT

pytestmark = pytest.mark.sqlite_only

RELEASED_JOURNAL = Path(__file__).parents[1] / "samples" / "4ed7ef7" / "journal.sql"
# Around the sizes at which a length field grows, a row fills a page, and a row spills into further pages.
REPEATS = [1, 2, 6, 7, 8, 14, 15, 16, 30, 30, 60, 60, 60, 120, 250, 490, 505, 520, 1030]


class Churn:
    """Writes rows whose text repeats a mark of its own, and knows which marks must be gone."""

    def __init__(self, folder, seed):
        self.folder, self._chance, self._numbers = folder, random.Random(seed), itertools.count(100_000)
        self.db = sqlite3.connect(folder / "journal.db", timeout=30, isolation_level=None, check_same_thread=False)
        self.db.executescript("PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON; PRAGMA synchronous=OFF")
        self.live, self.gone = {table: {} for table in TABLES_WITH_TEXT}, set()

    def run(self, steps, deleting=0.25):
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            for table in self._chance.choices(list(TABLES_WITH_TEXT), k=steps):
                rows, dice = self.live[table], self._chance.random()
                if not rows or dice > deleting + 0.2:
                    self._insert(table)
                    continue
                rowid = self._chance.choice(list(rows))
                if dice < deleting:
                    self.gone.add(rows.pop(rowid)[:8])
                    self.db.execute(f"DELETE FROM {table} WHERE rowid = ?", [rowid])
                else:
                    self._update(table, rowid, self._text())
            # These changes move no row, so nothing overwrites the copies of the old texts by chance.
            for table, rows in self.live.items():
                for rowid in self._chance.sample(list(rows), min(len(rows), steps // 20)):
                    self._update(table, rowid, rows[rowid].replace(rows[rowid][:8], f"<{next(self._numbers)}>"))

    def _update(self, table, rowid, text):
        self.gone.add(self.live[table][rowid][:8])
        self.live[table][rowid] = text
        self.db.execute(f"UPDATE {table} SET {TABLES_WITH_TEXT[table]} = ? WHERE rowid = ?", [text, rowid])

    def _text(self):
        return f"<{next(self._numbers)}>" * self._chance.choice(REPEATS) + "." * self._chance.randrange(8)

    def _insert(self, table):
        columns = self.db.execute(f"PRAGMA table_info({table})").fetchall()
        row = {name: next(self._numbers) for _, name, _, required, _, _ in columns if required}
        row[TABLES_WITH_TEXT[table]] = text = self._text()
        insert = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        self.live[table][self.db.execute(insert, list(row.values())).lastrowid] = text

    def contents(self):
        return [self.db.execute(f"SELECT * FROM {table}").fetchall() for table in TABLES_WITH_TEXT]

    def marks_on_disk(self):
        """Read by another process: closing the file in this one would drop SQLite's locks on it."""
        files = subprocess.run(["cat", *self.folder.glob("journal.db*")], capture_output=True, check=True).stdout
        return {mark.decode() for mark in re.findall(rb"<\d{6}>", files)}


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(page_scrubber, "_PAUSE_SECONDS", 0)


@pytest.fixture
def no_rewrites(monkeypatch):
    """Rewriting a table that has rows is the last resort, and would hold up the writers of a large journal."""
    rewrite = page_scrubber._Round._rewrite

    def only_if_empty(self, table):
        assert not self._writer.execute(f"SELECT 1 FROM {table}").fetchone()
        rewrite(self, table)

    monkeypatch.setattr(page_scrubber._Round, "_rewrite", only_if_empty)


async def churn_in(folder, seed):
    async with Journal.open(folder):
        return Churn(folder, seed)


def scrub_here(churn):
    """Only the pytest process can be patched. Nothing else uses the journal, so its locks do not matter."""
    churn.db.close()
    page_scrubber.scrub(str(churn.folder / "journal.db"))
    churn.db = sqlite3.connect(churn.folder / "journal.db", isolation_level=None)
    churn.db.executescript("PRAGMA secure_delete=ON; PRAGMA synchronous=OFF")


@pytest.mark.parametrize("seed", range(3))
async def test_no_deleted_text_is_left_and_no_row_is_changed(tmp_path, seed, no_rewrites, monkeypatch):
    monkeypatch.setattr(page_scrubber, "_MAX_PAGES_PER_ROUND", 100)
    churn = await churn_in(tmp_path, seed)
    for deleting in (0.1, 0.5):
        churn.run(3000, deleting)
        sqlite.empty_log(churn.db)
        assert churn.marks_on_disk() & churn.gone, "`secure_delete` alone must not be enough"
        before = churn.contents()

        scrub_here(churn)

        assert not churn.marks_on_disk() & churn.gone
        assert churn.contents() == before
    with closing(churn.db):
        assert churn.db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


async def test_writes_that_move_rows_during_a_scrub_hide_no_deleted_text_from_it(tmp_path):
    churn = await churn_in(tmp_path, 3)
    async with Journal.open(tmp_path) as journal:
        with closing(churn.db):
            for _ in range(2):
                churn.run(2500)
                gone, scrub = set(churn.gone), asyncio.create_task(journal.compact())
                while not scrub.done():
                    await asyncio.to_thread(churn.run, 10, 0.5)
                    await asyncio.sleep(0.01)
                await scrub

                assert not churn.marks_on_disk() & gone
            for table, rows in churn.live.items():
                assert dict(churn.db.execute(f"SELECT rowid, {TABLES_WITH_TEXT[table]} FROM {table}")) == rows


async def test_a_journal_of_the_release_comes_out_clean_although_its_rows_lack_later_columns(tmp_path, no_rewrites):
    with closing(sqlite3.connect(tmp_path / "journal.db")) as db:
        db.executescript(RELEASED_JOURNAL.read_text(encoding="utf-8"))
        for table, column in TABLES_WITH_TEXT.items():
            db.execute(f"CREATE TABLE IF NOT EXISTS {table} ({column} TEXT NOT NULL)")
    churn = Churn(tmp_path, 4)
    churn.run(4000)
    for table in TABLES_WITH_TEXT:
        churn.db.execute(f"ALTER TABLE {table} ADD COLUMN added_later TEXT DEFAULT 'not in the old rows'")
    sqlite.empty_log(churn.db)
    assert churn.marks_on_disk() & churn.gone

    scrub_here(churn)

    with closing(churn.db):
        assert not churn.marks_on_disk() & churn.gone


async def test_a_table_is_rewritten_if_its_pages_cannot_be_filled(tmp_path, monkeypatch):
    monkeypatch.setattr(page_scrubber, "_padding_to_fill", lambda *sizes: 0)
    churn = await churn_in(tmp_path, 5)
    churn.run(3000)
    before = churn.contents()

    scrub_here(churn)

    with closing(churn.db):
        assert not churn.marks_on_disk() & churn.gone
        assert churn.contents() == before


async def test_a_scrub_that_fails_says_why(tmp_path):
    async with Journal.open(tmp_path) as journal:
        await journal.write(lambda db: db.exec_driver_sql("ALTER TABLE kept RENAME TO lost"))

        with pytest.raises(JournalOutage, match=r"cannot be used \(KeyError"):
            await journal.compact()
