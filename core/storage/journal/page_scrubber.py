"""Clear the copies of deleted text that SQLite leaves in the unused parts of its pages.

`secure_delete` zeroes a deleted row, but not the copies left behind when SQLite moved it to another page. This program
reads the file to find the pages with something left in their free space. It cleans each with ordinary SQL: one row is
grown until the page is full, and is then restored, so that `secure_delete` zeroes all the free space. It never writes
to the file itself, and its transactions change no data. It ends when it has seen that at one commit all were clean.

It runs as a process of its own and imports only the standard library, because closing a database's file would drop the
locks that SQLite holds on it anywhere in the process. The format is at https://www.sqlite.org/fileformat2.html.
"""

import re
import sqlite3
import struct
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import BinaryIO

TABLES_WITH_TEXT = {
    "messages": "text",
    "facts": "text",
    "entities": "name",
    "accounts": "name",
    "jobs": "payload",
    "kept": "value",
    "index_blocks": "data",
}
"""Every table that can hold people's words, with a column that is never null and has no index."""

BUSY_TIMEOUT_SECONDS = 30
_TRANSACTION_SECONDS = 0.01
_PAUSE_SECONDS = 0.03
_MAX_PAGES_PER_ROUND = 5000
"""The write-ahead log cannot be emptied during a round, so this bounds its size."""
_MAX_FAILURES_PER_PAGE = 10

_INTERIOR, _LEAF = 5, 13
_FIRST_VALUE_OFFSET = 32
"""No row can be grown over a page's first bytes. They only ever hold headers, offsets and the start of a key."""
_REMAINS = re.compile(rb"[^\0]{3}")
"""Two bytes in a row are allowed: SQLite leaves a freed row's size there, and a row cannot be grown to every size."""
_WAL_HEADER_BYTES, _FRAME_HEADER_BYTES = 32, 24


class _Pages:
    """Reads the database's pages from its file and from the part of its log that `follow_log` has passed."""

    def __init__(self, database: BinaryIO, log: BinaryIO, size: int) -> None:
        self._database, self._log, self._size = database, log, size
        self._salt, self._frames = b"", 0
        self._log_offsets: dict[int, int] = {}

    def __getitem__(self, number: int) -> bytes:
        if offset := self._log_offsets.get(number):
            return _read(self._log, offset, self._size)
        return _read(self._database, (number - 1) * self._size, self._size)

    def follow_log(self, frames: int | None) -> set[int]:
        """Advance until the log has `frames` frames, or else by one commit. Return the pages written meanwhile."""
        salt = _read(self._log, 16, 8)
        if salt != self._salt or (frames is not None and frames < self._frames):  # SQLite has restarted the log.
            self._salt, self._frames, self._log_offsets = salt, 0, {}
        written = set()
        while frames is None or self._frames < frames:
            offset = _WAL_HEADER_BYTES + self._frames * (_FRAME_HEADER_BYTES + self._size)
            number, ends_commit = struct.unpack(">II", _read(self._log, offset, 8))
            self._log_offsets[number] = offset + _FRAME_HEADER_BYTES
            self._frames += 1
            written.add(number)
            if frames is None and ends_commit:
                break
        return written

    def dirty_leaves(self, number: int) -> Iterator[int]:
        page = self[number]
        if page[0] == _INTERIOR:
            for child, _ in _children(page):
                yield from self.dirty_leaves(child)
        elif _is_dirty_leaf(page):
            yield number

    def leaf_for(self, number: int, rowid: int) -> int:
        """Return the leaf below a page in which a row belongs."""
        while (page := self[number])[0] == _INTERIOR:
            number = next(child for child, last in _children(page) if last is None or rowid <= last)
        return number


class _Round:
    """One search of the text tables, and the cleaning of what it finds and of what others write meanwhile."""

    def __init__(self, path: str, stack: ExitStack) -> None:
        files = stack.enter_context(ExitStack())  # Closed after the connections, whose locks it would drop.
        self._reader, self._writer, self._checkpointer = (
            stack.enter_context(closing(sqlite3.connect(path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None)))
            for _ in range(3)
        )
        self._writer.execute("PRAGMA secure_delete=ON")
        self._roots = self._freeze_file()
        database = files.enter_context(Path(path).open("rb", 0))  # noqa: SIM115
        log = files.enter_context(Path(f"{path}-wal").open("rb", 0))  # noqa: SIM115
        self._pages = _Pages(database, log, self._reader.execute("PRAGMA page_size").fetchone()[0])

    def run(self) -> bool:
        """Return whether every page is clean, or False if another round is needed."""
        suspects = {leaf for root in self._roots.values() for leaf in self._pages.dirty_leaves(root)}
        failures, cleaned = Counter[int](), 0
        while cleaned < _MAX_PAGES_PER_ROUND:
            batch = set[int]()
            with self._writer:
                self._writer.execute("BEGIN IMMEDIATE")
                suspects |= self._pages.follow_log(self._checkpoint()[0])
                deadline = time.monotonic() + _TRANSACTION_SECONDS
                while suspects and (not batch or time.monotonic() < deadline):
                    if table := self._table_if_dirty(number := suspects.pop()):
                        batch.add(number)
                        self._clean(table, self._pages[number], failures[number])
            if batch:
                still_dirty = set(filter(self._table_if_dirty, batch | self._pages.follow_log(None)))
                failures.update(still_dirty & batch)
                suspects |= still_dirty
            if not suspects:
                return True
            cleaned += len(batch)
            time.sleep(_PAUSE_SECONDS)
        return False

    def release(self) -> None:
        """Copy the log into the file, which would otherwise delay whoever writes next."""
        self._reader.execute("ROLLBACK")
        self._checkpoint()

    def _freeze_file(self) -> dict[str, int]:
        """Start a read that the file alone can serve, and return the text tables' root pages.

        While that read lasts, SQLite leaves the file as it is, and adds every change to the log.
        """
        while True:
            self._reader.execute("BEGIN")
            roots = dict(self._reader.execute("SELECT name, rootpage FROM sqlite_master"))
            frames, copied = self._checkpoint()
            if frames == copied:
                return {table: roots[table] for table in TABLES_WITH_TEXT}
            self._reader.execute("ROLLBACK")
            time.sleep(_PAUSE_SECONDS)

    def _checkpoint(self) -> tuple[int, int]:
        """Return how many frames the log has, and how many of them are in the file by now."""
        for _ in range(BUSY_TIMEOUT_SECONDS * 1000):
            busy, frames, copied = self._checkpointer.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
            if not busy:
                return frames, copied
            time.sleep(0.001)
        raise sqlite3.OperationalError("database is locked")

    def _table_if_dirty(self, number: int) -> str | None:
        """Return the name of the text table that a page belongs to, if the page has bytes to clear."""
        if not _is_dirty_leaf(page := self._pages[number]):
            return None
        rowid = _first_row(page)[1] if _cell_count(page) else 0
        return next((table for table, root in self._roots.items() if self._pages.leaf_for(root, rowid) == number), None)

    def _clean(self, table: str, page: bytes, failures: int) -> None:
        # Only an empty table has a leaf without rows. Failures would mean that this SQLite stores rows differently.
        if not _cell_count(page) or failures >= _MAX_FAILURES_PER_PAGE:
            self._rewrite(table)
            del self._roots[table]
            return
        column, (size, rowid) = TABLES_WITH_TEXT[table], _first_row(page)
        query = f"SELECT {column}, length(CAST({column} AS BLOB)) FROM {table} WHERE rowid = ?"
        value, length = self._writer.execute(query, [rowid]).fetchone()
        for new_value in (bytes(length + _padding_to_fill(page, size, length)), value):
            self._writer.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", [new_value, rowid])

    def _rewrite(self, table: str) -> None:
        """Free, and thereby zero, all the pages of a table. Foreign keys are off, so nothing else is deleted."""
        self._writer.execute(f"CREATE TABLE rewritten AS SELECT * FROM {table}")
        self._writer.execute(f"DELETE FROM {table}")
        self._writer.execute(f"INSERT INTO {table} SELECT * FROM rewritten")
        self._writer.execute("DROP TABLE rewritten")


def scrub(path: str) -> None:
    is_clean = False
    while not is_clean:
        with ExitStack() as stack:
            current = _Round(path, stack)
            is_clean = current.run()
            current.release()


def _is_dirty_leaf(page: bytes) -> bool:
    if page[0] != _LEAF:
        return False
    (gap_start, gap_stop), *blocks = _free_spans(page)
    spans = [(max(gap_start, _FIRST_VALUE_OFFSET), gap_stop), *((a + 4, b) for a, b in blocks)]
    return any(_REMAINS.search(page, start, stop) for start, stop in spans)


def _free_spans(page: bytes) -> Iterator[tuple[int, int]]:
    """Yield the gap between a leaf's header and its rows, and then each free block among the rows."""
    block, cells, content = struct.unpack_from(">HHH", page, 1)
    yield 8 + 2 * cells, content or len(page)
    while block:
        following, size = struct.unpack_from(">HH", page, block)
        yield block, block + size
        block = following if following > block else 0


def _padding_to_fill(page: bytes, row_size: int, value_size: int) -> int:
    """Return by how many bytes a value must grow for its row to take up the page's free space."""
    free = page[7] + sum(stop - start for start, stop in _free_spans(page))
    max_local, min_local = len(page) - 35, (len(page) - 12) * 32 // 255 - 23

    def bytes_in_page(padding: int) -> int:
        type_growth = _varint_size(2 * (value_size + padding) + 12) - _varint_size(2 * value_size + 12)
        size = row_size + padding + type_growth
        if size <= max_local:
            return _varint_size(size) + size
        local = min_local + (size - min_local) % (len(page) - 4)  # The rest is in overflow pages.
        return _varint_size(size) + (local if local <= max_local else min_local) + 4

    target = bytes_in_page(0) + free
    # The row may fit in the page, reach the largest size that does, or have overflow pages. Its length fields may grow.
    estimates = (free, max_local - row_size, (min(target - 6, max_local) - row_size) % (len(page) - 4))
    paddings = {max(estimate - growth, 0) for estimate in estimates for growth in range(4)}
    return max((padding for padding in paddings if bytes_in_page(padding) <= target), key=bytes_in_page, default=0)


def _children(page: bytes) -> Iterator[tuple[int, int | None]]:
    """Yield each child of an interior page with its highest rowid. The last child has no such bound."""
    for offset in struct.unpack_from(f">{_cell_count(page)}H", page, 12):
        yield int.from_bytes(page[offset : offset + 4]), _varint(page, offset + 4)[0]
    yield int.from_bytes(page[8:12]), None


def _first_row(page: bytes) -> tuple[int, int]:
    """Return the size and the rowid of a leaf's first row."""
    size, offset = _varint(page, int.from_bytes(page[8:10]))
    return size, _varint(page, offset)[0]


def _cell_count(page: bytes) -> int:
    return int.from_bytes(page[3:5])


def _varint(page: bytes, offset: int) -> tuple[int, int]:
    """Return a number below 2**56, and the offset after it."""
    value = 0
    while page[offset] & 0x80:
        value = (value | page[offset] & 0x7F) << 7
        offset += 1
    return value | page[offset], offset + 1


def _varint_size(value: int) -> int:
    return (value.bit_length() + 6) // 7


def _read(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)


if __name__ == "__main__":
    try:
        scrub(sys.argv[1])
    except (sqlite3.Error, OSError) as error:
        # Some of the driver's messages quote a row.
        sys.exit(getattr(error, "sqlite_errorname", None) or getattr(error, "strerror", None) or type(error).__name__)
